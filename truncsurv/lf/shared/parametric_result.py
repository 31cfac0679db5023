"""The result of a parametric luminosity-function fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable

from ..._kernels import Array
from ...errors import InputError, nearest_names
from ...results.estimate import Estimate, plus_minus, with_unit
from ...results.hypothesis_test import HypothesisTest
from ...results.result import ONE_SIGMA, Interval, ReadOnly, frozen
from ...sample.axis import unit_ratio
from ...sample.columns import numbers
from ...survey.band import TEN_PARSEC_SPHERE
from .likelihood import ConditionalLikelihood, PoissonLikelihood
from .parameters import Parameters, with_gradient
from .smooth_result import FittedLuminosityFunction
from .weighted_likelihood import WeightedLikelihood


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ParametricLuminosityFunction(FittedLuminosityFunction):
    """A fitted model.

    Attributes
    ----------
    model : astropy model
        A copy of the given one, at the best fit.
    params, errors : mapping
        Every parameter. A fixed one has the error 0, and one at its bound has NaN.
    free : tuple of str
        The order of ``covariance``, and of the argument of `log_probability`.
    conditional : bool
        Whether the shape was fitted in the way that clustering does not bias.
    log_likelihood, aic, bic : float
        These compare models fitted to one catalog with one value of ``conditional``.
    """

    free: tuple[str, ...]
    log_likelihood: float
    conditional: bool
    _likelihood: PoissonLikelihood | ConditionalLikelihood
    _test: Callable[[], HypothesisTest]
    _solution: Array
    _at_bound: Array
    _n_fitted: int

    @property
    def _parameters(self) -> Parameters:
        return self._likelihood.parameters

    @property
    def _choices(self) -> dict[str, Any]:
        return {"conditional": self.conditional}

    @property
    def model(self) -> Any:
        return self._parameters.model_at(self._solution)

    @cached_property
    def params(self) -> Mapping[str, Any]:
        model = self.model
        return ReadOnly(
            {name: with_unit(getattr(model, name).value, getattr(model, name).unit) for name in model.param_names}
        )

    @cached_property
    def covariance(self) -> Array:
        parameters = self._parameters
        scale = np.where(self._at_bound, np.nan, np.where(parameters.is_log, parameters.decode(self._solution), 1.0))
        return frozen(self._covariance * np.outer(scale, scale))

    @cached_property
    def errors(self) -> Mapping[str, Any]:
        errors = dict(zip(self.free, np.sqrt(np.diag(self.covariance)), strict=True))
        units = {name: getattr(value, "unit", None) for name, value in self.params.items()}
        return ReadOnly(
            {
                name: with_unit(errors.get(name, 0.0), getattr(unit, "function_unit", unit))
                for name, unit in units.items()
            }
        )

    @property
    def aic(self) -> float:
        return 2 * self._n_fitted - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(self._n_fitted * np.log(len(self.catalog)) - 2 * self.log_likelihood)

    def _ends(self, level: float) -> Array:
        parameters = self._parameters
        reach = self._sigmas(level) * np.where(self._at_bound, np.nan, np.sqrt(np.diag(self._covariance)))
        return np.clip([parameters.decode(self._solution + sign * reach) for sign in (-1, 1)], *parameters.bounds)

    def parameter_interval(self, name: str, level: float = ONE_SIGMA) -> Interval:
        """The confidence interval of one free parameter."""
        if name not in self.free:
            raise InputError(f"There is no free parameter {name!r}. {nearest_names(name, self.free)}")
        lower, upper = (
            with_unit(end, getattr(self.params[name], "unit", None))
            for end in self._ends(level)[:, self.free.index(name)]
        )
        return Interval(lower, upper, level)

    def log_probability(self, values: Any) -> float:
        """The log-likelihood at values of the ``free`` parameters, and minus infinity outside their bounds.

        It is the function that ``emcee.EnsembleSampler`` takes, under flat priors.
        """
        if isinstance(self._likelihood, WeightedLikelihood):
            raise InputError("A weighted likelihood is no probability, and would give a posterior that is too narrow.")
        likelihood, values = self._likelihood, np.asarray(values, dtype=float)
        low, high = likelihood.parameters.bounds
        if values.shape != low.shape:
            raise InputError(f"Give one value for each of {', '.join(self.free)}.")
        if not ((values >= low) & (values <= high) & ((values > 0) | ~likelihood.parameters.is_log)).all():
            return -np.inf
        with np.errstate(all="ignore"):
            value = likelihood.value(likelihood.parameters.encode(values))
        return value if np.isfinite(value) else -np.inf

    def _log_phi(self, brightness: Array, z: Array, point: Array | None = None) -> Array:
        return np.log(self._parameters.phi(self._solution if point is None else point, brightness, z))

    def _gradient(self, brightness: Array, z: Array) -> Array:
        return with_gradient(partial(self._log_phi, brightness, z), self._solution)[1]

    def _log_normal_bounds(self, value: float, relative: float, level: float) -> tuple[float, float]:
        return value * np.exp(-self._sigmas(level) * relative), value * np.exp(self._sigmas(level) * relative)

    def _integral(self, name: str, luminosity_range: Any, z: Any, weight: Any, unit: Any) -> Estimate:
        scale = self.catalog.scale
        faintest, brightest = self.catalog.extremes
        low, high = scale.read_range(luminosity_range, "luminosity_range")
        low = faintest if np.isinf(low) else low
        high = max(brightest, low) + 3 * scale.per_dex if np.isinf(high) else high
        if not low < high:
            raise InputError("luminosity_range lies below every object, where an open faint end stops. Give both ends.")
        edges = np.linspace(low, high, 4001)
        brightness, depth = (edges[1:] + edges[:-1]) / 2, self._points(1.0, z)[1]
        if depth.ndim:
            raise InputError("Give one z for an integrated density.")
        total, error = self._sum_and_error(
            brightness[None], np.full((1, brightness.size), depth), np.diff(edges) * weight(brightness)
        )
        notes = [f"from {scale.text(low, high)}, at {self.catalog.space.name} {depth:.3g}"]
        bounds = partial(self._log_normal_bounds, float(total[0]), float(error[0]))
        return Estimate(
            name, float(total[0]), float(total[0] * error[0]), bounds, "", unit, unit, notes, self.references
        )

    def number_density(self, luminosity_range: Any = None, z: Any = None) -> Estimate:
        """The integral of phi. An open faint end stops at the faintest object; z is by default the median."""
        return self._integral("Number density", luminosity_range, z, np.ones_like, self.catalog.space.volume_unit**-1)

    def luminosity_density(
        self, luminosity_range: Any = None, z: Any = None, *, solar_magnitude: float | None = None
    ) -> Estimate:
        """The integral of L phi over the same range as `number_density`; for a mass function, the mass density.

        For AB magnitudes it is in erg/s/Hz. For any magnitudes it is in solar luminosities if the Sun's
        ``solar_magnitude`` in the band is given. With neither, it is in luminosities of absolute magnitude 0.
        """
        scale = self.catalog.scale
        factor, unit = 1.0, scale.axis.unit
        if solar_magnitude is not None:
            if not scale.is_magnitude:
                raise InputError(f"solar_magnitude is for magnitudes, and this function is in {unit}.")
            factor, unit = 10 ** (0.4 * float(numbers(solar_magnitude, "solar_magnitude").values)), u.solLum
        elif isinstance(scale.listed_unit, u.MagUnit):
            at_zero = (TEN_PARSEC_SPHERE * scale.listed_unit.physical_unit).decompose(u.cgs.bases)
            known = (u.erg / u.s / u.Hz, u.erg / u.s / u.AA, u.erg / u.s, at_zero.unit)
            unit = next(each for each in known if at_zero.unit.is_equivalent(each))
            factor = at_zero.to_value(unit)
        elif scale.is_magnitude:
            unit = u.one
        name = "Luminosity density" if self.catalog.counts_luminosity else f"Density of {scale.axis.name}"
        return self._integral(
            name,
            luminosity_range,
            z,
            lambda brightness: factor * 10 ** (brightness / scale.per_dex),
            unit_ratio(unit, self.catalog.space.volume_unit),
        )

    @cached_property
    def goodness_of_fit(self) -> HypothesisTest:
        """A chi-square on slices of redshift, each cut into luminosities that the model makes equally likely.

        The numbers in the slices are tested too, unless the fit is conditional. Where each object has its own weight,
        it is on bins of the value alone.
        """
        with np.errstate(all="ignore"):
            return self._test()

    def _settings(self) -> dict[str, Any]:
        return {
            "conditional": self.conditional,
            "log_likelihood": self.log_likelihood,
            "aic": self.aic,
            "bic": self.bic,
        }

    def _units(self) -> list[str]:
        """The unit of each free parameter: its own, or the one that the package's models imply."""
        model, scale, density = self.model, self.catalog.scale, 1 / self.catalog.space.volume_unit
        implied = {}
        if hasattr(model, "in_magnitudes"):
            density = (density / scale.step_unit if "beta" in model.param_names else density).unit
            implied = dict.fromkeys(("l_star", "m_star"), scale.axis.unit) | {
                "phi_star": density,
                "phi_star_2": density,
            }
        return [str(getattr(model, name).unit or implied.get(name, "")) for name in self.free]

    def _printed(self) -> dict[str, list[Any]]:
        values = self._parameters.decode(self._solution)
        return {
            "parameter": list(self.free),
            "estimate": list(map(plus_minus, values, np.sqrt(np.diag(self.covariance)))),
            "unit": self._units(),
        }

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """One row for each free parameter. For phi itself, see `curve_table`."""
        columns = {"parameter": list(self.free), "estimate": self._parameters.decode(self._solution)}
        columns |= dict(
            zip(("error", "lower", "upper"), (np.sqrt(np.diag(self.covariance)), *self._ends(level)), strict=True)
        )
        return self._table(columns | {"unit": self._units()}, level=level, **self._settings(), notes=self._notes())

    def _notes(self) -> list[str]:
        scores = f"log-likelihood {self.log_likelihood:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        return [*super()._notes(), scores, f"goodness of fit: p = {self.goodness_of_fit.pvalue:.2g}"]
