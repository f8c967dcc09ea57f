"""What changes between two fitted models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._ale.call import ALECall, compute_effects, surrogate_fields
from .._ale.coarser import without_needless_levels
from .._ale.collection import EffectsCollection
from .._ale.comparisons import as_outputs
from .._ale.effect import Effect, effect_at, without_comparisons
from .._ale.effects import Effects
from .._ale.plan import read_planner
from .._ale.view_choice import with_auto_views, with_related_views
from .._base.checks import collect_warnings, draw_seed, warn
from .._base.docs import document
from .._base.params import (
    ALEMethod,
    ALEParams,
    Bins,
    Columns,
    CommonParams,
    CustomValues,
    Link,
    RandomState,
    ResponseMethod,
    Target,
    Terms,
    Views,
    Window,
    call_with,
)
from .._base.stats import Array, mean, mean_square, pick, variance
from .._data.containers import read_groups, take_rows
from .._data.dataset import Dataset, argument_keys, read_dataset
from .._data.devices import call_or_fetch, to_numpy
from .._data.row_sample import number_copies
from .._data.terms import Term, resolve_terms
from .._libraries import split_pipeline
from .._model.columns import with_declared_levels
from .._model.estimators import (
    check_fitted,
    estimator_type,
    evaluating,
    final_adapter,
    resolve_link,
)
from .._model.predictor import Predictor, batches, computing
from .._model.response import Outputs
from .._run.inputs import Inputs, bind_model
from .._run.start import start_run
from .._subgroups.contrasts import Sample
from .._subgroups.segment_search import SegmentParams
from .._subgroups.segments import compute_segments
from .result import ModelComparison

_LINEAR = ("_values", "row_mean")
# What rests on each row's own local effects, and so does not follow from two means.
_BY_ROW = ("std_error", "local_std", "share_rising", "share_falling", "missing_std")
_EVEN = 0.5  # the threshold of a model that makes no decisions of its own
_SLACK = 1e-5  # for the rounding of a mean of probabilities in float32
_SINGLE_EPS = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Pair:
    """Two models that can be compared, on the rows of positive weight of one table."""

    old: Inputs
    new: Inputs
    rows: Array  # the position of each of those rows in the caller's table
    outputs: Outputs  # named by the model that says more of them
    difference: Array  # of the responses, new less old: (n_outputs, n_rows)

    @cached_property
    def kind(self) -> str:
        """What the models give with no link: "probability", "score" or "number"."""
        methods = [(m.model, m.response_method) for m in (self.old, self.new)]
        if any(final_adapter(m).gives_probabilities(name) for m, name in methods):
            return "probability"
        return "number" if all(name == "predict" for _, name in methods) else "score"

    @property
    def is_multiclass(self) -> bool:
        """Whether the outputs are several classes, of which a row gets one."""
        return self.outputs.classes is not None and len(self.outputs.names) > 1

    @cached_property
    def plain(self) -> Array:
        """The old and the new response with no link: (2, n_outputs, n_rows).

        The score of one class of many is given as its lead over the best of the others,
        which is positive where the class is chosen.
        """
        models = [replace(m, link=None) for m in (self.old, self.new)]
        if self.kind != "score" or not self.outputs.classes or self.new.output is None:
            return np.stack([_predictor(m).baseline for m in models])
        leads = []
        for model in models:
            assert model.output is not None
            scores = _predictor(replace(model, output=None)).baseline
            others = np.delete(scores, [model.output], axis=0)
            leads.append(scores[[model.output]] - others.max(axis=0))
        return np.stack(leads)

    @property
    def has_threshold(self) -> bool:
        """Whether a decision is a probability's being above a threshold.

        Functions, and other models that do not say what they give, are taken to give a
        probability if they have one output, which lies from 0 to 1 on every row.
        """
        if self.kind != "number":
            return self.kind == "probability" and not self.is_multiclass
        if any(estimator_type(m.model) for m in (self.old, self.new)):
            return False
        plain = self.plain
        return plain.shape[1] == 1 and plain.min() >= 0 and plain.max() <= 1

    def decide(self, threshold: float | None) -> tuple[Array, bool]:
        """Return whether each model chooses each output, and whether both were cut.

        The first is (2, n_outputs, n_rows). Without a ``threshold``, a classifier
        decides by its own ``predict``, and only other models' responses are cut.
        """
        plain, cut = self.plain, _EVEN if threshold is None else threshold
        chosen = plain > (0 if self.kind == "score" else cut)
        if self.is_multiclass:
            chosen = plain.argmax(axis=1)[:, None] == np.arange(plain.shape[1])[:, None]
        is_cut = True
        for i, model in enumerate((self.old, self.new) if threshold is None else ()):
            if (own := _own_decisions(model)) is not None:
                chosen[i], is_cut = own, False
        return chosen, is_cut


@document
def compare_models(
    old: Any,
    new: Any,
    X: Any,
    y: Any = None,
    *,
    features: Terms = None,
    threshold: float | None = None,
    groups: ArrayLike | None = None,
    n_bins: Bins = "auto",
    window: Window = "auto",
    custom_values: CustomValues = None,
    method: ALEMethod = "auto",
    max_samples_per_bin: int | None = None,
    sample_weight: ArrayLike | None = None,
    feature_names: Sequence[str] | None = None,
    categorical_features: Columns = None,
    views: Views = "auto",
    target: Target = None,
    response_method: ResponseMethod = "auto",
    link: Link = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: RandomState = 0,
) -> ModelComparison:
    """Say how much a new model differs from an old one, through what, and for whom.

    It costs the effects of each model, and one search for segments.

    Read more in the :ref:`User Guide <champion>`.

    Parameters
    ----------
    old, new : estimator or callable
        Fitted estimators, pipelines or functions of ``X``, with the same outputs and
        classes. If one was fitted on other columns, pass a function that picks them.
    X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
        The rows to compare them on. For a fair loss, neither was fitted on these.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        The targets, for the change in loss: the log loss of probabilities, the error
        rate of a decision function, and otherwise the mean squared error.
    features : list of {int, str, tuple}, default=None
        The terms whose effects are compared: columns, and pairs of columns. ``None``
        means every column. Segments may name any column, whatever this is.
    threshold : float, default=None
        The probability above which both models choose ``target``, the second of two
        classes, or a label. With ``None`` a classifier decides by its own ``predict``,
        and a function is cut at 0.5. Two functions count as probabilities if all their
        values lie from 0 to 1.
    groups : array-like of shape (n_samples,), default=None
        Labels of rows that are not independent, such as one customer's, for the
        segments and the standard error of the loss.
    {n_bins}
    {window}
    custom_values : dict, default=None
        Maps a column to its grid: sorted edges, which are extended to cover the
        data, or all its levels in order.
    {ale_method}
    {max_samples_per_bin}
    {common_no_link}

    Returns
    -------
    comparison : ModelComparison
        It prints as a few sentences, and plots.

    See Also
    --------
    find_segments : The rules under which any per-row number is unusual.
    EffectsCollection : Compare the curves of any number of results.
    testing.assert_effects_close : Fail a test if the effects have changed.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_ale import compare_models
    >>> X = np.random.default_rng(0).integers(0, 10, size=(2000, 3))
    >>> def old(X):
    ...     return X @ [1.0, 2.0, 3.0]
    >>> def new(X):
    ...     return old(X) + 4 * ((X[:, 0] > 6) & (X[:, 2] <= 4))
    >>> comparison = compare_models(old, new, X)
    >>> comparison.segments[0]
    Segment('x0 > 6 and x2 <= 4': 15.6% of the rows, mean 4 against 0)
    >>> comparison.effects[1].importance
    array([0.])
    """
    params = call_with(ALEParams, locals())
    common = call_with(CommonParams, locals())
    check_fitted(old)
    check_fitted(new)
    # One table, one fit of the views and one seed put both models on the same grids.
    data = with_declared_levels([old, new], read_dataset(X, common))
    models = _bind_both(old, new, data, common)
    if y is not None and np.shape(y)[:1] != (data.n_rows,):
        raise ValueError(
            f"y has shape {np.shape(y)}, but X has {data.n_rows} rows. Its length must "
            "match. The fourth argument is the targets; name any features=."
        )
    units = None if groups is None else read_groups(groups, data.n_rows)
    models = with_auto_views(models, common, params, features)
    terms = resolve_terms(features, models[0].data, max_size=2)
    models = with_related_views(models, params)
    planner = read_planner(models[0].data, params, models[0].seed, terms)
    pair = pair_models(*models)
    _check_threshold(pair, threshold)
    if y is not None:
        _read_targets(pair, take_rows(y, pair.rows))  # so that it fails before the work
    call = ALECall(pair.new, terms, planner, all_features=features is None)
    effects = _compute_both(pair, call)
    return without_needless_levels(
        compute_comparison(pair, *effects, y=y, threshold=threshold, units=units)
    )


def _bind_both(old: Any, new: Any, data: Dataset, common: CommonParams) -> list[Inputs]:
    """Return two fitted models' inputs, with one link, and one seed for one grid."""
    seed, models = draw_seed(common.random_state), []
    for name, model in (("old", old), ("new", new)):
        try:
            models.append(replace(bind_model(model, data, common), seed=seed))
        except ValueError as error:
            error.add_note(
                f"This is about the {name} model. If it takes other columns than X "
                "has, pass a function of X that picks them and calls it."
            )
            raise
    link = resolve_link([old, new], common.link, models[0].response_method)
    return [replace(inputs, link=link) for inputs in models]


