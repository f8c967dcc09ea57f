"""The layout of an ALE figure: which terms get a panel, and what the caption says."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Number

import numpy as np

from .._ale.collection import EffectsCollection
from .._ale.derived import merge_levels
from .._ale.effect import Effect, band_factors
from .._ale.effects import are_read_as_response
from .._ale.slices import choose_values, joint_effect, slice_pair
from .._ale.units import has_mean_response
from .._base.numbers import percent
from .._base.params import Units
from .._base.stats import Array, ratio
from .._data.column import match_levels
from .._data.level_order import named_order
from .._subgroups.region_result import RegionalEffect, RegionalEffects
from .axis import MAX_SHOWN_LEVELS, FeatureAxis, summed_to
from .bars import Bars, bar_panel
from .curves import RARE, Curve, CurvePanel, curve_panel, fit_heights
from .options import ALEPlotOptions, ColumnOptions, LevelOrder
from .series import (
    MAX_OUTPUTS,
    Member,
    Series,
    ShownOutput,
    as_collection,
    find_terms,
    left_out_outputs,
    make_series,
    read_members,
    shown_quantity,
    strength,
)
from .sheet import Canvas, Found, Look, Panel, Sheet
from .surfaces import Surface, surface_panel
from .text import capitalise, distinct, shorten, with_notes

_MAX_NAMED = 12  # features without regions, in the caption
_MAX_ORDERED = 120  # levels that are all drawn, if they have an order of their own
_MAX_LISTED = 4  # more shares than this are given as a range
_LAST_SHADE = 0.8  # of the style's colour map, whose end is too pale for lines


@dataclass
class _Shown:
    """What a figure shows, before it is cut into panels."""

    collection: EffectsCollection
    members: list[Member]
    series: list[Series]
    regions: dict[Hashable, RegionalEffect]  # by term; empty unless regions are drawn
    columns: ColumnOptions
    options: ALEPlotOptions
    canvas: Canvas


def ale_sheet(effects: object, options: ALEPlotOptions, canvas: Canvas) -> Sheet:
    """Lay out what an ``ALEDisplay`` holds."""
    collection = as_collection(effects)
    members, regions = read_members(collection, options), {}
    if isinstance(effects, RegionalEffects):
        if options.kind == "importance":
            raise ValueError(
                "kind='importance' does not show regions. Plot their main_effects, or "
                "read their gains in summary()."
            )
        names = members[0].effects.term_names()
        regions = {names[term]: regional for term, regional in effects.items()}
        members[0].terms = {term: members[0].terms[term] for term in regions}
    if options.kind == "importance":
        options = replace(options, units="effect")
    elif options.units == "auto":
        options = replace(
            options, units=_usual_units(members, options), keeps_interactions=True
        )
    columns = ColumnOptions.of(options, [i for m in members for i in m.effects.items()])
    series = make_series(
        members, options, canvas.n_series, collection.kind in ("results", "folds")
    )
    shown = _Shown(collection, members, series, regions, columns, options, canvas)

    # A series names what it measures, unless the axis does.
    quantity = canvas.at(0).quantity or shown_quantity(series)
    for one in series:
        if one.quantity != quantity and (
            one.scale != quantity or len(one.member.outputs) == 1
        ):
            one.label = (
                with_notes(one.label, one.quantity) if one.label else one.quantity
            )

    terms, left_out = _choose_terms(shown)
    sheet = Sheet(
        [], [_describe_shares(shown, terms), *left_out], colors=options.colors
    )
    sheet.legend_title = collection.name and columns.label(collection.name)
    if options.kind == "importance":
        sheet.panels.append(_importances(shown, terms, quantity))
    else:
        _add_panels(sheet, shown, terms, quantity)
    for panel in sheet.panels:
        panel.quantity = quantity
    sheet.caption.append(left_out_outputs(members[0].effects, members[0].outputs))
    sheet.caption.append((collection.note or "").removesuffix("."))
    return sheet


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


def _choose_terms(shown: _Shown) -> tuple[list[Hashable], list[str]]:
    """Return the terms to draw in their order, and sentences on those left out."""
    members, options, regions = shown.members, shown.options, shown.regions
    terms = list(dict.fromkeys(term for member in members for term in member.terms))
    terms = terms if options.features is None else find_terms(options.features, members)
    strengths = {
        term: (regions[term].gain if regions else 0, strength(term, members))
        for term in terms
    }
    are_named = not all(member.effects._all_features for member in members)
    # An array of Axes may have been titled, or paired with another, by column.
    has_order = (
        are_named or options.features is not None or shown.canvas.n_axes is not None
    )
    has_order |= len(regions) not in (0, len(members[0].effects))
    is_ranked = options.order == "importance" or (
        options.order == "auto" and not has_order
    )
    terms, notes = (
        shown.canvas.order(terms, strengths if is_ranked else None),
        list[str](),
    )
    has_axes = options.kind == "effect" and shown.canvas.n_axes == len(terms)
    if options.features is not None or has_axes or (are_named and not regions):
        return terms, notes

    whole = [term for term in terms if regions and not regions[term].splits]
    if 0 < len(whole) < len(terms):
        names = [members[0].terms[term].features[0] for term in whole]
        labels = shorten([shown.columns.label(name) for name in names], 50)
        if len(labels) > _MAX_NAMED:
            labels[_MAX_NAMED - 1 :] = [f"and {len(labels) - _MAX_NAMED + 1} more"]
        joint = "; " if any("," in label for label in labels) else ", "
        notes.append(f"No regions were found for {joint.join(labels)}")
        terms = [term for term in terms if term not in whole]
    kept = sorted(terms, key=strengths.__getitem__, reverse=True)[: options.max_panels]
    if n_left_out := len(terms) - len(kept):
        notes.append(
            f"Only the strongest are drawn: {n_left_out} of {len(terms)} terms are "
            "left out"
        )
    return shown.canvas.order([term for term in terms if term in kept], None), notes


def _importances(shown: _Shown, terms: list[Hashable], quantity: str) -> Panel:
    """Return a bar for each term and series. Folds are dots on their mean's bar."""
    effects = {t: e for member in shown.members for t, e in member.terms.items()}
    names = distinct([effects[term]._label(shown.columns.labels) for term in terms])
    folds = [member for member in shown.members if member.is_fold]
    level, every = shown.options.confidence_level, []
    for one in (one for one in shown.series if not one.member.is_fold):
        bars, i = Bars({}, one.look, one.label, shown.options.bar_kw), one.output.index
        for term, name in zip(terms, names, strict=True):
            if (effect := one.member.terms.get(term)) is None:
                continue
            bars.values[name] = value = effect.importance[i]
            if folds:
                bars.points[name] = [fold.terms[term].importance[i] for fold in folds]
            if effect.importance_std is not None and level is not None:
                half = (band_factors(effect, level, False) * effect.importance_std)[i]
                bars.intervals[name] = max(0, value - half), value + half
                refits = f"over {one.member.effects.n_refits} refits"
                bars.interval_name = f"{100 * level:g}% interval ({refits})"
        every.append(bars)
    label = f"Importance: standard deviation of the ALE\n({quantity})"
    return bar_panel(
        "importance", every, label, shown.canvas.at(0), shown.canvas.is_grey
    )


