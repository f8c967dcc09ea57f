"""Refitting a model on halves of the rows, and computing its effects on the others."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._ale.call import ResponseSpread, assemble_effects, distinct_terms
from .._ale.effects import Effects
from .._ale.moved import summarise_terms
from .._ale.plan import TermPlan, read_planner
from .._ale.term import refuse_dates, term_effect
from .._ale.view_choice import (
    asks_model,
    possible_codes,
    structure_views,
    with_auto_views,
    with_related_views,
)
from .._base.checks import collect_warnings, draw_seed, warn
from .._base.params import ALEParams, CommonParams, Terms
from .._base.stats import Array, mean, pick
from .._data.column import Column
from .._data.containers import (
    read_groups,
    read_vector,
    take_like,
    take_rows,
    value_codes,
)
from .._data.dataset import Dataset, argument_keys, read_dataset
from .._data.devices import is_device_array, is_on_cpu
from .._data.row_sample import number_copies, shuffle_rows
from .._data.terms import Term, resolve_terms
from .._model.columns import may_declare, with_declared_levels
from .._model.estimators import estimator_type
from .._model.fitting import (
    Learner,
    check_refittable,
    check_splittable,
    make_learner,
    n_items,
    reads_time_order,
)
from .._model.predictor import check_ignores_index
from .._run.inputs import Inputs, bind_model
from .._run.start import Progress, start_run
from .._run.workers import Workers, held_device_arrays

# A column whose values could only all be fitted on by moving more than this share
# of the held-out units holds numbers or identifiers, which a model must cope with.
_MAX_MOVED = 0.5


@dataclass(frozen=True)
class Halves:
    """The way in which a table's rows are halved.

    Halves are made of *units*: single rows, or groups of rows that stay together. The
    draws go by the units' numbers alone, which must follow the rows' contents.
    """

    units: Array  # of each row, numbered from 0
    classes: Array | None  # of each row, likewise

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    def draw(self, rng: np.random.Generator) -> Array:
        """Return a random mask of the rows to fit on: (n_rows,).

        It holds half of the units of each class, and at least one row of every class.
        """
        order = rng.permutation(self.n_units)
        if self.classes is not None:
            order = order[np.argsort(self._commonest_classes()[order], kind="stable")]
        is_fitted = np.zeros(self.n_units, dtype=bool)
        is_fitted[order[rng.integers(2) :: 2]] = True
        flags = is_fitted[self.units]
        return flags if self.classes is None else self._cover(flags, self.classes, rng)

    def with_every_level(
        self, flags: Array, columns: Iterable[Column], rng: np.random.Generator
    ) -> Array:
        """Return the mask ``flags``, widened to hold each column's rare values."""
        limit = _MAX_MOVED * len(np.unique(self.units[~flags]))
        for codes in map(value_codes, columns):
            if np.count_nonzero(np.bincount(codes, flags) == 0) <= limit:
                flags = self._cover(flags, codes, rng)
        return flags

    def _cover(self, flags: Array, codes: Array, rng: np.random.Generator) -> Array:
        """Return ``flags``, with a random unit added for each code that it lacks."""
        for code in np.flatnonzero(np.bincount(codes, flags) == 0):
            if not flags[rows := np.flatnonzero(codes == code)].any():
                flags = flags | (self.units == rng.choice(np.sort(self.units[rows])))
        return flags

    def _commonest_classes(self) -> Array:
        """Return the commonest class in each unit: (n_units,)."""
        assert self.classes is not None
        if self.n_units == len(self.units):
            return self.classes[np.argsort(self.units)]
        table = sparse.coo_array((np.ones(len(self.units)), (self.units, self.classes)))
        return np.ravel(table.tocsr().argmax(axis=1))


MIN_UNITS = 4  # two to a half
_QUERY_ARGUMENTS = ("qid", "group_id")  # of XGBoost's and CatBoost's rankers

_FREQUENT = 10  # times the copies of a typical row


@dataclass(frozen=True)
class RefitCall:
    """The checked inputs of ``refit_effects``, which every refit shares.

    Grids, level orders and views come from all of the rows, so that the refits' curves
    can be averaged point by point.
    """

    learner: Learner
    data: Dataset
    plans: list[TermPlan]
    halves: Halves
    order: Array  # the rows' positions, as the learner gets them
    common: CommonParams  # less what is in `data` already
    seed: int
    all_features: bool

    @property
    def terms(self) -> list[Term]:
        return [plan.term for plan in self.plans]


