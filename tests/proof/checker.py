"""Check each finding of a report against what its model really does.

It reads a finding's typed numbers and its text, and shares no code with the report.
Each method named after a kind returns the reasons why that finding is false. A kind
that has no method is an error, so no new claim goes unchecked.
"""

import re
from functools import cache

import numpy as np

from . import truth
from .generator import INTERACTIONS
from .truth import Follower, Rows, Truth, average, variance

RELATIVE = 0.25  # of a stated change, by which it may miss the true one
SHARE = 0.05  # of the variance, by which a share may miss, besides RELATIVE of itself
UPWARD = r"\b(?:rises?|higher)\b"
DOWNWARD = r"\b(?:falls?|lower)\b"


def written_numbers(text):
    found = re.findall(r"\d[\d,]*\.?\d*(?:e[-+]?\d+)?", text)
    return np.array([float(item.replace(",", "")) for item in found])


def as_written(size, scale):
    if scale in ("log-odds", "log prediction"):
        return np.exp(abs(size))
    return abs(size) * (100 if scale == "probability" else 1)


def is_written(value, text):
    return bool((np.abs(written_numbers(text) - value) <= 0.051 * value).any())


def share_is_written(share, text):
    if share < 0.005 or 0.995 <= share < 1:
        return any(word in text for word in ("under 1%", "over 99%", "none", "0%"))
    return f"{share:.0%}" in text


def misses_share(claimed, true):
    return abs(claimed - true) > SHARE + RELATIVE * abs(true)


def mean_and_error(values, weights):
    mean = average(values, weights)
    return mean, np.sqrt(weights**2 @ (values - mean) ** 2) / weights.sum()


class Difference:
    """One model less another."""

    def __init__(self, old, new):
        self.old, self.new = old, new

    def predict(self, X):
        return self.new.predict(X) - self.old.predict(X)

    def predict_proba(self, X):
        return self.new.predict_proba(X) - self.old.predict_proba(X)


