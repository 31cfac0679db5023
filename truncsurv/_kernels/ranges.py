"""Sums over index ranges in O(n): the matrix of "cell j lies in range i", never formed."""

from collections.abc import Callable

import numpy as np

from . import Array


class Ranges:
    """Half-open ranges ``start[i] <= j < stop[i]`` over ``size`` cells.

    A steep tail can hold 1e-17 of the mass, so masses are summed inward from both ends to a pivot, and their
    reciprocals outward from it.
    """

    def __init__(self, start: Array, stop: Array, size: int) -> None:
        self.start, self.stop, self.size = start, stop, size
        self._pivot = -1

    def balance(self, mass: Array) -> None:
        """Move the pivot to the median of the masses, unless it is near enough."""
        running = np.cumsum(mass)
        if self._pivot < 0 or not 0.01 < running[self._pivot] / running[-1] < 0.99:
            self._pivot = min(int(np.searchsorted(running, running[-1] / 2)), self.size - 1)
            self._straddles = ((self.start <= self._pivot) & (self.stop > self._pivot)).astype(float)

    def total(self, cells: Array) -> Array:
        """The sum of the cells in each range."""
        pivot = self._pivot
        running = np.zeros(self.size + 1)
        np.cumsum(cells[:pivot], out=running[1 : pivot + 1])
        np.cumsum(-cells[:pivot:-1], out=running[self.size - 1 : pivot : -1])
        totals = running.take(self.stop)
        totals -= running.take(self.start)
        totals += self._straddles * (running[pivot] + cells[pivot] - running[pivot + 1])
        return totals

    def spread(self, terms: Array) -> Array:
        """For each cell, the sum of the terms of the ranges that hold it."""
        pivot = self._pivot
        change = np.bincount(self.start, terms, self.size + 1)
        change -= np.bincount(self.stop, terms, self.size + 1)
        sums = np.zeros(self.size)
        np.cumsum(change[pivot + 1 : self.size], out=sums[pivot + 1 :])
        np.cumsum(-change[pivot:0:-1], out=sums[:pivot][::-1])
        sums += terms @ self._straddles
        return sums


def conjugate_gradients(
    apply: Callable[[Array], Array], target: Array, precondition: Callable[[Array], Array], tolerance: float
) -> Array:
    """Solve ``apply(x) = target`` for a positive semidefinite operator.

    It stops on the preconditioned residual, which SciPy's does not offer: in that norm a tail counts by its
    objects, and not by its mass.
    """
    solution, residual = np.zeros_like(target), target.copy()
    direction = precondition(residual).copy()
    norm = residual @ direction
    goal = norm * tolerance**2
    for _ in range(10 * target.size + 50):
        if not norm > goal:
            break
        image = apply(direction)
        curvature = direction @ image
        if not curvature > 0:
            break
        solution += (norm / curvature) * direction
        residual -= (norm / curvature) * image
        scaled = precondition(residual)
        previous, norm = norm, residual @ scaled
        direction *= norm / previous
        direction += scaled
    return solution
