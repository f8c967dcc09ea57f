"""A program written against 0.3.0, which made ``format_3/`` under commit 8b49af9.

It ran with the oldest supported versions of the other packages:
``python -m tests.released.program_3 FOLDER``. Never edit what it makes.
"""

import inspect
import json
import lzma
import pickle
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

import sklearn_ale as sa

from . import json_program, program_2
from .json_program import VIEWS, old
from .program import Classifier, Regressor
from .program_2 import COLOURS, WEIGHTS, X, Y

WIDE = json_program.X
LABELS = np.where(Y > 2, "yes", "no")
STEPS = np.arange(1100)
MANY = pd.DataFrame({"a": STEPS % 17 / 4, "id": [f"n{step}" for step in STEPS]})
MANY = MANY.astype({"id": object})
# Two columns whose curves cancel, and dummies: what ``views="auto"`` would join.
CLOSE = pd.DataFrame(
    {
        "start": STEPS[:200] * 37 % 101.0,
        "end": STEPS[:200] * 37 % 101.0 + STEPS[:200] % 7,
        "red": (STEPS[:200] % 3 == 0).astype(int),
        "blue": (STEPS[:200] % 3 == 1).astype(int),
    }
)


class Formula(RegressorMixin, BaseEstimator):
    """A model of any of the tables above."""

    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        if "id" in X:
            return (X["a"] ** 2 + X["id"].map(len)).to_numpy()
        if "start" in X:
            lasted = X["end"] - X["start"]
            return (lasted + np.sin(X["start"] / 9) * X["red"] - X["blue"]).to_numpy()
        return old(X).to_numpy()


# For each table, a model to fit on it, and the targets.
CASES = {
    "plain": (Regressor(), X, Y),
    "classes": (Classifier(), X, LABELS),
    "wide": (Formula(), WIDE, np.zeros(len(WIDE))),
    "close": (Formula(), CLOSE, np.zeros(len(CLOSE))),
    "many": (Formula(), MANY, np.zeros(len(MANY))),
}


def steps():
    """Return transformers and scorers, under names that start with their case."""
    options = {
        "plain default": {},
        "plain bins": {"n_bins": 4},
        "plain custom": {"custom_values": {"a": [0.2, 0.5, 0.8]}},
        "plain midpoint": {"centering": "midpoint"},
        "plain window": {"n_bins": 4, "window": 1},
        "plain auto": {"link": "auto", "n_bins": 4},
        "classes default": {},
        "classes auto": {"link": "auto", "n_bins": 4},
        "classes logit": {"link": "logit", "n_bins": 4},
        "wide views": {"views": VIEWS, "n_bins": 3},
        "close default": {},
        "close dummies": {"one_hot_groups": COLOURS, "n_bins": 4},
        "close both": {
            "one_hot_groups": COLOURS,
            "views": sa.Related("start", ["end"]),
            "n_bins": 4,
        },
        "close auto": {"views": "auto", "n_bins": 4},
        "many default": {"n_bins": 4},
    }
    found = {}
    for name, given in options.items():
        model, rows, y = CASES[name.split()[0]]
        found[f"{name} transformer"] = sa.ALETransformer(model, **given).fit(rows, y)
        found[f"{name} scorer"] = sa.make_ale_scorer(**given)
    pair = ["a", ("a", "visits")]
    for name, given in {"pair": {"n_bins": 3}, "pair window": {"window": 1}}.items():
        step = sa.ALETransformer(Regressor(), pair, **given)
        found[f"plain {name} transformer"] = step.fit(X, Y)
        found[f"plain {name} scorer"] = sa.make_ale_scorer(pair, **given)
    return found | {
        "plain pd scorer": sa.make_pd_scorer(("a", "visits")),
        "classes pd scorer": sa.make_pd_scorer("visits"),
        "classes pd auto scorer": sa.make_pd_scorer("visits", link="auto"),
        "close pd scorer": sa.make_pd_scorer("red"),
        "close pd dummies scorer": sa.make_pd_scorer("colour", one_hot_groups=COLOURS),
    }


