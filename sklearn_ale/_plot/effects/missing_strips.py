"""A pair's effect where a feature is missing, in strips beside its surface.

The strip at the right is for rows that lack the first feature, and runs along the
second. That on top is the other way round, and their corner is for rows that lack both.
"""

from collections.abc import Callable

import numpy as np
from matplotlib.collections import PolyCollection, QuadMesh
from matplotlib.colors import to_rgba
from matplotlib.contour import ContourSet

from ..._ale.effect import Effect
from ..._base.stats import Array
from ..common.feature_panel import FeaturePanel
from ..common.panel import SIDES, Side
from ..common.style import ink
from .surface_cells import cut_axis

_GAP = 0.15  # between the surface and a strip, as a share of the strip


class MissingStrips:
    """The coloured cells of a panel's strips, as one collection of boxes.

    Each cell has a range along x and along y, in data coordinates. A range of
    ``None`` stands for the strip, whose place depends on the axis's limits.
    """

    def __init__(
        self,
        panel: FeaturePanel,
        pair: Effect,
        convert: Callable[[Array], Array],
        surface: ContourSet | QuadMesh,
        empty_color: str | None,
    ) -> None:
        """Colour the cells as ``surface`` would colour the same values.

        ``convert`` takes values (n_outputs, ...) to those drawn. A cell without rows
        gets ``empty_color``, if that is given.
        """
        assert pair.counts_with_missing is not None
        self.panel, counts = panel, pair.counts_with_missing
        self.cells: list[tuple[Array | None, Array | None]] = []
        values, weights = [], []
        for side, part, along in (
            (SIDES[1], pair.first_missing, counts[-1, :-1]),
            (SIDES[0], pair.second_missing, counts[:-1, -1]),
        ):
            if part is not None:
                cut = cut_axis(panel, side, pair, finely=True)
                values += list(cut.weights @ convert(part))
                weights += list(np.append(along, 0)[cut.sources])
                for ends in np.column_stack([cut.edges[:-1], cut.edges[1:]]):
                    self.cells.append((ends, None) if side == "x" else (None, ends))
        if pair.first_missing is not None and pair.second_missing is not None:
            both = pair.both_missing
            self.cells.append((None, None))
            values.append(np.nan if both is None else convert(both))
            weights.append(counts[-1, -1])
        self.values = np.array(values)
        self.is_masked = (np.array(weights) == 0) & (empty_color is not None)
        colors = _colors_of(surface, self.values)
        colors[np.isnan(self.values)] = to_rgba(ink(0))
        colors[self.is_masked] = to_rgba(empty_color or "none")
        # Above the surface and its mask, which run on where `percentiles` cuts them.
        self.gaps = PolyCollection([], facecolors=ink(0), linewidths=0, zorder=1.75)
        self.collection = PolyCollection(
            [], facecolors=colors, linewidths=0, antialiaseds=False, zorder=1.8
        )
        panel.ax.add_collection(self.gaps, autolim=False)
        panel.ax.add_collection(self.collection, autolim=False)

    def arrange(self) -> None:
        """Place the cells for the panel's present limits and scales."""
        panel = self.panel
        self.collection.set_verts(
            [_box(self._range("x", x), self._range("y", y)) for x, y in self.cells]
        )
        x, y = (np.array(panel.axis(side).get_view_interval()) for side in SIDES)
        self.gaps.set_verts(
            [_box(panel.in_strip([0, 1], "x"), y)] * panel.has_missing
            + [_box(x, panel.in_strip([0, 1], "y"))] * panel.has_missing_y
        )

    def _range(self, side: Side, ends: Array | None) -> Array:
        """Return a cell's two ends along ``side``, kept out of that side's strip.

        ``ends`` and the result are in data coordinates. If ``ends`` is ``None``, the
        cell is in the strip, and gets the ends of its coloured part.
        """
        start, inner, outer = self.panel.in_strip([0, _GAP, 1], side)
        return np.array([inner, outer]) if ends is None else np.fmin(ends, start)


def largest_missing_effect(pair: Effect, size: Callable[[Array], Array]) -> float:
    """Return the largest absolute value in a pair's strips, where they have rows.

    ``size`` takes values (n_outputs, ...) to the absolute ones of the drawn output. It
    is 0 if the pair has no strips.
    """
    if (counts := pair.counts_with_missing) is None:
        return 0.0
    largest = 0.0
    for part, along in (
        (pair.first_missing, counts[-1, :-1]),
        (pair.second_missing, counts[:-1, -1]),
        (pair.both_missing, counts[-1, -1:]),
    ):
        if part is not None:
            sizes = np.atleast_1d(size(part))
            if len(sizes) > len(along):  # an interval shows the values at both its ends
                sizes = np.maximum(sizes[1:], sizes[:-1])
            largest = max(largest, sizes.max(where=along > 0, initial=0))
    return largest


def _box(x: Array, y: Array) -> list[tuple[float, float]]:
    """Return the four corners of the rectangle between two x and two y values."""
    return [(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])]


def _colors_of(surface: ContourSet | QuadMesh, values: Array) -> Array:
    """Return the colours (n_values, 4) that a drawn surface gives these values."""
    if isinstance(surface, QuadMesh):
        return surface.to_rgba(values, alpha=surface.get_alpha())  # type: ignore[arg-type, unused-ignore]
    # Filled contours have one colour between each two levels, and one for each arrow.
    bands = np.array(surface.get_facecolor())
    below = np.searchsorted(list(surface.levels), values) - 1
    below += surface.extend in ("both", "min")
    return bands[np.clip(below, 0, len(bands) - 1)]
