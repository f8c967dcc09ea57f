"""What all displays share: drawing a layout, and keeping its figure and artists."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

from .._base import api
from .options import Options
from .sheet import Sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_T = TypeVar("_T")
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


def paragraph(method: Callable[..., Any], start: str) -> str:
    """Return a docstring's paragraph, from the line that begins with ``start``."""
    rest = (inspect.getdoc(method) or "").partition(f"\n{start}")[2]
    return start + rest.partition("\n\n")[0]


def document_like(plot: Callable[..., Any], **extra: str) -> Callable[[_T], _T]:
    """Return a ``document`` that also knows ``extra``, and ``{plot_options}``.

    Those are the parameters in the docstring of ``plot``, from ``ax`` on.
    """
    return api.documenter(extra | {"plot_options": paragraph(plot, "ax : ")})
