"""The product-limit estimator, for lower limits and for objects seen only at or above an entry value."""

from functools import cached_property

import numpy as np
from scipy.special import xlog1py, xlogy

from . import Array
from .curve import Curve, sums_inward
from .ties import count_below, count_up_to, in_order, slack, starts_group


def _sort_with_flag(values: Array, flag: Array) -> tuple[Array, Array]:
    """Sort values and carry a boolean along, at less than half the cost of an argsort.

    Floats of one sign order as their bits do, so the flag can ride in the place that the sign frees.
    """
    negative = values < 0
    count = int(np.count_nonzero(negative))
    keys = values.view(np.uint64) << np.uint64(1)
    keys |= flag
    if 0 < count < keys.size:
        keys = np.concatenate((keys.compress(negative), keys.compress(~negative)))
    np.invert(keys[:count], out=keys[:count])
    keys[:count].sort()
    keys[count:].sort()
    np.invert(keys[:count], out=keys[:count])
    flag = (keys.astype(np.uint8) & 1).view(bool)
    keys >>= np.uint64(1)
    ordered = keys.view(np.float64)
    np.negative(ordered[:count], out=ordered[:count])
    return ordered, flag


def _sorted_rows(values: Array, flag: Array | None, weights: Array | None) -> tuple[Array, Array | None, Array | None]:
    if weights is not None:
        order, ordered = in_order(values)
        return ordered, None if flag is None else flag[order], weights[order]
    return (np.sort(values), None, None) if flag is None else (*_sort_with_flag(values, flag), None)


def _weight_from(size: int, weights: Array | None, start: Array) -> Array:
    return np.subtract(size, start, dtype=float) if weights is None else sums_inward(weights)[1][start]


def _count_up_to(ordered: Array, bounds: Array) -> Array:
    """How many values are at most each bound. Both are sorted, and merging them takes half the time of searching."""
    merged = np.argsort(np.concatenate((ordered, bounds)), kind="stable")
    return np.flatnonzero(merged >= ordered.size) - np.arange(bounds.size)


def risk_table(
    values: Array, censored: Array | None, entry: Array | None, weights: Array | None, floor: float
) -> tuple[Array, Array, Array]:
    """The distinct detected values, the weight detected at each, and the weight at risk there."""
    ordered, is_detected, weight = _sorted_rows(values, None if censored is None else ~censored, weights)
    new = starts_group(ordered, floor)
    if (new if is_detected is None else new | ~is_detected).all():
        first = np.arange(values.size) if is_detected is None else np.flatnonzero(is_detected)
        detected = np.broadcast_to(1.0, first.shape) if weight is None else weight[first]
    else:
        # Everything tied with a detection is at risk at it, so count from the start of its group.
        first = np.flatnonzero(new)
        is_detected = np.ones(values.size, dtype=bool) if is_detected is None else is_detected
        if weight is None:
            detected = np.add.reduceat(is_detected, first, dtype=np.int32).astype(float)
        else:
            detected = np.add.reduceat(weight * is_detected, first)
        first, detected = first.compress(detected > 0), detected.compress(detected > 0)
    times = ordered if first.size == ordered.size else ordered[first]
    at_risk = _weight_from(values.size, weight, first)
    if entry is not None:
        entries, _, weight = _sorted_rows(entry, None, weights)
        entries -= slack(entries, floor)
        at_risk -= _weight_from(values.size, weight, _count_up_to(entries, times))
    return times, detected, at_risk


def empty_risk_gaps(values: Array, entry: Array, floor: float) -> tuple[Array, Array]:
    """The last value before each gap in which nothing is at risk, and the entry value that ends the gap."""
    exits, entries = np.sort(values)[:-1], np.sort(entry)[1:]
    gaps = np.flatnonzero(entries > exits + slack(exits, floor))
    return exits[gaps], entries[gaps]


