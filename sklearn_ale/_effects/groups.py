"""Effects on several sets of rows that share one level order: groups and folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._core.stats import Array
from .._data.containers import read_vector
from .._data.grids import level_grid
from .._data.terms import Term, features_of
from .._results.effects import Effects
from .call import Call

MAX_GROUPS = 10


def with_main_effects(call: Call) -> tuple[Call, list[Any]]:
    """Add the main effects that the pairs need; also return the terms asked for."""
    have = {term.features for term in call.terms}
    features = call.data.schema.features
    extra = [
        Term(features[f].key, (f,)) for f in features_of(call.terms) if (f,) not in have
    ]
    return replace(call, terms=call.terms + extra), [term.key for term in call.terms]


def split_rows(
    call: Call, by: Any, *, all_features: bool
) -> tuple[Call, str | None, dict[str, Array]]:
    """Return the call to repeat, the grouping column's name, and each group's rows."""
    data, name = call.data, getattr(by, "name", None)
    if isinstance(by, str | Integral):
        feature = data.schema.find(by, "by")
        column, name = data.column(feature), data.name(feature)
        others = [term for term in call.terms if term.features != (feature,)]
        if all_features and others:  # it is constant in every group
            call = replace(call, terms=others)
    else:
        column = read_vector(by, "by", data.n_rows)
    column = column.as_categorical()
    assert column.levels is not None
    codes = column.values
    if column.absence is not None:
        codes = np.where(column.absence > 0, len(column.levels), codes)
    present = np.flatnonzero(np.bincount(codes, data.weights))
    if len(present) > MAX_GROUPS:
        raise ValueError(
            f"by gives {len(present)} groups, and at most {MAX_GROUPS} can be told apart in "
            "a plot. Bin or merge its values, and pass the result as an array."
        )
    labels = [*map(str, column.levels), "(missing)"]
    groups = {labels[code]: np.flatnonzero(codes == code) for code in present}
    return call, None if name in (None, "") else str(name), groups


def _share_level_orders(call: Call) -> Call:
    data, orders = call.on_rows(call.data.counted_rows).data, dict(call.options.custom)
    for feature in features_of(call.terms):
        if feature not in orders and data.n_levels(feature):
            rows = data.observed_rows([feature])
            orders[feature] = level_grid(data, feature, rows, None).labels
    return replace(call, options=replace(call.options, custom=orders))


def effects_by_group(call: Call, groups: Mapping[str, Array]) -> dict[str, Effects]:
    call = _share_level_orders(call)
    return {label: call.on_rows(rows).run() for label, rows in groups.items()}


def read_folds(cv_results: Any) -> tuple[Sequence[Any], Sequence[Array]]:
    """Return each fold's model and held-out rows."""
    if not isinstance(cv_results, Mapping) or not {"estimator", "indices"} <= set(
        cv_results
    ):
        raise ValueError(
            "cv_results must hold 'estimator' and 'indices'. Call cross_validate with "
            "return_estimator=True and return_indices=True."
        )
    return cv_results["estimator"], [
        np.asarray(rows) for rows in cv_results["indices"]["test"]
    ]


def effects_by_fold(call: Call, cv_results: Any) -> dict[str, Effects]:
    models, folds = read_folds(cv_results)
    largest = max(
        int(np.max(rows)) for part in cv_results["indices"].values() for rows in part
    )
    if largest >= call.data.n_rows:
        raise ValueError(
            f"cv_results refers to row {largest}, but X has {call.data.n_rows} rows. Pass "
            "the X that cross_validate was given."
        )
    call = _share_level_orders(call)
    return {
        f"fold {i}": replace(
            call.on_rows(rows), request=replace(call.request, model=model)
        ).run()
        for i, (model, rows) in enumerate(zip(models, folds, strict=True))
    }
