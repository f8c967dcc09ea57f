"""The second step of a report: choosing what to say of its numbers, and the words.

Nothing here asks a model or reads a row.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from .._base.numbers import listed, number, percent, rounded
from .._compare.result import write_sentences
from .._pairs.function import RankedPairs
from .content import (
    MIN_GAIN,
    Change,
    Finding,
    ReportContent,
    Step,
    shown_labels,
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
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
# By the scale on which a model is additive: what each feature then does.
_ADDITIVE = {
    "log-odds": "multiplies the odds by its own factor",
    "log prediction": "multiplies the prediction by its own factor",
    "class score": "multiplies the odds of one class against another by its own factor",
}
_CHANGE_KINDS = ("difference", "difference_segment", "difference_effects", "decisions")

# The headings, in the order in which they are read.
_FIRST, _QUALITY = "Read this first", "How well it predicts"
_LEADING, _TOGETHER = "What matters most", "What acts together"
_ERRORS, _CHANGES = "Where it is wrong", "What changed"


def find(report: ReportContent) -> list[Finding]:
    """Return the findings on the last model, and on how it differs from the first.

    Each subject gives its own, the weightiest first. While they are too many, the last
    of one is given up: that of the subject which has the most beyond its due.
    """
    subjects = [([*_without_curves(report)], 2)]
    if report._measures:
        name, baseline = subject_and_baseline(report)
        words = Words(report, name)
        subjects += [
            ([*_score(words)], 1),
            ([*_importance(words), *islice(_curves(words), _N_CURVES)], 3),
            ([*_together(words)], 1),
            ([*_errors(words)], 2),
            ([*_changes(words, baseline)], 4),
        ]
    while sum(len(own) for own, _ in subjects) > MAX_FINDINGS:
        # A tie goes against the last subject, which has the most to begin with.
        max(subjects[::-1], key=lambda subject: len(subject[0]) - subject[1])[0].pop()
    return [finding for own, _ in subjects for finding in own]


def subject_and_baseline(report: ReportContent) -> tuple[str, str]:
    """Name the last and the first of the models that have something to explain."""
    names = list(report._measures)
    return names[-1], names[0]


def figure(value: float, digits: int = 2) -> str:
    """Return a number as text; beyond three digits, those of a size would be chance."""
    value = rounded(value, max(digits, 3)) if abs(value) >= 1000 else value
    return number(value, digits, minus="−")


class Words:
    """The words for one model's response, features and values."""

    def __init__(self, report: ReportContent, name: str) -> None:
        self.report, self.name, self.effects = report, name, report.effects[name]
        self.scale = replace(self.effects, link=None).scale
        self.outputs = (self.scale, *map(str, self.effects.output_names))
        self.is_probability = self.scale == "probability"
        self.model = f"“{name}”" if len(report.names) > 1 else "the model"

    def finding(
        self, kind: str, section: str, text: str, output: int | None = None, **more: Any
    ) -> Finding:
        """Return a finding on this model."""
        name = None if output is None else self.effects.output_names[output]
        more = {"model": self.name, "scale": self.scale, "output": name} | more
        text = text[0].upper() + text[1:]
        return Finding(kind=kind, section=section, text=text, **more)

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

    def response(self, output: int | None) -> str:
        """Return what the model gives, such as "probability of “good”"."""
        name = None if output is None else self.output(output)
        if name is None and self.report._y_name and self.scale == "prediction":
            return f"predicted {self.report._y_name}"
        scale = self.scale.replace("decision function", "score")
        return f"{scale} of {name}" if name else scale

    def heading(self, term: Hashable) -> str:
        """Return the text for a feature, which says what its axis is."""
        effect, labels = self.effects[term], shown_labels(self.report)
        if isinstance(term, int) and term in labels:
            labels[effect.name] = labels[term]
        return effect._label(labels)

    def label(self, term: Hashable) -> str:
        """Return the same for a sentence, where what a view adds is in brackets."""
        text = self.heading(term)
        if not self.effects[term].meanings[0].others:
            return text
        for words in (", with ", ", less the ", ", over the "):
            text = text.replace(words, f" ({words[2:]}", 1)
        return f"{text})"

    def amount(self, change: float) -> str:
        """Return the size of a change, in the response's units and without its sign."""
        if not self.is_probability:
            return figure(abs(change))
        points = figure(100 * abs(change))
        return f"{points} percentage point{'s' * (points != '1')}"

    def move(self, term: Hashable, step: Step) -> str:
        """Return a step as "changing age from 20 to 40"."""
        effect, ends = self.effects[term], [step.start, step.end]
        kind, known = effect.meanings[0].kind, [x for x in ends if x is not None]
        if kind == "weekday":
            texts = [_WEEKDAYS.split()[int(x) % 7] for x in known]
        elif kind == "hour":
            texts = ["{}:{:02}".format(*divmod(round(60 * x), 60)) for x in known]
        elif effect.is_categorical[0]:
            texts = _levels(known, effect.name, effect.grid_values[0])
        else:
            texts = _values(np.array(known), effect.time_zones[0])
        start, end, *_ = [*texts, "missing"]
        return f"changing {self.label(term)} from {start} to {end}"

    def change(self, step: Step, what: str) -> str:
        """Return a step's size as "raises the price by 3"."""
        text = f"{'raises' if step.size > 0 else 'lowers'} {what} by "
        text += self.amount(step.size)
        if step.uncertainty > _LOOSE * abs(step.size):
            text += f" (give or take {self.amount(step.uncertainty).split()[0]})"
        return text

    def is_material(self, step: Step) -> bool:
        """Tell whether a step's size is beyond chance, and worth a sentence."""
        measures = self.report._measures[self.name].values()
        least = _MATERIAL * max(measure.typical for measure in measures)
        least = max(least, _LEAST_POINTS) if self.is_probability else least
        # Where the event is rare, half a point is much.
        least = min(least, max(measure.typical for measure in measures) / 4)
        return abs(step.size) > least + step.uncertainty

    def step_sentence(self, term: Hashable) -> str | None:
        """Return the sentence on a feature's step; None if there is nothing to say."""
        measure = self.report._measures[self.name][term]
        if (step := measure.step) is None or not self.is_material(step):
            return None
        change = self.change(step, f"the {self.response(measure.output)}")
        text = f"C{self.move(term, step)[1:]} {change}."
        if step.share < _FEW:
            text += f" That concerns {_of_the_rows(step.share)}."
        return text + " Elsewhere its curve goes the other way." * step.turns


