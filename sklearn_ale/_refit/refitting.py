"""Refitting a model on halves of the rows, and computing its effects on the others."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._ale.call import ResponseSpread, assemble_effects
from .._ale.effects import Effects
from .._ale.moved import summarise_terms
from .._ale.plan import read_planner
from .._ale.term import term_effect
from .._ale.view_choice import (
    asks_model,
    possible_codes,
    structure_views,
    with_auto_views,
    with_related_views,
)
from .._base import api
from .._base.checks import collect_warnings, draw_seed
from .._base.params import ALEParams, CommonParams
from .._base.stats import Array, mean, pick
from .._data.containers import read_groups, read_vector, take_rows, value_codes
from .._data.dataset import Dataset, argument_keys
from .._data.devices import is_on_cpu
from .._data.row_sample import number_copies, shuffle_rows
from .._data.terms import resolve_terms
from .._model.columns import may_declare, with_declared_levels
from .._model.estimators import estimator_type
from .._model.fitting import Learner, check_splittable, reads_time_order
from .._model.predictor import check_ignores_index
from .._run.inputs import Inputs, bind_model
from .._run.start import Progress, start_run
from .._run.workers import Workers, held_device_arrays

# A column whose values could only all be fitted on by moving more than this share
# of the held-out units holds numbers or identifiers, which a model must cope with.
_MAX_MOVED = 0.5
_MIN_UNITS = 4  # two to a half
_FREQUENT = 10  # times the copies of a typical row
_QUERY_ARGUMENTS = ("qid", "group_id")  # of XGBoost's and CatBoost's rankers


class Halves:
    """The way in which a table's rows are halved.

    Halves are made of *units*: single rows, or groups of rows that stay together. The
    draws go by the units' numbers alone, which must follow the rows' contents.
    ``units`` and ``classes`` have a number for each row, the latter from 0.
    """

    def __init__(self, units: Array, classes: Array) -> None:
        distinct, self.units = np.unique(units, return_inverse=True)
        self.classes, self.n_units = classes, len(distinct)
        table = np.zeros((self.n_units, classes.max() + 1), dtype=np.int32)
        np.add.at(table, (self.units, classes), 1)
        self.commonest_classes = table.argmax(axis=1)  # of each unit

    def draw(self, rng: np.random.Generator) -> Array:
        """Return a random mask of the rows to fit on: (n_rows,).

        It holds half of the units of each class, and at least one row of every class.
        """
        order = rng.permutation(self.n_units)
        order = order[np.argsort(self.commonest_classes[order], kind="stable")]
        is_fitted = np.isin(self.units, order[rng.integers(2) :: 2])
        return self._cover(is_fitted, self.classes, rng)

    def widen(self, flags: Array, data: Dataset, rng: np.random.Generator) -> Array:
        """Return the mask ``flags``, widened to hold each column's rare values."""
        limit = _MAX_MOVED * len(np.unique(self.units[~flags]))
        for feature in range(len(data.schema.features)):
            codes = value_codes(data.column(feature))
            if np.count_nonzero(np.bincount(codes, flags) == 0) <= limit:
                flags = self._cover(flags, codes, rng)
        return flags

    def _cover(self, flags: Array, codes: Array, rng: np.random.Generator) -> Array:
        """Return ``flags``, with a random unit added for each code that it lacks."""
        for code in np.flatnonzero(np.bincount(codes, flags) == 0):
            if not flags[rows := np.flatnonzero(codes == code)].any():
                flags = flags | (self.units == rng.choice(np.sort(self.units[rows])))
        return flags


class Refit(NamedTuple):
    """What is kept of one refit: its effects on the held-out rows, not its model."""

    effects: Effects
    mean_prediction: Array  # over the held-out rows, as is the next
    # The centred response and each term's effect, as a few rows that have the same mean
    # products: (n_outputs, 1 + n_terms, at most 1 + n_terms).
    condensed: Array
    spread: ResponseSpread
    warnings: list[str]


Outcome = Refit | Exception


