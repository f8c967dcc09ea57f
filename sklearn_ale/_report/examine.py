"""The first step of a report: computing all that needs the models or the rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from .._ale.call import ALECall, compute_effects
from .._ale.comparisons import as_outputs, refuse_dates
from .._ale.effects import Effects
from .._ale.plan import read_planner
from .._ale.view_choice import with_auto_views, with_related_views
from .._base.checks import check_count, collect_warnings, warn
from .._base.params import ALEParams, CommonParams, PDParams, Terms
from .._base.stats import Array, invert_link
from .._compare.function import compute_comparison, pair_models
from .._data.containers import take_rows
from .._data.dataset import Dataset, argument_keys
from .._data.row_sample import number_copies, sample_rows
from .._data.terms import Term, resolve_columns
from .._dependence.call import PDCall
from .._dependence.explainability import compute_explainability
from .._dependence.h_statistics import compute_h_statistics
from .._libraries import split_pipeline
from .._model.estimators import check_fitted, estimator_type
from .._model.predictor import BatchCaller, Predictor, computing
from .._pairs.function import strongest_pairs
from .._run.inputs import Inputs, bind_model, with_target
from .._subgroups.regions import RegionParams, compute_regions
from .._subgroups.segments import compute_segments
from .content import MIN_GAIN, MIN_SHARE, N_SHOWN, ReportContent, unexplained
from .measures import measure_features, measure_quality, with_step
from .metric import Scoring, check_takes_weights, score
from .sending import BECAUSE, error_text, pool_rare_values

_MIN_H_EVALUATIONS = 10_000  # a sample of 100 rows, below which the shares are noise
# The searches for interactions cost many times the curves, and find what is worth a
# place in a report on so many rows: 200 in a region of the smallest size.
_SEARCH_ROWS = 4000
AUTOMATIC_CAP = 200  # rows a bin, whose mean is then good to a few percent
_SHORTLIST = 15  # pairs that are computed, to find the few that a page has room for
_REGIONS = RegionParams(max_depth=2, min_gain=0.005, min_share=0.05)
# Trying every column on every other would cost the square of their number.
_SPLITTING_COLUMNS = 12
_PROBED_ROWS = 200  # which show that a model predicts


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
            with computing("the model's outputs"):  # so as to fail before any work
                rows = np.arange(min(data.n_rows, _PROBED_ROWS))
                _predictor(replace(bound, link=None).on_rows(rows))
            inputs[name] = bound
    if not inputs:
        return pool_rare_values(report, data)
    # An unknown target is the caller's mistake, and no failure of a model.
    inputs = {name: with_target(inputs[name], params.common.target) for name in inputs}
    if y is not None:  # and so are these
        for name in inputs:
            refuse_dates(y, models[name])
            check_takes_weights(models[name], data, y, params.scoring)
    terms = resolve_columns(features, data, "features")
    data, terms = _with_auto_views(report, inputs, terms, params)
    n_features = len(data.schema.features) - len(data.identifiers)
    report._n_left_out = max(n_features - len(terms), 0)
    report.views, calls = list(data.schema.views), {}
    for name, plain in inputs.items():
        with _examining(report, name):
            viewed = plain if plain.data is data else plain.with_data(data)
            calls[name], predictor = _add_effects(
                report, name, viewed, terms, y, params
            )
        if name in report.errors or np.isnan(report.effects[name].r2):
            continue  # a constant model has nothing to explain
        with _examining(report, name, "In the search for interactions: "):
            _add_searches(report, name, calls[name], predictor.baseline, params)
        with _examining(report, name):
            _add_measures(report, name, calls[name], predictor)
    if y is not None and params.scoring is None:
        kinds = {_usual_metric(call.inputs)[0] for call in calls.values()}
        report.scoring = " or ".join(sorted(kinds))
    _add_comparisons(report, {name: calls[name] for name in report._measures}, y)
    pool_rare_values(report, data)


def _predictor(inputs: Inputs) -> Predictor:
    return inputs.predictor(BatchCaller(inputs.model, inputs.data))


def _with_auto_views(
    report: ReportContent,
    inputs: dict[str, Inputs],
    terms: list[Term],
    params: ReportParams,
) -> tuple[Dataset, list[Term]]:
    """Return the table under the views that suit all models, and its terms."""
    first, plain = next(iter(inputs)), next(iter(inputs.values())).data
    models, keys = list(inputs.values()), [term.key for term in terms]
    data = plain
    with _examining(report, first), _attempt("views"):
        chosen = with_auto_views(models, params.common, params.ale, keys)
        data = with_related_views(chosen, params.ale)[0].data
    if data is plain:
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
    for text in messages:
        # Each analysis has its own words for a constant column.
        gist = "".join(text.partition(" is constant")[:2])
        if not any(gist in note for note in notes):
            notes.append(prefix + text)


def _add_effects(
    report: ReportContent,
    name: str,
    inputs: Inputs,
    terms: list[Term],
    y: Any,
    params: ReportParams,
) -> tuple[ALECall, Predictor]:
    """Store what is computed on all rows, and return its call and predictor."""
    if inputs.link == "softmax":  # one class's probability depends on every score
        is_one_class = inputs.output is not None and params.common.link == "auto"
        link, output = (None, inputs.output) if is_one_class else (inputs.link, None)
        inputs = replace(inputs, link=link, output=output)
    data, ale = inputs.data, params.ale
    if _is_boosted(inputs):  # its trees give all rows' effects for less than a sample's
        ale = replace(ale, max_samples_per_bin=None)
    call = ALECall(inputs, terms, read_planner(data, ale, inputs.seed, terms))
    components = inputs.components()  # first, so that they spare the predictions
    effects, predictor = compute_effects(call), _predictor(inputs)
    for column in effects.identifiers:
        warn(
            f"{column!r} is left out as an identifier: most rows are alone in their "
            "level."
        )
    budget = _budget(inputs, params.max_evaluations)
    scores = compute_explainability(PDCall(inputs, terms, budget))
    report.effects[name], report.explainabilities[name] = effects, scores
    if y is not None:
        _add_quality(report, name, inputs, predictor, y, params.scoring)
    if components is not None:
        report._additive_in[name] = replace(effects, link=components.link)._bare_scale
    return call, predictor


def _is_boosted(inputs: Inputs) -> bool:
    """Tell whether a model's trees can be read, and are no forest's many leaves."""
    is_forest = hasattr(split_pipeline(inputs.model)[1], "bootstrap")
    return not (is_forest or inputs.known.trees.why_not(inputs.response_method))


def _budget(inputs: Inputs, max_evaluations: int) -> PDParams:
    """Return what a sampled term may take: little, if only views need any sampling."""
    data, components = inputs.data, inputs.components(0)
    adds_up = components is not None and components.link == inputs.link
    has_views = any(map(data.is_viewed, range(len(data.schema.features))))
    if has_views and (adds_up or _is_boosted(inputs)):
        max_evaluations = min(max_evaluations, _MIN_H_EVALUATIONS)
    return PDParams(max_evaluations=max_evaluations)


def _add_searches(
    report: ReportContent,
    name: str,
    call: ALECall,
    response: Array,
    params: ReportParams,
) -> None:
    """Store the H statistics, the pairs and the regions, all of one sample of rows."""
    inputs, terms, ale = call.inputs, call.terms, call.planner.params
    if size := params.n_search_rows(inputs.data):
        rows, weights, _ = sample_rows(inputs.data, response, size, inputs.seed)
        inputs = inputs.on_rows(rows, weights)
        if name in report._additive_in:
            inputs.components()  # of these rows

    def ale_call(**changes: Any) -> ALECall:
        options = replace(ale, reference=None, **changes)
        planner = read_planner(inputs.data, options, inputs.seed, terms)
        return ALECall(inputs, terms, planner)

    # H statistics take every column, however few are reported on.
    budget = params.max_evaluations * len(terms) // len(inputs.data.schema.features)
    h_params = _budget(inputs, max(budget, _MIN_H_EVALUATIONS))
    with _attempt("H statistics"):
        h_call = PDCall(inputs, terms, h_params)
        report.h_statistics[name] = compute_h_statistics(h_call, [])
    if len(terms) > 1:
        cap = (ale if params.samples_searches else params.ale).max_samples_per_bin
        with _attempt("interactions"):
            report.interactions[name] = strongest_pairs(
                ale_call(n_bins="auto", max_samples_per_bin=cap),
                params.max_pairs,
                min_shortlist=_SHORTLIST,
            )
    splitting, statistics = None, report.h_statistics.get(name)
    if statistics is not None and len(terms) > _SPLITTING_COLUMNS:
        ranked = sorted(terms, key=lambda term: -statistics[term.key].h2)
        splitting = ranked[:_SPLITTING_COLUMNS]
    with _attempt("regions"):
        report.regions[name] = compute_regions(ale_call(), splitting, _REGIONS)


def _add_measures(
    report: ReportContent, name: str, call: ALECall, predictor: Predictor
) -> None:
    """Store a model's table of numbers, with the steps that findings may quote."""
    effects, left = report.effects[name], unexplained(report, name)
    features = {term.key: term.features[0] for term in call.terms}
    joint, regions = {}, {}
    if name not in report._additive_in:
        # H statistics mix rows that are unlike the real ones, and may overstate.
        statistics: Mapping[Any, Any] = report.h_statistics.get(name, {})
        joint = {term: min(found.h2, left) for term, found in statistics.items()}
        regions = {
            term: found
            for term, found in report.regions.get(name, {}).items()
            if min(found.gain, left) >= MIN_GAIN
        }
    measures = measure_features(effects, features, predictor, joint)
    split = sorted(regions, key=lambda term: -regions[term].gain)[:2]
    leading = [term for term in measures if measures[term].share >= MIN_SHARE]
    for term in dict.fromkeys([*leading[:N_SHOWN], *split]):
        with _attempt(f"size for {effects[term].name!r}"):
            measures[term] = with_step(
                measures[term],
                effects,
                term,
                features[term],
                predictor,
                regions.get(term),
                call.inputs.seed,
            )
    report._measures[name] = measures


