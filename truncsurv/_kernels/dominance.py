"""Dominance counts, vectorised over the bits of a rank: the work behind every statistic on pairs."""

from collections.abc import Iterator

import numpy as np

from . import Array

_BIT = np.uint64(1) << np.arange(64, dtype=np.uint64)
_BITS_BELOW = _BIT - np.uint64(1)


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


def _count_by_digits(codes: Array, edges: Array, bound: Array) -> tuple[Array, Array]:
    """How many codes in each range are below, and equal to, its bound.

    The same descent as `_descend`, six bits at a step: without weights, 64 positions fit in one word and are
    counted by one instruction.
    """
    top = _bits(codes, bound)
    levels = -(-top // 6)
    width = -(-top // levels)
    digits, words = 1 << width, codes.size // 64 + 1
    position = np.arange(codes.size)
    slot, own_bit = (position >> 6) * (digits + 1) + 1, _BIT.take(position & 63)
    below = np.zeros(bound.size, dtype=np.int64)
    before = np.zeros((words + 1, digits + 1), dtype=np.int32)
    for shift in range((levels - 1) * width, -1, -width):
        digit = (codes >> shift).astype(np.uint8) & np.uint8(digits - 1)
        # Entry (w, d) marks the positions in word w whose digit is below d; `before` counts those in earlier words.
        marks = np.zeros((words, digits + 1), dtype=np.uint64)
        np.add.at(marks.reshape(-1), slot + digit, own_bit)
        np.cumsum(marks, axis=1, out=marks)
        before[1:] = np.bitwise_count(marks)
        np.cumsum(before, axis=0, out=before)
        wanted = (bound >> shift) & (digits - 1)
        cell, earlier = (edges >> 6) * (digits + 1) + wanted, _BITS_BELOW.take(edges & 63)
        less = before.take(cell) + np.bitwise_count(marks.take(cell) & earlier)
        cell += 1
        edges = before.take(cell) + np.bitwise_count(marks.take(cell) & earlier) - less
        below += less[1] - less[0]
        if shift:
            edges = edges + before[-1].astype(np.intp).take(wanted)
            codes = codes.take(np.argsort(digit, kind="stable"))
    return below, edges[1] - edges[0]


def _weight_in(edges: Array, weights: Array) -> Array:
    running = _running(weights).take(edges)
    return running[1] - running[0]


def compare_in_ranges(codes: Array, start: Array, stop: Array, bound: Array, weights: Array | None = None) -> Array:
    """The weight at positions ``start <= j < stop`` whose code is below, and above, each query's ``bound``.

    Returns an array of shape (2, queries). O((n + queries) log n).
    """
    edges = tied = np.stack((start, stop))
    if weights is None:
        below, equal = _count_by_digits(codes, edges, bound)
        return np.stack((below, stop - start - below - equal))
    sums = np.zeros((2, bound.size), dtype=weights.dtype)
    sums[1] = _weight_in(edges, weights)
    for order, is_set, lower, matching in _descend(codes, edges, bound):
        weights, tied = weights.take(order), matching
        sums[0] += is_set * _weight_in(lower, weights)
    sums[1] -= sums[0] + _weight_in(tied, weights)
    return sums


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
