"""ALE by predictions beside its peers, sums of leaves, many rows, and workers."""

import warnings
from functools import partial

import numpy as np
import peers
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from work import (
    N_BINS,
    N_ROWS,
    Timed,
    agree,
    as_frame,
    best_of,
    boosted_trees,
    boosting,
    extra_memory,
    grown_forest,
    report,
    table,
)

from sklearn_ale import accumulated_local_effects, pd_explainability

ale = partial(accumulated_local_effects, n_bins=N_BINS, window=None, method="brute")


def _beside_peers(make_model, n_runs, targets, n_rows=N_ROWS):
    """Each peer gets the container that it takes, and we get the same one."""
    X, y = table(n_rows)
    frame = as_frame(X)
    model = make_model().fit(frame, y)
    ours = _time_ours("frame", model, frame, n_runs, targets[2])
    theirs, curves = best_of(n_runs, lambda: peers.pyale_main_effects(model, frame))
    report("PyALE / ours", theirs, ours, targets[0])
    effect = ale(model, frame, "x0", centering="midpoint")["x0"]
    agree("PyALE", effect.values[0], curves[0]["eff"])

    model = make_model().fit(X, y)
    ours = _time_ours("array", model, X, n_runs, targets[2])
    theirs, explainer = best_of(
        n_runs, lambda: peers.effector_main_effects(model.predict, X)
    )
    report("effector / ours", theirs, ours, targets[1])
    # Its bins have equal widths, of which the outer ones may be empty, and it centres
    # in another way: compare the steps across the inner ones.
    edges = np.linspace(X[:, 0].min(), X[:, 0].max(), N_BINS + 1)[4:-4]
    inner = X[(edges[0] < X[:, 0]) & (X[:, 0] <= edges[-1])]
    effect = ale(model, inner, 0, custom_values={0: edges})[0]
    theirs = explainer.eval(0, edges, centering=False)
    agree("effector", np.diff(effect.values[0]), np.diff(theirs), 1e-6)


def _time_ours(label, model, X, n_runs, target):
    """Return our time and, if there is a target for it, report the overhead."""
    if target is None:
        return best_of(n_runs, partial(ale, model, X))[0]
    runs = []
    for _ in range(n_runs):
        timed = Timed(model)
        runs.append((best_of(1, partial(ale, timed, X))[0], timed.seconds))
    report(f"ours / time inside predict, {label}", *min(runs), target)
    return min(runs)[0]


def ridge():
    """ALE of a Ridge regression on the standard table."""
    _beside_peers(Ridge, 3, [">= 8", ">= 2.5", None])


def pair():
    """ALE of one pair, 20 x 20 bins, of the same model."""
    X, y = table()
    frame, term = as_frame(X), ("x0", "x1")
    model = Ridge().fit(frame, y)
    ours, _ = best_of(7, lambda: ale(model, frame, [term], n_bins=20))
    theirs, _ = best_of(7, lambda: peers.pyale_pair(model, frame, term))
    report("PyALE / ours", theirs, ours, ">= 5")
    # A linear model's pair is zero, which proves little; compare on trees.
    frame = frame[:20_000]
    model = boosting().fit(frame, y[:20_000])
    effect = ale(model, frame, [term], n_bins=8, centering="midpoint")[term]
    agree("PyALE", effect.values[0], peers.pyale_pair(model, frame, term, 8))


def boosted():
    """ALE of 200 boosted trees, through their predictions, on 20,000 rows."""
    _beside_peers(boosting, 1, ["> 1", "> 1", "<= 1.15"], 20_000)


def network():
    """ALE of a network with two hidden layers of 100 units."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Stochastic Optimizer")
        make_model = partial(
            MLPRegressor, hidden_layer_sizes=(100, 100), max_iter=3, random_state=0
        )
        _beside_peers(make_model, 1, ["> 1", "> 1", "<= 1.15"])


def tree_ale():
    """ALE of 200 boosted trees, from their structure, on 20,000 rows."""
    X, model = table()[0][:20_000], boosted_trees()
    fast, by_tree = best_of(3, lambda: ale(model, X, method="tree"))
    slow, by_brute = best_of(1, lambda: ale(model, X))
    report("brute / tree", slow, fast, ">= 5")
    agree(
        "brute",
        *(np.hstack([e.values for e in r.values()]) for r in (by_tree, by_brute)),
    )


def tree_explainability():
    """Exact explainability of all 20 features of the same trees."""
    (X, _), model = table(), boosted_trees()
    ours, _ = best_of(3, lambda: pd_explainability(model, X, method="tree"))
    report(
        "ours / one predict call",
        ours,
        best_of(3, lambda: model.predict(X))[0],
        "<= 10",
    )
    X = X[:1000]
    ours, result = best_of(3, lambda: pd_explainability(model, X, 0))
    theirs, values = best_of(1, lambda: peers.sklearn_dependence(model, X, 0))
    report("scikit-learn / ours, 1 feature, 1,000 rows", theirs, ours)
    agree("scikit-learn", result[0].partial_dependence[0], values)


def forest():
    """Explainability of all features of 100 fully grown trees on 2,000 rows."""
    X, model = table(2000)[0], grown_forest(100, 2000)
    fast, by_tree = best_of(5, lambda: pd_explainability(model, X, method="tree"))
    slow, by_brute = best_of(1, lambda: pd_explainability(model, X, method="brute"))
    report("brute / tree", slow, fast, ">= 500")
    agree(
        "brute",
        *([e.partial_dependence for e in r.values()] for r in (by_tree, by_brute)),
    )


def scaling():
    """Ten times the rows: time, and peak memory beyond the result."""
    (small, y), (large, _) = table(), table(10 * N_ROWS)
    linear, trees = Ridge().fit(small, y), boosted_trees()
    for label, work in {
        "ALE, Ridge": lambda X: accumulated_local_effects(linear, X),
        "sampled, Ridge": lambda X: pd_explainability(
            linear, X, method="sample", max_evaluations=4 * len(X)
        ),
        "ALE, trees": lambda X: accumulated_local_effects(trees, X),
        "explainability, trees": lambda X: pd_explainability(trees, X),
    }.items():
        times = best_of(1, partial(work, large))[0], best_of(2, partial(work, small))[0]
        report(f"{label}: 1,000,000 / 100,000 rows", *times, "<= 13")
        extra = extra_memory(partial(work, large))
        sizes = extra / 2**20, large.nbytes / 2**20
        target = "<= 2.5" if label.startswith("ALE") else "<= 3"
        report(f"{label}: memory / X", *sizes, target, "MiB")


def workers():
    """Two workers, already started, on a costly single-threaded model (an SVR)."""
    X, y = table(20_000)
    model = SVR().fit(X[:1500], y[:1500])
    ale(model, X[:200], n_jobs=2)
    for label, features in {"4 terms": [0, 1, 2, 3], "1 term": [0]}.items():
        one, serial = best_of(1, partial(ale, model, X, features))
        two, parallel = best_of(1, partial(ale, model, X, features, n_jobs=2))
        report(f"n_jobs=1 / n_jobs=2, {label}", one, two, ">= 1.6")
        agree("n_jobs=1", parallel[0].values, serial[0].values)


CASES = (ridge, pair, boosted, network, tree_ale, tree_explainability, scaling, workers)
SLOW_CASES = (forest,)
