"""Default calls on tree models, with the compiled code loaded."""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import lightgbm
import numpy as np
import pandas as pd
import peers
from work import (
    MISSED,
    agree,
    as_frame,
    best_of,
    boosted_classifier,
    boosted_trees,
    grown_forest,
    report,
    table,
)

from sklearn_ale import accumulated_local_effects, pd_explainability, rank_interactions

ale = partial(accumulated_local_effects, link=None)  # the peers explain probabilities

_NUMBA_IMPORT = """
import time, sklearn_ale
start = time.perf_counter()
import numba
print(time.perf_counter() - start)
"""
_FIRST_CALL = """
import pickle, sys, time
from sklearn_ale import accumulated_local_effects
with open(sys.argv[1], "rb") as file:
    model, X = pickle.load(file)
start = time.perf_counter()
accumulated_local_effects(model, X, link=None)
print(time.perf_counter() - start)
"""


def start_walk():
    """Compile the walk, or load it from the cache."""
    __import__("sklearn_ale._trees.walk")


def _without_numba():
    return patch.dict(sys.modules, numba=None)


def _values(results, field="values"):
    return np.hstack([getattr(entry, field).ravel() for entry in results.values()])


def _require_exact(results):
    if {entry.method for entry in results.values()} != {"tree"}:
        MISSED.append("not read from the trees")


def probabilities():
    """ALE of the probabilities of 200 boosted trees."""
    (X, _), model = table(), boosted_classifier()
    ours, effects = best_of(3, partial(ale, model, X))
    with _without_numba():
        plain, by_bitsets = best_of(1, partial(ale, model, X))

    def probability(X):
        return model.predict_proba(X)[:, 1]

    theirs, _ = best_of(1, partial(peers.effector_main_effects, probability, X))
    report("effector / ours", theirs, ours, ">= 10")
    report("effector / ours without numba", theirs, plain, ">= 4")
    report("ours / one predict call", ours, best_of(2, partial(probability, X))[0])
    agree("the bitsets", _values(effects), _values(by_bitsets))
    agree("brute", effects[0].values, ale(model, X, 0, method="brute")[0].values)


def first_call():
    """The same in a new process: with nothing compiled, and from the cache."""
    (X, _), model = table(), boosted_classifier()
    loaded, _ = best_of(1, partial(ale, model, X))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "call.pickle")
        path.write_bytes(pickle.dumps((model, X)))
        command = [sys.executable, "-c", _FIRST_CALL, path]
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        compiling, cached = (
            float(subprocess.check_output(command, env=environment)) for _ in range(2)
        )
    importing = float(subprocess.check_output([sys.executable, "-c", _NUMBA_IMPORT]))
    report("first call, compiling / later calls", compiling, loaded)
    report("first call, from the cache / later calls", cached, loaded)
    report("the same, less numba's import", cached - importing, loaded, "<= 1.5")


def deep_ale():
    """ALE of 30 fully grown trees, on 20,000 rows."""
    (X, _), model = table(20_000), grown_forest(30, 20_000)
    ours, effects = best_of(3, partial(ale, model, X))
    predict, _ = best_of(3, partial(model.predict, X))
    report("ours / one predict call", ours, predict, "<= 15")
    agree("brute", effects[0].values, ale(model, X, 0, method="brute")[0].values)


def exact_probabilities():
    """Explainability of all 20 features, for the boosted probabilities."""
    (X, _), model = table(), boosted_classifier()
    ours, scores = best_of(1, partial(pd_explainability, model, X))
    predict, _ = best_of(2, partial(model.predict_proba, X))
    report("ours / one predict call", ours, predict, "<= 12")
    _require_exact(scores)
    fast, slow = (
        pd_explainability(model, X[:300], 0, method=m) for m in ("tree", "brute")
    )
    agree("brute", fast[0].partial_dependence, slow[0].partial_dependence)


