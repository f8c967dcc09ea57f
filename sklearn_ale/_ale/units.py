"""An effect, with its bands and comparisons, in the units that a reader asks for."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple, get_args

import numpy as np
from scipy.special import ndtri

from .._base.checks import check_choice, check_level, warn
from .._base.params import Units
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


class EffectInUnits(NamedTuple):
    """An effect's arrays in one unit. Each has its shape in ``Effect``."""

    values: Array
    neutral: Array  # (n_outputs,): the height at the reference, or else the rows' mean
    std_error: Array | None
    band: Band | None
    missing_effect: Array | None
    missing_band: Band | None
    comparisons: dict[str, Array]
    observed_band: Band | None  # only in the response's units
    ice: Array | None
    convert: Callable[[Array], Array]  # does the same to any values: (n_outputs, ...)


def check_units(units: Units, link: str | None) -> None:
    """Raise unless effects under this link can be given in these units."""
    check_choice(units, "units", get_args(Units))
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


def in_units(
    effect: Effect,
    scale: ResponseScale,
    units: Units = "effect",
    level: float | None = 0.95,
    simultaneous: bool = False,
    *,
    mirror: bool = False,
) -> EffectInUnits:
    """Return an effect, its bands at ``level`` and its comparisons, in some units.

    ``mirror`` gives those of the other class of a binary classifier.
    """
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
            half = factors * std_error(effect.refit_missing_effects)
            half[np.isnan(error).all(axis=1)] = np.nan  # a reference of one group
            missing_band = _band(convert, missing, half)
    neutral = convert(np.zeros(len(values)))
    if units == "response":
        flip = partial(_for_class, scale, mirror)
        means, ice = _own_heights(effect, scale)
        comparisons = {name: flip(curve) for name, curve in means.items()}
        ice = None if ice is None else flip(ice)
        if level is not None and effect._observed_error is not None:
            observed_band = _sorted(*map(flip, _observed_band(effect, scale, level)))
        if scale.link is not None and effect.reference is None:
            neutral = flip(np.mean([part.overall for part in effect._rests], axis=0))
    else:
        _warn_of_gaps(effect, scale.link)
        comparisons = {name: convert(c) for name, c in _with_gap(effect, scale).items()}
        ice = None if effect.ice is None else np.stack([convert(c) for c in effect.ice])
    converted = convert(values)
    if error is not None and units == "ratio":  # times the slope: the delta method
        error = error * converted
    elif error is not None and units == "response" and scale.link is not None:
        low, high = _band(convert, values, np.array(_STEP))
        error = error * ((high - low) / (2 * _STEP))
    return EffectInUnits(
        values=converted,
        neutral=neutral,
        std_error=error,
        band=band,
        missing_effect=None if missing is None else convert(missing),
        missing_band=missing_band,
        comparisons=comparisons,
        observed_band=observed_band,
        ice=ice,
        convert=convert,
    )


def _own_heights(
    effect: Effect, scale: ResponseScale
) -> tuple[dict[str, Array], Array | None]:
    """Return the compared curves and the single rows' as values of the response.

    Unlike the effect, these are not set off from the mean response: each has a height
    of its own. Earlier releases stored only some of the heights. A curve without one
    is NaN, and single rows are left out.
    """
    gap = np.full_like(effect.values, np.nan)
    means = {name: effect.uncentred.get(name, gap) for name in effect.comparisons}
    if scale.link is None and means.get("pd") is gap:
        # Its shape is right, so it is put at the effect's height.
        means["pd"] = _response(effect, scale, effect.comparisons["pd"], 0.0)
    lost = ["the partial dependence"] * (means.get("pd") is gap)
    ice = None
    if effect.ice is not None and effect._ice_heights is not None:
        linked = effect.ice + effect._ice_heights[..., None]
        ice = np.stack([invert_link(row, scale.link) for row in linked])
    elif effect.ice is not None:
        lost.append("single rows")
    if lost:
        warn(
            f"An earlier release stored this result, without the heights of "
            f"{' and '.join(lost)}, which units='response' therefore leaves out. "
            "Compute the effects again."
        )
    return means, ice


def _convert(
    effect: Effect,
    scale: ResponseScale,
    units: Units,
    mirror: bool,
    values: Array,
    shifts: Array | float = 0.0,
) -> Array:
    """Return an effect's values in some units, in their shape: (n_outputs, ...).

    A ratio is their exponential, and ``"response"`` is the mean response. ``shifts``
    first moves each output on its own, on the effect's scale. With ``mirror`` they are
    those of a binary classifier's other class.
    """
    if units != "response":
        values = -(values + shifts) if mirror else values + shifts
        return np.exp(values) if units == "ratio" else values
    return _for_class(scale, mirror, _response(effect, scale, values, shifts))


def _response(
    effect: Effect, scale: ResponseScale, values: Array, shifts: Array | float
) -> Array:
    """Return the mean response at an effect's values: (n_outputs, ...).

    Steps that different rows take can add up to more than any row could, so a mean
    probability is cut off at 0 and 1.
    """
    # With a reference the curve's mean is not zero, and must not count twice.
    centred = (values.T - effect.row_mean).T
    if scale.link is None:
        response = (centred.T + scale.mean).T + shifts
    elif effect._rests:
        response = mean_response(effect._rests, scale.link, centred, shifts)
    else:
        raise ValueError(
            f"The mean response of {effect.name!r} does not follow from this result. "
            "Compute it for all classes, and a pair together with its main effects, or "
            "use units='effect'."
        )
    return response.clip(0, 1) if scale.is_probability else response


def _for_class(scale: ResponseScale, mirror: bool, response: Array) -> Array:
    """Return a response or, with ``mirror``, a binary classifier's other class's."""
    if not mirror:
        return response
    return 1 - response if scale.is_probability or scale.link == "logit" else -response


def _band(convert: Callable[..., Array], middle: Array, half: Array) -> Band:
    """Return the ends of ``middle ± half``, each converted on its own."""
    return _sorted(convert(middle, -half), convert(middle, half))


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
