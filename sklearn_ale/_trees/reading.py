"""From an estimator to its trees."""

from typing import Any

from .._model.estimators import is_function, overrides_prediction, split_pipeline
from . import read_lightgbm, read_sklearn, read_xgboost
from .ensemble import ParsedEnsemble, Unreadable, guarded
from .steps import check_column_wise

_READERS = {
    "lightgbm": read_lightgbm.read,
    "xgboost": read_xgboost.read,
    "sklearn": read_sklearn.read,
}


def read_model(
    model: Any, method: str, link: str | None
) -> tuple[list[Any], ParsedEnsemble]:
    """Return a pipeline's steps and its trees, or raise ``Unreadable``."""
    steps, final = split_pipeline(model)
    name = "a plain function" if is_function(final) else type(final).__name__
    homes = [kind.__module__.partition(".")[0] for kind in type(final).__mro__]
    library = next((home for home in _READERS if home in homes), "")
    reading = guarded(_READERS[library], final) if library else None
    if reading is None:
        raise Unreadable(f"{name} is not a tree model that can be read")
    if overrides_prediction(final):
        raise Unreadable(f"{name} is a subclass that overrides its prediction")
    for step in steps:
        check_column_wise(step)
    _check_is_sum(reading, method, link)
    return steps, reading


def _check_is_sum(reading: ParsedEnsemble, method: str, link: str | None) -> None:
    if (method, link) in reading.sums:
        return
    options = [f"response_method={m!r} with link={k!r}" for m, k in reading.sums]
    remedy = f"; ask for {' or '.join(options)}" if options else ""
    raise Unreadable(
        f"its {method} with link={link!r} is not a sum over leaves{remedy}"
    )
