"""Normalise a luminosity function's shape: keep the seen objects where they are, and spread only the unseen."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._kernels import Array
from .bins import Bins, Slice

# Bins with less of their volume inside the estimated range than this give only a lower limit.
DETERMINED = 0.9


class Reach(NamedTuple):
    """How much of each bin of a slice a shape speaks for."""

    exposure: Array
    """The volume times width that is visible or inside the estimated range."""
    determined: Array
    idle_share: float
    """The share of the slice's volume in which nothing of that range is visible, so that its density is unknown."""


def reach(part: Slice, edges: Array, estimated: tuple[float, float], shifts: list[Array]) -> Reach:
    """``estimated`` is the range of de-evolved luminosity, and ``shifts`` the evolution in each shell's cells."""
    exposure, whole, idle, total = np.zeros(edges.size - 1), np.zeros(edges.size - 1), 0.0, 0.0
    for shell, shift in zip(part.shells, shifts, strict=True):
        z, volume = shell.cells()
        low, high = shell.field.window(z)
        faintest, brightest = estimated[0] + shift, estimated[1] + shift
        is_live = (low < high) & (low <= brightest) & (high >= faintest)
        low, high = (
            np.where(is_live, np.minimum(low, faintest), low),
            np.where(is_live, np.maximum(high, brightest), high),
        )
        exposure += _overlap(low, high, volume, edges)
        whole += _overlap(np.where(is_live, -np.inf, low), np.where(is_live, np.inf, high), volume, edges)
        idle, total = idle + volume[~is_live].sum(), total + volume.sum()
    share = np.divide(exposure, whole, out=np.zeros(whole.size), where=whole > 0)
    if idle == total:
        share = part.coverage
    return Reach(exposure, np.where(share > 1 - 1e-9, 1.0, share), idle / total if total else 0.0)


def exposures(bins: Bins, reaches: list[Reach]) -> Array:
    """What to divide each bin's number by: its determined part or, where that gives a lower limit, the whole."""
    exposure, determined = (np.array([each[field] for each in reaches]) for field in (0, 1))
    whole = exposure / np.where(determined < DETERMINED, np.maximum(determined, 1e-300), 1.0)
    return np.where([part.coverage > 0 for part in bins.slices] & (whole > 0), whole, np.nan)


def _overlap(low: Array, high: Array, volume: Array, edges: Array) -> Array:
    return np.array([volume @ (np.clip(high, *ends) - np.clip(low, *ends)) for ends in pairwise(edges)])