def deep_explainability():
    """Explainability of two fully grown trees, on 200,000 rows."""
    (X, _), model = table(200_000), grown_forest(2, 200_000)
    explain = partial(pd_explainability, model, X)
    sampled, _ = best_of(1, partial(explain, [0, 1], method="sample"))
    ours, scores = best_of(1, partial(explain, [0, 1]))
    report(f"ours ({scores[0].method}) / sampling, 2 features", ours, sampled, "<= 2")
    with _without_numba():
        plain, scores = best_of(1, partial(explain, [0, 1]))
    report(f"the same without numba ({scores[0].method})", plain, sampled, "<= 2")
    report("ours, all 20 features / sampling 2", best_of(1, explain)[0], sampled)


def interactions(adult_path):
    """rank_interactions of LightGBM, on Adult."""
    if adult_path is None:
        MISSED.append("not measured, for want of --adult")
        return
    X = pd.read_csv(adult_path, na_values="?")
    y = X.pop("income") == ">50K"
    X = X.astype({name: "category" for name in X if X[name].dtype.kind not in "if"})
    model = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y)
    ours, by_tree = best_of(2, partial(rank_interactions, model, X))
    slow, by_brute = best_of(1, partial(rank_interactions, model, X, method="brute"))
    predict, _ = best_of(3, partial(model.predict_proba, X))
    report("brute / ours", slow, ours, ">= 5")
    report("ours / one predict call", ours, predict, "<= 33")
    agree("brute", _values(by_tree), _values(by_brute), 1e-8)


def woodelf():
    """Exact partial dependence at each of 20,000 rows: 200 boosted trees."""
    X, model = table()[0][:20_000], boosted_trees()
    frame = as_frame(X)
    ours, found = best_of(2, partial(pd_explainability, model, X))
    theirs, centred = best_of(1, partial(peers.woodelf_dependence, model, frame))
    report("woodelf / ours, all features", theirs, ours, ">= 14")
    level = found.predictions.mean()
    # It computes in single precision.
    agree("woodelf", found[0].partial_dependence[0] - level, centred["x0"], 1e-4)
    pairs = list(combinations(range(X.shape[1]), 2))
    ours, found = best_of(2, partial(pd_explainability, model, X, pairs))
    theirs, parts = best_of(1, partial(peers.woodelf_pairs, model, frame))
    report("woodelf / ours, all pairs", theirs, ours, ">= 10")
    joint = parts["x0",] + parts["x1",] + parts["x0", "x1"]
    agree("woodelf", found[0, 1].partial_dependence[0] - level, joint, 1e-4)


def auto():
    """The default method beside the quicker of the exact ones."""
    X, _ = table()
    models = {"boosted": boosted_trees(), "grown": grown_forest(30, 20_000)}
    works = [("ALE", ale, None, n) for n in (100, 1000, 10_000)]
    works += [("ALE of x0", ale, [0], n) for n in (1000, 30_000)]
    works += [("ALE of a pair", ale, [(0, 1)], 30_000)]
    works += [("explainability", pd_explainability, [0, 15], n) for n in (50, 300)]
    for name, model in models.items():
        for label, explain, terms, n_rows in works:
            call = partial(explain, model, X[:n_rows], terms)
            chosen, *exact = (
                best_of(3 if n_rows <= 1000 else 1, partial(call, method=method))[0]
                for method in ("auto", "tree", "brute")
            )
            report(f"{label}, {name}, {n_rows:,} rows", chosen, min(exact), "<= 1.5")


def threads():
    """Two threads on the walk, for the boosted probabilities."""
    (X, _), model = table(), boosted_classifier()
    ale(model, X[:200], n_jobs=2)  # starts the workers, which predict the baseline
    for label, explain, field, target in (
        ("explainability", pd_explainability, "partial_dependence", ">= 1.7"),
        ("ALE", ale, "values", None),
    ):
        one, serial = best_of(1, partial(explain, model, X))
        two, parallel = best_of(2, partial(explain, model, X, n_jobs=2))
        report(f"n_jobs=1 / n_jobs=2, {label}", one, two, target)
        agree("n_jobs=1", _values(parallel, field), _values(serial, field), 0)


CASES = (
    probabilities,
    first_call,
    deep_ale,
    exact_probabilities,
    deep_explainability,
    interactions,
    woodelf,
    auto,
    threads,
)
