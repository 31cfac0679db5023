"""Each row's log-likelihood under any law of the true values: detections, limits, intervals, windows and noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._kernels import Array, noise
from .maps import LN_10
from .rows import DETECTED, Rows

type LogDensity = Callable[[Array, Array], Array]
"""From which rows, and their listed values."""
type LogTail = Callable[[Array, Array, int], Array]
"""From which rows, a place for each, and -1 for below it or +1 for above."""


@dataclass(frozen=True)
class _Ranges:
    """Rows that lie between two ends, sorted by which of those are open."""

    low: Array
    high: Array
    below: Array
    above: Array
    between: Array

    @classmethod
    def of(cls, low: Array, high: Array, is_chosen: Array) -> _Ranges:
        has_low, has_high = np.isfinite(low) & is_chosen, np.isfinite(high) & is_chosen
        return cls(low, high, *map(np.flatnonzero, (has_high & ~has_low, has_low & ~has_high, has_low & has_high)))

    def log_chance(self, log_tail: LogTail) -> Array:
        logs = np.zeros(self.low.size)
        for rows, end, side in ((self.below, self.high, -1), (self.above, self.low, 1)):
            if rows.size:
                logs[rows] = log_tail(rows, end[rows], side)
        rows = self.between
        if rows.size:
            under_high, over_low = log_tail(rows, self.high[rows], -1), log_tail(rows, self.low[rows], 1)
            from_below = noise.log_difference(under_high, log_tail(rows, self.low[rows], -1))
            from_above = noise.log_difference(over_low, log_tail(rows, self.high[rows], 1))
            logs[rows] = np.where(under_high < over_low, from_below, from_above)  # the smaller tail loses fewer digits
        return logs


class RowLikelihood:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows = rows.with_even_errors()
        self.error = np.sqrt(rows.variance)
        self.rate = rows.noise_rate * LN_10 * bool(self.error.any())
        self._detected = np.flatnonzero(rows.side == DETECTED)
        low, high = np.maximum(rows.low, rows.window[0]), np.minimum(rows.high, rows.window[1])
        self._limits = _Ranges.of(low, high, rows.side != DETECTED)
        self._windows = _Ranges.of(*rows.window, np.ones(len(rows), dtype=bool))

    def error_at(self, rows: Array, places: Array) -> Array:
        return noise.error_at(places, self.rows.value[rows], self.error[rows], self.rate)

    def __call__(self, log_density: LogDensity, log_tail: LogTail) -> Array:
        logs = self._limits.log_chance(log_tail)
        logs[self._detected] = log_density(self._detected, self.rows.value[self._detected])
        return logs - self._windows.log_chance(log_tail)

    def about(self, mean: Array, scatter: Array | float) -> Array:
        """For true values that scatter normally about a mean for each row."""
        sigma = np.broadcast_to(scatter, mean.shape)
        return self(
            lambda rows, at: noise.log_density(at - mean[rows], sigma[rows], self.error[rows], self.rate),
            lambda rows, at, side: noise.log_tail(
                at - mean[rows], side, sigma[rows], self.error_at(rows, at), self.rate
            ),
        )
