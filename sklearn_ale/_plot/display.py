"""What all displays share: drawing a layout, and keeping its figure and artists."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from .options import Options
from .sheet import Sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Layout = Callable[[Sheet, Any, Options], None]  # fills a blank sheet with a result


class Display:
    """Draws a result, and gets an attribute for each of its ``_ARTISTS``."""

    _ARTISTS: tuple[str, ...] = ()
    figure_: "Figure"

    def _draw(self, lay_out: Layout, result: Any, options: Options) -> Self:
        """Draw a result's layout, set the public attributes, and return self."""
        from .draw import blank_sheet, draw  # which imports matplotlib

        sheet = blank_sheet(options.ax)
        lay_out(sheet, result, options)
        vars(self).update(draw(sheet, options, self._ARTISTS))
        return self
