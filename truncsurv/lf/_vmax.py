"""The 1/Vmax estimator."""

from typing import Any

import numpy as np

from .._kernels import Array
from ..survey.catalog import Catalog
from .binned import BinnedLuminosityFunction
from .bins import Bins, Slice
from .summing import summed_estimate


def _exposure(catalog: Catalog, part: Slice, rows: Array, index: Array) -> Array:
    volume = catalog.volumes(part.shells, rows)
    if (catalog.own_limits or catalog.second_band) and part.shells:
        # Patches too shallow to show a luminosity anywhere in the slice contribute no objects of it.
        brightness, areas = catalog.objects.nominal[rows], [shell.field.area for shell in part.shells]
        deep_enough = sum(area * (shell.volume(brightness) > 0) for area, shell in zip(areas, part.shells, strict=True))
        volume = volume * deep_enough / sum(areas)
    # Rounding can list an object on the very corner of the slice, where it has no volume. It takes its bin's mean.
    at_corner = volume <= 1e-9 * part.effective[index] / np.maximum(part.covered_width[index], 1e-300)
    return np.where(at_corner, part.effective[index], volume * part.covered_width[index])


def vmax(catalog: Catalog, bins: Any, z_bins: Any = None) -> BinnedLuminosityFunction:
    """Estimate a luminosity function by weighting each object by one over its visible volume (Schmidt 1968).

    ``phi = sum(w / Vmax) / width``, where Vmax is the volume of all the redshifts in the slice at which the object
    would be catalogued, and the width is the part of the bin that is visible anywhere in it. The estimate assumes
    that the density is uniform through the slice; `cminus` does not.

    Parameters
    ----------
    catalog, bins, z_bins
        As for `page_carrera`.

    Returns
    -------
    BinnedLuminosityFunction

    Examples
    --------
    >>> galaxies = ts.Survey.read("data/galaxies.toml").observe(ts.read("data/galaxies.ecsv"))
    >>> ts.lf.vmax(galaxies, np.arange(-23, -17, 0.5)).to_table()["phi"].unit
    Unit("1 / (mag Mpc3)")
    """
    return summed_estimate(catalog, Bins(catalog, bins, z_bins), _exposure, "1/Vmax", ("Schmidt 1968, ApJ 151, 393",))
