"""The slope that leaves no rank correlation in the residuals."""

from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.concordance import Order, pair_total, row_sums, u_statistic_variance
from .._kernels.roots import FallingSteps
from ..curves.estimating import fit_curve, quantile_of
from ..errors import IdentifiabilityError
from ..fitting.parameters import Parameters
from ..fitting.uncertainty import Uncertainty, is_only_rounding
from ..results.result import ONE_SIGMA, sigmas
from ..sample.axis import Axis
from ..sample.pairing import paired
from ..sample.rows import Rows
from ..sample.sample import Sample
from .line import Line, slope_design
from .regression import Standard, line_parameters, require_detections

METHOD = "Akritas-Theil-Sen"
STEEPEST = 1e6


class _Residuals:
    """Kendall's sum between x and the standardised residuals, as a function of the slope."""

    def __init__(self, x: Array, order: Order, low: Array, high: Array) -> None:
        self._x, self._order, self._low, self._high = x, order, low, high
        self.steps = FallingSteps(self._total, 0.0, STEEPEST)

    def _ends(self, slope: float) -> tuple[Array, Array]:
        return self._low - slope * self._x, self._high - slope * self._x

    def _total(self, slope: float) -> float:
        return pair_total(self._order, Order.of(*self._ends(slope), 1.0))

    def spread(self, slope: float) -> float:
        concordant, discordant = row_sums(self._order, Order.of(*self._ends(slope), 1.0))
        return u_statistic_variance(concordant - discordant, float(concordant.sum() + discordant.sum()) / 2) ** 0.5

    def median(self, slope: float) -> tuple[float, str, Any]:
        sample = Sample.from_rows(Axis("the residuals", None, True), Rows.between(*self._ends(slope)))
        curve = fit_curve(sample)
        return *quantile_of(sample, curve, 0.5), curve


class _RankInversion(Uncertainty):
    """The slope's interval is the range that Kendall's test does not reject."""

    def __init__(self, point: Array, residuals: _Residuals, size: int) -> None:
        self.point = point
        self._residuals = residuals
        self._size = size

    def _slope_bounds(self, level: float) -> Array:
        slope = self.point[1]
        step = self._size**-0.5
        reach = sigmas(level) * self._residuals.spread(slope)
        lower, upper = (self._residuals.steps.crossing(edge, slope, step, 1e-4 * step) for edge in (reach, -reach))
        if is_only_rounding((upper - lower) / 4, self._size, METHOD):
            return np.full(2, np.nan)
        return np.array([min(lower, slope), max(upper, slope)])

    @cached_property
    def covariance(self) -> Array:
        slope = self.point[1]
        error = float(np.diff(self._slope_bounds(ONE_SIGMA))[0]) / 2
        if not np.isfinite(error):
            return np.diag([error, error])
        curve = self._residuals.median(slope)[2]
        # The wider interval spans more steps of the curve, and so measures its gradient better.
        wide, narrow = (
            float(np.diff(curve.quantile_bounds(0.5, level))[0]) / (2 * sigmas(level)) for level in (0.95, ONE_SIGMA)
        )
        own = wide if np.isfinite(wide) else narrow
        # The median moves with the slope wherever the detections are not centred on the mean of x.
        lever = (self._residuals.median(slope + 2 * error)[0] - self._residuals.median(slope - 2 * error)[0]) / 4
        return np.array([[own**2 + lever**2, lever * error], [lever * error, error**2]])

    def bounds(self, parameters: Parameters, name: str, level: float) -> Array:
        if name != "slope":
            return super().bounds(parameters, name, level)
        return self._slope_bounds(level) * parameters.directions[1, 1]


def akritas_theil_sen(x: Any, y: Any, *, exact_covariates: bool = False) -> Line:
    """Fit a line with limits in both variables, assuming no shape for the errors (Akritas, Murphy and LaValley 1995).

    The slope is the b at which Kendall's sum between x and ``y - b x`` crosses zero, and the intercept is the
    Kaplan-Meier median of the residuals. A residual is unknown where x is a limit, so those rows are set aside, which
    leaves the slope consistent. The slope's interval is the range that Kendall's test does not reject.

    Parameters
    ----------
    x, y : Sample or array
    exact_covariates : bool
        Go on although x has errors that would move the slope by more than its own.

    Returns
    -------
    Line

    Examples
    --------
    >>> fit = ts.akritas_theil_sen([1, 2, 3, 4, 5], ts.Sample([3, 4, 6, 8, 10], upper_limit=[1, 0, 0, 0, 0]))
    >>> round(fit.params["slope"], 6)
    2.0
    """
    x, y = paired("akritas_theil_sen", x=x, y=y)
    known = x.detected
    require_detections(y[known], 3, "a line")
    design, standard = slope_design(x), Standard.of(y)
    across = x.rows.value[known]
    residuals = _Residuals(
        design.matrix[1, known],
        Order.of(across, across, x.axis.floor),
        standard(y.rows.low[known]),
        standard(y.rows.high[known]),
    )
    # The sum is a whole number, so these are the two ends of any stretch on which it is zero.
    tolerance = 1e-12 if known.sum() < 5000 else 1e-6 / known.sum() ** 0.5
    first = residuals.steps.crossing(0.5, 0.0, 1.0, tolerance)
    slope = (
        (first + residuals.steps.crossing(-0.5, first, 16 * tolerance, tolerance)) / 2 if np.isfinite(first) else first
    )
    if not np.isfinite(slope):
        raise IdentifiabilityError(
            f"The detections of {y.name!r} do not bound the slope: too few differ in {x.name!r}."
        )
    intercept, limit, _ = residuals.median(slope)
    notes = []
    if x.n_limits:
        notes.append(f"the {x.n_limits} rows in which {x.name} is a limit do not enter the fit")
    if limit:
        notes.append("over half the residuals are limits beyond every detection, so the intercept is not determined")
    point = np.array([np.nan_to_num(intercept), slope])
    return Line(
        method=METHOD,
        y=y,
        x=x,
        references=("Akritas, Murphy & LaValley 1995, JASA 90, 170",),
        notes=notes,
        _design=design,
        _standard=standard,
        _parameters=line_parameters(y, design, standard, point, has_intercept=not limit),
        _uncertainty=_RankInversion(point, residuals, len(x)),
    ).checked(exact_covariates)
