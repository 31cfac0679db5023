"""Dominance counts, vectorised over the bits of a rank: the work behind every statistic on pairs."""

from collections.abc import Iterator

import numpy as np

from . import Array

_ONE = np.uint64(1)
_BIT = _ONE << np.arange(64, dtype=np.uint64)
CACHED_QUERIES = 8000


def _bits(codes: Array, bound: Array) -> int:
    return max(int(codes.max(initial=0)), int(bound.max(initial=0)), 1).bit_length()


def _running(terms: Array) -> Array:
    running = np.zeros(terms.size + 1, dtype=np.int32 if terms.dtype == bool else terms.dtype)
    np.cumsum(terms, out=running[1:], dtype=running.dtype)
    return running


def _descend(codes: Array, edges: Array, bound: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Walk ranges of positions down a wavelet matrix of ``codes``, following the bits of ``bound``.

    Each level yields how it reorders the positions, which queries' bounds have that bit set, the part of each
    range whose codes have it clear (and so are below those bounds), and the part that still matches the bound.
    """
    codes, bound, edges = codes.astype(np.int32), bound.astype(np.int32), edges.astype(np.int32)
    for level in reversed(range(_bits(codes, bound))):
        clear = (codes & (1 << level)) == 0
        zeros = _running(clear)
        order = np.argsort(~clear, kind="stable")
        codes = codes.take(order)
        is_set = (bound >> level) & 1
        lower = zeros.take(edges)
        edges = lower + is_set * (edges + zeros[-1] - 2 * lower)
        yield order, is_set, lower, edges


class _Level:
    """One step of the same descent as `_descend`, for up to six bits at once.

    Without weights, 64 positions fit in one word and are counted by one instruction. Entry (w, d) of ``marks`` has
    a bit for each position in word w whose digit is below d, and ``before`` counts those in earlier words.
    """

    def __init__(self, digit: Array, width: int, shift: int) -> None:
        self.shift, self.digits, words = shift, 1 << width, digit.size // 64 + 1
        self.marks = np.zeros((words, self.digits + 1), dtype=np.uint64)
        slots = np.repeat(np.arange(1, self.marks.size, self.digits + 1), 64)[: digit.size]
        slots += digit
        np.add.at(self.marks.reshape(-1), slots, np.tile(_BIT, words)[: digit.size])
        np.cumsum(self.marks, axis=1, out=self.marks)
        self.before = np.zeros((words + 1, self.digits + 1), dtype=np.intp)
        np.cumsum(np.bitwise_count(self.marks), axis=0, out=self.before[1:], dtype=np.intp)

    def step(self, ends: Array, bound: Array, go_on: bool = True) -> tuple[Array, Array]:
        """How many positions before each end have a lower digit than its bound, and where that end goes next."""
        wanted = (bound >> self.shift) & (self.digits - 1)
        cell, earlier = (ends >> 6) * (self.digits + 1) + wanted, (_ONE << (ends & 63).view(np.uint64)) - _ONE
        less = self.before.take(cell) + np.bitwise_count(self.marks.take(cell) & earlier)
        if go_on:
            cell += 1
            ends = self.before.take(cell) + np.bitwise_count(self.marks.take(cell) & earlier)
            ends += self.before[-1].take(wanted) - less
        return less, ends


def _levels(codes: Array, bound: Array) -> list[_Level]:
    top, levels = _bits(codes, bound), []
    count = -(-top // 6)
    width, codes = -(-top // count), codes.astype(np.int32)
    for shift in range((count - 1) * width, -1, -width):
        digit = (codes >> shift).astype(np.uint8) & np.uint8((1 << width) - 1)
        levels.append(_Level(digit, width, shift))
        codes = codes.take(np.argsort(digit, kind="stable")) if shift else codes
    return levels


def _walk(levels: list[_Level], ends: Array, bound: Array, go_on: bool) -> tuple[Array, Array]:
    """The counts summed over the levels, and the final ends; a few queries at a time, to stay in the cache."""
    total, final = np.zeros(ends.shape, dtype=np.intp), np.empty(ends.shape, dtype=np.intp)
    for part in (slice(first, first + CACHED_QUERIES) for first in range(0, bound.size, CACHED_QUERIES)):
        here = ends[..., part].astype(np.intp, copy=False)
        for level in levels:
            less, here = level.step(here, bound[part], go_on or level is not levels[-1])
            total[..., part] += less
        final[..., part] = here
    return total, final


def _weight_in(edges: Array, weights: Array) -> Array:
    running = _running(weights).take(edges)
    return running[1] - running[0]


def compare_in_ranges(codes: Array, start: Array, stop: Array, bound: Array, weights: Array | None = None) -> Array:
    """The weight at positions ``start <= j < stop`` whose code is below, and above, each query's ``bound``.

    Returns an array of shape (2, queries). O((n + queries) log n).
    """
    edges = tied = np.stack((start, stop))
    if weights is None:
        below, equal = (each[1] - each[0] for each in _walk(_levels(codes, bound), edges, bound, go_on=True))
        return np.stack((below, stop - start - below - equal))
    sums = np.zeros((2, bound.size), dtype=weights.dtype)
    sums[1] = _weight_in(edges, weights)
    for order, is_set, lower, matching in _descend(codes, edges, bound):
        weights, tied = weights.take(order), matching
        sums[0] += is_set * _weight_in(lower, weights)
    sums[1] -= sums[0] + _weight_in(tied, weights)
    return sums


def below_in_prefixes(codes: Array, stop: Array, bound: Array, weights: Array | None = None) -> Array:
    """The first row of `compare_in_ranges`, for ranges that start at 0."""
    if weights is not None:
        return compare_in_ranges(codes, np.zeros_like(stop), stop, bound, weights)[0]
    *upper, last = levels = _levels(codes, bound)
    # Until the last level, the path of the start depends only on the leading digits, of which there are few.
    leading = np.arange(0, bound.max(initial=0) + 1, last.digits)
    shared, starts = _walk(upper, np.zeros_like(leading), leading, go_on=True)
    index = bound // last.digits
    return (
        _walk(levels, stop, bound, False)[0] - _walk([last], starts.take(index), bound, False)[0] - shared.take(index)
    )


def compare_in_boxes(
    keys: Array, key_bound: Array, codes: Array, start: Array, stop: Array, bound: Array, weights: Array | None = None
) -> Array:
    """`compare_in_ranges`, among the positions whose key is also below the query's ``key_bound``. O(n log^2 n)."""
    sums = np.zeros((2, bound.size), dtype=np.int64 if weights is None else weights.dtype)
    for order, is_set, lower, _ in _descend(keys, np.stack((start, stop)), key_bound):
        codes = codes.take(order)
        if weights is not None:
            weights = weights.take(order)
        asking = np.flatnonzero(is_set & (lower[1] > lower[0]))
        if asking.size:
            first, last = lower[:, asking]
            used = slice(first.min(), last.max())
            part = None if weights is None else weights[used]
            sums[:, asking] += compare_in_ranges(
                codes[used], first - used.start, last - used.start, bound[asking], part
            )
    return sums
