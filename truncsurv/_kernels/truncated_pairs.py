"""Brightnesses that were each seen inside a window, and their rank sum against depth."""

from typing import NamedTuple

import numpy as np

from . import Array
from .comparable_pairs import PairSum, pair_sum
from .double_truncation import Windows
from .ties import tied_ranks

EXACT_UP_TO = 50_000
"""Beyond this many objects, pairs are counted between cells. That widens the error of k by a few percent."""
BRIGHTNESS_CELLS, DEPTH_CELLS = 300, 24
FEWEST_FOR_AN_EDGE = 30
FEWEST_DEALT = 20
"""With fewer objects, the part of their sums that follows their limits cannot be told from noise."""
SMALLEST_GAP_DEX = 0.1
"""More than any rounding of magnitudes, and enough to pass for strong evolution."""


class Truncated(NamedTuple):
    z: Array
    brightness: Array
    low: Array
    high: Array
    weight: Array
    limit_quantile: Array
    """Where a gradual limit is replaced by sharp ones, the quantile, less 1/2, that chose each; otherwise 0."""

    def take(self, rows: Array | slice) -> Truncated:
        return Truncated(*(column[rows] for column in self))

    def windows(self, shift: Array | float = 0.0) -> Windows:
        """The brightnesses and their windows, each made fainter by ``shift``."""
        high = None if np.isinf(self.high.min()) else self.high - shift
        return Windows.of(self.brightness - shift, self.low - shift, high, 1.0)

    def pair_sum(self, shift: Array | float = 0.0) -> PairSum:
        """The Efron-Petrosian sum of those brightnesses against depth."""
        if self.z.size < 2:
            return PairSum(0.0, 0.0, 0.0, np.zeros(self.z.size))
        if self.z.size > EXACT_UP_TO:
            return self._less_dealt_limits(self._pair_sum_of_cells(shift))
        weights = None if np.ptp(self.weight) == 0 else self.weight / self.weight.mean()
        rank_form = weights is None and bool(np.isinf(self.high.min()))
        return self._less_dealt_limits(pair_sum(self.windows(shift), tied_ranks(self.z)[1], weights, rank_form))

    def _less_dealt_limits(self, sums: PairSum) -> PairSum:
        """The sharp limits are dealt evenly along z, so the part of each object's sum that follows them cancels."""
        dealt = np.count_nonzero(self.limit_quantile)
        if dealt < FEWEST_DEALT or not sums.by_row.any():
            return sums
        terms = np.array([self.limit_quantile, self.limit_quantile * (self.z - self.z.mean())])
        by_row = sums.by_row - np.linalg.lstsq(terms @ terms.T, terms @ sums.by_row)[0] @ terms
        share = (by_row @ by_row) / (sums.by_row @ sums.by_row) * dealt / (dealt - len(terms))
        return sums._replace(variance=sums.variance * share, by_row=by_row)

    def _pair_sum_of_cells(self, shift: Array | float) -> PairSum:
        """Each window shrinks to the whole cells inside it, which is only a narrower window. Like rows then merge."""
        brightness = self.brightness - shift
        faintest = brightness.min()
        cells_per_unit = (BRIGHTNESS_CELLS - 1) / (brightness.max() - faintest or 1.0)
        origin = faintest + shift
        cell = ((self.brightness - origin) * cells_per_unit).astype(np.intp)
        start = np.ceil((self.low - origin) * cells_per_unit).clip(0, BRIGHTNESS_CELLS).astype(np.intp)
        stop = ((self.high - origin) * cells_per_unit).clip(0, BRIGHTNESS_CELLS).astype(np.intp)
        # A table of ranks is quicker to look up than a search among quantiles.
        fine = ((self.z - self.z.min()) * (2**16 / (np.ptp(self.z) or 1.0))).astype(np.intp)
        depth = ((np.cumsum(np.bincount(fine)) - 1) * DEPTH_CELLS // self.z.size)[fine]
        inside = np.flatnonzero((cell >= start) & (cell < stop))
        if not inside.size:
            return PairSum(0.0, 0.0, 0.0, np.zeros(self.z.size))

        sizes = BRIGHTNESS_CELLS + 1, BRIGHTNESS_CELLS + 1
        window = np.ravel_multi_index((start, stop), sizes)[inside]
        windows, window = compacted(window)
        kinds, kind = compacted(window * DEPTH_CELLS + depth[inside])
        merged, row = compacted(kind * BRIGHTNESS_CELLS + cell[inside])
        kind, merged_cell = np.divmod(merged, BRIGHTNESS_CELLS)
        window, merged_depth = np.divmod(kinds[kind], DEPTH_CELLS)
        ranges = Windows(np.arange(BRIGHTNESS_CELLS), merged_cell, *np.unravel_index(windows[window], sizes))

        weight = self.weight[inside] / self.weight.mean()
        totals = np.bincount(row, weight)
        sums = pair_sum(ranges, merged_depth, totals, False, np.bincount(row, weight**2))
        by_row = np.zeros(self.z.size)
        by_row[inside] = weight * (sums.by_row / totals)[row]
        return sums._replace(by_row=by_row)

    def gap_to_limit(self, per_dex: float) -> float:
        """The dex between the faint limit and a sharp edge at which the objects end; 0 if there is no such edge.

        A flux-limited sample piles up against its true limit at every luminosity. A volume-limited one comes near
        the limit only in one corner, where its faintest objects all have about one luminosity.
        """
        if self.z.size < FEWEST_FOR_AN_EDGE:
            return 0.0
        margin = (self.brightness - self.low) / per_dex
        strays = self.z.size // 200
        last = strays + max(self.z.size // 20, 10)
        gap, beyond = np.partition(margin, [strays, last])[[strays, last]]
        if not SMALLEST_GAP_DEX < gap < np.inf:
            return 0.0
        # If the objects went on to the limit, a gap three times the pile's depth would have a chance below 1e-5.
        least = max(3 * (beyond - gap), SMALLEST_GAP_DEX)
        spread = np.ptp(np.quantile(self.brightness[margin <= beyond], [0.1, 0.9])) / per_dex
        return float(gap) if gap > least and spread > least else 0.0


def compacted(codes: Array) -> tuple[Array, Array]:
    """The distinct ones among whole numbers from 0, and the index of each among them."""
    if codes.max(initial=0) > 16 * codes.size:
        return np.unique(codes, return_inverse=True)
    is_present = np.zeros(codes.max(initial=0) + 1, dtype=bool)
    is_present[codes] = True
    distinct = np.flatnonzero(is_present)
    index = np.empty(is_present.size, dtype=np.intp)
    index[distinct] = np.arange(distinct.size)
    return distinct, index[codes]
