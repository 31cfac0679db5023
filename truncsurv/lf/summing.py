"""Estimators in which each object adds its own share of phi to its bin."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .._kernels import Array
from ..survey.catalog import Catalog
from .binned import BinnedLuminosityFunction
from .bins import Bins, Slice

Exposure = Callable[[Catalog, Slice, Array, Array], Array]
"""Given a slice, its rows and their bins: the volume times width in which each of them could have been found."""


def _bin_sums(bins: Bins, exposure: Exposure, catalog: Catalog) -> Array:
    """The count, weight, phi and variance of phi in each bin of each slice. These add over parts of a catalog."""
    sums = np.zeros((4, len(bins.slices), bins.widths.size))
    for row, (part, members) in enumerate(zip(bins.slices, bins.members(catalog.objects.z), strict=True)):
        index = bins.index(catalog.objects.brightness[members], part)
        members, index = members[index < bins.widths.size], index[index < bins.widths.size]
        weight = catalog.objects.weight[members]
        with np.errstate(divide="ignore"):
            share = weight / exposure(catalog, part, members, index)
        sums[:, row] = [bins.total(index, each) for each in (None, weight, share, share**2)]
    return sums


def summed_estimate(
    catalog: Catalog, bins: Bins, exposure: Exposure, method: str, references: Sequence[str]
) -> BinnedLuminosityFunction:
    count, weight, phi, variance = catalog.summed(partial(_bin_sums, bins, exposure))
    bins.require_overlap(catalog)
    effective = np.array([part.effective for part in bins.slices])
    effective[effective == 0] = np.nan
    phi, variance = (np.where(np.isnan(effective), np.nan, each) for each in (phi, variance))
    one_object = typical_weight(weight, count) / effective
    notes = ["partly covered bins describe only their visible part"]
    return BinnedLuminosityFunction(
        method, catalog, bins, count.astype(int), phi, variance, one_object, references, notes
    )


def typical_weight(weight: Array, count: Array) -> Array:
    """The mean completeness weight of each slice's objects, as a column; 1 if it has none."""
    return np.maximum(weight.sum(axis=1, keepdims=True) / np.maximum(count.sum(axis=1, keepdims=True), 1), 1.0)
