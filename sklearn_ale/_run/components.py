"""Models that add up: a response that is a sum of one function for each feature.

Those functions, its *components*, give partial dependence without any sampling. A
linear model behind steps that keep the columns apart is such a sum by construction.
Any other must show it on moved rows, since a rare interaction hides in the given ones.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._base.stats import Array, invert_link
from .._data.table import Edit
from .._libraries import adapt, split_pipeline
from .._libraries.parsed import Unreadable
from .._model.predictor import Edits, Predictor
from .._trees.model import check_column_wise

_FIRST_ROWS = 100  # on which most models fail, so they never pay for the rest
MADE_UP_ROWS = 4000
# Of a beta distribution of ranks: a tenth of them fall in each outer half percent.
_TO_THE_ENDS = 0.3


class Components:
    """The components of a predictor's response, each predicted when first needed.

    A feature counts by its own columns, so the follower of a view is itself here.
    ``baseline`` is their sum at the rows, on the scale of ``link``: outputs × rows.
    """

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.data = predictor, predictor.data
        self.baseline, self.link = predictor.baseline, predictor.response.link
        # A middling row, since an extreme one would cost the components their digits.
        self.origin = int(np.argsort(self.baseline[0])[self.data.n_rows // 2])
        self._values: dict[int, Array] = {}  # outputs × a feature's distinct cells

    def of(self, features: Iterable[int]) -> Array:
        """Return the sum of some features' components: outputs × rows.

        It is the rise of one fixed row's response, as that takes each row's values.
        """
        total = np.zeros_like(self.baseline)
        for feature in features:
            donors, codes = self._distinct(feature)
            if feature not in self._values:
                rows = np.full(len(donors), self.origin)
                found = self._predict(rows, {feature: donors})
                self._values[feature] = found - found[:, codes[[self.origin]]]
            total += self._values[feature].take(codes, axis=1)
        return total

    def are_confirmed(self, seed: int) -> bool:
        """Tell whether they add up to the response, at all rows and at made-up ones.

        Half of the made-up rows' cells are drawn from the rows. The others are drawn
        from the distinct values, extreme ones above all, so that rare values meet.
        """
        data, rng = self.data, np.random.default_rng(seed)
        features, order = range(len(data.schema.features)), data.content_order
        # Shuffling each column among some rows does not change the total of a sum.
        rows = rng.choice(order, _FIRST_ROWS)
        found = self._predict(rows, {f: rng.permutation(rows) for f in features})
        gaps = (found - self.baseline[:, rows]).sum(axis=1)
        if (np.abs(gaps) > self._slack(found).sum(axis=1)).any():
            return False

        rows, donors = rng.choice(order, MADE_UP_ROWS), {}
        everyone = np.concatenate([np.arange(data.n_rows), rows])
        expected = np.repeat(self.baseline[:, [self.origin]], len(everyone), axis=1)
        for feature in features:
            pool = self._distinct(feature)[0]
            pool = pool[np.argsort(data.column(feature).numbers(pool), kind="stable")]
            ranks = rng.beta(_TO_THE_ENDS, _TO_THE_ENDS, len(rows)) * len(pool)
            rare = pool.take(ranks.astype(np.intp), mode="clip")
            is_rare = rng.random(len(rows)) < 0.5
            donors[feature] = np.where(is_rare, rare, rng.choice(order, len(rows)))
            everyone[data.n_rows :] = donors[feature]
            expected += self.of([feature]).take(everyone, axis=1)
        found = np.hstack([self.baseline, self._predict(rows, donors)])
        return bool((np.abs(found - expected) <= self._slack(found)).all())

    def _distinct(self, feature: int) -> tuple[Array, Array]:
        """Return a row for each of a feature's distinct cells, and each row's code."""
        data, keys = self.data, self.data.fingerprints([feature])
        if data.is_viewed(feature):  # one coordinate may stand for several cells
            for position in data.schema.owned_positions(feature):
                keys += data.table.read(position).fingerprints(position)
        return np.unique(keys, return_index=True, return_inverse=True)[1:]

    def _predict(self, rows: Array, donors: dict[int, Array]) -> Array:
        """Return the response of rows that take each feature from its own donors."""
        edits = self.data.column_edits((f, Edit(own)) for f, own in donors.items())
        return self.predictor.predict(rows, edits)

    def _slack(self, values: Array) -> Array:
        """Return how far rounding may take a sum of components from these responses."""
        response, n_terms = self.predictor.response, len(self.data.schema.features)
        spread = self.baseline.std(axis=1, keepdims=True)
        rounding = np.sqrt(1 + n_terms) * response.rounding(values)
        return rounding + response.cancellation * spread


class ComponentPredictor(Predictor):
    """A predictor that reads copied values off the components.

    Its link is theirs, or None. ``outputs`` picks its own from theirs. Any other
    edit goes to the model.
    """

    def __init__(self, plain: Predictor, components: Components, outputs: Any) -> None:
        super().__init__(plain.caller, plain.response, plain.baseline)
        self.components, self.outputs = components, outputs

    def predict(self, rows: Array, edits: Edits) -> Array:
        features = enumerate(self.data.schema.features)
        moved = {
            i: edits[f.positions[0]] for i, f in features if f.positions[0] in edits
        }
        whole = self.data.edits(moved.items())
        if whole.keys() != edits.keys() or any(
            edit.values is not None or edit is not whole[p] for p, edit in edits.items()
        ):
            return super().predict(rows, edits)
        components, baseline = self.components, self.baseline.take(rows, axis=1)
        change = np.zeros((len(components.baseline), len(rows)))
        for feature, edit in moved.items():
            own = components.of([feature])
            change += own.take(edit.sources, axis=1) - own.take(rows, axis=1)
        if self.response.link == components.link:
            return baseline + change[self.outputs]
        scores = components.baseline.take(rows, axis=1) + change
        response = invert_link(scores, components.link)[self.outputs]
        return np.where(change.any(axis=0), response, baseline)  # to the last digit


def is_linear(model: Any) -> bool:
    """Tell whether a model is a linear one, behind steps that keep columns apart."""
    steps, final = split_pipeline(model)
    try:
        for step in steps:
            check_column_wise(step)
    except Unreadable:
        return False
    return adapt(final).is_linear() and not adapt(final).overrides_prediction
