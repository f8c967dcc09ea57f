"""Check each finding of a report against what its model really does.

It reads a finding's typed numbers and its text, and shares no code with the report.
Each method named after a kind yields the reasons why that finding is false. A kind
that has no method is an error, so no new claim goes unchecked.
"""

import re
from functools import cache

import numpy as np
from sklearn.metrics import roc_auc_score

from .generator import FLAW, INTERACTIONS, changed_segment, weak_segment
from .truth import Follower, Truth, average, respond, variance

EPSILON = np.finfo(float).eps  # at which scikit-learn cuts off the log loss
UPWARD = r"\b(?:rises?|higher|raises?)\b"
DOWNWARD = r"\b(?:falls?|lower|lowers)\b"


def is_written(value, text):
    """Return whether a text has a number that the value's size rounds to."""
    for digits in re.findall(r"\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?", text):
        written = float(digits.replace(",", ""))
        if abs(written - abs(value)) <= 0.051 * abs(value):
            return True
    return False


def share_is_written(share, text):
    if not 0.005 <= share < 0.995:
        return True  # it is in words
    found = np.array(re.findall(r"([\d.]+)%", text), dtype=float)
    return bool((np.abs(found - 100 * share) < 0.51).any())


def is_near(share, true):
    """Return whether two estimates of a share agree, within 5 points and a quarter."""
    return abs(share - true) <= 0.05 + 0.25 * abs(true)


def mean_and_error(values, weights):
    mean = average(values, weights)
    return mean, np.sqrt(weights**2 @ (values - mean) ** 2) / weights.sum()


def weighted(sample):
    """Return a sample's rows of positive weight, their targets and their weights."""
    weights = np.ones(len(sample.X)) if sample.weights is None else sample.weights
    kept = weights > 0
    return sample.X[kept].reset_index(drop=True), sample.y[kept], weights[kept]


class Difference:
    """One model less another."""

    def __init__(self, old, new):
        self.old, self.new = old, new

    def predict(self, X):
        return self.new.predict(X) - self.old.predict(X)

    def predict_proba(self, X):
        return self.new.predict_proba(X) - self.old.predict_proba(X)


