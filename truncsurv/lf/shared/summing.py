"""Estimators in which each object adds its own share of phi to its bin."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..._kernels import Array
from ...survey.catalog import Catalog
from .binned_result import BinErrors, BinnedLuminosityFunction
from .binning import Bins, Slice

type Exposure = Callable[[Catalog, Slice, Array, Array], Array]
"""Given a slice, its rows and their bins: the volume times width in which each of them could have been found."""


def own_exposure(catalog: Catalog, part: Slice, rows: Array, index: Array) -> Array:
    """Each object's own visible volume, times the width of its bin that is visible anywhere."""
    volume = part.visibility.volumes(catalog, rows)
    width = part.covered_width[index]
    # Rounding can list an object on the very corner of the slice, where it has no volume. It takes its bin's mean.
    at_corner = volume * width <= 1e-9 * part.exposure[index]
    return np.where(at_corner, part.exposure[index], volume * width)


def _bin_sums(bins: Bins, exposure: Exposure, catalog: Catalog) -> Array:
    """The count, weight, phi and variance of phi in each bin of each slice. These add over parts of a catalog."""
    objects = catalog.objects
    sums = np.zeros((4, len(bins.slices), bins.widths.size))
    for row, (part, members) in enumerate(zip(bins.slices, bins.members(objects.z), strict=True)):
        index = bins.index_in(part, objects.value[members])
        is_binned = index < bins.widths.size
        members = members[is_binned]
        index = index[is_binned]
        weight = objects.weight[members]
        found_in = exposure(catalog, part, members, index)
        share = np.divide(weight, found_in, out=np.zeros(index.size), where=found_in > 0)
        sums[:, row] = [bins.total(index, each) for each in (None, weight, share, share**2)]
    return sums


def summed_estimate(
    catalog: Catalog, bins: Bins, exposure: Exposure, method: str, references: Sequence[str]
) -> BinnedLuminosityFunction:
    count, weight, phi, variance = catalog.summed(partial(_bin_sums, bins, exposure))
    if catalog.is_partitioned:
        bins.require_overlap(*catalog.extremes)
    one_object = bins.one_object(weight, count)
    is_hidden = np.isnan(one_object) & (phi == 0)
    phi[is_hidden] = variance[is_hidden] = np.nan
    notes = ["partly covered bins describe only their visible part"]
    extra = {} if catalog.has_common_selection else {"determined": bins.complete_shares()}
    errors = BinErrors(variance)
    return BinnedLuminosityFunction(
        method, catalog, bins, count.astype(int), phi, errors, one_object, references, notes, extra
    )
