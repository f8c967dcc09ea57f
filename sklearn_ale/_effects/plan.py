"""The options of an ALE call, checked, and each term's grids. No predictions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

from .._core.grid import MAIN_EFFECT_BINS, pair_bins
from .._core.stats import Array
from .._data import grids
from .._data.dataset import Dataset
from .._data.grids import Grid
from .._data.terms import Term
from .._options import Given, check_choice, check_count, draw_seed

COMPARISONS = ("pd", "marginal", "observed")
MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class Options:
    n_bins: int | str = "auto"
    midpoint: bool = False
    compare: tuple[str, ...] = ()
    method: str = "brute"
    max_samples_per_bin: int | None = None
    seed: int = 0
    custom: dict[int, Array] = field(default_factory=dict)  # edges, or level orders
    notes: tuple[str, ...] = ()


class Plan(NamedTuple):
    term: Term
    grids: tuple[Grid, ...]
    notes: list[str]


def check_options(given: Given) -> None:
    """Check the options that do not depend on the table."""
    check_count(given["n_bins"], "n_bins", also=["auto"])
    check_choice(given.get("centering", "exact"), "centering", ("exact", "midpoint"))
    check_choice(given.get("method", "brute"), "method", ("brute", "tree", "auto"))
    check_count(given["max_samples_per_bin"], "max_samples_per_bin", also=[None])


def read_options(data: Dataset, given: Given) -> Options:
    check_options(given)
    n_bins, cap = given["n_bins"], given["max_samples_per_bin"]
    method, compare = given.get("method", "brute"), given.get("compare", ())
    if isinstance(compare, str) or not isinstance(compare, Iterable):
        compare = () if compare is None else (compare,)
    for name in (compare := tuple(compare)):
        check_choice(name, "Each item of compare", COMPARISONS)
    custom, notes = _read_custom_values(given["custom_values"], data)
    seed = draw_seed(given["random_state"])
    return Options(
        n_bins,
        given["centering"] == "midpoint",
        compare,
        method,
        cap,
        seed,
        custom,
        notes,
    )


def _read_custom_values(
    custom_values: Any, data: Dataset
) -> tuple[dict[int, Array], tuple[str, ...]]:
    if custom_values is not None and not isinstance(custom_values, Mapping):
        raise TypeError("custom_values must be a dict of {column: edges or levels}.")
    custom, notes = {}, []
    for column, values in (custom_values or {}).items():
        feature = data.schema.find(column, "custom_values")
        if data.column(feature).levels is None:
            custom[feature] = grids.read_edges(
                values, data.column(feature), data.name(feature)
            )
        else:
            custom[feature], note = grids.read_level_order(values, data, feature)
            notes += [note] if note else []
    return custom, tuple(notes)


def plan_term(data: Dataset, term: Term, options: Options) -> Plan:
    rows = data.observed_rows(term.features)
    names = [data.name(feature) for feature in term.features]
    if rows is not None and not len(rows):
        note = (
            f"No row has a value for {' and '.join(map(repr, names))}, so the effect "
            "is zero."
        )
        return Plan(term, tuple(map(grids.empty_grid, term.features)), [note])
    n_rows = data.n_rows if rows is None else len(rows)
    automatic = MAIN_EFFECT_BINS if len(names) == 1 else pair_bins(n_rows)
    built = tuple(_grid(data, f, rows, options, automatic) for f in term.features)
    notes = [grid.note for grid in built if grid.note]
    for name, grid in zip(names, built, strict=True):
        if len(grid.points) == 1:
            where = "" if rows is None else " where it is observed"
            notes.append(f"{name!r} is constant{where}, so its effect is zero.")
    n_cells = prod(
        len(g.points) - (data.column(g.feature).levels is None) for g in built
    )
    if len(names) == 2 and n_cells > MAX_CELLS:
        raise ValueError(
            f"The pair {tuple(names)} has {n_cells:,} cells, and the limit is "
            f"{MAX_CELLS:,}. Lower n_bins, or give a coarser grid in custom_values."
        )
    return Plan(term, built, notes)


def _grid(
    data: Dataset, feature: int, rows: Array | None, options: Options, automatic: int
) -> Grid:
    custom = options.custom.get(feature)
    if data.column(feature).levels is not None:
        return grids.level_grid(data, feature, rows, custom)
    if custom is not None:
        return grids.custom_grid(data, feature, rows, custom)
    if isinstance(options.n_bins, str):
        return grids.numeric_grid(data, feature, rows, automatic, automatic=True)
    return grids.numeric_grid(data, feature, rows, options.n_bins, automatic=False)
