"""Draw the catalogue that a survey would see of a given function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np
from astropy.table import QTable, vstack

from .._kernels import Array
from .._kernels.ties import slack
from ..errors import InputError
from ..io.units import quantity_from_text
from ..sample.axis import Axis
from ..sample.columns import Numbers, numbers, per_row
from .band import Scale
from .criteria import Criteria
from .field import Field
from .measurements import FLOOR, scatter_reach
from .model import Density
from .region import Region
from .selection.selection import LuminosityCut, Selection

MAX_OBJECTS = 100_000_000
VALUE_CELLS = 600
BATCH = 2_000_000
"""Where objects must be drawn before it is known whether they are seen, about this many are held at once."""

type Property = Callable[[Any, Any, np.random.Generator], Any]


def _drawn(field: Field, density: Density, rng: np.random.Generator, batch: int) -> Iterator[tuple[Array, Array]]:
    """A Poisson draw of depths and brightnesses, uniform within cells that divide each depth's window evenly."""
    (shell,) = Region([field]).shells
    z, volume, _ = shell.strips()
    # A strip that only rounding made would use up random numbers, and one seed's catalog would depend on the processor.
    volume = np.where(np.diff(shell.nodes) > slack(z), volume, 0.0)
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


@dataclass(frozen=True, eq=False)
class _Deeper(Selection):
    """All that noise could carry above another selection's faint limit."""

    whole: Selection
    reach: float

    def limits(self, z: Array) -> tuple[Array, Array]:
        return self.whole.limits(z)[0] - self.reach, np.full(z.shape, np.inf)

    def refined(self, nodes: Array) -> Array:
        return self.whole.refined(nodes)


class Noise(NamedTuple):
    """The keywords of `Survey.simulate` that add noise."""

    z_error: Any
    flux_error: Any
    error: Any


def _sizes(given: Numbers, size: int, keyword: str) -> Array:
    values = per_row(given.values, size, keyword)
    if not ((values >= 0) & (values < np.inf)).all():
        raise InputError(f"{keyword} must be zero or more.")
    return values


