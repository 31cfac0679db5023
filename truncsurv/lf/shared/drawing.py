"""Axes for a luminosity function."""

from itertools import pairwise
from typing import Any, NamedTuple

from ..._kernels import Array
from ...plotting import axes, luminosity
from ...sample.axis import Axis
from ...survey.band import Scale
from ...survey.space import Space


def prepare_axes(ax: Any, scale: Scale, space: Space, axis: Axis) -> tuple[Any, Axis]:
    """Axes labelled for a luminosity function, and the axis of luminosity that is on them already or is new."""
    ax = axes.axes(ax)
    axis = ax.__dict__.get("_truncsurv_luminosity", axis) if ax.lines else axis
    ax._truncsurv_luminosity = axis
    label_values(ax, axis)
    luminosity.label_density(ax, str(space.volume_unit.bases[0]), str(scale.step_unit))
    return ax, axis


class SliceAxes(NamedTuple):
    """Where one slice of redshift is drawn, and how it is told from the others."""

    ax: Any
    colour: Any
    name: str | None
    """None if it is the only slice, or has a panel of its own."""


def slice_axes(ax: Any, space: Space, edges: Array) -> list[SliceAxes]:
    names = [space.label(*ends) for ends in pairwise(edges)]
    every = axes.panels(ax, len(names))
    ax._truncsurv_slices = edges
    if len(names) == 1 or every[1] is ax:
        colours = luminosity.slice_colours(len(names))
        return [SliceAxes(ax, *pair) for pair in zip(colours, names if len(names) > 1 else [None], strict=True)]
    ax.figure.supxlabel(ax.get_xlabel())
    ax.figure.supylabel(ax.get_ylabel())
    for panel, name in zip(every, names, strict=True):
        panel.set(xlabel="", ylabel="")
        panel.set_title(name, fontsize="medium")
    return [SliceAxes(panel, None, None) for panel in every]


def label_values(ax: Any, axis: Axis) -> None:
    is_dex = axis.is_logarithmic and not axis.is_magnitude
    axes.label_axis(ax.xaxis, axis.name if is_dex else axes.sentence_case(axis.name), axis.unit, axis.is_magnitude)
    if not axis.is_logarithmic:
        ax.set_xscale("log")


def across(scale: Scale, axis: Axis, brightness: Array) -> Array:
    """Brightnesses on a plot's axis."""
    if axis.is_logarithmic and axis.unit is scale.listed_unit:
        return scale.listed(brightness)
    return axis.take(scale.values(brightness), scale.axis.unit, "the luminosity")
