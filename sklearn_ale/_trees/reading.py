"""From an estimator to its trees, and from their margins to the response."""

from typing import Any

import numpy as np

from .._base.stats import Array, less_class_mean
from .._libraries import adapt, read_trees, unwrap
from .._libraries.parsed import (
    InverseLink,
    MarginMap,
    ParsedEnsemble,
    Unreadable,
    guarded,
)
from .._model.response import MARGIN, Response


def read_model(model: Any) -> ParsedEnsemble:
    """Return the trees of a model or a pipeline, or raise ``Unreadable``.

    A pipeline is refused too if one of its steps may mix columns.
    """
    parsed = read_trees(model)
    for step in parsed.steps:
        guarded(check_column_wise, step)
    return parsed


def check_column_wise(step: Any) -> None:
    """Raise ``Unreadable`` unless a pipeline's step is known to keep columns apart.

    That is, each column that it makes must come from one input column alone.
    """
    if step is None or isinstance(step, str):  # "passthrough" or "drop"
        return
    adapter = adapt(unwrap(step))
    if (parts := adapter.parts()) is not None:
        for part in parts:
            check_column_wise(part)
    elif not adapter.is_column_wise():
        raise Unreadable(f"the pipeline's {adapter.name} may mix columns")


class MarginResponse:
    """Turns the trees' margins into a call's response.

    It applies the model's own inverse link, picks the outputs that are explained, and
    applies the call's link. Where the two links cancel it applies neither, and the
    response is a sum of leaves. It raises ``Unreadable`` if the margins do not fit the
    outputs.
    """

    def __init__(self, parsed: ParsedEnsemble, response: Response) -> None:
        self.n_margins, self.columns = parsed.n_margins, response.outputs.columns
        self.margin_map = parsed.responses[response.method, None]
        self.response = None if response.link is None else response
        self.is_centred = response.centres_margins
        # A link cancels the inverse link only where the response is not clipped.
        is_clipped = response.link != "log" and response.margin_factor is None
        if self.is_centred:
            assert response.margin_factor is not None
            self.margin_map, self.response = MarginMap(response.margin_factor), None
        elif not is_clipped and (response.method, response.link) in parsed.responses:
            self.margin_map = parsed.responses[response.method, response.link]
            self.response = None
        if self.n_margins == 1 and response.width == 2:
            self._choose_one_of_two_classes(response.link)
        elif self.n_margins != response.width:
            raise Unreadable(
                f"its trees have {self.n_margins} outputs, and its response "
                f"{response.width}"
            )
        if response.outputs.mirror is not None:
            if response.method != MARGIN or not self.margin_map.is_sum:
                raise Unreadable("its trees give only the second of its two classes")
            self.margin_map = MarginMap(-self.factor)

    def _choose_one_of_two_classes(self, link: str | None) -> None:
        """Set the map and ``columns`` to give a binary class from the one margin.

        The margin is the second class's, so its sign is flipped for the first. Raise
        ``Unreadable`` if both are asked for, or if the first is and the response is
        neither a sigmoid nor log-odds.
        """
        inverse = self.margin_map.inverse_link
        is_log_odds = link == "logit" and self.is_sum
        if self.columns == [0] and (inverse == "sigmoid" or is_log_odds):
            self.margin_map = MarginMap(-self.factor, inverse)
        elif self.columns != [1]:
            raise Unreadable("its trees give only the second of its two outputs")
        self.columns = [0]

    @property
    def factor(self) -> float:
        return self.margin_map.factor

    @property
    def inverse_link(self) -> InverseLink | None:
        """The name of the one function from scaled margins to the response.

        It is None if more follows: a further step of the model's, or the call's link.
        """
        is_plain = self.margin_map.then is None and self.response is None
        return self.margin_map.inverse_link if is_plain else None

    @property
    def is_sum(self) -> bool:
        """Whether the response is linear in the leaves."""
        return self.inverse_link == "identity"

    @property
    def weights(self) -> Array:
        """The matrix, margins × outputs, that gives a response that is a sum.

        It has ``factor`` at each explained output's margin, and 0 elsewhere. If the
        margins are centred, their mean is taken off as well.
        """
        shared = self.is_centred / self.n_margins
        return self.factor * (np.eye(self.n_margins) - shared)[:, self.columns]

    def __call__(self, margins: Array) -> Array:
        """Return the response (outputs × …) of some margins (margins × …)."""
        values = self.margin_map(margins)
        if self.is_centred:
            return less_class_mean(values)[self.columns]
        if self.response is not None and self.response.link == "softmax":
            return self.response.apply_link(values)[self.columns]
        if len(self.columns) < self.n_margins:
            values = values[self.columns]
        return values if self.response is None else self.response.apply_link(values)
