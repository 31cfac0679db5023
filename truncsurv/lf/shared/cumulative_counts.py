"""The number of objects above de-evolved luminosities, seen or not, in slices of depth."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..._kernels import Array
from ...errors import IdentifiabilityError
from ...fitting.replicates import Bootstrap, Replicates
from ...inference.evolution import Brightening
from ...survey.catalog import Catalog
from ...survey.visibility import Visibility
from .cosmic_variance import field_loadings
from .de_evolution import DeEvolution, Reweighted, bootstrap_error
from .restoring import restoration


class _Counter:
    """The estimate at one k."""

    def __init__(self, catalog: Catalog, z_edges: Array, brightening: Brightening | None) -> None:
        rows = np.arange(len(catalog))
        self.restoration = restoration(catalog, Visibility(catalog), rows, brightening, z_edges=z_edges)
        self._order = np.argsort(-self.restoration.de_evolved, kind="stable")

    def above(self, thresholds: Array, terms: Array) -> Array:
        count = np.searchsorted(-self.restoration.de_evolved[self._order], -thresholds, "right")
        return np.append(0.0, np.cumsum(terms[self._order]))[count]

    def numbers(self, thresholds: Array, factors: Array | float = 1.0) -> Array:
        """A row for each slice, and a column for each threshold."""
        share, number = self.restoration.population(factors)
        return np.outer(number, self.above(thresholds, share))


class CumulativeCounts:
    """``choose`` gets the de-evolved values that the catalog is complete for, and returns the thresholds."""

    def __init__(
        self,
        catalog: Catalog,
        z_edges: Array,
        removal: DeEvolution,
        choose: Callable[[Array], Array],
        replicates: Replicates,
        executor: Executor | None,
    ) -> None:
        if not len(catalog):
            raise IdentifiabilityError("The catalog is empty. For upper limits, use cminus or page_carrera.")
        self._catalog = catalog
        self._z_edges = z_edges
        self.removal = removal
        self._best = _Counter(catalog, z_edges, removal.brightening())
        values = self._best.restoration.de_evolved
        if not catalog.has_common_selection:
            values = values[values >= Visibility(catalog).complete_range(removal.brightening(), np.zeros(1))[0]]
            if not values.size:
                raise IdentifiabilityError(f"The catalog is not complete at any value of {catalog.scale.axis.name}.")
        self.thresholds = choose(values)
        self.objects_above = self._best.above(self.thresholds, np.ones(len(catalog))).astype(int)
        volumes = self._best.restoration.live_volumes()
        self.volumes, self.dilated_volumes = np.where(volumes > 0, volumes, np.nan)
        self.bootstrap = Bootstrap(replicates, self._task, "Density", executor)

    @cached_property
    def numbers(self) -> Array:
        return self._best.numbers(self.thresholds)

    def _numbers_at(self, brightening: Brightening | None) -> Array:
        return _Counter(self._catalog, self._z_edges, brightening).numbers(self.thresholds)

    def _replicate(self, factors: Array) -> Array:
        return self._best.numbers(self.thresholds, factors)

    def _task(self) -> Any:
        log_slope = self.removal.log_slope(self._numbers_at, self.numbers) if self.removal.k_error else 0.0
        return Reweighted.of(self._catalog, self._replicate, self.removal, log_slope)

    def error(self) -> Array:
        error = bootstrap_error(self.bootstrap.draws)
        if not self._catalog.has_cosmic_variance:
            return error
        loadings = [field_loadings(self._catalog, self.thresholds, *ends) for ends in pairwise(self._z_edges)]
        return np.hypot(error, self.numbers * np.linalg.norm(loadings, axis=1))
