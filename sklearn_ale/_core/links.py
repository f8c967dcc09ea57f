"""The logit and log links, for means and curves.

A model's own output goes through ``_model/response.py``, which has stricter checks.
"""

import numpy as np
from scipy.special import expit, logit

from .stats import Array

_CERTAIN = 1 - 1e-12  # a weighted mean of ones may round below 1


def apply_link(means: Array, link: str | None) -> Array:
    """Return the ``"logit"`` or ``"log"`` of means; themselves for a link of ``None``.

    A mean that the link cannot take gives NaN: 0 or less and, for the logit, 1 or more.
    """
    if link is None:
        return means
    valid = (means > 0) & ((means < _CERTAIN) | (link == "log"))
    safe = np.where(valid, means, 0.5)
    return np.where(valid, logit(safe) if link == "logit" else np.log(safe), np.nan)


def invert_link(values: Array, link: str | None) -> Array:
    """Return values on the link's scale as probabilities or predictions again.

    ``link`` is ``"logit"``, ``"log"``, or ``None``, which leaves them as they are.
    """
    if link is None:
        return values
    return expit(values) if link == "logit" else np.exp(values)
