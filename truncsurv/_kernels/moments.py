"""Integrals across thin strips of depth, summed into the cells of a grid."""

from typing import NamedTuple

import numpy as np

from . import Array

CANCELLED = 1e-11
"""A difference this small beside its terms is their rounding."""


class Strips(NamedTuple):
    """Thin strips of depth, each with the row of the grid that it adds to."""

    z: Array
    volume: Array
    row: Array


class Moments(NamedTuple):
    """Integrals over each cell of a grid, whose rows are depths and whose columns are brightnesses."""

    exposure: Array
    """Of the chance of being catalogued, over volume and brightness."""
    first: Array
    """Of that chance, times the brightness above the cell's faint edge."""
    second: Array
    depth: Array
    """Of that chance, times the depth."""
    visible: Array
    """Of 1 wherever that chance is above zero."""


def _terms(start: Array, stop: Array, z: Array, volume: Array, chance: Array) -> Array:
    """The five integrals over pieces of cells, from ``start`` to ``stop`` above their faint edges."""
    visible = volume * (stop - start)
    exposure = visible * chance
    first = exposure * (start + stop) / 2
    second = exposure * (start * start + start * stop + stop * stop) / 3
    return np.array([exposure, first, second, exposure * z, visible * (chance > 0)])


def in_windows(strips: Strips, low: Array, high: Array, chance: Array, rows: int, edges: Array) -> Array:
    """The moments where each strip has one chance throughout its window, in O(strips + cells)."""
    size = edges.size - 1
    widths = np.diff(edges)
    low = np.clip(low, edges[0], edges[-1])
    high = np.clip(high, low, edges[-1])
    first = np.minimum(np.searchsorted(edges, low, "right") - 1, size - 1)
    last = np.minimum(np.searchsorted(edges, high, "right") - 1, size - 1)

    def on_grid(cell: Array, terms: Array) -> Array:
        place = strips.row * (size + 1) + cell
        return np.array([np.bincount(place, term, rows * (size + 1)).reshape(rows, -1)[:, :-1] for term in terms])

    # The cells that hold a window's ends are partly inside it.
    start = low - edges[first]
    stop = np.minimum(high - edges[first], widths[first])
    sums = on_grid(first, _terms(start, stop, strips.z, strips.volume, chance))
    stop = (high - edges[last]) * (last > first)
    sums += on_grid(last, _terms(np.zeros(low.size), stop, strips.z, strips.volume, chance))

    # Those between are wholly inside: each strip enters a running sum after its first cell and leaves at its last.
    volume = strips.volume * (last > first)
    terms = np.array([volume * chance, volume * chance * strips.z, volume * (chance > 0)])
    entered = np.cumsum(on_grid(first + 1, terms), axis=2)
    inside = entered - np.cumsum(on_grid(last, terms), axis=2)
    exposure, depth, visible = np.where(inside > CANCELLED * entered, inside, 0.0) * widths
    return sums + np.array([exposure, exposure * widths / 2, exposure * widths**2 / 3, depth, visible])


def in_pieces(strips: Strips, start: Array, stop: Array, chance: Array, cell: Array, rows: int, edges: Array) -> Array:
    """The moments where each strip is cut into pieces, each inside one ``cell`` and with its own chance."""
    size = edges.size - 1
    terms = _terms(start - edges[cell], stop - edges[cell], strips.z, strips.volume, chance)
    place = strips.row * size + cell
    return np.array([np.bincount(place, term, rows * size).reshape(rows, size) for term in terms])