def pair_models(old: Inputs, new: Inputs) -> Pair:
    """Return two models on one table, with the difference of their responses.

    Raise ``ValueError`` unless those measure the same thing.
    """
    _check_kinds(old, new)
    counted = old.data.counted_rows
    rows = np.arange(old.data.n_rows) if counted is None else counted
    old, new = old.on_rows(counted), new.on_rows(counted)
    before, after = _predictor(old), _predictor(new)
    outputs = _common_outputs(before.response.outputs, after.response.outputs)
    is_elsewhere = (old.output, old.positive_class) != (new.output, new.positive_class)
    if is_elsewhere and old.target != new.target:
        raise ValueError(
            f"target is {old.target!r} of the old model, but {new.target!r} of the new "
            "one. Pass functions of X that return the output to compare."
        )
    difference = after.baseline - before.baseline
    # Rounding follows the size of a prediction, so it would pass for segments.
    # That of half floats, though, is a change that a user would notice.
    is_fine = not (before.response.is_half or after.response.is_half)
    rounding = (before.rounding + after.rounding) * is_fine
    for values, slack in zip(difference, rounding, strict=True):
        for constant in (0.0, np.median(values)):
            if (np.abs(values - constant) <= slack).all():
                values[:] = constant
                break
    return Pair(old, new, rows, outputs, difference)


