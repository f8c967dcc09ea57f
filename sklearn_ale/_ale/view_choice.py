"""``views="auto"``: the views without which a model's curves would not be true.

There are three steps. The model is asked which parts of a date it reads. *Structure*,
such as dummies, is then found in the table alone, and is always used. Last, related
columns are joined where the model's curves of them cancel.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from .._base.axis import MAIN_EFFECT_BINS, interpolate
from .._base.checks import collect_warnings
from .._base.docs import document
from .._base.params import (
    ALEParams,
    Columns,
    CommonParams,
    Link,
    PDParams,
    RandomState,
    ResponseMethod,
    Target,
    call_with,
)
from .._base.stats import (
    Array,
    mean,
    mean_square,
    ratio,
    response_variance,
    variance,
    weighted_rows,
)
from .._base.view_types import DateParts, Related, View
from .._data.dataset import Dataset
from .._data.row_sample import sample_rows
from .._data.table import Edit
from .._data.terms import Term, features_of
from .._model.predictor import BatchCaller, Predictor, check_row_wise
from .._run.inputs import Inputs, read_inputs
from .._run.start import check_method, start_run
from .._trees.tree_backend import TreeBackend
from .._views.structure import find_structure
from .moved import MovedTerm, summarise_terms
from .plan import read_planner
from .term import term_effect


@document
def suggest_views(
    estimator: Any,
    X: Any,
    *,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Sequence[View] | None = None,
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: RandomState = 0,
) -> list[View]:
    """Find the columns that belong together, and the views of them that suit a model.

    These are the views that ``views="auto"`` takes: dummies, sines with their cosines,
    exact followers, the parts of a date that the model reads, and related columns
    whose single curves cancel. The model is asked about at most 2,500 rows.

    Read more in the :ref:`User Guide <views>`.

    Parameters
    ----------
    {estimator}
    {X}
    {sample_weight}
    {columns}
    views : list of views, default=None
        Views that are settled already, such as a :class:`Cyclic`. Their columns are
        left alone, and they come first in the result.
    {target}
    {response_method}
    {link}
    {running}

    Returns
    -------
    views : list
        To pass as ``views``. It prints as code, and is empty if single columns serve
        best.

    See Also
    --------
    Related, Cyclic, SinCos, DateParts, OneHot : The views.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import suggest_views
    >>> rng = np.random.default_rng(0)
    >>> start = rng.uniform(1, 100, size=1000)
    >>> X = np.column_stack([start, start + rng.exponential(size=1000)])
    >>> suggest_views(lambda X: X[:, 1] - X[:, 0], X)
    [Related(0, [1], scale='difference')]
    """
    common = call_with(CommonParams, locals())
    common = replace(common, views=[*common.given_views, "auto"])
    inputs = read_inputs(estimator, X, common)
    if free_dates(inputs.data) or possible_codes(inputs.data):
        # The model is asked about those outside a run, which would check this.
        (sample,) = on_sample([inputs])
        check_row_wise(sample.predictor(BatchCaller(sample.model, sample.data)))
    models = with_auto_views([inputs], common)
    return list(with_related_views(models, ALEParams())[0].data.schema.views)


def read_viewed_inputs(
    model: Any,
    X: Any,
    common: CommonParams,
    params: ALEParams | None = None,
    features: Any = None,
) -> Inputs:
    """Return what ``read_inputs`` does, with the features that "auto" makes."""
    return with_auto_views([read_inputs(model, X, common)], common, params, features)[0]


def with_auto_views(
    models: Sequence[Inputs],
    common: CommonParams,
    params: ALEParams | None = None,
    features: Any = None,
) -> list[Inputs]:
    """Return several models' inputs on one table, after the first two steps.

    Those need "auto" in ``common.views``; codes become levels under any views.
    ``features`` is the caller's argument, still unchecked. The last step,
    ``with_related_views``, leaves each feature at its index. So it can wait until all
    arguments have been checked.
    """
    if common.finds_views:
        # Dates come first, or one would lead a column of its years, and stay whole.
        fixed = _fixed(models[0].data, params)
        models = _with_views(models, choose_date_parts(models, fixed))
        models = _with_views(models, structure_views(models[0].data, params, features))
    if codes := choose_codes(models, _fixed(models[0].data, params)):
        data = models[0].data.with_levels(codes)
        models = [inputs.with_data(data) for inputs in models]
    return [replace(inputs, may_relate=common.finds_views) for inputs in models]


def structure_views(
    data: Dataset, params: ALEParams | None, features: Any
) -> list[View]:
    """Return the views that keep each moved row valid. Named columns may lead."""
    return find_structure(data, named=[*_fixed(data, params), *_named(data, features)])


def with_related_views(
    models: Sequence[Inputs],
    params: ALEParams | PDParams,
    terms: Sequence[Term] | None = None,
) -> list[Inputs]:
    """Return the inputs with related columns joined, if "auto" has that left to do.

    The models are not asked about columns that do not move with those of ``terms``.
    """
    if not models[0].may_relate:
        return list(models)
    for inputs in models:
        check_method(inputs, params.method)
    data = models[0].data
    wanted = range(len(data.schema.features)) if terms is None else features_of(terms)
    fixed = _fixed(data, params) if isinstance(params, ALEParams) else []
    models = _with_views(models, choose_related(models, set(wanted), fixed))
    return [replace(inputs, may_relate=False) for inputs in models]


def asks_model(data: Dataset) -> bool:
    """Tell whether a table has columns whose views depend on the model."""
    return bool(
        free_dates(data) or linked_features(data, range(len(data.schema.features)))
    )


def _with_views(models: Sequence[Inputs], views: Sequence[View]) -> list[Inputs]:
    if not views:
        return list(models)
    data = models[0].data.with_views(views)
    return [inputs.with_data(data) for inputs in models]


def _fixed(data: Dataset, params: ALEParams | None) -> list[int]:
    """Return the features for which the caller gives values, in the column's units."""
    given = (params.custom_values, params.reference) if params else ()
    return _named(data, [some for some in given if isinstance(some, Mapping)])


