"""The first step of a report: computing all that needs the models or the rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from .._ale.call import ALECall, compute_effects
from .._ale.comparisons import refuse_dates
from .._ale.effects import Effects
from .._ale.plan import read_planner
from .._ale.view_choice import with_auto_views, with_related_views
from .._base.checks import collect_warnings, warn
from .._base.params import ALEParams, CommonParams, PDParams
from .._compare.pair import ModelPair
from .._data.dataset import Dataset
from .._data.row_sample import sample_rows
from .._data.terms import Term
from .._dependence.call import PDCall
from .._dependence.explainability import compute_explainability
from .._dependence.h_statistics import compute_h_statistics
from .._libraries import split_pipeline
from .._model.estimators import check_fitted, estimator_type
from .._pairs.function import strongest_pairs
from .._run.inputs import Inputs, bind_model, with_target
from .._subgroups.regions import RegionParams, compute_regions
from .._subgroups.segments import compute_segments
from .content import MIN_GAIN, ReportContent, kind_of_outputs, shown_terms, unexplained
from .measures import (
    Scoring,
    check_takes_weights,
    choose_move,
    measure_features,
    measure_quality,
    score,
    with_steps,
)
from .sending import error_text, make_fit_to_send

_MIN_H_EVALUATIONS = 10_000  # a sample of 100 rows, below which the shares are noise
# The searches for interactions cost many times the curves, and find what is worth a
# place in a report on so many rows: 200 in a region of the smallest size.
_SEARCH_ROWS = 4000
_SHORTLIST = 15  # pairs that are computed, to find the few that a page has room for
_REGIONS = RegionParams(max_depth=2, min_gain=0.005, min_share=0.05)
# Trying every column on every other would cost the square of their number.
_N_SPLITTING = 12
_PROBED_ROWS = 200  # which show that a model predicts


@dataclass
class Examiner:
    """Fills a report with the results of its models, on rows of positive weight."""

    report: ReportContent
    data: Dataset  # once they are chosen, under the views that suit all models
    y: Any
    scoring: Scoring
    max_pairs: int
    is_automatic: bool  # max_samples_per_bin is, so that the searches may sample
    ale: ALEParams
    common: CommonParams
    calls: dict[str, ALECall] = field(default_factory=dict)  # of each model's curves

    def run(self, models: Mapping[str, Any], terms: list[Term]) -> None:
        """Examine each model in turn, and then compare them."""
        report, bound = self.report, self._bind(models)
        if self.is_automatic and self.data.n_rows > 2 * _SEARCH_ROWS:
            report.n_search_rows = _SEARCH_ROWS
        terms = self._choose_views(bound, terms) if bound else terms
        for name, inputs in bound.items():
            with self._noting(name):
                self._add_effects(name, inputs, terms)
            if name in report.errors or np.isnan(report.effects[name].r2):
                continue  # a constant model has nothing to explain
            with self._noting(name, "In the search for interactions: "):
                self._add_searches(name)
            with self._noting(name):
                self._add_measures(name)
        if report.effects and self.y is not None and self.scoring is None:
            kinds = {_usual_metric(bound[name])[0] for name in report.effects}
            report.scoring = " or ".join(sorted(kinds))
        self._add_comparisons()
        make_fit_to_send(report, self.data)

    def _bind(self, models: Mapping[str, Any]) -> dict[str, Inputs]:
        """Return the inputs of the models that can predict a few rows."""
        data, bound = self.data, {}
        rows = np.arange(min(data.n_rows, _PROBED_ROWS))
        for name, model in models.items():
            with self._noting(name):
                check_fitted(model)
                inputs = bind_model(model, data, replace(self.common, target=None))
                replace(inputs, link=None).on_rows(rows).predictor()
            if name in self.report.errors:
                continue
            # What follows can fail only by the caller's mistake, not by the model's.
            bound[name] = with_target(inputs, self.common.target)
            if self.y is not None:
                refuse_dates(self.y, model)
                check_takes_weights(model, data, self.y, self.scoring)
        return bound

    def _choose_views(self, bound: dict[str, Inputs], terms: list[Term]) -> list[Term]:
        """Put the table under the views that suit all models, and return its terms."""
        models, keys = list(bound.values()), [term.key for term in terms]
        data = plain = self.data
        with self._noting(next(iter(bound))), self._attempt("views"):
            models = with_auto_views(models, self.common, self.ale, keys)
            data = self.data = with_related_views(models, self.ale)[0].data
        self.report.views = list(data.schema.views)
        # A feature keeps its key as the caller wrote it. Those that a view adds follow
        # the column that they come from.
        viewed: dict[int, Term] = {}
        for key, (feature,) in terms:
            old, owner = plain.schema.features[feature], data.schema.find(key)
            for i, new in enumerate(data.schema.features):
                if i not in viewed and (i == owner or new.positions == old.positions):
                    viewed[i] = Term(key if new.key == old.key else new.key, (i,))
        terms = [term for i, term in viewed.items() if not data.is_identifier(i)]
        n_features = len(data.schema.features) - len(data.identifiers)
        self.report._n_left_out = max(n_features - len(terms), 0)
        return terms

    def _add_effects(self, name: str, inputs: Inputs, terms: list[Term]) -> None:
        """Store what is computed on all rows."""
        report, ale = self.report, self.ale
        inputs = inputs if inputs.data is self.data else inputs.with_data(self.data)
        if inputs.link == "softmax" and inputs.output is not None:
            # One class's probability depends on every score, so one of the two must go.
            if self.common.link == "auto":
                inputs = replace(inputs, link=None)
            else:
                inputs = replace(inputs, output=None)
        if _is_boosted(inputs):  # its trees give all rows for less than a sample costs
            ale = replace(ale, max_samples_per_bin=None)
        self.calls[name] = _ale_call(inputs, terms, ale)
        components = inputs.components()  # first, so that they spare the predictions
        effects = compute_effects(self.calls[name])
        for column in effects.identifiers:
            why = "most rows are alone in their level"
            warn(f"{column!r} is left out as an identifier: {why}.")
        scores = compute_explainability(_pd_call(inputs, terms, report.max_evaluations))
        report.effects[name], report.explainabilities[name] = effects, scores
        if self.y is not None:
            self._add_quality(name, inputs)
        if components is not None:
            on_their_scale = replace(effects, link=components.link)
            report._additive_in[name] = on_their_scale._bare_scale

    def _add_quality(self, name: str, inputs: Inputs) -> None:
        """Store a model's score, its predictions against y, and where it errs."""
        report, data, known = self.report, inputs.data, {}
        effects, (_, key, scorer) = report.effects[name], _usual_metric(inputs)
        is_estimate = effects.response_method in ("predict", "predict_proba")
        if is_estimate and not effects._at_zero_offset:
            with self._attempt("comparison with y"):
                quality, errors = measure_quality(inputs.predictor(), self.y)
                report._qualities[name], known = quality, quality.scores
                if not np.isnan(effects.r2):
                    segments = compute_segments(data, errors, inputs.seed)
                    report.error_segments[name] = segments
        with self._attempt("score"):
            if self.scoring or (value := known.get(key)) is None:
                value = score(inputs.model, data, self.y, self.scoring or scorer)
            report.scores[name] = value

    def _add_searches(self, name: str) -> None:
        """Store the H statistics, the pairs and the regions, all of one sample."""
        report, call = self.report, self.calls[name]
        inputs, terms = call.inputs, call.terms
        ale = replace(call.planner.params, reference=None)
        if size := report.n_search_rows:
            response = inputs.predictor().baseline
            rows, weights, _ = sample_rows(inputs.data, response, size, inputs.seed)
            inputs = inputs.on_rows(rows, weights)
            if name in report._additive_in:
                inputs.components()  # of these rows
        # H statistics take every column, however few are reported on.
        budget = report.max_evaluations * len(terms) // len(inputs.data.schema.features)
        with self._attempt("H statistics"):
            h_call = _pd_call(inputs, terms, max(budget, _MIN_H_EVALUATIONS))
            report.h_statistics[name] = compute_h_statistics(h_call, [])
        if len(terms) > 1:
            cap = (ale if self.is_automatic else self.ale).max_samples_per_bin
            with self._attempt("interactions"):
                options = replace(ale, n_bins="auto", max_samples_per_bin=cap)
                pairs = _ale_call(inputs, terms, options)
                found = strongest_pairs(pairs, self.max_pairs, min_shortlist=_SHORTLIST)
                report.interactions[name] = found
        splitting, h = None, report.h_statistics.get(name)
        if h is not None and len(terms) > _N_SPLITTING:
            splitting = sorted(terms, key=lambda term: -h[term.key].h2)[:_N_SPLITTING]
        with self._attempt("regions"):
            call = _ale_call(inputs, terms, ale)
            report.regions[name] = compute_regions(call, splitting, _REGIONS)

    def _add_measures(self, name: str) -> None:
        """Store a model's table of numbers, with the steps that findings may quote."""
        report, call = self.report, self.calls[name]
        effects, left = report.effects[name], unexplained(report, name)
        statistics: Mapping[Any, Any] = report.h_statistics.get(name, {})
        regions: Mapping[Any, Any] = report.regions.get(name, {})
        if name in report._additive_in:
            statistics = regions = {}
        # H statistics mix rows that are unlike the real ones, and may overstate.
        joint = {key: min(found.h2, left) for key, found in statistics.items()}
        regions = {k: r for k, r in regions.items() if min(r.gain, left) >= MIN_GAIN}
        measures = measure_features(effects, call.terms, call.inputs, joint)
        split = sorted(regions, key=lambda key: -regions[key].gain)[:2]
        for term in [t for t in call.terms if t.key in shown_terms(measures) + split]:
            with self._attempt(f"size for {effects[term.key].name!r}"):
                own, regional = measures[term.key], regions.get(term.key)
                if move := choose_move(effects, term, own.output, self.data):
                    measures[term.key] = with_steps(own, move, call.inputs, regional)
        report._measures[name] = measures

    def _add_comparisons(self) -> None:
        """Store each model's comparison with the first whose outputs are of its kind.

        Their links may differ, so they are compared in the response's own units.
        """
        report, firsts = self.report, dict[tuple[str, ...], str]()

        @cache
        def without_link(name: str) -> tuple[Inputs, Effects]:
            inputs = replace(self.calls[name].inputs, link=None)
            if report.effects[name].link is None:
                return inputs, report.effects[name]
            with collect_warnings():  # which the model's own effects have given
                return inputs, compute_effects(replace(self.calls[name], inputs=inputs))

        for new in report._measures:
            old = firsts.setdefault(kind_of_outputs(report.effects[new]), new)
            if old == new:
                continue
            with self._noting(new), self._attempt(f"comparison with {old!r}"):
                models, curves = zip(*map(without_link, (old, new)), strict=True)
                y = self.y if {old, new} <= report._qualities.keys() else None
                pair, terms = ModelPair(models, y, None, None), self.calls[new].terms
                report.comparisons[old, new] = pair.compare(terms, *curves)

    @contextmanager
    def _noting(self, name: str, prefix: str = "") -> Iterator[None]:
        """Keep a block's new warnings as a model's notes, and any error as its own."""
        with collect_warnings() as messages:
            try:
                yield
            except Exception as error:
                self.report.errors[name] = error_text(error, self.data.table)
        notes = self.report.notes.setdefault(name, [])
        for text in messages:
            # Each analysis has its own words for a constant column.
            gist = "".join(text.partition(" is constant")[:2])
            if not any(gist in note for note in notes):
                notes.append(prefix + text)

    @contextmanager
    def _attempt(self, part: str) -> Iterator[None]:
        """Warn of the failure of a part without which the rest is worth having."""
        try:
            yield
        except Exception as error:
            warn(f"It has no {part}, because of {error_text(error, self.data.table)}")


