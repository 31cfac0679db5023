"""Apply a survey's criteria to a table."""

from dataclasses import dataclass, replace
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from .._kernels.ties import slack
from ..errors import InputError, refuse_rows
from ..results.result import frozen
from ..sample.axis import Axis
from ..sample.reading import SINGLE_PRECISION
from .band import Scale
from .criteria import Criteria
from .dimming import Dimming, KCorrection
from .objects import Objects, Observed, OwnK
from .own_limits import as_own, restated, saturation_of
from .selection.flux_limits import Horizon
from .table_reading import Column, TableReading

ROUNDING_DEX = 0.02
"""A listed luminosity within this of the one from its flux differs only by rounding, as to 0.01 in magnitude."""
LARGEST_OFFSET_DEX = 4.0
"""More than any K-correction, bolometric correction or mass-to-light ratio."""
LARGEST_CLEARANCE_DEX = 2.0
"""Bare numbers that all lie this far from the limit are in another unit: the prefixes differ by three."""
FEWEST_FOR_A_UNIT = 5
LISTED_DEPTH_ROUNDING = 0.01
INFINITE_WEIGHT = "Their weight would be infinite. Set a floor with min_completeness=, such as 0.2."


@dataclass(frozen=True)
class Columns:
    """The keywords of `Survey.observe` that name columns, and those that say how to read them."""

    z: Any = None
    distance: Any = None
    parallax: Any = None
    flux: Any = None
    luminosity: Any = None
    quantity: Any = None
    z_max: Any = None
    completeness: Any = None
    parallax_unit: Any = None
    quantity_unit: Any = None
    distance_unit: Any = None
    z_pdf: Any = None
    z_samples: Any = None
    z_error: Any = None
    z_prior: Any = None
    flux_error: Any = None

    @property
    def has_uncertain_z(self) -> bool:
        return any(each is not None for each in (self.z_pdf, self.z_samples, self.z_error))

    @property
    def is_noisy(self) -> bool:
        return self.has_uncertain_z or self.flux_error is not None

    def arguments(self) -> list[Any]:
        given = (value for name, value in vars(self).items() if not name.endswith("_unit"))
        return [each for each in given if each is not None]


