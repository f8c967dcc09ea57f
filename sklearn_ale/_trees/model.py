"""A model's trees on the rows of one table, and the response that they give.

Three objects share the work, so that nothing is done twice. ``KnownTrees`` parses the
model. ``RankedTable`` holds the trees and the rows as ranks, whatever the link.
``TreeModel`` turns their margins into one response, and checks it against the model.
"""

import sys
from dataclasses import replace
from functools import cache, cached_property, partial
from importlib.util import find_spec
from math import log2
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from .._base.stats import Array, less_class_mean
from .._data.dataset import Dataset
from .._data.table import Edit
from .._libraries import adapt, read_trees, split_pipeline, unwrap
from .._libraries.parsed import MarginMap, ParsedEnsemble, Unreadable, guarded
from .._model.predictor import Predictor
from .._model.response import MARGIN, Response
from .bitset_engine import BitsetEngine
from .check import SelfCheck, draw_probes
from .engine import Engine, EngineName
from .ranked import RankedEnsemble
from .ranked_table import RankedTable

_WALK = f"{__package__}.walk:WalkEngine"
_CANCELLED = 1e-13  # of the leaves' size: what is left where they cancel


class NumbaLoader:
    """Loads the compiled walk when a plan first wants it, and notes if that fails."""

    @cached_property
    def is_available(self) -> bool:
        """Whether numba can be found. Importing it takes longer than a small call."""
        return bool(sys.modules.get("numba") or find_spec("numba"))

    def must_compile(self, module: str = "walk") -> bool:
        """Tell whether the kernels of a module of this folder need the compiler.

        They do unless numba's cache has an index for it, made by this version of
        Python since the source was written. A wrong answer costs only time.
        """
        if module == "walk" and f"{__package__}.walk" in sys.modules:  # so compiled
            return False
        try:
            # A folder's functions share one cache, and this one is never compiled.
            lazy = resolve_name("numba:njit")(cache=True)(_rank)
            written = Path(__file__).with_stem(module).stat().st_mtime
            pattern = "{}.*.py{}{}*.nbi".format(module, *sys.version_info)
            indices = Path(lazy.stats.cache_path).glob(pattern)
            return not any(index.stat().st_mtime >= written for index in indices)
        except RuntimeError:  # the cache cannot be written anywhere
            return True
        except Exception:  # a broken installation, which ``load`` reports
            return False

    def load(self) -> str | None:
        """Import the walk, numba's engine. Return None, or a warning's text on failure.

        A failure also sets ``is_available`` to False.
        """
        try:
            resolve_name(_WALK)
        except Exception as error:  # a broken installation can raise anything
            self.is_available = False
            return (
                f"numba is installed but does not work ({type(error).__name__}: "
                f"{error}), so this call ran without it. Tree models may take longer, "
                "and a score may be sampled that would have been exact. Reinstall or "
                "remove numba."
            )
        return None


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
        # By the factor and the outputs that are folded into the leaves, if any are.
        self.ranked: dict[tuple[Any, ...], RankedTable] = {}
        self.engines: dict[tuple[RankedTable, EngineName], Engine] = {}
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
        if (method, None) not in parsed.responses:
            return f"its {method} is no known function of its trees"
        return None

    def read(self, predictor: Predictor, n_threads: int) -> "TreeModel | str":
        """Return a new ``TreeModel`` for a predictor's response, or why there is none.

        Its trees have not yet been checked against the model.
        """
        try:
            reason = self.why_not(predictor.response.method)
            return reason or TreeModel(self, predictor, n_threads)
        except Unreadable as error:
            return str(error)