def _is_boosted(inputs: Inputs) -> bool:
    """Tell whether a model's trees can be read, and are no forest's many leaves."""
    is_forest = hasattr(split_pipeline(inputs.model)[1], "bootstrap")
    return not (is_forest or inputs.known.trees.why_not(inputs.response_method))


def _ale_call(inputs: Inputs, terms: list[Term], params: ALEParams) -> ALECall:
    return ALECall(inputs, terms, read_planner(inputs.data, params, inputs.seed, terms))


def _pd_call(inputs: Inputs, terms: list[Term], max_evaluations: int) -> PDCall:
    """Return a call whose sampled terms take little, if only views need sampling."""
    data, components = inputs.data, inputs.components(0)
    adds_up = components is not None and components.link == inputs.link
    has_views = any(map(data.is_viewed, range(len(data.schema.features))))
    if has_views and (adds_up or _is_boosted(inputs)):
        max_evaluations = min(max_evaluations, _MIN_H_EVALUATIONS)
    return PDCall(inputs, terms, PDParams(max_evaluations=max_evaluations))


def _usual_metric(inputs: Inputs) -> tuple[str, str, str]:
    """Return a model's default metric: its name, key in ``Quality``, and scorer."""
    is_classifier = estimator_type(inputs.model) == "classifier"
    if is_classifier or inputs.response_method == "predict_proba":
        return "AUC", "auc", "roc_auc"
    return "R²", "r2", "r2"
