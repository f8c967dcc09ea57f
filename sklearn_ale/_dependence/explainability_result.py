"""Explainability scores, with the partial dependence behind them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._ale.effect import UNUSED
from .._base.numbers import number
from .._base.stats import Array
from .._data.column import object_array
from .._data.features import AxisMeaning, WithAxes
from .._results.base import Results, Stored, set_label
from .._results.tables import Columns, stack

_MIN_ROWS = 256  # a shorter array is hardly larger than its packing
_MAX_OTHERS = 1 / 4  # of the rows; with more, their positions eat the saving
_PROBED = 63  # rows, among which the usual value is looked for


@dataclass(frozen=True, eq=False)
class Packed:
    """An array of shape (n_rows,) or (n_outputs, n_rows), less its repeated value."""

    n_rows: int
    usual: Array  # the value of most rows: (1,) or (n_outputs, 1)
    rows: Array  # the positions of the rows that differ from it: (n_others,)
    others: Array  # their values: (n_others,) or (n_outputs, n_others)

    def unpack(self) -> Array:
        """Return the whole array, newly built."""
        values = np.repeat(self.usual, self.n_rows, axis=-1)
        values[..., self.rows] = self.others
        return values


def pack_repeats(values: Array) -> Array | Packed:
    """Return an array packed, if most of its rows hold one value; else as it is.

    Its last axis is over the rows. A value that fills most of a sample is also the
    sample's median, so only that one is tried.
    """
    n_rows = values.shape[-1]
    if n_rows < _MIN_ROWS or values.dtype.kind not in "biufmM" or values.itemsize > 8:
        return values
    # By their bits, so that NaN equals NaN, and -0.0 is kept.
    bits = values.view(f"u{values.itemsize}").reshape(-1, n_rows)
    probed = np.linspace(0, n_rows - 1, _PROBED).astype(np.intp)
    usual = probed[np.argsort(bits[0, probed])[_PROBED // 2]]
    differs = (bits != bits[:, usual, None]).any(axis=0)
    if np.count_nonzero(differs) > _MAX_OTHERS * n_rows:
        return values
    rows = np.flatnonzero(differs).astype(np.min_scalar_type(n_rows))
    return Packed(n_rows, values[..., [usual]], rows, values[..., rows])


def _unpack(value: Any) -> Any:
    """Return an array, or a tuple of arrays, with each ``Packed`` one made whole."""
    if isinstance(value, tuple):
        return tuple(map(_unpack, value))
    return value.unpack() if isinstance(value, Packed) else value


class OfSet(WithAxes, Stored):
    """The result of some features that act as one."""

    @property
    def name(self) -> str:
        """The term in words, such as ``"latitude, longitude"``."""
        return ", ".join(self.features)

    def _label(self, labels: Mapping[Any, str]) -> str:
        return set_label(self.meanings, labels)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explainability(OfSet):
    """How much of a model the partial dependence on a set of features shows.

    Attributes
    ----------
    features : tuple of str
        The features' names.
    label : str
        The term in words that say what any view has made of its features.
    feature_values : tuple of ndarray of shape (n_samples,)
        Each feature's value at each row. Times with a zone are in UTC.
    levels : tuple of (ndarray or None)
        The levels of each categorical feature, in its dtype's order or by value.
    time_zones : tuple of (str or None)
        Each feature's time zone.
    score : float
        The R² of the partial dependence against the predictions, pooled over the
        outputs. At most 1, possibly negative, and NaN for a constant response.
    output_scores : ndarray of shape (n_outputs,)
        The same for each output.
    std_error : float
        The Monte Carlo standard error of ``score``; 0 where it is exact.
    partial_dependence : ndarray of shape (n_outputs, n_samples)
        The partial dependence at each row, not centred.
    method : {"tree", "additive", "brute", "sample"}
        How it was computed. Only ``"sample"`` is not exact.
    n_draws : int or None
        The rows drawn for each row, if sampled.

    Notes
    -----
    Where nearly all rows share one value, as in a sparse column, ``feature_values``
    and ``partial_dependence`` store only the others, and each reading builds a new
    array.

    See Also
    --------
    Explainabilities : The result that holds one for each term.

    Examples
    --------
    >>> from sklearn_ale import pd_explainability
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> pd_explainability(lambda X: [2 * a + b for a, b in X], X)[0]
    Explainability('x0': score 0.8, by brute)
    """

    features: tuple[str, ...]
    feature_values: tuple[Array, ...]
    levels: tuple[Array | None, ...]
    time_zones: tuple[str | None, ...]
    score: float
    output_scores: Array
    std_error: float
    partial_dependence: Array
    method: str
    n_draws: int | None
    _meanings: tuple[AxisMeaning, ...] = ()

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        may_be_packed = name in ("feature_values", "partial_dependence")
        return _unpack(value) if may_be_packed else value

    def __repr__(self) -> str:
        score = number(self.score)
        score += f" ± {number(self.std_error, 2)}" if self.std_error else ""
        return f"Explainability({self.label!r}: score {score}, by {self.method})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explainabilities(Results[Explainability]):
    """A read-only mapping from terms to their :class:`Explainability`.

    It holds arrays and names, never the model, and pickles.

    Attributes
    ----------
    output_names : list
        A classifier's class labels, or a name for each output.
    classes : list or None
        All the class labels of an ordinary classifier.
    response_method : str
        The method whose response is explained.
    link : {"logit", "softmax", "log"} or None
        The link that was applied to it.
    predictions : ndarray of shape (n_outputs, n_samples)
        The response at each row.
    sample_weight : ndarray of shape (n_samples,) or None
        The rows' weights.
    rows : ndarray of shape (n_samples,) or None
        The rows' positions in ``X``, if some have zero weight, since all arrays leave
        those out; else ``None``.

    See Also
    --------
    pd_explainability : The function that returns it.
    PDExplainabilityDisplay : Draws it.

    Examples
    --------
    >>> from sklearn_ale import pd_explainability
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> pd_explainability(lambda X: [2 * a + b for a, b in X], X)
    Explainability of the prediction
    term  score  method
    x0      0.8  brute
    x1      0.2  brute
    """

    predictions: Array
    sample_weight: Array | None
    rows: Array | None = None
    _all_features: bool = False  # the caller named no terms

    def _title(self) -> str:
        return f"Explainability of the {self._subject}"

    def _shown(self) -> Columns:
        is_sampled = any(result.method == "sample" for result in self.values())
        errors = ["std_error"] * is_sampled
        by_output = ["output_scores"] * (len(self.output_names) > 1)
        return self._summary_of("score", *by_output, *errors, "method")

    def _summary(self) -> Columns:
        """Return a table of scores, with a row for each term and output, best first."""
        rows = [
            {
                "term": result.label,
                "output": output,
                "score": result.score,
                "output_scores": result.output_scores[i],
                "std_error": result.std_error,
                "method": result.method,
            }
            for result in sorted(self.values(), key=lambda result: -result.score)
            for i, output in enumerate(self.output_names)
        ]
        return stack(rows, list(rows[0]))

    def _long_form(self) -> Columns:
        """Return ``to_frame()``'s table: a row for each term, output and data row."""
        rows = np.arange(self.predictions.shape[1]) if self.rows is None else self.rows
        parts = [
            {"term": result.label, "output": self.output_names[i], "row": rows}
            | {f"grid_{k}": values for k, values in enumerate(feature_values)}
            | {"partial_dependence": dependence, "predictions": self.predictions[i]}
            for result in self.values()
            for feature_values in [result.feature_values]  # unpacked once
            for i, dependence in enumerate(result.partial_dependence)
        ]
        n_axes = max(2, *(len(result.features) for result in self.values()))
        grids = [f"grid_{k}" for k in range(n_axes)]
        names = ["term", "output", "row", *grids, "partial_dependence", "predictions"]
        return stack(parts, names)

    def _drop_needless_levels(self) -> None:
        """Forget the levels of each column that the model ignores and nobody named."""
        level = object_array([UNUSED])
        for term in self.values() if self._all_features else ():
            if term.levels[0] is None or len(term.levels) > 1:
                continue
            spread = np.ptp(term.partial_dependence, axis=1).max()
            if spread <= 1e-12 * np.abs(self.predictions).max():
                rows = level.repeat(self.predictions.shape[1])
                vars(term).update(levels=(level,), feature_values=(rows,))
