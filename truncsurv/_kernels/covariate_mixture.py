"""Gibbs steps for the mixture of normals that the true covariates follow. Covariates have a column for each object."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from . import Array

PRIOR_SPREAD, PRIOR_ROWS = 0.3, 0.1
"""A component's expected share of the covariates' variance, and the rows' worth of pull on its mean."""
LEAST_VARIANCE = 1e-12
"""In units of the covariate's own variance. It keeps a component that has collapsed invertible."""


@dataclass(frozen=True)
class CovariateMixture:
    """Under conjugate priors, which keep each component from collapsing onto an exact or discrete covariate."""

    labels: Array
    """Each object's component."""
    means: Array
    spreads: Array
    """Each component's covariance."""
    hyper: Array
    """The parameters of the components' prior."""

    @classmethod
    def scattered(cls, x: Array, components: int, rng: np.random.Generator) -> Self:
        means = rng.standard_normal((components, len(x)))
        labels = np.argmin(np.sum((x - means[..., None]) ** 2, axis=1), axis=0)
        return cls(labels, means, np.tile(np.eye(len(x)), (components, 1, 1)), cls._first_hyper(x))

    @staticmethod
    def _first_hyper(x: Array) -> Array:
        return PRIOR_SPREAD * x @ x.T / x.shape[1]

    def given(self, x: Array, rng: np.random.Generator) -> Self:
        """A draw of the shares, the labels and then the components, given the true covariates."""
        count = len(self.means)
        shares = rng.standard_gamma(np.bincount(self.labels, minlength=count) + 1.0)
        whitening = np.linalg.inv(np.linalg.cholesky(self.spreads))
        heights = np.log(shares * whitening.diagonal(axis1=1, axis2=2).prod(axis=1))
        pulls = np.einsum("kij,kjn->kin", whitening, x - self.means[..., None])
        log_odds = heights[:, None] - np.einsum("kin,kin->kn", pulls, pulls) / 2
        odds = np.exp(log_odds - log_odds.max(axis=0))
        for index in range(1, count):  # several times faster than cumsum along a short axis
            odds[index] += odds[index - 1]
        labels = (odds[:-1] < rng.random(x.shape[1]) * odds[-1]).sum(axis=0)
        return type(self)(labels, *self._components(x, labels, rng))

    def _components(self, x: Array, labels: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        width = len(x)
        is_member = (labels == np.arange(len(self.means))[:, None]).astype(float)
        members, sums = is_member.sum(axis=1), is_member @ x.T
        centres = sums / (members + PRIOR_ROWS)[:, None]
        squares = self.hyper + (is_member[:, None, :] * x) @ x.T - sums[:, :, None] * centres[:, None, :]
        # Bartlett's factor of a Wishart draw, for the inverse of each spread.
        diagonal = np.sqrt(rng.chisquare(members[:, None] + width + 2 - np.arange(width)))
        bartlett = rng.standard_normal(squares.shape) * np.tri(width, k=-1) + diagonal[..., None] * np.eye(width)
        roots = np.linalg.cholesky(squares) @ np.linalg.inv(bartlett).swapaxes(1, 2)
        offsets = np.einsum("kij,kj->ki", roots, rng.standard_normal(centres.shape))
        return centres + offsets / np.sqrt(members + PRIOR_ROWS)[:, None], roots @ roots.swapaxes(1, 2), self.hyper


class KellyMixture(CovariateMixture):
    """For one covariate, under Kelly's (2007) priors, which have no scale of their own.

    ``hyper`` is the mean and the variance of the components' means, and the scale of all the variances.
    """

    @staticmethod
    def _first_hyper(x: Array) -> Array:
        return np.array([0.0, 1.0, 1.0])

    def _components(self, x: Array, labels: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        count, variances = len(self.means), self.spreads.ravel()
        centre, spread, scale = self.hyper.tolist()
        sizes = np.bincount(labels, minlength=count)
        precision = 1 / spread + sizes / variances
        means = (centre / spread + np.bincount(labels, x[0], count) / variances) / precision
        means += rng.standard_normal(count) / np.sqrt(precision)
        variances = (scale + np.bincount(labels, (x[0] - means[labels]) ** 2, count)) / rng.chisquare(sizes + 1)
        centre = rng.normal(means.sum() / count, (spread / count) ** 0.5)
        spread = (scale + (means - centre) @ (means - centre)) / rng.chisquare(count + 1)
        scale = rng.gamma((count + 3) / 2, 2 / (1 / spread + (1 / variances).sum()))
        return means[:, None], np.maximum(variances, LEAST_VARIANCE)[:, None, None], np.array([centre, spread, scale])
