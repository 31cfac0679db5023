"""Which luminosity evolution to remove from a catalog, and how its uncertainty enters a bootstrap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import IdentifiabilityError, InputError
from ..inference.evolution import Evolution
from ..results.result import ONE_SIGMA
from ..survey.catalog import Catalog, Objects

MAX_K_ERROR = 1.0
SIGNIFICANT = 3.0


def _choose_k(catalog: Catalog, evolution: Any, law: Any) -> tuple[Evolution | None, float, float, str]:
    """The law, k, its error, and a sentence on the choice."""
    is_auto = isinstance(evolution, str) and evolution == "auto"
    if evolution is None or (is_auto and law is None and catalog.space.cosmology is None):
        return None, 0.0, 0.0, f"luminosity is assumed independent of {catalog.space.name}"
    fit = Evolution(catalog, law)
    if not is_auto:
        if (
            isinstance(evolution, bool)
            or not isinstance(evolution, (int, float, np.number))
            or not np.isfinite(evolution)
        ):
            raise InputError(f'evolution must be "auto", None or a number, not {evolution!r}.')
        return fit, float(evolution), 0.0, f"evolution removed: k = {evolution:g}, fixed, in {fit.description}"
    fails = abs(fit.z_without_evolution) > SIGNIFICANT
    error = float(np.diff(fit.bounds(ONE_SIGMA))[0] / 2) if np.isfinite(fit.k) else np.inf
    if fails and not np.isfinite(error):
        raise IdentifiabilityError(
            f"Luminosity depends on redshift (z = {fit.z_without_evolution:.1f}), and no k in {fit.description} "
            "removes that. Use page_carrera or schafer, which do not need independence, or try another law=."
        )
    if fails or error <= MAX_K_ERROR:
        return fit, float(fit.k), error, f"evolution removed: k = {fit.k:.3f} +/- {error:.3f} in {fit.description}"
    return (
        fit,
        0.0,
        0.0,
        "the data do not fix k, so k = 0 is assumed",
    )


@dataclass(frozen=True)
class DeEvolution:
    objects: Objects
    """In one order for any order of the table, so that each object gets the same random weights."""
    law: Evolution | None
    k: float
    k_error: float
    note: str
    response: Array | None
    """How far k moves for each unit of extra weight on an object, which spares refitting it."""

    @classmethod
    def choose(cls, catalog: Catalog, evolution: Any, law: Any) -> "DeEvolution":
        fit, k, k_error, note = _choose_k(catalog, evolution, law)
        objects, response = (
            catalog.objects.take(np.lexsort((catalog.objects.brightness.round(9), catalog.objects.z))),
            None,
        )
        if fit is not None and k_error:
            by_row = objects.pair_sum(fit.shift(objects.z, k)).by_row
            response = fit.sign * k_error * by_row / np.sqrt(by_row @ by_row)
        return cls(objects, fit, k, k_error, note, response)

    def shift(self, z: Array, k: float) -> Array:
        return np.zeros(z.size) if self.law is None else self.law.shift(z, k)

    def draw(self, rng: np.random.Generator) -> tuple[Array, float]:
        """One replicate's weights and its k. Exponential weights keep every object, and so the windows connected."""
        factors = rng.standard_exponential(self.objects.z.size)
        return factors * self.objects.full_weight, self.k + (
            0.0 if self.response is None else float((factors - 1) @ self.response)
        )
