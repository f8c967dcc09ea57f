"""Where a model is wrong: in all, along its leading features, and in segments."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from scipy.special import ndtri

from .._ale.effect import Effect
from .._ale.effects import Effects
from .._base.numbers import listed
from .claims import Finding, Section
from .content import ReportContent, model_name, shown_labels, term_label
from .residuals import Fit, Group
from .words import (
    amount,
    capitalized,
    grid_point,
    level,
    number,
    of_the_rows,
    output_name,
)

_FALSE_ALARMS = 0.01  # the chance that any of a model's groups is marked by mistake
_MIN_ROWS = 20  # in a group, below which its mean is far from normal
_MATERIAL = 0.03  # of the targets' deviation, below which a gap is not worth telling
_N_SEGMENTS = 3


def error_findings(report: ReportContent) -> Iterator[Finding]:
    """Yield what the targets show of each model; nothing for a report without them."""
    for name, fit in report._fits.items():
        if fit.r2 < 0:
            yield _worse_than_the_mean(report, name, fit)
        if is_clear(fit, fit.overall, beyond=0.0):
            yield _gap(report, name, "bias", "over all rows", fit.overall)
        yield from _along_features(report, name, fit)
        yield from _segments(report, name, fit)


def in_units_of_y(report: ReportContent, name: str) -> Effects:
    """Return a model's effects without their link, for the words of its residuals."""
    return replace(report.response_effects[name], link=None)


def is_clear(fit: Fit, group: Group, *, beyond: float) -> bool:
    """Tell whether a group's gap differs from ``beyond`` by more than chance.

    The bound allows for the number of groups that are looked at (Bonferroni).
    """
    n_groups = 1 + sum(map(len, fit.along.values()))
    noise = ndtri(1 - _FALSE_ALARMS / 2 / n_groups) * group.std_error
    least = max(noise, _MATERIAL * fit.deviation)
    return group.n_rows >= _MIN_ROWS and abs(group.gap - beyond) > least


def stands_out(fit: Fit, group: Group) -> bool:
    """Tell whether a group's gap is clear, and is not just that of all rows."""
    return all(is_clear(fit, group, beyond=gap) for gap in (0.0, fit.overall.gap))


def group_values(effect: Effect, group: Group) -> str:
    """Write a group's values, such as "20 to 29"."""
    if group.low is None:
        return "missing"
    low, high = (grid_point(effect, value) for value in (group.low, group.high))
    return low if low == high else f"{low} to {high}"


def _worse_than_the_mean(report: ReportContent, name: str, fit: Fit) -> Finding:
    """Return the finding that a model does worse than predicting the mean of y."""
    effects = in_units_of_y(report, name)
    guess = "the average of y"
    if effects.classes is not None:
        guess = "each class's share of y as its probability"
    return Finding(
        kind="worse_than_mean",
        text=(
            f"On these rows, {model_name(report, name)} does worse than always "
            f"predicting {guess} (R² is {number(fit.r2)}). What follows describes the "
            "model, and may say little of y."
        ),
        section=Section.FIRST,
        model=name,
        numbers={"r2": fit.r2},
    )


def _targets(report: ReportContent, effects: Effects, output: int) -> str:
    """Return the words for the targets' mean, such as "the actual share of “yes”"."""
    name = output_name(effects, output)
    if effects.response_method == "predict_proba":
        return f"the actual share of {name}"
    name = name or report._y_name
    return "the actual average" + (f" of {name}" if name else "")


def _gap(
    report: ReportContent,
    name: str,
    kind: str,
    where: str,
    group: Group,
    term: Hashable = None,
) -> Finding:
    """Return the finding that sets a group's actual mean beside the expected one."""
    effects, output = in_units_of_y(report, name), report._fits[name].output
    actual, expected = (
        level(effects, v, group.gap) for v in (group.actual, group.expected)
    )
    return Finding(
        kind=kind,
        features=() if term is None else effects[term].features,
        text=(
            f"{capitalized(where)}, {_targets(report, effects, output)} is {actual}, "
            f"but {model_name(report, name)} expects {expected}."
        ),
        section=Section.ERRORS,
        model=name,
        output=effects.output_names[output],
        scale=effects.scale,
        numbers={"share": group.share, "gap": group.gap, "std_error": group.std_error},
        bounds=None if term is None else (group.low, group.high),
        _term=term,
    )


def _along_features(report: ReportContent, name: str, fit: Fit) -> Iterator[Finding]:
    """Yield each leading feature's worst group, or else that none stands out."""
    effects, n_found = in_units_of_y(report, name), 0
    for term, groups in fit.along.items():
        if marked := [group for group in groups if stands_out(fit, group)]:
            worst = max(marked, key=lambda group: abs(group.gap) / group.std_error)
            where = (
                f"where {term_label(report, term)} is "
                f"{group_values(effects[term], worst)} ({of_the_rows(worst.share)})"
            )
            yield _gap(report, name, "miscalibration", where, worst, term)
            n_found += 1
    segments = report.error_segments.get(name)
    if n_found or segments or not fit.along:
        return
    labels = listed((term_label(report, term) for term in fit.along), "or")
    beyond = "Beyond that, no" if is_clear(fit, fit.overall, beyond=0.0) else "No"
    yield Finding(
        kind="no_miscalibration",
        features=tuple(effects[term].name for term in fit.along),
        text=(
            f"{beyond} group of rows was found for which {model_name(report, name)} "
            f"predicts clearly too much or too little: not by {labels}"
            + ", nor in a search of all features" * (segments is not None)
            + "."
        ),
        section=Section.ERRORS,
        model=name,
        output=effects.output_names[fit.output],
        scale=effects.scale,
    )


def _segments(report: ReportContent, name: str, fit: Fit) -> Iterator[Finding]:
    """Yield a finding for each of the first confirmed segments of the residuals.

    One whose gap hardly differs from that of the other rows is skipped.
    """
    effects = in_units_of_y(report, name)

    def side(gap: float) -> str:
        return f"{amount(effects, gap)} {'above' if gap > 0 else 'below'}"

    for segment in list(report.error_segments.get(name, ()))[:_N_SEGMENTS]:
        gap, elsewhere = segment.mean, segment.mean_elsewhere
        if abs(gap - elsewhere) < _MATERIAL * fit.deviation:
            continue
        rule = segment.describe(shown_labels(report))
        yield Finding(
            kind="error_segment",
            features=tuple(segment.features),
            text=(
                f"Where {rule} ({of_the_rows(segment.share)}), "
                f"{_targets(report, effects, fit.output)} is {side(gap)} what "
                f"{model_name(report, name)} expects; elsewhere it is "
                f"{side(elsewhere)}."
            ),
            section=Section.ERRORS,
            model=name,
            output=effects.output_names[fit.output],
            scale=effects.scale,
            numbers={"share": segment.share, "gap": gap, "gap_elsewhere": elsewhere},
            rule=segment.rule,
        )
