"""What one feature does on its own: the finding under each curve."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from .._ale.effects import Effects
from .._base.numbers import listed
from .claims import Change, Finding
from .content import ReportContent, models_by_scale, opening, term_label
from .shapes import RARE_LEVEL, Curve, find_shape, never_turns, read_curve, steep_part
from .shares import Share
from .words import (
    capitalized,
    grid_point,
    is_probability,
    large_share,
    of_the_rows,
    stated,
    strongest_output,
    subject,
    verb,
)

_TAIL = 0.5  # of the common part's range, from which a change beyond it is told
_MISSING_SHARE = 0.1  # of a feature's variance, from which missing values are told of
_FLAT = 0.1  # of the response's deviation, under which a curve's range is "hardly any"
_MIN_JOINT = 0.02  # of the variance, under which interactions are not pointed out
# A probability's flattening alone can give a feature as much interaction as effect.
_SATURATION = 3
_TOO_LARGE = 1.25  # a share that no noise explains


class Claim(NamedTuple):
    """Sentences, and the changes that they state."""

    text: str
    changes: tuple[Change, ...] = ()
    steep: tuple[Any, Any] | None = None  # between which most of the first one lies


def model_curve(
    report: ReportContent, name: str, effects: Effects, term: Hashable, output: int
) -> Curve:
    """Return one output of a term, with the part that the model's rows speak for."""
    rows = report.explainabilities[name]
    values = rows[term].feature_values[0]
    return read_curve(effects[term], output, values, rows.sample_weight)


def curve_finding(
    report: ReportContent, name: str, term: Hashable, share: Share, section: str
) -> Finding:
    """Return the finding on one curve, with all that qualifies it.

    It is in the response's own units.
    """
    effects = report.response_effects[name]
    output, label = strongest_output(effects[term]), term_label(report, term)
    curve = model_curve(report, name, effects, term, output)
    what = subject(effects, output, report._y_name)
    text, changes, steep = describe(report, effects, curve, label, what)
    numbers = {"own_share": share.own}
    if not text and len(curve.values) == 1 and curve.effect.importance[output]:
        text = f"too few rows share the values of {label} for its effect to be shown."
    elif not text:
        values, band = curve.values[curve.common], curve.band[curve.common]
        at_most = float((values + band).max() - (values - band).min())
        is_flat = at_most <= _FLAT * np.sqrt(report._variances[name][output])
        verdict = "hardly any" if is_flat else "no clear"
        if not curve.effect.importance.any() and not curve.errors.any():
            verdict = "no"
        text = f"on its own, {label} has {verdict} effect on {what}."
        numbers["at_most"] = at_most
    if (n_lone := effects[term].n_lone_rows) and changes:
        text += (
            f" Of its {len(curve.values):,} values, {n_lone:,} occur in one row only, "
            "and their effects include all that they do together with other features."
        )
    if _acts_mostly_together(report, name, term, share):
        text += " It acts mostly together with other features."
        numbers["joint_share"] = share.joint
    features = effects[term].features
    if share.offset_by is not None:
        text += (
            f" This curve alone has {large_share(share.own)} the variation, "
            f"because that of {term_label(report, share.offset_by)} offsets it: read "
            "the two together."
        )
        features += effects[share.offset_by].features
    elif share.own > _TOO_LARGE:
        text += (
            " This curve varies more than the predictions themselves, so do not rely "
            "on its height."
        )
    text += _second_opinion(report, name, term, curve, changes)
    return Finding(
        kind="curve",
        features=features,
        text=opening(report, name, text),
        section=section,
        model=name,
        output=effects.output_names[output],
        scale=effects.scale,
        numbers=numbers,
        changes=changes,
        bounds=steep,
        _term=term,
    )


def describe(
    report: ReportContent, effects: Effects, curve: Curve, label: str, what: str
) -> Claim:
    """Return the text on what is clear of a curve, and the changes that it states.

    It covers the curve's common part, its rare parts and a missing value.

    ``what`` is the subject, such as "the prediction". The text starts in lower case,
    and is empty if nothing is clear.
    """
    is_numeric = not curve.effect.is_categorical[0] and len(curve.values) > 2
    has_direction = is_numeric and curve.effect.meanings[0].period is None
    course = _course(effects, curve, label, what, has_direction=has_direction)
    height = max((abs(change.size) for change in course.changes), default=0.0)
    parts = [course._replace(text=course.text + _in_plain_words(report, curve, what))]
    if has_direction:
        parts += _tails(effects, curve, label, what, height)
    elif not is_numeric:
        parts.append(_rare_level(effects, curve, label, what, height))
    parts.append(_missing(effects, curve, label, what))
    if not (parts := [part for part in parts if part.text]):
        return Claim("")
    text = " ".join([parts[0].text, *(capitalized(part.text) for part in parts[1:])])
    return Claim(
        f"all else equal, {text}",
        tuple(change for part in parts for change in part.changes),
        course.steep,
    )


