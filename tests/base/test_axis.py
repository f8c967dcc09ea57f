import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_ale._base.axis import Distribution, Profile, numeric_axis, pair_bins
from sklearn_ale._data.level_order import order_levels

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "x",
    [
        RNG.normal(size=9000),
        RNG.lognormal(sigma=6, size=9000),
        RNG.poisson(30, size=9000),
        2**61 + RNG.integers(10_000, size=9000),
        RNG.random(9000) * 1e-310,
    ],
)
@pytest.mark.parametrize("n_bins", [1, 40, 6000])
def test_the_bucket_search_finds_each_rows_interval(x, n_bins):
    grid = Distribution(x, None).grid(n_bins, past_ties=False)
    ranks = -(-len(x) * np.arange(1, n_bins + 1) // n_bins) - 1
    assert_array_equal(grid, np.unique([x.min(), *np.sort(x)[ranks]]))
    assert_array_equal(
        numeric_axis(grid, x).index, np.maximum(np.searchsorted(grid, x) - 1, 0)
    )


def test_the_automatic_bins_of_a_pair():
    assert [pair_bins(n) for n in (2, 999, 1000, 10**6)] == [4, 9, 10, 20]


def test_levels_follow_the_other_columns():
    levels = np.arange(4).repeat(10)
    other = Profile(
        np.array([6, 0, 9, 3]).repeat(10) + np.tile(np.arange(10), 4), 19, True
    )
    assert order_levels(levels, 4, [other], None).tolist() in (
        [1, 3, 0, 2],
        [2, 0, 3, 1],
    )


@pytest.mark.parametrize("others", [[], [np.zeros(40, dtype=int)], [np.arange(40)]])
def test_levels_that_nothing_tells_apart_are_sorted_by_value(others):
    profiles = [Profile(codes, 40, False) for codes in others]
    assert order_levels(np.arange(40) % 5, 5, profiles, None).tolist() == [
        0,
        1,
        2,
        3,
        4,
    ]
