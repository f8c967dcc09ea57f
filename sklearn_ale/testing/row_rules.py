"""Checking a rule on every row, across a feature's range, and wording a failure."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from .._ale.plan import read_planner
from .._base.params import ALEParams
from .._base.stats import Array, mean
from .._data.terms import Term
from .._libraries.parsed import Unreadable
from .._model.predictor import Predictor
from .._results.base import OnScale
from .._run.inputs import Inputs
from .._run.start import Job, Run, start_run
from .._trees.bitset_engine import BitsetEngine
from .._trees.model import member_tables
from .._trees.tree_backend import TreeBackend, refusal
from .sweep_points import Sweep, grid_sweep, tree_sweep, valid_points

Rule = Literal["increasing", "decreasing", "constant"]

_SUMMED = 1e-13  # of a prediction: threads may add up a forest's trees in any order
_ALWAYS = 9  # points that every row visits, whatever checked trees say of it
_TIED_BITS = 26  # in which two breaches agree if only rounding tells them apart
_VERBS = {"increasing": "falls", "decreasing": "rises", "constant": "changes"}


class _Breach(NamedTuple):
    """One row's response at two values of a feature."""

    size: float
    row: int
    output: int
    points: Array  # (2,), in order
    responses: Array  # (2,)
    badness: tuple[float, int]  # its size less rounding, then its row's key for a tie


def check_rules(
    inputs: Inputs,
    rules: Mapping[Term, Rule],
    params: ALEParams,
    tolerance: float,
) -> list[str]:
    """Return a message for each feature whose rule some row breaks."""
    counted = inputs.data.counted_rows
    positions = np.arange(inputs.data.n_rows) if counted is None else counted
    inputs = inputs.on_rows(counted)
    data, n_bins = inputs.data, int(params.n_bins)
    custom = read_planner(data, params, inputs.seed).custom
    with start_run(inputs, list(rules), params.method) as run:
        words = _output_words(run, is_monotonic="constant" not in rules.values())
        trees, reason = _read_trees(run)
        jobs = []
        for term, rule in rules.items():
            (feature,) = term.features
            points = valid_points(
                run.predictor, feature, custom.get(feature), in_order=rule != "constant"
            )
            if len(points.donors) < 2:
                raise ValueError(
                    f"{data.name(feature)!r} is constant in X, so no row could break "
                    "the rule. Pass rows that span its range, or more custom_values."
                )
            why = reason
            if trees and not data.is_viewed(feature):
                sweep = tree_sweep(trees, points, n_bins + 1 if reason else _ALWAYS)
                why = "the pipeline does not keep its values in order"
            else:
                sweep = grid_sweep(data, points, n_bins)
            if data.is_viewed(feature) or data.schema.features[feature].meaning.others:
                why = "a view moves it"
            if params.method == "tree" and not sweep.is_exhaustive:
                raise refusal(f"for {data.name(feature)!r}, {why}")
            check = _Check(sweep, rule, words, tolerance, reason is None, why)
            jobs.append(Job(check.run, [term], data.n_rows * len(sweep.shared)))
        # The trees stay in this process, and the rows are divided between any workers.
        messages = list(run.jobs.stream(jobs, positions, "Rules", here=True))
    return [message for message in messages if message]


def _read_trees(run: Run) -> tuple[list[BitsetEngine], str | None]:
    """Return the trees, and the reason if they do not give the model's response.

    Those of a calibrated model, or of a vote, still say where it can change.
    """
    if isinstance(run.trees, str):
        tables = []
        if run.method != "brute":
            with suppress(Unreadable):
                tables = member_tables(run.inputs.model, run.inputs.data, [])
        return [BitsetEngine(table, 1) for table in tables], run.trees
    if TreeBackend(run.trees, "bitsets", required=run.method == "tree").passes_check():
        return [BitsetEngine(run.trees.table, run.trees.n_threads)], None
    return [], run.trees.shared.failure


def _output_words(run: Run, *, is_monotonic: bool) -> list[str]:
    """Return the words for each output. Refuse a direction of an unclear class."""
    result = OnScale(**run.result_fields())  # type: ignore[abstract]
    names, classes = result.output_names, result.classes
    is_unclear = len(names) > 1 or not isinstance(names[0], Real)
    if is_monotonic and classes and is_unclear and run.inputs.target is None:
        raise ValueError(
            "As one class gains another loses, so a direction is about one of "
            f"them. Name it with target; the classes are {classes}."
        )
    if not result._names_outputs:
        return [result.scale]
    return [f"{result.scale} of {'class ' * bool(classes)}{name!r}" for name in names]