def _of_the_rows(share: float) -> str:
    return f"{percent(share, int(share < 0.01))} of the rows"


def _levels(levels: list[Any], name: str, grid: Any) -> list[str]:
    """Return levels in quotes, less the feature's name where all begin with that."""
    is_prefixed = all(str(level).startswith(f"{name}_") for level in grid)
    size = len(name) + 1 if is_prefixed else 0
    return [f"“{str(level)[size:] or level}”" for level in levels]


def _values(values: Any, time_zone: str | None) -> list[str]:
    """Return one or two numbers or times, with the digits that their gap needs."""
    if values.dtype.kind == "M":
        days = values.astype("M8[D]")
        if np.ptp(days) > np.timedelta64(30, "D"):
            return [str(day) for day in days]
        texts = np.datetime_as_string(values, unit="auto")
        return [t.replace("T", " ") + " UTC" * bool(time_zone) for t in texts]
    if values.dtype.kind == "m":
        spans = values.astype("m8[us]").tolist()
        return ["−" * (span.days < 0) + str(abs(span)) for span in spans]
    if values.dtype.kind != "f":
        texts = [f"{x:,}" if abs(x) >= 1e4 else str(x) for x in values.tolist()]
        return [text.replace("-", "−") for text in texts]
    size = abs(values).max()
    digits = 2 + np.log10(size / np.ptp(values)) if np.ptp(values) else 3
    return [number(x, int(np.clip(np.ceil(digits), 3, 17)), minus="−") for x in values]


def _without_curves(report: ReportContent) -> Iterator[Finding]:
    """Yield a finding that names the failed models, and one for the constant ones."""
    if failed := report.errors:
        text = " ".join(f"{name} failed. {error}" for name, error in failed.items())
        first = next(iter(failed))
        yield Finding(kind="failure", text=text, section=_FIRST, model=first)
    told = {*failed, *report._measures}
    if constant := [name for name in report.names if name not in told]:
        names = listed(f"“{name}”" for name in constant)
        text = f"Every row gets the same prediction from {names}."
        yield Finding(kind="constant", text=text, section=_FIRST, model=constant[0])


