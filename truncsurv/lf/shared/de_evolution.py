"""Which luminosity evolution to remove from a catalog, and how its uncertainty enters the errors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._kernels import Array
from ...errors import IdentifiabilityError, InputError
from ...inference.evolution import Brightening, Evolution
from ...survey.catalog import Catalog
from ...survey.comparable import Comparable

MAX_K_ERROR = 1.0
"""For a common selection. Objects' own limits carry faint weights through a long chain of shells, along which even
this much noise in k would be most of the error, so there k is removed only where the data need it."""
SIGNIFICANT = 3.0
SMALLEST_K_STEP = 0.1
"""Estimates move in steps as objects cross each other's limits, so their slope in k is taken over at least this."""


@dataclass(frozen=True)
class DeEvolution:
    law: Any
    k: float
    k_error: float
    note: str
    response: Array | None = None
    """How far k moves for each unit by which an object's weight is multiplied, which spares refitting it."""
    is_assumed: bool = False
    """Whether k is 0 only because the data do not fix it."""

    @classmethod
    def choose(cls, catalog: Catalog, evolution: Any, law: Any) -> DeEvolution:
        is_auto = isinstance(evolution, str) and evolution == "auto"
        independent = cls(None, 0.0, 0.0, f"luminosity is assumed independent of {catalog.space.name}")
        if evolution is None or (is_auto and law is None and catalog.space.cosmology is None):
            return independent
        if is_auto and law is None and not all(part.can_evolve for part in catalog.parts):
            z = Comparable(catalog).pair_sum().z
            if abs(z) > SIGNIFICANT:
                raise IdentifiabilityError(
                    f"z_max depends on redshift (Efron-Petrosian z = {z:.1f}), as it does under evolution or if it is "
                    "worked out wrongly. Allow for evolution in z_max, or give cminus evolution=None and thin z_bins."
                )
            return independent
        fit = Evolution(catalog, law)
        if is_auto:
            return cls._fitted(fit, MAX_K_ERROR if catalog.has_common_selection else 0.0)
        is_number = isinstance(evolution, (int, float, np.number)) and not isinstance(evolution, bool)
        if not (is_number and np.isfinite(evolution)):
            raise InputError(f'evolution must be "auto", None or a number, not {evolution!r}.')
        return cls(law, float(evolution), 0.0, f"evolution removed: k = {evolution:g}, fixed, in {fit.description}")

    @classmethod
    def _fitted(cls, fit: Evolution, small_error: float) -> DeEvolution:
        """k is removed if the data need it, or fix it to within ``small_error``."""
        error = fit.error
        is_needed = abs(fit.z_without_evolution) > SIGNIFICANT
        if is_needed and not np.isfinite(error):
            raise IdentifiabilityError(
                f"Luminosity depends on redshift (z = {fit.z_without_evolution:.1f}), and no k in {fit.description} "
                "removes that. Use page_carrera or schafer, which do not need independence, or try another law=."
            )
        if not is_needed and error > small_error:
            found = "do not fix k" if error > MAX_K_ERROR else f"need no evolution (k = {fit.k:.2f} +/- {error:.2f})"
            return cls(fit.law, 0.0, 0.0, f"the data {found}, so k = 0 is assumed", is_assumed=True)
        fit.require_plausible()
        by_row = fit.comparable.pair_sum(Brightening(fit.law, fit.k)).by_row
        response = fit.sign * error * by_row / np.sqrt(by_row @ by_row)
        note = f"evolution removed: k = {fit.k:.3f} +/- {error:.3f} in {fit.description}"
        return cls(fit.law, float(fit.k), error, note, response)

    def brightening(self, change: float = 0.0) -> Brightening | None:
        """At k plus ``change``; None if there is no evolution."""
        return None if self.law is None and self.k + change == 0 else Brightening(self.law, self.k + change)

    def log_slope(self, estimate: Callable[[Brightening | None], Array], at_k: Array) -> Array:
        """The change in the natural log of some estimates for each unit of k; 0 where one is empty."""
        step = 0.5 if self.is_assumed else max(self.k_error, SMALLEST_K_STEP)
        above = estimate(self.brightening(step))
        # So small an error means many objects, whose estimates are smooth in k and slow to make again.
        is_precise = 0 < self.k_error < SMALLEST_K_STEP
        below = at_k if is_precise else estimate(self.brightening(-step))
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.log(above / below) / (step if is_precise else 2 * step), posinf=0.0, neginf=0.0)


@dataclass(frozen=True)
class Reweighted:
    """One replicate of some estimates. Exponential weights keep every object, and so the windows connected."""

    estimate: Callable[[Array], Array]
    """Of the factors on the objects' weights."""
    rank: Array
    """Each object's place in one order for any order of the table, so that it gets the same random weights."""
    response: Array | None
    log_slope: Array | float

    @classmethod
    def of(cls, catalog: Catalog, estimate: Any, removal: DeEvolution, log_slope: Array | float) -> Reweighted:
        rank = np.empty(len(catalog), dtype=np.intp)
        rank[np.lexsort((catalog.objects.value.round(9), catalog.objects.z))] = np.arange(rank.size)
        return cls(estimate, rank, removal.response, log_slope)

    def __call__(self, rng: np.random.Generator) -> Array:
        factors = rng.standard_exponential(self.rank.size)[self.rank]
        k_change = 0.0 if self.response is None else (factors - 1) @ self.response
        return self.estimate(factors) * np.exp(self.log_slope * k_change)


def bootstrap_error(draws: Array) -> Array:
    """Half the central 68%, since a few replicates in which a risk set nearly empties would rule a variance."""
    lower, upper = np.quantile(draws, [0.1587, 0.8413], axis=0)
    return (upper - lower) / 2
