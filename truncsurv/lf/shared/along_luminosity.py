"""Under one window at each depth: keep the seen objects where they are, and spread the unseen by the shape."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._kernels import Array
from ..._kernels.double_truncation import influence_through_masses, solve_masses
from ...inference.evolution import Brightening
from ...survey.catalog import Catalog
from ...survey.region import Shell
from ...survey.visibility import Visibility
from .binned_result import DETERMINED
from .binning import slice_members


class Reach(NamedTuple):
    """How much of each bin of a slice an estimate speaks for."""

    exposure: Array
    """What a bin's number is divided by: its determined volume times width or, for a lower limit, the whole."""
    determined: Array
    idle_share: float
    """The share of the slice's volume in which nothing that was found is visible, so that its density is unknown."""

    @classmethod
    def of(cls, known: Array, whole: Array, idle_share: float) -> Reach:
        share = np.divide(known, whole, out=np.zeros(whole.size), where=whole > 0)
        exposure = np.where(share < DETERMINED, whole, known)
        return cls(np.where(known > 0, exposure, np.nan), np.where(share > 1 - 1e-9, 1.0, share), idle_share)


class Population(NamedTuple):
    """Everything in the volume, seen or not, that is like the objects found."""

    share: Array
    """Of that population, for each object."""
    number: Array
    """In each slice of depth."""


def _overlap(low: Array, high: Array, volume: Array, edges: Array) -> Array:
    return np.array([volume @ (np.clip(high, *ends) - np.clip(low, *ends)) for ends in pairwise(edges)])


def _is_live(low: Array, high: Array, faintest: Array, brightest: Array) -> Array:
    return (low < high) & (low <= brightest) & (high >= faintest)


def reach(shell: Shell, edges: Array, estimated: tuple[float, float], shift: Array | float) -> Reach:
    """``estimated`` is the range of de-evolved luminosity, and ``shift`` the evolution in each strip."""
    z, volume, _ = shell.strips()
    low, high = shell.selection.window(z)
    faintest, brightest = (end + shift + np.zeros(z.size) for end in estimated)
    is_live = _is_live(low, high, faintest, brightest)
    known_low = np.where(is_live, np.minimum(low, faintest), low)
    known_high = np.where(is_live, np.maximum(high, brightest), high)
    known = _overlap(known_low, known_high, volume, edges)
    if not is_live.any():
        return Reach.of(known, volume.sum() * np.diff(edges), 1.0)
    whole = _overlap(np.where(is_live, -np.inf, low), np.where(is_live, np.inf, high), volume, edges)
    return Reach.of(known, whole, volume[~is_live].sum() / volume.sum())


