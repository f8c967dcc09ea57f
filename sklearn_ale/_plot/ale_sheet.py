"""The layout of an ALE figure: which terms get a panel, and what the caption says."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import get_args

import numpy as np

from .._ale.derived import merge_levels
from .._ale.effect import Effect, band_factors
from .._ale.slices import choose_values, joint_effect, slice_pair
from .._ale.units import has_mean_response
from .._base.checks import check_choice
from .._base.numbers import capitalise, counted, fine_percent, fixed, listed, percent
from .._base.stats import Array, ratio
from .._data.column import match_levels
from .axis import MAX_SHOWN_LEVELS, FeatureAxis, summed_to
from .bars import Bars, add_bars
from .curves import RARE, Curve, CurvePanel, fit_heights
from .options import Kind, Options
from .series import MAX_OUTPUTS, Member, Series, Shown, left_out_outputs
from .sheet import Look, Panel, Sheet, strongest_first
from .surfaces import Surface, add_surface
from .text import distinct, level_labels, shorten, with_notes

_MAX_NAMED = 11  # features without regions, in the caption
_MAX_LISTED = 4  # more shares than this are given as a range
_LAST_SHADE = 0.8  # of the style's colour map, whose end is too pale for lines


def lay_out_effects(sheet: Sheet, effects: object, options: Options) -> None:
    """Fill a sheet with what an ``ALEDisplay`` holds."""
    check_choice(options.kind, "kind", get_args(Kind))
    shown = Shown(effects, options, sheet.n_series)
    if shown.regions and options.kind != "effect":
        raise ValueError(
            f"kind={options.kind!r} does not show regions. Plot their main_effects, or "
            "read their gains in summary()."
        )
    collection, first = shown.collection, shown.members[0]
    sheet.quantity = shown.name_quantity(sheet.quantity)
    sheet.legend_title = collection.name and shown.columns.label(collection.name)
    terms = _choose_terms(sheet, shown)
    sheet.caption.insert(0, _describe_shares(shown, terms))
    add_panels = _add_effects if options.kind == "effect" else _add_importances
    add_panels(sheet, shown, terms)
    sheet.caption.append(left_out_outputs(first.effects, first.outputs))
    sheet.caption.append((collection.note or "").removesuffix("."))


def _choose_terms(sheet: Sheet, shown: Shown) -> list[Hashable]:
    """Return the terms to draw in their order, and tell the caption of the others."""
    members, options, regions = shown.members, shown.options, shown.regions
    strengths = {term: shown.strength(term) for term in shown.terms()}
    are_named = not all(member.effects._all_features for member in members)
    # An array of Axes may have been titled, or paired with another, by column.
    has_order = are_named or options.features is not None or sheet.n_axes is not None
    has_order |= len(regions) not in (0, len(members[0].effects))
    is_ranked = not has_order if options.order == "auto" else options.order != "given"
    terms = sheet.order(strengths, is_ranked)
    has_axes = options.kind == "effect" and sheet.n_axes == len(terms)
    if options.features is not None or has_axes or (are_named and not regions):
        return terms

    whole = [term for term in terms if regions and not regions[term].splits]
    if 0 < len(whole) < len(terms):
        names = [shown.columns.label(members[0].terms[t].features[0]) for t in whole]
        # A name with a comma of its own would run into the next.
        names = [f"({name})" if "," in name else name for name in shorten(names, 50)]
        text = listed(names, "or", most=_MAX_NAMED)
        sheet.caption.append(f"No regions were found for {text}")
        strengths = {term: strengths[term] for term in terms if term not in whole}
    kept = strongest_first(strengths)[: options.max_panels]
    if n_left_out := len(strengths) - len(kept):
        count = f"{n_left_out:,} of {counted(len(strengths), 'term')}"
        sheet.caption.append(f"Only the strongest are drawn: {count} are left out")
    return sheet.order({t: strengths[t] for t in terms if t in kept}, is_ranked)


def _add_importances(sheet: Sheet, shown: Shown, terms: list[Hashable]) -> None:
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
    label = f"Importance: standard deviation of the ALE\n({sheet.quantity})"
    add_bars(sheet.add_panel("importance"), every, label)


def _add_effects(sheet: Sheet, shown: Shown, terms: list[Hashable]) -> None:
    """Add one panel for each main effect, and one for each series of a pair."""
    options, quantity, with_curves = shown.options, sheet.quantity, list[CurvePanel]()
    for term in terms:
        if len(next(iter(shown.holders(term).values())).features) == 1:
            with_curves.append(_add_main_effect(sheet, shown, term))
        else:
            with_curves += _add_pair(sheet, shown, term)
    fit_heights(with_curves, options)
    label = capitalise(quantity) if options.units == "response" else f"ALE: {quantity}"
    # Panels of curves have a grid. Of several in a row, the first names the y axis.
    for i, panel in enumerate(sheet.panels):
        left = sheet.panels[i - 1]
        if panel.grid and left.grid and i % options.n_cols and not sheet.n_axes:
            panel.repeats_y = options.ax is None and panel.y.limits == left.y.limits
        elif panel.grid:
            panel.y.label = label
    _explain_curves(sheet, shown, with_curves)


def _add_main_effect(sheet: Sheet, shown: Shown, term: Hashable) -> CurvePanel:
    """Add a panel with a curve for each series, or for each region of the term."""
    panel = sheet.add_panel(str(term), f"units={shown.options.units!r}")
    feature, rows = _feature_axis(shown, term, 0), [*shown.holders(term).values()]
    # Models may be explained on the same rows, and the folds' mean is on theirs.
    rows = {"folds": rows[:-1], "results": rows[:1]}.get(shown.collection.kind, rows)
    curves = [Curve(one.member.terms[term], one) for one in shown.series_of(term)]
    if regional := shown.regions.get(term):
        gain = fine_percent(regional.gain)
        title = f"Regions add {gain} of the variance"
        panel.legend_title = title if regional.splits else "No regions"
        for curve in curves if feature.meaning.period else ():
            curve.empty = curve.effect.counts == 0  # it goes all the way round
    deciles = shown.collection.deciles.get(feature.name, rows[0].deciles[0])
    return CurvePanel(panel, curves, feature, rows, deciles)


def _add_pair(sheet: Sheet, shown: Shown, term: Hashable) -> list[CurvePanel]:
    """Add a panel for each series of a pair, and return those that hold curves."""
    options, with_curves = shown.options, []
    features = [_feature_axis(shown, term, i) for i in range(2)]
    every = [one for one in shown.series_of(term) if not one.member.is_fold]
    series = every[: options.max_panels] if sheet.n_axes is None else every
    if n_left_out := len(every) - len(series):
        sheet.caption.append(f"{n_left_out} panels of {term} are left out")
    is_surface = options.pair_kind == "surface"
    surfaces = [_surface(shown, one, term) for one in series if is_surface]
    for i, one in enumerate(series):
        pair = one.member.terms[term]
        panel = sheet.add_panel(str(term), f"pair_kind={options.pair_kind!r}")
        if is_surface:
            add_surface(panel, surfaces[i], surfaces, features)
        else:
            with_curves.append(_slices(panel, shown, Curve(pair, one), *features))
        panel.title = "" if panel.found.term else one.label or ""
        has_strip = is_surface and (panel.x.has_strip or panel.y.has_strip)
        if pair.n_missing and not has_strip:
            rows = counted(pair.n_missing, "row")
            panel.title += f"\n{rows} with a missing value left out"
    return with_curves


def _surface(shown: Shown, series: Series, term: Hashable) -> Surface:
    """Return a pair's bare interaction, or its joint effect if that was asked for."""
    effect, options = series.member.terms[term], shown.options
    if options.add_main_effects:
        return Surface(joint_effect(effect, series.member.computed), series)
    options = replace(options, units=shown.interaction_units)
    return Surface(effect, replace(series, options=options))


