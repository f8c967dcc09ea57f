"""What an ALE display is asked to draw: its options, and its results by name."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from .._core.stats import Array
from .._options import Picked, check_choice, check_count
from .._results.effects import Effect, Effects
from .derived import joint_effect, mean_effect
from .outputs import View, choose_views


@dataclass(frozen=True)
class PlotOptions(Picked):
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
    """What ``from_estimator`` or ``from_cv_results`` knows beyond the effects."""

    hidden: list[Hashable] = field(default_factory=list)  # computed for the pairs' sake
    group_name: str | None = None
    are_folds: bool = False
    level_orders: dict[str, Array] = field(default_factory=dict)
    deciles: dict[str, Array] = field(default_factory=dict)


@dataclass(eq=False)
class Source:
    """One result to draw: its label, its effects by feature names, and its outputs."""

    label: str | None
    effects: Effects
    terms: dict[Hashable, Effect]
    views: list[View]
    is_fold: bool = False


def read_sources(effects: Any, origin: Origin, options: PlotOptions) -> list[Source]:
    """Return a source for each result and, after folds, one for their mean."""
    # scikit-learn's displays are named through line_kw.
    name = (
        options.name
        if options.name is not None
        else (options.line_kw or {}).get("label")
    )
    sources = [
        _source(label, e, origin, options) for label, e in _labelled(effects, name)
    ]
    if not any(source.terms for source in sources):
        raise ValueError(
            "There is nothing to plot: the result holds no terms. From "
            "rank_interactions, that means that no pair interacts."
        )
    if not origin.are_folds:
        return sources
    first = sources[0]
    if any(s.effects.output_names != first.effects.output_names for s in sources):
        raise ValueError(
            "The folds' models know different classes. Use stratified folds."
        )
    terms = {
        term: mean_effect([s.terms[term] for s in sources], origin.deciles)
        for term in first.terms
    }
    return [
        *sources,
        Source(options.name or "mean of the folds", first.effects, terms, first.views),
    ]


def _source(
    label: str | None, effects: Effects, origin: Origin, options: PlotOptions
) -> Source:
    terms = {
        term: effect for term, effect in effects.items() if term not in origin.hidden
    }
    if options.add_main_effects and options.kind == "effect":
        terms = {
            t: joint_effect(e, effects) if len(e.features) == 2 else e
            for t, e in terms.items()
        }
    named = {_identity(effect, terms, term): effect for term, effect in terms.items()}
    views = choose_views(effects, options.target)
    return Source(label, effects, named, views, is_fold=origin.are_folds)


def _labelled(effects: Any, name: str | None) -> list[tuple[str | None, Effects]]:
    if isinstance(effects, Effects):
        return [(None if name is None else str(name), effects)]
    if not (
        isinstance(effects, Mapping)
        and effects
        and all(isinstance(e, Effects) for e in effects.values())
    ):
        raise TypeError(
            "effects must be the result of accumulated_local_effects, or a dict of "
            f"{{label: result}}; got {type(effects).__name__}."
        )
    prefix = "" if name is None else f"{name}, "
    return [(f"{prefix}{label}", result) for label, result in effects.items()]


def _identity(
    effect: Effect, terms: dict[Hashable, Effect], term: Hashable
) -> Hashable:
    """Match terms across results by their names, unless those repeat in one."""
    repeats = sum(other.features == effect.features for other in terms.values()) > 1
    return (effect.features, term) if repeats else effect.features