def _named(data: Dataset, features: Any) -> list[int]:
    """Return the features in an argument, in order, with a date for each of its parts.

    Whatever is no column is passed over, and is refused where the argument is resolved.
    """
    found = []
    for column in dict.fromkeys(_columns_in(features)):
        if isinstance(column, str) and column not in data.schema.names:
            column = column.rpartition(": ")[0] or column
        with suppress(TypeError, ValueError):
            found.append(data.schema.find(column))
    return list(dict.fromkeys(found))


def _columns_in(terms: Any) -> Iterator[Any]:
    """Yield the columns of a term, or of a list of terms. An iterator is not read."""
    if isinstance(terms, Collection) and not isinstance(terms, str):
        for term in terms:
            yield from _columns_in(term)
    elif terms is not None:
        yield terms


# Trying views on some models: their main effects at one sample of the rows.
#
# A term's effect does not depend on the other terms. So each view's effects are
# computed once, and any choice of views is scored by adding up arrays.


_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 2500, 500, 500_000  # of the sample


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


def _at_rows(
    moved: MovedTerm, predictor: Predictor, trees: TreeBackend | None
) -> Array:
    """Return a main effect at the rows, (n_outputs, n_rows), sparing its errors."""
    binned = moved.binned
    if moved.predictions is not None and binned.observed is None:
        return interpolate(moved.local_effects().curve(binned.origin), binned.axes)
    at_rows = term_effect(moved, predictor, trees, keep_rows=True).at_rows
    assert at_rows is not None
    return at_rows


# Whole numbers that a model reads as codes, though it declares nothing.
#
# An embedding or a lookup gives neighbouring codes unrelated responses, so no grid
# short of all of them describes it. A few rows are walked along a run of the codes to
# see that.


_N_ROWS, _N_CODES = 8, 64
_MIN_CHANGING = 0.5  # of the steps. A tree's few jumps in a quantity are no codes.
_MIN_SHARE = 0.01  # of the response's variance, which rounding does not reach


