"""The result of every nonparametric estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from .._kernels.curve import Curve
from ..curves.drawing import draw_curve
from ..curves.estimating import numbers_at_risk, quantile_of
from ..errors import InputError
from ..results.estimate import Estimate
from ..results.result import ONE_SIGMA, Interval, Result, sigmas
from ..sample.columns import on_axis
from ..sample.sample import Sample
from .histogram import Histogram


def _plain(values: Array) -> Any:
    return float(values) if values.ndim == 0 else values


@dataclass(frozen=True, repr=False, eq=False)
class Distribution(Result):
    """An estimated distribution on a sample's numerical axis.

    A bare number given to a method is in the sample's unit. Errors involve no randomness. Bands are log-log, of
    the curve that starts at 1 on the side away from the limits, and logit where neither side is special.

    Attributes
    ----------
    sample : Sample
        The rows that the estimate used.
    """

    method: str
    sample: Sample
    _curve: Curve
    references: Sequence[str] = ()
    notes: Sequence[str] = ()

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood at the estimate, with tied values pooled."""
        return self._curve.log_likelihood

    def _cuts(self, x: Any) -> tuple[Array, Array, Array]:
        """How many cells lie surely, and possibly, at or below each x; and where x is NaN."""
        points = on_axis(self.sample.axis, x, "x")
        return *self._curve.cuts(points, self.sample.axis.floor), np.isnan(points)

    def _where_determined(self, function: Any, x: Any) -> Any:
        surely, possibly, unknown = self._cuts(x)
        return _plain(np.where((surely != possibly) | unknown, np.nan, function(surely)))

    def cdf(self, x: Any) -> Any:
        """P(X <= x); NaN where the data leave it undetermined."""
        return self._where_determined(self._curve.below.take, x)

    def sf(self, x: Any) -> Any:
        """P(X > x); NaN where the data leave it undetermined."""
        return self._where_determined(self._curve.above.take, x)

    def error(self, x: Any) -> Any:
        """The one-sigma error of ``cdf(x)`` and of ``sf(x)``."""
        return self._where_determined(lambda cuts: np.sqrt(self._curve.variance(cuts)), x)

    def cdf_bounds(self, x: Any) -> tuple[Any, Any]:
        """The least and the greatest ``cdf(x)`` that fit the data equally well."""
        surely, possibly, unknown = self._cuts(x)
        lower, upper = (_plain(np.where(unknown, np.nan, self._curve.below[cuts])) for cuts in (surely, possibly))
        return lower, upper

    def interval(self, x: Any, level: float = ONE_SIGMA) -> Interval:
        """The pointwise confidence interval of ``cdf(x)``, widened to `cdf_bounds` where that is a range."""
        sigmas(level)
        surely, possibly, unknown = self._cuts(x)
        lower, upper = self._curve.band(np.stack((surely, possibly)), level)
        return Interval(_plain(np.where(unknown, np.nan, lower[0])), _plain(np.where(unknown, np.nan, upper[1])), level)

    def _estimate(self, name: str, value: float, error: float | None, bounds: Any, limit: str, *notes: str) -> Estimate:
        axis = self.sample.axis
        title = f"{self.method} {name} of {axis.name}"
        facts = ("; ".join(self.sample.describe()), *self.notes, *notes)
        return Estimate(title, float(value), error, bounds, limit, axis.unit, axis.step_unit, facts, self.references)

    def mean(self) -> Estimate:
        """The mean, with Miller's error.

        Mass beyond the last limit counts at that limit, and the mean is then marked as a limit. With such mass on
        both sides it is not even a bound, and is NaN. If all the values are positive, in a linear unit, that mass
        may as well lie at 0, which gives the mean's ``least``.
        """
        curve, positions = self._curve, self._curve.positions
        open_below, open_above = np.isinf(curve.low[0]), np.isinf(curve.high[-1])
        if open_below and open_above:
            return self._estimate("mean", np.nan, np.nan, None, "", "Mass lies beyond the limits on both sides.")
        scale = (positions[-1] - positions[0]) or 1.0
        error = scale * np.sqrt(curve.linear_variance((positions - positions[0]) / scale))
        limit = "<" if open_below else ">" if open_above else ""
        mean = self._estimate(
            "mean", float(positions @ curve.mass), error if positions.size > 1 else np.inf, None, limit
        )
        axis = self.sample.axis
        if not open_below or axis.unit is None or axis.is_logarithmic or self.sample.rows.value.min() <= 0:
            return mean
        note = "its lower end takes the values below every detection to be 0 or more"
        return replace(mean, _least=float(positions[1:] @ curve.mass[1:]), notes=(*mean.notes, note))

    def quantile(self, q: float) -> Estimate:
        """The value below which a fraction ``q`` lies, with the interval that inverts the band.

        On a flat step it is the midpoint. Beyond every detection it is a limit, at the weakest of the limits there.
        """
        if np.ndim(q) or not 0 < q < 1:
            raise InputError(f"q must be one fraction between 0 and 1, such as 0.25, not {q!r}.")
        value, limit = quantile_of(self.sample, self._curve, q)
        name = "median" if q == 0.5 else f"{q:g} quantile"
        return self._estimate(name, value, None, partial(self._curve.quantile_bounds, q), limit)

    def median(self) -> Estimate:
        """The 0.5 `quantile`."""
        return self.quantile(0.5)

    def histogram(self, bins: Any = 10) -> Histogram:
        """The differential form: the share of the objects in each bin, with limits spread as the curve spreads them.

        Parameters
        ----------
        bins : int or array
            The edges, or a number of equal bins over the range that the data determine.

        Examples
        --------
        >>> curve = ts.kaplan_meier(ts.Sample([1, 2, 3, 4], upper_limit=[0, 0, 1, 0]))
        >>> curve.histogram([0, 1.5, 2.5, 5]).to_table()["count"].tolist()
        [1.5, 1.5, 1.0]
        """
        return Histogram.of(self.method, self.sample, self._curve, bins, self.references, self.notes)

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """One row for each value, or interval, that holds mass.

        ``x`` is the detection, or the limit (flagged in ``l_x``) beyond which mass lies. Where mass lies in
        finite intervals, ``x`` is the top of each and ``x_low`` its bottom. ``cdf``, ``sf``, their
        ``error`` and the cdf's ``lower`` and ``upper`` bounds hold just above the row's mass. A product-limit
        curve has the numbers ``at_risk``.
        """
        sigmas(level)
        curve, axis = self._curve, self.sample.axis
        cuts = np.arange(1, curve.low.size + 1)
        flags = np.where(np.isinf(curve.low), "<", np.where(np.isinf(curve.high), ">", ""))
        columns = {"l_x": flags, "x": axis.quantity(np.where(np.isinf(curve.high), curve.low, curve.high))}
        if ((curve.low < curve.high) & (flags == "")).any():
            columns["x_low"] = axis.quantity(curve.low)
        lower, upper = curve.band(cuts, level)
        columns |= {"mass": curve.mass, "cdf": curve.below[1:], "sf": curve.above[1:]}
        columns |= {"error": np.sqrt(curve.variance(cuts)), "lower": lower, "upper": upper}
        if self.sample.rows.product_limit_direction:
            columns["at_risk"] = np.where(flags == "", numbers_at_risk(self.sample, curve.positions), 0)
        notes = [*self.sample.describe(), *self.notes]
        return self._table(columns, variable=axis.name, level=level, log_likelihood=self.log_likelihood, notes=notes)

    def _notes(self) -> list[str]:
        summary = [f"mean: {self.mean().text}", f"median: {self.median().text}"]
        return [self.sample.summary, *self.notes, *summary]

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str | None = None,
        level: float = ONE_SIGMA,
        label: Any = None,
        at_risk: bool = False,
        **style: Any,
    ) -> Any:
        """Draw the curve with its band, and an arrow at each limit. Returns the Axes.

        Parameters
        ----------
        ax : Axes, optional
            Pass the same one to overlay curves; later ones are converted to the unit of the first.
        kind : {"sf", "cdf"}, optional
            By default the fraction brighter: the cdf for magnitudes, and the sf for anything else.
        level : float
            The level of the band.
        label : str, optional
            For the legend.
        at_risk : bool
            Whether to list the numbers at risk under the axis.
        **style
            Passed to `matplotlib.axes.Axes.plot`.
        """
        return draw_curve(self.sample, self._curve, ax, kind, level, label, style, at_risk)
