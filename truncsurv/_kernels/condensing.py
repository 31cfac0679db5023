"""Many values as a few weighted ones, over which any smooth function has nearly the same sum."""

import numpy as np

from . import Array

GROWTH = 1.05
"""No group spans more than this factor in its values, or in its distance in rank from either end."""
EVEN_GROUPS = 300
SMALLEST_STEPS = 1000
"""So many of those factors span twenty decades."""


def _firsts(ordered: Array) -> Array:
    ranks = GROWTH ** np.arange(np.log(ordered.size) / np.log(GROWTH))
    largest = max(-ordered[0], ordered[-1])
    by_size = largest / GROWTH ** np.arange(SMALLEST_STEPS)
    edges = np.concatenate((by_size, -by_size, np.linspace(ordered[0], ordered[-1], EVEN_GROUPS)))
    firsts = np.concatenate(([0], ranks, ordered.size - ranks, np.searchsorted(ordered, edges))).astype(np.intp)
    return np.unique(firsts[firsts < ordered.size])


def condensed(values: Array) -> tuple[Array, Array]:
    """Two values with their counts for each group of neighbours: Gauss's rule, which keeps three moments."""
    ordered = np.sort(values)
    firsts = _firsts(ordered)
    counts = np.diff(firsts, append=ordered.size)
    lowest = ordered[firsts]
    width = ordered[firsts + counts - 1] - lowest
    unit = np.where(width > 0, width, 1.0)
    places = (ordered - np.repeat(lowest, counts)) / np.repeat(unit, counts)
    mean = np.add.reduceat(places, firsts) / counts
    places -= np.repeat(mean, counts)
    squares = places * places
    variance = np.add.reduceat(squares, firsts) / counts
    lean = np.add.reduceat(squares * places, firsts) / counts / np.maximum(2 * variance, 1e-300)
    reach = np.sqrt(variance + lean**2)
    upper_share = (1 - np.divide(lean, reach, out=np.zeros(lean.size), where=reach > 0)) / 2
    nodes = lowest + width * np.clip(mean + lean + np.outer([-1, 1], reach), 0, 1)
    return nodes.ravel(), (counts * np.array([1 - upper_share, upper_share])).ravel()