def _course(
    effects: Effects, curve: Curve, label: str, what: str, *, has_direction: bool
) -> Claim:
    """Return the text on a curve's common part, and the changes that it states.

    The text is empty if the curve has no clear shape.
    """
    kind, positions = find_shape(curve, has_direction=has_direction)
    if kind == "unclear":
        return Claim("")
    changes = tuple(map(curve.change, positions, positions[1:]))
    points = [_point(curve, position) for position in positions]
    sizes = [stated(effects, change) for change in changes]
    be, rises, falls = (verb(effects, word) for word in ("is", "rises", "falls"))
    if kind in ("extremes", "uneven"):
        low, high = points
        text = f"{what} {be} higher by {sizes[0]} where {label} is {high} rather than "
        text += f"{low}."
        if kind == "uneven":
            text += " Over its range, the curve goes up and down."
        elif not has_direction and len(curve.values) > 2:
            text += _extremes_note(curve, positions)
        return Claim(text, changes)
    if kind == "peak":
        course = f"{rises} by {sizes[0]} to a peak near {points[1]}, then {falls} by "
    elif kind == "dip":
        course = f"{falls} by {sizes[0]} to a low near {points[1]}, then {rises} by "
    else:
        course = verb(effects, kind) + (
            " by " if never_turns(curve) else ", on the whole, by "
        )
    text = (
        f"as {label} goes from {points[0]} to {points[-1]}, {what} {course}{sizes[-1]}."
    )
    if len(changes) > 1 or (steep := steep_part(curve)) is None:
        return Claim(text, changes)
    text += " Most of that comes between {} and {}.".format(
        *(_point(curve, p) for p in steep)
    )
    return Claim(text, changes, curve.change(*steep)[:2])


def _extremes_note(curve: Curve, positions: tuple[int, ...]) -> str:
    """Return a note that two quoted levels are the ends of the range, if they are."""
    values, shares = curve.values, curve.effect.grid_shares
    span = values[positions[1]] - values[positions[0]]
    if curve.effect.is_categorical[0] and shares[list(positions)].min() < RARE_LEVEL:
        text = f" One of the two has only {of_the_rows(shares[list(positions)].min())}."
    else:
        text = ""
    if span >= np.ptp(values):
        return " Other values lie between." + text
    if span >= np.ptp(values[curve.common]):
        return " Other common values lie between." + text
    return text


def _tails(
    effects: Effects, curve: Curve, label: str, what: str, height: float
) -> list[Claim]:
    """Return a claim for each tail of a numeric axis in which the curve moves far."""
    claims, first, last = list[Claim](), int(curve.common[0]), int(curve.common[-1])
    for side, edge, tail, share in (
        ("below", first, np.arange(first), curve.beyond[0]),
        ("above", last, np.arange(last + 1, len(curve.values)), curve.beyond[1]),
    ):
        if not (clear := [p for p in tail.tolist() if curve.is_clear(edge, p)]):
            continue
        changes = [curve.change(edge, position) for position in clear]
        change = max(changes, key=lambda found: abs(found.size) - found.uncertainty)
        if abs(change.size) > _TAIL * height:
            end, start = grid_point(curve.effect, change.end), _point(curve, edge)
            if height or claims:
                it = "they" if effects.link == "logit" else "it"
                text = f"at {end} {it} {_compared(effects, change)} than at {start}"
            else:
                text = f"{what} {_compared(effects, change)} where {label} is {end} "
                text += f"rather than {start}"
            text += f", but just {of_the_rows(share)} lie {side} {start}."
            claims.append(Claim(text, (change,)))
    return claims


