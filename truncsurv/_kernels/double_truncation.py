"""The NPMLE of values that were each seen only inside a window (Efron and Petrosian 1999)."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..errors import ConvergenceError
from . import Array
from .curve import Curve, sums_inward
from .ranges import Ranges, conjugate_gradients
from .ties import count_below, count_up_to, tied_ranks

MAX_NEWTON_STEPS = 200
LONGEST_STEP = 10.0
"""In e-folds. A longer step can make a bump in a tail, beside which the sums lose all their digits."""
ROUNDING_PER_ROW = 1e-11
CACHED_ROWS = 50_000
BLOCKS_PER_WINDOW, FEWEST_BLOCKS, MOST_BLOCKS = 4, 24, 400


class Windows(NamedTuple):
    """The distinct values, and for each row its cell among them and the cells that its window holds."""

    values: Array
    cell: Array
    start: Array
    stop: Array

    @classmethod
    def of(cls, values: Array, low: Array | None, high: Array | None, floor: float) -> Windows:
        distinct, cell = tied_ranks(values, floor)
        start = np.zeros_like(cell) if low is None else np.minimum(count_below(distinct, low, floor), cell)
        stop = np.full_like(cell, distinct.size)
        if high is not None:
            stop = np.maximum(count_up_to(distinct, high, floor), cell + 1)
        return cls(distinct, cell, start, stop)

    def largest_connected(self) -> tuple[Windows, Array]:
        """The problem on the connected run that holds the most rows, and which rows those are."""
        edges = self.connected_runs()
        if edges.size == 2:
            return self, np.ones(self.cell.size, dtype=bool)
        best = int(np.argmax(np.add.reduceat(np.bincount(self.cell), edges[:-1])))
        first, last = edges[best], edges[best + 1]
        keep = (self.cell >= first) & (self.cell < last)
        start, stop = np.maximum(self.start[keep], first), np.minimum(self.stop[keep], last)
        return Windows(self.values[first:last], self.cell[keep] - first, start - first, stop - first), keep

    def connected_runs(self) -> Array:
        """The edges of the longest runs of cells within which every object can reach every other through windows.

        The estimate exists and is unique only if there is one run (Xiao and Hudgens 2019). Any strongly connected
        run holds two neighbouring parts that reach each other, so merging such neighbours finds them all.
        """
        size = self.values.size
        down, up = np.arange(size), np.arange(1, size + 1)
        np.minimum.at(down, self.cell, self.start)
        np.maximum.at(up, self.cell, self.stop)
        cuts = np.arange(1, size)
        firsts = np.append(0, cuts[(up[:-1] <= cuts) | (down[1:] >= cuts)])
        reaches = np.minimum.reduceat(down, firsts).tolist(), np.maximum.reduceat(up, firsts).tolist()
        stack: list[tuple[int, int, int]] = []
        for first, lowest, highest in zip(firsts.tolist(), *reaches, strict=True):
            while stack and lowest < first < stack[-1][2]:
                first, other_lowest, other_highest = stack.pop()
                lowest, highest = min(lowest, other_lowest), max(highest, other_highest)
            stack.append((first, lowest, highest))
        return np.array([run[0] for run in stack] + [size])


def _one_sided_mass(seen: Array, start: Array, weights: Array) -> Array:
    at_risk = sums_inward(seen - np.bincount(start, weights, seen.size + 1)[1:])[1][:-1]
    hazard = np.minimum(seen / at_risk, 1.0)
    return hazard * np.cumprod(np.append(1.0, 1 - hazard[:-1]))


def _information(ranges: Ranges, mass: Array, expected: Array, curvature: Array, vector: Array) -> Array:
    return expected * vector - mass * ranges.spread(curvature * ranges.total(mass * vector))


def solve_masses(windows: Windows, weights: Array, tolerance: float = 1e-9) -> tuple[Array, Array]:
    """The masses on connected cells, and the mass inside each row's window.

    The likelihood is concave in log mass, so Newton's method converges from anywhere. Each step is solved by
    conjugate gradients in O(n) memory, starting from the best of the one-sided estimates and the plain counts.
    """
    size = windows.values.size
    ranges = Ranges(windows.start, windows.stop, size)
    seen = np.bincount(windows.cell, weights, size)

    def assess(mass: Array) -> tuple[float, Array, Array]:
        mass = mass / mass.sum()
        ranges.balance(mass)
        visible = ranges.total(mass)
        value = seen @ np.log(mass) - weights @ np.log(visible)
        return (value if np.isfinite(value) else -np.inf), mass, visible

    with np.errstate(all="ignore"):
        value, mass, visible = assess(_one_sided_mass(seen, windows.start, weights))
        if windows.stop.min() == size and np.isfinite(value):
            return mass, visible
        for start in (_one_sided_mass(seen[::-1], size - windows.stop, weights)[::-1], seen):
            value, mass, visible = max((value, mass, visible), assess(start), key=lambda state: state[0])
        worst = np.inf
        for _ in range(MAX_NEWTON_STEPS):
            ranges.balance(mass)
            share = weights / visible
            expected = mass * ranges.spread(share)
            score = seen - expected
            previous, worst = worst, np.max(np.abs(score) / seen)
            # Sums over very many rows have a rounding of their own, at which the steps stop helping.
            if worst < tolerance or previous / 2 < worst < ROUNDING_PER_ROW * weights.size:
                return mass, visible
            step = _solve(ranges, mass, expected, share / visible, score, min(0.1, max(worst, 0.1 * tolerance / worst)))
            step *= min(1.0, LONGEST_STEP / np.ptp(step))
            noise = 1e-13 * (abs(value) + seen.sum())
            for length in 0.5 ** np.arange(40):
                trial = assess(mass * np.exp(length * (step - step.max())))
                # The gain of so short a step is smaller than the rounding of the likelihood.
                if trial[0] >= value - noise or (np.ptp(step) < 1e-2 and np.isfinite(trial[0])):
                    break
            value, mass, visible = trial
    raise ConvergenceError(
        "The Efron-Petrosian estimate did not converge: its masses span more decades than floating point holds. "
        "Narrow the range with within=."
    )


def _solve(
    ranges: Ranges,
    mass: Array,
    expected: Array,
    curvature: Array,
    target: Array,
    tolerance: float,
    coarse: Callable[[Array], Array] | None = None,
) -> Array:
    # A constant added to log mass changes nothing, so rounding must leave no part of the target along it.
    target = target - expected * (target.sum() / expected.sum())
    return conjugate_gradients(
        lambda vector: _information(ranges, mass, expected, curvature, vector),
        target,
        lambda residual: residual / expected + (coarse(residual) if coarse else 0.0),
        tolerance,
    )


def influence_through_masses(windows: Windows, weights: Array, mass: Array, visible: Array, gradient: Array) -> Array:
    """What a unit of weight on each row does to a result, by way of the masses, from its gradient in their logs."""
    ranges = Ranges(windows.start, windows.stop, mass.size)
    ranges.balance(mass)
    seen = np.bincount(windows.cell, weights, mass.size)
    response = _solve(ranges, mass, seen, weights / visible**2, gradient, 1e-4)
    return response[windows.cell] - ranges.total(mass * response) / visible


class DoublyTruncated(Curve):
    """The Efron-Petrosian curve, with errors from the observed information or, under weights, the sandwich."""

    def __init__(self, windows: Windows, weights: Array | None, counts: Array | None) -> None:
        # With the rows in the order of their windows, each pass reads memory nearly in sequence.
        order = np.argsort(windows.start) if windows.cell.size > CACHED_ROWS else slice(None)
        self._windows = windows = Windows(windows.values, *(column[order] for column in windows[1:]))
        self._counts = np.ones(windows.cell.size) if counts is None else counts[order]
        self._sampling = None if weights is None else weights[order]
        self._weights = self._counts if self._sampling is None else self._counts * self._sampling
        self.low = self.high = windows.values
        self.mass, self._visible = solve_masses(windows, self._weights)
        self.objects = np.bincount(windows.cell, self._counts)
        self._seen = np.bincount(windows.cell, self._weights)
        self.log_likelihood = float(self._seen @ np.log(self.mass) - self._weights @ np.log(self._visible))

    @cached_property
    def _ranges(self) -> Ranges:
        ranges = Ranges(self._windows.start, self._windows.stop, self.mass.size)
        ranges.balance(self.mass)
        return ranges

    @cached_property
    def _curvature(self) -> Array:
        return self._weights / self._visible**2

    def _coarse_solver(self) -> Callable[[Array], Array] | None:
        """The inverse of the information on blocks of cells, or None if the windows are too wide to need it.

        An iteration carries news across one window, so narrow ones need hundreds without it.
        """
        size, curvature = self.mass.size, self._curvature
        count = int(
            min(BLOCKS_PER_WINDOW * size / np.median(self._windows.stop - self._windows.start), MOST_BLOCKS, size)
        )
        if count < FEWEST_BLOCKS:
            return None
        block = np.arange(size) * count // size
        firsts = np.searchsorted(block, np.arange(count))
        images = (_information(self._ranges, self.mass, self._seen, curvature, block == each) for each in range(count))
        # Holding one block fixed removes the constant, along which there is no information.
        inverse = np.zeros((count, count))
        inverse[1:, 1:] = np.linalg.pinv([np.add.reduceat(image, firsts)[1:] for image in images][1:], hermitian=True)
        return lambda residual: (inverse @ np.add.reduceat(residual, firsts))[block]

    def _solver_for(self, cuts: int) -> Callable[[Array], float]:
        return partial(self.linear_variance, coarse=self._coarse_solver() if cuts > 8 else None)

    def linear_variance(self, values: Array, coarse: Callable[[Array], Array] | None = None) -> float:
        gradient = self.mass * self.centred(values)
        # The observed form is stationary at the solution, so its error is the square of the solver's.
        tolerance = 1e-5 if self._sampling is None else 1e-8
        response = _solve(self._ranges, self.mass, self._seen, self._curvature, gradient, tolerance, coarse)
        if self._sampling is None:
            return float(gradient @ response)
        influence = response[self._windows.cell] - self._ranges.total(self.mass * response) / self._visible
        return float((self._weights * self._sampling) @ influence**2)
