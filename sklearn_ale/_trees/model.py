"""A model's trees on the rows of one table, and the response that they give.

Three objects share the work, so that nothing is done twice. ``KnownTrees`` parses the
model. ``RankedTable`` holds the trees and the rows as ranks, whatever the link.
``TreeModel`` turns their margins into one response.
"""

from dataclasses import replace
from functools import cache, cached_property, partial
from math import log2
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from .._base.stats import Array, less_class_mean
from .._data.dataset import Dataset
from .._libraries import adapt, read_trees, split_pipeline, unwrap
from .._libraries.parsed import MarginMap, ParsedEnsemble, Unreadable, guarded
from .._model.predictor import Predictor
from .._model.response import Response
from .engine import Engine, EngineName
from .ranked_table import RankedTable

# By name, since importing the walk imports numba.
_ENGINES = {"bitsets": "bitset_engine:BitsetEngine", "walk": "walk:WalkEngine"}
_CANCELLED = 1e-13  # of the leaves' size: what is left where they cancel


class TreeSizes(NamedTuple):
    """All that a plan knows of a tree model and its table."""

    n_rows: int
    n_cells: float  # in one row, as 8-byte numbers
    n_trees: int
    n_leaves: int  # of all trees together
    n_columns: int  # that some split reads
    n_features: int  # at most so many are behind those columns
    n_margins: int = 1
    leaf_width: int = 1  # the margins that one leaf adds to
    n_stages: int = 0  # of the pipeline, before the trees
    predict_cost: float = 1.0  # of a split in the model's own library, in steps
    is_sum: bool = True  # whether the response is a sum of leaves
    n_thresholds: int = 0  # distinct ones; only counted if the response is no sum

    @property
    def depth(self) -> float:
        """About how many splits a row passes in a tree, which is seldom balanced."""
        return 2 + log2(self.n_leaves / self.n_trees)


class KnownTrees:
    """What has been read of one model's trees, on one table. All of it is lazy."""

    def __init__(self, model: Any) -> None:
        self.parse = cache(partial(_parse, model))
        self.ranked: dict[bytes, RankedTable] = {}  # by the weights of their margins
        self.engines: dict[tuple[RankedTable, EngineName], Engine] = {}
        self.last_engine: EngineName = "bitsets"  # for work that has no plan
        self.failure: str | None = None  # why they failed a check, if they did

    def on_rows(self, rows: Array, data: Dataset) -> "KnownTrees":
        """Return a new ``KnownTrees`` for ``data``, which holds these table rows.

        It shares the parsed model and any failure, and has the ranks cut to the rows.
        It has no engine yet.
        """
        part = KnownTrees(None)
        part.parse, part.failure = self.parse, self.failure
        part.ranked = {key: r.on_rows(rows, data) for key, r in self.ranked.items()}
        return part

    def why_not(self, method: str) -> str | None:
        """Return the reason that no trees give a response method; None if they do.

        Either the model cannot be parsed, or the method is no known function of its
        trees. A failed check is not looked at.
        """
        if isinstance(parsed := self.parse(), str):
            return parsed
        if method not in parsed.responses:
            return f"its {method} is no known function of its trees"
        return None

    def read(self, predictor: Predictor, n_threads: int) -> "TreeModel | str":
        """Return a new ``TreeModel`` for a predictor's response, or why there is none.

        Its trees have not yet been checked against the model.
        """
        try:
            reason = self.why_not(predictor.response.method)
            return reason or guarded(TreeModel, self, predictor, n_threads)
        except Unreadable as error:
            return str(error)


