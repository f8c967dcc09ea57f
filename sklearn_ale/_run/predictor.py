"""What a job is handed: the rows, their baseline, and the response of edited ones."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.stats import Array
from .._data.dataset import Dataset
from .._data.table import Edit
from .._model import output
from .._model.batches import batches
from .._model.response import Response


class Source(NamedTuple):
    """What is large, and goes to each worker once."""

    model: Any
    data: Dataset


class Predictor:
    def __init__(self, source: Source, response: Response, baseline: Array) -> None:
        self.source, self.data = source, source.data
        self.response, self.baseline = response, baseline
        self.on_batch: Callable[[int], None] = lambda n_rows: None

    @cached_property
    def rounding(self) -> Array:
        return self.response.rounding(self.baseline)

    @cached_property
    def typical_rounding(self) -> Array:
        return np.median(self.rounding, axis=1)

    def predict(self, rows: Array, edits: Mapping[int, Edit]) -> Array:
        """Return the response at the edited rows, as outputs × rows."""
        return self.response(self._call(self.response.called_method, rows, edits))

    def _call(
        self, method: str, rows: Array, edits: Mapping[int, Edit]
    ) -> output.RawOutput:
        return call_in_batches(self.source, method, rows, edits, self.on_batch)


def call_in_batches(
    source: Source,
    method: str,
    rows: Array,
    edits: Mapping[int, Edit],
    on_batch: Callable[[int], None] | None = None,
) -> output.RawOutput:
    parts = []
    for batch, n_rows in batches(source.data.table, rows, edits):
        batch, n_spare = source.data.table.pad(batch)
        raw = output.call(source.model, method, batch, n_rows + n_spare)
        parts.append(replace(raw, values=raw.values[:, :n_rows]))
        del batch  # or two would be alive while the next is built
        if on_batch is not None:
            on_batch(n_rows)
    return output.join(parts)


@contextmanager
def computing(label: str) -> Iterator[None]:
    """Tell the reader of any error what was being computed."""
    try:
        yield
    except output.BadPredictions as error:
        raise ValueError(f"While computing {label}: {error}") from None
    except Exception as error:
        error.add_note(f"Raised while sklearn_ale was computing {label}.")
        raise
