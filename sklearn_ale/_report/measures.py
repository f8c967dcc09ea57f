"""The numbers that a report quotes: sizes in the response's own units, and scores."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, wraps
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.utils import Tags, get_tags

from .._ale.comparisons import as_outputs
from .._ale.effect import Effect, effect_on
from .._ale.effects import Effects
from .._base.stats import Array, Weights, invert_link, mean, pick, totals, variance
from .._compare.pair import log_losses
from .._data.column import Column, as_numbers, match_levels
from .._data.dataset import Dataset, argument_keys
from .._data.devices import call_or_fetch, on_host
from .._data.row_sample import number_copies, shuffle_among
from .._data.terms import Term
from .._libraries.adapter import RESPONSE_METHODS
from .._model.estimators import estimator_type, evaluating
from .._model.predictor import Predictor
from .._model.response import call
from .._run.inputs import Inputs
from .._run.workers import held_device_arrays
from .._subgroups.conditions import meet_rule
from .._subgroups.region_result import RegionalEffect
from .content import MIN_ROWS, Change, Measure, Quality

_MAX_MOVED = 2000  # rows of a step, whose mean is then good to a few percent
_MIN_REGION_ROWS = 20  # in a step, with fewer of which a region is not quoted
_MAX_LEVELS = 200  # the weightiest, among which a step is sought
_TAIL, _MANY_POINTS = 0.01, 5  # no step ends in such a tail, if so many points do not
_JUMP = 4  # times the contrast of the quartiles, from which another step is quoted
_TURN = 0.25  # of a step's contrast, from which one in the other direction is told
_LEAST = np.finfo(float).eps  # the probability at which the log loss is cut off


def measure_features(
    effects: Effects, terms: list[Term], inputs: Inputs, joint: dict[Hashable, float]
) -> dict[Hashable, Measure]:
    """Return each term's measure, without steps, the greatest share first.

    A curve is taken out of each row under the link, and what that does is measured in
    the response. So a steep curve counts for little where a probability is at 0 or 1.
    """
    data, baseline = inputs.data, inputs.predictor().baseline
    response, spreads = invert_link(baseline, effects.link), {}
    for term in terms:
        effect = effects[term.key]
        curve = effect_on(data, term, effect) - effect.row_mean[:, None]
        moved = response - invert_link(baseline - curve, effects.link)
        is_real = effect.importance > effect.rounding
        spreads[term.key] = variance(moved, data.weights) * is_real
    return rank_features(spreads, variance(response, data.weights).sum(), joint)


def rank_features(
    spreads: Mapping[Hashable, Array], total: float, joint: Mapping[Hashable, float]
) -> dict[Hashable, Measure]:
    """Return measures from each term's variance by output, and its interactions' share.

    The shares add up to 1, even where related features offset each other.
    """
    parts = {t: spreads[t].sum() / total + joint.get(t, 0) for t in spreads}
    whole, measures = sum(parts.values()) or 1, {}
    for term in sorted(parts, key=lambda term: -parts[term]):
        output = int(spreads[term].argmax())
        share, together = float(parts[term] / whole), float(joint.get(term, 0) / whole)
        measures[term] = Measure(output, sqrt(spreads[term][output]), share, together)
    return measures


class Move(NamedTuple):
    """A step of one feature that rows take, before the model is asked about it."""

    feature: int
    ends: Array  # a row that holds its start, and one that holds its end
    within: Array  # the mask of the rows that lie within it
    turns: bool = False  # whether the curve goes the other way elsewhere


def choose_move(
    effects: Effects, term: Term, output: int, data: Dataset
) -> Move | None:
    """Return the step to quote of a curve; None if too few rows share its values.

    The contrast of two points is the variance that lies between the rows at, or beyond,
    each of them. The step is that of the quartiles, unless another has a far greater
    contrast. Between levels it is the one of the greatest.
    """
    effect, (feature,) = effects[term.key], term.features
    column = data.column(feature)
    points, donors, below, above = _points(effect, output, data, column)
    if not len(points):
        return None
    heights = effects.mean_prediction[:, None] + effect._values
    whole = invert_link(heights, effects.link)[output]  # a missing value's comes last
    curve = whole[points]
    rises = curve - curve[:, None]  # starts × ends
    contrasts = np.triu(rises**2 / (1 / below[:, None] + 1 / above), 1)
    a, b = np.unravel_index(contrasts.argmax(), contrasts.shape)

    is_level, missing = column.levels is not None, column.missing
    if effect.missing_effect is not None and missing is not None:
        usual = below.argmax() if is_level else abs(below - above).argmin()
        contrast = mean(missing * 1.0, data.weights) * (whole[-1] - curve[usual]) ** 2
        if missing.sum() >= MIN_ROWS and contrast > 2 * contrasts[a, b]:
            return Move(feature, np.array([donors[usual], missing.argmax()]), missing)
    if len(points) < 2:
        return None
    numbers = column.numbers()
    if is_level:
        a, b = (a, b) if a < b else np.argsort(-below, kind="stable")[:2]
        ends = donors[[a, b] if below[a] >= below[b] else [b, a]]
        return Move(feature, ends, np.isin(numbers, numbers[ends]) & column.has_value)

    low = np.argmax(below >= 0.25)
    high = len(above) - 1 - np.argmax(above[::-1] >= 0.25)
    if low < high and contrasts[a, b] <= _JUMP * contrasts[low, high]:
        a, b = low, high
    if a == b:  # a flat curve, whose quartiles are the same
        a, b = 0, len(points) - 1
    assert effect.std_error is not None
    errors, own = effect.std_error[output, points], effect.values[output, points]
    is_clear = abs(own - own[:, None]) > 3 * (errors + errors[:, None])
    against = contrasts[is_clear & (rises * rises[a, b] < 0)].max(initial=0)
    within = (numbers[donors[a]] <= numbers) & (numbers <= numbers[donors[b]])
    turns = bool(against > _TURN * contrasts[a, b])
    return Move(feature, donors[[a, b]], within & column.has_value, turns)


def _points(effect: Effect, output: int, data: Dataset, column: Column) -> list[Array]:
    """Return the grid positions that enough rows have or reach, and three arrays.

    For each position, those give a row that holds it, the share of the rows at or below
    it, and the share at or above. For a level both are its own share.
    """
    known = data.content_order[column.has_value[data.content_order]]
    if len(known) < MIN_ROWS:
        return [known[:0]] * 4
    distinct, first, codes, counts = np.unique(column.numbers(known), True, True, True)
    mass = totals(codes, len(distinct), pick(data.weights, known))
    mass, grid = mass / mass.sum(), effect.grid_values[0]
    if column.levels is not None:
        points = match_levels(column.levels[distinct], grid)
        at = np.flatnonzero((counts >= MIN_ROWS) & (points >= 0))
        heights = effect.values[output, points[at]] - effect.row_mean[output]
        at = at[np.argsort(-mass[at] * heights**2, kind="stable")[:_MAX_LEVELS]]
        return [points[at], known[first[at]], mass[at], mass[at]]
    nearest = np.searchsorted(distinct[:-1], as_numbers(grid))
    at, points = np.unique(nearest, return_index=True)
    below, above = np.cumsum(mass)[at], np.cumsum(mass[::-1])[::-1][at]
    reach = np.minimum(np.cumsum(counts), np.cumsum(counts[::-1])[::-1])[at]
    kept = (reach >= MIN_ROWS) & (np.minimum(below, above) >= _TAIL)
    if kept.sum() < _MANY_POINTS:  # as for a rare flag, which has nothing but its tail
        kept = reach >= MIN_ROWS
    return [points[kept], known[first[at[kept]]], below[kept], above[kept]]


def with_steps(
    measure: Measure, move: Move, inputs: Inputs, regional: RegionalEffect | None
) -> Measure:
    """Return a measure with the size of a move, in all rows and in any regions.

    A curve adds up the small steps of different rows, so its rise is not what any row
    would gain. It only chooses the step. The size is the model's own answer, for the
    rows within the step, moved from its one end to the other.
    """
    data, column, ends = inputs.data, inputs.data.column(move.feature), move.ends
    rows, share = np.flatnonzero(move.within), mean(move.within * 1.0, data.weights)
    is_sample = len(rows) > _MAX_MOVED
    rows = rows[shuffle_among(data, rows, inputs.seed)[:_MAX_MOVED]]
    # At a missing value, the rows keep their own kind of it.
    last = np.full(len(rows), ends[1]) if column.has_value[ends[1]] else rows
    donors = np.append(np.full(len(rows), ends[0]), last)
    both = inputs.predictor().mix([move.feature], np.tile(rows, 2), donors)
    before, after = np.split(invert_link(both, inputs.link)[measure.output], 2)
    weights = data.row_weights[rows]
    start, end = (
        column.take(np.array([row])).labels()[0] if column.has_value[row] else None
        for row in ends
    )

    def average(taken: Array | slice) -> Change:
        changes, own = (after - before)[taken], weights[taken] / weights[taken].sum()
        size = float(np.average(changes, weights=weights[taken]))
        error = float(np.linalg.norm(own * (changes - size))) * is_sample
        return Change(start, end, size, 2 * error)

    steps = {}
    if regional is not None:
        for region, rule in enumerate(regional._conditions):
            taken = meet_rule(rule, regional._layout, data.table)[rows]
            if taken.sum() >= _MIN_REGION_ROWS:
                steps[region] = average(taken)
    ranked = sorted(steps, key=lambda region: steps[region].size)
    extremes = {r: steps[r] for r in (ranked[0], ranked[-1])} if len(steps) > 1 else {}
    measure = replace(measure, step=average(slice(None)), regional_steps=extremes)
    return replace(measure, step_share=float(share), turns=move.turns)


def measure_quality(model: Predictor, y: Array) -> tuple[Quality, Array]:
    """Return how a model's predictions compare with the targets, and each row's error.

    An error is actual less expected, in the output that varies most.
    """
    weights, actual = model.data.weights, as_outputs(y, model.response)
    expected = invert_link(model.baseline, model.response.link)
    output = int(variance(expected, weights).argmax())
    errors, spread = (actual - expected)[output], variance(actual, weights)
    noise = variance(errors, weights)
    if model.response.method == "predict_proba":
        scores = _class_scores(actual, expected, weights)
        # Rows that happen to hold no event would look falsely precise.
        noise = max(noise, mean(expected * (1 - expected), weights)[output])
    else:
        error, trivial = mean((actual - expected) ** 2, weights).mean(), spread.mean()
        scores = {"r2": 1 - error / trivial if trivial else np.nan}
        scores |= {"error": np.sqrt(error), "trivial_error": np.sqrt(trivial)}
    # Copies err together, so they count as one row.
    units = number_copies(model.data, argument_keys(y))
    mass = np.bincount(np.arange(len(errors)) if units is None else units, weights)
    return Quality(
        scores={name: float(value) for name, value in scores.items()},
        output=output,
        deviation=float(np.sqrt(spread[output])),
        actual=float(mean(actual, weights)[output]),
        expected=float(mean(expected, weights)[output]),
        std_error=float(np.sqrt(noise * (mass @ mass)) / mass.sum()),
    ), errors


def _class_scores(actual: Array, expected: Array, weights: Weights) -> dict[str, Any]:
    """Return the mean AUC of each class against the rest, and two log losses."""
    are_exclusive = len(actual) > 1 and np.allclose(expected.sum(axis=0), 1, atol=1e-3)
    own, trivial = (
        mean(log_losses(actual, probabilities, are_exclusive, _LEAST), weights)
        for probabilities in (expected, mean(actual, weights)[:, None])
    )
    pairs = zip(actual, expected, strict=True)
    areas = [roc_auc_score(a, e, sample_weight=weights) for a, e in pairs if np.ptp(a)]
    auc = np.mean(areas) if areas else np.nan
    return {"auc": auc, "log_loss": own, "trivial_log_loss": trivial}


# A scorer's value, for models that are not scikit-learn's too.


Scoring = str | Callable[..., float] | None

_PROBED_ROWS = 16


def check_scoring(scoring: Scoring) -> None:
    """Raise unless ``scoring`` is a scorer's name, a callable or ``None``."""
    if isinstance(scoring, str):
        get_scorer(scoring)
    elif not (scoring is None or callable(scoring)):
        raise ValueError("scoring must be one scorer: a name, a callable or None.")


