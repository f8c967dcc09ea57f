"""The plot of each model's score against how much of it can be seen."""

from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from .._results.tables import Columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABEL_WIDTH = 30  # characters to a line, for long names of models and scorers


def draw_trade_off(table: Columns, scoring: str, ax: "Axes | None") -> Any:
    """Draw the summary table, and return the figure.

    Each model is a line at the height of its score, from the share that its best single
    feature shows to the share that all its main effects do.
    """
    import matplotlib.pyplot as plt
    from matplotlib.lines import Line2D

    from .._plot.style import DASHES

    kept = np.flatnonzero([not isinstance(error, str) for error in table["error"]])
    if not len(kept):
        raise ValueError("There is nothing to plot: every model failed. See errors.")
    if ax is None:
        _, ax = plt.subplots(figsize=(7.5, 3.4), layout="constrained")
    has_scores = bool(np.isfinite(table["score"][kept]).all())
    heights = table["score"][kept] if has_scores else -np.arange(len(kept))
    handles, names = list[Line2D](), []
    for row, y in zip(kept, heights, strict=True):
        one, every = table["explainability"][row], table["r2"][row]
        is_constant = np.isnan(every)  # a baseline, with a score but nothing to explain
        ends = [0, 1] if is_constant else [one, every]
        (line,) = ax.plot(ends, [y, y], linestyle=DASHES[len(handles) % len(DASHES)])
        ax.plot([one], [y], "o", color=line.get_color(), markerfacecolor="white")
        ax.plot([every], [y], "o", color=line.get_color())
        handles.append(line)
        names.append(_plain(table["model"][row] + " (constant)" * int(is_constant)))
    key: dict[str, Any] = {"color": "0.4", "marker": "o", "linestyle": "none"}
    ax.legend(
        [
            *handles,
            Line2D([], [], markerfacecolor="white", **key),
            Line2D([], [], **key),
        ],
        [*names, "best single feature", "all main effects (ALE)"],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
    )
    ax.set_xlabel(ax.get_xlabel() or "Share of the model's variance that is shown")
    if has_scores:
        ax.set_ylabel(ax.get_ylabel() or _plain(scoring))
    else:
        ax.set_yticks(heights, names)
    ax.set_xlim(min(-0.02, ax.get_xlim()[0]), 1.04)
    ax.margins(y=0.15)
    return ax.figure


def _plain(name: str) -> str:
    """Wrap a name, and keep matplotlib from reading it as mathematics."""
    return fill(name, _LABEL_WIDTH).replace("$", r"\$")
