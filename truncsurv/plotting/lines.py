"""Fitted lines over their data."""

from typing import Any

import numpy as np

from .._kernels import Array
from .axes import MAX_POINTS, MAX_VECTOR_POINTS, arrow_look, draw_points, explain, merged, thinned

DATA_COLOUR = "0.3"
LIMIT_COLOUR = "#d55e00"
"""A vermilion that stands out from grey and from blue, for colour-blind readers too."""


def draw_data(
    ax: Any,
    x: Array,
    low: Array,
    high: Array,
    x_side: Array,
    errors: tuple[Any, Any],
    x_errors: tuple[Any, Any],
    colour: Any = None,
    **look: Any,
) -> None:
    """Rows that lie between ``low`` and ``high``: dots if those are equal, arrows if one is open, else bars."""
    side = np.isinf(high).astype(int) - np.isinf(low)
    y = np.where(side < 0, high, low) / 2 + np.where(side > 0, low, high) / 2
    is_limit = (side != 0) | (x_side != 0)
    shown = thinned(x.size, MAX_POINTS)
    look = look | {"is_crowded": x.size > MAX_VECTOR_POINTS}
    for rows, own in ((shown[~is_limit[shown]], DATA_COLOUR), (shown[is_limit[shown]], LIMIT_COLOUR)):
        draw_points(ax, x[rows], y[rows], x_side[rows], side[rows], color=colour or own, **look)
    if is_limit.any():
        explain(ax, "Detections", marker="o", markersize=4.5, markeredgewidth=0, color=DATA_COLOUR)
        first = np.argmax(is_limit)
        right = x_side[first] * (-1 if ax.xaxis_inverted() else 1)
        up = side[first] * (-1 if ax.yaxis_inverted() else 1)
        explain(ax, "Limits", color=DATA_COLOUR if colour else LIMIT_COLOUR, **arrow_look(right, up, 14))
    y_reach = [np.where(low < high, (high - low) / 2, 0 if error is None else error) for error in errors]
    vertical = np.where(side != 0, 0, y_reach)
    horizontal = np.where(x_side != 0, 0, [np.zeros(x.size) if error is None else error for error in x_errors])
    bar = {"color": colour or DATA_COLOUR, "linewidth": 0.6, "alpha": min(look.get("alpha", 1), 0.5)}
    for draw, along, middle, (down, up) in ((ax.vlines, x, y, vertical), (ax.hlines, y, x, horizontal)):
        bars = np.flatnonzero(down + up > 0)
        if bars.size:
            bars = bars[thinned(bars.size, MAX_VECTOR_POINTS)]
            draw(along[bars], (middle - down)[bars], (middle + up)[bars], **bar)


def draw_line(ax: Any, x: Array, y: Array, band: Any, scatter: float | None, **style: Any) -> Any:
    """A line with its shaded confidence band, and dashed lines at the intrinsic scatter. Returns the colour."""
    colour = ax.plot(x, y, **merged({"zorder": 3}, style))[0].get_color()
    ax.fill_between(x, *band, color=colour, alpha=0.25, linewidth=0, zorder=2.5)
    if scatter is not None:
        for sign in (-1, 1):
            ax.plot(x, y + sign * scatter, color=colour, linestyle="--", linewidth=0.9, zorder=3)
        explain(ax, "Intrinsic scatter", color=DATA_COLOUR, linestyle="--", linewidth=0.9)
    return colour