class Refit(NamedTuple):
    """What is kept of one refit: its effects on the held-out rows, not its model."""

    effects: Effects
    mean_prediction: Array  # over the held-out rows, as are the next two
    # The centred response and each distinct term's effect, as a few rows that have the
    # same mean products: (n_outputs, 1 + n_terms, at most 1 + n_terms).
    condensed: Array
    spread: ResponseSpread
    warnings: list[str]


def prepare_refits(
    estimator: Any,
    X: Any,
    y: Any,
    features: Terms,
    groups: Any,
    fit_params: Any,
    params: ALEParams,
    common: CommonParams,
) -> RefitCall:
    """Return the checked call, with its grids. No refit has been made yet.

    Where a model must be asked for its levels or its views, one clone is fitted on all
    rows. Every refit then shares its answers.
    """
    check_refittable(estimator)
    data, seed = read_dataset(X, common), draw_seed(common.random_state)
    refuse_dates(y, estimator)
    if y is not None and n_items(y) != data.n_rows:
        raise ValueError(
            f"y has length {n_items(y) or 1}, but X has {data.n_rows} rows. The third "
            "argument is the targets, and the features come fourth."
        )
    everyone = np.arange(data.n_rows)
    units = everyone if groups is None else read_groups(groups, data.n_rows)
    given = common.sample_weight
    weights = given if is_device_array(given) else data.sample_weight
    # A fit that does arithmetic on its targets could not on a list.
    take = take_rows if isinstance(y, list | tuple) else take_like
    learner = make_learner(estimator, take(y, everyone), fit_params, weights, groups)
    check_splittable(learner, data.n_rows)
    if (rows := data.counted_rows) is not None:
        learner, data = learner.on_rows(rows, data.n_rows), data.subset(rows)
        units = np.unique(units[rows], return_inverse=True)[1]
    order = _fitting_order(learner, data, None if groups is None else units, seed)
    if groups is None:
        keys = np.zeros(data.n_rows) if y is None else argument_keys(learner.y)
        copies = number_copies(data, keys)
        units = _units(np.argsort(order), copies)
    halves = Halves(units, _read_classes(estimator, learner.y, data.n_rows))
    if halves.n_units < MIN_UNITS:
        raise ValueError(
            f"There are too few {'distinct rows' if groups is None else 'groups'} to "
            f"be halved: {halves.n_units}, where it takes at least {MIN_UNITS}. As "
            "groups, pass a label for each set of rows that is independent of the rest."
        )
    serial = CommonParams(
        target=common.target, response_method=common.response_method, link=common.link
    )
    if (
        may_declare(estimator, fit_params)
        or possible_codes(data)
        or (common.finds_views and asks_model(data))
    ):
        whole = _fit(learner, data, order, serial, seed, None)
        data = with_declared_levels([whole.model], data)
        models = [replace(whole.with_data(data), seed=seed)]
        models = with_auto_views(models, common, params, features)
        data = with_related_views(models, params)[0].data
    elif common.finds_views:
        data = data.with_views(structure_views(data, params, features))
    terms = resolve_terms(features, data, max_size=2)
    planner = read_planner(data, params, seed, terms)
    plans = [planner.plan(data, term, is_named=features is not None) for term in terms]
    for message in planner.warnings:
        warn(message)
    return RefitCall(
        learner, data, plans, halves, order, serial, seed, features is None
    )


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


def _units(places: Array, copies: Array | None) -> Array:
    """Return the number of each row's unit: its copies, or else its own ``places``.

    A row that is far commoner than the others, such as one of all zeros, is a frequent
    case and no copy. Were it kept together, half of the refits would never see it.
    """
    if copies is None:
        return places
    counts = np.bincount(copies)
    is_frequent = counts > max(_FREQUENT * np.median(counts), len(copies) / 100)
    units = np.where(is_frequent[copies], len(counts) + places, copies)
    return np.unique(units, return_inverse=True)[1]


def _read_classes(estimator: Any, y: Any, n_rows: int) -> Array | None:
    """Return each row's class as a code; None unless a classifier has one target."""
    if estimator_type(estimator) != "classifier" or y is None:
        return None
    labels = take_rows(y, np.arange(n_rows)).reshape(n_rows, -1)
    if labels.shape[1] > 1:
        return None
    return value_codes(read_vector(labels[:, 0], "y", n_rows))


