"""The layout of an ALE figure: which terms get a panel, and what the caption says."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from .._ale.collection import EffectsCollection
from .._ale.derived import merge_levels
from .._ale.effect import Effect, band_factors
from .._ale.effects import are_read_as_response
from .._ale.slices import choose_values, joint_effect, slice_pair
from .._ale.units import has_mean_response
from .._base.checks import check_choice
from .._base.numbers import counted, fixed, percent
from .._base.params import Units
from .._base.stats import Array, ratio
from .._data.column import match_levels
from .._subgroups.region_result import RegionalEffect, RegionalEffects
from .axis import MAX_SHOWN_LEVELS, FeatureAxis, summed_to
from .bars import Bars, add_bars
from .curves import RARE, Curve, CurvePanel, fit_heights
from .options import ColumnOptions, Kind, Options, keyed_features
from .series import (
    MAX_OUTPUTS,
    Member,
    Series,
    as_collection,
    find_terms,
    left_out_outputs,
    make_series,
    name_quantity,
    read_members,
    strength,
)
from .sheet import Look, Panel, Sheet, strongest_first
from .surfaces import Surface, add_surface
from .text import capitalise, distinct, level_labels, shorten, with_notes

_MAX_NAMED = 12  # features without regions, in the caption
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
    options: Options  # with the units settled
    interaction_units: Units  # those of a pair without its main effects


def lay_out_effects(sheet: Sheet, effects: object, options: Options) -> None:
    """Fill a sheet with what an ``ALEDisplay`` holds."""
    check_choice(options.kind, "kind", get_args(Kind))
    shown = _read_shown(effects, options, sheet.n_series)
    earlier = sheet.found[0].quantity if sheet.found else ""
    quantity, collection = name_quantity(shown.series, earlier), shown.collection
    terms = _choose_terms(sheet, shown)
    sheet.caption.insert(0, _describe_shares(shown, terms))
    if options.kind == "importance":
        _add_importances(sheet.add_panel("importance", "bars"), shown, terms, quantity)
    else:
        _add_effects(sheet, shown, terms, quantity)
    for panel in sheet.panels:
        panel.quantity = quantity
    sheet.legend_title = collection.name and shown.columns.label(collection.name)
    first = shown.members[0]
    sheet.caption.append(left_out_outputs(first.effects, first.outputs))
    sheet.caption.append((collection.note or "").removesuffix("."))


def _read_shown(effects: object, options: Options, first_look: int) -> _Shown:
    """Return the members, series and regions of what a display holds."""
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
    # As probabilities, even features that the model adds up would interact.
    bare = "effect" if options.units == "auto" else options.units
    options = replace(options, units=_settle_units(members, options))
    columns = ColumnOptions(options, keyed_features(*(m.effects for m in members)))
    is_dashed = collection.kind in ("results", "folds")
    series = make_series(members, options, first_look, is_dashed)
    return _Shown(collection, members, series, regions, columns, options, bare)


def _settle_units(members: list[Member], options: Options) -> Any:
    """Return the units to draw in, with what "auto" stands for.

    A pair's lines are mean responses only if both of its main effects are there.
    """
    if options.kind == "importance" or options.units != "auto":
        return "effect" if options.kind == "importance" else options.units
    for member in members:
        mains = {e.features[0] for e in member.computed if len(e.features) == 1}
        named = {name for effect in member.terms.values() for name in effect.features}
        if options.pair_kind == "lines" and not named <= mains:
            return "effect"
    results = [member.effects for member in members]
    return "response" if are_read_as_response(results) else "effect"


def _choose_terms(sheet: Sheet, shown: _Shown) -> list[Hashable]:
    """Return the terms to draw in their order, and tell the caption of the others."""
    members, options, regions = shown.members, shown.options, shown.regions
    terms = list(dict.fromkeys(term for member in members for term in member.terms))
    terms = terms if options.features is None else find_terms(options.features, members)
    strengths = {
        t: (regions[t].gain if regions else 0, strength(t, members)) for t in terms
    }
    are_named = not all(member.effects._all_features for member in members)
    # An array of Axes may have been titled, or paired with another, by column.
    has_order = are_named or options.features is not None or sheet.n_axes is not None
    has_order |= len(regions) not in (0, len(members[0].effects))
    is_ranked = not has_order if options.order == "auto" else options.order != "given"
    has_axes = options.kind == "effect" and sheet.n_axes == len(terms)
    if options.features is not None or has_axes or (are_named and not regions):
        return sheet.order(strengths, is_ranked)

    whole = [
        t
        for t in sheet.order(strengths, is_ranked)
        if regions and not regions[t].splits
    ]
    if 0 < len(whole) < len(terms):
        names = [members[0].terms[term].features[0] for term in whole]
        labels = shorten([shown.columns.label(name) for name in names], 50)
        if len(labels) > _MAX_NAMED:
            labels[_MAX_NAMED - 1 :] = [f"and {len(labels) - _MAX_NAMED + 1} more"]
        joint = "; " if any("," in label for label in labels) else ", "
        sheet.caption.append(f"No regions were found for {joint.join(labels)}")
        strengths = {term: strengths[term] for term in terms if term not in whole}
    kept = strongest_first(strengths)[: options.max_panels]
    if n_left_out := len(strengths) - len(kept):
        count = f"{n_left_out:,} of {counted(len(strengths), 'term')}"
        sheet.caption.append(f"Only the strongest are drawn: {count} are left out")
    return sheet.order({t: strengths[t] for t in terms if t in kept}, is_ranked)


def _add_importances(
    panel: Panel, shown: _Shown, terms: list[Hashable], quantity: str
) -> None:
    """Add a bar for each term and series. Folds are dots on their mean's bar."""
    effects = {t: e for member in shown.members for t, e in member.terms.items()}
    names = distinct([effects[term]._label(shown.columns.labels) for term in terms])
    folds = [member for member in shown.members if member.is_fold]
    level, every = shown.options.confidence_level, []
    for one in (one for one in shown.series if not one.member.is_fold):
        over = f"(over {one.member.effects.n_refits} refits)"
        bars = Bars(one.look, one.label, f"{shown.options.level} interval {over}")
        i = one.output.index
        for term, name in zip(terms, names, strict=True):
            if (effect := one.member.terms.get(term)) is None:
                continue
            half = 0.0
            if effect.importance_std is not None and level is not None:
                half = (band_factors(effect, level, False) * effect.importance_std)[i]
            bars.add(name, effect.importance[i], half)
            if folds:
                bars.points[name] = [fold.terms[term].importance[i] for fold in folds]
        every.append(bars)
    add_bars(panel, every, f"Importance: standard deviation of the ALE\n({quantity})")