class Refitter:
    """What all refits share: a learner, its rows of positive weight, and their halves.

    ``groups`` is the caller's argument.
    """

    def __init__(
        self, learner: Learner, data: Dataset, groups: Any, common: CommonParams
    ) -> None:
        check_splittable(learner, data.n_rows)
        units = None if groups is None else read_groups(groups, data.n_rows)
        if (rows := data.counted_rows) is not None:
            learner, data = learner.on_rows(rows, data.n_rows), data.subset(rows)
            units = pick(units, rows)
        self.learner, self.data = learner, data
        self.seed = draw_seed(common.random_state)
        self.order = _fitting_order(learner, data, units, self.seed)
        units = _units(data, learner.y, self.order) if units is None else units
        self.halves = Halves(units, _read_classes(learner, data.n_rows))
        if (n_units := self.halves.n_units) < _MIN_UNITS:
            raise ValueError(
                f"There are too few {'distinct rows' if groups is None else 'groups'} "
                f"to be halved: {n_units}, where it takes at least {_MIN_UNITS}. As "
                "groups, pass a label for each independent set of rows."
            )
        # A refit runs on one worker, and the table has been read.
        self.options = CommonParams(
            target=common.target,
            response_method=common.response_method,
            link=common.link,
        )

    def plan(
        self, features: api.Terms, params: ALEParams, common: CommonParams
    ) -> None:
        """Settle the views and grids on all rows, so that curves can be averaged.

        Where a model must be asked for its levels or its views, one clone is fitted on
        all rows. Every refit then shares its answers.
        """
        data, learner, estimator = self.data, self.learner, self.learner.estimator
        has_views = common.finds_views and asks_model(data)
        if has_views or may_declare(estimator, learner.params) or possible_codes(data):
            whole = replace(self._fit(self.order, self.seed, None), seed=self.seed)
            whole = whole.with_data(with_declared_levels([whole.model], data))
            models = with_auto_views([whole], common, params, features)
            data = with_related_views(models, params)[0].data
        elif common.finds_views:
            data = data.with_views(structure_views(data, params, features))
        self.data, self.terms = data, resolve_terms(features, data, max_size=2)
        planner = read_planner(data, params, self.seed, self.terms)
        is_named = features is not None
        self.plans = [planner.plan(data, t, is_named=is_named) for t in self.terms]

    def _fit(self, rows: Array, seed: int, n_threads: int | None) -> Inputs:
        """Return a clone that is fitted on some rows, bound to the whole table.

        The rows keep their index labels, as in ``cross_validate``. So even pandas'
        default labels are out of place, and a model that aligns on them is refused.
        """
        X = self.data.table.take_labelled(rows)
        model = self.learner.on_rows(rows, self.data.n_rows).fit(X, seed, n_threads)
        inputs = bind_model(model, self.data, self.options)
        check_ignores_index(model, inputs.response_method, self.data)
        return inputs

    def run(self, n_refits: int, n_jobs: int | None, verbose: int) -> list[Outcome]:
        """Return the outcome of each refit, in order. A failure stops no other.

        A search may choose models that declare different links. Their curves have no
        mean, so they are then all computed again without one.
        """
        # Processes would each copy a device's arrays, and threads share its seeds.
        held, results = held_device_arrays(self.learner), []
        if self.data.table.is_on_device or not all(map(is_on_cpu, held)):
            n_jobs = 1
        progress = Progress("Refits", [1] * n_refits, verbose)
        with progress, Workers(n_jobs) as workers:
            # With one worker, the model keeps all of its own threads.
            outcomes: Iterable[Any] = map(self._refit, range(n_refits))
            if workers.count > 1:
                shared = workers.share(self)
                jobs = ((shared, i, workers.n_threads) for i in range(n_refits))
                outcomes = workers.map(Refitter._refit, jobs)
            for outcome in outcomes:
                results.append(outcome)
                progress.finish_job()
        if len({r.effects.link for r in results if isinstance(r, Refit)}) > 1:
            self.options = replace(self.options, link=None)
            return self.run(n_refits, n_jobs, verbose)
        return results

    def _refit(self, index: int, n_threads: int | None = None) -> Outcome:
        """Return the outcome of refit number ``index``.

        Its half and its seeds follow from that number, whichever worker it runs on.
        """
        rng = np.random.default_rng([self.seed, index])
        seed, is_fitted = int(rng.integers(2**31)), self.halves.draw(rng)
        try:
            return self._explain(is_fitted, seed, n_threads)
        except Exception as error:
            failure = error.with_traceback(None)  # whose frames hold the model
        # Many encoders refuse a level that they were not fitted on. Only a model that
        # fails gets every level, since a level that is always there seems too certain.
        covering = self.halves.widen(is_fitted, self.data, rng)
        with suppress(Exception):
            if (covering != is_fitted).any():
                refit = self._explain(covering, seed, n_threads)
                refit.warnings.append(
                    "The model fails on levels that it was not fitted on, so some "
                    "refits were given a row or group of each rare level. Bands at or "
                    "against those levels are too narrow: pool them, or let the "
                    "encoder ignore unknown levels."
                )
                return refit
        return failure

    def _explain(self, is_fitted: Array, seed: int, n_threads: int | None) -> Refit:
        """Return a refit on the rows in a mask, explained on the others."""
        if not len(held_out := np.flatnonzero(~is_fitted)):
            raise ValueError("No row is left to hold out once each class is fitted on.")
        plans = [replace(plan, held_out=~is_fitted) for plan in self.plans]
        with collect_warnings() as warnings:  # which a worker process would lose
            inputs = self._fit(self.order[is_fitted[self.order]], seed, n_threads)
            with start_run(inputs, self.terms, plans[0].params.method) as run:
                summarise = partial(term_effect, keep_rows=True)
                computed = summarise_terms(run, plans, summarise, "")
                warnings += run.take_warnings()
                effects = assemble_effects(run, self.terms, computed)
                run.take_warnings()  # doubts are for the mean of the refits to raise
        at_rows: list[Any] = [run.predictor.baseline, *(c.at_rows for c in computed)]
        parts = np.stack([part[:, held_out] for part in at_rows], axis=1)
        weights = self.data.row_weights[held_out]
        means = mean(parts, weights)
        scaled = (parts - means[..., None]) * np.sqrt(weights / weights.sum())
        condensed = np.swapaxes(np.linalg.qr(scaled.swapaxes(1, 2), mode="r"), 1, 2)
        spread = ResponseSpread.of(run.predictor)
        return Refit(effects, means[:, 0], condensed, spread, warnings)


