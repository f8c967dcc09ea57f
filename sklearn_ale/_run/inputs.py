"""The model and the table of one call: checked against each other, and prepared once.

``Inputs`` remembers what runs learn of its model on its table: the baseline, the
trees as parsed, ranked and checked, and whether it adds up. So several analyses of one
model, as in the report, pay for those once. ``dataclasses.replace`` keeps that
knowledge while the model and the table stay the same, as with another link, and
``on_rows`` cuts it to some rows.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any

from .._base import api
from .._base.checks import draw_seed, target_position
from .._base.params import CommonParams
from .._base.stats import Array, Weights, weighted_rows
from .._data.dataset import Dataset, read_dataset
from .._model import estimators
from .._model.columns import check_columns, with_declared_levels
from .._model.predictor import (
    BatchCaller,
    Predictor,
    check_ignores_index,
    computing,
    learn_response,
)
from .._model.response import MARGIN, RawOutput, Response, name_outputs
from .._trees.engine import NumbaLoader
from .._trees.model import KnownTrees
from .components import MADE_UP_ROWS, Components, is_linear

_PROBED_ROWS = 16  # enough to learn the names of the outputs


@dataclass
class Known:
    """What has been learnt so far of one model on one table."""

    model: Any
    data: Dataset
    trees: KnownTrees
    # The model's output for all rows, by the name of the method that gave it.
    outputs: dict[str, RawOutput] = field(default_factory=dict)
    # The response and its baseline (outputs × rows), by method, link and positive
    # class.
    baselines: dict[Any, tuple[Response, Array]] = field(default_factory=dict)
    is_row_wise: bool = False  # set once some predictions have repeated
    # By the keys of `baselines`; None where the response has been found not to add up.
    components: dict[Any, Components | None] = field(default_factory=dict)

    def unedited(self, caller: BatchCaller, method: str, rows: Array) -> RawOutput:
        """Return the output for ascending rows as they are. That for all is kept."""
        if len(rows) == self.data.n_rows and method not in self.outputs:
            self.outputs[method] = caller(method, rows, {})
        if (raw := self.outputs.get(method)) is None:
            return caller(method, rows, {})
        return raw if len(rows) == self.data.n_rows else raw.on_rows(rows)

    def on_rows(self, rows: Array, data: Dataset) -> "Known":
        """Return a new ``Known`` for ``data``, which holds these rows of the table.

        The outputs, baselines and trees are cut to those rows.
        """
        outputs = {method: raw.on_rows(rows) for method, raw in self.outputs.items()}
        baselines = {
            key: (response, baseline.take(rows, axis=1))
            for key, (response, baseline) in self.baselines.items()
        }
        trees = self.trees.on_rows(rows, data)
        return Known(self.model, data, trees, outputs, baselines, self.is_row_wise)


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """A fitted model, a table that suits it, and the options that every call has."""

    model: Any
    data: Dataset
    response_method: str  # never "auto", and nor is the link
    link: str | None
    n_jobs: int | None
    verbose: int
    seed: int
    may_relate: bool = False  # views="auto" has yet to join the columns that need it
    rows_label: str | None = None  # such as "fold 2", for the warnings to name
    target: api.Target = None  # the name of the one class or output that was asked for
    positive_class: int = 1  # which of two classes is explained
    output: int | None = None  # the position of the one output to explain, if not all
    positions: Array | None = None  # of the rows in the caller's X; None if it is all
    known: Known = field(default=None, repr=False)  # type: ignore[assignment]
    numba: NumbaLoader = field(default_factory=NumbaLoader, repr=False)

    def __post_init__(self) -> None:
        known, model, data = self.known, self.model, self.data
        if known is None or known.model is not model or known.data is not data:
            object.__setattr__(self, "known", Known(model, data, KnownTrees(model)))

    def on_rows(self, rows: Array | None, weights: Weights = None) -> "Inputs":
        """Return the inputs on some rows, with what is known of them kept.

        ``weights``, one for each of those rows, replace their own. If ``rows`` is None,
        these same inputs come back and ``weights`` is ignored.
        """
        if rows is None:
            return self
        data = self.data.subset(rows)
        if weights is not None:
            data = Dataset(data.table, data.schema, weights)
        known = self.known.on_rows(rows, data)
        return replace(self, data=data, known=known, positions=self.in_X(rows))

    def in_X(self, rows: Array) -> Array:
        """Return the positions in the caller's ``X`` of some of these rows."""
        return rows if self.positions is None else self.positions[rows]

    def with_data(self, data: Dataset) -> "Inputs":
        """Return the inputs on the same rows under other views or weights.

        The predictions and the parsed trees are kept, but the trees will be ranked and
        checked again.
        """
        trees = KnownTrees(self.model)
        trees.parse = self.known.trees.parse  # but the ranks go by feature
        known = replace(self.known, data=data, trees=trees, components={})
        return replace(self, data=data, known=known)

    def predictor(self, caller: BatchCaller | None = None) -> Predictor:
        """Return a new predictor, on any ``caller``. Its baseline is predicted once.

        The baseline is the response at the unedited rows. If ``output`` is set, the
        predictor gives that output alone.
        """
        if caller is None:
            with computing("the model's outputs"):
                return self.predictor(BatchCaller(self.model, self.data))
        key = self.response_method, self.link, self.positive_class
        if key not in self.known.baselines:
            unedited = partial(self.known.unedited, caller)
            learnt = learn_response(self.model, unedited, self.data.n_rows, *key)
            self.known.baselines[key] = learnt
        response, baseline = self.known.baselines[key]
        if (k := self.output) is not None:
            one = response.outputs.only(k)
            response, baseline = replace(response, outputs=one), baseline[[k]]
        return Predictor(caller, response, baseline)

    @property
    def components_key(self) -> tuple[str, str | None, int]:
        """The key of ``Known.components``: its link is ``link``, or the model's own."""
        method = self.response_method
        link = self.link or estimators.resolve_link([self.model], "auto", method)
        return method, link, self.positive_class

    def components(self, limit: float = inf) -> Components | None:
        """Return the components of all outputs if the model adds up, and else None.

        They are on the scale of ``link`` or, without one, of the model's own. A model
        that is not linear is tried only if that is sure to take at most ``limit``
        predictions. The answer is remembered.
        """
        model, known = self.model, self.known
        method, link, _ = key = self.components_key
        if key in known.components:
            return known.components[key]
        declared = estimators.resolve_link([model], "auto", method)
        is_known = link == declared and is_linear(model)
        cost = self.data.n_rows * len(self.data.schema.features) + MADE_UP_ROWS
        if not is_known and cost > limit:
            return None
        known.components[key] = None
        # A model may refuse the link or a made-up row, and yet serve all other ways.
        with suppress(Exception):
            predictor = replace(self, link=link, output=None).predictor()
            # A copy, so that a clipped probability here leaves no warning for a run.
            response = predictor.response = replace(predictor.response)
            is_score = response.called_method == MARGIN or (
                method == "predict" and estimators.estimator_type(model) == "regressor"
            )
            found = Components(predictor)
            if (is_known and is_score) or (
                cost <= limit
                and not response.is_half
                and found.are_confirmed(self.seed)
                and not response.clipped
            ):
                known.components[key] = found
        return known.components[key]


