"""What 0.3.0 stored must open, and give its numbers, in every later release."""

import json
import lzma
import pickle
from functools import cache
from pathlib import Path

import pytest

from . import program_3 as program
from .test_format_1 import assert_holds

FOLDER = Path(__file__).parent / "format_3"
NUMBERS = json.loads(lzma.decompress((FOLDER / "numbers.json.xz").read_bytes()))

# These scorers choose views, or leave out an identifier, at each call.
CHOOSING_ANEW = {"close auto scorer": "auto", "many default scorer": None}


@cache
def load():
    return pickle.loads(lzma.decompress((FOLDER / "objects.pickle.xz").read_bytes()))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", NUMBERS)
def test_a_stored_object_opens_whole_and_can_be_stored_again(name):
    stored = load()[name]
    for item in (stored, pickle.loads(pickle.dumps(stored))):
        if name in CHOOSING_ANEW:
            assert item.options["views"] == CHOOSING_ANEW[name]
            continue
        assert_holds(program.numbers(item, name.split()[0]), NUMBERS[name], name)
        assert repr(item)