def _add_panels(
    sheet: Sheet, shown: _Shown, terms: list[Hashable], quantity: str
) -> None:
    """Add one panel for each main effect, and one for each series of a pair."""
    options, canvas, panels = shown.options, shown.canvas, sheet.panels
    with_curves: dict[int, CurvePanel] = {}
    for term in terms:
        held = [one for one in shown.series if term in one.member.terms]
        holders = [member for member in shown.members if term in member.terms]
        n_axes = len(holders[0].terms[term].features)
        features = [_feature_axis(shown, term, holders, i) for i in range(n_axes)]
        if n_axes == 1:
            panels.append(panel := Panel(str(term), f"units={options.units!r}"))
            with_curves[len(panels) - 1] = _main_effect(
                panel, shown, term, held, features[0], canvas.at(len(panels) - 1)
            )
            continue
        held = [one for one in held if not one.member.is_fold]
        if canvas.n_axes is None and len(held) > (
            limit := options.max_panels or len(held)
        ):
            sheet.caption.append(f"{len(held) - limit} panels of {term} are left out")
            held = held[:limit]
        surfaces = [
            _surface(one, term) for one in held if options.pair_kind == "surface"
        ]
        for k, one in enumerate(held):
            pair, found = one.member.terms[term], canvas.at(len(panels))
            panels.append(panel := Panel(str(term), f"pair_kind={options.pair_kind!r}"))
            if surfaces:
                surface_panel(
                    panel,
                    surfaces[k],
                    surfaces,
                    [*map(copy, features)],
                    found,
                    canvas.is_grey,
                )
            else:
                with_curves[len(panels) - 1] = _slices(
                    panel, shown, pair, one, features, found
                )
            lines = [None if found.term else one.label]
            if pair.n_missing and not (
                panel.y.has_strip or (surfaces and panel.x.has_strip)
            ):
                lines.append(f"{pair.n_missing:,} rows with a missing value left out")
            panel.title = "\n".join(filter(None, lines))

    fit_heights(list(with_curves.values()), options.share_y)
    for i, one_panel in with_curves.items():
        if i % options.n_cols == 0 or i - 1 not in with_curves or canvas.n_axes:
            one_panel.panel.y.label = (
                capitalise(quantity)
                if options.units == "response"
                else f"ALE: {quantity}"
            )
    for is_hint, sentence in _explain_curves(shown, list(with_curves.values())):
        (sheet.hints if is_hint else sheet.caption).append(sentence)


