"""Segments: the rules under which a per-row number is unusual."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._base.stats import Array
from .._base.view_types import View
from .._data.containers import as_table, make_frame
from .._data.features import Layout
from .._results.base import Stored
from .._results.tables import Columns, Printed, as_frame, format_cell, stack
from .conditions import Condition, meet_rule, write_rule

_SHOWN = ["rule", "share", "mean", "mean_elsewhere", "p_value"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Segment(Stored):
    """Rows whose mean value differs from that of the others.

    All figures but ``share`` come from the half of the rows that the search did not
    see, so choosing the rule has not inflated them.

    Attributes
    ----------
    rule : str
        The rows in words, such as ``"age > 50 and sex is Female"``.
    features : tuple of str
        The names of the features in the rule.
    share : float
        The rule's share of all rows, by weight.
    mean, mean_elsewhere : float
        The mean value of its rows, and of the others.
    std_error : float
        The standard error of ``mean``.
    p_value : float
        The chance of so large a difference if the two means were equal, corrected for
        the number of rules that were tested.
    n_samples : int
        The number of rows behind ``mean``.

    See Also
    --------
    find_segments : The function that finds them.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import find_segments
    >>> X = np.random.default_rng(0).integers(0, 10, size=(1000, 2))
    >>> (segment,) = find_segments(X, 3.0 * (X[:, 1] > 7))
    >>> segment.rule, round(segment.mean, 6), segment.mean_elsewhere
    ('x1 > 7', 3.0, 0.0)
    >>> segment.mask([[5, 9], [5, 2]])
    array([ True, False])
    """

    share: float
    mean: float
    mean_elsewhere: float
    std_error: float
    p_value: float
    n_samples: int
    _conditions: tuple[Condition, ...]
    _layout: Layout

    @property
    def rule(self) -> str:
        """The rows in words."""
        return self.describe()

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the features in the rule."""
        return tuple(condition.feature.name for condition in self._conditions)

    def describe(self, labels: Mapping[Any, str] | None = None) -> str:
        """Write the rule with other words for the columns.

        Parameters
        ----------
        labels : dict, default=None
            Maps a column, by name or position, to the text to show.

        Returns
        -------
        rule : str
            The rows in words.
        """
        return write_rule(self._conditions, labels or {})

    def mask(self, X: Any) -> Array:
        """Find the rows that meet the rule.

        A missing value meets it only where the rule says so, and a level that was not
        seen only where the rule lists the levels that it leaves out.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns that the segment was found on.

        Returns
        -------
        inside : ndarray of bool, of shape (n_samples,)
            Whether each row is in the segment.
        """
        return meet_rule(self._conditions, self._layout, as_table(X))

    def __repr__(self) -> str:
        return (
            f"Segment({self.rule!r}: {self.share:.1%} of the rows, mean "
            f"{format_cell(self.mean)} against {format_cell(self.mean_elsewhere)})"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Segments(Stored, Printed, Sequence[Segment]):
    """A read-only sequence of :class:`Segment`, strongest first.

    It is empty if none was confirmed. Segments may overlap. It holds numbers and
    rules, never the rows, and pickles.

    Attributes
    ----------
    n_tested : int
        The number of rules that the search put forward, confirmed or not.
    n_samples : int
        The number of rows on which they were tested.
    n_groups : int or None
        The number of those rows' groups, if ``groups`` was given.
    level : float
        The largest ``p_value`` that counted as confirmed.
    views : tuple of views
        The views under which the rules were sought.

    See Also
    --------
    find_segments : The function that returns it.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import find_segments
    >>> rng = np.random.default_rng(0)
    >>> find_segments(rng.normal(size=(1000, 3)), rng.normal(size=1000))
    No segment was confirmed on the 500 rows that the search did not see
    """

    _segments: tuple[Segment, ...]
    n_tested: int
    n_samples: int
    n_groups: int | None
    level: float
    views: tuple[View, ...]
    identifiers: tuple[str, ...] = ()
    _library: str

    def __getitem__(self, index: Any) -> Any:
        return self._segments[index]

    def __len__(self) -> int:
        return len(self._segments)

    def summary(self) -> Any:
        """Tabulate the segments, strongest first.

        Returns
        -------
        frame : dataframe
            A row for each ``rule``, with its ``share``, ``mean``, ``mean_elsewhere``
            and ``p_value``, in the library of ``X`` (pandas for an array).
        """
        return make_frame(self._shown(), self._library)

    def to_frame(self) -> Any:
        """Return all of the segments' figures.

        Returns
        -------
        frame : dataframe
            The columns of :meth:`summary`, with ``std_error`` and ``n_samples``.
        """
        table = self._table([*_SHOWN, "std_error", "n_samples"])
        return as_frame(table, self._library)

    def _title(self) -> str:
        """Return the printed title: how many segments, and on how many rows."""
        subject = {0: "No segment was", 1: "1 segment was"}.get(
            len(self), f"{len(self)} segments were"
        )
        groups = "" if self.n_groups is None else f", in {self.n_groups:,} groups,"
        rows = "one row" if self.n_samples == 1 else f"{self.n_samples:,} rows"
        return f"{subject} confirmed on the {rows}{groups} that the search did not see"

    def _shown(self) -> Columns:
        return self._table(_SHOWN)

    def _table(self, names: list[str]) -> Columns:
        return stack([{name: getattr(s, name) for name in names} for s in self], names)
