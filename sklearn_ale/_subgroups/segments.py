"""Segments: the rules under which a per-row number is unusual.

One half of the rows is searched for them, and the other half confirms them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._ale.coarser import without_needless_levels
from .._ale.view_choice import structure_views
from .._base import api
from .._base.checks import draw_seed
from .._base.numbers import counted, number, percent
from .._base.params import CommonParams, call_with
from .._base.stats import Array, mean, pick
from .._base.view_types import View
from .._data.containers import as_table, make_frame, read_groups, read_vector, take_rows
from .._data.dataset import Dataset, read_dataset
from .._data.features import Layout
from .._data.row_sample import number_copies, number_inputs, random_half
from .._data.terms import features_of, resolve_columns
from .._results.base import Stored
from .._results.tables import Printed, as_frame, stack
from . import conditions
from .contrasts import Sample, holm
from .segment_search import Rule, SegmentParams, SegmentSearch

_MIN_UNITS = 8  # two on each side of a rule, in each half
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
    _conditions: conditions.Conditions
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
        return conditions.write_rule(self._conditions, labels or {})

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
        return conditions.meet_rule(self._conditions, self._layout, as_table(X))

    def __repr__(self) -> str:
        means = f"mean {number(self.mean)} against {number(self.mean_elsewhere)}"
        return f"Segment({self.rule!r}: {percent(self.share, 1)} of the rows, {means})"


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

    def plot(self, ax: Any = None, *, labels: Mapping[Any, str] | None = None) -> Any:
        """Draw each segment's mean as a bar, and that of the other rows as a ring.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. ``None`` makes a new figure.
        labels : dict, default=None
            Maps a column, by name or position, to the text to show.

        Returns
        -------
        ax : matplotlib Axes
            The Axes with the bars. Without segments, its title says so.
        """
        from .._plot.comparison import draw_segments  # which needs matplotlib

        return draw_segments(self, ax, labels, "Mean value")

    def _title(self) -> str:
        """Return the printed title: how many segments, and on how many rows."""
        subject = counted(len(self), "segment") if self else "No segment"
        subject += " were" if len(self) > 1 else " was"
        groups = "" if self.n_groups is None else f", in {self.n_groups:,} groups,"
        rows = "one row" if self.n_samples == 1 else f"{self.n_samples:,} rows"
        return f"{subject} confirmed on the {rows}{groups} that the search did not see"

    def _shown(self) -> dict[str, Array]:
        return self._table(_SHOWN)

    def _table(self, names: list[str]) -> dict[str, Array]:
        return stack([{name: getattr(s, name) for name in names} for s in self], names)


def _read_values(values: Any, data: Dataset) -> Array:
    """Return a finite float for each row, and 0 for a row that weighs nothing."""
    if np.shape(values)[1:] == (1,):
        values = take_rows(values, np.arange(np.shape(values)[0]))[:, 0]
    column = read_vector(values, "values", data.n_rows)
    is_flag = column.levels is not None and column.levels.dtype == bool
    if not is_flag and (column.levels is not None or column.values.dtype.kind in "mM"):
        raise ValueError(
            "values must hold numbers or booleans, such as each row's residual, its "
            "loss, or whether its predicted class is wrong."
        )
    numbers = column.labels().astype(float)
    if data.weights is not None:
        numbers[data.weights == 0] = 0
    if n_bad := np.count_nonzero(~np.isfinite(numbers)):
        raise ValueError(
            f"{n_bad} of the values are not finite (missing or infinite). Give such a "
            "row the sample_weight 0 to leave it out."
        )
    return numbers


def compute_segments(
    data: Dataset,
    values: Array,
    seed: int,
    units: Array | None = None,
    features: Sequence[int] = (),
    params: SegmentParams | None = None,
    *,
    is_response: bool = False,
) -> Segments:
    """Return the confirmed segments of ``values``, which has a float for each row.

    ``units`` holds the number of each row's group, and ``features`` are those that a
    rule may name, if not all. ``is_response`` says that the columns determine the
    values. Nothing is predicted, and nothing warns.
    """
    params = params or SegmentParams()
    features = features or range(len(data.schema.features))
    if (rows := data.counted_rows) is not None:
        data, values, units = data.subset(rows), values[rows], pick(units, rows)
    if has_groups := units is not None:
        units = np.unique(units, return_inverse=True)[1]
    else:
        units = number_inputs(data) if is_response else number_copies(data, values)
    # A power of two rounds nothing, and keeps the values' squares in range.
    scale = 2.0 ** (int(np.frexp(np.abs(values).max())[1]) - 1)
    whole = Sample(values / scale, data.weights, units)
    candidates = conditions.read_candidates(data, features)
    unseen = ~random_half(data, seed, units, beside=[values])
    n_units, rules = data.n_rows if units is None else int(units.max()) + 1, []
    if n_units >= _MIN_UNITS:
        rules = SegmentSearch(candidates, whole, ~unseen, params).rules()
    segments = [
        Segment(
            share=float(mean(rule.inside, data.weights)),
            mean=contrast.mean * scale,
            mean_elsewhere=contrast.mean_elsewhere * scale,
            std_error=float(contrast.std_error * scale),
            p_value=float(p_value),
            n_samples=int(np.count_nonzero(rule.inside & unseen)),
            _conditions=_read_rule(rule, data, features),
            _layout=data.schema.layout,
        )
        for rule, contrast, p_value in _confirm(rules, whole, unseen)
        if p_value <= params.level
    ]
    return Segments(
        _segments=tuple(segments),
        n_tested=len(rules),
        n_samples=int(np.count_nonzero(unseen)),
        n_groups=n_units - n_units // 2 if has_groups else None,
        level=float(params.level),
        views=data.schema.views,
        identifiers=data.identifiers,
        _library=data.table.library,
    )


def _confirm(rules: list[Rule], whole: Sample, unseen: Array) -> list[tuple[Any, ...]]:
    """Return each rule, its contrast on the ``unseen`` rows and its corrected p-value.

    The strongest comes first.

    A rule must differ there in the direction that the search found, both as it stands
    and beyond the rules before it, with which it may merely overlap.
    """
    sample, masks = whole.take(unseen), [rule.inside[unseen] for rule in rules]
    contrasts, p_values = [], []
    for i, (rule, mask) in enumerate(zip(rules, masks, strict=True)):
        both = [sample.contrast(mask), sample.beyond(masks[:i]).contrast(mask)]
        agrees = all((contrast.difference > 0) == rule.is_higher for contrast in both)
        p_values.append(max(contrast.p_value for contrast in both) if agrees else 1.0)
        # The gap between the two means is no error of either.
        error = sample.beyond([mask]).contrast(mask).std_error
        contrasts.append(both[0]._replace(std_error=error))
    tested = zip(rules, contrasts, holm(np.array(p_values)), strict=True)
    return sorted(tested, key=lambda found: -abs(found[1].z))


def _read_rule(rule: Rule, data: Dataset, features: Sequence[int]) -> tuple[Any, ...]:
    """Return a rule's cuts as conditions: one for each feature, in their order."""
    found: conditions.Conditions = ()
    everyone = np.ones(data.n_rows, dtype=bool)
    for cut in sorted(rule.cuts, key=lambda cut: features.index(cut.split.feature)):
        _, sides = conditions.read_split(cut.split, everyone, data)
        found = conditions.add_condition(found, sides[cut.is_first])
    # Regions must place every new row somewhere. A segment need not.
    return tuple(map(conditions.as_written, found))


