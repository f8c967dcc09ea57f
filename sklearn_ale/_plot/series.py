"""Which results and outputs a plot shows, and what to call them.

A *member* is one result to draw, and a *series* is one output of one member.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from .._ale.collection import EffectsCollection
from .._ale.effect import Effect
from .._ale.effects import Effects
from .._ale.units import EffectInUnits, in_units
from .._base.numbers import counted, number, percent
from .._base.stats import Array
from .._data.features import AxisMeaning
from .._results.base import OnScale
from .._subgroups.region_result import RegionalEffects
from .options import Options, keyed_features
from .sheet import Look
from .text import visible, with_notes

_T = TypeVar("_T")
MAX_OUTPUTS = 10  # as many as matplotlib's default colours tell apart
_MINOR_SIZE = 0.05  # a group is drawn faintly below this share of the largest's weight


@dataclass(frozen=True)
class ShownOutput:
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
) -> list[ShownOutput]:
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
        return [ShownOutput(i, _label(result, names[i])) for i in kept]
    position, name = result._find_output(target)
    if name == names[position]:
        return [ShownOutput(position, _label(result, name))]
    is_probability = result.response_method == "predict_proba" and result.link is None
    return [ShownOutput(0, _label(result, name), -1.0, float(is_probability))]


def left_out_outputs(result: OnScale, outputs: list[ShownOutput]) -> str:
    """Return the caption's sentence on the outputs that are not drawn.

    ``outputs`` are those that are drawn. It is "" if they are all, or only one.
    """
    n_outputs = len(result.output_names)
    if len(outputs) in (1, n_outputs):
        return ""
    kind = "outputs" if result.classes is None else "classes"
    return (
        f"The {len(outputs)} {kind} that vary most are drawn, and "
        f"{n_outputs - len(outputs)} of {n_outputs} are left out"
    )


def _label(result: OnScale, name: Any) -> str:
    """Return an output's name as text; a class that is a bare number gets "class"."""
    is_bare = result.classes is not None and not isinstance(name, str)
    return f"class {name}" if is_bare else str(name)


def quantity(
    result: OnScale, outputs: list[ShownOutput], scale: str | None = None
) -> str:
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
    columns = {
        (k, m.name) for k, m in keyed_features(results) if isinstance(k, Integral)
    }
    uses = Counter(name for _, name in columns)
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

    label: str | None
    effects: Effects
    terms: dict[Hashable, Effect]  # those to draw, by their features' names
    computed: list[Effect]  # all, for the main effects that pairs need
    outputs: list[ShownOutput]
    is_fold: bool = False
    size: str | None = None  # in words, of a group or a region
    is_minor: bool = False  # beside the largest of them


@dataclass(eq=False)
class Series:
    """One output of one member, which looks the same in every panel."""

    member: Member
    output: ShownOutput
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

    def in_units(self, effect: Effect) -> EffectInUnits:
        """Return all outputs of an effect in the plot's ``units``, with their bands.

        A fold gets no band: the spread of the folds takes its place.
        """
        has_band = effect.std_error is not None and not self.member.is_fold
        options, scale = self.options, self.member.effects._response_scale
        level = options.confidence_level if has_band else None
        mirror = self.output.sign < 0
        return in_units(
            effect, scale, options.units, level, options.simultaneous, mirror=mirror
        )


def make_series(
    members: list[Member], options: Options, first: int = 0, dashed: bool = False
) -> list[Series]:
    """Return a series for each output of each member, with looks from ``first`` on.

    Members differ by colour and their outputs by dashes. The outputs of a lone member
    differ by colour, as do all bars. Folds look like their mean. With ``dashed``,
    members of one output differ by both.
    """
    is_one = len(members) == 1 or members[0].is_fold
    by_output = (is_one and not first) or options.kind == "importance"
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


def name_quantity(series: list[Series], earlier: str) -> str:
    """Return the words for what all these series measure, for their common axis.

    That is the ``earlier`` words of the Axes, or else their ``quantity`` if they share
    it, or else their ``scale``, or else "response (scales differ)". A series that
    measures something else gets that in its label.
    """
    scales = {one.scale for one in series}
    bare = {scale.removesuffix(" at zero offset") for scale in scales}
    choices = (
        {one.quantity for one in series},
        scales,
        bare,
        {"response (scales differ)"},
    )
    words = earlier or next(names.pop() for names in choices if len(names) == 1)
    for one in series:
        is_said = one.scale == words and len(one.member.outputs) > 1
        if one.quantity != words and not is_said:
            one.label = (
                with_notes(one.label, one.quantity) if one.label else one.quantity
            )
    return words


