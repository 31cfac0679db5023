"""Depth that varies over the sky, as the area in which each flux would be detected."""

from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable

from ..._kernels import Array
from ..._kernels.ties import count_up_to, slack
from ...errors import InputError, refuse_rows
from ...io.units import quantity_from_text
from ...sample.columns import numbers
from ...sample.data import Data
from ...sample.placeholders import without_placeholders
from ..band import Band, band_of
from ..dimming import Dimming
from ..user_functions import column_of
from .selection import Selection

WHOLE_SKY = 4 * np.pi * 1.0001
"""In steradians, with room for 41253 deg2."""
MOST_ROWS = 4000
"""A map with more distinct depths than this is sampled at as many, which moves an area by under 0.1% of the whole."""
HEALPIX_UNSEEN = -1.6375e30


def solid_angle(given: Any, keyword: str) -> float:
    """In steradians."""
    area = quantity_from_text(given)
    if not (isinstance(area, u.Quantity) and area.isscalar and area.unit.is_equivalent(u.sr)):
        raise InputError(f"{keyword} must be a solid angle, such as 1622 * u.deg**2, not {given!r}.")
    if not 0 < area.to_value(u.sr) <= WHOLE_SKY:
        raise InputError(f"{keyword} must be above zero and at most the whole sky, 41253 deg2, not {area}.")
    return float(area.to_value(u.sr))


def is_table(area: Any) -> bool:
    return hasattr(area, "keys") or bool(getattr(getattr(area, "dtype", None), "names", None))


@dataclass(frozen=True, eq=False)
class AreaCurve:
    """Steradians against the brightness of a flux, both rising."""

    band: Band
    flux: Array
    area: Array
    has_steps: bool

    @classmethod
    def of(cls, table: Any, limit_unit: Any = None) -> AreaCurve:
        """``limit_unit`` is that of the survey's faint limit, if it has one."""
        data = Data(table)
        flux, flux_axis = column_of(data, data.full_name("flux"))
        area, area_axis = column_of(data, data.full_name("area"))
        if area_axis.unit is None or not area_axis.unit.is_equivalent(u.sr) or not (limit_unit or flux_axis.unit):
            raise InputError("The columns of an area curve need units: a flux or magnitude, and a solid angle.")
        band = band_of(limit_unit or flux_axis.unit)
        brightness = band.flux_brightness(flux, flux_axis.unit, "The area curve")
        refuse_rows(np.isinf(brightness), "flux", "of the area curve are not positive", "Remove those rows.", flux)
        order = np.lexsort((area, brightness))
        steradians = area_axis.unit.to(u.sr, area[order])
        if not steradians.size or steradians[0] < 0 or (np.diff(steradians) < -1e-3 * steradians[-1]).any():
            raise InputError(
                "The area curve must give the whole area in which each flux would be detected, which cannot fall as "
                "fluxes brighten. If it lists the area at each depth, sum it from the deepest."
            )
        solid_angle(steradians.max() * u.sr, "The largest area of the curve")
        first = max(np.count_nonzero(np.cumsum(steradians) == 0) - 1, 0)
        meta = {str(key).lower(): value for key, value in getattr(table, "meta", {}).items()}
        return cls(band, brightness[order][first:], steradians[first:], bool(meta.get("steps", False)))

    @property
    def whole(self) -> float:
        return float(self.area.max())

    def __call__(self, flux: Array) -> Array:
        if self.flux.size == 1:
            return self.area[0] * (flux + slack(flux, 1.0) >= self.flux[0])
        if self.has_steps:
            return np.append(0.0, self.area)[count_up_to(self.flux, flux, 1.0)]
        return np.interp(flux + slack(flux, 1.0), self.flux, self.area, left=0.0)

    def depth_at(self, share: Array) -> Array:
        """The limit of the patch that completes each share of the area, counting from the deepest."""
        area = np.maximum.accumulate(self.area)
        if self.has_steps:
            return self.flux[np.searchsorted(area, share * self.whole)]
        return np.interp(share * self.whole, area, self.flux)


@dataclass(frozen=True, eq=False)
class UnevenDepth(Selection):
    """The chance that an object lies where the survey is deep enough for it."""

    curve: AreaCurve
    dimming: Dimming
    is_sharp = False

    def limits(self, z: Array) -> tuple[Array, Array]:
        return self.curve.flux[0] + self.dimming(z), np.full(z.shape, np.inf)

    def at_flux(self, flux: Array) -> Array:
        return self.curve(np.maximum(flux, self.curve.flux[0])) / self.curve.whole

    def probability(self, brightness: Array, z: Array) -> Array:
        return self.at_flux(brightness - self.dimming(z))


def area_curve(depths: Any, pixel_area: Any, *, missing_values: Any = None) -> QTable:
    """Turn a map of flux limits into the area in which each flux would be detected.

    ``area(S) = pixel_area * (the number of pixels whose limit S reaches)``, the sky coverage of Gioia et al. (1990).

    Parameters
    ----------
    depths : Quantity or Column
        The limit in each pixel, as a flux or a magnitude, in any shape: an image or a HEALPix map. A pixel that is
        NaN, masked, infinite or HEALPix's UNSEEN was not observed.
    pixel_area : Quantity
        The solid angle of one pixel.
    missing_values : list of float, optional
        Other numbers that mark unobserved pixels, such as ``[0]``.

    Returns
    -------
    QTable
        ``flux`` and ``area`` from the deepest limit to the shallowest, for ``Survey(area=)`` and `number_counts`.
        Its ``meta["steps"]`` says that the area holds from each row to the next.

    Examples
    --------
    >>> ts.area_curve([[1.0, 2.0], [2.0, np.nan]] * u.mJy, 0.5 * u.deg**2)["area"]
    <Quantity [0.5, 1.5] deg2>
    """
    found = numbers(depths, "depths")
    if found.unit is None:
        raise InputError("depths needs a unit of magnitude, flux or flux density, such as depth_map * u.mJy.")
    band = band_of(found.unit)
    limits = found.values.ravel()
    limits = np.where(np.isclose(limits, HEALPIX_UNSEEN, 1e-5, 0), np.nan, limits)
    limits = without_placeholders(limits, "depths", band.flux.is_magnitude, missing_values)
    is_observed = np.isfinite(limits)
    brightness = band.flux_brightness(limits, found.unit, "depths")
    is_zero = (limits == 0) if band.flux.is_magnitude and missing_values is None else np.isinf(brightness)
    fix = "If those pixels were not observed, mask them, or list their value in missing_values=."
    refuse_rows(is_observed & is_zero, "depths", "are not possible limits", fix, limits)
    if not is_observed.any():
        raise InputError("depths has no observed pixel.")
    levels, first, pixels = np.unique(brightness[is_observed], return_index=True, return_counts=True)
    area = np.cumsum(pixels) * solid_angle(pixel_area, "pixel_area")
    rows = np.arange(levels.size)
    if levels.size > MOST_ROWS:
        # Half are even in area and half in its logarithm, so that a small deep patch keeps its shape.
        spacings = (np.linspace, np.geomspace)
        wanted = np.concatenate([spacing(area[0], area[-1], MOST_ROWS // 2) for spacing in spacings])
        rows = np.unique(np.searchsorted(area, wanted).clip(max=levels.size - 1))
    columns = {"flux": limits[is_observed][first[rows]] << found.unit, "area": (area[rows] << u.sr).to(u.deg**2)}
    return QTable(columns, meta={"steps": True})
