"""How one axis of a pair is cut into the cells that are coloured, masked or hatched."""

from typing import NamedTuple

import numpy as np

from ..._ale.effect import Effect
from ..._base.stats import Array
from ..common.feature_panel import FeaturePanel
from ..common.panel import Side
from .shared_axis import is_discrete

# Beside an axis with cells, each interval is coloured in this many steps.
_STEPS_AN_INTERVAL = 4
# An integer feature of a smaller range gets a cell for each value, whatever its grid.
_MAX_WHOLE_NUMBERS = 25


class Cells(NamedTuple):
    """The drawn cells along one axis, and how they relate to the effect's grid."""

    edges: Array  # of shape (n_cells + 1,)
    weights: Array  # (n_cells, n_grid): interpolates at their centres; NaN if unknown
    sources: Array  # (n_cells,): each one's place in ``counts``; -1 for none


def own_values(effect: Effect, axis: int, points: Array) -> Array | None:
    """Return the coordinates of a numeric feature's values, if each is to get a cell.

    They are the grid points if every row lies on one, or else every whole number in the
    range of an integer feature, if that is short. Otherwise return ``None``. A cycle's
    last point is left out. ``points`` are the coordinates of the grid of ``axis``.
    """
    is_whole = effect.grid_values[axis].dtype.kind in "iub"
    # A cycle's last point is its first again, which has its cell already.
    closes = bool(effect.meanings[axis].period) and len(points) > 1
    if is_discrete(effect, axis):
        return points[: len(points) - closes]
    if is_whole and np.ptp(points) < _MAX_WHOLE_NUMBERS:
        return np.arange(points[0], points[-1] + 1 - closes)
    return None


def cut_axis(
    panel: FeaturePanel, side: Side, effect: Effect, *, finely: bool = False
) -> Cells:
    """Return the cells along ``side``: one for each level, value or interval.

    With ``finely``, each interval is cut into several, for a smooth run of colour.
    """
    axis, feature = "xy".index(side), panel.feature_axes[side]
    points = feature.place(effect.grid_values[axis])
    if feature.levels is not None:
        sources = np.full(len(feature.levels), -1)
        sources[points.astype(int)] = np.arange(len(points))
        weights = np.vstack([np.eye(len(points)), np.full(len(points), np.nan)])
        return Cells(np.arange(len(sources) + 1) - 0.5, weights[sources], sources)
    steps = np.arange(len(points))
    if (values := own_values(effect, axis, points)) is None:
        parts = _STEPS_AN_INTERVAL if finely else 1
        cuts = np.arange(parts * steps[-1] + 1) / parts
        edges, centres = np.interp(cuts, steps, points), (cuts[:-1] + cuts[1:]) / 2
    else:
        edges, centres = _around(panel, side, values), np.interp(values, points, steps)
    weights = np.maximum(0, 1 - np.abs(centres[:, None] - steps))
    return Cells(edges, weights, np.maximum(0, np.ceil(centres).astype(int) - 1))


def _around(panel: FeaturePanel, side: Side, values: Array) -> Array:
    """Return the len(values) + 1 edges of cells that are centred on sorted ``values``.

    They lie half way between the values on the page, whatever the axis's scale.
    """
    if len(values) == 1:
        return values + np.array([-0.5, 0.5]) * max(1.0, 1e-3 * abs(values[0]))
    at = panel.to_scale(side, values)
    padded = np.concatenate([[2 * at[0] - at[1]], at, [2 * at[-1] - at[-2]]])
    return panel.from_scale(side, (padded[1:] + padded[:-1]) / 2)
