"""Counts in which each object has a selection of its own, and so stands for a density of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..._kernels import Array
from ...errors import IdentifiabilityError
from ...fitting.likelihood import differenced
from ...inference.evolution import Brightening
from ...results.hypothesis_test import HypothesisTest
from ...survey.catalog import Catalog
from ...survey.measurements import scatter_reach
from ...survey.visibility import Visibility
from .along_distance import AlongDistance
from .binning import slice_members
from .counts import PoissonCounts
from .de_evolution import DeEvolution
from .goodness_of_fit import chi_square_test
from .lattice import Lattice, Reading
from .phi_model import PhiModel
from .points import Points
from .quadrature import BEYOND_BRIGHTEST_DEX

PANEL_DEX = 0.05
FEWEST_IN_A_GROUP, GROUPS = 20, 15
FEWEST_IN_A_SLICE = 5
SAFE_ERRORS = 1.5
OBJECTS_PER_BIN, MOST_BINS = 60, 12


def _harmonic_volume(value: Array, volume: Array, at: Array) -> Array:
    """The harmonic mean of the volumes near each value, in groups that are smallest at the faint end."""
    order = np.argsort(value)
    firsts = [0]
    while True:
        size = int(np.clip(firsts[-1], FEWEST_IN_A_GROUP, max(value.size // GROUPS, FEWEST_IN_A_GROUP)))
        if firsts[-1] + 1.5 * size > value.size:
            break
        firsts.append(firsts[-1] + size)
    groups = np.split(order, firsts[1:])
    centres = np.array([value[rows].mean() for rows in groups])
    logs = np.array([-np.log(np.mean(1 / volume[rows])) for rows in groups])
    # Volumes go on shrinking below the first group's centre.
    rise = np.ptp(centres[:3])
    slope = max((logs[:3][-1] - logs[0]) / rise, 0.0) if rise else 0.0
    return np.exp(np.interp(at, centres, logs) + slope * np.minimum(at - centres[0], 0.0))


def errors_of(catalog: Catalog) -> Array:
    """Of each object's value. They are 0 in a field that has none."""
    errors = (None if part.measurements is None else part.measurements.error for part in catalog.parts)
    sizes = (part.rows.size for part in catalog.parts)
    return np.concatenate([np.zeros(size) if each is None else each for each, size in zip(errors, sizes, strict=True)])


