"""Accumulated local effects within groups of rows, and across folds."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from .._base import api
from .._base.axis import Distribution
from .._base.numbers import distinct_values
from .._base.params import CommonParams
from .._base.stats import Array, Weights, pick, totals
from .._data.column import Column, read_codes
from .._data.containers import read_vector
from .._data.dataset import Schema
from .._data.devices import to_numpy
from .._data.features import WEEKDAYS, Feature
from .._data.terms import features_of
from .._model.estimators import check_fitted
from .._run.inputs import Inputs, bind_model
from .call import ALECall, compute_effects, prepare_ale
from .coarser import without_needless_levels
from .collection import EffectsCollection, MemberKind
from .plan import level_grid, numeric_grid

# The ``by`` argument: a column as a few labelled groups of rows.


MAX_GROUPS = 10  # more cannot be told apart in a plot
_N_RANGES = 4  # of a numeric column with more values than that


def group_rows(
    column: Column, weights: Weights, name: str
) -> tuple[dict[Any, Array], str | None]:
    """Return each group's rows by label and, if values were merged, how."""
    levels = column.as_categorical()
    assert levels.levels is not None
    codes, n_levels = levels.values, len(levels.levels)
    if column.absence is not None:
        codes = np.where(column.absence > 0, n_levels, codes)
    mass = totals(codes, n_levels + 1, weights)
    room = MAX_GROUPS - bool(mass[-1])
    is_time = levels.levels.dtype.kind in "mM"
    labels = list(map(str, levels.levels)) if is_time else levels.levels.tolist()
    note = None
    if (n_present := np.count_nonzero(mass[:-1])) <= room:
        group_of = np.arange(n_levels)
    elif column.levels is None:
        rows = None if column.observed is None else np.flatnonzero(column.observed)
        group_of, labels = _ranges(levels, rows, pick(weights, rows), mass[:-1] > 0)
        note = (
            f"{name} has {n_present:,} values, which were binned into "
            f"{len(labels)} ranges"
        )
    else:
        group_of, labels = _pool_rarest(labels, mass[:-1], room - 1)
        note = f"The {n_present - room + 1:,} rarest levels of {name} were pooled"
    codes = np.append(group_of, len(labels))[codes]
    present = np.flatnonzero(np.bincount(codes, weights))
    labels.append("missing value")
    keys = _distinct_keys([labels[code] for code in present])
    rows_of = (np.flatnonzero(codes == code) for code in present)
    return dict(zip(keys, rows_of, strict=True)), note


def _distinct_keys(labels: list[Any]) -> list[Any]:
    """Return the labels, with brackets round each that equals an earlier one.

    As keys of a dict, 1 and True would be one group, and so would the rows that lack
    a value and those that hold the text "missing value".
    """
    keys: dict[Any, None] = {}
    for i, label in enumerate(labels):
        if label in keys:
            while label in keys or label in labels[i + 1 :]:
                label = f"({label})"
        keys[label] = None
    return list(keys)


def _ranges(
    column: Column, rows: Array | None, weights: Weights, present: Array
) -> tuple[Array, list[Any]]:
    """Return each value's range among the quartiles, and the ranges' labels.

    The first is (n_values,), over the sorted distinct values that are the column's
    levels. A label names the two ends that ``present`` values reach.
    """
    assert column.levels is not None
    codes = column.numbers(rows)
    if weights is not None:
        codes, weights = codes[weights > 0], weights[weights > 0]
    distribution = Distribution(codes, weights)
    cuts = np.unique(distribution.quantiles(np.arange(1, _N_RANGES) / _N_RANGES))
    known = np.flatnonzero(present)
    if len(cuts) < _N_RANGES - 1 or cuts[-1] == known[-1]:
        cuts = _cuts_around_ties(distribution)
    cuts = cuts[cuts < known[-1]]
    bounds = [0, *np.searchsorted(known, cuts, side="right"), len(known)]
    ends = np.array([(known[a], known[b - 1]) for a, b in pairwise(bounds)])
    texts = distinct_values(column.levels[ends.ravel()])
    labels = [
        low if low == high else f"{low} to {high}"
        for low, high in zip(texts[::2], texts[1::2], strict=True)
    ]
    if column.time_zone:
        labels = [f"{label} UTC" for label in labels]
    return np.searchsorted(cuts, np.arange(len(present))), labels


def _cuts_around_ties(distribution: Distribution) -> Array:
    """Return cuts that set the commonest value apart, and halve the other rows."""
    mass = np.diff(distribution.cumulative, prepend=0).astype(float)
    heaviest = int(np.argmax(mass))
    mass[heaviest] = 0
    median = np.searchsorted(np.cumsum(mass), mass.sum() / 2)
    return np.unique(distribution.values[[max(heaviest - 1, 0), heaviest, median]])


def _pool_rarest(
    labels: list[Any], mass: Array, n_kept: int
) -> tuple[Array, list[Any]]:
    """Return each level's group, (n_levels,), and the groups' labels.

    The ``n_kept`` heaviest levels have a group each, and all others share the last.
    """
    kept = np.sort(np.argsort(-mass, kind="stable")[:n_kept])
    group_of = np.full(len(mass), n_kept)
    group_of[kept] = np.arange(n_kept)
    pooled = f"other ({np.count_nonzero(mass) - n_kept:,} levels)"
    return group_of, [*(labels[i] for i in kept), pooled]


