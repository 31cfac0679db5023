"""A catalog's objects, and nodes over the region that it shows, under a selection that all objects share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._kernels import Array
from ..._kernels.moments import Moments
from ...survey.catalog import Catalog
from ...survey.measurements import FLOOR
from ...survey.objects import Observed
from ...survey.region import Region, Shift, lattice
from .counts import PoissonCounts
from .lattice import Lattice, Reading, field_lattice, fluxes_of
from .points import Points

DEPTHS, FEWEST_DEPTHS = 300, 60
CELL_DEX = 0.1
"""With two nodes in each cell, a Schechter function is integrated to 1e-4 even in its tail."""
BEYOND_BRIGHTEST_DEX, BEYOND_FAINTEST_DEX = 2.0, 6.0


class _Group(NamedTuple):
    """Fields that are integrated together. One whose measurements or density are uncertain stands alone."""

    region: Region
    part: Observed | None = None
    lattice: Lattice | None = None

    def nodes(self, brightness: Array, z: Array, weight: Array, row: Array) -> Points:
        if self.part is None or self.lattice is None:
            return Points(brightness, z, weight, row)
        # Nodes read the lattice as objects do, or a flexible model would live on the difference.
        flux = brightness - self.part.field.dimming(z)
        is_read = (flux <= self.lattice.measured[-1]) & (flux >= self.lattice.true[0]) & (z >= self.lattice.depths[0])
        reading = Reading(self.lattice, self.lattice.chance, self.lattice.at(flux[is_read], z[is_read]))
        return Points(brightness[is_read], z[is_read], weight[is_read], row[is_read], reading)


def read_objects(part: Observed, lattice: Lattice, rows: Array | slice) -> Callable[[Array], Array]:
    """What takes values on a field's measured nodes to some of its objects."""
    flux = fluxes_of(part)[rows]
    if part.measurements is None or part.measurements.depth_weights is None:
        return lattice.at(flux, part.objects.z[rows])
    return lattice.over_depths(flux, part.measurements.depth_weights[rows])


class Quadrature:
    """``floor`` is the share of the flux limit down to which noisy fluxes are followed."""

    def __init__(self, catalog: Catalog, floor: float = FLOOR) -> None:
        self.catalog = catalog
        self.groups = [_Group(Region(catalog.fields))]
        if catalog.is_uncertain or catalog.has_cosmic_variance:
            self.groups = [self._alone(part, floor) for part in catalog.parts]
        self._region = Region(catalog.fields) if self.groups[0].part else self.groups[0].region
        self._size = max(int(DEPTHS / len(self.groups) ** 0.5), FEWEST_DEPTHS)
        self.z_edges = self._region.depths(self._size)

    def _alone(self, part: Observed, floor: float) -> _Group:
        parts = list(self.catalog.parts)
        has_example = any(each.measurements and each.rows.size for each in parts)
        if part.measurements is None or not has_example:
            return _Group(Region([part.field]), part)
        own = field_lattice(part, parts, floor)
        field = replace(part.field, selection=part.field.selection.split()[0])
        return _Group(Region([field]), part, own)

    def _objects_of(self, group: _Group, stride: int) -> Points:
        rows = slice(None, None, stride)
        objects = (group.part or self.catalog).objects
        reading = None
        if group.part is not None and group.lattice is not None:
            reading = Reading(group.lattice, group.lattice.exists, read_objects(group.part, group.lattice, rows))
        return Points(objects.value[rows], objects.z[rows], stride * objects.weight[rows], None, reading)

    def every(self, stride: int) -> Points:
        """A share of the objects that stands for all of them."""
        return Points.joined([self._objects_of(group, stride) for group in self.groups]) if stride > 1 else self.objects

    @cached_property
    def objects(self) -> Points:
        return Points.joined([self._objects_of(group, 1) for group in self.groups])

    def edges(self, step_dex: float) -> Array:
        per_dex = self.catalog.scale.per_dex
        faintest, brightest = self.catalog.extremes
        lows, highs = np.transpose([group.region.extent() for group in self.groups if group.region.shells])
        low = max(lows.min(), faintest - BEYOND_FAINTEST_DEX * per_dex)
        return lattice(low, min(highs.max(), brightest + BEYOND_BRIGHTEST_DEX * per_dex), step_dex * per_dex)

    def _nodes(self, group: _Group, cells: Moments, edges: Array, shift: Shift = np.zeros_like) -> Points:
        """Two in each cell, with its exposure's mean and variance. In a whole cell they are Gauss's."""
        row, column = np.nonzero(cells.exposure > 0)
        exposure, first, second, depth, _ = (each[row, column] for each in cells)
        mean = first / exposure
        spread = np.sqrt(np.maximum(second / exposure - mean**2, 0.0))
        brightness = (edges[column] + mean + np.outer([-1, 1], spread)).ravel()
        z = np.tile(depth / exposure, 2).clip(self.z_edges[0], self.z_edges[-1])
        return group.nodes(brightness + shift(z), z, np.tile(exposure / 2, 2), np.tile(row, 2))

    @cached_property
    def over_volume(self) -> Points:
        edges = self.edges(CELL_DEX)
        return Points.joined(
            [self._nodes(each, each.region.moments(self.z_edges, edges), edges) for each in self.groups]
        )

    def between_fluxes(self, dimming: Shift, bounds: Array) -> Points:
        """Nodes over the volume, in cells that do not cross these fluxes."""
        flux = self.objects.brightness - dimming(self.objects.z)
        per_dex = self.catalog.scale.per_dex
        ends = flux.min() - per_dex, flux.max() + BEYOND_BRIGHTEST_DEX * per_dex
        edges = np.union1d(bounds, lattice(*ends, CELL_DEX * per_dex))
        cells = (each.region.moments(self.z_edges, edges, dimming) for each in self.groups)
        return Points.joined([self._nodes(*pair, edges, dimming) for pair in zip(self.groups, cells, strict=True)])

    @cached_property
    def depths(self) -> Array:
        """The objects' own or, if they are many, enough to interpolate between."""
        own = np.unique(self.objects.z)
        if own.size <= self._size:
            return own
        grid = self.z_edges[(self.z_edges > own[0]) & (self.z_edges < own[-1])]
        return np.union1d(grid, own[np.linspace(0, own.size - 1, self._size // 2).astype(int)])

    @cached_property
    def at_depths(self) -> Points:
        """With each field weighted by its share of the whole area."""
        edges = self.edges(CELL_DEX)
        pieces = [self._nodes(each, each.region.profiles(self.depths, edges), edges) for each in self.groups]
        return Points.joined(pieces).times(1 / sum(field.area for field in self.catalog.fields))

    def counts(self, stride: int = 1, *, weights_fields: bool = True) -> PoissonCounts:
        is_weighted = weights_fields and self.catalog.has_cosmic_variance
        variances = np.array([field.cosmic_variance**2 for field in self.catalog.fields]) if is_weighted else None
        return PoissonCounts(self.every(stride), self.over_volume, variances, self.catalog.has_uncertain_depths)
