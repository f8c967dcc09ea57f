"""The rule that effects stay close to stored ones, for a test suite."""

from collections.abc import Sequence
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from .._ale.derived import on_common_ground
from .._ale.effect import Effect, EffectAxis, is_unused
from .._ale.effects import Effects
from .._base.numbers import distinct_numbers, exact_value, number
from .._base.stats import Array
from .._data.column import match_levels
from .._stored.json_format import load_json

__tracebackhide__ = True  # so that pytest points at the caller's test

_LISTED = 10  # of a failure's lines, the largest gaps first
_SUMMED = 1e-13  # of a value: the rounding of one that a huge prediction has made large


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
    for argument, result in (("effects", effects), ("baseline", stored)):
        if not isinstance(result, Effects):
            raise TypeError(
                f"{argument} must be a result of accumulated_local_effects; got "
                f"{type(result).__name__}."
            )
    title = f"The effects are not close to the baseline (tolerance={tolerance:g})."
    now, before = (f"{e.scale} of {e.output_names}" for e in (effects, stored))
    if now != before:
        raise AssertionError(f"{title}\nThey are of the {now}, and it of the {before}.")
    ours, theirs = (
        {name: result[term] for term, name in result.term_names().items()}
        for result in (effects, stored)
    )
    roundings = [effect.rounding for effect in (*ours.values(), *theirs.values())]
    rounding = np.max([0 * effects.mean_prediction, *roundings], axis=0)
    gaps, n_failed = _Gaps(effects.output_names, tolerance or rounding), 0
    gaps.compare("The mean response", effects.mean_prediction, stored.mean_prediction)
    for name, effect in (ours | theirs).items():
        n_before = len(gaps.found)
        if name in ours and name in theirs:
            gaps.compare_terms(ours[name], theirs[name])
        else:
            gaps.add(f"{effect.label!r} is in only one of the two")
        n_failed += len(gaps.found) > n_before
    if lines := [line for _, line in sorted(gaps.found, key=lambda gap: -gap[0])]:
        if (n_more := len(lines) - _LISTED) > 0:
            lines[_LISTED:] = [f"... and {n_more} more"]
        count = f"{title}\nTerms that fail: {n_failed} / {len(ours | theirs)}"
        raise AssertionError("\n  ".join([count, *lines]))


def check_tolerance(tolerance: Any) -> None:
    if not (isinstance(tolerance, Real) and float(tolerance) >= 0):
        raise ValueError(f"tolerance must be a number from 0; got {tolerance!r}.")


class _Gaps:
    """Gathers what differs between two results, by more than each output's slack."""

    def __init__(self, output_names: list[Any], slack: Array | float) -> None:
        self.output_names, self.slack = output_names, slack
        self.found: list[tuple[float, str]] = []  # each gap's size, and its line

    def add(self, line: str, size: float = np.inf) -> None:
        self.found.append((size, line))

    def compare(
        self, what: str, own: Array, stored: Array, axes: Sequence[EffectAxis] = ()
    ) -> None:
        """Add the largest gap between two arrays, if it is beyond the slack.

        Both have the outputs first, and then the positions on any ``axes``.
        """
        sizes = np.abs(own - stored)
        is_beyond = ~(self.slack + _SUMMED * np.abs(stored.T) >= sizes.T).T  # as NaN is
        if not is_beyond.any():
            return
        sizes = np.where(is_beyond, np.nan_to_num(sizes, nan=np.inf), 0)
        worst = output, *point = np.unravel_index(sizes.argmax(), sizes.shape)
        if len(self.output_names) > 1:
            what += f", for {self.output_names[output]!r},"
        now, before = distinct_numbers([own[worst], stored[worst]], 6)
        what += f" differs by {number(sizes.max())}: {now}, against {before} stored"
        if axes:
            at = ", ".join(map(_point_text, axes, point))
            n_points = np.count_nonzero(is_beyond.any(axis=0))
            what += f", at {at} ({n_points} / {is_beyond[0].size} points fail)"
        self.add(what, sizes.max())

    def compare_terms(self, own: Effect, stored: Effect) -> None:
        """Add what differs in one term: its missing values, its values and levels."""
        label, both = repr(own.label), (own, stored)
        extra = [np.subtract(e._values.shape, e.values.shape)[1:] for e in both]
        for name in np.compress(extra[0] != extra[1], own.features):
            self.add(f"{label} has missing values of {name} in only one of the two")
        if any(map(is_unused, both)):  # which is zero at any level
            now, before = (np.abs(effect._values).max(axis=1) for effect in both)
            self.compare(f"{label}, which one of the two does not use,", now, before)
        elif (ground := on_common_ground(both)) is not None:
            axes, (now, before), is_shared = ground
            self.compare(label, now * is_shared, before * is_shared, axes)
            for i in np.flatnonzero(own.is_categorical):
                found = [match_levels(axes[i].points, e.grid_values[i]) for e in both]
                lone = np.flatnonzero(np.min(found, axis=0) < 0)[:_LISTED]
                if levels := ", ".join(_point_text(axes[i], level) for level in lone):
                    self.add(f"{label} has levels in only one of the two: {levels}")
        elif own.n_samples or stored.n_samples:
            self.add(f"{label} has no values in common, or is of another kind or view")


def _point_text(axis: EffectAxis, position: Any) -> str:
    """Return the point at a position of an axis, of which the last may be missing."""
    if position == len(axis.points):
        return "a missing value"
    return exact_value(axis.points[position], axis.time_zone)
