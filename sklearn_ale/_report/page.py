"""The page of a report: its findings and their figures, filled into the template."""

from collections.abc import Hashable, Sequence
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

from .._ale.effects import Effects, are_read_as_response
from .._base.numbers import counted
from . import pictures
from .claims import Finding, Section
from .content import (
    ReportContent,
    in_model,
    leading_model,
    models_by_scale,
    shown_labels,
    term_heading,
    term_label,
    varying_models,
)
from .error_findings import group_values, stands_out
from .joint_findings import MAX_REGIONS
from .pictures import Picture, Style
from .shares import OVER_ALL, Share, feature_shares, shown_terms
from .words import (
    amount,
    large_share,
    level,
    number,
    of_the_rows,
    output_name,
    rounded_share,
    scale_name,
    strongest_output,
)

if TYPE_CHECKING:
    from jinja2 import Template


class Card(NamedTuple):
    """A picture with its heading, its legend and the findings that describe it."""

    heading: str
    picture: Picture
    findings: Sequence[Finding]
    legend: Sequence[tuple[str, Style]] = ()
    strength: "Bar | None" = None  # of a curve, whose own axis cannot show it


class CurveSet(NamedTuple):
    """The curves of the models that share a scale."""

    effects: Effects  # of the model that the findings quote
    quoted: str
    legend: list[tuple[str, Style]]
    cards: list[Card]


class Bar(NamedTuple):
    """One feature in one model: a row of the table of importance."""

    length: float  # from 0 to 1
    typical: str
    own: str
    joint: str


Bars = dict[Hashable, dict[str, Bar]]  # by term and model


class GapRow(NamedTuple):
    """One group of rows: a row of a table of actual against expected."""

    values: str
    share: str
    expected: str
    actual: str
    places: tuple[float, float]  # of expected and actual on the table's axis, 0 to 1
    stands_out: bool


def render(
    report: ReportContent, findings: list[Finding], *, is_whole_page: bool
) -> str:
    """Return the report as HTML: a whole page, or the part that a notebook embeds."""
    names = varying_models(report)
    opening: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.section not in (Section.OTHER_CURVES, Section.OTHER_JOINT):
            opening.setdefault(finding.section, []).append(finding)
    return _template().render(
        report=report,
        is_whole_page=is_whole_page,
        names=names,
        opening=opening,
        **(_sections(report, findings) if names else {}),
    )


@cache
def _template() -> "Template":
    """Return the page's Jinja template, which escapes all that is filled in."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("sklearn_ale", "_report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, counted=counted, scale_name=scale_name)
    return environment.get_template("report.html")


def _sections(report: ReportContent, findings: list[Finding]) -> dict[str, Any]:
    """Return the template's variables for all that follows the opening findings."""
    names, leader = varying_models(report), leading_model(report)
    styles = dict(zip(names, pictures.styles(len(names)), strict=True))
    shares = {name: feature_shares(report, name) for name in names}
    terms = shown_terms(shares, leader)
    pairs, regions = (
        sorted(
            (f for f in findings if f.kind == kind), key=lambda f: -f.numbers["gain"]
        )
        for kind in ("pair", "region")
    )
    bars = _bars(report, shares, terms)
    return {
        "styles": styles,
        "curve_sets": [
            _curve_set(report, findings, {name: styles[name] for name in group}, bars)
            for group in models_by_scale(report)
        ],
        "bars": bars,
        "n_hidden": len(shares[leader]) - len(terms),
        "pair_cards": [_pair_card(report, findings, pair) for pair in pairs],
        "region_cards": [_region_card(report, f) for f in regions[:MAX_REGIONS]],
        "other_regions": regions[MAX_REGIONS:],
        "other_pairs": [
            f for f in findings if f.section == Section.OTHER_JOINT and f._term is None
        ],
        "gap_tables": [
            (
                term_heading(report, term) + in_model(report, name),
                output_name(report.response_effects[name], fit.output),
                _gap_rows(report, name, term),
            )
            for name, fit in report._fits.items()
            for term in fit.along
        ],
        "best_features": {
            name: max(
                report.explainabilities[name].items(), key=lambda item: item[1].score
            )
            for name in names
        },
        "label": lambda term: term_heading(report, term),
    }


def _with_its_warnings(findings: list[Finding], finding: Finding) -> list[Finding]:
    """Return a finding, and the warnings that follow it."""
    after = findings[findings.index(finding) + 1 :]
    warnings = takewhile(
        lambda f: f.kind == "warning" and f._term == finding._term, after
    )
    return [finding, *warnings]