def _main_effect(
    panel: Panel,
    shown: _Shown,
    term: Hashable,
    series: list[Series],
    feature: FeatureAxis,
    found: Found,
) -> CurvePanel:
    """Fill a panel with a curve for each series, or for each region of the term."""
    options, collection = shown.options, shown.collection
    rows = [member.terms[term] for member in shown.members if term in member.terms]
    # Models may be explained on the same rows, and the folds' mean is on theirs.
    rows = {"folds": rows[:-1], "results": rows[:1]}.get(collection.kind, rows)
    if regional := shown.regions.get(term):
        members = read_members(regional.effects, replace(options, name=None))
        for member, rule in zip(
            members, regional.describe(options.labels), strict=True
        ):
            member.label, member.outputs = rule, shown.members[0].outputs
            member.terms = dict(zip([term], member.terms.values(), strict=True))
        gain = percent(regional.gain, int(regional.gain < 0.095))
        panel.legend_title = (
            f"Regions add {gain} of the variance" if regional.splits else "No regions"
        )
        series = make_series(members, options)
    curves = [Curve(one.member.terms[term], one) for one in series]
    if regional and options.mask_empty and feature.meaning.period:
        for curve in curves:  # it goes all the way round, even where it has no rows
            curve.empty = curve.effect.counts == 0
    deciles = collection.deciles.get(feature.name, rows[0].deciles[0])
    return curve_panel(panel, curves, feature, rows, deciles, found)


def _surface(series: Series, term: Hashable) -> Surface:
    """Return a pair's bare interaction, or its joint effect if that was asked for."""
    effect, options = series.member.terms[term], series.options
    if options.add_main_effects:
        return Surface(joint_effect(effect, series.member.computed), series)
    if options.keeps_interactions:
        # As probabilities, even features that the model adds up would interact.
        series = replace(series, options=replace(options, units="effect"))
    return Surface(effect, series)


def _slices(
    panel: Panel,
    shown: _Shown,
    pair: Effect,
    series: Series,
    features: list[FeatureAxis],
    found: Found,
) -> CurvePanel:
    """Fill a panel with a pair as curves, at a few values of its second feature."""
    if found.term:
        raise ValueError(
            f"Two sets of slices of {pair.features} cannot share an Axes. Pass "
            "ALEDisplay a dict of results to draw them side by side."
        )
    options, (first, second), grid = shown.options, features, pair.grid_values[1]
    given, note = options.slices, None
    if isinstance(given, Mapping):
        given = shown.columns.by_name(given).get(second.name)
    values = choose_values(pair, given)
    if given is None and second.meaning.period and len(grid) > 1:
        # A cycle's last point is its first again.
        is_weekday = second.meaning.kind == "weekday"
        values = (
            np.arange(grid[0], grid[-1]) if is_weekday else values[values < grid[-1]]
        )
    if given is None and second.levels is not None:
        values = values[np.argsort(second.place(values))]
        if len(values) < len(grid):
            note = f"the {len(values)} commonest of {len(grid)} levels"
    units = None if second.selection else second.units
    panel.legend_title = with_notes(second.label, units, note)
    # A mean response at a value of the second feature includes what that value does.
    add_second = options.add_main_effects or options.units == "response"
    slices = slice_pair(pair, series.member.computed, values, add_second=add_second)
    shades, curves = np.linspace(0, _LAST_SHADE, len(values)), []
    for i, (one, label) in enumerate(zip(slices, second.words(values), strict=True)):
        look = Look(i, shade=shades[i] if pair.is_ordered[1] else None)
        own = replace(series, label=label, look=look)
        curves.append(
            Curve(one.effect, own, one.is_empty if options.mask_empty else None)
        )
    rows = curves[0].effect
    deciles = shown.collection.deciles.get(first.name, rows.deciles[0])
    return curve_panel(panel, curves, copy(first), [rows], deciles, found)


