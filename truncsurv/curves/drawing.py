"""Draw a sample's curve, or two samples against each other, the right way round."""

from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.curve import Curve
from ..errors import require_choice
from ..plotting import axes, curves, lines
from ..results.result import sigmas
from ..sample.rows import ABOVE, BELOW, BETWEEN
from ..sample.sample import Sample

MAX_ARROWS = 150
LOG_SPAN = 30
"""Positive values that span more than this factor get a logarithmic axis."""


def draw_curve(
    sample: Sample, curve: Curve, ax: Any, kind: str | None, level: float, label: Any, style: dict[str, Any]
) -> Any:
    """A curve with its band and its limits, on the axis and of the kind that any earlier curve there has."""
    sigmas(level)
    ax, own = axes.axes(ax), sample.axis
    axis, drawn_kind = ax.__dict__.get("_truncsurv_curve", (own, None))
    if drawn_kind is None or not ax.lines:
        axis, drawn_kind = own, "cdf" if own.is_magnitude else "sf"
        if not own.is_logarithmic and 0 < LOG_SPAN * curve.positions[0] < curve.positions[-1]:
            ax.set_xscale("log")
    kind = drawn_kind if kind is None else kind
    require_choice("kind", kind, ("sf", "cdf"))
    ax._truncsurv_curve = axis, kind
    axes.label_axis(ax.xaxis, axis.name, axis.unit, axis.is_magnitude)
    ax.set_ylabel(
        "Fraction brighter"
        if axis.is_magnitude and kind == "cdf"
        else "Fraction at or below"
        if kind == "cdf"
        else "Fraction above"
    )
    is_reversed = axis.reverses(own.unit)

    def across(values: Array) -> Array:
        return values if axis.unit is None else axis.take(values, own.unit, own.name)

    def up(fraction_below: Array) -> Array:
        return fraction_below if (kind == "cdf") != is_reversed else 1 - fraction_below

    cells = curves.steps_to_draw(curve.positions, curve.below[1:])
    cuts = np.append(0, cells + 1)
    heights = map(up, (curve.below[cuts], *curve.band(cuts, level)))
    style = style | ({} if label is None else {"label": axes.literal(label)})
    colour = curves.draw_steps(ax, across(curve.low[cells]), across(curve.high[cells]), *heights, **style)
    for side in (BELOW, ABOVE):
        limits = np.unique(sample.rows.value[sample.rows.side == side])
        limits = limits[axes.thinned(limits.size, MAX_ARROWS)]
        height = up(curve.below[curve.cuts(limits, own.floor, strict=side == BELOW)[side == BELOW]])
        axes.draw_points(ax, across(limits), height, -side if is_reversed else side, color=colour)
    if ax.get_yscale() == "linear":
        ax.set_ylim(-0.03, 1.03)
    axes.legend(ax)
    return ax


def draw_scatter(x: Sample, y: Sample, ax: Any, *, may_be_log: bool = False) -> Any:
    """One sample against another, with arrows at the limits of both."""
    ax = axes.axes(ax)
    for sample, axis, set_scale in ((x, ax.xaxis, ax.set_xscale), (y, ax.yaxis, ax.set_yscale)):
        if (
            may_be_log
            and not sample.axis.is_logarithmic
            and 0 < LOG_SPAN * sample.rows.value.min() < sample.rows.value.max()
        ):
            set_scale("log")
        axes.label_axis(axis, sample.name, sample.unit, sample.axis.is_magnitude)
    is_between = x.rows.side == BETWEEN
    across = np.where(is_between, x.rows.value / 2 + x.rows.high / 2, x.rows.value)
    lines.draw_data(ax, across, y.rows.low, y.rows.high, x.rows.side * ~is_between, y.rows.errors, x.rows.errors)
    return ax
