"""Each term's grids, and all else that is settled before anything is predicted."""

from dataclasses import dataclass
from math import prod

from .._core.grid import MAIN_EFFECT_BINS, pair_bins
from .._core.stats import Array
from .._data import grids
from .._data.dataset import Dataset
from .._data.grids import Grid
from .._data.terms import Term
from .._params import ALEParams

MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class TermPlan:
    term: Term
    grids: tuple[Grid, ...]
    params: ALEParams
    seed: int
    warnings: list[str]

    @property
    def cost(self) -> int:
        """Roughly, the predictions that a row takes."""
        return 2 ** len(self.grids)


@dataclass(frozen=True)
class Planner:
    """An ALE call's options, with the columns that they name found in the table."""

    params: ALEParams
    seed: int
    custom: dict[int, Array]  # feature -> its edges, or its levels in order
    warnings: tuple[str, ...]

    def plan(self, data: Dataset, term: Term) -> TermPlan:
        rows = data.observed_rows(term.features)
        names = [data.name(feature) for feature in term.features]
        if rows is not None and not len(rows):
            which = " and ".join(map(repr, names))
            warning = f"No row has a value for {which}, so the effect is zero."
            empty = tuple(map(grids.empty_grid, term.features))
            return TermPlan(term, empty, self.params, self.seed, [warning])
        n_rows = data.n_rows if rows is None else len(rows)
        auto_bins = MAIN_EFFECT_BINS if len(names) == 1 else pair_bins(n_rows)
        built = tuple(self._grid(data, f, rows, auto_bins) for f in term.features)
        if len(built) == 2:
            _check_cells(data, built)
        warnings = [grid.note for grid in built if grid.note]
        where = "" if rows is None else " where it is observed"
        warnings += [
            f"{name!r} is constant{where}, so its effect is zero."
            for name, grid in zip(names, built, strict=True)
            if len(grid.points) == 1
        ]
        return TermPlan(term, built, self.params, self.seed, warnings)

    def _grid(
        self, data: Dataset, feature: int, rows: Array | None, auto_bins: int
    ) -> Grid:
        custom, n_bins = self.custom.get(feature), self.params.n_bins
        if data.column(feature).levels is not None:
            return grids.level_grid(data, feature, rows, custom)
        if custom is not None:
            return grids.custom_grid(data, feature, rows, custom)
        if n_bins == "auto":
            return grids.numeric_grid(data, feature, rows, auto_bins, automatic=True)
        return grids.numeric_grid(data, feature, rows, n_bins, automatic=False)


def read_planner(data: Dataset, params: ALEParams, seed: int) -> Planner:
    """Check ``custom_values`` against the table."""
    custom, warnings = {}, []
    for column, values in (params.custom_values or {}).items():
        feature = data.schema.find(column, "custom_values")
        if data.column(feature).levels is None:
            custom[feature] = grids.read_edges(
                values, data.column(feature), data.name(feature)
            )
        else:
            custom[feature], unused = grids.read_level_order(values, data, feature)
            warnings += [unused] if unused else []
    return Planner(params, seed, custom, tuple(warnings))


def _check_cells(data: Dataset, pair: tuple[Grid, ...]) -> None:
    n_cells = prod(
        len(g.points) - (data.column(g.feature).levels is None) for g in pair
    )
    if n_cells > MAX_CELLS:
        names = tuple(data.name(grid.feature) for grid in pair)
        raise ValueError(
            f"The pair {names} has {n_cells:,} cells, and the limit is "
            f"{MAX_CELLS:,}. Lower n_bins, or give a coarser grid in custom_values."
        )
