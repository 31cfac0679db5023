"""The three ways to fit a line and its selection together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._kernels import Array, selection
from .._kernels.censored_likelihood import probit, unbounded_direction
from .._kernels.newton import Maximum, inverse
from .._kernels.selection import SERIES_TERMS, Problem, TwoStep, likelihood_maxima, mills_ratio, series_fit
from ..errors import ConvergenceError, IdentifiabilityError, warn
from ..fitting.likelihood import Likelihood, differenced
from ..fitting.parameters import Parameter, Parameters
from ..fitting.replicates import Bootstrap
from ..fitting.uncertainty import Normal, Refits, Uncertainty
from ..results.hypothesis_test import HypothesisTest, two_sided
from ..sample.axis import Axis
from ..sample.sample import Sample
from .design import Design
from .diagnostics import chi_square_test
from .regression import Standard, coefficients, least_squares, line_parameters

DISAGREEMENT = 3.0
"""How many of its errors the two-step estimate may lie from the likelihood's before a warning."""


@dataclass(frozen=True)
class _BothSteps:
    problem: Problem
    start: Array
    is_series: bool
    size: int

    def __call__(self, rng: np.random.Generator) -> Array:
        rows = self.problem.is_selected.size
        problem = self.problem.take(rng.integers(rows, size=rows))
        first = probit(problem.selection, problem.is_selected, start=self.start)
        if (
            not first.converged
            or np.unique(first.point @ problem.selection[:, problem.is_selected]).size <= self.size + 1
        ):
            return np.full(self.size, np.nan)
        if np.ptp(mills_ratio(first.point @ problem.selection[:, problem.is_selected])) < 1e-6:
            return np.full(self.size, np.nan)
        return series_fit(problem, first)[0] if self.is_series else TwoStep(problem, first).solution


def first_step(design: Design, is_selected: Array) -> Maximum:
    """The probit fit, refused if a covariate alone decides what is selected."""
    design.require_independent()
    first = probit(design.matrix, is_selected)
    # Separation shows as a vanishing information; only then is the exact check worth its cost.
    if not first.converged or np.diag(inverse(first.information)).max() > 100:
        limits = np.where(is_selected, 0.0, -np.inf), np.where(is_selected, np.inf, 0.0)
        if (direction := unbounded_direction(*limits, design.matrix)) is not None:
            raise IdentifiabilityError(
                f"The rows with a value are separated from the others by {design.involved(direction)}, so that "
                "coefficient runs to infinity. Drop it, or treat a sharp cut as truncation in tobit."
            )
    if not first.converged:
        raise ConvergenceError("The probit step did not converge. Use fewer selection covariates.")
    return first


def two_step(problem: Problem, first: Maximum) -> tuple[TwoStep, float]:
    """The second step, and the share of the inverse Mills ratio's variance that the covariates explain."""
    steps = TwoStep(problem, first)
    unexplained = np.var(steps.mills - least_squares(problem.design, steps.mills) @ problem.design)
    if not unexplained > 1e-12 * np.mean(steps.mills**2):
        raise IdentifiabilityError(
            "The inverse Mills ratio is collinear with the covariates, so selection cannot be told from them. Add a "
            "continuous variable that affects selection alone."
        )
    return steps, float(1 - unexplained / np.var(steps.mills))


def warn_if_degenerate(steps: TwoStep, covariance: Array | None) -> list[str]:
    rho = steps.solution[-2] / steps.solution[-1]
    if abs(rho) <= 1:
        return []
    has_undefined = covariance is not None and (np.diag(covariance) < 0).any()
    undefined = ", and some errors are undefined" if has_undefined else ""
    message = (
        f"The two-step fit implies rho = {rho:.3f}, which no correlation can be{undefined}: the model fits badly or "
        "the data are too few."
    )
    warn(message)
    return [message]


@dataclass(frozen=True)
class _Joint(Likelihood):
    """The point is the line, log sigma, atanh(rho), and the selection coefficients."""

    parameters: Parameters
    kernel: selection.Likelihood
    terms: int
    offset: float

    def _log(self, point: Array) -> float:
        line, (log_sigma, angle), gamma = np.split(point, [self.terms, self.terms + 2])
        precision = np.exp(-log_sigma)
        return self.kernel(np.concatenate((gamma, line * precision, [precision, angle])))[0] + self.offset


