"""The grey bars under a curve, which show where the rows are."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import PolyCollection

from ..._ale.effect import Effect
from ..._base.stats import Array
from ..common.feature_panel import FeaturePanel
from ..common.style import DARK, LIGHT, ink
from ..common.text import axes_points, text_width
from .shared_axis import is_discrete

COUNTS_HEIGHT = 0.13  # of the tallest bar, as a share of the panel
_N_BINS = 30
_BAR_SHARE = 0.8  # of the distance to the next bar
# The narrowest and widest bar at a numeric value, as shares of the axis.
_WIDTHS = (0.008, 0.08)
_FONT = "x-small"


class CountBars:
    """A bar at each level or value; a histogram, where rows lie between the points."""

    def __init__(self, panel: FeaturePanel, effects: Sequence[Effect]) -> None:
        """Add the bars, as yet empty. ``effects`` must count each row only once."""
        self.panel, self.missing = panel, sum(e.missing_count for e in effects)
        self.effects = [effect for effect in effects if effect.n_samples]
        self.collection = PolyCollection(
            [],
            facecolors=ink(LIGHT),
            linewidths=0,
            zorder=0.8,
            transform=panel.ax.get_xaxis_transform(),
        )
        panel.ax.add_collection(self.collection, autolim=False)

    @property
    def are_rows(self) -> bool:
        """Whether the weights are, as far as can be told, numbers of rows."""
        return all(
            e.max_samples_per_bin or abs(e.counts.sum() - e.n_samples) < 1e-6
            for e in self.effects
        )

    def arrange(self) -> None:
        """Lay the bars out evenly on the panel's present scale."""
        panel = self.panel
        centres, widths, weights = self._bars() if self.effects else np.zeros((3, 0))
        if self.missing and panel.has_missing:
            start, end = panel.strip
            centres = np.append(centres, (start + end) / 2)
            widths = np.append(widths, min(0.5 * (end - start), *widths[:1], np.inf))
            weights = np.append(weights, self.missing)
        tops = COUNTS_HEIGHT * weights / (weights.max(initial=0) or 1)
        left, right = (panel.from_scale("x", centres + s * widths / 2) for s in (-1, 1))
        self.collection.set_verts(
            [
                [(a, 0), (a, top), (b, top), (b, 0)]
                for a, b, top in zip(left, right, tops, strict=True)
            ]
        )
        if panel.feature_axes["x"].levels is not None:
            self._write(centres, tops, weights)

    def _bars(self) -> tuple[Array, Array, Array]:
        """Return the bars' centres and widths in scaled coordinates, and their weights.

        Each is of shape (n_bars,). There is one for each level, or for each grid point
        in view if the rows lie on those or one effect is on a quantile scale. Otherwise
        they are a histogram of ``_N_BINS`` equal bins. The bar of missing values is not
        among them.
        """
        panel, feature = self.panel, self.panel.feature_axes["x"]
        grids = [
            panel.to_scale("x", feature.place(e.grid_values[0])) for e in self.effects
        ]
        weights = [_grid_weights(effect) for effect in self.effects]
        points, index = np.unique(np.concatenate(grids), return_inverse=True)
        totals = np.bincount(index, np.concatenate(weights))
        if feature.levels is not None:
            width = min(_BAR_SHARE, 2 * _WIDTHS[1] * len(feature.levels))
            shown = np.isfinite(points)
            return points[shown], np.full(shown.sum(), width), totals[shown]
        low, high = panel.shown_range("x")
        is_even = len(grids) == 1 and panel.ax.get_xscale() == "quantile"
        if is_even or all(is_discrete(effect, 0) for effect in self.effects):
            length = high - low or max(abs(high), 1)
            gap = _BAR_SHARE * np.diff(points).min(initial=length)
            width = np.clip(gap, *np.multiply(_WIDTHS, length))
            shown = (low <= points) & (points <= high)
            return points[shown], np.full(shown.sum(), width), totals[shown]
        edges = np.linspace(low, high, _N_BINS + 1)
        below = np.sum(
            [_weight_below(edges, *one) for one in zip(grids, weights, strict=True)],
            axis=0,
        )
        return (edges[1:] + edges[:-1]) / 2, 0.9 * np.diff(edges), np.diff(below)

    def _write(self, centres: Array, tops: Array, weights: Array) -> None:
        """Write each level's weight over its bar, if all fit.

        The bar of a rare level is too low to be seen.
        """
        ax, texts = self.panel.ax, [_brief(weight) for weight in weights]
        pitch = axes_points(ax)[0] / np.ptp(ax.get_xlim())
        if max((text_width(text, _FONT) for text in texts), default=0) > 0.9 * pitch:
            return
        self.panel.decorations += [
            ax.annotate(
                text,
                (centre, top),
                (0, 1),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                ha="center",
                va="bottom",
                fontsize=_FONT,
                color=ink(0.75 * DARK),
                in_layout=False,
            )
            for text, centre, top in zip(texts, centres, tops, strict=True)
        ]


def _grid_weights(effect: Effect) -> Array:
    """Return the rows' weight at each grid point of a curve: (n_grid,).

    On a continuous cycle, the last point is the first again. So half the weight of the
    last interval is moved from the first point to the last.
    """
    weights = effect.grid_counts
    if effect.meanings[0].period and not is_discrete(effect, 0):
        closing = min(effect.counts[-1] / 2, weights[0])
        weights[[0, -1]] += -closing, closing
    return weights


def _weight_below(edges: Array, points: Array, weights: Array) -> Array:
    """Return the total weight below each of ``edges``: (n_edges,).

    Each grid point's weight is spread evenly, half way to its neighbours.
    """
    borders = np.concatenate([points[:1], (points[1:] + points[:-1]) / 2, points[-1:]])
    below = np.interp(edges, borders, np.concatenate([[0], np.cumsum(weights)]))
    return np.where(edges <= points[0], 0, below)


def _brief(weight: float) -> str:
    """Return a weight in at most four characters, such as "87", "1.2k" or "35M"."""
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")):
        if (scaled := weight / size) >= 0.9995:
            return (f"{scaled:.0f}" if scaled >= 9.95 else f"{scaled:.2g}") + letter
    return f"{weight:.1g}"
