"""The rules under which a per-row number is unusual."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._checks import draw_seed
from ._comparing.segment_call import (
    SegmentParams,
    compute_segments,
    read_values,
)
from ._data.dataset import read_dataset
from ._data.halves import read_groups
from ._data.terms import features_of, resolve_columns
from ._docs import document
from ._effects.view_choice import structure_views
from ._params import Columns, CommonParams, RandomState, Views
from ._results.coarser import without_needless_levels
from ._results.segments import Segments


@document
def find_segments(
    X: Any,
    values: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    candidates: Columns = None,
    max_depth: int = 3,
    min_share: float | None = None,
    max_segments: int = 5,
    level: float = 0.05,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Views = "auto",
    random_state: RandomState = 0,
) -> Segments:
    """Find the rules under which a number, such as a model's error, is unusual.

    One random half of the rows is searched for short rules whose mean differs most
    from the other rows', in standard errors. A rule is reported only if the other half
    confirms it, and with the means of that half. No model is called.

    Read more in the :ref:`User Guide <champion>`.

    Parameters
    ----------
    X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
        The columns of which rules are made. They need not be a model's inputs.
    values : array-like of shape (n_samples,)
        A number or a boolean for each row: a residual, a loss, whether a class is
        wrong, or the difference between two models.
    groups : array-like of shape (n_samples,), default=None
        Labels of rows that are not independent, such as one customer's. A group stays
        in one half, and counts as one piece of evidence. Without it, a group is a row
        and its :ref:`copies <copied_rows>`.
    candidates : list of {int, str}, default=None
        The columns that a rule may name. ``None`` means every column.
    max_depth : int, default=3
        The most conditions in a rule. A range with two ends counts as two.
    min_share : float, default=None
        The share of all rows, by weight, that a segment must hold. ``None`` means 2%,
        and any share for a rule that only lists levels, such as one shop of many.
    max_segments : int, default=5
        The most rules that are tested.
    level : float, default=0.05
        The largest chance of reporting any segment whose mean is not unusual.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights for every mean and share. A heavy row is still one piece of evidence,
        so p-values are not those of repeated rows.
    {columns}
    views : list of views, default=None
        With :class:`DateParts`, a rule may name a weekday or an hour, and with
        :class:`Related`, how far a column is from its usual value. See :ref:`views`.
    random_state : int, RandomState, Generator or None, default=0
        Draws the halves.

    Returns
    -------
    segments : Segments
        A sequence of :class:`Segment`, strongest first. It is empty if none is
        confirmed.

    See Also
    --------
    compare_models : What changes between two models, and in which segments.
    find_regions : The groups of rows in which a feature acts differently.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import find_segments
    >>> rng = np.random.default_rng(0)
    >>> X = rng.integers(0, 10, size=(4000, 3))
    >>> errors = rng.normal(size=4000) + 2 * ((X[:, 0] > 6) & (X[:, 2] <= 3))
    >>> [segment.rule for segment in find_segments(X, errors)]
    ['x0 > 6 and x2 <= 3']
    """
    params = SegmentParams(
        max_depth=max_depth, min_share=min_share, max_segments=max_segments, level=level
    )
    common = CommonParams(
        sample_weight=sample_weight,
        feature_names=feature_names,
        categorical_features=categorical_features,
        views=views,
    )
    data, features = read_dataset(X, common), None
    if common.finds_views:  # with no model to ask, that is the table's structure
        data = data.with_views(structure_views(data, None, candidates))
    if candidates is not None:
        features = features_of(resolve_columns(candidates, data, "candidates"))
    return without_needless_levels(
        compute_segments(
            data,
            read_values(values, data),
            draw_seed(random_state),
            units=None if groups is None else read_groups(groups, data.n_rows),
            features=features,
            params=params,
        )
    )
