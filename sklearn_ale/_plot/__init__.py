"""The displays. They only draw: every statistic comes from the layers below.

A figure is made in four steps, of which the first two import no matplotlib:

1. ``series`` says which results and outputs are shown, and names them.
2. A ``lay_out_*`` function fills a ``sheet.Sheet``: plain records of panels, their axes
   and their marks.
3. ``draw`` puts any sheet on Axes, in one pass.
4. ``notes`` writes its legend and its caption.

``*_display`` has the public classes. A new kind of plot is a function that fills a
sheet, and needs nothing of steps 3 and 4. No object is kept on an Axes: for an overlay,
``draw`` reads the Axes' own artists, ticks and limits into the blank sheet.
"""
