"""Draw a sample's curve, or two samples against each other, the right way round."""

from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from .._kernels.curve import Curve
from ..errors import InputError, require_choice
from ..plotting import axes, curves, lines
from ..results.result import sigmas
from ..sample.axis import Axis
from ..sample.rows import ABOVE, BELOW, BETWEEN, Rows
from ..sample.sample import Sample
from .estimating import numbers_at_risk

MAX_ARROWS = 150
FIRST_ROW, ROW_HEIGHT = 46, 12
"""In points below the axis, clear of its label."""
LOG_SPAN = 30
"""Positive values that span more than this factor get a logarithmic axis."""


def draw_curve(
    sample: Sample,
    curve: Curve,
    ax: Any,
    kind: str | None,
    level: float,
    label: Any,
    style: dict[str, Any],
    at_risk: bool = False,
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
    if at_risk:
        draw_at_risk(ax, sample, colour)
    axes.legend(ax)
    return ax


def draw_at_risk(ax: Any, sample: Sample, colour: Any) -> None:
    """A row of numbers under the axis, at its ticks. Each further curve's goes below, and all follow the new ticks."""
    if not sample.rows.product_limit_direction:
        raise InputError("There are numbers at risk only with limits on one side, and truncation on the other.")
    rows = ax.__dict__.setdefault("_truncsurv_at_risk", [])
    rows.append((sample, colour))
    for text in ax.__dict__.pop("_truncsurv_at_risk_texts", ()):
        text.remove()
    low, high = sorted(ax.get_xlim())
    ticks = np.array([tick for tick in ax.get_xticks() if low <= tick <= high])
    axis = ax._truncsurv_curve[0]
    look = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points", "ha": "center", "fontsize": "small"}
    texts = [ax.annotate("At risk", (0, 0), (-8, -FIRST_ROW), **(look | {"xycoords": "axes fraction", "ha": "right"}))]
    for index, (each, own) in enumerate(rows):
        numbers = numbers_at_risk(each, ticks if axis.unit is None else each.axis.take(ticks, axis.unit, "the axis"))
        offset = 0, -FIRST_ROW - ROW_HEIGHT * index
        texts += [ax.annotate(str(n), (x, 0), offset, color=own, **look) for x, n in zip(ticks, numbers, strict=True)]
    ax._truncsurv_at_risk_texts = texts


def label_axes(ax: Any, x: Axis, y: Axis) -> None:
    """A covariate in plain mag may be a colour or an extinction, so only one with a zero point runs backward."""
    axes.label_axis(ax.xaxis, x.name, x.unit, isinstance(x.unit, u.MagUnit))
    axes.label_axis(ax.yaxis, y.name, y.unit, y.is_magnitude)


def draw_rows(ax: Any, x: Rows, y: Rows, colour: Any = None, **look: Any) -> None:
    is_between = x.side == BETWEEN
    across = np.where(is_between, x.value / 2 + x.high / 2, x.value)
    lines.draw_data(ax, across, y.low, y.high, x.side * ~is_between, y.errors, x.errors, colour, **look)


def draw_scatter(x: Sample, y: Sample, ax: Any, *, may_be_log: bool = False, faint: bool = False) -> Any:
    """One sample against another, with arrows at the limits of both."""
    ax = axes.axes(ax)
    for sample, set_scale in ((x, ax.set_xscale), (y, ax.set_yscale)):
        values = sample.rows.value
        span = LOG_SPAN**0.5 if ax.get_xscale() == "log" else LOG_SPAN  # a power law is best seen as a line
        if may_be_log and not sample.axis.is_logarithmic and 0 < span * values.min() < values.max():
            set_scale("log")
    label_axes(ax, x.axis, y.axis)
    draw_rows(ax, x.rows, y.rows, **({"alpha": 0.4} if faint else {}))
    return ax