@dataclass(frozen=True)
class Simulation:
    """``luminosity`` and ``limit`` are the user's functions of (value, z, rng), where the survey needs them."""

    criteria: Criteria
    quantity: Scale | None
    luminosity: Property | None
    limit: Property | None
    noise: Noise
    rng: np.random.Generator

    def __post_init__(self) -> None:
        if self.noise.flux_error is not None and (self.criteria.band is None or self.noise.error is not None):
            raise InputError("flux_error needs a survey with a flux limit, and no error= beside it.")
        if self.noise.z_error is not None and self.criteria.space.cosmology is None:
            raise InputError("z_error needs a survey with z_range.")

    def _given(self, keyword: str, *arguments: Any) -> Numbers:
        given = getattr(self.noise, keyword)
        return numbers(given(*arguments) if callable(given) else quantity_from_text(given), keyword)

    def _scatter(self, bare: Array, z: Array, scale: Scale) -> Array:
        """The error of each brightness."""
        given = self._given("error", bare, z, self.rng)
        return Axis("error", scale.step_unit).take(_sizes(given, z.size, "error"), given.unit, "error")

    def _with_flux_noise(self, flux: Array, z: Array, scale: Scale) -> tuple[Array, Array]:
        """The brightness of each measured flux, and that of a one-sigma source."""
        given = self._given("flux_error", scale.listed(flux), z, self.rng)
        one_sigma = scale.brightness(
            per_row(given.values, z.size, "flux_error"), given.unit or scale.listed_unit, "flux_error"
        )
        ratio = 1 + 10 ** ((one_sigma - flux) / scale.per_dex) * self.rng.standard_normal(z.size)
        with np.errstate(divide="ignore"):
            return flux + scale.per_dex * np.log10(np.maximum(ratio, 0.0)), one_sigma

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
        dimming = criteria.dimming(z)
        flux = true_flux = luminosity - dimming
        scale = self.quantity or criteria.luminosity
        measured = value
        extra = {}
        if self.noise.error is not None:
            error = self._scatter(bare, z, scale)
            measured = value + error * self.rng.standard_normal(z.size)
            flux = flux if self.quantity else measured - dimming
            extra["error"] = error << scale.step_unit
        cut_on = luminosity if self.noise.error is None else flux + dimming
        low, high = criteria.cut
        is_seen = (cut_on >= low) & (cut_on <= high)
        if self.noise.flux_error is not None and criteria.band is not None:
            flux_scale = criteria.band.flux
            flux, one_sigma = self._with_flux_noise(flux, z, flux_scale)
            if flux_scale.is_magnitude:
                extra["flux_error"] = 2.5 / np.log(10) * 10 ** (0.4 * (one_sigma - flux)) << u.mag
            else:
                extra["flux_error"] = flux_scale.quantity(one_sigma)
        limit = np.zeros(z.size)
        if criteria.band is not None:
            if self.limit is not None:
                limit = self._property(self.limit, "faint_limit", bare, z, criteria.band.flux)
            faint, bright = criteria.fluxes(z)
            is_seen &= (flux >= faint + limit) & (flux <= bright)
        if criteria.selection_map is not None:
            faintest, brightest = criteria.selection_map.window(z)
            is_seen &= (luminosity >= faintest) & (luminosity <= brightest) & (faintest < brightest)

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
        if self.noise.z_error is not None:
            true_z = z[is_seen]
            error = _sizes(self._given("z_error", true_z), true_z.size, "z_error")
            listed = true_z + error * self.rng.standard_normal(true_z.size)
            # An observer knows only the error that goes with the listed redshift.
            error = _sizes(self._given("z_error", np.maximum(listed, 0.0)), listed.size, "z_error")
            columns = {"z": listed, "z_error": np.array(error), "true_z": true_z}
        elif space.cosmology is not None:
            columns = {"z": z[is_seen]}
        elif space.unit == u.pc:
            columns = {"parallax": (1000 / z[is_seen]) << u.mas}
        else:
            columns = {"distance": z[is_seen] << space.unit}
        if criteria.band is not None:
            columns["flux"] = criteria.band.flux.quantity(flux[is_seen])
        if self.noise.z_error is None:
            observed = luminosity if flux is true_flux else flux + dimming
            columns["luminosity"] = criteria.luminosity.quantity(observed[is_seen])
        elif criteria.band is None:
            columns["luminosity"] = self._at_listed_z((flux + dimming)[is_seen], z[is_seen], columns["z"])
        if flux is not true_flux or self.noise.z_error is not None:
            columns["true_luminosity"] = criteria.luminosity.quantity(luminosity[is_seen])
        if self.quantity is not None:
            columns["quantity"] = self.quantity.listed(measured[is_seen]) << self.quantity.listed_unit
            if measured is not value:
                columns["true_quantity"] = self.quantity.listed(value[is_seen]) << self.quantity.listed_unit
        columns |= {name: column[is_seen] for name, column in extra.items()}
        name = criteria.local_depth or criteria.limit_columns[0]
        if name is not None and criteria.band is not None:
            columns[name] = criteria.band.flux.quantity(limit[is_seen])
        return QTable(columns)

    def _at_listed_z(self, luminosity: Array, z: Array, listed: Array) -> Any:
        """As an observer would work it out. It is NaN where the listed redshift is not positive."""
        assert self.criteria.luminosity is not None
        at_listed = self.criteria.dimming.beyond_the_range(np.where(listed > 0, listed, z))
        moved = luminosity - self.criteria.dimming(z) + at_listed
        return self.criteria.luminosity.quantity(np.where(listed > 0, moved, np.nan))

    def _to_draw(self) -> Selection | None:
        """What bounds the values that could be catalogued, if the value and the depth decide that."""
        selection = self.criteria.field.selection
        per_dex = self.criteria.dimming.per_dex
        if self.quantity is not None or self.limit is not None or callable(self.noise.error):
            return None
        if self.noise.error is not None:
            assert self.criteria.luminosity is not None
            error = self._scatter(np.ones(1), np.ones(1), self.criteria.luminosity)[0]
            return _Deeper(selection, per_dex * scatter_reach(error / per_dex))
        if self.noise.flux_error is not None:
            return None if np.isfinite(self.criteria.cut[0]) else _Deeper(selection, -per_dex * np.log10(FLOOR))
        return selection

    def run(self, model: Any, cut: tuple[float, float]) -> QTable:
        """``cut`` is the range to draw, of the quantity if there is one."""
        criteria = self.criteria
        assert criteria.luminosity is not None
        field = criteria.field
        to_draw = self._to_draw()
        is_common = to_draw is field.selection
        field = replace(field, selection=LuminosityCut(cut) if to_draw is None else to_draw & LuminosityCut(cut))
        density = Density(model, self.quantity or criteria.luminosity, field.space)
        batches = [
            self._catalogued(*each) for each in _drawn(field, density, self.rng, MAX_OBJECTS if is_common else BATCH)
        ]
        return batches[0] if len(batches) == 1 else vstack(batches)
