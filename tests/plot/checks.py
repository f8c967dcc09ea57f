"""Reading a finished figure as its viewer would."""

from itertools import combinations

import numpy as np
from matplotlib.text import Text


def texts(display):
    display.figure_.canvas.draw()
    return [
        t.get_text()
        for t in display.figure_.findobj(Text)
        if t.get_visible() and t.get_text()
    ]


def across(ax, x):
    """Return where data coordinates fall, as shares of the panel's width."""
    ax.get_xlim()  # which settles a pending autoscale
    pixels = ax.get_xaxis_transform().transform([(value, 0) for value in x])
    return ax.transAxes.inverted().transform(pixels)[:, 0]


def tick_labels(ax):
    return [text.get_text() for text in ax.get_xticklabels()]


def x_labels(display):
    return [" ".join(ax.get_xlabel().split()) for ax in display.axes_.flat if ax]


def caption_of(display):
    display.figure_.canvas.draw()
    return " ".join(display.caption_.get_text().split())


def count_bars(collection):
    """Return the centres and heights of the bars under a curve."""
    corners = np.array([path.vertices[:4] for path in collection.get_paths()])
    return corners[..., 0].mean(axis=1), corners[..., 1].max(axis=1)


def legend_labels(display, legend=None):
    legends = [
        *display.figure_.legends,
        *filter(None, (ax.get_legend() for ax in display.figure_.axes)),
    ]
    (legend,) = [legend] if legend else legends
    return [text.get_text() for text in legend.get_texts()]


def assert_nothing_overlaps(display):
    figure = display.figure_
    figure.canvas.draw()
    axes = [ax for ax in display.axes_.flat if ax is not None]
    boxes = [ax.get_tightbbox() for ax in axes]
    boxes += [
        a.get_window_extent()
        for a in (display.legend_, display.caption_)
        if a is not None
    ]
    for one, other in combinations(boxes, 2):
        assert not one.padded(-1).overlaps(other)
    for box in boxes:
        assert figure.bbox.padded(2).contains(*box.min)
        assert figure.bbox.padded(2).contains(*box.max)
    for ax in axes:
        low, high = ax.get_xlim()
        shown = [
            t
            for t in ax.get_xticklabels()
            if low <= t.get_position()[0] <= high and t.get_rotation() != 45
        ]
        for one, other in combinations(shown, 2):
            assert (
                not one.get_window_extent()
                .padded(-1)
                .overlaps(other.get_window_extent())
            )
