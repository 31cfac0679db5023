"""A sampler for Kelly's (2007) line: true x from a normal mixture, errors on both axes, and limits in y."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from . import Array

IS_FRESH = (True, False, True)
"""Fresh proposals cross a normal posterior in one move; a step from the current line reaches any long tail."""
NEARLY_NORMAL = 100
"""With fewer rows the tails are long, and steps alone explore them better."""


@dataclass(frozen=True)
class Points:
    """Standardised data. ``side`` is -1 on an upper limit and +1 on a lower one."""

    x: Array
    x_variance: Array
    y: Array
    y_variance: Array
    side: Array


@dataclass(frozen=True)
class State:
    line: Array
    """The intercept, the slope, and the logarithm of the intrinsic variance."""
    labels: Array
    means: Array
    variances: Array
    hyper: Array
    """The mean and the variance of the components' means, and the scale of all the variances."""
    proposal: Array
    """The Cholesky factor of the line's Metropolis steps."""
    truth: Array | None = None
    """The latest draw of each row's true x and y."""
    centre: Array | None = None
    """Once it is known, most proposals are fresh draws about it."""

    @classmethod
    def scattered(cls, points: Points, components: int, rng: np.random.Generator) -> "State":
        line = np.array([0.0, np.mean(points.x * points.y), 0.0]) + 0.5 * rng.standard_normal(3)
        means = rng.standard_normal(components)
        labels = np.argmin(np.abs(points.x[:, None] - means), axis=1)
        return cls(
            line, labels, means, np.ones(components), np.array([0.0, 1.0, 1.0]), np.eye(3) / np.sqrt(points.x.size)
        )

    def tuned(self, draws: Array) -> "State":
        """With Metropolis steps shaped like the later half of its draws."""
        later = draws[draws.shape[0] // 2 :]
        spread = np.cov(later.T)
        factor = np.linalg.cholesky(spread + 1e-6 * np.diag(np.diag(spread)) + 1e-24 * np.eye(3))
        return replace(self, proposal=1.2 * factor, centre=later.mean(axis=0))


def _draw_mixture(state: State, true_x: Array, rng: np.random.Generator) -> State:
    count, (centre, spread, scale) = state.means.size, state.hyper
    shares = rng.standard_gamma(np.bincount(state.labels, minlength=count) + 1.0)
    log_odds = np.log(shares / np.sqrt(state.variances))[:, None] - (true_x - state.means[:, None]) ** 2 / (
        2 * state.variances[:, None]
    )
    odds = np.exp(log_odds - log_odds.max(axis=0))
    for index in range(1, count):  # several times faster than cumsum along a short axis
        odds[index] += odds[index - 1]
    labels = (odds[:-1] < rng.random(true_x.size) * odds[-1]).sum(axis=0)
    sizes = np.bincount(labels, minlength=count)
    precision = 1 / spread + sizes / state.variances
    means = (centre / spread + np.bincount(labels, true_x, count) / state.variances) / precision
    means += rng.standard_normal(count) / np.sqrt(precision)
    variances = (scale + np.bincount(labels, (true_x - means[labels]) ** 2, count)) / rng.chisquare(sizes + 1)
    centre = rng.normal(means.mean(), np.sqrt(spread / count))
    spread = (scale + np.sum((means - centre) ** 2)) / rng.chisquare(count + 1)
    scale = rng.gamma((count + 3) / 2, 2 / (1 / spread + np.sum(1 / variances)))
    return replace(
        state,
        labels=labels,
        means=means,
        variances=np.maximum(variances, 1e-12),
        hyper=np.array([centre, spread, scale]),
    )


def advance(points: Points, state: State, steps: int, rng: np.random.Generator) -> tuple[State, Array]:
    """Take steps, and return the new state and the line after each.

    Gibbs steps alone crawl when errors or limits hide the scatter. So each step first moves the line by Metropolis
    with the true values integrated out, then draws those values, and then takes the Gibbs step too.
    """
    size, limits, seen = points.x.size, np.flatnonzero(points.side), np.flatnonzero(points.side == 0)
    side, has_x_errors = points.side[limits], bool(points.x_variance.any())
    x_mean, x_spread, draws = points.x, points.x_variance, np.empty((steps, 3))
    whitening = np.linalg.inv(state.proposal)

    def predicted(line: Array) -> tuple[Array, Array]:
        return line[0] + line[1] * x_mean, np.exp(line[2]) + points.y_variance + line[1] ** 2 * x_spread

    def log_posterior(line: Array) -> float:
        mean, variance = predicted(line)
        pull = (mean - points.y) / np.sqrt(variance)
        return (
            line[2] - (pull[seen] @ pull[seen] + np.log(variance[seen]).sum()) / 2 + log_ndtr(side * pull[limits]).sum()
        )

    for step in range(steps):
        if has_x_errors:
            prior = state.variances[state.labels]
            shrink = points.x_variance / (points.x_variance + prior)
            x_mean, x_spread = points.x + shrink * (state.means[state.labels] - points.x), shrink * prior
        line, current = state.line, log_posterior(state.line)
        for is_fresh, noise, luck in zip(IS_FRESH, rng.standard_normal((3, 3)), np.log(rng.random(3)), strict=True):
            origin, hastings = line, 0.0
            if is_fresh and state.centre is not None and size >= NEARLY_NORMAL:
                back = whitening @ (line - state.centre)
                origin, hastings = state.centre, (noise @ noise - back @ back) / 2
            trial = origin + state.proposal @ noise
            if (proposed := log_posterior(trial)) - current + hastings > luck:
                line, current = trial, proposed
        (mean, variance), y = predicted(line), points.y.copy()
        deviation = np.sqrt(variance[limits])
        reach = log_ndtr(side * (mean[limits] - y[limits]) / deviation)
        y[limits] = mean[limits] - side * deviation * ndtri_exp(reach - rng.standard_exponential(limits.size))
        true_x, scatter = points.x, np.exp(line[2]) + points.y_variance
        if has_x_errors:
            true_x = x_mean + line[1] * x_spread * (y - mean) / variance
            true_x += np.sqrt(x_spread * scatter / variance) * rng.standard_normal(size)
            state = _draw_mixture(state, true_x, rng)
        weights = 1 / scatter
        total = weights.sum()
        offset = true_x - weights @ true_x / total
        moment = weights @ offset**2
        slope = (weights * offset) @ y / moment + rng.standard_normal() / np.sqrt(moment)
        intercept = weights @ (y - slope * true_x) / total + rng.standard_normal() / np.sqrt(total)
        kept = np.exp(line[2]) * weights
        departure = kept * (y - intercept - slope * true_x) + np.sqrt(kept * points.y_variance) * rng.standard_normal(
            size
        )
        draws[step] = intercept, slope, np.log(departure @ departure / rng.chisquare(size - 2))
        state = replace(state, line=draws[step].copy())
    return replace(state, truth=np.column_stack((true_x, intercept + slope * true_x + departure))), draws