class AlongLuminosity:
    """An object whose window holds the share F of the shape stands for w / F objects at its depth (Lynden-Bell 1971).

    ``factors`` multiply the weights, as in a bootstrap.
    """

    def __init__(
        self,
        catalog: Catalog,
        visibility: Visibility,
        rows: Array,
        brightening: Brightening | None,
        edges: Array | None,
        index: Array | None,
        z_edges: Array | None,
    ) -> None:
        self._objects = catalog.objects.take(rows).truncated()
        (self._shell,) = visibility.whole.shells
        self._per_dex = catalog.scale.per_dex
        self._brightening = brightening
        self._edges = np.zeros(1) if edges is None else edges
        self._index = np.zeros(rows.size, dtype=int) if index is None else index
        self._z_edges = self._shell.nodes[[0, -1]] if z_edges is None else z_edges
        shift = self._shift(self._objects.z)
        self.de_evolved = self._objects.brightness - shift
        self._windows, self._is_linked = self._objects.windows(shift).largest_connected()
        self._linked_shift = shift[self._is_linked]
        self.unlinked = int(np.count_nonzero(~self._is_linked))
        """How many objects lie beyond a gap in the risk sets, and so are counted but do not shape the estimate."""

    def _shift(self, z: Array) -> Array:
        return np.zeros(z.size) if self._brightening is None else self._per_dex * self._brightening(z)

    @cached_property
    def reach(self) -> Reach:
        values = self._windows.values
        return reach(self._shell, self._edges, (values[0], values[-1]), self._shift(self._shell.strips().z))

    def _shape(self, factors: Array | float) -> tuple[Array, Array, Array]:
        """The linked objects' weights, the masses, and the mass in each object's window."""
        weights = (self._objects.weight * factors)[self._is_linked]
        return weights, *solve_masses(self._windows, weights, 1e-9 if np.isscalar(factors) else 1e-4)

    def _hidden_cells(self) -> Iterator[tuple[int, list[tuple[Array, Array]]]]:
        """For each bin that some window hides a part of: the cells in it, at each object's depth, below and above."""
        windows, edges = self._windows, self._edges
        # With no evolution a bin has the same cells at every depth, so one search serves all the objects.
        shift = 0.0 if self._brightening is None else self._linked_shift
        for bin_ in np.flatnonzero((edges[:-1] < self._objects.low.max()) | (edges[1:] > self._objects.high.min())):
            first, last = np.searchsorted(windows.values, edges[bin_ : bin_ + 2, None] - shift)
            below = np.minimum(first, windows.start), np.minimum(last, windows.start)
            above = np.maximum(first, windows.stop), np.maximum(last, windows.stop)
            yield int(bin_), [below, above]

    def seen(self, factors: Array | float = 1.0) -> Array:
        return np.bincount(self._index, self._objects.weight * factors, self._edges.size)[:-1]

    def phi(self, factors: Array | float = 1.0) -> Array:
        weights, mass, visible = self._shape(factors)
        running = np.append(0.0, np.cumsum(mass))
        numbers = self.seen(factors)
        for bin_, ranges in self._hidden_cells():
            hidden = sum(running[last] - running[first] for first, last in ranges)
            numbers[bin_] += hidden @ (weights / visible)
        return numbers / self.reach.exposure

    def covariance(self, on_k: Array) -> tuple[Array, Array]:
        """That of phi, and of phi with k, summed over each object's influence. Its influence on k is given."""
        windows = self._windows
        weights, mass, visible = self._shape(1.0)
        running = np.append(0.0, np.cumsum(mass))
        stands_for = weights / visible

        def spread(first: Array, last: Array, terms: Array) -> Array:
            """For each cell, the sum of the terms of the ranges that hold it."""
            size = mass.size + 1
            return np.cumsum(np.bincount(first, terms, size) - np.bincount(last, terms, size))[:-1]

        influence = np.zeros((self._index.size, self._edges.size))
        influence[np.arange(self._index.size), self._index] = 1.0
        for bin_, ranges in self._hidden_cells():
            unseen = sum(running[last] - running[first] for first, last in ranges) / visible
            if not unseen.any():
                continue
            gains = sum(spread(first, last, stands_for) for first, last in ranges)
            gradient = mass * (gains - spread(windows.start, windows.stop, stands_for * unseen))
            through_shape = influence_through_masses(windows, weights, mass, visible, gradient)
            influence[self._is_linked, bin_] += unseen + through_shape
        influence = np.nan_to_num(influence[:, :-1] * self._objects.weight[:, None] / self.reach.exposure)
        return influence.T @ influence, on_k @ influence

    @cached_property
    def _members(self) -> list[Array]:
        return slice_members(self._z_edges, self._objects.z[self._is_linked])

    def population(self, factors: Array | float = 1.0) -> Population:
        weights, mass, visible = self._shape(factors)
        share = np.zeros(self._is_linked.size)
        cell = self._windows.cell
        share[self._is_linked] = weights * (mass / np.bincount(cell, weights))[cell]
        stands_for = weights / visible
        return Population(share, np.array([stands_for[rows].sum() for rows in self._members]))

    def live_volumes(self) -> Array:
        """Each slice's volume in which something that was found is visible; in a second row, over 1 + z."""
        z, volume, row = self._shell.strips(self._z_edges)
        shift = self._shift(z)
        faintest, brightest = self._windows.values[[0, -1]]
        volume = volume * _is_live(*self._shell.selection.window(z), faintest + shift, brightest + shift)
        return np.array([np.bincount(row, each, self._z_edges.size - 1) for each in (volume, volume / (1 + z))])
