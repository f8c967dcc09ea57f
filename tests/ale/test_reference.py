"""A curve that is zero at a chosen point, single rows' curves, and units in tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import effects_by_group
from tests.helpers import interacting, mixed_frame, two_outputs

X = mixed_frame(200, missing=0.1)


def test_a_reference_shifts_the_curves_and_nothing_else():
    reference = {"b": 0.123, "colour": "green", "flag": True, "count": 1.5}
    options = {"compare": ("pd", "ice")}
    plain, shifted = (
        ale(two_outputs, X, **options),
        ale(two_outputs, X, reference=reference, **options),
    )
    b = shifted["b"]
    for curve in (*b.values, *b.comparisons["pd"], *b.ice[0]):
        assert_allclose(np.interp(0.123, b.grid_values[0], curve), 0, atol=1e-12)
    assert_allclose(shifted["flag"].values[:, 1], 0)
    assert_allclose(shifted["flag"].std_error[:, 1], 0)
    assert [e.reference for e in shifted.values()] == [
        None,
        0.123,
        1.5,
        "green",
        None,
        True,
    ]
    assert_allclose(
        b.missing_effect - b.values[:, 0],
        plain["b"].missing_effect - plain["b"].values[:, 0],
    )
    assert_allclose(shifted.summary()["importance"], plain.summary()["importance"])
    assert_allclose(shifted.predict(X), plain.predict(X))
    assert_allclose(shifted.r2, plain.r2)
    assert_allclose(*(e.to_frame(units="response")["values"] for e in (plain, shifted)))


def test_typical_is_the_weighted_median_or_commonest_level():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "k": list("aabc")})
    frame["day"] = pd.date_range("2020-01-01", periods=4)
    effects = ale(
        lambda X: X["x"], frame, reference="typical", sample_weight=[1, 1, 3, 1]
    )
    assert [e.reference for e in effects.values()] == [
        3,
        "b",
        np.datetime64("2020-01-03"),
    ]
    days = ale(lambda X: X["day"].dt.day, frame, "day", reference={"day": "2020-01-02"})
    assert_allclose(days["day"].values, [[-1, 0, 1, 2]])


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({"a": 99}, "outside the data. Choose a value from"),
        ({"a": np.nan}, "must hold finite numbers"),
        ({"a": [0, 1]}, "must be one value"),
        ({"colour": "pink"}, "a level that no row has.*amber"),
        ({"color": "red"}, "Unknown column 'color' in reference"),
        ("median", "reference must be None, 'typical', or a dict"),
    ],
)
def test_a_bad_reference(reference, message):
    with pytest.raises(ValueError, match=message):
        ale(interacting, X, reference=reference)


def test_a_group_that_misses_the_reference_says_so():
    with pytest.warns(UserWarning, match="group False.*do not reach 1.0"):
        groups = effects_by_group(
            interacting, X, "a", by=X["a"] > 0, reference={"a": 1}
        )
    assert [group["a"].reference for group in groups.values()] == [None, 1]


def test_single_rows_are_seeded_and_centred_alike():
    table = np.random.default_rng(0).normal(size=(300, 2))

    def curves(**options):
        return ale(lambda X: X[:, 0] * X[:, 1], table, 0, compare="ice", **options)[0]

    effect = curves()
    assert effect.ice.shape == (50, 1, len(effect.grid_values[0]))
    slopes = effect.ice[:, 0] / (effect.grid_values[0] - table[:, 0].mean())
    assert np.abs(slopes[:, :, None] - table[:, 1]).min(axis=2).max() < 1e-9
    assert_allclose(curves(max_samples_per_bin=2).ice, effect.ice)
    assert not np.allclose(curves(random_state=1).ice, effect.ice)
    assert not effect.comparisons


@pytest.fixture(scope="module")
def claims():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"zone": rng.choice(list("abc"), 900, p=[0.6, 0.3, 0.1])})
    frame["age"], exposure = rng.integers(0, 8, 900), rng.uniform(0.2, 1, 900)
    rate = (
        rng.poisson(exposure * np.exp(0.1 * frame["age"] + (frame["zone"] == "c")))
        / exposure
    )
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["zone"]), remainder="passthrough"
    )
    glm = make_pipeline(
        encoder, PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    )
    glm.fit(frame, rate, poissonregressor__sample_weight=exposure)
    options = {
        "compare": ("marginal", "observed"),
        "y": rate,
        "sample_weight": exposure,
    }
    return (
        glm,
        frame,
        rate,
        exposure,
        ale(glm, frame, link="log", reference="typical", **options),
    )


def test_a_rating_table_holds_the_exponentials_of_the_coefficients(claims):
    glm, frame, _, exposure, effects = claims
    table = effects.to_frame(units="ratio").set_index(["term", "level_0"]).sort_index()
    b, c, slope = glm[-1].coef_
    assert_allclose(table.loc["zone", "values"][list("abc")], np.exp([0, b, c]))
    assert_allclose(
        table.loc["age", "values"],
        np.exp(slope * (np.arange(8) - effects["age"].reference)),
    )
    weights = pd.Series(exposure).groupby(frame["zone"]).sum()
    assert_allclose(table.loc["zone", "grid_counts"][list("abc")], weights)


def test_actual_against_expected(claims):
    _, frame, rate, exposure, effects = claims
    table = effects.to_frame(units="response").query("term == 'zone'")
    for row in table.itertuples():
        rows = (frame["zone"] == row.level_0).to_numpy()
        assert_allclose(row.observed, np.average(rate[rows], weights=exposure[rows]))
        assert_allclose(row.marginal, row.observed)  # a Poisson GLM balances each level
        n_claims = rate[rows] @ exposure[rows]
        assert_allclose(
            np.log(row.observed_high / row.observed), 1.96 / n_claims**0.5, rtol=0.25
        )


def test_a_share_has_wilsons_interval_and_log_odds_become_probabilities():
    table, y = np.repeat([[0.0], [1.0]], 10, axis=0), np.arange(20) >= 14
    model = LogisticRegression().fit(table, y)
    effects = ale(model, table, link="logit", compare="observed", y=y)
    with pytest.warns(UserWarning, match="'x0' has no value.* at 0.0.*no events"):
        assert np.isnan(effects.to_frame()["observed"][0])
    frame = effects.to_frame(units="response")
    assert_allclose(frame["values"], model.predict_proba([[0], [1]])[:, 1])
    expected = [stats.binomtest(k, 10).proportion_ci(method="wilson") for k in (0, 6)]
    assert_allclose(frame[["observed_low", "observed_high"]], expected, atol=1e-12)


def test_the_band_in_a_table():
    effects = ale(interacting, X, ["a", ("a", "b")])
    curve = effects.to_frame(confidence_level=0.9).query("term == 'a'")
    assert_allclose(
        curve["high"] - curve["values"], stats.norm.ppf(0.95) * curve["std_error"]
    )
    assert_allclose(effects["a"].confidence_band(0.9)[0][0], curve["low"])
    assert_allclose(effects["a", "b"].grid_counts.sum(), X["b"].count())
    assert "low" not in effects.to_frame(confidence_level=None)
    for units, message in {
        "ratio": "needs effects on a log scale",
        "odds": "units must be",
    }.items():
        with pytest.raises(ValueError, match=message):
            effects.to_frame(units=units)


def test_a_comparison_of_pairs_alone_is_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="compare was ignored"):
        ale(interacting, X, [("a", "b")], compare="pd")


def test_what_the_model_explains_does_not_widen_the_actuals_interval():
    rng = np.random.default_rng(0)
    table = np.column_stack([np.arange(100) % 2, 50 * rng.normal(size=100)])
    noise = rng.normal(size=100)
    effects = ale(
        lambda X: X[:, 1], table, 0, compare="observed", y=table[:, 1] + noise
    )
    frame = effects.to_frame(units="response")
    errors = [stats.sem(noise[::2]), stats.sem(noise[1::2])]
    half = frame["observed_high"] - frame["observed"]
    assert_allclose(half, stats.norm.ppf(0.975) * np.array(errors))
