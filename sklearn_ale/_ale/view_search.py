"""Joining related columns in views, where their single curves cancel.

A term's *share* is its variance over that of the response. The shares of independent
columns add up to at most 1. One that is well over 1 must be offset by another term, as
a flight's actual departure is by its scheduled one: the model reads their difference.

Views are tried on one sample of the rows. A term's effect does not depend on the other
terms, so each is computed once, and any choice of views is scored by adding up arrays.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .._base.axis import interpolate
from .._base.checks import collect_warnings
from .._base.params import ALEParams
from .._base.stats import Array, mean, ratio, response_variance, weighted_rows
from .._base.view_types import Related
from .._data.dataset import Dataset
from .._data.row_sample import sample_rows
from .._data.terms import Term
from .._run.inputs import Inputs
from .._run.start import start_run
from .moved import MovedTerm, summarise_terms
from .plan import read_planner
from .term import term_effect

MAX_SHARE = 1.2
# Curves that reproduce the model are true, as a regression's coefficients are. They
# are joined only where they are too large to be read.
TRUE_R2, _MAX_TRUE_SHARE = 0.99, 4
_MIN_FALL = 0.25  # of the sum of the shares, for a trial to pass
_MAX_LOSS = 0.1  # of r2, likewise
_EXCESS_COST = 0.05  # in r2, for each unit by which the sum of the shares is over 1
_MIN_VALUES = 5  # a flag has no "usual value" that a reader could depart from
_MAX_ROUNDS = 12
# Below this, two curves of which one has a share of 1.2 cannot cancel by `_MIN_FALL`.
_MIN_CORRELATION = 0.25
_CLOSE_CORRELATION = 0.8
_SCREENED_ROWS = 1000  # which give a correlation to within 0.03
_MAX_SCREENED_PAIRS = 10**6
_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 2500, 500, 500_000  # of the sample


def share_limit(r2: Any) -> Array:
    """Return the largest share that needs no view, for main effects of each ``r2``."""
    return np.where(r2 >= TRUE_R2, _MAX_TRUE_SHARE, MAX_SHARE)


def choose_related(
    models: Sequence[Inputs], wanted: Collection[int], fixed: Collection[int]
) -> list[Related]:
    """Return the views that the curves of some models, on one table, need.

    There are none unless a feature in ``wanted``, or one that moves with it, is too
    large. The search itself is the same whatever is wanted. The features in ``fixed``
    keep their own values, so they can lead but not follow.
    """
    data = models[0].data
    if not (suspects := linked_features(data, wanted)):
        return []
    sample = on_sample(models)
    curves = _compute_curves(sample, suspects)
    if curves.shares.max() <= MAX_SHARE:
        return []

    everything = [f for f in range(len(data.schema.features)) if not data.n_infinite(f)]
    others = [f for f in everything if f not in suspects]
    curves = curves.updated(_compute_curves(sample, others))
    known = sample[0].data.known_numbers
    relatable = [f for f in _relatable(data) if len(np.unique(known(f))) >= _MIN_VALUES]
    exact_leads = [f for f in relatable if data.schema.features[f].view_meaning]
    return _Search(data, sample, relatable, {*fixed, *exact_leads}).run(curves)


def _relatable(data: Dataset) -> list[int]:
    """Return the columns of finite numbers or times, in no view or an exact lead."""
    return [
        i
        for i, feature in enumerate(data.schema.features)
        if feature.meaning.kind in ("column", "lead")
        and not data.is_viewed(i)
        and data.column(i).levels is None
        and not data.n_infinite(i)
    ]


def linked_features(data: Dataset, wanted: Collection[int]) -> list[int]:
    """Return the features that are wanted and move with another, and those others.

    This only spares work, by a wide margin, so any rows will do for it.
    """
    relatable = _relatable(data)
    asked = [feature for feature in relatable if feature in wanted]
    if not asked or len(relatable) < 2:
        return []
    if len(asked) * len(relatable) > _MAX_SCREENED_PAIRS:
        return relatable
    rows = weighted_rows(data.n_rows, data.weights)
    rows = rows[:: max(1, len(rows) // _SCREENED_ROWS)]
    is_linked = rank_correlations(data, asked, relatable, rows) >= _MIN_CORRELATION
    is_linked &= np.not_equal.outer(asked, relatable)
    first, second = np.nonzero(is_linked)
    return sorted({asked[i] for i in first} | {relatable[j] for j in second})


def rank_correlations(
    data: Dataset, first: Sequence[int], second: Sequence[int], rows: Array
) -> Array:
    """Return how closely numeric features move together, from 0 to 1: first × second.

    That is the size of their rank correlation over ``rows``. It is also taken of the
    distances from the middle rank, which show a follower that falls and then rises.
    A missing value stands at the middle. ``second`` is sorted, and holds all of
    ``first``.
    """
    columns = map(data.column, second)
    numbers = [np.where(c.has_value[rows], c.numbers(rows), np.nan) for c in columns]
    ranks = rankdata(numbers, axis=1, nan_policy="omit")
    ranks = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=1)[:, None] + 1) / 2)

    scores = np.stack([ranks, np.abs(ranks)], axis=1)  # features × 2 × rows
    scores -= scores.mean(axis=2, keepdims=True)
    scores = ratio(scores, np.linalg.norm(scores, axis=2, keepdims=True))
    own = scores[np.searchsorted(second, first)]
    products = np.abs(own.reshape(-1, len(rows)) @ scores.reshape(-1, len(rows)).T)
    return products.reshape(len(first), 2, len(second), 2).max(axis=(1, 3))


@dataclass(frozen=True)
class _Curves:
    """Some models' responses, and main effects by feature, at the rows of a sample.

    Each is models × (outputs * rows), filled up with zeros for a model that has fewer
    outputs than another. They are centred and scaled, so that a vector's squared length
    is its share. All are zero if the response is constant.
    """

    response: Array
    effects: dict[int, Array]

    def updated(self, other: "_Curves") -> "_Curves":
        return _Curves(self.response, self.effects | other.effects)

    @property
    def shares(self) -> Array:
        """Each effect's variance over the response's: features × models."""
        return np.array([np.square(e).sum(axis=1) for e in self.effects.values()])

    @property
    def r2(self) -> Array:
        """The R² of the sum of the effects, for each model."""
        return 1 - np.square(self.response - sum(self.effects.values())).sum(axis=1)

    @property
    def score(self) -> float:
        """The mean R², less a little for effects that are larger than the model."""
        excess = np.maximum(self.shares.sum(axis=0) - 1, 0)
        return float(np.mean(self.r2 - _EXCESS_COST * excess))


def _compute_curves(sample: Sequence[Inputs], features: Sequence[int]) -> _Curves:
    """Return each model's response, and its main effects of some features."""
    data, vectors = sample[0].data, []
    for inputs in sample:
        baseline, effects = effects_at_rows(inputs, features)
        values = np.vstack([[baseline], effects])
        total = data.row_weights.sum() * response_variance(baseline, data.weights).sum()
        centred = values - mean(values, data.weights)[..., None]
        scaled = centred * np.sqrt(ratio(data.row_weights, total))
        vectors.append(scaled.reshape(len(values), baseline.size))
    length = max(some.shape[1] for some in vectors)
    padded = [np.pad(some, [(0, 0), (0, length - some.shape[1])]) for some in vectors]
    stacked = np.stack(padded, axis=1)
    return _Curves(stacked[0], dict(zip(features, stacked[1:], strict=True)))


