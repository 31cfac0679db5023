"""One patch of sky with one selection."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels import Array
from .dimming import Dimming
from .selection.selection import FaintSide, Selection
from .space import Space

SEARCHED_DEX = 6
SEARCH_DEPTHS, SEARCH_STEPS = 400, 600
"""Steps of at most 0.01 dex."""
LARGEST_WEIGHT = 10
GOLDEN_RATIO = (1 + 5**0.5) / 2


def thinned_nodes(nodes: Array, most: int) -> Array:
    """About ``most`` of the depths, with both ends and both sides of every jump."""
    if nodes.size <= most:
        return nodes
    keep = np.arange(nodes.size) % (nodes.size // most) == 0
    at_jump = np.diff(nodes) < 1e-6 * nodes[1:]
    keep[1:] |= at_jump
    keep[:-1] |= at_jump
    keep[-1] = True
    return nodes[keep]


@dataclass(frozen=True, eq=False)
class Field:
    area: float
    """In steradians."""
    space: Space
    selection: Selection
    dimming: Dimming
    cosmic_variance: float = 0.0
    """The relative scatter of its density about the universe's."""

    @property
    def per_dex(self) -> float:
        return self.dimming.per_dex

    @cached_property
    def nodes(self) -> Array:
        """Depths between which the limits are linear."""
        return self.selection.refined(self.space.nodes)

    def faint_side(self) -> Field:
        return replace(self, selection=FaintSide(self.selection))

    def _scan(self, z: Array) -> _Scan:
        """At the depths themselves or, if they are many, at the nearest of some nodes."""
        depths = np.unique(z) if z.size <= SEARCH_DEPTHS else thinned_nodes(self.nodes, SEARCH_DEPTHS)
        low, high = self.selection.window(depths)
        step = np.minimum(high - low, SEARCHED_DEX * self.per_dex) / SEARCH_STEPS
        brightness = low[:, None] + step[:, None] * np.arange(SEARCH_STEPS + 1)
        chance = self.selection.probability(np.minimum(brightness, high[:, None]), depths[:, None])
        return _Scan(np.searchsorted((depths[1:] + depths[:-1]) / 2, z), step, chance * (step > 0)[:, None])

    def reachable_window(self, z: Array) -> tuple[Array, Array]:
        """The window, drawn in past any stretch where the chance is zero. Its ends cross if that is all of it."""
        low, high = self.selection.window(z)
        if self.selection.is_sharp or not z.size:
            return low, high
        scan = self._scan(z)
        start, stop = scan.span(scan.chance > 0)
        return low + start, np.minimum(high, low + stop)

    def sharp_windows(self, z: Array, brightness: Array, chance: Array) -> tuple[Array, Array, Array, Array]:
        """For rank tests: each object's window, weight (NaN if it must be left out) and `Truncated.limit_quantile`.

        A chance that rises with brightness is a mixture of sharp limits, as if the depth varied over the sky. Each
        object takes one of those that it passes, in an even sequence, and then needs no weight. That loses far less
        than weights of one over the chance. What is left of them corrects for any fall toward the bright end.
        """
        low, high = self.selection.window(z)
        scan = self._scan(z)
        in_cells = np.minimum(scan.chance[:, 1:], scan.chance[:, :-1])
        rising = np.maximum.accumulate(in_cells, axis=1)
        step = scan.step[scan.row]
        cell = ((brightness - low) / np.where(step > 0, step, np.inf)).clip(0, SEARCH_STEPS - 1).astype(np.intp)
        passed = rising[scan.row, cell]
        evenly = np.empty(z.size)
        evenly[np.lexsort((brightness.round(9), z))] = (np.arange(1, z.size + 1) * GOLDEN_RATIO) % 1
        # Lifting each row above the last lets one search serve all of them.
        lift = 2.0 * np.arange(len(rising))
        first = np.searchsorted((rising + lift[:, None]).ravel(), evenly * passed + lift[scan.row], "right")
        faint = low + step * np.minimum(first - scan.row * SEARCH_STEPS, cell)
        bright = np.minimum(high, low + scan.span(LARGEST_WEIGHT * in_cells > rising)[1])
        is_usable = (passed > 0) & (LARGEST_WEIGHT * chance > passed) & (brightness <= bright)
        weight = np.divide(passed, chance, out=np.full(z.size, np.nan), where=is_usable)
        return np.minimum(faint, brightness), bright, weight, evenly - 0.5


class _Scan(NamedTuple):
    """The chance across the window, in a row for each of some depths, and the row that each object takes."""

    row: Array
    step: Array
    chance: Array

    def span(self, holds: Array) -> tuple[Array, Array]:
        """How far above the window's faint end something first holds, and last holds, for each object."""
        start = np.where(holds.any(axis=1), holds.argmax(axis=1) * self.step, np.inf)
        stop = np.where(holds[:, -1], np.inf, (holds.shape[1] - 1 - holds[:, ::-1].argmax(axis=1)) * self.step)
        return start[self.row], stop[self.row]