def _score(words: Words) -> Iterator[Finding]:
    """Yield what the model predicts and how well, beside a trivial model."""
    report, quality = words.report, words.report._qualities.get(words.name)
    if quality is None or not np.isfinite([*quality.scores.values()]).all():
        if np.isfinite(score := report.scores.get(words.name, np.nan)):
            text = f"{words.model} scores {figure(score, 3)} ({report.scoring})."
            yield words.finding("score", _QUALITY, text, numbers={"score": score})
        return
    scores = quality.scores
    what = words.response(0 if len(words.effects.output_names) == 1 else None)
    if "auc" in scores:
        own, trivial = scores["log_loss"], scores["trivial_log_loss"]
        what += " of each class" * (what == words.scale)
        text = (
            f"{words.model} gives the {what}. "
            f"Its AUC is {scores['auc']:.3f}, where guessing gets 0.5 and a perfect "
            f"ranking 1. Its log loss is {figure(own, 3)}, against "
            f"{figure(trivial, 3)} for giving every row the same probability."
        )
    else:
        own, trivial = scores["error"], scores["trivial_error"]
        target = report._y_name or "the target"
        text = (
            f"{words.model} predicts {target}, and is typically off by "
            f"{figure(own, 3)} (root mean square), against {figure(trivial, 3)} for "
            f"always predicting the average. Its R² is {figure(scores['r2'], 3)}."
        )
    if own > trivial:
        text += " So on these rows it does worse than no model."
    yield words.finding("score", _QUALITY, text, numbers=dict(scores))


def _importance(words: Words) -> Iterator[Finding]:
    """Yield the finding that names the leading features, with their shares."""
    measures, effects = words.report._measures[words.name], words.effects
    terms = [term for term in islice(measures, _N_LEADING) if measures[term].share]
    if not terms:
        return
    terms[1:] = [term for term in terms[1:] if measures[term].share >= _MINOR]
    named = listed(f"{words.label(t)} ({percent(measures[t].share)})" for t in terms)
    named = named.replace(") (", "; ")  # a view's words and the share go together
    text = f"{words.model} relies most on {named}."
    if words.report._n_left_out:
        text = f"of the features in this report, {text}"
    yield words.finding(
        "importance",
        _LEADING,
        text,
        features=tuple(effects[term].name for term in terms),
        numbers={effects[term].name: measures[term].share for term in terms},
    )


def _curves(words: Words) -> Iterator[Finding]:
    """Yield a finding on the step of each feature that matters, in their order."""
    for term, measure in words.report._measures[words.name].items():
        if measure.share >= _MINOR and (text := words.step_sentence(term)):
            step = measure.step
            assert step is not None
            yield words.finding(
                "curve",
                _LEADING,
                text,
                measure.output,
                features=words.effects[term].features,
                numbers={"share": step.share},
                changes=(Change(step.start, step.end, step.size, step.uncertainty),),
            )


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
    report, name, scale = words.report, words.name, words.effects.scale
    if name in report._additive_in:
        scale = report._additive_in[name]
        text = _ADDITIVE.get(scale, "adds its own amount")
        text = f"no features act together: each {text}, whatever the others are."
        yield words.finding("additive", _TOGETHER, text, scale=scale)
        return
    found = [
        words.finding(
            "pair",
            _TOGETHER,
            f"the effect of {words.label(term[0])} depends on {words.label(term[1])}. "
            f"That accounts for {percent(gain)} of the variation in the {scale}.",
            features=report.interactions[name][term].features,
            scale=scale,
            numbers={"gain": gain},
        )
        for term, gain in islice(pair_gains(report, name).items(), 2)
    ]
    found[1:1] = sorted(_regions(words), key=lambda f: -f.numbers["gain"])[:1]
    yield from found
    if not found and name in report.h_statistics:
        share = min(report.h_statistics[name].h2, unexplained(report, name))
        text = (
            "no pair of features stands out. All that features do together accounts "
            f"for {percent(share)} of the variation in the {scale}."
        )
        numbers = {"joint_share": share}
        yield words.finding(
            "joint_share", _TOGETHER, text, scale=scale, numbers=numbers
        )


