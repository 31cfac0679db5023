"""Stepwise maximum likelihood."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._kernels import Array
from ..._kernels.double_truncation import Windows
from ..._kernels.stepwise import Stepwise
from ..._kernels.truncated_pairs import Truncated
from ...survey.catalog import Catalog, require_catalog
from ..shared.along_luminosity import reach
from ..shared.binned_result import DETERMINED, BinErrors, BinnedLuminosityFunction
from ..shared.binning import Bins
from ..shared.de_evolution import DeEvolution
from ..shared.deconvolved_bins import deconvolved
from ..shared.restored_bins import MOST_BINS, RestoredBins

METHOD = "Stepwise maximum likelihood"
REFERENCES = ("Efstathiou, Ellis & Peterson 1988, MNRAS 232, 431",)
WIDEST_STEP = 0.05
"""In dex. Flat steps bias phi low as the square of their width: by 15% at 0.2 dex, and 1% at this."""


def _numbers(objects: Truncated, index: Array, edges: Array) -> tuple[Array, Array, tuple[float, float]]:
    """The number in each bin with its covariance, and the range of luminosity that the steps speak for."""
    size = edges.size - 1
    totals = np.bincount(index, objects.weight, size).astype(float)
    covariance = np.diag(np.bincount(index, objects.weight**2, size)).astype(float)
    usable = np.minimum(objects.high, edges[index + 1]) > np.maximum(objects.low, edges[index])
    if not usable.any():
        return totals, covariance, (np.inf, -np.inf)
    objects, index = objects.take(usable), index[usable]
    reached = np.searchsorted(edges, objects.low, "right") - 1.0, np.searchsorted(edges, objects.high) - 1.0
    windows, keep = Windows.of(index.astype(float), *reached, 0.0).largest_connected()
    steps, objects = windows.values.astype(int), objects.take(keep)
    span = max(edges[steps[0]], objects.low.min()), min(edges[steps[-1] + 1], objects.high.max())
    fit = Stepwise(
        np.clip(edges[steps], *span),
        np.clip(edges[steps + 1], *span),
        windows.cell,
        (objects.low, objects.high),
        objects.weight,
    )
    totals[steps], covariance[np.ix_(steps, steps)] = fit.totals()
    return totals, covariance, span


def _summed_steps(
    objects: Truncated, index: Array, edges: Array, widest: float
) -> tuple[Array, Array, tuple[float, float]]:
    """`_numbers` on narrow steps, summed into the bins."""
    widths = np.diff(edges)
    occupied = np.bincount(index, minlength=widths.size) > 0
    widest = max(widest, widths[occupied].sum() / MOST_BINS)
    parts = np.where(occupied, np.ceil(widths / widest - 1e-6), 1).astype(int)
    firsts = np.cumsum(parts) - parts
    steps = np.interp(np.arange(parts.sum() + 1), np.append(firsts, parts.sum()), edges)
    place = np.clip(np.searchsorted(steps, objects.brightness, "right") - 1, firsts[index], (firsts + parts - 1)[index])
    totals, covariance, span = _numbers(objects, place, steps)
    return np.add.reduceat(totals, firsts), np.add.reduceat(np.add.reduceat(covariance, firsts), firsts, axis=1), span


def _in_one_window(catalog: Catalog, grid: Bins) -> BinnedLuminosityFunction:
    regions = [part.visibility.whole for part in grid.slices]
    objects = catalog.objects
    shape = len(grid.slices), grid.widths.size
    count, weight, phi = np.zeros((3, *shape))
    determined = np.ones(shape)
    blocks = np.zeros((*shape, grid.widths.size))
    for row, (part, members) in enumerate(zip(grid.slices, grid.members(objects.z), strict=True)):
        if not members.size or not regions[row].shells:
            continue
        index = grid.index_in(part, objects.value[members])
        members = members[index < grid.widths.size]
        index = index[index < grid.widths.size]
        widest = WIDEST_STEP * catalog.scale.per_dex
        totals, covariance, span = _summed_steps(objects.take(members).truncated(), index, grid.edges, widest)
        exposure, determined[row], _ = reach(regions[row].shells[0], grid.edges, span, 0.0)
        phi[row] = totals / exposure
        blocks[row] = covariance / np.outer(exposure, exposure)
        count[row] = grid.total(index)
        weight[row] = grid.total(index, objects.weight[members])
    one_object = grid.one_object(weight, count)
    phi[np.isnan(one_object)] = np.nan
    errors = BinErrors(np.diagonal(blocks, axis1=1, axis2=2) + 0 * phi, list(blocks))
    extra = {"determined": determined}
    return BinnedLuminosityFunction(
        METHOD, catalog, grid, count.astype(int), phi, errors, one_object, REFERENCES, (), extra
    )


def _in_narrow_steps(catalog: Catalog, grid: Bins) -> BinnedLuminosityFunction:
    restored = RestoredBins(catalog, grid, DeEvolution.choose(catalog, None, None))
    return BinnedLuminosityFunction(
        METHOD,
        catalog,
        grid,
        restored.count.astype(int),
        restored.phi,
        restored.errors(),
        restored.one_object,
        REFERENCES,
        _extra={"determined": restored.determined},
        _counted=restored.counted,
    )


def _from_uncertain(catalog: Catalog, grid: Bins) -> BinnedLuminosityFunction:
    objects = catalog.objects
    members = list(zip(grid.slices, grid.members(objects.z), strict=True))
    indices = [(grid.index_in(part, objects.value[rows]), rows) for part, rows in members]
    count = np.array([grid.total(index) for index, _ in indices])
    weight = np.array([grid.total(index, objects.weight[rows]) for index, rows in indices])
    one_object = grid.one_object(weight, count)
    determined = grid.complete_shares() * np.array([part.covered_width for part in grid.slices]) / grid.widths
    phi, covariance = (
        deconvolved(catalog, grid) if count.any() else (np.zeros(count.shape), np.zeros((count.size,) * 2))
    )
    # Where nothing was found or is expected, the fit is only an extrapolation, and the Poisson limit holds.
    share = np.where((count > 0) | (phi > one_object), np.where(determined < DETERMINED, determined, 1.0), 0.0)
    phi = np.where(np.isnan(one_object), np.nan, phi * share)
    covariance = covariance * np.outer(share, share)
    errors = BinErrors(np.diag(covariance).reshape(phi.shape) + 0 * phi, [covariance])
    notes = ["count is of the listed values, and phi of the true ones; neighbouring bins are correlated"]
    extra = {"determined": determined}
    return BinnedLuminosityFunction(
        METHOD, catalog, grid, count.astype(int), phi, errors, one_object, REFERENCES, notes, extra
    )


def swml(catalog: Catalog, bins: Any, z_bins: Any = None, *, error: Any = None) -> BinnedLuminosityFunction:
    """Estimate a luminosity function as steps, by maximum likelihood (Efstathiou, Ellis and Peterson 1988).

    It maximises ``sum w_i log(phi(L_i) / integral of phi over window i)``, which clustering does not bias, and is
    normalised as `cminus` is: it describes the whole slice, and has the column ``determined``. Its ``covariance``
    includes that of the normalisation. It assumes no evolution within a slice. Bins wider than 0.125 mag, or
    0.05 dex, are sums of steps no wider than that.

    Under any selection but one window at each depth, it is the two-dimensional form in the limit of narrow steps,
    which is `cminus` with no evolution.

    Uncertain measurements enter as they do in `fit`. Free steps would then swing wildly, so each bin is the mean of a
    spline with knots as close as the bins, under a weak prior that its curvature changes slowly.

    Parameters
    ----------
    catalog, bins, z_bins
        As for `page_carrera`.
    error : float, array or column name, optional
        As for `Survey.observe`.

    Returns
    -------
    BinnedLuminosityFunction

    Examples
    --------
    >>> galaxies = ts.Survey.read("data/galaxies.toml").observe(ts.read("data/galaxies.ecsv"))
    >>> ts.lf.swml(galaxies, np.arange(-23, -16.9, 0.25)).covariance.shape
    (24, 24)
    """
    catalog = require_catalog(catalog, may_be_uncertain=True).with_errors(error)
    grid = Bins(catalog, bins, z_bins, MOST_BINS, may_be_uncertain=True)
    regions = [part.visibility.whole for part in grid.slices]
    if catalog.is_uncertain:
        result = _from_uncertain(catalog, grid)
    elif catalog.has_common_selection and all(each.is_one_window or not each.shells for each in regions):
        result = _in_one_window(catalog, grid)
    else:
        result = _in_narrow_steps(catalog, grid)
    return replace(result, _again=partial(swml, bins=bins, z_bins=z_bins))