class TreeModel:
    """The trees as a source of one response.

    A *margin* is the raw score that the leaves add up to, before any link. Where the
    response is itself a sum of leaves, its outputs take the margins' place, and
    whatever an engine adds up goes through ``from_sums``.

    ``margins``, ``at_rows`` and ``check`` exist only after ``check_rows``.
    """

    margins: Array  # margins × rows
    at_rows: Array  # their response: outputs × rows
    check: SelfCheck

    def __init__(self, trees: KnownTrees, predictor: Predictor, n_threads: int) -> None:
        parsed, response = trees.parse(), predictor.response
        assert isinstance(parsed, ParsedEnsemble)
        self.shared, self.parsed, self.n_threads = trees, parsed, n_threads
        self.predictor, self.response = predictor, response
        self.data, self.baseline = predictor.data, predictor.baseline
        self.from_margins = MarginResponse(parsed, response)
        self.is_sum = self.from_margins.is_sum
        # Folded into the leaves, the centring would make every tree add to every class.
        self._centres_sums = response.centres_margins and len(self.baseline) > 1
        self.is_checked = False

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
            f"response_method={method!r} with link={link!r}"
            for (method, link), margin_map in self.parsed.responses.items()
            if margin_map.is_sum and (method, link) != own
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
        parsed, response, tables = self.parsed, self.from_margins, self.shared.ranked
        key = response.factor, response.is_centred, *response.columns
        is_whole = response.factor == 1 and len(response.columns) == parsed.n_margins
        if not self.is_sum or is_whole:
            key = ()
        if key not in tables:
            tables[key] = guarded(_rank, self.data, parsed, response if key else None)
        return tables[key]

    def engine(self, name: EngineName) -> Engine:
        """Return the engine of that name for the table, built when first asked.

        It is kept, so only the first model's ``n_threads`` counts.
        """
        if (key := (self.table, name)) not in self.shared.engines:
            is_walk = name == "walk"  # which imports numba
            kind = resolve_name(_WALK) if is_walk else BitsetEngine
            self.shared.engines[key] = kind(self.table, self.n_threads)
        return self.shared.engines[key]

    def check_rows(self, engine: Engine, margins: Array | None = None) -> None:
        """Raise ``Unreadable`` unless the trees agree with the model.

        They are compared on every row and, once for all responses that share
        ``table``, on rows recombined from the table's values. This sets the attributes
        ``margins``, ``at_rows`` and ``check``; after a success, further calls do
        nothing. Pass the ``margins`` of all rows (margins × rows) if the engine has
        just computed them.
        """
        if self.is_checked:
            return
        table = self.table
        if table.margins is None:
            table.margins = engine.margins(table.ranks) if margins is None else margins
        self.margins = table.margins
        self.at_rows = self._respond_quietly(self.margins)
        linked = None if self.is_sum else self.margins
        self.check = SelfCheck(self.predictor, table, linked)
        self.check.compare(self.at_rows, self.baseline, "the rows")
        if not table.is_probed:
            self._check_probes(engine)
        self.is_checked = table.is_probed = True

    def _check_probes(self, engine: Engine) -> None:
        """Raise ``Unreadable`` unless the trees agree with the model on the probes.

        Probes are rows recombined from the table's values, to reach leaves that its own
        rows miss. A link that is applied after the margins is left out of the
        comparison.
        """
        donors, margins = draw_probes(self.table, engine)
        check, respond = self.check, self._respond_quietly
        if self.from_margins.response is not None:
            # The call may never ask for such rows, so their having no logarithm must
            # not stop it. They are compared before the link.
            plain = replace(self.response, link=None, margin_factor=None)
            respond = MarginResponse(self.parsed, plain)
            predictor = Predictor(self.predictor.caller, plain, respond(self.margins))
            check = SelfCheck(predictor, self.table, self.margins)
        edits = self.data.column_edits(enumerate(map(Edit, donors)))
        expected = check.predictor.predict(donors[0], edits)
        check.compare(respond(margins), expected, "recombined rows")

    def from_sums(self, sums: Array) -> Array:
        """Return the outputs' share (outputs × …) of sums of leaves (margins × …).

        It is for a response that is a sum, and is linear. So it suits changes and means
        of the margins too. Unless it gives all class scores, that is ``sums`` itself.
        """
        return less_class_mean(sums) if self._centres_sums else sums

    def respond(self, margins: Array) -> Array:
        """Return the response (outputs × …) of some margins (margins × …).

        If the response is a sum of leaves, that may be ``margins`` itself, not a copy.
        Otherwise votes within rounding of 0 count as 0.
        """
        if self.is_sum:
            return self.from_sums(margins)
        if self._negligible:  # a vote of zero must stay zero, for its logarithm
            margins = np.where(np.abs(margins) < self._negligible, 0.0, margins)
        return self.from_margins(margins)

    @cached_property
    def _negligible(self) -> float:
        """The size below which a sum of votes is rounding, and counts as 0.

        Leaves are votes if their sum is not put through an inverse link, as in a
        forest. For other leaves the size is 0.
        """
        if not self.from_margins.margin_map.is_sum:
            return 0.0
        ensemble = self.table.ensemble
        return float(_CANCELLED * np.abs(ensemble.values).max() * len(ensemble.outputs))

    def gains(self, changes: Array, rows: slice | Array) -> Array:
        """Return how much the response of some rows rises: outputs × points × rows.

        ``changes`` (margins × points × rows) say how much their margins rise, and may
        be overwritten. A change of 0 gives a gain of exactly 0.
        """
        if self.is_sum:
            return self.from_sums(changes)
        changes += self.margins[:, None, rows]
        response = self.respond(changes)
        response -= self.at_rows[:, None, rows]
        return response

    def _respond_quietly(self, margins: Array) -> Array:
        """Return ``respond(margins)``, leaving the response's ``clipped`` as it was.

        So probabilities that only a check has clipped raise no warning.
        """
        was_clipped = self.response.clipped
        response = self.respond(margins)
        self.response.clipped = was_clipped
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
    for step in steps:
        guarded(check_column_wise, step)
    adapter, steps = adapt(final), before + steps
    members = [member for member, columns in adapter.members() if columns is None]
    is_whole = adapter.is_stock and not getattr(final, "passthrough", False)
    if members and is_whole and guarded(adapter.read_trees) is None:
        return [t for member in members for t in member_tables(member, data, steps)]
    parsed = read_model(final)
    return [guarded(_rank, data, replace(parsed, steps=steps + parsed.steps), None)]


