"""What is sent or stored gives nobody away: marked values, and a search for them."""

import pickle
import struct

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

import sklearn_ale as sa
from sklearn_ale import testing
from tests.every_function import CALLS, Learner, Setting, make_setting

N_ROWS, TOP, OWN_Y = 403, 987654.321, 7654.3125
RARE, SPARE = "Zanzibar", "Atlantis"  # a level of one row, and one of none


def people():
    rng = np.random.default_rng(0)
    city = rng.choice(["Oslo", "Rome", "Lima"], N_ROWS).astype(object)
    city[7] = RARE
    X = pd.DataFrame(
        {
            "salary": rng.lognormal(10.5, 0.3, N_ROWS),
            "age": rng.integers(20, 60, N_ROWS),
            "city": pd.Categorical(city, ["Lima", "Oslo", "Rome", RARE, SPARE]),
            "email": [f"marked{i // 8}@example.org" for i in range(N_ROWS)],
        }
    )
    X.loc[3, "salary"] = TOP
    y = risk(X) + 2 * (X["city"] == "Lima") + rng.normal(0, 0.1, N_ROWS)
    y[7] = OWN_Y
    return X, y.to_numpy()


def risk(X):
    is_far = X["city"].isin(["Oslo", RARE]).to_numpy()
    return np.log(X["salary"].to_numpy()) + X["age"].to_numpy() / 10 * (1 + is_far)


def other_risk(X):
    return risk(X) + X["city"].isin(["Rome", RARE]).to_numpy()


def leaves(value, seen):
    """Yield each array, number and text that pickling an object would write."""
    if id(value) in seen or isinstance(value, type):
        return
    seen[id(value)] = value
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield value
    elif isinstance(value, str | int | float | np.generic):
        yield np.asarray(value)
    elif isinstance(value, np.ndarray):
        yield np.zeros(value.shape, bool)
        yield from leaves(value.tolist(), seen)
    elif isinstance(value, dict):
        yield from leaves(list(value.items()), seen)
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from leaves(item, seen)
    elif type(value).__module__.startswith("sklearn_ale"):
        yield from leaves(getattr(value, "__dict__", None), seen)


def texts(result):
    """Return all that is written of a result, as bytes."""
    written = [repr(result)]
    for method in ("to_json", "to_html", "_repr_html_"):
        if hasattr(result, method) and not hasattr(result, "get_params"):
            written.append(getattr(result, method)())
    return pickle.dumps(result) + "".join(written).encode()


def numbers_in(result):
    found = [a.ravel() for a in leaves(result, {}) if a.dtype.kind in "iuf"]
    return np.concatenate(found).astype(float)


@pytest.fixture(scope="module")
def report():
    X, y = people()
    return sa.model_report({"old": risk, "new": other_risk}, X, y)


def test_a_report_shows_no_marked_value(report):
    written = texts(report)
    assert not report.errors and "It has no" not in repr(report)
    assert b"Oslo" in written  # so the search can find a level
    for mark in (RARE, SPARE, "example.org", "987,654", "987654", "988,000"):
        assert mark.encode() not in written
    salaries = np.sort(people()[0]["salary"])
    for number in (OWN_Y, *salaries[:4], *salaries[-4:]):
        assert not np.isclose(numbers_in(report), number, rtol=1e-9).any()
        for order in "<>":
            assert struct.pack(order + "d", number) not in written


def test_a_report_holds_no_array_by_row(report):
    assert max(max(a.shape, default=0) for a in leaves(report, {})) < N_ROWS / 3
    # Only quantiles are left, which each stand for a group.
    assert np.isin(people()[0]["salary"], numbers_in(report)).sum() <= N_ROWS / 5
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


def test_a_reports_curves_are_those_of_all_rows_at_the_points_that_it_keeps(report):
    whole = sa.accumulated_local_effects(risk, people()[0])
    for term in ("salary", "age"):
        kept, effect = report.effects["old"][term], whole[term]
        at = [list(effect.grid_values[0]).index(p) for p in kept.grid_values[0]]
        np.testing.assert_allclose(kept.values, effect.values[:, at])
        np.testing.assert_allclose(kept.importance, effect.importance)
        assert len(at) > 2 and kept.counts.min() >= 5


def test_rare_levels_are_pooled_in_curves_rules_and_errors():
    rng = np.random.default_rng(1)
    shop = [f"kiosk{i // 3}" for i in range(90)] + ["north", "south"] * 155
    X = pd.DataFrame({"shop": shop, "a": rng.normal(size=400)})

    def model(X):
        return X["shop"].str.startswith("kiosk").to_numpy() * (3 + 4 * X["a"])

    y = model(X) + 5 * (np.arange(400) < 90) + rng.normal(size=400)
    report = sa.model_report(model, X, y)
    effect = report.effects["model"]["shop"]
    counts = dict(zip(effect.grid_values[0], effect.counts, strict=True))
    assert counts == {"north": 155, "south": 155, "(rare levels)": 90}
    assert len(report.regions["model"]["a"].rules) > 1
    assert b"kiosk" not in texts(report)