def _compute_both(pair: Pair, call: ALECall) -> list[Effects]:
    """Return the old and the new model's effects of a call's terms, on one grid.

    A warning names its model, unless both give it.
    """
    effects, notes = [], {}
    for name, inputs in (("old", pair.old), ("new", pair.new)):
        # A linear model's components spare its pipeline the moved rows.
        if call.planner.params.method == "auto" and split_pipeline(inputs.model)[0]:
            inputs.components(0)
        with collect_warnings() as notes[name]:
            effects.append(compute_effects(replace(call, inputs=inputs)))
    for message in dict.fromkeys(notes["old"] + notes["new"]):
        names = [name for name, own in notes.items() if message in own]
        warn(message if len(names) == 2 else f"In the {names[0]} model: {message}")
    return effects


def compute_comparison(
    pair: Pair,
    old_effects: Effects,
    new_effects: Effects,
    *,
    y: Any = None,
    threshold: float | None = None,
    units: Array | None = None,
) -> ModelComparison:
    """Return the comparison of two models whose effects are known.

    The effects have the same terms, and are of the pair's rows and responses. ``y`` and
    ``units``, which numbers each row's group, are over the caller's rows. No moved row
    is predicted.
    """
    data, difference, units = pair.new.data, pair.difference, pick(units, pair.rows)
    # A plain function takes the other model's words for what both predict.
    typed = old_effects if estimator_type(pair.new.model) is None else new_effects
    names: dict[str, Any] = {
        "output_names": pair.outputs.names,
        "classes": pair.outputs.classes,
        "response_method": typed.response_method,
        "_response_name": typed._response_name,
    }
    old_effects, new_effects = (replace(e, **names) for e in (old_effects, new_effects))
    squares = mean_square(difference, data.weights)
    # With several outputs, a row's changes could cancel.
    by_row = difference[0] if len(squares) == 1 else np.sqrt(np.mean(difference**2, 0))
    return ModelComparison(
        shift=float(mean(difference, data.weights).mean()),
        distance=float(np.sqrt(squares.mean())),
        distances=np.sqrt(squares),
        effects=_difference_effects(old_effects, new_effects, data, difference),
        curves=EffectsCollection({"old": old_effects, "new": new_effects}),
        segments=compute_segments(
            data,
            by_row,
            pair.new.seed,
            units=units,
            params=SegmentParams(by_size=True),
            is_response=True,
        ),
        n_samples=data.n_rows,
        _is_constant=not np.ptp(difference, axis=1).any(),
        **_decision_fields(pair, threshold),
        **({} if y is None else _loss_fields(pair, take_rows(y, pair.rows), units)),
    )


