"""The second step of a report: choosing what to say of its numbers, and the words.

Nothing here asks a model or reads a row.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from .._ale.effect import EffectAxis
from .._base.numbers import (
    capitalise,
    clock,
    exact_value,
    figure,
    fixed,
    in_points,
    listed,
    number,
    percent,
)
from .._compare.result import Writer
from .._data.features import WEEKDAYS
from .._pairs.function import RankedPairs
from .._subgroups.segments import Segment
from .content import (
    MIN_GAIN,
    Change,
    Finding,
    ReportContent,
    kind_of_outputs,
    unexplained,
)

MAX_FINDINGS = 12
_N_LEADING, _N_CURVES = 3, 4  # as many features as a reader keeps in mind
_MINOR = 0.02  # a feature's share, below which it is not among the findings
_MATERIAL = 0.03  # of a deviation, below which a gap or a change is not worth telling
_LEAST_POINTS = 0.005  # and the same for a probability
_CLEAR = 3.5  # standard errors, beyond which a bias is not put down to chance
_FEW = 0.1  # of the rows, under which a step's sentence says how many take it
_LEVEL = 0.005  # the p-value up to which a segment is told: few readers will check it
_LOOSE = 0.15  # an uncertainty over this share of its change is stated with it
_ALIKE = 0.5  # of one region's change, over which another's is no contrast
_ADDED_BY_VIEW = re.compile(r", ((?:with|less the|over the) .*)", re.DOTALL)
# By the scale on which a model is additive: what each feature then does.
_ADDITIVE = {
    "log-odds": "multiplies the odds by its own factor",
    "log prediction": "multiplies the prediction by its own factor",
    "class score": "multiplies the odds of one class against another by its own factor",
}
_CHANGE_KINDS = ["loss_change", "difference"]  # in the order in which they are told
_CHANGE_KINDS += ["difference_segment", "difference_effects", "decisions"]


def find(report: ReportContent) -> list[Finding]:
    """Return the findings on the last model, and on how it differs from the first.

    Each subject gives its own, the weightiest first. While they are too many, the last
    of one is given up: that of the subject which has the most beyond its due.
    """
    # By heading, in the order in which they are read: the findings, and their due.
    subjects = {"Read this first": ([*_without_curves(report)], 2)}
    if report._measures:
        words = Words(report)
        subjects["How well it predicts"] = [*_score(words)], 1
        subjects["What matters most"] = [*_leading(words)], 3
        subjects["What acts together"] = [*_together(words)], 1
        subjects["Where it is wrong"] = [*_errors(words)], 2
        subjects["What changed"] = [*_changes(words)], 4
    while sum(len(own) for own, _ in subjects.values()) > MAX_FINDINGS:
        # A tie goes against the last subject, which has the most to begin with.
        own, _ = max(reversed(subjects.values()), key=lambda s: len(s[0]) - s[1])
        own.pop()
    return [replace(f, section=key) for key, (own, _) in subjects.items() for f in own]


class Words:
    """The words for a report's subject: its response, features and values.

    The subject is the last of the models that have something to explain.
    """

    def __init__(self, report: ReportContent) -> None:
        self.report, self.name = report, list(report._measures)[-1]
        self.effects = report.effects[self.name]
        self.measures = report._measures[self.name]
        self.scale = replace(self.effects, link=None).scale
        self.is_probability = self.scale == "probability"
        self.model = f"“{self.name}”" if len(report.names) > 1 else "the model"
        # The text for a column, by its name, or by position for those that share one.
        self.labels: dict[Any, str] = dict(report.labels)
        uses = Counter(effect.name for effect in self.effects.values())
        for term, effect in self.effects.items():
            if uses[effect.name] > 1 and isinstance(term, int):
                text = report.labels.get(effect.name, effect.name)
                self.labels[term] = f"{text} (column {term + 1})"
                self.labels.pop(effect.name, None)

    def finding(
        self, kind: str, text: str, output: int | None = None, **more: Any
    ) -> Finding:
        """Return a finding on this model, which ``find`` puts under a heading."""
        name = None if output is None else self.effects.output_names[output]
        more = {"model": self.name, "scale": self.scale, "output": name} | more
        return Finding(kind=kind, section="", text=capitalise(text), **more)

    def output(self, output: int) -> str | None:
        """Return a class's or output's name; None for a plain prediction."""
        name, has_classes = self.effects.output_names[output], self.effects.classes
        if not has_classes and name == "prediction":
            return None
        is_bare = has_classes and not isinstance(name, str)
        is_answer = has_classes and str(name).lower() in ("yes", "no")
        if (is_bare or is_answer) and self.report._y_name:  # which alone say nothing
            return f"{self.report._y_name} = {name}"
        return f"class {name}" if is_bare else f"“{name}”"

    def response(self, output: int | None = None) -> str:
        """Return what the model gives, such as "probability of “good”".

        Without an ``output`` it names one only if there is no other.
        """
        is_of_all = output is None and len(self.effects.output_names) > 1
        name = None if is_of_all else self.output(output or 0)
        if name is None and self.report._y_name and self.scale == "prediction":
            return f"predicted {self.report._y_name}"
        scale = self.scale.replace("decision function", "score")
        return f"{scale} of {name}" if name else scale

    def heading(self, term: Hashable) -> str:
        """Return the text for a feature, which says what its axis is."""
        effect, labels = self.effects[term], dict(self.labels)
        if isinstance(term, int) and term in labels:
            labels[effect.name] = labels[term]
        return effect._label(labels)

    def label(self, term: Hashable) -> str:
        """Return the same for a sentence, where what a view adds is in brackets."""
        text, is_related = self.heading(term), self.effects[term].meanings[0].others
        return _ADDED_BY_VIEW.sub(r" (\1)", text) if is_related else text

    def amount(self, change: float) -> str:
        """Return the size of a change, in the response's units and without its sign."""
        if not self.is_probability:
            return figure(abs(change))
        return in_points(figure(100 * abs(change)))

    def move(self, term: Hashable, step: Change) -> str:
        """Return a step as "age from 20 to 40"."""
        known = [value for value in (step.start, step.end) if value is not None]
        start, end, *_ = [*_values(known, self.effects[term]._axes[0]), "missing"]
        return f"{self.label(term)} from {start} to {end}"

    def change(self, step: Change, what: str) -> str:
        """Return a step's size as "raises the price by 3"."""
        verb, doubt = "raises" if step.size > 0 else "lowers", ""
        if step.uncertainty > _LOOSE * abs(step.size):
            doubt = f" (give or take {self.amount(step.uncertainty).split()[0]})"
        return f"{verb} {what} by {self.amount(step.size)}{doubt}"

    def is_material(self, step: Change) -> bool:
        """Tell whether a step's size is beyond chance, and worth a sentence."""
        typical = max(measure.typical for measure in self.measures.values())
        least = max(_MATERIAL * typical, _LEAST_POINTS * self.is_probability)
        # Where the event is rare, half a point is much.
        return abs(step.size) > min(least, typical / 4) + step.uncertainty

    def step_sentence(self, term: Hashable) -> str:
        """Return the sentence on a feature's step; empty if there is nothing to say."""
        measure = self.measures[term]
        if (step := measure.step) is None or not self.is_material(step):
            return ""
        change = self.change(step, f"the {self.response(measure.output)}")
        text = f"Changing {self.move(term, step)} {change}."
        if measure.step_share < _FEW:
            text += f" That concerns {_of_the_rows(measure.step_share)}."
        return text + " Elsewhere its curve goes the other way." * measure.turns


