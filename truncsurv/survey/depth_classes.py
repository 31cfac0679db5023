"""Where each object brings its own limit: how much of the sky has each depth, as estimated from the objects."""

import numpy as np

from .._kernels import Array
from .._kernels.double_truncation import Windows, solve_masses

DEPTH_CLASSES = 32


def area_shares(flux: Array, faint: Array, bright: Array, weights: Array) -> Array:
    """How much of the sky each object's limits stand for: one over the chance that a source there passes them."""
    windows = Windows.of(flux, faint, bright, 1.0)
    connected, keep = windows.largest_connected()
    mass, visible = solve_masses(connected, weights[keep])
    running = np.append(0.0, np.cumsum(mass))
    first = int(np.searchsorted(windows.values, connected.values[0]))
    start, stop = (np.clip(end - first, 0, mass.size) for end in (windows.start, windows.stop))
    shares = weights / np.maximum(running[stop] - running[start], visible.min())
    return shares / shares.sum()


def value_shares(values: Array, low: Array, high: Array, weights: Array) -> Array:
    """How much of the population each object's own value stands for, when it was seen only inside a window."""
    connected, keep = Windows.of(values, low, high, 1.0).largest_connected()
    per_weight = solve_masses(connected, weights[keep])[0] / np.bincount(connected.cell, weights[keep])
    shares = weights * np.interp(values, connected.values, per_weight)
    return shares / shares.sum()


def depth_classes(limits: tuple[Array, Array], shares: Array) -> list[tuple[float, tuple[float, float]]]:
    """Patches of one depth each: the share of the area, and the mean of both limits."""
    distinct, group = np.unique(limits[0] + 1j * np.minimum(limits[1], 1e3), return_inverse=True)
    if distinct.size > DEPTH_CLASSES:
        # Half of the classes share the area equally, and half the range, so that rare deep patches stay deep.
        position = np.cumsum(np.bincount(group, shares)) + (distinct.real - distinct.real[0]) / (
            np.ptp(distinct.real) or 1
        )
        group = np.unique((position * (DEPTH_CLASSES / 2)).astype(int), return_inverse=True)[1][group]
    area = np.bincount(group, shares)
    faint, bright = ((np.bincount(group, shares * limit) / area).tolist() for limit in limits)
    return list(zip(area.tolist(), zip(faint, bright, strict=True), strict=True))
