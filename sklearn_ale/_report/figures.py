"""The pictures of a model report: one small plot each, so that the page can reflow."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from .._plot.effects.display import ALEDisplay
from .._results.effect import Effect
from .._results.effects import Effects
from .words import is_probability, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_INCHES = (3.8, 2.7)  # a phone's width, at which 9-point text stays readable
_MAX_UPRIGHT = 30  # characters in all levels' names, beyond which they are turned
_CHARACTER_INCHES, _MAX_CHARACTERS = 0.05, 22  # the room that turned names then take
_DPI = 170  # sharp on paper and on dense screens
_CSS_DPI = 100
# Okabe and Ito's colours, which the colour-blind tell apart. Regions start elsewhere in
# the list, so as not to be taken for the first models.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")


class Picture(NamedTuple):
    source: str
    width: int
    height: int


class Style(NamedTuple):
    color: str
    is_dashed: bool  # as a display draws a series once the colours have run out


def styles(n: int, *, for_regions: bool = False) -> list[Style]:
    colors = _COLORS[::-1] if for_regions else _COLORS
    return [Style(colors[i % len(colors)], i >= len(colors)) for i in range(n)]


def curves(
    members: Mapping[Any, Effects],
    term: Any,
    output: int,
    styles: Sequence[Style],
    labels: Mapping[str, str],
) -> Picture:
    """Overlay several results' curves for one term and output."""
    first = next(iter(members.values()))
    with _new_axes(styles, _room_for_levels(first[term])) as ax:
        if is_probability(first):
            ax.set_ylabel("Change in probability\n(percentage points)")
        elif first.link != "log":
            ax.set_ylabel(f"Change in {first.scale}")
        ALEDisplay(members).plot(
            features=[term],
            ax=ax,
            target=_target(first, output),
            units="ratio" if first.link == "log" else "effect",
            labels=labels,
            legend=False,
            caption=False,
        )
        if is_probability(first):
            ax.yaxis.set_major_formatter(_signed_points)
        return _as_picture(ax)


def surface(
    pairs: Effects, term: Any, output: int, labels: Mapping[str, str]
) -> Picture:
    with _new_axes(styles(1), _room_for_levels(pairs[term])) as ax:
        ALEDisplay(pairs).plot(
            features=[term],
            ax=ax,
            target=_target(pairs, output),
            labels=labels,
            legend=False,
            caption=False,
        )
        return _as_picture(ax)


def _room_for_levels(effect: Effect) -> float:
    """Return the inches of height by which long names would squeeze a plot."""
    lengths = [
        len(str(level))
        for levels, is_categorical in zip(
            effect.grid_values, effect.is_categorical, strict=True
        )
        if is_categorical
        for level in levels
    ]
    if sum(lengths) <= _MAX_UPRIGHT:
        return 0.0
    return _CHARACTER_INCHES * min(max(lengths), _MAX_CHARACTERS)


def _signed_points(change: float, position: float) -> str:
    points = round(100 * float(change), 9)  # ticks carry rounding errors
    return "+" * (points > 0) + number(points, 3)


def _target(effects: Effects, output: int) -> Any:
    return effects.output_names[output] if effects.classes else output


@contextmanager
def _new_axes(styles: Sequence[Style], extra_height: float) -> Iterator["Axes"]:
    """Draw in the page's style, but in the caller's fonts, which cover their script."""
    import matplotlib as mpl
    import matplotlib.style
    from matplotlib.figure import Figure
    from matplotlib.rcsetup import cycler

    fonts = {
        key: mpl.rcParams[key]
        for key in ("font.family", "font.sans-serif", "font.serif")
    }
    page = {
        "font.size": 9,
        "axes.prop_cycle": cycler(color=[s.color for s in styles if not s.is_dashed]),
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with matplotlib.style.context(["default", fonts | page]):
        size = (_INCHES[0], _INCHES[1] + extra_height)
        yield Figure(figsize=size, dpi=_DPI, layout="constrained").add_subplot()


def _as_picture(ax: "Axes") -> Picture:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure, buffer = cast("Figure", ax.figure), io.BytesIO()
    # savefig would draw it twice.
    FigureCanvasAgg(figure).print_png(buffer, metadata={"Software": None})
    width, height = figure.get_size_inches() * _CSS_DPI
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return Picture(f"data:image/png;base64,{encoded}", round(width), round(height))