def _of_the_rows(share: float) -> str:
    return f"{percent(share, int(share < 0.01))} of the rows"


def _values(known: list[Any], axis: EffectAxis) -> list[str]:
    """Return one or two values of a feature, with the digits that their gap needs."""
    if axis.meaning.kind == "weekday":
        return [WEEKDAYS[int(x) % 7] for x in known]
    if axis.meaning.kind == "hour":
        return list(map(clock, known))
    if axis.is_categorical:  # less the feature's name, where all levels begin with that
        prefix = f"{axis.meaning.name}_"
        size = len(prefix) * all(str(level).startswith(prefix) for level in axis.points)
        return [f"“{str(level)[size:] or level}”" for level in known]
    if (values := np.array(known)).dtype.kind == "M":
        if np.ptp(days := values.astype("M8[D]")) > np.timedelta64(30, "D"):
            return [str(day) for day in days]
        texts = [exact_value(time, axis.time_zone) for time in values]
        return [re.sub(r"(?<=\d)T", " ", text) for text in texts]
    if values.dtype.kind == "m":
        spans = values.astype("m8[us]").tolist()
        return ["−" * (span.days < 0) + str(abs(span)) for span in spans]
    if values.dtype.kind != "f":
        texts = [f"{x:,}" if abs(x) >= 1e4 else str(x) for x in values.tolist()]
        return [text.replace("-", "−") for text in texts]
    digits = 2 + np.log10(abs(values).max() / np.ptp(values)) if np.ptp(values) else 3
    return [number(x, int(np.clip(np.ceil(digits), 3, 17)), minus="−") for x in values]