@dataclass(frozen=True)
class SelectionModel:
    """What the three methods share. Each gives the fields of its result."""

    y: Sample
    design: Design
    chooser: Design
    standard: Standard
    problem: Problem
    first: Maximum
    steps: TwoStep

    def _selection(self, size: int) -> Parameters:
        """The selection coefficients, which end a point of this size."""
        first = size - len(self.chooser.names)
        return Parameters(coefficients(self.chooser, Standard(0.0, 1.0), Axis(""), size, first), np.zeros(size))

    def _probit_fields(self) -> dict[str, Any]:
        probit_fit = Normal(self.first.point, inverse(self.first.information))
        return {"_selection": self._selection(self.first.point.size), "_first_step": probit_fit}

    def _refits(self, point: Array, is_series: bool, bootstrap: Callable[..., Bootstrap]) -> Refits:
        in_order = self.problem.take(np.argsort(self.first.point @ self.chooser.matrix))
        make_refit = partial(_BothSteps, in_order, self.first.point, is_series, point.size)
        return Refits(point, bootstrap(make_refit), len(self.y))

    def by_two_steps(self, bootstrap: Callable[..., Bootstrap] | None) -> dict[str, Any]:
        point = self.steps.solution
        mills, sigma = point[-2:]
        on_mills, on_sigma = np.eye(point.size)[-2:]
        scale = self.standard.scale
        unit = self.y.axis.step_unit
        others = [
            Parameter("inverse_mills", unit=unit, direction=scale * on_mills),
            Parameter.through("sigma", scale * sigma, scale * on_sigma, point, unit, is_log=True),
            Parameter.through("rho", mills / sigma, (on_mills - mills / sigma * on_sigma) / sigma, point, None),
        ]
        uncertainty: Uncertainty
        if bootstrap is None:
            uncertainty = Normal(point, self.steps.covariance())
        else:
            uncertainty = self._refits(point, False, bootstrap)
        z = self.steps.null_z()
        return self._probit_fields() | {
            "_parameters": line_parameters(self.y, self.design, self.standard, point, *others),
            "_uncertainty": uncertainty,
            "selection_test": HypothesisTest("Test of rho sigma = 0", z * z, two_sided(z), z),
            "notes": warn_if_degenerate(self.steps, uncertainty.covariance if bootstrap is None else None),
        }

    def by_series(self, bootstrap: Callable[..., Bootstrap]) -> dict[str, Any]:
        point, statistic = series_fit(self.problem, self.first)
        rho = Parameter("rho", np.nan, direction=np.full(point.size, np.nan))
        return self._probit_fields() | {
            "_parameters": line_parameters(self.y, self.design, self.standard, point, rho, has_intercept=False),
            "_uncertainty": self._refits(point, True, bootstrap),
            "selection_test": chi_square_test("Score test of the selection terms", statistic, SERIES_TERMS),
            "notes": [],
        }

    def _doubts(self, maxima: list[Maximum], edge_is_higher: bool) -> list[str]:
        rhos = np.tanh([each.point[-1] for each in maxima])
        mills, sigma = self.steps.solution[-2:]
        with np.errstate(invalid="ignore"):
            error = np.sqrt(self.steps.covariance()[-2, -2])
        is_far = abs(rhos[0] / maxima[0].point[-2] - mills) > DISAGREEMENT * error
        notes = []
        if is_far or np.argmin(np.abs(rhos - mills / sigma)):
            notes.append(
                f"Maximum likelihood gives rho = {rhos[0]:.3f}, which disagrees with the two-step {mills / sigma:.3f}. "
                'Skewed errors alone can do that; prefer method="two-step".'
            )
        if edge_is_higher:
            notes.append(
                "The likelihood is higher still toward |rho| = 1; this is its highest maximum inside that range."
            )
        for note in notes:
            warn(note)
        return notes

    def by_likelihood(self) -> dict[str, Any]:
        maxima, independent, edge_is_higher = likelihood_maxima(self.problem, self.first)
        if not maxima:
            raise ConvergenceError(
                'The likelihood rises all the way to |rho| = 1, and has no maximum. Use method="two-step".'
            )
        best = maxima[0]
        split = len(self.chooser.names)

        def from_kernel(inner: Array) -> Array:
            return np.concatenate((inner[split:-2] / inner[-2], [-np.log(inner[-2]), inner[-1]], inner[:split]))

        point = from_kernel(best.point)
        jacobian = differenced(from_kernel, best.point)
        sigma = Parameter("sigma", self.standard.scale, unit=self.y.axis.step_unit, is_log=True, is_scatter=True)
        rho = Parameter("rho", is_correlation=True)
        parameters = line_parameters(self.y, self.design, self.standard, point, sigma, rho)
        offset = -len(self.y) * np.log(self.standard.scale)
        ratio = chi_square_test("Likelihood-ratio test of rho = 0", 2 * (best.value - independent), 1)
        z = float(np.sign(best.point[-1]) * ratio.statistic**0.5)
        return {
            "_parameters": parameters,
            "_uncertainty": Normal(point, jacobian.T @ inverse(best.information) @ jacobian, is_curvature=True),
            "_likelihood": _Joint(parameters, selection.Likelihood(self.problem), len(self.design.names), offset),
            "_selection": self._selection(point.size),
            "selection_test": HypothesisTest(ratio.method, ratio.statistic, ratio.pvalue, z),
            "other_maxima": tuple((float(np.tanh(each.point[-1])), each.value + offset) for each in maxima[1:]),
            "notes": self._doubts(maxima, edge_is_higher),
        }
