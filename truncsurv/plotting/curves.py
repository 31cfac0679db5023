"""Cumulative distributions."""

from typing import Any

import numpy as np

from .._kernels import Array
from .axes import thinned

MAX_STEPS = 2000


def steps_to_draw(position: Array, below: Array) -> Array:
    """The steps that an eye can tell apart: evenly spaced in rank, in height and along the axis, and both tails."""
    size = position.size
    if size <= MAX_STEPS:
        return np.arange(size)
    count = MAX_STEPS // 4
    tail = np.geomspace(1, size, count // 2).astype(int)
    along = np.searchsorted(position, np.linspace(position[0], position[-1], count))
    chosen = (thinned(size, count), tail - 1, size - tail, along, np.searchsorted(below, np.linspace(0, 1, count)))
    return np.unique(np.clip(np.concatenate(chosen), 0, size - 1))


def draw_steps(ax: Any, low: Array, high: Array, heights: Array, lower: Array, upper: Array, **style: Any) -> Any:
    """A curve that changes from ``heights[k]`` to ``heights[k + 1]`` between ``low[k]`` and ``high[k]``.

    Inside such a span, where the data do not say how it changes, the line is dotted. Returns the colour.
    """
    x = np.column_stack((low, high)).ravel()
    y, lower, upper = (np.repeat(each, 2)[1:-1] for each in (heights, lower, upper))
    finite = np.isfinite(x)
    breaks = 2 * np.flatnonzero(low < high) + 1
    line = ax.plot(np.insert(np.where(finite, x, np.nan), breaks, np.nan), np.insert(y, breaks, np.nan), **style)[0]
    colour = line.get_color()
    if (np.isfinite(high - low) & (low < high)).any():
        ax.plot(x[finite], y[finite], color=colour, linestyle=":", linewidth=line.get_linewidth())
    ax.fill_between(x[finite], lower[finite], upper[finite], color=colour, alpha=0.22, linewidth=0)
    return colour
