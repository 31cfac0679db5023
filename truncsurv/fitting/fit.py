"""What every fit by a general likelihood answers to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from ..errors import InputError, require_choice
from ..results.estimate import plus_minus, with_unit
from ..results.result import ONE_SIGMA, Interval, ReadOnly, Result, central, frozen, sigmas
from ..results.sampling import Convergence
from .likelihood import PROBE, Likelihood
from .posterior import draw

PROFILED_UP_TO = 2000
"""Beyond this many rows the likelihood is normal in shape, except beside a bound."""
BAND_DRAWS = 1000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Fit(Result):
    """A fit by maximum likelihood or, after `sample`, a posterior.

    Attributes
    ----------
    params, errors : mapping
        Each free parameter and its one-sigma error. In a posterior they are the median and half the central 68.27%.
    covariance : ndarray
        That of ``params``, in their order and their units.
    convergence : Convergence or None
        That of a posterior's walkers.
    """

    method: str
    notes: Sequence[str]
    references: Sequence[str] = ()
    convergence: Convergence | None = None
    _likelihood: Likelihood
    _point: Array
    _covariance: Array
    _chains: Array | None = None

    @cached_property
    def _names(self) -> list[str]:
        return [each.name for each in self._likelihood.parameters]

    @cached_property
    def _values(self) -> Array:
        return self._likelihood.values(self._point) if self._chains is None else np.median(self.flat_draws, axis=0)

    @cached_property
    def params(self) -> Mapping[str, Any]:
        pairs = zip(self._likelihood.parameters, self._values, strict=True)
        return ReadOnly({each.name: with_unit(value, each.unit) for each, value in pairs})

    @cached_property
    def covariance(self) -> Array:
        if self._chains is not None:
            return frozen(np.atleast_2d(np.cov(self.flat_draws.T)))
        slopes = [each.slope(at) for each, at in zip(self._likelihood.parameters, self._point, strict=True)]
        return frozen(self._covariance * np.outer(slopes, slopes))

    @cached_property
    def _errors(self) -> Array:
        if self._chains is not None:
            return np.diff(central(self.flat_draws, ONE_SIGMA), axis=0)[0] / 2
        return np.sqrt(np.diag(self.covariance))

    @cached_property
    def errors(self) -> Mapping[str, Any]:
        units = [getattr(each.unit, "function_unit", each.unit) for each in self._likelihood.parameters]
        return ReadOnly(zip(self._names, map(with_unit, self._errors, units), strict=True))

    @cached_property
    def log_likelihood(self) -> float:
        """Its greatest value."""
        return self._likelihood(self._point)

    @property
    def aic(self) -> float:
        """Akaike's (1974) criterion, ``2 k - 2 ln L``. Of fits to one sample, the lowest is preferred."""
        return 2 * len(self._names) - 2 * self.log_likelihood

    def _bounds(self, index: int, level: float) -> tuple[float, float]:
        reach, likelihood = sigmas(level), self._likelihood
        if self._chains is not None:
            return tuple(central(self.flat_draws[:, index], level).tolist())
        parameter, best, error = likelihood.parameters[index], self._point[index], self._covariance[index, index] ** 0.5
        low, high = likelihood.domain[:, index]
        is_normal = (
            likelihood.rows(self._point).size > PROFILED_UP_TO and low < best - 8 * error < best + 8 * error < high
        )
        if is_normal or likelihood.weights is not None:
            ends = np.clip([best - reach * error, best + reach * error], low, high)
        else:
            ends = np.array([likelihood.profile_end(self._point, self._covariance, index, z) for z in (-reach, reach)])
        with np.errstate(over="ignore"):
            return tuple(parameter.value(ends).tolist())

    def interval(self, name: str, level: float = ONE_SIGMA) -> Interval:
        """One parameter's interval: from the profile likelihood, or the posterior's quantiles."""
        require_choice("name", name, self._names)
        index = self._names.index(name)
        lower, upper = (with_unit(end, self._likelihood.parameters[index].unit) for end in self._bounds(index, level))
        return Interval(lower, upper, level)

    def _band(self, function: Callable[[Array], Array], level: float) -> Array:
        """The ends of the interval of any function of the parameters' values."""
        if self._chains is not None:
            draws = self.flat_draws[:: -(-len(self.flat_draws) // BAND_DRAWS)]
            return central(np.array([function(each) for each in draws]), level)
        covariance, values = np.nan_to_num(self._covariance), self._likelihood.values
        steps = np.maximum(PROBE * np.minimum(np.sqrt(np.diag(covariance)), 1), 1e-9)
        changes = [
            function(values(self._point + step)) - function(values(self._point - step)) for step in np.diag(steps)
        ]
        gradient = np.array([change / (2 * step) for change, step in zip(changes, steps, strict=True)])
        reach = sigmas(level) * np.sqrt(np.einsum("i...,ij,j...->...", gradient, covariance, gradient))
        return function(self._values) + np.array([-reach, reach])

    def sample(self, priors: Mapping[str, Any] | None = None, *, rng: Any = 0, max_iterations: int = 10_000) -> Self:
        """The same fit as a posterior, drawn with emcee (Foreman-Mackey et al. 2013).

        Parameters
        ----------
        priors : dict, optional
            A frozen `scipy.stats` distribution for any parameter, in that parameter's unit. The others are flat
            within their bounds; a distribution's positive shapes and scales are flat in the logarithm.
        rng : int or Generator
        max_iterations : int
            If R-hat is still above 1.02 by then, or there are under 1,000 effective draws, it raises.
        """
        chains, convergence = draw(self._likelihood, self._point, self._covariance, priors or {}, max_iterations, rng)
        return replace(self, _chains=chains, convergence=convergence)

    @property
    def draws(self) -> dict[str, Array]:
        """Each parameter's draws, of shape (walkers, draws): ArviZ's form of a posterior."""
        if self._chains is None:
            raise InputError("A maximum-likelihood fit has no draws. Call sample() for its posterior.")
        parameters = enumerate(self._likelihood.parameters)
        return {each.name: each.value(self._chains[..., index]) for index, each in parameters}

    @cached_property
    def flat_draws(self) -> Array:
        """The draws as one array with a column for each parameter, for ``corner.corner``."""
        return frozen(np.column_stack([each.ravel() for each in self.draws.values()]))

    def _units(self) -> list[str]:
        return [str(each.unit or "") for each in self._likelihood.parameters]

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """One row for each parameter. Their units differ, so they are in a column of text."""
        lower, upper = np.array([self._bounds(index, level) for index in range(len(self._names))]).T
        columns = {"parameter": self._names, "estimate": self._values, "error": self._errors}
        columns |= {"lower": lower, "upper": upper, "unit": self._units()}
        return self._table(columns, level=level, log_likelihood=self.log_likelihood, aic=self.aic, notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        columns = {"parameter": self._names, "estimate": list(map(plus_minus, self._values, self._errors))}
        return columns | ({"unit": self._units()} if any(self._units()) else {})

    def _notes(self) -> list[str]:
        pairs = zip(self._names, self._errors, strict=True)
        bounded = [
            f"{name} is on its bound, so it has an interval but no error" for name, error in pairs if np.isnan(error)
        ]
        return [*self.notes, *bounded, str(self.convergence or f"AIC {self.aic:.2f}")]
