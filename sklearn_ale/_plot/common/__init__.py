"""What every display is built from.

Imports point one way: ``subplots`` (a display's way in) uses ``figure_notes`` (legend
and caption), which uses ``panel`` (one Axes), which uses ``panel_grid`` (plain state).
All but ``figure_options``, ``same_names`` and ``shown_outputs`` import matplotlib, so a
display imports them only when it draws.
"""
