"""What an ALE display is asked to draw: its options, and its results by name."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from .._core.stats import Array
from .._options import check_choice, check_count
from .._results.collection import EffectsCollection
from .._results.derived import joint_effect
from .._results.effects import Effect, Effects
from .outputs import View, choose_views


@dataclass(frozen=True)
class ALEPlotOptions:
    ax: Any
    n_cols: int
    kind: str
    order: str
    target: Any
    name: str | None
    confidence_level: float | None
    add_main_effects: bool
    share_y: bool
    mask_empty: bool
    line_kw: dict[str, Any] | None
    contour_kw: dict[str, Any] | None
    bar_kw: dict[str, Any] | None

    def __post_init__(self) -> None:
        check_choice(self.kind, "kind", ("effect", "importance"))
        check_choice(self.order, "order", ("given", "importance"))
        check_count(self.n_cols, "n_cols")
        level = self.confidence_level
        if level is not None and not (isinstance(level, Real) and 0 < level < 1):
            raise ValueError(
                "confidence_level must lie strictly between 0 and 1, or be None; got "
                f"{level!r}."
            )


@dataclass(frozen=True)
class Origin:
    """What a display of format 1 kept beside its effects. Only pickles hold it."""

    hidden: list[Hashable] = field(default_factory=list)  # computed for the pairs' sake
    group_name: str | None = None
    are_folds: bool = False
    level_orders: dict[str, Array] = field(default_factory=dict)
    deciles: dict[str, Array] = field(default_factory=dict)


def move_origin_to_effects(state: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a display's state: its results now know what they are."""
    origin, effects = state.pop("_origin"), state["effects"]
    hidden = tuple(origin.hidden)
    if isinstance(effects, Effects):
        return state | {"effects": replace(effects, _auxiliary=hidden)}
    if origin.are_folds or origin.level_orders or origin.deciles:
        effects = EffectsCollection(
            {label: replace(e, _auxiliary=hidden) for label, e in effects.items()},
            kind="folds" if origin.are_folds else "groups",
            name=origin.group_name,
        )
        effects.level_orders, effects.deciles = origin.level_orders, origin.deciles
    return state | {"effects": effects}


def as_collection(effects: Any) -> EffectsCollection:
    """Treat whatever a display holds alike. A lone result has the label ``None``."""
    if isinstance(effects, EffectsCollection):
        return effects
    try:
        return EffectsCollection(
            {None: effects} if isinstance(effects, Effects) else effects
        )
    except TypeError:
        raise TypeError(
            "effects must be the result of accumulated_local_effects, or a dict of "
            f"{{label: result}}; got {type(effects).__name__}."
        ) from None


@dataclass(eq=False)
class Source:
    """One result to draw: its label, its effects by feature names, and its outputs."""

    label: str | None
    effects: Effects
    terms: dict[Hashable, Effect]
    views: list[View]
    is_fold: bool = False


def read_sources(
    collection: EffectsCollection, options: ALEPlotOptions
) -> list[Source]:
    """Return a source for each result and, after folds, one for their mean."""
    # scikit-learn's displays are named through line_kw.
    name = (
        options.name
        if options.name is not None
        else (options.line_kw or {}).get("label")
    )
    are_folds = collection.kind == "folds"
    sources = [
        _source(_label(name, label), effects, dict(effects), options, are_folds)
        for label, effects in collection.items()
    ]
    if not any(source.terms for source in sources):
        raise ValueError(
            "There is nothing to plot: the result holds no terms. From "
            "rank_interactions, that means that no pair interacts."
        )
    if not are_folds:
        return sources
    label = options.name or "mean of the folds"
    return [
        *sources,
        _source(label, sources[0].effects, collection.mean(), options, False),
    ]


def _source(
    label: str | None,
    effects: Effects,
    terms: dict[Hashable, Effect],
    options: ALEPlotOptions,
    is_fold: bool,
) -> Source:
    if options.add_main_effects and options.kind == "effect":
        terms = {
            t: joint_effect(e, terms.values()) if len(e.features) == 2 else e
            for t, e in terms.items()
        }
    names = effects.term_names()
    named = {names[t]: e for t, e in terms.items() if t not in effects._auxiliary}
    views = choose_views(effects, options.target)
    return Source(label, effects, named, views, is_fold)


def _label(name: str | None, member: Any) -> str | None:
    return ", ".join(str(part) for part in (name, member) if part is not None) or None
