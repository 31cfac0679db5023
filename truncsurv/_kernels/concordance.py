"""Kendall's sums when the order of a pair counts only if it is certain."""

from itertools import product
from typing import NamedTuple

import numpy as np

from . import Array
from .dominance import below_in_prefixes, compare_in_boxes
from .ties import atom_ranges


class Order(NamedTuple):
    """Rows as ranges of ``size`` atoms: j is surely below i if ``stop[j] <= start[i]``."""

    start: Array
    stop: Array
    size: int

    @classmethod
    def of(cls, low: Array, high: Array, floor: float = 0.0) -> Order:
        start, stop, distinct = atom_ranges(low, high, floor)
        return cls(start, stop, 2 * distinct.size + 1)

    def mirrored(self) -> Order:
        return Order(self.size - self.stop, self.size - self.start, self.size)

    def within(self, strata: Array) -> Order:
        """The order in which every row of a later stratum is above every row of an earlier one."""
        ends, codes = np.unique(np.stack((self.start, self.stop)) + strata * (self.size + 1), return_inverse=True)
        start, stop = codes.reshape(2, -1)
        return Order(start, stop, ends.size - 1)

    def count_below(self) -> Array:
        return np.cumsum(np.bincount(self.stop, minlength=self.size + 1))[self.start]

    def signs(self, first: Array, second: Array) -> Array:
        return (self.stop[second] <= self.start[first]).astype(int) - (self.stop[first] <= self.start[second])


def _below_in_all(orders: tuple[Order, ...], weights: Array | None = None) -> Array:
    """For each row, the weight of the rows that are surely below it in two, or three, orders."""
    first, second = orders[:2]
    rows = np.flatnonzero(np.logical_and.reduce([order.stop < order.size for order in orders]))
    asking = np.flatnonzero(np.logical_and.reduce([order.start > 0 for order in orders]))
    totals = np.zeros(first.start.size, dtype=np.int64 if weights is None else float)
    if rows.size and asking.size:
        # The row's index rides in the low bits, since a plain sort is far quicker than an argsort.
        keys = np.sort((first.stop[rows] << 32) | rows)
        rows = keys & 0xFFFFFFFF
        stop = np.cumsum(np.bincount(keys >> 32, minlength=first.size + 1)).take(first.start.take(asking))
        codes, bound, weight = (
            second.stop.take(rows),
            second.start.take(asking) + 1,
            None if weights is None else weights[rows],
        )
        if len(orders) == 2:
            totals[asking] = below_in_prefixes(codes, stop, bound, weight)
        else:
            box = orders[2].stop[rows], orders[2].start[asking] + 1
            totals[asking] = compare_in_boxes(*box, codes, np.zeros_like(stop), stop, bound, weight)[0]
    return totals


def pair_total(x: Order, y: Order) -> int:
    """The concordant pairs less the discordant."""
    return int(_below_in_all((x, y)).sum() - _below_in_all((x, y.mirrored())).sum())


def row_sums(x: Order, y: Order, weights: Array | None = None, decided_in: Order | None = None) -> tuple[Array, Array]:
    """For each row, its concordant and its discordant partners; with ``decided_in``, those of certain order there."""
    third = [()] if decided_in is None else [(decided_in,), (decided_in.mirrored(),)]
    sums: list[Array] = []
    for pairs in (((x, y), (x.mirrored(), y.mirrored())), ((x, y.mirrored()), (x.mirrored(), y))):
        sums.append(np.sum([_below_in_all((*pair, *extra), weights) for pair, extra in product(pairs, third)], axis=0))
    return sums[0], sums[1]


def permutation_variance(x: Order, y: Order) -> float:
    """The variance of the pair total over all pairings of the rows (Brown, Hollander and Korwar 1974)."""
    size, triples, pairs = x.start.size, 1.0, 1.0
    for order in (x, y):
        below, above = order.count_below(), order.mirrored().count_below()
        net, decided = (below - above).astype(float), float(below.sum() + above.sum())
        triples, pairs = triples * (net @ net - decided), pairs * decided
    return (triples / (size - 2) + pairs / 2) / (size * (size - 1))


def u_statistic_variance(by_row: Array, squares: float) -> float:
    """sum r_i^2 - sum h_ij^2, which needs no symmetry between rows.

    In a tiny sample that can fall below the part that the pairs contribute on their own, which is then used.
    """
    return max(float(by_row.astype(float) @ by_row) - squares, squares)
