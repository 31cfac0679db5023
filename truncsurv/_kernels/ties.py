"""The one rule for ties: numbers are equal if they differ by no more than the rounding of a unit conversion."""

import numpy as np

from . import Array

# A round trip through dex at 1e44 moves a number by about 1e-14 of itself.
RELATIVE = 2.0**-45
PACKED_FROM = 4096
"""With fewer values, packing the index costs about what it saves."""


def slack(values: Array, floor: float = 0.0) -> Array:
    """How far a number may be from each value and still be tied with it.

    ``floor`` is 1 on a logarithmic axis, where a relative change of the flux is an absolute change of the value.
    """
    size = np.abs(values)
    if floor:
        size += floor
    size *= RELATIVE
    return size


def starts_group(ordered: Array, floor: float = 0.0) -> Array:
    """Whether each of a sorted array of finite values begins a new group of ties."""
    new = np.ones(ordered.size, dtype=bool)
    reach = slack(ordered[:-1], floor)
    reach += ordered[:-1]
    np.greater(ordered[1:], reach, out=new[1:])
    return new


def _packed(values: Array) -> tuple[Array, int]:
    """Sorted keys, and the mask of the last bits, in which each row's index rides in place of its value's own.

    A plain sort is several times faster than an argsort.
    """
    index_bits = (1 << values.size.bit_length()) - 1
    keys = np.clip(values, -1e308, 1e308).view(np.int64)  # an infinity with index bits would be a NaN
    keys &= ~index_bits
    keys |= np.arange(values.size)
    keys.view(np.float64).sort()
    return keys, index_bits


def _is_packable(values: Array) -> bool:
    return values.size >= PACKED_FROM and values.dtype == np.float64


def _in_pairs(is_pair: Array) -> Array:
    """The places that are either of a marked pair of neighbours."""
    return np.flatnonzero(np.append(is_pair, False) | np.append(False, is_pair))


def in_order(values: Array) -> tuple[Array, Array]:
    """An argsort of floats that are not NaN, and the sorted values."""
    if not _is_packable(values):
        order = np.argsort(values)
        return order, values[order]
    keys, index_bits = _packed(values)
    order = keys & index_bits
    ordered = values.take(order)
    if (ordered[1:] < ordered[:-1]).any():
        # Only neighbours that differ in those bits alone can be out of order.
        keys ^= order
        rows = _in_pairs(keys[1:] == keys[:-1])
        mended = rows[np.argsort(ordered[rows])]
        order[rows], ordered[rows] = order[mended], ordered[mended]
    return order, ordered


def in_groups(values: Array, floor: float) -> tuple[Array, Array]:
    """An argsort of finite floats, and `starts_group` of them. Only those with a close neighbour are looked up."""
    if not _is_packable(values):
        order, ordered = in_order(values)
        return order, starts_group(ordered, floor)
    keys, index_bits = _packed(values)
    order, rough = keys & index_bits, keys.view(np.float64)
    # The tiny floor is for zeros, which the index has made into different numbers.
    reach = slack(rough[:-1], floor + 1e-290)
    # The index may have moved both neighbours, and twice that covers a pair that straddles a power of two.
    reach *= 4 * index_bits * np.finfo(float).eps / RELATIVE + 1
    reach += rough[:-1]
    rows = _in_pairs(rough[1:] <= reach)
    close = values.take(order[rows])
    if (close[1:] < close[:-1]).any():
        mended, close = in_order(close)
        order[rows] = order[rows[mended]]
    is_new = np.ones(values.size, dtype=bool)
    is_new[rows] = starts_group(close, floor)
    return order, is_new


def tied_ranks(values: Array, floor: float = 0.0) -> tuple[Array, Array]:
    """The distinct values in order, and the index among them of each finite value."""
    order, ordered = in_order(values)
    new = starts_group(ordered, floor)
    ranks = np.empty(values.size, dtype=np.intp)
    ranks[order] = np.cumsum(new) - 1
    return ordered[new], ranks


def atom_ranges(low: Array, high: Array, floor: float = 0.0) -> tuple[Array, Array, Array]:
    """Points and open intervals as half-open ranges of atoms, with the distinct finite ends.

    Atom 2k + 1 is the kth distinct value, and atom 2k the gap below it. One row is surely below another if its stop
    is at most the other's start.
    """
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    is_interval = has_low & has_high & (low != high)
    distinct, ranks = tied_ranks(np.concatenate((np.where(has_low, low, high), high[is_interval])), floor)
    first, is_point = ranks[: low.size], low == high
    last = first.copy()
    last[is_interval] = ranks[low.size :]
    is_point[is_interval] = first[is_interval] == last[is_interval]
    start = (2 * first + 2 - is_point) * has_low
    return start, np.where(has_high, 2 * last + 1 + is_point, 2 * distinct.size + 1), distinct


def _search(ordered: Array, points: Array, side: str) -> Array:
    if points.ndim != 1 or min(points.size, ordered.size) < 2048:
        return np.searchsorted(ordered, points, side)
    # Searching in order stays in the cache, which more than pays for the sort.
    order = np.argsort(points)
    found = np.empty(points.size, dtype=np.intp)
    found[order] = np.searchsorted(ordered, points[order], side)
    return found


def _finite_slack(points: Array, floor: float) -> Array:
    """Capped, so that an infinite point less its slack is not NaN."""
    return np.minimum(slack(points, floor), 1e290)


def count_below(ordered: Array, points: Array, floor: float = 0.0) -> Array:
    """How many sorted values lie below each point and are not tied with it."""
    return _search(ordered, points - _finite_slack(points, floor), "left")


def count_up_to(ordered: Array, points: Array, floor: float = 0.0) -> Array:
    """How many sorted values lie below each point or are tied with it."""
    return _search(ordered, points + _finite_slack(points, floor), "right")


def shortest_decimal(narrow: Array) -> Array:
    """Widen float32 to the float64 that was typed: 17.77 stays 17.77, where a cast gives 17.7700005."""
    wide = narrow.astype(np.float64)
    flat, original = wide.reshape(-1), narrow.reshape(-1)
    pending = np.flatnonzero(np.isfinite(flat) & (flat != 0))
    precision = np.finfo(narrow.dtype).precision
    for digits in range(precision, precision + 3):
        values = flat[pending]
        shift = digits - 1 - np.floor(np.log10(np.abs(values)))
        power = 10.0 ** np.abs(shift)
        rounded = np.where(shift >= 0, np.rint(values * power) / power, np.rint(values / power) * power)
        with np.errstate(over="ignore"):
            same = rounded.astype(narrow.dtype) == original[pending]
        flat[pending[same]] = rounded[same]
        pending = pending[~same]
    return wide
