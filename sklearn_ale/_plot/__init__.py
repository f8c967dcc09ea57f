"""The displays. They only draw: every statistic comes from the layers below.

Each display has a folder, and goes the same way through it:

1. ``*_display.py`` has the public class. It does not import matplotlib.
2. ``*_options.py`` checks the arguments, before anything is computed or drawn.
3. ``*_figure.py`` decides on the panels, opens a grid of Axes for them with
   ``common.subplots.open_grid``, and has a ``Panel`` subclass draw in each.
4. Leaving ``open_grid`` writes the legend and the caption that the panels asked for.

A ``Panel`` stays attached to its Axes, and the grid to its panels. That is how a later
display, given the same Axes, finds the levels, colours and legend to add to.
"""
