"""A line through the binned two-dimensional Kaplan-Meier distribution."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.pooled_line import PooledLine, beyond, pooled_line
from .._kernels.ties import count_up_to
from ..errors import ConvergenceError, IdentifiabilityError, InputError, refuse_rows
from ..results.replicates import Resampled
from ..sample.columns import checked_edges, ends, on_axis
from ..sample.pairing import paired
from ..sample.rows import Rows
from ..sample.sample import Sample
from .buckley_james import solve, tail_notes
from .design import Design
from .line import Line, slope_design
from .regression import Standard, least_squares, require_detections

SCHMITT = "Schmitt 1985, ApJ 293, 178"
MAX_BINS = 200
MAX_STEPS = 5000
REACHES = (1,), (0,), (0, 1)
"""The axes along which a limit in y, in x and in both can move."""


def _upward(sample: Sample) -> tuple[Rows, int]:
    if not sample.rows.product_limit_direction:
        raise InputError(f"schmitt treats limits in one direction, but {sample.summary}. Use akritas_theil_sen.")
    return sample.rows.upward(prefer_mirrored=not sample.axis.is_magnitude)


def _bin(sample: Sample, bins: Any) -> tuple[Array, Array, Array]:
    """The centres of the bins, running toward the limits, with each row's bin and whether it is a limit."""
    rows, direction = _upward(sample)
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


@dataclass(frozen=True)
class _Turned:
    """A replicate of a line whose axes were turned toward their limits, turned back."""

    pooled: PooledLine
    signs: Array

    def __call__(self, rng: np.random.Generator) -> Array:
        return self.signs * self.pooled(rng)


def _pooled(x: Sample, y: Sample, design: Design, standard: Standard, resampled: Resampled) -> dict[str, Any]:
    known, across, up = x.detected, _upward(x)[1], _upward(y)[1]
    if not np.ptp(design.matrix[1, known & y.detected]):
        raise IdentifiabilityError(f"The rows with no limit all have one value of {x.name!r}, so they fix no slope.")
    values, signs = standard(y.rows.value), np.array([up, up * across])
    notes, errors = ["every column shares one scatter; give bins= for the method as published"], dict[str, Any]()
    pooled = pooled_line(across * design.matrix[1], up * values, ~known, ~y.detected) if x.n_limits else None
    if pooled is None:
        # Rows that know their x need no grid. The others say little, where the scatter is too narrow for one.
        solution, errors["_covariance"], _ = solve(design.matrix[:, known], values[known], y.detected[known], up)
        notes += [f"the {x.n_limits} rows in which {x.name} is a limit add too little to enter the fit"] * bool(
            x.n_limits
        )
    elif np.isnan(solution := signs * pooled.line()).any():
        raise ConvergenceError("The line did not settle, since too few detections hold it. Use akritas_theil_sen.")
    else:
        errors["_bootstrap"] = resampled, _Turned(pooled, signs)
    return errors | {
        "method": "Schmitt's line with pooled scatter",
        "references": (SCHMITT, "Buckley & James 1979, Biometrika 66, 429"),
        "notes": notes + tail_notes(up * (values - solution @ design.matrix)[known], ~y.detected[known]),
        "_solution": solution,
    }


def _published(
    x: Sample, y: Sample, design: Design, standard: Standard, resampled: Resampled, bins: Any
) -> dict[str, Any]:
    bins = (bins, bins) if isinstance(bins, (int, np.integer)) else ends(bins, "bins")
    (across, column, x_limit), (up, row, y_limit) = _bin(x, bins[0]), _bin(y, bins[1])
    shape = 4, across.size, up.size
    counts = np.bincount(np.ravel_multi_index((2 * x_limit + y_limit, column, row), shape), minlength=np.prod(shape))
    grid = _Grid(counts.reshape(shape), (across - design.centres[1]) / design.scales[1], standard(up))
    if np.isnan(solution := grid.line(grid.counts)).any():
        raise IdentifiabilityError(f"All the mass falls in one bin of {x.name!r}, so there is no slope. Use more bins.")
    notes = [f"{across.size - 1} by {up.size - 1} bins; the errors leave out the bias of binning"]
    if stranded := int((_placed(grid.counts)[0] - grid.counts[0]).sum()):
        notes.append(f"{stranded} limits have nothing beyond them, and count in the next bin; that biases the line")
    return {
        "method": "Schmitt's binned line",
        "references": (SCHMITT,),
        "notes": notes,
        "_solution": solution,
        "_bootstrap": (resampled, grid),
    }


def schmitt(
    x: Any,
    y: Any,
    *,
    bins: Any = None,
    n_resamples: int = 200,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> Line:
    """Fit a line with limits in both variables, through their binned joint distribution (Schmitt 1985).

    Each limit is shared among the bins beyond it in proportion to their masses, until those are self-consistent, and
    the line is least squares on the masses. By default the bins are fine, and the masses are
    ``g(x) f(y - a - b x)`` with g and f free. That one scatter f for all x, as in Buckley and James (1979), is what
    places the limits of a column that has few detections or none.

    With no limits in x this is `buckley_james`, and needs no grid and no bootstrap. So it is where the scatter is too
    narrow for a grid of 25,000 cells: rows with limits in x then say little, and are set aside with a note.

    Parameters
    ----------
    x, y : Sample or array
    bins : int, or a pair of ints or of arrays of edges, optional
        Selects the method as published, to compare with earlier work. Every cell's mass is then free, a limit with
        nothing beyond it goes to the next bin, and the line is fitted to the bins' centres. Both bias it, by more
        than its errors under heavy censoring or in a large sample.
    n_resamples, rng, executor, progress
        The bootstrap behind the errors. It runs on first use, or at once if an executor is given.

    Returns
    -------
    Line

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> y = 2 * x + noise
    >>> x, y = (ts.Sample(np.maximum(each, -0.5), upper_limit=each < -0.5) for each in (x, y))
    >>> round(ts.schmitt(x, y).params["slope"], 1)
    2.0
    """
    x, y = paired("schmitt", x=x, y=y)
    require_detections(y[x.detected], 3, "a line")
    design, standard, resampled = slope_design(x), Standard.of(y), Resampled.plan(n_resamples, rng, progress)
    parts = x, y, design, standard, resampled
    fields = _pooled(*parts) if bins is None else _published(*parts, bins)
    return Line(sample=y, x=x, _design=design, _standard=standard, **fields).started(executor)
