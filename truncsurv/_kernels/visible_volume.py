"""The volume in which a threshold that varies with distance lies below a given brightness."""

from itertools import pairwise

import numpy as np

from . import Array


class Threshold:
    """A piecewise-linear threshold against enclosed volume. It may fall as well as rise, and it may jump."""

    def __init__(self, threshold: Array, volume: Array) -> None:
        # Where the threshold is flat the volume jumps, which takes a node on each side.
        flat = threshold[1:][np.diff(threshold) == 0]
        self.nodes = np.unique(np.concatenate((threshold, np.nextafter(flat, -np.inf), np.nextafter(flat, np.inf))))
        rising = np.diff(threshold) >= 0
        edges = np.concatenate(([0], np.flatnonzero(rising[1:] != rising[:-1]) + 1, [rising.size]))
        self._runs = []
        for first, last in pairwise(edges):
            order = slice(None, None, 1 if rising[first] else -1)
            self._runs.append((threshold[first : last + 1][order].copy(), volume[first : last + 1][order].copy()))
        self._tabulated = self._summed(self.nodes, np.inf)

    def _summed(self, brightness: Array, inside: Array | float) -> Array:
        total = np.zeros(np.shape(brightness))
        for threshold, volume in self._runs:
            total += np.abs(
                np.minimum(np.interp(brightness, threshold, volume), inside) - np.minimum(volume[0], inside)
            )
        return total

    def volume_passed(self, brightness: Array, inside: Array | None = None) -> Array:
        """The volume of all the distances at which the threshold is below each brightness.

        With ``inside``, only the part of it within that enclosed volume.
        """
        return (
            np.interp(brightness, self.nodes, self._tabulated) if inside is None else self._summed(brightness, inside)
        )