def test_a_fitted_view_keeps_no_extreme_in_a_report():
    rng = np.random.default_rng(2)
    pay = rng.integers(30_000, 60_000, 300)
    X = pd.DataFrame({"pay": pay, "tax": pay // 3 + rng.integers(0, 900, 300)})
    X.loc[0], X.loc[1] = [987_654, 345_678], [1_237, 419]
    views = [sa.Related("pay", ["tax"], scale="difference")]

    def model(X):
        return np.sqrt(X["pay"]) - np.sqrt(X["tax"])

    report = sa.model_report(model, X, views=views)
    assert not np.isin([987_654, 345_678, 1_237, 419], numbers_in(report)).any()
    kept = report.effects["model"]
    whole = sa.accumulated_local_effects(model, X, views=views)
    is_same = np.isclose(kept.transform(X), whole.transform(X))
    assert is_same.mean(axis=0).min() > 0.9  # all but the rows beyond the ends


@pytest.mark.parametrize(
    "quote", ["{row}", f"{RARE} is new", f"{TOP}", "marked0@example.org"]
)
def test_a_models_error_does_not_quote_a_row(quote):
    def broken(X):
        raise ValueError("Cannot score " + quote.format(row=X.iloc[7].to_dict()))

    report = sa.model_report({"broken": broken}, people()[0])
    assert report.errors == {"broken": "ValueError: Cannot score …"}


def test_an_unused_column_is_named_so_and_holds_no_levels():
    X = people()[0]
    effects = sa.accumulated_local_effects(risk, X)
    assert effects["email"].grid_values[0].tolist() == ["(unused)"]
    assert b"example.org" not in texts(effects)
    named = sa.accumulated_local_effects(risk, X, list(X))
    assert len(named["email"].grid_values[0]) == X["email"].nunique()
    np.testing.assert_allclose(effects.predict(X), named.predict(X))
    testing.assert_effects_close(effects, named, tolerance=0)
    reads = sa.accumulated_local_effects(lambda X: risk(X) + X["email"].str.len(), X)
    with pytest.raises(AssertionError, match="'email', which one of the two does not"):
        testing.assert_effects_close(reads, effects, tolerance=0.01)


def test_a_column_that_acts_only_together_with_another_is_not_unused():
    X = pd.DataFrame({"side": ["left", "right"] * 10, "a": [1, 1, -1, -1] * 5})
    effects = sa.accumulated_local_effects(lambda X: X["a"] * (X["side"] == "left"), X)
    assert not effects["side"].values.any()
    assert set(effects["side"].grid_values[0]) == {"left", "right"}


class Ignoring(Learner):
    def _basis(self, X):
        return super()._basis(X.iloc[:, :5])


def marked_setting():
    s = make_setting()
    X = s.X.assign(email=[f"marked{i % 11}@example.org" for i in range(len(s.X))])
    X["level"] = pd.Categorical(X["level"], ["x", "yy", "zzzz", SPARE])
    models = (Ignoring(ridge).fit(X, s.y) for ridge in (0, 30))
    return Setting(*models, X, s.y, s.weights, s.halves)


@pytest.mark.parametrize("name", CALLS)
def test_no_result_holds_an_unused_column_or_category(name):
    result = CALLS[name].run(marked_setting())
    written = texts(result)
    plt.close("all")
    assert SPARE.encode() not in written
    # Two rows were asked for, and are shown whole.
    by_row = name in ("explain_rows", "RowDisplay.from_estimator")
    found = [i for i in range(11) if f"marked{i}@".encode() in written]
    assert len(found) <= 2 * by_row


def test_defaults_of_displays_and_the_transformer_hold_no_unused_column():
    s = marked_setting()
    for result in (
        sa.pd_explainability(s.model, s.X),
        sa.PDExplainabilityDisplay.from_estimator(s.model, s.X),
        sa.ALEDisplay.from_estimator(s.model, s.X),
        sa.ALEDisplay.from_cv_results(s.folds, s.X),
        sa.ALETransformer(FrozenEstimator(s.model)).fit(s.X),
    ):
        assert b"example.org" not in texts(result)
    plt.close("all")


def test_a_report_of_too_few_rows_shows_no_curve_and_says_why():
    X = np.array([[1.5], [2.5], [4.5], [8.5]])
    report = sa.model_report(lambda X: X[:, 0], X, X[:, 0])
    assert "Too few rows share the values of x0" in report.to_html()
