"""Selection by a faint and a bright limit in flux."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._kernels import Array
from ..._kernels.ties import slack
from ...errors import InputError
from ...io.units import quantity_from_text
from ...sample.columns import numbers, on_axis
from ..band import Band
from ..dimming import Dimming
from ..space import Space
from ..user_functions import evaluated, require_defined
from .selection import Selection

BEYOND = 1e3
"""A brightness that nothing reaches, standing for infinity in interpolation."""
MAX_NODES = 50_000
SMOOTH_STEP_DEX = 0.005
HALVINGS = 24
"""A function may jump anywhere. Halving a cell this often pins the jump to 1e-10 in redshift."""


class Limit:
    """A flux limit as the user gave it: a constant, steps in z, a function of z, the name of a column, or none."""

    def __init__(self, given: Any, keyword: str, space: Space) -> None:
        given = quantity_from_text(given)
        self._keyword = keyword
        self.is_given = given is not None
        self.column = given if isinstance(given, str) else None
        self.function = given if callable(given) else None
        self.jumps = np.zeros(0)
        self.unit = None
        self._steps = []
        if self.function is not None:
            self.unit = evaluated(self.function, keyword, np.array([(space.near + space.far) / 2, space.far]))[1]
        elif self.column is None and given is not None:
            steps = dict(given) if isinstance(given, Mapping) else {np.inf: given}
            depths = on_axis(space.axis, list(steps), f"the keys of {keyword}")
            if not depths.size or not depths.max() >= space.far:
                raise InputError(
                    f"{keyword} must reach the end of the survey, {space.far:g}. Make np.inf its last key."
                )
            order = np.argsort(depths)
            levels = list(steps.values())
            self.jumps = depths[order][:-1]
            self._steps = [numbers(quantity_from_text(levels[index]), keyword) for index in order]
            if any(step.values.ndim or np.isnan(step.values) for step in self._steps):
                raise InputError(f"{keyword} must be one value. For a limit of each object, give its column's name.")
            self.unit = next((step.unit for step in self._steps if step.unit is not None), None)

    def brightness(self, z: Array, band: Band, absent: float) -> Array:
        """The limit at each z. That of a column is 0, since each object is measured from its own."""
        if self.function is not None:
            values, unit = evaluated(self.function, self._keyword, z)
            return band.flux_brightness(require_defined(values, z, self._keyword), unit, self._keyword)
        if not self._steps:
            return np.broadcast_to(absent if self.column is None else 0.0, z.shape)
        levels = np.array([band.flux_brightness(step.values, step.unit, self._keyword) for step in self._steps])
        if levels.size == 1:
            return np.broadcast_to(levels[0], z.shape)
        return levels[np.searchsorted(self.jumps + slack(self.jumps), z)]


@dataclass(frozen=True, eq=False)
class FluxLimits(Selection):
    faint: Limit
    bright: Limit
    band: Band
    dimming: Dimming

    def fluxes(self, z: Array) -> tuple[Array, Array]:
        return self.faint.brightness(z, self.band, -np.inf), self.bright.brightness(z, self.band, np.inf)

    def limits(self, z: Array) -> tuple[Array, Array]:
        faint, bright = self.fluxes(z)
        dimming = self.dimming(z)
        return faint + dimming, bright + dimming

    def refined(self, nodes: Array) -> Array:
        """With a node on each side of every jump."""
        k_correction = self.dimming.k_correction
        jumps = np.concatenate((self.faint.jumps, self.bright.jumps))
        extra = np.concatenate((jumps, jumps + 4 * slack(jumps), k_correction.nodes))
        extra = extra[(extra > nodes[0]) & (extra < nodes[-1])]
        if extra.size:
            nodes = np.union1d(nodes, extra)
        if not (self.faint.function or self.bright.function or k_correction.function):
            return nodes
        for _ in range(HALVINGS):
            curves = np.clip(np.broadcast_arrays(*self.fluxes(nodes), k_correction(nodes)), -BEYOND, BEYOND)
            is_steep = np.abs(np.diff(curves)).max(axis=0) > SMOOTH_STEP_DEX * self.dimming.per_dex
            if not is_steep.any() or nodes.size + is_steep.sum() > MAX_NODES:
                break
            nodes = np.union1d(nodes, (nodes[1:][is_steep] + nodes[:-1][is_steep]) / 2)
        return nodes


@dataclass(frozen=True, eq=False)
class Horizon(Selection):
    """For objects whose farthest visible depth is given: the dimming at that depth serves as their brightness."""

    dimming: Dimming

    def limits(self, z: Array) -> tuple[Array, Array]:
        return self.dimming(z), np.full(z.shape, np.inf)
