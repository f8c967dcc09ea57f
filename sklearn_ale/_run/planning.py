"""The plan of a call: which method and which engine compute each term.

``make_plan`` is the only place where they are chosen. It is a pure function of sizes,
options, and whether numba and its compiled code are there: nothing is timed.

The ways are compared by counting *steps*. A step is one row passing one split in
scikit-learn's own ``predict``, which takes some nanoseconds. The counts only need to
be right to a factor of two or so, since the ways differ by far more than that except
where the choice does not matter.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from math import inf, prod
from statistics import fmean
from typing import Literal, NamedTuple

from .._trees.engine import EngineName
from .._trees.model import TreeSizes

Method = Literal["tree", "brute", "sample"]

# Work of fewer steps is over in a few hundredths of a second, whichever way it goes.
_SMALL_WORK = 4e6
# Loading numba and the compiled walk takes over half a second, once in a process. So
# the walk must save half of that beside the bitsets, and small calls never wait for it.
_WORTH_LOADING = 4e7
# Compiling it takes a few seconds, once after installing. It must save most of that.
_WORTH_COMPILING = 2e8
# An exact score is worth several seconds, or else twice the time of a sampled one.
_WORTH_EXACT, _EXACT_FACTOR = 7e8, 2
# To rank the trees, numpy goes over their nodes a hundred times and more. To rank a
# cell takes a binary search among some hundreds of thresholds.
_STEPS_A_LEAF, _STEPS_A_CELL = 200, 8
# A call of a model, or of a pipeline's stage, spends about a millisecond in Python. So
# does setting up a column. Each tree adds to a call what a few hundred rows would.
_STEPS_A_CALL, _ROWS_A_CALL = 1e5, 256
# The walk takes a block of rows through a split with no branch to mispredict, and the
# bitsets take a word through an AND. Either is a few times quicker than a step.
_IN_BLOCKS = 1 / 4
_SHOWN_NAMES = 6  # in one line of a printed plan


class Need(NamedTuple):
    """What one term asks of the model, in sizes.

    A term with ``n_edges`` needs the response at moved rows, for ALE. One without
    needs partial dependence at the rows.
    """

    name: str
    features: tuple[int, ...]
    # Returns the rows to predict for the exact value. It is called only if the plan
    # turns on the answer, since counting a term's distinct values is itself work.
    count_exact: Callable[[], int]
    n_sampled: int | None = None  # the rows to predict for a sample, if one may serve
    max_exact: float = inf  # over this count, "auto" samples
    n_edges: tuple[int, ...] = ()  # for each axis, the points that a row is moved to
    n_points: int = 0  # at which ALE's ``compare="pd"`` wants partial dependence
    n_single: int = 0  # further rows that are moved one by one, to points of their own
    pass_share: float = 0.0  # of the memory of one pass through the trees
    no_trees: str | None = None  # why the trees cannot serve this term


class Choice(NamedTuple):
    """How one term is computed, and why."""

    name: str
    method: Method
    engine: EngineName | None  # None unless the method is "tree"
    reason: str
    n_predictions: int = 0  # the rows that the model is to predict


class Plan(NamedTuple):
    """A choice for each term, and the terms that share each pass through the trees."""

    choices: list[Choice]
    passes: list[list[int]]  # positions in ``choices``

    @property
    def engines(self) -> set[EngineName]:
        """The engines that the passes through the trees use."""
        return {choice.engine for choice in self.choices if choice.engine is not None}

    def __str__(self) -> str:
        """Return an indented line for each method, engine and reason, with its terms.

        A line names at most ``_SHOWN_NAMES`` terms, and counts the rest.
        """
        ways: dict[tuple[str, str], list[str]] = {}
        for name, method, engine, reason, _ in self.choices:
            way = f"{method} ({engine})" if engine else method
            ways.setdefault((way, reason), []).append(name)
        lines = []
        for (way, reason), names in ways.items():
            shown, n_more = ", ".join(names[:_SHOWN_NAMES]), len(names) - _SHOWN_NAMES
            more = f" and {n_more} more" if n_more > 0 else ""
            lines.append(f"  {way} for {shown}{more}: {reason}")
        return "\n".join(lines)


def make_plan(
    needs: Sequence[Need],
    trees: TreeSizes | str,
    method: str,
    has_numba: bool,
    must_compile: bool = False,
) -> Plan:
    """Return the plan for some terms: a choice for each, and the trees' passes.

    ``trees`` holds the sizes of the model's trees, or the reason that there are none to
    use. ``method`` is the caller's option. "brute" and "sample" go by predictions.
    "tree" takes the trees for every term that they can serve, and "auto" only where
    they are worth their cost; the other terms go by predictions.

    Whether a term is exact or sampled changes its value. So that is settled for each
    term as if it were the only one, and numba can only turn it towards exact. The other
    choices change nothing but time and rounding, so the terms that can share a pass
    through the trees make them together. ``must_compile`` says that the walk's code is
    not cached. That can change the engine, but never a method or a pass.
    """
    reasons: dict[int, str] = {}  # for the terms that go by predictions
    kinds: dict[int, list[int]] = {}  # the others: dependence, main effects, pairs
    for i, need in enumerate(needs):
        if method in ("brute", "sample"):
            reasons[i] = "as asked"
        elif isinstance(trees, str) or need.no_trees:
            reasons[i] = need.no_trees or str(trees)
        elif method == "auto" and not _is_affordable(need, trees, has_numba):
            reasons[i] = "the trees would take too long"
        else:
            kinds.setdefault(len(need.n_edges), []).append(i)

    choices: dict[int, Choice] = {}
    passes: list[list[int]] = []
    for kind in kinds.values():
        assert not isinstance(trees, str)
        group = [needs[i] for i in kind]
        engine, by_trees = _quicker_engine(group, trees, has_numba)
        reason = "as asked" if method == "tree" else _case_for(group, trees, by_trees)
        if reason is None:
            reasons |= dict.fromkeys(kind, "predictions are as quick as the trees")
            continue
        if must_compile:
            engine, _ = _quicker_engine(group, trees, has_numba, _WORTH_COMPILING)
        choices |= {i: Choice(needs[i].name, "tree", engine, reason) for i in kind}
        passes += _fill_passes(needs, kind)
    choices |= {i: _by_predictions(needs[i], method, why) for i, why in reasons.items()}
    return Plan([choices[i] for i in range(len(needs))], passes)


def _by_predictions(need: Need, method: str, reason: str) -> Choice:
    """Return the choice for a term that the trees do not serve: "brute" or "sample".

    It is "sample" only if the term allows one, and ``method`` either asks for it, or is
    not "brute" while the exact value takes over ``need.max_exact`` predictions. In that
    last case ``reason`` is extended to say so.
    """
    if need.n_sampled is None or method == "brute":
        return Choice(need.name, "brute", None, reason, need.count_exact())
    if method != "sample":
        if (n_exact := need.count_exact()) <= need.max_exact:
            return Choice(need.name, "brute", None, reason, n_exact)
        reason += ", and the exact value takes more predictions than max_evaluations"
    return Choice(need.name, "sample", None, reason, need.n_sampled)


def _is_affordable(need: Need, trees: TreeSizes, has_numba: bool) -> bool:
    """Tell whether a term alone is worth its cost by the trees, beside a sample.

    It is if no sample may serve, or if the quicker engine takes at most
    ``_WORTH_EXACT`` steps, or at most ``_EXACT_FACTOR`` times those of the sample.
    """
    if need.n_sampled is None:
        return True
    # The baseline is one prediction a row, so a few more are never too many.
    sampled = _prediction_steps(trees, max(need.n_sampled, 4 * trees.n_rows), 1)
    _, exact = _quicker_engine([need], trees, has_numba)
    return exact <= max(_WORTH_EXACT, _EXACT_FACTOR * sampled)


def _case_for(group: Sequence[Need], trees: TreeSizes, by_trees: float) -> str | None:
    """Return the reason to compute terms of one kind by the trees; None to predict.

    ``by_trees`` is their estimated cost, in steps. The reason is a phrase: that the
    trees are quicker, that they are exact where predictions would be sampled, or, for
    partial dependence only, that the work is small. ALE that is cheap to predict gets
    None, even if the trees would be quicker.
    """
    quicker, is_ale = "the trees are quicker than predictions", bool(group[0].n_edges)
    if not is_ale:
        # Counting distinct values is spared where the trees beat one prediction a row,
        # which few terms get by with, or where they cost next to nothing.
        if by_trees <= _prediction_steps(trees, len(group) * trees.n_rows, len(group)):
            return quicker
        if by_trees <= _SMALL_WORK:
            return "the work is small"
    counts = [need.count_exact() for need in group]
    if any(count > need.max_exact for count, need in zip(counts, group, strict=True)):
        return "the trees are exact, where predictions would be sampled"
    # Small ALE work is predicted, which needs no trust in the reading of the trees.
    by_model = _prediction_steps(trees, sum(counts), len(group))
    return quicker if by_model > max(by_trees, _SMALL_WORK * is_ale) else None


def _prediction_steps(trees: TreeSizes, n_rows: float, n_calls: int) -> float:
    """Return the estimated cost of predicting ``n_rows`` in all, in ``n_calls`` calls.

    The unit is a step: one row passing one split in scikit-learn's ``predict``.
    """
    splits = trees.predict_cost * trees.n_trees * trees.depth
    # A row's cells are copied to build it, and converted by each stage of a pipeline.
    cells = trees.n_cells * (_IN_BLOCKS + 2 * trees.n_stages)
    call = _ROWS_A_CALL * splits + _STEPS_A_CALL * (1 + trees.n_stages)
    return n_rows * (splits + cells) + n_calls * call


def _quicker_engine(
    group: Sequence[Need], trees: TreeSizes, has_numba: bool, wait: float = 0
) -> tuple[EngineName, float]:
    """Return "walk" or "bitsets" for terms of one kind, and its estimated steps.

    A kind is partial dependence, ALE's main effects or its pairs. A step is the time of
    one row at one split, and the count includes ranking and checking the trees. "walk"
    needs numba, must save more than ``_WORTH_LOADING`` steps and the ``wait`` for the
    compiler, and cannot do partial dependence on several features.
    """
    n_axes, depth = len(group[0].n_edges), trees.depth
    n_edges = fmean(n for need in group for n in need.n_edges) if n_axes else 1.0
    # How often all rows go down the trees, and how many features are moved meanwhile.
    # Main effects share one pass. Pairs take one for each edge of each held feature.
    n_passes, n_moved = 1.0, float(len(group))
    if n_axes == 2:
        n_passes, n_moved = n_edges * len(set(_held(group))), n_edges * n_moved
    n_passes += sum(bool(n.n_points) + n.n_single / trees.n_rows for n in group)
    # The share of the splits that are on a moved feature, summed over the passes.
    moved = min(n_passes, n_moved / max(trees.n_features, 1))

    # The walk takes each row down each tree. At a split on a moved feature it also
    # takes the other branch, for half a path on average.
    visits = trees.n_rows * trees.n_trees * depth
    walk = _IN_BLOCKS * visits * (n_passes + moved * depth / 2)
    # The bitsets combine the conditions of each leaf, 64 rows to a word: a few times a
    # pass, and again at each edge for the leaves that bound a moved feature.
    words = trees.n_leaves * depth * (trees.n_rows / 64 + 8)
    bitsets = _IN_BLOCKS * words * (2 + 2 * n_passes + 2 * moved * n_edges)
    bitsets += 2 * _STEPS_A_LEAF * trees.n_leaves  # to list each leaf's conditions
    # How many responses each row gets, whichever the engine.
    n_values: float = sum(prod(need.n_edges) + need.n_points for need in group)
    if n_axes:  # a row that changes leaves is taken out of its bitset singly
        bitsets += visits * (n_passes / 2 + 2 * moved) * trees.leaf_width
    elif not trees.is_sum:  # every row goes to every threshold, and bits are unpacked
        n_values = moved * trees.n_thresholds
        bitsets += _IN_BLOCKS * 64 * words * moved * trees.leaf_width
    for need in group:
        if not n_axes and len(need.features) > 1:
            # Only the bitsets do sets, from the leaves that bound two of the features.
            bound = len(need.features) * depth / 2 / max(trees.n_features, 1)
            walk, bitsets = inf, bitsets + words * min(1, bound) ** 2

    # Ranking the trees and the table, and checking a thousand made-up rows.
    shared = trees.n_leaves * _STEPS_A_LEAF + _prediction_steps(trees, 1024, 2)
    shared += trees.n_columns * (trees.n_rows * _STEPS_A_CELL + _STEPS_A_CALL)
    shared += trees.n_rows * n_values * trees.n_margins
    if has_numba and walk + _WORTH_LOADING + wait < bitsets:
        return "walk", shared + walk
    return "bitsets", shared + bitsets


def _held(pairs: Sequence[Need]) -> list[int]:
    """Return, for each pair, its feature that is in more pairs; in a tie, the higher.

    The trees hold that feature at each of its edges while they move the other.
    """
    counts = Counter(feature for need in pairs for feature in need.features)
    return [max(need.features, key=lambda f: (counts[f], f)) for need in pairs]


def _fill_passes(needs: Sequence[Need], kind: list[int]) -> list[list[int]]:
    """Return passes that each fit in memory, as lists of positions in ``needs``.

    ``kind`` has the positions to share out, of terms of one kind. A new pass begins
    where the terms' ``pass_share`` would add up to over 1, or the same features would
    come twice; a term that is too large has its own. The order is kept, except that
    ALE's pairs are sorted by the feature that they share.
    """
    if len(needs[kind[0]].n_edges) == 2:  # those with a feature in common share work
        held = dict(zip(kind, _held([needs[i] for i in kind]), strict=True))
        kind = sorted(kind, key=held.__getitem__)
    passes: list[dict[tuple[int, ...], int]] = []
    room = -1.0
    for i in kind:
        if needs[i].pass_share > room or needs[i].features in passes[-1]:
            passes.append({})
            room = 1.0
        passes[-1][needs[i].features] = i
        room -= needs[i].pass_share
    return [list(positions.values()) for positions in passes]
