"""Dominance counts, vectorised over the bits of a rank: the work behind every statistic on pairs."""

from collections.abc import Iterator

import numpy as np

from . import Array


def _running(terms: Array) -> Array:
    running = np.zeros(terms.size + 1, dtype=np.int32 if terms.dtype == bool else terms.dtype)
    np.cumsum(terms, out=running[1:], dtype=running.dtype)
    return running


def _descend(codes: Array, edges: Array, bound: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Walk ranges of positions down a wavelet matrix of ``codes``, following the bits of ``bound``.

    Each level yields how it reorders the positions, which queries' bounds have that bit set, the part of each
    range whose codes have it clear (and so are below those bounds), and the part that still matches the bound.
    """
    top = max(int(codes.max(initial=0)), int(bound.max(initial=0)), 1).bit_length()
    codes, bound, edges = codes.astype(np.int32), bound.astype(np.int32), edges.astype(np.int32)
    for level in reversed(range(top)):
        clear = (codes & (1 << level)) == 0
        zeros = _running(clear)
        order = np.argsort(~clear, kind="stable")
        codes = codes.take(order)
        is_set = (bound >> level) & 1
        lower = zeros.take(edges)
        edges = lower + is_set * (edges + zeros[-1] - 2 * lower)
        yield order, is_set, lower, edges


def _weight_in(edges: Array, weights: Array | None) -> Array:
    running = edges if weights is None else _running(weights).take(edges)
    return running[1] - running[0]


def compare_in_ranges(codes: Array, start: Array, stop: Array, bound: Array, weights: Array | None = None) -> Array:
    """The weight at positions ``start <= j < stop`` whose code is below, and above, each query's ``bound``.

    Returns an array of shape (2, queries). O((n + queries) log n).
    """
    edges = np.stack((start, stop))
    sums = np.zeros((2, bound.size), dtype=np.int64 if weights is None else weights.dtype)
    sums[1] = _weight_in(edges, weights)
    tied = edges
    for order, is_set, lower, matching in _descend(codes, edges, bound):
        tied = matching
        if weights is not None:
            weights = weights.take(order)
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
