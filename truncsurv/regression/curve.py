"""Fit any astropy model through values with limits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from .._kernels import Array
from ..curves.drawing import draw_scatter
from ..errors import IdentifiabilityError, InputError, refuse_rows
from ..fitting.astropy_model import FreeModel
from ..fitting.fit import Fit
from ..fitting.likelihood import RowSum, differenced
from ..fitting.parameters import Parameter, Parameters
from ..fitting.rows import normal_at_maximum, profiled
from ..plotting import axes, lines
from ..results.result import ONE_SIGMA, Interval
from ..sample.axis import Axis
from ..sample.columns import on_axis
from ..sample.covariates import with_covariates
from ..sample.likelihood import RowLikelihood
from ..sample.maps import LN_10
from ..sample.rows import DETECTED, Rows
from ..sample.sample import Sample, exact_column
from .design import require_exact
from .regression import require_detections

TANGLED, MOST_STRETCH = 30.0, 1e6
"""Condition numbers: below the first, differences need no help; past the second, they are mostly rounding."""
PASSES = 2
"""The second sees what rounding hid from the first."""


class _Curve:
    """A model on bare numbers, in the units of x and y, as a function of its free parameters' values."""

    def __init__(self, model: Any, x: Axis, y: Axis) -> None:
        self.model = FreeModel(model)
        self.names = self.model.names
        self.x = x
        self.y = y
        if model.n_inputs != 1 or model.n_outputs != 1:
            raise InputError("model must be an astropy model of one input and one output, such as PowerLaw1D().")
        self.has_units = any(getattr(model, name).unit is not None for name in model.param_names)
        if self.has_units and (x.unit is None or y.unit is None):
            raise InputError("The model's parameters have units, so x and y need theirs.")

    def __call__(self, x: Array, values: Array) -> Array:
        """``values`` may end in a scatter, which plays no part."""
        with self.model.set_to(values[: len(self.names)]) as model, np.errstate(all="ignore"):
            y = model(x << self.x.unit if self.has_units else x)
        return self.y.take(np.asarray(y, dtype=float), getattr(y, "unit", None), "the model")


