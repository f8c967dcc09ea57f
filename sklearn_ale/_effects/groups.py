"""Effects on several sets of rows that share one level order: groups and folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._core.stats import Array
from .._data.containers import read_vector
from .._data.grids import level_grid, numeric_grid
from .._data.terms import Term, features_of
from .._results.effects import Effects
from .call import Call

MAX_GROUPS = 10


def with_main_effects(call: Call) -> tuple[Call, list[Any]]:
    """Add the main effects that the pairs need; also return their keys."""
    have = {term.features for term in call.terms}
    extra = {
        feature: Term(key, (feature,))
        for term in call.terms
        if isinstance(term.key, tuple)
        for key, feature in zip(term.key, term.features, strict=True)
        if (feature,) not in have
    }
    return replace(call, terms=[*call.terms, *extra.values()]), [
        t.key for t in extra.values()
    ]


def split_rows(
    call: Call, by: Any, *, all_features: bool
) -> tuple[Call, str | None, dict[Any, Array]]:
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
            f"by gives {len(present)} groups, and at most {MAX_GROUPS} can be told "
            "apart in a plot. Bin or merge its values, and pass the result as an "
            "array."
        )
    is_time = column.levels.dtype.kind in "mM"
    labels = [
        *(map(str, column.levels) if is_time else column.levels.tolist()),
        "missing value",
    ]
    groups = {labels[code]: np.flatnonzero(codes == code) for code in present}
    return call, None if name in (None, "") else str(name), groups


def share_level_orders(call: Call) -> Call:
    """Fix each feature's level order from all rows, for every subset to follow."""
    data, orders = call.on_rows(call.data.counted_rows).data, dict(call.options.custom)
    for feature in features_of(call.terms):
        if feature not in orders and data.n_levels(feature):
            rows = data.observed_rows([feature])
            orders[feature] = level_grid(data, feature, rows, None).labels
    return replace(call, options=replace(call.options, custom=orders))


def level_orders(call: Call) -> dict[str, Array]:
    """Return the shared order of each categorical feature's observed levels."""
    data, orders = call.on_rows(call.data.counted_rows).data, call.options.custom
    return {
        data.name(f): level_grid(data, f, data.observed_rows([f]), orders[f]).labels
        for f in features_of(call.terms)
        if data.n_levels(f)
    }


def overall_deciles(call: Call) -> dict[str, Array]:
    """Return each numeric feature's deciles over all rows."""
    data = call.on_rows(call.data.counted_rows).data
    return {
        data.name(f): numeric_grid(
            data, f, data.observed_rows([f]), 1, automatic=False
        ).deciles
        for f in features_of(call.terms)
        if data.column(f).levels is None and len(data.known_numbers(f))
    }


def effects_by_group(call: Call, groups: Mapping[Any, Array]) -> dict[Any, Effects]:
    return {
        label: call.about(rows, f"the group {label!r}").run()
        for label, rows in groups.items()
    }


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
            f"cv_results refers to row {largest}, but X has {call.data.n_rows} rows. "
            "Pass the X that cross_validate was given."
        )
    return {
        f"fold {i}": call.about(rows, f"fold {i}", model=model).run()
        for i, (model, rows) in enumerate(zip(models, folds, strict=True))
    }
