"""The share of the objects inside the flux limits that is catalogued."""

from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np

from ..._kernels import Array
from ..._kernels.ties import count_up_to
from ...errors import InputError
from ...sample.axis import Axis
from ...sample.columns import on_axis
from ..user_functions import column_of, depth_column, evaluated, is_one_value, named_columns, require_fractions
from .flux_limits import FluxLimits
from .grid import Grid
from .selection import Selection

FARTHEST_DEX = 3.0
"""A table that stops this far from the faint limit is about something else, as a rule absolute magnitudes."""


def _tabulated(table: Any, limits: FluxLimits) -> Grid:
    data = named_columns(table, ("flux", "z", "completeness"), "completeness")
    depth = depth_column(data, 1)
    others = [key for key in data.keys if key != depth]
    flux_key, share_key = sorted(others, key=lambda key: str(key).lower() == "completeness")
    z, _ = column_of(data, depth)
    share, _ = column_of(data, share_key)
    flux, axis = column_of(data, flux_key)
    try:
        brightness = limits.band.flux_brightness(flux, axis.unit, "The completeness table")
    except InputError as error:
        raise InputError(f"{error} For a table against luminosity, use selection=.") from error
    fluxes, row = np.unique(brightness, return_inverse=True)
    depths, column = np.unique(z, return_inverse=True)
    if not z.size or fluxes.size * depths.size != z.size or np.unique(row * depths.size + column).size != z.size:
        raise InputError("The completeness table must list every pair of its fluxes and redshifts, once each.")
    grid = np.empty((fluxes.size, depths.size))
    grid[row, column] = share
    return Grid(fluxes, depths, grid)


def _remove_cliffs(grid: Grid, faint_limits: Array) -> bool:
    """A cliff to 0 on the limit itself is the limit again, and interpolating down it would count it twice."""
    found = False
    for column, first in enumerate(count_up_to(grid.brightness, faint_limits, 1.0).tolist()):
        if 0 < first < grid.brightness.size - 1 and not grid.table[:first, column].any():
            nearest, next_nearest = grid.table[first : first + 2, column]
            extrapolated = 2 * nearest - next_nearest
            if extrapolated > nearest / 2:
                grid.table[:first, column] = nearest
                found = True
    return found


@dataclass(frozen=True, eq=False)
class Completeness(Selection):
    """A fraction, a table or a function of (flux, z), raised to ``floor``."""

    source: Any
    flux_limits: FluxLimits | None
    floor: float
    is_sharp: bool = False
    repeats_the_limit: bool = False

    @classmethod
    def of(cls, given: Any, limits: FluxLimits | None, floor: float) -> Completeness:
        if isinstance(given, str):
            raise InputError("A column of completeness goes to survey.observe(completeness=), not to the Survey.")
        if is_one_value(given):
            return cls(float(on_axis(Axis("a fraction", u.one), given, "completeness")), None, floor, is_sharp=True)
        if limits is None:
            raise InputError("completeness is a function of flux, so it needs faint_limit. Or use selection=.")
        if callable(given):
            return cls(given, limits, floor)
        grid = _tabulated(given, limits)
        if limits.faint.column is not None:
            return cls(grid, limits, floor)
        space = limits.dimming.space
        faint = limits.fluxes(np.clip(grid.z, space.near, space.far))[0]
        completeness = cls(grid, limits, floor, repeats_the_limit=_remove_cliffs(grid, faint))
        completeness.require_near(faint)
        return completeness

    def require_near(self, faint_limits: Array) -> None:
        """Refuse a table whose fluxes are nowhere near these, since only its edge value would ever be used."""
        if not isinstance(self.source, Grid) or self.flux_limits is None or not faint_limits.size:
            return
        flux = self.flux_limits.band.flux
        faintest, brightest = self.source.brightness[[0, -1]]
        gap = max(faintest - faint_limits.max(), faint_limits.min() - brightest)
        if gap > FARTHEST_DEX * flux.per_dex:
            raise InputError(
                f"The completeness table runs over {flux.text(faintest, brightest)}, far from the survey's limit of "
                f"{flux.text(np.median(faint_limits))}. It must be against flux, in the limit's unit. For a table "
                "against luminosity or absolute magnitude, use selection=."
            )

    def at_flux(self, flux: Array, z: Array) -> Array:
        if self.flux_limits is None:
            share = np.full(np.broadcast_shapes(flux.shape, z.shape), self.source)
        elif isinstance(self.source, Grid):
            share = self.source(flux, z)
        else:
            scale = self.flux_limits.band.flux
            arguments = np.broadcast_arrays(scale.listed(flux), z)
            share = evaluated(self.source, "completeness", *arguments, units=[scale.listed_unit])[0]
        return np.maximum(require_fractions(share, "completeness"), self.floor)

    def probability(self, brightness: Array, z: Array) -> Array:
        if self.flux_limits is None:
            return self.at_flux(brightness, z)
        return self.at_flux(brightness - self.flux_limits.dimming(z), z)
