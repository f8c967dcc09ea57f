"""Computing a report's results: every part of a model from one prepared model."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from .._ale.call import ALECall
from .._ale.plan import read_planner
from .._ale.term import as_outputs, refuse_dates
from .._ale.view_choice import with_auto_views, with_related_views
from .._base.checks import check_count, collect_warnings, warn
from .._base.params import ALEParams, CommonParams, PDParams, Terms
from .._base.stats import Array, invert_link, variance
from .._compare.function import compute_comparison, pair_models
from .._data.containers import take_rows
from .._data.dataset import Dataset, argument_keys
from .._data.row_sample import number_copies, sample_rows
from .._data.terms import Term, resolve_columns
from .._dependence.explainability import PDCall, compute_explainability
from .._dependence.h_statistics import compute_h_statistics
from .._libraries import split_pipeline
from .._model.estimators import check_fitted
from .._model.predictor import Predictor
from .._pairs.function import strongest_pairs
from .._run.inputs import Inputs, bind_model, with_target
from .._subgroups.regions import RegionParams, compute_regions
from .._subgroups.segments import compute_segments
from .content import SEARCH_NOTE, ReportContent, models_by_scale, varying_models
from .metric import Metric, check_takes_weights, score
from .residuals import Residuals
from .scales import Scales, adds_up, check_predicts, effects_on_both, read_scales
from .sending import BECAUSE, error_text, pool_rare_values
from .shares import feature_shares, leading_terms

_T = TypeVar("_T")
_Key = TypeVar("_Key")

_MIN_H_EVALUATIONS = 10_000  # a sample of 100 rows, below which the shares are noise
# The searches for interactions cost many times the curves, and find what is worth a
# place in a report on so many rows: 200 in a region of the smallest size.
_SEARCH_ROWS = 4000
AUTOMATIC_CAP = 200  # rows a bin, whose mean is then good to a few percent
_SHORTLIST = 15  # pairs that are computed, to find the few that a page has room for
_REGIONS = RegionParams(max_depth=2, min_gain=0.005, min_share=0.05)
# Trying every column on every other would cost the square of their number.
_SPLITTING_COLUMNS = 12


@dataclass(frozen=True, kw_only=True)
class ReportParams:
    """What a report computes for each model, and within which budgets."""

    metric: Metric
    max_pairs: int
    max_evaluations: int
    samples_searches: bool  # whether a large table's interactions come from a sample
    ale: ALEParams
    common: CommonParams

    def __post_init__(self) -> None:
        check_count(self.max_pairs, "max_pairs")
        check_count(self.max_evaluations, "max_evaluations")

    def n_search_rows(self, data: Dataset) -> int | None:
        """Return the size of the searches' sample; ``None`` if it would save little."""
        is_large = data.n_rows > 2 * _SEARCH_ROWS
        return _SEARCH_ROWS if self.samples_searches and is_large else None


def examine(
    report: ReportContent,
    models: Mapping[str, Any],
    data: Dataset,
    y: Any,
    features: Terms,
    params: ReportParams,
) -> None:
    """Fill a report with the results of all models, on rows of positive weight."""
    inputs = {}
    for name, model in models.items():
        with _examining(report, name):
            check_fitted(model)
            bound = bind_model(model, data, replace(params.common, target=None))
            check_predicts(bound)
            inputs[name] = bound
    if not inputs:
        return pool_rare_values(report, data)
    # An unknown target is the caller's mistake, and no failure of a model.
    inputs = {name: with_target(inputs[name], params.common.target) for name in inputs}
    if y is not None:  # and so are these
        for name in inputs:
            refuse_dates(y, models[name])
            check_takes_weights(models[name], data, y, params.metric.scoring)
    terms = resolve_columns(features, data, "features")
    data, terms = _with_auto_views(report, inputs, terms, params)
    report.views, drawn = list(data.schema.views), {}
    for name, plain in inputs.items():
        with _examining(report, name):
            scales = read_scales(
                plain if plain.data is data else plain.with_data(data),
                is_automatic=params.common.link == "auto",
            )
            call, predictor = _add_effects(report, name, scales, terms, params)
        if name in report.errors:
            continue
        drawn[name] = scales.drawn
        with _examining(report, name, SEARCH_NOTE):
            _add_searches(report, name, call, predictor.baseline, params)
        if y is not None:
            with _examining(report, name):
                _add_score(report, name, models[name], data, y, params.metric)
                if name in varying_models(report):
                    _add_errors(report, name, scales.drawn, terms, predictor, y)
    for old, *others in models_by_scale(report):
        for new in others:
            with _examining(report, new):
                _add_comparison(report, (old, new), drawn, y)
    pool_rare_values(report, data)


