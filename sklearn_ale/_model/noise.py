"""Noticing a model whose predictions are random, or depend on the other rows."""

import numpy as np

from .predictor import Predictor, computing

REPEATED_ROWS = 64
# A smaller share of the response's deviation cannot pass for an effect, and may be
# the rounding of a model that computes in float32 and answers in float64.
_HARMLESS = 1e-3


def noise_notes(predictor: Predictor) -> list[str]:
    """Return a list of one warning if a few rows predict differently again; else []."""
    n_rows = predictor.data.n_rows
    # Evenly spaced by their response: that ignores their positions, and hashes no row.
    rows = np.argsort(predictor.baseline[0])[:: -(-n_rows // REPEATED_ROWS)]
    if len(rows) == n_rows:
        # The same batch again would give each row the same neighbours.
        rows = np.resize(rows[::-2], n_rows)
    with computing("a few predictions again, to see whether they repeat"):
        again = predictor.predict(rows, {})
    gap = np.abs(again - predictor.baseline[:, rows])
    spread = predictor.baseline.std(axis=1, keepdims=True)
    if (gap <= _HARMLESS * spread + predictor.response.rounding(again)).all():
        return []
    return [
        "The model's predictions do not repeat: the same rows, predicted twice, differ "
        f"by up to {gap.max():.2g}, where the response's standard deviation is "
        f"{spread.max():.2g}. This noise passes for effects and interactions. Switch "
        "off what is random, such as dropout, or depends on the other rows of a batch."
    ]
