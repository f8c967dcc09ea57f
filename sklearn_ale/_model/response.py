"""The response: a model's chosen outputs, on the chosen scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from .._core.stats import Array
from .output import BadPredictions, Outputs, RawOutput

LINKS = (None, "auto", "logit", "log")
_BOUND = 1e-6


@dataclass
class Response:
    """Turns raw output into outputs × rows. It is small, and holds no model."""

    method: str
    link: str | None
    outputs: Outputs
    width: int
    eps: float
    limits: tuple[float, float] = (float(logit(_BOUND)), -float(logit(_BOUND)))
    from_margin: bool = False  # the log-odds are read off decision_function
    clipped: bool = False

    @property
    def called_method(self) -> str:
        return "decision_function" if self.from_margin else self.method

    def __call__(self, raw: RawOutput) -> Array:
        values = raw.values
        if not self.from_margin:
            if len(values) != self.width:
                raise BadPredictions(
                    f"The model returned {len(values)} outputs for some rows and "
                    f"{self.width} for others. Their number must not depend on the "
                    "rows."
                )
            if len(self.outputs.columns) < self.width:
                values = values[self.outputs.columns]
        if not np.isfinite(values).all():
            n_bad = np.count_nonzero(~np.isfinite(values).all(axis=0))
            raise BadPredictions(
                f"{n_bad} of {values.shape[1]} predictions are not finite (NaN or "
                "infinity). The model must give a number for every row, including rows "
                "whose values are recombined."
            )
        if self.link is None or self.from_margin:
            return values
        return _log(values) if self.link == "log" else self._logit(values)

    def calibrate(self, raw: RawOutput) -> None:
        """Widen the stand-ins for certainty to beyond every other row's log-odds."""
        values = raw.values[self.outputs.columns]
        inside = values[(values > 0) & (values < 1)]
        if len(inside):
            low, high = logit([inside.min(), inside.max()])
            self.limits = (min(self.limits[0], low), max(self.limits[1], high))

    def loses_precision(self, raw: RawOutput) -> bool:
        """Tell whether a binary classifier's probabilities blur its log-odds."""
        is_binary = self.method == "predict_proba" and self.outputs.columns == [1]
        return bool(self.link == "logit" and is_binary and raw.values.min() < _BOUND)

    def is_margin(self, raw: RawOutput, margin: RawOutput) -> bool:
        """Tell whether a decision function is the log-odds of these probabilities."""
        return len(margin.values) == 1 and np.allclose(
            expit(margin.values[0]), raw.values[1], rtol=0, atol=16 * raw.eps
        )

    def rounding(self, values: Array) -> Array:
        """Bound the rounding error in a difference of responses near ``values``."""
        size = np.abs(values)
        size += size.mean(axis=1, keepdims=True)
        if self.link is not None and not self.from_margin:
            # A probability near 1 has few digits left for its log-odds.
            size += 1 + (np.exp(np.minimum(values, 40)) if self.link == "logit" else 0)
        # The second term allows for large terms that cancel inside the model.
        return 16 * self.eps * size + 1e-10 * values.std(axis=1, keepdims=True)

    def clipping_note(self) -> str:
        low, high = self.limits
        return (
            "Probabilities of exactly 0 or 1 have no log-odds, and were clipped to "
            f"{expit(low):.3g} and 1 - {expit(-high):.3g}. Effects near them depend on "
            "that bound; link=None avoids it."
        )

    def _logit(self, values: Array) -> Array:
        slack = 4 * self.eps  # an average of probabilities can round past 1
        if n_bad := np.count_nonzero((values < -slack) | (values > 1 + slack)):
            raise BadPredictions(
                f"link='logit' needs probabilities, but {n_bad} values of "
                f"{self.method} lie outside [0, 1]. Use link=None."
            )
        odds = logit(np.clip(values, 0, 1))
        if np.isinf(odds).any():
            self.clipped = True
            np.nan_to_num(
                odds, copy=False, neginf=self.limits[0], posinf=self.limits[1]
            )
        return odds


def _log(values: Array) -> Array:
    if n_bad := np.count_nonzero(values <= 0):
        raise BadPredictions(
            f"link='log' needs positive predictions, but {n_bad} of {values.size} are "
            "not positive. Use link=None."
        )
    return np.log(values)


def resolve_link(link: str | None, method: str) -> str | None:
    if link == "auto":
        return "logit" if method == "predict_proba" else None
    return link
