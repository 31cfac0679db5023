"""The likelihood of a model where each object has a selection of its own, and so stands for a density of its own."""

from functools import cached_property, partial

import numpy as np

from ..._kernels import Array
from ...errors import IdentifiabilityError, InputError
from ...inference.evolution import Brightening
from ...results.hypothesis_test import HypothesisTest
from ...survey.catalog import Catalog
from ...survey.visibility import Visibility
from .along_distance import AlongDistance
from .de_evolution import DeEvolution
from .goodness_of_fit import chi_square_test
from .likelihood import BEYOND_BRIGHTEST_DEX, Points, PoissonLikelihood, typical_errors
from .parameters import Parameters, with_gradient

PANEL_DEX = 0.05
FEWEST_IN_A_GROUP, GROUPS = 20, 15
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


class WeightedLikelihood(PoissonLikelihood):
    """``sum d_i U(x_i) log phi(x_i) - integral(U phi dx)``, where object i stands for the density ``d_i``.

    Any U gives the right answer on average. The harmonic-mean volume at each value makes ``d U`` about 1, so that the
    few faint objects with small volumes do not rule the fit.
    """

    def __init__(
        self,
        catalog: Catalog,
        parameters: Parameters,
        errors: Array | None,
        within: tuple[float, float],
        allows_clustering: bool,
    ) -> None:
        self._catalog = catalog
        self._visibility = Visibility(catalog)
        self._rows = np.arange(len(catalog))
        self._median_z = np.median(catalog.objects.z, keepdims=True)
        self._require_no_evolution(parameters)
        self.removal = DeEvolution.choose(catalog, "auto" if allows_clustering else None, None)
        self._restoration = self._restored(self.removal.brightening()) if allows_clustering else None
        if self._restoration is None:
            volume = self._visibility.volumes(catalog, self._rows)
            density = np.divide(catalog.objects.weight, volume, out=np.zeros(volume.size), where=volume > 0)
        else:
            density = self._restoration.densities()
        value = self._values(self.removal.brightening())

        low, high = self._visibility.complete_range(self.removal.brightening(), self._median_z)
        low = max(low, within[0] if np.isfinite(within[0]) else value.min())
        high = min(high, within[1], value.max() + BEYOND_BRIGHTEST_DEX * catalog.scale.per_dex)
        self.range = low, high
        self._is_fitted = (value >= low) & (value <= high) & (density > 0)
        if np.count_nonzero(self._is_fitted) <= len(parameters.names):
            raise IdentifiabilityError(
                f"Only {np.count_nonzero(self._is_fitted)} objects lie where the catalog is complete in "
                f"{catalog.scale.axis.name}, which cannot determine {len(parameters.names)} parameters."
            )
        value, density = value[self._is_fitted], density[self._is_fitted]
        own_errors = None if errors is None else errors[self._is_fitted]

        panels = np.linspace(low, high, int((high - low) / (PANEL_DEX * catalog.scale.per_dex)) + 2)
        self._volume = partial(_harmonic_volume, value, 1 / density)
        z = np.full(value.size, self._median_z[0])
        self._errors_at = partial(typical_errors, value, own_errors)
        super().__init__(
            parameters, Points(value, z, density * self._volume(value), own_errors), self._nodes(panels, z[0])
        )

    def _nodes(self, panels: Array, z: float) -> Points:
        points, weights = np.polynomial.legendre.leggauss(4)
        half_widths = np.diff(panels)[:, None] / 2
        value = (panels[:-1, None] + half_widths * (points + 1)).ravel()
        weight = (half_widths * weights).ravel() * self._volume(value)
        return Points(value, np.full(value.size, z), weight, self._errors_at(value), np.arange(value.size) // 4)

    def _require_no_evolution(self, parameters: Parameters) -> None:
        objects = self._catalog.objects
        value = np.quantile(objects.value, [0.1, 0.5, 0.9])
        near, far = (
            parameters.phi(parameters.start + 0.01, value, np.full(3, z)) for z in (objects.z.min(), objects.z.max())
        )
        if not np.array_equal(near, far):
            raise InputError(
                "A model that evolves needs one chance of being catalogued for each luminosity and redshift, and here "
                "each object has its own. Fit a model that does not, in each z_range."
            )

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

    def goodness_of_fit(self, point: Array, on_parameters: Array, fitted: int) -> HypothesisTest:
        """A chi-square on bins that the model makes equally full, with their whole covariance.

        ``on_parameters`` is each object's influence on the fit.
        """
        size = int(np.clip(self.objects.z.size // OBJECTS_PER_BIN, fitted + 1, MOST_BINS))
        assert self.nodes.row is not None
        fine = np.linspace(*self.range, self.nodes.row[-1] + 2)
        running = np.append(0.0, np.cumsum(np.bincount(self.nodes.row, self.expected(point))))
        edges = np.interp(np.linspace(0, running[-1], size + 1)[1:-1], running, fine)
        nodes = self._nodes(np.union1d(fine, edges), self.nodes.z[0])

        def expected(at: Array) -> Array:
            numbers = np.exp(nodes.log_phi(self.parameters, at)) * nodes.weight
            return np.bincount(np.searchsorted(edges, nodes.brightness), numbers, size)

        model, slopes = with_gradient(expected, point)
        terms = (np.searchsorted(edges, self.objects.brightness) == np.arange(size)[:, None]) * self.objects.weight
        influence = self.influence(terms) - slopes.T @ on_parameters
        variances, directions = np.linalg.eigh(influence @ influence.T)
        # The fit has used up the directions of least variance.
        residuals = ((terms.sum(axis=1) - model) @ directions)[fitted:]
        return chi_square_test(np.sum(residuals**2 / variances[fitted:]), size - fitted)
