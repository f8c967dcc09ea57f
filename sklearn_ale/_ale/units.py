"""An effect, with its bands and comparisons, in the units that a reader asks for."""

from collections.abc import Collection
from typing import NamedTuple, get_args

import numpy as np
from scipy.special import ndtri

from .._base import api
from .._base.checks import check_choice, check_level, warn
from .._base.stats import Array, apply_link, invert_link, ratio
from .effect import Effect, band_factors, std_error
from .mean_response import MeanRow, mean_response

Band = tuple[Array, Array]  # its low and high ends

_STEP = 1e-4  # on a link's scale, over which the slope of the mean response is taken


class ResponseScale(NamedTuple):
    """What a result's values measure, which is all that a change of units needs."""

    link: str | None
    is_probability: bool
    mean: Array  # the mean response after the link: (n_outputs,)


def check_units(units: api.Units, link: str | None) -> None:
    """Raise unless effects under this link can be given in these units."""
    check_choice(units, "units", get_args(api.Units))
    if units == "ratio" and link is None:
        raise ValueError(
            "units='ratio' needs effects on a log scale. Compute them with link='log' "
            "for rate ratios, or link='logit' for odds ratios."
        )
    if units == "ratio" and link == "softmax":
        raise ValueError(
            "units='ratio' does not suit class scores, which have a meaning only "
            "beside each other. Use units='response', or compute the effects with "
            "link='logit' for the odds ratios of each class against the rest."
        )


def has_mean_response(effects: Collection[Effect], scale: ResponseScale) -> bool:
    """Tell whether these effects give the mean response over their rows."""
    return scale.link is None or all(
        effect._rests and not any(isinstance(s, MeanRow) for s in effect._rests)
        for effect in effects
    )


class EffectInUnits:
    """An effect, its bands at ``level`` and its comparisons, in some units.

    Each array has its shape in ``Effect``. ``neutral`` is (n_outputs,): the height at
    the reference, or else the rows' mean. ``mirror`` gives the arrays of the other
    class of a binary classifier.
    """

    band: Band | None = None
    missing_band: Band | None = None
    observed_band: Band | None = None  # only in the response's units
    ice: Array | None = None

    def __init__(
        self,
        effect: Effect,
        scale: ResponseScale,
        units: api.Units,
        level: float | None,
        simultaneous: bool,
        *,
        mirror: bool = False,
    ) -> None:
        check_units(units, scale.link)
        check_level(level, "confidence_level", or_none=True)
        self.effect, self.scale, self.units, self.mirror = effect, scale, units, mirror
        if level is not None and (effect.std_error is not None or simultaneous):
            self._add_bands(band_factors(effect, level, simultaneous))
        self.values, missing = self.convert(effect.values), effect.missing_effect
        self.missing_effect = None if missing is None else self.convert(missing)
        self.neutral = self.convert(np.zeros(len(self.values)))
        if units == "response":
            self._add_own_heights(level)
            return
        _warn_of_gaps(effect, scale.link)
        curves = _with_gap(effect, scale)
        self.comparisons = {name: self.convert(curve) for name, curve in curves.items()}
        if effect.ice is not None:
            self.ice = self.convert(effect.ice)

    @property
    def std_error(self) -> Array | None:
        """The effect's, times the slope of the change of units: the delta method."""
        error = self.effect.std_error
        if error is None or self.units == "effect" or self.scale.link is None:
            return error
        if self.units == "ratio":
            return error * self.values
        low, high = self._band(self.effect.values, _STEP)
        return error * ((high - low) / (2 * _STEP))

    def convert(self, values: Array, shifts: Array | float = 0.0) -> Array:
        """Return any values of the effect in these units: (n_outputs, ...).

        A ratio is their exponential, and ``"response"`` is the mean response.
        ``shifts`` first moves each output on its own, on the effect's scale.
        """
        if self.units == "response":
            return self._for_class(self._response(values, shifts))
        values = -(values + shifts) if self.mirror else values + shifts
        return np.exp(values) if self.units == "ratio" else values

    def _response(self, values: Array, shifts: Array | float) -> Array:
        """Return the mean response at the effect's values: (n_outputs, ...).

        Steps that different rows take can add up to more than any row could, so a mean
        probability is cut off at 0 and 1.
        """
        effect, scale = self.effect, self.scale
        # With a reference the curve's mean is not zero, and must not count twice.
        centred = (values.T - effect.row_mean).T
        if scale.link is None:
            response = (centred.T + scale.mean).T + shifts
        elif effect._rests:
            response = mean_response(effect._rests, scale.link, centred, shifts)
        else:
            raise ValueError(
                f"The mean response of {effect.name!r} does not follow from this "
                "result. Compute it for all classes, and a pair together with its main "
                "effects, or use units='effect'."
            )
        return response.clip(0, 1) if scale.is_probability else response

    def _for_class(self, response: Array) -> Array:
        """Return a response or, with ``mirror``, that of the other class."""
        if not self.mirror:
            return response
        is_share = self.scale.is_probability or self.scale.link == "logit"
        return 1 - response if is_share else -response

    def _band(self, middle: Array, half: Array | float) -> Band:
        """Return the ends of ``middle ± half``, each converted on its own."""
        return _sorted(self.convert(middle, -half), self.convert(middle, half))

    def _add_bands(self, factors: Array) -> None:
        """Set the bands, whose half widths are ``factors`` standard errors."""
        effect, error = self.effect, self.effect.std_error
        assert error is not None
        self.band = self._band(effect.values, (error.T * factors).T)
        missing, refits = effect.missing_effect, effect.refit_missing_effects
        if missing is not None and refits is not None:
            half = factors * std_error(refits)
            half[np.isnan(error).all(axis=1)] = np.nan  # a reference of one group
            self.missing_band = self._band(missing, half)

    def _add_own_heights(self, level: float | None) -> None:
        """Set what has a height of its own in the response, as compared curves do.

        Unlike the effect, these are not set off from the mean response. Earlier
        releases stored only some of the heights. A curve without one is NaN, and single
        rows are left out.
        """
        effect, link, flip = self.effect, self.scale.link, self._for_class
        gap = np.full_like(effect.values, np.nan)
        means = {name: effect.uncentred.get(name, gap) for name in effect.comparisons}
        if link is None and means.get("pd") is gap:
            # Its shape is right, so it is put at the effect's height.
            means["pd"] = self._response(effect.comparisons["pd"], 0.0)
        self.comparisons = {name: flip(curve) for name, curve in means.items()}
        lost = ["the partial dependence"] * (means.get("pd") is gap)
        if effect.ice is not None and effect._ice_heights is not None:
            linked = effect.ice + effect._ice_heights[..., None]
            self.ice = flip(np.stack([invert_link(row, link) for row in linked]))
        elif effect.ice is not None:
            lost.append("single rows")
        if lost:
            warn(
                f"An earlier release stored this result, without the heights of "
                f"{' and '.join(lost)}, which units='response' therefore leaves out. "
                "Compute the effects again."
            )
        if level is not None and effect._observed_error is not None:
            low, high = _observed_band(effect, self.scale, level)
            self.observed_band = _sorted(flip(low), flip(high))
        if link is not None and effect.reference is None:
            self.neutral = flip(np.mean([r.overall for r in effect._rests], axis=0))


