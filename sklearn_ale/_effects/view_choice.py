"""``views="auto"``: the views without which a model's curves would not be true.

There are three steps. The model is asked which parts of a date it reads. *Structure*,
such as dummies, is then found in the table alone, and is always used. Last, related
columns are joined where the model's curves of them cancel.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._data.dataset import Dataset
from .._data.structure import find_structure
from .._data.terms import Term, features_of
from .._params import ALEParams, CommonParams, PDParams
from .._run.inputs import Inputs, read_inputs
from .._run.start import check_method
from .._view_types import View
from .code_choice import choose_codes
from .date_choice import choose_date_parts, free_dates
from .related_choice import choose_related, linked_features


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
