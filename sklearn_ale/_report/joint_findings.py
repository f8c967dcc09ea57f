"""What features do together: pairs, and the regions in which a feature differs."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._ale.effect import Effect
from .._ale.effects import Effects
from .._base.numbers import listed
from .._pairs.function import RankedPairs
from .claims import Change, Finding, Section
from .content import ReportContent, opening, shown_labels, term_label, varying_models
from .curve_findings import model_curve
from .shapes import Curve
from .shares import Share, unexplained
from .words import (
    amount,
    grid_point,
    rounded_share,
    stated,
    strongest_output,
    subject,
    verb,
)

MAX_REGIONS = 4  # features whose regions are drawn
MIN_GAIN = 0.005  # of the variance, below which a pair's map would only show noise
_LEADING_GAIN = 0.01  # below which a pair is not among the opening findings
_N_LEADING = 2  # pairs, and regions, that are
_N_NAMED = 3  # pairs that one sentence lists
_REGION_TAIL = 0.05  # of a region's rows, at each end, that do not speak for it
_MIN_REGION_ROWS = 50  # with fewer, even a curve's standard errors are unreliable
_ALIKE = 0.8  # of one region's change, over which another's is no contrast
_NEGLIGIBLE = 0.1  # of one region's change, under which another's is "hardly any"
_LITTLE = 0.03  # of the variance, up to which features "hardly act together"


class _Contrast(NamedTuple):
    """The same move of a feature in two regions, the larger change first."""

    clarity: float  # by how much their difference exceeds its band
    changes: tuple[Change, Change]
    are_clear: tuple[bool, bool]


def joint_findings(
    report: ReportContent, shares: dict[str, dict[Hashable, Share]]
) -> list[Finding]:
    """Return the pairs and the regions of all models, each kind strongest first."""
    names = [n for n in varying_models(report) if n not in report._additive_in]
    pairs = [finding for name in names for finding in _pairs(report, name)]
    regions = [
        finding
        for name in names
        for term in report.regions.get(name, {})
        if (finding := _region(report, name, term))
    ]
    pairs.sort(key=lambda finding: -finding.numbers["gain"])
    regions.sort(key=lambda finding: -finding.numbers["gain"])
    # Of the models in which a feature has regions, the one that gains most is told.
    strongest = {finding._term: finding for finding in reversed(regions)}
    regions = [finding for finding in regions if strongest[finding._term] is finding]
    told = {f.model for f in pairs + regions if f.numbers["gain"] >= _LEADING_GAIN}
    return [
        *_promote(pairs),
        *_promote(regions),
        *(found for name in names for found in _other_pairs(report, name, pairs)),
        *(
            _nothing_found(report, name, shares[name])
            for name in names
            if name not in told and name in report.h_statistics
        ),
    ]


def _promote(findings: list[Finding]) -> list[Finding]:
    """Return the findings, with the strongest moved into the opening list.

    At most one is moved for each two features.
    """
    told: set[frozenset[str]] = set()
    result = []
    for finding in findings:
        features = frozenset(finding.features[:2])
        is_new = features not in told and len(told) < _N_LEADING
        if is_new and finding.numbers["gain"] >= _LEADING_GAIN:
            told.add(features)
            finding = replace(finding, section=Section.TOGETHER)
        result.append(finding)
    return result


def _within_what_is_left(gain: float, r2: float, left: float) -> float:
    """Return a gain as a rise in the share that is shown, which runs from 0 to 1.

    ``r2`` is what the gain was measured on top of. It may be negative, and may come
    from a sample, whereas ``left`` is known from all rows.
    """
    return float(np.clip(gain + min(r2, 0), 0, left))


def _pairs(report: ReportContent, name: str) -> list[Finding]:
    """Return a finding for each pair whose measured gain is worth a map."""
    pairs, left, findings = report.interactions.get(name), unexplained(report, name), []
    if not isinstance(pairs, RankedPairs):  # before format 3, no gain was measured
        return []
    r2 = pairs.main_effects_r2
    for term, measured in pairs.r2_gain.items():
        gain = _within_what_is_left(measured, r2, left)
        r2, left = r2 + measured, left - gain
        if gain < MIN_GAIN:
            continue
        assert isinstance(term, tuple)
        output = strongest_output(pairs[term])
        typical = float(pairs[term].importance[output])
        first, second = (term_label(report, key) for key in term)
        lacking = _through_missing(pairs[term], output)
        how = (
            ""
            if lacking is None
            else f", mostly through whether {(first, second)[lacking]} is missing"
        )
        text = opening(
            report,
            name,
            f"the features {first} and {second} act together{how}. "
            f"Beyond their two curves, they typically move "
            f"{subject(pairs, output, report._y_name)} by {amount(pairs, typical)}, "
            f"which is a further {rounded_share(gain)} of the variation.",
        )
        findings.append(
            Finding(
                kind="pair",
                features=pairs[term].features,
                text=text,
                section=Section.OTHER_JOINT,
                model=name,
                output=pairs.output_names[output],
                scale=pairs.scale,
                numbers={"gain": gain, "typical": typical},
                _term=term,
            )
        )
    return findings


def _through_missing(pair: Effect, output: int) -> int | None:
    """Return the axis whose missing values hold most of a pair's variance, if any."""
    if pair.first_missing is None and pair.second_missing is None:
        return None
    # Purifying moves a part of the missing rows' effect to the others. So it is the
    # surface's own pattern that is measured, without what rows and columns share.
    values, shares = pair.values[output], pair.grid_shares
    rows, columns = shares.sum(axis=1), shares.sum(axis=0)
    pattern = (
        values - (values @ columns)[:, None] - rows @ values + rows @ values @ columns
    )
    known = 1 - pair.missing_count / (pair.missing_count + pair.counts.sum())
    if known * (shares * pattern**2).sum() > pair.importance[output] ** 2 / 5:
        return None
    if pair.first_missing is None or pair.second_missing is None:
        return int(pair.first_missing is None)
    return None  # both have missing values, and either may be the cause


