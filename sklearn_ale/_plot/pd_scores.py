"""Panels of explainability scores: the matrix of pairs, and the selection path."""

from typing import Any, NamedTuple

import numpy as np

from .._results.explainabilities import Explainability
from .board import Artists, Panel
from .outputs import View
from .surfaces import add_colorbar
from .text import PLAIN, shorten, styled, wrap

Z_95 = 1.959963984540054


class Score(NamedTuple):
    features: tuple[str, ...]
    name: str
    value: float
    error: float


def score_of(result: Explainability, views: list[View]) -> Score:
    """Return the pooled score, or that of the one output that is shown."""
    if len(views) == len(result.output_scores):
        return Score(result.features, result.name, result.score, result.std_error)
    return Score(
        result.features, result.name, result.output_scores[views[0].index], 0.0
    )


def draw_matrix(panel: Panel, scores: list[Score], label: str) -> Artists:
    from matplotlib.patches import Rectangle

    ax = panel.ax
    names = list(dict.fromkeys(name for score in scores for name in score.features))
    matrix = np.full((len(names), len(names)), np.nan)
    for score in scores:
        i, j = names.index(score.features[0]), names.index(score.features[-1])
        matrix[i, j] = matrix[j, i] = score.value
    top = max(np.nan_to_num(matrix).max(), 1e-3)
    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=top)
    for (i, j), value in np.ndenumerate(matrix):
        if i == j:
            ax.add_patch(Rectangle((i - 0.5, i - 0.5), 1, 1, fill=False, linewidth=1.2))
        if np.isfinite(value):
            color = "white" if value > 0.6 * top else "black"
            ax.text(
                j,
                i,
                f"{round(value, 2) + 0:.2f}",
                ha="center",
                va="center",
                fontsize=8,
                color=color,
            )
    ticks, labels = range(len(names)), shorten(names, 24)
    ax.set_xticks(
        ticks,
        labels,
        rotation=45,
        ha="right",
        rotation_mode="anchor",
        fontsize=9,
        **PLAIN,
    )
    ax.set_yticks(ticks, labels, fontsize=9, **PLAIN)
    ax.set_title("Pairs, with single features on the diagonal", fontsize=9)
    return {"images_": [image], "colorbars_": [add_colorbar(ax, image, label)]}


def draw_path(
    panel: Panel,
    scores: list[Score],
    label: str,
    style: dict[str, Any],
    line_kw: dict[str, Any] | None,
) -> Artists:
    from matplotlib.lines import Line2D

    if any(other is not panel and other.series for other in panel.sharing("y")):
        raise ValueError(
            "Two paths add different features. Make their Axes without sharey."
        )
    ax, steps = panel.ax, np.arange(len(scores))
    values, errors = np.array([(score.value, score.error) for score in scores]).T
    (line,) = ax.plot(values, steps, **styled(style | {"marker": "o"}, line_kw, Line2D))
    if errors.any():
        ax.hlines(
            steps, values - Z_95 * errors, values + Z_95 * errors, color="0.1", zorder=3
        )
    before = [(), *(score.features for score in scores)]
    added = [
        "+ " * bool(old) + ", ".join(name for name in score.features if name not in old)
        for old, score in zip(before, scores, strict=False)
    ]
    panel.series.append((shorten(added, 40), values))
    if len(panel.series) == 1:
        for value, step in zip(np.nan_to_num(values), steps, strict=True):
            panel.furniture.append(
                ax.annotate(
                    f"{values[step]:.3f}",
                    (value, step),
                    (7, 2),
                    textcoords="offset points",
                    fontsize=8,
                )
            )
    n_steps = max(len(names) for names, _ in panel.series)
    labels = [
        " | ".join(dict.fromkeys(n[i] for n, _ in panel.series if i < len(n)))
        for i in range(n_steps)
    ]
    lowest = min(np.nan_to_num(shown).min() for _, shown in panel.series)
    ax.set_yticks(range(n_steps), labels, fontsize=9, **PLAIN)
    ax.set(xlim=(min(0, lowest - 0.03), 1.12), ylim=(n_steps - 0.5, -0.7))
    ax.set_xlabel(wrap(label, 70), **PLAIN)
    ax.set_ylabel("Features, as they are added")
    ax.grid(color="0.92")
    return {"lines_": [line]}
