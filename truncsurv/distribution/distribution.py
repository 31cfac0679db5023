"""The result of every nonparametric estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from .._kernels.curve import Curve
from .._kernels.ties import count_below, count_up_to, slack
from ..errors import InputError, require_choice
from ..plotting import axes, curves
from ..results.estimate import Estimate
from ..results.result import ONE_SIGMA, Interval, Result, sigmas
from ..sample.columns import on_axis
from ..sample.rows import ABOVE, BELOW
from ..sample.sample import Sample

# A product of a million factors carries about this much rounding, so a cdf this near to q is a flat step at q.
FLAT_STEP = 1e-10
MAX_ARROWS = 150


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
        points, curve, floor = on_axis(self.sample.axis, x, "x"), self._curve, self.sample.axis.floor
        limit = np.finfo(float).max / 2
        surely = count_up_to(np.clip(curve.high, -limit, limit), points, floor)
        possibly = surely
        if curve.low is not curve.high:
            possibly = np.maximum(surely, count_below(np.clip(curve.low, -limit, limit), points, floor))
        return np.asarray(surely), np.asarray(possibly), np.isnan(points)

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

    @cached_property
    def _positions(self) -> Array:
        """Where each cell's mass counts: at its middle or, beyond the last limit, at that limit."""
        low, high = self._curve.low, self._curve.high
        if low is high:
            return low
        return np.where(np.isinf(low), high, low) / 2 + np.where(np.isinf(high), low, high) / 2

    def mean(self) -> Estimate:
        """The mean, with Miller's error.

        Mass beyond the last limit counts at that limit, and the mean is then marked as a limit. With such mass on
        both sides it is not even a bound, and is NaN.
        """
        curve, positions = self._curve, self._positions
        open_below, open_above = np.isinf(curve.low[0]), np.isinf(curve.high[-1])
        if open_below and open_above:
            return self._estimate("mean", np.nan, np.nan, None, "", "Mass lies beyond the limits on both sides.")
        scale = (positions[-1] - positions[0]) or 1.0
        error = scale * np.sqrt(curve.linear_variance((positions - positions[0]) / scale))
        limit = "<" if open_below else ">" if open_above else ""
        return self._estimate(
            "mean", float(positions @ curve.mass), error if positions.size > 1 else np.inf, None, limit
        )

    def _weakest_limit(self, side: int) -> float:
        """The limit nearest to the detections among those that lie beyond all of them."""
        rows, curve = self.sample.rows, self._curve
        edge = np.array(curve.low[1] if side == BELOW else curve.high[-2])
        limits = side * rows.value[rows.side == side]
        return side * float(limits[limits >= side * edge - slack(edge, self.sample.axis.floor)].min())

    def _quantile_bounds(self, q: float, level: float) -> tuple[float, float]:
        curve = self._curve
        lower, upper = curve.band(np.arange(curve.low.size + 1), level)
        reached, not_passed = np.flatnonzero(upper >= q)[0], np.flatnonzero(lower <= q)[-1]
        return (
            -np.inf if reached == 0 else float(curve.low[reached - 1]),
            np.inf if not_passed == curve.low.size else float(curve.high[not_passed]),
        )

    def quantile(self, q: float) -> Estimate:
        """The value below which a fraction ``q`` lies, with the interval that inverts the band.

        On a flat step it is the midpoint. Beyond every detection it is a limit, at the weakest of the limits there.
        """
        if np.ndim(q) or not 0 < q < 1:
            raise InputError(f"q must be one fraction between 0 and 1, such as 0.25, not {q!r}.")
        curve = self._curve
        inner, margin = curve.below[1:-1], FLAT_STEP * min(q, 1 - q)
        cells = [int(np.searchsorted(inner, q - margin)), int(np.searchsorted(inner, q + margin))]
        ends, limit = self._positions[cells], ""
        if cells[0] != cells[1]:
            ends = np.array([curve.high[cells[0]], curve.low[cells[1]]])
        for side, sign, unbounded in ((BELOW, "<", curve.low), (ABOVE, ">", curve.high)):
            if (beyond := np.isinf(unbounded[cells])).any():
                ends[beyond], limit = self._weakest_limit(side), "" if limit else sign
        name = "median" if q == 0.5 else f"{q:g} quantile"
        return self._estimate(name, ends[0] / 2 + ends[1] / 2, None, partial(self._quantile_bounds, q), limit)

    def median(self) -> Estimate:
        """The 0.5 `quantile`."""
        return self.quantile(0.5)

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """One row for each value, or interval, that holds mass.

        ``value`` is the detection, or the limit (flagged in ``l_value``) beyond which mass lies. Where mass lies in
        finite intervals, ``value`` is the top of each and ``value_low`` its bottom. ``cdf``, ``sf``, their
        ``error`` and the cdf's ``lower`` and ``upper`` bounds hold just above the row's mass.
        """
        sigmas(level)
        curve, axis = self._curve, self.sample.axis
        cuts = np.arange(1, curve.low.size + 1)
        flags = np.where(np.isinf(curve.low), "<", np.where(np.isinf(curve.high), ">", ""))
        columns = {"l_value": flags, "value": axis.quantity(np.where(np.isinf(curve.high), curve.low, curve.high))}
        if ((curve.low < curve.high) & (flags == "")).any():
            columns["value_low"] = axis.quantity(curve.low)
        lower, upper = curve.band(cuts, level)
        columns |= {"mass": curve.mass, "cdf": curve.below[1:], "sf": curve.above[1:]}
        columns |= {"error": np.sqrt(curve.variance(cuts)), "lower": lower, "upper": upper}
        notes = [*self.sample.describe(), *self.notes]
        return self._table(columns, variable=axis.name, level=level, log_likelihood=self.log_likelihood, notes=notes)

    def _notes(self) -> list[str]:
        summary = [f"mean: {self.mean().text}", f"median: {self.median().text}"]
        return [f"{self.sample.name}: {'; '.join(self.sample.describe())}", *self.notes, *summary]

    def plot(
        self, ax: Any = None, *, kind: str | None = None, level: float = ONE_SIGMA, label: Any = None, **style: Any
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
        **style
            Passed to `matplotlib.axes.Axes.plot`.
        """
        sigmas(level)
        ax, curve, own = axes.axes(ax), self._curve, self.sample.axis
        axis, drawn_kind = ax.__dict__.get("_truncsurv_curve", (own, None))
        if drawn_kind is None or not ax.lines:
            axis, drawn_kind = own, "cdf" if own.is_magnitude else "sf"
            self._choose_scale(ax)
        kind = drawn_kind if kind is None else kind
        require_choice("kind", kind, ("sf", "cdf"))
        ax._truncsurv_curve = axis, kind
        axes.label_axis(ax.xaxis, axis.name, axis.unit, axis.is_magnitude)
        ax.set_ylabel("Fraction at or below" if kind == "cdf" else "Fraction above")
        is_reversed = axis.reverses(own.unit)

        def across(values: Array) -> Array:
            return values if axis.unit is None else axis.take(values, own.unit, own.name)

        def up(fraction_below: Array) -> Array:
            return fraction_below if (kind == "cdf") != is_reversed else 1 - fraction_below

        cells = curves.steps_to_draw(self._positions, curve.below[1:])
        cuts = np.append(0, cells + 1)
        heights = map(up, (curve.below[cuts], *curve.band(cuts, level)))
        style |= {} if label is None else {"label": axes.literal(label)}
        colour = curves.draw_steps(ax, across(curve.low[cells]), across(curve.high[cells]), *heights, **style)
        for side in (BELOW, ABOVE):
            limits = np.unique(self.sample.rows.value[self.sample.rows.side == side])
            limits = limits[axes.thinned(limits.size, MAX_ARROWS)]
            height = up(curve.below[self._cuts(limits)[0]])
            axes.draw_points(ax, across(limits), height, -side if is_reversed else side, color=colour)
        if ax.get_yscale() == "linear":
            ax.set_ylim(-0.03, 1.03)
        axes.legend(ax)
        return ax

    def _choose_scale(self, ax: Any) -> None:
        lowest, highest = self._positions[[0, -1]]
        if not self.sample.axis.is_logarithmic and 0 < 100 * lowest < highest:
            ax.set_xscale("log")
