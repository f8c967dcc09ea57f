"""The main effect of a feature of thin levels: see ``_core/many_levels.py``."""

from typing import Any

import numpy as np

from .._core.main_effect import centre
from .._core.many_levels import draw_references, level_means
from .._core.stats import Array, mean, pick, variance
from .._model.predictor import Predictor
from .binned import BinnedTerm


def many_level_fields(binned: BinnedTerm, predictor: Predictor) -> dict[str, Any]:
    """Return the curve of a feature of many levels, by the names in ``Effect``.

    ``values`` and ``std_error`` are (n_outputs, n_levels). With them come
    ``reference_levels``, ``n_lone_rows`` and, if the feature can be missing,
    ``missing_effect`` and ``missing_std``: (n_outputs,).
    """
    data, (grid,), (axis,) = binned.data, binned.plan.grids, binned.axes
    references = draw_references(binned.grid_weights, binned.plan.seed)
    donors = grid.pool(axis, binned.observed).sources[references]

    def contrasts(rows: Array) -> Array:
        """Return the rows' response less its mean at the references."""
        at_references = sum(
            predictor.mix([grid.feature], rows, np.full(len(rows), donor))
            for donor in donors
        )
        found = predictor.baseline[:, rows] - at_references / len(donors)
        # So that a column which the model never reads gets exactly zero.
        return np.where(np.abs(found) > predictor.rounding[:, rows], found, 0)

    used = np.arange(data.n_rows) if binned.used is None else binned.used
    levels = binned.used_axes[0].index
    means, variances = level_means(
        contrasts(used), levels, axis.size, binned.used_weights
    )
    origin = binned.origin / binned.origin.sum()
    # Each mean is also a part of the level that is subtracted from it.
    variances = variances * (1 - 2 * origin) + (variances @ origin**2)[:, None]
    fields = {
        "values": centre(means, origin),
        "std_error": np.sqrt(variances.clip(0)),
        "reference_levels": grid.labels[references],
        "n_lone_rows": int(np.count_nonzero(axis.mass(None) == 1)),
    }
    if (missing := data.column(grid.feature).missing) is not None:
        rows = np.flatnonzero(missing)
        found, weights = contrasts(rows), pick(data.weights, rows)
        fields["missing_effect"] = mean(found, weights) - means @ origin
        fields["missing_std"] = np.sqrt(variance(found, weights))
    return fields