class ProductLimit(Curve):
    """S(t) = prod (1 - d / R), with Greenwood's variance, or the sandwich variance under sampling weights."""

    def __init__(
        self,
        values: Array,
        censored: Array | None,
        entry: Array | None,
        weights: Array | None,
        counts: Array | None,
        floor: float,
    ) -> None:
        self._rows = values, censored, entry, weights, counts, floor
        self._weight = counts if weights is None else weights if counts is None else weights * counts
        self.times, self.detected, self.at_risk = risk_table(values, censored, entry, self._weight, floor)
        self.anchor = 0 if censored is None and entry is None else -1
        self._has_tail = censored is not None and self.at_risk[-1] > self.detected[-1] * (1 + 1e-12)
        survival = np.empty(self.times.size + 1 + self._has_tail)
        steps = survival[1 : self.times.size + 1]
        np.divide(self.detected, self.at_risk, out=steps)
        np.subtract(1.0, steps, out=steps)
        np.cumprod(steps, out=steps)
        survival[0], survival[-1] = 1.0, 0.0
        self._survival = survival

    @cached_property
    def low(self) -> Array:
        return np.append(self.times, self._rows[0].max()) if self._has_tail else self.times

    @cached_property
    def high(self) -> Array:
        return np.append(self.times, np.inf) if self._has_tail else self.times

    @property
    def above(self) -> Array:
        return self._survival

    @cached_property
    def below(self) -> Array:
        below = 1 - self._survival
        # Under 0.01 the difference has lost two digits, so there the masses are summed.
        head = min(int(np.searchsorted(below, 0.01)), self.times.size)
        np.cumsum(self._survival[:head] * (self.detected[:head] / self.at_risk[:head]), out=below[1 : head + 1])
        return np.minimum(below, 1.0, out=below)

    @property
    def may_run_out(self) -> bool:
        """Whether a risk set is used up before the last value, to within the rounding of a sum of weights."""
        rounding = 0.0 if self._weight is None else 1e-9 * self._weight.sum()
        return bool((self.at_risk[:-1] - self.detected[:-1]).min(initial=np.inf) <= rounding)

    @cached_property
    def _hazard(self) -> Array:
        return np.minimum(self.detected / self.at_risk, 1.0)

    @cached_property
    def mass(self) -> Array:
        mass = self._survival[:-1].copy()
        mass[: self.times.size] *= self._hazard
        return mass

    @cached_property
    def objects(self) -> Array:
        values, censored, _, weights, counts, floor = self._rows
        found = self.detected if weights is None else risk_table(values, censored, None, counts, floor)[1]
        return np.append(found, 1.0) if self._has_tail else found

    @cached_property
    def log_likelihood(self) -> float:  # type: ignore[override]
        steps = slice(self.low.size - 1)
        detected, hazard = self.detected[steps], self._hazard[steps]
        return float(np.sum(xlogy(detected, hazard) + xlog1py(self.at_risk[steps] - detected, -hazard)))

    @cached_property
    def _per_survivor(self) -> Array:
        """1 / (R - d) at each step; a last step that ends the curve has no variance and is left out."""
        return 1 / (self.at_risk - self.detected)[: self.low.size - 1]

    @cached_property
    def _spans(self) -> tuple[Array, Array, Array, Array]:
        """For each row: its first step at risk, the step after its last, whether it ends in a step, its weight^2."""
        values, censored, entry, weights, counts, floor = self._rows
        assert weights is not None
        steps = self._per_survivor.size
        stop = count_up_to(self.times, values, floor)
        start = np.zeros_like(stop) if entry is None else count_below(self.times, entry, floor)
        ends_in_step = stop <= steps if censored is None else (stop <= steps) & ~censored
        squared = weights**2 if counts is None else weights**2 * counts
        return np.minimum(start, steps), np.minimum(stop, steps), ends_in_step, squared

    def _influence(self, leverage: Array) -> tuple[Array, Array]:
        """Each row's effect on sum(leverage * log step), and the running expectation that it is measured from."""
        start, stop, ends_in_step, _ = self._spans
        jump = np.append(0.0, leverage * self._per_survivor)
        expected = np.cumsum(jump * np.append(0.0, self._hazard[: leverage.size]))
        return ends_in_step * jump[stop] - (expected[stop] - expected[start]), expected

    @cached_property
    def _log_variance(self) -> Array:
        steps = self._per_survivor.size
        if self._rows[3] is None:
            return np.concatenate(([0.0], np.cumsum(self._hazard[:steps] * self._per_survivor), [0.0]))
        start, stop, _, squared = self._spans
        influence, expected = self._influence(np.ones(steps))

        def still_at_risk(term: Array) -> Array:
            return np.cumsum(np.bincount(start, term, steps + 1) - np.bincount(stop, term, steps + 1))

        at_entry = expected[start]
        variance = np.cumsum(np.bincount(stop, squared * influence**2, steps + 1))
        variance += expected**2 * still_at_risk(squared) - 2 * expected * still_at_risk(squared * at_entry)
        variance += still_at_risk(squared * at_entry**2)
        return np.append(np.maximum(variance, 0.0), 0.0)

    def variance(self, cuts: Array) -> Array:
        return self._survival[cuts] ** 2 * self._log_variance[cuts]

    def linear_variance(self, values: Array) -> float:
        area_beyond = sums_inward(np.diff(values) * self._survival[1:-1])[1][:-1]
        if self._rows[3] is None:
            return float(area_beyond**2 @ (self._hazard[: area_beyond.size] * self._per_survivor))
        return float(self._spans[3] @ self._influence(area_beyond)[0] ** 2)
