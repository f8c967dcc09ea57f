"""The panel that colours the rows, or the plane between them, along two features."""

import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.tri import Triangulation

from ..._base.stats import Array, totals
from ..common.feature_panel import FeaturePanel
from ..common.panel_grid import Artists
from ..common.style import MEDIUM, Style, add_colorbar, diverging_colormap, ink
from .scatter_panels import Rows, ScoredPanel, jitter, scatter
from .score_panels import refuse_second_fill

_MAX_VERTICES = 20_000


class PlanePanel(ScoredPanel, FeaturePanel):
    """Two features' partial dependence, or its gap to the predictions."""

    def fill(self, rows: Rows) -> Artists:
        """Draw the partial dependence as filled contours, and return the artists.

        Where the rows span no area, as with levels, the rows are coloured instead.
        """
        (output,), (x, y, known) = rows.outputs, self._place(rows)
        values, options = rows.dependence(output), rows.options
        is_numeric = all(axis.levels is None for axis in self.feature_axes.values())
        mesh = _triangulate(x[known], y[known], values[known]) if is_numeric else None
        drawn = Artists()
        if mesh is None:
            values = values.copy()
            if known.any():
                _, groups, heights = _average(x[known], y[known], values[known])
                values[known] = heights[groups]
            dots = self._color_rows(rows, x, y, rows.shown, values, {})
        else:
            style: Style = {"levels": 12} | (options.contour_kw or {})
            drawn["contours_"] = [self.ax.tricontourf(*mesh, **style)]
            style = {"color": "white", "s": 3, "alpha": 0.6}
            dots = scatter(
                self.ax, x[rows.shown], y[rows.shown], style, options.scatter_kw
            )
        colors = drawn.get("contours_", [dots])[0]
        colorbar = add_colorbar(self.ax, colors, f"Partial dependence: {rows.quantity}")
        self.fit()
        return drawn | {"scatters_": [dots], "colorbars_": [colorbar]}

    def fill_gap(self, rows: Rows) -> Artists:
        """Colour the rows by partial dependence less prediction; return the artists."""
        (output,), (x, y, _) = rows.outputs, self._place(rows)
        gap = rows.dependence(output) - rows.predictions(output)
        floor = 1e-6 * rows.predictions(output).std()  # rounding must stay white
        largest = max(np.abs(gap[rows.shown]).max(), floor) or 1.0
        style = {"cmap": diverging_colormap(), "vmin": -largest, "vmax": largest}
        style |= {"edgecolor": ink(MEDIUM), "linewidth": 0.2}
        largest_last = rows.shown[np.argsort(np.abs(gap[rows.shown]))]
        dots = self._color_rows(rows, x, y, largest_last, gap, style)
        colorbar = add_colorbar(self.ax, dots, f"Partial dependence − {rows.quantity}")
        self.fit()
        return {"scatters_": [dots], "colorbars_": [colorbar]}

    def _place(self, rows: Rows) -> tuple[Array, Array, Array]:
        """Set the axes and title, and return the rows' x, their y, and a mask.

        All are (n_rows,), over all rows. The mask marks those whose x and y are both
        finite.
        """
        refuse_second_fill(self)
        x, y = rows.place_on(self)
        known = np.isfinite(x) & np.isfinite(y)
        n_missing = np.count_nonzero(~known)
        note = f"{n_missing:,} rows with a missing value not drawn"
        self.add_score(rows, note if n_missing else "")
        return x, y, known

    def _color_rows(
        self, rows: Rows, x: Array, y: Array, shown: Array, values: Array, style: Style
    ) -> PathCollection:
        """Draw the rows at the positions ``shown`` as dots coloured by ``values``.

        ``x``, ``y`` and ``values`` are of all rows. Return the dots.
        """
        shown = shown[np.isfinite(x[shown] + y[shown])]
        x, y = (
            jitter(x, self.feature_axes["x"], 0),
            jitter(y, self.feature_axes["y"], 1),
        )
        style = {"c": values[shown], "s": 16} | style
        return scatter(self.ax, x[shown], y[shown], style, rows.options.scatter_kw)


def _average(x: Array, y: Array, values: Array) -> tuple[Array, Array, Array]:
    """Return the distinct points, each row's position among them, and their mean value.

    The shapes are (n_points, 2), (n_rows,) and (n_points,). Rows at one point differ in
    value only where partial dependence was sampled.
    """
    points, groups = np.unique(np.column_stack([x, y]), axis=0, return_inverse=True)
    groups = groups.ravel()
    return (
        points,
        groups,
        totals(groups, len(points), values) / totals(groups, len(points), None),
    )


def _triangulate(
    x: Array, y: Array, values: Array
) -> tuple[Triangulation, Array] | None:
    """Return a mesh over the distinct points, and the mean value at each of them.

    The points are thinned evenly to at most ``_MAX_VERTICES``. Return ``None`` if they
    are fewer than three, or lie on one line.
    """
    points, _, heights = _average(x, y, values)
    if len(points) < 3 or not np.ptp(points, axis=0).all():
        return None
    step = -(-len(points) // _MAX_VERTICES)  # more than a picture can resolve
    points, heights = points[::step], heights[::step]
    unit = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    if np.linalg.matrix_rank(unit - unit[0], tol=1e-6) < 2:
        return None
    return Triangulation(
        points[:, 0], points[:, 1], Triangulation(*unit.T).triangles
    ), heights