def _regions(words: Words) -> Iterator[Finding]:
    """Yield a finding for each step whose size differs much between two regions."""
    report = words.report
    for term, measure in report._measures[words.name].items():
        if not measure.regional_steps:
            continue
        large, small = sorted(measure.regional_steps, key=lambda s: -abs(s.size))
        margin = abs(large.size - small.size) - large.uncertainty - small.uncertainty
        if not words.is_material(large) or margin < (1 - _ALIKE) * abs(large.size):
            continue
        assert large.region is not None and small.region is not None
        regional = report.regions[words.name][term]
        rules = regional.describe(shown_labels(report))
        other = "hardly changes it"
        if abs(small.size) > _MATERIAL * abs(large.size):
            other = words.change(small, "it")
        gain = min(regional.gain, unexplained(report, words.name))
        yield words.finding(
            "region",
            _TOGETHER,
            f"where {rules[large.region]}, {words.move(term, large)} "
            f"{words.change(large, f'the {words.response(measure.output)}')}. "
            f"Where {rules[small.region]}, that {other}.",
            measure.output,
            features=tuple(dict.fromkeys([regional.name, *dict(regional.splits)])),
            numbers={"gain": gain, "first": large.region, "second": small.region},
            changes=tuple(
                Change(s.start, s.end, s.size, s.uncertainty, regional.rules[region])
                for s, region in ((large, large.region), (small, small.region))
            ),
        )


def _errors(words: Words) -> Iterator[Finding]:
    """Yield the segments in which the model errs, and any bias over all rows."""
    report, quality = words.report, words.report._qualities.get(words.name)
    if quality is None:
        return
    what, least = words.response(quality.output), _MATERIAL * quality.deviation

    def off(gap: float) -> str:  # a gap is actual less expected
        return f"{words.amount(gap)} too {'low' if gap > 0 else 'high'}"

    segments, found = report.error_segments.get(words.name), list[Finding]()
    for segment in segments or ():
        gap, rest = segment.mean, segment.mean_elsewhere
        is_told = any({*f.features} == {*segment.features} for f in found)
        is_worse = abs(gap) > abs(rest) and abs(gap - rest) >= least
        if is_told or not is_worse or segment.p_value > _LEVEL:
            continue
        rule = segment.describe(shown_labels(report))
        found.append(
            words.finding(
                "error_segment",
                _ERRORS,
                f"where {rule} ({_of_the_rows(segment.share)}), the {what} is on "
                f"average {off(gap)}; elsewhere it is "
                f"{off(rest) if abs(rest) > least else 'about right'}.",
                quality.output,
                features=tuple(segment.features),
                numbers={"share": segment.share, "gap": gap, "gap_elsewhere": rest},
                rule=segment.rule,
            )
        )
    found, gap = found[:2], quality.actual - quality.expected
    if abs(gap) > max(_CLEAR * quality.std_error, least):
        text = f"over all rows, the {what} is on average {off(gap)}."
        numbers = {"actual": quality.actual, "expected": quality.expected, "gap": gap}
        numbers["std_error"] = quality.std_error
        found.append(
            words.finding("bias", _ERRORS, text, quality.output, numbers=numbers)
        )
    yield from found
    if segments is not None and not found:
        text = (
            "a search found no group of rows that is clearly predicted too high or low."
        )
        yield words.finding("no_miscalibration", _ERRORS, text, quality.output)


def _changes(words: Words, baseline: str) -> Iterator[Finding]:
    """Yield how the model differs from the baseline: in its loss, and then where."""
    report, names = words.report, (f"“{baseline}”", f"“{words.name}”")
    if baseline == words.name:
        return
    if (comparison := report.comparisons.get((baseline, words.name))) is None:
        if Words(report, baseline).outputs != words.outputs:
            text = (
                f"the outputs of {listed(names)} differ in kind, and are not compared."
            )
            yield words.finding(
                "not_comparable", _CHANGES, text, compared_with=baseline
            )
        return
    what = words.response(0 if len(words.effects.output_names) == 1 else None)
    larger = [
        segment.rule
        for segment in comparison.segments
        if abs(segment.mean) > abs(segment.mean_elsewhere) and segment.p_value <= _LEVEL
    ]
    firsts: dict[str, Finding] = {}
    for found in write_sentences(
        comparison, *names, labels=shown_labels(report), subject=what
    ):
        if found.rule is None or found.rule in larger:
            fields = found._replace(features=tuple(found.features))._asdict()
            finding = Finding(
                section=_CHANGES,
                model=words.name,
                compared_with=baseline,
                scale=words.scale,
                **fields,
            )
            firsts.setdefault(found.kind, finding)
    yield from (firsts[k] for k in ("loss_change", *_CHANGE_KINDS) if k in firsts)
