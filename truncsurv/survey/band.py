"""One scale for fluxes and luminosities: "brightness" is minus a magnitude, or the log10 of anything else."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError
from ..sample.axis import Axis

LUMINOSITY_UNITS = (u.erg / u.s, u.W / u.Hz, u.erg, u.erg / u.s / u.AA)
LARGEST_LOGARITHM = 100
"""No luminosity in those units is this small, so a smaller number is its log10."""


@dataclass(frozen=True)
class Scale:
    """An axis of fluxes or of luminosities, and the way to brightness and back."""

    axis: Axis

    def brightness(self, values: Array, unit: Any, what: str) -> Array:
        if self.axis.is_magnitude:
            return -self.axis.take(values, unit, what)
        if Axis("", unit).is_logarithmic and not Axis("", unit).is_magnitude:
            return self.axis.logarithm().take(values, unit, what)
        if unit is None and self.axis.unit in LUMINOSITY_UNITS and ((values > 10) & (values < LARGEST_LOGARITHM)).any():
            raise InputError(
                f"{what} is far too small to be in {self.axis.unit}. If it is a logarithm, raise 10 to its power."
            )
        with np.errstate(divide="ignore"):
            return np.log10(np.maximum(self.axis.take(values, unit, what), 0.0))

    def values(self, brightness: Array) -> Array:
        with np.errstate(over="ignore"):
            return -brightness if self.axis.is_magnitude else 10.0**brightness


@dataclass(frozen=True)
class Band:
    """What a survey measures. ``zero_point`` is the brightness of the luminosity less that of the flux, at 10 pc."""

    limit_unit: Any
    flux: Scale
    luminosity: Scale
    zero_point: float

    @property
    def is_magnitude(self) -> bool:
        return self.flux.axis.is_magnitude

    @property
    def per_dex(self) -> float:
        return 2.5 if self.is_magnitude else 1.0

    @property
    def step_unit(self) -> Any:
        return u.mag if self.is_magnitude else u.dex

    def flux_brightness(self, values: Array, unit: Any, what: str) -> Array:
        """The brightness of fluxes; those with no unit are in that of the survey's limit."""
        return self.flux.brightness(values, self.limit_unit if unit is None else unit, what)


@lru_cache(maxsize=64)
def band_of(unit: Any) -> Band:
    """The band of a survey whose limit is in ``unit``."""
    if unit is None or isinstance(unit, u.UnrecognizedUnit) or unit is u.dex:
        raise InputError(
            f"faint_limit needs a unit of magnitude, flux or flux density{f', not {str(unit)!r}' if unit else ''}: "
            "it says which kind of survey this is. For example 19.1 * u.mag or 2.5 * u.mJy."
        )
    if Axis("", unit).is_magnitude:
        if unit is not u.mag and not isinstance(unit, u.MagUnit):
            raise InputError(f"faint_limit is in {unit}, but a magnitude limit must be in mag or a system such as AB.")
        return Band(unit, Scale(Axis("the limit", unit)), Scale(Axis("absolute magnitude", u.mag)), 0.0)
    linear = getattr(unit, "physical_unit", unit)
    emitted = linear * u.cm**2
    if linear.is_equivalent(u.erg / u.s) or linear.is_equivalent(u.m):
        raise InputError(f"faint_limit is in {unit}, which is not a flux. Cuts in luminosity go in luminosity_range.")
    luminosity_unit = next((each for each in LUMINOSITY_UNITS if emitted.is_equivalent(each)), emitted)
    sphere = 4 * np.pi * (10 * u.pc.to(u.cm)) ** 2 * emitted.to(luminosity_unit)
    return Band(unit, Scale(Axis("the limit", linear)), Scale(Axis("luminosity", luminosity_unit)), np.log10(sphere))
