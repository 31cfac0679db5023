"""What every fit answers to."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from ..errors import InputError, nearest_names
from ..results.estimate import plus_minus, with_unit
from ..results.result import ONE_SIGMA, Interval, ReadOnly, Result, frozen, sigmas
from .likelihood import Likelihood
from .parameters import Parameters
from .posterior import Priors, draw
from .sampling import Convergence
from .uncertainty import Draws, Uncertainty


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Fit(Result):
    """A fitted model or, after `sample`, its posterior.

    Attributes
    ----------
    params, errors : mapping
        Each parameter and its one-sigma error. In a posterior they are the median and half the central 68.27%.
    covariance : ndarray
        That of the free ``params``, in their order and their units.
    """

    method: str
    notes: Sequence[str] = ()
    references: Sequence[str] = ()
    _parameters: Parameters
    _uncertainty: Uncertainty
    _likelihood: Likelihood | None = None

    @cached_property
    def _values(self) -> Array:
        return self._uncertainty.estimates(self._parameters)

    @cached_property
    def _errors(self) -> Array:
        return self._uncertainty.errors(self._parameters)

    @cached_property
    def params(self) -> Mapping[str, Any]:
        pairs = zip(self._parameters, self._values, strict=True)
        return ReadOnly({each.name: with_unit(value, each.unit) for each, value in pairs})

    @cached_property
    def errors(self) -> Mapping[str, Any]:
        pairs = zip(self._parameters, self._errors, strict=True)
        return ReadOnly({each.name: with_unit(error, each.step_unit) for each, error in pairs})

    @cached_property
    def covariance(self) -> Array:
        return frozen(self._uncertainty.covariance_of(self._parameters))

    @cached_property
    def log_likelihood(self) -> Any:
        """Its greatest value; None for a method that has no likelihood."""
        return None if self._likelihood is None else self._likelihood(self._uncertainty.at_maximum.point)

    @property
    def aic(self) -> Any:
        """Akaike's (1974) criterion, ``2 k - 2 ln L``. Of fits to one sample, the lowest is preferred."""
        return None if self._likelihood is None else 2 * self._uncertainty.point.size - 2 * self.log_likelihood

    def interval(self, name: str, level: float = ONE_SIGMA) -> Interval:
        """The interval of one parameter."""
        if name not in self._parameters.names:
            raise InputError(f"There is no free parameter {name!r}. {nearest_names(name, self._parameters.names)}")
        sigmas(level)
        lower, upper = self._uncertainty.bounds(self._parameters, name, level)
        unit = self._parameters[name].unit
        return Interval(with_unit(lower, unit), with_unit(upper, unit), level)

    def _band(self, function: Callable[[Array], Array], level: float) -> Array:
        """The ends of the interval of any function of the parameters' values."""
        return self._uncertainty.interval(lambda point: function(self._parameters.values(point)), level)

    def sample(
        self,
        priors: Mapping[str, Any] | None = None,
        *,
        max_iterations: int = 10_000,
        rng: Any = 0,
        executor: Executor | None = None,
        progress: bool = True,
    ) -> Self:
        """The same fit as a posterior, drawn with emcee (Foreman-Mackey et al. 2013).

        Where the fit's errors are wider than its likelihood, as under weights, the likelihood is first stretched to
        them (Chandler and Bate 2007).

        Parameters
        ----------
        priors : dict, optional
            A frozen `scipy.stats` distribution for any parameter, in that parameter's unit. The others are flat
            within their bounds; positive shapes, scales and densities are flat in the logarithm.
        max_iterations : int
            If R-hat is still above 1.02 by then, or there are under 1,000 effective draws, it raises.
        rng, executor, progress
            The seed, and the executor and progress bar of the two ensembles of walkers.
        """
        running = {"max_iterations": max_iterations, "rng": rng, "executor": executor, "progress": progress}
        return self._with_draws(Priors(self._parameters, priors), running)

    def _with_draws(self, priors: Priors, running: dict[str, Any]) -> Self:
        if self._likelihood is None:
            raise InputError(f"{self.method} has no likelihood, and so no posterior. Use its errors and intervals.")
        return replace(self, _uncertainty=draw(self._likelihood, self._uncertainty.at_maximum, priors, **running))

    @property
    def convergence(self) -> Convergence | None:
        """The ``r_hat`` and ``effective_size`` of a posterior's chains."""
        return self._uncertainty.convergence if isinstance(self._uncertainty, Draws) else None

    @property
    def draws(self) -> dict[str, Array]:
        """Each parameter's draws, of shape (chains, draws): ArviZ's form of a posterior."""
        if not isinstance(self._uncertainty, Draws):
            raise InputError("Only a posterior has draws. Call sample() for one.")
        return dict(zip(self._parameters.names, self._parameters.values(self._uncertainty.chains), strict=True))

    @property
    def flat_draws(self) -> Array:
        """The draws as one array with a column for each parameter, for ``corner.corner``."""
        return np.column_stack([each.ravel() for each in self.draws.values()])

    def _units(self) -> list[str]:
        return [str(each.unit or "") for each in self._parameters]

    def _settings(self) -> dict[str, Any]:
        return {} if self._likelihood is None else {"log_likelihood": self.log_likelihood, "aic": self.aic}

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """One row for each free parameter. Their units differ, so they are in a column of text."""
        sigmas(level)
        names = self._parameters.names
        lower, upper = np.transpose([self._uncertainty.bounds(self._parameters, name, level) for name in names])
        columns = {"parameter": names, "estimate": self._values, "error": self._errors}
        columns |= {"lower": lower, "upper": upper, "unit": self._units()}
        return self._table(columns, level=level, **self._settings(), notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        estimates = list(map(plus_minus, self._values, self._errors, strict=True))
        columns = {"parameter": self._parameters.names, "estimate": estimates}
        return columns | ({"unit": self._units()} if any(self._units()) else {})

    def _notes(self) -> list[str]:
        is_held = self._parameters.on_bounds(self._uncertainty.point)
        held = [f"{name} is at its bound" for name, at in zip(self._parameters.names, is_held, strict=False) if at]
        return [*self.notes, *held, *([] if self.convergence is None else [str(self.convergence)])]
