"""The response: a model's chosen outputs, on the chosen scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from .._base.stats import Array, apply_link, invert_link, less_class_mean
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
    margin_factor: float | None = None  # set if the response is read off the margins
    centres_margins: bool = False  # whether those are a softmax's, one for each class
    clipped: bool = False

    @property
    def called_method(self) -> str:
        """The method to call: ``method``, or the margin if that is the response."""
        return self.method if self.margin_factor is None else MARGIN

    @property
    def invertible_link(self) -> str | None:
        """The link, or None for one class's score, which gives no probability alone."""
        is_lone = self.link == "softmax" and len(self.outputs.columns) == 1
        return None if is_lone else self.link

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
        needs_every_class = self.centres_margins or self.link == "softmax"
        if not needs_every_class and self.margin_factor is None:
            values = self.outputs.pick(values)
        elif not needs_every_class:  # the factor has the sign of a mirror image
            values = self._explained(values)
        if not np.isfinite(values).all():
            n_bad = np.count_nonzero(~np.isfinite(values).all(axis=0))
            raise BadPredictions(
                f"{n_bad} of {values.shape[1]} predictions are not finite (NaN or "
                "infinity). The model must give a number for every row, including rows "
                "whose values are recombined."
            )
        if self.margin_factor is None:
            values = self.apply_link(values)
        else:
            margins = less_class_mean(values) if self.centres_margins else values
            values = self.margin_factor * margins
        return self._explained(values) if needs_every_class else values

    def _explained(self, values: Array) -> Array:
        """Return those of the model's outputs that are explained."""
        columns = self.outputs.columns
        return values[columns] if len(columns) < len(values) else values

    def apply_link(self, values: Array) -> Array:
        """Return predictions or probabilities on the scale of the link.

        The softmax needs the probabilities of all classes.
        """
        if self.link is None:
            return values
        if self.link == "softmax":
            return less_class_mean(self._log_probabilities(values))
        return _log(values) if self.link == "log" else self._logit(values)

    def calibrate(self, raw: RawOutput) -> None:
        """Set ``limits``, at which the log-odds are clipped, from some probabilities.

        Votes, such as a forest's, are either certain or far from it, and keep a mild
        bound. Other probabilities are clipped only where their digits run out.
        """
        values = self.outputs.pick(raw.values)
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
        elif self.centres_margins:  # the other classes' margins are rounded too
            size += 1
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
        odds = logit(self._as_probabilities(values))
        if odds.min() < self.limits[0] or odds.max() > self.limits[1]:
            self.clipped = True
        return np.clip(odds, *self.limits)

    def _log_probabilities(self, values: Array) -> Array:
        """Return logarithms down to the lower limit, and note if any were clipped."""
        values, least = self._as_probabilities(values), expit(self.limits[0])
        if values.min() < least * (1 - 1e-9):  # the limit is a rounded probability
            self.clipped = True
        return np.log(np.maximum(values, least))

    def _as_probabilities(self, values: Array) -> Array:
        """Return values within 0 to 1, or raise if more than rounding takes any out."""
        slack = 4 * self.eps  # an average of probabilities can round past 1
        if n_bad := np.count_nonzero((values < -slack) | (values > 1 + slack)):
            raise BadPredictions(
                f"link={self.link!r} needs probabilities, but {n_bad} values of "
                f"{self.method} lie outside [0, 1]. Use link=None."
            )
        return np.clip(values, 0, 1)


def _log(values: Array) -> Array:
    """Return the logarithms of predictions, or raise if any is not positive."""
    if n_bad := np.count_nonzero(values <= 0):
        raise BadPredictions(
            f"link='log' needs positive predictions, but {n_bad} of {values.size} are "
            "not positive. Use link=None."
        )
    return np.log(values)


def margin_factor(
    margins: Array, probabilities: Array, link: str, eps: float
) -> float | None:
    """Return the factor that takes margins to a link's scale; None if none does.

    It is 1 for most models, 2 under an exponential loss, and negative for the first of
    two classes. Both arrays have shape (n_outputs, n_rows), and ``eps`` is their
    precision. The link is "logit" or, for centred margins, "softmax".
    """
    if margins.shape != probabilities.shape:
        return None
    is_clear = (probabilities > 1e-6) & (probabilities < 1 - 1e-6)
    linked = apply_link(np.where(is_clear, probabilities, 0.0), link)
    usable = np.isfinite(linked) & (np.abs(margins) > 1e-3)
    fitted = [np.median(linked[usable] / margins[usable])] if usable.any() else []
    for factor in (1.0, -1.0, 2.0, -2.0, *fitted):
        expected = invert_link(factor * margins, link)
        if np.allclose(expected, probabilities, rtol=1e3 * eps, atol=4 * eps):
            return float(factor)
    return None
