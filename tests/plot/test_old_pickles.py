"""Displays that 0.1.0 drew, and pickled with their figures."""

import io
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

RELEASE = "bdb875a"
PROGRAM = """
import pickle, sys
import numpy as np, pandas as pd
from sklearn_ale import ALEDisplay, PDExplainabilityDisplay, __version__

X = pd.DataFrame({
    "a": [*np.arange(29.0), np.nan],
    "b": list("xyz") * 10,
    "when": pd.date_range("2020", periods=30),
})
model = lambda X: X["a"].fillna(0) * (X["b"] == "x")
displays = [
    ALEDisplay.from_estimator(model, X, ["a", "when", ("a", "b")], name="old"),
    ALEDisplay.from_estimator(model, X, "a", by="b", kind="importance"),
    PDExplainabilityDisplay.from_estimator(model, X, ["a"], kind="dependence"),
]
assert type(displays[0]).__module__ == "sklearn_ale._plot.ale"
sys.stdout.buffer.write(pickle.dumps(displays))
"""


@pytest.mark.slow
def test_drawn_displays_load_save_and_draw_again(tmp_path):
    if shutil.which("git") is None:
        pytest.skip("git is not installed")
    command = ["git", "archive", RELEASE, "sklearn_ale"]
    archive = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip("the history with 0.1.0 is not here")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path, filter="data")
    stored = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path), "MPLBACKEND": "agg"},
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    displays = pickle.loads(pickle.dumps(pickle.loads(stored)))
    first = displays[0]
    assert np.array_equal(first.lines_[0, 0].get_ydata(), first.effects["a"].values[0])
    with pytest.raises(ValueError, match=r"drawn by sklearn_ale 0\.1"):
        first.plot(ax=first.axes_)
    for display in displays:
        old = display.figure_
        old.savefig(picture := io.BytesIO(), dpi=30)
        assert picture.getvalue().startswith(b"\x89PNG")
        assert display.plot().figure_ is not old
