"""Effects on several sets of rows that share one level order: groups and folds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from .._core.stats import Array
from .._data.column import read_codes
from .._data.containers import read_vector
from .._data.devices import to_numpy
from .._data.features import WEEKDAYS, Feature
from .._data.grids import level_grid, numeric_grid
from .._data.grouping import group_rows
from .._data.schema import Schema
from .._data.terms import features_of
from .._data.view_table import has_value
from .._model.estimators import check_fitted
from .._params import CommonParams
from .._results.collection import EffectsCollection, MemberKind
from .._run.inputs import Inputs, bind_model
from .call import ALECall, compute_effects


def compute_by_group(call: ALECall, by: Any) -> EffectsCollection:
    """Return the effects within each group of ``by``: a column, or a value a row."""
    data, name = call.inputs.data, getattr(by, "name", None)
    if isinstance(by, str | Integral):
        feature = data.schema.find(by, "by")
        own = data.schema.features[feature]
        found = _without_view(data.schema, by, own)
        column, name = found.read(data.source), found.name
        if found.meaning.kind == "weekday":
            days = np.where(has_value(column), column.values, -1)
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
    if not isinstance(cv_results, Mapping) or not {"estimator", "indices"} <= set(
        cv_results
    ):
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
    rows = to_numpy(np.arange(n_rows)[rows] if isinstance(rows, slice) else rows)
    if rows.dtype == bool:
        if len(rows) == n_rows:
            return np.flatnonzero(rows)
        fault = f"has a mask of {len(rows)} rows"
    elif not len(outside := rows[(rows >= n_rows) | (rows < -n_rows)]):
        return rows.astype(np.intp) % n_rows
    else:
        fault = f"refers to row {outside.max()}"
    raise ValueError(
        f"cv_results {fault}, but X has {n_rows} rows. Pass the X that cross_validate "
        "was given."
    )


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
    whole, data = call.on_counted_rows(), call.inputs.data
    orders = _level_orders(whole)
    call = replace(call, planner=replace(call.planner, level_orders=orders))
    members = {}
    for i, (label, rows) in enumerate(subsets.items()):
        own = call if inputs is None else replace(call, inputs=inputs[i])
        name = label if kind == "folds" else f"the group {label!r}"
        with _naming(name):
            members[label] = compute_effects(own.on_rows(rows, rows_label=name))
    collection = EffectsCollection(members, kind=kind)
    collection.level_orders = {data.name(f): order for f, order in orders.items()}
    collection.deciles = _deciles(whole)
    return collection


def _level_orders(call: ALECall) -> dict[int, Array]:
    """Return the ordered levels of each categorical feature, from all of the rows."""
    data, custom = call.inputs.data, call.planner.custom
    return {
        f: level_grid(data, f, data.observed_rows([f]), custom.get(f)).labels
        for f in features_of(call.terms)
        if data.n_levels(f)
    }


def _deciles(call: ALECall) -> dict[str, Array]:
    """Return the deciles of each numeric feature over all of the rows, by its name."""
    data = call.inputs.data
    return {
        data.name(f): numeric_grid(
            data, f, data.observed_rows([f]), 1, past_ties=False
        ).deciles
        for f in features_of(call.terms)
        if data.column(f).levels is None and len(data.known_numbers(f))
    }