@dataclass(frozen=True)
class _Check:
    """One rule about one feature."""

    sweep: Sweep
    rule: Rule
    words: list[str]  # for each output
    tolerance: float
    has_trees: bool
    reason: str | None  # why the sweep is not exhaustive, if it is not

    def run(self, predictor: Predictor, positions: Array) -> str | None:
        """Return the message of a failure, or ``None`` if every row keeps the rule.

        ``positions`` are those of the rows in the caller's table.
        """
        data, worst = predictor.data, None
        fails = np.zeros(data.n_rows, dtype=bool)
        for rows, visits in self.sweep.blocks(data.n_rows, len(predictor.baseline)):
            response = self._predict(predictor, rows, visits)
            sizes = self._breaches(response)
            sizes[sizes <= self.tolerance + self._rounding(predictor, response)] = 0
            fails[rows] = sizes.any(axis=(0, 2))
            if fails[rows].any():
                found = self._worst(
                    response, sizes, rows, visits, data.content_keys[rows]
                )
                if worst is None or found.badness > worst.badness:
                    worst = found
        return (
            None if worst is None else self._message(predictor, worst, fails, positions)
        )

    def _predict(self, predictor: Predictor, rows: slice, visits: Array) -> Array:
        """Return the model's response at a block's visits: outputs × rows × visits."""
        is_new = np.diff(visits, prepend=-1) > 0
        own = rows.start + is_new.nonzero()[0]
        response = self.sweep.points.predict(predictor, own, visits[is_new])
        return response[:, np.cumsum(is_new).reshape(visits.shape) - 1]

    def _breaches(self, shown: Array) -> Array:
        """Return by how much each visit breaks the rule, against any earlier one.

        A *visit* is one row with the feature set to one point. ``shown`` is the
        response at them, and the result has its shape: outputs × rows × visits.

        Comparing neighbours alone would let many small steps pass a tolerance.
        """
        fall = np.maximum.accumulate(shown, axis=-1) - shown
        rise = shown - np.minimum.accumulate(shown, axis=-1)
        if self.rule == "constant":
            return np.maximum(fall, rise)
        return fall if self.rule == "increasing" else rise

    def _rounding(self, predictor: Predictor, response: Array) -> Array:
        """Return the allowance for rounding: outputs × rows × visits.

        ``response`` has that shape: each row at each point that it is moved to. Only
        a visit's own size and the rows' median count, so a huge value excuses no other.
        """

        def alone(values: Array) -> Array:
            if self.has_trees and predictor.response.link is None:
                # The same leaves give the same sum, so even a small step is a real one.
                return np.abs(values) * max(predictor.response.eps, _SUMMED)
            single = predictor.response.rounding(values.reshape(-1, 1))
            return single.reshape(values.shape) / 2

        baseline = predictor.baseline
        usual = alone(baseline)
        if not self.has_trees:  # large terms may cancel inside the model
            usual += 1e-10 * np.abs(baseline - np.median(baseline, 1, keepdims=True))
        return alone(response) + np.median(usual, axis=1)[:, None, None]

    def _worst(
        self, shown: Array, sizes: Array, rows: slice, visits: Array, keys: Array
    ) -> _Breach:
        """Return a block's largest breach, from the last visit that shows all of it.

        Of equally bad rows, it is in the one with the highest of ``keys``.
        """
        mantissas, exponents = np.frexp(sizes.max(axis=(0, 2)))
        by_row = np.ldexp(np.round(mantissas * 2**_TIED_BITS), exponents - _TIED_BITS)
        row = np.lexsort([keys, by_row])[-1]
        output, later = np.unravel_index(sizes[:, row].argmax(), sizes[:, row].shape)
        own = shown[output, row, : later + 1]
        gaps = {"increasing": own - own[-1], "decreasing": own[-1] - own}.get(
            self.rule, np.abs(own - own[-1])
        )
        pair = [later - gaps[::-1].argmax(), later]
        return _Breach(
            float(gaps.max()),
            rows.start + int(row),
            int(output),
            visits[row, pair],
            own[pair],
            (float(by_row[row]), int(keys[row])),
        )

    def _message(
        self, predictor: Predictor, worst: _Breach, fails: Array, positions: Array
    ) -> str:
        """Return a failure in the manner of ``numpy.testing``."""
        data, points = predictor.data, self.sweep.points
        label, subject = data.label(points.feature), self.words[worst.output]
        title = f"The {subject} is not {self.rule} in {label!r}"
        if self.rule == "constant":
            title = f"{label!r} has an effect on the {subject}"
        by_weight = "" if data.weights is None else " by weight"
        share = float(mean(1.0 * fails, data.weights))
        lines = [
            f"{title} (tolerance={self.tolerance:g}).",
            f"Rows that fail: {np.count_nonzero(fails):,} / {data.n_rows:,} "
            f"({100 * share:.3g}%{by_weight})",
            f"Worst row: position {positions[worst.row]} in X, where it "
            f"{_VERBS[self.rule]} by {worst.size:.4g}",
        ]
        for point, text in zip(
            worst.points, distinct_numbers(worst.responses), strict=True
        ):
            lines.append(f"  at {label} = {self._write(predictor, point)}: {text}")
        return "\n".join([*lines, self._coverage(predictor)])

    def _coverage(self, predictor: Predictor) -> str:
        """Return the sentence that says at which values the rows were checked."""
        sweep, points = self.sweep, self.sweep.points
        n_known = len(points.labels)
        missing = ", and at a missing value" * (len(points.donors) > n_known)
        if predictor.data.column(points.feature).levels is not None or not n_known:
            return f"Every row was checked at all {n_known:,} levels{missing}."
        ends = (
            f"from {self._write(predictor, 0)} to {self._write(predictor, n_known - 1)}"
        )
        if sweep.is_exhaustive:
            return (
                "Every row was checked at every threshold of the trees, "
                f"{ends}{missing}."
            )
        n_points = (
            np.count_nonzero(sweep.shared < n_known)
            if sweep.own is not None
            else n_known
        )
        return (
            f"Every row was checked on a grid of {n_points:,} values, {ends}{missing}, "
            f"and not between them: {self.reason}."
        )

    def _write(self, predictor: Predictor, point: int) -> str:
        points = self.sweep.points
        if point >= len(points.labels):
            return "missing"
        zone = predictor.data.column(points.feature).time_zone
        return write_value(points.labels[point], zone)


def write_value(value: Any, time_zone: str | None) -> str:
    """Write a feature's value, with all the digits that it takes to reproduce it."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto")) + " UTC" * bool(time_zone)
    return repr(str(value)) if isinstance(value, str) else str(value)


def distinct_numbers(values: Array) -> list[str]:
    """Write two different numbers with six digits, or as many as tell them apart."""
    for digits in range(6, 18):
        if len(set(texts := [f"{value + 0:.{digits}g}" for value in values])) > 1:
            break
    return texts
