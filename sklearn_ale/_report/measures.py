"""The numbers that findings quote, all in the response's own units."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from .._ale.effect import Effect, effect_at
from .._ale.effects import Effects
from .._base.stats import Array, Weights, invert_link, mean, pick, totals, variance
from .._data.column import Column, as_numbers, match_levels
from .._data.dataset import Dataset
from .._data.row_sample import shuffle_among
from .._model.predictor import Predictor
from .._subgroups.conditions import meet_rule
from .._subgroups.region_result import RegionalEffect
from .content import MIN_ROWS, Measure, Quality, Step

_MAX_MOVED = 2000  # rows of a step, whose mean is then good to a few percent
_MIN_REGION_ROWS = 20  # in a step, with fewer of which a region is not quoted
_MAX_LEVELS = 200  # the weightiest, among which a step is sought
_TAIL, _MANY_POINTS = 0.01, 5  # no step ends in such a tail, if so many points do not
_JUMP = 4  # times the contrast of the quartiles, from which another step is quoted
_TURN = 0.25  # of a step's contrast, from which one in the other direction is told
_LEAST = np.finfo(float).eps  # the probability at which the log loss is cut off


def measure_features(
    effects: Effects,
    features: Mapping[Hashable, int],
    predictor: Predictor,
    joint: Mapping[Hashable, float],
) -> dict[Hashable, Measure]:
    """Return each term's measure, without steps, the greatest share first.

    A curve is taken out of each row under the link, and what that does is measured in
    the response. So a steep curve counts for little where a probability is at 0 or 1.
    """
    data, baseline = predictor.data, predictor.baseline
    response, spreads = invert_link(baseline, effects.link), {}
    for term, effect in effects.items():
        curve = effect_at(effect, [data.column(features[term])])
        curve = curve - mean(curve, data.weights)[:, None]
        moved = response - invert_link(baseline - curve, effects.link)
        spreads[term] = variance(moved, data.weights)
        spreads[term][effect.importance <= effect.rounding] = 0
    return rank_features(spreads, variance(response, data.weights).sum(), joint)


def rank_features(
    spreads: Mapping[Hashable, Array], total: float, joint: Mapping[Hashable, float]
) -> dict[Hashable, Measure]:
    """Return measures from each term's variance by output, and its interactions' share.

    The shares add up to 1, even where related features offset each other.
    """
    parts = {t: spreads[t].sum() / total + joint.get(t, 0) for t in spreads}
    whole = sum(parts.values()) or 1
    return {
        term: Measure(
            int(spreads[term].argmax()),
            float(np.sqrt(spreads[term].max())),
            float(parts[term] / whole),
            float(joint.get(term, 0) / whole),
        )
        for term in sorted(parts, key=lambda term: -parts[term])
    }


def with_step(
    measure: Measure,
    effects: Effects,
    term: Hashable,
    feature: int,
    predictor: Predictor,
    regional: RegionalEffect | None,
    seed: int,
) -> Measure:
    """Return a measure with its feature's step, over all rows and in any regions.

    A curve adds up the small steps of different rows, so its rise is not what any row
    would gain. It only chooses the step. The size is the model's own answer, for the
    rows within the step, moved from its one end to the other.
    """
    data, column = predictor.data, predictor.data.column(feature)
    if (found := _choose_step(effects, term, measure.output, column, data)) is None:
        return measure
    ends, within, turns = found
    rows = np.flatnonzero(within)
    n_within, share = len(rows), float(mean(within * 1.0, data.weights))
    rows = rows[shuffle_among(data, rows, seed)[:_MAX_MOVED]]
    if column.has_value[ends[1]]:
        both = predictor.mix([feature], np.tile(rows, 2), np.repeat(ends, len(rows)))
    else:  # the rows keep their own kind of missing value
        filled = predictor.mix([feature], rows, np.full(len(rows), ends[0]))
        both = np.hstack([filled, predictor.baseline[:, rows]])
    before, after = np.split(invert_link(both, effects.link)[measure.output], 2)
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    start, end = (
        column.take(np.array([row])).labels()[0] if column.has_value[row] else None
        for row in ends
    )

    def average(taken: Array, region: int | None = None) -> Step:
        changes, own = (after - before)[taken], weights[taken] / weights[taken].sum()
        size = np.average(changes, weights=weights[taken])
        error = np.linalg.norm(own * (changes - size)) * (len(rows) < n_within)
        part = float(share * weights[taken].sum() / weights.sum())
        return Step(start, end, float(size), float(2 * error), part, turns, region)

    steps = []
    if regional is not None:
        for region, rule in enumerate(regional._conditions):
            taken = meet_rule(rule, regional._layout, data.source)[rows]
            if taken.sum() >= _MIN_REGION_ROWS:
                steps.append(average(taken, region))
    steps.sort(key=lambda step: step.size)
    return replace(
        measure,
        step=average(np.ones(len(rows), bool)),
        regional_steps=(steps[0], steps[-1]) if len(steps) > 1 else (),
    )


def _choose_step(
    effects: Effects, term: Hashable, output: int, column: Column, data: Dataset
) -> tuple[Array, Array, bool] | None:
    """Return a row at each end of a step, a mask of its rows, and if the curve turns.

    It is None if too few rows share the feature's values. The contrast of two points
    is the variance that lies between the rows at, or beyond, each of them. The step
    is that of the quartiles, unless another has a far greater contrast. Between
    levels it is the one of the greatest.
    """
    effect = effects[term]
    known = data.content_order[column.has_value[data.content_order]]
    if len(known) < MIN_ROWS:
        return None
    weights, values = pick(data.weights, known), column.numbers(known)
    points, donors, below, above = _points(effect, column, values, weights, output)
    if not len(points):
        return None
    donors, base = known[donors], effects.mean_prediction[:, None]
    curve = invert_link(base + effect.values[:, points], effects.link)[output]
    rises = curve - curve[:, None]  # starts × ends
    contrasts = np.triu(rises**2 / (1 / below[:, None] + 1 / above), 1)
    a, b = np.unravel_index(contrasts.argmax(), contrasts.shape)

    missing = column.missing
    if effect.missing_effect is not None and missing is not None:
        usual = (
            below.argmax() if column.levels is not None else abs(below - above).argmin()
        )
        absent = invert_link(base + effect.missing_effect[:, None], effects.link)
        share = mean(missing * 1.0, data.weights)
        contrast = share * (absent[output, 0] - curve[usual]) ** 2
        if missing.sum() >= MIN_ROWS and contrast > 2 * contrasts[a, b]:
            return np.array([donors[usual], missing.argmax()]), missing, False
    if len(points) < 2:
        return None
    if column.levels is not None:
        a, b = (a, b) if a < b else np.argsort(-below, kind="stable")[:2]
        ends = donors[[a, b] if below[a] >= below[b] else [b, a]]
        within = np.isin(column.values, column.values[ends]) & column.has_value
        return ends, within, False

    low, high = (
        (below >= 0.25).argmax(),
        len(above) - 1 - (above >= 0.25)[::-1].argmax(),
    )
    if low < high and contrasts[a, b] <= _JUMP * contrasts[low, high]:
        a, b = low, high
    if a == b:  # a flat curve, whose quartiles are the same
        a, b = 0, len(points) - 1
    assert effect.std_error is not None
    errors, own = effect.std_error[output, points], effect.values[output, points]
    is_clear = abs(own - own[:, None]) > 3 * (errors + errors[:, None])
    against = contrasts[is_clear & (rises * rises[a, b] < 0)].max(initial=0)
    ends, numbers = donors[[a, b]], column.numbers()
    within = (numbers[ends[0]] <= numbers) & (numbers <= numbers[ends[1]])
    return ends, within & column.has_value, bool(against > _TURN * contrasts[a, b])


def _points(
    effect: Effect, column: Column, values: Array, weights: Weights, output: int
) -> tuple[Array, Array, Array, Array]:
    """Return the grid positions that enough rows have or reach, and three arrays.

    For each position, those give a place in ``values`` that holds it, the share of the
    rows at or below it, and the share at or above. For a level both are its own share.
    """
    distinct, places, codes, counts = np.unique(values, True, True, True)
    mass = totals(codes, len(distinct), weights)
    mass, grid = mass / mass.sum(), effect.grid_values[0]
    if column.levels is not None:
        points = match_levels(column.levels[distinct], grid)
        at = np.flatnonzero((counts >= MIN_ROWS) & (points >= 0) & (points < len(grid)))
        weight = (
            mass[at]
            * (effect.values[output, points[at]] - effect.row_mean[output]) ** 2
        )
        at = at[np.argsort(-weight, kind="stable")[:_MAX_LEVELS]]
        return points[at], places[at], mass[at], mass[at]
    nearest = np.searchsorted(distinct, as_numbers(grid)).clip(max=len(distinct) - 1)
    at, points = np.unique(nearest, return_index=True)
    reach = np.minimum(np.cumsum(counts), np.cumsum(counts[::-1])[::-1])
    points, at = points[reach[at] >= MIN_ROWS], at[reach[at] >= MIN_ROWS]
    below, above = np.cumsum(mass), np.cumsum(mass[::-1])[::-1]
    is_common = np.minimum(below, above)[at] >= _TAIL
    if is_common.sum() >= _MANY_POINTS:  # but a rare flag has nothing but its tail
        points, at = points[is_common], at[is_common]
    return points, places[at], below[at], above[at]


def measure_quality(
    effects: Effects,
    actual: Array,
    expected: Array,
    weights: Weights,
    units: Array | None,
) -> Quality:
    """Return how predictions compare with targets, both (n_outputs, n_rows).

    ``units`` gives the copies of a row one number, if there are any.
    """
    output = int(variance(expected, weights).argmax())
    errors, spread = (actual - expected)[output], variance(actual, weights)
    noise = variance(errors, weights)
    if effects.response_method == "predict_proba":
        scores = _class_scores(actual, expected, weights)
        # Rows that happen to hold no event would look falsely precise.
        noise = max(noise, mean(expected * (1 - expected), weights)[output])
    else:
        error, trivial = mean((actual - expected) ** 2, weights).mean(), spread.mean()
        scores = {"r2": 1 - error / trivial if trivial else np.nan}
        scores |= {"error": np.sqrt(error), "trivial_error": np.sqrt(trivial)}
    # Copies err together, so they count as one row.
    units = np.arange(len(errors)) if units is None else units
    mass = np.bincount(units, weights)
    return Quality(
        {name: float(value) for name, value in scores.items()},
        output,
        float(np.sqrt(spread[output])),
        float(mean(actual, weights)[output]),
        float(mean(expected, weights)[output]),
        float(np.sqrt(noise * (mass @ mass)) / mass.sum()),
    )


def _class_scores(actual: Array, expected: Array, weights: Weights) -> dict[str, float]:
    """Return the mean AUC of each class against the rest, and two log losses."""
    are_exclusive = len(actual) > 1 and np.allclose(expected.sum(axis=0), 1, atol=1e-3)

    def log_loss(probabilities: Array) -> float:
        given = np.where(
            actual, probabilities, 1 if are_exclusive else 1 - probabilities
        )
        losses = mean(-np.log(given.clip(_LEAST)), weights)
        return float(losses.sum() if are_exclusive else losses.mean())

    areas = [
        roc_auc_score(flags, ranks, sample_weight=weights)
        for flags, ranks in zip(actual, expected, strict=True)
        if np.ptp(flags)
    ]
    return {
        "auc": float(np.mean(areas)) if areas else np.nan,
        "log_loss": log_loss(expected),
        "trivial_log_loss": log_loss(mean(actual, weights)[:, None]),
    }
