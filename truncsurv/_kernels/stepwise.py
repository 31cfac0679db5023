"""A density that is constant within bins, from values that were each seen only inside a window."""

from collections.abc import Iterator

import numpy as np

from ..errors import ConvergenceError
from . import Array
from .newton import Derivatives, inverse, maximize

BLOCK = 1 << 18


class Stepwise:
    """Bins run from ``lows`` to ``highs``, each holds a row, and the windows link them all."""

    def __init__(self, lows: Array, highs: Array, index: Array, window: tuple[Array, Array], weights: Array) -> None:
        self._lows, self._highs, self._index, self._window, self._weights = lows, highs, index, window, weights
        self._seen = np.bincount(index, weights, lows.size)
        exposure = sum(weights[rows] @ overlap for rows, overlap in self._overlaps())
        start = np.log(self._seen / exposure)
        self._logs, self._covariance = np.zeros(lows.size), np.zeros((lows.size, lows.size))
        if lows.size > 1:
            maximum = maximize(self._derivatives, start[1:] - start[0], weights.sum())
            if not maximum.converged:
                raise ConvergenceError("The stepwise estimate did not converge. Use wider bins.")
            self._logs[1:], self._covariance[1:, 1:] = maximum.point, inverse(maximum.information)

    def _overlaps(self) -> Iterator[tuple[slice, Array]]:
        step = max(BLOCK // self._lows.size, 1)
        for rows in (slice(first, first + step) for first in range(0, self._index.size, step)):
            low, high = (np.clip(end[rows, None], self._lows, self._highs) for end in self._window)
            yield rows, high - low

    def _shares(self, logs: Array) -> Iterator[tuple[slice, Array, Array]]:
        """For each row, the share of its window's mass that is in each bin, and that mass."""
        for rows, overlap in self._overlaps():
            overlap *= np.exp(logs)
            visible = overlap.sum(axis=1)
            yield rows, overlap / visible[:, None], visible

    def _derivatives(self, free: Array) -> Derivatives:
        logs = np.append(0.0, free)
        value, expected, cross = self._seen @ logs, np.zeros(logs.size), np.zeros((logs.size, logs.size))
        for rows, shares, visible in self._shares(logs):
            weights = self._weights[rows]
            value, expected, cross = (
                value - weights @ np.log(visible),
                expected + weights @ shares,
                cross + (shares.T * weights) @ shares,
            )
        return value, (self._seen - expected)[1:], (cross - np.diag(expected))[1:, 1:]

    def totals(self) -> tuple[Array, Array]:
        """The number in each bin, seen and unseen, and its covariance by the infinitesimal jackknife."""
        mass, stands_for, pull = np.exp(self._logs) * (self._highs - self._lows), 0.0, np.zeros(self._logs.size)
        for rows, shares, visible in self._shares(self._logs):
            stands_for, pull = (
                stands_for + np.sum(self._weights[rows] / visible),
                pull + (self._weights[rows] / visible) @ shares,
            )
        response = (np.diag(mass * stands_for) - np.outer(mass, pull)) @ self._covariance
        covariance = np.zeros_like(response)
        for rows, shares, visible in self._shares(self._logs):
            influence = (
                np.outer(1 / visible, mass) + response.T[self._index[rows]] - shares @ response.T
            ) * self._weights[rows, None]
            covariance += influence.T @ influence
        return mass * stands_for, covariance
