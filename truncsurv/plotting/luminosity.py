"""The plane of luminosity and redshift, and luminosity functions."""

from typing import Any

import numpy as np

from .._kernels import Array
from .axes import arrow_look, draw_points, explain, legend, merged, unless_styled

KEY_COLOUR = "0.3"


def draw_plane(
    ax: Any, z: Array, values: Array, limits: list[tuple[Array, Array]], view: Array | None, is_log: bool, **style: Any
) -> None:
    """Objects, and the curves that bound them. ``view`` runs from the faint end of the axis to the bright."""
    draw_points(ax, z, values, **style)
    for index, (depth, limit) in enumerate(limits):
        ax.plot(depth, limit, color="black", linewidth=1, label=None if index else "Survey limits")
    if is_log:
        ax.set_yscale("log")
    if view is not None:
        ax.set_ylim(*view)
    legend(ax)


def slice_colours(count: int) -> list[Any]:
    """Colours that run in order with redshift, darkened to show on white; for one slice, the next of the Axes' own."""
    import matplotlib

    if count == 1:
        return [None]
    if unless_styled("axes.prop_cycle", None) is not None:
        return [f"C{index}" for index in range(count)]
    return list(matplotlib.colormaps["turbo"](np.linspace(0.04, 0.96, count))[:, :3] * 0.82)


def draw_bins(ax: Any, x: Array, phi: Array, lower: Array, upper: Array, is_whole: Array, **style: Any) -> Any:
    """Filled symbols for whole bins, open ones for partly covered bins, arrows for limits. Returns the colour."""
    measured = phi > 0
    style = merged({"marker": "o", "markersize": unless_styled("lines.markersize", 4.5), "linestyle": "none"}, style)
    colour = style["color"] = ax.plot(x[measured & is_whole], phi[measured & is_whole], **style)[0].get_color()
    style.pop("label", None)
    ax.plot(x[measured & ~is_whole], phi[measured & ~is_whole], **(style | {"markerfacecolor": "white"}))
    if (measured & ~is_whole).any():
        explain(ax, "Bin seen only in part", marker="o", markersize=4.5, color=KEY_COLOUR, markerfacecolor="white")
    ax.vlines(x[measured], lower[measured], upper[measured], color=colour, linewidth=0.9, zorder=1.5)
    # Of a run of empty bins, only those beside a measured one tell the eye anything.
    beside = np.convolve(measured, [1, 1, 1], "full")[1:-1] > 0 if measured.any() else ~measured
    limits = {"Upper limit": ((phi == 0) & beside, upper, -1), "Lower limit": (np.isnan(phi) & (lower > 0), lower, 1)}
    for meaning, (chosen, y, up) in limits.items():
        ax.plot(x[chosen], y[chosen], color=colour, **arrow_look(0, up))
        if chosen.any():
            explain(ax, meaning, color=KEY_COLOUR, **arrow_look(0, up, 14))
    return colour


def label_density(ax: Any, volume: str, step: str) -> None:
    ax.set_yscale("log")
    ax.set_ylabel(rf"$\phi$ [{volume}$^{{-3}}$ {step}$^{{-1}}$]")


def draw_function(ax: Any, x: Array, phi: Array, lower: Array, upper: Array, is_seen: Array, **style: Any) -> None:
    """A solid curve with its band where the survey shows that luminosity, and a dotted one elsewhere."""
    colour = ax.plot(
        x, np.where(is_seen, phi, np.nan), **merged({"linewidth": unless_styled("lines.linewidth", 1.3)}, style)
    )[0].get_color()
    is_inner = np.convolve(is_seen, [1, 1, 1], "same") == 3
    ax.plot(x, np.where(is_inner, np.nan, phi), color=colour, linestyle=":", linewidth=1)
    if np.count_nonzero(~is_seen & (phi > 0)) > 0.15 * x.size:
        explain(ax, "Extrapolated", color=KEY_COLOUR, linestyle=":", linewidth=1)
    ax.fill_between(x, lower, upper, where=is_seen, color=colour, alpha=0.2, linewidth=0)
