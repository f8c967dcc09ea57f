"""Segments, against planted truths and against scipy's tests."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from sklearn_ale import DateParts, Related, find_segments
from sklearn_ale._subgroups.contrasts import Sample, holm
from tests.helpers import mixed_frame, shared_file


def noise(X, seed=1):
    return np.random.default_rng(seed).normal(size=len(X))


def rules(X, values, **options):
    return [segment.rule for segment in find_segments(X, values, **options)]


@pytest.fixture(scope="module")
def X():
    return mixed_frame(3000, missing=0.15)


def test_a_contrast_is_welchs():
    rng = np.random.default_rng(0)
    inside = np.arange(200) < 30
    values = rng.normal(size=200) * (1 + 2 * inside) + inside
    found = Sample(values, np.ones(200), None).contrast(inside)
    welch = stats.ttest_ind(values[:30], values[30:], equal_var=False)
    assert_allclose([found.z, found.degrees_of_freedom], [welch.statistic, welch.df])
    assert_allclose(found.std_error, stats.sem(values[:30]))
    assert welch.pvalue * (1 - 1e-9) <= found.p_value < 2 * welch.pvalue
    copies = np.repeat(np.arange(200), 3)  # which add no evidence, as groups
    grouped = Sample(values[copies], np.ones(600), copies).contrast(inside[copies])
    assert_allclose(grouped, found)


def test_rows_that_miss_the_rare_values_are_not_unusual():
    values, inside = np.arange(1000) >= 980, np.arange(1000) < 50
    assert stats.ttest_1samp(1.0 * values[50:], 0).pvalue < 1e-4  # Welch's, here
    assert Sample(1.0 * values, np.ones(1000), None).contrast(inside).p_value > 0.2


def test_holm():
    assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize(
    "rule, rows",
    [
        ("count > 3", lambda X: X["count"] > 3),
        ("-0.3 < b <= 0.2", lambda X: (X.b > -0.3) & (X.b <= 0.2)),
        ("b is missing", lambda X: X.b.isna()),
        ("b > 1 or missing", lambda X: ~(X.b <= 1)),
        ("colour is red or missing", lambda X: X.colour.fillna("red") == "red"),
        (
            "count <= 1 and size is large and flag is True",
            lambda X: (X["count"] <= 1) & (X["size"] == "large") & X.flag,
        ),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_planted_segment_is_found_alone(X, rule, rows, sign):
    truth = rows(X).to_numpy()
    (segment,) = find_segments(X, noise(X) + sign * 3 * truth)
    assert segment.rule == rule
    assert_array_equal(segment.mask(X), truth)
    assert_allclose(segment.share, truth.mean())
    assert abs(segment.mean - sign * 3) < 3 * segment.std_error < 0.6
    assert abs(segment.mean_elsewhere) < 0.1


def test_segments_come_strongest_first_and_not_as_their_complement(X):
    values = noise(X) + 2 * (X["count"] > 3) + 4 * (X.colour == "red")
    assert rules(X, values) == ["colour is red", "count > 3"]
    assert rules(X, values, max_segments=1) == ["colour is red"]
    assert rules(X, values, candidates=["count", "size"]) == ["count > 3"]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_change_in_most_rows_is_found_as_the_rest(X, sign):
    assert rules(X, noise(X) + sign * 2 * (X["count"] <= 3)) == ["count > 3"]
    assert rules(X, sign * 5.0 * (X.colour != "red")) == ["colour is red"]


@pytest.mark.parametrize("seed", range(1, 7))
def test_missing_values_take_in_no_tail_by_chance(X, seed):
    assert rules(X, noise(X, seed) + X.b.isna()) == ["b is missing"]


def test_a_mean_that_is_exact_has_no_error(X):
    assert find_segments(X, 5.0 * X.flag)[0].std_error < 1e-12


def test_a_hot_spot_inside_a_wide_segment_is_found(X):
    values = noise(X) + X.flag * (4 + 3 * (X["count"] > 3))
    assert rules(X, values) == ["flag is True", "count > 3 and flag is True"]


def test_limits(X):
    values = noise(X) + 3 * ((X["count"] > 3) & X.flag)
    assert all(len(s.features) == 1 for s in find_segments(X, values, max_depth=1))
    assert min(s.share for s in find_segments(X, values, min_share=0.1)) >= 0.1
    assert not find_segments(X, values, level=1e-300)


def test_means_are_from_rows_that_the_search_did_not_see(X):
    errors = [
        (segment.mean - 0.5) / segment.std_error
        for seed in range(1, 31)  # 0 drew a column of X
        for segment in find_segments(X, noise(X, seed) + 0.5 * X.flag)[:1]
    ]
    assert len(errors) == 30
    assert abs(np.mean(errors)) < 3 / np.sqrt(30)


@pytest.mark.parametrize("kind", ["normal", "skewed", "rare", "clustered"])
def test_noise_is_rarely_a_segment(kind):
    n_found = 0
    for seed in range(10):
        rng, X, groups = np.random.default_rng(seed), mixed_frame(600, 99), None
        values = rng.normal(size=600)
        if kind == "clustered":
            groups = rng.integers(40, size=600)
            X, values = X.iloc[groups], np.exp(values[groups]) + 0.1 * values
        values = {"skewed": np.exp(2 * values), "rare": values > 2}.get(kind, values)
        n_found += bool(find_segments(X, values, groups=groups))
    assert not n_found


def test_near_copies_confirm_each_other_without_groups():
    X, groups = mixed_frame(40), np.repeat(np.arange(40), 30)
    values = noise(X)[groups] + 1e-3 * noise(groups)
    assert find_segments(X.iloc[groups], values)
    assert not find_segments(X.iloc[groups], values, groups=groups.astype(str))
    found = find_segments(
        X.iloc[groups], values + 9 * X.flag.to_numpy()[groups], groups=groups
    )
    assert (found[0].rule, found.n_groups) == ("flag is True", 20)


def test_women_over_50():
    data = pd.read_csv(shared_file("data/adult.csv.gz"), na_values="?")
    X = data.dropna().head(8000).drop(columns="income")
    values = noise(X) + ((X["sex"] == "Female") & (X["age"] > 50))
    assert rules(X, values) == ["age > 50 and sex is Female"]


def test_many_levels_neither_hide_a_segment_nor_are_left_out():
    rng = np.random.default_rng(0)
    shop = rng.integers(1500, size=20_000)
    X = pd.DataFrame({"shop": shop.astype(str), "id": np.arange(20_000).astype(str)})
    X["age"] = rng.integers(20, 70, len(X))
    assert rules(X, np.exp(noise(X)) + (X.age > 60)) == ["age > 60"]
    truth = shop < 100
    inside = find_segments(X, noise(X) + 4 * truth)[0].mask(X)
    assert (inside & truth).sum() > 0.9 * (inside | truth).sum()


def test_containers_and_row_order_change_nothing(X):
    X = X[["a", "b", "count"]]
    values = noise(X) + (X.a + X["count"] > 3).to_numpy()
    expected = find_segments(X, values).to_frame()
    assert len(expected)
    order = np.random.default_rng(0).permutation(len(X))
    for rows, own in [
        (X.iloc[order], values[order]),
        (X.to_numpy(), values.tolist()),
        (sparse.csr_array(X.to_numpy()), values[:, None]),
        (pl.from_pandas(X), pl.Series(values)),
        (pa.table(X), pa.array(values)),
    ]:
        found = find_segments(rows, own, feature_names=list(X))
        assert [s.rule for s in found] == list(expected["rule"])
        assert_allclose([s.mean for s in found], expected["mean"])
        assert_allclose(found[0].mask(rows).mean(), found[0].share)


def test_weights(X):
    values, weights = noise(X) + 2 * X.flag, np.where(X.flag, 0.5, 2)
    kept = np.arange(len(X)) % 3 > 0
    found = find_segments(X, values.where(kept), sample_weight=weights * kept)
    dropped = find_segments(X[kept], values[kept], sample_weight=1e6 * weights[kept])
    pd.testing.assert_frame_equal(found.to_frame(), dropped.to_frame(), rtol=1e-9)
    assert_allclose(found[0].share, np.average(X.flag, weights=weights * kept))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_changes_nothing(X, scale):
    values = noise(X) + X.flag
    (plain,), (scaled,) = find_segments(X, values), find_segments(X, scale * values)
    assert_allclose([scaled.mean / scale, scaled.p_value], [plain.mean, plain.p_value])


def test_dates_infinities_and_views():
    rng = np.random.default_rng(0)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        rng.integers(200, size=2000), "D"
    )
    size = rng.uniform(1, 9, 2000)
    extra = rng.choice([-1, 0, 0, 0, 2], 2000)
    X = pd.DataFrame({"when": when, "size": size, "cost": 3 * size + extra})
    X["ratio"] = rng.choice([-np.inf, 3, 3, 3, 3, np.inf], 2000)
    assert rules(X, X.when > "2024-06-01") == ["when > 2024-06-01"]
    for end in (-np.inf, np.inf):
        assert_array_equal(find_segments(X, X.ratio == end)[0].mask(X), X.ratio == end)
    views = [DateParts("when"), Related("size", ["cost"])]
    truth = (when.weekday > 4) & (extra == 2)
    (segment,) = find_segments(X, truth, views=views)
    assert segment.describe({"cost": "price", 0: "day"}) == (
        "day: weekday is Saturday or Sunday and "
        "(price, less the usual for its size) > 1"
    )
    assert_array_equal(segment.mask(X.iloc[:50, ::-1]), truth[:50])


def test_a_mask_takes_only_what_the_rule_says():
    X = mixed_frame(1000)
    new = X.head(2).assign(colour=["mauve", None], count=[np.nan, 9])
    assert not find_segments(X, X.colour == "red")[0].mask(new).any()
    for values in (X["count"] > 2, X["count"] <= 1):
        assert not find_segments(X, values)[0].mask(new)[0]


def test_nothing_to_find(X):
    for rows, values in [
        (X, np.full(len(X), 0.1)),
        (X, 50 + X.a - X.a),
        (X.head(3), [1, 2, 30]),
        (X.head(1), [1]),
        (np.ones((50, 2)), np.arange(50)),
    ]:
        found = find_segments(rows, values)
        assert len(found) == len(found.summary()) == len(found.to_frame()) == 0
        assert repr(found).startswith("No segment")


def test_the_result_prints_and_pickles(X):
    found = pickle.loads(pickle.dumps(find_segments(X, X.flag)))
    assert repr(found).splitlines()[0] == (
        "1 segment was confirmed on the 1,500 rows that the search did not see"
    )
    assert "flag is True" in found._repr_html_()
    assert "mean 1 against 0" in repr(found[0])


@pytest.mark.parametrize(
    "options, message",
    [
        ({"values": [1, 2]}, "one value for each row"),
        ({"values": ["a"] * 3000}, "numbers or booleans"),
        ({"values": [np.nan, np.inf] + [1] * 2998}, "2 of the values are not finite"),
        ({"groups": [None] + [1] * 2999}, "groups has 1 missing"),
        ({"min_share": 2}, "min_share must be a share"),
        ({"level": 0}, "level must lie"),
        ({"max_depth": 0}, "max_depth must be"),
        ({"candidates": ["colur"]}, "nearest names are 'colour'"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        find_segments(X, **{"values": X.a, **options})


@pytest.mark.parametrize("library", [lambda X: X, pl.from_pandas])
@pytest.mark.parametrize("dtype", ["float", "Int64", "str", "category", "M8[s]"])
def test_missing_is_a_segment_like_any_other(library, dtype):
    rng = np.random.default_rng(0)
    is_missing, income = rng.random(2000) < 0.05, pd.Series(rng.integers(9, size=2000))
    income = income.astype(str if dtype == "category" else dtype).astype(dtype)
    X = pd.DataFrame({"age": rng.normal(size=2000), "income": income.mask(is_missing)})
    (found,) = find_segments(library(X), rng.normal(size=2000) + 2 * is_missing)
    assert found.rule == "income is missing"
    assert (found.mask(library(X)) == is_missing).all()


@pytest.mark.parametrize(
    ("n_high", "rule"),
    [
        (6, "shop is a, b, c, d, e or f"),
        (9, "shop is one of 9 values (a, b, c and others)"),
    ],
)
@pytest.mark.parametrize("pattern", [None, "shop_{}", "shop: {}", "shop[T.{}]"])
def test_the_words_for_levels(n_high, rule, pattern):
    codes = np.arange(4000) % 26
    X = pd.DataFrame({"shop": [chr(ord("a") + code) for code in codes]})
    if pattern:
        X = pd.get_dummies(X.shop).rename(columns=pattern.format)
    noise = np.random.default_rng(0).normal(size=4000)
    assert find_segments(X, noise + 9 * (codes < n_high))[0].rule == rule


def test_the_plot_shows_each_mean():
    X = pd.DataFrame({"a": np.arange(1000) % 10, "b": np.arange(1000) // 10})
    found = find_segments(X, 1 + 3.0 * (X.a > 7))
    ax = found.plot(labels={"a": "age"})
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([4])
    assert ax.lines[0].get_xdata() == pytest.approx([1])
    assert ax.get_yticklabels()[0].get_text() == "age > 7\n(20% of the rows)"
    other = ax.figure.add_subplot(2, 1, 2)
    assert find_segments(X, np.ones(1000)).plot(other) is other
    assert other.get_title().startswith("No segment") and not other.patches
