"""Where two results' effects are further apart than a tolerance, in words."""

from collections.abc import Iterator

import numpy as np

from .._core.stats import Array
from .._data.column import match_levels
from .._results.derived import _axes, _common_grid, _on_grids
from .._results.effect import Effect
from .._results.effects import Effects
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
    slack = tolerance + np.max(
        [0 * effects.mean_prediction, *(e.rounding for e in both)], 0
    )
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


def on_common_ground(
    effects: list[Effect],
) -> tuple[tuple[Array, ...], list[Array], Array] | None:
    """Return one term's effects on the union of their grids; None if they share none.

    The three are those grids, each effect's values on them (n_outputs, *grid shape),
    and a mask of the points at which all have rows, (1, *grid shape).
    """
    if not all(e.n_samples for e in effects) or len(set(map(_axes, effects))) > 1:
        return None
    grids = tuple(_common_grid(effects, i) for i in range(len(effects[0].features)))
    values, covered = zip(*(_on_grids(e, grids) for e in effects), strict=True)
    is_shared = np.all(covered, axis=0)
    return (grids, list(values), is_shared) if is_shared.any() else None


def _term_gaps(own: Effect, stored: Effect, compare: _Comparer) -> Iterator[Gap]:
    """Yield what differs in one term: its curve, its levels and its missing values."""
    label = repr(own.label)
    if (ground := on_common_ground([own, stored])) is not None:
        grids, values, is_shared = ground
        places = [
            [write_value(point, zone) for point in grid]
            for grid, zone in zip(grids, own.time_zones, strict=True)
        ]
        yield from compare(label, values[0] * is_shared, values[1] * is_shared, places)
        for axis in np.flatnonzero(own.is_categorical):
            found = [
                match_levels(grids[axis], e.grid_values[axis]) for e in (own, stored)
            ]
            if len(lone := np.flatnonzero(np.min(found, axis=0) < 0)):
                levels = ", ".join(places[axis][i] for i in lone[:_LISTED])
                yield np.inf, f"{label} has levels in only one of the two: {levels}"
    elif own.n_samples or stored.n_samples:
        yield np.inf, f"{label} has no values in common, or is of another kind or view"
    if own.missing_effect is not None and stored.missing_effect is not None:
        what = f"{label}, where it is missing,"
        yield from compare(what, own.missing_effect, stored.missing_effect)
    elif own.missing_effect is not stored.missing_effect:
        yield np.inf, f"{label} has missing values in only one of the two"
