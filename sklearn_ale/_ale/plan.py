"""Each term's grids, and all else that is settled before anything is predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import prod

from .._base.params import ALEParams
from .._base.quantiles import MAIN_EFFECT_BINS, automatic_window, pair_bins
from .._base.stats import Array
from .._data.column import MAX_LEVELS
from .._data.dataset import Dataset
from .._data.terms import Term, features_of
from . import grids
from .grids import Grid, Origin, find_origin, read_references

MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class TermPlan:
    """One term's grids, and the rule by which its rows are to be moved."""

    term: Term
    grids: tuple[Grid, ...]
    params: ALEParams
    seed: int
    warnings: list[str]
    window: int | None = None  # as resolved; 0 for a pair from the nearest rows
    origin: Origin | None = None  # where the curve is zero, if not on average
    given_orders: tuple[bool, ...] = ()  # by axis: the caller set the grid
    held_out: Array | None = None  # flags the rows to move, where not all are
    has_many_levels: bool = False  # so its rows go to reference levels, not neighbours

    @property
    def cost(self) -> int:
        """Roughly, the predictions that a row takes."""
        return 2 ** len(self.grids) + 2 * (self.window or 0)


@dataclass(frozen=True)
class Planner:
    """An ALE call's options, with the columns that they name found in the table."""

    params: ALEParams
    seed: int
    custom: dict[int, Array]  # feature -> the caller's edges, or levels in order
    references: dict[int, Array]  # feature -> an array of its one reference value
    warnings: tuple[str, ...]
    level_orders: dict[int, Array] = field(default_factory=dict)  # from more rows

    def plan(self, data: Dataset, term: Term, *, is_named: bool = False) -> TermPlan:
        """Return a term's grids on some data, with its window and reference.

        A term that has no effect to show is warned of only if the caller named it.
        """
        rows = data.observed_rows(term.features)
        names = [data.label(feature) for feature in term.features]
        if rows is not None and not len(rows):
            which = " and ".join(map(repr, names))
            warning = f"No row has a value for {which}, so the effect is zero."
            empty = tuple(map(grids.empty_grid, term.features))
            return TermPlan(term, empty, self.params, self.seed, [warning] * is_named)
        built = tuple(self._grid(data, f, rows, len(names)) for f in term.features)
        warnings = [grid.note for grid in built if grid.note]
        where = "" if rows is None else " where it is observed"
        warnings += [
            f"{name!r} is constant{where}, so its effect is zero."
            for name, grid in zip(names, built, strict=True)
            if is_named and len(grid.points) == 1
        ]
        given = tuple(feature in self.custom for feature in term.features)
        plan = TermPlan(
            term, built, self.params, self.seed, warnings, given_orders=given
        )
        if len(built) == 2:
            _check_cells(data, built)
            return replace(plan, window=None if self.params.window is None else 0)
        origin = self._origin(data, built[0], plan.warnings)
        if data.is_thin(built[0].feature):
            return self._for_many_levels(replace(plan, origin=origin), names[0])
        return replace(plan, window=self._window(data, built[0]), origin=origin)

    def _for_many_levels(self, plan: TermPlan, name: str) -> TermPlan:
        """Return a term's plan under the rule for thin levels."""
        compare = list(self.params.compare)
        if "pd" in compare and len(plan.grids[0].points) > MAX_LEVELS:
            compare.remove("pd")
            plan.warnings.append(
                f"{name!r} has no partial dependence in compare, which would take a "
                f"prediction for each row at each of its over {MAX_LEVELS:,} levels."
            )
        params = replace(self.params, compare=compare)
        return replace(plan, params=params, has_many_levels=True)

    def _grid(
        self, data: Dataset, feature: int, rows: Array | None, n_axes: int
    ) -> Grid:
        """Return a feature's grid over ``rows``, for a term of ``n_axes`` features."""
        custom, n_bins = self.custom.get(feature), self.params.n_bins
        if data.column(feature).levels is not None:
            order = self.level_orders.get(feature, custom)
            return grids.level_grid(data, feature, rows, order)
        if custom is not None:
            return grids.custom_grid(data, feature, rows, custom)
        if n_bins == "auto":
            n_rows = data.n_rows if rows is None else len(rows)
            n_bins = MAIN_EFFECT_BINS if n_axes == 1 else pair_bins(n_rows)
        elif self.params.window is None:  # Apley's rule has his grid: bare quantiles
            return grids.numeric_grid(data, feature, rows, int(n_bins), past_ties=False)
        # A weekday that was left out would be read as half way between its neighbours.
        least = 7 if data.schema.features[feature].meaning.kind == "weekday" else 1
        n_bins = max(int(n_bins), least)
        return grids.numeric_grid(
            data, feature, rows, n_bins, past_ties=True, tails=n_axes == 1
        )

    def _window(self, data: Dataset, grid: Grid) -> int | None:
        """Return a main effect's window, or ``None`` for Apley's rule."""
        if (window := self.params.window) != "auto":
            return None if window is None else int(window)
        window = automatic_window(len(grid.points))
        # Levels are no finer cut of one range, so more of them call for no more reach.
        return window if data.column(grid.feature).levels is None else min(window, 1)

    def _origin(self, data: Dataset, grid: Grid, warnings: list[str]) -> Origin | None:
        """Return where a curve is zero; ``None`` if it is centred on its mean.

        If the grid does not reach the caller's reference, that is added to
        ``warnings``.
        """
        if (value := self.references.get(grid.feature)) is None:
            return None
        categorical = data.column(grid.feature).levels is not None
        if (origin := find_origin(value, grid, categorical=categorical)) is None:
            warnings.append(
                f"These rows do not reach {value[0]}, the reference of "
                f"{data.name(grid.feature)!r}, so its curve is centred on its mean."
            )
        return origin


def read_planner(
    data: Dataset, params: ALEParams, seed: int, terms: Sequence[Term] = ()
) -> Planner:
    """Return a call's planner, with ``custom_values`` and ``reference`` checked."""
    custom, warnings = {}, []
    for column, values in (params.custom_values or {}).items():
        feature = data.schema.find(column, "custom_values")
        if data.column(feature).levels is None:
            argument = f"custom_values[{data.name(feature)!r}]"
            custom[feature] = grids.read_edges(values, data.column(feature), argument)
            grids.check_view_edges(
                custom[feature], data.schema.features[feature], argument
            )
        else:
            custom[feature], unused = grids.read_level_order(values, data, feature)
            warnings += [unused] if unused else []
    references = read_references(params.reference, data, features_of(terms))
    return Planner(params, seed, custom, references, tuple(warnings))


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
