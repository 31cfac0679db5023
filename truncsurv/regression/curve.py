"""Fit any astropy model through values with limits."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._kernels import Array
from ..curves.drawing import draw_scatter
from ..errors import InputError, refuse_rows
from ..fitting.fit import Fit
from ..fitting.likelihood import RowSum
from ..fitting.parameters import Parameters
from ..fitting.rows import normal_at_maximum, profiled
from ..plotting import axes, lines
from ..results.result import ONE_SIGMA, Interval
from ..sample.columns import on_axis
from ..sample.covariates import with_covariates
from ..sample.likelihood import RowLikelihood
from ..sample.maps import LN_10
from ..sample.rows import DETECTED, Rows
from ..sample.sample import Sample, exact_column
from .curve_model import ModelCurve, starting_parameters
from .design import require_exact
from .regression import require_detections


def _log_rows(curve: ModelCurve, x: Array, rows: RowLikelihood, parameters: Parameters, point: Array) -> Array:
    values = parameters.values(point)
    return rows.about(curve(x, values), values[-1] if values.size > len(curve.names) else 0.0)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CurveFit(Fit):
    """A fitted curve. ``params`` has the model's free parameters, and the intrinsic scatter ``sigma`` if it has one."""

    x: Sample
    y: Sample
    _curve: ModelCurve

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
    curve, rows = ModelCurve(model, axis, y.axis), _with_errors_of_limits(y, limit_sigma)
    if scatter and "sigma" in curve.names:
        raise InputError("The model has a parameter called sigma, which is the name of the scatter. Rename it.")
    require_detections(y, len(curve.names) + scatter, "this model")
    if not scatter:
        fix = "Give error=, and limit_sigma= for limits that have none; or fit the scatter."
        refuse_rows(rows.variance == 0, y.name, "have no error", fix, None, y.data.origin)
    parameters, spread = starting_parameters(curve, places, rows, scatter)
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
