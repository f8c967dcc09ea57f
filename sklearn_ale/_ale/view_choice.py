"""``views="auto"``: the views without which a model's curves would not be true.

There are three steps. The model is asked which parts of a date it reads. *Structure*,
such as dummies, is then found in the table alone, and is always used. Last, related
columns are joined where the model's curves of them cancel.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import api
from .._base.axis import MAIN_EFFECT_BINS
from .._base.params import ALEParams, CommonParams, PDParams, call_with
from .._base.view_types import DateParts, View
from .._data.dataset import Dataset
from .._data.terms import Term, features_of
from .._run.inputs import Inputs, read_inputs
from .._run.start import check_method
from .._views.structure import find_structure
from .view_probes import date_parts_read, reads_codes
from .view_search import choose_related, effects_at_rows, linked_features, on_sample


@api.document
def suggest_views(
    estimator: Any,
    X: Any,
    *,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: Sequence[View] | None = None,
    target: api.Target = None,
    response_method: api.ResponseMethod = "auto",
    link: api.Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: api.RandomState = 0,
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
        # Probes trust the model, which any other call checks in the run that follows.
        effects_at_rows(on_sample([inputs])[0], [])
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
        models = _with_views(models, _date_views(models, params))
        models = _with_views(models, structure_views(models[0].data, params, features))
    data, fixed = models[0].data, _fixed(models[0].data, params)
    if codes := {
        data.schema.features[feature].positions[0]
        for feature in possible_codes(data)
        if feature not in fixed and any(reads_codes(m, feature) for m in models)
    }:
        data = data.with_levels(codes)
        models = [inputs.with_data(data) for inputs in models]
    return [replace(inputs, may_relate=common.finds_views) for inputs in models]


def _date_views(models: Sequence[Inputs], params: ALEParams | None) -> list[View]:
    """Return a view for each date of which some model reads a part."""
    data = models[0].data
    dates = [f for f in free_dates(data) if f not in _fixed(data, params)]
    sample, views = on_sample(models) if dates else [], list[View]()
    for feature in dates:
        if parts := [part for one in sample for part in date_parts_read(one, feature)]:
            views.append(DateParts(data.schema.features[feature].key, parts=parts))
    return views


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
    everything = range(len(data.schema.features))
    return bool(free_dates(data) or linked_features(data, everything))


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


def possible_codes(data: Dataset) -> list[int]:
    """Return the features of whole numbers that the default grid would skip some of."""
    if data.table.is_sparse:
        return []  # which spares reading every column
    found = []
    for i, feature in enumerate(data.schema.features):
        column = data.column(i)
        is_number = column.levels is None and column.values.dtype.kind in "iuf"
        if is_number and feature.meaning.kind in ("column", "lead"):
            known = data.known_numbers(i)
            parts = (known[:MAIN_EFFECT_BINS], known)  # the first settles most columns
            if all((np.floor(part) == part).all() for part in parts):
                found += [i] * (len(np.unique(known)) > MAIN_EFFECT_BINS + 1)
    return found


def free_dates(data: Dataset) -> list[int]:
    """Return the features that are dates or times, and in no view."""
    if data.table.is_sparse or data.table.numbers is not None:
        return []  # which spares reading every column
    return [
        i
        for i, feature in enumerate(data.schema.features)
        if feature.view_meaning is None and data.column(i).values.dtype.kind == "M"
    ]
