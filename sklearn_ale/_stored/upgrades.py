"""The upgrade of what an earlier release stored, one step for each change.

A pickle holds an object's attributes, its *state*, with the number of the format that
wrote it. An old state lacks any newer field, and so reads that field's default from the
class. Where that is not enough, add a line to ``_STEPS``.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._ale.collection import EffectsCollection
from .._ale.effect import EffectAxis
from .._ale.effects import Effects
from .._ale.mean_response import MeanRow
from .._base.stats import invert_link, ratio, variance
from .._base.view_types import OneHot, View
from .._data.features import AxisMeaning
from .._model.estimators import choose_method, final_adapter
from .._report.content import ReportContent
from .._report.findings import find
from .._report.measures import rank_features

State = dict[str, Any]


def upgrade(kind: type, state: State, version: int) -> State:
    """Return the state of a ``kind`` in the format ``version``, as it is today."""
    if version > FORMAT:
        raise ValueError(
            "This result was saved by a newer sklearn_ale. Upgrade to load it."
        )
    names = {base.__name__ for base in kind.__mro__}
    for since, name, step in _STEPS:
        if version < since and name in names:
            state = step(state)
    return state


def _add_grid_shares(state: State) -> State:
    """0.1 did not keep the rows' positions, so each counts at its bin's midpoint."""
    mass = state["counts"]
    for axis, size in enumerate(state["values"].shape[1:]):
        if mass.shape[axis] < size:
            halves = np.insert(mass / 2, [0, size - 1], 0, axis=axis)
            mass = np.delete(halves, 0, axis) + np.delete(halves, -1, axis)
    return state | {"grid_shares": ratio(mass, mass.sum()), "uncentred": {}}


def _add_ice_rows(state: State) -> State:
    """An effect that did not keep which rows its single curves are of has None each."""
    if state.get("ice") is None or state.get("ice_rows") is not None:
        return state
    return state | {"ice_rows": np.full(len(state["ice"]), None)}


# The fields of an `EffectAxis`, and the tuples in which format 4 and JSON have them.
AXIS_FIELDS = {
    "meaning": "_meanings",
    "points": "grid_values",
    "position": "_columns",
    "is_categorical": "is_categorical",
    "is_ordered": "is_ordered",
    "has_given_order": "_has_given_order",
    "time_zone": "time_zones",
    "deciles": "deciles",
    "percentiles": "_percentiles",
}
MISSING_PARTS = ("missing_effect", "first_missing", "second_missing", "both_missing")


def _gather_axes(state: State) -> State:
    """Format 4 has a tuple for each trait of the axes, and missing values apart."""
    names, values = state.pop("features"), state.pop("values")
    if not state.get("_meanings"):
        state["_meanings"] = [AxisMeaning("column", name) for name in names]
    traits = {field: state.pop(name, ()) for field, name in AXIS_FIELDS.items()}
    axes = [
        EffectAxis(**{field: own[i] for field, own in traits.items() if len(own)})
        for i in range(len(names))
    ]
    alone, first, second, both = (state.pop(name, None) for name in MISSING_PARTS)
    if (last := first if alone is None else alone) is not None:
        values = np.concatenate([values, last[:, None]], axis=1)
    if second is not None:
        if first is not None:
            second = np.column_stack(
                [second, 0 * first[:, 0] if both is None else both]
            )
        values = np.concatenate([values, second[:, :, None]], axis=2)
    return state | {"_axes": tuple(axes), "_values": values}


def _add_mean_row(state: State) -> State:
    """Until 0.3 effects kept nothing of their rows under a link, but for the mean."""
    if (link := state["link"]) is None:
        return state
    mean = state["mean_prediction"]
    rests = (MeanRow(invert_link(mean, link), mean[:, None], np.ones((len(mean), 1))),)
    terms = {
        key: replace(effect, _rests=rests, _joint_rests=rests)
        for key, effect in state["_terms"].items()
    }
    return state | {"_terms": terms}


def _move_origin_to_effects(state: State) -> State:
    """0.1 kept beside the results what they are, and which terms get no panel."""
    origin, effects = state.pop("_origin"), state["effects"]
    hidden = tuple(origin.hidden)
    if isinstance(effects, Effects):
        return state | {"effects": replace(effects, _auxiliary=hidden)}
    if origin.are_folds or origin.level_orders or origin.deciles:
        effects = EffectsCollection(
            {label: replace(e, _auxiliary=hidden) for label, e in effects.items()},
            kind="folds" if origin.are_folds else "groups",
            name=origin.group_name,
        )
        effects.level_orders, effects.deciles = origin.level_orders, origin.deciles
    return state | {"effects": effects}


def _add_analyses_of_0_2(state: State) -> State:
    """A report of 0.1 has no link, and the analyses that it lacks are empty."""
    state |= {"labels": {}, "h_statistics": {}, "regions": {}}
    return state | {"response_effects": state["effects"]}


def _add_analyses_of_0_3(state: State) -> State:
    """A report of 0.2 has the predictions from which its variances follow."""
    variances = {}
    for name, found in state["explainabilities"].items():
        is_linked = state["response_effects"][name].link == found.link
        response = invert_link(found.predictions, None if is_linked else found.link)
        variances[name] = variance(response, found.sample_weight)
    state |= {"views": [], "error_segments": {}, "comparisons": {}}
    state |= {"_column_names": {}, "_additive_in": {}, "_fits": {}}
    return state | {"_variances": variances}


def _add_measures(state: State) -> State:
    """A report from before 0.4 has results and, if they were read, its sentences.

    It has no model to ask, so it can get no sizes of steps. Its ``response_effects``
    stay among its attributes.
    """
    said, variances = state.pop("_findings", None), state.pop("_variances")
    state.pop("_fits")
    measures = {}
    for name, effects in state["response_effects"].items():
        if not np.isnan(r2 := state["effects"][name].r2):
            spreads = {term: effect.importance**2 for term, effect in effects.items()}
            statistics = state["h_statistics"].get(name, {})
            joint = {t: np.clip(1 - r2, 0, h.h2) for t, h in statistics.items()}
            measures[name] = rank_features(spreads, variances[name].sum(), joint)
    state |= {"_measures": measures, "_qualities": {}}
    state["_additive_in"] = {
        name: "class score" if scale == "centred scores" else scale
        for name, scale in state["_additive_in"].items()
    }
    state["_caveat"] = "An earlier release stored this report. " + (
        "The findings are in its words, and their sizes were read off the curves."
        if said
        else "It kept no sentences, so the findings are written from its results, and "
        "state no sizes: those need the model."
    )
    report = ReportContent.__new__(ReportContent)
    vars(report).update(state)
    return state | {"findings": said or find(report)}


def _add_loss_p_value(state: State) -> State:
    """0.3 judged a change in loss by its standard error alone, as a normal one."""
    if (change := state.get("loss_change")) is None:
        return state
    error = state["loss_change_std"]
    p_value = 2 * ndtr(-abs(change) / error) if error else not change
    return state | {"loss_p_value": float(p_value)}


# Transformers and scorers hold options, and not only numbers. Each is to give what it
# gave, so the defaults of its release become its options. Where no option of today
# selects the old estimator, the nearest one stands in; the manual lists those cases.


def _upgrade_transformer(state: State) -> State:
    """Return the state of a transformer from before 0.4, fitted or not."""
    state = {"window": "auto", "reference": None, "target": None} | state
    state = _with_old_window(_with_old_views(state), state["features"])
    effects = state.get("effects_")
    if effects is None:
        if state["link"] == "auto":
            state["link"] = _old_link(state["estimator"], state["response_method"])
        return state
    if state.pop("left_out_", None):  # features of over 1,000 levels got no column
        state["features"] = list(effects)
    return state | {"link": effects.link}


def _upgrade_scorer(state: State) -> State:
    """Return the state of a scorer from before 0.4."""
    function, options = state["function"], _with_old_views(state["options"])
    kind = "pd" if function.__name__ == "pd_explainability" else "ale"
    if kind == "ale":
        options = _with_old_window(options, state["features"])
    if options.setdefault("link", None) == "auto":  # which depends on the scored model
        function = partial(call_with_old_link, function)
    return state | {"kind": kind, "function": function, "options": options}


def call_with_old_link(
    function: Callable[..., Any], estimator: Any, *args: Any, **options: Any
) -> Any:
    """Return a function's result, under the link that ``"auto"`` meant before 0.4."""
    link = _old_link(estimator, options.get("response_method", "auto"))
    return function(estimator, *args, **options | {"link": link})