# Effects on several sets of rows that share one level order: groups and folds.


def compute_by_group(call: ALECall, by: Any) -> EffectsCollection:
    """Return the effects within each group of ``by``: a column, or a value a row."""
    data, name = call.inputs.data, getattr(by, "name", None)
    if isinstance(by, str | Integral):
        feature = data.schema.find(by, "by")
        own = data.schema.features[feature]
        found = _without_view(data.schema, by, own)
        column, name = found.read(data.table), found.name
        if found.meaning.kind == "weekday":
            days = np.where(column.has_value, column.values, -1)
            column = read_codes(days, np.array(WEEKDAYS, object), ordered=True)
        others = [t for t in call.terms if found is not own or t.features != (feature,)]
        if call.all_features and others:  # it hardly varies within a group
            call = replace(call, terms=others)
    else:
        column = read_vector(by, "by", data.n_rows)
    name = None if name in (None, "") else str(name)
    groups, note = group_rows(column, data.weights, name or "by")
    collection = compute_on_subsets(call.with_related(), groups, "groups")
    collection.name, collection.note = name, note
    return collection


def _without_view(schema: Schema, by: Any, feature: Feature) -> Feature:
    """Return the real column that ``by`` names, if its ``feature`` holds other values.

    A follower's feature, for one, is its distance from the usual.
    """
    if feature.members or (isinstance(by, str) and by not in schema.names):
        return feature
    position = schema.names.index(by) if isinstance(by, str) else int(by)
    name = schema.names[position]
    if name == feature.name and feature.meaning.kind in ("column", "lead", "cycle"):
        return feature
    return Feature(name, name, (position,))