def possible_codes(data: Dataset) -> list[int]:
    """Return the features of whole numbers that the default grid would skip some of."""
    if data.source.is_sparse:
        return []  # which spares reading every column
    found = []
    for i, feature in enumerate(data.schema.features):
        column = data.column(i)
        is_number = column.levels is None and column.values.dtype.kind in "iuf"
        if is_number and feature.meaning.kind in ("column", "lead"):
            known = data.known_numbers(i)
            parts = (known[:_N_CODES], known)  # the first settles most columns
            if all((np.floor(part) == part).all() for part in parts):
                found += [i] * (len(np.unique(known)) > MAIN_EFFECT_BINS + 1)
    return found


def choose_codes(models: Sequence[Inputs], fixed: Collection[int]) -> set[int]:
    """Return the positions of the columns, none ``fixed``, that any model takes so."""
    data = models[0].data
    return {
        data.schema.features[feature].positions[0]
        for feature in possible_codes(data)
        if feature not in fixed and any(_is_rough(m, feature) for m in models)
    }


def _is_rough(inputs: Inputs, feature: int) -> bool:
    """Tell whether the response at one value says little of that at the next.

    The mean squared step is twice the variance for unrelated codes, and a small part of
    it along a curve or a random walk.
    """
    # Trees split a number by its order, even if they learn each age by heart.
    if not inputs.known.trees.why_not(inputs.response_method):
        return False
    try:
        walks = _walk(inputs, feature)
    except Exception:  # of any kind: if it matters, the effect itself will raise it
        return False
    steps = np.diff(walks)
    roughness, along = np.square(steps).mean(axis=(1, 2)), walks.var(axis=2).mean(1)
    floor = np.maximum(along, _MIN_SHARE * walks.var(axis=(1, 2)))
    is_changing = steps.any(axis=1).mean(axis=1) > _MIN_CHANGING
    return bool((is_changing & (roughness > floor)).any())


