"""Newton's method for a smooth log-likelihood on standardised data."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import Array

type Derivatives = tuple[float, Array, Array]


class Maximum(NamedTuple):
    point: Array
    value: float
    information: Array
    converged: bool


def maximize(
    function: Callable[[Array], Derivatives], start: Array, total: float, tolerance: float = 1e-15, steps: int = 200
) -> Maximum:
    """Climb ``function``, which returns its value, gradient and Hessian, and sums rows of weight ``total``.

    It has converged when the Hessian is negative definite and the gain left for each row is below ``tolerance``.
    """
    point = start
    with np.errstate(all="ignore"):
        value, gradient, hessian = function(point)
        for _ in range(steps):
            if not (np.isfinite(value) and np.isfinite(hessian).all()):
                break
            size = np.sqrt(np.maximum(np.abs(np.diag(hessian)), 1e-300))
            curvatures, directions = np.linalg.eigh(-hessian / np.outer(size, size))
            # Where the surface is not concave, the absolute curvature still gives an uphill step of the right size.
            step = directions @ (directions.T @ (gradient / size) / np.maximum(np.abs(curvatures), 1e-14)) / size
            if gradient @ step < tolerance * total:
                is_peak = bool(curvatures[0] > 1e-14)
                return Maximum(point + step * is_peak, value, -hessian, is_peak)
            step *= min(1.0, 5 * (1 + np.abs(point).max()) / np.abs(step).max())
            for length in 0.5 ** np.arange(40):
                trial = function(point + length * step)
                if trial[0] >= value - 1e-13 * (abs(value) + total) and np.isfinite(trial[2]).all():
                    break
            else:
                break
            point, (value, gradient, hessian) = point + length * step, trial
    return Maximum(point, value, -hessian, False)


def inverse(information: Array) -> Array:
    """The inverse of an information matrix whose parameters may differ widely in scale."""
    size = np.sqrt(np.abs(np.diag(information)))
    return np.linalg.inv(information / np.outer(size, size)) / np.outer(size, size)
