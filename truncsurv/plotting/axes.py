"""Axes, labels and the marks that every plot shares."""

import re
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError

MAX_VECTOR_POINTS = 2000
MAX_POINTS = 50_000
FEWEST_PANELS, MOST_PANELS = 6, 36
PEOPLE = ("Schechter", "Gaussian", "Lorentz", "Sersic", "Moffat", "Voigt")


def unless_styled(key: Any, ours: Any) -> Any:
    """Our choice of one of matplotlib's settings, unless the user's style has made its own."""
    import matplotlib

    setting = matplotlib.rcParams[key]
    return ours if setting == matplotlib.rcParamsDefault[key] else setting


def merged(defaults: dict[str, Any], style: dict[str, Any]) -> dict[str, Any]:
    """The keywords of a line. The user's win, in any spelling, such as ``lw`` for ``linewidth``."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    return defaults | normalize_kwargs(style, Line2D)


def _style_ticks(ax: Any) -> None:
    """As journals draw them, except where the user's style, or the Axes themselves, say otherwise."""
    if ax.__dict__.get("_truncsurv_has_ticks") or "direction" in ax.xaxis.get_tick_params():
        return
    ax._truncsurv_has_ticks = True
    if unless_styled("xtick.direction", None) is None and unless_styled("axes.spines.top", None) is None:
        ax.minorticks_on()
        ax.tick_params(which="both", direction="in", top=True, right=True)


def fresh_axes(figure: Any) -> Any:
    """The Axes of a figure that is ours to lay out."""
    figure.set_size_inches(unless_styled("figure.figsize", (6, 4.5)))
    figure.set_layout_engine("constrained")
    ax = figure.add_subplot()
    ax._truncsurv_may_split = True
    return ax


def axes(ax: Any) -> Any:
    """The given Axes or a new one."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = fresh_axes(plt.figure())
    _style_ticks(ax)
    return ax


def panels(ax: Any, count: int) -> list[Any]:
    """Axes for each of some slices: the same for all or, if they are many and the figure is ours, one each."""
    if len(ax.__dict__.get("_truncsurv_panels", ())) == count:
        return ax._truncsurv_panels
    if not FEWEST_PANELS <= count <= MOST_PANELS or ax.lines or not ax.__dict__.get("_truncsurv_may_split"):
        return [ax] * count
    figure = ax.figure
    columns = int(np.ceil(np.sqrt(count)))
    rows = -(-count // columns)
    grid = figure.add_gridspec(rows, columns)
    figure.set_size_inches(unless_styled("figure.figsize", (2.4 * columns + 1, 2.1 * rows + 1)))
    ax.set_subplotspec(grid[0])
    ax._truncsurv_panels = [ax, *(axes(figure.add_subplot(grid[k], sharex=ax, sharey=ax)) for k in range(1, count))]
    for index, panel in enumerate(ax._truncsurv_panels):
        panel.tick_params(labelleft=index % columns == 0, labelbottom=index + columns >= count)
    return ax._truncsurv_panels


def in_words(class_name: str) -> str:
    """``DoublePowerLawMag`` as "Double power law"."""
    words = re.findall(r"[A-Z]+[a-z]*|[a-z]+", re.sub(r"(Mag|1D)$", "", class_name))
    return " ".join(word if word in PEOPLE else word.lower() for word in words).replace(
        words[0].lower(), words[0].capitalize(), 1
    )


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


def explain(ax: Any, label: str, **look: Any) -> None:
    """Say once, in the legend, what a kind of symbol means."""
    from matplotlib.lines import Line2D

    ax.__dict__.setdefault("_truncsurv_symbols", {})[label] = Line2D([], [], **merged({"linestyle": "none"}, look))


def legend(ax: Any, title: str | None = None) -> None:
    """A legend, if anything is labelled. Panels share one, above them."""
    every = ax.__dict__.get("_truncsurv_panels", [ax])
    entries: dict[tuple[str, int | None], Any] = {}
    for panel in every:
        handles, labels = panel.get_legend_handles_labels()
        entries |= {
            (label, None if len(every) > 1 else id(each)): each for each, label in zip(handles, labels, strict=True)
        }
    for panel in every:
        entries |= {(label, None): handle for label, handle in panel.__dict__.get("_truncsurv_symbols", {}).items()}
    if not entries:
        return
    labels = [label for label, _ in entries]
    size = unless_styled("legend.fontsize", "small" if len(labels) < 7 else "x-small")
    look = {"frameon": unless_styled("legend.frameon", False), "fontsize": size, "title": title, "title_fontsize": size}
    if len(every) > 1:
        ax.figure.legends.clear()
        ax.figure.legend(entries.values(), labels, loc="outside upper center", ncols=3, **look)
    else:
        ax.legend(entries.values(), labels, ncols=1 + len(labels) // 10, **look)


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


def arrow_look(right: int, up: int, size: float = 18) -> dict[str, Any]:
    return {"marker": arrow_marker(right, up), "markersize": size, "fillstyle": "none", "linestyle": "none"}


def draw_points(
    ax: Any, x: Array, y: Array, x_side: Any = 0, y_side: Any = 0, is_crowded: bool = False, **style: Any
) -> None:
    """Detections as dots, and limits (side -1 or +1) as arrows toward the true value. Label the axes first."""
    shown = thinned(x.size, MAX_POINTS)
    right = np.broadcast_to(x_side, x.shape)[shown] * (-1 if ax.xaxis_inverted() else 1)
    up = np.broadcast_to(y_side, x.shape)[shown] * (-1 if ax.yaxis_inverted() else 1)
    x, y = x[shown], y[shown]
    crowded = is_crowded or shown.size > MAX_VECTOR_POINTS
    style = merged({"linestyle": "none", "rasterized": crowded, "alpha": 0.35 if crowded else 0.85}, style)
    for direction in sorted(set(zip(right.tolist(), up.tolist(), strict=True)), key=any):
        chosen = (right == direction[0]) & (up == direction[1])
        if any(direction):
            look = arrow_look(*direction, 8 if crowded else 18)
        else:
            look = {
                "marker": "o",
                "markersize": 1.6 if crowded else unless_styled("lines.markersize", 4.5),
                "markeredgewidth": 0,
            }
        style["color"] = ax.plot(x[chosen], y[chosen], **(look | style))[0].get_color()
        style.pop("label", None)
