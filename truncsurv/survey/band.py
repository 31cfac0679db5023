"""One scale for fluxes, luminosities and masses: "brightness" is minus a magnitude, or the log10 of anything else."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError
from ..io.units import quantity_from_text
from ..sample.axis import Axis
from ..sample.columns import ends, numbers

LUMINOSITY_UNITS = (u.erg / u.s, u.W / u.Hz, u.erg, u.erg / u.s / u.AA)
LARGEST_LOGARITHM = 100
"""No luminosity in those units is this small, so a smaller number is its log10."""
TEN_PARSEC_SPHERE = 4 * np.pi * (10 * u.pc).to(u.cm) ** 2


@dataclass(frozen=True)
class Scale:
    """An axis of fluxes, luminosities or masses, linear or in magnitudes, and the way to brightness and back."""

    axis: Axis
    listed_unit: Any = field(default=None, compare=False)
    """The unit as the user gave it, which may be a logarithm or name a system of magnitudes."""

    @classmethod
    def of(cls, name: str, unit: Any) -> Scale:
        listed = Axis(name, unit)
        if listed.is_magnitude:
            return cls(Axis(name, u.mag), unit)
        return cls(listed.antilogarithm() if listed.is_logarithmic else listed, unit)

    @property
    def is_magnitude(self) -> bool:
        return self.axis.is_magnitude

    @property
    def per_dex(self) -> float:
        """The brightness of a factor of ten."""
        return 2.5 if self.is_magnitude else 1.0

    @property
    def step_unit(self) -> Any:
        return u.mag if self.is_magnitude else u.dex

    @property
    def order(self) -> slice:
        """What puts things that run from faint to bright in numerical order."""
        return slice(None, None, -1 if self.is_magnitude else 1)

    @property
    def logarithmic_unit(self) -> Any:
        return u.mag if self.is_magnitude else self.axis.logarithm().unit

    def brightness(self, values: Array, unit: Any, what: str) -> Array:
        if self.is_magnitude:
            return -self.axis.take(values, unit, what)
        given = Axis("", unit)
        if given.is_logarithmic and not given.is_magnitude:
            return values if unit is self.listed_unit else self.axis.logarithm().take(values, unit, what)
        if unit is None and self.axis.unit in LUMINOSITY_UNITS and ((values > 10) & (values < LARGEST_LOGARITHM)).any():
            raise InputError(
                f"{what} is far too small to be in {self.axis.unit}. If it is a logarithm, raise 10 to its power."
            )
        with np.errstate(divide="ignore"):
            return np.log10(np.maximum(self.axis.take(values, unit, what), 0.0))

    def unit_of(self, unit: Any) -> Any:
        """The unit of numbers given beside the scale. Bare ones are logarithms if it was listed as one."""
        listed = Axis("", self.listed_unit)
        is_dex = listed.is_logarithmic and not listed.is_magnitude
        if unit is None and is_dex:
            return self.listed_unit
        return self.logarithmic_unit if unit is u.dex else unit

    def read(self, given: Any, what: str) -> Array:
        """The brightness of numbers, Quantities or text such as "-23 mag"."""
        found = numbers(quantity_from_text(given), what)
        brightness = self.brightness(found.values, self.unit_of(found.unit), what)
        if not self.is_magnitude and (brightness[np.isfinite(brightness)] > LARGEST_LOGARITHM).any():
            raise InputError(f"{what} is far too large to be a logarithm, as the catalog's values are. Give its unit.")
        return brightness

    def read_range(self, pair: Any, keyword: str) -> tuple[float, float]:
        """A range of brightness. Its ends may be in either order, or None and then in numerical order."""
        if pair is None:
            return -np.inf, np.inf
        open_ends = [-np.inf, np.inf][self.order]
        bounds = [
            open_end if end is None else float(self.read(end, keyword))
            for end, open_end in zip(ends(pair, keyword), open_ends, strict=True)
        ]
        if np.isnan(bounds).any() or bounds[0] == bounds[1]:
            raise InputError(f"{keyword} needs two different ends, not {pair!r}.")
        return min(bounds), max(bounds)

    def values(self, brightness: Array) -> Array:
        with np.errstate(over="ignore"):
            return -brightness if self.is_magnitude else 10.0**brightness

    def listed(self, brightness: Array) -> Array:
        """Bare numbers in ``listed_unit``."""
        if self.is_magnitude or self.listed_unit is None:
            return self.values(brightness)
        return brightness if Axis("", self.listed_unit).is_logarithmic else self.values(brightness)

    def quantity(self, brightness: Array) -> Any:
        return self.axis.quantity(self.values(brightness))

    def text(self, *brightness: float) -> str:
        """One brightness, or the range between two, as the user would write it."""
        values = np.sort(self.values(np.array(brightness)))
        return f"{' to '.join(f'{value:.4g}' for value in values)} {self.axis.unit}".strip()


@dataclass(frozen=True)
class Band:
    """What a survey measures. ``zero_point`` is the brightness of the luminosity less that of the flux, at 10 pc."""

    flux: Scale
    luminosity: Scale
    zero_point: float

    def flux_brightness(self, values: Array, unit: Any, what: str) -> Array:
        """The brightness of fluxes; those with no unit are in that of the survey's limit."""
        return self.flux.brightness(values, self.flux.listed_unit if unit is None else unit, what)


def luminosity_scale(unit: Any) -> Scale:
    return Scale.of("absolute magnitude" if Axis("", unit).is_magnitude else "luminosity", unit)


def _luminosity_unit(flux_unit: Any) -> Any:
    emitted = flux_unit * u.cm**2
    # astropy holds W/Hz and erg to be the same, so only the spelling tells a flux density from a fluence.
    if emitted.is_equivalent(u.erg):
        is_density = any(base.name.endswith(("Jy", "Hz")) for base in flux_unit.bases)
        return u.W / u.Hz if is_density else u.erg
    return next((each for each in LUMINOSITY_UNITS if emitted.is_equivalent(each)), emitted)


def band_of(unit: Any) -> Band:
    """The band of a survey whose limit is in ``unit``."""
    return _band_of(unit, str(unit))


@lru_cache(maxsize=64)
def _band_of(unit: Any, spelling: str) -> Band:
    if unit is None or isinstance(unit, u.UnrecognizedUnit) or unit is u.dex:
        found = f", not {spelling!r}" if unit else ""
        raise InputError(
            f"faint_limit needs a unit of magnitude, flux or flux density{found}: it says which kind of survey this "
            "is. For example 19.1 * u.mag or 2.5 * u.mJy."
        )
    if Axis("", unit).is_magnitude:
        if unit is not u.mag and not isinstance(unit, u.MagUnit):
            raise InputError(f"faint_limit is in {unit}, but a magnitude limit must be in mag or a system such as AB.")
        return Band(Scale(Axis("the limit", unit), unit), luminosity_scale(unit), 0.0)
    linear = getattr(unit, "physical_unit", unit)
    if linear.is_equivalent(u.erg / u.s) or linear.is_equivalent(u.m):
        raise InputError(f"faint_limit is in {unit}, which is not a flux. Cuts in luminosity go in luminosity_range.")
    luminosity_unit = _luminosity_unit(linear)
    zero_point = np.log10((TEN_PARSEC_SPHERE * linear).to_value(luminosity_unit))
    return Band(Scale(Axis("the limit", linear), unit), luminosity_scale(luminosity_unit), zero_point)
