"""Labels that show as they were written, and fit. Lengths are in points."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count
from typing import Any

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

# Without this, matplotlib reads a name with two dollar signs as a formula.
PLAIN: dict[str, Any] = {"parse_math": False}
POINTS_PER_INCH = 72
LINE_HEIGHT = 1.25  # in font sizes

FontSize = str | float  # points, or a name such as "small", which follows the style


def font_points(size: FontSize = "medium") -> float:
    """Return a font size in points, under the present style."""
    return FontProperties(size=size).get_size_in_points()


def axes_points(ax: Axes) -> tuple[float, float]:
    """Return the width and height of an Axes, in points."""
    scale = POINTS_PER_INCH / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def text_width(text: str, size: FontSize = "medium") -> float:
    """Return the width in points of a text's longest line, in the style's font."""
    font = FontProperties(size=size)
    return max((line_width(line, font) for line in text.splitlines()), default=0.0)


@lru_cache(maxsize=4096)
def line_width(line: str, font: FontProperties) -> float:
    """Return the width of one line of plain text, in points."""
    # A missing glyph is warned of again when the text is drawn.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


def wrap(text: str, width: float, size: FontSize = "medium") -> str:
    """Return the text with line breaks, so that no line is wider than ``width``.

    Lines break between words, and within a word that is itself too long.
    """
    lines: list[str] = []
    for paragraph in text.splitlines():
        line = ""
        for word in paragraph.split(" "):
            if line and text_width(f"{line} {word}", size) > width:
                lines.append(line)
                line = ""
            line = f"{line} {word}" if line else word
            while len(line) > 1 and (full := text_width(line, size)) > width:
                cut = max(1, int(len(line) * width / full))
                lines.append(line[:cut])
                line = line[cut:]
        lines.append(line)
    return "\n".join(lines)


def shorten(labels: Sequence[str], n_characters: int) -> list[str]:
    """Return the labels on one line each, cut with "…" to about ``n_characters``.

    A long label loses its middle. Where several would then look alike, each keeps its
    start and the place at which they begin to differ. The results are distinct wherever
    the lines are, if need be by a " (2)".
    """
    lines = [" ".join(label.splitlines()) for label in labels]
    tail = n_characters // 2
    head = n_characters - tail - 1
    alike: dict[str, list[str]] = {}
    for line in dict.fromkeys(lines):
        cut = line if len(line) <= n_characters else f"{line[:head]}…{line[-tail:]}"
        alike.setdefault(cut, []).append(line)
    short: dict[str, str] = {}
    for cut, group in alike.items():
        places = enumerate(zip(*group, strict=False))
        shared = next((i for i, at in places if len(set(at)) > 1), min(map(len, group)))
        start = max(head, shared - tail // 3)
        for line in group:
            differing = f"{line[:head]}…{line[start : start + tail]}…"
            short[line] = cut if len(group) == 1 else differing
    short = dict(zip(short, distinct(list(short.values())), strict=True))
    return [short[line] for line in lines]


def visible(text: str) -> str:
    """Return the text as it is, unless a reader could not see all of it.

    Then it is "(empty)", "(2 spaces)", or quoted, as for a blank at either end.
    """
    if not text.strip(" "):
        return f"({len(text)} space{'s' * (len(text) > 1)})" if text else "(empty)"
    ends = text[0] + text[-1]
    return text if ends.isprintable() and " " not in ends else repr(text)


def distinct(labels: Sequence[str]) -> list[str]:
    """Return the labels, with " (2)", " (3)" and so on after those that repeat."""
    seen: dict[str, None] = {}
    for label in labels:
        copies = (f"{label} ({n})" for n in count(2))
        seen[next(text for text in chain([label], copies) if text not in seen)] = None
    return list(seen)


def percent(share: float) -> str:
    """Return a share as "42%", or with a decimal if it is between 99% and 100%.

    A share that is less than 1 by more than rounding is at most "99.9%".
    """
    if 0.99 < share < 1 - 1e-9:
        return f"{min(share, 0.999):.1%}"
    return f"{share:.0%}"


def count_text(weight: float) -> str:
    """Return a number of rows, or their weight, as "1,234" or "0.5"."""
    return f"{weight:,.0f}" if weight >= 10 else f"{weight:.2g}"


def capitalise(text: str) -> str:
    """Return the text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]
