"""Panels that show the rows: their predictions beside their partial dependence."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..._base.stats import Array, totals
from ..._data.column import match_levels
from ..._data.level_order import named_order
from ..._dependence.explainability_result import Explainabilities, Explainability
from ..common.feature_axis import FeatureAxis
from ..common.feature_panel import FeaturePanel
from ..common.figure_options import ColumnOptions, Keywords
from ..common.panel import SIDES, Panel
from ..common.panel_grid import Artists, PanelGrid, Section
from ..common.shown_outputs import ShownOutput, quantity
from ..common.style import DARK, MEDIUM, Style, ink, styled
from ..common.text import capitalise, shorten
from ..common.ticks import NumberLocator
from .pd_options import PDPlotOptions
from .score_panels import score_of

# Rows have no grid, so this many quantiles choose the scale, as a main effect's grid
# does.
_N_QUANTILES = 41
_JITTER = 0.3  # to each side of a level
_NOISY_POINTS = 200  # beyond which a sampled curve is drawn as dots


@dataclass
class Rows:
    """What one panel shows: a term's ``result`` at the rows ``shown``."""

    results: Explainabilities
    result: Explainability
    outputs: list[ShownOutput]
    shown: Array
    columns: ColumnOptions
    options: PDPlotOptions

    @property
    def quantity(self) -> str:
        """The words for the response, such as "log-odds of yes"."""
        return quantity(self.results, self.outputs)

    def predictions(self, output: ShownOutput) -> Array:
        """Return the model's response at every row: (n_rows,)."""
        return output.level(self.results.predictions)

    def dependence(self, output: ShownOutput) -> Array:
        """Return the term's partial dependence at every row: (n_rows,)."""
        return output.level(self.result.partial_dependence)

    @cached_property
    def feature_axes(self) -> list[FeatureAxis]:
        """An axis for each feature, with the levels that occur.

        A lone feature of very many levels keeps only its lowest and highest.
        """
        axes, result = [], self.result
        for name, values, levels, zone in zip(
            result.features,
            result.feature_values,
            result.levels,
            result.time_zones,
            strict=True,
        ):
            if levels is not None:
                levels = levels[np.setdiff1d(match_levels(values, levels), [-1])]
                # Text is in alphabetical order, unless its dtype has one of its own.
                if (order := named_order(levels)) and [*levels] == sorted(levels):
                    levels = levels[order]
            axes.append(FeatureAxis(name, values, levels, zone, self.columns))
        if len(axes) == 1 and axes[0].has_too_many_levels:
            at = axes[0].place(result.feature_values[0])
            known = np.isfinite(at)
            codes, heights = at[known].astype(int), self.dependence(self.outputs[0])
            n_rows = np.bincount(codes)
            axes[0].keep_extremes(np.bincount(codes, heights[known]) / n_rows, n_rows)
        return axes

    def place_on(self, panel: FeaturePanel) -> list[Array]:
        """Give a panel the features' axes, and return the coordinates of all rows.

        That is an array (n_rows,) for each feature, not cut down to ``shown``. It is in
        data coordinates, with NaN for a missing value, and infinity for a level that
        the axis leaves out.
        """
        places, weights = [], self.results.sample_weight
        result = self.result
        for side, wanted, values, levels in zip(
            SIDES, self.feature_axes, result.feature_values, result.levels, strict=False
        ):
            at = panel.take_axis(side, wanted).place(values)
            if wanted.selection and levels is not None:
                at[np.isnan(at) & (match_levels(values, levels) >= 0)] = np.inf
            known = np.isfinite(at)
            points, window = np.unique(at[known]), None
            if len(points) > _N_QUANTILES:
                shares = np.linspace(0, 1, _N_QUANTILES)
                points = np.quantile(at[known], shares, method="inverted_cdf")
            counted = known if weights is None else known & (weights > 0)
            if self.options.percentiles and wanted.levels is None and counted.any():
                low, high = np.quantile(
                    at[counted],
                    self.options.percentiles,
                    method="inverted_cdf",
                    weights=None if weights is None else weights[counted],
                )
                window = (low, high) if low < high else None
            panel.add_points(side, points, window)
            places.append(at)
        return places