@dataclass
class _Search:
    """The views taken so far, each with its features, and the trials of further ones.

    A view by difference or ratio leaves every feature at its index.
    """

    data: Dataset
    sample: Sequence[Inputs]
    relatable: list[int]
    fixed: Collection[int]
    views: dict[Related, list[int]] = field(default_factory=dict)

    def run(self, curves: _Curves) -> list[Related]:
        """Return the views, each of which mends the largest share that is left."""
        limits = share_limit(curves.r2)
        given_up: set[int] = set()
        for _ in range(_MAX_ROUNDS):
            excess = dict(zip(curves.effects, curves.shares / limits, strict=True))
            large = [f for f in self.relatable if excess[f].max() > 1]
            if not (left := [f for f in large if f not in given_up]):
                break
            feature = max(left, key=lambda f: excess[f].max())
            model = int(excess[feature].argmax())
            passed = [
                (trial, view, members)
                for view, members in self._proposals(curves, feature, model, large)
                if (trial := self._try(curves, view, members, model)) is not None
            ]
            if not passed:
                given_up.add(feature)
                continue
            # Rounded, so that the order of sums does not decide between equal trials.
            curves, view, members = max(passed, key=lambda p: round(p[0].score, 6))
            kept = {v: own for v, own in self.views.items() if own[0] not in members}
            self.views = kept | {view: members}
        return sorted(self.views, key=self.views.__getitem__)

    def _proposals(
        self, curves: _Curves, feature: int, model: int, large: list[int]
    ) -> Iterator[tuple[Related, list[int]]]:
        """Yield each view to try for a feature that is too large, with its features.

        The feature is paired with the one that offsets it most in that ``model``. Where
        more of the ``large`` ones move closely with it, as in a spectrum, all of those
        are tried together too. Any views that they are in already are merged.
        """
        own = curves.effects[feature][model]
        partner = min(self.relatable, key=lambda f: own @ curves.effects[f][model])
        if own @ curves.effects[partner][model] >= 0:
            return
        data = self.sample[0].data
        (closeness,) = rank_correlations(data, [feature], large, np.arange(data.n_rows))
        close = np.compress(closeness >= _CLOSE_CORRELATION, large).tolist()
        groups = (set[int](), self._merged(close))
        pair = self._merged([feature, partner])
        leads = {feature, partner} | {own[0] for own in self.views.values()}
        for members in dict.fromkeys(tuple(sorted(pair | group)) for group in groups):
            for lead in sorted(leads.intersection(members)):
                followers = [f for f in members if f != lead]
                if not any(f in self.fixed for f in followers):
                    for view in self._scales(lead, followers):
                        yield view, [lead, *followers]

    def _merged(self, features: list[int]) -> set[int]:
        """Return some features, with the others of the views that they are in."""
        touched = [own for own in self.views.values() if set(own) & set(features)]
        return set(features).union(*touched)

    def _scales(self, lead: int, followers: list[int]) -> Iterator[Related]:
        """Yield the view by difference and, if all values are positive, by ratio."""
        key, *keys = (self.data.schema.features[f].key for f in (lead, *followers))
        yield Related(key, keys)
        values = map(self.data.known_numbers, (lead, *followers))
        if all(known.dtype.kind in "iuf" and (known > 0).all() for known in values):
            yield Related(key, keys, scale="ratio")

    def _try(
        self, curves: _Curves, view: Related, members: list[int], model: int
    ) -> _Curves | None:
        """Return the curves under one more view, or ``None`` if it does not pass.

        It must lower the shares of that ``model``, and cost no model much of its R².
        """
        try:
            viewed = [one.with_data(one.data.with_views([view])) for one in self.sample]
            trial = curves.updated(_compute_curves(viewed, members))
        except Exception:  # of any kind: a model may refuse values that X does not hold
            return None
        fall = (curves.shares.sum(axis=0) - trial.shares.sum(axis=0))[model]
        passes = fall >= _MIN_FALL and (curves.r2 - trial.r2).max() < _MAX_LOSS
        return trial if passes else None


