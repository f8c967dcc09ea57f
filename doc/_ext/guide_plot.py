"""matplotlib's ``plot`` directive, with a namespace for each page and printed output.

A block is shown with what it prints and then what it draws, so neither can go stale.
"""

import io
from functools import partial

from docutils import nodes
from matplotlib.sphinxext.plot_directive import PlotDirective

# matplotlib discards standard output, so `plot_pre_code` gives blocks this `print`.
_printed = io.StringIO()
record = partial(print, file=_printed)


class GuidePlot(PlotDirective):
    def run(self):
        page = self.state.document
        self.options["context"] = "close-figs" if page.get("has_run") else "reset"
        page["has_run"] = True
        _printed.seek(0)
        _printed.truncate()
        errors = super().run()  # the figures follow the nodes that are returned
        blocks = {"python": "\n".join(self.content), "text": _printed.getvalue()}
        shown = [
            nodes.literal_block(text, text, language=language)
            for language, text in blocks.items()
            if text
        ]
        return [*shown, *errors]


def setup(app):
    app.setup_extension("matplotlib.sphinxext.plot_directive")
    app.add_directive("plot", GuidePlot, override=True)
    return {"parallel_read_safe": False}