def _log_rows(curve: _Curve, x: Array, rows: RowLikelihood, parameters: Parameters, point: Array) -> Array:
    values = parameters.values(point)
    return rows.about(curve(x, values), values[-1] if values.size > len(curve.names) else 0.0)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CurveFit(Fit):
    """A fitted curve. ``params`` has the model's free parameters, and the intrinsic scatter ``sigma`` if it has one."""

    x: Sample
    y: Sample
    _curve: _Curve

    def _notes(self) -> list[str]:
        return [*super()._notes(), f"AIC {self.aic:.2f}"]

    @cached_property
    def model(self) -> Any:
        """A copy of the astropy model, with the fitted values."""
        return self._curve.model.copy_at(self._values[: len(self._curve.names)])

    def predict(self, x: Any = None, level: float | None = None) -> Any:
        """The curve at x, by default at the data's own; with ``level``, its interval there."""
        places = self.x.rows.value if x is None else on_axis(self.x.axis, x, "x")
        if level is None:
            return self.y.axis.quantity(self._curve(places, self._values))
        lower, upper = map(self.y.axis.quantity, self._band(lambda values: self._curve(places, values), level))
        return Interval(lower, upper, level)

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw the data with arrows at the limits, and the curve with its band. Returns the Axes."""
        ax = draw_scatter(self.x, self.y, ax, may_be_log=True)
        spaced = np.geomspace if ax.get_xscale() == "log" else np.linspace
        x = spaced(self.x.rows.value.min(), self.x.rows.value.max(), 300)
        lower, upper = self._band(lambda values: self._curve(x, values), level)
        scatter = self._values[-1] if len(self.params) > len(self._curve.names) else None
        label = axes.literal(style.pop("label", self.model.name or axes.in_words(type(self.model).__name__)))
        lines.draw_line(ax, x, self._curve(x, self._values), (lower, upper), scatter, label=label, **style)
        axes.legend(ax)
        return ax


def _with_errors_of_limits(y: Sample, limit_sigma: float | None) -> Rows:
    """An n-sigma limit is n times its noise, in flux."""
    rows = y.rows.with_even_errors()
    is_bare = (rows.variance == 0) & (rows.side != DETECTED)
    if limit_sigma is None:
        return rows
    if not 0 < limit_sigma < np.inf:
        raise InputError(f"limit_sigma must be a positive number, such as 3, not {limit_sigma!r}.")
    rate = rows.noise_rate or (-0.4 if y.axis.is_magnitude else 1.0) * y.axis.is_logarithmic
    size = 1 / abs(rate * LN_10) if rate else np.abs(rows.value)
    error = np.where(is_bare, size / limit_sigma, np.sqrt(rows.variance))
    return replace(rows, error=error, noise_rate=rows.noise_rate if rows.variance.any() else rate)


def _raised_to(y: Array, curve: _Curve, x: Array) -> Array:
    """The start, with its amplitudes brought up to data beside which the model would be lost in rounding."""
    start = curve.model.start
    fitted = curve(x, start)
    if np.abs(fitted).max() > 1e-6 * np.abs(y).max():
        return start
    steps = np.zeros(start.size)
    slopes = differenced(partial(curve, x), start, 1e-6 * np.where(start, np.abs(start), 1.0))
    for index, slope in enumerate(np.nan_to_num(slopes)):
        step = slope @ y / (slope @ slope or np.inf)
        moved = curve(x, start + step * (np.arange(start.size) == index))
        is_amplitude = np.allclose(moved, fitted + step * slope, rtol=1e-3, atol=0)
        steps[index] = step if is_amplitude else 0.0
    return np.clip(start + steps / max(np.count_nonzero(steps), 1), *curve.model.bounds)


def _untangled(parameters: list[Parameter], at_values: Callable[[Array], Array], size: int) -> list[Parameter]:
    """On coordinates that move the curve in unlike ways, as the terms of a polynomial in Julian date do not."""
    start, scales = np.array([(each.start, each.scale) for each in parameters]).T
    chosen = np.flatnonzero(np.isinf([(each.low, each.high) for each in parameters]).all(axis=1))
    if chosen.size < 2:
        return parameters
    mixing = np.eye(start.size)[:, chosen]
    for passes in range(PASSES + 1):
        moves = np.array([at_values(start + step) - at_values(start - step) for step in 0.1 * scales * mixing.T])
        strengths, turn = np.linalg.svd(np.nan_to_num(moves.T), full_matrices=False)[1:]
        if strengths[0] <= TANGLED * strengths[-1] or not (passes or moves.any(axis=1).all()):
            break
        if passes == PASSES:
            flat = np.abs(mixing @ turn[-1])
            names = " and ".join(parameters[index].name for index in np.flatnonzero(flat > 0.2 * flat.max()))
            raise IdentifiabilityError(f"The data do not tell {names} apart. Fix one, or measure x from amid the data.")
        mixing = mixing @ (turn.T / np.maximum(strengths / strengths[0], 1 / MOST_STRETCH)) @ turn
    untangled = list(parameters)
    for index in chosen if passes else ():
        length = np.linalg.norm(mixing[index])
        direction = np.bincount(chosen, mixing[index] / length, size)
        untangled[index] = replace(parameters[index], scale=scales[index] * length, direction=direction)
    return untangled


def _parameters(curve: _Curve, x: Array, rows: Rows, scatter: bool) -> tuple[Parameters, float]:
    """Each starts from least squares on the detections, with the scale that moves the curve by the residuals' size."""
    bounds = curve.model.bounds
    is_seen = rows.side == DETECTED
    x, y, error = x[is_seen], rows.value[is_seen], np.sqrt(rows.variance[is_seen])
    weight = 1 / error if error.all() else np.full(y.size, 1 / (np.abs(y).max() or 1))
    if not np.isfinite(curve(x, curve.model.start)).all():
        raise InputError("The model is not finite at every x, with its starting values. Give others.")
    start = _raised_to(y, curve, x)
    size = np.where(start, np.abs(start), 1.0)
    ends = bounds[0] / size, bounds[1] / size
    found = least_squares(lambda each: (curve(x, each * size) - y) * weight, start / size, bounds=ends, x_scale="jac")
    spread = float(np.sqrt(np.mean((found.fun / weight) ** 2) + np.mean(error**2))) or 1e-3 * float(np.abs(y).max())
    pull = np.sqrt(np.mean((found.jac / weight[:, None]) ** 2, axis=0)) / size
    scales = np.divide(spread, pull, out=size.copy(), where=pull > 0)
    columns = zip(curve.model.units, curve.names, found.x * size, scales, *bounds, strict=True)
    free = [Parameter(name, value, scale, unit, low=low, high=high) for unit, name, value, scale, low, high in columns]
    free = _untangled(free, partial(curve, x), len(free) + scatter)
    if scatter:
        free.append(Parameter("sigma", spread, spread, curve.y.step_unit, is_scatter=True))
    return Parameters(free), spread


