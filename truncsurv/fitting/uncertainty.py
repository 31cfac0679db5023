"""How well a point is known: from a normal approximation, a profile, refits, or draws from a posterior."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels import Array
from ..errors import ConvergenceError, warn
from ..results.result import ONE_SIGMA, central, sigmas, widened
from .likelihood import Likelihood, differenced
from .optimize import profile_end, rough_errors
from .parameters import Parameters
from .replicates import Bootstrap
from .sampling import Convergence

MAX_FAILED = 0.2
"""With a larger share of its refits failed, a bootstrap describes only the easy samples."""
BAND_DRAWS = 1000
"""Enough to place the ends of a one-sigma band to 0.05 sigma."""


class Uncertainty(ABC):
    """Unless a kind knows better, intervals are normal, and functions of the point go by the delta method."""

    point: Array
    degrees: int | None = None
    """Those of Student's t, where the covariance rests on few."""
    is_curvature = False
    """Whether the covariance is the inverse of the likelihood's own curvature."""

    @property
    @abstractmethod
    def covariance(self) -> Array:
        """That of the point. It is 0 on a bound, infinite where the data set none, and NaN where it is unknown."""

    @property
    def at_maximum(self) -> Uncertainty:
        return self

    def _unbounded(self, directions: Array) -> Array:
        """An infinite or unknown variance reaches only the combinations that involve it. The rest get 0."""
        variances = np.diag(self.covariance)
        is_lost = ~np.isfinite(variances)
        return np.where(directions[is_lost] != 0, variances[is_lost, None], 0.0).sum(axis=0)

    @cached_property
    def _finite_covariance(self) -> Array:
        return np.where(np.isfinite(self.covariance), self.covariance, 0.0)

    def spread(self, directions: Array) -> Array:
        """The error of each linear combination of the point, given as a column."""
        variance = np.sum(directions * (self._finite_covariance @ directions), axis=0) + self._unbounded(directions)
        return np.sqrt(np.where(variance >= 0, variance, np.nan))

    def reach(self, level: float) -> float:
        return sigmas(widened(level, self.degrees))

    def along(self, directions: Array, level: float) -> Array:
        """The lower and the upper ends of those combinations."""
        return self.point @ directions + np.outer([-1, 1], self.reach(level) * self.spread(directions))

    def interval(self, function: Callable[[Array], Array], level: float) -> Array:
        """The lower and the upper ends of any function of the point."""
        value = np.asarray(function(self.point))
        gradient = differenced(function, self.point, np.maximum(1e-3 * rough_errors(self.covariance), 1e-9))
        gradient = gradient.reshape(self.point.size, -1)
        return value + (self.along(gradient, level) - self.point @ gradient).reshape(2, *value.shape)

    def estimates(self, parameters: Parameters) -> Array:
        return parameters.values(self.point)

    def covariance_of(self, parameters: Parameters) -> Array:
        gradients = parameters.directions.T * parameters.slopes(self.point)
        unbounded = self._unbounded(gradients)
        is_held = np.nan_to_num(np.abs(parameters.directions)) @ parameters.on_bounds(self.point) > 0
        unbounded[is_held] = np.nan
        covariance = gradients.T @ self._finite_covariance @ gradients
        covariance[unbounded != 0] = covariance[:, unbounded != 0] = np.nan
        return np.where(np.diag(unbounded != 0), unbounded, covariance)

    def errors(self, parameters: Parameters) -> Array:
        variances = np.diag(self.covariance_of(parameters))
        return np.sqrt(np.where(variances >= 0, variances, np.nan))

    def bounds(self, parameters: Parameters, name: str, level: float) -> Array:
        """One parameter's interval."""
        parameter = parameters[name]
        index = parameters.names.index(name)
        ends = self.along(parameters.directions[index, :, None], level)[:, 0]
        if parameter.direction is None:
            is_held = parameters.on_bounds(self.point)[index]
            ends = np.full(2, np.nan) if is_held else np.clip(ends, *parameters.domain[:, index])
        return parameter.value(ends)


class Normal(Uncertainty):
    def __init__(
        self, point: Array, covariance: Array, *, is_curvature: bool = False, degrees: int | None = None
    ) -> None:
        self.point = point
        self._covariance = covariance
        self.is_curvature = is_curvature
        self.degrees = degrees

    @property
    def covariance(self) -> Array:
        return self._covariance


