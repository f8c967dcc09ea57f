"""The rule that effects stay close to stored ones, for a test suite."""

from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from .._ale.derived import missing_curve, on_common_ground
from .._ale.effect import Effect, is_unused
from .._ale.effects import Effects
from .._base.numbers import distinct_numbers, exact_value, number
from .._base.stats import Array
from .._data.column import match_levels
from .._stored.json_format import load_json

__tracebackhide__ = True  # so that pytest points at the caller's test

_LISTED = 10  # of a failure's lines, the largest gaps first
_SUMMED = 1e-13  # of a value: the rounding of one that a huge prediction has made large

Gap = tuple[float, str]  # its size, which is infinite if it has none, and its line
Compare = Callable[..., Iterator[Gap]]  # `_largest_gap`, given its first two arguments


def assert_effects_close(
    effects: Effects, baseline: Effects | str | PathLike[str], *, tolerance: float
) -> None:
    """Check that effects are close to stored ones: in level, curves and missing values.

    The two need the same scale, outputs, terms and levels, and missing values in the
    same columns. Curves are compared at the points of both grids, over the range that
    both cover. Compute both on the same rows, or the rows' differences count too.

    Read more in the :ref:`User Guide <rules>`.

    Parameters
    ----------
    effects : Effects
        The effects of the model under test.
    baseline : Effects, str or path-like
        The accepted effects, or what their ``to_json`` wrote.
    tolerance : float
        The largest difference allowed in the mean response, at any point of an
        effect, and in the effect of a missing value. At 0, rounding is allowed.

    Raises
    ------
    AssertionError
        With the largest gap of each term that fails.

    See Also
    --------
    sklearn_ale.compare_models : Find out what changed, and for whom.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import accumulated_local_effects
    >>> from sklearn_ale.testing import assert_effects_close
    >>> X = np.arange(5.0)[:, None]
    >>> stored = accumulated_local_effects(lambda X: 2 * X, X).to_json()
    >>> effects = accumulated_local_effects(lambda X: 2 * X + 50, X)
    >>> assert_effects_close(effects, stored, tolerance=0.1)
    Traceback (most recent call last):
    AssertionError: The effects are not close to the baseline (tolerance=0.1).
    Terms that fail: 0 / 1
      The mean response differs by 50: 54, against 4 stored
    """
    check_tolerance(tolerance)
    stored = load_json(baseline) if isinstance(baseline, str | PathLike) else baseline
    for name, result in (("effects", effects), ("baseline", stored)):
        if not isinstance(result, Effects):
            raise TypeError(
                f"{name} must be a result of accumulated_local_effects; got "
                f"{type(result).__name__}."
            )
    if message := _describe_gaps(effects, stored, tolerance):
        raise AssertionError(message)


def check_tolerance(tolerance: Any) -> None:
    if not (isinstance(tolerance, Real) and float(tolerance) >= 0):
        raise ValueError(f"tolerance must be a number from 0; got {tolerance!r}.")


def _describe_gaps(effects: Effects, baseline: Effects, tolerance: float) -> str | None:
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
    compare = partial(_largest_gap, effects.output_names, tolerance or rounding)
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


def _largest_gap(
    names: list[Any],
    slack: Array | float,
    what: str,
    own: Array,
    stored: Array,
    places: list[list[str]] | None = None,
) -> Iterator[Gap]:
    """Yield the largest gap between two arrays, if it is beyond its output's slack.

    Both have the outputs, of these ``names``, on their first axis. ``places`` names the
    points of each further one.
    """
    sizes = np.abs(own - stored)
    is_beyond = ~(slack + _SUMMED * np.abs(stored.T) >= sizes.T).T  # as a NaN is
    if not is_beyond.any():
        return
    sizes = np.where(is_beyond, np.nan_to_num(sizes, nan=np.inf), 0)
    worst = output, *point = np.unravel_index(sizes.argmax(), sizes.shape)
    if len(names) > 1:
        what += f", for {names[output]!r},"
    now, before = distinct_numbers([own[worst], stored[worst]], 6)
    line = f"{what} differs by {number(sizes.max())}: {now}, against {before} stored"
    if places:
        at = ", ".join(axis[i] for axis, i in zip(places, point, strict=True))
        n_points = np.count_nonzero(is_beyond.any(axis=0))
        line += f", at {at} ({n_points} / {is_beyond[0].size} points fail)"
    yield float(sizes.max()), line


def _term_gaps(own: Effect, stored: Effect, compare: Compare) -> Iterator[Gap]:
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
    what: str, own: Effect, stored: Effect, compare: Compare
) -> Iterator[Gap]:
    """Yield the largest gap at the points that both cover, and any lone levels."""
    if (ground := on_common_ground([own, stored])) is None:
        if own.n_samples or stored.n_samples:
            line = f"{what} has no values in common, or is of another kind or view"
            yield np.inf, line
        return
    axes, values, is_shared = ground
    grids = [axis.points for axis in axes]
    places = [
        [exact_value(point, zone) for point in grid]
        for zone, grid in zip(own.time_zones, grids, strict=True)
    ]
    yield from compare(what, values[0] * is_shared, values[1] * is_shared, places)
    for axis in np.flatnonzero(own.is_categorical):
        found = [match_levels(grids[axis], e.grid_values[axis]) for e in (own, stored)]
        if len(lone := np.flatnonzero(np.min(found, axis=0) < 0)):
            levels = ", ".join(places[axis][i] for i in lone[:_LISTED])
            yield np.inf, f"{what} has levels in only one of the two: {levels}"
