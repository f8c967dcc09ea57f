"""The ``by`` argument: a column as a few labelled groups of rows."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._core.grid import Distribution
from .._core.stats import Array, Weights, pick, totals
from .column import Column

MAX_GROUPS = 10  # more cannot be told apart in a plot
_N_RANGES = 4  # of a numeric column with more values than that


def group_rows(
    column: Column, weights: Weights, name: str
) -> tuple[dict[Any, Array], str | None]:
    """Return each group's rows by label and, if values were merged, how."""
    levels = column.as_categorical()
    assert levels.levels is not None
    codes, n_levels = levels.values, len(levels.levels)
    if column.absence is not None:
        codes = np.where(column.absence > 0, n_levels, codes)
    mass = totals(codes, n_levels + 1, weights)
    room = MAX_GROUPS - bool(mass[-1])
    is_time = levels.levels.dtype.kind in "mM"
    labels = list(map(str, levels.levels)) if is_time else levels.levels.tolist()
    note = None
    if (n_present := np.count_nonzero(mass[:-1])) <= room:
        group_of = np.arange(n_levels)
    elif column.levels is None:
        rows = None if column.observed is None else np.flatnonzero(column.observed)
        group_of, labels = _ranges(levels, rows, pick(weights, rows), mass[:-1] > 0)
        note = (
            f"{name} has {n_present:,} values, which were binned into "
            f"{len(labels)} ranges"
        )
    else:
        group_of, labels = _pool_rarest(labels, mass[:-1], room - 1)
        note = f"The {n_present - room + 1:,} rarest levels of {name} were pooled"
    codes = np.append(group_of, len(labels))[codes]
    present = np.flatnonzero(np.bincount(codes, weights))
    labels.append("missing value")
    keys = _distinct_keys([labels[code] for code in present])
    rows_of = (np.flatnonzero(codes == code) for code in present)
    return dict(zip(keys, rows_of, strict=True)), note


def _distinct_keys(labels: list[Any]) -> list[Any]:
    """Return the labels, with brackets round each that equals an earlier one.

    As keys of a dict, 1 and True would be one group, and so would the rows that lack
    a value and those that hold the text "missing value".
    """
    keys: dict[Any, None] = {}
    for i, label in enumerate(labels):
        if label in keys:
            while label in keys or label in labels[i + 1 :]:
                label = f"({label})"
        keys[label] = None
    return list(keys)


def _ranges(
    column: Column, rows: Array | None, weights: Weights, present: Array
) -> tuple[Array, list[Any]]:
    """Return each value's range among the quartiles, and the ranges' labels.

    The first is (n_values,), over the sorted distinct values that are the column's
    levels. A label names the two ends that ``present`` values reach.
    """
    assert column.levels is not None
    codes = column.numbers(rows)
    if weights is not None:
        codes, weights = codes[weights > 0], weights[weights > 0]
    distribution = Distribution(codes, weights)
    cuts = np.unique(distribution.quantiles(np.arange(1, _N_RANGES) / _N_RANGES))
    known = np.flatnonzero(present)
    if len(cuts) < _N_RANGES - 1 or cuts[-1] == known[-1]:
        cuts = _cuts_around_ties(distribution)
    cuts = cuts[cuts < known[-1]]
    bounds = [0, *np.searchsorted(known, cuts, side="right"), len(known)]
    ends = np.array([(known[a], known[b - 1]) for a, b in pairwise(bounds)])
    texts = dict(
        zip(ends.flat, _distinct_texts(column.levels[ends.ravel()]), strict=True)
    )
    labels = [texts[a] if a == b else f"{texts[a]} to {texts[b]}" for a, b in ends]
    if column.time_zone:
        labels = [f"{label} UTC" for label in labels]
    return np.searchsorted(cuts, np.arange(len(present))), labels


def _cuts_around_ties(distribution: Distribution) -> Array:
    """Return cuts that set the commonest value apart, and halve the other rows."""
    mass = np.diff(distribution.cumulative, prepend=0).astype(float)
    heaviest = int(np.argmax(mass))
    mass[heaviest] = 0
    median = np.searchsorted(np.cumsum(mass), mass.sum() / 2)
    return np.unique(distribution.values[[max(heaviest - 1, 0), heaviest, median]])


def _distinct_texts(values: Array) -> list[str]:
    """Return values as the shortest texts that keep different ones apart."""
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, unit="auto").tolist()
    if values.dtype.kind == "m":
        texts = [
            str(span).removesuffix(", 0:00:00")
            for span in values.astype("m8[us]").tolist()
        ]
        if len(set(texts)) == len(set(values)):
            return texts
    if values.dtype.kind == "f":
        for digits in range(3, 17):
            texts = [f"{float(f'{value:.{digits}g}'):.16g}" for value in values]
            if len(set(texts)) == len(set(values)):
                return texts
    return list(map(str, values))


def _pool_rarest(
    labels: list[Any], mass: Array, n_kept: int
) -> tuple[Array, list[Any]]:
    """Return each level's group, (n_levels,), and the groups' labels.

    The ``n_kept`` heaviest levels have a group each, and all others share the last.
    """
    kept = np.sort(np.argsort(-mass, kind="stable")[:n_kept])
    group_of = np.full(len(mass), n_kept)
    group_of[kept] = np.arange(n_kept)
    pooled = f"other ({np.count_nonzero(mass) - n_kept:,} levels)"
    return group_of, [*(labels[i] for i in kept), pooled]
