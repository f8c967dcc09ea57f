"""Displays that earlier releases drew, and pickled with their figures."""

import io
import json
import lzma
import pickle
import pkgutil
import warnings
from pathlib import Path

import numpy as np
import pytest

from .drawn import FILE_NAME

FOLDERS = [Path(__file__).parent / f"format_{number}" for number in (1, 2, 3)]
each_release = pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)


def load(folder):
    if not (folder / FILE_NAME).exists():
        pytest.skip("no figures were stored with this version of matplotlib")
    with warnings.catch_warnings():  # of another patch release
        warnings.filterwarnings("ignore", "This figure was saved with matplotlib")
        return pickle.loads(lzma.decompress((folder / FILE_NAME).read_bytes()))


@each_release
def test_all_that_a_stored_figure_names_is_found(folder):
    for name in json.loads((folder / "drawn_names.json").read_text()):
        assert callable(pkgutil.resolve_name(name))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:More than 20 figures")
@each_release
def test_drawn_displays_load_save_and_draw_again(folder):
    displays = pickle.loads(pickle.dumps(load(folder)))
    first = displays["curves"]
    assert np.array_equal(first.lines_[0, 0].get_ydata(), first.effects["a"].values[0])
    for display in displays.values():
        old = display.figure_
        old.savefig(picture := io.BytesIO(), dpi=30)
        assert picture.getvalue().startswith(b"\x89PNG")
        assert display.plot().figure_ is not old


@pytest.mark.slow
def test_the_figures_of_the_second_release_take_more_curves():
    display = load(FOLDERS[1])["curves"]
    first = display.lines_[0, 0]
    over = type(display)(display.effects).plot(ax=display.axes_[0, 0], features=["a"])
    over.figure_.canvas.draw()
    assert over.lines_[0, 0].axes is first.axes
    assert over.lines_[0, 0].get_color() != first.get_color()
