"""Kelly's (2007) Gibbs sampler for several covariates, with correlated errors and limits in any variable.

Each row is (x..., y). Its true value is normal within one component of a mixture, and its error is added to that.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from . import Array

MOVES = 4
PRIOR_SPREAD, PRIOR_ROWS = 0.3, 0.1
"""A component's expected share of the covariates' variance, and the rows' worth of pull on its mean."""


@dataclass(frozen=True)
class Cloud:
    listed: Array
    side: Array
    noise: Array
    """Each row's covariance of errors."""
    log_prior: Callable[[Array], float] | None = None
    """Of the plane's coefficients and the log of its variance, relative to a prior flat in them and the variance."""

    def prior_at(self, plane: Array, variance: float) -> float:
        return 0.0 if self.log_prior is None else self.log_prior(np.append(plane, np.log(variance)))


@dataclass(frozen=True)
class State:
    measured: Array
    """The listed values, with a draw in place of each limit."""
    component: Array
    shares: Array
    means: Array
    spreads: Array
    plane: Array
    variance: float
    proposal: Array | None = None
    """The root of the covariance of Metropolis steps in the plane and its variance."""
    truth: Array | None = None

    def stepping_by(self, covariance: Array) -> "State":
        # The best size of a random walk's steps (Gelman, Roberts and Gilks 1996).
        return replace(self, proposal=np.linalg.cholesky(covariance) * 2.4 / np.sqrt(len(covariance)))

    def tuned(self, draws: Array) -> "State":
        return self.stepping_by(np.cov(np.column_stack((draws[:, :-1], np.exp(draws[:, -1]))).T))

    def moments(self) -> tuple[Array, Array]:
        """The mean and covariance of a true (x..., y) in each component."""
        lift = np.vstack((np.eye(self.plane.size - 1), self.plane[1:]))
        means, spreads = self.means @ lift.T, lift @ self.spreads @ lift.T
        means[:, -1] += self.plane[0]
        spreads[:, -1, -1] += self.variance
        return means, spreads

    @classmethod
    def scattered(cls, cloud: Cloud, components: int, rng: np.random.Generator) -> "State":
        size, width = cloud.listed.shape
        empty = np.zeros(0)
        state = cls(cloud.listed, rng.integers(0, components, (size,)), np.ones(components), empty, empty, empty, 1.0)
        return _given_truth(cloud, state, cloud.listed + 0.3 * rng.standard_normal((size, width)), rng)


def _given_truth(cloud: Cloud, state: State, truth: Array, rng: np.random.Generator) -> State:
    """The plane and its scatter under flat priors, and the mixture under conjugate ones."""
    x, y = truth[:, :-1], truth[:, -1]
    design = np.column_stack((np.ones(y.size), x))
    inverse = np.linalg.inv(design.T @ design)
    best = inverse @ (design.T @ y)
    variance = np.sum((y - design @ best) ** 2) / rng.chisquare(y.size - best.size - 2)
    plane = best + np.linalg.cholesky(variance * inverse) @ rng.standard_normal(best.size)
    if cloud.log_prior is not None and state.proposal is not None:
        gain = cloud.prior_at(plane, variance) - cloud.prior_at(state.plane, state.variance)
        if not gain > -rng.exponential():
            plane = state.plane
            variance = state.variance

    count = x.shape[1]
    is_member = state.component == np.arange(state.shares.size)[:, None]
    members, sums = is_member.sum(axis=1), is_member @ x
    centres = sums / (members + PRIOR_ROWS)[:, None]
    squares = (is_member[:, None, :] * x.T) @ x - sums[:, :, None] * centres[:, None, :]
    squares += PRIOR_SPREAD * cloud.listed[:, :-1].T @ cloud.listed[:, :-1] / y.size
    # Bartlett's factor of a Wishart draw, for the inverse of each spread.
    bartlett = np.tril(rng.standard_normal(squares.shape), -1)
    bartlett[:, range(count), range(count)] = np.sqrt(rng.chisquare(members[:, None] + count + 2 - np.arange(count)))
    roots = np.linalg.cholesky(squares) @ np.linalg.inv(bartlett).swapaxes(1, 2)
    offsets = np.einsum("kij,kj->ki", roots, rng.standard_normal(centres.shape))
    return replace(
        state,
        shares=rng.dirichlet(members + 1.0),
        means=centres + offsets / np.sqrt(members + PRIOR_ROWS)[:, None],
        spreads=roots @ roots.swapaxes(1, 2),
        plane=plane,
        variance=variance,
        truth=truth,
    )