def _with_auto_views(
    report: ReportContent,
    inputs: dict[str, Inputs],
    terms: list[Term],
    params: ReportParams,
) -> tuple[Dataset, list[Term]]:
    """Return the table under the views that suit all models, and its terms."""
    first, plain = next(iter(inputs)), next(iter(inputs.values())).data
    models, keys = list(inputs.values()), [term.key for term in terms]
    found: dict[str, Dataset] = {}

    def choose() -> Dataset:
        viewed = with_auto_views(models, params.common, params.ale, keys)
        return with_related_views(viewed, params.ale)[0].data

    with _examining(report, first):
        _attempt("views", found, first, choose)
    if (data := found.get(first, plain)) is plain:
        return plain, terms
    # A feature keeps its key as the caller wrote it. Those that a view adds follow
    # the column that they come from.
    viewed: dict[int, Term] = {}
    for term in terms:
        old = plain.schema.features[term.features[0]]
        for i, new in enumerate(data.schema.features):
            if i == data.schema.find(term.key) or new.positions == old.positions:
                viewed.setdefault(
                    i, Term(term.key if new.key == old.key else new.key, (i,))
                )
    return data, [term for i, term in viewed.items() if not data.is_identifier(i)]


@contextmanager
def _examining(report: ReportContent, name: str, prefix: str = "") -> Iterator[None]:
    """Keep a block's new warnings as a model's notes, and an exception as its error."""
    with collect_warnings() as messages:
        try:
            yield
        except Exception as error:
            report.errors[name] = error_text(error)
    notes = report.notes.setdefault(name, [])
    notes += [prefix + text for text in dict.fromkeys(messages) if text not in notes]


def _add_effects(
    report: ReportContent,
    name: str,
    scales: Scales,
    terms: list[Term],
    params: ReportParams,
) -> tuple[ALECall, Predictor]:
    """Store what is computed on all rows: the main effects and the explainabilities.

    Return the call on the measured scale, and the predictor of the drawn response.
    """
    inputs, ale = scales.measured, params.ale
    if _is_boosted(inputs):  # its trees give all rows' effects for less than a sample's
        ale = replace(ale, max_samples_per_bin=None)
    call = ALECall(inputs, terms, read_planner(inputs.data, ale, inputs.seed, terms))
    effects, drawn, predictor = effects_on_both(call, scales)
    report.notes.setdefault(name, []).extend(
        f"{column!r} is left out as an identifier: most rows are alone in their level."
        for column in effects.identifiers
    )
    budget = PDParams(max_evaluations=params.max_evaluations)
    report.explainabilities[name] = compute_explainability(
        PDCall(inputs, terms, budget)
    )
    report.effects[name], report.response_effects[name] = effects, drawn
    report._variances[name] = variance(predictor.baseline, inputs.data.weights)
    if adds_up(inputs):
        report._additive_in[name] = effects._bare_scale
    return call, predictor


def _is_boosted(inputs: Inputs) -> bool:
    """Tell whether a model's trees can be read, and are no forest's many leaves."""
    is_forest = hasattr(split_pipeline(inputs.model)[1], "bootstrap")
    return not (is_forest or inputs.known.trees.why_not(inputs.response_method))


