"""Draws from a likelihood times priors, with emcee."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._kernels import Array
from .._kernels.student_proposals import log_proposal, stretches
from ..errors import InputError, require_choice
from .likelihood import Adjusted, Likelihood
from .optimize import PROBE, rough_errors
from .parameters import Parameters
from .sampling import Sampler
from .uncertainty import Draws, Uncertainty

ENSEMBLES = 2
FEWEST_WALKERS = 8
WARM_UP = (40, 40, 60)
ROUND = 200
MAX_R_HAT, MIN_EFFECTIVE = 1.02, 1000
"""The walkers are many and short, so R-hat is allowed a little more than the usual 1.01."""
NARROWEST_PRIOR = 1e-5
"""In errors of its parameter. The covariance under a narrower one is lost in rounding."""
NOTHING_ALLOWED = "The priors allow next to nothing that the data do. Check their units."


class Priors:
    """The users' distributions of some parameters, as a density of the point."""

    def __init__(self, parameters: Parameters, priors: Mapping[str, Any] | None) -> None:
        if priors is not None and not isinstance(priors, Mapping):
            raise InputError('priors must be a dict, such as {"alpha": scipy.stats.norm(-1, 0.2)}.')
        self.parameters = parameters
        self.given = dict(priors or {})
        for name, prior in self.given.items():
            require_choice("priors", name, parameters.names)
            if not hasattr(prior, "logpdf") or not hasattr(prior, "dist"):
                raise InputError(
                    f"The prior of {name!r} must be a frozen distribution, such as scipy.stats.norm(0, 1)."
                )
            if np.ndim(prior.median()) or np.isnan(prior.median()):
                raise InputError(f"The prior of {name!r} must be one distribution, with a positive scale.")

    def __call__(self, points: Array) -> Array:
        """The log density at each row of ``points``."""
        low, high = self.parameters.domain
        total = np.where(((points >= low) & (points <= high)).all(axis=-1), 0.0, -np.inf)
        with np.errstate(all="ignore"):
            for each, coordinate in zip(self.parameters, self.parameters.coordinates(points), strict=True):
                if each.name in self.given:
                    total = total + self.given[each.name].logpdf(each.value(coordinate))
                if each.name in self.given or each.is_scatter or each.is_correlation:
                    total = total + np.log(each.slope(coordinate))
        return np.where(np.isnan(total), -np.inf, total)

    def narrowed(self, point: Array, covariance: Array) -> tuple[Array, Array]:
        """A normal approximation, times that of each prior: where to start a chain, and how far to step."""
        for name, prior in self.given.items():
            direction = self.parameters.directions[self.parameters.names.index(name)]
            lower, middle, upper = self.parameters[name].coordinate(prior.ppf([0.16, 0.5, 0.84]))
            if np.isfinite(upper - lower):
                of_data, of_prior = direction @ covariance @ direction, (upper - lower) ** 2 / 4
                if of_prior < NARROWEST_PRIOR**2 * of_data:
                    raise InputError(
                        f"The prior of {name!r} is too narrow to sample. To hold it fixed, a hundredth of its error "
                        "is narrow enough."
                    )
                gain = covariance @ direction / (of_data + of_prior)
                point = point + gain * (middle - direction @ point)
                covariance = covariance - np.outer(gain, direction @ covariance)
        return point, covariance

    def moved_into(self, points: Array, rng: np.random.Generator) -> Array:
        """The points, moved the least way that gives each parameter with a prior a draw from it."""
        if not self.given:
            return points
        rows = [self.parameters.names.index(name) for name in self.given]
        draws = {name: prior.rvs(len(points), random_state=rng) for name, prior in self.given.items()}
        targets = np.array([self.parameters[name].coordinate(values) for name, values in draws.items()])
        with np.errstate(invalid="ignore"):
            shifts = targets - self.parameters.coordinates(points)[rows]
            return points + (np.linalg.pinv(self.parameters.directions[rows]) @ shifts).T


class _Walkers(NamedTuple):
    points: Array
    centre: Array
    spread: Array
    """With ``centre``, the shape from which fresh points are proposed."""


