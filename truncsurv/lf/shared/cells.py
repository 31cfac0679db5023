"""A catalog as counts and exposures on a fine grid, so that a smooth fit costs the same for any number of objects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._kernels import Array
from ...errors import IdentifiabilityError, InputError
from ...survey.catalog import Catalog
from ...survey.region import Region
from .points import Points

FEWEST_OBJECTS = 30
MARGIN_DEX = 0.5


class Cells(NamedTuple):
    """The cells that are visible or occupied, each at the centroid of its visible part."""

    brightness: Array
    z: Array
    exposure: Array
    """The visible volume times width, weighted by the chance of being catalogued."""
    number: Array
    """Weighted by any completeness column."""
    squares: Array

    @property
    def design_effect(self) -> float:
        """The factor by which weights make the counts noisier than Poisson counts of that size."""
        return float(self.squares.sum() / self.number.sum())

    @classmethod
    def of_points(cls, objects: Points, nodes: Points) -> Cells:
        """Each object at the next node of its own slice."""
        pairs = list(zip(objects.pieces or [objects], nodes.pieces or [nodes], strict=True))
        if len(pairs) < 2:
            raise IdentifiabilityError("Too few objects lie where the catalog is complete. Use cminus or fit.")
        sums = [
            [
                np.bincount(np.searchsorted(grid.brightness[:-1], own.brightness), own.weight**power, grid.z.size)
                for power in (1, 2)
            ]
            for own, grid in pairs
        ]
        return cls(nodes.brightness, nodes.z, nodes.weight, *np.hstack(sums))

    @classmethod
    def of(cls, catalog: Catalog, rows: int, columns: int) -> Cells:
        objects, space = catalog.objects, catalog.space
        if not catalog.has_common_selection:
            raise InputError(
                "A smooth phi(L, z) needs one chance of being catalogued for each luminosity and redshift, and here "
                "each object has its own. Use cminus, in slices, or fit. If the limits are depths on the sky, give the "
                "Survey an area curve."
            )
        if len(catalog) < FEWEST_OBJECTS or not (np.ptp(objects.value) and np.ptp(objects.z)):
            raise IdentifiabilityError(
                f"A smooth estimate needs {FEWEST_OBJECTS} objects that differ in luminosity and {space.name}, and "
                f"there are {len(catalog)}. Use page_carrera or fit."
            )
        # Half the resolution is even in z and half in log z, which serves near objects and far ones.
        fine = np.geomspace(max(space.near, objects.z.min() / 2), space.far, 2000)
        z_edges = np.interp(
            np.linspace(0, 2, columns + 1), np.linspace(0, 1, fine.size) + (fine - fine[0]) / np.ptp(fine), fine
        )
        margin = MARGIN_DEX * catalog.scale.per_dex
        edges = np.linspace(objects.value.min() - margin, objects.value.max() + margin, rows + 1)
        region = Region(catalog.fields).moments(z_edges, edges)
        sums = np.array([region.exposure, region.first + region.exposure * edges[:-1], region.depth])
        strip = np.clip(np.searchsorted(z_edges, objects.z) - 1, 0, columns - 1)
        cell = strip * rows + ((objects.value - edges[0]) / (edges[1] - edges[0])).astype(int)
        count, squares, *moments = (
            np.bincount(cell, objects.weight * each, rows * columns)
            for each in (1, objects.weight, objects.value, objects.z)
        )
        exposure, *centroids = sums.reshape(3, -1)
        used = (exposure > 0) | (count > 0)
        brightness, z = (
            np.where(exposure > 0, first, second)[used] / np.where(exposure > 0, exposure, count)[used]
            for first, second in zip(centroids, moments, strict=True)
        )
        return cls(brightness, z, exposure[used], count[used], squares[used])


class Frame(NamedTuple):
    """Brightness and a function of z, each centred and scaled over the objects."""

    warp: Callable[[Array], Array]
    centre: Array
    scale: Array

    @classmethod
    def of(cls, cells: Cells, warp: Callable[[Array], Array]) -> Frame:
        points = np.array([cells.brightness, warp(cells.z)])
        return cls(
            warp,
            np.average(points, axis=1, weights=cells.number),
            np.sqrt(np.diag(np.cov(points, aweights=cells.number, ddof=0))),
        )

    def __call__(self, brightness: Array, z: Array) -> tuple[Array, Array]:
        return (brightness - self.centre[0]) / self.scale[0], (self.warp(z) - self.centre[1]) / self.scale[1]