class Observation:
    """Each step reads some columns, leaves out the rows that fail, and keeps what later steps need."""

    def __init__(self, criteria: Criteria, table: TableReading, columns: Columns, floor: float) -> None:
        self._criteria = criteria
        self._table = table
        self._columns = columns
        self._floor = floor
        self._z = self._depths()

    def _depths(self) -> Array:
        space, columns, table = self._criteria.space, self._columns, self._table
        if columns.parallax is not None:
            depth = table.distances_from_parallaxes(columns.parallax, space, columns.parallax_unit)
        elif columns.distance is not None:
            depth = table.on_depth_axis(columns.distance, "distance", space, columns.distance_unit)
        else:
            depth = table.on_depth_axis(columns.z, "z", space, None)
        is_inside = (depth >= space.near * (1 - 1e-14)) & (depth <= space.far * (1 + 1e-14)) & (depth > 0)
        usable = depth[table.kept & (depth > 0)]
        if usable.size >= FEWEST_FOR_A_UNIT and not space.near / 100 < np.median(usable) < 100 * space.far:
            raise InputError(
                f"No row is near the survey's {space.text}: their median is {np.median(usable):.4g}. Check the column "
                "and its unit."
            )
        table.exclude(~is_inside, f"outside the {space.name} range")
        return np.where(is_inside, np.clip(depth, space.near, space.far), space.far)

    def _brightness(self, argument: Any, keyword: str, scale: Scale) -> tuple[Array, Column]:
        """The column's signs are turned so that -1 means fainter than listed."""
        column = self._table.column(argument, keyword, scale.listed_unit)
        unit = scale.unit_of(None) if column.is_bare and keyword == "luminosity" else column.axis.unit
        brightness = scale.brightness(column.values, unit, repr(column.name))
        return brightness, column._replace(signs=-column.signs) if column.axis.is_magnitude else column

    def _own_limit(self, name: str | None, keyword: str) -> Array:
        if name is None or self._criteria.band is None:
            return np.broadcast_to(0.0, self._z.shape)
        limit, column = self._brightness(name, keyword, self._criteria.band.flux)
        if keyword == "faint_limit":
            refuse_rows(self._table.kept & np.isinf(limit), column.name, "are not possible limits", "Correct them.")
        return limit

    def _margin(self, size: Array) -> Array:
        """How far beyond a limit rounding alone can put a number."""
        return np.minimum(size * SINGLE_PRECISION if self._table.is_single_precision else slack(size), 1e-4)

    def _check_unit(self, column: Column, clearance: Array) -> None:
        """Some of a flux-limited sample lies near its limit, unless the numbers were taken in the wrong unit."""
        clearance = clearance[self._table.kept & np.isfinite(clearance)] / self._criteria.dimming.per_dex
        if clearance.size < FEWEST_FOR_A_UNIT:
            return
        unit = column.axis.unit
        if clearance.max() < -LARGEST_CLEARANCE_DEX:
            raise InputError(
                f"No row is inside the survey: in {unit}, every {column.name!r} is over {10 ** -clearance.max():.0f} "
                "times too faint. Check the column, the limit and their units."
            )
        if column.is_bare and not column.axis.is_magnitude and clearance.min() > LARGEST_CLEARANCE_DEX:
            raise InputError(
                f"{column.name!r} has no unit and was taken to be in {unit}, but then the faintest object is "
                f"{10 ** clearance.min():.3g} times the survey's limit. Give the column its unit, or state "
                "faint_limit in the unit of the fluxes."
            )

    def _pass_flux_limits(self, flux: Array, column: Column, faint: Array, bright: Array, size: Array) -> Array:
        table = self._table
        self._check_unit(column, flux - faint)
        margin = self._margin(np.abs(flux) + size)
        is_fainter = (flux < faint - margin) | ((column.signs < 0) & (flux <= faint + margin))
        table.exclude(is_fainter, "fainter than the limit")
        table.exclude(flux > bright + margin, "brighter than the bright limit")
        fix = "A flux-limited sample needs a measurement of every object inside its limits."
        refuse_rows(table.kept & ((column.signs != 0) | np.isinf(flux)), column.name, "are limits or infinite", fix)
        return np.clip(flux, faint, bright)

    def _measured(self, brightness: Array, column: Column) -> Array:
        self._table.refuse_limits(column, "value")
        fix = 'Correct them, or pass missing_values= with missing="drop".'
        refuse_rows(self._table.kept & np.isinf(brightness), column.name, "have no logarithm", fix, column.values)
        return brightness

    def _quantity(self) -> tuple[Array, Scale]:
        column = self._table.column(self._columns.quantity, "quantity", label=self._columns.quantity_unit)
        if column.axis.unit is None:
            raise InputError(
                f"{column.name!r} has no unit, so it could be a logarithm or not. Give one, such as "
                "quantity_unit='Msun' or quantity_unit='dex(Msun)'."
            )
        scale = Scale.of(column.name, column.axis.unit)
        return self._measured(scale.brightness(column.values, column.axis.unit, repr(column.name)), column), scale

    def _listed_chances(self, flux: Array | None, luminosity: Array) -> tuple[Array, Array]:
        """The weight from a completeness column, and the chance under the survey's own selection."""
        criteria, kept = self._criteria, self._table.kept
        weight = chance = np.broadcast_to(1.0, kept.shape)
        if self._columns.completeness is not None:
            if criteria.completeness is not None:
                raise InputError("Completeness is given both to the Survey and to observe. Keep one.")
            column = self._table.column(self._columns.completeness, "completeness")
            share = Axis("completeness", u.one).take(column.values, column.axis.unit, repr(column.name))
            is_fraction = (share >= 0) & (share <= 1 + 1e-6)
            refuse_rows(kept & ~is_fraction, column.name, "are not between 0 and 1", "Give it as a fraction.", share)
            share = np.maximum(share, self._floor)
            refuse_rows(kept & (share == 0), column.name, "have a completeness of 0", INFINITE_WEIGHT)
            weight = 1 / np.where(kept, share, 1.0)
        if criteria.completeness or criteria.uneven_depth or criteria.selection_map:
            chance = np.ones(kept.size)
        z = self._z[kept]
        if criteria.completeness is not None:
            chance[kept] = criteria.completeness.at_flux(z if flux is None else flux[kept], z)
        if criteria.uneven_depth is not None and criteria.local_depth is None and flux is not None:
            chance[kept] *= criteria.uneven_depth.at_flux(flux[kept])
        if criteria.selection_map is not None:
            chance[kept] *= criteria.selection_map.probability(luminosity[kept], z)
        return weight, chance

    def _chances(self, flux: Array | None, luminosity: Array) -> tuple[Array, Array]:
        weight, chance = self._listed_chances(flux, luminosity)
        completeness = self._criteria.completeness
        if completeness is not None and not chance.all():
            is_hidden = chance == 0
            z = self._z[is_hidden]
            is_hidden[is_hidden] = completeness.at_flux(z if flux is None else flux[is_hidden], z) == 0
            refuse_rows(is_hidden, "completeness", "have a completeness of 0", INFINITE_WEIGHT)
        # A map's noise, or an object's own error, can put a few objects where the map is 0.
        if np.count_nonzero(chance == 0) > max(0.05 * np.count_nonzero(self._table.kept), 2):
            fix = "Check that the selection is for these objects, in their unit. Or set min_completeness=."
            refuse_rows(chance == 0, "selection", "lie where nothing could be catalogued", fix)
        return weight, chance

    def _pass_luminosity_range(self, luminosity: Array, margin: Array) -> None:
        criteria = self._criteria
        faintest, brightest = criteria.cut
        self._table.exclude(
            ~((luminosity >= faintest - margin) & (luminosity <= brightest + margin)), "outside the luminosity range"
        )
        if criteria.selection_map is None or criteria.luminosity is None:
            return
        low, high = criteria.selection_map.window(self._z)
        is_mapped = (luminosity >= low - margin) & (luminosity <= high + margin) & (low < high)
        candidates = luminosity[self._table.kept]
        if candidates.size >= FEWEST_FOR_A_UNIT and not is_mapped[self._table.kept].any():
            text = criteria.luminosity.text
            raise InputError(
                f"No row is inside the selection, which covers {text(*criteria.selection_map.cut)}: the luminosities "
                f"are {text(candidates.min(), candidates.max())}. Check their unit."
            )
        self._table.exclude(~is_mapped, "outside the selection map")

    def _horizons(self) -> Array:
        """Each object's farthest visible depth."""
        space, table = self._criteria.space, self._table
        z_max = table.on_depth_axis(self._columns.z_max, "z_max", space, self._columns.distance_unit)
        is_nearer = table.kept & (z_max < self._z * (1 - LISTED_DEPTH_ROUNDING))
        fix = "An object is visible where it was found. Remove those rows if they are fainter than the limit."
        refuse_rows(is_nearer, "z_max", f"are below the object's own {space.name}", fix, z_max)
        return np.clip(np.where(table.kept, z_max, space.far), self._z, space.far)

    def result(self) -> tuple[Observed, Scale]:
        """What was kept, and the scale of what the function counts."""
        criteria, columns, table, z = self._criteria, self._columns, self._table, self._z
        field = criteria.field
        dimming = criteria.dimming(z)
        luminosity = np.broadcast_to(np.nan, z.shape)
        flux = None
        if columns.luminosity is not None and criteria.luminosity is not None:
            luminosity, column = self._brightness(columns.luminosity, "luminosity", criteria.luminosity)
            if columns.flux is not None or criteria.band is None or columns.z_max is not None:
                self._measured(luminosity, column)

        own_faint = self._own_limit(criteria.limit_columns[0], "faint_limit")
        own_bright = self._own_limit(criteria.limit_columns[1], "bright_limit")
        nominal = luminosity
        low, high = field.selection.window(z) if criteria.band is None else (luminosity, luminosity)
        with np.errstate(invalid="ignore"):
            if criteria.band is not None and (columns.flux is not None or columns.z_max is None):
                faint, bright = criteria.fluxes(z)
                faint = faint + own_faint
                bright = bright + own_bright
                if criteria.local_depth is not None:
                    faint = np.maximum(faint, self._own_limit(criteria.local_depth, "faint_limit"))
                if columns.flux is None:
                    flux = self._pass_flux_limits(luminosity - dimming, column, faint, bright, np.abs(dimming) + 1)
                else:
                    flux, column = self._brightness(columns.flux, "flux", criteria.band.flux)
                    flux = self._pass_flux_limits(flux, column, faint, bright, np.ones(1))
                nominal = flux + dimming
                if columns.luminosity is None or columns.flux is None:
                    luminosity = nominal
                low = faint + (luminosity - flux)
                high = bright + (luminosity - flux)
            if columns.luminosity is not None or flux is not None:
                self._pass_luminosity_range(luminosity, self._margin(np.abs(luminosity) + np.abs(dimming) + 1))

        value, scale = (luminosity, criteria.luminosity) if columns.quantity is None else self._quantity()
        assert scale is not None
        z_max = None if columns.z_max is None else self._horizons()
        weight, chance = self._chances(flux, luminosity)
        rows = np.flatnonzero(table.kept)
        saturation = np.broadcast_to(-np.inf, z.shape)
        objects = Objects(z, value, luminosity, low, high, nominal, saturation, weight, chance)
        objects = self._inside_windows(objects if rows.size == z.size else objects.take(rows))
        part = Observed(
            field,
            objects,
            frozen(rows),
            table.excluded,
            table.data.take(rows),
            None if columns.luminosity is None and flux is None else criteria.luminosity,
            criteria.band,
            criteria.cut,
            has_local_depths=criteria.local_depth is not None,
            notes=self._notes(),
        )
        if z_max is not None:
            return self._with_horizons(part, z_max[rows]), scale
        if columns.flux is not None and columns.luminosity is not None:
            part = self._with_own_k(part, own_faint[rows])
        if any(criteria.limit_columns):
            part = self._with_own_limits(part, own_faint[rows], own_bright[rows])
        return part, scale

    def _inside_windows(self, objects: Objects) -> Objects:
        """With the windows cut to what the selection can show, and nothing outside its own by rounding."""
        field = self._criteria.field
        cut = field.selection.cut
        luminosity, low, high = objects.luminosity, objects.low, objects.high
        if not field.selection.is_sharp and not any(self._criteria.limit_columns):
            reachable_low, reachable_high = field.reachable_window(objects.z)
            low = np.maximum(low, reachable_low + (luminosity - objects.nominal))
            high = np.minimum(high, reachable_high + (luminosity - objects.nominal))
        if np.isfinite(cut).any():
            luminosity = np.clip(luminosity, *cut)
            is_rounding = np.abs(objects.nominal - luminosity) <= ROUNDING_DEX * field.per_dex
            objects = objects._replace(
                luminosity=luminosity,
                value=luminosity if self._columns.quantity is None else objects.value,
                nominal=np.where(is_rounding, np.clip(objects.nominal, *cut), objects.nominal),
            )
        return objects._replace(low=np.clip(low, cut[0], luminosity), high=np.clip(high, luminosity, cut[1]))

    def _notes(self) -> tuple[str, ...]:
        criteria = self._criteria
        notes = []
        if criteria.completeness is not None or self._columns.completeness is not None:
            notes.append("corrected for completeness")
        if criteria.completeness is not None and criteria.completeness.repeats_the_limit:
            notes.append("where the completeness table drops to 0 at the faint limit, its last value holds up to it")
        if criteria.uneven_depth is not None:
            notes.append("the area depends on the flux")
        if criteria.selection_map is not None:
            notes.append(f"selected by {criteria.selection_map.description}")
        return tuple(notes)

    def _with_horizons(self, part: Observed, z_max: Array) -> Observed:
        field = part.field
        # Without the K-correction the dimming always rises, so that it can stand for the depth.
        dimming = Dimming(field.space, KCorrection(0, None, field.space), field.per_dex)
        horizon = replace(field, selection=Horizon(dimming), dimming=dimming)
        saturation = np.broadcast_to(-np.inf, z_max.shape)
        if self._columns.flux is not None:
            bright = field.selection.limits(field.nodes)[1]
            if not np.isinf(bright).all():
                saturation = restated(part.objects.nominal, bright, dimming(field.nodes))
        part = as_own(part, saturation)
        objects = part.objects._replace(nominal=dimming(z_max))
        notes = (*part.notes, "each object is visible out to its own z_max")
        return replace(part, field=horizon, objects=objects, band=None, can_evolve=False, notes=notes)

    def _with_own_k(self, part: Observed, own_faint: Array) -> Observed:
        objects, field = part.objects, part.field
        offset = np.abs(objects.luminosity - objects.nominal) / field.per_dex
        if offset.max(initial=0) <= ROUNDING_DEX:
            return part
        if np.median(offset) > LARGEST_OFFSET_DEX:
            raise InputError(
                f"The luminosities differ from those of their fluxes by {np.median(offset):.1f} dex. Check the unit of "
                "each column. To count something other than this band's luminosity, pass it as quantity=."
            )
        part = replace(part, has_own_k=True, own_k=OwnK(field, objects.luminosity - objects.nominal, own_faint))
        # A cut in the listed luminosity is no cut in the nominal one, so the field cannot apply it.
        has_cut = np.isfinite(part.cut).any() and not any(self._criteria.limit_columns)
        return as_own(part) if has_cut else part

    def _with_own_limits(self, part: Observed, own_faint: Array, own_bright: Array) -> Observed:
        if self._criteria.completeness is not None and self._criteria.limit_columns[0]:
            self._criteria.completeness.require_near(own_faint)
        nominal = part.objects.nominal
        with np.errstate(invalid="ignore"):
            part = as_own(part, saturation_of(part.field, nominal - own_bright))
        objects = part.objects._replace(nominal=nominal - own_faint)
        return replace(part, objects=objects, notes=(*part.notes, "each object has its own limit"))
