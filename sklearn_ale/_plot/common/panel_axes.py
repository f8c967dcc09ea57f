"""Axes that a layout can measure quickly."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.spines import Spine
from matplotlib.transforms import Bbox

from .text import POINTS_PER_INCH


class PanelAxes(Axes):
    """An ordinary Axes, but for how it tells a layout the room that it needs.

    A constrained layout asks each Axes for its outer box twice a drawing. matplotlib
    then works out the ticks anew for every spine and every axis label, which was half
    the time of a figure of curves. Here the tick labels are measured once, and the
    axis labels are stacked outside them, where matplotlib will put them.
    """

    def get_tightbbox(self, renderer: Any = None, *args: Any, **options: Any) -> Any:
        if args or options != {"for_layout_only": True} or not self._is_plain():
            return super().get_tightbbox(renderer, *args, **options)
        boxes = [self.bbox]
        for axis in (self.xaxis, self.yaxis):
            low, high = sorted(axis.get_view_interval())
            slack, along = 1e-10 * (high - low), int(axis is self.yaxis)
            boxes += [
                label.get_window_extent(renderer)
                for label in axis.get_ticklabels(which="both")
                if low - slack <= label.get_position()[along] <= high + slack
            ]
            if axis.get_major_formatter().get_offset():  # such as "1e6", in a corner
                return super().get_tightbbox(renderer, **options)
        left, bottom, right, top = Bbox.union(boxes).extents
        pixels = self.figure.dpi / POINTS_PER_INCH
        if (label := self.xaxis.label).get_text():
            bottom -= label.get_window_extent(renderer).height
            bottom -= self.xaxis.labelpad * pixels
        if (label := self.yaxis.label).get_text():
            left -= label.get_window_extent(renderer).width
            left -= self.yaxis.labelpad * pixels
        boxes = [Bbox.from_extents(left, bottom, right, top)]
        for artist in self.get_default_bbox_extra_artists():  # a legend, a colour bar
            if not isinstance(artist, Spine) and artist is not self.patch:
                box = artist.get_tightbbox(renderer)
                if box is not None and 0 < box.width * box.height < float("inf"):
                    boxes.append(box)
        return Bbox.union(boxes)

    def _is_plain(self) -> bool:
        """Tell whether the Axes has no title, and its labels below and to the left."""
        return (
            self.axison
            and self.get_visible()
            and not any(map(self.get_title, ("left", "center", "right")))
            and self.get_aspect() == "auto"
            and self.get_box_aspect() is None
            and self.xaxis.get_label_position() == "bottom"
            and self.yaxis.get_label_position() == "left"
        )
