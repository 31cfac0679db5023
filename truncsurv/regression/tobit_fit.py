"""The result of a Tobit fit: predictions, effects, diagnostics and plots."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from .._kernels.censored_likelihood import CensoredLikelihood
from .._kernels.error_laws import Law
from .._kernels.newton import Derivatives, maximize
from ..errors import InputError, require_choice
from ..fitting.fit import Fit
from ..plotting import axes, lines
from ..results.estimate import bare, with_unit
from ..results.hypothesis_test import HypothesisTest
from ..results.result import ONE_SIGMA, ReadOnly, sigmas
from ..sample.axis import unit_ratio
from ..sample.columns import on_axis
from ..sample.data import Data
from ..sample.rows import ABOVE, BELOW
from .design import Design
from .diagnostics import chi_square_test, diagnose
from .regression import Regression, equation_text, least_squares
from .thresholds import threshold_of

KINDS = ("latent", "observed", "detected", "probability")
DOUBTFUL = 0.05
SLIGHT_NOISE = 0.1
"""The share of the intrinsic variance below which first-order errors serve for the diagnostics."""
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

    def _sigma(self, solution: Array, scale_matrix: Array | None) -> Any:
        """The intrinsic scatter in the sample's unit."""
        raise NotImplementedError

    def _scale_at(self, data: Any) -> Array | None:
        return None if self._scale_design is None else self._scale_design.at(data)

    def _scatter(self, term: int, matrix: Array) -> Array | None:
        return None if self._scale_design else np.full(matrix.shape[1], self._sigma(self._solution, None))

    def _is_own(self, matrix: Array) -> bool:
        return matrix.shape == self._design.matrix.shape and np.allclose(matrix, self._design.matrix)

    def _thresholds(self, matrix: Array, data: Any, limit: Any) -> list[Array]:
        """The window's ends and, between them, the ends of the range that is detected."""
        sample, rows = self.sample, self.sample.rows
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

    def _expectation(self, kind: str, solution: Array, matrix: Array, scale: Array | None, ends: list[Array]) -> Array:
        mean = self._standard.centre + self._standard.scale * (solution[: matrix.shape[0]] @ matrix)
        if kind == "latent":
            return mean
        sigma, law = self._sigma(solution, scale), self._law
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

    def predict(self, data: Any = None, kind: str = "latent", *, limit: Any = None) -> Any:
        """What the model expects at the rows of ``data``, or at the sample's own, from the intrinsic scatter alone.

        Parameters
        ----------
        data : Table, DataFrame or dict, optional
        kind : {"latent", "observed", "detected", "probability"}
            The mean of the true value; the mean of the listed value, with limits taken at face value; the mean
            given detection; or the probability of detection.
        limit : value, array, column name, or a tuple (low, high) of them, optional
            The threshold of these rows. By default the one that the sample's rows share.
        """
        require_choice("kind", kind, KINDS)
        matrix = self._design.at(data)
        if kind == "latent":
            return self.sample.axis.quantity(self._latent(matrix))
        values = self._expectation(
            kind, self._solution, matrix, self._scale_at(data), self._thresholds(matrix, data, limit)
        )
        return values if kind == "probability" else self.sample.axis.quantity(values)

    def marginal_effects(self, data: Any = None, kind: str = "observed", *, limit: Any = None) -> QTable:
        """The derivative of `predict` in each covariate, averaged over the rows, with its error."""
        require_choice("kind", kind, KINDS)
        design, matrix, scale = self._design, self._design.at(data), self._scale_at(data)
        ends = [] if kind == "latent" else self._thresholds(matrix, data, limit)

        def moved(values: Array | None, of: Design | None, name: str, step: float) -> Any:
            if values is None or of is None or name not in of.names:
                return values
            return values + (step / of.scales * (np.array(of.names) == name))[:, None]

        weights = self.sample.rows.total_weights if self._is_own(matrix) else None
        shares = np.full(matrix.shape[1], 1 / matrix.shape[1]) if weights is None else weights / weights.sum()

        def effects(solution: Array) -> Array:
            means = [
                [
                    self._expectation(
                        kind,
                        solution,
                        moved(matrix, design, name, step),
                        moved(scale, self._scale_design, name, step),
                        ends,
                    )
                    @ shares
                    for step in (size * STEP, -size * STEP)
                ]
                for name, size in zip(design.names[1:], design.scales[1:], strict=True)
            ]
            return np.array([up - down for up, down in means]) / (2 * STEP * design.scales[1:])

        steps = 1e-3 * np.eye(self._solution.size)
        gradient = np.array([effects(self._solution + step) - effects(self._solution - step) for step in steps]) / 2e-3
        error = np.sqrt(np.einsum("ik,ij,jk->k", gradient, self._solution_covariance(), gradient))
        units = [
            str(unit_ratio(None if kind == "probability" else self.sample.axis.step_unit, unit) or "")
            for unit in design.units[1:]
        ]
        columns = {"covariate": design.names[1:], "effect": effects(self._solution), "error": error, "unit": units}
        return self._table(columns, variable=self.sample.name, kind=kind)

    def _row_sigma(self) -> Any:
        sigma, error = self._sigma(self._solution, self._scale_at(None)), self.sample.rows.error
        return sigma if error is None else np.hypot(sigma, np.nan_to_num(error))

    def expected_values(self) -> Any:
        """Each row's expected true value: for a limit, the model's mean beyond it; for a detection, itself."""
        rows, mean, sigma = self.sample.rows, self._latent(self._design.matrix), self._row_sigma()
        low, high = np.maximum(rows.low, rows.window[0]), np.minimum(rows.high, rows.window[1])
        with np.errstate(all="ignore"):
            # Measurement error takes its share of a limit's departure from the line.
            pull = self._sigma(self._solution, self._scale_at(None)) ** 2 / sigma
            expected = mean + pull * self._law.mean_between((low - mean) / sigma, (high - mean) / sigma)
        return self.sample.axis.quantity(np.where(rows.side == 0, rows.value, expected))

    def plot_residuals(self, ax: Any = None) -> Any:
        """Draw the residuals, in units of the scatter, against the fitted value. Returns the Axes."""
        ax, axis, rows = axes.axes(ax), self.sample.axis, self.sample.rows
        mean, sigma = self._latent(self._design.matrix), self._row_sigma()
        axes.label_axis(ax.xaxis, f"Fitted {axis.name}", axis.unit, axis.is_magnitude)
        axes.label_axis(ax.yaxis, "Residual / scatter", None, axis.is_magnitude)
        lines.draw_data(ax, mean, (rows.low - mean) / sigma, (rows.high - mean) / sigma)
        for height in (-2, 0, 2):
            ax.axhline(height, color="C0", linewidth=1, linestyle="--" if height else "-")
        return ax

    @cached_property
    def least_squares(self) -> Mapping[str, Any]:
        """The biased coefficients that least squares gives with the limits taken as values, for comparison."""
        design, rows = self._design, self.sample.rows
        values = design.to_physical() @ least_squares(design.matrix, self._standard(rows.value), rows.total_weights)
        values = values * self._standard.scale + self._standard.centre * (np.arange(values.size) == 0)
        return ReadOnly(
            {
                name: with_unit(value, self._parameters[name][1])
                for name, value in zip(design.names, values, strict=True)
            }
        )

    def _printed(self) -> dict[str, list[Any]]:
        naive = {name: bare(value) for name, value in self.least_squares.items()}
        return super()._printed() | {"least squares (biased)": [naive.get(name, "") for name in self._parameters]}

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
        ax, axis, rows = axes.axes(ax), self.sample.axis, self.sample.rows
        axes.label_axis(ax.xaxis, axis.name, axis.unit, axis.is_magnitude)
        centre, sigma = self._parameters["intercept"][0], np.sqrt(np.mean(self._row_sigma() ** 2))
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

    log_likelihood: float
    _likelihood: CensoredLikelihood
    _has_no_scatter: bool = False
    _exact: Fit | None = None
    """Where the noise is normal on another axis, the fit that ``_likelihood`` only approximates."""

    def _sigma(self, solution: Array, scale_matrix: Array | None) -> Any:
        count = len(self._design.names)
        return self._standard.scale * np.exp(
            solution[count] if scale_matrix is None else solution[count:] @ scale_matrix
        )

    def _others(self) -> dict[str, tuple[float, Any, Array]]:
        if self._scale_design is not None:
            return {}
        sigma = 0.0 if self._has_no_scatter else float(self._sigma(self._solution, None))
        return {"sigma": (sigma, self.sample.axis.step_unit, sigma * np.eye(self._solution.size)[-1])}

    def _profile_bounds(self, level: float) -> tuple[float, float]:
        """Sigma's interval from the profile likelihood, which holds near zero, where measurement errors hide it."""
        from scipy.optimize import brentq

        if self._exact is not None:
            lower, upper = self._exact.interval("sigma", level)
            return self._standard.scale * lower, self._standard.scale * upper
        likelihood, best = self._likelihood, self._solution[-1]
        peak, drop = likelihood(self._solution)[0], sigmas(level) ** 2 / 2 * self._design_effect

        def excess(log_sigma: float) -> float:
            def at_fixed_sigma(coefficients: Array) -> Derivatives:
                value, gradient, hessian = likelihood(np.append(coefficients, log_sigma))
                return value, gradient[:-1], hessian[:-1, :-1]

            return peak - drop - maximize(at_fixed_sigma, self._solution[:-1], likelihood.total, 1e-10).value

        ends = [
            brentq(excess, best, far, xtol=1e-6) if excess(far) > 0 else np.inf * np.sign(far - best)
            for far in (best - 8, max(best, 0) + 4)
        ]
        return self._standard.scale * float(np.exp(ends[0])), self._standard.scale * float(np.exp(ends[1]))

    @cached_property
    def _errors(self) -> dict[str, float]:
        errors = dict(zip(self._parameters, np.sqrt(np.diag(self.covariance)).tolist(), strict=True))
        if (
            "sigma" in errors
            and self.sample.rows.error is not None
            and errors["sigma"] >= self._parameters["sigma"][0] * (not self._has_no_scatter) / 2
        ):
            errors["sigma"] = self._profile_bounds(ONE_SIGMA)[1] - self._parameters["sigma"][0]
        return errors

    def _bounds(self, name: str, level: float) -> tuple[float, float]:
        is_hidden = name == "sigma" and self.sample.rows.error is not None
        return self._profile_bounds(level) if is_hidden else super()._bounds(name, level)

    @cached_property
    def _scale_equation(self) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        scale = slice(len(self._design.names), None)
        solution = self._solution[scale] + np.log(self._standard.scale) * (np.arange(self._solution[scale].size) == 0)
        return self._named(
            self._scale_design or Design((), Data(None), 1), solution, self._solution_covariance()[scale, scale]
        )

    @property
    def scale_params(self) -> Mapping[str, Any]:
        return self._scale_equation[0]

    @property
    def scale_errors(self) -> Mapping[str, Any]:
        return self._scale_equation[1]

    @property
    def _design_effect(self) -> float:
        weights = self.sample.rows.weights
        return 1.0 if weights is None else float(np.average(weights**2, weights=self.sample.rows.counts))

    @cached_property
    def diagnostics(self) -> Mapping[str, HypothesisTest]:
        """Likelihood-ratio tests of ``"heteroscedasticity"`` and of ``"normality"`` (or the law that was chosen).

        The first frees log sigma in every covariate, and the second frees the skewness and the tails. Above 20,000
        rows they use an even subsample. There are none where noise from before a logarithm is a large part of the
        scatter, since they would mistake its skew for the population's.
        """
        if self._exact is None:
            return ReadOnly(diagnose(self._likelihood, self._solution, self._design_effect))
        if np.mean(self.sample.rows.variance) > SLIGHT_NOISE * self._parameters["sigma"][0] ** 2:
            return ReadOnly({})
        return ReadOnly(diagnose(self._likelihood, self._likelihood.maximize().point, self._design_effect))

    def likelihood_ratio_test(self, other: "TobitFit") -> HypothesisTest:
        """Test the smaller of two nested fits to one sample against the larger."""
        if not isinstance(other, TobitFit):
            raise InputError("A likelihood-ratio test needs two maximum-likelihood Tobit fits.")
        small, large = sorted((self, other), key=lambda fit: fit._solution.size)
        first, second = small.sample.rows, large.sample.rows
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
        extra = large._solution.size - small._solution.size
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
        return {"log_likelihood": self.log_likelihood} | {
            f"{name}_pvalue": test.pvalue for name, test in self.diagnostics.items()
        }

    def _notes(self) -> list[str]:
        scale = [] if self._scale_design is None else [f"ln sigma: {equation_text(*self._scale_equation)}"]
        return [
            *super()._notes(),
            *scale,
            f"log-likelihood {self.log_likelihood:.6g}",
            *self._diagnosis(self.diagnostics),
        ]