class Checker:
    def __init__(self, case, report):
        self.case, self.report = case, report
        plain = Rows([case.seen], [])
        self.followers = [
            Follower(name, view.lead, view.scale, plain.raw, plain.weights)
            for view in report.views
            for name in view.followers
        ]
        self.seen = Rows([case.seen], self.followers)
        self.fresh = Rows([case.fresh], self.followers)
        self.many = Rows([case.fresh, case.seen], self.followers)
        self.truth, self.is_additive = cache(self._truth), cache(self._is_additive)
        self.overall_shares = cache(self._overall_shares)

    def _truth(self, name, scale, compared_with=None):
        model = self.case.models[name]
        classes = list(getattr(model, "classes_", [None]))
        names = self.report.response_effects[name].output_names
        outputs = [0] if classes == [None] else [classes.index(n) for n in names]
        if compared_with is not None:
            model = Difference(self.case.models[compared_with], model)
        return Truth(model, scale, outputs, self.seen, self.many, self.followers)

    def of(self, finding):
        """Return the truth that a finding is about, and the position of its output."""
        names = self.report.response_effects[finding.model].output_names
        output = None if finding.output is None else names.index(finding.output)
        return self.truth(finding.model, finding.scale, finding.compared_with), output

    def faults(self, finding):
        """Return the reasons why a finding is false; none if it is true."""
        return list(getattr(self, finding.kind)(finding))

    # What must be said

    def misses(self):
        """Return what was planted, is strong in a model, and is not in the findings."""
        missed = []
        for name in self.report.response_effects:
            found = [f for f in self.report.findings if f.model == name]
            named = [f.features for f in found if f.kind == "importance"]
            shares = self.overall_shares(name)
            top = max(shares, key=shares.get)
            for feature in self.planted_leaders(name) | {top}:
                is_clear = shares[feature] > 1.5 * sorted(shares.values())[-3] + SHARE
                if is_clear and not any(feature in features for features in named):
                    missed.append(f"{name}: the leading feature {feature}")
            if pair := self.planted_pair(name):
                pairs = [set(f.features) for f in found if f.kind == "pair"]
                missed += [f"{name}: the pair {pair}"] * (set(pair) not in pairs)
            if self.case.options["y"] is not None and self.skill(name) < -0.01:
                is_first = self.report.findings[0].kind == "worse_than_mean"
                missed += [f"{name}: that it is worse than the mean"] * (not is_first)
        return missed

    def planted_leaders(self, name):
        """Return the planted leader, if the model has it among its two strongest."""
        shares, leader = self.overall_shares(name), self.case.world.leader
        return {leader} if shares[leader] >= sorted(shares.values())[-2] else set()

    def planted_pair(self, name):
        """Return the planted pair, if the model has learnt it and no curve shows it."""
        pair = INTERACTIONS.get(self.case.world.interaction)
        true = self.truth(name, self.report.effects[name].scale)
        return (
            pair if pair and min(true.pure_pair_share(*pair), true.left) > 0.1 else None
        )

    def _overall_shares(self, name):
        own = self.truth(name, self.report.response_effects[name].scale)
        return {f: own.own_share(f) + self.true_joint(name, f) for f in self.seen.X}

    def true_joint(self, name, feature):
        if self.is_additive(name, "class score"):
            return 0.0
        true = self.truth(name, self.report.effects[name].scale)
        return min(true.joint_share(feature), true.left)

    def _is_additive(self, name, scale):
        model = self.case.models[name]
        if scale == "class score" and not hasattr(model, "classes_"):
            return False
        true = self.truth(name, scale)
        plain = Truth(model, scale, true.outputs, *[Rows([self.case.seen], [])] * 2, [])
        return all(plain.joint_share(feature) < 1e-9 for feature in self.seen.X)

    # The model as a whole

    def importance(self, finding):
        shares, named = self.overall_shares(finding.model), finding.features
        best_other = max(share for f, share in shares.items() if f not in named)
        for feature in named:
            if shares[feature] < max(0.7 * best_other - 0.01, 0.002):
                yield f"{feature} has {shares[feature]:.3f}, another {best_other:.3f}"
        if "feature is" in finding.text and shares[named[0]] < 0.9 * max(
            shares.values()
        ):
            yield f"{named[0]} does not lead: {shares}"
        if (
            "by far" in finding.text
            and shares[named[0]] < 3 * sorted(shares.values())[-2]
        ):
            yield f"{named[0]} is not far ahead: {shares}"
        if best := re.search(r"it is the curve of “?(\w+)", finding.text):
            true = self.truth(finding.model, self.report.effects[finding.model].scale)
            left = {f: self.unshown(true, true.curve(f), self.seen) for f in shares}
            if left[best[1]] > min(left.values()) + SHARE:
                yield f"alone, the curves leave {left}"
        if not named or not all(feature in finding.text for feature in named):
            yield "the features are not in the text"

    def additive(self, finding):
        if not self.is_additive(finding.model, finding.scale):
            yield f"it is not additive in the {finding.scale}"

    def shown(self, finding):
        results = {
            "r2": self.report.uncut.response_effects,
            "measured_r2": self.report.uncut.effects,
        }
        for key, claimed in finding.numbers.items():
            effects = results[key][finding.model]
            true = self.truth(finding.model, effects.scale)
            r2 = 1 - self.unshown(true, effects.predict(self.seen.raw), self.seen)
            if abs(claimed - r2) > 0.01 or not share_is_written(r2, finding.text):
                yield f"the curves reproduce {r2:.3f}"
        if "most of this model" in finding.text and true.left < 0.4:
            yield f"true curves leave only {true.left:.3f}"

    def unshown(self, true, surrogate, rows):
        """Return the share of the response's variance that a surrogate leaves."""
        response = truth.respond(true.model, rows.raw, true.scale)[:, true.outputs]
        residual = response - surrogate.reshape(response.shape)
        return variance(residual, rows.weights) / variance(response, rows.weights)

    def joint_share(self, finding):
        true = self.of(finding)[0]
        each = [true.joint_share(feature) for feature in self.seen.X]
        # Every interaction counts for two features or more.
        low, high = (min(bound, true.left) for bound in (max(each), sum(each) / 2))
        claimed = finding.numbers["joint_share"]
        if misses_share(claimed, np.clip(claimed, low, max(low, high))):
            yield f"interactions have from {low:.3f} to {high:.3f}"
        for feature in finding.features:
            if true.joint_share(feature) < 0.01:
                yield f"{feature} takes no part"

    def view(self, finding):
        ranks = self.seen.raw[list(finding.features)].rank().corr().abs().to_numpy()
        if ranks.min() < 0.7:
            yield f"their correlation is {ranks.min():.2f}"

    # Curves, regions and pairs

    def changes(self, finding):
        """Check each change's direction and size, and that the text states them."""
        (true, output), feature = self.of(finding), finding.features[0]
        largest = max((abs(change.size) for change in finding.changes), default=0)
        words = re.findall(
            f"{UPWARD}|{DOWNWARD}|hardly change|no clear change|only by", finding.text
        )
        if finding.bounds is not None:
            whole, part = (
                true.change(feature, *ends)[output]
                for ends in (finding.changes[0][:2], finding.bounds)
            )
            if part / whole < 0.5:
                yield f"only {part / whole:.2f} of it comes between {finding.bounds}"
        if len(words) != len(finding.changes):
            yield "the text and the numbers state different changes"
        for change, word in zip(finding.changes, words, strict=False):
            inside = self.inside(finding, change.rule)
            size = true.change(feature, change.start, change.end, inside)[output]
            slack = max(
                RELATIVE * abs(change.size),
                1.5 * change.uncertainty * ("give or take" in finding.text),
            )
            word = words[0] if word == "only by" else word
            if word == "hardly change":
                is_true = abs(size) < RELATIVE * largest
            elif word == "no clear change":
                is_true = (
                    abs(size - change.size) < 1.5 * change.uncertainty + 0.1 * largest
                )
            else:
                is_up = re.match(UPWARD, word) is not None
                is_true = is_up == (size > 0) == (change.size > 0)
                is_true &= abs(size - change.size) <= slack + 0.03 * true.variance**0.5
                is_true &= is_written(
                    as_written(change.size, finding.scale), finding.text
                )
            if not is_true:
                yield f"{change} is truly {size:.4g}"

    def inside(self, finding, rule):
        if rule is None:
            return None
        regional = self.report.regions[finding.model][finding.features[0]]
        return regional.assign(self.many.raw) == regional.rules.index(rule)

    def curve(self, finding):
        yield from self.changes(finding)
        (true, output), feature = self.of(finding), finding.features[0]
        numbers, text = finding.numbers, finding.text
        if finding.changes and "all else equal" not in text.lower():
            yield "it does not say that all else is equal"
        own, curve = true.own_share(feature), true.curve(feature)[:, output]
        if "at_most" in numbers:
            known = self.seen.X[feature].notna().to_numpy()
            weights = self.seen.weights[known]
            span = np.ptp(truth.quantiles(curve[known], weights, [0.05, 0.95]))
            if span > numbers["at_most"] + 0.1 * true.variance**0.5:
                yield f"its curve spans {span:.4g}"
        if (
            "mostly together" in text
            and self.true_joint(finding.model, feature) < 0.8 * own
        ):
            yield f"on its own it has {own:.3f}"
        if "offsets it" in text:
            other = true.curve(finding.features[1])
            both = variance(true.curve(feature) + other, self.seen.weights)
            apart = own * true.variance + variance(other, self.seen.weights)
            if both >= apart or misses_share(numbers["own_share"], own):
                yield f"it has {own:.3f}, and the two {both / true.variance:.3f}"
        yield from self.course(finding)

    def course(self, finding):
        """Check that the curve keeps to each direction between the quoted points."""
        (true, output), feature = self.of(finding), finding.features[0]
        if " goes from " not in finding.text:
            return
        values, curve = (
            self.seen.X[feature].to_numpy(float),
            true.curve(feature)[:, output],
        )
        legs = finding.changes[: 1 + ("then" in finding.text)]
        height = max(abs(leg.size) + leg.uncertainty for leg in legs)
        for leg in legs:
            rows = np.flatnonzero((leg.start <= values) & (values <= leg.end))
            path = np.sign(leg.size) * curve[rows[np.argsort(values[rows])]]
            setback = (np.maximum.accumulate(path) - path).max()
            if setback > 0.4 * height + 0.05 * true.variance**0.5:
                yield f"from {leg.start} to {leg.end} it turns back by {setback:.4g}"

    difference_curve = changes

    def region(self, finding):
        yield from self.changes(finding)
        (true, output), (first, second) = self.of(finding), finding.changes
        if first.rule == second.rule:
            yield "it contrasts a region with itself"
            return
        sizes = [
            true.change(
                finding.features[0], c.start, c.end, self.inside(finding, c.rule)
            )
            for c in finding.changes
        ]
        contrast = (sizes[0] - sizes[1])[output] / (first.size - second.size)
        if contrast < 0.5:
            yield f"the regions differ by {contrast:.2f} of what is claimed"
        if finding.numbers["gain"] > true.left * (1 + RELATIVE) + SHARE:
            yield f"only {true.left:.3f} was left to gain"

    def pair(self, finding):
        true, pairs = self.of(finding)[0], self.report.uncut.interactions[finding.model]
        gain, share = finding.numbers["gain"], true.pair_share(*finding.features)
        if share < gain / 3:
            yield f"their interaction has {share:.4f}"
        surrogate = self.report.uncut.effects[finding.model].predict(self.seen.raw)
        surrogate = surrogate.reshape(true.response.shape)
        maps = np.split(pairs.transform(self.seen.raw), len(pairs), axis=1)
        place = [effect.features for effect in pairs.values()].index(finding.features)
        before, after = (
            min(self.unshown(true, surrogate + sum(maps[:n]), self.seen), 1)
            for n in (place, place + 1)
        )
        if abs(gain - (before - after)) > 0.01 + RELATIVE * gain:
            yield f"its map adds {before - after:.4f}"
        if named := re.search(r"whether (\w+) is missing", finding.text):
            known = Rows([self.case.seen], self.followers, having=named[1])
            part = Truth(
                true.model, true.scale, true.outputs, known, known, self.followers
            )
            if (
                part.pair_share(*finding.features) * part.variance
                > 0.6 * share * true.variance
            ):
                yield "they interact as much where it is known"
        if not share_is_written(gain, finding.text):
            yield "the gain is not in the text"

    # Against the targets

    def residuals(self, name, rows):
        """Return the targets, and the targets less the predictions: rows × outputs."""
        true = self.truth(name, self.report.response_effects[name].scale)
        actual = rows.y[:, None]
        if true.scale == "probability":
            actual = 1.0 * (actual == true.model.classes_[true.outputs])
        expected = truth.respond(true.model, rows.raw, true.scale)[:, true.outputs]
        return actual, actual - expected

    def skill(self, name):
        (actual, residuals), weights = (
            self.residuals(name, self.seen),
            self.seen.weights,
        )
        return 1 - average(residuals**2, weights).sum() / variance(actual, weights)

    def worse_than_mean(self, finding):
        if not np.isclose(self.skill(finding.model), finding.numbers["r2"]):
            yield f"its R² is {self.skill(finding.model):.3f}"

    def score(self, finding):
        for name, claimed in finding.numbers.items():
            expected, weights = (
                self.case.models[name].predict(self.seen.raw),
                self.seen.weights,
            )
            y = self.seen.y
            if "accuracy" in finding.text:
                score = average(y == expected, weights)
            elif "D²" in finding.text:
                deviances = [
                    average(y * np.log(np.maximum(y, 1e-9) / mean) - y + mean, weights)
                    for mean in (expected, average(y, weights))
                ]
                score = 1 - deviances[0] / deviances[1]
            else:
                score = self.skill(name)
            if not np.isclose(claimed, score) or not is_written(
                abs(score), finding.text
            ):
                yield f"{name} scores {score:.4f}"

    def gap(self, finding, inside):
        """Return the mean residual of some fresh rows, and its standard error."""
        residuals = self.residuals(finding.model, self.fresh)[1][
            inside, self.of(finding)[1]
        ]
        return mean_and_error(residuals, self.fresh.weights[inside])

    def miscalibration(self, finding):
        inside = np.ones(len(self.fresh.X), dtype=bool)
        if finding.bounds is not None:
            column, (low, high) = self.fresh.X[finding.features[0]], finding.bounds
            if low is None:
                inside = column.isna()
            else:
                inside = column == low if low == high else column.between(low, high)
        (mean, error), claimed = (
            self.gap(finding, np.asarray(inside)),
            finding.numbers["gap"],
        )
        if mean * claimed <= 0 or abs(mean - claimed) > 0.5 * abs(claimed) + 2 * error:
            yield f"on fresh rows the gap is {mean:.4g}"

    bias = miscalibration

    def no_miscalibration(self, finding):
        """It states what a search found, so it is false only if it misses much."""
        residuals = self.residuals(finding.model, self.fresh)[1]
        overall = average(residuals, self.fresh.weights)[self.of(finding)[1]]
        for feature in finding.features:
            ranks = self.fresh.X[feature].astype(object).rank(pct=True).to_numpy()
            for inside in (ranks <= 0.2, ranks > 0.8):
                if inside.mean() > 0.1:
                    mean = self.gap(finding, inside)[0]
                    if abs(mean - overall) > 0.75 * residuals.std():
                        yield f"at an end of {feature} the gap is {mean:.4g}"

    def error_segment(self, finding):
        segments = self.report.error_segments[finding.model]
        mask = next(s for s in segments if s.rule == finding.rule).mask(self.fresh.raw)
        residuals = self.residuals(finding.model, self.fresh)[1]
        yield from self.contrast(finding, residuals[:, self.of(finding)[1]], mask)

    def contrast(self, finding, values, mask):
        """Check a segment's share, and its mean against the other fresh rows'."""
        weights, numbers = self.fresh.weights, finding.numbers
        mean, error = mean_and_error(values[mask], weights[mask])
        rest = average(values[~mask], weights[~mask])
        claimed = numbers["gap"] - numbers["gap_elsewhere"]
        is_near = abs(mean - rest - claimed) <= 0.5 * abs(claimed) + 2 * error
        if (mean - rest) * claimed <= 0 or not is_near:
            yield f"on fresh rows the gap is {mean:.4g}, and {rest:.4g} elsewhere"
        if misses_share(numbers["share"], average(mask, weights)):
            yield f"it holds {average(mask, weights):.3f} of the rows"

    # Between models

    def difference(self, finding):
        (true, output), weights = self.of(finding), self.seen.weights
        values = true.response[:, output]
        found = {
            "shift": average(values, weights),
            "distance": np.sqrt(average(values**2, weights)),
        }
        if "flipped_share" in finding.numbers:
            old, new = (
                m.predict_proba(self.seen.raw) for m in (true.model.old, true.model.new)
            )
            flips = old.argmax(axis=1) != new.argmax(axis=1)
            if "crosses" in finding.text:
                flips = ((old > 0.5) != (new > 0.5))[:, true.outputs[0]]
            found["flipped_share"] = average(flips, weights)
        for key, value in found.items():
            if not np.isclose(finding.numbers[key], value, rtol=0.01, atol=1e-6):
                yield f"the {key} is {value:.4g}"
        if "same predictions" in finding.text and found["distance"] > 1e-6:
            yield "the predictions differ"
        if "every row" in finding.text and true.variance > 1e-12:
            yield "the difference varies"

    def difference_segment(self, finding):
        true, rows = self.of(finding)[0], self.fresh
        segments = self.report.comparisons[
            finding.compared_with, finding.model
        ].segments
        mask = next(s for s in segments if s.rule == finding.rule).mask(rows.raw)
        values = truth.respond(true.model, rows.raw, true.scale)[:, true.outputs]
        values = (
            values[:, 0] if len(true.outputs) == 1 else (values**2).mean(axis=1) ** 0.5
        )
        yield from self.contrast(finding, values, mask)

    def loss_change(self, finding):
        losses = []
        for name in (finding.compared_with, finding.model):
            actual, residuals = self.residuals(name, self.fresh)
            loss = residuals**2
            if "log loss" in finding.text:
                loss = -np.log((1 - np.abs(residuals)).clip(2e-16))
                loss = loss * actual if loss.shape[1] > 1 else loss
            losses.append(loss.sum(axis=1))
        change, error = mean_and_error(losses[1] - losses[0], self.fresh.weights)
        claimed = finding.numbers["loss_change"]
        if "more than chance" in finding.text:
            is_true = change * claimed > 0 and ("better than" in finding.text) == (
                change < 0
            )
        else:
            is_true = abs(change - claimed) < 4 * np.hypot(
                error, finding.numbers["std_error"]
            )
        if not is_true:
            yield f"on fresh rows the loss changes by {change:.4g}"

    # Findings that pass on a message, and claim no number

    def failure(self, finding):
        yield "every model of the generator works"

    def constant(self, finding):
        if (
            self.truth(finding.model, self.report.effects[finding.model].scale).variance
            > 1e-20
        ):
            yield "its predictions vary"
