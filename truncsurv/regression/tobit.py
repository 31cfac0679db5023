"""Regression with errors of known shape, under censoring and truncation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.censored_likelihood import unbounded_direction
from .._kernels.error_laws import NORMAL, Law, Logistic, Student
from .._kernels.selection import Problem
from ..errors import IdentifiabilityError, InputError, TruncsurvError, require_choice
from ..fitting.parameters import Parameter
from ..fitting.uncertainty import Normal
from ..results.hypothesis_test import HypothesisTest
from ..sample.covariates import with_covariates
from ..sample.data import Data
from ..sample.sample import Sample
from .design import Design
from .diagnostics import diagnose
from .regression import Standard, line_parameters, require_detections
from .selection_model import first_step, two_step, warn_if_degenerate
from .thresholds import above_threshold
from .tobit_fit import CensoredModel, TobitFit
from .tobit_likelihood import TobitLikelihood

SLIGHT_NOISE = 0.1
"""The share of the intrinsic variance below which first-order errors serve for the diagnostics."""


def require_bounded(sample: Sample, design: Design, low: Array, high: Array) -> None:
    """Refuse a model whose coefficients the detections and limits leave free to run off to infinity."""
    rows, terms = sample.rows, len(design.names)
    is_pinned = np.isfinite(low) & np.isfinite(high)
    pinned = rows.tally(is_pinned)
    if pinned > terms and design.is_clearly_independent(is_pinned):
        return
    design.require_independent()
    if pinned <= terms and not (rows.has_above and rows.has_below and rows.tally() > terms + 1):
        require_detections(sample, terms + 1, "this model")
    if (direction := unbounded_direction(low, high, design.matrix)) is not None:
        raise IdentifiabilityError(
            f"The limits of {sample.name!r} are separated from its detections by {design.involved(direction)}: no "
            "detection fixes that coefficient, so it runs to infinity. Drop it, or merge the category with another."
        )


def _law(distribution: str, df: Any) -> tuple[Law, str]:
    require_choice("distribution", distribution, ("normal", "logistic", "t"))
    if (distribution == "t") != (df is not None) or (
        df is not None and not (isinstance(df, (int, float, np.number)) and 0 < df < np.inf)
    ):
        raise InputError('distribution="t" needs its degrees of freedom, such as df=4, and the others take none.')
    if distribution == "t":
        return Student(float(df or 0)), f"Tobit, with Student-t errors on {df:g} degrees of freedom"
    return (NORMAL, "Tobit") if distribution == "normal" else (Logistic(), "Tobit, with logistic errors")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TwoStepFit(CensoredModel):
    """A two-step Tobit fit, in which ``"sigma"`` is the coefficient of the inverse Mills ratio."""

    @cached_property
    def diagnostics(self) -> Mapping[str, HypothesisTest]:
        """Those of the maximum-likelihood fit, which makes the same assumptions."""
        try:
            return _maximum_likelihood(self.y, self._design, NORMAL, "", None, False).diagnostics
        except TruncsurvError:
            return {}

    def _notes(self) -> list[str]:
        return [*super()._notes(), *self._diagnosis(self.diagnostics)]


def _two_step(sample: Sample, design: Design) -> TwoStepFit:
    if sample.rows.weights is not None or not sample.n_limits:
        raise InputError('The two-step estimator needs limits, and takes no weights. Use method="ml".')
    sample, design = sample.expanded(), design.repeated(sample.rows.expansion())
    direction, threshold = above_threshold(sample, "The two-step estimator")
    require_bounded(sample, design, sample.rows.low, sample.rows.high)
    require_detections(sample, len(design.names) + 2, "the two-step estimator")
    standard, is_detected, chooser = Standard.of(sample), sample.detected, design
    if np.ptp(threshold) and not design.spans(limits := Design({"the threshold": threshold}, Data(None), len(sample))):
        chooser = design.joined(limits)
    problem = Problem(
        chooser.matrix, is_detected, design.matrix[:, is_detected], direction * standard(sample.rows.value[is_detected])
    )
    steps = two_step(problem, first_step(chooser, is_detected))[0]
    if steps.solution[-2] <= 0:
        raise IdentifiabilityError(
            'The two-step estimate of sigma is negative: the data are too few, or far from normal. Use method="ml".'
        )
    signs, covariance = np.append(np.full(len(design.names), direction), 1), steps.covariance()[:-1, :-1]
    point = signs * steps.solution[:-1]
    on_sigma = standard.scale * np.eye(point.size)[-1]
    sigma = Parameter.through("sigma", on_sigma @ point, on_sigma, point, sample.axis.step_unit, is_log=True)
    return TwoStepFit(
        method="Tobit, two-step",
        y=sample,
        references=("Heckman 1976, Ann. Econ. Soc. Meas. 5, 475",),
        notes=warn_if_degenerate(steps, covariance) if (np.diag(covariance) < 0).any() else (),
        _design=design,
        _standard=standard,
        _parameters=line_parameters(sample, design, standard, point, sigma),
        _uncertainty=Normal(point, covariance * np.outer(signs, signs)),
        _law=NORMAL,
    )


def _maximum_likelihood(
    sample: Sample, design: Design, law: Law, method: str, scale: Design | None, robust: bool
) -> TobitFit:
    rows = sample.rows
    require_bounded(sample, design, rows.low, rows.high)
    model = TobitLikelihood(sample, design, scale, law, robust)
    likelihood, uncertainty = model.solve()
    sigma = None if scale else likelihood.parameters.values(uncertainty.point)[-1]

    notes = []
    if rows.error is not None:
        notes.append("sigma is the intrinsic scatter; each row's error adds to it in quadrature")
    if rows.error_above is not None:
        notes.append("errors below and above enter through their mean and their variance")
    if sigma == 0:
        notes.append("the measurement errors explain all the scatter; the error of sigma is its upper bound")
    if not uncertainty.is_curvature:
        notes.append("errors are the sandwich form")
    if model.is_in_original_noise:
        notes.append("the noise is taken as normal before the logarithm")
    elif rows.noise_rate and rows.variance.any():
        notes.append("under this distribution, errors are carried through the logarithm to first order")

    intrinsic = model.standard.scale**2 * np.exp(2 * model.maximum.point[len(design.names)])
    is_noisy = model.is_in_original_noise and np.mean(rows.variance) > SLIGHT_NOISE * intrinsic
    return TobitFit(
        method=method,
        y=sample,
        references=("Tobin 1958, Econometrica 26, 24",),
        notes=notes,
        _design=design,
        _standard=model.standard,
        _parameters=likelihood.parameters,
        _uncertainty=uncertainty,
        _likelihood=likelihood,
        _law=law,
        _scale_design=scale,
        _diagnose=dict if is_noisy else partial(diagnose, model.kernel, model.maximum.point, model.design_effect),
    )


def tobit(
    sample: Sample,
    covariates: Any = (),
    *,
    distribution: str = "normal",
    df: float | None = None,
    scale: Any = (),
    robust: bool = False,
    method: str = "ml",
    exact_covariates: bool = False,
) -> Any:
    """Fit a linear model to censored and truncated data (Tobin 1958).

    With ``z = (y - x'b) / sigma``, a detection adds ``log f(z) - log sigma`` to the log-likelihood and a limit adds
    the log probability of its interval; a truncated row also subtracts the log probability of its window. With no
    covariates this fits a normal distribution (on ``sample.log10()``, a log-normal). The fit is consistent only if
    the errors have the assumed shape and size, which its summary tests.

    Parameters
    ----------
    sample : Sample
        Its ``error``, if it has one, adds to sigma in quadrature. A limit with no error has 0.
    covariates : list of str, or dict of name to array
        Columns of the sample's data. Text columns are categories, named ``name[level]`` and measured from the first
        level. Masked values and limits are refused.
    distribution : {"normal", "logistic", "t"}
        Sigma is the scale parameter, which is the standard deviation only for the first.
    df : float
        The degrees of freedom of ``"t"``.
    scale : list of str, or dict, optional
        Covariates of ``ln sigma``.
    robust : bool
        Give sandwich errors. A sample with weights always has them.
    method : {"ml", "two-step"}
        The two-step estimator fits a probit for detection, then regresses the detections on the covariates and the
        inverse Mills ratio. It needs the threshold of every row, and is far less precise.
    exact_covariates : bool
        Go on although the covariates have errors that would move a slope by more than its own.

    Returns
    -------
    TobitFit

    Raises
    ------
    IdentifiabilityError
        If detections are too few, or a covariate separates them from the limits.

    Examples
    --------
    >>> y = ts.Sample([3, 3, 3, 3, 5.4, 5.5, 7.6, 7.7, 9.5, 9.6], upper_limit=[1] * 4 + [0] * 6)
    >>> round(ts.tobit(y, {"x": np.arange(1, 11)}).params["x"], 4)
    1.1369
    """
    require_choice("method", method, ("ml", "two-step"))
    sample = with_covariates(sample, covariates, () if scale is None else scale)
    law, title = _law(distribution, df)
    design, scale_design = Design(covariates, sample.data, len(sample)), None
    if scale is not None and len(scale):
        scale_design = Design(scale, sample.data, len(sample))
        scale_design.require_independent()
    if method == "ml":
        return _maximum_likelihood(sample, design, law, title, scale_design, robust).checked(exact_covariates)
    if law is not NORMAL or scale_design or robust or sample.rows.error is not None:
        raise InputError('The two-step estimator takes normal errors of one size, with no error=. Use method="ml".')
    return _two_step(sample, design).checked(exact_covariates)