def read_folds(cv_results: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    """Return each fold's fitted model, and its held-out rows as they were given."""
    keys = cv_results.keys() if isinstance(cv_results, Mapping) else set()
    if not keys >= {"estimator", "indices"}:
        raise ValueError(
            "cv_results must hold 'estimator' and 'indices'. Call cross_validate with "
            "return_estimator=True and return_indices=True."
        )
    models, held_out = cv_results["estimator"], cv_results["indices"]["test"]
    if len(models) != len(held_out) or not len(models):
        raise ValueError(
            f"cv_results has {len(models)} models for {len(held_out)} sets of held-out "
            "rows. Keep or drop a fold in 'estimator' and 'indices' alike."
        )
    if failed := [f"fold {i}" for i in range(len(models)) if _failed(cv_results, i)]:
        raise NotFittedError(
            f"The fit of {', '.join(failed)} failed, so there is no model to explain. "
            "Call cross_validate with error_score='raise' to see why."
        )
    return models, held_out


def _failed(cv_results: Mapping[str, Any], fold: int) -> bool:
    """Tell whether a fold's fit raised an error, which ``cross_validate`` lets pass."""
    try:
        check_fitted(cv_results["estimator"][fold])
    except NotFittedError:
        return True
    # A fit that fails half way can leave a model that seems fitted. It is not scored.
    times = cv_results.get("score_time", ())
    scores = [v for name, v in cv_results.items() if name.startswith("test_")]
    is_unscored = len(times) == len(cv_results["estimator"]) and times[fold] == 0
    return bool(is_unscored and all(np.isnan(score[fold]) for score in scores))


def _positions(rows: Any, n_rows: int) -> Array:
    """Return the positions of a fold's rows, which may be given as a boolean mask."""
    try:
        return np.arange(n_rows)[rows if isinstance(rows, slice) else to_numpy(rows)]
    except IndexError as error:
        raise ValueError(
            f"cv_results refers to other rows ({error}), but X has {n_rows} rows. Pass "
            "the X that cross_validate was given."
        ) from None


def compute_by_fold(call: ALECall, cv_results: Any) -> EffectsCollection:
    """Return the effects of each fold's model; ``call`` holds that of the last.

    That one chose the views, since even in a split by time it can take every row.
    """
    (models, held_out), inputs = read_folds(cv_results), call.inputs
    n_rows, weights = inputs.data.n_rows, inputs.data.weights
    for rows in cv_results["indices"].get("train", ()):
        _positions(rows, n_rows)  # which shows an X that is too short
    folds = {f"fold {i}": _positions(rows, n_rows) for i, rows in enumerate(held_out)}
    call = call.with_related()
    inputs = call.inputs
    method: Any = inputs.response_method  # the last fold's, which all must have
    common = CommonParams(target=inputs.target, response_method=method)
    bound: list[Inputs] = []
    for (label, rows), model in zip(folds.items(), models, strict=True):
        if not len(rows) or (weights is not None and not weights[rows].any()):
            raise ValueError(
                f"The held-out rows of {label} weigh nothing, or there are none, so it "
                "has no effects. Drop rows of zero weight before cross_validate, or "
                "shuffle the folds."
            )
        with _naming(label):
            own = bind_model(model, inputs.data, common)
        chosen: Any = {"positive_class": own.positive_class, "output": own.output}
        bound.append(replace(inputs, model=own.model, data=own.data, **chosen))
    return compute_on_subsets(call, folds, "folds", bound)


@contextmanager
def _naming(subset: str) -> Iterator[None]:
    """Add to any error a note of the fold or group in which it was raised."""
    try:
        yield
    except Exception as error:
        error.add_note(f"Raised in {subset}.")
        raise


def compute_on_subsets(
    call: ALECall,
    subsets: Mapping[Any, Array],
    kind: MemberKind,
    inputs: Sequence[Inputs] | None = None,
) -> EffectsCollection:
    """Return the effects on each set of rows, which ``subsets`` gives by its label.

    ``inputs`` holds a model for each, on all of the rows, if they do not share one.
    """
    data, orders, deciles = call.on_counted_rows().inputs.data, {}, {}
    for f in features_of(call.terms):
        rows, custom = data.observed_rows([f]), call.planner.custom.get(f)
        if data.n_levels(f):
            orders[f] = level_grid(data, f, rows, custom).shown.points
        elif data.column(f).levels is None and len(data.known_numbers(f)):
            grid = numeric_grid(data, f, rows, 1, past_ties=False)
            deciles[data.name(f)] = grid.shown.deciles
    call = replace(call, planner=replace(call.planner, level_orders=orders))
    members = {}
    for i, (label, rows) in enumerate(subsets.items()):
        own = call if inputs is None else replace(call, inputs=inputs[i])
        name = label if kind == "folds" else f"the group {label!r}"
        with _naming(name):
            members[label] = compute_effects(own.on_rows(rows, rows_label=name))
    collection = EffectsCollection(members, kind=kind)
    collection.level_orders = {data.name(f): order for f, order in orders.items()}
    collection.deciles = deciles
    return collection


@api.document
def effects_by_group(
    estimator: Any,
    X: Any,
    features: api.Terms = None,
    *,
    by: api.ColumnKey | ArrayLike,
    n_bins: api.Bins = "auto",
    window: api.Window = "auto",
    custom_values: api.CustomValues = None,
    centering: api.Centering = "exact",
    reference: api.Reference = None,
    compare: Collection[api.Comparison] = (),
    y: Any = None,
    method: api.ALEMethod = "auto",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: api.RandomState = 0,
) -> EffectsCollection:
    """Compute a model's effects within each group of rows.

    Each group has its own grid, and is centred on its own rows. Levels are in one
    order for all groups.

    Read more in the :ref:`User Guide <comparing>`.

    Parameters
    ----------
    {estimator}
    {X}
    {ale_features}
    {by}
    {curve_grid}
    {compare}
    {y}
    {ale_method}
    {max_samples_per_bin}
    {common}

    Returns
    -------
    collection : EffectsCollection
        Maps each group's label to its :class:`Effects`.

    See Also
    --------
    ALEDisplay.from_estimator : Compute and plot them, with ``by``.
    find_regions : Find the groups in which a feature acts differently.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import effects_by_group
    >>> X = np.array([[-1.0, 1], [1, 1], [-1, 3], [1, 3]])
    >>> effects_by_group(lambda X: X[:, 0] * X[:, 1], X, by=1)
    Importance on the prediction, in 2 groups by x1
    term  1.0  3.0  disagreement
    x0      1    3             1
    """
    call = prepare_ale(estimator, locals())
    return without_needless_levels(compute_by_group(call, by))


@api.document
def effects_by_fold(
    cv_results: Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    features: api.Terms = None,
    n_bins: api.Bins = "auto",
    window: api.Window = "auto",
    custom_values: api.CustomValues = None,
    centering: api.Centering = "exact",
    reference: api.Reference = None,
    compare: Collection[api.Comparison] = (),
    method: api.ALEMethod = "auto",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: api.RandomState = 0,
) -> EffectsCollection:
    """Compute the effects of each fold's model, on its held-out rows.

    Read more in the :ref:`User Guide <comparing>`.

    Parameters
    ----------
    {folds}
    {y}
    {ale_features}
    {curve_grid}
    {compare}
    {ale_method}
    {max_samples_per_bin}
    {common}

    Returns
    -------
    collection : EffectsCollection
        Maps ``"fold 0"``, ``"fold 1"`` and so on to their :class:`Effects`.

    See Also
    --------
    ALEDisplay.from_cv_results : Compute and plot them.
    refit_effects : Bands that include refitting the model.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import cross_validate
    >>> from sklearn_ale import effects_by_fold
    >>> X, y = make_friedman1(random_state=0)
    >>> cv_results = cross_validate(
    ...     Ridge(), X, y, cv=2, return_estimator=True, return_indices=True
    ... )
    >>> effects_by_fold(cv_results, X).sizes
    {'fold 0': 50.0, 'fold 1': 50.0}
    """
    models, _ = read_folds(cv_results)
    call = prepare_ale(models[-1], locals())
    return without_needless_levels(compute_by_fold(call, cv_results))
