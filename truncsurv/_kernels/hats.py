"""Linear interpolation as a basis: each node has a hat that is 1 there and 0 at its neighbours."""

import numpy as np

from . import Array


def place(nodes: Array, points: Array) -> tuple[Array, Array]:
    """The node below each point, and the share that the one above takes. Points outside go to the ends."""
    position = np.interp(points, nodes, np.arange(nodes.size))
    lower = np.minimum(position.astype(np.intp), max(nodes.size - 2, 0))
    return lower, position - lower


def hats(nodes: Array, points: Array, *, extrapolate: bool = False) -> Array:
    """A row for each point, and a column for each node."""
    lower, share = place(nodes, points)
    if extrapolate:
        share = (points - nodes[lower]) / np.diff(nodes)[lower]
    basis = np.zeros((points.size, nodes.size))
    basis[np.arange(points.size), lower] = 1 - share
    basis[np.arange(points.size), lower + 1] = share
    return basis


def difference_penalty(size: int, order: int) -> Array:
    """The matrix of the sum of squared differences of this order."""
    differences = np.diff(np.eye(size), order, axis=0)
    return differences.T @ differences


def sparing_cutoff(penalty: Array, step: float) -> Array:
    """A penalty on ln(density), at nodes ``step`` apart in ln(luminosity), that lets an exponential cut-off go free.

    Noise hides the cut-off, and a prior that knows only polynomials would then put too much beyond the knee.
    """
    cutoff = np.exp(step * (np.arange(len(penalty)) - len(penalty)))
    pull = penalty @ cutoff
    return penalty - np.outer(pull, pull) / (cutoff @ pull)


def bending_penalty(size: int, step: float) -> Array:
    """A weak prior on ln(density), at nodes ``step`` apart in ln(luminosity): its curvature changes slowly."""
    # A Schechter function's third derivative is L / L*, and few objects lie beyond three times L*.
    third_derivative = 3.0
    return difference_penalty(size, 3) / (third_derivative**2 * step**5)
