"""Noticing main effects that are larger than the model, because they cancel."""

from collections.abc import Callable, Sequence

import numpy as np

from .._core.stats import Array, mean
from .._data.dataset import Dataset
from .._data.features import DATE_TRENDS
from .._data.terms import Term
from .._results.effect import Effect, pooled_importance
from .._view_types import OneHot, Related

_MAX_IMPORTANCE = 1.25  # in standard deviations of the response
# The share of an effect's variance that another must take back to be named as its cause
_MIN_OFFSET = 0.1
_PLAIN = ("column", *DATE_TRENDS)  # the kinds that ``Related`` could replace
_MAX_WARNINGS = 3  # of one call; a spectrum's hundred columns need not each have one


def cancelling_warnings(
    data: Dataset,
    entries: Sequence[tuple[Term, Effect]],
    deviation: float,
    row_effect: Callable[[int, int], Array],
) -> list[str]:
    """Return a warning for each main effect that outgrows the response.

    Of a view's features, only a time's week can get one. ``deviation`` is the
    response's standard deviation. ``row_effect(entry, output)`` is an entry's effect at
    the rows, less its mean: (n_rows,).
    """
    sizes = {
        i: pooled_importance(effect) / deviation
        for i, (term, effect) in enumerate(entries)
        if len(term.features) == 1 and deviation > 0
    }
    large = [
        i
        for i in sorted(sizes, key=sizes.__getitem__, reverse=True)
        if sizes[i] > _MAX_IMPORTANCE and entries[i][1].meanings[0].kind in _PLAIN
    ]
    messages: list[str] = []
    named = set()
    for i in large:
        if i in named:
            continue
        if len(messages) == _MAX_WARNINGS:
            rest = [entries[j][1].name for j in large if j not in named]
            messages[-1] += f" The effects of {rest} are too large as well."
            break
        effect = entries[i][1]
        own = np.array([row_effect(i, k) for k in range(len(effect.values))])
        offsets = {
            j: -sum(
                mean(row * row_effect(j, k), data.weights) for k, row in enumerate(own)
            )
            for j in sizes
            if j != i
        }
        other = max(offsets, key=offsets.__getitem__, default=None)
        cause = (
            "No requested feature offsets it. If other columns move with it, pass "
            "views='auto'. If not, its grid may be too coarse, or its steps drift."
        )
        if (
            other is not None
            and offsets[other] > _MIN_OFFSET * pooled_importance(effect) ** 2
        ):
            pair = sorted(entries[j][0].features[0] for j in (i, other))
            cause = (
                f"Over the rows, the effect of {entries[other][1].name!r} offsets it. "
                + _remedy(data, *pair)
            )
            named.add(other)
        named.add(i)
        messages.append(
            f"The effect of {effect.name!r} is {sizes[i]:.1f} times the standard "
            f"deviation of the model's response, so do not read it alone. {cause}"
        )
    return messages


def _remedy(data: Dataset, first: int, second: int) -> str:
    """Return a sentence that names the view which would join two features."""
    pair = (first, second)
    features = [data.schema.features[feature] for feature in pair]
    keys = [feature.key for feature in features]
    if all(feature.meaning.kind in DATE_TRENDS for feature in features):
        return f"Pass views=[{Related(keys[0], keys[1:])}] in place of their DateParts."
    if any(len(f.positions) > 1 or f.view_meaning for f in features):
        return "Explain their columns together, in one view."
    labels = [data.column(feature).labels() for feature in pair]
    if all(
        values.dtype.kind in "biuf" and np.isin(values, (0, 1)).all()
        for values in labels
    ):
        if not np.logical_and(*labels).any():
            group = OneHot("name", keys)
            return f"If they are one-hot, pass views=[{group}] with all such columns."
    elif not any(map(data.n_levels, pair)):
        return f"Pass views=[{Related(keys[0], keys[1:])}], or views='auto'."
    lead, follower = (
        keys if data.n_levels(first) >= data.n_levels(second) else keys[::-1]
    )
    view = Related(lead, [follower], scale="exact")
    return f"If one determines the other, pass a view such as views=[{view}]."