def as_collection(effects: Any) -> EffectsCollection:
    """Return whatever a display holds as a collection.

    A lone result gets the label ``None``. Of regions, it has the main effects.
    """
    if isinstance(effects, EffectsCollection):
        return effects
    if isinstance(effects, RegionalEffects):
        effects = effects.main_effects
    results = {None: effects} if isinstance(effects, Effects) else effects
    try:
        return EffectsCollection(results)
    except TypeError:
        raise TypeError(
            "effects must be the result of accumulated_local_effects or find_regions, "
            f"or a dict of {{label: result}}; got {type(effects).__name__}."
        ) from None


def read_members(collection: EffectsCollection, options: Options) -> list[Member]:
    """Return a ``Member`` for each result and, after folds, a last one for their mean.

    A member is a result to draw, with its label, its terms and its chosen outputs. It
    raises if no result has a term.
    """
    if not any(collection.values()):
        raise ValueError(
            "There is nothing to plot: the result holds no terms. From "
            "rank_interactions, that means that no pair interacts."
        )
    # scikit-learn's displays are named through line_kw.
    name = options.name or (options.line_kw or {}).get("label") or None
    outputs = _choose_outputs(collection, options.target)
    members = [
        _member(_join(name, label), effects, effects, outputs[label])
        for label, effects in collection.items()
    ]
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
    label: str | None,
    effects: Effects,
    terms: Mapping[Hashable, Effect],
    outputs: list[ShownOutput],
) -> Member:
    """Return a member that draws ``terms``, less those computed only for a pair.

    ``terms`` are those of ``effects`` itself, or the folds' means under the same keys.
    The member keys them by their features' names, and keeps all in ``computed``.
    """
    effects = replace(effects, _terms=with_distinct_names(effects))
    names, terms = effects.term_names(), with_distinct_names(terms)
    named = {names[t]: e for t, e in terms.items() if t not in effects._auxiliary}
    return Member(label, effects, named, list(terms.values()), outputs)


def _join(*parts: Any) -> str | None:
    """Return the parts that are not ``None``, as text with commas; else ``None``."""
    return ", ".join(visible(str(part)) for part in parts if part is not None) or None


def _choose_outputs(
    collection: EffectsCollection, target: Any
) -> dict[Any, list[ShownOutput]]:
    """Return the list of outputs to draw, by the label of each result.

    That is the one that ``target`` names or, for ``None``, all, up to the ten of
    greatest importance. Results with the same outputs get the same choice, so that they
    can be compared.
    """
    strengths: dict[str, Any] = {}
    for effects in collection.values():
        names = repr(effects.output_names)
        own = sum(np.nan_to_num(e.importance) ** 2 for e in effects.values())
        strengths[names] = (
            strengths.get(names, np.zeros(len(effects.output_names))) + own
        )
    return {
        label: choose_outputs(effects, target, strengths[repr(effects.output_names)])
        for label, effects in collection.items()
    }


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


def find_terms(features: Any, members: list[Member]) -> list[Hashable]:
    """Return the keys in ``Member.terms`` of the terms that ``features`` lists.

    A term may be written as when it was computed, or by its features' names.
    ``features`` may be a single term. The keys are in its order, each once. It raises
    for an unknown term, or for none.
    """
    known: dict[Hashable, Hashable] = {}
    for member in members:
        for term, name in member.effects.term_names().items():
            if name in member.terms:
                names = member.terms[name].features
                known |= {names if len(names) > 1 else names[0]: name, term: name}
    is_one = isinstance(features, str | tuple) or not isinstance(features, Iterable)
    wanted = [features] if is_one else list(features)
    wanted = [tuple(term) if isinstance(term, list) else term for term in wanted]
    own_key = members[0].effects._own_key  # a view may have absorbed a column
    wanted = [term if term in known else own_key(term) for term in wanted]
    if not wanted or any(term not in known for term in wanted):
        unknown = [term for term in wanted if term not in known]
        raise ValueError(
            f"features must list terms that were computed; got {unknown}. The terms "
            f"are {list(dict.fromkeys(t for m in members for t in m.effects))}."
        )
    return list(dict.fromkeys(known[term] for term in wanted))


def strength(term: Hashable, members: list[Member]) -> float:
    """Return a term's importance in the outputs shown, averaged over the members.

    A member's is the root of the sum of squares over its outputs. Only members that
    have the term count, and NaN becomes 0.
    """
    shown = (
        member.terms[term].importance[[output.index for output in member.outputs]]
        for member in members
        if term in member.terms
    )
    return float(np.nan_to_num(np.mean([np.linalg.norm(values) for values in shown])))
