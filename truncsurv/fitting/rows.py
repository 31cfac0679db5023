"""Maximum likelihood for independent rows, with its uncertainty."""

import numpy as np

from .._kernels import Array
from ..errors import ConvergenceError
from .likelihood import RowSum
from .optimize import Peak, maximize, require_peak
from .uncertainty import Normal, Profile

PROFILED_UP_TO = 2000
"""Beyond this many rows the likelihood is normal in shape, except within `NEAR_BOUND` errors of a bound."""
NEAR_BOUND = 8
WIDENINGS = 10


def design_effect(weights: Array | None, counts: Array | None) -> float:
    """The factor by which sampling weights of mean 1 inflate a likelihood ratio (Kish 1965)."""
    return 1.0 if weights is None else float(np.average(weights**2, weights=counts))


def _across_an_error(likelihood: RowSum, peak: Peak) -> Peak:
    """A kink, as at a power law's break, is sharper than the peak that it is on. The peak's width counts."""
    for _ in range(WIDENINGS):
        wide = -likelihood.derivatives(peak.point, peak.basis, np.diag(peak.information) ** -0.5)[2]
        is_peak = np.isfinite(wide).all() and np.linalg.eigvalsh(wide).min(initial=1) > 0
        if not is_peak or (np.diag(wide) > 0.8 * np.diag(peak.information)).all():
            break
        peak = peak._replace(information=wide)
    return peak


def normal_at_maximum(
    likelihood: RowSum, start: Array | None = None, *, is_smooth: bool = False, robust: bool = False
) -> Normal:
    """The covariance is the sandwich form under weights, or if ``robust``."""
    start = likelihood.parameters.start if start is None else start
    if likelihood(start) == -np.inf:
        raise ConvergenceError("Some rows are impossible at the starting values. Give others, or another model.")
    peak = maximize(likelihood, start)
    require_peak(peak, likelihood.parameters.names)
    if (peak.point < likelihood.parameters.domain[0]).any():
        # A scatter has passed through zero, and its mirror image is as high.
        peak = maximize(likelihood, np.maximum(peak.point, 2 * likelihood.parameters.domain[0] - peak.point))
    covariance = (peak if is_smooth else _across_an_error(likelihood, peak)).inverse()
    is_curvature = likelihood.weights is None and not robust
    if not is_curvature:
        scores = np.where(np.diag(covariance)[:, None] > 0, likelihood.scores(peak.point), 0.0)
        covariance = covariance @ likelihood.spread(scores) @ covariance
    return Normal(peak.point, covariance, is_curvature=is_curvature)


def profiled(likelihood: RowSum, normal: Normal, size: int) -> Profile:
    """With profile intervals wherever, for so many objects, they may differ from the normal ones."""
    parameters = likelihood.parameters
    reach = NEAR_BOUND * np.sqrt(np.diag(normal.covariance))
    low, high = parameters.domain
    is_near_bound = parameters.on_bounds(normal.point) | (normal.point - reach <= low) | (normal.point + reach >= high)
    is_profiled = is_near_bound | (size <= PROFILED_UP_TO and likelihood.weights is None)
    names = [name for name, is_chosen in zip(parameters.names, is_profiled, strict=True) if is_chosen]
    return Profile(normal, likelihood, names, design_effect(likelihood.weights, likelihood.counts))
