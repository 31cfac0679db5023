"""Draw the catalogue that a survey would see of a given function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable, vstack

from .._kernels import Array
from ..errors import InputError
from ..sample.columns import numbers, per_row
from .band import Scale
from .criteria import Criteria
from .field import Field
from .model import Density
from .region import Region
from .selection.selection import LuminosityCut

MAX_OBJECTS = 100_000_000
VALUE_CELLS = 600
BATCH = 2_000_000
"""Where objects must be drawn before it is known whether they are seen, about this many are held at once."""

Property = Callable[[Any, Any, np.random.Generator], Any]


def _drawn(field: Field, density: Density, rng: np.random.Generator, batch: int) -> Iterator[tuple[Array, Array]]:
    """A Poisson draw of depths and brightnesses, uniform within cells that divide each depth's window evenly."""
    (shell,) = Region([field]).shells
    z, volume, _ = shell.strips()
    low, high = field.selection.window(z)
    if not (np.isfinite(high - low).all() and field.selection.cut[0] < field.selection.cut[1]):
        raise InputError("Give luminosity_range=(low, high), overlapping the survey's own, to say what to draw.")
    fractions = (np.arange(VALUE_CELLS) + 0.5) / VALUE_CELLS
    phi = density(low[:, None] + (high - low)[:, None] * fractions, z[:, None])
    if not ((phi >= 0) & np.isfinite(phi)).all():
        raise InputError("The model is negative or not finite inside the survey. Check its parameters.")
    expected = phi * (volume * (high - low) / VALUE_CELLS)[:, None]
    if expected.sum() > MAX_OBJECTS:
        raise InputError(
            f"The model gives {expected.sum():.3g} objects, and the most allowed is {MAX_OBJECTS:,}. Check that it is "
            f"per {field.space.volume_unit}, or simulate smaller areas one at a time."
        )
    cells = rng.permutation(np.repeat(np.arange(expected.size, dtype=np.int32), rng.poisson(expected).ravel()))
    for first in range(0, max(cells.size, 1), batch):
        strip, cell = np.divmod(cells[first : first + batch], VALUE_CELLS)
        z = shell.nodes[strip] + rng.random(strip.size) * np.diff(shell.nodes)[strip]
        low, high = field.selection.window(z)
        brightness = low + (high - low) * (cell + rng.random(strip.size)) / VALUE_CELLS
        yield z[high > low], brightness[high > low]


@dataclass(frozen=True)
class Simulation:
    """``luminosity`` and ``limit`` are the user's functions of (value, z, rng), where the survey needs them."""

    criteria: Criteria
    quantity: Scale | None
    luminosity: Property | None
    limit: Property | None
    rng: np.random.Generator

    def _property(self, function: Property, keyword: str, value: Any, z: Array, scale: Scale) -> Array:
        found = numbers(function(value, z, self.rng), keyword)
        return per_row(scale.brightness(found.values, found.unit or scale.listed_unit, keyword), z.size, keyword)

    def _catalogued(self, z: Array, value: Array) -> QTable:
        criteria = self.criteria
        assert criteria.luminosity is not None
        bare = (self.quantity or criteria.luminosity).values(value)
        luminosity = value
        if self.luminosity is not None:
            luminosity = self._property(self.luminosity, "luminosity", bare, z, criteria.luminosity)
        selection = criteria.field.selection
        flux = luminosity - criteria.dimming(z)
        is_seen = (luminosity >= selection.cut[0]) & (luminosity <= selection.cut[1])
        limit = np.zeros(z.size)
        if criteria.band is not None:
            if self.limit is not None:
                limit = self._property(self.limit, "faint_limit", bare, z, criteria.band.flux)
            faint, bright = criteria.fluxes(z)
            is_seen &= (flux >= faint + limit) & (flux <= bright)
        if criteria.selection_map is not None:
            is_seen &= criteria.selection_map.limits(z)[1] > 0

        chance = np.ones(z.size)
        if criteria.uneven_depth is not None:
            # Each object falls on a random patch of the area, and is seen if that patch is deep enough.
            limit = criteria.uneven_depth.curve.depth_at(self.rng.random(z.size))
            is_seen &= flux >= limit
        if criteria.completeness is not None:
            chance[is_seen] *= criteria.completeness.at_flux(flux[is_seen], z[is_seen])
        if criteria.selection_map is not None:
            chance[is_seen] *= criteria.selection_map.probability(luminosity[is_seen], z[is_seen])
        if criteria.completeness is not None or criteria.selection_map is not None:
            is_seen &= self.rng.random(z.size) < chance

        space = criteria.space
        if space.cosmology is not None:
            columns = {"z": z[is_seen]}
        elif space.unit == u.pc:
            columns = {"parallax": (1000 / z[is_seen]) << u.mas}
        else:
            columns = {"distance": z[is_seen] << space.unit}
        if criteria.band is not None:
            columns["flux"] = criteria.band.flux.quantity(flux[is_seen])
        columns["luminosity"] = criteria.luminosity.quantity(luminosity[is_seen])
        if self.quantity is not None:
            columns["quantity"] = self.quantity.listed(value[is_seen]) << self.quantity.listed_unit
        name = criteria.local_depth or criteria.limit_columns[0]
        if name is not None and criteria.band is not None:
            columns[name] = criteria.band.flux.quantity(limit[is_seen])
        return QTable(columns)

    def run(self, model: Any, cut: tuple[float, float]) -> QTable:
        """``cut`` is the range to draw, of the quantity if there is one."""
        criteria = self.criteria
        assert criteria.luminosity is not None
        field = criteria.field
        is_common = self.quantity is None and self.limit is None
        field = replace(field, selection=field.selection & LuminosityCut(cut) if is_common else LuminosityCut(cut))
        density = Density(model, self.quantity or criteria.luminosity, field.space)
        batches = [
            self._catalogued(*each) for each in _drawn(field, density, self.rng, MAX_OBJECTS if is_common else BATCH)
        ]
        return batches[0] if len(batches) == 1 else vstack(batches)