def run_refits(
    call: RefitCall, n_refits: int, n_jobs: int | None, verbose: int
) -> list[Refit | Exception]:
    """Return the outcome of each refit, in order. A failure stops no other.

    A search may choose models that declare different links. Their curves have no mean,
    so they are then all computed again without one.
    """
    results = []
    # Processes would each copy what is on a device, and threads share its random state.
    held = held_device_arrays(call.learner)
    if call.data.source.is_on_device or not all(map(is_on_cpu, held)):
        n_jobs = 1
    with (
        Workers(n_jobs) as workers,
        Progress("Refits", [1] * n_refits, verbose) as progress,
    ):
        # With one worker, the model keeps all of its own threads.
        outcomes: Iterable[Any] = (_refit(call, i, None) for i in range(n_refits))
        if workers.count > 1:
            shared = workers.share(call)
            tasks = ((shared, i, workers.n_threads) for i in range(n_refits))
            outcomes = workers.map(_refit, tasks)
        for outcome in outcomes:
            results.append(outcome)
            progress.finish_job()
    if len({r.effects.link for r in results if isinstance(r, Refit)}) > 1:
        unlinked = replace(call, common=replace(call.common, link=None))
        return run_refits(unlinked, n_refits, n_jobs, verbose)
    return results


def _refit(call: RefitCall, index: int, n_threads: int | None) -> Refit | Exception:
    """Return the outcome of refit number ``index``.

    Its half and its seeds follow from that number, whichever worker it runs on.
    """
    rng = np.random.default_rng([call.seed, index])
    attempt = partial(_fit_and_explain, call, int(rng.integers(2**31)), n_threads)
    is_fitted = call.halves.draw(rng)
    try:
        return attempt(is_fitted)
    except Exception as error:
        failure = error.with_traceback(None)  # whose frames hold the model
    # Many encoders refuse a level that they were not fitted on. Only a model that
    # fails gets every level, since a level that is always there seems too certain.
    columns = map(call.data.column, range(len(call.data.schema.features)))
    covering = call.halves.with_every_level(is_fitted, columns, rng)
    if np.array_equal(covering, is_fitted):
        return failure
    try:
        refit = attempt(covering)
    except Exception:
        return failure
    refit.warnings.append(
        "The model fails on levels that it was not fitted on, so some refits were "
        "given a row or group of each rare level. Bands at or against those levels are "
        "too narrow: pool them, or let the encoder ignore unknown levels."
    )
    return refit


def _fit(
    learner: Learner,
    data: Dataset,
    rows: Array,
    common: CommonParams,
    seed: int,
    n_threads: int | None,
) -> Inputs:
    """Return a clone that is fitted on some rows, bound to the whole table.

    The rows keep their index labels, as in ``cross_validate``. So even pandas' default
    labels are out of place, and a model that aligns on them was fitted on wrong cells.
    """
    X = data.source.take_labelled(rows)
    model = learner.on_rows(rows, data.n_rows).fit(X, seed, n_threads)
    inputs = bind_model(model, data, common)
    check_ignores_index(model, inputs.response_method, data)
    return inputs


def _fit_and_explain(
    call: RefitCall, seed: int, n_threads: int | None, is_fitted: Array
) -> Refit:
    """Return a refit on the rows in the mask ``is_fitted``, explained on the others."""
    data, held_out = call.data, np.flatnonzero(~is_fitted)
    if not len(held_out):
        raise ValueError("No row is left to hold out, once every class is fitted on.")
    with collect_warnings() as warnings:  # which a worker process would lose
        rows = call.order[is_fitted[call.order]]
        inputs = _fit(call.learner, data, rows, call.common, seed, n_threads)
    plans = [replace(plan, held_out=~is_fitted) for plan in call.plans]
    with (
        collect_warnings() as later,
        start_run(inputs, call.terms, plans[0].params.method) as run,
    ):
        computed = summarise_terms(run, plans, partial(term_effect, keep_rows=True), "")
        warnings += run.take_warnings()
        effects = assemble_effects(run, call.terms, computed)
        run.take_warnings()  # doubts are for the mean of the refits to raise
    baseline, weights = run.predictor.baseline, pick(data.weights, held_out)
    at_rows = [computed[i].at_rows for i in distinct_terms(call.terms).values()]
    kept = [part[:, held_out] for part in (baseline, *at_rows) if part is not None]
    parts = np.stack(kept, axis=1)
    means = mean(parts, weights)
    parts -= means[..., None]
    shares = 1 / len(held_out) if weights is None else weights / weights.sum()
    condensed: Any = np.linalg.qr((parts * np.sqrt(shares)).swapaxes(1, 2), mode="r")
    spread = ResponseSpread.of(run.predictor)
    return Refit(
        effects, means[:, 0], condensed.swapaxes(1, 2), spread, warnings + later
    )
