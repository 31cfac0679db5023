"""A probability tabulated against brightness and depth."""

from dataclasses import dataclass

import numpy as np

from ..._kernels import Array


def _place(nodes: Array, points: Array) -> tuple[Array, Array, Array]:
    """The nodes on either side of each point, and the weight of the upper one."""
    position = np.interp(points, nodes, np.arange(nodes.size))
    lower = position.astype(np.intp)
    return lower, np.minimum(lower + 1, nodes.size - 1), position - lower


@dataclass(frozen=True, eq=False)
class Grid:
    """Bilinear between its nodes, with its edge values beyond them. ``table`` has a row for each brightness."""

    brightness: Array
    z: Array
    table: Array

    def __call__(self, brightness: Array, z: Array) -> Array:
        faint, bright, up = _place(self.brightness, brightness)
        near, far, out = _place(self.z, z)
        fainter = self.table[faint, near] * (1 - out) + self.table[faint, far] * out
        brighter = self.table[bright, near] * (1 - out) + self.table[bright, far] * out
        return fainter * (1 - up) + brighter * up
