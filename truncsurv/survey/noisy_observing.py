"""Apply a survey's criteria to a table whose redshifts or fluxes are uncertain."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import InputError, refuse_rows
from ..sample.axis import Axis
from ..sample.columns import numbers, per_row
from ..sample.maps import LN_10
from .band import Scale
from .criteria import Criteria
from .measurements import Measurements
from .objects import Objects, Observed
from .observing import Columns, Observation
from .redshifts import Errors, Pdfs, Redshifts, Samples
from .table_reading import Column, TableReading
from .uncertain_depths import UncertainDepths

OUTSIDE = "outside the redshift range"
NOISIEST = 1.0
"""A catalogued flux is above its own error. A typical one that is not means that the errors are in another unit."""


def _require_common_selection(criteria: Criteria, columns: Columns) -> None:
    has_own = any(criteria.limit_columns) or (columns.flux is not None and columns.luminosity is not None)
    if has_own or columns.quantity is not None or columns.z_max is not None:
        raise InputError(
            "Uncertain redshifts and flux_error need one chance of being catalogued for each luminosity and redshift, "
            "and here each object has its own. If its limit is the depth where it lies, give the Survey an area curve. "
            "For a quantity, give its whole error as error=."
        )
    if columns.flux_error is not None and columns.flux is None:
        raise InputError("flux_error needs flux=, in a survey with a flux limit. For luminosities, give error=.")
    if columns.has_uncertain_z:
        if criteria.space.cosmology is None:
            raise InputError("Uncertain redshifts need a survey with z_range. Fold errors of distance into error=.")
        limits = criteria.flux_limits
        if limits is not None and any(each.function or each.jumps.size for each in (limits.faint, limits.bright)):
            raise InputError(
                "A limit that changes with an uncertain redshift is a cut on both. Give the deepest as faint_limit, "
                "and the chance of passing at each true redshift as completeness=."
            )
        if columns.luminosity is not None and columns.z is None:
            raise InputError("A luminosity was worked out at one redshift. Give that as z=, or give flux=.")


class NoisyObservation(Observation):
    """The limits act on the measured flux. ``z_range``, ``luminosity_range`` and a map bound the true values."""

    def __init__(self, criteria: Criteria, table: TableReading, columns: Columns, floor: float) -> None:
        _require_common_selection(criteria, columns)
        self.uncertain: UncertainDepths | None = None
        super().__init__(replace(criteria, cuts_truth=True), table, columns, floor)

    def _redshifts(self) -> tuple[Redshifts, Array]:
        """With each row's listed redshift, which may be NaN."""
        columns, table = self._columns, self._table
        listed = None if columns.z is None else table.optional(columns.z, "z")
        redshifts: Redshifts
        if columns.z_pdf is not None:
            redshifts = Pdfs(columns.z_pdf, columns.z_prior, table.data)
            redshifts.require_cover(self._criteria.space.near, self._criteria.space.far)
        elif columns.z_samples is not None:
            redshifts = Samples(columns.z_samples, columns.z_prior, table.data)
        else:
            assert listed is not None
            error = columns.z_error if callable(columns.z_error) else table.optional(columns.z_error, "z_error")
            redshifts = Errors(listed, error, columns.z_prior, table.data)
        table.require_rows(redshifts.size, "The array of redshifts")
        return redshifts, np.full(redshifts.size, np.nan) if listed is None else listed

    def _depths(self) -> Array:
        if not self._columns.has_uncertain_z:
            return super()._depths()
        self.uncertain = UncertainDepths(*self._redshifts(), self._criteria.dimming)
        first = "Give their exact redshifts as z=. " if self._columns.z is None else ""
        self._table.exclude_blank(np.isnan(self.uncertain.best), "redshift", first)
        # The others stay for now, since they show how many lie just outside.
        self._table.exclude(self.uncertain.is_exact & ~self.uncertain.is_inside, OUTSIDE)
        return np.clip(np.nan_to_num(self.uncertain.best), *self.uncertain.ends)

    def _brightness(self, argument: Any, keyword: str, scale: Scale) -> tuple[Array, Column]:
        brightness, column = super()._brightness(argument, keyword, scale)
        if keyword == "flux":
            self._flux_unit = column.axis.unit
        if keyword != "luminosity" or self.uncertain is None:
            return brightness, column
        # From the redshift at which it was worked out, to the one inside the range.
        listed = np.where(self._table.kept, self.uncertain.best, self._z)
        refuse_rows(listed <= 0, "z", "are not positive, so they have no luminosity", "Give flux=.", listed)
        dimming = self._criteria.dimming
        return brightness + dimming(self._z) - dimming.beyond_the_range(listed), column

    def _pass_luminosity_range(self, luminosity: Array, margin: Array) -> None:
        """Noise can carry an object out of the range, so only the fit can tell whether it belongs."""

    def _chances(self, flux: Array | None, luminosity: Array) -> tuple[Array, Array]:
        weight, chance = self._listed_chances(flux, luminosity)
        self._flux_errors = None if self._columns.flux_error is None else self._errors_of(flux)
        if self.uncertain is not None:
            rows = np.flatnonzero(self._table.kept)
            apparent = luminosity[rows] - self._criteria.dimming(self._z[rows])
            weight = weight.copy()
            weight[rows] *= self.uncertain.chances_inside(rows, apparent)
            self._table.exclude(~self.uncertain.is_inside, OUTSIDE)
        return weight, chance

    def _errors_of(self, flux: Any) -> Array:
        """The first-order error of each brightness."""
        band, table = self._criteria.band, self._table
        assert band is not None
        if not flux.size:
            return np.zeros(0)
        column, name = table.data.resolve(self._columns.flux_error, "flux_error")
        given = numbers(column, name)
        values = per_row(given.values, flux.size, name)
        table.exclude_blank(np.isnan(values), name)
        fix = "Give one-sigma errors."
        refuse_rows(table.kept & ((values < 0) | np.isinf(values)), name, "are negative or infinite", fix, values)
        axis = Axis(name, given.unit or Axis("", self._flux_unit).step_unit)
        with np.errstate(all="ignore"):
            if axis.is_logarithmic:
                dex = values * abs(axis.step_unit.to("dex"))
            else:
                one_sigma = band.flux.brightness(values, axis.unit, repr(name))
                dex = 10 ** ((one_sigma - flux) / band.flux.per_dex) / LN_10
        if table.kept.any() and np.median(dex[table.kept]) * LN_10 > NOISIEST:
            raise InputError(f"In {axis.unit}, {name!r} is larger than most of the fluxes. Check its unit.")
        return dex * band.flux.per_dex

    def _inside_windows(self, objects: Objects) -> Objects:
        return objects

    def result(self) -> tuple[Observed, Scale]:
        part, scale = super().result()
        measurements = Measurements()
        notes = []
        if self.uncertain is not None:
            measurements = self.uncertain.measurements(part.rows, part.objects.z)
            notes += self.uncertain.notes(part.rows)
        if self._flux_errors is not None:
            measurements = replace(measurements, error=self._flux_errors[part.rows], is_in_flux=True)
            notes.append("the fluxes have noise, which the limit acted on")
        return replace(part, measurements=measurements, notes=(*part.notes, *notes)), scale
