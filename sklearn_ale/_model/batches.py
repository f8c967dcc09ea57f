"""Sending edited rows to the model, a batch at a time."""

from collections.abc import Iterator, Mapping
from typing import Any

from sklearn import get_config

from .._core.stats import Array
from .._data.table import Edit, Table

# Larger batches are no faster: they leave the cache, and the allocator maps fresh
# pages for each. Pipelines also multiply a batch's size when they encode it.
_BATCH_MIB = 16


def batch_rows(table: Table) -> int:
    limit = min(_BATCH_MIB, get_config()["working_memory"]) * 2**20
    return max(1, int(limit // table.row_bytes))


def even_slices(n_rows: int, n_parts: int) -> list[slice]:
    n_parts = max(1, min(n_parts, n_rows))
    return [
        slice(i * n_rows // n_parts, (i + 1) * n_rows // n_parts)
        for i in range(n_parts)
    ]


def cut(edits: Mapping[int, Edit], part: slice) -> dict[int, Edit]:
    return {position: edit.part(part) for position, edit in edits.items()}


def batches(
    table: Table, rows: Array, edits: Mapping[int, Edit]
) -> Iterator[tuple[Any, int]]:
    """Yield the edited rows as tables of even size, each with its length."""
    for part in even_slices(len(rows), -(-len(rows) // batch_rows(table))):
        yield table.take(rows[part], cut(edits, part)), part.stop - part.start
