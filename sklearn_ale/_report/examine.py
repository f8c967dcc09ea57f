"""Computing one model's part of a report."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from .._core.stats import Array
from .._data.dataset import Dataset
from .._effects.call import compute_effects, prepare_ale
from .._explainability import pd_explainability
from .._h_statistics import h_statistics
from .._interactions import rank_interactions
from .._libraries import split_pipeline
from .._options import check_count, draw_seed, warn
from .._params import ALEParams, CommonParams
from .._regions import find_regions
from .._results.effects import Effects
from .._results.explainabilities import Explainabilities
from .._results.h_statistics import HStatistics
from .._results.regions import RegionalEffects
from .content import ReportContent
from .scales import with_and_without_link
from .scoring import Scoring, check_scoring, score

_T = TypeVar("_T")

_MIN_H_EVALUATIONS = 10_000  # a sample of 100 rows, below which the bars are noise
# The searches for interactions cost many times the curves, and find what is worth a
# place in a report on so many rows: 200 in a region of the smallest size.
_SEARCH_ROWS = 4000
AUTOMATIC_CAP = 200  # rows a bin, whose mean is then good to a few percent


@dataclass(frozen=True, kw_only=True)
class ReportParams:
    """What a report computes for each model, and within which budgets."""

    scoring: Scoring
    max_pairs: int
    max_evaluations: int
    samples_searches: bool  # whether a large table's interactions come from a sample
    ale: ALEParams
    common: CommonParams

    def __post_init__(self) -> None:
        check_count(self.max_pairs, "max_pairs")
        check_count(self.max_evaluations, "max_evaluations")
        check_scoring(self.scoring)


class Examination:
    """The rows and options on which every model is examined."""

    def __init__(
        self, X: Any, y: Any, data: Dataset, features: list[Any], params: ReportParams
    ) -> None:
        self.X, self.y, self.features, self.params = X, y, features, params
        # H statistics take every column, however few are reported on.
        budget = params.max_evaluations * len(features) // len(data.schema.features)
        self.h_evaluations = max(budget, _MIN_H_EVALUATIONS)
        self.search_X, self.search_common, self.n_search_rows = X, params.common, None
        if (rows := _draw_search_rows(data, params)) is not None:
            weights = None if data.sample_weight is None else data.sample_weight[rows]
            self.search_X, self.n_search_rows = data.table.take(rows, {}), len(rows)
            self.search_common = replace(params.common, sample_weight=weights)

    def add_model(self, report: ReportContent, name: str, model: Any) -> None:
        """Store a model's results and warnings, or the reason that it failed."""
        notes = report.notes[name] = []
        with _noting(notes):
            try:
                self._add_effects(report, name, model)
            except Exception as error:
                report.errors[name] = f"{type(error).__name__}: {error}"
                return
            if self.y is not None:
                scoring, weights = self.params.scoring, self.params.common.sample_weight
                _attempt(
                    "score",
                    report.scores,
                    name,
                    lambda: score(model, self.X, self.y, scoring, weights),
                )
        size = self.n_search_rows
        with _noting(notes, f"In the sample of {size:,} rows: " if size else ""):
            self._add_searches(report, name, model)

    def _add_effects(self, report: ReportContent, name: str, model: Any) -> None:
        params, common = self.params, self.params.common
        shown = pd_explainability(
            model,
            self.X,
            self.features,
            max_evaluations=params.max_evaluations,
            **vars(common),
        )
        ale = replace(params.ale, max_samples_per_bin=self._cap(model, shown))
        call = prepare_ale(model, self.X, self.features, ale, common)
        if common.link == "auto":
            effects, drawn = with_and_without_link(call)
        else:
            effects = drawn = compute_effects(call)
        report.effects[name], report.response_effects[name] = effects, drawn
        report.explainabilities[name] = shown

    def _cap(self, model: Any, shown: Explainabilities) -> int | None:
        """Lift the cap on predicted rows for boosted trees, which are read instead.

        A forest has so many leaves that capped predictions cost less.
        """
        is_read = all(result.method == "tree" for result in shown.values())
        is_forest = hasattr(split_pipeline(model)[1], "bootstrap")
        return (
            None if is_read and not is_forest else self.params.ale.max_samples_per_bin
        )

    def _add_searches(self, report: ReportContent, name: str, model: Any) -> None:
        X, features, common = self.search_X, self.features, vars(self.search_common)
        ale, cap = self.params.ale, self._cap(model, report.explainabilities[name])
        pair_cap = cap if self.params.samples_searches else ale.max_samples_per_bin

        def pairs() -> Effects:
            return rank_interactions(
                model,
                X,
                candidates=features,
                max_pairs=self.params.max_pairs,
                window=ale.window,
                max_samples_per_bin=pair_cap,
                **common,
            )

        def shares() -> HStatistics:
            return h_statistics(
                model,
                X,
                features,
                pairs=None,
                max_evaluations=self.h_evaluations,
                **common,
            )

        def regions() -> RegionalEffects:
            return find_regions(
                model,
                X,
                features,
                n_bins=ale.n_bins,
                window=ale.window,
                max_samples_per_bin=cap,
                **common,
            )

        if len(features) > 1:
            _attempt("interactions", report.interactions, name, pairs)
        if not np.isnan(report.effects[name].r2):
            _attempt("H statistics", report.h_statistics, name, shares)
            _attempt("regions", report.regions, name, regions)


def _draw_search_rows(data: Dataset, params: ReportParams) -> Array | None:
    rows = np.arange(data.n_rows) if data.counted_rows is None else data.counted_rows
    if not params.samples_searches or len(rows) <= 2 * _SEARCH_ROWS:  # little to save
        return None
    rng = np.random.default_rng(draw_seed(params.common.random_state))
    return np.sort(rng.choice(rows, _SEARCH_ROWS, replace=False))


def _attempt(
    part: str, store: dict[str, _T], name: str, compute: Callable[[], _T]
) -> None:
    """Store a part without which a model's effects are still worth having."""
    try:
        store[name] = compute()
    except Exception as error:
        warn(f"It has no {part}, because of {type(error).__name__}: {error}")


@contextmanager
def _noting(notes: list[str], prefix: str = "") -> Iterator[None]:
    """Turn the warnings that are new into notes."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    messages = dict.fromkeys(str(warning.message) for warning in caught)
    notes += [prefix + message for message in messages if message not in notes]
