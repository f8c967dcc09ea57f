"""Dummies, sines and exact followers are found from the table alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_ale import OneHot, Related, SinCos, accumulated_local_effects
from sklearn_ale._base.params import CommonParams
from sklearn_ale._data.dataset import read_dataset
from sklearn_ale._views.structure import find_structure
from sklearn_ale.testing import assert_no_effect


def structure(X, weights=None, **options):
    """Return the views that are found, once each has been fitted and read."""
    data = read_dataset(X, CommonParams(sample_weight=weights))
    views = find_structure(data, **options)
    viewed = data.with_views(views)
    for features in viewed.schema.fitted.values():
        viewed.column(viewed.schema.features.index(features[0]))
    return views


def exact(lead, *followers):
    return Related(lead, followers, scale="exact")


def groups(views):
    return [list(view.columns) for view in views]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [bool, int, float])
@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_of_home_beside_home_type(rng, dtype, drop_first):
    raw = pd.DataFrame(
        {
            "home": rng.choice(["a", "own_loan", "own_all", "rent", "with_kin"], 200),
            "home_type": rng.choice(["flat", "house", "boat", None], 200),
        }
    )
    X = pd.get_dummies(raw, dtype=dtype, drop_first=drop_first)
    types = [name for name in X if name.startswith("home_type")]
    homes = [name for name in X if name not in types]
    expected = [OneHot("home", homes), OneHot("home_type", types)]
    assert structure(X) == expected
    assert structure(X[sorted(X)]) == expected
    positions = [list(range(len(homes))), list(range(len(homes), X.shape[1]))]
    assert groups(structure(X.to_numpy())) == positions
    assert groups(structure(sparse.csr_array(X.to_numpy()))) == positions


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("job={}", "job"),
        ("job: {}", "job"),
        ("job|{}", "job"),
        ("cat__job_{}", "cat__job"),
        ("C(job)[T.{}]", "C(job)"),
        ("job{}", "job"),
        ("{}", "Cook to Vet"),
    ],
)
def test_a_group_is_named_by_what_its_columns_share(rng, pattern, name):
    columns = [pattern.format(level) for level in ("Cook", "Nurse", "Vet")]
    X = pd.DataFrame(np.eye(3)[rng.integers(3, size=40)], columns=columns)
    assert structure(X) == [OneHot(name, columns)]


def test_a_dummy_for_missing_values_and_an_unused_one_stay_in_their_group(rng):
    job = pd.Categorical(rng.choice(["a", "b", None], 30), ["a", "b", "c"])
    X = pd.get_dummies(pd.DataFrame({"job": job}), dummy_na=True)
    assert structure(X) == [OneHot("job", list(X))]


def test_unnamed_dummies_are_found_wherever_they_stand(rng):
    X = np.hstack([np.eye(k)[rng.integers(k, size=500)][:, 1:] for k in (4, 5, 3)])
    order = rng.permutation(9)
    found = [sorted(order[group]) for group in groups(structure(X[:, order]))]
    assert sorted(found) == [[0, 1, 2], [3, 4, 5, 6], [7, 8]]


def test_dummies_follow_the_column_that_they_encode(rng):
    age = rng.uniform(0, 80, 200)
    X = np.column_stack([age, np.eye(4)[(age // 20).astype(int)]])
    assert structure(X) == [exact(0, 1, 2, 3, 4)]


def test_rare_words_are_no_group(rng):
    X = sparse.csr_array(rng.random((400, 1200)) < 0.3 / np.arange(1, 1201) ** 0.7)
    assert structure(X) == []


def test_a_wide_sparse_table_has_dummies_and_followers(rng):
    words = rng.random((600, 700)) * (rng.random((600, 700)) < 0.03)
    rare = np.argmin((words > 0).sum(axis=0))
    shops = np.eye(100)[rng.permutation(600) % 100]
    X = sparse.csr_array(np.column_stack([words, np.log1p(words[:, rare]), shops]))
    one_hot, related = structure(X)
    assert (one_hot.columns, related) == (tuple(range(701, 801)), exact(rare, 700))


def test_a_sine_and_its_cosine(rng):
    hour = rng.integers(24, size=300)
    turn = 2 * np.pi * hour / 24
    X = pd.DataFrame({"hour_cos": np.cos(turn), "hour_sin": np.sin(turn)})
    X["noise"] = rng.uniform(-1, 1, 300)
    assert structure(X) == [SinCos("hour", "hour_sin", "hour_cos", period=24)]
    X = X.assign(s2=np.sin(2 * turn), c2=np.cos(2 * turn), hour=hour)
    assert structure(X) == [exact("hour", "hour_cos", "hour_sin", "s2", "c2")]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [20, 30_000])
@pytest.mark.parametrize(
    "function",
    [np.square, np.exp, lambda x: 2024 - x, lambda x: x**3 - x, lambda x: x > 0],
)
def test_functions_of_a_lead(rng, function, n_rows, dtype):
    x, other = rng.normal(size=(2, n_rows))
    X = np.column_stack([other, x, function(x)]).astype(dtype)
    assert structure(X) == [exact(1, 2)]


def test_the_named_one_of_two_that_determine_each_other_leads(rng):
    x = rng.uniform(1, 9, 50)
    X = np.column_stack([x, np.log(x), x > 5])
    assert structure(X) == [exact(0, 1, 2)]
    assert structure(X, named=[2, 1, 0]) == [exact(1, 0, 2)]


def test_a_chain_is_one_view(rng):
    x = rng.normal(size=100)
    assert structure(np.column_stack([abs(x), x**2, x])) == [exact(2, 0, 1)]


def test_levels_lead_a_hierarchy_but_a_key_leaves_its_attributes(rng):
    code = rng.integers(120, size=1000)
    town = rng.permutation(120)[code] % 20
    X = pd.DataFrame({"region": (town % 4).astype(str), "town": town.astype(str)})
    X = X.assign(postcode=code.astype(str), x=rng.random(1000))
    assert structure(X) == [exact("postcode", "region", "town")]
    X["income"] = rng.random(120)[code]
    assert structure(X) == [exact("town", "region")]


def test_identifiers_constants_and_repeated_rows_lead_nothing(rng):
    X = pd.DataFrame({"row": np.arange(24), "year": np.arange(24) // 6, "one": 1})
    X["name"] = [f"n{i:02}" for i in range(24)]
    X[["a", "b"]] = rng.random((24, 2))
    assert structure(X.drop(columns="name")) == []
    assert structure(X.drop(columns="row")) == []
    assert structure(np.repeat(rng.random((20, 4)), 5, axis=0)) == []


def test_a_follower_is_missing_only_as_its_lead_says(rng):
    x = np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200))
    logs = np.log(np.where(x > 0, x, np.nan))
    patchy = np.where(rng.random(200) < 0.1, np.nan, 2 * x)
    X = np.column_stack([x, x**2, np.isnan(x), logs, patchy])
    assert structure(X) == [exact(0, 1, 2, 3)]


def test_one_row_in_many_breaks_structure_in_any_order(rng):
    x = rng.normal(size=5000)
    X = np.column_stack([x, x**2, x > 3, np.eye(3)[rng.integers(3, size=5000), 1:]])
    for _ in range(3):
        X = rng.permutation(X)
        assert structure(X) == [OneHot("x3 or x4", [3, 4]), exact(0, 1, 2)]
        assert structure(rng.permutation(np.vstack([X, [0.1, 3, 1, 1, 1]]))) == []


@pytest.mark.parametrize("n_rows", [4, 8, 20])
def test_chance_is_not_structure(rng, n_rows):
    for _ in range(25):
        flags = rng.random((n_rows, 4)) < [0.1, 0.2, 0.3, 0.5]
        levels = rng.integers([3, 5], size=(n_rows, 2))
        X = np.hstack([flags, levels, rng.uniform(-1, 1, (n_rows, 3))])
        assert structure(X) == []


def test_rows_of_zero_weight_are_ignored(rng):
    x = rng.normal(size=60)
    X = np.column_stack([x, x**2, np.eye(3)[rng.integers(3, size=60)]])
    X[:2] = [[x[5], -1, 1, 1, 0], [0, 9, 0.5, 0, 0]]
    weights = 1.0 * (np.arange(60) > 1)
    views = structure(X, weights)
    assert views == structure(X[2:]) == [OneHot("x2 to x4", [2, 3, 4]), exact(0, 1)]
    effects = accumulated_local_effects(
        lambda X: X @ np.arange(5), X, views=views, sample_weight=weights
    )
    assert effects.r2 > 0.99


def test_copies_of_rows_are_no_evidence(rng):
    x = rng.normal(size=12)
    X = np.column_stack([x, x == x.max(), np.exp(x)])
    assert structure(X) == structure(np.repeat(X, 30, axis=0)) == [exact(0, 2)]


@pytest.mark.parametrize("first", [0, 1])
def test_a_sine_of_a_long_count_follows_the_hour(first):
    count = np.arange(100_000, 100_500)
    turn = 2 * np.pi * count / 24
    X = np.column_stack([(count - first) % 24 + first, np.sin(turn), np.cos(turn)])
    assert structure(X) == [exact(0, 1, 2)]


def test_digits_beyond_a_float_are_not_lost(rng):
    level = rng.integers(5, size=100)
    X = np.column_stack([level, 2**60 + 2**20 * level + rng.integers(2, size=100)])
    assert structure(X) == []


@pytest.mark.parametrize("dtype", [bool, int])
def test_a_dummy_that_no_row_sets_stays_with_its_only_sibling(rng, dtype):
    job = pd.Categorical(rng.choice(["a", "b"], 50), ["a", "b", "c"])
    X = pd.get_dummies(pd.DataFrame({"job": job}), drop_first=True, dtype=dtype)
    assert structure(X) == [OneHot("job", ["job_b", "job_c"])]
    assert_no_effect(lambda X: 1.0 * X.job_b * X.job_c, X, ["job_c"])
    with pytest.raises(AssertionError):
        assert_no_effect(lambda X: 1.0 * X.job_c, X, ["job_c"])
