"""What must not matter, on random mixed tables."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn import config_context

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import pd_explainability
from tests.helpers import additive, assert_same, mixed_frame, two_outputs

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(is constant|No row has|mostly noise|times the (range|standard))"
)
seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)
NAMES = list(mixed_frame(2))


@st.composite
def cases(draw):
    seed, n_rows = draw(st.integers(0, 2**16)), draw(st.integers(4, 60))
    X = mixed_frame(n_rows, seed, draw(st.sampled_from([0, 0.1, 0.5])))
    weights = np.random.default_rng(seed).integers(0, 5, n_rows) + np.eye(n_rows)[
        :2
    ].sum(0)
    first, second = draw(st.permutations(NAMES))[:2]
    return (
        X,
        draw(st.sampled_from([np.ones(n_rows), weights])),
        [first, second, (first, second)],
    )


def exact(X, w, terms):
    return [
        explain(two_outputs, X, terms, sample_weight=w)
        for explain in (ale, pd_explainability)
    ]


def everything(X, w, terms, **options):
    options["sample_weight"] = w
    return [
        ale(two_outputs, X, terms, **options),
        ale(two_outputs, X, terms, n_bins=3, max_samples_per_bin=2, **options),
        pd_explainability(two_outputs, X, terms, **options),
        pd_explainability(
            two_outputs, X, terms, method="sample", max_evaluations=1, **options
        ),
    ]


def assert_all_same(first, second, skip=()):
    for one, other in zip(first, second, strict=True):
        assert_same(one, other, skip)


@seeded
@given(cases(), st.randoms(use_true_random=False))
@pytest.mark.slow
def test_row_and_column_order(case, random):
    X, w, terms = case
    rows, columns = (
        random.sample(range(len(X)), len(X)),
        random.sample(NAMES, len(NAMES)),
    )
    before, after = exact(X, w, terms), exact(X.iloc[rows][columns], w[rows], terms)
    assert_all_same(before, after, skip=("feature_values", "partial_dependence"))
    # Rows of zero weight are left out of the result.
    kept = (np.cumsum(w > 0) - 1)[rows][w[rows] > 0]
    for term in terms:
        assert_allclose(
            after[1][term].partial_dependence,
            before[1][term].partial_dependence[:, kept],
            atol=1e-9,
        )


@seeded
@given(cases())
@pytest.mark.slow
def test_container(case):
    X, w, terms = case
    frame = pl.from_pandas(X).with_columns(
        pl.col("size").cast(pl.Enum(list(X["size"].cat.categories)))
    )
    for other in (frame, pa.Table.from_pandas(X)):
        assert_all_same(exact(X, w, terms), exact(other, w, terms), skip=("levels",))


@seeded
@given(cases(), st.sampled_from([0.1, 3.7, 1e-9, 1e12]))
@pytest.mark.slow
def test_weight_scale(case, scale):
    X, w, terms = case
    assert_all_same(
        everything(X, w, terms),
        everything(X, w * scale, terms),
        ("counts", "missing_count", "counts_with_missing"),
    )


@settings(seeded, max_examples=10)
@given(cases())
def test_batch_size(case):
    with config_context(working_memory=0.003):
        small = everything(*case)
    assert_all_same(everything(*case), small)


@settings(seeded, max_examples=8)
@given(cases(), st.sampled_from([2, 4]))
@pytest.mark.slow
def test_n_jobs(case, n_jobs):
    with parallel_config(backend="threading"):
        assert_all_same(everything(*case), everything(*case, n_jobs=n_jobs))


@seeded
@given(cases())
@pytest.mark.slow
def test_the_other_terms(case):
    X, w, terms = case
    for together, alone in zip(
        everything(X, w, terms), everything(X, w, terms[1:]), strict=True
    ):
        assert_same({term: together[term] for term in alone}, alone)


@seeded
@given(cases())
def test_swapping_a_pair_transposes_it(case):
    X, w, (*_, pair) = case
    effects, scores = exact(X, w, [pair, pair[::-1]])
    assert_allclose(
        effects[pair].values, effects[pair[::-1]].values.swapaxes(1, 2), atol=1e-9
    )
    assert_allclose(effects[pair].counts, effects[pair[::-1]].counts.T)
    assert_allclose(scores[pair].score, scores[pair[::-1]].score, atol=1e-9)


@seeded
@given(cases())
def test_a_main_effect_averages_to_zero_over_the_rows(case):
    X, w, (name, *_) = case
    at_rows = ale(two_outputs, X, name, sample_weight=w).transform(X)
    assert_allclose((w * X[name].notna()) @ at_rows, 0, atol=1e-9)


@seeded
@given(cases())
def test_an_additive_model_has_no_interaction(case):
    X, w, (*_, pair) = case
    assert_allclose(
        ale(additive, X, [pair], sample_weight=w)[pair].values, 0, atol=1e-9
    )