def _other_pairs(
    report: ReportContent, name: str, told: list[Finding]
) -> list[Finding]:
    """Return findings on the pairs without a map: faint, or perhaps important."""
    pairs = report.interactions.get(name)
    if pairs is None:
        return []

    def named(terms: list[Any]) -> str:
        texts = [
            " × ".join(term_label(report, key) for key in t) for t in terms[:_N_NAMED]
        ]
        n_more = len(terms) - len(texts)
        return "; ".join(texts) + f"; and {n_more:,} more" * (n_more > 0)

    drawn = [finding._term for finding in told if finding.model == name]
    faint, sentences = [term for term in pairs if term not in drawn], []
    if not isinstance(pairs, RankedPairs):
        sentences += [f"the strongest pairs are {named(faint)}."] * bool(faint)
    else:
        sentences += [
            f"these pairs add too little to be drawn: {named(faint)}."
        ] * bool(faint)
        by_reason: dict[str, list[Any]] = {}
        for term in pairs.doubtful:
            by_reason.setdefault(pairs.left_out[term], []).append(term)
        sentences += [
            f"the search left out {named(terms)}: {reason}."
            for reason, terms in list(by_reason.items())[:_N_NAMED]
        ]
    return [
        Finding(
            kind="other_pairs",
            text=opening(report, name, sentence),
            section=Section.OTHER_JOINT,
            model=name,
        )
        for sentence in sentences
    ]


def _region(report: ReportContent, name: str, term: Hashable) -> Finding | None:
    """Return the finding on a feature's two most clearly different regions, or None."""
    regions = report.regions[name]
    # A sample's regions are on its own grid, and not on that of all rows.
    regional, effects = regions[term], regions.main_effects
    if len(regional.rules) < 2:
        return None
    rules = regional.describe(shown_labels(report))
    contrasts = {
        output: contrast
        for output in _outputs_by_spread(regional.effects.values(), term)
        if (
            contrast := _clearest_contrast(
                model_curve(report, name, effects, term, output),
                dict(zip(rules, regional.effects.values(), strict=True)),
                term,
            )
        )
    }
    if not contrasts:
        return None
    output = max(contrasts, key=lambda output: contrasts[output].clarity)
    _, (first, second), are_clear = contrasts[output]
    what = subject(effects, output, report._y_name)
    start, end = (grid_point(effects[term], point) for point in first[:2])
    text = opening(
        report,
        name,
        f"all else equal, as {term_label(report, term)} goes from {start} to {end}, "
        f"{what} {_move(effects, first, are_clear[0], first)} "
        f"where {first.rule}, but {_move(effects, second, are_clear[1], first)} "
        f"where {second.rule}.",
    )
    gain = _within_what_is_left(
        regional.gain, regions.main_effects.r2, unexplained(report, name)
    )
    if gain >= MIN_GAIN:
        text += (
            f" A curve for each group shows a further {rounded_share(gain)} of the "
            "variation."
        )
    columns = dict.fromkeys([regional.name, *(name for name, _ in regional.splits)])
    return Finding(
        kind="region",
        features=tuple(columns),
        text=text,
        section=Section.OTHER_JOINT,
        model=name,
        output=effects.output_names[output],
        scale=effects.scale,
        numbers={"gain": gain},
        changes=(first, second),
        _term=term,
    )