def _walk(inputs: Inputs, feature: int) -> Array:
    """Return the response at a run of a feature's values: outputs × rows × values."""
    data = inputs.data
    rows = weighted_rows(data.n_rows, data.weights)
    if (observed := data.column(feature).observed) is not None:
        rows = rows[observed[rows]]
    donors = rows[np.unique(data.column(feature).numbers(rows), return_index=True)[1]]
    walkers = donors[np.linspace(0, len(donors) - 1, _N_ROWS).astype(int)]
    run = donors[max(len(donors) - _N_CODES, 0) // 2 :][:_N_CODES]
    edits = data.edits([(feature, Edit(np.tile(run, _N_ROWS)))])
    caller = BatchCaller(inputs.model, data)
    raw = caller(inputs.response_method, walkers.repeat(len(run)), edits)
    return raw.values.reshape(-1, _N_ROWS, len(run)).astype(float)


# Splitting off the parts of a date that a model responds to.
#
# Each row of a sample is given another row's date, and the model is asked. A true curve
# foretells those changes. One curve along all dates cannot, if the model reads the
# hour.


_PARTS: tuple[Any, ...] = ("weekday", "day", "hour")
_PART_COST = 0.01  # the share of the squared changes that each part must foretell
_CLEAR = 3  # standard errors, by which it must do so
_NEGLIGIBLE = 1e-6  # of the response's variance


def choose_date_parts(
    models: Sequence[Inputs], fixed: Collection[int]
) -> list[DateParts]:
    """Return a view for each date of which some model reads a part.

    The features in ``fixed`` stay whole.
    """
    data = models[0].data
    dates = [f for f in free_dates(data) if f not in fixed]
    if not dates:
        return []
    sample, views = on_sample(models), []
    for feature in dates:
        read = {part for inputs in sample for part in _parts_read(inputs, feature)}
        if parts := [part for part in _PARTS if part in read]:
            views.append(DateParts(data.schema.features[feature].key, parts=parts))
    return views


def free_dates(data: Dataset) -> list[int]:
    """Return the features that are dates or times, and in no view."""
    if data.table.is_sparse or data.source.numbers is not None:
        return []  # which spares reading every column
    return [
        i
        for i, feature in enumerate(data.schema.features)
        if feature.view_meaning is None and data.column(i).values.dtype.kind == "M"
    ]


def _parts_read(inputs: Inputs, feature: int) -> Sequence[Any]:
    """Return the parts of one date without which one model's curves would be untrue."""
    data = inputs.data
    order = np.argsort(data.content_keys)
    donors = np.roll(order, 1)[np.argsort(order)]
    predictor = inputs.predictor(BatchCaller(inputs.model, data))
    spread = response_variance(predictor.baseline, data.weights).sum()
    try:
        swapped = predictor.mix([feature], np.arange(data.n_rows), donors)
    except Exception:  # of any kind: the model refuses, say, an end before its start
        return []
    changes = swapped - predictor.baseline
    total = mean_square(changes, data.weights).sum()
    if total <= _NEGLIGIBLE * spread:
        return []

    def errors(parts: Sequence[Any]) -> Array:
        """Return each row's squared miss, over the mean squared change: (n_rows,)."""
        curves = _sum_of_curves(inputs, feature, parts)
        # Curves that are too large cancel another date's, and need to be related to it.
        if curves is None or variance(curves, data.weights).sum() > MAX_SHARE * spread:
            return np.square(changes).sum(axis=0) / total  # as if there were no curve
        return np.square(changes - curves[:, donors] + curves).sum(axis=0) / total

    best: Sequence[Any] = ()
    least = errors(best)
    for size in range(1, len(_PARTS) + 1):
        for parts in combinations(_PARTS, size):
            cost = _PART_COST * (size - len(best))
            if mean(least, data.weights) <= max(cost, _PART_COST):
                return best
            gains = least - (found := errors(parts))
            noise = np.sqrt(variance(gains, data.weights) / data.n_rows)
            if mean(gains, data.weights) > cost + _CLEAR * noise:
                best, least = parts, found
    return best


def _sum_of_curves(inputs: Inputs, feature: int, parts: Sequence[Any]) -> Array | None:
    """Return the sum of a date's curves at the rows, outputs × rows, under some parts.

    It is ``None`` if the view does not fit, or the model refuses the dates it makes.
    """
    date = inputs.data.schema.features[feature]
    try:
        if parts:
            view = DateParts(date.key, parts=parts)
            inputs = inputs.with_data(inputs.data.with_views([view]))
        features = inputs.data.schema.features
        own = [i for i, f in enumerate(features) if f.positions == date.positions]
        return effects_at_rows(inputs, own)[1].sum(axis=0)
    except Exception:  # of any kind, as the model's own are
        return None


# Joining related columns in views, where their single curves cancel.
#
# A term's *share* is its variance over that of the response. The shares of independent
# columns add up to at most 1. One that is well over 1 must be offset by another term,
# as a flight's actual departure is by its scheduled one: the model reads their
# difference.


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
    A missing value stands at the middle.
    """
    features = list(dict.fromkeys([*first, *second]))
    numbers = np.empty((len(features), len(rows)))
    for i, column in enumerate(map(data.column, features)):
        numbers[i] = np.where(column.has_value[rows], column.numbers(rows), np.nan)
    ranks = rankdata(numbers, axis=1, nan_policy="omit")
    ranks = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=1)[:, None] + 1) / 2)

    scores = np.stack([ranks, np.abs(ranks)], axis=1)  # features × 2 × rows
    scores -= scores.mean(axis=2, keepdims=True)
    scores = ratio(scores, np.linalg.norm(scores, axis=2, keepdims=True))
    place = {feature: i for i, feature in enumerate(features)}
    left, right = (
        scores[[place[feature] for feature in some]].reshape(-1, len(rows))
        for some in (first, second)
    )
    products = np.abs(left @ right.T).reshape(len(first), 2, len(second), 2)
    return products.max(axis=(1, 3))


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
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    for inputs in sample:
        baseline, effects = effects_at_rows(inputs, features)
        values = np.vstack([[baseline], effects])
        total = weights.sum() * response_variance(baseline, data.weights).sum()
        centred = values - mean(values, data.weights)[..., None]
        scaled = centred * np.sqrt(ratio(weights, total))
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
            self.views = {
                other: own for other, own in self.views.items() if own[0] not in members
            } | {view: members}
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
