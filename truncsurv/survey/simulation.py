"""Draw the catalogue that a survey would see of a given luminosity function."""

from dataclasses import replace
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable

from ..errors import InputError
from .field import Field
from .model import Density

MAX_OBJECTS = 100_000_000
LUMINOSITY_CELLS = 600


def simulate(field: Field, model: Any, cut: tuple[float, float], rng: np.random.Generator) -> QTable:
    """A Poisson draw, uniform within cells that are thin in depth and that divide each depth's window evenly."""
    field = replace(field, cut=(max(field.cut[0], cut[0]), min(field.cut[1], cut[1])))
    shell, band = field.shell(field.space.near, field.space.far), field.band
    assert shell is not None
    z, volume = shell.cells()
    low, high = field.window(z)
    if not (np.isfinite(high - low).all() and field.cut[0] < field.cut[1]):
        raise InputError("Give luminosity_range=(low, high), overlapping the survey's own, to say what to draw.")
    fractions = (np.arange(LUMINOSITY_CELLS) + 0.5) / LUMINOSITY_CELLS
    density = Density(model, band, field.space)(low[:, None] + (high - low)[:, None] * fractions, z[:, None])
    if not ((density >= 0) & np.isfinite(density)).all():
        raise InputError("The model is negative or not finite inside the survey. Check its parameters.")
    expected = density * (volume * (high - low) / LUMINOSITY_CELLS)[:, None]
    if expected.sum() > MAX_OBJECTS:
        raise InputError(
            f"The model gives {expected.sum():.3g} objects, and the most allowed is {MAX_OBJECTS:,}. Check that it is "
            f"per {field.space.volume_unit}, or simulate smaller areas one at a time."
        )
    cells = rng.permutation(np.repeat(np.arange(expected.size, dtype=np.int32), rng.poisson(expected).ravel()))
    row, column = np.divmod(cells, LUMINOSITY_CELLS)
    z = shell.nodes[row] + rng.random(row.size) * np.diff(shell.nodes)[row]
    low, high = field.window(z)
    brightness = low + (high - low) * (column + rng.random(row.size)) / LUMINOSITY_CELLS
    flux = brightness - field.dimming(z)
    seen = high > low
    if field.completeness is not None:
        seen &= rng.random(z.size) < field.completeness(flux, z)
    depth = {"z": z[seen]} if field.space.cosmology else {"parallax": (1000 / z[seen]) << u.mas}
    columns = {"flux": band.flux.axis.quantity(band.flux.values(flux[seen]))}
    columns["luminosity"] = band.luminosity.axis.quantity(band.luminosity.values(brightness[seen]))
    return QTable(depth | columns)
