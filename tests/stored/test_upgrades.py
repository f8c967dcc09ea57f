"""Steps of the upgrade, on a state of today that lacks a field."""

import numpy as np

from sklearn_ale import Effect, accumulated_local_effects
from sklearn_ale._stored.json_format import ATTRIBUTES


def test_single_curves_without_their_rows_are_still_tabulated():
    X = np.arange(6.0)[:, None]
    effects = accumulated_local_effects(lambda X: X[:, 0] ** 2, X, compare=["ice"])
    expected = effects.to_frame(ice=True)
    state = {
        name: getattr(effects[0], name)
        for key, name in ATTRIBUTES[Effect].items()
        if key == name != "ice_rows"
    }
    effects._terms[0] = Effect.__new__(Effect)
    effects[0].__setstate__(state | {"format_version": 3})
    found = effects.to_frame(ice=True)
    assert found["row"].isna().all()
    assert found["ice"].equals(expected["ice"])