def _without_curves(report: ReportContent) -> Iterator[Finding]:
    """Yield a finding that names the failed models, and one for the constant ones."""
    if failed := list(report.errors):
        text = " ".join(f"{name} failed. {report.errors[name]}" for name in failed)
        yield Finding(kind="failure", text=text, section="", model=failed[0])
    if constant := [n for n in report.names if n not in (*failed, *report._measures)]:
        names = listed(f"“{name}”" for name in constant)
        text = f"Every row gets the same prediction from {names}."
        yield Finding(kind="constant", text=text, section="", model=constant[0])


def _score(words: Words) -> Iterator[Finding]:
    """Yield what the model predicts and how well, beside a trivial model."""
    report, quality = words.report, words.report._qualities.get(words.name)
    if quality is None or not np.isfinite([*quality.scores.values()]).all():
        if np.isfinite(score := report.scores.get(words.name, np.nan)):
            text = f"{words.model} scores {figure(score, 3)} ({report.scoring})."
            yield words.finding("score", text, numbers={"score": score})
        return
    scores, what = quality.scores, words.response()
    if "auc" in scores:
        own, trivial = scores["log_loss"], scores["trivial_log_loss"]
        what += " of each class" * (what == words.scale)
        text = (
            f"{words.model} gives the {what}. "
            f"Its AUC is {fixed(scores['auc'], 3)}, where guessing gets 0.5 and a "
            f"perfect ranking 1. Its log loss is {figure(own, 3)}, against "
            f"{figure(trivial, 3)} for giving every row the same probability."
        )
    else:
        own, trivial = scores["error"], scores["trivial_error"]
        text = (
            f"{words.model} predicts {report._y_name or 'the target'}, and is "
            f"typically off by {figure(own, 3)} (root mean square), against "
            f"{figure(trivial, 3)} for always predicting the average. Its R² is "
            f"{figure(scores['r2'], 3)}."
        )
    if own > trivial:
        text += " So on these rows it does worse than no model."
    yield words.finding("score", text, numbers=dict(scores))


def _leading(words: Words) -> Iterator[Finding]:
    """Yield the leading features with their shares, and then the step of each."""
    measures, effects = words.measures, words.effects
    shares = {term: found.share for term, found in measures.items() if found.share}
    major = [term for term in shares if shares[term] >= _MINOR]
    if terms := major[:_N_LEADING] or list(shares)[:1]:
        named = listed(f"{words.label(t)} ({percent(shares[t])})" for t in terms)
        named = named.replace(") (", "; ")  # a view's words and the share go together
        text = "of the features in this report, " * bool(words.report._n_left_out)
        text += f"{words.model} relies most on {named}."
        features = tuple(effects[term].name for term in terms)
        numbers = {effects[term].name: shares[term] for term in terms}
        yield words.finding("importance", text, features=features, numbers=numbers)
    for term in islice(filter(words.step_sentence, major), _N_CURVES):
        measure, text = measures[term], words.step_sentence(term)
        claims = {"numbers": {"share": measure.step_share}, "changes": (measure.step,)}
        features = effects[term].features
        yield words.finding("curve", text, measure.output, features=features, **claims)


def pair_gains(report: ReportContent, name: str) -> dict[Any, float]:
    """Return the pairs worth telling, each with the share of the variance that it adds.

    Gains may be measured on a sample, and on top of a negative r2. So together they
    are held to what the curves leave of all rows.
    """
    pairs, left, gains = report.interactions.get(name), unexplained(report, name), {}
    if not isinstance(pairs, RankedPairs) or name in report._additive_in:
        return {}
    r2 = pairs.main_effects_r2
    for term, measured in pairs.r2_gain.items():
        gain = float(np.clip(measured + min(r2, 0), 0, left))
        r2, left = r2 + measured, left - gain
        if gain >= MIN_GAIN:
            gains[term] = gain
    return dict(sorted(gains.items(), key=lambda item: -item[1]))


def _together(words: Words) -> Iterator[Finding]:
    """Yield the strongest pairs and region, or else how little acts together."""
    report, name, found = words.report, words.name, []
    if scale := report._additive_in.get(name):
        text = _ADDITIVE.get(scale, "adds its own amount")
        text = f"no features act together: each {text}, whatever the others are."
        yield words.finding("additive", text, scale=scale)
        return
    finding = partial(words.finding, scale=words.effects.scale)
    of_all = f"of the variation in the {words.effects.scale}"
    for term, gain in islice(pair_gains(report, name).items(), 2):
        first, second = map(words.label, term)
        text = f"the effect of {first} depends on {second}. That accounts for "
        text += f"{percent(gain)} {of_all}."
        features = report.interactions[name][term].features
        found.append(finding("pair", text, features=features, numbers={"gain": gain}))
    found[1:1] = sorted(_regions(words), key=lambda f: -f.numbers["gain"])[:1]
    yield from found
    if not found and name in report.h_statistics:
        share = min(report.h_statistics[name].h2, unexplained(report, name))
        text = "no pair of features stands out. All that features do together accounts "
        text += f"for {percent(share)} {of_all}."
        yield finding("joint_share", text, numbers={"joint_share": share})


