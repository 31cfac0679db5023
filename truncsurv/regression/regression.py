"""What the results of all regressions share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._kernels import Array
from .._kernels.ties import RELATIVE
from ..curves.drawing import draw_rows, label_axes
from ..errors import IdentifiabilityError, require_choice
from ..fitting.fit import Fit
from ..fitting.parameters import Parameter, Parameters
from ..plotting import axes, lines
from ..results.estimate import bare, plus_minus
from ..results.result import ONE_SIGMA, Interval
from ..sample.axis import Axis, unit_ratio
from ..sample.rows import BETWEEN, Rows
from ..sample.sample import Sample
from .design import Design, require_exact
from .view import View


@dataclass(frozen=True)
class Standard:
    """The shift and scale that put a sample's values near zero and one."""

    centre: float
    scale: float

    @classmethod
    def of(cls, sample: Sample) -> Standard:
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

    def _x_rows(self, view: View) -> Rows:
        """With any limits and errors, for the fits that take them."""
        return Rows.exact(view.x)

    def _scatter(self) -> float | None:
        """The half-width of the intrinsic scatter to draw about the line, if the model has one."""
        return bare(self.params["sigma"]) if "sigma" in self.params and self._has_intercept else None

    def _x_axis(self, view: View) -> Axis:
        return replace(view.covariate.axis, name=view.name)

    def plot(self, ax: Any = None, *, covariate: str | None = None, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw the data with limit arrows, and the line with its confidence band. Returns the Axes.

        The horizontal axis is ``covariate``, by default the first that is numerical. Terms that are functions of it,
        such as its square, follow it. The groups of a category get their own colours and lines. Other covariates
        are held at their means, and their fitted effect is taken out of the points. ``style`` goes to the lines.
        """
        view = View(self._design, covariate)
        ax = axes.axes(ax)
        name = f"{self.y.name}, other covariates at their means" if view.held else self.y.name
        label_axes(ax, self._x_axis(view), replace(self.y.axis, name=name))
        shift = self._standard.centre - self._latent(view.held_part())
        across = self._x_rows(view)
        up = replace(
            self.y.rows,
            value=self.y.rows.value + shift,
            top=None if self.y.rows.top is None else self.y.rows.top + shift,
        )
        label = style.pop("label", self.method if self._has_intercept else f"{self.method} (slope only)")
        for group, rows, x, matrix in view.lines():
            look = style | {"label": axes.literal(label if group is None else group)}
            colour = lines.draw_line(
                ax, x, self._latent(matrix), self._line_band(matrix, level), self._scatter(), **look
            )
            draw_rows(ax, across.take(rows), up.take(rows), None if group is None else colour)
        axes.legend(ax, None if view.groups is None else axes.literal(view.groups.axis.name))
        return ax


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
