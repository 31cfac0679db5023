"""What is known about each object, as bare arrays."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import InputError

BELOW, DETECTED, ABOVE, BETWEEN = -1, 0, 1, 2
MAX_EXPANDED_ROWS = 50_000_000
NO_ROWS = np.zeros(0, dtype=np.intp)


@dataclass(frozen=True)
class Rows:
    """``side`` says where the true value is: at ``value``, below it, above it, or between it and ``top``."""

    value: Array
    side: Array
    top: Array | None = None
    window_low: Array | None = None
    window_high: Array | None = None
    weights: Array | None = None
    """Sampling weights, of mean 1 and never all equal."""
    counts: Array | None = None
    error: Array | None = None
    threshold: Array | None = None
    """The limit that each row has or would have had."""

    def __len__(self) -> int:
        return self.value.size

    @classmethod
    def between(cls, low: Array, high: Array, **others: Any) -> "Rows":
        side = np.select([low == high, np.isneginf(low), np.isposinf(high)], [DETECTED, BELOW, ABOVE], BETWEEN)
        top = high if (side == BETWEEN).any() else None
        return cls(np.where(side == BELOW, high, low), side.astype(np.int8), top, **others)

    @cached_property
    def has_below(self) -> bool:
        return bool(self.side.min(initial=0) < 0)

    @cached_property
    def has_above(self) -> bool:
        return bool(self.side.max(initial=0) > 0 and (self.side == ABOVE).any())

    @cached_property
    def has_between(self) -> bool:
        return self.top is not None and bool((self.side == BETWEEN).any())

    @property
    def is_censored(self) -> bool:
        return self.has_below or self.has_above or self.has_between

    @property
    def is_truncated(self) -> bool:
        return self.window_low is not None or self.window_high is not None

    @property
    def low(self) -> Array:
        return np.where(self.side == BELOW, -np.inf, self.value)

    @property
    def high(self) -> Array:
        high = np.where(self.side == ABOVE, np.inf, self.value)
        return high if self.top is None else np.where(self.side == BETWEEN, self.top, high)

    @property
    def window(self) -> tuple[Array, Array]:
        """Both ends of each window, infinite where it is open."""
        low = np.broadcast_to(-np.inf, self.value.shape) if self.window_low is None else self.window_low
        return low, np.broadcast_to(np.inf, self.value.shape) if self.window_high is None else self.window_high

    @property
    def total_weights(self) -> Array | None:
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts

    def tally(self, chosen: Array | None = None) -> int:
        """The number of objects in the chosen rows, or in all."""
        if self.counts is None:
            return len(self) if chosen is None else int(np.count_nonzero(chosen))
        return int(self.counts.sum() if chosen is None else self.counts @ chosen)

    def tidied(self) -> "Rows":
        """Drop windows that exclude nothing and weights that say nothing, so that estimators see what matters."""
        changes: dict[str, Any] = {}
        if self.window_low is not None and self.window_low.max(initial=-np.inf) == -np.inf:
            changes["window_low"] = None
        if self.window_high is not None and self.window_high.min(initial=np.inf) == np.inf:
            changes["window_high"] = None
        if self.weights is not None and len(self):
            relative = self.weights / self.weights.max()
            is_equal = relative.min() == 1
            changes["weights"] = None if is_equal else relative / np.average(relative, weights=self.counts)
        return replace(self, **changes) if changes else self

    def take(self, index: Array) -> "Rows":
        columns = (getattr(self, field.name) for field in fields(self))
        return Rows(*(None if column is None else column[index] for column in columns)).tidied()  # type: ignore[arg-type]

    def expansion(self) -> Array:
        """The index that repeats each row by its count."""
        if self.tally() > MAX_EXPANDED_ROWS:
            raise InputError(f"This method repeats each row by its count, up to {MAX_EXPANDED_ROWS:,} objects in all.")
        return np.repeat(np.arange(len(self)), 1 if self.counts is None else self.counts.astype(np.intp))

    def mapped(self, function: Callable[[Array], Array], decreasing: bool) -> "Rows":
        """Values, limits and windows moved together by a monotonic function; errors are left to the caller."""
        low, high, threshold = (
            None if column is None else function(column)
            for column in (self.window_low, self.window_high, self.threshold)
        )
        moved: dict[str, Any] = {"window_low": high if decreasing else low, "window_high": low if decreasing else high}
        if self.top is None:
            side = -self.side if decreasing else self.side
            return replace(self, value=function(self.value), side=side, threshold=threshold, **moved)
        open_ends = (np.inf, -np.inf) if decreasing else (-np.inf, np.inf)
        first = np.where(self.side == BELOW, open_ends[0], function(self.value))
        second = np.where(
            self.side == ABOVE, open_ends[1], function(np.where(self.side == BETWEEN, self.top, self.value))
        )
        ends = (second, first) if decreasing else (first, second)
        return Rows.between(
            *ends, weights=self.weights, counts=self.counts, error=self.error, threshold=threshold, **moved
        )

    def reflected(self) -> "Rows":
        return self.mapped(np.negative, decreasing=True)

    def upward(self, prefer_mirrored: bool = False) -> tuple["Rows", int]:
        """The rows as a product limit runs through them, with lower limits and low windows; and -1 if mirrored.

        With neither limits nor windows, either way would do, and ``prefer_mirrored`` chooses.
        """
        is_free = not (self.is_censored or self.is_truncated)
        return (
            (self.reflected(), -1) if self.product_limit_direction < 0 or (is_free and prefer_mirrored) else (self, 1)
        )

    @property
    def product_limit_direction(self) -> int:
        """+1 if a product limit can run upward through these rows, -1 if only downward, 0 if neither."""
        if not self.has_between:
            if not self.has_below and self.window_high is None:
                return 1
            if not self.has_above and self.window_low is None:
                return -1
        return 0
