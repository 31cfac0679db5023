"""Counts over the visible volume of each bin."""

from typing import Any

from ..._kernels import Array
from ...survey.catalog import Catalog
from ..shared.binned_result import BinnedLuminosityFunction
from ..shared.binning import Bins, Slice
from ..shared.summing import own_exposure, summed_estimate


def _bin_exposure(catalog: Catalog, part: Slice, rows: Array, index: Array) -> Array:
    return part.exposure[index]


def page_carrera(catalog: Catalog, bins: Any, z_bins: Any = None) -> BinnedLuminosityFunction:
    """Estimate a luminosity function as each bin's count over its visible volume (Page and Carrera 2000).

    ``phi = sum(w) / integral(dV dM)``, over the part of the bin that lies inside the survey's limits. A completeness
    function is inside the integral, and a completeness column gives the weights w. Under limits of the objects' own,
    or for a ``quantity``, a bin has no one visible volume, and each object takes its own as in `vmax`.

    Parameters
    ----------
    catalog : Catalog
    bins : array or Quantity
        Edges in absolute magnitude, luminosity or the catalog's ``quantity``. Bare numbers are in the unit of
        ``catalog.luminosity``, or in that of the quantity's column. For logarithms pass, say,
        ``np.arange(42, 46, 0.5) * u.dex("erg/s")``.
    z_bins : array, optional
        Edges of the redshift slices, which are (low, high] with the first closed. By default one slice.

    Returns
    -------
    BinnedLuminosityFunction

    Examples
    --------
    >>> galaxies = ts.Survey.read("data/galaxies.toml").observe(ts.read("data/galaxies.ecsv"))
    >>> ts.lf.page_carrera(galaxies, [-23, -22, -21]).to_table()["coverage"].round(1).tolist()
    [1.0, 0.5]
    """
    grid = Bins(catalog, bins, z_bins)
    exposure = _bin_exposure if catalog.has_common_selection else own_exposure
    return summed_estimate(catalog, grid, exposure, "Page-Carrera", ("Page & Carrera 2000, MNRAS 311, 433",))