def _fitting_order(
    learner: Learner, data: Dataset, groups: Array | None, seed: int
) -> Array:
    """Return the rows' positions in the order that the learner gets them: (n_rows,).

    A forest's draws and a search's folds go by position, so the order must follow the
    rows' contents. It is random, lest copies of a row all fall in one fold. But rankers
    need their queries sorted, and to some learners the caller's order is that of time.
    """
    if reads_time_order(learner.estimator):
        return np.arange(data.n_rows)
    params = learner.row_params(data.n_rows)
    blocks = [] if groups is None else [groups]
    beside = [learner.y, *(params[name] for name in sorted(params))]
    keys = blocks + [argument_keys(values) for values in beside if values is not None]
    rows = shuffle_rows(data, seed, "fitting", keys)
    for name, values in params.items():
        if name.rpartition("__")[2] in _QUERY_ARGUMENTS:
            blocks.append(read_groups(values, data.n_rows))
    return rows[np.lexsort([block[rows] for block in blocks])] if blocks else rows


def _units(data: Dataset, y: Any, order: Array) -> Array:
    """Return the number of each row's unit: its copies, or else its place in ``order``.

    A row that is far commoner than the others, such as one of all zeros, is a frequent
    case and no copy. Were it kept together, half of the refits would never see it.
    """
    keys = np.zeros(data.n_rows) if y is None else argument_keys(y)
    places, copies = np.argsort(order), number_copies(data, keys)
    if copies is None:
        return places
    counts = np.bincount(copies)
    is_frequent = counts > max(_FREQUENT * np.median(counts), len(copies) / 100)
    return np.where(is_frequent[copies], len(counts) + places, copies)


def _read_classes(learner: Learner, n_rows: int) -> Array:
    """Return each row's class as a code; all 0 unless a classifier has one target."""
    if estimator_type(learner.estimator) == "classifier" and learner.y is not None:
        labels = take_rows(learner.y, np.arange(n_rows)).ravel()
        if len(labels) == n_rows:
            return value_codes(read_vector(labels, "y", n_rows))
    return np.zeros(n_rows, dtype=np.intp)
