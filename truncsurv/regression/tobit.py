"""Regression with errors of known shape, under censoring and truncation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.censored_likelihood import CensoredLikelihood, Observations, unbounded_direction
from .._kernels.error_laws import NORMAL, Law, Logistic, Student
from .._kernels.newton import Maximum, inverse
from .._kernels.selection import Problem
from ..errors import ConvergenceError, IdentifiabilityError, InputError, TruncsurvError, require_choice
from ..fitting.fit import Fit
from ..fitting.likelihood import Likelihood, Parameter
from ..results.hypothesis_test import HypothesisTest
from ..sample.data import Data
from ..sample.likelihood import RowLikelihood
from ..sample.sample import Sample
from .design import Design, with_covariates
from .heckman import first_step, two_step, warn_if_degenerate
from .regression import Standard, require_detections
from .thresholds import above_threshold
from .tobit_fit import CensoredModel, TobitFit

# In standardised units: a scatter this small is an exact fit, and a variance of log sigma this large is a plateau.
SMALLEST_LOG_SIGMA, PLATEAU = -25.0, 1e4
NO_SCATTER = "the measurement errors explain all the scatter; the error of sigma is its upper bound"
NOISE = "the noise is taken as normal before the logarithm"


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


def _covariance(sample: Sample, likelihood: CensoredLikelihood, maximum: Maximum, robust: bool) -> tuple[Array, bool]:
    """The covariance at a true maximum, and whether the measurement errors leave no intrinsic scatter."""
    data, rows, count = likelihood.data, sample.rows, likelihood.data.design.shape[0]
    information, log_sigma = maximum.information.copy(), maximum.point[count]
    has_no_scatter = data.known_variance is not None and data.scale_design is None
    has_no_scatter = has_no_scatter and bool(np.exp(2 * log_sigma) < 1e-9 * np.max(np.asarray(data.known_variance)))
    if has_no_scatter:
        information[-1], information[:, -1] = np.eye(count + 1)[-1], np.eye(count + 1)[-1]
    is_regular = maximum.converged and (has_no_scatter or log_sigma > SMALLEST_LOG_SIGMA)
    covariance = inverse(information) if is_regular else information
    if is_regular and np.diag(covariance)[count:].max() < PLATEAU:
        if robust or rows.weights is not None:
            scores = likelihood.scores(maximum.point)
            weights = (
                1.0
                if rows.total_weights is None
                else rows.total_weights * (1 if rows.weights is None else rows.weights)
            )
            covariance = covariance @ ((scores * weights) @ scores.T) @ covariance
        return covariance, has_no_scatter
    if (
        is_regular
        or abs(log_sigma) > 3
        or np.abs(maximum.point[count:]).max() > 10
        or not np.isfinite(information).all()
    ):
        cause = (
            "rises for ever as sigma grows, as when truncated data fall off exponentially"
            if log_sigma > 0
            else ("rises for ever as sigma shrinks, since one line passes through every detection and interval")
        )
        raise IdentifiabilityError(f"The data do not determine the scatter of {sample.name!r}: the likelihood {cause}.")
    raise ConvergenceError(f"The Tobit fit of {sample.name!r} did not converge. Use fewer covariates, or clad.")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TwoStepFit(CensoredModel):
    """A two-step Tobit fit, in which ``"sigma"`` is the coefficient of the inverse Mills ratio."""

    def _sigma(self, solution: Array, scale_matrix: Array | None) -> Any:
        return self._standard.scale * solution[-1]

    def _others(self) -> dict[str, tuple[float, Any, Array]]:
        gradient = self._standard.scale * np.eye(self._solution.size)[-1]
        return {"sigma": (float(self._sigma(self._solution, None)), self.sample.axis.step_unit, gradient)}

    @cached_property
    def diagnostics(self) -> Mapping[str, HypothesisTest]:
        """Those of the maximum-likelihood fit, which makes the same assumptions."""
        try:
            return _maximum_likelihood(self.sample, self._design, NORMAL, "", None, False).diagnostics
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
    return TwoStepFit(
        method="Tobit, two-step",
        sample=sample,
        references=("Heckman 1976, Ann. Econ. Soc. Meas. 5, 475",),
        notes=warn_if_degenerate(steps, covariance) if (np.diag(covariance) < 0).any() else (),
        _design=design,
        _standard=standard,
        _solution=signs * steps.solution[:-1],
        _covariance=covariance * np.outer(signs, signs),
        _law=NORMAL,
    )


def _maximum_likelihood(
    sample: Sample, design: Design, law: Law, method: str, scale: Design | None, robust: bool
) -> TobitFit:
    rows, window, known_variance = sample.rows, None, None
    low, high = rows.low, rows.high
    require_bounded(sample, design, low, high)
    standard, notes = Standard.of(sample), []
    if rows.is_truncated:
        low, high = np.maximum(low, rows.window[0]), np.minimum(high, rows.window[1])
        window = standard(rows.window[0]), standard(rows.window[1])
    if rows.error is not None:
        known_variance = rows.variance / standard.scale**2
        notes.append("sigma is the intrinsic scatter; each row's error adds to it in quadrature")
    if rows.error_above is not None:
        notes.append("errors below and above count as their root mean square")
    data = Observations(
        standard(low),
        standard(high),
        design.matrix,
        window,
        rows.total_weights,
        None if scale is None else scale.matrix,
        known_variance,
    )
    likelihood = CensoredLikelihood(data, law)
    maximum = likelihood.maximize()
    covariance, has_no_scatter = _covariance(sample, likelihood, maximum, robust)
    notes += [NO_SCATTER] * has_no_scatter
    notes += ["errors are the sandwich form"] * (robust or rows.weights is not None)
    detected = np.count_nonzero(rows.side == 0) if rows.total_weights is None else rows.total_weights @ (rows.side == 0)
    fit = TobitFit(
        method=method,
        sample=sample,
        references=("Tobin 1958, Econometrica 26, 24",),
        notes=notes,
        log_likelihood=float(maximum.value - detected * np.log(standard.scale)),
        _design=design,
        _standard=standard,
        _solution=maximum.point,
        _covariance=covariance,
        _law=law,
        _scale_design=scale,
        _likelihood=likelihood,
        _has_no_scatter=has_no_scatter,
    )
    if not rows.noise_rate or not rows.variance.any():
        return fit
    if law is NORMAL and scale is None and not robust:
        return _with_noise_where_measured(fit)
    return replace(fit, notes=[*notes, "with these options, errors are carried through the logarithm to first order"])


def _with_noise_where_measured(first: TobitFit) -> TobitFit:
    """Near its limit, a flux's noise is far from normal in dex. The first-order fit starts the exact one."""
    design, standard, rows = first._design, first._standard, first.sample.rows
    count, of_rows = len(design.names), RowLikelihood(rows)
    typical = float(np.hypot(np.exp(first._solution[-1]), np.mean(of_rows.error) / standard.scale))
    parameters = [Parameter(name, value, typical) for name, value in zip(design.names, first._solution, strict=False)]
    parameters.append(Parameter("sigma", max(np.exp(first._solution[-1]), typical / 3), typical, is_scatter=True))
    likelihood = Likelihood(
        parameters,
        lambda values: of_rows.about(
            standard.centre + standard.scale * (values[:count] @ design.matrix), standard.scale * values[-1]
        ),
        rows.counts,
        rows.weights,
    )
    point, covariance = likelihood.maximum()
    exact = Fit(method="", notes=(), _likelihood=likelihood, _point=point, _covariance=covariance)
    *coefficients, sigma = likelihood.values(point)
    has_no_scatter, sigma = sigma < 1e-3 * typical, max(sigma, 1e-9 * typical)
    to_log_sigma = np.append(np.ones(count), 1 / sigma)
    return replace(
        first,
        notes=[*(note for note in first.notes if NO_SCATTER not in note), *[NO_SCATTER] * int(has_no_scatter), NOISE],
        log_likelihood=exact.log_likelihood,
        _solution=np.append(coefficients, np.log(sigma)),
        _covariance=exact.covariance * np.outer(to_log_sigma, to_log_sigma),
        _has_no_scatter=bool(has_no_scatter),
        _exact=exact,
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
