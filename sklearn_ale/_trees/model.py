"""A model's trees on the rows of one table, and the response that they give."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from .._core.stats import Array
from .._libraries.parsed import ParsedEnsemble, guarded
from .._model.predictor import Predictor
from .bitset_engine import BitsetEngine
from .check import SelfCheck
from .engine import Engine, Features
from .ranked import RankedEnsemble
from .reading import MarginResponse
from .table import RankedTable

EngineName = Literal["bitsets", "walk"]

_CANCELLED = 1e-13  # of the leaves' size: what is left where they cancel


class TreeModel:
    """Where the response is a sum of leaves, the margins are the outputs themselves.

    Nothing may be read from it before ``check_rows``.
    """

    margins: Array  # margins × rows
    at_rows: Array  # their response
    check: SelfCheck

    def __init__(
        self,
        parsed: ParsedEnsemble,
        predictor: Predictor,
        n_threads: int,
    ) -> None:
        self.baseline, self.n_threads = predictor.baseline, n_threads
        self.predictor, self.response = predictor, predictor.response
        self.from_margins = MarginResponse(parsed, predictor.response)
        self.is_sum = self.from_margins.is_sum
        ensemble = guarded(_rank_ensemble, parsed, self.from_margins)
        self.table: RankedTable = guarded(
            RankedTable, predictor.data, parsed.steps, parsed.encode, ensemble
        )
        self._engines: dict[EngineName, Engine] = {}
        self._negligible = 0.0
        if self.from_margins.margin_map.is_sum and not self.is_sum:
            self._negligible = _CANCELLED * np.abs(ensemble.values).max()
            self._negligible *= len(ensemble.outputs)
        self.is_checked = False

    def check_rows(self, engine: Engine, margins: Array | None = None) -> None:
        """Compare the trees with the model on every row, unless that has been done."""
        if self.is_checked:
            return
        self.margins = engine.margins(self.table.ranks) if margins is None else margins
        self.at_rows = self._respond_quietly(self.margins)
        margin_size = 0.0 if self.is_sum else float(np.abs(self.margins).max())
        n_trees = len(self.table.ensemble.outputs)
        self.check = SelfCheck(self.predictor, n_trees, margin_size)
        self.check.compare(self.at_rows, self.baseline, "the rows")
        self.is_checked = True

    def engine(self, name: EngineName) -> Engine:
        if name not in self._engines:
            if name == "walk":
                from .walk import WalkEngine  # which imports numba

                self._engines[name] = WalkEngine(self.table, self.n_threads)
            else:
                self._engines[name] = BitsetEngine(self.table, self.n_threads)
        return self._engines[name]

    def respond(self, margins: Array) -> Array:
        """Map margins × … to outputs × …."""
        if self.is_sum:
            return margins
        if self._negligible:  # a vote of zero must stay zero, for its logarithm
            margins = np.where(np.abs(margins) < self._negligible, 0.0, margins)
        return self.from_margins(margins)

    def gains(self, changes: Array, rows: slice | Array) -> Array:
        """Return what the response gains by changes (margins × points × rows).

        It is exactly 0 where they are. They may be overwritten.
        """
        if self.is_sum:
            return changes
        changes += self.margins[:, None, rows]
        response = self.respond(changes)
        response -= self.at_rows[:, None, rows]
        return response

    def check_mixed_rows(self, sets: Sequence[Features], engine: Engine) -> None:
        """Check every row, and rows that take each set's values from other rows."""
        self.check_rows(engine)
        table, moved = self.table, self.check.draw_mixed(sets)
        parts = []
        for rows, edits in moved:
            parts.append(table.ranks[:, rows])
            for feature, edit in edits.items():
                if len(columns := table.columns(feature)):
                    parts[-1][columns] = table.ranks[np.ix_(columns, edit.index)]
        found = self._respond_quietly(engine.margins(np.hstack(parts)))
        self.check.compare(found, self.check.predict(moved), "recombined rows")

    def _respond_quietly(self, margins: Array) -> Array:
        """Rows that are only checked must raise no warning of clipping."""
        was_clipped = self.response.clipped
        response = self.respond(margins)
        self.response.clipped = was_clipped
        return response


def _rank_ensemble(parsed: ParsedEnsemble, response: MarginResponse) -> RankedEnsemble:
    if not response.is_sum:
        return RankedEnsemble(parsed.trees, np.asarray(parsed.intercept, dtype=float))
    factor, weights = response.factor, response.weights
    if len(response.columns) == parsed.n_margins:
        trees = [replace(t, values=factor * t.values) for t in parsed.trees]
    else:
        trees = [
            replace(
                t,
                values=t.values @ weights[t.output : t.output + t.values.shape[1]],
                output=0,
            )
            for t in parsed.trees
        ]
    return RankedEnsemble(trees, parsed.intercept @ weights)
