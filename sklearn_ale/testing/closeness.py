"""Where two results' effects are further apart than a tolerance, in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._ale.derived import missing_curve, on_common_ground
from .._ale.effect import Effect, is_unused
from .._ale.effects import Effects
from .._base.stats import Array
from .._data.column import match_levels
from .row_rules import distinct_numbers, write_value

_LISTED = 10  # of a failure's lines, the largest gaps first

Gap = tuple[float, str]  # its size, which is infinite if it has none, and its line


def describe_gaps(effects: Effects, baseline: Effects, tolerance: float) -> str | None:
    """Return a failure's message, or ``None`` if the results are within tolerance."""
    title = f"The effects are not close to the baseline (tolerance={tolerance:g})."
    kinds = [f"{e.scale} of {e.output_names}" for e in (effects, baseline)]
    if kinds[0] != kinds[1]:
        return f"{title}\nThey are of the {kinds[0]}, and it is of the {kinds[1]}."
    own, stored = (
        {name: result[term] for term, name in result.term_names().items()}
        for result in (effects, baseline)
    )
    both = [*own.values(), *stored.values()]
    rounding = np.max([0 * effects.mean_prediction, *(e.rounding for e in both)], 0)
    # One huge prediction makes the bound on rounding huge, so it widens no tolerance.
    slack = np.maximum(tolerance, rounding * (tolerance == 0))
    compare = _Comparer(effects.output_names, slack)
    gaps = [
        *compare("The mean response", effects.mean_prediction, baseline.mean_prediction)
    ]
    n_failed = 0
    for name, effect in (own | stored).items():
        found: list[Gap] = [(np.inf, f"{effect.label!r} is in only one of the two")]
        if name in own and name in stored:
            found = list(_term_gaps(own[name], stored[name], compare))
        gaps, n_failed = gaps + found, n_failed + bool(found)
    if not gaps:
        return None
    lines = [line for _, line in sorted(gaps, key=lambda gap: -gap[0])]
    if (n_more := len(lines) - _LISTED) > 0:
        lines[_LISTED:] = [f"... and {n_more} more"]
    count = f"Terms that fail: {n_failed} / {len(own | stored)}"
    return "\n".join([title, count, *(f"  {line}" for line in lines)])


class _Comparer:
    """Words the largest gap between two arrays, if it is beyond each output's slack."""

    def __init__(self, names: list[object], slack: Array) -> None:
        self.names, self.slack = names, slack

    def __call__(
        self,
        what: str,
        own: Array,
        stored: Array,
        places: list[list[str]] | None = None,
    ) -> Iterator[Gap]:
        """Yield at most one gap. ``places`` names the points of each grid."""
        sizes = np.abs(own - stored)
        is_beyond = ~(self.slack >= sizes.T).T  # as a NaN is
        if not is_beyond.any():
            return
        sizes = np.where(is_beyond, np.nan_to_num(sizes, nan=np.inf), 0)
        worst = output, *point = np.unravel_index(sizes.argmax(), sizes.shape)
        if len(self.names) > 1:
            what += f", for {self.names[output]!r},"
        now, before = distinct_numbers(np.array([own[worst], stored[worst]]))
        line = f"{what} differs by {sizes.max():.4g}: {now}, against {before} stored"
        if places:
            at = ", ".join(axis[i] for axis, i in zip(places, point, strict=True))
            n_points = np.count_nonzero(is_beyond.any(axis=0))
            line += f", at {at} ({n_points} / {is_beyond[0].size} points fail)"
        yield float(sizes.max()), line


def _term_gaps(own: Effect, stored: Effect, compare: _Comparer) -> Iterator[Gap]:
    """Yield what differs in one term: its values, its levels and its missing values."""
    label = repr(own.label)
    if is_unused(own) or is_unused(stored):  # which is zero at any level
        ours, theirs = (np.abs(effect.values).max(axis=1) for effect in (own, stored))
        yield from compare(f"{label}, which one of the two does not use,", ours, theirs)
    else:
        yield from _grid_gaps(label, own, stored, compare)
    # The words for each place where something is missing, and both effects there.
    parts: dict[str, list[Any]] = {"it is": [e.missing_effect for e in (own, stored)]}
    if len(own.features) == 2:
        parts = {"both are": [e.both_missing for e in (own, stored)]}
        for axis, name in enumerate(own.features):
            parts[f"{name} is"] = [missing_curve(e, axis) for e in (own, stored)]
    for where, (now, before) in parts.items():
        what = f"{label}, where {where} missing,"
        if (now is None) != (before is None):
            yield np.inf, f"{what} has an effect in only one of the two"
        elif isinstance(now, Effect):
            yield from _grid_gaps(what, now, before, compare)
        elif now is not None:
            yield from compare(what, now, before)


def _grid_gaps(
    what: str, own: Effect, stored: Effect, compare: _Comparer
) -> Iterator[Gap]:
    """Yield the largest gap at the points that both cover, and any lone levels."""
    if (ground := on_common_ground([own, stored])) is None:
        if own.n_samples or stored.n_samples:
            yield (
                np.inf,
                f"{what} has no values in common, or is of another kind or view",
            )
        return
    grids, values, is_shared = ground
    places = [
        [write_value(point, zone) for point in grid]
        for zone, grid in zip(own.time_zones, grids, strict=True)
    ]
    yield from compare(what, values[0] * is_shared, values[1] * is_shared, places)
    for axis in np.flatnonzero(own.is_categorical):
        found = [match_levels(grids[axis], e.grid_values[axis]) for e in (own, stored)]
        if len(lone := np.flatnonzero(np.min(found, axis=0) < 0)):
            levels = ", ".join(places[axis][i] for i in lone[:_LISTED])
            yield np.inf, f"{what} has levels in only one of the two: {levels}"