@api.document
def find_segments(
    X: Any,
    values: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    candidates: api.Columns = None,
    max_depth: int = 3,
    min_share: float | None = None,
    max_segments: int = 5,
    level: float = 0.05,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: api.Columns = None,
    views: api.Views = "auto",
    random_state: api.RandomState = 0,
) -> Segments:
    """Find the rules under which a number, such as a model's error, is unusual.

    One random half of the rows is searched for short rules whose mean differs most
    from the other rows', in standard errors. A rule is reported only if the other half
    confirms it, and with the means of that half. No model is called.

    Read more in the :ref:`User Guide <champion>`.

    Parameters
    ----------
    X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
        The columns of which rules are made. They need not be a model's inputs.
    values : array-like of shape (n_samples,)
        A number or a boolean for each row: a residual, a loss, whether a class is
        wrong, or the difference between two models.
    groups : array-like of shape (n_samples,), default=None
        Labels of rows that are not independent, such as one customer's. A group stays
        in one half, and counts as one piece of evidence. Without it, a group is a row
        and its :ref:`copies <copied_rows>`.
    candidates : list of {int, str}, default=None
        The columns that a rule may name. ``None`` means every column.
    max_depth : int, default=3
        The most conditions in a rule. A range with two ends counts as two.
    min_share : float, default=None
        The share of all rows, by weight, that a segment must hold. ``None`` means 2%,
        and any share for a rule that only lists levels, such as one shop of many, or
        says that a value is missing.
    max_segments : int, default=5
        The most rules that are tested.
    level : float, default=0.05
        The largest chance of reporting any segment whose mean is not unusual.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights for every mean and share. A heavy row is still one piece of evidence,
        so p-values are not those of repeated rows.
    {columns}
    views : list of views, default=None
        With :class:`DateParts`, a rule may name a weekday or an hour, and with
        :class:`Related`, how far a column is from its usual value. See :ref:`views`.
    random_state : int, RandomState, Generator or None, default=0
        Draws the halves.

    Returns
    -------
    segments : Segments
        A sequence of :class:`Segment`, strongest first. It is empty if none is
        confirmed.

    See Also
    --------
    compare_models : What changes between two models, and in which segments.
    find_regions : The groups of rows in which a feature acts differently.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import find_segments
    >>> rng = np.random.default_rng(0)
    >>> X = rng.integers(0, 10, size=(4000, 3))
    >>> errors = rng.normal(size=4000) + 2 * ((X[:, 0] > 6) & (X[:, 2] <= 3))
    >>> [segment.rule for segment in find_segments(X, errors)]
    ['x0 > 6 and x2 <= 3']
    """
    params = call_with(SegmentParams, locals())
    common = call_with(CommonParams, locals())
    data, features = read_dataset(X, common), []
    if common.finds_views:  # with no model to ask, that is the table's structure
        data = data.with_views(structure_views(data, None, candidates))
    if candidates is not None:
        features = features_of(resolve_columns(candidates, data, "candidates"))
    numbers, seed = _read_values(values, data), draw_seed(random_state)
    units = None if groups is None else read_groups(groups, data.n_rows)
    found = compute_segments(data, numbers, seed, units, features, params)
    return without_needless_levels(found)
