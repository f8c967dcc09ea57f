"""Partial dependence on sets of features, and on all the others, at the same rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import isqrt
from typing import Literal, NamedTuple

import numpy as np

from .._core.dependence import count_distinct
from .._core.h_statistics import both_dependences, draw_rows
from .._core.stats import Array, Weights
from .._data.terms import Term
from .._model.predictor import Predictor
from .._params import PDParams
from .._run.start import Run
from .._trees.backend import TreeBackend

_SETS_A_JOB = 32  # they share the sweeps of the trees, and are in memory together


class ChosenRows(NamedTuple):
    """The rows on which everything is computed, and how."""

    positions: Array
    weights: Weights
    method: Literal["tree", "brute", "sample"]


class Margins(NamedTuple):
    """Both are outputs × rows."""

    on_set: Array
    on_rest: Array | None  # the trees give it only if asked


def choose_rows(
    run: Run, terms: Sequence[Term], params: PDParams, seed: int
) -> ChosenRows:
    """Take all rows if the trees serve all terms or ``params`` allow, else a sample."""
    data, size = run.predictor.data, isqrt(params.max_evaluations)
    sets = [term.features for term in terms]
    if run.trees is not None and all(run.trees.serves(sets, params.max_evaluations)):
        return ChosenRows(np.arange(data.n_rows), data.weights, "tree")
    if (
        params.method == "brute"
        or data.n_rows <= size
        or (params.method == "auto" and count_distinct(data.row_fingerprints) <= size)
    ):
        return ChosenRows(np.arange(data.n_rows), data.weights, "brute")
    return ChosenRows(*draw_rows(data.n_rows, data.weights, size, seed), "sample")


def margins(
    run: Run, rows: ChosenRows, terms: Sequence[Term], label: str, *, rest: bool
) -> Iterator[Margins]:
    """Yield each term's margins, holding only a job's worth for each worker."""
    step = _SETS_A_JOB * run.jobs.workers.count
    for start in range(0, len(terms), step):
        part = terms[start : start + step]
        if run.trees is None or rows.method != "tree":
            jobs = [_PredictionJob((term,), len(rows.positions) ** 2) for term in part]
            yield from run.jobs.run(jobs, rows, label)
            continue
        sweeps = [
            _TreeJob(part[i : i + _SETS_A_JOB], rest)
            for i in range(0, len(part), _SETS_A_JOB)
        ]
        for found in run.tree_jobs.run(sweeps, run.trees, label):
            yield from found


@dataclass(frozen=True)
class _TreeJob:
    terms: Sequence[Term]
    rest: bool

    @property
    def cost(self) -> int:
        return len(self.terms)

    def run(self, predictor: Predictor, shared: TreeBackend) -> list[Margins]:
        sets = [term.features for term in self.terms]
        on_sets = shared.row_dependence(sets)
        if not self.rest:
            return [Margins(on_set, None) for on_set in on_sets]
        return list(map(Margins, on_sets, shared.complement_dependence(sets)))


@dataclass(frozen=True)
class _PredictionJob:
    terms: tuple[Term]
    cost: int

    def run(self, predictor: Predictor, shared: ChosenRows) -> Margins:
        data, features = predictor.data, self.terms[0].features
        mix = partial(predictor.mix, features)
        keys = data.fingerprints(features)[shared.positions]
        rest = data.row_fingerprints[shared.positions] - keys
        return Margins(
            *both_dependences(
                mix,
                shared.positions,
                keys,
                rest,
                shared.weights,
                len(predictor.baseline),
            )
        )
