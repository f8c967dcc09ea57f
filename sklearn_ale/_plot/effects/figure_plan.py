"""Which panels an ALE figure has, and what is in each, before anything is drawn."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from ..._ale.collection import EffectsCollection
from ..._ale.effect import Effect
from ..._ale.effects import are_read_as_response
from ..._base.params import Units
from ..._base.stats import Array
from ..._subgroups.region_result import RegionalEffect, RegionalEffects
from ..common.feature_axis import FeatureAxis, panel_size
from ..common.figure_options import ColumnOptions
from ..common.shown_outputs import ShownOutput, left_out_outputs
from ..common.sizes import Size
from ..common.subplots import count_axes, order_panels
from ..common.text import font_points, percent, shorten, wrap
from .ale_options import ALEPlotOptions
from .shared_axis import level_means, make_axis, sort_levels
from .shown_members import Member, as_collection, find_terms, read_members, strength

# Of a legend within a panel: the height of a line in inches, its width in font sizes,
# and the most lines for which the panel grows.
_LEGEND_LINE, _LEGEND_WIDTH, _MAX_LINES = 0.2, 17, 14
_MAX_NAMED = 12  # features without regions, in the caption


@dataclass
class PanelPlan:
    """What one panel shows: a main effect of all members, or one output of a pair.

    A pair's panel has one member.
    """

    term: Hashable
    members: list[Member]
    features: list[FeatureAxis]
    output: ShownOutput | None = None  # of a pair
    regions: str | None = None  # the title of the legend, if the members are regions

    @property
    def effect(self) -> Effect:
        """The term's effect in the first member."""
        return self.members[0].terms[self.term]

    def size(self, options: ALEPlotOptions) -> Size:
        """Return the panel's size in inches, taller if a legend will stand in it."""
        if self.output is not None and options.pair_kind == "surface":
            return panel_size(*self.features)
        size = panel_size(self.features[0])
        n_lines = 3 * (self.output is not None)
        if self.regions is not None:
            room = _LEGEND_WIDTH * font_points()
            rules = (wrap(f"{m.label} ({m.size})", room, "small") for m in self.members)
            n_lines = sum(rule.count("\n") + 1 for rule in rules)
            n_lines = 1 + n_lines * len(self.members[0].outputs)
        return size._replace(
            height=size.height + _LEGEND_LINE * min(n_lines, _MAX_LINES)
        )


@dataclass
class FigurePlan:
    """The members, terms and panels to draw, and sentences on what is left out."""

    collection: EffectsCollection
    members: list[Member]
    columns: ColumnOptions
    options: ALEPlotOptions
    regions: dict[Hashable, RegionalEffect]  # by term; empty unless regions are drawn
    terms: list[Hashable] = field(default_factory=list)
    panels: list[PanelPlan] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)

    def deciles(self, effect: Effect) -> Array:
        """Return the deciles of a curve's feature, over the rows of all groups."""
        return self.collection.deciles.get(effect.features[0], effect.deciles[0])


def plan_figure(effects: object, options: ALEPlotOptions) -> FigurePlan:
    """Return which results, terms and panels to draw, and notes on what is left out.

    ``effects`` is what an ``ALEDisplay`` holds. Nothing is drawn.
    """
    collection = as_collection(effects)
    members = read_members(collection, options)
    if options.units == "auto":
        options = replace(
            options, units=_usual_units(members, options), keeps_interactions=True
        )
    regions = {}
    if isinstance(effects, RegionalEffects):
        if options.kind == "importance":
            raise ValueError(
                "kind='importance' does not show regions. Plot their main_effects, or "
                "read their gains in summary()."
            )
        names = members[0].effects.term_names()
        regions = {names[term]: regional for term, regional in effects.items()}
        members[0].terms = {term: members[0].terms[term] for term in regions}
    columns = ColumnOptions.of(options, [i for m in members for i in m.effects.items()])
    plan = FigurePlan(collection, members, columns, options, regions)
    plan.notes["outputs"] = left_out_outputs(members[0].effects, members[0].outputs)
    plan.notes["groups"] = (collection.note or "").removesuffix(".")
    strengths = _strengths(plan)
    plan.terms = order_panels(
        options.ax, list(strengths), strengths if _is_by_strength(plan) else None
    )
    if regions:
        _drop_features_without_regions(plan)
    if not _are_all_wanted(plan):
        _keep_strongest(plan, strengths)
    if options.kind == "effect":
        plan.panels = [panel for term in plan.terms for panel in _panels(plan, term)]
        _limit_panels_of_pairs(plan)
    return plan


