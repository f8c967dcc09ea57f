"""Any number and kind of workers gives the same values."""

import os
import uuid

import numpy as np
import pytest
from joblib import cpu_count, parallel_config
from sklearn import config_context, get_config
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_info

from sklearn_ale import accumulated_local_effects as ale
from sklearn_ale import (
    pd_explainability,
    pd_forward_selection,
    rank_interactions,
    refit_effects,
)
from sklearn_ale._run.workers import with_threads
from tests.helpers import assert_same, both_functions, encoded, interacting, mixed_frame

X = mixed_frame(150, missing=0.1)


def needs_configuration(X):
    assert get_config()["working_memory"] == 123
    return interacting(X)


@both_functions
@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
@pytest.mark.parametrize("features", [None, "a"])
@pytest.mark.slow
def test_backends(explain, backend, features):
    with config_context(working_memory=123), parallel_config(backend=backend):
        found = explain(needs_configuration, X, features, n_jobs=2)
    assert_same(explain(interacting, X, features), found)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (ale, {"method": "tree", "features": [*X, ("a", "b")]}),
        (pd_explainability, {"method": "sample", "max_evaluations": 900}),
        (pd_forward_selection, {"max_features": 2}),
        (rank_interactions, {}),
    ],
)
def test_processes(function, options):
    model = encoded(RandomForestRegressor(3), X).fit(X, interacting(X))
    assert_same(function(model, X, **options), function(model, X, n_jobs=2, **options))


class Witness:
    """A model that leaves a file for each time it is unpickled, and for each call."""

    def __init__(self, folder, dies_at=None):
        self.folder, self.dies_at = folder, dies_at

    def __setstate__(self, state):
        vars(self).update(state)
        self._note("load")

    def _note(self, event):
        (self.folder / f"{event}-{os.getpid()}-{uuid.uuid4()}").touch()

    def processes(self, event):
        return [path.name.split("-")[1] for path in self.folder.glob(f"{event}-*")]

    def __call__(self, X):
        self._note("call")
        if (
            self.dies_at
            and len(self.processes("call")) >= self.dies_at
            and not self.processes("death")
        ):
            self._note("death")
            os._exit(1)
        return interacting(X)


def test_one_term_is_split_by_rows(tmp_path):
    model = Witness(tmp_path)
    ale(model, X, "a", n_jobs=2, views=None)
    assert len(model.processes("call")) == 6  # baseline, moved and repeated rows
    # The two batches of repeated rows are too small to be worth sending.
    assert model.processes("call").count(str(os.getpid())) == 2


def within_its_share(X):
    limit = max(1, cpu_count() // 2)
    if len(X) >= 32:  # a smaller batch is predicted by the caller, with no worker busy
        assert all(pool["num_threads"] <= limit for pool in threadpool_info())
    return interacting(X)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_models_threads_are_capped_and_restored(backend):
    before = threadpool_info()
    with parallel_config(backend=backend):
        ale(within_its_share, X, n_jobs=2)
    assert threadpool_info() == before


def test_a_boosters_threads_are_capped_on_a_copy():
    booster = pytest.importorskip("lightgbm").LGBMRegressor(
        n_estimators=2, n_jobs=-1, verbose=-1
    )
    model = encoded(booster, X).fit(X, interacting(X))
    assert (with_threads(model, 1)[-1].n_jobs, model[-1].n_jobs) == (1, -1)


def fails_on_edits(X):
    return 1 / (len(X) in (25, 75)) * interacting(X)  # repeats and the baseline


def test_an_error_on_a_worker_names_the_term():
    with pytest.raises(ZeroDivisionError) as caught:
        ale(fails_on_edits, X, ["a", "a", 0], n_jobs=2, views=None)
    assert "the term 'a'" in caught.value.__notes__[-1]


@both_functions
def test_verbose_shows_the_time_left(explain, capsys):
    explain(interacting, X)
    assert capsys.readouterr() == ("", "")
    explain(interacting, X, verbose=1)
    last = capsys.readouterr().err.split("\r")[-1]
    assert "100%" in last
    assert "left" in last


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
        "host": "127.0.0.1",
    }
    with (
        distributed.LocalCluster(processes=True, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.slow
class TestDask:
    @both_functions
    def test_the_model_reaches_each_worker_once(self, client, explain, tmp_path):
        model = Witness(tmp_path)
        with parallel_config(backend="dask"):
            # A trial of views is a run of its own, which sends the model again.
            found = explain(model, X, n_jobs=-1, views=None)
        assert_same(explain(interacting, X, views=None), found)
        loads = [pid for pid in model.processes("load") if pid != str(os.getpid())]
        assert len(loads) == len(set(loads)) == 2
        assert set(model.processes("call")) == {*loads, str(os.getpid())}
        assert model.processes("call").count(str(os.getpid())) == 2  # repeated rows
        left = client.run(lambda dask_worker: list(dask_worker.plugins))
        assert not any(
            "sklearn-ale" in name for names in left.values() for name in names
        )

    def test_refits(self, client):
        forest, y = encoded(RandomForestRegressor(3), X), interacting(X)
        with parallel_config(backend="dask"):
            found = refit_effects(forest, X, y, ["a", "colour"], n_refits=3, n_jobs=-1)
        assert_same(refit_effects(forest, X, y, ["a", "colour"], n_refits=3), found)

    def test_a_worker_dies_midway(self, client, tmp_path):
        model = Witness(tmp_path, dies_at=5)
        with parallel_config(backend="dask"):
            found = ale(model, X, n_jobs=-1)
        assert model.processes("death")
        assert_same(ale(interacting, X), found)

    def test_trees(self, client):
        model = encoded(RandomForestRegressor(3), X).fit(X, interacting(X))
        terms = [*X, ("a", "b"), ("a", "colour")]
        with parallel_config(backend="dask"):
            found = ale(model, X, terms, method="tree", n_jobs=2)
        assert_same(ale(model, X, terms, method="tree"), found)
        assert np.isfinite(found.r2)
