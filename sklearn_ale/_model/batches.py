"""Sending edited rows to the model, a batch at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sklearn import get_config

from .._core.stats import Array
from .._data.devices import is_out_of_memory
from .._data.table import Edit, Table

# Larger batches are no faster: they leave the cache, and the allocator maps fresh
# pages for each. Pipelines also multiply a batch's size when they encode it.
_BATCH_MIB = 16
# A GPU idles on fewer rows than this, however wide they are.
_DEVICE_ROWS = 2**16


def batch_rows(table: Table) -> int:
    """Return the most rows that a batch of this table may have."""
    wanted = _BATCH_MIB * 2**20
    if table.is_on_device:
        wanted = max(wanted, _DEVICE_ROWS * table.row_bytes)
    limit = min(wanted, get_config()["working_memory"] * 2**20)
    return max(1, int(limit // table.row_bytes))


@contextmanager
def advising_on_memory() -> Iterator[None]:
    """Add to an error for lack of memory how to make the batches smaller."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        setting = get_config()["working_memory"]
        advice = (
            "Memory ran out. Batches are bounded by scikit-learn's working_memory, "
            f"which is {setting:g} MiB. Lower it, as in `with sklearn.config_context("
            f"working_memory={min(setting, _BATCH_MIB) / 4:g})`, or lower n_jobs."
        )
        # It keeps its class, by which callers catch it.
        if error.args == (str(error),):
            error.args = (f"{error}\n{advice}",)
        else:
            error.add_note(advice)
        raise


def even_slices(n_rows: int, n_parts: int) -> list[slice]:
    """Return up to ``n_parts`` slices that cover the rows, of nearly equal lengths."""
    n_parts = max(1, min(n_parts, n_rows))
    return [
        slice(i * n_rows // n_parts, (i + 1) * n_rows // n_parts)
        for i in range(n_parts)
    ]


def cut(edits: Mapping[int, Edit], part: slice) -> dict[int, Edit]:
    """Return the edits for one slice of the edited rows."""
    return {position: edit.part(part) for position, edit in edits.items()}


def batches(
    table: Table, rows: Array, edits: Mapping[int, Edit]
) -> Iterator[tuple[Any, int]]:
    """Yield the edited rows as tables of even size, each with its length."""
    for part in even_slices(len(rows), -(-len(rows) // batch_rows(table))):
        yield table.take(rows[part], cut(edits, part)), part.stop - part.start