def _usual_units(members: list[Member], options: ALEPlotOptions) -> Units:
    """Return what ``units="auto"`` stands for.

    A pair's lines are mean responses only if both of its main effects are there.
    """
    for member in members:
        mains = {e.features[0] for e in member.computed if len(e.features) == 1}
        named = {name for effect in member.terms.values() for name in effect.features}
        if options.pair_kind == "lines" and not named <= mains:
            return "effect"
    results = [member.effects for member in members]
    return "response" if are_read_as_response(results) else "effect"


def _is_by_strength(plan: FigurePlan) -> bool:
    """Tell whether the panels are to be sorted, strongest first.

    They are with ``order="importance"``. With "auto" they are unless the caller named
    the terms, when computing or plotting, or gave an array of Axes or a divided one.
    """
    options = plan.options
    if options.order != "auto":
        return options.order == "importance"
    # An array of Axes may have been titled, or paired with another, by column.
    return (
        options.features is None
        and count_axes(options.ax) is None
        and all(member.effects._all_features for member in plan.members)
        and len(plan.regions) in (0, len(plan.members[0].effects))
    )


def _drop_features_without_regions(plan: FigurePlan) -> None:
    """Name in the caption, in place of a panel, each feature that has no regions.

    They keep their panels if the caller asked for them, or if nothing else is left.
    """
    whole, options = plan.members[0].terms, plan.options
    kept = [term for term in plan.terms if plan.regions[term].splits]
    if options.features is not None or count_axes(options.ax) == len(plan.terms):
        return
    if 0 < len(kept) < len(plan.terms):
        names = [whole[term].features[0] for term in plan.terms if term not in kept]
        labels = shorten([plan.columns.label(name) for name in names], 50)
        if len(labels) > _MAX_NAMED:
            labels[_MAX_NAMED - 1 :] = [f"and {len(labels) - _MAX_NAMED + 1} more"]
        joint = "; " if any("," in label for label in labels) else ", "
        plan.notes["regions"] = f"No regions were found for {joint.join(labels)}"
        plan.terms = kept


def _strengths(plan: FigurePlan) -> dict[Hashable, tuple[float, float]]:
    """Return ``{term: (gain, importance)}`` for the terms to draw, in the given order.

    The gain is the share of the variance that the term's regions add, or 0 without
    regions.
    """
    members, chosen = plan.members, plan.options.features
    gains = {term: regional.gain for term, regional in plan.regions.items()}
    terms = list(dict.fromkeys(term for member in members for term in member.terms))
    terms = terms if chosen is None else find_terms(chosen, members)
    return {term: (gains.get(term, 0), strength(term, members)) for term in terms}


def _are_all_wanted(plan: FigurePlan) -> bool:
    """Tell whether the caller named the terms, or gave an Axes for each.

    ``max_panels`` then cuts none. For regions, only naming them in ``plot`` counts, and
    for importances, Axes do not.
    """
    options = plan.options
    are_named = not all(member.effects._all_features for member in plan.members)
    has_axes = options.kind == "effect" and count_axes(options.ax) == len(plan.terms)
    return options.features is not None or has_axes or (are_named and not plan.regions)


def _keep_strongest(
    plan: FigurePlan, strengths: dict[Hashable, tuple[float, float]]
) -> None:
    """Cut ``plan.terms`` down to the ``max_panels`` strongest, and note how many go."""
    limit, n_terms = plan.options.max_panels, len(plan.terms)
    if limit is None or n_terms <= limit:
        return
    kept = set(sorted(plan.terms, key=strengths.__getitem__, reverse=True)[:limit])
    plan.terms = [term for term in plan.terms if term in kept]
    plan.notes["terms"] = (
        f"Only the strongest are drawn: {n_terms - limit} of {n_terms} terms are left "
        "out"
    )


