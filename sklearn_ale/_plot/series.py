"""Which results and outputs a plot shows, and what to call them.

A *member* is one result to draw, and a *series* is one output of one member.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from .._ale.collection import EffectsCollection
from .._ale.effect import Effect
from .._ale.effects import Effects, are_read_as_response
from .._ale.units import EffectInUnits
from .._base.numbers import counted, number, percent
from .._base.stats import Array
from .._data.features import AxisMeaning
from .._results.base import OnScale
from .._subgroups.region_result import RegionalEffects
from .options import ColumnOptions, Options, keyed_features
from .sheet import Look
from .text import visible, with_notes

_T = TypeVar("_T")
MAX_OUTPUTS = 10  # as many as matplotlib's default colours tell apart
_MINOR_SIZE = 0.05  # a group is drawn faintly below this share of the largest's weight


@dataclass(frozen=True)
class Output:
    """One output to draw: the row ``index`` of a result's arrays.

    A binary classifier's result holds only one class. The other is its mirror image,
    ``shift - value``, and has a ``sign`` of -1.
    """

    index: int
    label: str
    sign: float = 1.0
    shift: float = 0.0

    def change(self, values: Array) -> Array:
        """Return ``sign * values[index]``, of centred effects (n_outputs, ...)."""
        return self.sign * values[self.index]

    def level(self, values: Array) -> Array:
        """Return ``shift + sign * values[index]``, of responses (n_outputs, ...)."""
        return self.shift + self.change(values)


def choose_outputs(
    result: OnScale, target: Any, strengths: Array | None = None
) -> list[Output]:
    """Return the outputs to draw: the one that ``target`` names, or all for ``None``.

    With ``strengths`` (n_outputs,), all are at most the ``MAX_OUTPUTS`` strongest, in
    their order. If ``target`` is the class that a binary result does not hold, its
    output mirrors the other.
    """
    names = result.output_names
    if target is None:
        kept = np.arange(len(names))
        if strengths is not None:
            kept = np.sort(np.argsort(-strengths, kind="stable")[:MAX_OUTPUTS])
        return [Output(i, _label(result, names[i])) for i in kept.tolist()]
    position, name = result._find_output(target)
    if name == names[position]:
        return [Output(position, _label(result, name))]
    is_probability = result.response_method == "predict_proba" and result.link is None
    return [Output(0, _label(result, name), -1.0, float(is_probability))]


def left_out_outputs(result: OnScale, outputs: list[Output]) -> str:
    """Return the caption's sentence on the outputs that are not drawn.

    ``outputs`` are those that are drawn. It is "" if they are all, or only one.
    """
    n_outputs = len(result.output_names)
    if len(outputs) in (1, n_outputs):
        return ""
    kind = "outputs" if result.classes is None else "classes"
    count = f"{n_outputs - len(outputs):,} of {n_outputs:,}"
    drawn = f"The {len(outputs)} {kind} that vary most are drawn"
    return f"{drawn}, and {count} are left out"


def _label(result: OnScale, name: Any) -> str:
    """Return an output's name as text; a class that is a bare number gets "class"."""
    is_bare = result.classes is not None and not isinstance(name, str)
    return f"class {name}" if is_bare else str(name)


def quantity(result: OnScale, outputs: list[Output], scale: str | None = None) -> str:
    """Return the words for what is shown, such as "log-odds of >50K".

    The output is named if only one is drawn, and it is a class or one of several
    outputs. ``scale`` replaces the result's own word, here "log-odds".
    """
    is_named = result._names_outputs and len(outputs) == 1
    suffix = f" of {outputs[0].label}" if is_named else ""
    return (scale or result.scale) + suffix


def with_distinct_names(terms: Mapping[Hashable, _T]) -> dict[Hashable, _T]:
    """Return the results by term, with "x (column 3)" for a name of several columns.

    Such a column can only be asked for by position, so a term's key tells which it is.
    Results that need no new name are returned as they are.
    """
    results: dict[Hashable, Any] = dict(terms)
    columns = {key: m.name for key, m in keyed_features(results)}
    uses = Counter(name for key, name in columns.items() if isinstance(key, Integral))
    for term, result in results.items():
        if any(uses[name] > 1 for name in result.features):
            meanings = tuple(
                replace(m, column=m.column + f" (column {key})" * (uses[m.name] > 1))
                for key, m in keyed_features({term: result})
            )
            results[term] = _renamed(result, meanings)
    return results