def results():
    """Return every kind of result, display and report."""
    model, classifier = Regressor().fit(X, Y), Classifier().fit(X, Y)
    learner, grid = program_2.Learner().fit(X, Y), {"n_bins": 4}
    pairs = ["a", "b", "region", ("a", "b"), ("b", "region")]
    found = {f"wide {name}": item for name, item in json_program.results().items()}
    found["classes compared"] = found.pop("wide compared")
    found["plain refits"] = found.pop("wide refits")
    found |= {
        "plain effects": sa.accumulated_local_effects(
            model, X, pairs, sample_weight=WEIGHTS, reference={"a": 0.5}
        ),
        "classes effects": sa.accumulated_local_effects(classifier, X, **grid),
        "classes auto": sa.accumulated_local_effects(
            classifier, X, link="auto", **grid
        ),
        "close dummies": sa.accumulated_local_effects(
            Formula().fit(CLOSE), CLOSE, one_hot_groups=COLOURS, **grid
        ),
        "close views": sa.suggest_views(Formula().fit(CLOSE), CLOSE),
        "plain selection": sa.pd_forward_selection(model, X[:40], max_features=2),
        "classes rows": sa.explain_rows(
            classifier, X, [0, 9], n_permutations=8, link="logit", **grid
        ),
        "classes comparison": sa.compare_models(
            classifier, classifier, X, LABELS, features=["a"], **grid
        ),
        "plain report": sa.model_report(
            {"old": learner, "new": model}, X, Y, max_evaluations=2000, **grid
        ),
        "classes report": sa.model_report(
            classifier, X[:80], LABELS[:80], max_pairs=1, max_evaluations=2000, **grid
        ),
        "close report": sa.model_report(
            Formula().fit(CLOSE), CLOSE, max_pairs=1, max_evaluations=2000, **grid
        ),
    }
    return found | {
        "wide display": sa.ALEDisplay(found["wide effects"]),
        "wide h_display": sa.HStatisticsDisplay(found["wide h"]),
        "wide pd_display": sa.PDExplainabilityDisplay(found["wide scores"]),
        "wide row_display": sa.RowDisplay(found["wide rows"]),
    }


SCALE = program_2.SCALE + " views"
ATTRIBUTES = {
    sa.Effect: """name features grid_values is_categorical values counts n_samples
        n_missing importance row_mean std_error window reference missing_effect
        comparisons uncentred refit_values first_missing second_missing both_missing""",
    sa.RankedPairs: f"{SCALE} r2 r2_gain main_effects_r2 left_out doubtful",
    sa.Effects: f"{SCALE} mean_prediction r2 cumulative_r2 n_refits",
    sa.RowExplanations: f"""{SCALE} values from_curves std_error base predictions
        term_names outside positions n_permutations""",
    sa.Segment: "rule share mean mean_elsewhere std_error p_value n_samples features",
    sa.Segments: "n_tested n_samples n_groups level views",
    sa.ModelComparison: """shift distance distances effects curves segments n_samples
        flipped flipped_share threshold loss old_loss new_loss loss_change""",
    sa.Finding: "kind features text section model compared_with output numbers",
    sa.ModelReport: program_2.ATTRIBUTES[sa.ModelReport]
    + " views error_segments comparisons findings",
    sa.RowDisplay: "explanations",
    sa.ALEDisplay: "effects",
}


def numbers(item, case):
    """Return what a user can read from an object, as nested lists and dicts."""
    model, rows, y = CASES[case]
    if isinstance(item, sa.ALETransformer):
        names = item.get_feature_names_out().tolist()
        return {"names": names, "transform": item.transform(rows[:10]).tolist()}
    if callable(item):
        return item(type(model)().fit(rows, y), rows, y)
    found = _attributes(item)
    if hasattr(item, "to_frame"):
        is_optional = "typed" in inspect.signature(item.to_frame).parameters
        frame = item.to_frame(typed=True) if is_optional else item.to_frame()
        found["frame"] = program_2.numbers(frame[:8].to_dict("list"))
    if isinstance(item, sa.Effects):
        found["transform"] = item.transform(rows[::25]).tolist()
        found["predict"] = item.predict(rows[::25]).tolist()
    elif isinstance(item, sa.RegionalEffects):
        found["assign"] = program_2.numbers(item["month"].assign(rows[::25]))
    elif isinstance(item, sa.Segments):
        found["mask"] = item[0].mask(rows[::25]).tolist()
    return found


def _attributes(item):
    """Return the documented attributes of an object and of its members."""
    for kind, names in [*ATTRIBUTES.items(), *program_2.ATTRIBUTES.items()]:
        if isinstance(item, kind):
            found = {name: _attributes(getattr(item, name)) for name in names.split()}
            if isinstance(item, Mapping):
                found["members"] = _attributes(dict(item))
            elif isinstance(item, sa.Segments):
                found["members"] = _attributes(list(item))
            return found
    if isinstance(item, Mapping):
        return {str(key): _attributes(value) for key, value in item.items()}
    if isinstance(item, tuple | list):
        return [_attributes(part) for part in item]
    return program_2.numbers(item)


def store(folder):
    with warnings.catch_warnings(action="ignore"):
        found = steps() | results()
        expected = {
            name: numbers(item, name.split()[0]) for name, item in found.items()
        }
    data = {"objects.pickle": pickle.dumps(found, protocol=4)}
    data["numbers.json"] = json.dumps(expected).encode()
    for name, content in data.items():
        (folder / f"{name}.xz").write_bytes(lzma.compress(content))


if __name__ == "__main__":
    from tests.released import program_3  # so that the pickles name this module

    program_3.store(Path(sys.argv[1]))
