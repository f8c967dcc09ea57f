"""The plan of a call: which method and which engine compute each term.

``make_plan`` is the only place where they are chosen. It is a pure function of sizes,
options and whether numba is there: nothing is timed, and nothing is remembered.

The ways are compared by counting *steps*. A step is one row passing one split in
scikit-learn's own ``predict``, which takes some nanoseconds. The counts only need to
be right to a factor of two or so, since the ways differ by far more than that except
where the choice does not matter.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from math import inf, log2, prod
from statistics import fmean
from typing import Literal, NamedTuple

from .._trees.engine import EngineName
from .._trees.model import TreeSizes

Method = Literal["tree", "brute", "sample"]

# Work of fewer steps is over in a few hundredths of a second, whichever way it goes.
_SMALL_WORK = 5e6
# The walk must save more than importing numba and loading the compiled code take.
_LOADING_WALK = 3e7
# An exact score is worth some seconds, or else twice the time of a sampled one.
_WORTH_EXACT, _EXACT_FACTOR = 1e9, 2
# Reading a leaf or a cell takes dozens of numpy passes, or a binary search.
_STEPS_A_LEAF, _STEPS_A_CELL = 128, 8
# Each call of a model, and each pass over a feature, runs a few thousand lines of
# Python.
_STEPS_A_CALL = 1e5
# The engines take a block of rows through a split together, with no branch to
# mispredict.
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


class Step(NamedTuple):
    """How one term is computed, and why."""

    name: str
    method: Method
    engine: EngineName | None  # None unless the method is "tree"
    reason: str
    n_predictions: int = 0  # the rows that the model is to predict


class Plan(NamedTuple):
    """A step for each term, and the terms that share each pass through the trees."""

    steps: list[Step]
    passes: list[list[int]]  # positions in ``steps``

    def __str__(self) -> str:
        ways: dict[tuple[str, str], list[str]] = {}
        for step in self.steps:
            way = step.method + ("" if step.engine is None else f" ({step.engine})")
            ways.setdefault((way, step.reason), []).append(step.name)
        lines = []
        for (way, reason), names in ways.items():
            n_more = len(names) - _SHOWN_NAMES
            listed = ", ".join(names[:_SHOWN_NAMES]) + f" and {n_more} more" * (
                n_more > 0
            )
            lines.append(f"  {way} for {listed}: {reason}")
        return "\n".join(lines)


def make_plan(
    needs: Sequence[Need], trees: TreeSizes | str, method: str, has_numba: bool
) -> Plan:
    """Return the plan for some terms.

    ``trees`` holds the sizes of the model's trees, or the reason that there are none
    to use. ``method`` is the caller's option.

    Whether a term is exact or sampled changes its value. So that is settled for each
    term as if it were the only one, and numba can only turn it towards exact. The
    other choices change nothing but time and rounding, so the terms that can share a
    pass through the trees make them together.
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

    steps: dict[int, Step] = {}
    passes: list[list[int]] = []
    for kind in kinds.values():
        assert not isinstance(trees, str)
        group = [needs[i] for i in kind]
        engine, by_trees = _quicker_engine(group, trees, has_numba)
        reason = "as asked" if method == "tree" else _case_for(group, trees, by_trees)
        if reason is None:
            reasons |= dict.fromkeys(kind, "predictions are as quick as the trees")
        else:
            steps |= {i: Step(needs[i].name, "tree", engine, reason) for i in kind}
            passes += _fill_passes(needs, kind)
    steps |= {i: _by_predictions(needs[i], method, why) for i, why in reasons.items()}
    return Plan([steps[i] for i in range(len(needs))], passes)


def _by_predictions(need: Need, method: str, reason: str) -> Step:
    """Return the step of a term that the trees do not serve: exact, or sampled."""
    if need.n_sampled is None or method == "brute":
        return Step(need.name, "brute", None, reason, need.count_exact())
    if method != "sample":
        if (n_exact := need.count_exact()) <= need.max_exact:
            return Step(need.name, "brute", None, reason, n_exact)
        reason += ", and the exact value takes more predictions than max_evaluations"
    return Step(need.name, "sample", None, reason, need.n_sampled)


def _is_affordable(need: Need, trees: TreeSizes, has_numba: bool) -> bool:
    """Tell whether a term alone is worth its cost by the trees, beside a sample."""
    if need.n_sampled is None:
        return True
    # The baseline is one prediction a row, so a few more are never too many.
    sampled = _prediction_steps(trees, max(need.n_sampled, 4 * trees.n_rows), 1)
    _, exact = _quicker_engine([need], trees, has_numba)
    return exact <= max(_WORTH_EXACT, _EXACT_FACTOR * sampled)