def _renamed(result: Any, meanings: tuple[AxisMeaning, ...]) -> Any:
    """Return a copy of one term's result, with other ``meanings`` and their names."""
    if isinstance(result, Effect):
        axes = zip(result._axes, meanings, strict=True)
        return replace(result, _axes=tuple(replace(a, meaning=m) for a, m in axes))
    return replace(result, features=tuple(m.name for m in meanings), _meanings=meanings)


@dataclass(eq=False)
class Member:
    """One result to draw: a model, a group, a fold, the folds' mean or a region."""

    label: str  # may be empty
    effects: Effects
    terms: dict[Hashable, Effect]  # those to draw, by their features' names
    computed: list[Effect]  # all, for the main effects that pairs need
    outputs: list[Output]
    is_fold: bool = False
    size: str | None = None  # in words, of a group or a region
    is_minor: bool = False  # beside the largest of them


@dataclass(eq=False)
class Series:
    """One output of one member, which looks the same in every panel."""

    member: Member
    output: Output
    label: str | None
    look: Look
    options: Options

    @property
    def scale(self) -> str:
        """What its values are, such as "odds ratio"."""
        return self.member.effects._scale_in(self.options.units)

    @property
    def quantity(self) -> str:
        """Its scale, with the output's name if its member draws only that one."""
        return quantity(self.member.effects, self.member.outputs, self.scale)

    def rounding(self, effect: Effect, neutral: float) -> float:
        """Return how far rounding alone may move a height near ``neutral``."""
        is_scaled = self.member.effects.link == "log" and neutral > 0
        return float(effect.rounding[self.output.index]) * (neutral if is_scaled else 1)

    def in_units(self, effect: Effect) -> EffectInUnits:
        """Return all outputs of an effect in the plot's ``units``, with their bands.

        A fold gets no band: the spread of the folds takes its place.
        """
        has_band = effect.std_error is not None and not self.member.is_fold
        level = self.options.confidence_level if has_band else None
        units, is_whole = self.options.units, self.options.simultaneous
        scale, mirror = self.member.effects._response_scale, self.output.sign < 0
        return EffectInUnits(effect, scale, units, level, is_whole, mirror=mirror)


def _make_series(
    members: list[Member], options: Options, first: int = 0, dashed: bool = False
) -> list[Series]:
    """Return a series for each output of each member, with looks from ``first`` on.

    Members differ by colour and their outputs by dashes. The outputs of a lone member
    differ by colour, as do all bars. Folds look like their mean. With ``dashed``,
    members of one output differ by both.
    """
    is_one = len(members) == 1 or members[0].is_fold
    by_output = (is_one and not first) or options.kind != "effect"
    series: list[Series] = []
    for i, member in enumerate(members):
        is_single = len(member.outputs) == 1
        start = first if is_one else first + (len(series) if by_output else i)
        name = member.label and with_notes(member.label, member.size)
        for k, output in enumerate(member.outputs):
            look = Look(start + k) if by_output else Look(start, dashed & is_single, k)
            label = ", ".join(filter(None, [name, None if is_single else output.label]))
            series.append(Series(member, output, label or None, look, options))
    return series