def _sorted(first: Array, second: Array) -> Band:
    """Return a band's low and high ends, which a mirror image has swapped."""
    return np.minimum(first, second), np.maximum(first, second)


def _warn_of_gaps(effect: Effect, link: str | None) -> None:
    """Warn of any observed mean that the link cannot take, such as a share of 0."""
    if (means := effect.uncentred.get("observed")) is None or link is None:
        return
    gaps = np.isfinite(means) & np.isnan(effect.comparisons["observed"])
    if len(points := effect.grid_values[0][gaps.any(axis=0)]):
        shown = ", ".join(map(str, points[:5])) + ", …" * (len(points) > 5)
        warn(
            f"The observed mean of {effect.name!r} has no value under the {link} link "
            f"at {shown}, where the rows have no events or nothing else, so that curve "
            "has a gap (NaN) there. units='response' shows those points."
        )


def _with_gap(effect: Effect, scale: ResponseScale) -> dict[str, Array]:
    """Return the centred comparisons, with ``"observed"`` placed by ``"marginal"``.

    The gap between the two is then the model's error at each point. Centred each on
    its own, they would coincide for a model that is always too low.
    """
    if not {"marginal", "observed"} <= set(effect.uncentred):
        return effect.comparisons
    actual, expected = (
        apply_link(effect.uncentred[name], scale.link)
        for name in ("observed", "marginal")
    )
    observed = effect.comparisons["marginal"] + actual - expected
    return effect.comparisons | {"observed": observed}


def _observed_band(effect: Effect, scale: ResponseScale, level: float) -> Band:
    """Return a confidence band for the mean of ``y`` at each grid point."""
    assert effect._observed_error is not None
    means, (errors, n_rows) = effect.uncentred["observed"], effect._observed_error
    z = ndtri(0.5 + level / 2)
    if scale.is_probability:  # Wilson's interval, which holds at shares of 0 and 1
        prior = ratio(z**2, n_rows, np.nan)
        half = np.sqrt(prior * np.maximum(means * (1 - means), 0) + prior**2 / 4)
        middle = means + prior / 2
        return (middle - half) / (1 + prior), (middle + half) / (1 + prior)
    if scale.link == "log":  # a rate stays positive; one of no events has no interval
        factor = np.exp(z * ratio(errors, means, np.nan))
        return means / factor, means * factor
    return means - z * errors, means + z * errors
