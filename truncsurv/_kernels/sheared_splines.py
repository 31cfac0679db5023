"""A Poisson fit of log density = f(t) + g(x - s(t)) + a few cross terms, with smoothing chosen by the data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.interpolate import BSpline

from ..errors import ConvergenceError
from . import Array
from .hats import difference_penalty, sparing_cutoff
from .newton import Derivatives, Maximum, inverse, maximize
from .smoothing import penalised, roots_of, shrinkage, strengthening

F_SIZE, G_SIZE, ZONES = 24, 24, 2
SHEAR_PRIOR = 1.0
"""The prior spread of the shear across the sample, in standard deviations of x."""
MAX_ROUNDS = 60
STRENGTHS = 3.0, 1e8
"""The floor keeps a sparse end of a spline from bending, and then being extrapolated."""
DOUBT = 0.2
"""For the errors, each penalty's prior variance rises by this many of its own standard errors; set by simulation."""


class Basis:
    """Cubic B-splines on even knots, continued as straight lines beyond them."""

    def __init__(self, low: float, high: float, size: int) -> None:
        self._ends = low, high
        self.step = (high - low) / (size - 3)
        self._spline = BSpline(low + (high - low) * np.arange(-3, size + 1) / (size - 3), np.eye(size), 3)
        self._end_slopes = self._spline(self._ends, nu=1)

    def __call__(self, x: Array) -> Array:
        inside = np.clip(x, *self._ends)
        beyond = x - inside
        return (self._spline(inside) + beyond[:, None] * self._end_slopes[(beyond > 0).astype(int)]).T

    def slope(self, x: Array, coefficients: Array) -> Array:
        return BSpline(self._spline.t, coefficients, 3)(np.clip(x, *self._ends), nu=1)


def _zoned(size: int, order: int) -> list[Array]:
    """Difference penalties in overlapping zones, so that one end can bend while the other stays straight."""
    differences = np.diff(np.eye(size), order, axis=0)
    position = np.linspace(0, ZONES - 1, size - order)
    return [differences.T * np.maximum(1 - np.abs(position - zone), 0) ** 2 @ differences for zone in range(ZONES)]


@dataclass(frozen=True)
class Surface:
    """x and t are standardised. The parameters are f, g, the three cross terms, and the two terms of the shear."""

    f: Basis
    g: Basis

    def evaluate(self, parameters: Array, x: Array, t: Array) -> tuple[Array, Array]:
        """The log density, and its derivatives."""
        powers = np.array([t, t * t - 1])
        sheared = x - parameters[-2:] @ powers
        bounded = 4 * np.tanh(sheared / 4)  # far from the data, the cross terms must not outgrow the splines
        cross = np.array([bounded * t, (bounded**2 - 1) * t, bounded * powers[1]])
        linear = np.vstack((self.f(t), self.g(sheared), cross))
        first, second, third = parameters[-5:-2]
        slope = self.g.slope(sheared, parameters[F_SIZE:-5])
        slope += (1 - (bounded / 4) ** 2) * (first * t + 2 * second * bounded * t + third * powers[1])
        return parameters[:-2] @ linear, np.vstack((linear, -slope * powers))


