"""Least squares with each limit replaced by its expectation under the residuals' own distribution."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.curve import sums_inward
from .._kernels.product_limit import ProductLimit
from .._kernels.ties import count_up_to
from ..errors import ConvergenceError, InputError
from ..fitting.parameters import Parameter
from ..fitting.uncertainty import Normal
from ..sample.covariates import with_covariates
from ..sample.sample import Sample
from .design import Design
from .regression import Regression, Standard, least_squares, line_parameters, require_detections
from .tobit import require_bounded

BUCKLEY_JAMES = "Buckley & James 1979, Biometrika 66, 429"
MAX_STEPS = 1000
SETTLING_STEPS = 50
SMOOTH_FROM = 1000
"""With so many detections, the steps change smoothly enough for secants."""
UNSEEN_SHARE = 0.1


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BuckleyJamesFit(Regression):
    """``"sigma"`` is the standard deviation of the detections' residuals, as in ASURV, and so has no error."""

    def _scatter(self) -> None:
        """The detections scatter less than the population does."""


def _imputed(residual: Array, censored: Array) -> Array:
    """Each lower limit's residual moved to the Kaplan-Meier mean beyond it."""
    curve = ProductLimit(residual, censored, None, None, None, 1.0)
    step = np.minimum(count_up_to(curve.times, residual[censored], 1.0), curve.low.size - 1)
    imputed = residual.copy()
    imputed[censored] = sums_inward(curve.mass * curve.low)[1][step] / curve.above[step]
    return imputed


def _shortcut(step: Callable[[Array], Array], point: Array, close: float) -> Array:
    """Near the fixed point by Broyden's secants. Each plain step covers only about the detected share of the way."""
    from scipy.optimize import root

    tried = []

    def noted(trial: Array) -> Array:
        change = step(trial)
        tried.append((np.abs(change).max(), trial + change))
        return change

    options = {"jac_options": {"alpha": 1.0}, "line_search": None, "fatol": close, "maxiter": 10 + 4 * point.size}
    with suppress(ValueError), np.errstate(all="ignore"):  # a secant between two points on one flat step
        root(noted, point, method="broyden1", options=options)
    return min(tried, key=lambda each: each[0])[1]


def iterate(design: Array, values: Array, censored: Array) -> Array:
    """The fixed point or, since the steps may circle for ever, the mean of their cycle."""
    projection = np.linalg.solve(design @ design.T, design)

    def step(point: Array) -> Array:
        return projection @ _imputed(values - point @ design, censored)

    start = least_squares(design, values, 1.0 * ~censored)
    close = 1e-10 if values.size < 1000 else 1e-4 / values.size**0.5
    if np.count_nonzero(~censored) >= SMOOTH_FROM and start.size > 1:
        # The slopes' steps do not depend on the intercept, which one plain step then settles.
        start[1:] = _shortcut(lambda slopes: step(np.append(start[0], slopes))[1:], start[1:], close)
    path = [start]
    for _ in range(MAX_STEPS):
        point = path[-1] + step(path[-1])
        if (repeats := np.flatnonzero(np.abs(np.array(path) - point).max(axis=1) < close)).size:
            return np.mean([*path[repeats[-1] + 1 :], point], axis=0)
        path.append(point)
        recent = np.array(path[-SETTLING_STEPS:])
        if (
            len(path) > SETTLING_STEPS
            and np.abs(recent[-1] - recent[0]).sum() < 0.05 * np.abs(np.diff(recent, axis=0)).sum()
        ):
            return recent.mean(axis=0)
    raise ConvergenceError(
        f"The Buckley-James iteration drifted for {MAX_STEPS} steps. Use tobit or akritas_theil_sen."
    )


def solve(design: Array, values: Array, is_detected: Array, direction: int) -> tuple[Array, Array, float]:
    """The coefficients, their covariance, and the scatter of the detections."""
    solution, seen = direction * iterate(design, direction * values, ~is_detected), design[:, is_detected]
    sigma = float(np.std(values[is_detected] - solution @ seen, ddof=solution.size))
    return solution, sigma**2 * np.linalg.inv(seen @ seen.T), sigma


def tail_notes(residual: Array, censored: Array) -> list[str]:
    """A note if much of the scatter lies beyond the last detection, where only an assumption can place it."""
    if not (residual[censored] >= residual[~censored].max()).any():
        return []
    share = ProductLimit(residual, censored, None, None, None, 1.0).mass[-1]
    note = f"{share:.0%} of the scatter lies beyond every detection, so the data do not fix the intercept"
    return [note] * bool(share > UNSEEN_SHARE)


def buckley_james(sample: Sample, covariates: Any, *, exact_covariates: bool = False) -> BuckleyJamesFit:
    """Fit a line to a sample with limits on one side, assuming no shape for its errors (Buckley and James 1979).

    Each limit is replaced by ``x'b + E(e | e beyond the limit)``, from the Kaplan-Meier curve of the residuals, and
    least squares is repeated until b settles. The errors are Buckley and James's, as in ASURV: those of least squares
    on the detections.

    Parameters
    ----------
    sample : Sample
    covariates : list of str, or dict of name to array
    exact_covariates : bool
        Go on although the covariates have errors that would move a slope by more than its own.

    Returns
    -------
    BuckleyJamesFit

    Examples
    --------
    >>> y = ts.Sample([3, 3, 3, 3, 5.4, 5.5, 7.6, 7.7, 9.5, 9.6], upper_limit=[1] * 4 + [0] * 6)
    >>> round(ts.buckley_james(y, {"x": np.arange(1, 11)}).params["x"], 1)
    1.1
    """
    sample = with_covariates(sample, covariates)
    if sample.rows.is_truncated or sample.rows.weights is not None or not sample.rows.product_limit_direction:
        raise InputError(f"buckley_james treats limits on one side only, but {sample.summary}. Use tobit.")
    design = Design(covariates, sample.data, len(sample))
    if sample.rows.counts is not None:
        sample, design = sample.expanded(), design.repeated(sample.rows.expansion())
    require_detections(sample, len(design.names) + 1, "this model")
    require_bounded(sample, design, sample.rows.low, sample.rows.high)
    is_detected, direction, standard = sample.detected, sample.rows.product_limit_direction, Standard.of(sample)
    design.require_independent(is_detected)
    values = standard(sample.rows.value)
    solution, covariance, sigma = solve(design.matrix, values, is_detected, direction)
    no_error = np.full(solution.size, np.nan)
    scatter = Parameter("sigma", sigma * standard.scale, unit=sample.axis.step_unit, direction=no_error)
    return BuckleyJamesFit(
        method="Buckley-James",
        y=sample,
        references=(BUCKLEY_JAMES, "Isobe, Feigelson & Nelson 1986, ApJ 306, 490"),
        notes=tail_notes(direction * (values - solution @ design.matrix), ~is_detected),
        _design=design,
        _standard=standard,
        _parameters=line_parameters(sample, design, standard, solution, scatter),
        _uncertainty=Normal(solution, covariance),
    ).checked(exact_covariates)
