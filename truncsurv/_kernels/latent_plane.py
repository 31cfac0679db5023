"""A sampler for Kelly's (2007) line or plane, with correlated errors and limits in any variable.

Each object is (x..., y), and is the last axis of every array. Its true x is normal within one component of a mixture.
A plane is the intercept, the slopes and sigma.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from . import Array
from .covariate_mixture import CovariateMixture
from .student_proposals import log_proposal, stretches

DRAWS_PER_SWEEP = 12
"""Planes are proposed in one batch, and about this many cost as much as the rest of a sweep."""
WARM_UP = 5, 5, 10, 20, 40, 80
"""The sweeps in each stage, for each parameter."""
SETTLED = 0.45
"""Proposals that were fitted to one stage are accepted this often in the next only once the chain stops drifting."""


@dataclass(frozen=True)
class Cloud:
    """Standardised objects, with the limits in y last. ``side`` is -1 on an upper limit and +1 on a lower one."""

    listed: Array
    side: Array
    noise: Array
    """Each object's covariance of errors."""
    log_prior: Callable[[Array], Array] | None = None
    """Of rows of coefficients and the log of the variance, relative to a prior flat in them and the variance."""

    @cached_property
    def detected(self) -> int:
        return int(np.count_nonzero(self.side[-1] == 0))

    @cached_property
    def limits_in_x(self) -> list[tuple[int, Array]]:
        return [(column, np.flatnonzero(side)) for column, side in enumerate(self.side[:-1]) if side.any()]

    @cached_property
    def has_exact_x(self) -> bool:
        return not (self.limits_in_x or self.noise[:-1].any())

    @cached_property
    def noise_roots(self) -> Array:
        variances, directions = np.linalg.eigh(self.noise.T)
        return np.ascontiguousarray(np.moveaxis(directions * np.sqrt(variances.clip(0))[:, None, :], 0, -1))

    def prior_at(self, planes: Array) -> Array:
        return np.zeros(len(planes)) if self.log_prior is None else self.log_prior(with_log_variance(planes))


def with_log_variance(planes: Array) -> Array:
    return np.column_stack((planes[:, :-1], 2 * np.log(planes[:, -1])))


@dataclass(frozen=True)
class State:
    x: Array
    """As listed, with a draw in place of each limit."""
    mixture: CovariateMixture
    plane: Array
    centre: Array
    root: Array
    """With ``centre``, the shape of the proposals: a square root of their covariance."""
    truth: Array | None = None

    @classmethod
    def scattered(cls, cloud: Cloud, kind: type[CovariateMixture], components: int, rng: np.random.Generator) -> State:
        """Far wider than the posterior, so that chains which agree have forgotten where they began."""
        x, y = cloud.listed[:-1], cloud.listed[-1]
        plane = np.hstack((0.0, np.linalg.lstsq(x.T, y)[0], 0.0)) + 0.5 * rng.standard_normal(len(x) + 2)
        plane[-1] = np.exp(plane[-1] / 2)
        return cls(x, kind.scattered(x, components, rng), plane, plane, np.eye(plane.size) / np.sqrt(y.size))


def _inverse(matrices: Array) -> Array:
    """Gauss-Jordan, which for many small matrices is far faster than a call to LAPACK for each."""
    swept = matrices.copy()
    for index in range(len(swept)):
        pivot = 1 / swept[index, index]
        column, row = swept[:, index].copy(), swept[index] * pivot
        swept -= column[:, None] * row
        swept[index], swept[:, index], swept[index, index] = row, -column * pivot, pivot
    return swept


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("ijn,jn->in", matrices, vectors)


def _of_objects(by_component: Array, labels: Array) -> Array:
    return by_component.T.take(labels, axis=-1)


def _beyond(limit: Array, side: Array, mean: Array, variance: Array, rng: np.random.Generator) -> Array:
    """Normal draws on one side of their limits, however far into the tail that is."""
    sigma = side * np.sqrt(variance)
    return mean - sigma * ndtri_exp(log_ndtr((mean - limit) / sigma) - rng.standard_exponential(limit.size))


