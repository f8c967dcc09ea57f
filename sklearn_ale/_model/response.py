"""The response: a model's chosen outputs, on the chosen scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from .._core.stats import Array
from .output import BadPredictions, Outputs, RawOutput

MARGIN = "decision_function"  # which stays exact where probabilities saturate
_COARSE = -float(logit(1e-6))
_SINGLE_EPS = float(np.finfo(np.float32).eps)
_CANCELLATION = 1e3  # how much larger than a response the terms inside it may be


@dataclass
class Response:
    """The way from a model's raw output to the values that are explained.

    It picks the outputs and applies the link. ``width`` is the number of columns that
    the model returns, and ``eps`` their precision. It is small, and holds no model.
    """

    method: str
    link: str | None
    outputs: Outputs
    width: int
    eps: float
    limits: tuple[float, float] = (-_COARSE, _COARSE)  # of the log-odds
    margin_factor: float | None = None  # set if the log-odds are read off the margin
    clipped: bool = False

    @property
    def called_method(self) -> str:
        """The method to call: ``method``, or the margin if that gives the log-odds."""
        return self.method if self.margin_factor is None else MARGIN

    @property
    def is_half(self) -> bool:
        """Whether the model answers in floats of 16 bits or fewer."""
        return self.eps > _SINGLE_EPS

    @property
    def cancellation(self) -> float:
        """The share of the response's deviation that opposed terms may round off.

        Half floats are summed in float32. By their own precision it would be all of it.
        """
        return _CANCELLATION * min(self.eps, _SINGLE_EPS)

    def __call__(self, raw: RawOutput) -> Array:
        """Return the response from ``called_method``'s output: (n_outputs, n_rows)."""
        values = raw.values
        if self.margin_factor is None and len(values) != self.width:
            raise BadPredictions(
                f"The model returned {len(values)} outputs for some rows and "
                f"{self.width} for others. Their number must not depend on the rows."
            )
        if len(self.outputs.columns) < len(values):
            values = values[self.outputs.columns]
        if not np.isfinite(values).all():
            n_bad = np.count_nonzero(~np.isfinite(values).all(axis=0))
            raise BadPredictions(
                f"{n_bad} of {values.shape[1]} predictions are not finite (NaN or "
                "infinity). The model must give a number for every row, including rows "
                "whose values are recombined."
            )
        if self.margin_factor is not None:
            return self.margin_factor * values
        return self.apply_link(values)

    def apply_link(self, values: Array) -> Array:
        """Return predictions or probabilities on the scale of the link."""
        if self.link is None:
            return values
        return _log(values) if self.link == "log" else self._logit(values)

    def calibrate(self, raw: RawOutput) -> None:
        """Set ``limits``, at which the log-odds are clipped, from some probabilities.

        Votes, such as a forest's, are either certain or far from it, and keep a mild
        bound. Other probabilities are clipped only where their digits run out.
        """
        values = raw.values[self.outputs.columns]
        odds = logit(values[(values > 0) & (values < 1)])
        if odds.size == values.size or (np.abs(odds) > _COARSE).any():
            finest = -float(logit(self.eps / 2))
            self.limits = (float(odds.min(initial=-finest)), finest)

    def rounding(self, values: Array) -> Array:
        """Return a bound on the rounding in a difference of responses near ``values``.

        Both have shape (n_outputs, n_rows).
        """
        size = np.abs(values)
        size += size.mean(axis=1, keepdims=True)
        if self.link is not None and self.margin_factor is None:
            # A probability near 1 has few digits left for its log-odds.
            size += 1 + (np.exp(np.minimum(values, 40)) if self.link == "logit" else 0)
        # Half floats are summed in float32, so their errors pile up less. And 16 steps
        # of bfloat16 would hide a quarter of the response.
        n_steps = 2 if self.is_half else 16
        # The second term allows for large terms that cancel inside the model.
        return n_steps * self.eps * size + 1e-10 * values.std(axis=1, keepdims=True)

    def clipping_note(self) -> str:
        """Return the warning that probabilities were clipped, with the bounds."""
        low, high = self.limits
        return (
            "Probabilities at 0 or 1 have no log-odds, and were clipped to "
            f"{expit(low):.3g} and 1 - {expit(-high):.3g}. Effects near them depend on "
            "that bound; link=None avoids it."
        )

    def _logit(self, values: Array) -> Array:
        """Return the log-odds within ``limits``, and note if any were clipped."""
        slack = 4 * self.eps  # an average of probabilities can round past 1
        if n_bad := np.count_nonzero((values < -slack) | (values > 1 + slack)):
            raise BadPredictions(
                f"link='logit' needs probabilities, but {n_bad} values of "
                f"{self.method} lie outside [0, 1]. Use link=None."
            )
        odds = logit(np.clip(values, 0, 1))
        if odds.min() < self.limits[0] or odds.max() > self.limits[1]:
            self.clipped = True
        return np.clip(odds, *self.limits)


def _log(values: Array) -> Array:
    """Return the logarithms of predictions, or raise if any is not positive."""
    if n_bad := np.count_nonzero(values <= 0):
        raise BadPredictions(
            f"link='log' needs positive predictions, but {n_bad} of {values.size} are "
            "not positive. Use link=None."
        )
    return np.log(values)


def log_odds_factor(margin: Array, probabilities: Array, eps: float) -> float | None:
    """Return the factor by which the margin gives the log-odds, or None if none does.

    It is 1 for most models, and 2 under an exponential loss. Both arrays have shape
    (n_outputs, n_rows), and ``eps`` is their precision.
    """
    if margin.shape != probabilities.shape:
        return None
    clear = (np.abs(probabilities - 0.5) < 0.49) & (np.abs(margin) > 1e-3)
    fitted = (
        [np.median(logit(probabilities[clear]) / margin[clear])] if clear.any() else []
    )
    for factor in (1.0, 2.0, *fitted):
        if np.allclose(
            expit(factor * margin), probabilities, rtol=1e3 * eps, atol=4 * eps
        ):
            return float(factor)
    return None