class ScoredPanel(Panel):
    """A panel whose title gives the score of each result drawn in it."""

    def __init__(self, ax: Axes, key: Hashable, grid: PanelGrid) -> None:
        super().__init__(ax, key, grid)
        self._scores: list[str] = []

    def add_score(self, rows: Rows, note: str = "") -> None:
        """Add one more result's score to the title, with ``note`` on a line below."""
        score, name = score_of(rows.result, rows.outputs), rows.options.name
        text = f"{round(score.value, 3) + 0:.3f}"
        if score.error:
            text += f" ± {score.error:.3f}"
        elif rows.result.method == "sample":
            text += " (sampled)"
        self._scores.append(text + (f" ({name})" if name else ""))
        (term,) = shorten([rows.columns.term_label(score.features)], 70)
        self.set_title(
            f"{term}\nexplainability {', '.join(self._scores)}\n{note}".strip()
        )

    def name_series(self, rows: Rows, styles: dict[ShownOutput, Style]) -> None:
        """Add a legend entry for each output, unless it is alone and unnamed.

        The label has the ``name`` option, and the output's if there are several.
        """
        for output in rows.outputs:
            parts = [rows.options.name, output.label if len(rows.outputs) > 1 else None]
            if label := ", ".join(str(part) for part in parts if part is not None):
                style = styles[output]
                self.grid.entries[Section.SERIES, label] = (
                    Line2D([], [], **style) if "marker" in style else Patch(**style)
                )


def scatter(
    ax: Axes, x: Array, y: Array, style: Style, given: Keywords
) -> PathCollection:
    """Draw and return dots in ``style``, with the caller's ``given`` on top."""
    if {"c", "color", "facecolor", "facecolors"} & set(given or {}):
        colors = ("color", "c", "cmap", "vmin", "vmax")
        style = {key: value for key, value in style.items() if key not in colors}
    style = {"s": 10, "linewidth": 0} | style
    return ax.scatter(x, y, **styled(style, given, PathCollection))


def jitter(x: Array, feature: FeatureAxis, seed: int) -> Array:
    """Return ``x`` with noise added if the feature has levels, and else as it is.

    The rows of a level would otherwise hide each other. The noise is uniform within
    ±``_JITTER``, and the same for the same ``seed``.
    """
    if feature.levels is None:
        return x
    return x + np.random.default_rng(seed).uniform(-_JITTER, _JITTER, len(x))


def _dots(style: Style) -> Style:
    """Return a series' line keywords without the dashes, which dots cannot take."""
    return {key: value for key, value in style.items() if key != "linestyle"}


class MatchPanel(ScoredPanel):
    """The partial dependence against the predictions."""

    def __init__(self, ax: Axes, key: Hashable, grid: PanelGrid) -> None:
        super().__init__(ax, key, grid)
        self._ends: list[float] = []

    def add(self, rows: Rows, styles: dict[ShownOutput, Style]) -> Artists:
        """Draw the rows of each output, and the diagonal; return the artists."""
        ax, scatters = self.ax, []
        for output in rows.outputs:
            x, y = (
                rows.predictions(output)[rows.shown],
                rows.dependence(output)[rows.shown],
            )
            style = _dots(styles[output]) | {"alpha": 0.5}
            scatters.append(scatter(ax, x, y, style, rows.options.scatter_kw))
            self._ends += [x.min(), x.max(), y.min(), y.max()]
        low, high = min(self._ends), max(self._ends)
        is_linear = ax.get_xscale() == ax.get_yscale() == "linear"
        pad = 0.05 * (high - low or abs(high) or 1) * is_linear
        ends = [low - pad, high + pad]
        style = {"color": ink(DARK), "linewidth": 1, "linestyle": "--"}
        style = styled(style, rows.options.line_kw, Line2D)
        (diagonal,) = ax.plot(ends, ends, **style)
        for side in SIDES if is_linear else ():
            self.set_limits(side, *ends)
            if self.axis(side).isDefault_majloc:
                self.axis(side).set_major_locator(NumberLocator())
        self.set_label("x", f"Model's {rows.quantity}")
        self.set_label("y", "Partial dependence")
        self.add_score(rows)
        self.name_series(rows, styles)
        self.grid.entries[Section.MARKS, "perfect match"] = Line2D([], [], **style)
        return {"scatters_": scatters, "lines_": [diagonal]}


