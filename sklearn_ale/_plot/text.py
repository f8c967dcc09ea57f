"""Labels that show as they were written, and fit."""

import textwrap
from collections.abc import Sequence
from typing import Any

# Without this, matplotlib reads a name with two dollar signs as a formula.
PLAIN: dict[str, Any] = {"parse_math": False}


def wrap(text: str, width: int = 34) -> str:
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())


def shorten(labels: Sequence[str], width: int) -> list[str]:
    """Cut the middle out of long labels, but never so far that two look alike."""
    labels = [" ".join(label.splitlines()) for label in labels]
    while True:
        tail = width // 2
        short = [
            s if len(s) <= width else f"{s[: width - tail - 1]}…{s[-tail:]}"
            for s in labels
        ]
        if len(set(short)) == len(set(labels)):
            return short
        width += 4


def percent(share: float) -> str:
    """Format a share, without rounding one that is not whole up to 100%."""
    if 0.99 < share < 1 - 1e-9:
        return f"{min(share, 0.999):.1%}"
    return f"{share:.0%}"


def styled(
    defaults: dict[str, Any], given: dict[str, Any] | None, artist: Any
) -> dict[str, Any]:
    """Let the caller's keywords win, under any of matplotlib's aliases."""
    from matplotlib.cbook import normalize_kwargs

    return normalize_kwargs(defaults, artist) | normalize_kwargs(given or {}, artist)
