"""The links, for means and curves: ``"logit"``, ``"log"`` and ``"softmax"``.

The first two act on each number alone. The third is for three or more classes, and acts
on a row's probabilities together: a *class score* is the logarithm of a probability,
less the mean of those logarithms over the classes. Probabilities of (1/7, 2/7, 4/7)
have the scores (-log 2, 0, log 2). So its arrays hold every class, on their first axis.

A model's own output goes through ``_model/response.py``, which has stricter checks.
"""

import numpy as np
from scipy.special import expit, logit, softmax

from .stats import Array

_CERTAIN = 1 - 1e-12  # a weighted mean of ones may round below 1


def apply_link(means: Array, link: str | None) -> Array:
    """Return means on a link's scale; themselves for a link of ``None``.

    A mean that the link cannot take gives NaN: 0 or less and, for the logit, 1 or more.
    Under the softmax it does so for every class.
    """
    if link is None:
        return means
    valid = (means > 0) & ((means < _CERTAIN) | (link != "logit"))
    safe = np.where(valid, means, 0.5)
    values = np.where(valid, logit(safe) if link == "logit" else np.log(safe), np.nan)
    return less_class_mean(values) if link == "softmax" else values


def invert_link(values: Array, link: str | None) -> Array:
    """Return values on the link's scale as probabilities or predictions again.

    A link of ``None`` leaves them as they are.
    """
    if link is None:
        return values
    if link == "softmax":
        if len(values) < 2:
            raise ValueError("One class's score alone does not give its probability.")
        return softmax(values, axis=0)
    return expit(values) if link == "logit" else np.exp(values)


def less_class_mean(scores: Array) -> Array:
    """Return scores, (n_classes, ...), less their mean over the classes.

    A softmax ignores what all classes share, so only this part of them has an effect.
    """
    return scores - scores.mean(axis=0)