def _rare_level(
    effects: Effects, curve: Curve, label: str, what: str, height: float
) -> Claim:
    """Return the claim on the rare level that adds most variance.

    It is empty unless that level lies far from the rest.
    """
    shares, values = curve.effect.grid_shares, curve.values
    usual = int(shares.argmax())
    common = values[curve.common]
    beyond = np.abs(values - np.clip(values, common.min(), common.max()))
    far = [
        p
        for p in np.flatnonzero(beyond > _TAIL * height).tolist()
        if curve.is_clear(usual, p)
    ]
    if not far:
        return Claim("")
    rare = max(far, key=lambda position: shares[position] * beyond[position] ** 2)
    change = curve.change(usual, rare)
    text = (
        f"{what} {_compared(effects, change)} where {label} is {_point(curve, rare)} "
        f"rather than {_point(curve, usual)}. It is {_point(curve, rare)} in only "
        f"{of_the_rows(shares[rare])}."
    )
    return Claim(text, (change,))


def _missing(effects: Effects, curve: Curve, label: str, what: str) -> Claim:
    """Return the claim on a missing value's effect; empty unless clear and large."""
    effect, output = curve.effect, curve.output
    if effect.missing_effect is None or not effect.n_samples:
        return Claim("")
    assert effect.missing_std is not None
    size = float(effect.missing_effect[output] - curve.values @ effect.grid_shares)
    share = effect.missing_count / (effect.missing_count + effect.counts.sum())
    # A missing value is tried on the other rows, except among very many levels.
    n_rows = effect.n_samples if effect.local_std is not None else effect.n_missing
    error = effect.missing_std[output] / np.sqrt(n_rows)
    if (
        abs(size) <= 3 * error + effect.rounding[output]
        or share * (1 - share) * size**2
        < _MISSING_SHARE * effect.importance[output] ** 2
    ):
        return Claim("")
    change = Change(None, None, size, float(2 * error))
    text = (
        f"where {label} is missing ({of_the_rows(share)}), {what} "
        f"{_compared(effects, change)} than on average where it is known."
    )
    return Claim(text, (change,))


def _compared(effects: Effects, change: Change) -> str:
    """Write a change as "is higher by 3"."""
    side = "higher" if change.size > 0 else "lower"
    return f"{verb(effects, 'is')} {side} by {stated(effects, change)}"


def _point(curve: Curve, position: int) -> str:
    return grid_point(curve.effect, curve.effect.grid_values[0][position])


def _in_plain_words(report: ReportContent, curve: Curve, what: str) -> str:
    """Return the direction of a follower's curve again, in plainer words.

    Its axis is hard to picture.
    """
    meaning = curve.effect.meanings[0]
    if meaning.usual is None:
        return ""
    kind = find_shape(curve, has_direction=True).kind
    if kind not in ("rises", "falls"):
        return ""
    column, lead = (report.labels.get(c, c) for c in (meaning.column, *meaning.others))
    is_time = curve.effect.grid_values[0].dtype.kind == "m"
    return (
        f" Over that range, the further {column} is "
        f"{'beyond' if is_time else 'above'} what is usual for the row's {lead}, the "
        f"more it {'raises' if kind == 'rises' else 'lowers'} {what}."
    )


def _acts_mostly_together(
    report: ReportContent, name: str, term: Hashable, share: Share
) -> bool:
    """Tell whether interactions clearly outweigh the curve, on either scale."""
    statistics = report.h_statistics.get(name)
    if statistics is None or share.joint < _MIN_JOINT:
        return False
    own = max(share.own, statistics[term].main_importance)
    if is_probability(report.effects[name]):
        own *= _SATURATION
    return share.joint - 2 * share.joint_error > own


def _second_opinion(
    report: ReportContent,
    name: str,
    term: Hashable,
    curve: Curve,
    changes: tuple[Change, ...],
) -> str:
    """Return the text on models whose curve runs against the first stated change.

    It names only those that do so clearly.
    """
    if not changes or changes[0].start is None:
        return ""
    grid, against = list(curve.effect.grid_values[0]), []
    a, b = grid.index(changes[0].start), grid.index(changes[0].end)
    for peer in next(group for group in models_by_scale(report) if name in group):
        other = Curve(report.response_effects[peer][term], curve.output, curve.common)
        if list(other.effect.grid_values[0]) == grid and other.is_clear(a, b):
            against += [f"“{peer}”"] * (other.change(a, b).size * changes[0].size < 0)
    if not against:
        return ""
    return (
        f" From {_point(curve, a)} to {_point(curve, b)}, it goes the other way in "
        f"{listed(against)}."
    )