def _add_effects(
    sheet: Sheet, shown: _Shown, terms: list[Hashable], quantity: str
) -> None:
    """Add one panel for each main effect, and one for each series of a pair."""
    options, with_curves = shown.options, list[CurvePanel]()
    for term in terms:
        holders = [member for member in shown.members if term in member.terms]
        n_features = len(holders[0].terms[term].features)
        features = [_feature_axis(shown, term, holders, i) for i in range(n_features)]
        if n_features == 1:
            panel = sheet.add_panel(str(term), f"units={options.units!r}")
            with_curves.append(_main_effect(panel, shown, term, features[0]))
        else:
            with_curves += _add_pair(sheet, shown, term, features)
    fit_heights(with_curves, options)
    label = capitalise(quantity) if options.units == "response" else f"ALE: {quantity}"
    for i, panel in enumerate(sheet.panels):  # those of curves have a grid
        left = sheet.panels[i - 1]
        if panel.grid and left.grid and i % options.n_cols and not sheet.n_axes:
            panel.repeats_y = options.ax is None and panel.y.limits == left.y.limits
        elif panel.grid:
            panel.y.label = label
    _explain_curves(sheet, shown, with_curves)


def _main_effect(
    panel: Panel, shown: _Shown, term: Hashable, feature: FeatureAxis
) -> CurvePanel:
    """Fill a panel with a curve for each series, or for each region of the term."""
    options, collection = shown.options, shown.collection
    series = [one for one in shown.series if term in one.member.terms]
    rows = [member.terms[term] for member in shown.members if term in member.terms]
    # Models may be explained on the same rows, and the folds' mean is on theirs.
    rows = {"folds": rows[:-1], "results": rows[:1]}.get(collection.kind, rows)
    if regional := shown.regions.get(term):
        members = read_members(regional.effects, options)
        rules = regional.describe(options.labels)
        for member, rule in zip(members, rules, strict=True):
            member.label, member.outputs = rule, shown.members[0].outputs
            member.terms = dict(zip([term], member.terms.values(), strict=True))
        gain = percent(regional.gain, int(regional.gain < 0.095))
        title = f"Regions add {gain} of the variance"
        panel.legend_title = title if regional.splits else "No regions"
        series = make_series(members, options)
    curves = [Curve(one.member.terms[term], one) for one in series]
    if regional and options.mask_empty and feature.meaning.period:
        for curve in curves:  # it goes all the way round, even where it has no rows
            curve.empty = curve.effect.counts == 0
    deciles = collection.deciles.get(feature.name, rows[0].deciles[0])
    return CurvePanel(panel, curves, feature, rows, deciles)