def _limit_panels_of_pairs(plan: FigurePlan) -> None:
    """Cut each pair's panels down to ``max_panels``, and note how many go.

    A pair has one for each member and output, which could make too tall a figure. None
    is cut if the caller gave an Axes for each panel.
    """
    limit, kept = plan.options.max_panels, list[PanelPlan]()
    if limit is None or count_axes(plan.options.ax) == len(plan.panels):
        return
    for term in plan.terms:
        kept += [panel for panel in plan.panels if panel.term == term][:limit]
    if n_left_out := len(plan.panels) - len(kept):
        plan.notes["pairs"] = f"{n_left_out} panels of pairs are left out"
    plan.panels = kept


def _panels(plan: FigurePlan, term: Hashable) -> list[PanelPlan]:
    """Return the plans of a term's panels.

    A main effect has one, for all members that hold it, or for its regions. A pair has
    one for each output of each member that is not a fold.
    """
    holders = [member for member in plan.members if term in member.terms]
    n_axes = len(holders[0].terms[term].features)
    features = [_feature_axis(plan, term, holders, axis) for axis in range(n_axes)]
    if plan.regions:
        return [_regional_panel(plan, PanelPlan(term, holders, features))]
    if n_axes == 1:
        return [PanelPlan(term, holders, features)]
    return [
        PanelPlan(term, [member], features, output)
        for member in holders
        for output in member.outputs
        if not member.is_fold
    ]


def _regional_panel(plan: FigurePlan, whole: PanelPlan) -> PanelPlan:
    """Return a copy of the panel ``whole``, whose members are its feature's regions.

    Each is labelled by its rule, and ``regions`` is the title of their legend.
    """
    regional = plan.regions[whole.term]
    members = read_members(regional.effects, replace(plan.options, name=None))
    for member, rule in zip(
        members, regional.describe(plan.options.labels), strict=True
    ):
        member.label, member.outputs = rule, whole.members[0].outputs
        member.terms = dict(zip([whole.term], member.terms.values(), strict=True))
    title = f"Regions add {percent(regional.gain)} of the variance"
    if regional.gain < 0.095:
        title = f"Regions add {regional.gain:.1%} of the variance"
    return replace(
        whole, members=members, regions=title if regional.splits else "No regions"
    )


def _feature_axis(
    plan: FigurePlan, term: Hashable, holders: list[Member], axis: int
) -> FeatureAxis:
    """Return the axis for one feature of a term, with its levels in their drawn order.

    ``axis`` (0 or 1) says which feature, and ``holders`` are the members that have the
    term. A main effect of very many levels keeps only its lowest and highest.
    """
    effects, how = [m.terms[term] for m in holders], plan.options.level_order
    name = effects[0].features[axis]
    order = plan.collection.level_orders.get(name) if len(holders) > 1 else None
    feature = make_axis(effects, axis, plan.columns, order)
    if feature.levels is None:
        feature.deciles = plan.collection.deciles.get(name, feature.deciles)
        return feature
    # A pair's levels are sorted as in their main effect. Without one they stay as
    # computed, where levels that are alike stand together.
    mains = [
        (effect, 0, member.outputs[0])
        for member in holders
        for effect in member.computed
        if effect.features == (name,) and effect.is_categorical[0]
    ]
    own = [(e, axis, m.outputs[0]) for e, m in zip(effects, holders, strict=True)]
    if feature.has_too_many_levels and len(effects[0].features) == 1:
        # The mean of the folds would count each row a second time.
        rows = own[:-1] if plan.collection.kind == "folds" else own
        feature.keep_extremes(*level_means(feature.levels, rows))
        return feature
    feature.levels = sort_levels(
        feature.levels,
        how,
        is_ordered=all(
            e.is_ordered[axis] or any(e._has_given_order[axis : axis + 1])
            for e in effects
        ),
        effects=mains or (own if how == "effect" else []),
    )
    return feature
