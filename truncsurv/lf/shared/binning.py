"""Bins of luminosity or of a quantity, and slices of redshift, with what a survey covers of each."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ..._kernels import Array
from ..._kernels.ties import count_below, count_up_to, slack
from ...errors import InputError
from ...sample.axis import Axis
from ...sample.columns import checked_edges, numbers, on_axis
from ...survey.band import Scale
from ...survey.catalog import Catalog, require_catalog
from ...survey.region import Region, Shift
from ...survey.visibility import Visibility

MAX_BINS = 100_000
MAX_SLICES = 1000
FAR_DEX = 5
"""Bins this far from every object are in another unit."""
POINTS_IN_A_BIN = 16
EMPTY_SPAN_DEX = 4


def slice_edges(catalog: Catalog, z_bins: Any) -> Array:
    space = catalog.space
    if z_bins is None:
        return np.array([space.near, space.far])
    edges = checked_edges(on_axis(space.axis, z_bins, "z_bins"), "z_bins", MAX_SLICES)
    if edges[0] < 0 or edges[0] >= space.far or edges[-1] <= space.near:
        raise InputError(f"z_bins must be zero or more, and overlap the survey's {space.near:g} to {space.far:g}.")
    return edges


def slice_members(z_edges: Array, z: Array) -> list[Array]:
    """The rows in each slice. Slices are (low, high], and the first is closed."""
    index = count_below(z_edges, z) - 1
    index[(index < 0) & (z >= z_edges[0] - slack(z_edges[:1]))] = 0
    order = np.argsort(index.astype(np.int16), kind="stable")
    return [order[first:last] for first, last in pairwise(np.searchsorted(index[order], np.arange(z_edges.size)))]


def round_bins(scale: Scale, faintest: float, brightest: float) -> Any:
    """Edges at round numbers, 0.5 mag or 0.25 dex apart, that hold a range of brightness."""
    step = 0.5 if scale.is_magnitude else 0.25
    edges = step * np.arange(np.floor(faintest / step), np.floor(brightest / step) + 2)
    return (0.0 - edges[::-1] if scale.is_magnitude else edges) << scale.logarithmic_unit


def default_bins(catalog: Catalog) -> Any:
    """Round bins that hold every object or, if there is none, the luminosities around the survey's far limit."""
    if len(catalog):
        return round_bins(catalog.scale, *catalog.extremes)
    if not catalog.has_common_selection:
        raise InputError("The catalog is empty, so give the bins.")
    middle = (catalog.space.near + catalog.space.far) / 2
    faintest, brightest = Region(catalog.fields, middle).extent()
    return round_bins(catalog.scale, faintest, min(brightest, faintest + EMPTY_SPAN_DEX * catalog.scale.per_dex))


def share_inside(edges: Array, low: float, high: float) -> Array:
    """How much of each bin lies in a range."""
    return np.diff(np.clip(edges, low, max(low, high))) / np.diff(edges) if low < np.inf else np.zeros(edges.size - 1)


class Edges:
    """``edges`` are brightnesses, and ``listed`` the same edges as the user wrote them, on ``axis``."""

    def __init__(self, scale: Scale, bins: Any, most: int) -> None:
        if np.size(bins) > most + 1:
            raise InputError(f"bins asks for {np.size(bins) - 1:,} bins, and the most allowed here is {most:,}.")
        given = numbers(bins, "bins")
        unit = scale.unit_of(given.unit)
        self.scale = scale
        self.axis = Axis(scale.axis.name, scale.axis.unit if unit is None else unit)
        self.listed = checked_edges(given.values, "bins", most)
        self.edges = checked_edges(scale.brightness(self.listed, unit, "bins"), "bins", most)
        self.widths = np.diff(self.edges)
        self.order = slice(None, None, -1 if self.axis.is_magnitude else 1)
        """What puts bins that run from faint to bright in the user's order."""

    def require_overlap(self, faintest: float, brightest: float) -> None:
        scale = self.scale
        reach = FAR_DEX * scale.per_dex
        if faintest <= brightest and (self.edges[-1] < faintest - reach or self.edges[0] > brightest + reach):
            hint = "" if self.axis.is_logarithmic else f" For logarithms, pass bins * u.dex({str(scale.axis.unit)!r})."
            raise InputError(
                f"bins run from {self.listed[0]:.4g} to {self.axis.text(self.listed[-1])}, far from the objects, "
                f"which run from {scale.text(faintest, brightest)}.{hint}"
            )

    def index(self, brightness: Array, is_hidden: Array) -> Array:
        """Each object's bin, or the number of bins if it is in none.

        An object on an edge goes to the brighter bin, or to the fainter if the survey shows nothing of the brighter.
        """
        index = count_up_to(self.edges, brightness, 1.0) - 1
        is_closed = np.append(is_hidden, True)[index] & (index > 0)
        if is_closed.any():
            index[is_closed] = count_below(self.edges, brightness[is_closed], 1.0) - 1
        return np.where(index < 0, self.widths.size, index)

    def total(self, index: Array, weights: Array | None = None) -> Array:
        return np.bincount(index, weights, self.widths.size + 1)[:-1]