class _GivenX(NamedTuple):
    """Each object, given its measured x and its component."""

    gain: Array
    """From x less its component's mean, to the errors that are expected."""
    corrected: Array
    """1, x and y, less those errors."""
    error_covariance: Array

    @classmethod
    def of(cls, cloud: Cloud, state: State) -> _GivenX:
        mixture, noise = state.mixture, cloud.noise
        precision = _inverse(_of_objects(mixture.spreads, mixture.labels) + noise[:-1, :-1])
        gain = np.einsum("ijn,jkn->ikn", noise[:, :-1], precision)
        corrected = np.concatenate((np.ones_like(cloud.listed[:1]), state.x, cloud.listed[-1:]))
        corrected[1:] -= _times(gain, state.x - _of_objects(mixture.means, mixture.labels))
        return cls(gain, corrected, noise - np.einsum("ijn,jkn->ikn", gain, noise[:-1]))

    def misses(self, planes: Array, rows: slice = slice(None)) -> tuple[Array, Array]:
        """How far each plane lies above each listed y, and the variance of that."""
        across = planes.copy()
        across[:, -1] = -1.0
        pairs = (across[:, 1:, None] * across[:, None, 1:]).reshape(len(planes), -1)
        variance = pairs @ self.error_covariance.reshape(pairs.shape[1], -1)[:, rows]
        variance += planes[:, -1:] ** 2
        return across @ self.corrected[:, rows], variance


def _log_posterior(cloud: Cloud, given: _GivenX, planes: Array) -> Array:
    """With the true values and the limits in y integrated out. It is NaN where sigma is negative."""
    pull, variance = given.misses(planes)
    pull /= np.sqrt(variance)
    seen, limits = pull[:, : cloud.detected], cloud.side[-1, cloud.detected :] * pull[:, cloud.detected :]
    misfit = np.einsum("mn,mn->m", seen, seen) + np.log(variance[:, : cloud.detected]).sum(axis=1)
    return np.log(planes[:, -1]) + cloud.prior_at(planes) - misfit / 2 + log_ndtr(limits).sum(axis=1)


def _proposals(state: State, rng: np.random.Generator) -> Array:
    """The current plane, one step from it, and then the fresh ones."""
    size = state.plane.size
    noise = rng.standard_normal((DRAWS_PER_SWEEP + 1, size))
    steps = (noise * stretches(len(noise), rng)) @ state.root.T
    # The best size of a random walk's steps (Gelman, Roberts and Gilks 1996), for the variance of these tails.
    nearby = state.plane + steps[0] * 2 / size**0.5
    return np.concatenate(([state.plane, nearby], state.centre + steps[1:]))


def _metropolis(cloud: Cloud, state: State, given: _GivenX, rng: np.random.Generator) -> Array:
    """The plane after each move. Gibbs steps alone crawl where errors or limits hide the scatter.

    A step from the current plane reaches any long tail, and fresh proposals cross a normal posterior in one move.
    """
    planes = _proposals(state, rng)
    log_posterior = _log_posterior(cloud, given, planes)
    log_weight = (log_posterior - log_proposal(planes, state.centre, state.root)).tolist()
    allowed_fall = rng.standard_exponential(len(planes)).tolist()
    current = int(log_posterior[1] + allowed_fall[1] > log_posterior[0])
    visited = []
    for trial in range(2, len(planes)):
        if log_weight[trial] + allowed_fall[trial] > log_weight[current]:
            current = trial
        visited.append(current)
    return planes[visited]


def _measured(cloud: Cloud, state: State, given: _GivenX, rng: np.random.Generator) -> Array:
    """The listed values with a draw in place of each limit. The true values stay integrated out, which mixes faster."""
    measured, rows = np.concatenate((state.x, cloud.listed[-1:])), slice(cloud.detected, None)
    (miss,), (variance,) = given.misses(state.plane[None], rows)
    measured[-1, rows] += _beyond(0 * miss, cloud.side[-1, rows], miss, variance, rng)
    if not cloud.limits_in_x:
        return measured
    lift = np.vstack((np.eye(len(state.x)), state.plane[1:-1]))
    means, spreads = state.mixture.means @ lift.T, lift @ state.mixture.spreads @ lift.T
    means[:, -1] += state.plane[0]
    spreads[:, -1, -1] += state.plane[-1] ** 2
    for column, limits in cloud.limits_in_x:
        labels = state.mixture.labels[limits]
        precision = _inverse(_of_objects(spreads, labels) + cloud.noise[..., limits])[column]
        pull = np.sum(precision * (measured[:, limits] - _of_objects(means, labels)), axis=0)
        centre = measured[column, limits] - pull / precision[column]
        limit, side = cloud.listed[column, limits], cloud.side[column, limits]
        measured[column, limits] = _beyond(limit, side, centre, 1 / precision[column], rng)
    return measured


