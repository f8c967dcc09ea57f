"""What changes from one model to another."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from .._ale.effect import Effect, pooled_importance
from .._base.numbers import listed
from .._compare.result import ModelComparison
from .claims import Finding, Section
from .content import ReportContent, models_by_scale, shown_labels, term_label
from .curve_findings import describe, model_curve
from .words import (
    amount,
    capitalized,
    number,
    of_the_rows,
    output_name,
    strongest_output,
    subject,
    verb,
)

_N_FEATURES, _N_SEGMENTS = 2, 2
_MIN_SHARE = 0.1  # of the difference's variance, from which a feature's curve is told
_SMALL_SHIFT = 0.1  # of the distance, below which the mean difference is not told


def change_findings(report: ReportContent) -> Iterator[Finding]:
    """Yield the findings of each comparison, and name the models that have none."""
    for (old, new), comparison in report.comparisons.items():
        yield from _Comparer(report, old, new, comparison).findings()
    groups = models_by_scale(report)
    if len(groups) > 1:
        yield Finding(
            kind="not_comparable",
            text=(
                f"The outputs of {listed(f'“{group[0]}”' for group in groups)} differ "
                "in kind, so they are not compared with each other."
            ),
            section=Section.CHANGES,
            model=groups[1][0],
        )


class _Comparer:
    """Writes the findings of one comparison. Every difference is new less old."""

    def __init__(
        self, report: ReportContent, old: str, new: str, comparison: ModelComparison
    ) -> None:
        self.report, self.old, self.new, self.comparison = report, old, new, comparison
        # The curves of the difference, in the words of the models' own response.
        self.effects = replace(
            report.response_effects[new],
            _terms=dict(comparison.effects),
            mean_prediction=comparison.effects.mean_prediction,
        )

    def findings(self) -> Iterator[Finding]:
        """Yield the findings on the overall gap, curves, segments and loss."""
        yield self._overall()
        if not self.comparison._is_constant:
            yield from self._curves()
            yield from self._segments()
        if self.comparison.distance and self.comparison.loss_change is not None:
            yield self._loss()

    def _finding(
        self, kind: str, text: str, output: int | None, **more: Any
    ) -> Finding:
        """Return a finding of this comparison, with the models and scale filled in."""
        return Finding(
            kind=kind,
            text=text,
            section=Section.CHANGES,
            model=self.new,
            compared_with=self.old,
            output=None if output is None else self.effects.output_names[output],
            scale=self.effects.scale,
            **more,
        )

    def _subject(self, output: int) -> str:
        return subject(self.effects, output, self.report._y_name)

    def _higher(self, output: int, change: float) -> str:
        """Write a difference as "the prediction is higher by 3"."""
        effects, side = self.effects, "higher" if change > 0 else "lower"
        be, size = verb(effects, "is"), amount(effects, change)
        return f"{self._subject(output)} {be} {side} by {size}"

    def _overall(self) -> Finding:
        """Return the finding on how far apart the predictions are.

        It also says how many decisions flip.
        """
        found, effects, old, new = self.comparison, self.effects, self.old, self.new
        output = int(found.distances.argmax())
        distance, shift = found.distances[output], effects.mean_prediction[output]
        numbers = {"distance": float(distance), "shift": float(shift)}
        if not distance:
            text = f"“{old}” and “{new}” make the same predictions on these rows."
        elif found._is_constant:
            text = f"On every row, {self._higher(output, shift)} in “{new}” than in "
            text += f"“{old}”."
        else:
            text = (
                f"From “{old}” to “{new}”, {self._subject(output)} typically "
                f"{verb(effects, 'changes')} by {amount(effects, distance)}, up or "
                "down (the root mean square)."
            )
            if abs(shift) > _SMALL_SHIFT * distance:
                text += f" On average, {self._higher(output, shift)} in “{new}”."
        if found.flipped_share is not None and (distance or found.flipped_share):
            share = numbers["flipped_share"] = found.flipped_share
            what = "The predicted class changes"
            if found.threshold is not None and len(effects.classes or ()) != 2:
                what = "A probability crosses 50%"
            text += f" {what} for {of_the_rows(share) if share else 'no row'}."
        return self._finding("difference", text, output, numbers=numbers)

    def _curves(self) -> Iterator[Finding]:
        """Yield a finding for each curve of the difference that carries much of it."""
        effects, shifts = self.effects, self.effects.mean_prediction
        spread = (self.comparison.distances**2 - shifts**2).sum()
        terms = sorted(effects, key=lambda term: -pooled_importance(effects[term]))
        for term in terms[:_N_FEATURES]:
            if pooled_importance(effects[term]) ** 2 < _MIN_SHARE * spread:
                return
            output = strongest_output(effects[term])
            bounded = replace(effects, _terms={term: self._with_errors(term)})
            text, changes, steep = describe(
                self.report,
                effects,
                model_curve(self.report, self.new, bounded, term, output),
                term_label(self.report, term),
                self._difference(output),
            )
            if text:
                features = effects[term].features
                yield self._finding(
                    "difference_curve",
                    capitalized(text),
                    output,
                    features=features,
                    changes=changes,
                    bounds=steep,
                )

    def _difference(self, output: int) -> str:
        """Return the words for what a curve of the difference moves.

        Under a link, it is a ratio.
        """
        effects, old, new = self.effects, self.old, self.new
        if effects.link is not None:
            return f"{self._subject(output)} in “{new}”, over that in “{old}”,"
        name = output_name(effects, output) if len(effects.output_names) > 1 else None
        return f"the difference{f' for {name}' if name else ''} (“{new}” less “{old}”)"

    def _with_errors(self, term: Hashable) -> Effect:
        """Return a term's difference, whose errors are at most the two models' sum."""
        both = [member[term] for member in self.comparison.curves.values()]
        sums: dict[str, Any] = {
            name: sum(getattr(effect, name) for effect in both)
            for name in ("std_error", "missing_std")
            if all(getattr(effect, name) is not None for effect in both)
        }
        return replace(self.effects[term], **sums)

    def _segments(self) -> Iterator[Finding]:
        """Yield a finding for each segment in which the difference is largest."""
        effects, n_outputs = self.effects, len(self.effects.output_names)
        larger = [
            s for s in self.comparison.segments if abs(s.mean) > abs(s.mean_elsewhere)
        ]
        for segment in larger[:_N_SEGMENTS]:
            inside, rest = (
                amount(effects, m) for m in (segment.mean, segment.mean_elsewhere)
            )
            if n_outputs > 1:
                text = f"the two typically differ by {inside}; elsewhere, by {rest}."
            else:
                side = "higher" if segment.mean_elsewhere > 0 else "lower"
                rest = f"{side} by {rest}" if segment.mean_elsewhere else "the same"
                text = (
                    f"{self._higher(0, segment.mean)} in “{self.new}”, on average; "
                    f"elsewhere, {rest}."
                )
            yield self._finding(
                "difference_segment",
                f"Where {segment.describe(shown_labels(self.report))} "
                f"({of_the_rows(segment.share)}), {text}",
                None if n_outputs > 1 else 0,
                features=tuple(segment.features),
                numbers={
                    "share": segment.share,
                    "gap": segment.mean,
                    "gap_elsewhere": segment.mean_elsewhere,
                },
                rule=segment.rule,
            )

    def _loss(self) -> Finding:
        """Return the finding on which model has the smaller loss.

        It names one only if the rows' paired losses show it.
        """
        found = self.comparison
        change, error = found.loss_change, found.loss_change_std
        assert change is not None and error is not None
        assert found.old_loss is not None and found.new_loss is not None
        text = f"these rows do not show that “{self.new}” predicts better or worse"
        if better := found._verdict():
            text = (
                f"“{self.new}” predicts {better} than “{self.old}”, by more than chance"
            )
        return self._finding(
            "loss_change",
            f"{capitalized(text)}: the {found.loss} (lower is better) goes from "
            f"{number(found.old_loss, 3)} to {number(found.new_loss, 3)}.",
            None,
            numbers={"loss_change": change, "std_error": error},
        )
