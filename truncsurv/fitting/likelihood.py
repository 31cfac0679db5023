"""Log-likelihoods of a point, with their derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.newton import Derivatives
from .parameters import Parameters


class Likelihood(ABC):
    parameters: Parameters
    settled = 1e-9
    """The squared distance, in errors, from which one more Newton step ends the search for its maximum."""

    @abstractmethod
    def _log(self, point: Array) -> float:
        """The log-likelihood, which may be NaN where the model breaks down."""

    def __call__(self, point: Array) -> float:
        with np.errstate(all="ignore"):
            total = float(self._log(point))
        return total if np.isfinite(total) else -np.inf

    def derivatives(self, point: Array, basis: Array, steps: Array) -> Derivatives:
        """The value, and the gradient and Hessian along the columns of ``basis``, from differences over ``steps``."""
        moves = (basis * steps).T
        centre = self(point)
        up = np.array([self(point + move) for move in moves])
        down = np.array([self(point - move) for move in moves])
        with np.errstate(invalid="ignore"):
            bends = up + down - 2 * centre
            hessian = np.diag(bends)
            for i, j in combinations(range(len(moves)), 2):
                both = self(point + moves[i] + moves[j]) + self(point - moves[i] - moves[j]) - 2 * centre
                hessian[i, j] = hessian[j, i] = (both - bends[i] - bends[j]) / 2
            return centre, (up - down) / (2 * steps), hessian / np.outer(steps, steps)


@dataclass(frozen=True)
class Analytic(Likelihood):
    """One whose kernel gives its own gradient and Hessian."""

    parameters: Parameters
    kernel: Callable[[Array], Derivatives]
    offset: float = 0.0
    """What takes the kernel's value from standardised data to the user's."""

    def _log(self, point: Array) -> float:
        return self.kernel(point)[0] + self.offset

    def derivatives(self, point: Array, basis: Array, steps: Array) -> Derivatives:
        with np.errstate(all="ignore"):
            value, gradient, hessian = self.kernel(point)
        return value + self.offset, gradient @ basis, basis.T @ hessian @ basis


@dataclass(frozen=True)
class RowSum(Likelihood):
    """That of independent rows."""

    parameters: Parameters
    of_rows: Callable[[Array], Array]
    """From the point to each row's log-likelihood."""
    counts: Array | None = None
    weights: Array | None = None

    @property
    def factors(self) -> Any:
        return (1.0 if self.counts is None else self.counts) * (1.0 if self.weights is None else self.weights)

    def _log(self, point: Array) -> float:
        return np.sum(self.factors * self.of_rows(point))

    def scores(self, point: Array) -> Array:
        """Each row's gradient, with a row for each coordinate."""
        with np.errstate(all="ignore"):
            return differenced(self.of_rows, point)

    def spread(self, terms: Array) -> Array:
        """The covariance of the weighted sums of terms, whose columns are the rows'."""
        return (terms * self.factors * (1.0 if self.weights is None else self.weights)) @ terms.T


@dataclass(frozen=True)
class Adjusted(Likelihood):
    """A likelihood stretched about its maximum to a given covariance (Chandler and Bate 2007).

    A weighted sum of log-likelihoods is not a probability, and would give a posterior that is too narrow.
    """

    parameters: Parameters
    original: Likelihood
    centre: Array
    stretch: Array

    def _log(self, point: Array) -> float:
        moved = self.centre + self.stretch @ (point - self.centre)
        is_allowed = np.array_equal(moved, np.clip(moved, *self.parameters.bounds))
        return self.original(moved) if is_allowed else -np.inf


def differenced(function: Callable[[Array], Array], point: Array, steps: Array | float = 1e-5) -> Array:
    """Central differences, a row for each coordinate. The default step balances rounding against curvature."""
    sizes = np.broadcast_to(steps, point.shape)
    return np.array(
        [
            (function(point + move) - function(point - move)) / (2 * size)
            for move, size in zip(np.diag(sizes), sizes, strict=True)
        ]
    )
