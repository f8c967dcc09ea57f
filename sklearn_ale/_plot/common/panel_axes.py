"""The Axes that displays make for themselves, which are quicker to draw."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.spines import Spine
from matplotlib.ticker import NullLocator
from matplotlib.transforms import Bbox

from .text import POINTS_PER_INCH, line_width

_LINE_HEIGHT = 1.05  # of a tick label, in font sizes
_SHORT = 10  # characters; in more, a renderer's rounding to pixels adds up
_TITLES: tuple[Any, ...] = ("left", "center", "right")


class PanelAxes(Axes):
    """An ordinary Axes, but for two economies.

    A constrained layout asks each Axes for its outer box twice a drawing. matplotlib
    then sets up and measures every tick for each spine and each axis label, which
    takes as long as all the rest of a figure of curves. Where the ticks are plain, the
    box is worked out here from their texts, to within a point or two.

    And while it has the y scale of ``left_neighbour``, it does not repeat that one's
    tick labels. Unlike with ``sharey``, either can be given other limits, and the
    labels then come back.
    """

    left_neighbour: Axes | None = None
    _hides_labels = False

    def draw(self, renderer: Any) -> None:
        self._hide_repeated_labels()
        super().draw(renderer)

    def _hide_repeated_labels(self) -> None:
        """Hide the y ticks if they are the left neighbour's, or show them again."""
        other = self.left_neighbour
        hides = (
            other is not None
            and other in self.figure.axes
            and other.get_visible()
            and (other.get_ylim(), other.get_yscale())
            == (self.get_ylim(), self.get_yscale())
            and [*other.yaxis.get_majorticklocs()] == [*self.yaxis.get_majorticklocs()]
        )
        if hides != self._hides_labels:
            self._hides_labels = hides
            self.yaxis.set_tick_params(
                labelleft=not hides, left=not hides and mpl.rcParams["ytick.left"]
            )

    def get_tightbbox(self, renderer: Any = None, *args: Any, **options: Any) -> Any:
        """Return the outer box in pixels: estimated for a layout, else matplotlib's."""
        self._hide_repeated_labels()
        is_for_layout = not args and options == {"for_layout_only": True}
        if is_for_layout and self.axison and self.get_aspect() == "auto":
            boxes = [
                self._axis_box(axis, renderer) for axis in (self.xaxis, self.yaxis)
            ]
            if all(boxes) and not any(map(self.get_title, _TITLES)):
                for artist in self.get_default_bbox_extra_artists():  # such as a legend
                    if not isinstance(artist, Spine) and artist is not self.patch:
                        boxes.append(artist.get_tightbbox(renderer))
                sized = [b for b in boxes if b and 0 < b.width * b.height < np.inf]
                return Bbox.union([self.bbox, *sized])
        return super().get_tightbbox(renderer, *args, **options)

    def _axis_box(self, axis: Any, renderer: Any) -> Bbox | None:
        """Return the box, in pixels, of the Axes with one axis's ticks and label.

        Return ``None`` unless those are plain: short lines of unturned text, below
        or at the left, with no offset such as "1e6" and no minor ticks.
        """
        tick, formatter = axis.get_major_ticks(1)[0], axis.get_major_formatter()
        places = np.asarray(axis.get_majorticklocs(), dtype=float)
        texts, label = formatter.format_ticks(places), tick.label1
        if (
            not (axis.get_visible() and len(places))
            or axis.get_label_position() not in ("bottom", "left")
            or not isinstance(axis.get_minor_locator(), NullLocator)
            or tick.label2.get_visible()
            or label.get_rotation()
            or formatter.get_offset()
            or any("$" in s or "\n" in s or len(s) > _SHORT for s in texts)
        ):
            return None
        along, pixels = int(axis is self.yaxis), self.figure.dpi / POINTS_PER_INCH
        transform = self.get_yaxis_transform() if along else self.get_xaxis_transform()
        centres = transform.transform(np.column_stack([places, places]))[:, along]
        font = label.get_fontproperties().copy()
        # Each label's width and height, and then its size along and across the axis.
        sizes = [(line_width(s, font), _LINE_HEIGHT * font.get_size()) for s in texts]
        lengths, depths = pixels * np.array(sizes).T[:: -1 if along else 1]
        corners = np.array(self.bbox.get_points())
        start, end = corners[:, along]
        shown = (start - 0.5 <= centres) & (centres <= end + 0.5) & label.get_visible()
        corners[0, along] = (centres - lengths / 2).min(where=shown, initial=start)
        corners[1, along] = (centres + lengths / 2).max(where=shown, initial=end)
        depth = depths.max(where=shown, initial=0)
        depth += pixels * (tick.get_pad() * shown.any() + tick.get_tick_padding())
        if axis.label.get_text():
            depth += pixels * axis.labelpad
            depth += axis.label.get_window_extent(renderer).size[1 - along]
        corners[0, 1 - along] -= depth
        return Bbox(corners)
