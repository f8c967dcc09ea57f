"""Estimated seconds of each way to the same numbers, from sizes alone.

Nothing is timed, so a program chooses alike on every run. The constants were fitted on
one core of the machine that the guide's speed page names; only their ratios matter.
"""

import os
import sys
from functools import cached_property
from importlib.util import find_spec
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._libraries.parsed import ParsedEnsemble

NS, US, MS = 1e-9, 1e-6, 1e-3

COMPILE_SECONDS = 4.0
_LOAD_SECONDS = 0.5  # to import numba, and to read compiled code from its cache
# Even then the walk is not taken for trivial work, so that what a small call does
# never depends on the calls before it.
_LOADED_SECONDS = 0.01
TRIVIAL_SECONDS = 0.025
_UNBALANCED = 1.3  # a row's mean depth in a tree, over log2 of its leaves

_forgone: list[float] = []


class Estimate(NamedTuple):
    """Seconds by each engine, without the walk's start."""

    bitsets: float
    walk: float

    def plus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.bitsets + other.bitsets, self.walk + other.walk)

    def times(self, factor: float) -> "Estimate":
        return Estimate(factor * self.bitsets, factor * self.walk)

    def now(self) -> float:
        """Return the seconds of the quicker engine, in this process."""
        return min(self.bitsets, self.walk + walk_start())

    def at_first(self) -> float:
        """Return them as if nothing were compiled, for choices that change values."""
        return min(self.bitsets, self.walk + (COMPILE_SECONDS if has_numba() else inf))


def prefers_walk(estimate: Estimate) -> bool:
    return estimate.walk + walk_start() < estimate.bitsets


def has_numba() -> bool:
    return sys.modules.get("numba") is not None or find_spec("numba") is not None


def walk_start() -> float:
    """Return the seconds that starting the walk is to be charged with."""
    if not has_numba():
        return inf
    if f"{__package__}.kernels" in sys.modules:
        return _LOADED_SECONDS
    folder = os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).with_name(
        "__pycache__"
    )
    cache = Path(folder).rglob("kernels.walk-*.nbi")
    seconds = _LOAD_SECONDS if any(cache) else COMPILE_SECONDS
    return max(_LOADED_SECONDS, seconds - sum(_forgone))


def forgo_walk(seconds: float) -> None:
    """Note what the walk would have saved, had it been started.

    Many calls that are each too short to compile for then do so in the end.
    """
    if seconds > TRIVIAL_SECONDS and _LOADED_SECONDS < walk_start() < inf:
        _forgone.append(seconds)


class Costs:
    """The costs of one model on one table."""

    def __init__(self, parsed: ParsedEnsemble, data: Dataset, *, is_sum: bool) -> None:
        self.trees, self.is_sum = parsed.trees, is_sum
        self.n_rows, self.n_inputs = data.n_rows, data.table.row_bytes / 8
        self.n_steps, self.n_margins = len(parsed.steps), parsed.n_margins
        self.predict_cost = parsed.predict_cost
        leaves = np.array([(len(tree.left) + 1) // 2 for tree in parsed.trees])
        depths = np.maximum(1, _UNBALANCED * np.log2(leaves))
        self.n_leaves, self.depth = float(leaves.sum()), float(depths.mean())
        self.width = parsed.trees[0].values.shape[1]
        # The splits that one row passes. Those of large trees are not in cache.
        self.path = float((depths * (1 + np.log2(1 + leaves / 256) / 8)).sum())
        self.slowdown = self.path / float(depths.sum())
        columns = np.concatenate([t.column[t.left >= 0] for t in parsed.trees])
        self.n_columns = len(np.flatnonzero(np.bincount(columns.astype(np.intp))))
        self.n_features = max(1, min(self.n_columns, len(data.schema.features)))

    def predictions(self, n_rows: float, n_calls: int) -> float:
        """The model's own predictions."""
        cell = (2 + 20 * self.n_steps) * NS
        split = self.predict_cost * 8 * NS * self.slowdown**0.7  # one row at a time
        row = self.path * split + self.n_inputs * cell
        call = 0.3 * MS + self.n_steps * 2 * MS
        call += self.predict_cost * len(self.trees) * 15 * US
        return n_rows * row + n_calls * call

    def setup(self) -> Estimate:
        """Ranking the trees and the rows, and the self-check."""
        cell = (50 + 20 * self.n_steps) * NS
        shared = self.predictions(512 + self.n_rows / 16, 1) + 2 * MS
        shared += self.n_columns * (self.n_rows * cell + 150 * US)
        shared += self.n_leaves * 1 * US + len(self.trees) * 10 * US
        layout = Estimate(
            self.n_leaves * self.depth * 60 * NS, self.n_leaves * 0.1 * US
        )
        return layout.plus(self.margins()).plus(Estimate(shared, shared))

    def margins(self) -> Estimate:
        adding = self.n_rows * len(self.trees) * self.width
        return Estimate(
            self._tables(1) + self._words(self.depth) + adding * 12 * NS,
            self.n_rows * self.path * 1.5 * NS,
        )

    def windows(self, n_terms: int, n_edges: float) -> Estimate:
        """One pass that moves so many features to so many edges each."""
        share, visits = self._share(n_terms), self.n_rows * self.path
        detours = visits * share * (n_edges + 2) / 6
        shared = n_terms * (self.n_rows * n_edges * self.n_margins * 10 * NS + 0.3 * MS)
        return Estimate(
            self._words(n_edges * (3 + 3 * share * self.depth) + share * self.depth**2)
            + self._tables(n_edges + 1)
            + detours * self.width * 20 * NS
            + n_terms * n_edges * 0.15 * MS
            + shared,
            visits * 2 * NS + detours * (3 + self.depth / 3) * NS + shared,
        )

    def curves(self, n_terms: int, n_points: float | None = None) -> Estimate:
        """Partial dependence of so many features, on a grid or at every value."""
        share, visits = self._share(n_terms), self.n_rows * self.path
        walk = visits * (2 + share * (2 + 1.2 * self.depth)) * NS
        if self.is_sum:
            return Estimate(self._tables(2) + self._words(4 * self.depth), walk)
        points = share * self.n_thresholds if n_points is None else n_terms * n_points
        link = self.n_rows * points * self.n_margins * 12 * NS
        members = self.n_rows * self.n_leaves * share * self.depth * self.width
        return Estimate(self._words(3) + members * 1.5 * NS + link, walk + link)

    def joint(self, size: int) -> Estimate:
        """What one set of several features adds, which only bitsets can do."""
        bound = min(1.0, self._share(size) * self.depth / 2) ** 2
        return Estimate(self._words(bound * (self.depth + 30)), inf)

    @cached_property
    def n_thresholds(self) -> float:
        """Bound the values of all features together that the trees tell apart."""
        keys = [(t.threshold + 1j * t.column)[t.left >= 0] for t in self.trees]
        n_distinct = len(np.unique(np.concatenate(keys))) + self.n_columns
        return min(n_distinct, self.n_rows * self.n_features)

    def _share(self, n_terms: int) -> float:
        """Guess the share of the splits that are on so many features."""
        return min(1.0, n_terms / self.n_features)

    def _tables(self, n_tables: float) -> float:
        """So many tables of the rows on each side of every split."""
        return n_tables * self.n_columns * (60 * US + self.n_rows * 25 * NS)

    def _words(self, n_passes: float) -> float:
        """So many passes over a bitset for each leaf."""
        return self.n_leaves * (self.n_rows / 64 + 8) * n_passes * 2 * NS
