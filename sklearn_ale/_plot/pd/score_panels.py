"""Panels of explainability scores: the matrix of pairs, and the selection path."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from ..._base.stats import Array
from ..._dependence.explainability_result import Explainability
from ..common.bars import Z_95
from ..common.figure_options import ColumnOptions, Keywords
from ..common.panel import Panel
from ..common.panel_grid import Artists, PanelGrid
from ..common.shown_outputs import ShownOutput
from ..common.sizes import Size, names_width
from ..common.style import (
    Style,
    add_colorbar,
    ink,
    light_grid,
    sequential_colormap,
    styled,
)
from ..common.text import PLAIN, axes_points, font_points, shorten, text_width

_DARK_CELL = 0.6  # the share of the top score from which a cell's text is white
_MAX_MATRIX = 14  # inches
_MATRIX_CHARACTERS = 28  # of a feature's name


class Score(NamedTuple):
    """One term's explainability, and its standard error: 0 if exact or unknown."""

    features: tuple[str, ...]
    value: float
    error: float

    @property
    def interval(self) -> tuple[float, float]:
        """The ends of the score's 95% interval."""
        return self.value - Z_95 * self.error, self.value + Z_95 * self.error


def score_of(result: Explainability, outputs: list[ShownOutput]) -> Score:
    """Return the pooled score, or that of the one output that is shown.

    The score of one output among several has an ``error`` of 0, as it is unknown.
    """
    if len(outputs) == 1 < len(result.output_scores):
        return Score(result.features, result.output_scores[outputs[0].index], 0.0)
    return Score(result.features, result.score, result.std_error)


def refuse_second_fill(panel: Panel) -> None:
    """Refuse to draw in colours on a panel that has been coloured already."""
    if panel.ax.child_axes:  # it has its colour bar
        raise ValueError(
            "A plot in colours cannot overlay another, which it would hide. Use new "
            "Axes."
        )


def matrix_size(scores: list[Score], columns: ColumnOptions) -> Size:
    """Return the size of the matrix of these scores' features, with its colour bar."""
    labels = {columns.label(name) for score in scores for name in score.features}
    side = min(2.2 + 0.42 * len(labels), _MAX_MATRIX)
    room = names_width(min(max(map(len, labels)), _MATRIX_CHARACTERS))
    return Size(side + 1.5, side + 0.5, beside=room, below=room)


class MatrixPanel(Panel):
    """The scores of pairs, with single features on the diagonal."""

    def fill(self, scores: list[Score], label: str, columns: ColumnOptions) -> Artists:
        """Draw the matrix, with ``label`` on its colour bar, and return the artists."""
        refuse_second_fill(self)
        ax = self.ax
        names = list(dict.fromkeys(name for score in scores for name in score.features))
        matrix = np.full((len(names), len(names)), np.nan)
        for score in scores:
            i, j = names.index(score.features[0]), names.index(score.features[-1])
            matrix[i, j] = matrix[j, i] = score.value
        top = max(np.nan_to_num(matrix).max(), 1e-3)
        # A fixed aspect would make the layout misjudge the room that the names need.
        image = ax.imshow(
            matrix, cmap=sequential_colormap(), vmin=0, vmax=top, aspect="auto"
        )
        for i in range(len(names)):
            ax.add_patch(Rectangle((i - 0.5, i - 0.5), 1, 1, fill=False, linewidth=1.2))
        pitch = min(axes_points(ax)) / len(names)
        if pitch > text_width("0.00", "small"):
            self._write(matrix, top)
        ticks, labels = (
            range(len(names)),
            shorten(list(map(columns.label, names)), _MATRIX_CHARACTERS),
        )
        look = {"fontsize": min(0.9 * font_points(), 0.7 * pitch), **PLAIN}
        ax.set_xticks(
            ticks, labels, rotation=45, ha="right", rotation_mode="anchor", **look
        )
        ax.set_yticks(ticks, labels, **look)
        ax.grid(False)
        self.set_title("Pairs, with single features on the diagonal")
        return {"images_": [image], "colorbars_": [add_colorbar(ax, image, label)]}

    def _write(self, matrix: Array, top: float) -> None:
        """Write each score in its cell. ``top`` is the score of the darkest colour."""
        for i, j in np.argwhere(np.isfinite(matrix)):
            self.ax.text(
                j,
                i,
                f"{round(matrix[i, j], 2) + 0:.2f}",
                ha="center",
                va="center",
                fontsize="small",
                color="white" if matrix[i, j] > _DARK_CELL * top else "black",
            )


class PathPanel(Panel):
    """The scores of a growing set of features."""

    def __init__(self, ax: Axes, key: Hashable, grid: PanelGrid) -> None:
        super().__init__(ax, key, grid)
        self.steps: list[list[str]] = []  # of each path, what each step adds
        self.lowest = 0.0

    def add(
        self,
        scores: list[Score],
        label: str,
        columns: ColumnOptions,
        style: Style,
        line_kw: Keywords,
    ) -> Artists:
        """Draw one path, with a step a line from the top, and return its artists.

        ``scores`` has one for each step, and ``label`` is the x axis's. The caller's
        ``line_kw`` override ``style``.
        """
        if any(other is not self and other.steps for other in self.tied_alike("y")):
            raise ValueError(
                "Two paths add different features. Make their Axes without sharey."
            )
        ax, steps = self.ax, np.arange(len(scores))
        values = np.array([score.value for score in scores])
        (line,) = ax.plot(
            values, steps, **styled({"marker": "o"} | style, line_kw, Line2D)
        )
        if any(score.error for score in scores):
            low, high = np.transpose([score.interval for score in scores])
            ax.hlines(steps, low, high, color=ink(1), zorder=3)
        if not self.steps:
            for step, value in enumerate(values):
                ax.annotate(
                    f"{value:.3f}",
                    (np.nan_to_num(value), step),
                    (7, 2),
                    textcoords="offset points",
                    fontsize="small",
                )
        self.steps.append(_added(scores, columns))
        self.lowest = min(self.lowest, np.nan_to_num(values).min() - 0.03)
        self._name_steps()
        self.set_limits("x", self.lowest, 1.12)  # with room for the last value
        self.set_label("x", label)
        self.set_label("y", "Features, as they are added")
        light_grid(ax, "both")
        return {"lines_": [line]}

    def _name_steps(self) -> None:
        """Label each step with what it adds, in all paths, as in "+ age | + hours"."""
        n_steps = max(map(len, self.steps))
        labels = [
            " | ".join(dict.fromkeys(path[i] for path in self.steps if i < len(path)))
            for i in range(n_steps)
        ]
        size = min(0.9 * font_points(), axes_points(self.ax)[1] / n_steps)
        self.ax.set_yticks(range(n_steps), labels, fontsize=size, **PLAIN)
        self.set_limits("y", n_steps - 0.5, -0.7)


def _added(scores: list[Score], columns: ColumnOptions) -> list[str]:
    """Return a label for each step of a path: the features that it adds.

    All but the first start with a plus, as in ["income", "+ age"]. Long ones are
    shortened.
    """
    before = [(), *(score.features for score in scores)]
    added = [
        columns.term_label([name for name in score.features if name not in old])
        for old, score in zip(before, scores, strict=False)
    ]
    return ["+ " * (i > 0) + text for i, text in enumerate(shorten(added, 48))]