class Checker:
    """The checks of one report. Its subject is the last model of the case."""

    def __init__(self, case, report):
        self.case, self.report, self.name = case, report, list(case.models)[-1]
        self.old, self.model = next(iter(case.models.values())), case.models[self.name]
        self.seen, self.fresh = weighted(case.seen), weighted(case.fresh)
        self.X, _, self.weights = self.seen
        self.classes = list(getattr(self.model, "classes_", [None]))
        self.scale = "prediction" if self.classes == [None] else "probability"
        self.unit = 100 if self.scale == "probability" else 1
        self.followers = [
            Follower(name, view.lead, view.scale, self.X, self.weights)
            for view in report.views
            for name in view.followers
        ]
        names = report.effects[self.name].output_names
        self.columns = [0] if self.unit == 1 else list(map(self.classes.index, names))
        rows = self.X, self.weights, self.followers, self.columns
        self.truth = Truth(self.model, self.scale, *rows)
        self.linked = Truth(self.model, report.effects[self.name].scale, *rows)
        self.gain = Truth(Difference(self.old, self.model), self.scale, *rows)
        self.shares = cache(self._shares)

    def faults(self, finding):
        """Return the reasons why a finding is false; none if it is true."""
        return list(getattr(self, finding.kind)(finding))

    def column(self, finding):
        """Return the position of the class that a finding is about."""
        is_class = self.scale == "probability" and finding.output is not None
        return self.classes.index(finding.output) if is_class else self.columns[0]

    def exactly(self, finding, **true):
        """Check numbers that have one right value."""
        for key, value in true.items():
            if not np.isclose(finding.numbers[key], value, rtol=1e-3, atol=1e-6):
                yield f"its {key} is {value:.5g}"

    # What must be said

    def planted(self):
        """Return, of each planted thing that the model shows, whether it is said."""

        def findings(*kinds):
            return [found for found in self.report.findings if found.kind in kinds]

        def names(features, *kinds):
            return any({*features} <= {*found.features} for found in findings(*kinds))

        def points_at(segment, kind):
            X = self.fresh[0]
            masks = [self.mask(found, X) for found in findings(kind)]
            return any(np.corrcoef(mask, segment(X))[0, 1] > 0.5 for mask in masks)

        world, shares, said = self.case.world, self.shares(), {}
        if shares[world.leader] == max(shares.values()):
            said["feature"] = names([world.leader], "importance")
        pair = INTERACTIONS.get(world.interaction)
        if pair and min(self.linked.pure_pair_share(*pair), self.linked.left) > 0.1:
            said["interaction"] = names(pair, "pair", "region")
        if world.flaw and self.case.options["y"] is not None:
            # It is the model's weak spot if it makes half of its systematic error.
            # But a planted shift cancels the flaw, so that all other rows are worse.
            X = self.fresh[0]
            flaw = FLAW * weak_segment(X)
            errors = world.mean(X) + flaw - self.model.predict(X)
            if flaw.var() > errors.var() / 2 and self.case.change != "shift":
                said["weak segment"] = points_at(weak_segment, "error_segment")
        if self.case.change:
            said["change"] = {
                "shift": any(is_written(7, f.text) for f in findings("difference")),
                "slope": names(["noise"], "difference_effects", "difference_segment"),
                "segment": points_at(changed_segment, "difference_segment"),
            }[self.case.change]
        return said

    # What matters

    def _shares(self):
        true = self.linked
        parts = {
            f: true.own_share(f) + min(true.joint_share(f), true.left) for f in self.X
        }
        return {f: part / sum(parts.values()) for f, part in parts.items()}

    def importance(self, finding):
        shares = dict(self.shares())
        if (np.diff([finding.numbers[f] for f in finding.features]) > 0).any():
            yield "the features are out of order"
        for feature in finding.features:
            share, claimed = shares.pop(feature), finding.numbers[feature]
            if share < 0.7 * max(shares.values()) - 0.02 or not is_near(claimed, share):
                yield f"{feature} has {share:.3f}, another {max(shares.values()):.3f}"
            if feature not in finding.text or not share_is_written(
                claimed, finding.text
            ):
                yield f"{feature} is not in the text with its share"

    def changes(self, finding, regions):
        """Check each size by setting the feature and predicting, and its words."""
        feature, column = finding.features[0], self.column(finding)
        words = re.findall(f"{UPWARD}|{DOWNWARD}", finding.text)
        largest = max(abs(change.size) for change in finding.changes)
        for change, region in zip(finding.changes, regions, strict=True):
            step = feature, change.start, change.end
            rows = self.truth.moved_rows(*step) & region
            if not rows.any():
                yield "no row takes the step"
                continue
            ends = [end for end in step[1:] if end is not None]
            if not all(
                end in finding.text
                if isinstance(end, str)
                else is_written(end, finding.text)
                for end in ends
            ):
                yield "the step is not in the text"
            size = self.truth.change(rows, *step)[column]
            slack = 1e-3 * abs(size) + 1e-9 + 2 * change.uncertainty
            if any(feature in (f.name, f.lead) for f in self.followers):
                slack += 0.25 * largest  # the usual value of a follower is estimated
            if abs(size - change.size) > slack:
                yield f"{change} is truly {size:.5g}"
            if abs(change.size) == largest:
                direction = UPWARD if size > 0 else DOWNWARD
                if not any(re.match(direction, word) for word in words):
                    yield "the text has the wrong direction"
                if not is_written(self.unit * change.size, finding.text):
                    yield "the size is not in the text"

    def curve(self, finding):
        yield from self.changes(finding, [True])
        rows = self.truth.moved_rows(finding.features[0], *finding.changes[0][:2])
        share = average(rows, self.weights)
        if abs(share - finding.numbers["share"]) > (0.05 if self.followers else 1e-3):
            yield f"it moves {share:.3f} of the rows"
        if "the other way" in finding.text:
            values = self.truth.X[finding.features[0]].dropna().sort_values()
            curve = self.linked.curve(finding.features[0])[values.index]
            path = np.sign(finding.changes[0].size) * curve[:, self.column(finding)]
            if (np.maximum.accumulate(path) - path).max() < 0.05 * np.ptp(path):
                yield "its curve keeps to one direction"

    def region(self, finding):
        regional = self.report.regions[self.name][finding.features[0]]
        first, second = (regional.rules.index(c.rule) for c in finding.changes)
        assigned = regional.assign(self.X)
        yield from self.changes(finding, [assigned == first, assigned == second])
        if first == second or self.linked.joint_share(finding.features[0]) < 0.002:
            yield "the feature's effect does not depend on the region"

    def pair(self, finding):
        gain, share = finding.numbers["gain"], self.linked.pair_share(*finding.features)
        if share < gain / 3 or gain > 1.25 * self.linked.left + 0.05:
            yield f"the pair has {share:.3f}, and curves leave {self.linked.left:.3f}"
        # What its surface adds to the curves and to the surfaces before it.
        effects = self.report.uncut.effects[self.name]
        pairs = self.report.uncut.interactions[self.name]
        response = self.linked.response[:, self.columns]
        residual = response - effects.predict(self.X).reshape(response.shape)
        surfaces = np.split(pairs.transform(self.X), len(pairs), axis=1)
        place = [effect.features for effect in pairs.values()].index(finding.features)
        before, after = (
            variance(residual - sum(surfaces[:n]), self.weights)
            / variance(response, self.weights)
            for n in (place, place + 1)
        )
        added = min(before, 1) - min(after, 1)
        if not share_is_written(gain, finding.text):
            yield "the gain is not in the text"
        if abs(gain - added) > 0.01 + 0.25 * added:
            yield f"its surface adds {added:.3f}"

    def additive(self, finding):
        plain = Truth(self.model, finding.scale, self.X, self.weights, [], self.columns)
        if (share := max(map(plain.joint_share, self.X))) > 1e-6:
            yield f"interactions have {share:.2g} of the {finding.scale}"

    def joint_share(self, finding):
        each = [self.linked.joint_share(feature) for feature in self.X]
        # Every interaction counts for two features or more.
        low, high = np.minimum([max(each), sum(each) / 2], self.linked.left)
        claimed = finding.numbers["joint_share"]
        if not is_near(claimed, np.clip(claimed, low, max(low, high))):
            yield f"interactions have from {low:.3f} to {high:.3f}"

    # Against the targets

    def residuals(self, model, rows):
        """Return the targets, and the targets less the predictions: rows × outputs."""
        X, y, _ = rows
        actual = y[:, None]
        if self.scale == "probability":
            actual = 1.0 * (actual == self.classes)
        return actual, actual - respond(model, X, self.scale)

    def losses(self, actual, residuals):
        """Return each row's squared error or, of probabilities, its log loss."""
        if self.scale == "prediction":
            return residuals[:, 0] ** 2
        if "target" in self.case.options:  # that class against the others
            return -np.log((1 - abs(residuals[:, self.columns[0]])).clip(EPSILON))
        return -(actual * np.log((actual - residuals).clip(EPSILON))).sum(axis=1)

    def score(self, finding):
        (actual, residuals), weights = (
            self.residuals(self.model, self.seen),
            self.weights,
        )
        loss, trivial = (
            average(self.losses(actual, errors), weights)
            for errors in (residuals, actual - average(actual, weights))
        )
        if self.scale == "prediction":
            true = {"error": loss**0.5, "trivial_error": trivial**0.5}
            true["r2"] = 1 - loss / trivial
        else:
            pair = (values[:, self.columns] for values in (actual, self.truth.response))
            auc = roc_auc_score(*pair, sample_weight=weights)
            true = {"auc": auc, "log_loss": loss, "trivial_log_loss": trivial}
        yield from self.exactly(finding, **true)
        if not all(is_written(value, finding.text) for value in true.values()):
            yield f"{true} is not in the text"

    def on_fresh_rows(self, claimed, values, inside, rest=0):
        """Check a mean, less ``rest``, on rows that the report has never seen."""
        mean, error = mean_and_error(values[inside], self.fresh[2][inside])
        gap = mean - rest
        if gap * claimed <= 0 or abs(gap - claimed) > 0.5 * abs(claimed) + 2 * error:
            yield f"on fresh rows {claimed:.4g} is {gap:.4g}"

    def fresh_errors(self, finding):
        return self.residuals(self.model, self.fresh)[1][:, self.column(finding)]

    def gap_in_words(self, finding):
        """Check a gap in the text, and the gap elsewhere unless it is "about right"."""
        gaps = [finding.numbers["gap"], finding.numbers.get("gap_elsewhere")]
        sides = re.findall(r"too (low|high)", finding.text) or [None]
        for gap, side in zip(gaps, sides, strict=False):
            is_stated = is_written(self.unit * gap, finding.text)
            if side != ("low" if gap > 0 else "high") or not is_stated:
                yield f"the text does not state the gap {gap:.4g}"

    def bias(self, finding):
        actual, gap = (
            average(values, self.weights)[self.column(finding)]
            for values in self.residuals(self.model, self.seen)
        )
        yield from self.exactly(finding, actual=actual, expected=actual - gap, gap=gap)
        yield from self.gap_in_words(finding)
        yield from self.on_fresh_rows(gap, self.fresh_errors(finding), slice(None))

    def mask(self, finding, X):
        if finding.kind == "error_segment":
            segments = self.report.error_segments[self.name]
        else:
            segments = self.report.comparisons[
                finding.compared_with, self.name
            ].segments
        return next(s for s in segments if s.rule == finding.rule).mask(X)

    def segment(self, finding, values):
        """Check a segment's share, and how far its fresh rows are from the others."""
        (X, _, weights), numbers = self.fresh, finding.numbers
        share = average(self.mask(finding, self.X), self.weights)
        if abs(share - numbers["share"]) > 0.01:
            yield f"it holds {share:.3f} of the rows"
        if not share_is_written(numbers["share"], finding.text):
            yield "its share is not in the text"
        inside, claimed = (
            self.mask(finding, X),
            numbers["gap"] - numbers["gap_elsewhere"],
        )
        rest = average(values[~inside], weights[~inside])
        yield from self.on_fresh_rows(claimed, values, inside, rest)

    def error_segment(self, finding):
        yield from self.gap_in_words(finding)
        yield from self.segment(finding, self.fresh_errors(finding))

    def no_miscalibration(self, finding):
        """It states what a search found, so it is false only if that misses much."""
        errors, (X, _, weights) = self.fresh_errors(finding), self.fresh
        errors = errors - average(errors, weights)
        for feature in X:
            ranks = X[feature].astype(object).rank(pct=True).to_numpy()
            for inside in (ranks <= 0.2, ranks > 0.8):
                if inside.mean() > 0.1:
                    gap = average(errors[inside], weights[inside])
                    if abs(gap) > 0.75 * errors.std():
                        yield f"at an end of {feature} the gap is {gap:.4g}"

    # Between models

    def difference(self, finding):
        values = self.gain.response[:, self.column(finding)]
        shift, square = (average(values**k, self.weights) for k in (1, 2))
        yield from self.exactly(finding, shift=shift, distance=square**0.5)
        if not is_written(self.unit * square**0.5, finding.text):
            yield "the distance is not in the text"

    def decisions(self, finding):
        old, new = (m.predict_proba(self.X) for m in (self.old, self.model))
        flips = old.argmax(axis=1) != new.argmax(axis=1)
        if "target" in self.case.options:
            flips = ((old > 0.5) != (new > 0.5))[:, self.column(finding)]
        yield from self.exactly(finding, flipped_share=average(flips, self.weights))

    def difference_effects(self, finding):
        sizes = {f: self.gain.spread(self.gain.curve(f)) for f in self.X}
        for feature in finding.features:
            if (size := sizes.pop(feature)) <= 0.5 * max(sizes.values()):
                yield f"{feature} changes by {size:.3g}, and others by {sizes}"

    def difference_segment(self, finding):
        values = respond(self.gain.model, self.fresh[0], self.scale)
        if finding.output is None:  # of several classes
            yield from self.segment(finding, np.sqrt((values**2).mean(axis=1)))
        else:
            yield from self.segment(finding, values[:, self.column(finding)])

    def loss_change(self, finding):
        def change(rows):
            old, new = (
                self.losses(*self.residuals(m, rows)) for m in (self.old, self.model)
            )
            return average(new - old, rows[2])

        yield from self.exactly(finding, loss_change=change(self.seen))
        verdict = re.search(r"predicts (better|worse)", finding.text)
        if verdict and (verdict[1] == "better") != (change(self.fresh) < 0):
            yield f"on fresh rows the loss changes by {change(self.fresh):.4g}"

    def failure(self, finding):
        yield "all models of the generator work, vary and can be compared"

    constant = not_comparable = failure
