"""Which outputs a plot shows, and what to call them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.stats import Array
from ..._results.base import OnScale

MAX_OUTPUTS = 10  # as many as matplotlib's default colours tell apart


@dataclass(frozen=True)
class ShownOutput:
    """One output to draw: the row ``index`` of a result's arrays.

    A binary classifier's result holds only one class. The other is its mirror image,
    ``shift - value``, and has a ``sign`` of -1.
    """

    index: int
    label: str
    sign: float = 1.0
    shift: float = 0.0

    def change(self, values: Array) -> Array:
        """Return ``sign * values[index]``, of centred effects (n_outputs, ...)."""
        return self.sign * values[self.index]

    def level(self, values: Array) -> Array:
        """Return ``shift + sign * values[index]``, of responses (n_outputs, ...)."""
        return self.shift + self.change(values)


def choose_outputs(result: OnScale, target: Any) -> list[ShownOutput]:
    """Return the outputs to draw: the one that ``target`` names, or all for ``None``.

    Each has its position in the result's arrays and its label. If ``target`` is the
    class that a binary result does not hold, it also has the sign and shift that mirror
    the other.
    """
    names = result.output_names
    if target is None:
        return [ShownOutput(i, _label(result, name)) for i, name in enumerate(names)]
    position, name = result._find_output(target)
    if name == names[position]:
        return [ShownOutput(position, _label(result, name))]
    is_probability = result.response_method == "predict_proba" and result.link is None
    return [ShownOutput(0, _label(result, name), -1.0, float(is_probability))]


def strongest_outputs(
    outputs: list[ShownOutput], strengths: Array
) -> list[ShownOutput]:
    """Return the ``MAX_OUTPUTS`` outputs of largest ``strengths``, in their order."""
    if len(outputs) <= MAX_OUTPUTS:
        return outputs
    kept = np.argsort(-strengths, kind="stable")[:MAX_OUTPUTS]
    return [outputs[i] for i in np.sort(kept)]


def left_out_outputs(result: OnScale, outputs: list[ShownOutput]) -> str:
    """Return the caption's sentence on the outputs that are not drawn.

    ``outputs`` are those that are drawn. It is "" if they are all, or only one.
    """
    n_outputs = len(result.output_names)
    if len(outputs) in (1, n_outputs):
        return ""
    kind = "outputs" if result.classes is None else "classes"
    return (
        f"The {len(outputs)} {kind} that vary most are drawn, and "
        f"{n_outputs - len(outputs)} of {n_outputs} are left out"
    )


def _label(result: OnScale, name: Any) -> str:
    """Return an output's name as text; a class that is a bare number gets "class"."""
    is_bare = result.classes is not None and not isinstance(name, str)
    return f"class {name}" if is_bare else str(name)


def quantity(
    result: OnScale, outputs: list[ShownOutput], scale: str | None = None
) -> str:
    """Return the words for what is shown, such as "log-odds of >50K".

    The output is named if only one is drawn, and it is a class or one of several
    outputs. ``scale`` replaces the result's own word, here "log-odds".
    """
    is_named = result._names_outputs and len(outputs) == 1
    suffix = f" of {outputs[0].label}" if is_named else ""
    return (scale or result.scale) + suffix
