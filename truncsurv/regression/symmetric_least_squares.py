"""Symmetrically censored, and symmetrically trimmed, least squares."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.powell import Descent, Rows, descend_censored, descend_trimmed, search, symmetric_terms
from ..errors import IdentifiabilityError
from ..fitting.replicates import Bootstrap, Replicates
from ..fitting.uncertainty import Normal, Refits, Uncertainty
from ..sample.sample import Sample
from .powell import PowellFit, PowellProblem

LEFT_OUT = 1e-3
"""The weight of a row that a replicate leaves out. It is not zero, so that no term is ever lost."""
AMPLE_ROWS_PER_TERM = 1000
"""With this many carrying rows the objective has one minimum, and normal intervals hold."""


@dataclass(frozen=True)
class _HalfSample:
    """A refit on a random half of the rows. It scatters about the whole fit as that does about the truth."""

    descend: Descent
    rows: Rows
    point: Array
    counts: Array
    direction: int
    is_ample: bool

    def _subsample(self, share: float, rng: np.random.Generator) -> Rows:
        kept = rng.binomial(self.counts.astype(np.int64), share) / self.counts
        return self.rows._replace(weights=self.rows.weights * (kept + LEFT_OUT))

    @cached_property
    def _rivals(self) -> tuple[Array, Array]:
        """The minima of still smaller samples, which spread over wherever a half's can lie, with their terms."""
        rng, points = np.random.default_rng(0), [self.point]
        for size in np.resize([0, 0.7, 0.2], min(40 * self.point.size, 2_000_000 // self.counts.size)):
            start = self.point + size * rng.standard_normal(self.point.size)
            points.append(self.descend(self._subsample(0.2, rng), start)[1])
        return np.array(points), symmetric_terms(self.rows, np.array(points), self.descend is descend_censored)

    def __call__(self, rng: np.random.Generator) -> Array:
        rows = self._subsample(0.5, rng)
        if self.is_ample:
            return self.direction * search(self.descend, rows, [self.point], 4)[1]
        # A search near the estimate alone would miss the far minima that make up most of the error.
        points, terms = self._rivals
        starts = [self.point, *points[np.argsort(terms @ rows.weights)[:2]]]
        return self.direction * min((self.descend(rows, start) for start in starts), key=lambda found: found[0])[1]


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
    exact_covariates: bool = False,
) -> PowellFit:
    """Fit a line whose errors are symmetric, but of any shape and size, under censoring or truncation (Powell 1986).

    Censoring or trimming the far side of the line as the threshold cuts the near side restores the symmetry. With
    the threshold at 0, a truncated sample minimises ``sum (y - max(y/2, x'b))^2``. A censored one adds
    ``(y/2)^2 - max(0, x'b)^2`` wherever ``y > 2 x'b``.

    Quote ``interval``, not ``errors``, unless thousands of rows carry the fit. With fewer, the objective has several
    minima and the estimates have long tails, so an interval is as wide as holds its level of refits on random halves of
    the rows.

    Parameters
    ----------
    sample : Sample
        Censored on one side, with thresholds as for `clad`; or truncated on one side.
    covariates : list of str, or dict of name to array
    n_resamples, rng, executor, progress
        The refits behind the intervals, and behind the errors of the trimmed form. The censored form has Powell's
        sandwich errors. The refits run on first use, or at once if an executor is given.
    exact_covariates : bool
        Go on although the covariates have errors that would move a slope by more than its own.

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
    replicates = Replicates.plan(n_resamples, rng, progress)
    problem = PowellProblem(sample, covariates, "symmetric_least_squares", may_be_truncated=True)
    is_trimmed, size = problem.sample.rows.is_truncated, len(problem.sample)
    descend = descend_trimmed if is_trimmed else descend_censored
    objective, point, carrying = problem.solve(
        descend, int(np.clip((100_000 if is_trimmed else 20_000) // size, 12, 200 if is_trimmed else 24))
    )
    is_ample = carrying >= AMPLE_ROWS_PER_TERM * point.size
    method = f"Symmetrically {'trimmed' if is_trimmed else 'censored'} least squares"
    estimate = problem.direction * point
    covariance = None if is_trimmed else _sandwich(problem, point)
    uncertainty: Uncertainty
    if is_ample and covariance is not None:
        uncertainty = Normal(estimate, covariance)
    else:
        make_refit = partial(_HalfSample, descend, problem.rows, point, problem.counts, problem.direction, is_ample)
        bootstrap = Bootstrap(replicates, make_refit, method, executor)
        uncertainty = Refits(estimate, bootstrap, size, covariance, has_long_tails=not is_ample)
    return PowellFit(
        method=method,
        references=("Powell 1986, Econometrica 54, 1435",),
        objective=objective * problem.standard.scale**2,
        n_carrying=carrying,
        _uncertainty=uncertainty,
        **problem.fields(point),
    ).checked(exact_covariates)
