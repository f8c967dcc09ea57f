"""The same work, asked of the other libraries."""

import logging
import warnings

import effector
import numpy as np
from PyALE import ale
from sklearn.inspection import partial_dependence
from woodelf.core.trees.parse_models import load_decision_tree_ensemble_model
from woodelf.pdp import woodelf_fast_pdp, woodelf_fast_pdp_iv
from work import N_BINS

logging.getLogger("PyALE._ALE_generic").setLevel(logging.WARNING)


def pyale_main_effects(model, frame):
    # PyALE tells continuous columns from discrete ones, and gives intervals, as we do.
    return [ale(frame, model, [name], grid_size=N_BINS, plot=False) for name in frame]


def pyale_pair(model, frame, pair, n_bins=20):
    return ale(frame, model, list(pair), grid_size=n_bins, plot=False)


def effector_main_effects(predict, X):
    with warnings.catch_warnings():  # it guesses, rightly, that 0/1 columns are ordinal
        warnings.filterwarnings("ignore", "Feature type")
        explainer = effector.ALE(X, predict, nof_instances="all")
    explainer.fit("all", binning_method=effector.axis_partitioning.Fixed(N_BINS))
    return explainer


def woodelf_dependence(model, frame):
    """Return each column's centred partial dependence at every row."""
    return woodelf_fast_pdp(model, frame, frame, verbose=False)


def woodelf_pairs(model, frame):
    """Return the same by ``(column,)``, and by pair what the pair adds to them."""
    trees = load_decision_tree_ensemble_model(model, list(frame))
    return woodelf_fast_pdp_iv(trees, frame, frame, verbose=False)


def sklearn_dependence(model, X, feature):
    """Return the brute-force partial dependence at every row."""
    values, rows = np.unique(X[:, feature], return_inverse=True)
    result = partial_dependence(
        model, X, [feature], custom_values={feature: values}, method="brute"
    )
    return result["average"][0][rows]
