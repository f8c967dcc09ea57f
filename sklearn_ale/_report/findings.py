"""All findings of a report, in the order in which they are read.

They follow from the report's stored results alone, so a report that an earlier version
pickled has them too. This file holds those about a model as a whole; the files named
``*_findings`` hold the rest.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from .._base.numbers import listed
from .change_findings import change_findings
from .claims import SECTIONS, Finding, Section
from .content import (
    SEARCH_NOTE,
    ReportContent,
    has_comparable_scores,
    leading_model,
    model_name,
    models_by_scale,
    opening,
    term_label,
    varying_models,
)
from .curve_findings import curve_finding
from .error_findings import error_findings
from .joint_findings import joint_findings
from .shares import Share, feature_shares, leading_terms, shown_terms
from .view_findings import view_findings
from .words import capitalized, is_probability, number, rounded_share, scale_name

_AHEAD = 1.3  # the ratio of two shares from which one feature clearly leads the other
_FAR_AHEAD = 6
_ALL = 0.99  # a share of the variance that leaves nothing to explain
# By the scale on which a model is additive: its name, and what a feature multiplies.
_MULTIPLIED = {
    "log-odds": ("log-odds", "the odds"),
    "log prediction": ("logarithms", "the prediction"),
    "class score": ("class scores", "the odds of one class against another"),
}


def find(report: ReportContent) -> list[Finding]:
    """Return every finding, sorted by section."""
    names = varying_models(report)
    shares = {name: feature_shares(report, name) for name in names}
    found = [*_without_curves(report)]
    if names:
        leader = leading_model(report)
        found.append(_importance(report, leader, shares[leader]))
        found += _curves(report, shares)
        found += (_importance(report, n, shares[n]) for n in names if n != leader)
        for name in names:
            found += [_additive(report, name)] if name in report._additive_in else []
            found.append(_shown(report, name))
        found += view_findings(report, leader)
        found += joint_findings(report, shares)
    found += [*_scores(report), *error_findings(report), *change_findings(report)]
    return sorted(
        _with_warnings(report, found), key=lambda f: SECTIONS.index(f.section)
    )


def _without_curves(report: ReportContent) -> Iterator[Finding]:
    """Yield findings that name the failed models, and the constant ones."""
    for name in report.names:
        if name in report.errors:
            kind, text = "failure", f"{name} failed. {report.errors[name]}"
        elif name not in varying_models(report):
            kind = "constant"
            text = (
                f"“{name}” predicts the same for every row: it has nothing to explain."
            )
        else:
            continue
        yield Finding(kind=kind, text=text, section=Section.FIRST, model=name)


def _importance(
    report: ReportContent, name: str, shares: dict[Hashable, Share]
) -> Finding:
    """Return the finding that names the leading features.

    It claims no order that their shares do not show.
    """
    terms, effects = leading_terms(shares), report.response_effects[name]
    labels = [term_label(report, term) for term in terms]

    def is_ahead(term: Hashable, other: Hashable, ratio: float = _AHEAD) -> bool:
        noise = 2 * (shares[term].joint_error + shares[other].joint_error)
        return shares[term].overall - noise > ratio * shares[other].overall

    if not terms:
        text = "none of these features matters."
    elif len(terms) == 1:
        text = f"the most important feature is {labels[0]}."
    elif is_ahead(terms[0], terms[1]):
        far = ", by far" * is_ahead(terms[0], terms[1], ratio=_FAR_AHEAD)
        text = f"the most important feature is {labels[0]}{far}, followed by "
        text += f"{listed(labels[1:])}."
    else:
        text = f"the most important features are {listed(labels)}."
    close = [
        t for t in shares if terms and t not in terms and not is_ahead(terms[-1], t)
    ]
    if close:
        others = [term_label(report, term) for term in close[:3]]
        others += [f"{len(close) - 3} more"] * (len(close) > 3)
        text += f" Close behind {'is' if len(close) == 1 else 'are'} {listed(others)}."
    if _n_columns(report, name) > len(shares) and terms:
        text = f"of those on this page, {text}"
    elif terms:
        # The table of models names this feature, which would seem a contradiction.
        scores = {t: found.score for t, found in report.explainabilities[name].items()}
        best = max(scores, key=scores.__getitem__)
        if (
            best not in terms
            and scores[best] > max(map(scores.__getitem__, terms)) + 0.03
        ):
            text += (
                f" Taken alone, though, it is the curve of {term_label(report, best)} "
                "that reproduces the most of the predictions."
            )
    return Finding(
        kind="importance",
        features=tuple(effects[term].name for term in terms),
        text=opening(report, name, text),
        section=Section.LEADING,
        model=name,
        scale=effects.scale,
        numbers={effects[term].name: shares[term].overall for term in terms},
    )


def _n_columns(report: ReportContent, name: str) -> int:
    """Count the table's features, of which the report may cover only some."""
    regions = report.regions.get(name)
    return len(report.effects[name] if regions is None else regions.main_effects)