def _regions(words: Words) -> Iterator[Finding]:
    """Yield a finding for each step whose size differs much between two regions."""
    for term, measure in words.measures.items():
        if not (steps := measure.regional_steps):
            continue
        first, second = sorted(steps, key=lambda region: -abs(steps[region].size))
        large, small = steps[first], steps[second]
        margin = abs(large.size - small.size) - large.uncertainty - small.uncertainty
        if not words.is_material(large) or margin < (1 - _ALIKE) * abs(large.size):
            continue
        regional = words.report.regions[words.name][term]
        shown, rules = regional.describe(words.labels), regional.rules
        is_felt = abs(small.size) > _MATERIAL * abs(large.size)
        other = words.change(small, "it") if is_felt else "hardly changes it"
        gain = min(regional.gain, unexplained(words.report, words.name))
        yield words.finding(
            "region",
            f"where {shown[first]}, changing {words.move(term, large)} "
            f"{words.change(large, f'the {words.response(measure.output)}')}. "
            f"Where {shown[second]}, that {other}.",
            measure.output,
            features=tuple(dict.fromkeys([regional.name, *dict(regional.splits)])),
            numbers={"gain": gain, "first": first, "second": second},
            changes=tuple(steps[i]._replace(rule=rules[i]) for i in (first, second)),
        )


def _errors(words: Words) -> Iterator[Finding]:
    """Yield the segments in which the model errs, and any bias over all rows."""
    if (quality := words.report._qualities.get(words.name)) is None:
        return
    what, least = words.response(quality.output), _MATERIAL * quality.deviation
    finding = partial(words.finding, output=quality.output)

    def off(gap: float) -> str:  # a gap is actual less expected
        return f"{words.amount(gap)} too {'low' if gap > 0 else 'high'}"

    segments, found = words.report.error_segments.get(words.name), list[Finding]()
    for segment in filter(_stands_out, segments or ()):
        gap, rest, share = segment.mean, segment.mean_elsewhere, segment.share
        is_told = any({*f.features} == {*segment.features} for f in found)
        if not is_told and abs(gap - rest) >= least and len(found) < 2:
            text = f"where {segment.describe(words.labels)} ({_of_the_rows(share)}), "
            text += f"the {what} is on average {off(gap)}; elsewhere it is "
            text += f"{off(rest)}." if abs(rest) > least else "about right."
            numbers = {"share": share, "gap": gap, "gap_elsewhere": rest}
            one = finding("error_segment", text, numbers=numbers, rule=segment.rule)
            found.append(replace(one, features=tuple(segment.features)))
    yield from found
    gap = quality.actual - quality.expected
    if abs(gap) > max(_CLEAR * quality.std_error, least):
        text = f"over all rows, the {what} is on average {off(gap)}."
        numbers = {"actual": quality.actual, "expected": quality.expected, "gap": gap}
        yield finding("bias", text, numbers=numbers | {"std_error": quality.std_error})
    elif segments is not None and not found:
        text = (
            "a search found no group of rows that is clearly predicted too high or low."
        )
        yield finding("no_miscalibration", text)


def _stands_out(segment: Segment) -> bool:
    """Tell whether a segment's mean is clearly the larger one, not that of the rest."""
    return abs(segment.mean) > abs(segment.mean_elsewhere) and segment.p_value <= _LEVEL


def _changes(words: Words) -> Iterator[Finding]:
    """Yield how the model differs from the first: in its loss, and then where."""
    report, baseline = words.report, next(iter(words.report._measures))
    names = f"“{baseline}”", f"“{words.name}”"
    if (comparison := report.comparisons.get((baseline, words.name))) is not None:
        rules = [None, *(s.rule for s in comparison.segments if _stands_out(s))]
        said = Writer(comparison, words.labels, *names, words.response()).sentences()
        for kind in _CHANGE_KINDS:
            for one in [s for s in said if s.kind == kind and s.rule in rules][:1]:
                found = Finding(section="", model=words.name, **one._asdict())
                yield replace(found, compared_with=baseline, scale=words.scale)
    elif kind_of_outputs(report.effects[baseline]) != kind_of_outputs(words.effects):
        text = f"the outputs of {listed(names)} differ in kind, and are not compared."
        yield words.finding("not_comparable", text, compared_with=baseline)
