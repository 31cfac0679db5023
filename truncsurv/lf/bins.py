"""Bins of luminosity and slices of redshift, with what a survey covers of each."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from .._kernels.ties import count_below, count_up_to, slack
from ..errors import InputError
from ..sample.axis import Axis
from ..sample.columns import checked_edges, numbers, on_axis
from ..survey.catalog import Catalog, require_catalog
from ..survey.field import Shell, integrate_bins

MAX_BINS = 100_000
MAX_SLICES = 1000


@dataclass(frozen=True)
class Slice:
    """One slice of redshift. Its arrays have an entry for each bin, from faint to bright."""

    near: float
    far: float
    shells: list[Shell]
    coverage: Array
    effective: Array
    """The visible volume times width, weighted by any completeness function."""
    covered_width: Array


def slice_edges(catalog: Catalog, z_bins: Any) -> Array:
    space = catalog.space
    if z_bins is None:
        return np.array([space.near, space.far])
    edges = checked_edges(on_axis(Axis(space.name, space.unit), z_bins, "z_bins"), "z_bins", MAX_SLICES)
    if edges[0] < 0 or edges[0] >= space.far or edges[-1] <= space.near:
        raise InputError(f"z_bins must be zero or more, and overlap the survey's {space.near:g} to {space.far:g}.")
    return edges


def slice_members(z_edges: Array, z: Array) -> list[Array]:
    """The rows in each slice. Slices are (low, high], and the first is closed."""
    index = count_below(z_edges, z) - 1
    index[(index < 0) & (z >= z_edges[0] - slack(z_edges[:1]))] = 0
    order = np.argsort(index.astype(np.int16), kind="stable")
    return [order[first:last] for first, last in pairwise(np.searchsorted(index[order], np.arange(z_edges.size)))]


def default_bins(catalog: Catalog) -> Any:
    """Edges at round numbers, 0.5 mag or 0.25 dex apart, that hold every object."""
    band, (faintest, brightest) = catalog.band, catalog.extremes
    step = 0.5 if band.is_magnitude else 0.25
    edges = step * np.arange(np.floor(faintest / step), np.floor(brightest / step) + 2)
    return (0.0 - edges[::-1]) << u.mag if band.is_magnitude else edges << u.dex(band.luminosity.axis.unit)


class Bins:
    """The bins of one call. ``edges`` are brightnesses, and ``listed`` the same edges as the user wrote them."""

    def __init__(self, catalog: Catalog, bins: Any, z_bins: Any) -> None:
        scale = require_catalog(catalog).band.luminosity
        self.z_edges = slice_edges(catalog, z_bins)
        most = MAX_BINS // (self.z_edges.size - 1)
        if np.size(bins) > most + 1:
            raise InputError(f"bins asks for {np.size(bins) - 1:,} bins, and the most allowed here is {most:,}.")
        given = numbers(bins, "bins")
        unit = u.dex(scale.axis.unit) if given.unit is u.dex and not scale.axis.is_magnitude else given.unit
        self.axis = Axis(scale.axis.name, scale.axis.unit if unit is None else unit)
        self.listed = checked_edges(given.values, "bins", most)
        self.edges = checked_edges(scale.brightness(self.listed, given.unit, "bins"), "bins", most)
        self.widths = np.diff(self.edges)
        self.slices = [self._slice(catalog, *ends) for ends in pairwise(self.z_edges)]
        if not catalog.is_partitioned:
            self.require_overlap(catalog)

    def _slice(self, catalog: Catalog, near: float, far: float) -> Slice:
        shells = catalog.shells(near, far)
        visible, effective, covered_width = integrate_bins(shells, self.edges)
        space = catalog.space if far <= catalog.space.far else replace(catalog.space, far=far)
        whole = np.diff(space.volume(np.array([near, far])))[0] * sum(field.area for field in catalog.fields)
        coverage = visible / (whole * self.widths)
        return Slice(
            float(near), float(far), shells, np.where(coverage > 1 - 1e-9, 1.0, coverage), effective, covered_width
        )

    def require_overlap(self, catalog: Catalog) -> None:
        scale, brightness = catalog.band.luminosity, np.array(catalog.extremes)
        reach = 5 * catalog.band.per_dex
        if self.edges[-1] < brightness[0] - reach or self.edges[0] > brightness[1] + reach:
            lowest, highest = np.sort(scale.values(brightness))
            hint = "" if catalog.band.is_magnitude else f" For logarithms, pass bins * u.dex({str(scale.axis.unit)!r})."
            raise InputError(
                f"bins run from {self.listed[0]:.4g} to {self.axis.text(self.listed[-1])}, far from the objects, "
                f"which run from {lowest:.4g} to {scale.axis.text(highest)}.{hint}"
            )

    def members(self, z: Array) -> list[Array]:
        return slice_members(self.z_edges, z)

    def index(self, brightness: Array, part: Slice) -> Array:
        """Each object's bin, or the number of bins if it is in none.

        An object on an edge goes to the brighter bin, or to the fainter if the survey shows nothing of the brighter.
        """
        size = self.widths.size
        index = count_up_to(self.edges, brightness, 1.0) - 1
        is_closed = np.append(part.coverage == 0, True)[index] & (index > 0)
        if is_closed.any():
            index[is_closed] = count_below(self.edges, brightness[is_closed], 1.0) - 1
        return np.where(index < 0, size, index)

    def total(self, index: Array, weights: Array | None = None) -> Array:
        return np.bincount(index, weights, self.widths.size + 1)[:-1]