def _usual_metric(inputs: Inputs) -> tuple[str, str, str]:
    """Return a model's default metric: its name, key in ``Quality``, and scorer."""
    is_classifier = estimator_type(inputs.model) == "classifier"
    if is_classifier or inputs.response_method == "predict_proba":
        return "AUC", "auc", "roc_auc"
    return "R²", "r2", "r2"


def _add_quality(
    report: ReportContent,
    name: str,
    inputs: Inputs,
    predictor: Predictor,
    y: Any,
    scoring: Scoring,
) -> None:
    """Store a model's score, its predictions against y, and its segments of errors."""
    effects, data = report.effects[name], inputs.data
    is_estimate = effects.response_method in ("predict", "predict_proba")
    known: dict[str, float] = {}
    if is_estimate and not effects._at_zero_offset:
        with _attempt("comparison with y"):
            y = take_rows(y, np.arange(data.n_rows))
            actual = as_outputs(y, predictor.response)
            expected = invert_link(predictor.baseline, effects.link)
            units = number_copies(data, argument_keys(y))
            quality = measure_quality(effects, actual, expected, data.weights, units)
            report._qualities[name], known = quality, quality.scores
            if not np.isnan(effects.r2):
                errors = (actual - expected)[quality.output]
                found = compute_segments(data, errors, inputs.seed)
                report.error_segments[name] = found
    _, key, scorer = _usual_metric(inputs)
    if scoring is None and key in known:
        report.scores[name] = known[key]
        return
    with _attempt("score"):
        X = data.table.take(np.arange(data.n_rows), {})
        weights = data.sample_weight
        report.scores[name] = score(inputs.model, X, y, scoring or scorer, weights)