@dataclass(frozen=True)
class Slice:
    """One slice of redshift. Its arrays have an entry for each bin, from faint to bright."""

    near: float
    far: float
    visibility: Visibility
    coverage: Array
    exposure: Array
    """The visible volume times width, weighted by the chance of being catalogued; for a typical object if need be."""
    covered_width: Array
    complete: tuple[float, float] | None
    """Without a common selection: the values at which nearly every kind of object is visible somewhere in it."""


class Bins(Edges):
    """The bins and slices of one call."""

    def __init__(
        self, catalog: Catalog, bins: Any, z_bins: Any, most: int = MAX_BINS, may_be_uncertain: bool = False
    ) -> None:
        self.z_edges = slice_edges(require_catalog(catalog, may_be_uncertain=may_be_uncertain), z_bins)
        super().__init__(catalog.scale, bins, min(most, MAX_BINS // (self.z_edges.size - 1)))
        if not catalog.is_partitioned:
            self.require_overlap(*catalog.extremes)
        self.slices = [self._slice(catalog, *ends) for ends in pairwise(self.z_edges.tolist())]

    def _slice(self, catalog: Catalog, near: float, far: float) -> Slice:
        visibility = Visibility(catalog, near, far)
        complete = None
        if catalog.has_common_selection:
            visible, exposure, width = visibility.whole.coverage(self.edges)
        else:
            fractions = (np.arange(POINTS_IN_A_BIN) + 0.5) / POINTS_IN_A_BIN
            values = self.edges[:-1, None] + self.widths[:, None] * fractions
            volumes = visibility.typical_volumes(values.ravel()).sum(axis=0).reshape(values.shape)
            visible = exposure = volumes.mean(axis=1) * self.widths
            complete = visibility.complete_range()
            cuts = np.array([part.cut if catalog.counts_luminosity else (-np.inf, np.inf) for part in catalog.parts])
            width = self.widths * share_inside(self.edges, cuts[:, 0].min(), cuts[:, 1].max())
        space = catalog.space if far <= catalog.space.far else replace(catalog.space, far=far)
        whole = np.diff(space.volume(np.array([near, far])))[0] * sum(field.area for field in catalog.fields)
        coverage = visible / (whole * self.widths)
        return Slice(near, far, visibility, np.where(coverage > 1 - 1e-9, 1.0, coverage), exposure, width, complete)

    def members(self, z: Array) -> list[Array]:
        return slice_members(self.z_edges, z)

    def index_in(self, part: Slice, values: Array) -> Array:
        return self.index(values, part.covered_width == 0)

    def one_object(self, weight: Array, count: Array) -> Array:
        """The phi that one more object would add to each bin, at the mean weight of its slice's objects."""
        typical = np.maximum(weight.sum(axis=1) / np.maximum(count.sum(axis=1), 1), 1.0)
        exposure = np.array([part.exposure for part in self.slices])
        return typical[:, None] / np.where(exposure > 0, exposure, np.nan)

    def allow_for(self, brightening: Shift | None) -> None:
        """Move the complete ranges with the evolution that an estimate removes."""
        for row, part in enumerate(self.slices):
            if part.complete is not None and brightening is not None:
                self.slices[row] = replace(part, complete=part.visibility.complete_range(brightening))

    def complete_shares(self) -> Array:
        """How much of each bin of each slice lies where the slice is complete."""
        return np.array([share_inside(self.edges, *(part.complete or (-np.inf, np.inf))) for part in self.slices])
