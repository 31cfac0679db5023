"""Fitted lines over their data."""

from typing import Any

import numpy as np

from .._kernels import Array
from .axes import MAX_VECTOR_POINTS, draw_points, thinned

DATA_COLOUR = "0.3"


def draw_data(
    ax: Any,
    x: Array,
    low: Array,
    high: Array,
    x_side: Any = 0,
    errors: tuple[Any, Any] = (None, None),
    x_errors: tuple[Any, Any] = (None, None),
) -> None:
    """Rows that lie between ``low`` and ``high``: dots if those are equal, arrows if one is open, else bars."""
    side = np.isinf(high).astype(int) - np.isinf(low)
    y = np.where(side < 0, high, low) / 2 + np.where(side > 0, low, high) / 2
    draw_points(ax, x, y, x_side, side, color=DATA_COLOUR)
    y_reach = [np.where(low < high, (high - low) / 2, 0 if error is None else error) for error in errors]
    vertical = np.where(side != 0, 0, y_reach)
    horizontal = np.where(x_side != 0, 0, [np.zeros(x.size) if error is None else error for error in x_errors])
    for draw, along, middle, (down, up) in ((ax.vlines, x, y, vertical), (ax.hlines, y, x, horizontal)):
        bars = np.flatnonzero(down + up > 0)
        if bars.size:
            bars = bars[thinned(bars.size, MAX_VECTOR_POINTS)]
            draw(along[bars], (middle - down)[bars], (middle + up)[bars], color=DATA_COLOUR, linewidth=0.6, alpha=0.5)


def draw_line(ax: Any, x: Array, y: Array, band: Any, scatter: Array | None, **style: Any) -> None:
    """A line with its shaded confidence band, and dashed lines at the intrinsic scatter."""
    colour = ax.plot(x, y, **({"zorder": 3} | style))[0].get_color()
    ax.fill_between(x, *band, color=colour, alpha=0.25, linewidth=0, zorder=2.5)
    if scatter is not None:
        for sign in (-1, 1):
            ax.plot(x, y + sign * scatter, color=colour, linestyle="--", linewidth=0.9, zorder=3)
