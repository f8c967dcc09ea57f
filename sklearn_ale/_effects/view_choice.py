"""``views="auto"``: trying the proposed views on the model, and keeping the best.

A term's effect does not depend on the other terms. So each view's effects at the rows
are computed once, and any choice of views is scored by adding up arrays.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import collect_warnings, warn
from .._core.axis import interpolate
from .._core.scores import response_variance
from .._core.stats import Array, mean, ratio
from .._data.dataset import Dataset
from .._data.proposals import Alternatives, propose_views
from .._data.row_sample import sample_rows
from .._data.terms import Term
from .._model.estimators import resolve_link
from .._model.predictor import Predictor
from .._params import ALEParams, CommonParams
from .._run.inputs import Inputs, bind_model, read_inputs
from .._run.start import start_run
from .._trees.tree_backend import TreeBackend
from .._view_types import Related, View, columns_of
from .local import MovedTerm, summarise_terms
from .plan import read_planner
from .term import term_effect

# Some views of the same columns -> for each model, what they add to its residual
Changes = dict[tuple[View, ...], list[Array]]

_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 5000, 500, 500_000  # of the sample
_ROUGH_ROWS = 800  # about 60 in each interval's window
_CLEAR_GAIN = 0.05  # of r2, beyond which rough curves need no second look
_MAX_LOSS = 0.02  # of r2, by all the views together and by any one of them
_EXACT_BONUS = 0.005  # of r2: an exact view has fewer curves, and no impossible rows


def read_viewed_inputs(
    model: Any,
    X: Any,
    common: CommonParams,
    params: ALEParams | None = None,
    others: Sequence[Any] = (),
) -> Inputs:
    """Return what ``read_inputs`` does, with the views chosen if they are "auto".

    They and an "auto" link must also suit the models in ``others``, as of other folds.
    """
    first = read_inputs(model, X, common)
    link = resolve_link([model, *others], common.link, first.response_method)
    models = [first]
    if common.views == "auto":
        models += [bind_model(other, first.data, common) for other in others]
    models = [replace(inputs, link=link) for inputs in models]
    return with_auto_views(models, common, params)[0]


def with_auto_views(
    models: Sequence[Inputs],
    common: CommonParams,
    params: ALEParams | None = None,
    *,
    must_mend: bool = False,
) -> list[Inputs]:
    """Return several models' inputs on one table, under one fit of "auto"'s views.

    They are unchanged unless ``common.views`` is "auto". The columns for which
    ``params`` has custom values or a reference stay as they are. ``must_mend`` is as
    for ``choose_views``.
    """
    if common.views != "auto":
        return list(models)
    data, kept_out = models[0].data, set()
    for argument in ("custom_values", "reference") if params else ():
        if not isinstance(given := getattr(params, argument) or (), str):
            for column in given:
                with suppress(ValueError):  # it may name a view's feature
                    kept_out.add(data.schema.find(column, argument))
    if not (views := choose_views(models, kept_out, must_mend=must_mend)):
        return list(models)
    data = data.with_views(views)
    return [inputs.with_data(data) for inputs in models]


def choose_views(
    models: Sequence[Inputs], kept_out: Collection[int] = (), *, must_mend: bool = False
) -> list[View]:
    """Return the views that suit some models, which share one table.

    Each group of columns gets the alternative with the best mean ``r2``. The limit on
    the loss of ``r2`` holds for every model. With ``must_mend``, views must instead
    gain as much.
    """
    models = [inputs.on_rows(inputs.data.counted_rows) for inputs in models]
    data, seed = models[0].data, models[0].seed
    # Each term copies whole rows, so the work grows with the square of the columns.
    size = int(np.clip(_MAX_CELLS // data.table.shape[1], _MIN_ROWS, _MAX_ROWS))
    rows, weights, max_loss = None, None, _MAX_LOSS
    if data.n_rows > size:
        # It needs no prediction, so a table that has no proposal costs none.
        rows, weights, _ = sample_rows(data, np.zeros((1, data.n_rows)), size, seed)
        max_loss *= 0.75  # on other rows than the sample's, the loss may be larger
    max_loss = -_MAX_LOSS if must_mend else max_loss
    if not (proposals := propose_views(data, rows, kept_out)):
        return []
    trials = [_Trial(inputs.on_rows(rows, weights)) for inputs in models]
    residuals = [trial.residual for trial in trials]

    # The alternatives compete by rough curves, for which only some rows are moved.
    moved = _some_rows(trials[0].inputs)
    chosen = _best_alternatives(_options(trials, proposals, moved), residuals)
    is_clear = len(_within_loss(chosen, residuals, max_loss)) == len(chosen) and all(
        _loss(residual, [changes[i] for changes in chosen.values()]) < -_CLEAR_GAIN
        for i, residual in enumerate(residuals)
    )
    if moved is not None and chosen and not is_clear:
        options = _options(trials, [[views] for views in chosen], None)
        chosen = {views: changes for o in options for views, changes in o.items()}
    kept = _within_loss(chosen, residuals, max_loss)
    return [view for views in kept for view in views]


def _some_rows(inputs: Inputs) -> Array | None:
    """Return the mask of rows to move for rough curves; ``None`` if there are few."""
    data = inputs.data
    if data.n_rows < 2 * _ROUGH_ROWS:
        return None
    keys = data.content_keys  # so that the order of the rows does not count
    return keys <= np.partition(keys, _ROUGH_ROWS)[_ROUGH_ROWS]


def _options(
    trials: Sequence["_Trial"], proposals: Sequence[Alternatives], moved: Array | None
) -> list[Changes]:
    """Return each proposal's alternatives that no model fails on, if it has any."""
    changes = [trial.changes(proposals, moved) for trial in trials]
    options = (
        {
            views: [by_model[views] for by_model in changes]
            for views in alternatives
            if all(views in by_model for by_model in changes)
        }
        for alternatives in proposals
    )
    return [option for option in options if option]


