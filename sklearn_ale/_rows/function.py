"""Why a model gave single rows their predictions."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from .._ale.call import ALECall, prepare_ale
from .._ale.coarser import without_needless_levels
from .._ale.effect import Effect, effect_at
from .._ale.moved import summarise_terms
from .._ale.term import term_effect
from .._base.checks import check_choice, check_count
from .._base.docs import documenter
from .._base.params import (
    ALEParams,
    Bins,
    Columns,
    CommonParams,
    Link,
    RandomState,
    ResponseMethod,
    Target,
    Views,
    Window,
    call_with,
)
from .._base.stats import Array, mean, scramble, variance
from .._data.column import Column, match_levels
from .._data.dataset import Dataset
from .._data.features import AxisMeaning
from .._data.row_sample import prominence, sample_rows
from .._data.table import Edit
from .._model.predictor import BatchCaller, Predictor, computing, even_slices
from .._run.components import Components
from .._run.start import Job, Run, start_run
from .._trees.parts import exact_parts
from .._trees.tree_backend import refusal
from . import shapley
from .result import RowExplanations
from .stacking import read_labels, read_positions, stack_rows

# The steps of ``explain_rows``: the parts by the first way that applies, and curves.
#
# A *group* is the features that share one part; most hold a single one. The model is
# asked about rows that are built from donor rows, as any others are. So the explained
# rows are stacked under the background rows that a way needs, in one table, beneath any
# views, which stay as they were fitted to ``X``.

RowMethod = Literal["auto", "tree", "brute", "sample"]
FeatureGroups = Mapping[str, Sequence[str | int]] | None

# Outputs × rows × steps or coalitions at once. About ten such arrays are held.
_MAX_STEPS = 2**19
_FEW_PREDICTIONS = 2**18  # for all rows together: an enumeration that is small anyway
_MAX_ENUMERATED = 20  # groups, of which there are a million coalitions
_CURVE_ROWS = 5000  # with more, the curves take longer than the parts from trees


class _Request(NamedTuple):
    """The rows that a call explains, and its options."""

    whole: Dataset  # all of ``X``, with any rows of no weight
    rows: Any
    positions: Array | None
    feature_groups: FeatureGroups
    method: RowMethod
    n_pairs: int

    @property
    def known(self) -> Array | None:
        """The rows' positions in the background, if that is sure to hold them."""
        return self.positions if self.whole.counted_rows is None else None

    def under(self, data: Dataset, first: Array) -> Dataset:
        """Return the counted background rows ``first``, and then the explained rows."""
        if self.positions is None:
            table = stack_rows(data.source, first, self.rows, data.schema.labels)
            return Dataset(table, data.schema, None)
        counted = self.whole.counted_rows
        rows = np.append(first if counted is None else counted[first], self.positions)
        return Dataset(self.whole.source, data.schema, None).subset(rows)


class _Group(NamedTuple):
    """The features that share one part, and what a result calls it."""

    name: str
    key: Hashable
    meaning: AxisMeaning
    features: tuple[int, ...]


class _Parts(NamedTuple):
    """What one way has found, by the names of the result's fields."""

    method: str
    predictions: Array  # outputs × rows
    values: Array  # outputs × rows × groups
    std_error: Array | None = None  # likewise, unless they are exact