class Shown:
    """What an ``ALEDisplay`` shows, before it is cut into panels.

    Attributes
    ----------
    collection, members, series
        Its results. A lone one has the label ``None``; of regions, it is the main
        effects.
    regions : dict of term to RegionalEffect
        Empty unless regions are drawn.
    options, columns
        The options, with the ``units`` settled, and those that go by column.
    interaction_units : str
        The units of a pair without its main effects.
    """

    def __init__(self, effects: Any, options: Options, first_look: int) -> None:
        self.collection, self.regions = _as_collection(effects), {}
        self.members = members = _read_members(self.collection, options)
        if isinstance(effects, RegionalEffects):
            names = members[0].effects.term_names()
            self.regions = {names[term]: regional for term, regional in effects.items()}
            members[0].terms = {term: members[0].terms[term] for term in self.regions}
        # As probabilities, even features that the model adds up would interact.
        self.interaction_units = "effect" if options.units == "auto" else options.units
        self.options = options = replace(options, units=_units(members, options))
        features = keyed_features(*(member.effects for member in members))
        self.columns = ColumnOptions(options, features)
        is_dashed = self.collection.kind in ("results", "folds")
        self.series = _make_series(members, options, first_look, is_dashed)

    def holders(self, term: Hashable) -> dict[Member, Effect]:
        """Return the members that have a term, each with its effect."""
        return {one: one.terms[term] for one in self.members if term in one.terms}

    def series_of(self, term: Hashable) -> list[Series]:
        """Return the series that have a term, or else those of its regions."""
        if term not in self.regions:
            return [one for one in self.series if term in one.member.terms]
        members = _read_members(self.regions[term].effects, self.options)
        rules = self.regions[term].describe(self.options.labels)
        for member, rule in zip(members, rules, strict=True):
            member.label, member.outputs = rule, self.members[0].outputs
            member.terms = {term: member.computed[0]}
        return _make_series(members, self.options)

    def strength(self, term: Hashable) -> tuple[float, float]:
        """Return the gain of a term's regions or else 0, and then its importance.

        That is the mean over its holders, of the root of the sum of squares over their
        outputs. NaN becomes 0.
        """
        each = [
            np.linalg.norm(effect.importance[[one.index for one in member.outputs]])
            for member, effect in self.holders(term).items()
        ]
        gain = self.regions[term].gain if self.regions else 0
        return gain, np.nan_to_num(np.mean(each))

    def terms(self) -> list[Hashable]:
        """Return the keys in ``Member.terms`` of all terms, or of the ``features``.

        A term may be written as when it was computed, or by its features' names.
        ``features`` may be a single term. The keys are in its order, each once. It
        raises for an unknown term, or for none.
        """
        features, members = self.options.features, self.members
        if features is None:
            return list(dict.fromkeys(term for one in members for term in one.terms))
        known: dict[Hashable, Hashable] = {}
        for member in members:
            for term, name in member.effects.term_names().items():
                if name in member.terms:
                    names = member.terms[name].features
                    known |= {names if len(names) > 1 else names[0]: name, term: name}
        is_one = isinstance(features, str | tuple) or not isinstance(features, Iterable)
        given: Any = [features] if is_one else features
        wanted = [tuple(term) if isinstance(term, list) else term for term in given]
        own_key = members[0].effects._own_key  # a view may have absorbed a column
        wanted = [term if term in known else own_key(term) for term in wanted]
        if (unknown := [term for term in wanted if term not in known]) or not wanted:
            raise ValueError(
                f"features must list terms that were computed; got {unknown}. The "
                f"terms are {[*dict.fromkeys(t for m in members for t in m.effects)]}."
            )
        return list(dict.fromkeys(known[term] for term in wanted))

    def name_quantity(self, earlier: str) -> str:
        """Return the words for what all series measure, for their common axis.

        That is the ``earlier`` words of the Axes, or else their ``quantity`` if they
        share it, or else their ``scale``, or else "response (scales differ)". A series
        that measures something else gets that in its label.
        """
        scales = {one.scale for one in self.series}
        bare = {scale.removesuffix(" at zero offset") for scale in scales}
        choices = {one.quantity for one in self.series}, scales, bare
        shared = (names.pop() for names in choices if len(names) == 1)
        words = earlier or next(shared, "response (scales differ)")
        for one in self.series:
            is_said = one.scale == words and len(one.member.outputs) > 1
            if (own := one.quantity) != words and not is_said:
                one.label = with_notes(one.label, own) if one.label else own
        return words


