"""What the results of all regressions share."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from .._kernels.ties import RELATIVE
from ..errors import ConvergenceError, IdentifiabilityError, InputError, nearest_names, require_choice, warn
from ..plotting import axes, lines
from ..results.estimate import bare, plus_minus, with_unit
from ..results.replicates import Resampled
from ..results.result import ONE_SIGMA, Interval, ReadOnly, Result, frozen, sigmas
from ..results.workers import Task
from ..sample.axis import unit_ratio
from ..sample.rows import BETWEEN
from ..sample.sample import Sample
from .design import Design, require_exact

MAX_FAILED = 0.2


@dataclass(frozen=True)
class Standard:
    """The shift and scale that put a sample's values near zero and one."""

    centre: float
    scale: float

    @classmethod
    def of(cls, sample: Sample) -> "Standard":
        rows = sample.rows
        values = rows.value if rows.top is None else np.append(rows.value, rows.top[rows.side == BETWEEN])
        centre = float(values.mean())
        offsets = values - centre
        scale = float(np.sqrt(offsets @ offsets / offsets.size))
        if not scale > RELATIVE * abs(centre):
            raise IdentifiabilityError(
                f"Every listed value of {sample.name!r} is the same, so there is nothing to fit."
            )
        return cls(centre, scale)

    def __call__(self, values: Array) -> Array:
        standardised = values - self.centre
        standardised /= self.scale
        return standardised


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Regression(Result):
    """A fitted linear model.

    Attributes
    ----------
    params, errors : mapping
        Each parameter and its one-sigma error, by name: ``"intercept"``, each covariate, and ``"sigma"`` where the
        model has a scale. Slopes carry units, in plain dex or mag where the sample is logarithmic.
    covariance : ndarray
        The covariance of ``params``, in their order and their units.
    """

    method: str
    sample: Sample
    _design: Design
    _standard: Standard
    _solution: Array
    """The coefficients of the standardised problem, followed by any other parameters."""
    references: Sequence[str] = ()
    notes: Sequence[str] = ()
    _covariance: Array | None = None
    """The covariance of the solution, or None if it comes from ``_bootstrap``."""
    _bootstrap: tuple[Resampled, Task] | None = None
    _has_intercept: bool = True

    def _draws(self, executor: Executor | None = None) -> Array:
        assert self._bootstrap is not None
        resampled, task = self._bootstrap
        draws = resampled.draws(lambda: task, f"{self.method} errors", executor)
        failed = ~np.isfinite(draws).all(axis=1)
        if failed.mean() > MAX_FAILED:
            raise ConvergenceError(
                f"{failed.sum()} of {failed.size} bootstrap fits failed, so the data are too few for errors. Use fewer "
                "covariates."
            )
        return draws[~failed]

    def started(self, executor: Executor | None) -> Self:
        """The result, with its bootstrap run at once if there is an executor for it."""
        if executor is not None and self._bootstrap is not None:
            self._draws(executor)
        return self

    @cached_property
    def _attenuation(self) -> Array:
        count = len(self._design.names)
        return self._design.attenuation(self._solution[:count])

    def checked(self, exact_covariates: bool) -> Self:
        """The result, unless errors in its covariates would move a slope by more than the slope's own error."""
        if not exact_covariates and self._attenuation.any():
            errors = np.sqrt(np.diag(self._solution_covariance()))
            shifts = zip(self._design.names, self._attenuation, errors, strict=False)
            require_exact({name: shift / error for name, shift, error in list(shifts)[1:]})
        return self

    def _is_stuck(self, error: float) -> bool:
        """Whether a standardised error is only rounding, as it is when ties pin an estimator to one line."""
        if stuck := error < 1e-4 / len(self.sample) ** 0.5:
            warn(
                f"{self.method}: so many rows lie exactly on the line that its errors cannot be estimated. If the "
                "values are rounded, give them as intervals with Sample.between, and use tobit."
            )
        return stuck

    def _solution_covariance(self) -> Array:
        if self._covariance is not None:
            return self._covariance
        draws = self._draws()
        # One wild refit would otherwise set the whole error.
        lower, middle, upper = np.quantile(draws, [0.16, 0.5, 0.84], axis=0)
        if self._is_stuck((upper - lower).min() / 2):
            return np.full((middle.size, middle.size), np.nan)
        return np.atleast_2d(np.cov(np.clip(draws, middle - 4 * (middle - lower), middle + 4 * (upper - middle)).T))

    def _others(self) -> dict[str, tuple[float, Any, Array]]:
        """Each parameter beyond the coefficients: its value, its unit, and its gradient in the solution."""
        return {}

    @cached_property
    def _parameters(self) -> dict[str, tuple[float, Any, Array]]:
        design, axis = self._design, self.sample.axis
        gradients = np.zeros((len(design.names), self._solution.size))
        gradients[:, : len(design.names)] = design.to_physical() * self._standard.scale
        values = gradients @ np.nan_to_num(self._solution)
        values[0] += self._standard.centre
        if not self._has_intercept:
            values[0], gradients[0] = np.nan, np.nan
        units = [axis.unit, *(unit_ratio(axis.step_unit, unit) for unit in design.units[1:])]
        return (
            dict(zip(design.names, zip(values.tolist(), units, gradients, strict=True), strict=True)) | self._others()
        )

    @cached_property
    def params(self) -> Mapping[str, Any]:
        return ReadOnly({name: with_unit(value, unit) for name, (value, unit, _) in self._parameters.items()})

    @cached_property
    def covariance(self) -> Array:
        gradients = np.array([gradient for _, _, gradient in self._parameters.values()])
        inner = self._solution_covariance()
        # An unbounded or unknown variance must reach only the parameters that depend on it.
        spoilt = np.array(
            [np.diag(inner)[(gradient != 0) & ~np.isfinite(np.diag(inner))].sum() for gradient in gradients]
        )
        covariance = gradients @ np.where(np.isfinite(inner), inner, 0.0) @ gradients.T
        return frozen(
            np.where(np.add.outer(spoilt, spoilt) == 0, covariance, np.where(np.eye(spoilt.size), spoilt, np.nan))
        )

    @cached_property
    def _errors(self) -> dict[str, float]:
        return dict(
            zip(
                self._parameters,
                np.sqrt(np.where(np.diag(self.covariance) >= 0, np.diag(self.covariance), np.nan)).tolist(),
                strict=True,
            )
        )

    @cached_property
    def errors(self) -> Mapping[str, Any]:
        units = {name: unit for name, (_, unit, _) in self._parameters.items()} | {
            "intercept": self.sample.axis.step_unit
        }
        return ReadOnly({name: with_unit(error, units[name]) for name, error in self._errors.items()})

    def _bounds(self, name: str, level: float) -> tuple[float, float]:
        value, reach = self._parameters[name][0], sigmas(level) * self._errors[name]
        if name == "sigma" and value > 0:
            return value * np.exp(-reach / value), value * np.exp(reach / value)
        return value - reach, value + reach

    def interval(self, name: str, level: float = ONE_SIGMA) -> Interval:
        """The confidence interval of one parameter."""
        if name not in self._parameters:
            raise InputError(f"There is no parameter {name!r}. {nearest_names(name, self._parameters)}")
        sigmas(level)
        lower, upper = (with_unit(end, self._parameters[name][1]) for end in self._bounds(name, level))
        return Interval(lower, upper, level)

    def _latent(self, matrix: Array) -> Array:
        return self._standard.centre + self._standard.scale * (self._solution[: matrix.shape[0]] @ matrix)

    def predict(self, data: Any = None, kind: str = "latent") -> Any:
        """The fitted line at the rows of ``data`` (a Table, DataFrame or dict), or at the sample's own."""
        require_choice("kind", kind, ("latent",))
        return self.sample.axis.quantity(self._latent(self._design.at(data)) * (1 if self._has_intercept else np.nan))

    def _named(self, design: Design, solution: Array, covariance: Array) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        """The coefficients and errors of a second, dimensionless equation."""
        transform = design.to_physical()
        units = [unit_ratio(None, unit) for unit in design.units]
        columns = transform @ solution, np.sqrt(np.diag(transform @ covariance @ transform.T))
        first, second = (ReadOnly(zip(design.names, map(with_unit, column, units), strict=True)) for column in columns)
        return first, second

    def _settings(self) -> dict[str, Any]:
        return {}

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """One row for each parameter. Their units differ, so they are in a column of text."""
        names = list(self._parameters)
        lower, upper = np.array([self._bounds(name, level) for name in names]).T
        columns = {"parameter": names, "estimate": [self._parameters[name][0] for name in names]}
        columns |= {"error": list(self._errors.values()), "lower": lower, "upper": upper}
        columns["unit"] = [str(self._parameters[name][1] or "") for name in names]
        return self._table(columns, variable=self.sample.name, level=level, **self._settings(), notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        entries = self._parameters.items()
        columns: dict[str, list[Any]] = {"parameter": list(self._parameters)}
        columns["estimate"] = [plus_minus(value, self._errors[name]) for name, (value, _, _) in entries]
        units = [str(unit or "") for _, (_, unit, _) in entries]
        return columns | ({"unit": units} if any(units) else {})

    def _notes(self) -> list[str]:
        pulled = zip(self._design.names, self._attenuation, self._solution, strict=False)
        noisy = [
            f"the fit ignores errors in the covariates, which move the coefficient {name!r} by about "
            f"{abs(shift) / max(abs(value), abs(value - shift)):.0%}; errors_in_variables allows for them"
            for name, shift, value in list(pulled)[1:]
            if abs(shift) > 0.01 * abs(value)
        ]
        return [self.sample.summary, *self.notes, *noisy]

    def _limits_in(self, term: int) -> Any:
        """The sides of a covariate's limits, for the one fit that takes any."""
        return 0

    def _scatter(self, term: int, matrix: Array) -> Array | None:
        """The half-width of the intrinsic scatter to draw about the line, if the model has one."""
        return None

    def _line_band(self, matrix: Array, level: float) -> tuple[Array, Array]:
        count = matrix.shape[0]
        inner = self._solution_covariance()[:count, :count]
        variance = np.einsum("in,ij,jn->n", matrix, np.where(np.isinf(inner), np.nan, inner), matrix)
        reach = sigmas(level) * self._standard.scale * np.sqrt(np.where(variance >= 0, variance, np.nan))
        return self._latent(matrix) - reach, self._latent(matrix) + reach

    def _draw_line(self, ax: Any, term: int, level: float, style: dict[str, Any]) -> Any:
        design = self._design
        grid = np.zeros((len(design.names), 100))
        grid[0], grid[term] = 1.0, np.linspace(design.matrix[term].min(), design.matrix[term].max(), 100)
        label = style.get("label", self.method + " (slope only)" * (not self._has_intercept))
        x, band = grid[term] * design.scales[term] + design.centres[term], self._line_band(grid, level)
        lines.draw_line(
            ax, x, self._latent(grid), band, self._scatter(term, grid), **(style | {"label": axes.literal(label)})
        )
        axes.legend(ax)
        return ax

    def plot(self, ax: Any = None, *, covariate: str | None = None, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw the data with limit arrows, and the line with its confidence band. Returns the Axes.

        The horizontal axis is ``covariate``, by default the first. Other covariates are held at their means, and
        their fitted effect is taken out of the points. ``style`` goes to the line.
        """
        design, axis, rows = self._design, self.sample.axis, self.sample.rows
        if len(design.names) == 1:
            raise InputError("A fit with no covariates has no line to draw.")
        name = design.names[1] if covariate is None else covariate
        require_choice("covariate", name, design.names[1:])
        term, ax = design.names.index(name), axes.axes(ax)
        across = next(each.axis for each in design.covariates if name in each.terms)
        axes.label_axis(ax.xaxis, name, across.unit, across.is_magnitude)
        adjusted = ", other covariates at their means" if len(design.names) > 2 else ""
        axes.label_axis(ax.yaxis, axis.name + adjusted, axis.unit, axis.is_magnitude)
        alone = np.zeros_like(design.matrix)
        alone[[0, term]] = design.matrix[[0, term]]
        shift = self._latent(alone) - self._latent(design.matrix)
        x = design.matrix[term] * design.scales[term] + design.centres[term]
        lines.draw_data(ax, x, rows.low + shift, rows.high + shift, self._limits_in(term), rows.errors)
        return self._draw_line(ax, term, level, style)


def equation_text(params: Mapping[str, Any], errors: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {plus_minus(bare(params[name]), bare(errors[name]))}" for name in params)


def least_squares(design: Array, values: Array, weights: Array | None = None) -> Array:
    weighted = design if weights is None else design * weights
    return np.linalg.lstsq(weighted @ design.T, weighted @ values)[0]


def require_detections(sample: Sample, needed: int, purpose: str) -> None:
    if (count := sample.rows.tally(sample.detected)) < needed:
        raise IdentifiabilityError(
            f"{sample.name!r} has too few detections: {count}, where {purpose} needs at least {needed}. Use fewer "
            "covariates, or quote the limits."
        )
