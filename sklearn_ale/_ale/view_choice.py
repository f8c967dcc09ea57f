"""``views="auto"``: the views without which a model's curves would not be true.

There are three steps. The model is asked which parts of a date it reads. *Structure*,
such as dummies, is then found in the table alone, and is always used. Last, related
columns are joined where the model's curves of them cancel.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from .._base.params import ALEParams, CommonParams, PDParams
from .._base.quantiles import MAIN_EFFECT_BINS
from .._base.stats import (
    Array,
    mean,
    mean_square,
    response_variance,
    variance,
    weighted_rows,
)
from .._base.view_types import DateParts, View
from .._data.dataset import Dataset
from .._data.table import Edit
from .._data.terms import Term, features_of
from .._model.predictor import BatchCaller
from .._run.inputs import Inputs, read_inputs
from .._run.start import check_method
from .._views.structure import find_structure
from .related_choice import (
    MAX_SHARE,
    choose_related,
    effects_at_rows,
    linked_features,
    on_sample,
)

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
    try:
        walks = _walk(inputs, feature)
    except Exception:  # of any kind: if it matters, the effect itself will raise it
        return False
    steps = np.diff(walks)
    roughness, along = np.square(steps).mean(axis=(1, 2)), walks.var(axis=2).mean(1)
    floor = np.maximum(along, _MIN_SHARE * walks.var(axis=(1, 2)))
    is_changing = steps.any(axis=1).mean(axis=1) > _MIN_CHANGING
    if not (is_changing & (roughness > floor)).any():
        return False
    # Trees split a number by its order, even if they learn each age by heart.
    return bool(inputs.known.trees.why_not(inputs.response_method))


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
