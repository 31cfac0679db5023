"""The result of a parametric luminosity-function fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable
from scipy.special import chdtrc

from .._kernels import Array
from ..errors import InputError, nearest_names
from ..results.estimate import Estimate, plus_minus, with_unit
from ..results.hypothesis_test import HypothesisTest
from ..results.result import ONE_SIGMA, Interval, ReadOnly, frozen
from ..sample.columns import numbers
from ..survey.survey import brightness_range
from .likelihood import Likelihood, with_gradient
from .smooth import FittedLuminosityFunction

OBJECTS_PER_CELL = 15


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
    log_likelihood, aic, bic : float
        These compare models fitted to one catalog by one method.
    """

    free: tuple[str, ...]
    log_likelihood: float
    _likelihood: Likelihood
    _solution: Array
    _at_bound: Array
    _is_conditional: bool
    _n_fitted: int

    @property
    def model(self) -> Any:
        return self._likelihood.parameters.model_at(self._solution)

    @cached_property
    def params(self) -> Mapping[str, Any]:
        model = self.model
        return ReadOnly(
            {name: with_unit(getattr(model, name).value, getattr(model, name).unit) for name in model.param_names}
        )

    @cached_property
    def covariance(self) -> Array:
        parameters = self._likelihood.parameters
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
        parameters = self._likelihood.parameters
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
        likelihood, values = self._likelihood, np.asarray(values, dtype=float)
        low, high = likelihood.parameters.bounds
        if values.shape != low.shape:
            raise InputError(f"Give one value for each of {', '.join(self.free)}.")
        if not ((values >= low) & (values <= high) & ((values > 0) | ~likelihood.parameters.is_log)).all():
            return -np.inf
        with np.errstate(all="ignore"):
            value = (likelihood.conditional_value if self._is_conditional else likelihood.poisson_value)(
                likelihood.parameters.encode(values)
            )
        return value if np.isfinite(value) else -np.inf

    def _log_phi(self, brightness: Array, z: Array, point: Array | None = None) -> Array:
        return np.log(self._likelihood.parameters.phi(self._solution if point is None else point, brightness, z))

    def _gradient(self, brightness: Array, z: Array) -> Array:
        return with_gradient(partial(self._log_phi, brightness, z), self._solution)[1]

    def _log_normal_bounds(self, value: float, relative: float, level: float) -> tuple[float, float]:
        return value * np.exp(-self._sigmas(level) * relative), value * np.exp(self._sigmas(level) * relative)

    def _integral(self, name: str, luminosity_range: Any, z: Any, weight: Any, unit: Any) -> Estimate:
        band, seen = self.catalog.band, self.catalog.objects.brightness
        low, high = brightness_range(band, luminosity_range)
        low = seen.min() if np.isinf(low) else low
        high = max(seen.max(), low) + 3 * band.per_dex if np.isinf(high) else high
        if not low < high:
            raise InputError("luminosity_range lies below every object, where an open faint end stops. Give both ends.")
        edges = np.linspace(low, high, 4001)
        brightness, depth = (edges[1:] + edges[:-1]) / 2, self._points(1.0, z)[1]
        if depth.ndim:
            raise InputError("Give one z for an integrated density.")
        total, error = self._sum_and_error(
            brightness[None], np.full((1, brightness.size), depth), np.diff(edges) * weight(brightness)
        )
        ends = " to ".join(f"{end:.4g}" for end in np.sort(band.luminosity.values(edges[[0, -1]])))
        notes = [f"from {ends} {band.luminosity.axis.unit}, at {self.catalog.space.name} {depth:.3g}"]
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
        """The integral of L phi, over the same range as `number_density`.

        For magnitudes it is in solar luminosities if the Sun's ``solar_magnitude`` in the band is given, and
        otherwise in luminosities of an object of absolute magnitude 0.
        """
        band = self.catalog.band
        unit = band.luminosity.axis.unit if not band.is_magnitude else u.one if solar_magnitude is None else u.solLum
        shift = (
            0.0
            if solar_magnitude is None
            else float(numbers(solar_magnitude, "solar_magnitude").values) * band.is_magnitude
        )
        return self._integral(
            "Luminosity density",
            luminosity_range,
            z,
            lambda b: 10 ** ((b + shift) / band.per_dex),
            unit / self.catalog.space.volume_unit,
        )

    @cached_property
    def goodness_of_fit(self) -> HypothesisTest:
        """A chi-square on slices of redshift, each cut into luminosities that the model makes equally likely.

        The numbers in the slices are tested too, unless the fit is conditional on redshift.
        """
        likelihood, objects = self._likelihood, self._likelihood.objects
        side = int(np.clip(np.sqrt(objects.z.size / OBJECTS_PER_CELL), 2, 10))
        faint, own, bright = likelihood.brighter_than(self._solution, objects.low, objects.brightness, objects.high)
        place = np.clip((side * (faint - own) / np.maximum(faint - bright, 1e-300)).astype(int), 0, side - 1)
        z, node = np.unique(likelihood.nodes[1][:, 0], return_inverse=True)
        expected = np.bincount(node, likelihood.expected(self._solution))
        depths = np.interp(objects.z, z, np.cumsum(expected) - expected / 2) / expected.sum()
        if self._is_conditional:
            depths = np.argsort(np.argsort(objects.z)) / objects.z.size
        group = np.minimum((side * depths).astype(int), side - 1)
        weight, squares = (
            np.bincount(group * side + place, objects.full_weight**power, side**2).reshape(side, side)
            for power in (1, 2)
        )
        used = weight.any(axis=1)
        mean, typical = (
            weight[used].mean(axis=1, keepdims=True),
            np.where(weight > 0, squares / np.maximum(weight, 1e-300), 1.0)[used],
        )
        statistic, df = np.sum((weight[used] - mean) ** 2 / (mean * typical)), used.sum() * (side - 1) - self._n_fitted
        if not self._is_conditional:
            each = expected.sum() / side * (objects.weight @ objects.weight) / objects.weight.sum()
            statistic, df = (
                statistic + np.sum((np.bincount(group, objects.weight, side) - expected.sum() / side) ** 2) / each,
                df + side,
            )
        pvalue = float(chdtrc(df, statistic)) if df > 0 else np.nan
        return HypothesisTest(
            "Goodness of fit", float(statistic), pvalue, None, [f"chi-square on {df} degrees of freedom"]
        )

    def _settings(self) -> dict[str, Any]:
        return {"log_likelihood": self.log_likelihood, "aic": self.aic, "bic": self.bic}

    def _units(self) -> list[str]:
        """The unit of each free parameter: its own, or the one that the package's models imply."""
        model, band, density = self.model, self.catalog.band, 1 / self.catalog.space.volume_unit
        implied = {}
        if hasattr(model, "in_magnitudes"):
            density = (density / band.step_unit if "beta" in model.param_names else density).unit
            implied = dict.fromkeys(("l_star", "m_star"), band.luminosity.axis.unit) | {
                "phi_star": density,
                "phi_star_2": density,
            }
        return [str(getattr(model, name).unit or implied.get(name, "")) for name in self.free]

    def _printed(self) -> dict[str, list[Any]]:
        values = self._likelihood.parameters.decode(self._solution)
        return {
            "parameter": list(self.free),
            "estimate": list(map(plus_minus, values, np.sqrt(np.diag(self.covariance)))),
            "unit": self._units(),
        }

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """One row for each free parameter. For phi itself, see `curve_table`."""
        columns = {"parameter": list(self.free), "estimate": self._likelihood.parameters.decode(self._solution)}
        columns |= dict(
            zip(("error", "lower", "upper"), (np.sqrt(np.diag(self.covariance)), *self._ends(level)), strict=True)
        )
        return self._table(columns | {"unit": self._units()}, level=level, **self._settings(), notes=self._notes())

    def _notes(self) -> list[str]:
        scores = f"log-likelihood {self.log_likelihood:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        return [*super()._notes(), scores, f"goodness of fit: p = {self.goodness_of_fit.pvalue:.2g}"]