@dataclass(frozen=True)
class _Ensemble:
    """Steps of differential evolution (ter Braak 2006), and fresh points, which suit a near-normal posterior."""

    likelihood: Likelihood
    priors: Priors
    point: Array
    covariance: Array

    def _log_posterior(self, points: Array) -> Array:
        total = self.priors(points)
        for row in np.flatnonzero(total > -np.inf):
            total[row] += self.likelihood(points[row])
        return total

    def _start(self, rng: np.random.Generator) -> _Walkers:
        count = max(2 * self.point.size + 2, FEWEST_WALKERS)
        errors = rough_errors(self.covariance)
        size = np.sqrt(np.where(np.diag(self.covariance) > 0, np.diag(self.covariance), np.inf))
        correlation = self.covariance / np.outer(size, size)
        np.fill_diagonal(correlation, 1 + 1e-9)
        spread = correlation * np.outer(errors, errors)
        points = self.point + rng.standard_normal((20 * count, errors.size)) @ np.linalg.cholesky(spread).T
        points[::2] = self.priors.moved_into(points[::2], rng)  # since the priors may exclude the maximum
        heights = self._log_posterior(points)
        if np.isfinite(heights).sum() < count:
            raise InputError(NOTHING_ALLOWED)
        return _Walkers(points[np.argsort(-heights)[:count]], self.point, spread)

    def _walk(self, walkers: _Walkers, steps: int, rng: np.random.Generator) -> tuple[_Walkers, Array]:
        import emcee

        root = np.linalg.cholesky(walkers.spread)
        count, size = walkers.points.shape
        log_density = partial(log_proposal, centre=walkers.centre, root=root)

        def fresh(points: Array, _: Any) -> tuple[Array, Array]:
            proposed = walkers.centre + stretches(count, rng) * rng.standard_normal(points.shape) @ root.T
            return proposed, log_density(points) - log_density(proposed)

        moves = [(emcee.moves.DEMove(sigma=1e-3), 0.4), (emcee.moves.MHMove(fresh), 0.6)]
        sampler = emcee.EnsembleSampler(count, size, self._log_posterior, moves=moves, vectorize=True)
        seed = np.random.RandomState(rng.integers(2**32)).get_state()
        state = sampler.run_mcmc(emcee.State(walkers.points, random_state=seed), steps, skip_initial_state_check=True)
        return walkers._replace(points=state.coords), sampler.get_chain().swapaxes(0, 1)

    def __call__(self, walkers: _Walkers | None, steps: int, rng: np.random.Generator) -> tuple[_Walkers, Array]:
        if walkers is None:
            walkers = self._start(rng)
            for length in WARM_UP:
                walkers, draws = self._walk(walkers, length, rng)
                later = draws[:, length // 3 :].reshape(-1, self.point.size)
                spread = np.atleast_2d(np.cov(later.T)) + 1e-6 * walkers.spread
                walkers = _Walkers(walkers.points, later.mean(axis=0), spread)
        return self._walk(walkers, steps, rng)


def _with_curvature(likelihood: Likelihood, uncertainty: Uncertainty) -> Likelihood:
    """The likelihood, stretched so that its curvature gives the fit's covariance."""
    from scipy.linalg import eigh

    point = uncertainty.point
    is_free = np.diag(uncertainty.covariance) > 0
    errors = np.sqrt(np.diag(uncertainty.covariance)[is_free])
    basis = np.eye(point.size)[:, is_free] * errors
    information = -likelihood.derivatives(point, basis, np.full(errors.size, PROBE))[2]
    correlation = uncertainty.covariance[np.ix_(is_free, is_free)] / np.outer(errors, errors)
    # Along each of the axes that the two matrices share, one factor takes the one width to the other.
    ratios, axes = eigh(information, np.linalg.inv(correlation))
    inner = (axes / np.sqrt(np.abs(ratios))) @ np.linalg.inv(axes)
    stretch = np.eye(point.size)
    stretch[np.ix_(is_free, is_free)] = inner * errors[:, None] / errors
    return Adjusted(likelihood.parameters, likelihood, point, stretch)


def draw(likelihood: Likelihood, at_maximum: Uncertainty, priors: Priors, **running: Any) -> Draws:
    """``running`` is the rest of what `Sampler.run` takes."""
    if not at_maximum.is_curvature:
        likelihood = _with_curvature(likelihood, at_maximum)
    ensemble = _Ensemble(likelihood, priors, at_maximum.point, at_maximum.covariance)
    names = likelihood.parameters.names
    names = names + [f"coordinate {index}" for index in range(len(names), at_maximum.point.size)]
    chains = Sampler(ensemble, names, ROUND, MAX_R_HAT, MIN_EFFECTIVE).run(ENSEMBLES, **running)
    return Draws(chains.draws, chains.convergence, at_maximum)