def _as_collection(effects: Any) -> EffectsCollection:
    """Return whatever a display holds as a collection, or refuse it."""
    if isinstance(effects, EffectsCollection):
        return effects
    results = effects.main_effects if isinstance(effects, RegionalEffects) else effects
    results = {None: results} if isinstance(results, Effects) else results
    try:
        return EffectsCollection(results)
    except TypeError:
        raise TypeError(
            "effects must be the result of accumulated_local_effects or find_regions, "
            f"or a dict of {{label: result}}; got {type(effects).__name__}."
        ) from None


def _units(members: list[Member], options: Options) -> Any:
    """Return the units to draw in, with what "auto" stands for.

    A pair's lines are mean responses only if both of its main effects are there.
    """
    if options.kind != "effect" or options.units != "auto":
        return options.units if options.kind == "effect" else "effect"
    for member in members:
        mains = {e.features[0] for e in member.computed if len(e.features) == 1}
        named = {name for effect in member.terms.values() for name in effect.features}
        if options.pair_kind == "lines" and not named <= mains:
            return "effect"
    results = [member.effects for member in members]
    return "response" if are_read_as_response(results) else "effect"


def _read_members(collection: EffectsCollection, options: Options) -> list[Member]:
    """Return a ``Member`` for each result and, after folds, a last one for their mean.

    Of many outputs, it has those of greatest importance. Results with the same outputs
    get the same choice, so that they can be compared. It raises if none has a term.
    """
    if not any(collection.values()):
        raise ValueError(
            "There is nothing to plot: the result holds no terms. From "
            "rank_interactions, that means that no pair interacts."
        )
    strengths: dict[str, Any] = defaultdict(float)
    for effects in collection.values():
        for squares in (np.nan_to_num(e.importance) ** 2 for e in effects.values()):
            strengths[repr(effects.output_names)] += squares
    # scikit-learn's displays are named through line_kw.
    name, members = options.name or (options.line_kw or {}).get("label") or None, []
    for key, effects in collection.items():
        own = strengths.get(repr(effects.output_names))
        outputs = choose_outputs(effects, options.target, own)
        label = ", ".join(visible(str(one)) for one in (name, key) if one is not None)
        members.append(_member(label, effects, effects, outputs))
    if collection.kind in ("groups", "regions"):
        _add_sizes(members, as_shares=collection.kind == "regions")
    if collection.kind != "folds":
        return members
    first, means = members[0], collection.mean()
    each = [member.effects.mean_prediction for member in members]
    overall = np.average(each, axis=0, weights=list(collection.sizes.values()))
    pooled = replace(first.effects, mean_prediction=overall)
    mean = _member(options.name or "mean of the folds", pooled, means, first.outputs)
    return [*(replace(member, is_fold=True) for member in members), mean]


def _member(
    label: str, effects: Effects, terms: Mapping[Any, Effect], outputs: list[Output]
) -> Member:
    """Return a member that draws ``terms``, less those computed only for a pair.

    ``terms`` are those of ``effects`` itself, or the folds' means under the same keys.
    The member keys them by their features' names, and keeps all in ``computed``.
    """
    effects = replace(effects, _terms=with_distinct_names(effects))
    names, terms = effects.term_names(), with_distinct_names(terms)
    named = {names[t]: e for t, e in terms.items() if t not in effects._auxiliary}
    return Member(label, effects, named, list(terms.values()), outputs)


def _add_sizes(members: list[Member], *, as_shares: bool) -> None:
    """Set each member's ``size`` and ``is_minor`` from the weight of its rows.

    The size reads "80 rows", or "weight 2.5" unless all weights are whole. With
    ``as_shares`` its share of the total comes first: "40%, 80 rows".
    """
    weights = np.array([member.effects.total_weight for member in members])
    are_rows = np.allclose(weights, np.round(weights), rtol=1e-12)
    for member, weight in zip(members, weights, strict=True):
        member.is_minor = weight < _MINOR_SIZE * weights.max()
        rows = counted(round(weight), "row")
        member.size = rows if are_rows else f"weight {number(weight, 2)}"
        if as_shares:
            member.size = f"{percent(weight / weights.sum())}, {member.size}"
