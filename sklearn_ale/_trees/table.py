"""A model's trees, bound to the rows of one table."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._core.stats import Array
from .._data.dataset import Dataset
from .._data.table import Edit
from .._libraries.parsed import ParsedEnsemble, Unreadable, guarded
from .._model.batches import batches
from .._model.response import Response
from .engine import Engine
from .ranked import Ensemble
from .reading import MarginResponse

_SAMPLE = 128
_MAX_RANKS = 2**30
NOBODY = -2  # the owner of a column on which no split tells the rows apart

Edits = Mapping[int, Edit]


class TreeModel:
    """A model's trees, bound to the rows of one table."""

    def __init__(
        self,
        steps: list[Any],
        reading: ParsedEnsemble,
        data: Dataset,
        response: Response,
        predict: Callable[[Array, Edits], Array],
    ) -> None:
        self.steps, self.encode = steps, reading.encode
        self.ensemble = guarded(
            Ensemble, reading.trees, _sum_weights(reading, response)
        )
        if len(self.ensemble.positions) * data.n_rows > max(
            _MAX_RANKS, data.n_rows * data.table.row_bytes
        ):
            raise Unreadable(
                "the columns that it splits on are too many to hold as a dense table"
            )
        ranks = guarded(self.rank, data, np.arange(data.n_rows), {})
        owners = guarded(self._find_owners, data, ranks)
        intercept = self._check(data, ranks, owners, response, predict)
        self.engine = Engine(self.ensemble, ranks, owners, intercept, data.weights)

    def rank(self, data: Dataset, rows: Array, edits: Edits) -> Array:
        """Take edited rows through the pipeline, to the ranks that the trees test."""
        parts = []
        for batch, _ in batches(data.table, rows, edits):
            for step in self.steps:
                batch = step.transform(batch)
            parts.append(
                self.ensemble.rank(self.encode(batch, self.ensemble.positions))
            )
        return np.concatenate(parts, axis=1)

    def feature_ranks(self, data: Dataset, feature: int, edit: Edit) -> Array | None:
        """Rank a feature's columns at new values; ``None`` if others change too."""
        rows = np.zeros(len(edit.index), dtype=np.intp)
        ranks, own = (
            self.rank(data, rows, data.edits([(feature, edit)])),
            self.engine.owners == feature,
        )
        return (
            ranks[own] if (ranks[~own] == self.engine.ranks[~own, :1]).all() else None
        )

    def _find_owners(self, data: Dataset, ranks: Array) -> Array:
        """Find the feature behind each column, one bit of its index at a time.

        Take two rows that differ in the column, and copy half of the features from
        one to the other: the column changes exactly if its owner is in that half.
        """
        columns, n_features = np.arange(len(ranks)), len(data.schema.features)
        owners = np.zeros(len(ranks), dtype=np.intp)
        if not len(ranks):
            return owners
        low, high = ranks.argmin(axis=1), ranks.argmax(axis=1)
        for bit in range((n_features - 1).bit_length()):
            edits = data.edits(
                (f, Edit(high)) for f in range(n_features) if f >> bit & 1
            )
            owners |= (
                self.rank(data, low, edits).diagonal() != ranks[columns, low]
            ) << bit
        return np.where(ranks[columns, low] == ranks[columns, high], NOBODY, owners)

    def _check(
        self,
        data: Dataset,
        ranks: Array,
        owners: Array,
        response: Response,
        predict: Callable[[Array, Edits], Array],
    ) -> Array:
        """Compare the trees with the model, and return the constant between them."""
        rng = np.random.default_rng(0)
        sample = self._telling_rows(ranks, rng)
        rows = np.tile(sample, 2)
        donors = [
            np.append(sample, rng.permutation(sample)) for _ in data.schema.features
        ]
        mixed = ranks[:, rows]
        for column in np.flatnonzero(owners != NOBODY):
            mixed[column] = ranks[column, donors[owners[column]]]
        expected = predict(rows, data.edits(enumerate(map(Edit, donors))))
        gap = expected - self.ensemble.predict(mixed)
        intercept, rounding = np.median(gap, axis=1), response.rounding(expected)
        error = np.abs(gap - intercept[:, None])
        if (error > rounding * (1 + np.sqrt(len(self.ensemble.starts)) / 4)).any():
            raise Unreadable(
                "its trees, as read, differ from its predictions by up to "
                f"{error.max():.3g}"
            )
        return intercept

    def _telling_rows(self, ranks: Array, rng: np.random.Generator) -> Array:
        """Return random rows, and one for each extreme, missing value and category."""
        rows = [
            rng.integers(ranks.shape[1], size=_SAMPLE),
            ranks.argmin(1),
            ranks.argmax(1),
        ]
        rows += [np.unique(ranks[c], return_index=True)[1] for c in self.ensemble.sides]
        return np.unique(np.concatenate(rows))


def _sum_weights(parsed: ParsedEnsemble, response: Response) -> Array:
    from_margins = MarginResponse(parsed, response)
    if not from_margins.is_sum:
        sums = [
            f"response_method={m!r} with link={k!r}"
            for (m, k), found in parsed.responses.items()
            if found.is_sum
        ]
        raise Unreadable(
            f"its {response.method} with link={response.link!r} is not a sum over "
            f"leaves; ask for {' or '.join(sums)}"
        )
    return from_margins.weights
