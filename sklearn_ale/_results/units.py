"""An effect, with its bands and comparisons, in the units that a reader asks for."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
from scipy.special import ndtri

from .._core import refits
from .._core.links import apply_link, invert_link
from .._core.stats import Array, ratio
from .._options import check_choice, check_level
from .._params import Units
from .effect import Effect, band_factors

Band = tuple[Array, Array]


class ResponseScale(NamedTuple):
    """What a result's values measure: ``Effects._response_scale``."""

    link: str | None
    is_probability: bool
    mean: Array  # of each output, after the link


class EffectInUnits(NamedTuple):
    """Arrays whose first axis is over the outputs, but for ``ice``'s rows."""

    values: Array
    neutral: Array  # the height of no effect: 0, 1, or that of the reference or mean
    std_error: Array | None
    band: Band | None
    missing_effect: Array | None
    missing_band: Band | None
    comparisons: dict[str, Array]
    observed_band: Band | None  # only in the response's units
    ice: Array | None


def check_units(units: Units, link: str | None) -> None:
    check_choice(units, "units", get_args(Units))
    if units == "ratio" and link is None:
        raise ValueError(
            "units='ratio' needs effects on a log scale. Compute them with link='log' "
            "for rate ratios, or link='logit' for odds ratios."
        )


def in_units(
    effect: Effect,
    scale: ResponseScale,
    units: Units = "effect",
    level: float | None = 0.95,
    simultaneous: bool = False,
    *,
    mirror: bool = False,
) -> EffectInUnits:
    """Convert an effect. ``mirror`` turns it into that of the other of two classes."""
    check_units(units, scale.link)
    check_level(level, "confidence_level", or_none=True)
    convert = partial(_convert, effect, scale, units, mirror)
    values, missing, error = effect.values, effect.missing_effect, effect.std_error
    band = missing_band = observed_band = None
    if level is not None and (error is not None or simultaneous):
        factors = band_factors(effect, level, simultaneous)
        assert error is not None
        band = _band(convert, values, (error.T * factors).T)
        if missing is not None and effect.refit_missing_effects is not None:
            half = factors * refits.std_error(effect.refit_missing_effects)
            half[np.isnan(error).all(axis=1)] = np.nan  # a reference of one group
            missing_band = _band(convert, missing, half)
    comparisons = {name: convert(c) for name, c in _with_gap(effect, scale).items()}
    if units == "response":
        flip: Callable[[Array], Array] = np.asarray
        if mirror:
            flip = partial(_other_class, scale)
        # Format 1 did not keep the means, and their height cannot be guessed.
        for name in {"marginal", "observed"} & set(comparisons):
            comparisons[name] = flip(effect.uncentred.get(name, values * np.nan))
        if level is not None and effect._observed_error is not None:
            observed_band = _sorted(*map(flip, _observed_band(effect, scale, level)))
    shown = convert(values)
    return EffectInUnits(
        values=shown,
        neutral=convert(np.zeros(len(values))),
        std_error=None if error is None else error * _slope(shown, scale, units),
        band=band,
        missing_effect=None if missing is None else convert(missing),
        missing_band=missing_band,
        comparisons=comparisons,
        observed_band=observed_band,
        ice=None if effect.ice is None else np.stack([convert(c) for c in effect.ice]),
    )


def _convert(
    effect: Effect, scale: ResponseScale, units: Units, mirror: bool, values: Array
) -> Array:
    if units != "response":
        values = -values if mirror else values
        return np.exp(values) if units == "ratio" else values
    # With a reference the curve's mean is not zero, and must not count twice.
    response = invert_link((values.T + scale.mean - effect.row_mean).T, scale.link)
    return _other_class(scale, response) if mirror else response


def _other_class(scale: ResponseScale, response: Array) -> Array:
    return 1 - response if scale.is_probability or scale.link == "logit" else -response


def _slope(shown: Array, scale: ResponseScale, units: Units) -> Array | float:
    """Return the conversion's derivative, by which a standard error grows."""
    if units == "effect" or scale.link is None:
        return 1.0
    is_odds = units == "response" and scale.link == "logit"
    return shown * (1 - shown) if is_odds else shown


def _band(convert: Callable[[Array], Array], middle: Array, half: Array) -> Band:
    return _sorted(convert(middle - half), convert(middle + half))


def _sorted(first: Array, second: Array) -> Band:
    return np.minimum(first, second), np.maximum(first, second)


def _with_gap(effect: Effect, scale: ResponseScale) -> dict[str, Array]:
    """Set the observed curve off the marginal one by the model's error at each point.

    Centred each on its own, they would coincide for a model that is always too low.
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