def _outputs_by_spread(members: Iterable[Effects], term: Hashable) -> list[int]:
    """Return the few outputs that a feature moves most in any region."""
    strongest = np.array([member[term].importance for member in members]).max(axis=0)
    return np.argsort(-strongest, kind="stable")[:3].tolist()


def _clearest_contrast(
    whole: Curve, regions: dict[str, Effects], term: Hashable
) -> _Contrast | None:
    """Return the move whose effect differs most between two regions, beyond noise.

    Both ends are common in both regions, so the two changes are of the same move.
    """
    points = whole.effect.grid_values[0][whole.common].tolist()
    curves, places = {}, {}
    for rule, member in regions.items():
        effect = member[term]
        if effect.n_samples < _MIN_REGION_ROWS:
            continue
        shares, grid = effect.grid_shares, effect.grid_values[0].tolist()
        if effect.is_categorical[0]:
            is_common = shares > 0.1 / len(shares)
        else:
            up_to = np.cumsum(shares)
            is_common = (up_to >= _REGION_TAIL) & (up_to - shares <= 1 - _REGION_TAIL)
        curves[rule] = Curve(effect, whole.output, np.flatnonzero(is_common))
        places[rule] = {grid[i]: i for i in curves[rule].common}
    best = None
    for pair in combinations(curves, 2):
        shared = [point for point in points if all(point in places[r] for r in pair)]
        if len(shared) < 2:
            continue
        at = {rule: np.array([places[rule][p] for p in shared]) for rule in pair}
        one, other = (curves[rule].values[at[rule]] for rule in pair)
        band = sum(curves[rule].band[at[rule]] for rule in pair)
        low, high = one - other + band, one - other - band
        clarity = float(high.max() - low.min())
        if clarity > (best.clarity if best else 0):
            a, b = sorted([low.argmin(), high.argmax()])
            ends = {rule: (int(at[rule][a]), int(at[rule][b])) for rule in pair}
            changes = {r: curves[r].change(*ends[r], rule=r) for r in pair}
            first, second = sorted(pair, key=lambda rule: -abs(changes[rule].size))
            if changes[second].size / changes[first].size > _ALIKE:
                continue  # the regions gain elsewhere, as at a missing value
            best = _Contrast(
                clarity,
                (changes[first], changes[second]),
                (
                    curves[first].is_clear(*ends[first]),
                    curves[second].is_clear(*ends[second]),
                ),
            )
    return best


def _move(effects: Effects, change: Change, is_clear: bool, larger: Change) -> str:
    """Return a region's change in words, such as "rises by 3" or "hardly changes"."""
    if abs(change.size) + change.uncertainty < _NEGLIGIBLE * abs(larger.size):
        return f"hardly {verb(effects, 'changes')}"
    if not is_clear:
        return f"{verb(effects, 'shows')} no clear change"
    if change is not larger and change.size * larger.size > 0:
        return f"only by {stated(effects, change)}"
    direction = verb(effects, "rises" if change.size > 0 else "falls")
    return f"{direction} by {stated(effects, change)}"


def _nothing_found(
    report: ReportContent, name: str, shares: dict[Hashable, Share]
) -> Finding:
    """Return the finding on how much features act together, in all.

    It is for a model in which no pair or region shows much.
    """
    effects = report.effects[name]
    joint = min(report.h_statistics[name].h2, unexplained(report, name))
    terms = sorted(shares, key=lambda term: -shares[term].joint)[:3]
    terms = [term for term in terms if shares[term].joint > max(joint / 2, _LITTLE)]
    if joint <= _LITTLE:
        text = (
            "the features hardly act together: that is "
            f"{rounded_share(joint)} of the variation."
        )
    else:
        text = (
            f"about {rounded_share(joint)} of the variation comes from features that "
            "act together, but no one pair or large group of rows that was searched "
            "accounts for much of it."
        )
        if terms:
            text += f" It involves {listed(term_label(report, t) for t in terms)}."
    return Finding(
        kind="joint_share",
        features=tuple(effects[term].name for term in terms),
        text=opening(report, name, text),
        section=Section.TOGETHER,
        model=name,
        scale=effects.scale,
        numbers={"joint_share": joint},
    )
