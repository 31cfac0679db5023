"""Kendall's sum over comparable pairs: those in which each object lies in the other's window."""

from typing import NamedTuple

import numpy as np

from . import Array
from .concordance import u_statistic_variance
from .dominance import compare_in_boxes, compare_in_ranges
from .double_truncation import Windows


class PairSum(NamedTuple):
    total: float
    """The sum over comparable pairs of the product of the signs of their two differences."""
    variance: float
    pairs: float
    """The weight of the comparable pairs that are tied in neither variable."""
    by_row: Array

    @property
    def z(self) -> float:
        return self.total / np.sqrt(self.variance) if self.variance > 0 else np.nan


def _partners_below(windows: Windows, covariate: Array, weights: Array | None) -> Array:
    """The weight of each row's comparable partners of lower value whose covariate is below, and above, its own."""
    size = windows.values.size
    order = np.argsort(windows.cell)
    position = np.append(0, np.cumsum(np.bincount(windows.cell, minlength=size)))
    codes, weight = covariate[order], None if weights is None else weights[order]
    sums = compare_in_ranges(codes, position[windows.start], position[windows.cell], covariate, weight)
    # Take out those inside this row's window whose own window stops short of this row.
    short = order[windows.stop[order] < size]
    asking = np.flatnonzero(windows.cell >= windows.stop.min())
    if asking.size:
        position = np.append(0, np.cumsum(np.bincount(windows.cell[short], minlength=size)))
        stops, keys = np.unique(windows.stop[short], return_inverse=True)
        cell = windows.cell[asking]
        sums[:, asking] -= compare_in_boxes(
            keys,
            np.searchsorted(stops, cell, "right"),
            covariate[short],
            position[windows.start[asking]],
            position[cell],
            covariate[asking],
            None if weights is None else weights[short],
        )
    return sums


def _partners_above(windows: Windows, covariate: Array, weights: Array | None) -> Array:
    size = windows.values.size
    if windows.stop.min() < size:
        mirrored = Windows(windows.values, size - 1 - windows.cell, size - windows.stop, size - windows.start)
        return _partners_below(mirrored, covariate, weights)
    # With no upper ends, they are the rows that have entered, less those that have already left.
    sums = []
    for key in (windows.start, windows.cell):
        order = np.argsort(key)
        stop = np.cumsum(np.bincount(key, minlength=size))[windows.cell]
        weight = None if weights is None else weights[order]
        sums.append(compare_in_ranges(covariate[order], np.zeros_like(stop), stop, covariate, weight))
    return sums[0] - sums[1]


def _rank_variance(windows: Windows, covariate: Array) -> float:
    """The variance when each value is a random draw from its risk set: sum (N^2 - 1) / 3, corrected for ties."""
    size, rows = windows.values.size, covariate.size
    detected = np.bincount(windows.cell, minlength=size).astype(float)
    when = np.concatenate((windows.start, windows.cell + 1))
    change = np.repeat([1.0, -1.0], rows)
    at_risk = cubes = np.cumsum(np.bincount(when, change, size + 1))[:size]
    if covariate.max() + 1 < rows:
        # Every row that enters also leaves, so one running sum counts each group of tied covariates in turn.
        order = np.argsort(np.tile(covariate, 2) * (size + 1) + when)
        tied = np.cumsum(change[order])
        cubes = np.cumsum(np.bincount(when[order], tied**3 - (tied - change[order]) ** 3, size + 1))[:size]
    draws = detected * (at_risk - detected) / np.maximum(at_risk - 1, 1)
    return float(draws @ ((at_risk**3 - cubes) / (3 * at_risk)))


def pair_sum(
    windows: Windows, covariate: Array, weights: Array | None, rank_form: bool, squared: Array | None = None
) -> PairSum:
    """The Efron-Petrosian sum, for integer ranks of the covariate.

    ``rank_form`` is for unweighted rows with lower ends only. Otherwise the variance is the uncentred U-statistic
    form, sum r_i^2 - sum h_ij^2. Where a row merges several objects, ``squared`` sums their squared weights.
    """
    if squared is None and weights is not None:
        squared = weights**2
    # The imaginary part carries the squared weights through the same pass.
    packed = None if weights is None or squared is None else weights + 1j * squared
    below, above = _partners_below(windows, covariate, packed), _partners_above(windows, covariate, packed)
    by_row = (below[0] - below[1] + above[1] - above[0]).real.astype(float)
    partners = below.sum(axis=0)
    if weights is None or squared is None:
        pairs = squares = float(partners.sum())
        by_object = by_row
    else:
        pairs = float(weights @ partners.real)
        squares = float(squared @ partners.imag)
        by_object = by_row * np.sqrt(squared)
        by_row = by_row * weights
    variance = _rank_variance(windows, covariate) if rank_form else u_statistic_variance(by_object, squares)
    return PairSum(float(by_row.sum() / 2), variance, pairs, by_row)
