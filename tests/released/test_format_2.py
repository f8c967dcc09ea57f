"""What 0.2.0 stored must open, and give its numbers, in every later release."""

import json
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone

from sklearn_ale import ALEDisplay

from . import program_2 as program
from .test_format_1 import assert_holds

FOLDER = Path(__file__).parent / "format_2"
NUMBERS = json.loads((FOLDER / "numbers.json").read_text())


def load():
    return pickle.loads((FOLDER / "objects.pickle").read_bytes())


@pytest.mark.parametrize("name", NUMBERS)
def test_a_stored_object_opens_whole_and_can_be_stored_again(name):
    stored = load()[name]
    for item in (stored, pickle.loads(pickle.dumps(stored))):
        assert_holds(program.numbers(item), NUMBERS[name], name)
        assert repr(item)


def test_a_stored_transformer_refits_to_the_same_values():
    refitted = clone(load()["transformer"]).fit(program.X, program.Y)
    assert_holds(program.numbers(refitted), NUMBERS["transformer"], "transformer")


@pytest.mark.parametrize(
    ("name", "n_panels"),
    [
        ("display", 4),
        ("refit_display", 4),
        ("group_display", 2),
        ("fold_display", 3),
        ("region_display", 1),  # the feature without regions is in the caption
        ("h_display", 3),
        ("pd_display", 2),
    ],
)
def test_a_stored_display_draws(name, n_panels):
    axes = load()[name].plot().axes_
    assert sum(ax is not None for ax in axes.flat) == n_panels


@pytest.mark.parametrize("name", ["effects", "odd", "models", "ranking"])
def test_a_stored_result_draws_in_the_units_of_the_response(name):
    assert ALEDisplay(load()[name]).plot(units="response").axes_.size


def test_a_result_without_a_summary_of_its_rows_claims_no_mean_over_them():
    effects = load()["odds"]
    term, effect = next(iter(effects.items()))
    display = ALEDisplay(effects).plot(features=[term])
    assert_allclose(display.lines_[0, 0].get_ydata(), effect.values[0])
    with pytest.warns(UserWarning, match="without the heights"):
        display.plot(features=[term], units="response")
    odds = effects.mean_prediction + effect.values[0] - effect.row_mean
    assert_allclose(display.lines_[0, 0].get_ydata(), expit(odds))
    assert "a row at the mean log-odds" in " ".join(display.caption_.get_text().split())


def test_single_rows_that_were_stored_without_their_heights_are_not_guessed():
    effects = load()["odds"]
    assert effects.to_frame(ice=True)["ice"].notna().all()
    with pytest.warns(UserWarning, match="without the heights of single rows"):
        assert effects.to_frame(units="response", ice=True)["ice"].isna().all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["report", "classifier_report"])
def test_a_stored_report_renders(name):
    assert "data:image/" in load()[name].to_html()
