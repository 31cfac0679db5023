"""The 1/Vmax estimator."""

from typing import Any

from ...survey.catalog import Catalog
from ..shared.binned_result import BinnedLuminosityFunction
from ..shared.binning import Bins
from ..shared.summing import own_exposure, summed_estimate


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
    return summed_estimate(
        catalog, Bins(catalog, bins, z_bins), own_exposure, "1/Vmax", ("Schmidt 1968, ApJ 151, 393",)
    )