def _case_for(group: Sequence[Need], trees: TreeSizes, by_trees: float) -> str | None:
    """Return the reason to compute terms of one kind by the trees, or None.

    ``by_trees`` is the count of steps that this would take.
    """
    quicker, is_ale = "the trees are quicker than predictions", bool(group[0].n_edges)
    if not is_ale:
        # These two spare the counting. Few terms take less than a prediction a row.
        if by_trees <= _prediction_steps(trees, len(group) * trees.n_rows, len(group)):
            return quicker
        if by_trees <= 3 * _SMALL_WORK:
            return "the work is small"
    counts = [need.count_exact() for need in group]
    if any(count > need.max_exact for count, need in zip(counts, group, strict=True)):
        return "the trees are exact, where predictions would be sampled"
    by_model = _prediction_steps(trees, sum(counts), len(group))
    return quicker if by_model > max(by_trees, _SMALL_WORK * is_ale) else None


def _prediction_steps(trees: TreeSizes, n_rows: float, n_calls: int) -> float:
    """Count the steps of predicting so many rows, in so many calls of the model."""
    # Each stage of a pipeline copies a row's cells, and so does building the row.
    n_copies = 1 + _STEPS_A_CELL * trees.n_stages
    row = (
        trees.predict_cost * trees.n_trees * _depth(trees)
        + n_copies * trees.n_cells / 4
    )
    call = _STEPS_A_CALL * (
        1 / 2 + 2 * trees.n_stages + trees.predict_cost * trees.n_trees / 50
    )
    return n_rows * row + n_calls * call


def _depth(trees: TreeSizes) -> float:
    """Return about how many splits a row passes in one tree, which is not balanced."""
    return 2 + 1.1 * log2(trees.n_leaves / trees.n_trees)


def _quicker_engine(
    group: Sequence[Need], trees: TreeSizes, has_numba: bool
) -> tuple[EngineName, float]:
    """Return the quicker engine for terms of one kind, and its count of steps."""
    depth = _depth(trees)
    visits = trees.n_rows * trees.n_trees * depth  # all rows, down all trees
    words = trees.n_leaves * depth * (trees.n_rows / 64 + 8)  # all conditions, as bits
    n_axes, n_terms = len(group[0].n_edges), len(group)
    n_edges = fmean(n for need in group for n in need.n_edges) if n_axes else 1.0
    # Main effects share one pass. Pairs take one for each edge of each feature that is
    # held. Partial dependence on a grid takes one for each term.
    n_passes = n_edges * _count_held(group) if n_axes == 2 else 1.0
    n_passes += sum(need.n_points > 0 for need in group)
    # The splits on moved features, as a share of all splits, summed over the passes.
    moved = n_terms * (n_edges if n_axes == 2 else 1) / max(trees.n_features, 1)
    moved = min(moved, n_passes)
    walk = visits * (n_passes + moved * depth / 2) * _IN_BLOCKS
    bitsets = words * (2 * (n_passes + 1) + 3 * moved * n_edges) * _IN_BLOCKS
    if n_axes:
        bitsets += visits * (n_passes / 2 + 2 * moved) * trees.leaf_width
        n_tables = sum(need.n_single for need in group) / trees.n_rows
        walk += n_tables * visits * _IN_BLOCKS
        bitsets += n_tables * (words + visits) * _IN_BLOCKS
        n_values: float = sum(prod(need.n_edges) + need.n_points for need in group)
    elif trees.is_sum:
        n_values = n_terms
        for need in group:
            if len(need.features) > 1:
                bound = len(need.features) * depth / 2 / max(trees.n_features, 1)
                bitsets += words * min(1, bound) ** 2
                walk = inf
    else:
        bitsets += words * moved * 12 * trees.leaf_width
        n_values = moved * trees.n_thresholds
    setup = trees.n_leaves * _STEPS_A_LEAF + _prediction_steps(trees, 1024, 2)
    setup += trees.n_columns * (trees.n_rows * _STEPS_A_CELL + _STEPS_A_CALL / 2)
    shared = setup + trees.n_rows * n_values * trees.n_margins
    if has_numba and walk + _LOADING_WALK < bitsets:
        return "walk", shared + walk + _LOADING_WALK
    return "bitsets", shared + bitsets


def _count_held(pairs: Sequence[Need]) -> int:
    """Count the features that must be held at an edge for every pair to have one."""
    left, n_held = [need.features for need in pairs], 0
    while left:
        ((held, _),) = Counter(f for pair in left for f in pair).most_common(1)
        left, n_held = [pair for pair in left if held not in pair], n_held + 1
    return n_held


def _fill_passes(needs: Sequence[Need], kind: list[int]) -> list[list[int]]:
    """Cut the positions of terms of one kind into passes that fit in memory.

    No pass has the same features twice. Only ALE's pairs change their order.
    """
    if len(needs[kind[0]].n_edges) == 2:  # those with a feature in common share work
        counts = Counter(feature for i in kind for feature in needs[i].features)
        kind = sorted(
            kind, key=lambda i: max((counts[f], f) for f in needs[i].features)
        )
    passes: list[dict[tuple[int, ...], int]] = []
    room = -1.0
    for i in kind:
        if needs[i].pass_share > room or needs[i].features in passes[-1]:
            passes.append({})
            room = 1.0
        passes[-1][needs[i].features] = i
        room -= needs[i].pass_share
    return [list(positions.values()) for positions in passes]