def check_takes_weights(model: Any, data: Dataset, y: Any, scoring: Scoring) -> None:
    """Raise if there are weights, and the scorer refuses them on a few rows."""
    if data.sample_weight is None or scoring is None:
        return
    rows = np.arange(min(data.n_rows, _PROBED_ROWS))
    try:
        score(model, data.subset(rows), y[rows], scoring)
    except Exception as error:  # any other is met again, on all rows
        if isinstance(error, TypeError) and "sample_weight" in str(error):
            raise ValueError(
                "The report has sample_weight, but its scorer takes none. Pass as "
                "scoring one that does, or leave out the weights."
            ) from error


def score(model: Any, data: Dataset, y: Array, scoring: Scoring) -> float:
    """Return a model's score, whether or not it declares what kind of model it is."""
    X = data.table.take(np.arange(data.n_rows), {})
    _check_classes(model, y)
    weights = {} if data.weights is None else {"sample_weight": data.sample_weight}
    scorer = partial(get_scorer(scoring), **weights)
    with evaluating(model):
        if estimator_type(model):
            is_on_device = any(True for _ in held_device_arrays((X, model)))
            return float(scorer(_OnHost(model) if is_on_device else model, X, y))
        # A booster, a statsmodels result or a function does not say what it predicts. A
        # metric for classes refuses a regressor, and then they may be probabilities.
        with suppress(AttributeError, TypeError, ValueError):
            return float(scorer(model, X, y))
        with suppress(AttributeError, ValueError):
            return float(scorer(_AsRegressor(model), X, y))
        return float(scorer(_AsClassifier(model, np.unique(y)), X, y))


