"""The effects of one call: their surrogate, and their tables."""

from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base import api
from .._base.numbers import listed
from .._base.stats import Array
from .._data.containers import as_table
from .._data.features import Feature, Layout
from .._data.table import Table
from .._data.terms import distinct_terms
from .._results.base import Results
from .._results.tables import Columns, as_frame, stack
from .effect import (
    APLEYS_RULE,
    Effect,
    effect_at,
    is_by_apleys_rule,
    is_unused,
    pooled_importance,
    where_missing,
)
from .units import EffectInUnits, ResponseScale, has_mean_response

_BY_OUTPUT = ("share_rising", "share_falling", "missing_effect", "missing_std")
_BY_TERM = ("missing_count", "n_samples", "method")
_BY_REFITS = ("importance_std", "p_value")
_MISSING_PARTS = {  # of a pair, and which of its features they lack
    "first_missing": (True, False),
    "second_missing": (False, True),
    "both_missing": (True, True),
}
_OVERSIZED = 1.25  # an importance, in standard deviations of the response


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
    link : {"logit", "softmax", "log"} or None
        The link that was applied to it.
    mean_prediction : ndarray of shape (n_outputs,)
        The mean response.
    r2 : float
        The share of the response's variance that the surrogate shows, pooled over
        the outputs. NaN if the response is constant.
    cumulative_r2 : dict of term to ndarray of shape (n_outputs,)
        For each output, the same share for a term and all stronger ones.
    identifiers : tuple of str
        The columns that have no term, as :ref:`identifiers <many_levels>`.
    n_refits : int or None
        The refits that the effects are the mean of; ``None`` for a model held fixed.
    refit_errors : tuple of str
        Why each refit that failed did.

    See Also
    --------
    accumulated_local_effects : Compute effects.
    ALEDisplay : Plot them.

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
    n_refits: int | None = None
    refit_errors: tuple[str, ...] = ()
    _response_std: float | None = None  # over the rows, pooled over the outputs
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
        names = {term: effect.features for term, effect in self.items()}
        return {term: n if uses[n] == 1 else (n, term) for term, n in names.items()}

    def transform(self, X: Any) -> Array:
        """Read each term's effect at the rows of ``X``.

        An effect is linear between grid points and constant beyond them. An unseen
        level has no effect. A missing value has the effect that was measured for
        it, and none if no row lacked one.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns that the effects were computed on.

        Returns
        -------
        effects : ndarray of shape (n_samples, n_terms * n_outputs)
            The terms in order, with each term's outputs side by side.
        """
        table = as_table(X)
        result = np.empty((table.shape[0], len(self), len(self.output_names)))
        for i, term in enumerate(self):
            result[:, i] = self._at(term, table).T
        return result.reshape(table.shape[0], -1)

    def _at(self, term: Hashable, table: Table) -> Array:
        """Return a term's effect at the rows of a table: (n_outputs, n_rows)."""
        columns = [self._layout.read(f, table) for f in self._features[term]]
        return effect_at(self[term], columns)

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
        table = as_table(X)
        total = np.tile(self.mean_prediction, (table.shape[0], 1))
        for term in distinct_terms({term: self._features[term] for term in self}):
            total += self._at(term, table).T - self[term].row_mean
        return total[:, 0] if len(self.output_names) == 1 else total

    def to_frame(
        self,
        *,
        units: api.Units = "effect",
        confidence_level: float | None = 0.95,
        simultaneous: bool = False,
        ice: bool = False,
    ) -> Any:
        """Return the values in tidy, long form.

        Parameters
        ----------
        units : {"effect", "ratio", "response"}, default="effect"
            ``"effect"`` is on the result's ``scale``, after any link. ``"ratio"`` is
            the exponential of a log or log-odds effect: a rate ratio or an odds ratio.
            ``"response"`` is the :ref:`mean response <mean_response>` that displays
            draw. The compared curves are then not centred: ``pd`` is the mean with the
            feature set, ``marginal`` and ``observed`` are expected and actual, and
            ``ice`` is a row's own response.
        confidence_level : float or None, default=0.95
            The level of the band. ``None`` leaves it out.
        simultaneous : bool, default=False
            Give a band for each whole curve at once. It needs refits.
        ice : bool, default=False
            Repeat each main effect's points for each row of ``compare="ice"``, with
            its position in ``X`` as ``row`` and its curve as ``ice``.

        Returns
        -------
        frame : dataframe
            A row for each term, output and point, in the library of ``X`` (pandas
            for an array). Each column has one type: a point is in ``grid_0`` if it is
            a number, and else in ``level_0`` (as text), ``time_0`` or ``duration_0``.
            A pair's second axis has the same, ending in ``_1``. ``grid_counts`` is
            the rows' weight there, and the band runs from ``low`` to ``high``.
            In the response's units, ``observed_low`` and ``observed_high`` bound
            the actual mean. A pair with missing values adds ``first_missing``,
            ``second_missing`` or ``both_missing``: its value if those are missing in
            place of the point's. ``scale`` says what the values measure.
        """
        table = self._long_form(units, confidence_level, simultaneous, ice)
        return as_frame(table, self._library)

    def _scale_in(self, units: str) -> str:
        """Return the words for the values in some units, such as "odds ratio"."""
        if units == "effect" or self.link is None:
            return self.scale
        if self.link in ("logit", "softmax"):
            return "odds ratio" if units == "ratio" else "probability"
        response = self.scale.removeprefix("log ")
        return f"relative {response}" if units == "ratio" else response

    @property
    def _response_scale(self) -> ResponseScale:
        is_probability = replace(self, link=None)._bare_scale == "probability"
        return ResponseScale(self.link, is_probability, self.mean_prediction)

    def _title(self) -> str:
        if not self:
            return f"Accumulated local effects on the {self._subject}: no terms"
        facts = ", ".join([f"r2 = {self.r2:.3f}", *self._facts()])
        return f"Accumulated local effects on the {self._subject} ({facts})"

    def _facts(self) -> list[str]:
        """Return the phrases that say what is unusual about the effects."""
        facts, limit = [], _OVERSIZED * (self._response_std or np.inf)
        if large := [e.label for e in self.values() if pooled_importance(e) > limit]:
            facts.append(f"{listed(map(repr, large), most=3)} larger than the response")
        if flat := [e.label for e in self.values() if _is_constant(e)]:
            facts.append(f"{listed(map(repr, flat), most=3)} constant in X")
        if by_apley := [e.name for e in self.values() if is_by_apleys_rule(e)]:
            are_all = not any(
                e.nearest_rows or (e.window is not None and not e.is_categorical[0])
                for e in self.values()
            )
            which = "" if are_all else f"{', '.join(by_apley)} "
            facts.append(f"{which}by {APLEYS_RULE}")
        for effect in self.values():
            if (levels := effect.reference_levels) is not None:
                facts.append(f"{effect.name} against {len(levels)} reference levels")
                if (effect.n_lone_rows or 0) > 1:
                    facts[-1] += f" with {effect.n_lone_rows:,} rows alone in theirs"
        if caps := {e.max_samples_per_bin for e in self.values()} - {None}:
            facts.append(f"from at most {caps.pop()} rows a bin")
        if self.n_refits is not None:
            facts.append(f"the mean of {self.n_refits} refits")
        if self.refit_errors:
            facts.append(f"{len(self.refit_errors)} more failed")
        return facts

    def _shown(self) -> Columns:
        of_refits = _BY_REFITS if self.n_refits else ()
        return self._summary_of("importance", *of_refits, "cumulative_r2")

    def _summary(self) -> Columns:
        outputs = range(len(self.output_names))
        rows = [self._summary_row(term, i) for term in self for i in outputs]
        rows.sort(key=lambda row: -row["importance"])
        return stack(rows, self._summary_names())

    def _summary_row(self, term: Hashable, output: int) -> dict[str, Any]:
        """Return the cells of one row of ``summary()``, by their columns' names."""
        effect = self[term]
        row = {"term": effect.label, "output": self.output_names[output]}
        row["cumulative_r2"] = self.cumulative_r2[term][output]
        for name in ("importance", *_BY_OUTPUT, *_BY_REFITS):
            if (values := getattr(effect, name)) is not None:
                row[name] = values[output]
        return row | {name: getattr(effect, name) for name in _BY_TERM}

    def _summary_names(self) -> list[str]:
        """Return the names of the columns of ``summary()``, in order."""
        names = ["term", "output", "importance", "cumulative_r2", *_BY_OUTPUT]
        return [*names, *_BY_TERM, *(_BY_REFITS if self.n_refits else ())]

    def _long_form(
        self,
        units: api.Units = "effect",
        confidence_level: float | None = 0.95,
        simultaneous: bool = False,
        ice: bool = False,
    ) -> Columns:
        """Return the table of ``to_frame()``: a row for each term, output and point.

        With ``ice``, the curves of single rows add rows of their own.
        """
        if ice and all(effect.ice is None for effect in self.values()):
            raise ValueError(
                "ice=True needs the curves of single rows, and this result has none. "
                "Compute main effects with compare='ice'."
            )
        parts, scale = list[dict[str, Any]](), self._response_scale
        for effect in self.values():
            # Rows that were not asked for need no converting, nor any warning.
            effect = effect if ice else replace(effect, ice=None)
            shown = EffectInUnits(effect, scale, units, confidence_level, simultaneous)
            arrays = _value_columns(shown)
            mesh = np.meshgrid(*effect.grid_values, indexing="ij")
            points = {f"grid_{axis}": grid.ravel() for axis, grid in enumerate(mesh)}
            points["grid_counts"] = effect.grid_counts.ravel()
            for i, output in enumerate(self.output_names):
                part = {"term": effect.label, "output": output, **points}
                part |= {name: values[i].ravel() for name, values in arrays.items()}
                if shown.ice is None:
                    parts.append(part)
                    continue
                assert effect.ice_rows is not None
                for row, curve in zip(effect.ice_rows, shown.ice[:, i], strict=True):
                    parts.append(part | {"row": row, "ice": curve})
        compared = dict.fromkeys(name for e in self.values() for name in e.comparisons)
        names = ["term", "output", "grid_0", "grid_1", "values", "std_error"]
        names += ["missing_effect", *compared, "grid_counts"]
        if confidence_level is not None:
            names += ["low", "high"]
            if units == "response" and "observed" in compared:
                names += ["observed_low", "observed_high"]
        names += [name for name in _MISSING_PARTS if any(name in p for p in parts)]
        table = stack(parts, names + ["row", "ice"] * ice)
        return self._with_scale(table, self._scale_in(units))