def _add_comparisons(report: ReportContent, calls: dict[str, ALECall], y: Any) -> None:
    """Store each model's comparison with the first whose outputs are of its kind.

    Models may differ in their links, so they are compared in the response's own units.
    """

    @cache
    def without_link(name: str) -> tuple[Inputs, Effects]:
        inputs = replace(calls[name].inputs, link=None)
        if report.effects[name].link is None:
            return inputs, report.effects[name]
        with collect_warnings():  # which the model's own effects have given
            return inputs, compute_effects(replace(calls[name], inputs=inputs))

    firsts: dict[tuple[str, ...], str] = {}
    for new in calls:
        effects = replace(report.effects[new], link=None)
        old = firsts.setdefault((effects.scale, *map(str, effects.output_names)), new)
        if old == new:
            continue
        has_targets = {old, new} <= report._qualities.keys()
        with _examining(report, new), _attempt(f"comparison with {old!r}"):
            inputs, curves = zip(*map(without_link, (old, new)), strict=True)
            report.comparisons[old, new] = compute_comparison(
                pair_models(*inputs), *curves, y=y if has_targets else None
            )


@contextmanager
def _attempt(part: str) -> Iterator[None]:
    """Warn of the failure of a part without which the rest is still worth having."""
    try:
        yield
    except Exception as error:
        warn(f"It has no {part}{BECAUSE}{error_text(error)}")