class SplineFit:
    """The penalised maximum. The penalties' strengths maximise the marginal likelihood (Wood and Fasiolo 2017)."""

    def __init__(self, x: Array, t: Array, exposure: Array, count: Array, squares: Array) -> None:
        self._x, self._t, self._exposure, self._count, self._squares = x, t, exposure, count, squares
        self._likelihood: Callable[[Array], Derivatives] | None = None
        self._excess_variance: Callable[[Array], Array] = self._excess_of_counts
        size, self._total = F_SIZE + G_SIZE + 5, float(count.sum())
        blocks = [(0, each) for each in _zoned(F_SIZE, 2)] + [(F_SIZE, each) for each in _zoned(G_SIZE, 2)]
        blocks += [
            (0, difference_penalty(F_SIZE, 3)),
            (F_SIZE, difference_penalty(G_SIZE, 3)),
        ]  # for a steady curvature
        blocks += [(size - 5, np.eye(3)), (size - 1, np.eye(1))]
        self._penalties = np.zeros((len(blocks), size, size))
        for penalty, (first, block) in zip(self._penalties, blocks, strict=True):
            penalty[first : first + len(block), first : first + len(block)] = block
        self._roots = roots_of(self._penalties)
        # A constant can move between f and g, and a straight g hides the shear; these settle both.
        self._fixed = 1e-6 * np.eye(size)
        self._fixed[:F_SIZE, :F_SIZE] += 1.0
        self._fixed[-2, -2] = SHEAR_PRIOR**-2
        self.strengths = np.array([3.0] * (2 * ZONES) + [10.0, 10.0, 1e3, 1e3])
        # The x that is sheared to have no trend with t is the natural first guess, but selection inflates it.
        trend = np.average(x * t, weights=count)
        self.surface, maximum = max(
            (self._start(share * trend) for share in (0.0, 0.4, 0.8)), key=lambda pair: pair[1].value
        )
        self.surface, maximum = self._start(maximum.point[-2])
        self.maximum = self._tune(maximum)

    def spare_cutoff(self, e_folds: float) -> None:
        """``e_folds`` is the change in ln(luminosity) for each unit of x."""
        g = slice(F_SIZE, F_SIZE + G_SIZE)
        for penalty in self._penalties:
            if penalty[g, g].any():
                penalty[g, g] = sparing_cutoff(penalty[g, g], e_folds * self.surface.g.step)
        self._roots = roots_of(self._penalties)

    def refit(self, likelihood: Callable[[Array], Derivatives], excess_variance: Callable[[Array], Array]) -> None:
        """Go on from here under another likelihood of the same surface, such as one that allows for noise."""
        self._likelihood = likelihood
        self._excess_variance = excess_variance
        self.maximum = self._tune(self._maximize(self.surface, self.maximum.point, 20))

    def _of_counts(self, surface: Surface, parameters: Array) -> Derivatives:
        log_density, gradient = surface.evaluate(parameters, self._x, self._t)
        expected = self._exposure * np.exp(log_density)
        value = self._count @ log_density - expected.sum()
        return value, gradient @ (self._count - expected), -(gradient * expected) @ gradient.T

    def _excess_of_counts(self, parameters: Array) -> Array:
        gradient = self.surface.evaluate(parameters, self._x, self._t)[1]
        return (gradient * (self._squares - self._count)) @ gradient.T

    def _strong_roots(self) -> Array:
        return np.sqrt(self.strengths)[:, None, None] * self._roots

    def _penalty(self) -> Array:
        return np.tensordot(self.strengths, self._penalties, 1) + self._fixed

    def _maximize(self, surface: Surface, start: Array, steps: int) -> Maximum:
        likelihood = self._likelihood or partial(self._of_counts, surface)
        return maximize(partial(penalised, likelihood, self._penalty()), start, 1.0, 1e-3, steps)

    def _start(self, shear: float) -> tuple[Surface, Maximum]:
        seen, sheared = self._count > 0, self._x - shear * self._t
        surface = Surface(
            Basis(self._t[seen].min(), self._t[seen].max(), F_SIZE),
            Basis(sheared[seen].min(), sheared[seen].max(), G_SIZE),
        )
        start = np.zeros(self._fixed.shape[0])
        start[-2] = shear
        linear, rough = surface.evaluate(start, self._x, self._t)[1][:-2], seen & (self._exposure > 0)
        weighted = linear[:, rough] * self._count[rough]
        normal = weighted @ linear[:, rough].T + 30 * self._penalty()[:-2, :-2]
        start[:-2] = np.linalg.solve(normal, weighted @ np.log(self._count[rough] / self._exposure[rough]))
        start[F_SIZE:-5] += np.log(self._total / (self._exposure @ np.exp(np.minimum(start[:-2] @ linear, 200))))
        return surface, self._maximize(surface, start, 12)

    def _tune(self, maximum: Maximum) -> Maximum:
        for _ in range(MAX_ROUNDS):
            prior = self._penalty()
            factor, freedom = strengthening(self._strong_roots(), prior, maximum.information - prior, maximum.point)
            previous, self.strengths = self.strengths, np.clip(self.strengths * factor.clip(0.2, 5), *STRENGTHS)
            maximum = self._maximize(self.surface, maximum.point, 2)
            if np.abs(np.log(self.strengths / previous)) @ freedom < 0.05:
                break
        maximum = self._maximize(self.surface, maximum.point, 100)
        if not maximum.converged:
            raise ConvergenceError("The smooth fit did not converge. Use page_carrera, or a parametric fit.")
        return maximum

    @cached_property
    def covariance(self) -> Array:
        """The posterior covariance, which allows for the bias of smoothing; under weights, its sandwich form."""
        # A strength often runs to its ceiling, which would deny a bend that the data merely fail to show.
        # The doubt is that of exact measurements, since it would grow without limit as a blur hid the bends.
        if_exact = -self._of_counts(self.surface, self.maximum.point)[2]
        shrunk = shrinkage(self._strong_roots(), self._penalty(), if_exact)
        relative_error = np.sqrt(2 / np.maximum(np.einsum("kij,kji->k", shrunk, shrunk), 1e-30))
        relaxed = np.maximum(self.strengths / (1 + DOUBT * relative_error), STRENGTHS[0])
        covariance = inverse(self.maximum.information + np.tensordot(relaxed - self.strengths, self._penalties, 1))
        response = inverse(self.maximum.information)
        return covariance + response @ self._excess_variance(self.maximum.point) @ response

    @property
    def degrees_of_freedom(self) -> float:
        return float(self._fixed.shape[0] - np.trace(inverse(self.maximum.information) @ self._penalty()))
