"""What is known about each object, as bare arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import InputError, refuse_rows

BELOW, DETECTED, ABOVE, BETWEEN, UNKNOWN = -1, 0, 1, 2, 3
MAX_EXPANDED_ROWS = 50_000_000
NO_ROWS = np.zeros(0, dtype=np.intp)
ABSENT = {
    "value": np.nan,
    "side": UNKNOWN,
    "top": np.nan,
    "window_low": -np.inf,
    "window_high": np.inf,
    "weights": 1.0,
    "counts": 1.0,
    "error": np.nan,
    "error_above": np.nan,
    "threshold": np.nan,
}
"""Each column of `Rows`, and what stands in it for rows that have none."""


@dataclass(frozen=True)
class Rows:
    """``side`` says where the true value is: at ``value``, below it, above it, between it and ``top``, or anywhere."""

    value: Array
    side: Array
    top: Array | None = None
    window_low: Array | None = None
    window_high: Array | None = None
    weights: Array | None = None
    """Sampling weights, of mean 1 and never all equal."""
    counts: Array | None = None
    error: Array | None = None
    """The error or, where the two differ, the one below."""
    threshold: Array | None = None
    """The limit that each row has or would have had."""
    error_above: Array | None = None
    weight_scale: float = 1.0
    """What the weights were divided by, so that parts of a sample can be put together again."""
    noise_rate: float = 0.0
    """If not 0, the noise is normal in ``10^(noise_rate * value)``, and the errors are its first-order image."""

    def __len__(self) -> int:
        return self.value.size

    @classmethod
    def exact(cls, value: Array) -> Rows:
        return cls(value, np.zeros(value.shape, dtype=np.int8))

    @classmethod
    def unknown(cls, size: int) -> Rows:
        return cls(np.full(size, np.nan), np.full(size, UNKNOWN, dtype=np.int8))

    @classmethod
    def between(cls, low: Array, high: Array, **others: Any) -> Rows:
        is_open_below = low == -np.inf
        is_open_above = high == np.inf
        cases = [is_open_below & is_open_above, low == high, is_open_below, is_open_above]
        side = np.select(cases, [UNKNOWN, DETECTED, BELOW, ABOVE], BETWEEN).astype(np.int8)
        value = np.where(is_open_below, np.where(is_open_above, np.nan, high), low)
        return cls(value, side, high if (side == BETWEEN).any() else None, **others)

    @classmethod
    def stacked(cls, parts: Sequence[Rows]) -> Rows:
        """All the rows of parts that share an axis."""
        columns = {}
        for name, absent in ABSENT.items():
            pieces = [getattr(part, name) for part in parts]
            if name == "error_above" and any(piece is not None for piece in pieces):
                pieces = [part.errors[1] for part in parts]
            if name == "weights" and len({part.weight_scale for part in parts}) > 1:
                pieces = [part.given_weights for part in parts]
            if any(piece is not None for piece in pieces):
                pairs = zip(parts, pieces, strict=True)
                columns[name] = np.concatenate(
                    [np.full(len(part), absent) if each is None else each for part, each in pairs]
                )
        scales = {part.weight_scale for part in parts}
        rates = {part.noise_rate for part in parts if part.error is not None}
        return cls(
            **columns,
            weight_scale=scales.pop() if len(scales) == 1 else 1.0,
            noise_rate=rates.pop() if len(rates) == 1 else 0.0,
        ).tidied()

    @cached_property
    def has_below(self) -> bool:
        return bool(self.side.min(initial=0) < 0)

    @cached_property
    def _highest_side(self) -> int:
        return int(self.side.max(initial=0))

    @cached_property
    def has_above(self) -> bool:
        return self._highest_side == ABOVE or bool(self._highest_side > 0 and (self.side == ABOVE).any())

    @cached_property
    def has_between(self) -> bool:
        return self.top is not None and bool((self.side == BETWEEN).any())

    @property
    def has_unknown(self) -> bool:
        return self._highest_side == UNKNOWN

    @property
    def is_censored(self) -> bool:
        return self.has_below or self._highest_side > 0

    @property
    def is_truncated(self) -> bool:
        return self.window_low is not None or self.window_high is not None

    @property
    def low(self) -> Array:
        is_open = self.side == BELOW
        return np.where(is_open | (self.side == UNKNOWN) if self.has_unknown else is_open, -np.inf, self.value)

    @property
    def high(self) -> Array:
        is_open = self.side == ABOVE
        high = np.where(is_open | (self.side == UNKNOWN) if self.has_unknown else is_open, np.inf, self.value)
        return high if self.top is None else np.where(self.side == BETWEEN, self.top, high)

    @property
    def window(self) -> tuple[Array, Array]:
        """Both ends of each window, infinite where it is open."""
        low = np.broadcast_to(-np.inf, self.value.shape) if self.window_low is None else self.window_low
        return low, np.broadcast_to(np.inf, self.value.shape) if self.window_high is None else self.window_high

    @property
    def errors(self) -> tuple[Any, Any]:
        """Below and above; both None if there are none."""
        return self.error, self.error if self.error_above is None else self.error_above

    @property
    def variance(self) -> Array:
        """That of each row's noise, whose halves have the errors below and above. It is 0 where there is no error."""
        if self.error is None:
            return np.zeros(len(self))
        require_errors(self)
        below, above = (np.nan_to_num(each, posinf=0.0) for each in self.errors)
        return (below**2 + above**2) / 2

    def with_even_errors(self) -> Rows:
        """Unequal errors as equal ones, about a moved value, that have the same mean and variance.

        The listed value is the median of the truth, and each half is normal with its own error.
        """
        if self.error_above is None:
            return self
        below, above = (np.nan_to_num(each, posinf=0.0) for each in self.errors)
        mean = np.where(self.side == DETECTED, above - below, 0.0) / np.sqrt(2 * np.pi)
        value = np.clip(self.value + mean, *self.window)
        value = np.where(self.side == DETECTED, value, self.value)
        return replace(self, value=value, error=np.sqrt(self.variance - mean**2), error_above=None)

    @property
    def given_weights(self) -> Array:
        return self.weight_scale * (np.ones(len(self)) if self.weights is None else self.weights)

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

    def tidied(self) -> Rows:
        """Drop windows that exclude nothing and weights that say nothing, so that estimators see what matters."""
        changes: dict[str, Any] = {}
        if self.window_low is not None and self.window_low.max(initial=-np.inf) == -np.inf:
            changes["window_low"] = None
        if self.window_high is not None and self.window_high.min(initial=np.inf) == np.inf:
            changes["window_high"] = None
        if self.weights is not None and len(self):
            largest = self.weights.max()
            relative = self.weights / largest
            mean = np.average(relative, weights=self.counts)
            changes["weights"] = None if relative.min() == 1 else relative / mean
            changes["weight_scale"] = float(self.weight_scale * largest * mean)
        return replace(self, **changes) if changes else self

    def take(self, index: Array | slice) -> Rows:
        columns: dict[str, Any] = {name: getattr(self, name) for name in ABSENT}
        return replace(self, **{name: each[index] for name, each in columns.items() if each is not None}).tidied()

    def expansion(self) -> Array:
        """The index that repeats each row by its count."""
        if self.tally() > MAX_EXPANDED_ROWS:
            raise InputError(f"This method repeats each row by its count, up to {MAX_EXPANDED_ROWS:,} objects in all.")
        return np.repeat(np.arange(len(self)), 1 if self.counts is None else self.counts.astype(np.intp))

    def turned_sides(self, direction: Array | int) -> Array:
        """The sides after a map that rises, falls or is flat (+1, -1, 0) on each row. Intervals are the caller's."""
        if isinstance(direction, int) and direction == 1:
            return self.side
        turned = self.side * np.int8(direction) if isinstance(direction, int) else self.side * direction
        return np.where(self.side > ABOVE, self.side, turned) if self._highest_side > ABOVE else turned

    def mapped(self, function: Callable[[Array], Array], decreasing: bool) -> Rows:
        """Values, limits and windows moved together by a monotonic function. Errors only change places."""
        moved: dict[str, Any] = {
            name: function(getattr(self, name))
            for name in ("window_low", "window_high", "threshold")
            if getattr(self, name) is not None
        }
        if decreasing:
            moved |= {"window_low": moved.get("window_high"), "window_high": moved.get("window_low")}
            if self.error_above is not None:
                moved |= {"error": self.error_above, "error_above": self.error}
        if self.top is None:
            return replace(self, value=function(self.value), side=self.turned_sides(-1 if decreasing else 1), **moved)
        low, high = self.low, self.high
        direction = -1 if decreasing else 1
        first = np.where(np.isinf(low), direction * low, function(self.value))
        second = np.where(np.isinf(high), direction * high, function(np.where(np.isinf(high), self.value, high)))
        ends = Rows.between(second, first) if decreasing else Rows.between(first, second)
        return replace(self, value=ends.value, side=ends.side, top=ends.top, **moved)

    def reflected(self) -> Rows:
        return self.mapped(np.negative, decreasing=True)

    def upward(self, prefer_mirrored: bool = False) -> tuple[Rows, int]:
        """The rows as a product limit runs through them, with lower limits and low windows; and -1 if mirrored.

        With neither limits nor windows, either way would do, and ``prefer_mirrored`` chooses.
        """
        is_free = not (self.is_censored or self.is_truncated)
        if self.product_limit_direction < 0 or (is_free and prefer_mirrored):
            return self.reflected(), -1
        return self, 1

    @property
    def product_limit_direction(self) -> int:
        """+1 if a product limit can run upward through these rows, -1 if only downward, 0 if neither."""
        if not self.has_between:
            if not self.has_below and self.window_high is None:
                return 1
            if not self.has_above and self.window_low is None:
                return -1
        return 0


def require_errors(rows: Rows) -> None:
    """Joined samples may have errors on some detections only, and the others are not exact for that."""
    if rows.error is not None:
        fix = "Give error= to every sample that is joined, or to none."
        refuse_rows(np.isnan(rows.error) & (rows.side == DETECTED), "error", "are missing on a detection", fix)
