"""Effects on several sets of rows that share one level order: groups and folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._core.stats import Array
from .._data.containers import read_vector
from .._data.grids import level_grid, numeric_grid
from .._data.grouping import group_rows
from .._data.terms import features_of
from .._results.collection import EffectsCollection, MemberKind
from .call import ALECall, compute_effects


def compute_by_group(call: ALECall, by: Any) -> EffectsCollection:
    data, name = call.inputs.data, getattr(by, "name", None)
    if isinstance(by, str | Integral):
        feature = data.schema.find(by, "by")
        column, name = data.column(feature), data.name(feature)
        others = [term for term in call.terms if term.features != (feature,)]
        if call.all_features and others:  # it hardly varies within a group
            call = replace(call, terms=others)
    else:
        column = read_vector(by, "by", data.n_rows)
    name = None if name in (None, "") else str(name)
    groups, note = group_rows(column, data.weights, name or "by")
    collection = compute_on_subsets(call, groups, "groups")
    collection.name, collection.note = name, note
    return collection


def read_folds(cv_results: Any) -> tuple[Sequence[Any], Sequence[Array]]:
    """Return each fold's model and held-out rows."""
    if not isinstance(cv_results, Mapping) or not {"estimator", "indices"} <= set(
        cv_results
    ):
        raise ValueError(
            "cv_results must hold 'estimator' and 'indices'. Call cross_validate with "
            "return_estimator=True and return_indices=True."
        )
    held_out = [np.asarray(rows) for rows in cv_results["indices"]["test"]]
    return cv_results["estimator"], held_out


def compute_by_fold(call: ALECall, cv_results: Any) -> EffectsCollection:
    models, held_out = read_folds(cv_results)
    largest = max(
        int(np.max(rows)) for part in cv_results["indices"].values() for rows in part
    )
    if largest >= (n_rows := call.inputs.data.n_rows):
        raise ValueError(
            f"cv_results refers to row {largest}, but X has {n_rows} rows. "
            "Pass the X that cross_validate was given."
        )
    folds = {f"fold {i}": rows for i, rows in enumerate(held_out)}
    return compute_on_subsets(call, folds, "folds", models)


def compute_on_subsets(
    call: ALECall,
    subsets: Mapping[Any, Array],
    kind: MemberKind,
    models: Sequence[Any] | None = None,
) -> EffectsCollection:
    """Compute the effects on each set of rows, of its own model if it has one."""
    whole, data = call.on_counted_rows(), call.inputs.data
    orders = _level_orders(whole)
    call = replace(call, planner=replace(call.planner, level_orders=orders))
    members = {}
    for i, (label, rows) in enumerate(subsets.items()):
        model = call.inputs.model if models is None else models[i]
        name = label if kind == "folds" else f"the group {label!r}"
        members[label] = compute_effects(
            call.on_rows(rows, model=model, rows_label=name)
        )
    collection = EffectsCollection(members, kind=kind)
    collection.level_orders = {data.name(f): order for f, order in orders.items()}
    collection.deciles = _deciles(whole)
    return collection


def _level_orders(call: ALECall) -> dict[int, Array]:
    """Fix each feature's level order from all rows, for every subset to follow."""
    data, custom = call.inputs.data, call.planner.custom
    return {
        f: level_grid(data, f, data.observed_rows([f]), custom.get(f)).labels
        for f in features_of(call.terms)
        if data.n_levels(f)
    }


def _deciles(call: ALECall) -> dict[str, Array]:
    data = call.inputs.data
    return {
        data.name(f): numeric_grid(
            data, f, data.observed_rows([f]), 1, automatic=False
        ).deciles
        for f in features_of(call.terms)
        if data.column(f).levels is None and len(data.known_numbers(f))
    }
