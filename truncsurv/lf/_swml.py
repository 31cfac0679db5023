"""Stepwise maximum likelihood."""

from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.double_truncation import Windows
from .._kernels.stepwise import Stepwise
from ..errors import InputError
from ..survey.catalog import Catalog, Objects
from .binned import BinnedLuminosityFunction
from .bins import Bins
from .summing import typical_weight
from .unseen import exposures, reach

MAX_STEPS = 500
WIDEST_STEP = 0.05
"""In dex. Flat steps bias phi low as the square of their width: by 15% at 0.2 dex, and 1% at this."""


def _numbers(objects: Objects, index: Array, edges: Array) -> tuple[Array, Array, tuple[float, float]]:
    """The number in each bin with its covariance, and the range of luminosity that the steps speak for."""
    size, weights = edges.size - 1, objects.full_weight
    totals, covariance = (
        np.bincount(index, weights, size).astype(float),
        np.diag(np.bincount(index, weights**2, size)).astype(float),
    )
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
        objects.full_weight,
    )
    totals[steps], covariance[np.ix_(steps, steps)] = fit.totals()
    return totals, covariance, span


def _summed_steps(
    objects: Objects, index: Array, edges: Array, widest: float
) -> tuple[Array, Array, tuple[float, float]]:
    """`_numbers` on narrow steps, summed into the bins."""
    widths = np.diff(edges)
    occupied = np.bincount(index, minlength=widths.size) > 0
    widest = max(widest, widths[occupied].sum() / MAX_STEPS)
    parts = np.where(occupied, np.ceil(widths / widest - 1e-6), 1).astype(int)
    firsts = np.cumsum(parts) - parts
    steps = np.interp(np.arange(parts.sum() + 1), np.append(firsts, parts.sum()), edges)
    place = np.clip(np.searchsorted(steps, objects.brightness, "right") - 1, firsts[index], (firsts + parts - 1)[index])
    totals, covariance, span = _numbers(objects, place, steps)
    return np.add.reduceat(totals, firsts), np.add.reduceat(np.add.reduceat(covariance, firsts), firsts, axis=1), span


def swml(catalog: Catalog, bins: Any, z_bins: Any = None) -> BinnedLuminosityFunction:
    """Estimate a luminosity function as steps, by maximum likelihood (Efstathiou, Ellis and Peterson 1988).

    It maximises ``sum w_i log(phi(L_i) / integral of phi over window i)``, which clustering does not bias, and is
    normalised as `cminus` is: it describes the whole slice, and has the column ``determined``. Its ``covariance``
    includes that of the normalisation. It assumes no evolution within a slice. Bins wider than 0.125 mag, or
    0.05 dex, are sums of steps no wider than that.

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
    >>> ts.lf.swml(galaxies, np.arange(-23, -16.9, 0.25)).covariance.shape
    (24, 24)
    """
    grid = Bins(catalog, bins, z_bins)
    if (size := grid.widths.size) > MAX_STEPS:
        raise InputError(f"swml takes at most {MAX_STEPS} bins, not {size}. Use cminus.")
    parts, reaches, counts = [], [], []
    for part, rows in zip(grid.slices, grid.members(catalog.objects.z), strict=True):
        index = grid.index(catalog.objects.brightness[rows], part)
        objects, index = catalog.objects.take(rows[index < size]), index[index < size]
        *numbers, span = _summed_steps(objects, index, grid.edges, WIDEST_STEP * catalog.band.per_dex)
        parts.append(numbers)
        reaches.append(reach(part, grid.edges, span, [np.zeros(1)] * len(part.shells)))
        counts.append([grid.total(index), grid.total(index, objects.weight)])
    exposure, (count, weight) = exposures(grid, reaches), np.moveaxis(np.array(counts), 1, 0)
    blocks = np.array([covariance for _, covariance in parts]) / exposure[:, :, None] / exposure[:, None, :]
    with np.errstate(divide="ignore"):
        one_object = typical_weight(weight, count) / [part.effective for part in grid.slices]
    return BinnedLuminosityFunction(
        "Stepwise maximum likelihood",
        catalog,
        grid,
        count.astype(int),
        np.array([totals for totals, _ in parts]) / exposure,
        np.diagonal(blocks, axis1=1, axis2=2),
        one_object,
        ("Efstathiou, Ellis & Peterson 1988, MNRAS 232, 431",),
        _extra={"determined": np.array([each.determined for each in reaches])},
        _blocks=list(blocks),
    )