def are_read_as_response(results: Collection[Effects]) -> bool:
    """Tell whether results are drawn as the mean response, unless asked otherwise.

    They are if one has a link or is of probabilities, and all can give it.
    """
    if not any(r.link or r._response_scale.is_probability for r in results):
        return False
    return all(has_mean_response(r.values(), r._response_scale) for r in results)


def _value_columns(shown: EffectInUnits) -> dict[str, Array]:
    """Return the arrays of an effect's table by column name: (n_outputs, ...) each."""
    effect, names = shown.effect, ("values", "std_error", "missing_effect")
    found = {name: a for name in names if (a := getattr(shown, name)) is not None}
    # As effects, a table holds the curves as they are stored.
    found |= effect.comparisons if shown.units == "effect" else shown.comparisons
    for prefix, band in {"": shown.band, "observed_": shown.observed_band}.items():
        if band is not None:
            found[f"{prefix}low"], found[f"{prefix}high"] = band
    for name, lacks in _MISSING_PARTS.items():
        if (part := where_missing(effect._values, effect._axes, lacks)) is not None:
            part = np.expand_dims(shown.convert(part), tuple(1 + np.flatnonzero(lacks)))
            found[name] = np.broadcast_to(part, shown.values.shape)
    return found


def _is_constant(effect: Effect) -> bool:
    """Tell whether a term's column has one value in all rows, or none in any."""
    has_one_point = effect.values.shape[1:] == (1,)
    return has_one_point and not (effect.importance.any() or is_unused(effect))
