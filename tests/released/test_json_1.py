"""The JSON that 0.3.0 wrote must load in every later release."""

import json
from pathlib import Path

import pytest

from sklearn_ale import load_json

from . import json_program
from .test_format_1 import assert_holds

FOLDER = Path(__file__).parent / "json_1"
NUMBERS = json.loads((FOLDER / "numbers.json").read_text())


@pytest.mark.filterwarnings("ignore:The observed mean.*has a gap")
@pytest.mark.parametrize("name", NUMBERS)
def test_a_stored_result_loads_whole_and_can_be_stored_again(name):
    stored = load_json(FOLDER / f"{name}.json")
    for result in (stored, load_json(stored.to_json())):
        assert_holds(json_program.numbers(result), NUMBERS[name], name)
        assert repr(result)
