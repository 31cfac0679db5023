"""The result of a Tobit fit: predictions, effects, diagnostics and plots."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from .._kernels.error_laws import Law
from ..curves.drawing import draw_rows
from ..errors import InputError, require_choice
from ..fitting.fit import Fit
from ..fitting.likelihood import differenced
from ..fitting.parameters import Parameter, Parameters
from ..plotting import axes
from ..results.estimate import bare, with_unit
from ..results.hypothesis_test import HypothesisTest
from ..results.result import ONE_SIGMA, Interval, ReadOnly
from ..sample.axis import Axis, unit_ratio
from ..sample.columns import on_axis
from ..sample.data import Data
from ..sample.rows import ABOVE, BELOW, Rows
from .design import Design
from .diagnostics import chi_square_test
from .regression import Regression, Standard, coefficients, equation_text, least_squares
from .thresholds import threshold_of

KINDS = ("latent", "observed", "detected", "probability")
DOUBTFUL = 0.05
STEP = 1e-5
ADVICE = {
    "heteroscedasticity": ("equal scatter", "model it with scale=, or use clad or symmetric_least_squares"),
    "normality": ("the errors' shape", 'use clad, or for heavy tails distribution="t"'),
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CensoredModel(Regression):
    """A line with errors of known shape about it, from which what a survey would record can be predicted."""

    _law: Law
    _scale_design: Design | None = None

    def _sigma(self, point: Array, scale_matrix: Array | None) -> Any:
        """The intrinsic scatter in the sample's unit."""
        if scale_matrix is None:
            return self._parameters.values(point)[-1]
        return self._standard.scale * np.exp(point[len(self._design.names) :] @ scale_matrix)

    def _scale_at(self, data: Any) -> Array | None:
        return None if self._scale_design is None else self._scale_design.at(data)

    def _is_own(self, matrix: Array) -> bool:
        return matrix.shape == self._design.matrix.shape and np.allclose(matrix, self._design.matrix)

    def _thresholds(self, matrix: Array, data: Any, limit: Any) -> list[Array]:
        """The window's ends and, between them, the ends of the range that is detected."""
        sample, rows = self.y, self.y.rows
        known: list[Any] = [rows.window[0], threshold_of(sample, BELOW), threshold_of(sample, ABOVE), rows.window[1]]
        if rows.has_between:
            raise InputError(f"{sample.name!r} has intervals, so no threshold says what counts as detected.")
        if not self._is_own(matrix):
            known = [None if end is None or (end != end[0]).any() else end[0] for end in known]
        if limit is not None:
            places = [1, 2] if rows.is_censored or not rows.is_truncated else [0, 3]
            is_upper = (rows.has_above or rows.window_high is not None) and not rows.has_below
            for place, end in zip(
                places, limit if isinstance(limit, tuple) else (None, limit) if is_upper else (limit, None), strict=True
            ):
                if end is not None:
                    known[place] = on_axis(
                        sample.axis, Data(data if data is not None else sample.data).resolve(end, "limit")[0], "limit"
                    )
        if any(end is None for end in known):
            raise InputError(f"The thresholds of {sample.name!r} vary by row, so give those of these rows with limit=.")
        return [known[0], np.maximum(known[0], known[1]), np.minimum(known[2], known[3]), known[3]]

    def _expectation(self, kind: str, matrix: Array, scale: Array | None, ends: list[Array], point: Array) -> Array:
        mean = self._standard.centre + self._standard.scale * (point[: matrix.shape[0]] @ matrix)
        if kind == "latent":
            return mean
        sigma, law = self._sigma(point, scale), self._law
        with np.errstate(all="ignore"):
            outer_low, low, high, outer_high = ((end - mean) / sigma for end in ends)
            detected = np.exp(law.log_between(low, high))
            if kind == "probability":
                return detected
            inside = law.mean_between(low, high)
            if kind == "observed":
                total = detected * inside
                for edge, pair in ((low, (outer_low, low)), (high, (high, outer_high))):
                    total += np.where(pair[0] < pair[1], edge * np.exp(law.log_between(*pair)), 0.0)
                inside = total / np.exp(law.log_between(outer_low, outer_high))
            return mean + sigma * inside

    def predict(self, data: Any = None, kind: str = "latent", *, limit: Any = None, level: float | None = None) -> Any:
        """What the model expects at the rows of ``data``, or at the sample's own, from the intrinsic scatter alone.

        Parameters
        ----------
        data : Table, DataFrame or dict, optional
        kind : {"latent", "observed", "detected", "probability"}
            The mean of the true value; the mean of the listed value, with limits taken at face value; the mean
            given detection; or the probability of detection.
        limit : value, array, column name, or a tuple (low, high) of them, optional
            The threshold of these rows. By default the one that the sample's rows share.
        level : float, optional
            Give the interval of the prediction, and not its value.
        """
        require_choice("kind", kind, KINDS)
        if kind == "latent":
            return super().predict(data, level=level)
        matrix = self._design.at(data)
        expected = partial(self._expectation, kind, matrix, self._scale_at(data), self._thresholds(matrix, data, limit))
        if level is None:
            values = expected(self._point)
            return values if kind == "probability" else self._quantity(values)
        ends = self._uncertainty.interval(expected, level)
        lower, upper = ends.clip(0, 1) if kind == "probability" else map(self._quantity, ends)
        return Interval(lower, upper, level)

    def marginal_effects(self, data: Any = None, kind: str = "observed", *, limit: Any = None) -> QTable:
        """The derivative of `predict` in each covariate, averaged over the rows, with its error."""
        require_choice("kind", kind, KINDS)
        design, matrix, scale = self._design, self._design.at(data), self._scale_at(data)
        ends = [] if kind == "latent" else self._thresholds(matrix, data, limit)

        def moved(values: Array | None, of: Design | None, name: str, step: float) -> Any:
            if values is None or of is None or name not in of.names:
                return values
            return values + (step / of.scales * (np.array(of.names) == name))[:, None]

        weights = self.y.rows.total_weights if self._is_own(matrix) else None
        shares = np.full(matrix.shape[1], 1 / matrix.shape[1]) if weights is None else weights / weights.sum()

        def effects(point: Array) -> Array:
            means = [
                [
                    self._expectation(
                        kind,
                        moved(matrix, design, name, step),
                        moved(scale, self._scale_design, name, step),
                        ends,
                        point,
                    )
                    @ shares
                    for step in (size * STEP, -size * STEP)
                ]
                for name, size in zip(design.names[1:], design.scales[1:], strict=True)
            ]
            return np.array([up - down for up, down in means]) / (2 * STEP * design.scales[1:])

        error = self._uncertainty.spread(differenced(effects, self._point, 1e-3))
        units = [
            str(unit_ratio(None if kind == "probability" else self.y.axis.step_unit, unit) or "")
            for unit in design.units[1:]
        ]
        columns = {"covariate": design.names[1:], "effect": effects(self._point), "error": error, "unit": units}
        return self._table(columns, variable=self.y.name, kind=kind)

    def _row_sigma(self) -> Any:
        sigma, error = self._sigma(self._point, self._scale_at(None)), self.y.rows.error
        return sigma if error is None else np.hypot(sigma, np.nan_to_num(error))

    def expected_values(self) -> Any:
        """Each row's expected true value: for a limit, the model's mean beyond it; for a detection, itself."""
        rows, mean, sigma = self.y.rows, self._latent(self._design.matrix), self._row_sigma()
        low, high = np.maximum(rows.low, rows.window[0]), np.minimum(rows.high, rows.window[1])
        with np.errstate(all="ignore"):
            # Measurement error takes its share of a limit's departure from the line.
            pull = self._sigma(self._point, self._scale_at(None)) ** 2 / sigma
            expected = mean + pull * self._law.mean_between((low - mean) / sigma, (high - mean) / sigma)
        return self.y.axis.quantity(np.where(rows.side == 0, rows.value, expected))

    def plot_residuals(self, ax: Any = None) -> Any:
        """Draw the residuals, in units of the scatter, against the fitted value. Returns the Axes."""
        ax, axis, rows = axes.axes(ax), self.y.axis, self.y.rows
        mean, sigma = self._latent(self._design.matrix), self._row_sigma()
        axes.label_axis(ax.xaxis, f"Fitted {axis.name}", axis.unit, axis.is_magnitude)
        axes.label_axis(ax.yaxis, "Residual / scatter", None, axis.is_magnitude)
        draw_rows(ax, Rows.exact(mean), Rows.between((rows.low - mean) / sigma, (rows.high - mean) / sigma))
        for height in (-2, 0, 2):
            ax.axhline(height, color="C0", linewidth=1, linestyle="--" if height else "-")
        axes.legend(ax)
        return ax

    @cached_property
    def least_squares(self) -> Mapping[str, Any]:
        """The biased coefficients that least squares gives with the limits taken as values, for comparison."""
        design, rows = self._design, self.y.rows
        values = design.to_physical() @ least_squares(design.matrix, self._standard(rows.value), rows.total_weights)
        values = values * self._standard.scale + self._standard.centre * (np.arange(values.size) == 0)
        return ReadOnly(
            {
                name: with_unit(value, self._parameters[name].unit)
                for name, value in zip(design.names, values, strict=True)
            }
        )

    def _printed(self) -> dict[str, list[Any]]:
        naive = {name: bare(value) for name, value in self.least_squares.items()}
        return super()._printed() | {"least squares (biased)": [naive.get(name, "") for name in self.params]}

    def _diagnosis(self, tests: Mapping[str, HypothesisTest]) -> list[str]:
        return [
            f"{name} test: p = {test.pvalue:.2g}"
            + (
                f", so {ADVICE[name][0]} is doubtful and the fit may be biased; {ADVICE[name][1]}"
                if test.pvalue < DOUBTFUL
                else ""
            )
            for name, test in tests.items()
        ]

    def plot(self, ax: Any = None, *, covariate: str | None = None, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw the fit over its data; with no covariates, the fitted distribution over the limits and detections."""
        if len(self._design.names) > 1:
            return super().plot(ax, covariate=covariate, level=level, **style)
        ax, axis, rows = axes.axes(ax), self.y.axis, self.y.rows
        axes.label_axis(ax.xaxis, axis.name, axis.unit, axis.is_magnitude)
        centre, sigma = self._values[0], np.sqrt(np.mean(self._row_sigma() ** 2))
        x = np.linspace(min(centre - 4 * sigma, rows.value.min()), max(centre + 4 * sigma, rows.value.max()), 400)
        density = np.exp(self._law.log_pdf((x - centre) / sigma)) / sigma
        style["label"] = axes.literal(style.get("label", self.method))
        colour = ax.plot(x, density, **style)[0].get_color()
        side = np.where(np.abs(rows.side) == 1, rows.side, 0)
        axes.draw_points(ax, rows.value, density.max() * np.where(side, -0.09, -0.04), side, color=colour)
        ax.set_ylabel("Probability density")
        axes.legend(ax)
        return ax


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TobitFit(CensoredModel):
    """A maximum-likelihood Tobit fit.

    Attributes
    ----------
    log_likelihood : float
    scale_params, scale_errors : mapping
        The coefficients of the natural logarithm of sigma. With ``scale=``, these replace ``params["sigma"]``.
    """

    _diagnose: Callable[[], Mapping[str, HypothesisTest]]

    @cached_property
    def _scale_equation(self) -> Fit:
        point = self._point
        if self._scale_design is None:

            def log_sigma(at: Array) -> Any:
                return np.log(self._sigma(at, None))

            with np.errstate(all="ignore"):
                terms = [Parameter.through("intercept", log_sigma(point), differenced(log_sigma, point), point, None)]
        else:
            standard = Standard(np.log(self._standard.scale), 1.0)
            terms = coefficients(self._scale_design, standard, Axis(""), point.size, len(self._design.names))
        return Fit(method="ln sigma", _parameters=Parameters(terms, point), _uncertainty=self._uncertainty)

    @property
    def scale_params(self) -> Mapping[str, Any]:
        return self._scale_equation.params

    @property
    def scale_errors(self) -> Mapping[str, Any]:
        return self._scale_equation.errors

    @cached_property
    def diagnostics(self) -> Mapping[str, HypothesisTest]:
        """Likelihood-ratio tests of ``"heteroscedasticity"`` and of ``"normality"`` (or the law that was chosen).

        The first frees log sigma in every covariate, and the second frees the skewness and the tails. Above 20,000
        rows they use an even subsample. There are none where noise from before a logarithm is a large part of the
        scatter, since they would mistake its skew for the population's.
        """
        return ReadOnly(self._diagnose())

    def likelihood_ratio_test(self, other: TobitFit) -> HypothesisTest:
        """Test the smaller of two nested fits to one sample against the larger."""
        if not isinstance(other, TobitFit):
            raise InputError("A likelihood-ratio test needs two maximum-likelihood Tobit fits.")
        small, large = sorted((self, other), key=lambda fit: fit._point.size)
        first, second = small.y.rows, large.y.rows
        fields = ("value", "side", "top", "window_low", "window_high", "counts", "error")
        if not all(
            str(getattr(first, name) is None) == str(getattr(second, name) is None)
            and (
                getattr(first, name) is None
                or np.array_equal(getattr(first, name), getattr(second, name), equal_nan=True)
            )
            for name in fields
        ):
            raise InputError("The two fits are to different samples, so their likelihoods cannot be compared.")
        if first.weights is not None or second.weights is not None:
            raise InputError(
                "A likelihood ratio does not hold under sampling weights. Compare each slope with its error."
            )
        extra = large._point.size - small._point.size
        pairs = ((small._design, large._design), (small._scale_design, large._scale_design))
        if (
            not extra
            or small.method != large.method
            or not all(inner is None or (outer is not None and outer.spans(inner)) for inner, outer in pairs)
        ):
            raise InputError(
                "The fits are not nested: one must have all the other's terms and more, and the same distribution."
            )
        return chi_square_test("Likelihood-ratio test", 2 * (large.log_likelihood - small.log_likelihood), extra)

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {f"{name}_pvalue": test.pvalue for name, test in self.diagnostics.items()}

    def _notes(self) -> list[str]:
        scale = [] if self._scale_design is None else [f"ln sigma: {equation_text(self._scale_equation)}"]
        return [
            *super()._notes(),
            *scale,
            f"log-likelihood {self.log_likelihood:.6g}",
            *self._diagnosis(self.diagnostics),
        ]
