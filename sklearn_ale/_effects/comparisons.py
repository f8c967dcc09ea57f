"""The other curves that ``compare`` asks for, on a main effect's grid."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from .._core.links import apply_link, invert_link
from .._core.main_effect import centre, conditional_error, conditional_mean
from .._core.stats import Array
from .._model.backend import Backend
from .._model.predictor import Predictor
from .._results.effects import Effects
from .binned import BinnedTerm
from .local import MovedTerm

_ICE_ROWS = 50  # more would hide each other


def comparison_fields(
    moved: MovedTerm, predictor: Predictor, trees: Backend | None, targets: Array | None
) -> dict[str, Any]:
    """Return the fields of an ``Effect`` that hold them."""
    binned, link = moved.binned, predictor.response.link
    curves, uncentred, fields = dict[str, Array](), {}, dict[str, Any]()
    for name in binned.plan.params.compare:
        if name == "ice":
            fields["ice"] = centre(_single_rows(binned, predictor), binned.origin)
        elif name == "pd":
            curves[name] = _dependence(binned, predictor, trees)
        elif name == "marginal":
            curves[name] = _mean_by_point(binned, predictor.baseline)
            # Only a mean that is taken before the link compares with the observed one.
            unlinked = invert_link(predictor.baseline, link)
            uncentred["marginal"] = _mean_by_point(binned, unlinked)
        else:
            assert targets is not None
            means = uncentred["observed"] = _mean_by_point(binned, targets)
            curves[name] = apply_link(means, link)
            # What the model explains of the rows at a point is no error of their mean.
            residuals = targets - invert_link(predictor.baseline, link)
            fields["_observed_error"] = conditional_error(
                binned.axes[0], binned.at_observed(residuals), binned.weights
            )
    centred = {name: centre(curve, binned.origin) for name, curve in curves.items()}
    return fields | {"comparisons": centred, "uncentred": uncentred}


def _dependence(
    binned: BinnedTerm, predictor: Predictor, trees: Backend | None
) -> Array:
    moves, weights = binned.moves, binned.used_weights
    curve = None if trees is None else trees.grid_dependence(moves, weights)
    return predictor.grid_dependence(moves, weights) if curve is None else curve


def _mean_by_point(binned: BinnedTerm, values: Array) -> Array:
    return conditional_mean(binned.axes[0], binned.at_observed(values), binned.weights)


def _single_rows(binned: BinnedTerm, predictor: Predictor) -> Array:
    """Predict a sample of rows at every grid point: rows × outputs × grid."""
    (axis,), weights = binned.axes, binned.weights
    rows = np.arange(len(axis.index))
    if len(rows) > _ICE_ROWS:
        shares = None if weights is None else weights / weights.sum()
        rng = np.random.default_rng(binned.plan.seed)
        rows = np.sort(rng.choice(rows, _ICE_ROWS, replace=False, p=shares))
    response = predictor.at_points(
        binned.moves._replace(rows=binned.observed),
        np.repeat(rows, axis.size),
        [np.tile(np.arange(axis.size), len(rows))],
    )
    return response.reshape(-1, len(rows), axis.size).swapaxes(0, 1)


def comparison_warnings(effects: Effects, compare: Collection[str]) -> Iterator[str]:
    """Say what was asked for and could not be given."""
    if compare and all(len(effect.features) == 2 for effect in effects.values()):
        yield (
            "compare was ignored: it applies to main effects, and every term is a "
            "pair. Add the single features."
        )
    for effect in effects.values():
        if (means := effect.uncentred.get("observed")) is None:
            continue
        gaps = np.isfinite(means) & np.isnan(apply_link(means, effects.link))
        if len(points := effect.grid_values[0][gaps.any(axis=0)]):
            shown = ", ".join(map(str, points[:5])) + ", …" * (len(points) > 5)
            yield (
                f"The observed mean of {effect.name!r} has no {effects.scale} at "
                f"{shown}, where the rows have no events or nothing else, so that "
                "curve has a gap (NaN) there. units='response' shows those points."
            )