class DependencePanel(ScoredPanel, FeaturePanel):
    """One feature's partial dependence, over the rows' predictions."""

    def __init__(self, ax: Axes, key: Hashable, grid: PanelGrid) -> None:
        super().__init__(ax, key, grid)
        self._missing_marks: list[Line2D] = []
        # Each scatter that has missing values, with the mask of those among its dots.
        self._missing_dots: list[tuple[PathCollection, Array]] = []
        self._heights: list[Array] = []  # of what is in view

    def add(self, rows: Rows, styles: dict[ShownOutput, Style]) -> Artists:
        """Draw each output's rows and its curve, and return the artists."""
        (x,), drawn = rows.place_on(self), Artists(scatters_=[], lines_=[])
        is_alone = len(styles) == self.grid.n_styles == 1
        self.has_missing |= bool(np.isnan(x).any())
        for output in rows.outputs:
            style = {"color": ink(MEDIUM), "alpha": 0.45}
            style = style if is_alone else _dots(styles[output]) | {"alpha": 0.2}
            drawn["scatters_"].append(self._draw_dots(rows, x, output, style))
            drawn["lines_"].append(self._draw_curve(rows, x, output, styles[output]))
        self.fit()
        self.keep_out_of_strip(drawn["lines_"])
        if self.windows:
            heights = np.concatenate(self._heights)
            low, high = self.to_scale("y", [heights.min(), heights.max()])
            pad = 0.05 * (high - low or 1)
            self.set_limits("y", *self.from_scale("y", [low - pad, high + pad]))
        self.set_label("y", capitalise(rows.quantity))
        self.add_score(rows)
        self.name_series(rows, styles)
        color = drawn["lines_"][0].get_color() if is_alone else ink(DARK)
        dot = Line2D([], [], color=ink(MEDIUM), marker=".", linestyle="none")
        self.grid.entries |= {
            (Section.MARKS, "partial dependence"): Line2D([], [], color=color, lw=2),
            (Section.DATA, "the rows' predictions"): dot,
        }
        return drawn

    def arrange(self) -> None:
        """Move the dots and marks of missing values into the strip."""
        for mark in self._missing_marks:
            mark.set_xdata(self.in_strip(0.5))
        for dots, is_missing in self._missing_dots:
            offsets = np.array(dots.get_offsets())
            shares = np.random.default_rng(1).uniform(0.25, 0.75, is_missing.sum())
            offsets[is_missing, 0] = self.in_strip(shares)
            dots.set_offsets(offsets)

    def _draw_dots(
        self, rows: Rows, x: Array, output: ShownOutput, style: Style
    ) -> PathCollection:
        """Draw and return the shown rows' predictions; ``x`` places all rows."""
        at = jitter(x, self.feature_axes["x"], 0)[rows.shown]
        y, is_missing = rows.predictions(output)[rows.shown], np.isnan(at)
        low, high = self.windows.get("x", (-np.inf, np.inf))
        self._heights.append(y[~((at < low) | (at > high))])
        if self.has_missing:  # rows beyond the view would stand in the strip
            at = np.where(at > high, np.nan, at)
        at = np.where(is_missing, self._last_point, at)  # until the strip has a place
        dots = scatter(self.ax, at, y, style, rows.options.scatter_kw)
        if is_missing.any():
            self._missing_dots.append((dots, is_missing))
        return dots

    def _draw_curve(
        self, rows: Rows, x: Array, output: ShownOutput, style: Style
    ) -> Line2D:
        """Draw and return the line of the mean partial dependence at each ``x``.

        ``x`` (n_rows,) places all rows. Levels, or many sampled points, get markers and
        no line. The mean over the rows with a missing value is a diamond in the strip.
        """
        known, dependence = np.isfinite(x), rows.dependence(output)
        points, groups = np.unique(x[known], return_inverse=True)
        # Sampled values differ between rows that share a point; exact ones do not.
        curve = totals(groups, len(points), dependence[known])
        curve = curve / totals(groups, len(points), None)
        low, high = self.windows.get("x", (-np.inf, np.inf))
        self._heights.append(curve[(low <= points) & (points <= high)])
        look = style | {"linewidth": 2, "marker": "none"}
        if self.feature_axes["x"].levels is not None or len(points) == 1:
            look |= {"linestyle": "none", "marker": style.get("marker", "o")}
        elif rows.result.method == "sample" and len(points) > _NOISY_POINTS:
            look |= {"linestyle": "none", "marker": ".", "markersize": 2}
        (line,) = self.ax.plot(
            points, curve, **styled(look, rows.options.line_kw, Line2D)
        )
        if (is_missing := np.isnan(x)).any():
            self._missing_marks += self.ax.plot(
                [self._last_point],
                [dependence[is_missing].mean()],
                "D",
                c=line.get_color(),
            )
        return line

    @property
    def _last_point(self) -> float:
        """The x at which a missing value's marks wait until ``arrange`` moves them."""
        return float(self.points["x"][-1]) if len(self.points["x"]) else 0.0
