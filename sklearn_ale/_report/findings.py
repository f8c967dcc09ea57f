"""The sentences that open a report, each made from its numbers."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from .._results.derived import disagreement
from .._results.effect import Effect, pooled_importance
from .content import (
    ReportContent,
    feature_label,
    has_comparable_scores,
    importances,
    leading_model,
    models_by_scale,
    pair_share,
    varying_models,
)
from .shapes import find_shape, sizes_on_common_rows
from .words import (
    amount,
    curve_sentence,
    grid_point,
    listed,
    number,
    rounded_share,
    strongest_output,
    subject,
)

_N_FEATURES, _N_REGIONS = 3, 2  # as many as a reader keeps in mind
_MINOR = 0.02  # of the top feature's variance, below which another is not "most"
_ROUNDING = 1e-7  # of the variance; a smaller share may be a float32 model's noise
_MOSTLY_JOINT = 0.5  # main over total importance, below which that is pointed out
_CLOSE = 0.05  # disagreement over the strongest effect, below which models agree
_NEGLIGIBLE = 0.05  # the ratio of two regions' effects that counts as none
_REVERSED = 0.2  # of the strongest region's contrast, from which an opposite one counts
_STRONGER = 1.5  # the ratio of two regions' effects that is worth quoting


class Finding(NamedTuple):
    heading: str
    text: str
    details: Sequence[str] = ()


def find(report: ReportContent) -> list[Finding]:
    if not varying_models(report):
        return []
    writers = (_what_matters, _how_much, _for_whom, _disagreement, _accuracy)
    return [finding for write in writers if (finding := write(report))]


def in_model(report: ReportContent, name: str) -> str:
    return f" in “{name}”" if len(report.names) > 1 else ""


def _what_matters(report: ReportContent) -> Finding:
    heading, name = "What matters most", leading_model(report)
    shares, curves = importances(report, name), report.response_effects[name]
    floor = _MINOR * next(iter(shares.values())).overall
    terms = [
        term for term, share in shares.items() if share.overall > max(floor, _ROUNDING)
    ][:_N_FEATURES]
    if not terms:
        return Finding(
            heading, f"None of these features matters{in_model(report, name)}."
        )
    labels, details = [feature_label(report, *curves[t].features) for t in terms], []
    for term, label in zip(terms, labels, strict=True):
        output = strongest_output(curves[term])
        text = curve_sentence(curves, curves[term], label, output)
        if shares[term].main < _MOSTLY_JOINT * shares[term].overall:
            text += " It acts mostly together with other features."
        details.append(text + _second_opinion(report, name, term, output))
    verb = "features are" if len(terms) > 1 else "feature is"
    text = f"The most important {verb} {listed(labels)}."
    if len(report.names) > 1:
        text = f"In “{name}”, t{text[1:]}"
    return Finding(heading, text, details)


def _second_opinion(
    report: ReportContent, name: str, term: Hashable, output: int
) -> str:
    """Name the models whose curve runs against a direction that was claimed."""
    effect = report.response_effects[name][term]
    shape = find_shape(effect, output)
    if shape.kind not in ("rises", "falls", "levels"):
        return ""
    ends = (
        (shape.lowest, shape.highest)
        if shape.kind == "levels"
        else (shape.start, shape.end)
    )
    peers = next(group for group in models_by_scale(report) if name in group)
    against = [
        f"“{peer}”"
        for peer in peers
        if _change(report.response_effects[peer][term], output, effect, *ends)
        * _change(effect, output, effect, *ends)
        < 0
    ]
    return f" In {listed(against)} it goes the other way." if against else ""


def _change(effect: Effect, output: int, guide: Effect, start: int, end: int) -> float:
    """Return the change between two of the guide's grid points; 0 if it lacks one."""
    a, b = (
        effect.values[output, effect.grid_values[0] == guide.grid_values[0][position]]
        for position in (start, end)
    )
    change = float(b[0] - a[0]) if len(a) and len(b) else 0.0
    return change if abs(change) > effect.rounding[output] else 0.0


def _how_much(report: ReportContent) -> Finding:
    name = leading_model(report)
    r2 = {n: report.response_effects[n].r2 for n in varying_models(report)}
    whose = (
        f"the predictions of “{name}”" if len(report.names) > 1 else "the predictions"
    )
    others = [
        f"{rounded_share(share)} for “{n}”" for n, share in r2.items() if n != name
    ]
    text = (
        f"Added up, the curves reproduce {rounded_share(r2[name])} of the variation "
        f"in {whose}{f' ({listed(others)})' if others else ''}."
    )
    regions = report.regions.get(name)  # they know the curves of all columns
    if regions is not None and len(regions.main_effects) > len(regions):
        n_columns = len(regions.main_effects)
        text += f" This page covers {len(regions)} of the data's {n_columns} features."
    elif min(r2.values()) < 0.99:
        text += (
            " The rest is what one curve for each feature cannot show, such as "
            "features that act together."
        )
    if min(r2.values()) < 0.5:
        text += " Where that is most of a model, do not judge it by its curves alone."
    return Finding("How much the curves show", text)


def strongest_regions(report: ReportContent) -> list[tuple[str, Hashable]]:
    """List the features that have regions, each with the model that gains most."""
    found = [
        (regional.gain, name, term)
        for name in varying_models(report)
        for term, regional in report.regions.get(name, {}).items()
        if len(regional.rules) > 1
    ]
    best: dict[Hashable, str] = {}
    for _, name, term in sorted(found, key=lambda item: -item[0]):
        best.setdefault(term, name)
    return [(name, term) for term, name in best.items()]


