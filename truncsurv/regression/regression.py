"""What the results of all regressions share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._kernels import Array
from .._kernels.ties import RELATIVE
from ..errors import IdentifiabilityError, InputError, require_choice
from ..fitting.fit import Fit
from ..fitting.parameters import Parameter, Parameters
from ..plotting import axes, lines
from ..results.estimate import bare, plus_minus
from ..results.result import ONE_SIGMA, Interval
from ..sample.axis import Axis, unit_ratio
from ..sample.rows import BETWEEN
from ..sample.sample import Sample
from .design import Design, require_exact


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


def coefficients(design: Design, standard: Standard, axis: Axis, size: int, first: int = 0) -> list[Parameter]:
    """Those of the covariates, where a point of this ``size`` holds the standardised ones from ``first`` on."""
    directions = np.zeros((len(design.names), size))
    directions[:, first : first + len(design.names)] = design.to_physical() * standard.scale
    slopes = [
        Parameter(name, unit=unit_ratio(axis.step_unit, unit), direction=direction)
        for name, unit, direction in zip(design.names, design.units, directions, strict=True)
    ]
    intercept = Parameter(
        "intercept", standard.centre, unit=axis.unit, error_unit=axis.step_unit, direction=directions[0]
    )
    return [intercept, *slopes[1:]]


def line_parameters(
    y: Sample, design: Design, standard: Standard, point: Array, *others: Parameter, has_intercept: bool = True
) -> Parameters:
    """The coefficients, which lead the point, and any others."""
    terms = coefficients(design, standard, y.axis, point.size)
    if not has_intercept:
        terms[0] = replace(terms[0], start=np.nan, direction=np.full(point.size, np.nan))
    return Parameters([*terms, *others], point)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Regression(Fit):
    """A fitted linear model of the Sample ``y``.

    Attributes
    ----------
    params, errors : mapping
        Each parameter and its one-sigma error, by name: ``"intercept"``, each covariate, and ``"sigma"`` where the
        model has a scale. Slopes carry units, in plain dex or mag where the sample is logarithmic.
    covariance : ndarray
        The covariance of ``params``, in their order and their units.
    """

    y: Sample
    _design: Design
    _standard: Standard

    @property
    def _point(self) -> Array:
        return self._uncertainty.point

    @property
    def _has_intercept(self) -> bool:
        return not np.isnan(self._values[0])

    def _directions(self, matrix: Array) -> Array:
        """The combinations of the point that give the standardised line at the columns of a design matrix."""
        return np.pad(matrix, [(0, self._point.size - len(matrix)), (0, 0)])

    def _latent(self, matrix: Array) -> Array:
        return self._standard.centre + self._standard.scale * (self._point @ self._directions(matrix))

    def _line_band(self, matrix: Array, level: float) -> Array:
        return self._standard.centre + self._standard.scale * self._uncertainty.along(self._directions(matrix), level)

    @cached_property
    def _terms(self) -> Array:
        """The standardised coefficients, as combinations of the point."""
        return self._directions(np.eye(len(self._design.names)))

    @cached_property
    def _attenuation(self) -> Array:
        return self._design.attenuation(self._point @ self._terms)

    def checked(self, exact_covariates: bool) -> Self:
        """The result, unless errors in its covariates would move a slope by more than the slope's own error."""
        if not exact_covariates and self._attenuation.any():
            shifts = self._attenuation[1:] / self._uncertainty.spread(self._terms[:, 1:])
            require_exact(dict(zip(self._design.names[1:], shifts, strict=True)))
        return self

    def _quantity(self, values: Array) -> Any:
        return self.y.axis.quantity(values * (1 if self._has_intercept else np.nan))

    def predict(self, data: Any = None, kind: str = "latent", *, level: float | None = None) -> Any:
        """The fitted line at the rows of ``data`` (a Table, DataFrame or dict), or at the sample's own.

        With ``level``, the line's interval there.
        """
        require_choice("kind", kind, ("latent",))
        matrix = self._design.at(data)
        if level is None:
            return self._quantity(self._latent(matrix))
        lower, upper = self._line_band(matrix, level)
        return Interval(self._quantity(lower), self._quantity(upper), level)

    def _settings(self) -> dict[str, Any]:
        return {"variable": self.y.name} | super()._settings()

    def _notes(self) -> list[str]:
        pulled = zip(self._design.names, self._attenuation, self._point @ self._terms, strict=True)
        noisy = [
            f"the fit ignores errors in the covariates, which move the coefficient {name!r} by about "
            f"{abs(shift) / max(abs(value), abs(value - shift)):.0%}; errors_in_variables allows for them"
            for name, shift, value in list(pulled)[1:]
            if abs(shift) > 0.01 * abs(value)
        ]
        return [self.y.summary, *super()._notes(), *noisy]

    def _limits_in(self, term: int) -> Any:
        """The sides of a covariate's limits, for the one fit that takes any."""
        return 0

    def _scatter(self, term: int, matrix: Array) -> Array | None:
        """The half-width of the intrinsic scatter to draw about the line, if the model has one."""
        has_sigma = "sigma" in self.params and self._has_intercept
        return np.full(matrix.shape[1], bare(self.params["sigma"])) if has_sigma else None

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
        design, axis, rows = self._design, self.y.axis, self.y.rows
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


def equation_text(equation: Fit) -> str:
    errors = equation.errors
    return ", ".join(f"{name} {plus_minus(bare(value), bare(errors[name]))}" for name, value in equation.params.items())


def least_squares(design: Array, values: Array, weights: Array | None = None) -> Array:
    weighted = design if weights is None else design * weights
    return np.linalg.lstsq(weighted @ design.T, weighted @ values)[0]


def require_detections(sample: Sample, needed: int, purpose: str) -> None:
    if (count := sample.rows.tally(sample.detected)) < needed:
        raise IdentifiabilityError(
            f"{sample.name!r} has too few detections: {count}, where {purpose} needs at least {needed}. Use fewer "
            "covariates, or quote the limits."
        )
