"""The result of ``find_regions``, and how a feature's effect is cut to a region."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._ale.call import surrogate_fields
from .._ale.collection import EffectsCollection
from .._ale.effect import Effect, effect_on, pooled_importance
from .._ale.effects import Effects
from .._ale.moved import MovedTerm
from .._ale.plan import with_quantiles
from .._ale.term import curve_fields, rests_of, row_fields, values_at_rows
from .._base.axis import Axis, Distribution
from .._base.stats import Array, on_rows, pick
from .._data.containers import as_table, make_frame
from .._data.features import Layout
from .._data.terms import Term
from .._model.predictor import Predictor
from .._results.base import Results, Stored
from .._results.tables import Columns, Printed, as_frame, stack
from .conditions import Conditions, meet_rule, write_rule

_OF_REGIONS = ["rule", "share", "importance"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegionalEffect(Stored, Printed):
    """The regions in which one feature acts differently, and its effect in each.

    With no split there is one region, ``"all rows"``, and a gain of 0.

    Attributes
    ----------
    name : str
        The feature's name.
    label : str
        Its name or, under a view, what its values are.
    rules : list of str
        Each region in words, such as ``"age > 42 and plan is gold or silver"``.
    splits : list of tuple
        ``(column name, threshold or levels)``, the root first and each split before
        those below it. The rows up to a threshold, or with one of a tuple of levels,
        are parted from the others. ``None`` parts the missing values from the rest.
    split_gains : list of float
        The part of ``gain`` that each split brings.
    gain : float
        The share of the response's variance that the regions' curves show beyond the
        single curve, on rows that chose neither the splits nor the curves.
    effects : EffectsCollection
        Maps each rule to an :class:`Effects` of this one feature on the region's
        rows. Its ``r2`` is the share of the variance *within* the region that this
        one curve shows.

    See Also
    --------
    RegionalEffects : The result that holds one for each feature.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import find_regions
    >>> X = np.random.default_rng(0).integers(0, 10, size=(1000, 2))
    >>> regional = find_regions(lambda X: X[:, 0] * (X[:, 1] > 6), X)[0]
    >>> regional.rules, regional.splits
    (['x1 <= 6', 'x1 > 6'], [('x1', 6)])
    >>> regional.assign([[5, 9], [5, 2]])
    array([1, 0])
    """

    name: str
    splits: list[tuple[str, Any]]
    split_gains: list[float]
    effects: EffectsCollection
    _layout: Layout
    _conditions: list[Conditions]  # of each region

    @property
    def label(self) -> str:
        """The feature in words that say what its values are."""
        (effect,) = next(iter(self.effects.values())).values()
        return effect.label

    @property
    def rules(self) -> list[str]:
        """Each region in words."""
        return list(self.effects)

    @property
    def gain(self) -> float:
        """The share of the response's variance that the regions add."""
        return float(sum(self.split_gains))

    @property
    def shares(self) -> Array:
        """Each region's share of the rows' weight."""
        sizes = np.array(list(self.effects.sizes.values()))
        return sizes / sizes.sum()

    def describe(self, labels: Mapping[Any, str] | None = None) -> list[str]:
        """Write the rules with other words for the columns.

        Parameters
        ----------
        labels : dict, default=None
            Maps a column, by name or position, to the text to show.

        Returns
        -------
        rules : list of str
            In the order of ``rules``.
        """
        return [write_rule(region, labels or {}) for region in self._conditions]

    def assign(self, X: Any) -> Array:
        """Find the region of each row.

        A level that was not seen goes with those that ``splits`` does not list. A
        missing value that no rule names goes to the larger side of a split.

        Parameters
        ----------
        X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns that the regions were found on.

        Returns
        -------
        regions : ndarray of shape (n_samples,)
            Each row's position in ``rules``.
        """
        table = as_table(X)
        regions = np.zeros(table.shape[0], dtype=np.intp)
        # The regions part all rows, so the first is what the others leave.
        for region, conditions in enumerate(self._conditions[1:], 1):
            regions[meet_rule(conditions, self._layout, table)] = region
        return regions

    def summary(self) -> Any:
        """Tabulate the regions.

        Returns
        -------
        frame : dataframe
            A row for each ``rule``, with its ``share`` of the rows and the feature's
            ``importance`` there, pooled over the outputs.
        """
        return make_frame(self._shown(), self.effects._library)

    def to_frame(self, **options: Any) -> Any:
        """Return the regions' curves in tidy, long form.

        Parameters
        ----------
        **options : dict
            As for :meth:`Effects.to_frame`.

        Returns
        -------
        frame : dataframe
            The regions' tables, one below the other, with a column ``rule``.
        """
        table = stack(self.effects._tables("rule", **options))
        return as_frame(table, self.effects._library)

    def _title(self) -> str:
        subject = next(iter(self.effects.values()))._subject
        return f"Regions of {self.label} on the {subject} (gain = {self.gain:.3f})"

    def _shown(self) -> Columns:
        return stack(self._rows(), _OF_REGIONS)

    def _rows(self) -> list[dict[str, Any]]:
        """Return the summary's row for each region."""
        return [
            {"rule": rule, "share": share, "importance": pooled_importance(effect)}
            for rule, share in zip(self.rules, self.shares, strict=True)
            for effect in self.effects[rule].values()
        ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegionalEffects(Results[RegionalEffect]):
    """A read-only mapping from columns to their :class:`RegionalEffect`.

    It holds arrays and names, never the model, and pickles. Two features can tell of
    the same interaction, so the gains of different features do not add up.

    Attributes
    ----------
    main_effects : Effects
        The main effects of all columns on all rows, from the same predictions. Each
        ``gain`` is on top of their ``r2``.
    output_names : list
        A classifier's class labels, or a name for each output.
    classes : list or None
        All the class labels of an ordinary classifier.
    response_method : str
        The method whose response is explained.
    link : {"logit", "softmax", "log"} or None
        The link that was applied to it.

    See Also
    --------
    find_regions : The function that returns it.
    ALEDisplay : Draws it.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import find_regions
    >>> X = np.random.default_rng(0).integers(0, 10, size=(1000, 3))
    >>> regions = find_regions(lambda X: X[:, 0] * (X[:, 1] > 6) + X[:, 2], X)
    >>> regions[0].rules, regions[2].rules
    (['x1 <= 6', 'x1 > 6'], ['all rows'])
    """

    main_effects: Effects

    def summary(self) -> Any:
        """Tabulate the regions, those of the feature with the largest gain first.

        Returns
        -------
        frame : dataframe
            A row for each ``term`` and ``rule``: the term's ``gain``, the region's
            ``share`` of the rows, and the term's ``importance`` there, pooled over
            the outputs.
        """
        return make_frame(self._with_scale(self._summary()), self._library)

    def to_frame(self, **options: Any) -> Any:
        """Return all regions' curves in tidy, long form.

        Parameters
        ----------
        **options : dict
            As for :meth:`Effects.to_frame`.

        Returns
        -------
        frame : dataframe
            A row for each term, ``rule``, output and grid point.
        """
        return as_frame(self._long_form(**options), self._library)

    def _title(self) -> str:
        n_split = sum(bool(regional.splits) for regional in self.values())
        effects = self.main_effects.values()
        thin = [e.label for e in effects if e.reference_levels is not None]
        note = f"; not searched, for thin levels: {', '.join(thin)}" * bool(thin)
        return (
            f"Regions on the {self._subject}, for {n_split} of {len(self)} features "
            f"(r2 of the main effects = {self.main_effects.r2:.3f}{note})"
        )

    def _summary(self) -> Columns:
        """Return a table of each feature's regions, the largest gain first."""
        rows = [
            {"term": regional.label, "gain": regional.gain, **row}
            for regional in sorted(self.values(), key=lambda regional: -regional.gain)
            for row in regional._rows()
        ]
        return stack(rows, ["term", "gain", *_OF_REGIONS])

    def _long_form(self, **options: Any) -> Columns:
        tables = (r.effects._tables("rule", **options) for r in self.values())
        return stack([table for of_regions in tables for table in of_regions])


class Region(NamedTuple):
    """Some rows, and a feature's effect on them."""

    conditions: Conditions
    inside: Array  # a mask over all rows
    effect: Effect


def assemble(
    predictor: Predictor, effects: Effects, term: Term, regions: Sequence[Region] = ()
) -> RegionalEffect:
    """Return a feature's result, as yet without splits. No ``regions`` is all rows."""
    data, whole = predictor.data, effects[term.key]
    regions = regions or [Region((), np.ones(data.n_rows, dtype=bool), whole)]
    members = {
        write_rule(r.conditions, {}): _member(effects, term, predictor, r)
        for r in regions
    }
    collection = EffectsCollection(members, kind="regions")
    if whole.is_categorical[0]:
        collection.level_orders = {whole.name: whole.grid_values[0]}
    elif whole.n_samples:
        collection.deciles = {whole.name: whole.deciles[0]}
    return RegionalEffect(
        name=whole.name,
        splits=[],
        split_gains=[],
        effects=collection,
        _layout=data.schema.layout,
        _conditions=[region.conditions for region in regions],
    )


def _member(
    effects: Effects, term: Term, predictor: Predictor, region: Region
) -> Effects:
    """Return a region's curve as an ``Effects``, scored on its own rows."""
    (_, inside, effect), data = region, predictor.data
    at_rows = effect_on(data, term, effect)[:, inside] - effect.row_mean[:, None]
    features = {term.key: effects._features[term.key]}
    response, weights = predictor.baseline[:, inside], pick(data.weights, inside)
    fields = surrogate_fields(
        {term.key: effect}, features, response, weights, lambda _, i: at_rows[i]
    )
    return replace(effects, _features=features, **fields)


def restrict(whole: Effect, moved: MovedTerm, inside: Array) -> Effect:
    """Return the effect on the rows of the mask ``inside``.

    ``whole`` is the effect on all rows. The result keeps the part of its grid that the
    rows span, and takes its step across any interval that none of them reaches.
    """
    predictor, data = moved.predictor, moved.data
    observed = np.flatnonzero(on_rows(inside, moved.observed))
    axis, weights = moved.axes[0].take(observed), pick(moved.weights, observed)
    grid_weights = axis.spread(weights)
    kept = _spanned_points(axis, grid_weights)

    # Rows that do not reach the reference are centred on their own mean.
    reference = None if np.delete(moved.origin, kept).any() else whole.reference
    origin = grid_weights if reference is None else moved.origin
    used = np.flatnonzero(on_rows(inside, moved.used))
    fields = curve_fields(moved, origin, used, fallback=whole.values)
    rows = np.flatnonzero(inside)
    at_rows = values_at_rows(moved, fields["_values"])[:, rows]
    fields |= row_fields(moved, at_rows, rows)

    # Cut the arrays to the kept points. The steps between two kept levels add up, and
    # different rows take them, so their variances add too.
    has_missing = fields["n_missing"] > 0 and "missing_std" in fields
    variances = fields["local_std"][:, : kept[-1]] ** 2
    fields |= {
        "_values": fields["_values"][:, [*kept, -1] if has_missing else kept],
        "std_error": fields["std_error"][:, kept],
        "local_std": np.sqrt(np.add.reduceat(variances, kept[:-1], axis=1)),
        "missing_std": fields["missing_std"] if has_missing else None,
    }
    shown = replace(whole._axes[0], points=whole.grid_values[0][kept])
    if not shown.is_categorical:
        column = data.column(moved.plan.term.features[0])
        numbers = column.numbers(moved.observed)[observed]
        shown = with_quantiles(shown, Distribution(numbers, weights), column)
    effect = replace(
        whole,
        **fields,
        reference=reference,
        _axes=(shown,),
        counts=_counts(axis, axis.mass(weights), kept) * data.weight_unit,
        grid_shares=grid_weights[kept] / grid_weights.sum(),
        n_samples=len(used),
    )
    return replace(effect, _rests=rests_of(effect, at_rows, predictor, rows))


def _spanned_points(axis: Axis, grid_weights: Array) -> Array:
    """Return the positions on the grid of the rows' levels, or of their whole range."""
    if axis.cyclic:  # a part of a circle would not close
        return np.arange(axis.size)
    filled = np.flatnonzero(grid_weights)
    return filled if axis.fraction is None else np.arange(filled[0], filled[-1] + 1)


def _counts(axis: Axis, mass: Array, kept: Array) -> Array:
    """Return the weight in each level or interval of the ``kept`` points.

    ``mass`` is the weight in each level or interval of the whole grid.
    """
    if axis.fraction is None:
        return mass[kept]
    # Rows on the first kept point stood at the top of the interval below it.
    counts = mass[kept[:-1]] if len(kept) > 1 else np.zeros(1)
    counts[0] += mass.sum() - counts.sum()
    return counts