def _loss(residual: Array, changes: Sequence[Array]) -> float:
    """Return how much lower ``r2`` is with some changes to a model's residual."""
    changed = residual + sum(changes)
    return float(changed @ changed - residual @ residual)


class _Trial:
    """One model's main effects on the sample, without views and with them.

    Values at the rows are kept as flat vectors of (n_outputs * n_rows,), centred and
    scaled so that a residual's squared length is ``1 - r2``.
    """

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, data = replace(inputs, verbose=0), inputs.data
        features = [
            f for f in range(len(data.schema.features)) if not data.n_infinite(f)
        ]
        baseline, effects = _effects_at_rows(self.inputs, features)
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        total = weights.sum() * response_variance(baseline, data.weights).sum()
        self._scale = np.sqrt(ratio(weights, total))
        self._single = dict(zip(features, effects, strict=True))
        self.residual = self._flatten(baseline - sum(effects))

    def changes(
        self, proposals: Sequence[Alternatives], moved: Array | None
    ) -> dict[tuple[View, ...], Array]:
        """Return, for each alternative set of views, what it adds to the residual.

        That is its columns' main effects without the views less those with them, at the
        rows, as from ``_flatten``. An alternative that fails is left out, with a
        warning.
        """
        found: dict[tuple[View, ...], Array] = {}
        # Alternatives of different proposals share no column, so they share a run.
        for k in range(max(map(len, proposals))):
            together = [choices[k] for choices in proposals if k < len(choices)]
            try:
                found |= self._try(together, moved)
            except Exception:  # of any kind, as the model's own are
                for views in together:
                    try:
                        found |= self._try([views], moved)
                    except Exception as error:
                        warn(_refusal(views, error))
        return found

    def _try(
        self, together: Sequence[tuple[View, ...]], moved: Array | None
    ) -> dict[tuple[View, ...], Array]:
        """Return the same as ``changes`` for alternatives that share no column."""
        plain = self.inputs.data
        viewed = plain.with_views([view for views in together for view in views])
        new = dict(zip(together, _features_of(viewed, together), strict=True))
        features = [feature for some in new.values() for feature in some]
        _, effects = _effects_at_rows(self.inputs.with_data(viewed), features, moved)
        with_view = dict(zip(features, effects, strict=True))
        return {
            views: self._flatten(
                sum(
                    self._single[plain.schema.find(c)]
                    for v in views
                    for c in columns_of(v)
                )
                - sum(with_view[feature] for feature in new[views])
            )
            for views in together
        }

    def _flatten(self, values: Any) -> Array:
        """Return (n_outputs, n_rows) values centred and scaled, as one flat array."""
        centred = values - mean(values, self.inputs.data.weights)[:, None]
        return (centred * self._scale).ravel()