def region_sentence(report: ReportContent, name: str, term: Hashable) -> str:
    """Contrast the two regions of a feature that differ most plainly."""
    regional, whole = report.regions[name][term], report.effects[name]
    label, output = (
        feature_label(report, *whole[term].features),
        strongest_output(whole[term]),
    )
    rules = regional.describe(report.labels)
    curves = [member[term] for member in regional.effects.values()]
    kinds = [find_shape(curve, output).kind for curve in curves]
    sizes = sizes_on_common_rows(curves)
    effect, strong = f"The effect of {label}", rules[sizes.argmax()]
    weak = "elsewhere" if len(rules) == 2 else f"where {rules[sizes.argmin()]}"
    if "rises" in kinds and "falls" in kinds:
        up, down = rules[kinds.index("rises")], rules[kinds.index("falls")]
        text = (
            f"A higher {label} raises {subject(whole, output)} where {up}, and lowers "
            f"it where {down}"
        )
    elif reversal := _reversal(curves, output):
        one, other, high, low = reversal
        text = (
            f"Where {rules[one]}, {subject(whole, output)} is higher if {label} is "
            f"{high} than if it is {low}; where {rules[other]}, it is lower"
        )
    elif sizes.min() < _NEGLIGIBLE * sizes.max():
        text = f"{effect} is strongest where {strong}, and next to nothing {weak}"
    elif sizes.max() > _STRONGER * sizes.min():
        times = number(sizes.max() / sizes.min())
        text = f"{effect} is {times} times as strong where {strong} as {weak}"
    else:
        text = f"{effect} has another shape where {strong} than {weak}"
    return (
        f"{text}. A curve for each group shows a further "
        f"{rounded_share(regional.gain)} of "
        f"the variation{in_model(report, name)}."
    )


def _reversal(curves: list[Effect], output: int) -> tuple[int, int, str, str] | None:
    """Find two regions that rank two levels in opposite ways, and name the levels."""
    one = max(range(len(curves)), key=lambda i: curves[i].importance[output])
    shape = find_shape(curves[one], output)
    if shape.kind != "levels":
        return None
    changes = [
        _change(c, output, curves[one], shape.lowest, shape.highest) for c in curves
    ]
    if min(changes) > -_REVERSED * changes[one]:
        return None
    high, low = (grid_point(curves[one], p) for p in (shape.highest, shape.lowest))
    return one, int(np.argmin(changes)), high, low


def _unlike_each_other(report: ReportContent) -> list[tuple[str, Hashable]]:
    """Keep one of two features that split each other: both tell of one interaction."""
    told: dict[frozenset[str], tuple[str, Hashable]] = {}
    for name, term in strongest_regions(report):
        regional = report.regions[name][term]
        told.setdefault(frozenset((regional.name, regional.splits[0][0])), (name, term))
    return list(told.values())


def _for_whom(report: ReportContent) -> Finding | None:
    heading, found = "What acts differently for whom", _unlike_each_other(report)
    if found:
        text = "Some features do not act alike on all rows."
        details = [region_sentence(report, *item) for item in found[:_N_REGIONS]]
        return Finding(heading, text, details)
    sentences = []
    if all(name in report.regions for name in varying_models(report)):
        sentences.append(
            "No large group of rows was found in which a feature acts differently."
        )
    pairs = [
        (pair_share(report, name, pair), name, pair)
        for name in varying_models(report)
        for pair in report.interactions.get(name, {}).values()
    ]
    if pairs:
        share, name, pair = max(pairs, key=lambda item: item[0])
        labels = listed(feature_label(report, feature) for feature in pair.features)
        sentences.append(
            f"The two features that act together most are {labels}, which adds "
            f"{rounded_share(share)} of the variation{in_model(report, name)}."
        )
    return Finding(heading, " ".join(sentences)) if sentences else None


def _disagreement(report: ReportContent) -> Finding | None:
    heading, names = "Where the models disagree", max(models_by_scale(report), key=len)
    if len(varying_models(report)) < 2:
        return None
    if len(names) < 2:
        return Finding(
            heading, "Their outputs differ in kind, so their curves do not compare."
        )
    members = [report.response_effects[name] for name in names]
    first = members[0]
    spreads = {t: np.nan_to_num(disagreement([m[t] for m in members])) for t in first}
    term = max(spreads, key=spreads.__getitem__)
    who = "The models"
    if len(names) < len(varying_models(report)):
        who += f" {listed(f'“{name}”' for name in names)}"
    strongest = max(pooled_importance(e) for member in members for e in member.values())
    if spreads[term] <= 1e-6 * strongest:
        return Finding(heading, f"{who} have the same curves.")
    agree = "agree closely. They " if spreads[term] < _CLOSE * strongest else ""
    return Finding(
        heading,
        f"{who} {agree}differ most on {feature_label(report, *first[term].features)}, "
        f"where their curves typically stray from their common mean by "
        f"{amount(first, spreads[term])}.",
    )


def _accuracy(report: ReportContent) -> Finding | None:
    if not report.scores or not has_comparable_scores(report):
        return None
    ranked = sorted(report.scores.items(), key=lambda item: -item[1])
    scores = [
        number(score, 3) + f" for “{name}”" * (len(report.names) > 1)
        for name, score in ranked
    ]
    return Finding(
        "How well they predict" if len(report.names) > 1 else "How well it predicts",
        f"The score ({report.scoring}; higher is better) is {listed(scores)}.",
    )