def _metropolis(cloud: Cloud, state: State, rng: np.random.Generator) -> State:
    """Moves of the plane with the true values integrated out. Gibbs steps alone crawl where errors outweigh scatter."""

    def misfit(trial: State) -> float:
        means, spreads = trial.moments()
        roots = np.linalg.cholesky(spreads[trial.component] + cloud.noise)
        pulls = trial.measured - means[trial.component]
        for column in range(pulls.shape[1]):
            pulls[:, column] -= np.sum(roots[:, column, :column] * pulls[:, :column], axis=1)
            pulls[:, column] /= roots[:, column, column]
        log_widths = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum()
        return np.sum(pulls**2) / 2 + log_widths - cloud.prior_at(trial.plane, trial.variance)

    if state.proposal is None:
        return state
    current = misfit(state)
    for step in rng.standard_normal((MOVES, len(state.proposal))) @ state.proposal.T:
        trial = replace(state, plane=state.plane + step[:-1], variance=state.variance + step[-1])
        if trial.variance > 0 and (proposed := misfit(trial)) < current + rng.exponential():
            state, current = trial, proposed
    return state


def _step(cloud: Cloud, state: State, noise_roots: Array, rng: np.random.Generator) -> State:
    size, width = cloud.listed.shape
    rows = np.arange(size)
    state = _metropolis(cloud, state, rng)
    means, spreads = state.moments()
    precisions = np.linalg.inv(spreads[:, None] + cloud.noise)

    # Limits and components are drawn with the true values integrated out, which mixes much faster.
    measured = state.measured.copy()
    for column in range(width):
        limits = np.flatnonzero(cloud.side[:, column])
        component, side = state.component[limits], cloud.side[limits, column]
        precision = precisions[component, limits, column]
        sigma = precision[:, column] ** -0.5
        centre = measured[limits, column] - sigma**2 * np.sum(precision * (measured[limits] - means[component]), axis=1)
        log_tail = log_ndtr(-side * (cloud.listed[limits, column] - centre) / sigma)
        measured[limits, column] = centre - side * sigma * ndtri_exp(log_tail - rng.exponential(size=limits.size))
    offsets = measured - means[:, None]
    misfit = np.einsum("kni,knij,knj->kn", offsets, precisions, offsets) - np.linalg.slogdet(precisions)[1]
    component = np.argmax(np.log(state.shares)[:, None] - misfit / 2 + rng.gumbel(size=misfit.shape), axis=0)

    # A draw from the prior, moved by what its own mock measurement misses. That holds for errors of zero too.
    first, second = rng.standard_normal((2, size, width, 1))
    prior = means[component][..., None] + np.linalg.cholesky(spreads)[component] @ first
    missed = measured[..., None] - prior - noise_roots @ second
    truth = prior + spreads[component] @ (precisions[component, rows] @ missed)
    return _given_truth(cloud, replace(state, measured=measured, component=component), truth[..., 0], rng)


def advance(cloud: Cloud, state: State, steps: int, rng: np.random.Generator) -> tuple[State, Array]:
    """The new state, and a row for each step: the plane's coefficients and the log of its variance."""
    variances, directions = np.linalg.eigh(cloud.noise)
    noise_roots = directions * np.sqrt(variances.clip(0))[:, None, :]
    draws = np.empty((steps, state.plane.size + 1))
    for index in range(steps):
        state = _step(cloud, state, noise_roots, rng)
        draws[index] = *state.plane, np.log(state.variance)
    return state, draws