class _Shared(NamedTuple):
    """What every job knows, beside the background rows at the top of its table."""

    groups: list[tuple[int, ...]]
    weights: Array  # of those rows
    base: Array  # (n_outputs,)
    walks: shapley.Walks | None = None  # None to enumerate
    curves: tuple[Array, ...] = ()  # as ``estimate_parts`` takes them

    @property
    def n_steps(self) -> int:
        """How many coalitions, or steps of walks, one explained row has."""
        return 2 ** len(self.groups) if self.walks is None else self.walks.orders.size

    @property
    def rows_at_once(self) -> int:
        return max(1, _MAX_STEPS // (len(self.base) * self.n_steps))


def _explain(
    call: ALECall, request: _Request, *, by_trees: bool
) -> RowExplanations | str:
    """Return the ``RowExplanations``, or if trees cannot give them the reason."""
    call = call.on_counted_rows()
    inputs, data = call.inputs, call.inputs.data
    groups = _read_groups(request.feature_groups, data)
    stack = request.under(data, np.zeros(1, dtype=np.intp))
    if not by_trees and request.method == "auto" and _own_columns(data, groups):
        # Showing that the model adds up costs less than the curves, which then use it.
        is_capped = call.planner.params.max_samples_per_bin is not None
        components = inputs.components(_FEW_PREDICTIONS if is_capped else inf)
    else:
        components = None

    with start_run(inputs, call.terms, call.planner.params.method) as run:
        parts = None
        if by_trees:
            if isinstance(found := _by_trees(run, request, groups, stack), str):
                return found
            parts = found
        elif components is not None and components.link == inputs.link:
            parts = _by_components(run, request, groups, stack, components)
        effects, n_rows = _main_effects(run, call, sample=by_trees), stack.n_rows - 1
        parts = parts or _by_predictions(run, call, request, groups, effects, n_rows)
    errors = parts.std_error
    result = RowExplanations(
        method=parts.method,
        values=parts.values,
        from_curves=_centred_curves(effects, groups, stack)[:, 1:],
        std_error=np.zeros(parts.values.shape) if errors is None else errors,
        base=mean(run.predictor.baseline, data.weights),
        predictions=parts.predictions,
        positions=request.positions,
        n_permutations=0 if errors is None else 2 * request.n_pairs,
        effects=tuple(
            effects.get(group.features[0]) if len(group.features) == 1 else None
            for group in groups
        ),
        _labels=read_labels(request.rows, request.whole.source, request.positions),
        **_describe_rows(data, groups, stack),
        **run.result_fields(),
    )
    return without_needless_levels(result, of_all_terms=True)


def _read_groups(given: FeatureGroups, data: Dataset) -> list[_Group]:
    """Return the caller's groups, and one for each other feature, in X's order.

    A column stands for every feature that is made of it, such as the parts of a date.
    """
    if not isinstance(given, Mapping | None):
        raise TypeError(
            "feature_groups must be a dict of {name: list of columns}, such as "
            f"{{'income': ['salary', 'bonus']}}; got {given!r}."
        )
    features, groups = data.schema.features, []
    owners: dict[int, str] = {}
    for name, columns in (given or {}).items():
        if isinstance(columns, str) or not isinstance(columns, Collection):
            columns = [columns]
        members = set()
        for column in data.schema.from_labels(columns):
            found = features[data.schema.find(column, "feature_groups")]
            is_part = column == found.name != found.meaning.column
            members |= {
                i
                for i, other in enumerate(features)
                if other is found
                or (not is_part and other.positions[0] == found.positions[0])
            }
        if not members:
            raise ValueError(f"The group {name!r} in feature_groups lists no column.")
        for i in members:
            if owners.setdefault(i, name) != name:
                raise ValueError(
                    f"{data.name(i)!r} is in the groups {owners[i]!r} and {name!r} of "
                    "feature_groups. A feature can be in only one."
                )
        meaning = AxisMeaning("column", str(name))
        if len(members) == 1:
            own = features[min(members)].meaning
            meaning = meaning if own.kind == "column" else own
        groups.append(_Group(str(name), str(name), meaning, tuple(sorted(members))))
    names = {group.name for group in groups}
    for i, feature in enumerate(features):
        if i not in owners:
            if feature.name in names:
                raise ValueError(
                    f"The group {feature.name!r} in feature_groups has the name of a "
                    "feature that is not in it. Rename the group."
                )
            groups.append(_Group(feature.name, feature.key, feature.meaning, (i,)))
    return sorted(groups, key=lambda group: group.features)


def _own_columns(data: Dataset, groups: list[_Group]) -> bool:
    """Tell whether no two groups read one column, so each moves by copying cells."""
    features = data.schema.features
    read = [{p for f in g.features for p in features[f].positions} for g in groups]
    return sum(map(len, read)) == len(set().union(*read))


def _own_predictions(run: Run, request: _Request, stack: Dataset) -> Array:
    """Return the response (outputs × rows) at all but the first row of ``stack``."""
    if request.known is not None:
        return run.predictor.baseline.take(request.known, axis=1)
    at_first = run.predictor.baseline[:, :1]
    with computing("the predictions for rows"):
        predictor = run.on_other_rows(stack, at_first).predictor
        return predictor.predict(np.arange(1, stack.n_rows), {})


def _by_trees(
    run: Run, request: _Request, groups: list[_Group], stack: Dataset
) -> _Parts | str:
    """Return the exact parts from the model's trees, or why they cannot give them."""
    data, trees = run.inputs.data, run.trees
    if isinstance(trees, str):
        return trees
    if not _own_columns(data, groups):
        return (
            "a view makes several features of one column, which trees cannot move "
            "singly; put those in one of feature_groups"
        )
    explained = stack if request.known is None else request.known
    players = [group.features for group in groups]
    n_sampled = (stack.n_rows - 1) * 2 * request.n_pairs * len(groups)
    values = exact_parts(
        trees,
        explained,
        players,
        run.inputs.numba.is_available,
        n_sampled if request.method == "auto" else inf,
    )
    if isinstance(values, str):
        return values
    predictions = _own_predictions(run, request, stack)
    # New rows may reach leaves that no check has, as may a level that X lacks.
    if not _add_up(run, values, predictions):
        return "the parts from its trees do not add up to its predictions"
    return _Parts("tree", predictions, values)


def _add_up(run: Run, values: Array, predictions: Array) -> bool:
    """Tell whether parts sum to the predictions less their mean, but for rounding."""
    response, baseline = run.predictor.response, run.predictor.baseline
    base = mean(baseline, run.inputs.data.weights)[:, None]
    gaps = np.abs(base + values.sum(axis=2) - predictions)
    rounding = response.rounding(np.hstack([baseline, predictions]))
    slack = np.sqrt(1 + values.shape[2]) * rounding[:, baseline.shape[1] :]
    slack += response.cancellation * baseline.std(axis=1, keepdims=True)
    return bool((gaps <= slack).all())


def _by_components(
    run: Run,
    request: _Request,
    groups: list[_Group],
    stack: Dataset,
    components: Components,
) -> _Parts | None:
    """Return the exact parts of a model that adds up: its components, less their means.

    It is None if they do not add up to the predictions, as at new values they may not.
    """
    inputs, predictions = run.inputs, _own_predictions(run, request, stack)
    outputs = slice(None) if inputs.output is None else [inputs.output]
    responses = np.hstack([run.predictor.baseline[:, :1], predictions])
    new = Components(run.on_other_rows(stack, responses).predictor)
    values = np.empty((*predictions.shape, len(groups)))
    with computing("the parts of rows"):
        for i, group in enumerate(groups):
            at_X = components.of(group.features)[outputs]
            at_X -= mean(at_X, inputs.data.weights)[:, None]
            if request.known is not None:
                values[..., i] = at_X.take(request.known, axis=1)
            else:  # the stack's first row is that of X
                own = new.of(group.features)
                values[..., i] = own[:, 1:] - own[:, :1] + at_X[:, :1]
    if not _add_up(run, values, predictions):
        return None
    return _Parts("additive", predictions, values)


def _by_predictions(
    run: Run,
    call: ALECall,
    request: _Request,
    groups: list[_Group],
    effects: dict[int, Effect],
    n_rows: int,
) -> _Parts:
    """Return the parts by enumeration if that is asked for or cheap, else by walks."""
    data, baseline = run.inputs.data, run.predictor.baseline
    members, base = [group.features for group in groups], mean(baseline, data.weights)
    if request.method == "brute" and len(groups) > _MAX_ENUMERATED:
        raise ValueError(
            f"method='brute' would try all 2**{len(groups)} sets of features, and "
            f"takes at most {_MAX_ENUMERATED} features. Join some in feature_groups, "
            "or pass method='auto'."
        )
    keys = scramble(data.content_keys) + data.copy_keys + data.row_fingerprints
    _, starts, copies = np.unique(keys, return_index=True, return_inverse=True)
    budget = max(2 * request.n_pairs * (len(groups) - 1), _FEW_PREDICTIONS // n_rows)
    is_cheap = (2 ** len(groups) - 2) * len(starts) <= budget
    if request.method == "brute" or (request.method == "auto" and is_cheap):
        weights = np.bincount(copies, data.weights)
        shared = _Shared(members, weights / weights.sum(), base)
    else:
        walks = shapley.draw_walks(
            data.content_order,
            data.weights,
            prominence(data, baseline),
            len(groups),
            request.n_pairs,
            run.inputs.seed,
        )
        starts, walks = walks.starts, walks._replace(starts=np.arange(request.n_pairs))
        at_starts, variances = [], []
        for group in groups:
            curve = _centred_curves(effects, [group], data)[..., 0]
            at_starts.append(curve[:, starts])
            variances.append(variance(curve, data.weights))
        curves = np.stack(at_starts, axis=1), np.stack(variances, axis=1)
        shared = _Shared(members, walks.weights, base, walks, curves)
    stack = request.under(data, starts)
    top, explained = np.arange(len(starts)), np.arange(len(starts), stack.n_rows)
    runner = run.on_other_rows(stack.subset(top), baseline[:, starts])

    # Each job has a table of its own, so that a worker is sent only the rows it needs.
    job_rows = max(len(starts), shared.rows_at_once)
    slices = even_slices(n_rows, max(-(-n_rows // job_rows), runner.n_workers))
    cost = shared.n_steps * (1 if shared.walks else len(starts))
    jobs = [
        Job(
            partial(_explain_some, stack.subset(np.append(top, explained[part]))),
            call.terms,
            cost * (part.stop - part.start),
        )
        for part in slices
    ]
    shape = (len(base), n_rows, len(groups))
    found = np.empty(shape[:2]), np.empty(shape), np.empty(shape)
    for arrays, part in zip(runner.stream(jobs, shared, "Rows"), slices, strict=True):
        for whole, array in zip(found, arrays, strict=True):
            whole[:, part] = array
    return _Parts("sample", *found) if shared.walks else _Parts("brute", *found[:2])


def _main_effects(run: Run, call: ALECall, *, sample: bool) -> dict[int, Effect]:
    """Return the main effect of each feature that has one, by the feature's index.

    With ``sample``, those of a large table come from some of its rows.
    """
    inputs, params, n_before = call.inputs, call.planner.params, len(run.warnings)
    if sample and inputs.data.n_rows > _CURVE_ROWS:
        rows, weights, _ = sample_rows(
            inputs.data, run.predictor.baseline, _CURVE_ROWS, inputs.seed
        )
        call = replace(call, inputs=inputs.on_rows(rows, weights))
        with start_run(call.inputs, call.terms, params.method) as smaller:
            return _main_effects(smaller, call, sample=False)
    computed = summarise_terms(run, call.plans(), term_effect, "ALE")
    # The caller asked for no curves, and what holds of them may not of the parts.
    run.warnings[n_before:] = [
        f"Of the curves in from_curves: {text}" for text in run.warnings[n_before:]
    ]
    terms = zip(call.terms, computed, strict=True)
    return {term.features[0]: found.effect for term, found in terms}


def _describe_rows(
    data: Dataset, groups: list[_Group], stack: Dataset
) -> dict[str, Any]:
    """Return the result's fields that name the groups, and give the rows' values.

    The rows are all but the first of ``stack``.
    """
    explained = np.arange(1, stack.n_rows)
    values, zones, outside = [], [], []
    for group in groups:
        column = stack.column(group.features[0]).take(explained)
        is_single = len(group.features) == 1
        values.append(column.labels() if is_single else np.full(len(explained), None))
        zones.append(column.time_zone if is_single else None)
        masks = [_is_outside(data, stack, f)[1:] for f in group.features]
        outside.append(np.logical_or.reduce(masks))
    return {
        "term_names": [group.name for group in groups],
        "row_values": tuple(values),
        "time_zones": tuple(zones),
        "outside": np.stack(outside, axis=1),
        "_keys": tuple(group.key for group in groups),
        "_meanings": tuple(group.meaning for group in groups),
    }


def _is_outside(data: Dataset, stack: Dataset, feature: int) -> Array:
    """Return the mask of the rows of ``stack`` that lie outside the data in a feature.

    A view's coordinate is judged by its real columns, since the model reads those.
    """
    if data.schema.features[feature].coordinate is None:
        return _is_unlike(data.column(feature), stack.column(feature))
    outside = np.zeros(stack.n_rows, dtype=bool)
    for position in data.schema.owned_positions(feature):
        outside |= _is_unlike(data.source.read(position), stack.source.read(position))
    return outside


def _is_unlike(old: Column, new: Column) -> Array:
    """Return the mask of new rows whose value is unlike any that the data have.

    That is one beyond their range, a new level, or missing where none of theirs is.
    """
    known = old.values if old.observed is None else old.values[old.observed]
    if old.levels is not None:
        new = new.as_categorical()
        assert new.levels is not None
        places = match_levels(new.levels, old.levels[np.unique(known)])
        outside = np.append(places < 0, False)[new.values]
    elif not len(known):
        outside = np.ones(len(new.values), dtype=bool)
    elif new.levels is None:
        outside = (new.values < known.min()) | (new.values > known.max())
    else:
        outside = np.zeros(len(new.values), dtype=bool)
    if new.absence is None:
        return outside
    return np.where(new.absence > 0, old.absence is None, outside)


def _centred_curves(
    effects: dict[int, Effect], groups: list[_Group], data: Dataset
) -> Array:
    """Return each group's main effects, less their means: outputs × rows × groups."""
    n_outputs = len(next(iter(effects.values())).values)
    curves = np.zeros((len(groups), n_outputs, data.n_rows))
    for curve, group in zip(curves, groups, strict=True):
        for feature in effects.keys() & group.features:
            effect = effects[feature]
            curve += (
                effect_at(effect, [data.column(feature)]) - effect.row_mean[:, None]
            )
    return np.moveaxis(curves, 0, 2)


def _explain_some(
    data: Dataset, at_starts: Predictor, shared: _Shared
) -> tuple[Array, Array, Array]:
    """Return some rows' predictions (outputs × rows), parts and standard errors.

    ``data`` holds the background rows of ``shared``, and then those rows.
    """
    caller, response = BatchCaller(at_starts.caller.model, data), at_starts.response
    caller.on_batch = at_starts.caller.on_batch
    n_starts, keys = len(shared.weights), _cell_keys(data, shared.groups)
    explained = np.arange(n_starts, data.n_rows)
    moving = np.flatnonzero((keys != keys[0]).any(axis=0)).tolist()

    def predict(starts: Array, donors: Array) -> Array:
        edits = data.edits(
            (f, Edit(donors[i])) for i in moving for f in shared.groups[i]
        )
        return response(caller(response.called_method, starts, edits))

    predictions = response(caller(response.called_method, explained, {}))
    found = []
    for part in even_slices(len(explained), -(-len(explained) // shared.rows_at_once)):
        rows, own = explained[part], predictions[:, part]
        known = at_starts.baseline, own
        if shared.walks is None:
            parts = shapley.enumerate_parts(
                predict, shared.weights, rows, len(shared.groups), known
            )
            found.append((parts, np.zeros(parts.shape)))
            continue
        differs = keys[rows, None] != keys[:n_starts]
        steps = shapley.mean_steps(predict, shared.walks, rows, differs, known)
        totals, (curves, variances) = own - shared.base[:, None], shared.curves
        found.append(
            shapley.estimate_parts(steps, shared.weights, curves, variances, totals)
        )
    values, std_error = np.concatenate(found, axis=2)
    return predictions, values, std_error


def _cell_keys(data: Dataset, groups: list[tuple[int, ...]]) -> Array:
    """Return keys that are equal only where two rows' cells are: rows × groups.

    A view, which may rebuild equal values into other cells, has another key in every
    row.
    """
    keys = np.arange(data.n_rows, dtype=np.uint64)[:, None].repeat(len(groups), axis=1)
    for i, group in enumerate(groups):
        if not any(map(data.is_viewed, group)):
            positions = (p for f in group for p in data.schema.features[f].positions)
            keys[:, i] = sum(data.source.read(p).fingerprints(p) for p in positions)
    return keys


ROW_PARAMETERS = {
    "row_options": """\
X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
    The background: the rows that each row is compared with. It is never changed.
rows : table like ``X``, or int, slice, or array-like of int or bool, default=None
    The rows to explain: new ones, or positions in ``X``. ``None`` is all of ``X``.
    A frame's columns are matched by name. One new row may also be a dict, or
    ``frame.iloc[i]``.
method : {"auto", "tree", "brute", "sample"}, default="auto"
    ``"tree"`` reads the exact parts off the model's trees. ``"brute"`` finds them by
    predicting every set of features with every distinct row of ``X``. ``"sample"``
    estimates them. ``"auto"`` takes the trees, else the components of a model that
    adds up, else ``"brute"`` where that is cheap, else a sample.
feature_groups : dict of {str: list of str or int}, default=None
    Columns that move together and get one part, by its name, such as
    ``{"income": ["salary", "bonus"]}``. Any other feature has its own.
n_permutations : int, default=256
    For a sample, the walks from a background row to each row, rounded up to an even
    number. Each takes under one prediction a feature. Four times as many halve the
    error.
n_bins : int or "auto", default="auto"
    For the curves, as in :func:`accumulated_local_effects`.
window : int, "auto" or None, default="auto"
    Likewise.
max_samples_per_bin : int, default=None
    Likewise. It saves time on a large ``X``, and does not bias the parts."""
}


@documenter(ROW_PARAMETERS)
def explain_rows(
    estimator: Any,
    X: Any,
    rows: Any = None,
    *,
    method: RowMethod = "auto",
    feature_groups: FeatureGroups = None,
    n_permutations: int = 256,
    n_bins: Bins = "auto",
    window: Window = "auto",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Views = "auto",
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: RandomState = 0,
) -> RowExplanations:
    """Split each row's prediction into a part for each feature.

    The parts are interventional Shapley values against the rows of ``X``. They sum to
    the model's own prediction less its mean over ``X``, on the scale of its link. They
    are exact for trees, for models that add up, and in small cases. Otherwise they are
    sampled, and each has a standard error.

    They describe the model. They are not causes, nor advice on what to change.

    Read more in the :ref:`User Guide <one_row>`.

    Parameters
    ----------
    {estimator}
    {row_options}
    {common}

    Returns
    -------
    explanations : RowExplanations
        The parts of each row, with :meth:`~RowExplanations.reasons`.

    See Also
    --------
    RowDisplay.from_estimator : Compute the parts, and draw a row's waterfall.
    accumulated_local_effects : What each feature does over all rows.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_ale import explain_rows
    >>> X, y = [[0, 1], [1, 0], [2, 4], [5, 3]], [1, 3, 10, 18]
    >>> explanations = explain_rows(LinearRegression().fit(X, y), X, [[4, 1]])
    >>> explanations.base.round(6), explanations.predictions.round(6)
    (array([8.]), array([[13.]]))
    >>> explanations.values.round(6)
    array([[[ 6., -1.]]])
    """
    check_choice(method, "method", get_args(RowMethod))
    check_count(n_permutations, "n_permutations")
    common = call_with(CommonParams, locals())
    curve_method = "brute" if method == "brute" else "auto"
    params = call_with(ALEParams, locals() | {"method": curve_method})
    call = prepare_ale(estimator, X, None, params, common)
    data, rows = call.inputs.data, slice(None) if rows is None else rows
    positions = read_positions(rows, data.source, data.schema.labels)
    n_pairs = -(-n_permutations // 2)
    request = _Request(data, rows, positions, feature_groups, method, n_pairs)

    # Trees move one column at a time, so they are tried before related ones are joined.
    if method in ("auto", "tree"):
        reason = call.inputs.known.trees.why_not(call.inputs.response_method)
        found = reason or _explain(call, request, by_trees=True)
        if isinstance(found, RowExplanations):
            return found
        if method == "tree":
            raise refusal(found)
    found = _explain(call.with_related(), request, by_trees=False)
    assert isinstance(found, RowExplanations)
    return found
