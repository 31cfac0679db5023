"""Axes, labels and the marks that every plot shares."""

from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError

MAX_VECTOR_POINTS = 2000
MAX_POINTS = 50_000


def axes(ax: Any) -> Any:
    """The given Axes or a new one, with ticks as journals draw them."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(6, 4.5), layout="constrained")
    ax.minorticks_on()
    ax.tick_params(which="both", direction="in", top=True, right=True)
    return ax


def literal(text: Any) -> str:
    """Users' text, which matplotlib must neither typeset as mathematics nor hide from the legend."""
    import matplotlib

    text = str(text)
    if matplotlib.rcParams["text.usetex"]:
        return text.translate({ord(character): f"\\symbol{{{ord(character)}}}" for character in "\\{}$&#^_%~"})
    return " " * text.startswith("_") + text.replace("$", r"\$")


def sentence_case(name: str) -> str:
    """A word such as "luminosity" with a capital; a symbol or a column's name as it is."""
    return name.capitalize() if name.islower() and len(name) > 3 else name


def axis_label(name: str, unit: Any) -> str:
    if unit is None or unit == u.one:
        return literal(name)
    if isinstance(unit, u.UnrecognizedUnit):
        return literal(f"{name} [{unit}]")
    if isinstance(unit, u.DexUnit) and unit.physical_unit != u.one:
        prefix = "" if "log" in name.lower() else "log "
        return f"{prefix}{literal(name)} [{unit.physical_unit.to_string('latex_inline')}]"
    return f"{literal(name)} [{'AB mag' if unit == u.ABmag else unit.to_string('latex_inline')}]"


def label_axis(axis: Any, name: str, unit: Any, is_magnitude: bool) -> None:
    """Label an axis. Magnitudes run backward, so that brighter is up or to the right."""
    drawn = axis.__dict__.get("_truncsurv_unit")
    if axis.axes.lines and None not in (drawn, unit) and str(drawn) != str(unit) and drawn != unit:
        raise InputError(
            f"The Axes are in {drawn}, but {name!r} is in {unit}. Convert it with .to(), or use other Axes."
        )
    axis._truncsurv_unit = unit
    axis.set_label_text(axis_label(name, unit))
    if is_magnitude:
        axis.set_inverted(True)


def legend(ax: Any) -> None:
    """A legend, if anything is labelled."""
    if labels := ax.get_legend_handles_labels()[1]:
        ax.legend(frameon=False, fontsize="small" if len(labels) < 7 else "x-small", ncols=1 + len(labels) // 8)


def thinned(size: int, most: int) -> Array:
    """Indices of at most ``most`` evenly spaced items, with both ends."""
    return np.arange(size) if size <= most else np.linspace(0, size - 1, most).astype(int)


def arrow_marker(right: int, up: int) -> Any:
    """A marker that starts at its point and points along the screen's axes, or diagonally."""
    from matplotlib.path import Path
    from matplotlib.transforms import Affine2D

    outline = [(0, -0.22), (0, 0.22), (0, 0), (1, 0), (0.65, 0.22), (1, 0), (0.65, -0.22)]
    codes = [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO]
    return Path(outline, codes).transformed(Affine2D().rotate(np.arctan2(up, right)))


def draw_points(ax: Any, x: Array, y: Array, x_side: Any = 0, y_side: Any = 0, **style: Any) -> None:
    """Detections as dots, and limits (side -1 or +1) as arrows toward the true value. Label the axes first."""
    shown = thinned(x.size, MAX_POINTS)
    right = np.broadcast_to(x_side, x.shape)[shown] * (-1 if ax.xaxis_inverted() else 1)
    up = np.broadcast_to(y_side, x.shape)[shown] * (-1 if ax.yaxis_inverted() else 1)
    x, y, crowded = x[shown], y[shown], shown.size > MAX_VECTOR_POINTS
    style = {"linestyle": "none", "rasterized": crowded, "alpha": 0.35 if crowded else 0.85} | style
    for direction in sorted(set(zip(right.tolist(), up.tolist(), strict=True)), key=any):
        chosen = (right == direction[0]) & (up == direction[1])
        if any(direction):
            look = {"marker": arrow_marker(*direction), "markersize": 8 if crowded else 18, "fillstyle": "none"}
        else:
            look = {"marker": "o", "markersize": 1.6 if crowded else 4.5, "markeredgewidth": 0}
        style["color"] = ax.plot(x[chosen], y[chosen], **(look | style))[0].get_color()
        style.pop("label", None)