class OwnVolumes:
    """``sum d_i U(x_i) log phi(x_i) - integral(U phi dx)``, where object i stands for the density ``d_i`` in a slice.

    Any U gives the right answer on average. The harmonic-mean volume at each value makes ``d U`` about 1, so that the
    few faint objects with small volumes do not rule the fit. The weighted objects trace the measured values, so under
    errors phi is blurred in both terms. With no ``removal``, the density is taken to be uniform.
    """

    def __init__(
        self,
        catalog: Catalog,
        rows: Array,
        visibility: Visibility,
        removal: DeEvolution | None,
        within: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        self._catalog = catalog
        self._visibility = visibility
        self._rows = rows
        self._median_z = np.median(catalog.objects.z[rows], keepdims=True)
        self.removal = removal or DeEvolution.choose(catalog, None, None)
        brightening = self.removal.brightening()
        self._restoration = None if removal is None else self._restored(brightening)
        if self._restoration is None:
            volume = visibility.volumes(catalog, rows)
            density = np.divide(catalog.objects.weight[rows], volume, out=np.zeros(volume.size), where=volume > 0)
        else:
            density = self._restoration.densities()
        self.values = self._values(brightening)[rows]

        per_dex = catalog.scale.per_dex
        low, high = visibility.complete_range(brightening, self._median_z)
        if not catalog.counts_luminosity:
            # Just above the limit, a steep function is fed by scatter from true values that are never seen.
            low += SAFE_ERRORS * np.sqrt(np.mean(errors_of(catalog)[rows] ** 2))
        low = max(low, within[0] if np.isfinite(within[0]) else self.values.min())
        high = min(high, within[1], self.values.max() + BEYOND_BRIGHTEST_DEX * per_dex)
        self.range = low, high
        self._is_fitted = (self.values >= low) & (self.values <= high) & (density > 0)
        self.fitted_rows = rows[self._is_fitted]
        self._density = density[self._is_fitted]

    def require(self, needed: int) -> None:
        if self.fitted_rows.size < needed:
            raise IdentifiabilityError(
                f"Only {self.fitted_rows.size} objects lie where the catalog is complete in "
                f"{self._catalog.scale.axis.name}, and this needs {needed}."
            )

    def _volume(self, at: Array) -> Array:
        return _harmonic_volume(self.values[self._is_fitted], 1 / self._density, at)

    @cached_property
    def lattice(self) -> Lattice | None:
        errors = errors_of(self._catalog)[self._rows]
        if not errors.any():
            return None
        per_dex = self._catalog.scale.per_dex
        span = min(self.range[0], self.values.min()), max(self.range[1], self.values.max() + 5 * errors.max())
        lattice = Lattice(span, per_dex * scatter_reach(errors.max() / per_dex), per_dex, self._median_z, np.zeros(1))
        values = self.values[self._is_fitted]
        lattice.add_noise(
            values, np.full(values.size, self._median_z[0]), errors[self._is_fitted], self._density, is_in_flux=False
        )
        return lattice

    def _points(self, value: Array, weight: Array, row: Array | None = None) -> Points:
        z = np.full(value.size, self._median_z[0])
        lattice = self.lattice
        reading = None if lattice is None else Reading(lattice, lattice.exists, lattice.at(value, z))
        return Points(value, z, weight * self._volume(value), row, reading)

    @cached_property
    def objects(self) -> Points:
        return self._points(self.values[self._is_fitted], self._density)

    @cached_property
    def _panels(self) -> Array:
        return np.linspace(*self.range, int(np.ptp(self.range) / (PANEL_DEX * self._catalog.scale.per_dex)) + 2)

    @cached_property
    def nodes(self) -> Points:
        return self._nodes(self._panels)

    def _nodes(self, panels: Array) -> Points:
        points, weights = np.polynomial.legendre.leggauss(4)
        half_widths = np.diff(panels)[:, None] / 2
        value = (panels[:-1, None] + half_widths * (points + 1)).ravel()
        return self._points(value, (half_widths * weights).ravel(), np.arange(value.size) // 4)

    def _restored(self, brightening: Brightening | None) -> AlongDistance:
        return AlongDistance(self._catalog, self._visibility, self._rows, brightening)

    def _values(self, brightening: Brightening | None) -> Array:
        """With any evolution of a luminosity moved to the catalog's median depth."""
        objects = self._catalog.objects
        if brightening is None or not self._catalog.counts_luminosity:
            return objects.value
        change = brightening(self._median_z) - brightening(objects.z)
        return objects.value + self._catalog.scale.per_dex * change

    @cached_property
    def _slope_in_k(self) -> Array:
        assert self._restoration is not None
        at_k = self._restoration.densities()
        return self.removal.log_slope(lambda brightening: self._restored(brightening).densities(), at_k)

    def influence(self, terms: Array) -> Array:
        """On the sums of terms, a row of them for each sum, that are in proportion to the objects' weights."""
        of_all = np.zeros((self._rows.size, len(terms)))
        of_all[self._is_fitted] = terms.T
        if self._restoration is None:
            return of_all.T
        influence = self._restoration.influence_on_sums(of_all)
        if self.removal.response is not None:
            influence += np.outer(self.removal.response, self._slope_in_k @ of_all)
        return influence.T

    def goodness_of_fit(self, phi: PhiModel, point: Array, on_parameters: Array, fitted: int) -> HypothesisTest:
        """A chi-square on bins that the model makes equally full, with their whole covariance.

        ``on_parameters`` is each object's influence on the fit.
        """
        size = int(np.clip(self.objects.z.size // OBJECTS_PER_BIN, fitted + 1, MOST_BINS))
        assert self.nodes.row is not None
        fine = self._panels
        at_nodes = np.exp(self.nodes.log_phi(phi, point)) * self.nodes.weight
        running = np.append(0.0, np.cumsum(np.bincount(self.nodes.row, at_nodes)))
        edges = np.interp(np.linspace(0, running[-1], size + 1)[1:-1], running, fine)
        nodes = self._nodes(np.union1d(fine, edges))

        def expected(at: Array) -> Array:
            numbers = np.exp(nodes.log_phi(phi, at)) * nodes.weight
            return np.bincount(np.searchsorted(edges, nodes.brightness), numbers, size)

        model = expected(point)
        slopes = differenced(expected, point)
        terms = (np.searchsorted(edges, self.objects.brightness) == np.arange(size)[:, None]) * self.objects.weight
        influence = self.influence(terms) - slopes.T @ on_parameters
        variances, directions = np.linalg.eigh(influence @ influence.T)
        # The fit has used up the directions of least variance.
        residuals = ((terms.sum(axis=1) - model) @ directions)[fitted:]
        return chi_square_test(np.sum(residuals**2 / variances[fitted:]), size - fitted)


@dataclass(frozen=True, eq=False)
class WeightedCounts(PoissonCounts):
    """Of one slice or several, whose errors include those of the weights."""

    slices: Sequence[OwnVolumes] = ()

    @classmethod
    def of(cls, slices: Sequence[OwnVolumes]) -> WeightedCounts:
        objects = Points.joined([each.objects for each in slices])
        return cls(objects, Points.joined([each.nodes for each in slices]), slices=slices)

    def influence(self, scores: Array) -> Array:
        pieces = np.split(scores, np.cumsum([each.fitted_rows.size for each in self.slices])[:-1], axis=1)
        return np.hstack([each.influence(piece) for each, piece in zip(self.slices, pieces, strict=True)])

    def excess_variance(self, scores: Array) -> Array:
        influence = self.influence(scores)
        return influence @ influence.T - (scores / self.objects.weight) @ scores.T


def counts_in_slices(catalog: Catalog, z_edges: Array) -> WeightedCounts:
    """With no evolution within a slice. One that holds too few objects where it is complete is passed over."""
    removal = DeEvolution.choose(catalog, None, None)
    members = zip(slice_members(z_edges, catalog.objects.z), pairwise(z_edges), strict=True)
    slices = [OwnVolumes(catalog, rows, Visibility(catalog, *ends), removal) for rows, ends in members if rows.size]
    if not slices:
        raise IdentifiabilityError("No object lies in the slices.")
    max(slices, key=lambda each: each.fitted_rows.size).require(FEWEST_IN_A_GROUP)
    return WeightedCounts.of([each for each in slices if each.fitted_rows.size >= FEWEST_IN_A_SLICE])
