"""Settings shared by the tests and the docstrings' examples."""

import os

import matplotlib
import numpy as np
import pytest

matplotlib.use("agg")
if "PYTEST_XDIST_WORKER" in os.environ:  # several runners already share the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(autouse=True)
def seed_estimators():
    """Make estimators with no ``random_state`` the same in every run."""
    np.random.seed(0)  # noqa: NPY002