def fit_curve(
    model: Any,
    x: Any,
    y: Any,
    *,
    scatter: bool = True,
    limit_sigma: float | None = None,
    exact_covariates: bool = False,
) -> CurveFit:
    """Fit an astropy model through values with limits: a spectrum, a light curve, a bent trend.

    With ``s^2 = sigma^2 + error^2``, a detection adds the log of a normal density about the model, and an upper limit
    ``ln Phi((limit - model) / s)`` (Sawicki 2012). After ``log10`` the errors stay normal in the original values.

    Parameters
    ----------
    model : astropy.modeling model
        With starting values, and any bounds, fixed or tied parameters, and units. It is not changed.
    x : array, Sample, or the name of a column of y's data
        Known exactly.
    y : Sample or array
    scatter : bool
        Whether to fit an intrinsic scatter, ``sigma``. Without it, every row needs an error.
    limit_sigma : float, optional
        The significance of the limits that have no error: 3 for 3-sigma limits.
    exact_covariates : bool
        Go on although x has errors that would bias the fit.

    Returns
    -------
    CurveFit

    Examples
    --------
    >>> from astropy.modeling.models import PowerLaw1D
    >>> flux = ts.Sample([8.1, 3.9, 2.0, 1.5] * u.mJy, detected=[1, 1, 1, 0], error=0.3)
    >>> fit = ts.fit_curve(PowerLaw1D(fixed={"x_0": True}), [1, 2, 4, 8], flux, scatter=False)
    >>> round(fit.params["alpha"], 1)
    1.0
    """
    y = with_covariates(y, {"x": x})
    places, axis = exact_column(x, "x", y.data, len(y))
    column = y.data.resolve(x, "x")[0]
    across = column if isinstance(column, Sample) else Sample.from_rows(axis, Rows.exact(places))
    curve, rows = _Curve(model, axis, y.axis), _with_errors_of_limits(y, limit_sigma)
    if scatter and "sigma" in curve.names:
        raise InputError("The model has a parameter called sigma, which is the name of the scatter. Rename it.")
    require_detections(y, len(curve.names) + scatter, "this model")
    if not scatter:
        fix = "Give error=, and limit_sigma= for limits that have none; or fit the scatter."
        refuse_rows(rows.variance == 0, y.name, "have no error", fix, None, y.data.origin)
    parameters, spread = _parameters(curve, places, rows, scatter)
    of_rows = partial(_log_rows, curve, places, RowLikelihood(rows), parameters)
    likelihood = RowSum(parameters, of_rows, rows.counts, rows.weights)
    normal = normal_at_maximum(likelihood)
    if not exact_covariates and np.ptp(places):
        # To first order, errors in x flatten the curve's rise by their share of x's variance.
        fitted = curve(places, parameters.values(normal.point))
        significance = np.std(fitted) / spread * np.sqrt(len(y))
        require_exact({axis.name: across.rows.variance.mean() / places.var() * significance})
    return CurveFit(
        method="Curve fit",
        notes=[y.summary],
        references=("Sawicki 2012, PASP 124, 1208",),
        x=across,
        y=y,
        _curve=curve,
        _parameters=parameters,
        _uncertainty=profiled(likelihood, normal, rows.tally()),
        _likelihood=likelihood,
    )
