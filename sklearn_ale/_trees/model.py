"""A model's trees on the rows of one table, once they agree with it on every row."""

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
    """Where the response is a sum of leaves, the margins are the outputs themselves."""

    def __init__(
        self,
        parsed: ParsedEnsemble,
        predictor: Predictor,
        first_engine: EngineName,
        n_threads: int,
    ) -> None:
        self.baseline, self.n_threads = predictor.baseline, n_threads
        self.response = predictor.response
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
        self.margins = self.engine(first_engine).margins(self.table.ranks)
        self.at_rows = self._respond_quietly(self.margins)
        margin_size = 0.0 if self.is_sum else float(np.abs(self.margins).max())
        self.check = SelfCheck(predictor, len(ensemble.outputs), margin_size)
        self.check.compare(self.at_rows, self.baseline, "the rows")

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
        """Turn changes (margins × points × rows), which it may overwrite, into what
        the response gains: exactly 0 where they are."""
        if self.is_sum:
            return changes
        changes += self.margins[:, None, rows]
        response = self.respond(changes)
        response -= self.at_rows[:, None, rows]
        return response

    def check_mixed_rows(self, sets: Sequence[Features], engine: EngineName) -> None:
        """Check rows that take each set's values from other rows."""
        table, moved = self.table, self.check.draw_mixed(sets)
        parts = []
        for rows, edits in moved:
            parts.append(table.ranks[:, rows])
            for feature, edit in edits.items():
                if len(columns := table.columns(feature)):
                    parts[-1][columns] = table.ranks[np.ix_(columns, edit.index)]
        found = self._respond_quietly(self.engine(engine).margins(np.hstack(parts)))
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