def _curves(
    report: ReportContent, shares: dict[str, dict[Hashable, Share]]
) -> Iterator[Finding]:
    """Yield the findings on the curves that are drawn.

    Each is described by one model of those that share its axis.
    """
    leader = leading_model(report)
    leading = leading_terms(shares[leader])
    for group in models_by_scale(report):
        name = leader if leader in group else group[0]
        for term in shown_terms(shares, leader):
            is_leading = name == leader and term in leading
            section = Section.LEADING if is_leading else Section.OTHER_CURVES
            yield curve_finding(report, name, term, shares[name][term], section)


def _additive(report: ReportContent, name: str) -> Finding:
    """Return the finding that names the scale on which a model has no interactions."""
    scale = report._additive_in[name]
    text = ": each feature adds its own amount"
    if scale in _MULTIPLIED:
        text = " in {}: each feature multiplies {} by its own factor".format(
            *_MULTIPLIED[scale]
        )
    text = f"additive{text}, whatever the others are. No features act together."
    return Finding(
        kind="additive",
        text=f"{capitalized(model_name(report, name))} is {text}",
        section=Section.SHOWN,
        model=name,
        scale=scale,
    )


def _shown(report: ReportContent, name: str) -> Finding:
    """Return the finding on how much of a model its curves show.

    It also says what the rest is, and on which scale.
    """
    drawn, measured = report.response_effects[name], report.effects[name]
    additive_in, n_columns = report._additive_in.get(name), _n_columns(report, name)
    share = rounded_share(drawn.r2) if drawn.r2 > 0 else "none"
    text = f"the curves together reproduce {share} of the variation in the "
    text += scale_name(drawn)
    numbers, has_two_scales = {"r2": drawn.r2}, measured.scale != drawn.scale
    if has_two_scales and additive_in is None:
        text += (
            f", and {rounded_share(measured.r2)} of that in the "
            f"{scale_name(measured)}, on which this model adds up its parts and "
            "interactions are judged"
        )
        numbers["measured_r2"] = measured.r2
    text += "."
    if n_columns > len(drawn):
        text += f" This page covers {len(drawn)} of the data's {n_columns} features."
    elif drawn.r2 < _ALL and additive_in is not None:
        text += (
            " The rest is not interaction: equal factors make unequal steps in the "
            f"{scale_name(drawn)}."
            if additive_in != drawn._bare_scale
            else " The rest is finer detail than the curves have"
            + ", or comes of reading related columns together" * bool(report.views)
            + "."
        )
    elif max(numbers.values()) < _ALL:
        text += (
            " The rest is what one curve for each feature cannot show: features that "
            "act together, or finer detail."
        )
        if max(numbers.values()) < 0.5:
            text += (
                " That is most of this model, so do not judge it by its curves alone."
            )
        if is_probability(measured):
            text += (
                " All of it is measured in probabilities, which flatten near 0 and 1, "
                "and that alone makes strong features seem to act together."
            )
    return Finding(
        kind="shown",
        text=opening(report, name, text),
        section=Section.SHOWN,
        model=name,
        scale=drawn.scale,
        numbers=numbers,
    )


def _scores(report: ReportContent) -> Iterator[Finding]:
    """Yield one finding with all models' scores, best first, if of one metric."""
    if not report.scores or not has_comparable_scores(report):
        return
    ranked = dict(sorted(report.scores.items(), key=lambda item: -item[1]))
    scores = [
        number(score, 3) + f" for “{name}”" * (len(report.names) > 1)
        for name, score in ranked.items()
    ]
    yield Finding(
        kind="score",
        text=f"The score ({report.scoring}; higher is better) is {listed(scores)}.",
        section=Section.SCORES,
        model=next(iter(ranked)),
        numbers=ranked,
    )


def _with_warnings(report: ReportContent, findings: list[Finding]) -> list[Finding]:
    """Return the findings with each of the notes among them, as a warning.

    A note follows the curve of the first feature that it names or, if it comes from the
    search for interactions, the pair. One that names none is about the whole model.
    """
    findings = list(findings)
    for name, notes in report.notes.items():
        features = {effect.name for effect in report.effects.get(name, {}).values()}
        for note in notes:
            places = {note.find(repr(feature)): feature for feature in features}
            named = tuple(places[place] for place in sorted(places) if place >= 0)
            is_search = bool(named) and note.startswith(SEARCH_NOTE)
            kind, about = ("pair", named) if is_search else ("curve", named[:1])
            warning = Finding(
                kind="warning",
                features=named,
                text=f"Warning{f' on “{name}”' * (len(report.names) > 1)}: {note}",
                section=Section.OTHER_JOINT if is_search else Section.WARNINGS,
                model=name,
            )
            place = len(findings)
            for i, found in enumerate(findings if named else ()):
                if found.kind == kind and set(found.features[: len(about)]) == set(
                    about
                ):
                    warning = replace(warning, section=found.section, _term=found._term)
                    place = i + 1
                    break
            findings.insert(place, warning)
    return findings
