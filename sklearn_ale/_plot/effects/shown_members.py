"""Whatever a display holds, as a list of *members*: the results to draw together."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._ale.collection import EffectsCollection
from ..._ale.effect import Effect
from ..._ale.effects import Effects
from ..._ale.units import EffectInUnits, in_units
from ..._subgroups.region_result import RegionalEffects
from ..common.same_names import with_distinct_names
from ..common.shown_outputs import ShownOutput, choose_outputs, strongest_outputs
from ..common.text import count_text, percent, visible
from .ale_options import ALEPlotOptions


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
    relative_size: float = 1.0  # against the largest of them

    def in_units(
        self, effect: Effect, output: ShownOutput, options: ALEPlotOptions
    ) -> EffectInUnits:
        """Return one of its effects in the plot's ``units``, with its band.

        A fold gets no band: the spread of the folds takes its place. It holds all
        outputs. ``output`` only says whether to mirror them, for the class that a
        binary result does not hold.
        """
        has_band = effect.std_error is not None and not self.is_fold
        return in_units(
            effect,
            self.effects._response_scale,
            options.units,
            options.confidence_level if has_band else None,
            options.simultaneous,
            mirror=output.sign < 0,
        )


def as_collection(effects: Any) -> EffectsCollection:
    """Return whatever a display holds as a collection.

    A lone result gets the label ``None``. Of regions, it has the main effects.
    """
    if isinstance(effects, EffectsCollection):
        return effects
    if isinstance(effects, RegionalEffects):
        effects = effects.main_effects
    try:
        return EffectsCollection(
            {None: effects} if isinstance(effects, Effects) else effects
        )
    except TypeError:
        raise TypeError(
            "effects must be the result of accumulated_local_effects or find_regions, "
            f"or a dict of {{label: result}}; got {type(effects).__name__}."
        ) from None


def read_members(
    collection: EffectsCollection, options: ALEPlotOptions
) -> list[Member]:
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
    name = (
        (options.line_kw or {}).get("label") if options.name is None else options.name
    )
    name = None if name == "" else name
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
    overall = np.average(
        [member.effects.mean_prediction for member in members],
        axis=0,
        weights=list(collection.sizes.values()),
    )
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
        strengths[names] = strengths.get(names, 0) + own
    return {
        label: strongest_outputs(
            choose_outputs(effects, target), strengths[repr(effects.output_names)]
        )
        for label, effects in collection.items()
    }


def _add_sizes(members: list[Member], *, as_shares: bool) -> None:
    """Set each member's ``size`` and ``relative_size`` from the weight of its rows.

    The size reads "80 rows", or "weight 2.5" unless all weights are whole. With
    ``as_shares`` its share of the total comes first: "40%, 80 rows".
    """
    weights = np.array([member.effects.total_weight for member in members])
    are_rows = np.allclose(weights, np.round(weights), rtol=1e-12)
    for member, weight in zip(members, weights, strict=True):
        member.relative_size = weight / weights.max()
        count = count_text(weight)
        member.size = (
            f"{count} row{'s' * (count != '1')}" if are_rows else f"weight {count}"
        )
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
