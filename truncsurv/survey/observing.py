"""Apply a survey's limits to a table, in observed space."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from .._kernels.ties import slack
from ..errors import InputError, refuse_rows, require_choice, warn
from ..io.units import parse_unit
from ..results.result import ReadOnly, frozen
from ..sample.axis import Axis
from ..sample.columns import Data, numbers
from ..sample.reading import SINGLE_PRECISION, Reading
from .catalog import Catalog, Objects
from .depth_classes import area_shares, depth_classes
from .field import Field
from .functions import Limit
from .space import Space


class Observation:
    """One table on its way through a survey's limits. Each row is left out for the first reason that applies."""

    def __init__(self, table: Any, missing: str, missing_values: Any, may_be_empty: bool) -> None:
        require_choice("missing", missing, ("raise", "drop"))
        self.data = Data(table, copy=True)
        self._may_be_empty = may_be_empty
        self._options = missing, missing_values
        self._excluded: dict[str, Array] = {}
        self._kept: Array = np.ones(0, dtype=bool)
        self._is_single_precision = False

    def exclude(self, rows: Array, reason: str) -> None:
        if (new := rows & self._kept).any():
            self._excluded[reason] = np.union1d(
                self._excluded.get(reason, np.zeros(0, dtype=np.intp)), np.flatnonzero(new)
            )
            self._kept &= ~new

    def column(self, argument: Any, keyword: str, unit: Any = None) -> tuple[Array, Axis, Array]:
        """A column's values, axis and limit signs. It may be blank only in rows that are already left out."""
        reading = Reading(argument, self.data, None, *self._options)
        axis = replace(reading.axis, name=keyword) if reading.axis.name == "values" else reading.axis
        reading.axis = axis if axis.unit is not None else replace(axis, unit=unit)
        if not self._kept.size:
            self._kept = np.ones(reading.size, dtype=bool)
        if reading.size != self._kept.size or not reading.size:
            raise InputError(f"{axis.name!r} has {reading.size} rows, and needs one for each object.")
        values = reading.screened(reading.listed.values, axis.name)
        reading.require(blank := np.isnan(values) & self._kept, axis.name)
        self.exclude(blank, f"no value of {axis.name}")
        self._is_single_precision |= reading.listed.is_single_precision
        return values, reading.axis, reading.sides(None, None, None, None)

    def depths(self, space: Space, z: Any, parallax: Any, parallax_unit: Any) -> Array:
        if (parallax if space.cosmology else z) is not None:
            raise InputError("A survey with z_range takes z=, and one with distance_range takes parallax=.")
        argument = z if space.cosmology else parallax
        keyword = "z" if space.cosmology else "parallax"
        depth, axis, signs = self.column(keyword if argument is None else argument, keyword, parse_unit(parallax_unit))
        refuse_rows(signs != 0, axis.name, "are limits", "Each object needs a measured distance: remove those rows.")
        if space.cosmology is None:
            if axis.unit is None:
                raise InputError(f"{axis.name!r} has no unit. Give one, such as parallax_unit='mas'.")
            with np.errstate(divide="ignore"):
                depth = 1 / Axis("a parallax", u.arcsec).take(depth, axis.unit, repr(axis.name))
        elif axis.unit is not None and not axis.unit.is_equivalent(u.one):
            raise InputError(f"{axis.name!r} is in {axis.unit}, but a redshift has no unit.")
        inside = (depth >= space.near * (1 - 1e-14)) & (depth <= space.far * (1 + 1e-14)) & (depth > 0)
        self.exclude(~inside, f"outside the {space.name} range")
        return np.where(inside, np.clip(depth, space.near, space.far), space.far)

    def limit_unit(self, limit: Limit, flux: Any) -> Any:
        """The unit of a column of limits or, if it has none, that of the fluxes."""
        columns = [self.data.resolve(argument, "flux") for argument in (limit.column, flux) if argument is not None]
        return next((unit for column in columns if (unit := numbers(*column).unit) is not None), None)

    def _own_limits(self, field: Field) -> tuple[Any, Any]:
        limits = []
        for limit, keyword in ((field.faint, "faint_limit"), (field.bright, "bright_limit")):
            limits.append(np.broadcast_to(0.0, self._kept.shape))
            if limit.column is not None:
                values, axis, _ = self.column(limit.column, keyword, field.band.limit_unit)
                limits[-1] = field.band.flux_brightness(values, axis.unit, repr(axis.name))
        return limits[0], limits[1]

    def _brightness(
        self, argument: Any, keyword: str, convert: Callable[..., Array], unit: Any
    ) -> tuple[Array, Array, str]:
        values, axis, signs = self.column(argument, keyword, unit)
        return convert(values, axis.unit, repr(axis.name)), -signs if axis.is_magnitude else signs, axis.name

    def _check_scale(self, flux: Any, unit: Any, clearance: float) -> None:
        """Most of a flux-limited sample lies near its limit, unless the fluxes were taken in the wrong unit."""
        if 2 < clearance < np.inf and numbers(*self.data.resolve(flux, "flux")).unit is None:
            warn(
                f"The fluxes have no unit and were taken to be in {unit}, but the faintest is "
                f"{10**clearance:.0f} times "
                "the survey's limit. If they are in another unit, state the limit in that one."
            )

    def _weights(self, field: Field, column: Any, floor: float, flux: Array, z: Array) -> tuple[Array, Array]:
        share, name = np.ones(z.size), "completeness"
        if column is not None:
            if field.completeness is not None:
                raise InputError("Completeness is given both to the Survey and to observe. Keep one.")
            share, axis, _ = self.column(column, name)
            share, name = Axis(name, u.one).take(share, axis.unit, repr(axis.name)), axis.name
            bad = self._kept & ~((share >= 0) & (share <= 1 + 1e-6))
            refuse_rows(bad, name, "are not between 0 and 1", "Give completeness as a fraction.", share)
        elif field.completeness is not None:
            share[self._kept] = field.completeness(flux[self._kept], z[self._kept])
        share = np.maximum(share, floor)
        fix = "Their weight would be infinite. Set a floor with min_completeness=, such as 0.2."
        refuse_rows(self._kept & (share == 0), name, "have a completeness of 0", fix)
        weight = 1 / share[self._kept]
        return (weight if field.completeness is None else np.ones(weight.size)), weight

    def catalog(self, field: Field, z: Array, flux: Any, luminosity: Any, completeness: Any, floor: float) -> Catalog:
        band, dimming = field.band, field.dimming(z)
        if luminosity is not None:
            unit = band.luminosity.axis.unit
            brightness, signs, name = self._brightness(luminosity, "luminosity", band.luminosity.brightness, unit)
            observed = brightness - dimming
        if flux is not None:
            observed, signs, name = self._brightness(flux, "flux", band.flux_brightness, band.limit_unit)
        own = self._own_limits(field)
        faint, bright = (limit + offset for limit, offset in zip(field.flux_limits(z), own, strict=True))
        with np.errstate(invalid="ignore"):
            size = np.abs(observed) + (1 if flux is not None else np.abs(dimming) + 1)
            margin = np.minimum(size * SINGLE_PRECISION if self._is_single_precision else slack(size), 1e-4)
            self.exclude(
                (observed < faint - margin) | ((signs < 0) & (observed <= faint + margin)), "fainter than the limit"
            )
            self.exclude(observed > bright + margin, "brighter than the bright limit")
            fix = "A flux-limited sample needs a measurement of every object inside its limits."
            refuse_rows(self._kept & ((signs != 0) | np.isinf(observed)), name, "are limits or infinite", fix)
            observed = np.clip(observed, faint, bright)
            nominal = observed + dimming
            if luminosity is None or flux is None:
                brightness, shift = nominal, dimming
            else:
                shift = brightness - observed
            margin += slack(dimming)
            self.exclude(
                ~((brightness >= field.cut[0] - margin) & (brightness <= field.cut[1] + margin)),
                "outside the luminosity range",
            )
        weight, full_weight = self._weights(field, completeness, floor, observed, z)
        if not (self._kept.any() or self._may_be_empty):
            reasons = "; ".join(f"{rows.size} {reason}" for reason, rows in self._excluded.items())
            raise InputError(f"No row is inside the survey ({reasons}). Check the columns, the limits and their units.")
        rows = np.flatnonzero(self._kept)
        if flux is not None and not band.is_magnitude and rows.size >= 20:
            self._check_scale(flux, band.limit_unit, (observed - faint)[rows].min())
        if field.completeness is not None:
            faint, bright = (limit + offset for limit, offset in zip(field.reachable_fluxes(z), own, strict=True))
        pick = slice(None) if rows.size == z.size else rows
        brightness, nominal = np.clip(brightness[pick], *field.cut), np.clip(nominal[pick], *field.cut)
        low = np.clip(faint[pick] + shift[pick], field.cut[0], brightness)
        high = np.clip(bright[pick] + shift[pick], brightness, field.cut[1])
        fields: tuple[Field, ...] = (field,)
        limits = None
        if field.faint.column or field.bright.column:
            limits = own[0][pick], own[1][pick]
            shares = area_shares(observed[pick], faint[pick], bright[pick], full_weight)
            # With a limit for each object, a completeness function cannot enter one common volume.
            field, weight = replace(field, completeness=None), full_weight
            fields = tuple(
                replace(field, area=field.area * share, offsets=ends) for share, ends in depth_classes(limits, shares)
            )
        objects = Objects(z[pick], brightness, low, high, nominal, weight, full_weight)
        return Catalog(objects, fields, ReadOnly(self._excluded), frozen(rows), self.data.take(rows), limits)
