"""Which outputs a plot shows, and what to call them."""

from dataclasses import dataclass
from typing import Any

from .._core.stats import Array
from .._options import check_target
from .._results.base import Results


@dataclass(frozen=True)
class View:
    """One output, or the mirror image that a binary classifier's other class is."""

    index: int
    label: str
    sign: float = 1.0
    shift: float = 0.0

    def change(self, values: Array) -> Array:
        return self.sign * values[self.index]

    def level(self, values: Array) -> Array:
        return self.shift + self.change(values)


def choose_views(result: Results[Any], target: Any) -> list[View]:
    names = result.output_names
    if target is None:
        return [View(i, _label(result, name)) for i, name in enumerate(names)]
    check_target(target, names, result.classes)
    if result.classes is None:
        return [View(int(target), str(names[target]))]
    if target in names:
        return [View(names.index(target), _label(result, target))]
    if result.link == "log":
        raise ValueError(
            f"The log probability of {target!r} does not follow from that of "
            f"{names[0]!r}. Pass target={target!r} to from_estimator."
        )
    is_probability = result.response_method == "predict_proba" and result.link is None
    return [View(0, _label(result, target), -1.0, float(is_probability))]


def _label(result: Results[Any], name: Any) -> str:
    is_bare = result.classes is not None and not isinstance(name, str)
    return f"class {name}" if is_bare else str(name)


def quantity(result: Results[Any], views: list[View]) -> str:
    """Say what is shown, such as "log-odds of >50K"."""
    is_named = result.classes is not None or len(result.output_names) > 1
    return (
        f"{result.scale} of {views[0].label}"
        if is_named and len(views) == 1
        else result.scale
    )
