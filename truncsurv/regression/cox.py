"""Proportional hazards, the right way round for upper limits and magnitudes."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.newton import maximize
from .._kernels.partial_likelihood import PartialLikelihood
from ..errors import ConvergenceError, IdentifiabilityError, InputError, optional_module
from ..fitting.likelihood import Analytic
from ..fitting.parameters import Parameter, Parameters
from ..fitting.uncertainty import Normal
from ..plotting import axes
from ..results.hypothesis_test import HypothesisTest
from ..results.result import ONE_SIGMA
from ..sample.axis import unit_ratio
from ..sample.covariates import with_covariates
from ..sample.handover import to_lifelines
from ..sample.sample import Sample
from .design import Design
from .diagnostics import chi_square_test
from .regression import Regression, Standard, require_detections

RUNAWAY_ERROR = 30.0
"""An error this large on a standardised coefficient means that the likelihood has no maximum in it."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CoxFit(Regression):
    """``params`` are logarithms of hazard ratios; there is no intercept.

    Attributes
    ----------
    score_test : HypothesisTest
        ASURV's global test that no covariate matters, with Breslow's rule for ties.
        ``statistic`` and ``pvalue`` are its own.
    log_likelihood : float
        The partial likelihood, with Efron's rule for ties.
    """

    score_test: HypothesisTest

    @cached_property
    def fitter(self) -> Any:
        """The same model as a ``lifelines.CoxPHFitter``, for its diagnostics. It needs the ``lifelines`` extra.

        Its durations are the ranks of the values, counted from the side away from the limits.
        """
        lifelines = optional_module("lifelines", "fitter", "lifelines")

        design, frame = self._design, to_lifelines(self.y.rows, self.y.axis, as_ranks=True)
        columns = {
            "duration_col": "durations",
            "event_col": "event_observed",
            "entry_col": "entry",
            "weights_col": "weights",
        }
        columns = {keyword: f"({name})" for keyword, name in columns.items() if name in frame}
        frame.columns = [f"({name})" for name in frame]
        frame[design.names[1:]] = (design.matrix[1:] * design.scales[1:, None] + design.centres[1:, None]).T
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # lifelines' advice has absolute thresholds, and the fit is already checked
            options = {"precision": 1e-9, "r_precision": 1e-14}
            return lifelines.CoxPHFitter().fit(
                frame, **columns, robust=self.y.rows.weights is not None, fit_options=options
            )

    @property
    def statistic(self) -> float:
        return self.score_test.statistic

    @property
    def pvalue(self) -> float:
        return self.score_test.pvalue

    def _directions(self, matrix: Array) -> Array:
        return matrix[1:]

    def _quantity(self, values: Array) -> Array:
        return values

    def predict(self, data: Any = None, kind: str = "latent", *, level: float | None = None) -> Any:
        """The logarithm of the hazard, relative to that at the mean covariates; or, with ``level``, its interval."""
        return super().predict(data, kind, level=level)

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"score_statistic": self.statistic, "score_pvalue": self.pvalue}

    def plot(self, ax: Any = None, *, covariate: str | None = None, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw each coefficient, times the standard deviation of its covariate, with its interval."""
        ax = axes.axes(ax)
        names = self._parameters.names
        lower, upper = self._uncertainty.along(np.eye(len(names)), level)
        ax.errorbar(self._point, np.arange(len(names)), xerr=(upper - lower) / 2, **({"fmt": "o"} | style))
        ax.axvline(0, color="0.4", linestyle="--", linewidth=1)
        ax.set_yticks(np.arange(len(names)), [axes.literal(name) for name in names])
        ax.set(xlabel="ln hazard ratio for one standard deviation", ylim=(len(names) - 0.5, -0.5))
        ax.tick_params(axis="y", which="minor", left=False, right=False)
        return ax


def cox(sample: Sample, covariates: Any, *, exact_covariates: bool = False) -> CoxFit:
    """Fit a proportional-hazards model to a sample with limits on one side (Cox 1972).

    The hazard runs from the side away from the limits toward them, and is ``h0(y) exp(x'b)``. So when the limits are
    non-detections, a positive coefficient means brighter, in fluxes and in magnitudes alike.

    Parameters
    ----------
    sample : Sample
        It may be truncated on the side away from its limits.
    covariates : list of str, or dict of name to array
    exact_covariates : bool
        Go on although the covariates have errors that would move a slope by more than its own.

    Returns
    -------
    CoxFit

    Examples
    --------
    >>> flux = ts.Sample([1, 3, 2, 5, 4, 6] * u.mJy, detected=[0, 1, 1, 1, 1, 1])
    >>> ts.cox(flux, {"x": [1, 2, 3, 4, 5, 6]}).params["x"] > 0
    True
    """
    sample = with_covariates(sample, covariates)
    design = Design(covariates, sample.data, len(sample))
    if len(design.names) == 1:
        raise InputError("cox needs at least one covariate. For the distribution alone, use kaplan_meier.")
    if sample.rows.counts is not None:
        sample, design = sample.expanded(), design.repeated(sample.rows.expansion())
    design.require_independent()
    require_detections(sample, len(design.names), "this model")
    rows, direction = sample.rows.upward(prefer_mirrored=not sample.axis.is_magnitude)
    if not sample.rows.product_limit_direction:
        raise InputError(f"cox treats limits on one side and truncation on the other, but {sample.summary}. Use tobit.")
    weights, size = np.ones(len(rows)) if rows.weights is None else rows.weights, len(design.names) - 1
    likelihood = PartialLikelihood(
        rows.value, rows.side == 0, rows.window_low, weights, design.matrix[1:], sample.axis.floor
    )
    found = maximize(likelihood, np.zeros(size), weights.sum())
    if not np.isfinite(found.information).all():
        raise ConvergenceError("The Cox fit did not converge. Drop any covariate that orders the detections perfectly.")
    curvatures, directions = np.linalg.eigh(found.information / weights.mean())
    naive = (directions / np.maximum(curvatures, 1e-12)) @ directions.T
    if (runaway := np.diag(naive) > RUNAWAY_ERROR**2).any() or not found.converged:
        raise IdentifiabilityError(
            f"{design.involved(np.append(0, runaway)) if runaway.any() else 'A covariate'} orders the detections "
            "perfectly, or separates them from the limits, so its coefficient runs to infinity. Drop it."
        )
    _, score, hessian = likelihood(np.zeros(size), efron=False)
    covariance = naive
    variance = -hessian
    if rows.weights is not None:
        covariance = naive @ likelihood.score_variance(found.point) @ naive / weights.mean() ** 2
        variance = likelihood.score_variance(np.zeros(size), efron=False)
    test = chi_square_test("Global score test", float(score @ np.linalg.lstsq(variance, score)[0]), size)
    sense = (
        "" if sample.unit is None else " (brighter)" if (direction > 0) == sample.axis.is_magnitude else " (fainter)"
    )
    terms = zip(design.names[1:], design.scales[1:], design.units[1:], strict=True)
    parameters = Parameters([Parameter(name, 0.0, 1 / scale, unit_ratio(None, unit)) for name, scale, unit in terms])
    return CoxFit(
        method="Cox proportional hazards",
        y=sample,
        references=("Cox 1972, JRSS B 34, 187", "Efron 1977, JASA 72, 557"),
        notes=[
            f"a positive coefficient means {'lower' if direction > 0 else 'higher'} {sample.name}{sense}",
            f"global score test: chi-square {test.statistic:.5g} on {size}, p = {test.pvalue:.2g}",
        ],
        score_test=test,
        _design=design,
        _standard=Standard(0.0, 1.0),
        _parameters=parameters,
        _uncertainty=Normal(found.point, covariance, is_curvature=rows.weights is None),
        _likelihood=Analytic(parameters, likelihood),
    ).checked(exact_covariates)
