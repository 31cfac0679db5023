"""A likelihood of independent rows: its maximum, its covariance and its profiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.optimize import brentq, minimize

from .._kernels import Array
from ..errors import ConvergenceError, IdentifiabilityError

NEWTON_STEPS, WIDENINGS = 40, 10
SETTLED = 1e-9
"""The gain in log-likelihood below which a point is the maximum: it is then within 1e-4 errors of it."""
PROBE = 0.02
"""Derivatives are taken over this share of a parameter's error, far above rounding and well below curvature."""
FARTHEST = 1e3
"""A parameter with an error of this many times its scale is not determined."""
IMPOSSIBLE = 1e12


def rough_errors(covariance: Array) -> Array:
    """Steps to explore with: each coordinate's error, at most one scale, and a tenth of one on a bound."""
    errors = np.sqrt(np.diag(covariance))
    return np.minimum(np.nan_to_num(errors, nan=0.1), 1.0)


@dataclass(frozen=True)
class Parameter:
    """The optimiser sees a coordinate that is 0 at ``start``, and 1 a ``scale`` (or a factor of e) away."""

    name: str
    start: float
    scale: float = 1.0
    unit: Any = None
    is_log: bool = False
    is_scatter: bool = False
    """A scatter enters only as its square, so that it may pass through zero, and its sign means nothing."""
    low: float = -np.inf
    high: float = np.inf

    def value(self, coordinate: Any) -> Any:
        value = self.start * np.exp(coordinate) if self.is_log else self.start + self.scale * coordinate
        return np.abs(value) if self.is_scatter else value

    def coordinate(self, value: float) -> float:
        if self.is_log:
            return float(np.log(value / self.start)) if value > 0 else -np.inf
        return (value - self.start) / self.scale

    def slope(self, coordinate: float) -> float:
        return self.value(coordinate) if self.is_log else self.scale


