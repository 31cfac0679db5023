"""Heckman's selection model on standardised arrays. ``selection`` covers all rows, and ``design`` the selected."""

from typing import NamedTuple

import numpy as np

from . import Array
from .censored_likelihood import probit
from .error_laws import LOG_ROOT_TWO_PI, NORMAL
from .newton import Derivatives, Maximum, inverse, maximize

PROFILE_ROWS = 3000
PROFILE = np.linspace(0, 3.6, 13)
"""The values of atanh(rho) at which to look for maxima."""
SERIES_TERMS = 3


class Problem(NamedTuple):
    selection: Array
    is_selected: Array
    design: Array
    values: Array

    def take(self, rows: Array) -> Problem:
        selected = (np.cumsum(self.is_selected) - 1)[rows[self.is_selected[rows]]]
        return Problem(self.selection[:, rows], self.is_selected[rows], self.design[:, selected], self.values[selected])


def mills_ratio(index: Array) -> Array:
    return np.exp(NORMAL.log_pdf(index) - NORMAL.log_cdf(index))


class TwoStep:
    """Probit, then least squares with the inverse Mills ratio. ``solution`` ends in its coefficient, then sigma."""

    def __init__(self, problem: Problem, first: Maximum) -> None:
        self._problem, self._first = problem, first
        self._index = first.point @ problem.selection[:, problem.is_selected]
        self.mills = mills_ratio(self._index)
        self._matrix, self._shrink = np.vstack((problem.design, self.mills)), self.mills * (self.mills + self._index)
        self._cross = self._matrix @ self._matrix.T
        coefficients = np.linalg.lstsq(self._cross, self._matrix @ problem.values, rcond=1e-15)[0]
        self._residual = problem.values - coefficients @ self._matrix
        self._spread = self._residual**2 + self._shrink * coefficients[-1] ** 2
        self.solution = np.append(coefficients, np.sqrt(self._spread.mean()))

    def null_z(self) -> float:
        """The Mills ratio's t ratio, with the plain errors, which are the right ones if selection has no effect."""
        variance = self._residual @ self._residual / (self._residual.size - self._cross.shape[0])
        return float(self.solution[-2] / np.sqrt(variance * inverse(self._cross)[-1, -1]))

    def covariance(self) -> Array:
        """Heckman's (1979) and Greene's (1981) for the coefficients, joined to the delta method's for sigma."""
        problem, matrix, shrink, (lean, sigma) = self._problem, self._matrix, self._shrink, self.solution[-2:]
        chosen, bread, first_covariance = (
            problem.selection[:, problem.is_selected],
            inverse(self._cross),
            inverse(self._first.information),
        )
        coupling = (matrix * shrink) @ chosen.T
        middle = (
            matrix * (sigma**2 - lean**2 * shrink)
        ) @ matrix.T + lean**2 * coupling @ first_covariance @ coupling.T
        covariance = bread @ middle @ bread
        sign = 2.0 * problem.is_selected - 1
        on_first = first_covariance @ (
            problem.selection * sign * mills_ratio(sign * (self._first.point @ problem.selection))
        )
        on_second = bread @ (lean * coupling @ on_first)
        on_second[:, problem.is_selected] += bread @ (matrix * self._residual)
        bend = self.mills - shrink * (2 * self.mills + self._index)
        on_variance = 2 * lean * shrink.mean() * on_second[-1] + lean**2 * (chosen @ bend / bend.size) @ on_first
        on_variance[problem.is_selected] += (self._spread - sigma**2) / bend.size
        slopes = np.linalg.lstsq(on_second @ on_second.T, on_second @ on_variance / (2 * sigma), rcond=1e-15)[0]
        rest = on_variance / (2 * sigma) - slopes @ on_second
        lift = np.vstack((np.eye(slopes.size), slopes))
        joined = lift @ covariance @ lift.T
        joined[-1, -1] += rest @ rest
        return joined


def series_fit(problem: Problem, first: Maximum) -> tuple[Array, float]:
    """Least squares with powers of the selection probability (Newey 2009), and the score statistic of those powers."""
    probability = np.exp(NORMAL.log_cdf(first.point @ problem.selection[:, problem.is_selected]))
    powers = np.vander((probability - probability.mean()) / probability.std(), SERIES_TERMS + 1).T[:-1]
    matrix = np.vstack((problem.design, powers - powers.mean(axis=1, keepdims=True)))
    solution = np.linalg.pinv(matrix @ matrix.T, hermitian=True) @ (matrix @ problem.values)
    # The variance is taken under the null, since a Wald test rejects too often where the powers have leverage.
    rest, design = np.vstack((powers, problem.values)), problem.design
    rest -= np.linalg.lstsq(design @ design.T, design @ rest.T)[0].T @ design
    scores = rest[:-1] * rest[-1]
    total = scores.sum(axis=1)
    return solution[:-SERIES_TERMS], float(total @ np.linalg.lstsq(scores @ scores.T, total)[0])


