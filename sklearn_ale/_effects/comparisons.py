"""The other curves that ``compare`` asks for, on a main effect's grid."""

from typing import Any

from .._core.main_effect import centre, conditional_mean
from .._core.stats import Array
from .._model.backend import Backend
from .._model.predictor import Predictor
from .binned import BinnedTerm
from .local import MovedTerm
from .observed import link_means


def comparison_fields(
    moved: MovedTerm, predictor: Predictor, trees: Backend | None, targets: Array | None
) -> dict[str, Any]:
    """Return the fields of an ``Effect`` that hold them."""
    binned, curves = moved.binned, dict[str, Array]()
    for name in binned.plan.params.compare:
        if name == "pd":
            curves[name] = _dependence(binned, predictor, trees)
        elif name == "marginal":
            curves[name] = _mean_by_point(binned, predictor.baseline)
        else:
            assert targets is not None
            means = _mean_by_point(binned, targets)
            curves[name] = link_means(means, predictor.response.link)
    if not curves:
        return {}
    shares = binned.axes[0].spread(binned.weights)
    return {"comparisons": {name: centre(c, shares) for name, c in curves.items()}}


def _dependence(
    binned: BinnedTerm, predictor: Predictor, trees: Backend | None
) -> Array:
    moves, weights = binned.moves, binned.used_weights
    curve = None if trees is None else trees.grid_dependence(moves, weights)
    return predictor.grid_dependence(moves, weights) if curve is None else curve


def _mean_by_point(binned: BinnedTerm, values: Array) -> Array:
    return conditional_mean(binned.axes[0], binned.at_observed(values), binned.weights)