def _old_link(estimator: Any, response_method: str) -> str | None:
    """Return "logit" for any probabilities, and else None."""
    try:
        method = choose_method(estimator, response_method)
        is_probability = final_adapter(estimator).gives_probabilities(method)
    except (AttributeError, TypeError, ValueError):  # a booster tells only once fitted
        is_asked = response_method in ("auto", "predict_proba")
        is_probability = is_asked and hasattr(estimator, "predict_proba")
    return "logit" if is_probability else None


def _with_old_views(options: State) -> State:
    """Return options with no views unless asked, and ``one_hot_groups`` as views."""
    options = {"views": None} | options
    if groups := options.pop("one_hot_groups", None):
        views = options["views"] or []
        views = [views] if isinstance(views, str | View) else views
        options["views"] = [*(OneHot(*group) for group in groups.items()), *views]
    return options


def _with_old_window(options: State, features: Any) -> State:
    """Return options with ``window=None`` where others implied Apley's rule.

    ``custom_values`` implied it only for the features that it named.
    """
    if options.get("window", "auto") != "auto":
        return options
    custom = list(options.get("custom_values") or ())
    terms = features if isinstance(features, list) else [features]
    is_implied = (
        options.get("n_bins", "auto") != "auto"
        or options.get("centering") == "midpoint"
        or all(isinstance(term, int | str) and term in custom for term in terms)
    )
    return options | {"window": None} if is_implied else options


# The first format that has no need of a step, the class (or a base) that it is for, and
# the step. They run in this order. Until 0.3 each class counted its own formats, and a
# state without a number has format 1.
_STEPS: list[tuple[int, str, Callable[[State], State]]] = [
    (2, "Effect", _add_grid_shares),
    (4, "Effect", _add_ice_rows),
    (5, "Effect", _gather_axes),
    (4, "Effects", _add_mean_row),
    (2, "ALEDisplay", _move_origin_to_effects),
    (2, "ModelReport", _add_analyses_of_0_2),
    (3, "ModelReport", _add_analyses_of_0_3),
    (4, "ModelReport", _add_measures),
    (4, "ModelComparison", _add_loss_p_value),
    (4, "ALETransformer", _upgrade_transformer),
    (4, "Scorer", _upgrade_scorer),
]
FORMAT = 5
