"""The parts of single rows' predictions, and their tables."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from .._ale.effect import Effect
from .._base.checks import check_choice, check_count
from .._base.numbers import number
from .._base.stats import Array
from .._data.column import find_zone, in_microseconds, is_missing, object_array
from .._data.containers import make_frame
from .._data.features import WEEKDAYS, AxisMeaning
from .._results.base import OnScale
from .._results.tables import Columns, as_frame
from .._views.periodic import to_local

Direction = Literal["auto", "up", "down", "either"]
_CLEAR_ERRORS = 2  # how many standard errors from zero a reason must be
_ROUNDING = 1e-12  # of a row's largest part


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RowExplanations(OnScale):
    """Some rows' predictions, each split into a part for every feature.

    ``base[:, None] + values.sum(axis=2)`` equals ``predictions``. It holds arrays and
    names, never the model, and pickles. It does hold the explained rows' own values.

    Attributes
    ----------
    values : ndarray of shape (n_outputs, n_rows, n_features)
        Each feature's part: its interventional Shapley value.
    from_curves : ndarray of shape (n_outputs, n_rows, n_features)
        What the feature's main effect says at the row, less its mean over ``X``.
    std_error : ndarray of shape (n_outputs, n_rows, n_features)
        The standard error of ``values``, from sampling the walks; 0 where a part is
        exact. The model and ``X`` are held fixed.
    base : ndarray of shape (n_outputs,)
        The mean response over ``X``.
    predictions : ndarray of shape (n_outputs, n_rows)
        The model's own response at each row.
    term_names : list of str
        The features, in the order of the last axis.
    row_values : tuple of ndarray of shape (n_rows,)
        Each feature's value in the rows; under a view, in its coordinates. Times with
        a zone are in UTC. A group of several features has ``None``.
    time_zones : tuple of (str or None)
        Each feature's time zone.
    outside : ndarray of bool of shape (n_rows, n_features)
        Where a value is beyond those of ``X``, is an unseen level, or is missing
        though none of ``X`` is. Under a view, that is asked of the real columns.
    positions : ndarray of shape (n_rows,) or None
        The rows' positions in ``X``; ``None`` if they were given as a table.
    method : {"tree", "additive", "brute", "sample"}
        How the parts were computed. All but the last are exact.
    n_permutations : int
        The number of walks to each row; 0 if the parts are exact.
    effects : tuple of (Effect or None)
        Each feature's main effect. A group or an identifier has none. Beside parts from
        trees it is of at most 5,000 rows, as its ``n_samples`` says.
    output_names : list
        A classifier's class labels, or a name for each output.
    classes : list or None
        All the class labels of an ordinary classifier.
    response_method : str
        The method whose response is explained.
    link : {"logit", "softmax", "log"} or None
        The link that was applied to it.
    views : tuple
        The views in whose coordinates the features are.

    See Also
    --------
    explain_rows : Compute the parts.
    RowDisplay : Draw a row's waterfall.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import explain_rows
    >>> X = np.array([[0.0, 1.0], [1.0, 5.0], [2.0, 0.0]])
    >>> explanations = explain_rows(lambda X: 3 * X[:, 0] - X[:, 1], X, [1, 2])
    >>> explanations.reasons(1)[["row", "term", "own_value", "values"]].round(6)
       row term  own_value  values
    0    0   x1        5.0    -3.0
    1    1   x0        2.0     3.0
    """

    values: Array
    from_curves: Array
    std_error: Array
    base: Array
    predictions: Array
    term_names: list[str]
    row_values: tuple[Array, ...]
    time_zones: tuple[str | None, ...]
    outside: Array
    positions: Array | None
    n_permutations: int
    _keys: tuple[Hashable, ...]  # as other results name the features
    _meanings: tuple[AxisMeaning, ...]
    method: str = "sample"
    effects: tuple[Effect | None, ...] = ()
    _labels: Array | None = None  # of the rows, if they came from a pandas frame

    @property
    def index(self) -> Array:
        """The rows' labels in pandas; else their positions in ``X``, or 0, 1, 2, …."""
        if self._labels is not None:
            return self._labels
        return np.arange(len(self)) if self.positions is None else self.positions

    @property
    def with_others(self) -> Array:
        """The parts less ``from_curves``: what each feature does with the others."""
        return self.values - self.from_curves

    @property
    def term_labels(self) -> list[str]:
        """The features in words that say what their values are, under any views."""
        return [meaning.label() for meaning in self._meanings]

    def __len__(self) -> int:
        return self.values.shape[1]

    def reasons(
        self, n: int = 4, *, direction: Direction = "auto", target: Any = None
    ) -> Any:
        """Tabulate each row's largest parts, as reason codes.

        A part within two standard errors of zero is no reason, and nor is one of the
        other direction. So a row may have fewer than ``n``.

        Parameters
        ----------
        n : int, default=4
            The most reasons for each row and output.
        direction : {"auto", "up", "down", "either"}, default="auto"
            ``"up"`` takes the parts that raise the prediction, and ``"down"`` those
            that lower it. ``"auto"`` is up for a row that is predicted above ``base``,
            and down for one below. ``"either"`` takes both kinds.
        target : label, str or int, default=None
            The one output to explain: a class label for an ordinary classifier, and
            otherwise an output's name or position. ``None`` takes every output.

        Returns
        -------
        frame : dataframe
            The columns of :meth:`to_frame`, and ``rank``, which is 1 for a row's
            largest part.
        """
        check_count(n, "n")
        check_choice(direction, "direction", get_args(Direction))
        outputs, sign = np.arange(len(self.output_names)), 1.0
        if target is not None:
            position, target = self._find_output(target)
            outputs = np.array([position])
            sign = 1.0 if target == self.output_names[position] else -1.0
        parts = sign * self.values[outputs].swapaxes(0, 1)  # rows × outputs × features
        if direction == "auto":
            sizes = parts * np.sign(parts.sum(axis=2, keepdims=True))
        else:
            sizes = {"either": np.abs(parts), "up": parts, "down": -parts}[direction]
        # A part of the size of its error, or of rounding, may have either sign.
        doubt = _CLEAR_ERRORS * self.std_error[outputs].swapaxes(0, 1)
        doubt += _ROUNDING * np.abs(parts).max(axis=2, keepdims=True)
        sizes = np.where(sizes > doubt, sizes, 0)
        ranked = np.argsort(-sizes, axis=2, kind="stable")[..., :n]
        row, output, rank = np.nonzero(np.take_along_axis(sizes, ranked, axis=2))
        table = self._table(outputs[output], row, ranked[row, output, rank], sign)
        if sign < 0:
            table["output"] = object_array([target]).repeat(len(row))
        names = list(table)
        names.insert(names.index("term"), "rank")
        table = {name: table.get(name, rank + 1) for name in names}
        return make_frame(self._with_scale(table), self._library)

    def summary(self) -> Any:
        """Tabulate the features over all the explained rows, strongest first.

        Returns
        -------
        frame : dataframe
            A row for each feature and output, in the library of ``X`` (pandas for an
            array). It has the mean absolute part, the same of ``with_others``, the mean
            standard error, and the number of rows that lie outside ``X``'s range.
        """
        return make_frame(self._with_scale(self._summary()), self._library)

    def to_frame(self) -> Any:
        """Return the parts in tidy, long form.

        Returns
        -------
        frame : dataframe
            A row for each explained row, output and feature, in the library of ``X``
            (pandas for an array). ``row`` counts the explained rows from 0, ``index``
            has their labels, and ``position`` their place in ``X``, if they were given
            so. ``own_value`` is the row's value of the feature, a time by its own
            zone's clock; it is text unless all are numbers. The part is in ``values``,
            which is ``from_curves`` plus ``with_others``.
        """
        row, output, feature = np.indices(self.values.swapaxes(0, 1).shape)
        table = self._table(output.ravel(), row.ravel(), feature.ravel())
        return as_frame(self._with_scale(table), self._library)

    def _own_values(self, feature: int) -> Array:
        """Return a feature's values as they are read: local times, named weekdays."""
        values, zone = self.row_values[feature], self.time_zones[feature]
        if self._meanings[feature].kind == "weekday":
            days = [None if is_missing(day) else WEEKDAYS[int(day)] for day in values]
            return object_array(days)
        if values.dtype.kind not in "mM":
            return values
        values = in_microseconds(values)  # nanoseconds would come out as integers
        if zone is not None and find_zone(zone) is not None:
            values = to_local(values, zone)
        return values.astype(object)

    def _table(
        self, output: Array, row: Array, feature: Array, sign: float = 1.0
    ) -> dict[str, Array]:
        """Return a table with a row for each part ``values[output, row, feature]``.

        The three are index arrays of one length. ``sign`` multiplies the parts.
        """
        own = list(map(self._own_values, range(len(self.term_names))))
        if not all(values.dtype.kind in "iuf" for values in own):
            own = [values.astype(object) for values in own]
        outputs = object_array(self.output_names)
        if {type(name) for name in self.output_names} in ({int}, {float}, {bool}):
            outputs = np.array(self.output_names)  # which a frame takes at once
        where = output, row, feature
        values, curves = self.values[where], self.from_curves[where]
        return {
            "row": row,
            "index": self.index[row],
            **({} if self.positions is None else {"position": self.positions[row]}),
            "output": outputs[output],
            "term": object_array(self.term_labels)[feature],
            "own_value": np.stack(own)[feature, row],
            "values": sign * values,
            "std_error": self.std_error[where],
            "from_curves": sign * curves,
            "with_others": sign * (values - curves),
            "outside": self.outside[row, feature],
        }

    def _summary(self) -> dict[str, Array]:
        """Return a row for each feature and output, by falling mean absolute part."""
        sizes = np.abs(self.values).mean(axis=1)
        order = np.argsort(-sizes, axis=None, kind="stable")
        output, feature = where = np.unravel_index(order, sizes.shape)
        return {
            "term": object_array(self.term_labels)[feature],
            "output": object_array(self.output_names)[output],
            "mean_abs_value": sizes[where],
            "mean_abs_with_others": np.abs(self.with_others).mean(axis=1)[where],
            "mean_std_error": self.std_error.mean(axis=1)[where],
            "n_outside": self.outside.sum(axis=0)[feature],
        }

    def _title(self) -> str:
        """Return the line above the printed table: the response, and how many rows."""
        facts = []
        if len(self.base) == 1:
            base, first = map(number, (self.base[0], self.predictions[0, 0]))
            own = f"{first} for this row; " if len(self) == 1 else ""
            facts.append(f"{own}{base} on average")
        if n_outside := np.count_nonzero(self.outside.any(axis=1)):
            facts.append(f"{n_outside:,} " * (len(self) > 1) + "outside the range of X")
        if self.method != "sample":
            facts.append("exact")
        rows = "one row" if len(self) == 1 else f"{len(self):,} rows"
        listed = f" ({'; '.join(facts)})" if facts else ""
        return f"Parts of the {self._subject} for {rows}{listed}"

    def _shown(self) -> Columns:
        """Return one row's parts, or for several rows their summary."""
        if len(self) == 1:
            order = np.argsort(-np.abs(self.values[:, 0]), axis=1, kind="stable")
            output = np.indices(order.shape)[0].ravel()
            table = self._table(output, np.zeros_like(output), order.ravel())
        else:
            table = self._summary()
        hidden = ["row", "index", "position", *["output"] * (len(self.base) == 1)]
        if self.method != "sample":
            hidden += ["std_error", "mean_std_error"]
        if not self.outside.any():
            hidden += ["outside", "n_outside"]
        return {name: column for name, column in table.items() if name not in hidden}
