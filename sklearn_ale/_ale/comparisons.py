"""The other curves that ``compare`` asks for, on a main effect's grid."""

from typing import Any

import numpy as np

from .._base.stats import Array, apply_link, in_blocks, invert_link, mean, on_rows
from .._data.column import TIMES, match_levels, object_array, read_array
from .._data.devices import to_numpy
from .._data.row_sample import draw_by_weight
from .._model.estimators import estimator_type
from .._model.response import Response
from .effect import Fields
from .main_effect import centre, conditional_error, conditional_mean
from .moved import MovedTerm

_ICE_ROWS = 50  # more would hide each other


def comparison_fields(moved: MovedTerm, targets: Array | None) -> Fields:
    """Return the attributes of an ``Effect`` that hold the curves in ``compare``.

    Each curve is kept twice: after the link and centred as the effect is, in
    ``comparisons``, and as a plain mean of the response, in ``uncentred``.
    ``targets`` is ``y`` as (n_outputs, n_rows).
    """
    predictor, link = moved.predictor, moved.predictor.response.invertible_link
    has_means = link == predictor.response.link
    if not has_means and "observed" in moved.plan.params.compare:
        raise ValueError(
            "compare='observed' needs the scores of all classes. Leave target out, or "
            "pass link='logit' for this class against the rest."
        )

    def mean_by_point(values: Array) -> Array:
        return conditional_mean(axis, on_rows(values, moved.observed), moved.weights)

    (axis,), unlinked = moved.axes, invert_link(predictor.baseline, link)
    curves, uncentred, fields = dict[str, Array](), dict[str, Array](), dict[str, Any]()
    for name in moved.plan.params.compare:
        if name == "ice":
            fields |= _ice_fields(moved)
        elif name == "pd":
            curves[name], uncentred[name] = _dependence(moved)
        elif name == "marginal":
            curves[name] = mean_by_point(predictor.baseline)
            # Only a mean that is taken before the link compares with the observed one.
            uncentred[name] = mean_by_point(unlinked)
        else:
            assert targets is not None
            means = uncentred[name] = mean_by_point(targets)
            curves[name] = apply_link(means, link)
            # What the model explains of the rows at a point is no error of their mean.
            residuals = on_rows(targets - unlinked, moved.observed)
            fields["_observed_error"] = conditional_error(
                axis, residuals, moved.weights
            )
    centred = {name: centre(curve, moved.origin) for name, curve in curves.items()}
    return fields | {
        "comparisons": centred,
        "uncentred": uncentred if has_means else {},
    }


def _dependence(moved: MovedTerm) -> tuple[Array, Array]:
    """Return the partial dependence after the link and before it: (n_outputs, n_grid).

    The mean of the rows' probabilities is not the probability of their mean log-odds,
    so under a link both means are taken, from the same predictions.
    """
    predictor, moves, weights = moved.predictor, moved.moves, moved.used_weights
    link, n_outputs = predictor.response.invertible_link, len(predictor.baseline)
    rows, grid = np.arange(len(moves.axes[0].index)), np.arange(moves.axes[0].size)

    def at(points: Array) -> Array:
        """Return the mean response with every row moved to each of some points."""
        everyone = np.tile(rows, len(points))
        found = predictor.at_points(moves, everyone, [np.repeat(points, len(rows))])
        found = np.concatenate([found, invert_link(found, link)]) if link else found
        return mean(found.reshape(-1, len(points), len(rows)), weights)

    curves = moved.trees.grid_dependence(moves, weights) if moved.trees else None
    if curves is None:
        curves = in_blocks(at, grid, len(rows), n_outputs * (2 if link else 1))
    return curves[:n_outputs], curves[-n_outputs:]


def _ice_fields(moved: MovedTerm) -> dict[str, Array]:
    """Return the centred curves of a sample of rows, the rows, and the curves' heights.

    The curves are (n_rows, n_outputs, n_grid). Adding the heights, (n_rows, n_outputs),
    gives back each row's own predictions.
    """
    (axis,) = moved.axes
    rows = draw_by_weight(moved.data, moved.observed, _ICE_ROWS, moved.plan.seed)
    response = moved.predictor.at_points(
        moved.moves._replace(rows=moved.observed),
        np.repeat(rows, axis.size),
        [np.tile(np.arange(axis.size), len(rows))],
    )
    curves = response.reshape(-1, len(rows), axis.size).swapaxes(0, 1)
    centred = centre(curves, moved.origin)
    return {
        "ice": centred,
        "ice_rows": rows if moved.observed is None else moved.observed[rows],
        "_ice_heights": (curves - centred)[..., 0],
    }


# The observed targets, as values that the response estimates.


def check_targets(y: Any, n_rows: int, method: str) -> None:
    """Raise unless ``y`` has a target for each row, on the scale of ``method``."""
    if y is None:
        raise ValueError("compare='observed' needs the targets. Pass them as y.")
    if np.shape(y)[:1] != (n_rows,) or np.ndim(y) > 2:
        raise ValueError(
            f"y has shape {np.shape(y)}, but X has {n_rows} rows. Its length must "
            "match."
        )
    if method not in ("predict", "predict_proba"):
        raise ValueError(
            f"compare='observed' needs a response on the scale of y, which {method} is "
            "not. Use predict or predict_proba, or leave 'observed' out."
        )


def refuse_dates(y: Any, model: Any = None) -> None:
    """Raise if ``y`` holds dates or durations, but for a classifier's labels."""
    cells = to_numpy(y).ravel()
    if model is not None and estimator_type(model) == "classifier":
        return
    if cells.dtype.kind in "mM" or (
        cells.dtype == object and any(isinstance(cell, TIMES) for cell in cells)
    ):
        raise ValueError(
            "y holds dates or durations, but predictions are numbers, of an unknown "
            "unit. Pass y as numbers in the model's unit, such as (y - start).dt.days."
        )


def as_outputs(y: Array, response: Response) -> Array:
    """Return what the response estimates at each row: (n_outputs, n_rows).

    That is ``y`` itself or, for a classifier, 1 where a row has an output's class.
    """
    outputs, y = response.outputs, y.reshape(len(y), -1)
    if outputs.classes is not None and y.shape[1] == 1:
        column = read_array(y[:, 0]).as_categorical()
        assert column.levels is not None
        found = match_levels(column.levels, object_array(outputs.classes))
        if column.absence is not None or (found < 0).any():
            raise ValueError(
                f"y must hold only the model's classes, {outputs.classes}."
            )
        shown = [[outputs.classes.index(name)] for name in outputs.names]
        return (found[column.values] == shown).astype(float)
    refuse_dates(y)
    if outputs.chosen is not None and y.shape[1] == outputs.chosen[1]:
        y = y[:, [outputs.chosen[0]]]
    columns = [read_array(column) for column in y.T]
    if len(columns) != len(outputs.names) or not all(
        c.absence is None
        and np.isfinite(c.values).all()
        and (c.levels is None or c.levels.dtype == bool)
        for c in columns
    ):
        raise ValueError(
            f"y must hold a finite number for each row and each of the model's "
            f"{len(outputs.names)} output(s)."
        )
    return np.array([column.values for column in columns], dtype=float)
