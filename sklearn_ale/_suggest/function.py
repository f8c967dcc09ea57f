"""The views under which a model's effects can be read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from .._ale.view_choice import read_viewed_inputs, with_related_views
from .._base.docs import document
from .._base.params import (
    ALEParams,
    Columns,
    CommonParams,
    Link,
    RandomState,
    ResponseMethod,
    Target,
    call_with,
)
from .._base.view_types import View


@document
def suggest_views(
    estimator: Any,
    X: Any,
    *,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Sequence[View] | None = None,
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = "auto",
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: RandomState = 0,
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
    inputs = read_viewed_inputs(estimator, X, common)
    return list(with_related_views([inputs], ALEParams())[0].data.schema.views)
