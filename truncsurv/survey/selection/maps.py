"""Selection in the plane of luminosity and redshift: a function, a published map, or injected sources."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._kernels import Array
from ..._kernels.ties import slack
from ...errors import InputError, refuse_rows
from ...sample.columns import numbers, yes_or_no
from ...sample.data import Data
from ..band import Scale
from ..space import Space
from ..user_functions import column_of, evaluated, require_fractions
from .grid import Grid
from .injections import RecoveredShare
from .selection import NO_CUT, Selection

MOST_LEVELS = 4000
SCATTERED_NODES = 300
ROWS_PER_REDSHIFT = 3
"""A table with at least this many rows at each of its redshifts is a set of curves; with fewer, scattered points."""


@dataclass(frozen=True)
class _Function:
    function: Callable[..., Any]
    scale: Scale
    unit: Any

    def __call__(self, brightness: Array, z: Array) -> Array:
        luminosity = self.scale.axis.quantity(self.scale.values(brightness))
        bare = -brightness if self.scale.is_magnitude else luminosity.to_value(self.unit)
        return evaluated(self.function, "selection", *np.broadcast_arrays(bare, z))[0]


def _curves(brightness: Array, z: Array, chance: Array) -> Grid:
    """Each redshift has its own luminosities, and the chance is zero beyond them."""
    order = np.lexsort((brightness, z))
    depths, firsts = np.unique(z[order], return_index=True)
    is_repeated = np.zeros(z.size, dtype=bool)
    is_repeated[order[1:]] = (
        (np.diff(z[order]) == 0) & (np.diff(brightness[order]) == 0) & (np.diff(chance[order]) != 0)
    )
    refuse_rows(is_repeated, "selection", "give another probability at an earlier row's point", "Keep one of each.")
    levels = np.unique(brightness)
    if levels.size > MOST_LEVELS:
        levels = np.linspace(levels[0], levels[-1], MOST_LEVELS)
    curves = [np.interp(levels, brightness[rows], chance[rows], 0.0, 0.0) for rows in np.split(order, firsts[1:])]
    return Grid(levels, depths, np.transpose(curves))


def _scattered(brightness: Array, z: Array, chance: Array) -> Grid:
    """Linear within triangles of the points, and zero outside them."""
    from scipy.interpolate import griddata
    from scipy.spatial import QhullError

    order = np.lexsort((brightness, z))
    levels = np.linspace(brightness.min(), brightness.max(), SCATTERED_NODES)
    depths = np.linspace(z.min(), z.max(), SCATTERED_NODES)
    points = brightness[order], z[order]
    try:
        table = griddata(points, chance[order], (levels[:, None], depths[None, :]), fill_value=0.0, rescale=True)
    except QhullError as error:
        raise InputError("The points of the selection table must cover an area in luminosity and z.") from error
    return Grid(levels, depths, np.clip(table, 0, 1))


def table_unit(given: Any) -> Any:
    """The unit of a selection table's luminosities."""
    return None if callable(given) else numbers(Data(given)["luminosity"], "luminosity").unit


@dataclass(frozen=True, eq=False)
class SelectionMap(Selection):
    chance: Callable[[Array, Array], Array]
    depths: tuple[float, float]
    floor: float
    description: str
    cut: tuple[float, float] = NO_CUT
    is_sharp = False
    is_of_truth = True

    @classmethod
    def of(cls, given: Any, scale: Scale, bare_unit: Any, space: Space, floor: float) -> SelectionMap:
        """``bare_unit`` is that of the numbers which a function takes, or which a table lists without one."""
        if callable(given):
            return cls(_Function(given, scale, bare_unit), (-np.inf, np.inf), floor, "a selection function")
        data = Data(given)
        luminosity, axis = column_of(data, data.full_name("luminosity"))
        brightness = scale.brightness(luminosity, axis.unit or bare_unit, "The selection table")
        refuse_rows(np.isinf(brightness), "luminosity", "of the selection are not positive", "Remove those rows.")
        z, axis = column_of(data, data.full_name("distance" if "distance" in data else "z"))
        z = space.axis.take(z, axis.unit, "The selection table")
        if not z.size or not (np.ptp(z) and np.ptp(brightness)):
            raise InputError("The selection table must cover a range of luminosity and a range of z.")
        if z.min() >= space.far or z.max() <= space.near:
            raise InputError(f"The selection table covers z = {z.min():g} to {z.max():g}, outside {space.text}.")
        cut = brightness.min(), brightness.max()
        depths = z.min(), z.max()
        if "recovered" not in data:
            chance = require_fractions(column_of(data, data.full_name("probability"))[0], "selection's probability")
            tabulate = _curves if z.size >= ROWS_PER_REDSHIFT * np.unique(z).size or z.size < 6 else _scattered
            return cls(tabulate(brightness, z, chance), depths, floor, "a selection map", cut)
        recovered, blank = yes_or_no(data["recovered"], "recovered")
        refuse_rows(False if blank is None else blank, "recovered", "are blank", "Say yes or no for each source.")
        refuse_rows(z <= 0, "z", "of the injected sources are not positive", "Remove those rows.")
        log_dimming = replace(space, far=float(z.max())).log_dimming(z)
        description = f"{z.size} injected sources, {recovered.sum()} of them recovered"
        return cls(RecoveredShare.of(brightness, z, log_dimming, recovered), depths, floor, description, cut)

    def _is_mapped(self, z: Array) -> Array:
        near, far = self.depths
        return (z >= near - slack(z)) & (z <= far + slack(z))

    def limits(self, z: Array) -> tuple[Array, Array]:
        return np.full(z.shape, -np.inf), np.where(self._is_mapped(z), np.inf, -np.inf)

    def probability(self, brightness: Array, z: Array) -> Array:
        return np.maximum(require_fractions(self.chance(brightness, z), "selection's probability"), self.floor)

    def refined(self, nodes: Array) -> Array:
        ends = np.outer(self.depths, [1 - 1e-9, 1, 1 + 1e-9]).ravel()
        return np.union1d(nodes, ends[(ends > nodes[0]) & (ends < nodes[-1])])
