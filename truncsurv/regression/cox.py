"""Proportional hazards, on lifelines, the right way round for upper limits and magnitudes."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.ties import count_below, tied_ranks
from ..errors import ConvergenceError, IdentifiabilityError, InputError, require_choice
from ..plotting import axes
from ..results.hypothesis_test import HypothesisTest
from ..results.result import ONE_SIGMA
from ..sample.axis import unit_ratio
from ..sample.handover import to_lifelines
from ..sample.sample import Sample, as_sample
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
    fitter : lifelines.CoxPHFitter
        Its durations are the ranks of the values, counted from the side away from the limits.
    score_test : HypothesisTest
        ASURV's global test that no covariate matters. ``statistic`` and ``pvalue`` are its own.
    log_likelihood : float
        The partial likelihood, with Efron's rule for ties.
    """

    fitter: Any
    score_test: HypothesisTest
    log_likelihood: float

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


def _score_statistic(sample: Sample, matrix: Array) -> float:
    """The score test at zero, with Breslow's rule for ties; under sampling weights, with the sandwich variance."""
    rows, floor = sample.rows.upward(prefer_mirrored=not sample.axis.is_magnitude)[0], sample.axis.floor
    distinct, last = tied_ranks(rows.value, floor)
    first = np.minimum(count_below(distinct, rows.window[0], floor), last)
    weights, size = np.ones(len(rows)) if rows.total_weights is None else rows.total_weights, distinct.size

    def at_risk(terms: Array) -> Array:
        return np.cumsum((np.bincount(last + 1, terms, size + 1) - np.bincount(first, terms, size + 1))[::-1])[-2::-1]

    def while_at_risk(steps: Array) -> Array:
        running = np.append(0.0, np.cumsum(steps))
        return running[last + 1] - running[first]

    risk, detected = at_risk(weights), np.bincount(last, weights * (rows.side == 0), size)
    means = np.array([at_risk(weights * term) / risk for term in matrix])
    exposure, jumps = while_at_risk(detected / risk), (rows.side == 0) * (matrix - means[:, last])
    variance = (matrix * weights * exposure) @ matrix.T - (means * detected) @ means.T
    if rows.weights is not None:
        residuals = jumps - matrix * exposure + np.array([while_at_risk(mean * detected / risk) for mean in means])
        variance = (residuals * weights * rows.weights) @ residuals.T
    score = jumps @ weights
    return float(score @ np.linalg.lstsq(variance, score)[0])


def cox(sample: Sample, covariates: Any) -> CoxFit:
    """Fit a proportional-hazards model to a sample with limits on one side (Cox 1972).

    The hazard runs from the side away from the limits toward them, and is ``h0(y) exp(x'b)``. So when the limits are
    non-detections, a positive coefficient means brighter, in fluxes and in magnitudes alike.

    Parameters
    ----------
    sample : Sample
        It may be truncated on the side away from its limits.
    covariates : list of str, or dict of name to array

    Returns
    -------
    CoxFit

    Examples
    --------
    >>> flux = ts.Sample([1, 3, 2, 5, 4, 6] * u.mJy, detected=[0, 1, 1, 1, 1, 1])
    >>> ts.cox(flux, {"x": [1, 2, 3, 4, 5, 6]}).params["x"] > 0
    True
    """
    import lifelines

    sample = as_sample(sample, "values")
    design = Design(covariates, sample.data, len(sample))
    if len(design.names) == 1:
        raise InputError("cox needs at least one covariate. For the distribution alone, use kaplan_meier.")
    if sample.rows.counts is not None:
        sample, design = sample.expanded(), design.repeated(sample.rows.expansion())
    design.require_independent()
    require_detections(sample, len(design.names), "this model")
    frame, terms, scales = to_lifelines(sample.rows, sample.axis, as_ranks=True), design.names[1:], design.scales[1:]
    columns = {
        "duration_col": "durations",
        "event_col": "event_observed",
        "entry_col": "entry",
        "weights_col": "weights",
    }
    columns = {keyword: f"({name})" for keyword, name in columns.items() if name in frame}
    direction, frame.columns = frame.attrs["direction"], [f"({name})" for name in frame]
    frame[terms] = (design.matrix[1:] * scales[:, None] + design.centres[1:, None]).T
    runaway = IdentifiabilityError(
        "A covariate orders the detections perfectly, or separates them from the limits, so its coefficient runs to "
        "infinity. Drop it."
    )
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # lifelines' advice has absolute thresholds; the checks here have none
            options = {"precision": 1e-9, "r_precision": 1e-14}
            fitter = lifelines.CoxPHFitter().fit(
                frame, **columns, robust=sample.rows.weights is not None, fit_options=options
            )
    except lifelines.exceptions.ConvergenceError as error:
        raise ConvergenceError(f"The Cox fit did not converge. {runaway}") from error
    errors = fitter.standard_errors_[terms].to_numpy() * scales
    if not (errors < RUNAWAY_ERROR).all():
        raise IdentifiabilityError(
            str(runaway).replace("A covariate", design.involved(np.append(0, ~(errors < RUNAWAY_ERROR))), 1)
        )
    covariance = np.zeros((scales.size + 1, scales.size + 1))
    naive = fitter.variance_matrix_.loc[terms, terms].to_numpy()
    covariance[1:, 1:] = naive * np.outer(*[errors / np.sqrt(np.diag(naive))] * 2)
    test = chi_square_test("Global score test", _score_statistic(sample, design.matrix[1:]), scales.size)
    sense = (
        "" if sample.unit is None else " (brighter)" if (direction > 0) == sample.axis.is_magnitude else " (fainter)"
    )
    return CoxFit(
        method="Cox proportional hazards",
        sample=sample,
        references=("Cox 1972, JRSS B 34, 187", "Davidson-Pilon 2019, JOSS 4, 1317"),
        notes=[
            f"a positive coefficient means {'lower' if direction > 0 else 'higher'} {sample.name}{sense}",
            f"global score test: chi-square {test.statistic:.5g} on {scales.size}, p = {test.pvalue:.2g}",
        ],
        fitter=fitter,
        score_test=test,
        log_likelihood=float(fitter.log_likelihood_),
        _design=design,
        _standard=Standard(0.0, 1.0),
        _solution=np.append(0.0, fitter.params_[terms].to_numpy() * scales),
        _covariance=covariance,
    )
