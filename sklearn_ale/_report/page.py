"""What each section of the page says, and its rendering by the template."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from .._results.effect import Effect
from .._results.effects import Effects
from . import figures
from .content import (
    Importance,
    ReportContent,
    feature_label,
    importances,
    leading_model,
    models_by_scale,
    pair_share,
    varying_models,
)
from .figures import Picture, Style
from .findings import find, in_model, region_sentence, strongest_regions
from .words import (
    amount,
    counted,
    curve_sentence,
    number,
    rounded_share,
    strongest_output,
    subject,
)

if TYPE_CHECKING:
    from jinja2 import Template

MAX_FEATURES, MAX_REGIONS = 18, 4  # beyond which a page is no longer read
_FAINT_PAIR = 0.005  # of the variance, below which a map would only show noise


class Card(NamedTuple):
    heading: str
    picture: Picture
    caption: str
    legend: Sequence[tuple[str, Style]] = ()


class CurveSet(NamedTuple):
    """The curves of the models that share a scale."""

    effects: Effects  # of the model that the captions quote
    quoted: str
    legend: list[tuple[str, Style]]
    cards: list[Card]


def render(report: ReportContent, *, is_whole_page: bool) -> str:
    names = varying_models(report)
    sections = _sections(report) if names else {}
    return _template().render(
        report=report, is_whole_page=is_whole_page, names=names, **sections
    )


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("sklearn_ale", "_report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=number, rounded_share=rounded_share, counted=counted
    )
    return environment.get_template("report.html")


def _sections(report: ReportContent) -> dict[str, Any]:
    names, leader = varying_models(report), leading_model(report)
    styles = dict(zip(names, figures.styles(len(names)), strict=True))
    shares = {name: importances(report, name) for name in names}
    terms, regions = _shown_terms(shares, leader), strongest_regions(report)
    features = report.effects[leader]
    return {
        "findings": find(report),
        "styles": styles,
        "bars": [
            (
                feature_label(report, *features[t].features),
                {n: shares[n][t] for n in names},
            )
            for t in terms
        ],
        "longest_bar": max(
            max(s.main, s.overall) for n in names for s in shares[n].values()
        ),
        "n_hidden": len(features) - len(terms),
        "curve_sets": [
            _curve_set(report, {name: styles[name] for name in group}, terms)
            for group in models_by_scale(report)
        ],
        "region_cards": [_region_card(report, *item) for item in regions[:MAX_REGIONS]],
        "other_regions": [
            feature_label(report, *features[term].features)
            for _, term in regions[MAX_REGIONS:]
        ],
        "pair_cards": [
            _pair_card(report, name, term)
            for name in names
            for term in _pairs(report, name)[0]
        ],
        "faint_pairs": {
            name: [
                feature_label(report, *report.interactions[name][term].features)
                for term in _pairs(report, name)[1]
            ]
            for name in names
        },
        "has_log_odds": any(report.effects[name].link == "logit" for name in names),
    }


def _shown_terms(
    shares: dict[str, dict[Hashable, Importance]], leader: str
) -> list[Hashable]:
    """Choose what matters to any model, in the order of the one that is quoted."""
    terms = list(shares[leader])
    greatest = sorted(
        terms, key=lambda t: -max(own[t].overall for own in shares.values())
    )
    return [term for term in terms if term in greatest[:MAX_FEATURES]]


def _curve_set(
    report: ReportContent, styles: dict[str, Style], terms: list[Hashable]
) -> CurveSet:
    members = {name: report.response_effects[name] for name in styles}
    leader = leading_model(report)
    quoted = leader if leader in members else next(iter(members))
    effects, cards = members[quoted], []
    legend = list(styles.items()) if len(report.names) > 1 else []
    for term in terms:
        label, output = (
            feature_label(report, *effects[term].features),
            strongest_output(effects[term]),
        )
        picture = figures.curves(
            members, term, output, [*styles.values()], report.labels
        )
        caption = curve_sentence(effects, effects[term], label, output)
        cards.append(Card(label, picture, caption, legend))
    return CurveSet(effects, quoted, legend, cards)


def _region_card(report: ReportContent, name: str, term: Hashable) -> Card:
    regional, effect = report.regions[name][term], report.effects[name][term]
    styles = figures.styles(len(regional.rules), for_regions=True)
    sizes = list(regional.effects.sizes.values())
    rules = [
        f"{rule} ({rounded_share(size / sum(sizes))} of the rows)"
        for rule, size in zip(regional.describe(report.labels), sizes, strict=True)
    ]
    return Card(
        feature_label(report, *effect.features) + in_model(report, name),
        figures.curves(
            regional.effects, term, strongest_output(effect), styles, report.labels
        ),
        region_sentence(report, name, term),
        list(zip(rules, styles, strict=True)),
    )


def _pairs(report: ReportContent, name: str) -> tuple[list[Hashable], list[Hashable]]:
    """Part a model's strongest pair, and any other of note, from the faint ones."""
    pairs: Mapping[Hashable, Effect] = report.interactions.get(name, {})
    faint = [
        t for t in list(pairs)[1:] if pair_share(report, name, pairs[t]) < _FAINT_PAIR
    ]
    return [term for term in pairs if term not in faint], faint


def _pair_card(report: ReportContent, name: str, term: Hashable) -> Card:
    pairs = report.interactions[name]
    output = strongest_output(pairs[term])
    return Card(
        feature_label(report, *pairs[term].features) + in_model(report, name),
        figures.surface(pairs, term, output, report.labels),
        f"Together they typically move {subject(pairs, output)} by "
        f"{amount(pairs, pairs[term].importance[output])} beyond their curves: "
        f"{rounded_share(pair_share(report, name, pairs[term]))} of the variation.",
    )