def read_inputs(model: Any, X: Any, common: CommonParams) -> Inputs:
    """Return the inputs, with the model and the table checked against each other.

    A model that is not fitted is refused before ``X`` is read.
    """
    estimators.check_fitted(model)  # first, as in scikit-learn
    data = with_declared_levels([model], read_dataset(X, common))
    return bind_model(model, data, common)


def bind_model(model: Any, data: Dataset, common: CommonParams) -> Inputs:
    """Return the inputs of a fitted model on a table that has been read.

    The table's columns are checked against the model's. An "auto" response method or
    link is resolved, as is the target. A seed is drawn, and a model that was fitted
    with an offset is replaced by a copy at offset zero.
    """
    response_method = estimators.choose_method(model, common.response_method)
    check_columns(model, response_method, data.table, data.schema.names)
    # pandas' default labels are the rows' places, which `check_row_wise` changes.
    if [getattr(data.table.index, n, None) for n in ("start", "step")] != [0, 1]:
        check_ignores_index(model, response_method, data)
    inputs = Inputs(
        model=estimators.at_zero_offset(model),
        data=data,
        response_method=response_method,
        link=estimators.resolve_link([model], common.link, response_method),
        n_jobs=common.n_jobs,
        verbose=common.verbose,
        seed=draw_seed(common.random_state),
    )
    return with_target(inputs, common.target)


def with_target(inputs: Inputs, target: api.Target) -> Inputs:
    """Return the inputs of the one class or output that ``target`` names.

    That sets ``positive_class`` for a binary classifier, and else ``output``. With None
    they are unchanged. The outputs are learnt from a few rows, and an unknown target is
    refused.
    """
    if target is None:
        return inputs
    data, model, method = inputs.data, inputs.model, inputs.response_method
    rows = weighted_rows(data.n_rows, data.weights)
    with computing("the model's outputs"):
        raw = BatchCaller(model, data)(method, rows[:_PROBED_ROWS], {})
    outputs = name_outputs(model, method, raw)
    position = target_position(target, outputs.names, outputs.classes)
    name = (outputs.classes or outputs.names)[position]
    if outputs.classes is not None and len(outputs.classes) == 2:
        return replace(inputs, target=name, positive_class=position)
    return replace(inputs, target=name, output=position)
