"""Accumulated local effects, as arrays and names."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.axis import interpolate
from .._core.stats import Array, ratio
from .._data.column import Column
from .._data.containers import as_table
from .._data.features import Feature, Layout
from .._data.grids import place
from .base import Results
from .tables import Columns, stack
from .versions import Versioned

_BY_OUTPUT = ("share_rising", "share_falling", "missing_effect", "missing_std")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effect(Versioned):
    """The accumulated local effect of one feature, or the interaction of two.

    Outputs are the first axis of every array of effects. The attributes from
    ``std_error`` on are ``None`` (or empty) for a pair.

    Attributes
    ----------
    features : tuple of str
        The name of each axis.
    grid_values : tuple of ndarray
        Each axis's grid points or levels. Times with a zone are in UTC.
    is_categorical : tuple of bool
        Whether each axis holds levels.
    is_ordered : tuple of bool
        Whether each axis has an order of its own, as nominal levels do not.
    time_zones : tuple of (str or None)
        Each axis's time zone.
    deciles : tuple of ndarray
        The nine deciles of each numeric axis; empty for levels.
    values : ndarray of shape (n_outputs, n_grid) or (n_outputs, n_grid, n_grid)
        The effect at the grid points.
    counts : ndarray
        The weight of the rows in each interval or level, or cell of those.
    grid_shares : ndarray of shape (n_grid,) or (n_grid, n_grid)
        The share of that weight at each grid point, by the rows' positions.
    n_samples : int
        The number of rows whose local effects were averaged.
    n_missing : int
        The number of rows left out because they lack a feature of the term.
    missing_count : float
        The weight of those rows.
    max_samples_per_bin : int or None
        The cap on the rows in a bin, if it left any out.
    importance : ndarray of shape (n_outputs,)
        The standard deviation of the effect over the rows.
    row_mean : ndarray of shape (n_outputs,)
        The mean of the effect over the rows, those with missing values included.
    rounding : ndarray of shape (n_outputs,)
        The size below which a value may be mere rounding in the predictions.
    method : {"brute", "tree"}
        How the effect was computed.
    std_error : ndarray of shape (n_outputs, n_grid)
        The standard error of ``values``, with the model held fixed.
    local_std : ndarray of shape (n_outputs, n_grid - 1)
        The standard deviation of the local effects in each interval.
    share_rising, share_falling : ndarray of shape (n_outputs,)
        The shares of rows whose local effect is above and below zero.
    missing_effect, missing_std : ndarray of shape (n_outputs,) or None
        The effect of a missing value, and its standard deviation over the rows.
        ``None`` if nothing is missing.
    comparisons : dict of str to ndarray of shape (n_outputs, n_grid)
        The curves asked for with ``compare``.
    """

    _format_version = 2

    features: tuple[str, ...]
    grid_values: tuple[Array, ...]
    is_categorical: tuple[bool, ...]
    is_ordered: tuple[bool, ...]
    time_zones: tuple[str | None, ...]
    deciles: tuple[Array, ...]
    values: Array
    counts: Array
    grid_shares: Array
    n_samples: int
    n_missing: int
    missing_count: float
    max_samples_per_bin: int | None
    importance: Array
    row_mean: Array
    rounding: Array
    method: str
    std_error: Array | None = None
    local_std: Array | None = None
    share_rising: Array | None = None
    share_falling: Array | None = None
    missing_effect: Array | None = None
    missing_std: Array | None = None
    comparisons: dict[str, Array] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The term in words, such as ``"age × hours"``."""
        return " × ".join(self.features)

    @property
    def grid_counts(self) -> Array:
        """The weight of the rows at each grid point."""
        return self.grid_shares * self.counts.sum()

    def __repr__(self) -> str:
        grid = " × ".join(str(len(points)) for points in self.grid_values)
        importance = ", ".join(f"{value:.4g}" for value in self.importance)
        return (
            f"Effect({self.name!r}: {grid} grid points, {self.n_samples} rows, "
            f"importance {importance})"
        )

    def _upgrade(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        # Format 1 did not keep the rows' positions, so each counts at its midpoint.
        mass = state["counts"]
        for axis, size in enumerate(state["values"].shape[1:]):
            if mass.shape[axis] < size:
                halves = np.insert(mass / 2, [0, size - 1], 0, axis=axis)
                mass = np.delete(halves, 0, axis) + np.delete(halves, -1, axis)
        return state | {"grid_shares": ratio(mass, mass.sum())}


def effect_at(
    effect: Effect, columns: Sequence[Column], outputs: slice = slice(None)
) -> Array:
    """Interpolate an effect at any rows, as outputs × rows."""
    placed = [
        place(column, labels, categorical=categorical, name=name)
        for column, labels, categorical, name in zip(
            columns,
            effect.grid_values,
            effect.is_categorical,
            effect.features,
            strict=True,
        )
    ]
    values = interpolate(effect.values[outputs], [axis for axis, _ in placed])
    for _, known in placed:
        values[:, ~known] = 0
    if effect.missing_effect is not None and columns[0].absence is not None:
        values[:, columns[0].absence > 0] = effect.missing_effect[outputs, None]
    return values


def pooled_importance(effect: Effect) -> float:
    return float(np.linalg.norm(effect.importance))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effects(Results[Effect]):
    """A read-only mapping from terms to their :class:`Effect`.

    It holds arrays and names, never the model, and pickles. Together the terms make
    an additive *surrogate* of the model, which :meth:`predict` evaluates.

    Attributes
    ----------
    output_names : list
        A classifier's class labels, or a name for each output.
    classes : list or None
        All the class labels of an ordinary classifier.
    response_method : str
        The method whose response is explained.
    link : {"logit", "log"} or None
        The link that was applied to it.
    mean_prediction : ndarray of shape (n_outputs,)
        The mean response.
    r2 : float
        The share of the response's variance that the surrogate shows, pooled over
        the outputs. NaN if the response is constant.
    cumulative_r2 : dict of term to ndarray of shape (n_outputs,)
        For each output, the same share for a term and all stronger ones.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import accumulated_local_effects
    >>> X = np.array([[0.0, 1.0], [1.0, 0.0], [2.0, 2.0]])
    >>> effects = accumulated_local_effects(lambda X: 2 * X[:, 0] + X[:, 1], X)
    >>> effects.transform([[0.5, 2.0]])
    array([[-1.,  1.]])
    >>> effects.predict([[0.5, 2.0]])
    array([3.])
    """

    _layout: Layout
    _features: dict[Hashable, tuple[Feature, ...]]
    mean_prediction: Array
    r2: float
    cumulative_r2: dict[Hashable, Array]
    _all_features: bool = False  # the caller named no terms
    _auxiliary: tuple[Hashable, ...] = ()  # main effects computed only for the pairs

    @property
    def total_weight(self) -> float:
        """The weight of all rows: their number, if they had no weights."""
        weights = (e.counts.sum() + e.missing_count for e in self.values())
        return float(next(weights, np.nan))

    def term_names(self) -> dict[Hashable, Hashable]:
        """Return the keys by which terms are matched across results.

        Returns
        -------
        names : dict
            Maps each term to its features' names, with the term itself added where
            two terms have the same ones.
        """
        uses = Counter(effect.features for effect in self.values())
        return {
            term: effect.features
            if uses[effect.features] == 1
            else (effect.features, term)
            for term, effect in self.items()
        }

    def transform(self, X: Any) -> Array:
        """Read each term's effect at the rows of ``X``.

        An effect is linear between grid points and constant beyond them. An unseen
        level has no effect. A missing value has ``missing_effect``, if that exists,
        and otherwise none.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns that the effects were computed on.

        Returns
        -------
        effects : ndarray of shape (n_samples, n_terms * n_outputs)
            The terms in order, with each term's outputs side by side.
        """
        table, width = as_table(X), len(self.output_names)
        result = np.empty((table.shape[0], len(self) * width))
        for i, (term, effect) in enumerate(self.items()):
            columns = [self._layout.read(f, table) for f in self._features[term]]
            result[:, i * width : (i + 1) * width] = effect_at(effect, columns).T
        return result

    def predict(self, X: Any) -> Array:
        """Evaluate the surrogate: the mean prediction plus the terms' effects.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns that the effects were computed on.

        Returns
        -------
        response : ndarray of shape (n_samples,) or (n_samples, n_outputs)
            On the scale of ``response_method`` and ``link``.
        """
        parts, width = self.transform(X), len(self.output_names)
        total, seen = np.tile(self.mean_prediction, (len(parts), 1)), set()
        for i, (term, effect) in enumerate(self.items()):
            if (features := frozenset(self._features[term])) not in seen:
                seen.add(features)  # one term under two spellings counts once
                total += parts[:, i * width : (i + 1) * width] - effect.row_mean
        return total[:, 0] if width == 1 else total

    def _title(self) -> str:
        if not self:
            return f"Accumulated local effects on the {self._subject}: no terms"
        caps = {e.max_samples_per_bin for e in self.values()} - {None}
        sampled = f", from at most {caps.pop()} rows a bin" if caps else ""
        return (
            f"Accumulated local effects on the {self._subject} (r2 = "
            f"{self.r2:.3f}{sampled})"
        )

    def _shown_columns(self) -> list[str]:
        has_curves = any(len(effect.features) == 1 for effect in self.values())
        return ["importance", "cumulative_r2", *_BY_OUTPUT[: 2 * has_curves]]

    def _summary(self) -> Columns:
        rows = [
            {
                "term": effect.name,
                "output": output,
                "importance": effect.importance[i],
                "cumulative_r2": self.cumulative_r2[term][i],
                **_at_output(effect, _BY_OUTPUT, i),
                "missing_count": effect.missing_count,
                "n_samples": effect.n_samples,
                "method": effect.method,
            }
            for term, effect in self.items()
            for i, output in enumerate(self.output_names)
        ]
        rows.sort(key=lambda row: -row["importance"])
        names = ["term", "output", "importance", "cumulative_r2", *_BY_OUTPUT]
        return stack(rows, [*names, "missing_count", "n_samples", "method"])

    def _long_form(self) -> Columns:
        parts = [
            {
                "term": effect.name,
                "output": output,
                **_grid_columns(effect),
                "values": effect.values[i].ravel(),
                **_at_output(effect, ("std_error", "missing_effect"), i),
                **{name: curve[i] for name, curve in effect.comparisons.items()},
            }
            for effect in self.values()
            for i, output in enumerate(self.output_names)
        ]
        compared = dict.fromkeys(name for e in self.values() for name in e.comparisons)
        names = [
            "term",
            "output",
            "grid_0",
            "grid_1",
            "values",
            "std_error",
            "missing_effect",
        ]
        return stack(parts, [*names, *compared])


def _at_output(effect: Effect, names: Sequence[str], output: int) -> dict[str, Any]:
    found = {name: getattr(effect, name) for name in names}
    return {
        name: values[output] for name, values in found.items() if values is not None
    }


def _grid_columns(effect: Effect) -> dict[str, Array]:
    mesh = np.meshgrid(*effect.grid_values, indexing="ij")
    return {f"grid_{axis}": points.ravel() for axis, points in enumerate(mesh)}
