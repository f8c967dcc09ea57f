"""Scorers that reward a model for being explainable."""

from collections.abc import Callable
from inspect import signature
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest

from .._ale.call import accumulated_local_effects
from .._base import api
from .._base.params import ALEParams, CommonParams, PDParams, call_with
from .._data.terms import refuse_bare_tuple
from .._dependence.explainability import pd_explainability
from .._results.base import Versioned


def make_ale_scorer(features: api.Terms = None, **kwargs: Any) -> "Scorer":
    """Make a scorer of how much of a model its ALE plots show.

    The score is :attr:`Effects.r2` on the rows being scored. It ignores ``y``.

    Read more in the :ref:`User Guide <workflows>`.

    Parameters
    ----------
    features : list of {int, str, tuple}, default=None
        The terms of the surrogate. ``None`` means every main effect.
    **kwargs : dict
        Passed to :func:`accumulated_local_effects`, such as ``window``. But ``link``
        is ``None`` unless given, so that all candidates are scored on one scale.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y=None, sample_weight=None)``; greater is better. With
        metadata routing, ``scorer.set_score_request(sample_weight=True)`` asks for
        weights.

    See Also
    --------
    make_pd_scorer : Score one term's explainability instead.
    model_report : Compare fitted models on one page.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn_ale import make_ale_scorer
    >>> X, y = make_friedman1(random_state=0)
    >>> cross_val_score(Ridge(), X, y, cv=2, scoring=make_ale_scorer()).round(6)
    array([1., 1.])
    """
    refuse_bare_tuple(features, "features")
    return Scorer(accumulated_local_effects, features, kwargs)


def make_pd_scorer(term: Any, **kwargs: Any) -> "Scorer":
    """Make a scorer of one term's explainability.

    The score is :attr:`Explainability.score` on the rows being scored. It ignores
    ``y``.

    Read more in the :ref:`User Guide <workflows>`.

    Parameters
    ----------
    term : int, str or tuple
        A column, or a tuple of columns.
    **kwargs : dict
        Passed to :func:`pd_explainability`.

    Returns
    -------
    scorer : callable
        As for :func:`make_ale_scorer`.

    See Also
    --------
    make_ale_scorer : Score what all main effects show.
    pd_explainability : The score, with the partial dependence behind it.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_ale import make_pd_scorer
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 2, 3]
    >>> round(make_pd_scorer(0)(LinearRegression().fit(X, y), X, y), 6)
    0.8
    """
    if term is None or isinstance(term, list):
        raise TypeError(
            "term is one column or a tuple of columns, such as ('a', 'b'); got "
            f"{term!r}."
        )
    return Scorer(pd_explainability, [term], kwargs)


class Scorer(Versioned):
    """A picklable scorer that takes part in metadata routing.

    It calls ``function(estimator, X, features, **options)``, and returns the result's
    R².
    """

    def __init__(
        self, function: Callable[..., Any], features: Any, options: dict[str, Any]
    ) -> None:
        # A search would turn a late error into a score of NaN, so check now.
        allowed = list(signature(function).parameters)[3:]
        allowed = [name for name in allowed if name not in ("sample_weight", "y")]
        if unknown := [name for name in options if name not in allowed]:
            raise TypeError(f"A scorer cannot take {unknown}, but only {allowed}.")
        self.kind = "pd" if function is pd_explainability else "ale"
        call_with(CommonParams, options)
        call_with(PDParams if self.kind == "pd" else ALEParams, options)
        self.function, self.features, self.options = function, features, options
        self.weight_request: bool | str | None = None

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        options = {"link": None, "sample_weight": sample_weight} | self.options
        result = self.function(estimator, X, self.features, **options)
        return result[self.features[0]].score if self.kind == "pd" else result.r2

    def __repr__(self) -> str:
        parts = [repr(self.features[0] if self.kind == "pd" else self.features)]
        parts += [f"{name}={value!r}" for name, value in self.options.items()]
        return f"make_{self.kind}_scorer({', '.join(parts)})"

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether, or under which name, weights are to be routed here."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs metadata routing. Enable it with "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the request for weights that ``set_score_request`` has made."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Tell a search that runs without routing that this scorer takes weights."""
        return True