def _feature_axis(
    shown: _Shown, term: Hashable, holders: list[Member], i: int
) -> FeatureAxis:
    """Return the axis of a term's feature ``i`` (0 or 1), with its levels in order.

    Of very many levels, it keeps the strongest.
    """
    own = [(member.terms[term], i, member.outputs[0]) for member in holders]
    effects = [e for e, _, _ in own if e.n_samples] or [own[0][0]]
    first, levels, how = effects[0], None, shown.options.level_order
    name = first.features[i]
    if first.is_categorical[i]:
        orders = [effect.grid_values[i] for effect in effects]
        order = shown.collection.level_orders.get(name) if len(holders) > 1 else None
        levels = merge_levels(orders if order is None else [order, *orders])
    feature = FeatureAxis(
        name, first.grid_values[i], levels, first.time_zones[i], shown.columns
    )
    if levels is None:
        return feature
    # A pair's levels are sorted as in their main effect. Without one they stay as
    # computed, where levels that are alike stand together.
    mains = [
        (effect, 0, member.outputs[0])
        for member in holders
        for effect in member.computed
        if effect.features == (name,) and effect.is_categorical[0]
    ]
    is_ordered = all(e.is_ordered[i] or e._axes[i].has_given_order for e in effects)
    if len(levels) > (_MAX_ORDERED if is_ordered else MAX_SHOWN_LEVELS):
        # The mean of the folds would count each row a second time.
        rows = (mains or own)[: -1 if holders[0].is_fold else None]
        feature.keep_extremes(*level_means(levels, rows))
    else:
        by = mains or (own if how == "effect" else [])
        feature.levels = sort_levels(levels, how, is_ordered=is_ordered, effects=by)
    return feature


def sort_levels(
    levels: Array,
    how: LevelOrder,
    *,
    is_ordered: bool,
    effects: Sequence[tuple[Effect, int, ShownOutput]],
) -> Array:
    """Return the levels in the order that ``level_order`` (``how``) asks for.

    ``is_ordered`` says that they have an order of their own, which only "effect"
    overrides. Otherwise "auto" puts names such as weekdays in their natural order,
    numbers and times by value, and any others by effect.

    To sort by effect, each of ``effects`` gives an ``Effect``, its axis that has these
    levels, and an output. Levels rise by their mean effect over all those rows, and
    keep their order if ``effects`` is empty.
    """
    are_codes = levels.dtype.kind in "biufmM" or all(
        isinstance(level, Number | np.bool_) for level in levels
    )
    if how == "computed" or (is_ordered and how != "effect"):
        return levels
    if how == "auto" and (order := named_order(levels)) is not None:
        return levels[order]  # weekdays, months or ranges, as text
    if how == "value" or (how == "auto" and are_codes):
        keys = levels if are_codes else np.array([str(level) for level in levels])
        return levels[np.argsort(keys, kind="stable")]
    return levels[np.argsort(level_means(levels, effects)[0], kind="stable")]


def level_means(
    levels: Array, effects: Sequence[tuple[Effect, int, ShownOutput]]
) -> tuple[Array, Array]:
    """Return each level's mean effect, and its number of rows: both (n_levels,).

    ``effects`` are as in ``sort_levels``. Rows are counted in units of the mean weight.
    """
    totals, weights = np.zeros((2, len(levels)))
    for effect, axis, output in effects:
        if effect.n_samples:
            places = match_levels(effect.grid_values[axis], levels)
            mass = effect.grid_counts
            totals[places] += summed_to(output.change(effect.values) * mass, axis)
            weights[places] += summed_to(mass, axis)
    n_rows = sum(effect.n_samples for effect, _, _ in effects)
    return ratio(totals, weights), ratio(weights * n_rows, np.array(weights.sum()))