def _slices(
    panel: Panel, shown: Shown, whole: Curve, first: FeatureAxis, second: FeatureAxis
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
    if given is None and pair._axes[1].period:  # whose last point is its first again
        is_weekday = second.meaning.kind == "weekday"
        values = np.arange(*grid[[0, -1]]) if is_weekday else values[values < grid[-1]]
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
        own = replace(series, label=labels[i], look=look)
        curves.append(Curve(one.effect, own, one.is_empty))
    rows = curves[0].effect
    deciles = shown.collection.deciles.get(first.name, rows.deciles[0])
    return CurvePanel(panel, curves, first, [rows], deciles)


def _feature_axis(shown: Shown, term: Hashable, i: int) -> FeatureAxis:
    """Return the axis of a term's feature ``i`` (0 or 1), with its levels in order."""
    holders, how = shown.holders(term), shown.options.level_order
    effects = [effect for effect in holders.values() if effect.n_samples]
    axes = [effect._axes[i] for effect in effects or holders.values()]
    name, points, zone = axes[0].meaning.name, axes[0].points, axes[0].time_zone
    if not axes[0].is_categorical:
        return FeatureAxis(name, points, None, zone, shown.columns)
    orders = [axis.points for axis in (axes if effects else axes[:1])]
    order = shown.collection.level_orders.get(name) if len(holders) > 1 else None
    levels = merge_levels(orders if order is None else [order, *orders])
    # The mean of the folds would count each row a second time.
    members = [member for member in holders if member.is_fold] or holders
    # A pair's levels are sorted as in their main effect. Without one they stay as
    # computed, where levels that are alike stand together.
    mains = {
        member: effect
        for member in members
        for effect in member.computed
        if effect.features == (name,) and effect.is_categorical[0]
    }
    own = {member: holders[member] for member in members}
    means, n_rows = _level_means(levels, mains or own, 0 if mains else i)
    if not mains and how != "effect" and len(levels) <= MAX_SHOWN_LEVELS:
        means = np.zeros(len(levels))
    is_ordered = all(axis.is_ordered or axis.has_given_order for axis in axes)
    feature = FeatureAxis(name, points, levels, zone, shown.columns)
    feature.arrange_levels(how, is_ordered, means, n_rows)
    return feature


def _level_means(
    levels: Array, effects: dict[Member, Effect], axis: int
) -> tuple[Array, Array]:
    """Return each level's mean effect, and its number of rows: both (n_levels,).

    The ``effects`` have these levels along ``axis``, and count in their member's first
    output. Rows are counted in units of the mean weight.
    """
    totals, weights = np.zeros((2, len(levels)))
    for member, effect in effects.items():
        if effect.n_samples:
            places = match_levels(effect.grid_values[axis], levels)
            values = member.outputs[0].change(effect.values)
            totals[places] += summed_to(values * effect.grid_counts, axis)
            weights[places] += summed_to(effect.grid_counts, axis)
    n_rows = sum(effect.n_samples for effect in effects.values())
    return ratio(totals, weights), ratio(weights * n_rows, np.array(weights.sum()))


def _explain_curves(sheet: Sheet, shown: Shown, panels: list[CurvePanel]) -> None:
    """Add the sentences on the curves to the caption, or to its hints."""
    drawn = {mark.attribute for one in panels for mark in one.panel.marks}
    n_bands, first = max((one.n_bands for one in panels), default=0), shown.members[0]
    if n_bands > MAX_OUTPUTS and shown.options.confidence_level is not None:
        sheet.caption.append(f"The bands of {n_bands} curves are left out")
    if "count_bars_" in drawn:
        whole = [e for e in first.terms.values() if not e.max_samples_per_bin]
        are_rows = all(abs(e.counts.sum() - e.n_samples) < 1e-6 for e in whole)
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


def _describe_shares(shown: Shown, terms: list[Hashable]) -> str:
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