def _check_threshold(pair: Pair, threshold: Any) -> None:
    """Refuse a ``threshold`` that is no probability, or that nothing would use."""
    if threshold is None:
        return
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise ValueError(f"threshold must be a probability; got {threshold!r}.")
    if not pair.has_threshold:
        raise ValueError(
            "threshold applies to the probabilities of two classes, or of several "
            "labels, which these models are not known to give. Leave it out."
        )


def _read_targets(pair: Pair, y: Array) -> Array:
    """Return the pair's rows of ``y`` as (n_outputs, n_rows): numbers, or flags."""
    if pair.kind == "score" and pair.outputs.classes is None:
        raise ValueError(
            "These models give scores that estimate no target, so they have no loss. "
            "Leave y out."
        )
    if pair.kind == "probability" and np.abs(pair.plain - 0.5).max() > 0.5 + _SLACK:
        raise ValueError(
            "One model gives probabilities, but some values lie outside 0 to 1, and so "
            "have no log loss. Pass a function that returns probabilities."
        )
    return as_outputs(y, replace(_predictor(pair.new).response, outputs=pair.outputs))


def _predictor(inputs: Inputs) -> Predictor:
    """Return a model's predictor, for its baseline, which ``inputs`` remembers."""
    terms = [Term(f.key, (i,)) for i, f in enumerate(inputs.data.schema.features)]
    # Its warnings come again with the model's effects.
    with collect_warnings(), start_run(inputs, terms, "brute") as run:
        return run.predictor


def _check_kinds(old: Inputs, new: Inputs) -> None:
    """Refuse models whose responses are of different kinds, before any prediction."""
    kinds = estimator_type(old.model), estimator_type(new.model)
    if None not in kinds and kinds[0] != kinds[1]:
        raise ValueError(
            f"The old model is a {kinds[0]} and the new one a {kinds[1]}, so their "
            "outputs cannot be compared. If they measure the same thing, pass either "
            "as a function of X."
        )
    if None not in kinds and old.response_method != new.response_method:
        raise ValueError(
            f"The old model's outputs are its {old.response_method} and the new one's "
            f"its {new.response_method}, which are on different scales. Name a "
            "response_method that both have, or calibrate the other."
        )


def _common_outputs(old: Outputs, new: Outputs) -> Outputs:
    """Return the outputs that two models share, or raise if they have others."""
    if old.classes and new.classes and old.classes != new.classes:
        raise ValueError(
            f"The models have different classes: {old.classes} in the old one, and "
            f"{new.classes} in the new. Fit both to the same labels, or pass functions "
            "of X that return the probabilities of the classes that they share."
        )
    named = [outputs for outputs in (new, old) if _has_names(outputs)]
    if len(old.names) != len(new.names) or (len(named) == 2 and old.names != new.names):
        raise ValueError(
            f"The models have different outputs: {old.names} in the old one, and "
            f"{new.names} in the new. Pass functions of X that return those that they "
            "share, in one order."
        )
    return max(named or [new], key=lambda outputs: outputs.classes is not None)


def _has_names(outputs: Outputs) -> bool:
    positions = outputs.chosen[:1] if outputs.chosen else range(len(outputs.names))
    numbered = [f"output {i}" for i in positions]
    return outputs.names not in (["prediction"], numbered)


def _own_decisions(inputs: Inputs) -> Array | None:
    """Return what a classifier's ``predict`` chooses, outputs × rows; else None."""
    model, data = inputs.model, inputs.data
    if estimator_type(model) != "classifier" or not hasattr(model, "predict"):
        return None
    response = _predictor(inputs).response
    with computing("the model's decisions"), evaluating(model):
        labels = [
            to_numpy(call_or_fetch(model.predict, batch))
            for batch, _ in batches(data.table, np.arange(data.n_rows), {})
        ]
    try:
        decisions = as_outputs(np.concatenate(labels), response)
    except ValueError:  # its predict gives something else than its classes
        return None
    return decisions == 1 if np.isin(decisions, (0, 1)).all() else None