class TreeModel:
    """The trees as a source of one response.

    ``respond`` takes margins (margins × …) to the response (outputs × …). Where that
    ``is_sum`` of leaves it is linear, and so suits changes and means of margins too.
    ``at_rows`` is the trees' response at the table's rows, once they have been checked.
    """

    def __init__(self, trees: KnownTrees, predictor: Predictor, n_threads: int) -> None:
        parsed, response = trees.parse(), predictor.response
        assert isinstance(parsed, ParsedEnsemble)
        self.shared, self.parsed, self.n_threads = trees, parsed, n_threads
        self.predictor, self.response = predictor, response
        self.data, self.baseline = predictor.data, predictor.baseline
        self.respond: MarginResponse | MarginMap = MarginResponse(parsed, response)
        self.is_sum, self._weights = self.respond.is_sum, np.eye(parsed.n_margins)
        if self.is_sum and len(self.baseline) < parsed.n_margins:
            # The outputs take the margins' place. A binary forest has two votes a leaf,
            # of which the response takes one, so this halves the engines' work.
            self._weights, self.respond = self.respond(self._weights).T, MarginMap()
        self.at_rows: Any = None

    @cached_property
    def sizes(self) -> TreeSizes:
        """The counts of rows, trees, leaves, columns and margins that a plan needs.

        They are for estimating costs, and come from the parsed trees without any
        ranking.
        """
        trees, data = self.parsed.trees, self.data
        is_split = np.concatenate([tree.left for tree in trees]) >= 0
        columns = np.concatenate([tree.column for tree in trees])[is_split]
        n_columns = int(np.count_nonzero(np.bincount(columns.astype(np.intp))))
        n_features, n_thresholds = min(n_columns, len(data.schema.features)), 0
        if not self.is_sum:
            thresholds = np.concatenate([tree.threshold for tree in trees])[is_split]
            n_distinct = len(np.unique(thresholds + 1j * columns)) + n_columns
            n_thresholds = min(n_distinct, data.n_rows * n_features)
        return TreeSizes(
            n_rows=data.n_rows,
            n_cells=data.table.row_bytes / 8,
            n_trees=len(trees),
            n_leaves=len(is_split) - len(columns),
            n_columns=n_columns,
            n_features=n_features,
            n_margins=self.parsed.n_margins,
            leaf_width=trees[0].values.shape[1],
            n_stages=len(self.parsed.steps),
            predict_cost=self.parsed.predict_cost,
            is_sum=self.is_sum,
            n_thresholds=n_thresholds,
        )

    def why_not_sets(self) -> str | None:
        """Return why the trees give no partial dependence on sets; None if they do.

        A set has several features, and needs a response that is a sum of leaves. The
        message names the response methods and links that would be, if any.
        """
        if self.is_sum:
            return None
        own = self.response.method, self.response.link
        sums = " or ".join(
            f"response_method={method!r} with link={found.link!r}"
            for method, found in self.parsed.responses.items()
            if found.then is None and (method, found.link) != own
        )
        return (
            f"its {own[0]} with link={own[1]!r} is not a sum over leaves, so its trees "
            "give the partial dependence of single features only"
            + (f"; for sets, ask for {sums}" if sums else "")
        )

    @cached_property
    def table(self) -> RankedTable:
        """The ranked trees and rows, which responses with the same leaf values share.

        The first use ranks them, and may raise ``Unreadable``.
        """
        if (key := self._weights.tobytes()) not in self.shared.ranked:
            parsed = _weighted(self.parsed, self._weights)
            self.shared.ranked[key] = guarded(RankedTable, self.data, parsed)
        return self.shared.ranked[key]

    def engine(self, name: EngineName | None = None) -> Engine:
        """Return an engine for the table, by default of the kind that was last used.

        It is kept, so only the first model's ``n_threads`` counts.
        """
        name = self.shared.last_engine = name or self.shared.last_engine
        if (key := (self.table, name)) not in self.shared.engines:
            kind = resolve_name(f"{__package__}.{_ENGINES[name]}")
            self.shared.engines[key] = kind(self.table, self.n_threads)
        return self.shared.engines[key]

    def gains(self, changes: Array, rows: slice | Array) -> Array:
        """Return how much the response of some rows rises: outputs × points × rows.

        ``changes`` (margins × points × rows) say how much their margins rise, and may
        be overwritten. A change of 0 gives a gain of exactly 0.
        """
        if self.is_sum:
            return self.respond(changes)
        changes += self.table.margins[:, None, rows]
        response = self.respond(changes)
        response -= self.at_rows[:, None, rows]
        return response


def _parse(model: Any) -> ParsedEnsemble | str:
    """Return a model's trees, or the reason that they cannot be read."""
    try:
        return read_model(model)
    except Unreadable as reason:
        return str(reason)


