"""Stand-ins for the matplotlib subclasses that stored figures name."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator
from matplotlib.scale import FuncScale
from matplotlib.ticker import AutoLocator

from .._plot.axis import uneven_scale

__all__ = ["Artist", "AutoDateLocator", "Axes", "OldLocator", "QuantileScale"]


class OldLocator(AutoLocator):
    """Gives the ticks that a stored locator last chose, or else matplotlib's own."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        AutoLocator.__init__(self)
        self.axis, self._last = state.get("axis"), state.get("_last", ((), []))

    def __call__(self) -> Any:
        return self._last[1] or super().__call__()


class QuantileScale(FuncScale):
    """Has the methods that a stored scale's transform names."""

    name = "quantile"
    knots: Any

    def _forward(self, values: Any) -> Any:
        return uneven_scale(self.name, self.knots).forward(values)

    def _inverse(self, places: Any) -> Any:
        return uneven_scale(self.name, self.knots).inverse(places)