def on_sample(models: Sequence[Inputs]) -> list[Inputs]:
    """Return the inputs of some models, which share a table, on one sample of it."""
    data = models[0].data
    # Each term copies whole rows, so the work grows with the square of the columns.
    size = int(np.clip(_MAX_CELLS // data.table.shape[1], _MIN_ROWS, _MAX_ROWS))
    rows, weights = data.counted_rows, None
    if data.n_rows > size:
        no_response = np.zeros((1, data.n_rows))
        rows, weights, _ = sample_rows(data, no_response, size, models[0].seed)
    return [replace(inputs.on_rows(rows, weights), verbose=0) for inputs in models]


def effects_at_rows(inputs: Inputs, features: Sequence[int]) -> tuple[Array, Array]:
    """Return the response, outputs × rows, and default main effects at the rows.

    The effects are features × outputs × rows.
    """
    data = inputs.data
    terms = [Term(feature, (feature,)) for feature in features]
    planner = read_planner(data, ALEParams(), inputs.seed, terms)
    plans = [planner.plan(data, term) for term in terms]
    # The call that uses the views will give its own warnings.
    with collect_warnings(), start_run(inputs, terms, "auto") as run:
        found = summarise_terms(run, plans, _at_rows, "")
    baseline = run.predictor.baseline
    return baseline, np.reshape(found, (len(features), *baseline.shape))


def _at_rows(moved: MovedTerm) -> Array:
    """Return a main effect at the rows, (n_outputs, n_rows), sparing its errors."""
    if moved.predictions is not None and moved.observed is None:
        return interpolate(moved.local_effects().curve(moved.origin), moved.axes)
    at_rows = term_effect(moved, keep_rows=True).at_rows
    assert at_rows is not None
    return at_rows