def read_model(model: Any) -> ParsedEnsemble:
    """Return the trees of a model or a pipeline, or raise ``Unreadable``.

    A pipeline is refused too if one of its steps may mix columns.
    """
    parsed = read_trees(model)
    for step in parsed.steps:
        guarded(check_column_wise, step)
    return parsed


def check_column_wise(step: Any) -> None:
    """Raise ``Unreadable`` unless a pipeline's step is known to keep columns apart.

    That is, each column that it makes must come from one input column alone.
    """
    if step is None or isinstance(step, str):  # "passthrough" or "drop"
        return
    adapter = adapt(unwrap(step))
    if (parts := adapter.parts()) is not None:
        for part in parts:
            check_column_wise(part)
    elif not adapter.is_column_wise():
        raise Unreadable(f"the pipeline's {adapter.name} may mix columns")


def member_tables(model: Any, data: Dataset, before: list[Any]) -> list[RankedTable]:
    """Return the trees of each member of a model that only combines its members.

    A calibrated model does, as does a vote. ``before`` are the steps that lead to the
    model. It raises ``Unreadable`` if any member is not read as trees.
    """
    steps, final = split_pipeline(model)
    adapter, steps = adapt(final), before + steps
    members = [member for member, columns in adapter.members() if columns is None]
    is_whole = adapter.is_stock and not getattr(final, "passthrough", False)
    if members and is_whole and guarded(adapter.read_trees) is None:
        return [t for member in members for t in member_tables(member, data, steps)]
    for step in steps:
        guarded(check_column_wise, step)
    parsed = read_model(final)
    return [guarded(RankedTable, data, replace(parsed, steps=steps + parsed.steps))]


def _weighted(parsed: ParsedEnsemble, weights: Array) -> ParsedEnsemble:
    """Return trees whose margins are those of ``parsed`` times ``weights``.

    ``weights`` is old margins × new ones. If it is square, it is the identity.
    """
    if weights.shape[1] == parsed.n_margins:
        return parsed
    trees, width = [], parsed.trees[0].values.shape[1]
    for tree in parsed.trees:
        own = weights[tree.output : tree.output + width]
        trees.append(replace(tree, values=tree.values @ own, output=0))
    return replace(parsed, trees=trees, intercept=parsed.intercept @ weights)


class MarginResponse:
    """Turns the trees' margins into a call's response.

    It applies the model's own inverse link, picks the outputs that are explained, and
    applies the call's ``link``. Where the two links cancel it applies neither, and the
    response ``is_sum`` of leaves. It raises ``Unreadable`` if the margins do not fit
    the outputs.
    """

    def __init__(self, parsed: ParsedEnsemble, response: Response) -> None:
        own, outputs = parsed.responses[response.called_method], response.outputs
        self.response, self.link = response, response.link
        n_margins, width = parsed.n_margins, response.width
        is_binary = n_margins == len(outputs.columns) == 1 and width == 2
        if n_margins != width and not is_binary:
            raise Unreadable(f"its trees have {n_margins} outputs, and not {width}")
        self.columns = [0] if is_binary else outputs.columns
        if response.margin_factor is not None:  # the response is read off the margins
            own, self.link = MarginMap(response.margin_factor), None
        elif self.link == own.link == "log":
            own, self.link = MarginMap(own.factor), None
        elif outputs.mirror is not None or (is_binary and outputs.columns == [0]):
            own = replace(own, factor=-own.factor)  # the margin is the second class's
        self.margin_map, self.is_sum = own, own.is_sum and self.link is None
        # Votes of zero, as a forest has, must stay zero for their logarithm.
        voters = parsed.trees if own.is_sum and self.link else []
        self.negligible = _CANCELLED * sum(np.abs(tree.values).max() for tree in voters)

    def __call__(self, margins: Array) -> Array:
        """Return the response (outputs × …) of some margins (margins × …)."""
        if self.negligible:
            margins = np.where(np.abs(margins) < self.negligible, 0.0, margins)
        values = self.margin_map(margins)
        if self.response.centres_margins:
            values = less_class_mean(values)
        if self.link == "softmax":  # which needs all classes
            return self.response.apply_link(values)[self.columns]
        if len(self.columns) < len(values):
            values = values[self.columns]
        return self.response.apply_link(values) if self.link else values