def _add_pair(
    sheet: Sheet, shown: _Shown, term: Hashable, features: list[FeatureAxis]
) -> list[CurvePanel]:
    """Add a panel for each series of a pair, and return those that hold curves."""
    options, with_curves = shown.options, []
    series = [
        s for s in shown.series if term in s.member.terms and not s.member.is_fold
    ]
    if sheet.n_axes is None and len(series) > (
        limit := options.max_panels or len(series)
    ):
        sheet.caption.append(f"{len(series) - limit} panels of {term} are left out")
        series = series[:limit]
    is_surface = options.pair_kind == "surface"
    surfaces = [_surface(shown, one, term) for one in series if is_surface]
    for i, one in enumerate(series):
        pair = one.member.terms[term]
        panel = sheet.add_panel(str(term), f"pair_kind={options.pair_kind!r}")
        if is_surface:
            add_surface(panel, surfaces[i], surfaces, features)
        else:
            with_curves.append(_slices(panel, shown, Curve(pair, one), *features))
        lines = [None if panel.found.term else one.label]
        has_strip = is_surface and (panel.x.has_strip or panel.y.has_strip)
        if pair.n_missing and not has_strip:
            lines.append(
                f"{counted(pair.n_missing, 'row')} with a missing value left out"
            )
        panel.title = "\n".join(filter(None, lines))
    return with_curves


def _surface(shown: _Shown, series: Series, term: Hashable) -> Surface:
    """Return a pair's bare interaction, or its joint effect if that was asked for."""
    effect, options = series.member.terms[term], shown.options
    if options.add_main_effects:
        return Surface(joint_effect(effect, series.member.computed), series)
    options = replace(options, units=shown.interaction_units)
    return Surface(effect, replace(series, options=options))


def _slices(
    panel: Panel, shown: _Shown, whole: Curve, first: FeatureAxis, second: FeatureAxis
) -> CurvePanel:
    """Fill a panel with a ``whole`` pair's curves at a few values of its ``second``."""
    pair, series, options = whole.effect, whole.series, shown.options
    if panel.found.term:
        raise ValueError(
            f"Two sets of slices of {pair.features} cannot share an Axes. Pass "
            "ALEDisplay a dict of results to draw them side by side."
        )
    given, grid, note = options.slices, pair.grid_values[1], None
    if isinstance(given, Mapping):
        given = shown.columns.by_name(given).get(second.name)
    values = choose_values(pair, given)
    if given is None and second.meaning.kind == "weekday" and len(grid) > 1:
        values = np.arange(grid[0], grid[-1])
    elif given is None and second.meaning.period and len(grid) > 1:
        values = values[values < grid[-1]]  # a cycle's last point is its first again
    elif given is None and second.levels is not None:
        values = values[np.argsort(second.place(values))]
        if len(values) < len(grid):
            note = f"the {len(values)} commonest of {counted(len(grid), 'level')}"
    panel.legend_title = with_notes(second.label, second.units, note)
    if second.levels is None:
        labels = second.words(second.place(values))
    else:  # which may not be among those that an axis would keep
        labels = level_labels(second.name, values)
    # A mean response at a value of the second feature includes what that value does.
    add_second = options.add_main_effects or options.units == "response"
    slices = slice_pair(pair, series.member.computed, values, add_second=add_second)
    shades, curves = np.linspace(0, _LAST_SHADE, len(values)), []
    for i, one in enumerate(slices):
        look = Look(i, shade=shades[i] if pair.is_ordered[1] else None)
        empty = one.is_empty if options.mask_empty else None
        curves.append(
            Curve(one.effect, replace(series, label=labels[i], look=look), empty)
        )
    rows = curves[0].effect
    deciles = shown.collection.deciles.get(first.name, rows.deciles[0])
    return CurvePanel(panel, curves, first, [rows], deciles)


