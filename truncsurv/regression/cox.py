"""Proportional hazards, the right way round for upper limits and magnitudes."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.newton import maximize
from .._kernels.partial_likelihood import PartialLikelihood
from ..errors import ConvergenceError, IdentifiabilityError, InputError, optional_module, require_choice
from ..plotting import axes
from ..results.hypothesis_test import HypothesisTest
from ..results.result import ONE_SIGMA
from ..sample.axis import unit_ratio
from ..sample.handover import to_lifelines
from ..sample.sample import Sample
from .design import Design, with_covariates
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
    log_likelihood: float

    @cached_property
    def fitter(self) -> Any:
        """The same model as a ``lifelines.CoxPHFitter``, for its diagnostics. It needs the ``lifelines`` extra.

        Its durations are the ranks of the values, counted from the side away from the limits.
        """
        lifelines = optional_module("lifelines", "fitter", "lifelines")

        design, frame = self._design, to_lifelines(self.sample.rows, self.sample.axis, as_ranks=True)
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
                frame, **columns, robust=self.sample.rows.weights is not None, fit_options=options
            )

    @property
    def statistic(self) -> float:
        return self.score_test.statistic

    @property
    def pvalue(self) -> float:
        return self.score_test.pvalue

    @cached_property
    def _parameters(self) -> dict[str, tuple[float, Any, Array]]:
        design = self._design
        rows = list(zip(design.names, design.units, design.to_physical(), strict=True))[1:]
        return {
            name: (float(gradient @ self._solution), unit_ratio(None, unit), gradient) for name, unit, gradient in rows
        }

    def predict(self, data: Any = None, kind: str = "latent") -> Any:
        """The logarithm of the hazard, relative to an object with the mean covariates."""
        require_choice("kind", kind, ("latent",))
        return self._solution @ self._design.at(data)

    def _settings(self) -> dict[str, Any]:
        return {"log_likelihood": self.log_likelihood, "score_statistic": self.statistic, "score_pvalue": self.pvalue}

    def plot(self, ax: Any = None, *, covariate: str | None = None, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw each coefficient, times the standard deviation of its covariate, with its interval."""
        ax, names, scales = axes.axes(ax), list(self._parameters), self._design.scales[1:]
        lower, upper = np.array([self._bounds(name, level) for name in names]).T * scales
        ax.errorbar(self._solution[1:], np.arange(len(names)), xerr=(upper - lower) / 2, **({"fmt": "o"} | style))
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
    covariance, variance = np.zeros((size + 1, size + 1)), -hessian
    covariance[1:, 1:] = naive
    if rows.weights is not None:
        covariance[1:, 1:] = naive @ likelihood.score_variance(found.point) @ naive / weights.mean() ** 2
        variance = likelihood.score_variance(np.zeros(size), efron=False)
    test = chi_square_test("Global score test", float(score @ np.linalg.lstsq(variance, score)[0]), size)
    sense = (
        "" if sample.unit is None else " (brighter)" if (direction > 0) == sample.axis.is_magnitude else " (fainter)"
    )
    return CoxFit(
        method="Cox proportional hazards",
        sample=sample,
        references=("Cox 1972, JRSS B 34, 187", "Efron 1977, JASA 72, 557"),
        notes=[
            f"a positive coefficient means {'lower' if direction > 0 else 'higher'} {sample.name}{sense}",
            f"global score test: chi-square {test.statistic:.5g} on {size}, p = {test.pvalue:.2g}",
        ],
        score_test=test,
        log_likelihood=found.value,
        _design=design,
        _standard=Standard(0.0, 1.0),
        _solution=np.append(0.0, found.point),
        _covariance=covariance,
    ).checked(exact_covariates)