class Likelihood:
    """The parameters are the selection coefficients, b / sigma, 1 / sigma, and atanh(rho); concave at fixed rho."""

    def __init__(self, problem: Problem) -> None:
        self._chosen, self._passed = (
            problem.selection.compress(rows, axis=1) for rows in (problem.is_selected, ~problem.is_selected)
        )
        self._both = np.vstack((self._chosen, -problem.design, problem.values))
        self._split, self.total = problem.selection.shape[0], problem.is_selected.size
        self._cross = self._both[self._split :] @ self._both[self._split :].T

    def __call__(self, parameters: Array) -> Derivatives:
        split, count, precision = self._split, self._both.shape[1], parameters[-2]
        gamma, line, cosh, sinh = (
            parameters[:split],
            parameters[split:-1],
            np.cosh(parameters[-1]),
            np.sinh(parameters[-1]),
        )
        index, residual = gamma @ self._chosen, line @ self._both[split:]
        argument, turn = cosh * index + sinh * residual, sinh * index + cosh * residual
        seen, unseen = NORMAL.below(argument), NORMAL.below(-gamma @ self._passed)
        factor, swapped = (
            np.where(np.arange(parameters.size - 1) < split, *pair) for pair in ((cosh, sinh), (sinh, cosh))
        )
        pull, stiff = self._both @ -seen.m, self._both * seen.mm
        gradient, hessian = np.append(factor * pull, -seen.m @ turn), np.empty((parameters.size, parameters.size))
        hessian[:-1, :-1] = np.outer(factor, factor) * (stiff @ self._both.T)
        hessian[-1, :-1] = hessian[:-1, -1] = factor * (stiff @ turn) + swapped * pull
        hessian[-1, -1] = seen.mm @ turn**2 - seen.m @ argument
        gradient[:split] += self._passed @ unseen.m
        hessian[:split, :split] += (self._passed * unseen.mm) @ self._passed.T
        gradient[split:-1] -= self._cross @ line
        hessian[split:-1, split:-1] -= self._cross
        gradient[-2] += count / precision
        hessian[-2, -2] -= count / precision**2
        value = (
            seen.value.sum()
            + unseen.value.sum()
            - residual @ residual / 2
            + count * (np.log(precision) - LOG_ROOT_TWO_PI)
        )
        return float(value), gradient, hessian

    def at_fixed_rho(self, start: Array, angle: float) -> Maximum:
        def restricted(others: Array) -> Derivatives:
            value, gradient, hessian = self(np.append(others, angle))
            return value, gradient[:-1], hessian[:-1, :-1]

        return maximize(restricted, start, self.total, 1e-7, 30)


def likelihood_maxima(problem: Problem, first: Maximum) -> tuple[list[Maximum], float, bool]:
    """Every interior maximum from the highest down, the value at rho = 0, and whether |rho| = 1 is higher still."""
    line = np.linalg.lstsq(problem.design @ problem.design.T, problem.design @ problem.values)[0]
    start = np.concatenate((first.point, np.append(line, 1.0) / np.std(problem.values - line @ problem.design)))
    likelihood = pilot = Likelihood(problem)
    if (stride := problem.is_selected.size // PROFILE_ROWS) > 1:
        part = problem.take(np.arange(0, problem.is_selected.size, stride | 1))
        if (
            probit(part.selection, part.is_selected, start=first.point).converged
            and np.linalg.matrix_rank(part.design) == line.size
        ):
            pilot = Likelihood(part)
    profile = {}
    for sign in (-1, 1):
        point = start
        for angle in sign * PROFILE:
            profile[angle] = found = pilot.at_fixed_rho(point, angle)
            point = found.point
    angles = sorted(profile)
    # The profile's slope finds a shallow maximum that its heights on this grid would step over.
    rising = np.array([True, *(pilot(np.append(profile[angle].point, angle))[1][-1] > 0 for angle in angles), False])
    maxima: list[Maximum] = []
    at_edge = -np.inf
    for after in np.flatnonzero(rising[:-1] & ~rising[1:]).tolist():
        angle = max(angles[max(after - 1, 0) : after + 1], key=lambda each: profile[each].value)
        found = maximize(likelihood, np.append(profile[angle].point, angle), likelihood.total, steps=30)
        if not found.converged or abs(found.point[-1]) > 2 * PROFILE[-1]:
            at_edge = max(at_edge, found.value)
        elif all(abs(found.point[-1] - other.point[-1]) > 1e-3 for other in maxima):
            maxima.append(found)
    maxima.sort(key=lambda found: -found.value)
    return maxima, likelihood(np.append(start, 0.0))[0], bool(maxima) and at_edge > maxima[0].value
