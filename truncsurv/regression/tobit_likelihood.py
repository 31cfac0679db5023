"""The Tobit likelihood of a sample, and its maximum."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._kernels import Array
from .._kernels.censored_likelihood import CensoredLikelihood, Observations
from .._kernels.error_laws import NORMAL, Law
from .._kernels.newton import Derivatives, inverse
from ..errors import ConvergenceError, IdentifiabilityError
from ..fitting.likelihood import Analytic, Likelihood, RowSum
from ..fitting.parameters import Parameter, Parameters
from ..fitting.rows import design_effect, normal_at_maximum
from ..fitting.uncertainty import Normal, Profile, Uncertainty
from ..sample.likelihood import RowLikelihood
from ..sample.rows import DETECTED
from ..sample.sample import Sample
from .design import Design
from .regression import Standard, line_parameters

# In standardised units: a scatter this small is an exact fit, and a variance of log sigma this large is a plateau.
SMALLEST_LOG_SIGMA, PLATEAU = -25.0, 1e4
NO_SCATTER = 1e-4
"""A scatter below this share of the measurement errors is zero."""


def _in_sigma(kernel: CensoredLikelihood, floor: float, point: Array) -> Derivatives:
    """The kernel in sigma itself, where it is smooth through zero, and not in its logarithm."""
    sigma = np.copysign(max(abs(point[-1]), floor), point[-1])
    value, gradient, hessian = kernel(np.append(point[:-1], np.log(abs(sigma))))
    hessian[-1, -1] -= gradient[-1]
    slopes = np.append(np.ones(point.size - 1), 1 / sigma)
    return value, gradient * slopes, hessian * np.outer(slopes, slopes)


def _rows_in_original_noise(
    rows: RowLikelihood, standard: Standard, matrix: Array, scale_matrix: Array | None, point: Array
) -> Array:
    line, rest = np.split(point, [len(matrix)])
    sigma = np.abs(rest[0]) if scale_matrix is None else np.exp(rest @ scale_matrix)
    return rows.about(standard.centre + standard.scale * (line @ matrix), standard.scale * sigma)


@dataclass
class TobitLikelihood:
    """The point is the standardised line, and then log sigma or its coefficients.

    Where measurement errors may hide one constant scatter, it ends in sigma itself.
    """

    sample: Sample
    design: Design
    scale: Design | None
    law: Law
    robust: bool

    def __post_init__(self) -> None:
        rows = self.sample.rows.with_even_errors()
        self.standard = standard = Standard.of(self.sample)
        self.design_effect = design_effect(rows.weights, rows.counts)
        self._has_errors = rows.error is not None and bool(rows.variance.any())
        self.is_in_original_noise = self._has_errors and bool(rows.noise_rate) and self.law is NORMAL
        low, high = rows.low, rows.high
        window = None
        if rows.is_truncated:
            low = np.maximum(low, rows.window[0])
            high = np.minimum(high, rows.window[1])
            window = standard(rows.window[0]), standard(rows.window[1])
        variance = rows.variance / standard.scale**2 if self._has_errors else None
        self._typical_error = 0.0 if variance is None else float(np.sqrt(variance.mean()))
        scale_matrix = None if self.scale is None else self.scale.matrix
        data = Observations(
            standard(low), standard(high), self.design.matrix, window, rows.total_weights, scale_matrix, variance
        )
        self.kernel = CensoredLikelihood(data, self.law)
        self.maximum = self.kernel.maximize()

    @property
    def _is_in_sigma(self) -> bool:
        return self._has_errors and self.scale is None

    def _parameters(self, point: Array) -> Parameters:
        unit = self.sample.axis.step_unit
        scale = self.standard.scale
        if self.scale is not None:
            return line_parameters(self.sample, self.design, self.standard, point)
        if self._is_in_sigma:
            sigma = Parameter("sigma", 0.0, scale, unit, is_scatter=True)
        else:
            sigma = Parameter("sigma", scale, unit=unit, is_log=True, is_scatter=True)
        return line_parameters(self.sample, self.design, self.standard, point, sigma)

    def _require_regular(self, has_no_scatter: bool) -> None:
        maximum = self.maximum
        count = len(self.design.names)
        log_sigma = maximum.point[count]
        is_regular = maximum.converged and (has_no_scatter or log_sigma > SMALLEST_LOG_SIGMA)
        if is_regular and (has_no_scatter or np.diag(inverse(maximum.information))[count:].max() < PLATEAU):
            return
        has_run_off = abs(log_sigma) > 3 or np.abs(maximum.point[count:]).max() > 10
        if not (is_regular or has_run_off or not np.isfinite(maximum.information).all()):
            raise ConvergenceError(
                f"The Tobit fit of {self.sample.name!r} did not converge. Use fewer covariates, or clad."
            )
        if log_sigma > 0:
            cause = "grows, as when truncated data fall off exponentially"
        else:
            cause = "shrinks, since one line passes through every detection and interval"
        raise IdentifiabilityError(
            f"The data do not determine the scatter of {self.sample.name!r}: the likelihood rises for ever as sigma "
            f"{cause}."
        )

    def _analytic(self) -> tuple[Likelihood, Normal]:
        rows = self.sample.rows
        point = self.maximum.point.copy()
        floor = NO_SCATTER * self._typical_error
        self._require_regular(self._is_in_sigma and np.exp(point[-1]) < floor)
        detected = rows.side == DETECTED
        count = np.count_nonzero(detected) if rows.total_weights is None else rows.total_weights @ detected
        offset = -count * np.log(self.standard.scale)
        kernel = partial(_in_sigma, self.kernel, floor / 100) if self._is_in_sigma else self.kernel
        information = self.maximum.information
        if self._is_in_sigma:
            point[-1] = np.exp(point[-1])
            information = -kernel(point)[2]
        covariance = inverse(information)
        is_curvature = not self.robust and rows.weights is None
        if not is_curvature:
            scores = self.kernel.scores(self.maximum.point)
            scores[-1] /= point[-1] if self._is_in_sigma else 1.0
            weights = 1.0 if rows.total_weights is None else rows.total_weights
            weights = weights if rows.weights is None else weights * rows.weights
            covariance = covariance @ ((scores * weights) @ scores.T) @ covariance
        return Analytic(self._parameters(point), kernel, offset), Normal(point, covariance, is_curvature=is_curvature)

    def _in_original_noise(self, first_order: Array) -> tuple[Likelihood, Normal]:
        """Near its limit, a flux's noise is far from normal in dex. The first-order fit starts the exact one."""
        rows = self.sample.rows
        start = first_order.copy()
        if self._is_in_sigma:
            start[-1] = max(start[-1], self._typical_error / 3)  # at zero, the likelihood has no slope to climb
        scale_matrix = None if self.scale is None else self.scale.matrix
        of_rows = partial(_rows_in_original_noise, RowLikelihood(rows), self.standard, self.design.matrix, scale_matrix)
        likelihood = RowSum(self._parameters(start), of_rows, rows.counts, rows.weights)
        return likelihood, normal_at_maximum(likelihood, is_smooth=True, robust=self.robust)

    def solve(self) -> tuple[Likelihood, Uncertainty]:
        likelihood, normal = self._analytic()
        if self.is_in_original_noise:
            likelihood, normal = self._in_original_noise(normal.point)
        if not self._is_in_sigma:
            return likelihood, normal
        if normal.point[-1] < NO_SCATTER * self._typical_error:
            normal.point[-1] = 0.0
        # The profile holds near zero, where measurement errors hide the scatter.
        return likelihood, Profile(normal, likelihood, ["sigma"], self.design_effect)