def _decision_fields(pair: Pair, threshold: float | None) -> dict[str, Any]:
    """Return a comparison's fields of flipped decisions; none if it has no classes."""
    if not pair.has_threshold and pair.outputs.classes is None:
        return {}
    (old, new), is_cut = pair.decide(threshold)
    is_flipped = (old != new).any(axis=0)
    cut = _EVEN if threshold is None else float(threshold)
    return {
        "flipped": pair.rows[is_flipped],
        "flipped_share": float(mean(1.0 * is_flipped, pair.new.data.weights)),
        "threshold": cut if is_cut and pair.has_threshold else None,
        "_n_gained": np.count_nonzero(new & ~old, axis=1),
    }


def _loss_fields(pair: Pair, y: Array, units: Array | None) -> dict[str, Any]:
    """Return a comparison's fields of the loss, which is paired row by row."""
    data, (name, (old, new)) = pair.new.data, _losses(pair, _read_targets(pair, y))
    if units is None:
        units = number_copies(data, argument_keys(y))
    error, p_value = Sample(new - old, data.weights, units).against_zero()
    return {
        "loss": name,
        "old_loss": float(mean(old, data.weights)),
        "new_loss": float(mean(new, data.weights)),
        "loss_change": float(mean(new - old, data.weights)),
        "loss_change_std": error,
        "loss_p_value": p_value,
    }


def _losses(pair: Pair, targets: Array) -> tuple[str, Array]:
    """Return the name of the loss that suits the models, and its values: 2 × rows."""
    if pair.kind == "number":
        return "mean squared error", np.mean((pair.plain - targets) ** 2, axis=1)
    if pair.kind == "score":
        return "error rate", 1.0 * (pair.decide(None)[0] != targets).any(axis=1)
    # Clipped where digits run out, as in scikit-learn, but alike for both models.
    models = [replace(m, link=None) for m in (pair.old, pair.new)]
    eps = min(max(_predictor(m).response.eps for m in models), _SINGLE_EPS)
    taken, left = (-np.log(np.maximum(p, eps)) for p in (pair.plain, 1 - pair.plain))
    if pair.is_multiclass:
        return "log loss", (targets * taken).sum(axis=1)
    return "log loss", np.mean(targets * taken + (1 - targets) * left, axis=1)


def _difference_effects(
    old: Effects, new: Effects, data: Dataset, difference: Array
) -> Effects:
    """Return the effects of ``new`` less ``old``, which have the same terms and grids.

    ``difference`` is that of the responses on ``data``: (n_outputs, n_rows).

    An effect is linear in the predictions. So on one grid the effect of a difference is
    the difference of the effects, and each model may get its own in the quickest way.
    """
    index = {feature: i for i, feature in enumerate(data.schema.features)}

    def at_rows(key: object, effect: Effect, outputs: slice = slice(None)) -> Array:
        columns = [data.column(index[feature]) for feature in new._features[key]]
        return effect_at(effect, columns, outputs)

    terms = {}
    for key in new:
        effect = _subtract(old[key], new[key])
        importance = np.sqrt(variance(at_rows(key, effect), data.weights))
        terms[key] = replace(effect, importance=importance)

    def row_effect(key: object, output: int) -> Array:
        values = at_rows(key, terms[key], slice(output, output + 1))[0]
        return values - terms[key].row_mean[output]

    return replace(
        new,
        **surrogate_fields(terms, new._features, difference, data.weights, row_effect),
        # A difference is no probability, and has no link to undo. The other class's is
        # its negative, except in logarithms.
        response_method="predict",
        link=None,
        classes=None if new.link == "log" and len(difference) == 1 else new.classes,
        _response_name=f"change in {new._bare_scale}",
    )


def _subtract(old: Effect, new: Effect) -> Effect:
    """Return ``new`` less ``old``, but still with the importance of ``new``."""
    if not np.array_equal(old.counts, new.counts):
        raise ValueError(f"The two effects of {new.name!r} are of different rows.")
    rounding = old.rounding + new.rounding

    def change(name: str) -> Array | None:
        if getattr(new, name) is None:
            return None
        values = getattr(new, name) - getattr(old, name)
        # Two models that agree must not show a curve of their rounding.
        size = np.abs(values).reshape(len(values), -1).max(axis=1, initial=0)
        return (values.T * (size > rounding)).T + 0.0

    fields: dict[str, Any] = dict.fromkeys(_BY_ROW)
    fields |= {name: change(name) for name in _LINEAR}
    return replace(
        without_comparisons(new),
        **fields,
        rounding=rounding,
        _rests=(),
        _joint_rests=(),
        method=new.method if new.method == old.method else "brute",
    )