def _add_searches(
    report: ReportContent,
    name: str,
    call: ALECall,
    response: Array,
    params: ReportParams,
) -> None:
    """Store the H statistics, the pairs and the regions: of a sample, if it is due."""
    inputs, terms, ale = call.inputs, call.terms, call.planner.params
    if size := params.n_search_rows(inputs.data):
        rows, weights, _ = sample_rows(inputs.data, response, size, inputs.seed)
        inputs = inputs.on_rows(rows, weights)
    # H statistics take every column, however few are reported on.
    budget = params.max_evaluations * len(terms) // len(inputs.data.schema.features)
    h_call = PDCall(
        inputs, terms, PDParams(max_evaluations=max(budget, _MIN_H_EVALUATIONS))
    )

    def ale_call(**changes: Any) -> ALECall:
        options = replace(ale, reference=None, **changes)
        return ALECall(
            inputs, terms, read_planner(inputs.data, options, inputs.seed, terms)
        )

    cap = (ale if params.samples_searches else params.ale).max_samples_per_bin
    if len(terms) > 1:
        pair_call = ale_call(n_bins="auto", max_samples_per_bin=cap)
        _attempt(
            "interactions",
            report.interactions,
            name,
            lambda: strongest_pairs(
                pair_call, params.max_pairs, min_shortlist=_SHORTLIST
            ),
        )
    if name in varying_models(report):
        _attempt(
            "H statistics",
            report.h_statistics,
            name,
            lambda: compute_h_statistics(h_call, []),
        )
        splitting = _splitting_columns(report, name, terms)
        _attempt(
            "regions",
            report.regions,
            name,
            lambda: compute_regions(ale_call(), splitting, _REGIONS),
        )


def _splitting_columns(
    report: ReportContent, name: str, terms: list[Term]
) -> list[Term] | None:
    """Return the terms that interact most, if there are many; ``None`` for all."""
    if len(terms) <= _SPLITTING_COLUMNS or name not in report.h_statistics:
        return None
    statistics = report.h_statistics[name]
    return sorted(terms, key=lambda term: -statistics[term.key].h2)[:_SPLITTING_COLUMNS]


def _add_score(
    report: ReportContent, name: str, model: Any, data: Dataset, y: Any, metric: Metric
) -> None:
    """Store a model's score, or a note of why it has none."""
    X = data.table.take(np.arange(data.n_rows), {})
    _attempt(
        "score",
        report.scores,
        name,
        lambda: score(model, X, y, metric.scoring, data.sample_weight),
    )


def _add_errors(
    report: ReportContent,
    name: str,
    drawn: Inputs,
    terms: list[Term],
    predictor: Predictor,
    y: Any,
) -> None:
    """Store actual against expected, and the segments in which the two differ."""
    effects, data = report.response_effects[name], drawn.data
    if (
        effects.response_method not in ("predict", "predict_proba")
        or effects._at_zero_offset
    ):
        return  # it is no estimate of y
    try:
        y = take_rows(y, np.arange(drawn.data.n_rows))
        targets = as_outputs(y, predictor.response)
    except (ValueError, TypeError, IndexError) as error:
        if name in report.scores:  # or else the score's own note has said why
            warn(f"Its predictions were not compared with y: {error}")
        return
    residuals = Residuals(
        targets,
        invert_link(predictor.baseline, effects.link),
        data.weights,
        are_flags=effects.response_method == "predict_proba",
        units=number_copies(data, argument_keys(y)),
    )
    leading = leading_terms(feature_shares(report, name))
    features = {term.key: term.features[0] for term in terms}
    report._fits[name] = residuals.fit(
        {key: data.column(features[key]) for key in leading}
    )
    _attempt(
        "segments of errors",
        report.error_segments,
        name,
        lambda: compute_segments(data, residuals.values, drawn.seed),
    )


def _add_comparison(
    report: ReportContent, names: tuple[str, str], drawn: dict[str, Inputs], y: Any
) -> None:
    """Store the comparison of an old and a new model, from the curves at hand."""
    old, new = (report.response_effects[name] for name in names)
    has_targets = all(name in report._fits for name in names)
    y = y if has_targets else None
    _attempt(
        f"comparison with {names[0]!r}",
        report.comparisons,
        names,
        lambda: compute_comparison(
            pair_models(*(drawn[name] for name in names)), old, new, y=y
        ),
    )


def _attempt(
    part: str, store: dict[_Key, _T], name: _Key, compute: Callable[[], _T]
) -> None:
    """Store a part without which a model's effects are still worth having."""
    try:
        store[name] = compute()
    except Exception as error:
        warn(f"It has no {part}{BECAUSE}{error_text(error)}")
