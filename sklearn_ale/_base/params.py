"""The public functions' options, in small frozen objects that check themselves.

What can only be checked against the table or the model is checked where it is read.
"""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from . import api
from .checks import check_choice, check_count
from .view_types import View

_T = TypeVar("_T")


@dataclass(frozen=True, kw_only=True)
class CommonParams:
    """What every function takes: how to read the table, and how to call the model."""

    sample_weight: ArrayLike | None = None
    feature_names: Sequence[str] | None = None
    categorical_features: api.Columns = None
    views: api.Views = None
    target: api.Target = None
    response_method: api.ResponseMethod = "auto"
    link: api.Link = None
    n_jobs: int | None = None
    verbose: int = 0
    random_state: api.RandomState = 0

    def __post_init__(self) -> None:
        check_choice(
            self.response_method, "response_method", get_args(api.ResponseMethod)
        )
        check_choice(self.link, "link", (None, "auto", "logit", "softmax", "log"))
        object.__setattr__(self, "views", _read_views(self.views))
        verbose, n_jobs = self.verbose, self.n_jobs
        if not isinstance(verbose, int | np.integer) or verbose < 0:
            raise ValueError(
                f"verbose must be a boolean or an integer from 0; got {verbose!r}."
            )
        if n_jobs is not None and (
            not isinstance(n_jobs, int | np.integer) or n_jobs == 0
        ):
            raise ValueError(
                f"n_jobs must be None or a non-zero integer; got {n_jobs!r}."
            )

    @property
    def given_views(self) -> list[View]:
        """The views that the caller has written out."""
        return [view for view in _as_tuple(self.views) if isinstance(view, View)]

    @property
    def finds_views(self) -> bool:
        """Whether further views are to be found."""
        return "auto" in _as_tuple(self.views)


@dataclass(frozen=True, kw_only=True)
class ALEParams:
    """How accumulated local effects are estimated."""

    n_bins: api.Bins = "auto"
    window: api.Window = "auto"
    custom_values: api.CustomValues = None
    centering: api.Centering = "exact"
    reference: api.Reference = None
    compare: Collection[api.Comparison] = ()
    method: api.ALEMethod = "auto"
    max_samples_per_bin: int | None = None

    def __post_init__(self) -> None:
        check_count(self.n_bins, "n_bins", also=["auto"])
        check_count(self.window, "window", least=0, also=["auto", None])
        is_typical = isinstance(self.reference, str) and self.reference == "typical"
        if not (is_typical or isinstance(self.reference, Mapping | None)):
            raise ValueError(
                "reference must be None, 'typical', or a dict of {column: value or "
                f"level}}; got {self.reference!r}."
            )
        check_choice(self.centering, "centering", get_args(api.Centering))
        check_choice(self.method, "method", get_args(api.ALEMethod))
        check_count(self.max_samples_per_bin, "max_samples_per_bin", also=[None])
        if not isinstance(self.custom_values, Mapping | None):
            raise TypeError(
                "custom_values must be a dict of {column: edges or levels}."
            )
        object.__setattr__(self, "compare", _as_tuple(self.compare))
        for name in self.compare:
            check_choice(name, "Each item of compare", get_args(api.Comparison))


@dataclass(frozen=True, kw_only=True)
class PDParams:
    """How partial dependence is computed."""

    method: api.PDMethod = "auto"
    max_evaluations: int = 2_000_000

    def __post_init__(self) -> None:
        check_choice(self.method, "method", get_args(api.PDMethod))
        check_count(self.max_evaluations, "max_evaluations")


def call_with(function: Callable[..., _T], arguments: Mapping[str, Any]) -> _T:
    """Return ``function``'s result on those of ``arguments`` that it has a name for.

    ``function`` may be a dataclass. A public function takes dozens of arguments, each
    named as in the object that it is meant for. It passes its ``locals()``.
    """
    names = inspect.signature(function).parameters
    return function(**{name: arguments[name] for name in names if name in arguments})


def _read_views(views: Any) -> api.Views:
    """Return the views, and any "auto", as a tuple, which is empty for ``None``."""
    found = _as_tuple(views)
    if not all(
        isinstance(v, View) or (isinstance(v, str) and v == "auto") for v in found
    ):
        error = ValueError if isinstance(views, str) else TypeError
        raise error(
            "views must be None, 'auto', or a list of Related, Cyclic, SinCos, "
            f"DateParts, OneHot and 'auto'; got {views!r}."
        )
    return found


def _as_tuple(items: Any) -> tuple[Any, ...]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        return () if items is None else (items,)
    return tuple(items)
