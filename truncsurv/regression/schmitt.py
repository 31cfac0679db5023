"""A line with limits in both variables, each shared among the cells beyond it."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.pooled_line import PooledLine, pooled_line
from ..errors import ConvergenceError, IdentifiabilityError
from ..fitting.replicates import Bootstrap, Replicates
from ..fitting.uncertainty import Normal, Refits, Uncertainty
from ..sample.pairing import paired
from ..sample.sample import Sample
from .binned_line import SCHMITT, MakeBootstrap, binned_line, toward_limits
from .buckley_james import BUCKLEY_JAMES, solve, tail_notes
from .design import Design
from .line import Line, slope_design
from .regression import Standard, line_parameters, require_detections


@dataclass(frozen=True)
class _Turned:
    """A replicate of a line whose axes were turned toward their limits, turned back."""

    pooled: PooledLine
    signs: Array

    def __call__(self, rng: np.random.Generator) -> Array:
        return self.signs * self.pooled(rng)


def _pooled(x: Sample, y: Sample, design: Design, standard: Standard, bootstrap: MakeBootstrap) -> dict[str, Any]:
    known = x.detected
    across = toward_limits(x)[1]
    up = toward_limits(y)[1]
    if not np.ptp(design.matrix[1, known & y.detected]):
        raise IdentifiabilityError(f"The rows with no limit all have one value of {x.name!r}, so they fix no slope.")
    values = standard(y.rows.value)
    signs = np.array([up, up * across])
    notes = ["every column shares one scatter; give bins= for the method as published"]
    pooled = pooled_line(across * design.matrix[1], up * values, ~known, ~y.detected) if x.n_limits else None
    uncertainty: Uncertainty
    if pooled is None:
        # Rows that know their x need no grid. The others say little, where the scatter is too narrow for one.
        point, covariance, _ = solve(design.matrix[:, known], values[known], y.detected[known], up)
        uncertainty = Normal(point, covariance)
        if x.n_limits:
            notes.append(f"the {x.n_limits} rows in which {x.name} is a limit add too little to enter the fit")
    else:
        point = signs * pooled.line()
        if np.isnan(point).any():
            raise ConvergenceError("The line did not settle, since too few detections hold it. Use akritas_theil_sen.")
        uncertainty = Refits(point, bootstrap(partial(_Turned, pooled, signs)), len(y))
    return {
        "method": "Schmitt's line with pooled scatter",
        "references": (SCHMITT, BUCKLEY_JAMES),
        "notes": notes + tail_notes(up * (values - point @ design.matrix)[known], ~y.detected[known]),
        "_uncertainty": uncertainty,
    }


def schmitt(
    x: Any,
    y: Any,
    *,
    bins: Any = None,
    n_resamples: int = 200,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
    exact_covariates: bool = False,
) -> Line:
    """Fit a line with limits in both variables, through their binned joint distribution (Schmitt 1985).

    Each limit is shared among the bins beyond it in proportion to their masses, until those are self-consistent, and
    the line is least squares on the masses. By default the bins are fine, and the masses are
    ``g(x) f(y - a - b x)`` with g and f free. That one scatter f for all x, as in Buckley and James (1979), is what
    places the limits of a column that has few detections or none.

    With no limits in x this is `buckley_james`, and needs no grid and no bootstrap. So it is where the scatter is too
    narrow for a grid of 25,000 cells: rows with limits in x then say little, and are set aside with a note.

    Parameters
    ----------
    x, y : Sample or array
    bins : int, or a pair of ints or of arrays of edges, optional
        Selects the method as published, to compare with earlier work. Every cell's mass is then free, a limit with
        nothing beyond it goes to the next bin, and the line is fitted to the bins' centres. Both bias it, by more
        than its errors under heavy censoring or in a large sample.
    n_resamples, rng, executor, progress
        The bootstrap behind the errors. It runs on first use, or at once if an executor is given.
    exact_covariates : bool
        Go on although x has errors that would move the slope by more than its own.

    Returns
    -------
    Line

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> y = 2 * x + noise
    >>> x, y = (ts.Sample(np.maximum(each, -0.5), upper_limit=each < -0.5) for each in (x, y))
    >>> round(ts.schmitt(x, y).params["slope"], 1)
    2.0
    """
    x, y = paired("schmitt", x=x, y=y)
    require_detections(y[x.detected], 3, "a line")
    design = slope_design(x)
    standard = Standard.of(y)
    bootstrap = partial(Bootstrap, Replicates.plan(n_resamples, rng, progress), method="Schmitt", executor=executor)
    if bins is None:
        fields = _pooled(x, y, design, standard, bootstrap)
    else:
        fields = binned_line(x, y, design, standard, bootstrap, bins)
    parameters = line_parameters(y, design, standard, fields["_uncertainty"].point)
    return Line(y=y, x=x, _design=design, _standard=standard, _parameters=parameters, **fields).checked(
        exact_covariates
    )