def _features_of(
    data: Dataset, alternatives: Iterable[tuple[View, ...]]
) -> list[list[int]]:
    """Return the indices of the features that each alternative's views make."""
    schema = data.schema
    index = {feature: i for i, feature in enumerate(schema.features)}
    fitted = dict(zip(schema.views, schema.fitted_views, strict=True))
    return [
        [index[feature] for view in views for feature in fitted[view].features]
        for views in alternatives
    ]


def _effects_at_rows(
    inputs: Inputs, features: list[int], moved: Array | None = None
) -> tuple[Array, list[Array]]:
    """Return the response, and some default main effects, all (n_outputs, n_rows).

    With the mask ``moved``, the curves come from those rows alone.
    """
    data = inputs.data
    terms = [Term(feature, (feature,)) for feature in features]
    planner = read_planner(data, ALEParams(), inputs.seed, terms)
    plans = [replace(planner.plan(data, term), held_out=moved) for term in terms]
    # The call that uses the views will give its own warnings.
    with collect_warnings(), start_run(inputs, terms, "auto") as run:
        found = summarise_terms(run, plans, _at_rows, "")
    return run.predictor.baseline, found


def _at_rows(
    moved: MovedTerm, predictor: Predictor, trees: TreeBackend | None
) -> Array:
    """Return a main effect at the rows, (n_outputs, n_rows), sparing its errors."""
    binned = moved.binned
    if moved.predictions is not None and binned.observed is None:
        return interpolate(moved.local_effects().curve(binned.origin), binned.axes)
    at_rows = term_effect(moved, predictor, trees, keep_rows=True).at_rows
    assert at_rows is not None
    return at_rows


def _refusal(views: tuple[View, ...], error: Exception) -> str:
    return (
        f"{', '.join(map(repr, views))} was not suggested, since the model failed on "
        f"the rows that it makes: {type(error).__name__}: {error}"
    )


def _best_alternatives(options: Sequence[Changes], residuals: list[Array]) -> Changes:
    """Return each proposal's best alternative, with its change for each model.

    The proposals take turns, twice over, each beside the others' present choices.
    """
    chosen: list[tuple[View, ...] | None] = [None] * len(options)
    current = [residual.copy() for residual in residuals]
    for i in [*range(len(options))] * 2:
        if (before := chosen[i]) is not None:
            current = list(map(np.subtract, current, options[i][before]))
        errors = {
            views: np.mean([r @ r for r in map(np.add, current, changes)])
            - _bonus(views[0])
            for views, changes in options[i].items()
        }
        best = chosen[i] = min(errors, key=errors.__getitem__)
        current = list(map(np.add, current, options[i][best]))
    pairs = zip(options, chosen, strict=True)
    return {views: option[views] for option, views in pairs if views is not None}


def _bonus(view: View) -> float:
    """Return how much ``r2`` an alternative may lack, and still beat the others."""
    if isinstance(view, Related):
        return _EXACT_BONUS * (view.scale == "exact")
    # The parts of related times can add up exactly, but their weeks' curves cancel.
    return -_MAX_LOSS


def _within_loss(
    chosen: Changes, residuals: list[Array], max_loss: float
) -> list[tuple[View, ...]]:
    """Return the alternatives that are left once the costliest have been dropped.

    One is dropped at a time, until no model's ``r2`` is lower by over ``max_loss``
    for all of them together, or for any one.
    """
    if not chosen:
        return []
    changes = [np.array(by_model) for by_model in zip(*chosen.values(), strict=True)]
    sizes = np.array([np.einsum("vi,vi->v", c, c) for c in changes])
    before = np.array([residual @ residual for residual in residuals])
    current = [r + c.sum(axis=0) for r, c in zip(residuals, changes, strict=True)]
    is_kept = np.ones(len(chosen), dtype=bool)
    while is_kept.any():
        losses = np.array([residual @ residual for residual in current]) - before
        # models × alternatives: the r2 that dropping each would give back
        regained = 2 * np.array(list(map(np.matmul, changes, current))) - sizes
        regained[:, ~is_kept] = -np.inf
        if losses.max() > max_loss:
            dropped = np.argmax(regained[np.argmax(losses)])
        elif regained.max() > max_loss:
            dropped = np.argmax(regained.max(axis=0))
        else:
            break
        is_kept[dropped] = False
        current = [r - c[dropped] for r, c in zip(current, changes, strict=True)]
    return [views for views, kept in zip(chosen, is_kept, strict=True) if kept]