def _check_classes(model: Any, y: Array) -> None:
    """Refuse recoded targets: a ranking metric would guess which class is which."""
    classes = on_host(getattr(model, "classes_", None))
    # CatBoost's regressor has an empty array of classes.
    has_classes = isinstance(classes, np.ndarray) and classes.size and y.ndim == 1
    if has_classes and (found := set(y.tolist())).isdisjoint(classes.tolist()):
        raise ValueError(
            f"y holds {sorted(map(str, found))[:5]}, but the model's classes are "
            f"{classes.tolist()}. Pass y as the model was fitted on it."
        )


@dataclass(eq=False)
class _OnHost:
    """Presents an estimator to a scorer, with its device arrays as NumPy arrays."""

    _model: Any

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        if name not in RESPONSE_METHODS:
            return on_host(found)
        return wraps(found)(lambda X: on_host(call_or_fetch(found, X)))

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._model)


@dataclass(eq=False)
class _AsRegressor(RegressorMixin, BaseEstimator):
    """Presents any model to a scorer, as a regressor."""

    model: Any

    def predict(self, X: Any) -> Array:
        values = call(self.model, "predict", X, np.shape(X)[0]).values
        return values[0] if len(values) == 1 else values.T


@dataclass(eq=False)
class _AsClassifier(ClassifierMixin, BaseEstimator):
    """Presents a model that predicts probabilities to a scorer, as a classifier."""

    model: Any
    classes_: Array

    def predict_proba(self, X: Any) -> Array:
        """Return the model's predictions as probabilities: (n_rows, n_classes).

        A single column is taken for the second of two classes.
        """
        if (values := _AsRegressor(self.model).predict(X)).ndim == 1:
            values = np.column_stack([1 - values, values])
        # Nothing but their positions ties such a model's columns to labels.
        are_positions = self.classes_.tolist() == list(range(values.shape[1]))
        if values.min() < 0 or values.max() > 1 or not are_positions:
            raise ValueError(
                "a metric for classes needs a model that predicts probabilities, and "
                "a y that holds each of their positions: 0, 1 and so on."
            )
        return values

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
