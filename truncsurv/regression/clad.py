"""Censored least absolute deviations."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.powell import Rows, descend_vertices, search
from ..fitting.replicates import Bootstrap, Replicates
from ..fitting.uncertainty import Refits
from ..sample.sample import Sample
from .powell import PowellFit, PowellProblem


@dataclass(frozen=True)
class _Refit:
    """One bootstrap replicate. Exponential weights keep every row, so no term is ever lost."""

    rows: Rows
    point: Array
    counts: Array
    direction: int

    def __call__(self, rng: np.random.Generator) -> Array:
        rows = self.rows._replace(weights=self.rows.weights * rng.standard_gamma(self.counts) / self.counts)
        return self.direction * search(descend_vertices, rows, [self.point], 0)[1]


def clad(
    sample: Sample,
    covariates: Any = (),
    *,
    n_resamples: int = 200,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
    exact_covariates: bool = False,
) -> PowellFit:
    """Fit the median line of a censored sample, whatever the shape and size of its errors (Powell 1984).

    It minimises ``sum |y - max(x'b, c)|`` for upper limits at c, or its mirror image. The objective has many minima,
    so the search descends exactly from vertex to vertex, from several fixed starts.

    Parameters
    ----------
    sample : Sample
        With limits on one side. The threshold c is needed on every row: ``limit_value``, or the one value that all
        the limits share.
    covariates : list of str, or dict of name to array
    n_resamples, rng, executor, progress
        The bootstrap behind the errors. It runs on first use, or at once if an executor is given.
    exact_covariates : bool
        Go on although the covariates have errors that would move a slope by more than its own.

    Returns
    -------
    PowellFit

    Raises
    ------
    IdentifiabilityError
        If the line passes the threshold on no more than twice as many rows as it has coefficients.

    Examples
    --------
    >>> x = np.arange(-3.0, 10)
    >>> fit = ts.clad(ts.Sample(np.maximum(2 * x - 1, 0), upper_limit=2 * x < 1), {"x": x})
    >>> round(fit.params["x"], 6), fit.n_carrying
    (2.0, 9)
    """
    replicates = Replicates.plan(n_resamples, rng, progress)
    problem = PowellProblem(sample, covariates, "clad", may_be_truncated=False)
    objective, point, carrying = problem.solve(descend_vertices, 6 if len(problem.sample) > 2000 else 16)
    method = "Censored least absolute deviations"
    make_refit = partial(_Refit, problem.rows, point, problem.counts, problem.direction)
    bootstrap = Bootstrap(replicates, make_refit, method, executor)
    return PowellFit(
        method=method,
        references=("Powell 1984, J. Econometrics 25, 303",),
        objective=objective * problem.standard.scale,
        n_carrying=carrying,
        _uncertainty=Refits(problem.direction * point, bootstrap, len(problem.sample)),
        **problem.fields(point),
    ).checked(exact_covariates)
