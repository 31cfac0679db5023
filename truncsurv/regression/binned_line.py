"""Schmitt's line as published: least squares on a coarse two-dimensional Kaplan-Meier distribution."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.curve import beyond
from .._kernels.ties import count_up_to
from ..errors import IdentifiabilityError, InputError, refuse_rows
from ..fitting.replicates import Bootstrap
from ..fitting.uncertainty import Refits
from ..fitting.workers import Task
from ..sample.columns import checked_edges, ends, on_axis
from ..sample.rows import Rows
from ..sample.sample import Sample
from .design import Design
from .regression import Standard, least_squares

type MakeBootstrap = Callable[[Callable[[], Task]], Bootstrap]

SCHMITT = "Schmitt 1985, ApJ 293, 178"
MAX_BINS = 200
MAX_STEPS = 5000
REACHES = (1,), (0,), (0, 1)
"""The axes along which a limit in y, in x and in both can move."""


def toward_limits(sample: Sample) -> tuple[Rows, int]:
    if not sample.rows.product_limit_direction:
        raise InputError(f"schmitt treats limits in one direction, but {sample.summary}. Use akritas_theil_sen.")
    return sample.rows.upward(prefer_mirrored=not sample.axis.is_magnitude)


def _bin(sample: Sample, bins: Any) -> tuple[Array, Array, Array]:
    """The centres of the bins, running toward the limits, with each row's bin and whether it is a limit."""
    rows, direction = toward_limits(sample)
    if isinstance(bins, (int, np.integer)):
        if not 2 <= bins <= MAX_BINS:
            raise InputError(f"bins must be from 2 to {MAX_BINS}, not {bins}.")
        margin = np.ptp(rows.value) / (2 * bins - 2)
        edges = np.linspace(rows.value.min() - margin, rows.value.max() + margin, bins + 1)
    else:
        edges = checked_edges(direction * on_axis(sample.axis, bins, "bins"), "bins", MAX_BINS)
    # On an edge, a value goes to the bin away from the limits.
    index = edges.size - 1 - count_up_to(-edges[::-1], -rows.value, sample.axis.floor)
    index[np.abs(rows.value - edges[0]) <= 1e-12 * np.ptp(edges)] = 0
    refuse_rows((index < 0) | (index > edges.size - 2), sample.name, "lie outside the bins", "Widen the bins.")
    edges = np.append(edges, 2 * edges[-1] - edges[-2])
    is_limit = rows.side != 0
    return direction * (edges[1:] + edges[:-1]) / 2, index + is_limit, is_limit


def _reachable(mass: Array, axes: tuple[int, ...]) -> Array:
    for axis in axes:
        mass = beyond(mass, axis)
    return mass


def _placed(counts: Array) -> Array:
    """The counts, with each limit that has nothing at or beyond it kept where it is, as a detection."""
    counts = counts.copy()
    for kind, axes in enumerate(REACHES, start=1):
        stranded = (_reachable(counts[0], axes) == 0) & (_reachable(counts[kind], axes) == counts[kind])
        counts[0] += counts[kind] * stranded
        counts[kind] *= ~stranded
    return counts


def _masses(counts: Array) -> Array:
    """The self-consistent masses, from counts by kind: detected, a limit in y, in x, and in both."""
    counts = _placed(counts)
    mass = counts[0] / counts[0].sum()
    for _ in range(MAX_STEPS):
        gain = np.zeros(mass.shape)
        for kind, axes in enumerate(REACHES, start=1):
            share = counts[kind] / np.maximum(_reachable(mass, axes), 1e-300)
            for axis in axes:
                share = np.cumsum(share, axis)
            gain += share
        previous, mass = mass, (counts[0] + mass * gain) / counts.sum()
        if np.abs(mass - previous).sum() < 1e-7:
            break
    return mass


@dataclass(frozen=True)
class _Grid:
    counts: Array
    x: Array
    y: Array

    def line(self, counts: Array) -> Array:
        if not counts[0].any():
            return np.full(2, np.nan)
        mass = _masses(counts.astype(float))
        columns = mass.sum(axis=1)
        if np.count_nonzero(columns) < 2:
            return np.full(2, np.nan)
        return least_squares(
            np.vander(self.x, 2, increasing=True).T, mass @ self.y / np.maximum(columns, 1e-300), columns
        )

    def __call__(self, rng: np.random.Generator) -> Array:
        total = self.counts.sum()
        return self.line(rng.multinomial(total, self.counts.ravel() / total).reshape(self.counts.shape))


def binned_line(
    x: Sample, y: Sample, design: Design, standard: Standard, bootstrap: MakeBootstrap, bins: Any
) -> dict[str, Any]:
    """The fields of its `Line`."""
    bins = (bins, bins) if isinstance(bins, (int, np.integer)) else ends(bins, "bins")
    (across, column, x_limit), (up, row, y_limit) = _bin(x, bins[0]), _bin(y, bins[1])
    shape = 4, across.size, up.size
    counts = np.bincount(np.ravel_multi_index((2 * x_limit + y_limit, column, row), shape), minlength=np.prod(shape))
    make_grid = partial(_Grid, counts.reshape(shape), (across - design.centres[1]) / design.scales[1], standard(up))
    grid = make_grid()
    point = grid.line(grid.counts)
    if np.isnan(point).any():
        raise IdentifiabilityError(f"All the mass falls in one bin of {x.name!r}, so there is no slope. Use more bins.")
    notes = [f"{across.size - 1} by {up.size - 1} bins; the errors leave out the bias of binning"]
    if stranded := int((_placed(grid.counts)[0] - grid.counts[0]).sum()):
        notes.append(f"{stranded} limits have nothing beyond them, and count in the next bin; that biases the line")
    return {
        "method": "Schmitt's binned line",
        "references": (SCHMITT,),
        "notes": notes,
        "_uncertainty": Refits(point, bootstrap(make_grid), len(y)),
    }
