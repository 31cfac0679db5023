"""The result of a parametric luminosity-function fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import astropy.units as u
import numpy as np
from astropy.table import QTable

from ..._kernels import Array
from ...errors import InputError
from ...fitting.fit import Fit
from ...fitting.uncertainty import Normal
from ...plotting import axes
from ...results.estimate import Estimate, with_unit
from ...results.hypothesis_test import HypothesisTest
from ...results.result import ONE_SIGMA, Interval, ReadOnly
from ...sample.axis import unit_ratio
from ...sample.columns import numbers
from ...survey.band import TEN_PARSEC_SPHERE
from .debiasing import Debiased
from .phi_model import TINY, AstropyPhi
from .smooth_result import SmoothLuminosityFunction

LARGEST_LOG = 600


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ParametricLuminosityFunction(Fit, SmoothLuminosityFunction):
    """A fitted model or, after `sample`, its posterior.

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

    conditional: bool
    _model: AstropyPhi
    _test: Callable[[], HypothesisTest]
    _debias: Callable[[Array], Debiased]
    _n_fitted: int
    _between_fields: Array
    """The part of the covariance that is cosmic variance."""

    @property
    def free(self) -> tuple[str, ...]:
        return tuple(self._parameters.names)

    @property
    def model(self) -> Any:
        return self._model.free.copy_at(self._values)

    @cached_property
    def params(self) -> Mapping[str, Any]:
        model = self.model
        return ReadOnly(
            {name: with_unit(getattr(model, name).value, getattr(model, name).unit) for name in model.param_names}
        )

    @cached_property
    def errors(self) -> Mapping[str, Any]:
        errors = dict(zip(self.free, self._errors, strict=True))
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

    def interval(self, luminosity: Any, z: Any = None, level: float = ONE_SIGMA) -> Interval:  # type: ignore[override]
        """The pointwise interval of `phi`; or, as ``interval(name, level)``, that of a free parameter."""
        if isinstance(luminosity, str) and luminosity.isidentifier():
            return Fit.interval(self, luminosity, level if z is None else z)
        return SmoothLuminosityFunction.interval(self, luminosity, z, level)

    def parameter_interval(self, name: str, level: float = ONE_SIGMA) -> Interval:
        """The interval of one free parameter."""
        return Fit.interval(self, name, level)

    def predict(self, luminosity: Any, z: Any = None, *, level: float | None = None) -> Any:
        """`phi` or, with ``level``, its interval."""
        return self.phi(luminosity, z) if level is None else self.interval(luminosity, z, level)

    def log_probability(self, values: Any) -> float:
        """The log-likelihood at values of the ``free`` parameters, and minus infinity outside their bounds.

        It is the function that ``emcee.EnsembleSampler`` takes, under flat priors.
        """
        if not self.catalog.has_common_selection:
            raise InputError(
                "A weighted likelihood is no probability, and is too narrow. For a posterior, use sample()."
            )
        assert self._likelihood is not None
        values = np.asarray(values, dtype=float)
        low, high = self._model.free.bounds
        if values.shape != low.shape:
            raise InputError(f"Give one value for each of {', '.join(self.free)}.")
        if not ((values >= low) & (values <= high) & ((values > 0) | ~self._model.is_log)).all():
            return -np.inf
        return self._likelihood(self._parameters.point(values))

    def debiased(self) -> QTable:
        """Each object's posterior mean and standard deviation, with the fitted function as the prior.

        The columns are ``row``, ``z`` and ``luminosity`` or ``quantity``, with ``e_`` columns. Luminosities are
        averaged, and listed, in mag or dex. What was measured exactly is unchanged.
        """
        with np.errstate(all="ignore"):
            found = self._debias(self._uncertainty.point)
        scale, space = self.catalog.scale, self.catalog.space
        depth = "z" if space.unit is None else "distance"
        name = "luminosity" if self.catalog.counts_luminosity else "quantity"
        columns = {"row": self.catalog.rows, depth: with_unit(found.z, space.unit)}
        columns[f"e_{depth}"] = with_unit(found.z_error, space.unit)
        columns[name] = (-found.brightness if scale.is_magnitude else found.brightness) << scale.logarithmic_unit
        columns[f"e_{name}"] = found.brightness_error << scale.step_unit
        return self._table(columns, notes=self.catalog.describe())

    def point_of(self, other: Self) -> Array:
        """Another fit of the same model, as a point of this one."""
        return self._parameters.point(other._values)

    def same_call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The arguments that repeat this fit on part of its catalog, with the choices that the data made."""
        return (), keywords | {"model": self.model, "conditional": self.conditional}

    def with_jackknife(self, covariance: Array, degrees: int, note: str) -> Self:
        """The same fit, with the covariance of `point_of`. A jackknife cannot see the mean density of a whole field."""
        uncertainty = Normal(self._uncertainty.point, covariance + self._between_fields, degrees=degrees)
        return replace(self, notes=[*self.notes, note], _uncertainty=uncertainty)

    def _log_phi(self, brightness: Array, z: Array) -> Array:
        return self._model.log_phi(self._uncertainty.point, brightness, z)

    def _log_sum(self, brightness: Array, z: Array, shares: Array, point: Array) -> Array:
        phi = np.exp(self._model.log_phi(point, brightness.ravel(), z.ravel())).reshape(z.shape)
        return np.log(np.maximum(phi @ shares, TINY))

    def _bounds(self, brightness: Array, z: Array, shares: Array, level: float) -> Array:
        ends = self._uncertainty.interval(partial(self._log_sum, brightness, z, shares), level)
        return np.exp(np.minimum(ends, LARGEST_LOG))

    def _sum_bounds(self, brightness: Array, z: Array, shares: Array, level: float) -> tuple[float, float]:
        lower, upper = self._bounds(brightness, z, shares, level)[:, 0].tolist()
        return lower, upper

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
        terms = brightness[None], np.full((1, brightness.size), depth), np.diff(edges) * weight(brightness)
        total = float(self._mean(*terms)[0])
        bounds = partial(self._sum_bounds, *terms)
        lower, upper = bounds(ONE_SIGMA)
        error = total * float(np.log(upper / lower)) / 2
        notes = [f"from {scale.text(low, high)}, at {self.catalog.space.name} {depth:.3g}"]
        return Estimate(name, total, error, bounds, "", unit, unit, notes, self.references)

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
        it is on bins of the value alone; and where redshifts are uncertain, on bins of flux.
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

    @property
    def _legend(self) -> str:
        model = self.model
        name = f"{model.name or axes.in_words(type(model).__name__)} fit"
        return f"{name}, conditional on {self.catalog.space.name}" if self.conditional else name

    @property
    def _caution(self) -> str | None:
        if not self.conditional:
            return None
        return f"The fit allows for density that varies\nwith {self.catalog.space.name}; the points do not"

    def _printed(self) -> dict[str, list[Any]]:
        return super()._printed() | {"unit": self._units()}

    def _notes(self) -> list[str]:
        scores = f"log-likelihood {self.log_likelihood:.2f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        goodness = f"goodness of fit: p = {self.goodness_of_fit.pvalue:.2g}"
        return [*self.catalog.describe(), *super()._notes(), scores, goodness]