def _feature_axis(
    shown: _Shown, term: Hashable, holders: list[Member], i: int
) -> FeatureAxis:
    """Return the axis of a term's feature ``i`` (0 or 1), with its levels in order."""
    effects = [member.terms[term] for member in holders]
    effects = [effect for effect in effects if effect.n_samples] or effects[:1]
    first, levels = effects[0], None
    name, zone = first.features[i], first.time_zones[i]
    if first.is_categorical[i]:
        orders = [effect.grid_values[i] for effect in effects]
        order = shown.collection.level_orders.get(name) if len(holders) > 1 else None
        levels = merge_levels(orders if order is None else [order, *orders])
    feature = FeatureAxis(name, first.grid_values[i], levels, zone, shown.columns)
    if levels is None:
        return feature
    # The mean of the folds would count each row a second time.
    holders = holders[:-1] if holders[0].is_fold else holders
    # A pair's levels are sorted as in their main effect. Without one they stay as
    # computed, where levels that are alike stand together.
    mains = [
        (member, effect)
        for member in holders
        for effect in member.computed
        if effect.features == (name,) and effect.is_categorical[0]
    ]
    own = [(member, member.terms[term]) for member in holders]
    means, n_rows = _level_means(levels, mains or own, 0 if mains else i)
    how = shown.options.level_order
    if not (mains or how == "effect" or len(levels) > MAX_SHOWN_LEVELS):
        means = 0 * means
    is_ordered = all(e.is_ordered[i] or e._axes[i].has_given_order for e in effects)
    feature.arrange_levels(how, is_ordered, means, n_rows)
    return feature


def _level_means(
    levels: Array, effects: list[tuple[Member, Effect]], axis: int
) -> tuple[Array, Array]:
    """Return each level's mean effect, and its number of rows: both (n_levels,).

    The ``effects`` have these levels along ``axis``, and count in their member's first
    output. Rows are counted in units of the mean weight.
    """
    totals, weights = np.zeros((2, len(levels)))
    for member, effect in (pair for pair in effects if pair[1].n_samples):
        places, mass = (
            match_levels(effect.grid_values[axis], levels),
            effect.grid_counts,
        )
        totals[places] += summed_to(
            member.outputs[0].change(effect.values) * mass, axis
        )
        weights[places] += summed_to(mass, axis)
    n_rows = sum(effect.n_samples for _, effect in effects)
    return ratio(totals, weights), ratio(weights * n_rows, np.array(weights.sum()))


def _explain_curves(sheet: Sheet, shown: _Shown, panels: list[CurvePanel]) -> None:
    """Add the sentences on the curves to the caption, or to its hints."""
    drawn = {mark.attribute for one in panels for mark in one.panel.marks}
    n_bands, first = max((one.n_bands for one in panels), default=0), shown.members[0]
    if n_bands > MAX_OUTPUTS and shown.options.confidence_level is not None:
        sheet.caption.append(f"The bands of {n_bands} curves are left out")
    if "count_bars_" in drawn:
        are_rows = all(
            effect.max_samples_per_bin
            or abs(effect.counts.sum() - effect.n_samples) < 1e-6
            for effect in first.terms.values()
        )
        text = f"Grey bars show the {'number' if are_rows else 'weight'} of rows"
        sizes = [member.effects.total_weight for member in shown.members]
        is_own = shown.collection.kind == "results" and not np.allclose(sizes, sizes[0])
        sheet.hints.append(text + f" of {first.label}" * is_own)
    if "hollows" in drawn:
        rare = f"under {percent(RARE)} of the commonest"
        sheet.hints.append(f"Hollow points are rare levels ({rare})")
    if shown.options.units != "response":
        return
    for curve in (curve for one in panels for curve in one.curves):
        result = curve.series.member.effects
        scale = result._response_scale
        if not has_mean_response([curve.effect], scale):
            sheet.hints.append(f"Heights are of a row at the mean {result.scale}")
        elif scale.link is not None:
            sheet.hints.append("Heights are means over the rows")
        is_cut = np.isin(curve.numbers.values[curve.series.output.index], [0, 1]).any()
        if is_cut and scale.is_probability and scale.link not in ("logit", "softmax"):
            sheet.caption.append("Probabilities are cut off at 0 and 1")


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
    return f"{text}; sampled, at most {counted(cap, 'row')} a bin" if cap else text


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
        return with_notes("none", *notes, f"R² = {fixed(r2, 2)}")
    return with_notes(percent(max(r2, 0)), *notes)
