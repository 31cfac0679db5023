"""Symmetrically censored, and symmetrically trimmed, least squares."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.powell import descend_censored, descend_trimmed
from ..errors import IdentifiabilityError
from ..results.replicates import Resampled
from ..sample.sample import Sample
from .powell import PowellFit, PowellProblem, Refit


def _sandwich(problem: PowellProblem, point: Array) -> Array:
    rows = problem.rows
    fitted = point @ rows.design
    height = np.maximum(fitted - rows.threshold, 0)
    inside = (rows.values > rows.threshold) & (rows.values < fitted + height) & (height > 0)
    if np.linalg.matrix_rank(curvature := (rows.design * (rows.weights * inside)) @ rows.design.T) < point.size:
        raise IdentifiabilityError(f"Only {inside.sum()} rows carry the fit, lying near the line: too few. Use tobit.")
    influence = np.linalg.solve(curvature, rows.design) * (
        np.minimum(np.abs(rows.values - fitted), height) * rows.weights
    )
    return (influence / problem.counts) @ influence.T


def symmetric_least_squares(
    sample: Sample,
    covariates: Any = (),
    *,
    n_resamples: int = 200,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> PowellFit:
    """Fit a line whose errors are symmetric, but of any shape and size, under censoring or truncation (Powell 1986).

    Censoring or trimming the far side of the line as the threshold cuts the near side restores the symmetry. With
    the threshold at 0, a truncated sample minimises ``sum (y - max(y/2, x'b))^2``. A censored one adds
    ``(y/2)^2 - max(0, x'b)^2`` wherever ``y > 2 x'b``.

    The errors are large-sample ones. With most of the population below the threshold they are too small until there
    are thousands of rows; prefer `clad` or `tobit` there.

    Parameters
    ----------
    sample : Sample
        Censored on one side, with thresholds as for `clad`; or truncated on one side.
    covariates : list of str, or dict of name to array
    n_resamples, rng, executor, progress
        The bootstrap behind the errors of the trimmed form. The censored form has Powell's sandwich errors.

    Returns
    -------
    PowellFit

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> y = 1 + 2 * x + noise * np.exp(x / 3)
    >>> fit = ts.symmetric_least_squares(ts.Sample(y[y > 0], truncation=(0, None)), {"x": x[y > 0]})
    >>> abs(fit.params["x"] - 2) < 0.15
    True
    """
    resampled = Resampled.plan(n_resamples, rng, progress)
    problem = PowellProblem(sample, covariates, "symmetric_least_squares", may_be_truncated=True)
    is_trimmed, size = problem.sample.rows.is_truncated, len(problem.sample)
    descend = descend_trimmed if is_trimmed else descend_censored
    objective, point, carrying = problem.solve(
        descend, int(np.clip((100_000 if is_trimmed else 20_000) // size, 12, 200 if is_trimmed else 24))
    )
    return PowellFit(
        method=f"Symmetrically {'trimmed' if is_trimmed else 'censored'} least squares",
        references=("Powell 1986, Econometrica 54, 1435",),
        objective=objective * problem.standard.scale**2,
        n_carrying=carrying,
        _covariance=None if is_trimmed else _sandwich(problem, point),
        _bootstrap=(resampled, Refit(descend, problem.rows, point, problem.counts, problem.direction, 4))
        if is_trimmed
        else None,
        **problem.fields(point),
    ).started(executor)
