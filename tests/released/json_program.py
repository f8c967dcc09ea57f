"""Results for the first format of JSON, which 0.3.0 writes. Never edit it.

``json_1/`` holds what it made: ``python -m tests.released.json_program FOLDER``.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import sklearn_ale as sa

from . import program_2

STEPS = np.arange(300)
X = program_2.ODD.assign(
    size=1.0 + STEPS * 37 % 101,
    weight=np.where(STEPS % 9 == 0, np.nan, 2.0 + STEPS * 37 % 101 + STEPS % 7),
    twice=2 * (STEPS % 5),
    once=STEPS % 5,
    month=1 + STEPS * 5 % 12,
    sin=np.sin(STEPS * np.pi / 4),
    cos=np.cos(STEPS * np.pi / 4),
    band=pd.cut(STEPS * 11 % 30, 3),
)
VIEWS = [
    sa.Related("size", ["weight"], scale="ratio"),
    sa.Related("once", ["twice"], scale="exact"),
    sa.Cyclic("month", 12),
    sa.SinCos("angle", "sin", "cos", period=8),
    sa.DateParts("when"),
    sa.OneHot("colour", ["red", "blue"]),
]


def old(X):
    first = program_2.odd_model(X)[:, 0] + X["twice"] + X["sin"] + X["band"].cat.codes
    return first + X["weight"].fillna(0) * (X["month"] > 6) / 10 + X["size"] / 50


def new(X):
    return old(X) + 5 * (X["month"] > 6) * (X["band"].cat.codes == 1)


def results():
    views, grid = {"views": VIEWS}, {"n_bins": 3, "views": VIEWS}
    plain, y = program_2.X, program_2.Y
    with warnings.catch_warnings(action="ignore"):
        return {
            "effects": sa.accumulated_local_effects(old, X, **grid),
            "compared": sa.accumulated_local_effects(
                program_2.Classifier().fit(plain, y),
                plain[:8],
                ["b"],
                compare=("pd", "ice", "marginal", "observed"),
                y=np.where(y[:8] > 2, "yes", "no"),
                link="logit",
                reference="typical",
            ),
            "ranking": sa.rank_interactions(
                old, X, candidates=["weight", "month", "band"]
            ),
            "refits": sa.refit_effects(
                program_2.Learner(), plain, y, ["b"], n_refits=3, n_bins=3
            ),
            "groups": sa.effects_by_group(old, X, ["wait"], by="band", n_bins=3),
            "scores": sa.pd_explainability(lambda X: X["rare"], X, ["rare"]),
            "h": sa.h_statistics(
                old, X, ["weight", "month"], max_evaluations=900, **views
            ),
            "regions": sa.find_regions(new, X[:200], ["month"], max_depth=1, n_bins=3),
            "segments": sa.find_segments(X, new(X) - old(X), **views),
            "comparison": sa.compare_models(old, new, X, new(X), features=["band"]),
            "rows": sa.explain_rows(old, X, [0, 5], n_permutations=8, **grid),
        }


def numbers(result):
    """Return what a user can read from a result, as nested lists and dicts."""
    frames = {"summary": result.summary(), "frame": result.to_frame()}
    found = {name: frame[:8].to_dict("list") for name, frame in frames.items()}
    if isinstance(result, sa.Effects):
        rows = program_2.X if "b" in result else X
        found["predict"] = result.predict(rows[::25])
    elif isinstance(result, sa.RegionalEffects):
        found["assign"] = result["month"].assign(X[::25])
    elif isinstance(result, sa.Segments):
        found["mask"] = result[0].mask(X[::25])
    elif isinstance(result, sa.ModelComparison):
        found["figures"] = [result.shift, result.distance, result.loss_change]
    return program_2.numbers(found)


def store(folder):
    found = results()
    for name, result in found.items():
        result.to_json(folder / f"{name}.json")
    expected = {name: numbers(result) for name, result in found.items()}
    (folder / "numbers.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    store(Path(sys.argv[1]))