def _rank(data: Dataset, parsed: ParsedEnsemble, folded: Any) -> RankedTable:
    """Return trees and rows as ranks, a ``MarginResponse`` ``folded`` into the leaves.

    The leaves and the intercept then add up to that response's outputs: they are scaled
    by its factor, and other outputs are dropped. With None they stay as parsed. A
    binary forest has two votes a leaf, of which the response takes one, so this halves
    the engines' work.
    """
    trees, intercept = parsed.trees, np.asarray(parsed.intercept, dtype=float)
    if folded is not None:
        weights, width = folded.weights, trees[0].values.shape[1]
        intercept = intercept @ weights
        if len(folded.columns) == parsed.n_margins:
            trees = [replace(t, values=folded.factor * t.values) for t in trees]
        else:
            pairs = ((t, t.values @ weights[t.output :][:width]) for t in trees)
            trees = [replace(t, values=values, output=0) for t, values in pairs]
    return RankedTable(data, parsed, RankedEnsemble(trees, intercept))


class MarginResponse:
    """Turns the trees' margins into a call's response.

    It applies the model's own inverse link, picks the outputs that are explained, and
    applies the call's link. Where the two links cancel it applies neither, and the
    response is a sum of leaves. It raises ``Unreadable`` if the margins do not fit the
    outputs.
    """

    def __init__(self, parsed: ParsedEnsemble, response: Response) -> None:
        self.n_margins, self.columns = parsed.n_margins, response.outputs.columns
        self.margin_map = parsed.responses[response.method, None]
        self.response = None if response.link is None else response
        self.is_centred = response.centres_margins
        # A link cancels the inverse link only where the response is not clipped.
        is_clipped = response.link != "log" and response.margin_factor is None
        if self.is_centred:
            assert response.margin_factor is not None
            self.margin_map, self.response = MarginMap(response.margin_factor), None
        elif not is_clipped and (response.method, response.link) in parsed.responses:
            self.margin_map = parsed.responses[response.method, response.link]
            self.response = None
        if self.n_margins == 1 and response.width == 2:
            self._choose_one_of_two_classes(response.link)
        elif self.n_margins != response.width:
            raise Unreadable(
                f"its trees have {self.n_margins} outputs, and its response "
                f"{response.width}"
            )
        if response.outputs.mirror is not None:
            if response.method != MARGIN or not self.margin_map.is_sum:
                raise Unreadable("its trees give only the second of its two classes")
            self.margin_map = MarginMap(-self.factor)

    def _choose_one_of_two_classes(self, link: str | None) -> None:
        """Set the map and ``columns`` to give a binary class from the one margin.

        The margin is the second class's, so its sign is flipped for the first. Raise
        ``Unreadable`` if both are asked for, or if the first is and the response is
        neither a sigmoid nor log-odds.
        """
        inverse = self.margin_map.inverse_link
        is_log_odds = link == "logit" and self.is_sum
        if self.columns == [0] and (inverse == "sigmoid" or is_log_odds):
            self.margin_map = MarginMap(-self.factor, inverse)
        elif self.columns != [1]:
            raise Unreadable("its trees give only the second of its two outputs")
        self.columns = [0]

    @property
    def factor(self) -> float:
        return self.margin_map.factor

    @property
    def is_sum(self) -> bool:
        """Whether the response is linear in the leaves."""
        return self.margin_map.is_sum and self.response is None

    @property
    def weights(self) -> Array:
        """The matrix, margins × outputs, that gives a response that is a sum.

        It has ``factor`` at each explained output's margin, and 0 elsewhere. If the
        margins are centred, their mean is taken off as well.
        """
        shared = self.is_centred / self.n_margins
        return self.factor * (np.eye(self.n_margins) - shared)[:, self.columns]

    def __call__(self, margins: Array) -> Array:
        """Return the response (outputs × …) of some margins (margins × …)."""
        values = self.margin_map(margins)
        if self.is_centred:
            return less_class_mean(values)[self.columns]
        if self.response is not None and self.response.link == "softmax":
            return self.response.apply_link(values)[self.columns]
        if len(self.columns) < self.n_margins:
            values = values[self.columns]
        return values if self.response is None else self.response.apply_link(values)