def _truth(cloud: Cloud, state: State, given: _GivenX, measured: Array, rng: np.random.Generator) -> Array:
    """Errors drawn from their prior, and moved by what a mock object with those errors misses: in x, then in y."""
    mixture = state.mixture
    width, size = measured.shape
    noise = rng.standard_normal((2 * width, size))
    errors = _times(cloud.noise_roots, noise[:width])

    roots = _of_objects(np.linalg.cholesky(mixture.spreads).swapaxes(1, 2), mixture.labels)
    mock_x = _of_objects(mixture.means, mixture.labels) + _times(roots, noise[width:-1]) + errors[:-1]
    errors += _times(given.gain, measured[:-1] - mock_x)

    intercept, sigma = state.plane[0], state.plane[-1]
    across = np.append(state.plane[1:-1], -1.0)
    miss = intercept + across @ (measured - errors) + sigma * noise[-1]
    covariance_with_miss = (across @ given.error_covariance.reshape(width, -1)).reshape(width, size)
    variance_of_miss = across @ covariance_with_miss + sigma**2
    return measured - errors - covariance_with_miss * (miss / variance_of_miss)


def _gibbs_plane(cloud: Cloud, plane: Array, truth: Array, rng: np.random.Generator) -> Array:
    """A draw given the true values under flat priors, which any other prior may then reject."""
    design, y = np.concatenate((np.ones_like(truth[:1]), truth[:-1])), truth[-1]
    whitening = np.linalg.inv(np.linalg.cholesky(design @ design.T))
    best = whitening @ (design @ y) @ whitening
    residuals = y - best @ design
    sigma = np.sqrt(residuals @ residuals / rng.chisquare(y.size - best.size - 2))
    trial = np.append(best + sigma * rng.standard_normal(best.size) @ whitening, sigma)
    before, after = cloud.prior_at(np.array([plane, trial]))
    return trial if after + rng.exponential() > before else plane


def advance(cloud: Cloud, state: State, sweeps: int, rng: np.random.Generator) -> tuple[State, Array]:
    """The new state, and the planes that it visited."""
    draws = []
    for _ in range(sweeps):
        given = _GivenX.of(cloud, state)
        draws.append(_metropolis(cloud, state, given, rng))
        state = replace(state, plane=draws[-1][-1])
        measured = _measured(cloud, state, given, rng)
        truth = _truth(cloud, state, given, measured, rng)
        mixture = state.mixture if cloud.has_exact_x else state.mixture.given(truth[:-1], rng)
        plane = _gibbs_plane(cloud, state.plane, truth, rng)
        state = State(measured[:-1], mixture, plane, state.centre, state.root, truth)
    return state, np.concatenate(draws)


def warmed_up(cloud: Cloud, state: State, rng: np.random.Generator) -> State:
    """With proposals shaped like the posterior. They are fixed from here on."""
    for stage, length in enumerate(WARM_UP):
        state, draws = advance(cloud, state, length * state.plane.size, rng)
        later = draws if stage else draws[len(draws) // 3 :]
        # The share of the old shape keeps the new one from being singular where a chain has hardly moved.
        spread = np.cov(later.T) + 1e-6 * state.root @ state.root.T
        state = replace(state, centre=later.mean(axis=0), root=np.linalg.cholesky(spread))
        has_moved = np.diff(draws[:, 0].reshape(-1, DRAWS_PER_SWEEP)) != 0
        if stage and has_moved.mean() > SETTLED:
            break
    return state
