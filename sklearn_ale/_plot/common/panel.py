"""One Axes, and what later plots on it need to know of the earlier ones."""

from collections.abc import Hashable
from typing import Literal, Self

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import Container
from matplotlib.legend import Legend

from .panel_grid import PanelGrid
from .text import PLAIN, axes_points, text_width, wrap

Side = Literal["x", "y"]
SIDES: tuple[Side, Side] = ("x", "y")
PANEL_ATTRIBUTE = "_sklearn_ale_state"  # of an Axes
_LABEL_OVERHANG = 1.1  # a label of one line may be this much longer than its axis


def panel_on(ax: Axes) -> "Panel | None":
    """Return an Axes's panel, or ``None`` if it has none or was cleared since."""
    panel: Panel | None = getattr(ax, PANEL_ATTRIBUTE, None)
    return panel if panel is not None and panel.token in ax.artists else None


class Panel:
    """An Axes that holds one term. Each kind of plot has a subclass.

    Labels, titles and limits are set through it, which keeps the caller's own.
    """

    def __init__(self, ax: Axes, key: Hashable, grid: PanelGrid) -> None:
        self.ax, self.key, self.grid = ax, key, grid
        # An invisible artist: ``ax.clear()`` removes it, by which ``panel_on`` knows.
        self.token = ax.add_artist(Artist())
        self.token.set_visible(False)
        self.decorations: list[Artist | Container] = []  # redrawn on each overlay
        # The labels and the title that were set here. Any other text is the caller's.
        self._texts: dict[str, str] = {}
        self._limits: dict[Side, tuple[float, float]] = {}

    @classmethod
    def at(cls, grid: PanelGrid, index: int) -> Self:
        """Return the panel on ``grid.used[index]``: an earlier display's, or a new one.

        It raises if the earlier one is not of this class.
        """
        ax = grid.used[index]
        if (panel := panel_on(ax)) is None:
            panel = cls(ax, grid.keys[index], grid)
            setattr(ax, PANEL_ATTRIBUTE, panel)
        if not isinstance(panel, cls):
            raise ValueError(
                f"Cannot overlay {panel.key} on another kind of plot of it. Use the "
                "same options, or new Axes."
            )
        return panel

    @classmethod
    def all_in(cls, grid: PanelGrid) -> list[Self]:
        """Return the panels of this class that a grid holds so far."""
        return [p for ax in grid.used if isinstance(p := panel_on(ax), cls)]

    def axis(self, side: Side) -> Axis:
        """Return matplotlib's x or y axis."""
        return self.ax.xaxis if side == "x" else self.ax.yaxis

    def tied(self, side: Side) -> list["Panel"]:
        """Return the panels whose Axes share this axis (``sharex``), and this one."""
        siblings = getattr(self.ax, f"get_shared_{side}_axes")().get_siblings(self.ax)
        return [panel for ax in siblings if (panel := panel_on(ax))]

    def tied_alike(self, side: Side) -> list[Self]:
        """Return those of the ``tied`` panels that are of this panel's class."""
        return [other for other in self.tied(side) if isinstance(other, type(self))]

    @property
    def depends_on_size(self) -> bool:
        """Whether to ``refit`` it once a layout has given it its size."""
        return False

    @property
    def remarks(self) -> list[str]:
        """The sentences that the caption needs for the panel as it is now."""
        return []

    def refit(self) -> None:
        """Fit what is drawn to the Axes as it is now."""

    def make_room_for(self, legend: Legend | None) -> None:
        """Keep the plot clear of the figure's legend, if that stands within it."""

    def clear_decorations(self) -> None:
        """Remove the artists that are drawn anew whenever the panel changes."""
        for artist in self.decorations:
            artist.remove()
        self.decorations = []

    def set_label(self, side: Side, text: str) -> bool:
        """Label an axis, unless the caller has; return whether this label was set."""
        label = self.axis(side).label
        if label.get_text() not in ("", self._texts.get(side)):
            return False
        room, size = axes_points(self.ax)[side == "y"], label.get_fontsize()
        fits = text_width(text, size) <= _LABEL_OVERHANG * room
        self._texts[side] = text if fits else wrap(text, room, size)
        label.set(text=self._texts[side], **PLAIN)
        return True

    def set_title(self, text: str) -> None:
        """Title the panel, unless the caller has."""
        if self.ax.get_title(mpl.rcParams["axes.titlelocation"]) in (
            "",
            self._texts.get("title"),
        ):
            self._texts["unwrapped title"] = text
            self._texts["title"] = wrap(text, axes_points(self.ax)[0], "small")
            self.ax.set_title(self._texts["title"], fontsize="small", **PLAIN)

    def set_limits(
        self, side: Side, low: float, high: float, *, autoscale: bool = False
    ) -> None:
        """Set an axis's limits, unless the caller has.

        With ``autoscale``, matplotlib may later fit them to the artists again.
        """
        now = getattr(self.ax, f"get_{side}lim")()
        is_free = getattr(self.ax, f"get_autoscale{side}_on")() or any(
            other._limits.get(side) == now for other in self.tied(side)
        )
        if is_free:
            set_lim = getattr(self.ax, f"set_{side}lim")
            self._limits[side] = set_lim(low, high, auto=autoscale)