def _explain_curves(
    shown: _Shown, panels: list[CurvePanel]
) -> Iterator[tuple[bool, str]]:
    """Yield the sentences on the curves, each after whether it is only a hint."""
    curves = [curve for one in panels for curve in one.curves]
    drawn = {mark.attribute for one in panels for mark in one.panel.marks}
    n_bands = max(
        (sum(not c.series.member.is_fold for c in one.curves) for one in panels),
        default=0,
    )
    if n_bands > MAX_OUTPUTS and shown.options.confidence_level is not None:
        yield False, f"The bands of {n_bands} curves are left out"
    if "count_bars_" in drawn:
        effects = [e for member in shown.members[:1] for e in member.terms.values()]
        are_rows = all(
            e.max_samples_per_bin or abs(e.counts.sum() - e.n_samples) < 1e-6
            for e in effects
        )
        text = f"Grey bars show the {'number' if are_rows else 'weight'} of rows"
        sizes = [member.effects.total_weight for member in shown.members]
        if shown.collection.kind == "results" and not np.allclose(sizes, sizes[0]):
            text += f" of {shown.members[0].label}"
        yield True, text
    if "hollows" in drawn:
        yield True, f"Hollow points are rare levels (under {RARE:.0%} of the commonest)"
    for curve in curves if shown.options.units == "response" else ():
        result = curve.series.member.effects
        scale = result._response_scale
        if not has_mean_response([curve.effect], scale):
            yield True, f"Heights are of a row at the mean {result.scale}"
        elif scale.link is not None:
            yield True, "Heights are means over the rows"
        is_cut = np.isin(curve.numbers.values[curve.series.output.index], [0, 1]).any()
        if is_cut and scale.is_probability and scale.link not in ("logit", "softmax"):
            yield False, "Probabilities are cut off at 0 and 1"


def _describe_shares(shown: _Shown, terms: list[Hashable]) -> str:
    """Return "These terms show 93% of the variance of the log-odds", or the like.

    The share is of all that a member has computed, for its one drawn output or else for
    all together. Those of folds, or of many members, are given as a range.
    """
    members = [member for member in shown.members if member.is_fold] or shown.members
    scales = {member.effects.scale for member in members}
    scale = members[0].effects.scale if len(scales) == 1 else "response"
    shares = {m: r2 for m in members if not np.isnan(r2 := _share(m))}
    if not shares:
        return f"The {scale} is constant on these rows"
    if len(shares) > _MAX_LISTED or members[0].is_fold:
        ends = min(shares.values()), max(shares.values())
        amount = " to ".join(dict.fromkeys(map(_percent, ends)))
    else:
        amount = ", ".join(
            _percent(r2, m.label, m.effects.scale * (len(scales) > 1))
            for m, r2 in shares.items()
        )
    subject, counts = "These terms", {len(member.effects) for member in members}
    if shown.regions:
        subject = "Without regions, all main effects"
    elif not all(set(member.terms) <= set(terms) for member in members):
        subject = f"All {counts.pop()} terms" if len(counts) == 1 else "All terms"
    text = f"{subject} show {amount} of the variance of the {scale}"
    effects = [effect for member in members for effect in member.effects.values()]
    if all(len(effect.features) == 2 for effect in effects):
        # Pairs only correct the main effects, so their own share would say nothing.
        text = f"Interactions on the {scale}, beyond the main effects"
    cap = max(effect.max_samples_per_bin or 0 for effect in effects)
    return f"{text}; sampled, at most {cap:,} rows a bin" if cap else text


def _share(member: Member) -> float:
    """Return the R² of a member's terms, for its one drawn output or for all."""
    effects, i = member.effects, member.outputs[0].index
    if not (effects and len(member.outputs) == 1 < len(effects.output_names)):
        return effects.r2
    weakest = min(reversed(list(effects)), key=lambda t: effects[t].importance[i])
    return float(effects.cumulative_r2[weakest][i])


def _percent(r2: float, *notes: str | None) -> str:
    """Return "93% (notes)", or "none (notes, R² = −0.12)" if it is clearly negative."""
    if r2 <= -0.005:
        return with_notes("none", *notes, f"R² = −{-r2:.2f}")
    return with_notes(percent(max(r2, 0)), *notes)
