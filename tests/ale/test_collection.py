import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate

from sklearn_ale import EffectsCollection, effects_by_fold, effects_by_group
from sklearn_ale import accumulated_local_effects as ale
from tests.helpers import additive, assert_same, interacting, mixed_frame, two_outputs

X = mixed_frame(400, missing=0.1)


def test_disagreement_follows_its_definition():
    groups = effects_by_group(two_outputs, X, ["a", "colour"], by="flag")
    curves = [group["a"] for group in groups.values()]
    points = np.concatenate([curve.grid_values[0] for curve in curves])
    counts = np.concatenate([curve.grid_counts for curve in curves])
    for curve in curves:
        counts *= (curve.grid_values[0][0] <= points) & (
            points <= curve.grid_values[0][-1]
        )
    values = np.array(
        [[np.interp(points, c.grid_values[0], v) for v in c.values] for c in curves]
    )
    values -= np.average(values, axis=2, weights=counts)[..., None]
    expected = np.sqrt(np.average(values.var(axis=0), axis=1, weights=counts).sum())
    summary = groups.summary().set_index("term")
    assert list(summary)[:3] == ["False", "True", "disagreement"]
    assert_allclose(summary.loc["a", "disagreement"], expected)
    assert_allclose(summary.loc["a", "True"], np.linalg.norm(curves[1].importance))
    assert groups.sizes == X["flag"].value_counts().to_dict()


def test_champion_against_challenger_is_a_ranked_table():
    def challenger(X):
        return additive(X) + 3 * (X["size"] == "large") + 0.1 * X["count"]

    terms = [*X, ("a", "b")]
    both = EffectsCollection(
        {"old": ale(additive, X, terms), "new": ale(challenger, X, terms)}
    )
    summary = pickle.loads(pickle.dumps(both)).summary()
    assert summary["term"][:2].tolist() == ["size", "count"]
    gaps = [1.5 * (X["size"] == "large").std(ddof=0), 0.05 * X["count"].std(ddof=0)]
    assert_allclose(summary["disagreement"], gaps + [0] * 5, atol=1e-9)
    assert (
        both.to_frame()["member"].value_counts().tolist()
        == [len(both["old"].to_frame())] * 2
    )


def test_what_cannot_be_compared_has_no_disagreement():
    def positive(X):
        return np.exp(X["a"])

    scales = EffectsCollection(
        {link: ale(positive, X, "a", link=link) for link in (None, "log")}
    )
    apart = effects_by_group(positive, X, "a", by=X["a"] > 0)
    terms = EffectsCollection({name: ale(positive, X, name) for name in "ab"})
    for collection in (scales, apart, terms):
        assert collection.summary()["disagreement"].isna().all()
    assert "scales or outputs differ" in repr(scales)
    with pytest.raises(TypeError, match="dict of"):
        EffectsCollection({"model": Ridge()})


def test_many_numbers_are_binned():
    by = pd.Series(np.where(np.arange(400) < 40, np.nan, np.arange(400)), name="year")
    groups = effects_by_group(interacting, X, "a", by=by)
    assert list(groups) == [
        "40 to 129",
        "130 to 219",
        "220 to 309",
        "310 to 399",
        "missing value",
    ]
    assert "year has 360 values, which were binned into 4 ranges" in repr(groups)
    assert_same(groups["130 to 219"], ale(interacting, X[130:220], "a"))
    mostly_zero = effects_by_group(
        interacting, X, "a", by=np.maximum(np.arange(400) - 359, 0)
    )
    assert mostly_zero.sizes == {"0": 360, "1 to 20": 20, "21 to 40": 20}


def test_the_rarest_levels_are_pooled():
    by = np.repeat(list("abcdefghijkl"), [40] * 4 + [5, 10, 25] + [40] * 5)
    groups = effects_by_group(interacting, X, "a", by=by)
    assert groups.sizes == dict.fromkeys([*"abcdhijkl", "other (3 levels)"], 40)
    assert groups.note == "The 3 rarest levels of by were pooled"


def test_folds_and_their_mean():
    table = X[["a", "count"]]
    options = {"cv": 3, "return_estimator": True, "return_indices": True}
    results = cross_validate(Ridge(), table, interacting(X), **options)
    folds = effects_by_fold(results, table)
    held_out = table.iloc[results["indices"]["test"][1]]
    assert_same(folds["fold 1"], ale(results["estimator"][1], held_out))
    average = folds.mean()["count"]
    slope = np.mean([model.coef_[1] for model in results["estimator"]])
    assert_allclose(
        (np.diff(average.values) / np.diff(average.grid_values))[0, :4], slope
    )
    assert_allclose(average.grid_counts, np.unique(X["count"], return_counts=True)[1])


def test_ranges_of_times_can_be_read():
    days = pd.Series(pd.to_timedelta(np.arange(400), "D"))
    zoned = pd.Timestamp("2020-01-01 01:00", tz="Etc/GMT-1") + days
    first = [
        next(iter(effects_by_group(additive, X, "a", by=b))) for b in (days, zoned)
    ]
    assert first == ["0:00:00 to 99 days", "2020-01-01 to 2020-04-09 UTC"]
