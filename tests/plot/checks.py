"""Reading a finished figure as its viewer would."""

from itertools import combinations

from matplotlib.text import Text


def texts(display):
    display.figure_.canvas.draw()
    return [
        t.get_text()
        for t in display.figure_.findobj(Text)
        if t.get_visible() and t.get_text()
    ]


def legend_labels(display):
    legends = [
        *display.figure_.legends,
        *filter(None, (ax.get_legend() for ax in display.figure_.axes)),
    ]
    (legend,) = legends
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
