"""How much of six real boosters their five strongest pairs add, on held-out rows.

    python benchmarks/pair_fidelity.py path/to/adult.csv.gz [--no-ebm]

The tables are those of ``fidelity.py``, cut to 5,250 complete rows. A default LightGBM
is fitted to two thirds of each and explained there, a classifier on its probabilities.
The surrogates are scored on the other third. The pairs are the five strongest by H.

The ceiling is an explainable boosting machine (``interpret-core``) with those pairs,
fitted to the model's response. Unlike ALE, it may use features that the model ignores.
"""

import argparse
import time
import warnings

import lightgbm
import numpy as np
import pandas as pd
from fidelity import tables
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from sklearn_ale import accumulated_local_effects, h_statistics, rank_interactions

N_ROWS, N_PAIRS = 5250, 5


def fitted_model(frame, target):
    """Return a booster, the rows that it saw and others, and the columns of codes."""
    frame = frame.dropna().sample(frac=1, random_state=0).head(N_ROWS)
    y, is_text = frame.pop(target), ~frame.dtypes.map(pd.api.types.is_numeric_dtype)
    for name in frame.columns[is_text]:
        frame[name] = frame[name].astype("category").cat.codes
    X, X_new, y, _ = train_test_split(
        frame.to_numpy(float), y.to_numpy(), test_size=1 / 3, random_state=0
    )
    is_numeric = y.dtype.kind in "if"
    boosting = lightgbm.LGBMRegressor if is_numeric else lightgbm.LGBMClassifier
    model = boosting(verbose=-1, random_state=0).fit(X, y)
    return model, X, X_new, list(np.flatnonzero(is_text))


def respond(model, X):
    is_classifier = hasattr(model, "predict_proba")
    return model.predict_proba(X)[:, 1] if is_classifier else model.predict(X)


def ebm_r2(model, X, X_new, codes, pairs):
    from interpret.glassbox import ExplainableBoostingRegressor

    kinds = ["nominal" if j in codes else "continuous" for j in range(X.shape[1])]
    ebm = ExplainableBoostingRegressor(
        feature_types=kinds, interactions=pairs, outer_bags=1, n_jobs=1, random_state=0
    )
    ebm.fit(X, respond(model, X))
    return r2_score(respond(model, X_new), ebm.predict(X_new))


def measure(model, X, X_new, codes, with_ebm):
    options = {"categorical_features": codes, "link": None}
    pairs = list(h_statistics(model, X, **options).pairs)[:N_PAIRS]
    mains = accumulated_local_effects(model, X, **options)

    def held_out_r2(*more):
        parts = [(part.predict(X_new) - part.mean_prediction) for part in more]
        return r2_score(respond(model, X_new), mains.predict(X_new) + sum(parts))

    def timed(**rule):
        start = time.process_time()
        effects = accumulated_local_effects(model, X, pairs, **options, **rule)
        return effects, time.process_time() - start

    timed()  # which loads the compiled code
    (apley, before), (nearest, after) = timed(window=None), timed()
    by_predictions = timed(method="brute")[1] / timed(method="brute", window=None)[1]
    ranked = rank_interactions(model, X, max_pairs=N_PAIRS, **options)
    return {
        "main effects": held_out_r2(),
        "Apley's pairs": held_out_r2(apley),
        "default pairs": held_out_r2(nearest),
        "EBM": ebm_r2(model, X, X_new, codes, pairs) if with_ebm else np.nan,
        "ranked pairs": held_out_r2(ranked),
        "their r2_gain": sum(ranked.r2_gain.values()),
        "held out": held_out_r2(ranked) - held_out_r2(),
        "time, auto": after / before,
        "time, brute": by_predictions,
    }


def sparse_table(**rule):
    """Return r2 for a random 30 × 30 table of two skewed categories, on 1,000 rows."""
    rng = np.random.default_rng(0)
    table, shares = rng.normal(size=(30, 30)), 1 / np.arange(1, 31)
    X = rng.choice(30, size=(1000, 2), p=shares / shares.sum())
    return accumulated_local_effects(
        lambda X: table[X[:, 0], X[:, 1]],
        X,
        [0, 1, (0, 1)],
        categorical_features=[0, 1],
        **rule,
    ).r2


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("adult", nargs="?", help="the Adult census data, as CSV")
    parser.add_argument("--no-ebm", action="store_true", help="skip the slowest part")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # of Apley's noisy pairs, and of feature names
    found = {
        name: measure(*fitted_model(frame, target), not arguments.no_ebm)
        for name, frame, target in tables(arguments.adult)
    }
    table = pd.DataFrame.from_dict(found, orient="index")
    table.loc["mean"] = mean = table.mean()
    print(table.round(3).to_string(na_rep=""))
    sparse = sparse_table()
    print(f"30 × 30 table: {sparse_table(window=None):.2f}, by default {sparse:.2f}")
    targets = {
        "a rise of 0.015": mean["default pairs"] - mean["Apley's pairs"] >= 0.015,
        "0.8 for the 30 × 30 table": sparse > 0.8,
        "at most twice the time": max(mean["time, auto"], mean["time, brute"]) <= 2,
    }
    print("Missed:", [name for name, met in targets.items() if not met] or "nothing")


if __name__ == "__main__":
    main()