@dataclass(frozen=True)
class Profile(Uncertainty):
    """A normal approximation in which the intervals of some parameters follow the profile likelihood."""

    normal: Normal
    likelihood: Likelihood
    profiled: Collection[str]
    design_effect: float = 1.0
    """The factor by which sampling weights inflate a likelihood ratio."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "point", self.normal.point)
        object.__setattr__(self, "is_curvature", self.normal.is_curvature)

    @property
    def covariance(self) -> Array:
        return self.normal.covariance

    def bounds(self, parameters: Parameters, name: str, level: float) -> Array:
        if name not in self.profiled:
            return super().bounds(parameters, name, level)
        index = parameters.names.index(name)
        reach = sigmas(level) * self.design_effect**0.5
        ends = np.array([profile_end(self.likelihood, self.point, self.covariance, index, z) for z in (-reach, reach)])
        return np.where(ends == np.inf, np.inf, parameters[name].value(ends))

    def interval(self, function: Callable[[Array], Array], level: float) -> Array:
        """A parameter on a bound has no curvature, so it adds what its own interval does to the function."""
        value = np.asarray(function(self.point))
        squares = (super().interval(function, level) - value) ** 2
        parameters = self.likelihood.parameters
        for index in np.flatnonzero(parameters.on_bounds(self.point)[: len(parameters)]):
            name = parameters.names[index]
            for end in parameters[name].coordinate(self.bounds(parameters, name, level)):
                change = function(np.where(np.arange(self.point.size) == index, end, self.point)) - value
                squares = squares + np.array([np.minimum(change, 0), np.maximum(change, 0)]) ** 2
        return np.array([value - np.sqrt(squares[0]), value + np.sqrt(squares[1])])

    def errors(self, parameters: Parameters) -> Array:
        """A scatter within two errors of zero has no curvature to speak of, so its error is the way to its bound."""
        errors = super().errors(parameters)
        for index, (each, value) in enumerate(zip(parameters, self.estimates(parameters), strict=True)):
            if each.is_scatter and each.name in self.profiled and errors[index] >= value / 2:
                errors[index] = self.bounds(parameters, each.name, ONE_SIGMA)[1] - value
        return errors


def is_only_rounding(error: float, size: int, method: str) -> bool:
    """Whether a standardised error is so small that ties have pinned an estimator to one line. If so, it warns."""
    is_stuck = error < 1e-4 / size**0.5
    if is_stuck:
        warn(
            f"{method}: so many rows lie exactly on the line that its errors cannot be estimated. If the values are "
            "rounded, give them as intervals with Sample.between, and use tobit."
        )
    return is_stuck


@dataclass(frozen=True)
class Refits(Uncertainty):
    """From a bootstrap of a fit to ``size`` rows."""

    point: Array
    bootstrap: Bootstrap
    size: int
    known_covariance: Array | None = None
    has_long_tails: bool = False
    """If so, intervals come from the refits' own tails, and not from their covariance."""

    @cached_property
    def _refits(self) -> Array:
        draws = self.bootstrap.draws
        is_failed = ~np.isfinite(draws).all(axis=1)
        if is_failed.mean() > MAX_FAILED:
            raise ConvergenceError(
                f"{is_failed.sum()} of {is_failed.size} bootstrap fits failed, so the data are too few for errors. Use "
                "fewer covariates."
            )
        return draws[~is_failed]

    @cached_property
    def covariance(self) -> Array:
        if self.known_covariance is not None:
            return self.known_covariance
        lower, middle, upper = np.quantile(self._refits, [0.16, 0.5, 0.84], axis=0)
        if is_only_rounding((upper - lower).min() / 2, self.size, self.bootstrap.method):
            return np.full((middle.size, middle.size), np.nan)
        # One wild refit would otherwise set the whole error.
        tamed = np.clip(self._refits, middle - 4 * (middle - lower), middle + 4 * (upper - middle))
        return np.atleast_2d(np.cov(tamed.T))

    def along(self, directions: Array, level: float) -> Array:
        if not self.has_long_tails or np.isnan(self.covariance).all():
            return super().along(directions, level)
        shifts = (self._refits - self.point) @ directions
        # Mirrored, because refits lean the way that the estimate is itself biased.
        return self.point @ directions + central(np.concatenate((shifts, -shifts)), level)


class Draws(Uncertainty):
    """A posterior. ``chains`` has the shape (chains, draws, coordinates)."""

    def __init__(self, chains: Array, convergence: Convergence, at_maximum: Uncertainty | None = None) -> None:
        self.chains = chains
        self.convergence = convergence
        self._at_maximum = at_maximum
        self._flat = chains.reshape(-1, chains.shape[-1])
        self.point = np.median(self._flat, axis=0)

    @property
    def at_maximum(self) -> Uncertainty:
        return self._at_maximum or self

    @cached_property
    def covariance(self) -> Array:
        return np.atleast_2d(np.cov(self._flat.T))

    def along(self, directions: Array, level: float) -> Array:
        # In blocks, since a prediction for every row times every draw would not fit in memory.
        blocks = np.array_split(directions, -(-directions.shape[1] // BAND_DRAWS), axis=1)
        return np.hstack([central(self._flat @ block, level) for block in blocks])

    def interval(self, function: Callable[[Array], Array], level: float) -> Array:
        chosen = self._flat[:: -(-len(self._flat) // BAND_DRAWS)]
        return central(np.array([function(each) for each in chosen]), level)

    def estimates(self, parameters: Parameters) -> Array:
        return np.median(parameters.values(self._flat), axis=1)

    def covariance_of(self, parameters: Parameters) -> Array:
        return np.atleast_2d(np.cov(parameters.values(self._flat)))

    def errors(self, parameters: Parameters) -> Array:
        lower, upper = central(parameters.values(self._flat).T, ONE_SIGMA)
        return (upper - lower) / 2

    def bounds(self, parameters: Parameters, name: str, level: float) -> Array:
        return central(parameters.values(self._flat)[parameters.names.index(name)], level)