def _curve_set(
    report: ReportContent, findings: list[Finding], styles: dict[str, Style], bars: Bars
) -> CurveSet:
    """Return a card for each curve of the models in ``styles``, which share a scale."""
    # Under a link, the mean response comes from the curves on the link's scale.
    members = {
        name: linked
        if are_read_as_response([linked])
        else report.response_effects[name]
        for name in styles
        for linked in [report.effects[name]]
    }
    curves = [f for f in findings if f.kind == "curve" and f.model in members]
    effects = report.response_effects[curves[0].model]
    legend = list(styles.items()) if len(report.names) > 1 else []
    cards = [
        Card(
            term_heading(report, finding._term),
            pictures.curves(
                members,
                finding._term,
                effects.output_names.index(finding.output),
                [*styles.values()],
                shown_labels(report),
            ),
            _with_its_warnings(findings, finding),
            legend,
            bars[finding._term][finding.model],
        )
        for finding in curves
    ]
    return CurveSet(effects, curves[0].model, legend, cards)


def _bars(
    report: ReportContent,
    shares: dict[str, dict[Hashable, Share]],
    terms: list[Hashable],
) -> Bars:
    """Return the rows of the table of importance."""
    longest: dict[
        str, float
    ] = {}  # by model: the largest effect on the scale that it shares
    for group in models_by_scale(report):
        found = [report.response_effects[name] for name in group]
        largest = max(e[term].importance.max() for e in found for term in terms)
        longest |= dict.fromkeys(group, largest or 1.0)

    def bar(name: str, term: Hashable) -> Bar:
        effects, share = report.response_effects[name], shares[name][term]
        output = strongest_output(effects[term])
        size = float(effects[term].importance[output])
        if size <= effects[term].rounding[output]:
            size = 0.0
        typical = amount(effects, size).replace("percentage ", "")
        if len(effects.output_names) > 1 and size:
            typical += f" for {output_name(effects, output)}"
        own = rounded_share(share.own)
        if share.offset_by is not None:
            own = large_share(share.own).removesuffix(" of")
            own += f", offset by {term_heading(report, share.offset_by)}"
        elif share.own > OVER_ALL:
            own = "about all"
        joint = (
            rounded_share(share.joint) if name in report.h_statistics else "not known"
        )
        return Bar(size / longest[name], typical, own, joint)

    return {term: {name: bar(name, term) for name in shares} for term in terms}


def _region_card(report: ReportContent, finding: Finding) -> Card:
    """Return the card of one feature's regions, with their rules as its legend."""
    name, term, labels = finding.model, finding._term, shown_labels(report)
    regional = report.regions[name][term]
    styles = pictures.styles(len(regional.rules), for_regions=True)
    rules = [
        f"{rule} ({of_the_rows(share)})"
        for rule, share in zip(regional.describe(labels), regional.shares, strict=True)
    ]
    output = report.regions[name].output_names.index(finding.output)
    return Card(
        term_heading(report, term) + in_model(report, name),
        pictures.curves(regional.effects, term, output, styles, labels),
        [finding],
        list(zip(rules, styles, strict=True)),
    )


def _pair_card(
    report: ReportContent, findings: list[Finding], finding: Finding
) -> Card:
    """Return a pair's card: its title, its map, and its finding with any warnings."""
    pairs, term = report.interactions[finding.model], finding._term
    assert isinstance(term, tuple)
    output = pairs.output_names.index(finding.output)
    return Card(
        " × ".join(term_label(report, key) for key in term)
        + in_model(report, finding.model),
        pictures.surface(pairs, term, output, shown_labels(report)),
        _with_its_warnings(findings, finding),
    )


def _gap_rows(report: ReportContent, name: str, term: Hashable) -> list[GapRow]:
    """Return a row for each group of one feature's values."""
    fit, effects = report._fits[name], report.response_effects[name]
    groups = fit.along[term]
    means = [mean for group in groups for mean in (group.expected, group.actual)]
    low, span = min(means), (max(means) - min(means)) or 1.0
    return [
        GapRow(
            group_values(effects[term], group),
            of_the_rows(group.share).removesuffix(" of the rows"),
            level(effects, group.expected, span),
            level(effects, group.actual, span),
            ((group.expected - low) / span, (group.actual - low) / span),
            stands_out(fit, group),
        )
        for group in groups
    ]
