"""The effects of the difference between two models, from each model's own.

An effect is linear in the predictions. So on one grid the effect of a difference is the
difference of the effects, and each model may get its own in the quickest way.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.scores import surrogate_r2
from .._core.stats import Array, mean, variance
from .._data.dataset import Dataset
from .._results.effect import MISSING_PARTS, Effect, effect_at, without_comparisons
from .._results.effects import Effects

_LINEAR = ("values", "row_mean", "missing_effect", *MISSING_PARTS)
# What rests on each row's own local effects, and so does not follow from two means.
_BY_ROW = ("std_error", "local_std", "share_rising", "share_falling", "missing_std")


def difference_effects(
    old: Effects, new: Effects, data: Dataset, difference: Array
) -> Effects:
    """Return the effects of ``new`` less ``old``, which have the same terms and grids.

    ``difference`` is that of the responses on ``data``: (n_outputs, n_rows).
    """
    index = {feature: i for i, feature in enumerate(data.schema.features)}

    def at_rows(key: object, effect: Effect, outputs: slice = slice(None)) -> Array:
        columns = [data.column(index[feature]) for feature in new._features[key]]
        return effect_at(effect, columns, outputs)

    terms = {}
    for key in new:
        effect = _subtract(old[key], new[key])
        importance = np.sqrt(variance(at_rows(key, effect), data.weights))
        terms[key] = replace(effect, importance=importance)
    # One term under two spellings counts once.
    distinct = {frozenset(new._features[key]): key for key in new}
    keys = list(distinct.values())

    def row_effect(term: int, output: int) -> Array:
        effect = terms[keys[term]]
        values = at_rows(keys[term], effect, slice(output, output + 1))[0]
        return values - effect.row_mean[output]

    importances = np.reshape([terms[k].importance for k in keys], (-1, len(difference)))
    r2, cumulative = surrogate_r2(difference, data.weights, importances, row_effect)
    cumulative_of = dict(zip(distinct, cumulative, strict=True))
    return replace(
        new,
        _terms=terms,
        mean_prediction=mean(difference, data.weights),
        r2=r2,
        cumulative_r2={k: cumulative_of[frozenset(new._features[k])] for k in new},
        # A difference is no probability, and has no link to undo. The other class's is
        # its negative, except in logarithms.
        response_method="predict",
        link=None,
        classes=None if new.link == "log" and len(difference) == 1 else new.classes,
        _response_name=f"change in {new._bare_scale}",
    )


def _subtract(old: Effect, new: Effect) -> Effect:
    """Return ``new`` less ``old``, but still with the importance of ``new``."""
    if not np.array_equal(old.counts, new.counts):
        raise ValueError(f"The two effects of {new.name!r} are of different rows.")
    rounding = old.rounding + new.rounding

    def change(name: str) -> Array | None:
        if getattr(new, name) is None:
            return None
        values = getattr(new, name) - getattr(old, name)
        # Two models that agree must not show a curve of their rounding.
        size = np.abs(values).reshape(len(values), -1).max(axis=1, initial=0)
        return (values.T * (size > rounding)).T + 0.0

    fields: dict[str, Any] = dict.fromkeys(_BY_ROW)
    fields |= {name: change(name) for name in _LINEAR}
    return replace(
        without_comparisons(new),
        **fields,
        rounding=rounding,
        _rests=(),
        _joint_rests=(),
        method=new.method if new.method == old.method else "brute",
    )
