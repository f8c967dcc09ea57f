"""Which panels of curves share a y scale, and how a magnified one is marked."""

from collections.abc import Sequence

import numpy as np

from .ale_options import ShareY
from .curve_panel import CurvePanel

# A panel whose curves would take less than this share of its height is magnified.
_READABLE = 1 / 8
_NOTICEABLE = 2  # the least magnification that is marked


def fit_y_scales(panels: Sequence[CurvePanel], share_y: ShareY) -> str:
    """Set the panels' y limits; return the caption's sentence on them, or "".

    With "auto", curves too weak to be read beside the strongest get a finer scale,
    which they share in turn. Their panels are tinted and say by how much, so that they
    cannot be taken for strong ones. ``True`` gives all panels one scale, and ``False``
    each its own. The sentence is "" unless a panel is tinted.
    """
    tiers = [list(panels)] if share_y else [[panel] for panel in panels]
    for tier in _by_size(panels) if share_y == "auto" else tiers:
        for panel in tier:
            panel.fit_y(tier)
    # The limits are read back, since the caller's own are kept.
    lengths = [np.ptp(p.to_scale("y", p.ax.get_ylim())) for p in panels]
    is_magnified = False
    for panel, length in zip(panels, lengths, strict=True):
        factor = float(max(lengths) / length)
        is_marked = share_y == "auto" and factor >= _NOTICEABLE and panel.sets_y_limits
        panel.mark_magnified(factor if is_marked else None)
        is_magnified |= is_marked
    return "Tinted panels magnify weak effects" * is_magnified


def _by_size(panels: Sequence[CurvePanel]) -> list[list[CurvePanel]]:
    """Return the panels in groups that can be read on one scale, strongest first.

    A new group starts at a panel whose curves span less than ``_READABLE`` of the last
    group's first. Flat curves go with the strongest: there is nothing to magnify.
    """
    spans = {panel: panel.y_span() for panel in panels}
    tiers: list[list[CurvePanel]] = []
    for panel in sorted(panels, key=spans.__getitem__, reverse=True):
        if not tiers or 0 < spans[panel] < _READABLE * spans[tiers[-1][0]]:
            tiers.append([])
        tiers[-1 if spans[panel] else 0].append(panel)
    return tiers