@dataclass(frozen=True)
class Likelihood:
    parameters: Sequence[Parameter]
    of_rows: Callable[[Array], Array]
    """From the parameters' values to each row's log-likelihood."""
    counts: Array | None = None
    weights: Array | None = None
    bounds: Array = field(init=False)

    def __post_init__(self) -> None:
        ends = [(each.coordinate(each.low), each.coordinate(each.high)) for each in self.parameters]
        object.__setattr__(self, "bounds", np.array(ends).T)

    @cached_property
    def domain(self) -> Array:
        """The bounds of intervals and draws. Unlike the optimiser's, they stop a scatter at zero."""
        domain = self.bounds.copy()
        for index, parameter in enumerate(self.parameters):
            if parameter.is_scatter:
                domain[0, index] = parameter.coordinate(0.0)
        return domain

    def values(self, point: Array) -> Array:
        return np.array([each.value(at) for each, at in zip(self.parameters, point, strict=True)])

    def rows(self, point: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.of_rows(self.values(point))

    def factors(self) -> Any:
        return (1.0 if self.counts is None else self.counts) * (1.0 if self.weights is None else self.weights)

    def __call__(self, point: Array) -> float:
        with np.errstate(all="ignore"):
            total = float(np.sum(self.factors() * self.rows(point)))
        return total if np.isfinite(total) else -np.inf

    def scores(self, point: Array, steps: Array) -> Array:
        """Each row's gradient, with a row for each parameter."""
        return np.array([self.rows(point + step) - self.rows(point - step) for step in np.diag(steps)]) / (
            2 * steps[:, None]
        )

    def _derivatives(self, point: Array, free: Array, steps: Array) -> tuple[float, Array, Array]:
        """The value, the gradient and the information in the ``free`` coordinates."""
        moves, sizes, centre = np.diag(steps)[free], steps[free], self(point)
        up, down = (np.array([self(point + sign * move) for move in moves]) for sign in (1, -1))
        with np.errstate(invalid="ignore"):
            bends = 2 * centre - up - down
            information = np.diag(bends)
            for i, j in combinations(range(len(moves)), 2):
                both = 2 * centre - self(point + moves[i] + moves[j]) - self(point - moves[i] - moves[j])
                information[i, j] = information[j, i] = (both - bends[i] - bends[j]) / 2
            return centre, (up - down) / (2 * sizes), information / np.outer(sizes, sizes)

    def _polished(self, point: Array, free: Array, steps: Array) -> tuple[Array, Array | None]:
        """Newton's steps from near a maximum. Returns it and its information, or None if they do not settle."""
        steps = steps.copy()
        for _ in range(NEWTON_STEPS):
            value, gradient, information = self._derivatives(point, free, steps)
            if not np.isfinite(information).all() or np.linalg.eigvalsh(information).min(initial=1) <= 0:
                break
            steps[free] = np.minimum(PROBE / np.sqrt(np.diag(information)), PROBE)
            move = np.zeros(point.size)
            move[free] = np.linalg.solve(information, gradient)
            if gradient @ move[free] < SETTLED:
                return point, information
            trials = (np.clip(point + move / 2**halvings, *self.bounds) for halvings in range(10))
            better = next((trial for trial in trials if self(trial) > value), None)
            if better is None:  # what is left is the error of the differences
                return point, information if gradient @ move[free] < 1e-3 else None
            point = better
        return point, None

    def _searched(self, point: Array, free: Array, method: str) -> Array:
        size = np.sum(self.factors() * np.ones(self.rows(point).size))

        def cost(part: Array) -> float:
            trial = point.copy()
            trial[free] = part
            return min(-self(trial) / size, IMPOSSIBLE)

        simplex = point[free] + 0.3 * np.eye(free.sum() + 1, free.sum(), -1)
        options = {"initial_simplex": simplex, "adaptive": True} if method == "Nelder-Mead" else {}
        found = point.copy()
        found[free] = minimize(cost, point[free], method=method, bounds=self.bounds.T[free], options=options).x
        return found

    def _climbed(self, point: Array, free: Array, steps: Array) -> tuple[Array, Array, Array | None]:
        """The highest point, which of the ``free`` coordinates are inside their bounds there, and their information."""
        inside, information = free, None
        for method in (None, "L-BFGS-B", "Nelder-Mead") if free.any() else ():
            point = point if method is None else self._searched(point, free, method)
            inside = free & (method is None or (point > self.bounds[0] + 1e-7) & (point < self.bounds[1] - 1e-7))
            point, information = self._polished(point, inside, steps)
            if information is not None:
                break
        return point, inside, information

    def _across_an_error(self, point: Array, free: Array, information: Array) -> Array:
        """A kink, as at a power law's break, is sharper than the peak that it is on. The peak's width counts."""
        steps = np.zeros(point.size)
        for _ in range(WIDENINGS):
            steps[free] = np.diag(information) ** -0.5
            wide = self._derivatives(point, free, steps)[2]
            is_peak = np.isfinite(wide).all() and np.linalg.eigvalsh(wide).min(initial=1) > 0
            if not is_peak or (np.diag(wide) > 0.8 * np.diag(information)).all():
                break
            information = wide
        return information

    def maximum(self) -> tuple[Array, Array]:
        """The point, and its covariance: NaN for a parameter on its bound, and the sandwich form under weights."""
        count = len(self.parameters)
        start = np.clip(np.zeros(count), *self.bounds)
        if self(start) == -np.inf:
            raise ConvergenceError("Some rows are impossible at the starting values. Give others, or another model.")
        point, inside, information = self._climbed(start, np.ones(count, dtype=bool), np.full(count, 1e-4))
        if information is None or np.linalg.eigvalsh(information).min(initial=1) < FARTHEST**-2:
            names = ", ".join(each.name for each in self.parameters)
            raise IdentifiabilityError(
                f"The likelihood has no smooth maximum in {names}: the data do not determine them all, or the start "
                "is too far off. Fix one of them, or start nearer."
            )
        inner = np.linalg.inv(self._across_an_error(point, inside, information))
        if self.weights is not None:
            scores = self.scores(point, np.full(count, 1e-5))[inside]
            inner = inner @ ((scores * self.factors() * self.weights) @ scores.T) @ inner
        covariance = np.full((count, count), np.nan)
        covariance[np.ix_(inside, inside)] = inner
        return point, covariance

    def profile_end(self, point: Array, covariance: Array, index: int, sigmas: float) -> float:
        """The coordinate at which the profile has fallen by ``sigmas``, on the side of their sign."""
        peak = self(point)
        errors = rough_errors(covariance)
        ridge = np.nan_to_num(covariance[index] / covariance[index, index])
        is_other = np.arange(point.size) != index

        def excess(coordinate: float) -> float:
            trial = np.clip(point + ridge * (coordinate - point[index]), *self.bounds)
            trial = trial if self(trial) > -np.inf else point.copy()
            trial[index] = coordinate
            height = self(self._climbed(trial, is_other, PROBE * errors)[0])
            return float(np.sqrt(2 * np.clip(peak - height, 0, IMPOSSIBLE))) - abs(sigmas)

        low, high = self.domain[:, index]
        near, reach = point[index], 1.2 * sigmas * errors[index]
        while abs(reach) < FARTHEST:
            far = float(np.clip(point[index] + reach, low, high))
            if excess(far) > 0:
                return brentq(excess, near, far, xtol=1e-3 * errors[index])
            if far in (low, high):
                return far
            near, reach = far, 3 * reach
        return np.sign(sigmas) * np.inf
