"""Displays pickled with their figures. Never edit what it draws.

matplotlib opens only its own version's figures for certain, so a release's folder has
a file for each of a few versions, the oldest supported among them. With the release
installed, ``python -m tests.released.drawn FOLDER`` adds one.
"""

import io
import json
import lzma
import pickle
import sys
import warnings
from pathlib import Path
from types import FunctionType

import matplotlib
import numpy as np
import pandas as pd

import sklearn_ale as sa

FILE_NAME = f"drawn_by_matplotlib_{matplotlib.__version__.rpartition('.')[0]}.pickle.xz"
X = pd.DataFrame(
    {
        "a": [*np.arange(119.0), np.nan],
        "b": list("xyz") * 40,
        "when": pd.date_range("2020", periods=120),
        "cost": 1.1 ** (np.arange(120) * 7 % 120),
        "wait": pd.to_timedelta(np.arange(120) % 7, unit="h"),
    }
)


def model(X):
    return X["a"].fillna(0) * (X["b"] == "x") + np.log(X["cost"])


def displays():
    ale, scores = (
        sa.ALEDisplay.from_estimator,
        sa.PDExplainabilityDisplay.from_estimator,
    )
    found = {
        "curves": ale(model, X, ["a", "when", ("a", "b")], name="old"),
        "importances": ale(model, X, "a", by="b", kind="importance"),
        "dependence": scores(model, X, ["a"], kind="dependence"),
    }
    if not hasattr(sa, "find_regions"):  # 0.1.0
        return found
    if hasattr(sa, "RowDisplay"):  # 0.3.0
        found |= displays_of_views_and_rows()
    return found | {
        "ratios": ale(
            lambda X: X["cost"] + 1,
            X,
            ["cost", "b", "wait"],
            compare=["pd", "ice"],
            link="log",
            units="ratio",
        ),
        "slices": ale(model, X, [("a", "b")], pair_kind="lines"),
        "surface": ale(model, X, [("cost", "a")]),
        "regions": sa.ALEDisplay(sa.find_regions(model, X, ["a"])).plot(),
        "h": sa.HStatisticsDisplay.from_estimator(model, X[:40]),
        "match": scores(model, X, ["a"]),
        "plane": scores(model, X, [("a", "cost")], kind="dependence"),
        "scores": scores(model, X, ["a", "b"], kind="bar"),
    }


def displays_of_views_and_rows():
    views = [sa.DateParts("when"), sa.Cyclic("a", 120)]
    terms = ["a", "when: weekday"]
    return {
        "views": sa.ALEDisplay.from_estimator(model, X, terms, views=views),
        "row": sa.RowDisplay.from_estimator(
            model, X, [3], n_permutations=8, max_bars=2
        ),
    }


class NamingPickler(pickle.Pickler):
    """Notes the package's classes and functions that the pickle names."""

    def __init__(self, file):
        super().__init__(file, protocol=4)
        self.names = set()

    def reducer_override(self, item):
        if isinstance(item, type | FunctionType):
            self.names.add(f"{item.__module__}:{item.__qualname__}")
        return NotImplemented


def store(folder):
    pickler = NamingPickler(file := io.BytesIO())
    with warnings.catch_warnings(action="ignore"):
        pickler.dump(displays())
    (folder / FILE_NAME).write_bytes(lzma.compress(file.getvalue()))
    names = sorted(name for name in pickler.names if name.startswith("sklearn_ale"))
    (folder / "drawn_names.json").write_text(json.dumps(names, indent=0) + "\n")


if __name__ == "__main__":
    store(Path(sys.argv[1]))
