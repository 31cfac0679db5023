"""Student's t, from which samplers propose fresh points because its tails are longer than a posterior's."""

import numpy as np

from . import Array

TAIL_DEGREES = 5
"""Few enough for long tails, and enough that most proposals suit a normal posterior."""


def stretches(count: int, rng: np.random.Generator) -> Array:
    """A column of factors that turn rows of standard normal draws into Student's t."""
    return np.sqrt(TAIL_DEGREES / rng.chisquare(TAIL_DEGREES, (count, 1)))


def log_proposal(points: Array, centre: Array, root: Array) -> Array:
    """At each row, up to a constant. ``root`` is a square root of the scale matrix."""
    squares = np.sum(np.linalg.solve(root, (points - centre).T) ** 2, axis=0)
    return -(TAIL_DEGREES + centre.size) / 2 * np.log1p(squares / TAIL_DEGREES)
