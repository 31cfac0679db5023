"""Luminosity evolution, as the parameter that makes luminosity independent of redshift."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.roots import FallingSteps
from ..errors import IdentifiabilityError, InputError
from ..results.estimate import Estimate
from ..results.progress import progress_bar
from ..results.result import sigmas
from ..survey.catalog import Catalog, require_catalog
from ..survey.functions import evaluated
from .independence import REFERENCES

Law = Callable[[Array, float], Array]

# The search stops where evolution would spread the luminosities this many times more than they are spread.
REACH = 8.0
CLOSE_ENOUGH = 0.002


def _with_k(law: Law, k: float, z: Array) -> Array:
    return law(z, k)


class Evolution:
    """The Efron-Petrosian z of a catalog as a function of k, and the searches on it."""

    def __init__(self, catalog: Catalog, law: Law | None) -> None:
        if law is None and catalog.space.cosmology is None:
            raise InputError(
                "(1 + z)^k needs redshifts. For a survey in distance, give law=, a function of (distance, k)."
            )
        self._objects, self._per_dex, self._law = catalog.objects, catalog.band.per_dex, law
        self.description = "L ~ (1 + z)^k" if law is None else "the given law"

    def shift(self, z: Array, k: float) -> Array:
        """How much brighter evolution makes an object at z."""
        if self._law is None:
            return self._per_dex * k * np.log10(1 + z)
        with np.errstate(all="ignore"):
            factor = evaluated(partial(_with_k, self._law, k), "law", z)[0]
            return self._per_dex * np.log10(factor)

    def z_at(self, k: float) -> float:
        shift = self.shift(self._objects.z, k)
        is_sensible = np.isfinite(shift).all() and np.std(shift) <= REACH * self._spread
        return float(self._objects.pair_sum(shift).z) if is_sensible else np.nan

    @cached_property
    def _spread(self) -> float:
        return max(float(np.std(self._objects.brightness)), 0.1)

    @cached_property
    def _slope(self) -> Array:
        slope = (self.shift(self._objects.z, 0.01) - self.shift(self._objects.z, 0.0)) / 0.01
        if not np.isfinite(slope).all():
            raise InputError("law(z, k) must return the positive factor by which luminosities at z are brighter.")
        return slope

    @cached_property
    def sign(self) -> float:
        """+1 if a larger k means more brightening with redshift, as it does in the usual law."""
        return 1.0 if self._slope @ (self._objects.z - self._objects.z.mean()) >= 0 else -1.0

    @cached_property
    def _scale(self) -> float:
        """The k that spreads the luminosities as much as they are spread."""
        spread = float(np.std(self._slope))
        return self._spread / spread if spread > 1e-12 else 0.0

    def _falling(self, k: float) -> float:
        return self.sign * self.z_at(k)

    def _search(self, level: float, near: float, step: float) -> float:
        with progress_bar("Evolution") as bar:
            return self._steps.crossing(level, near, step, self._tolerance, CLOSE_ENOUGH, bar.update)

    @cached_property
    def _steps(self) -> FallingSteps:
        return FallingSteps(self._falling, 0.0, 1e4 * self._scale)

    @property
    def z_without_evolution(self) -> float:
        return self.sign * self._steps(0.0)

    @property
    def _tolerance(self) -> float:
        return 2e-3 * self._scale / np.sqrt(self._objects.z.size)

    @cached_property
    def k(self) -> float:
        """The k at which z is zero; not finite if there is none."""
        if not self._scale or np.isnan(self.z_without_evolution):
            return np.nan
        return self._search(0.0, 0.0, self._scale / 4)

    def bounds(self, level: float) -> tuple[float, float]:
        reach = sigmas(level)
        rate = abs(self.z_without_evolution / self.k) if abs(self.z_without_evolution) > 1 else 0.0
        step = 1.2 * reach / rate if rate else 2 * reach * self._scale / np.sqrt(self._objects.z.size)
        lower, upper = (self._search(z, self.k, step) for z in (reach, -reach))
        return min(lower, self.k), max(upper, self.k)


def fit_evolution(catalog: Catalog, *, law: Any = None) -> Estimate:
    """Find the k in ``L ~ (1 + z)^k`` that makes luminosity independent of redshift (Efron and Petrosian 1992).

    Each luminosity and its window are divided by ``(1 + z)^k``, and k is where the z of `efron_petrosian_tau`
    crosses zero. Its interval is the range of k that the test does not reject.

    Parameters
    ----------
    catalog : Catalog
    law : function of (z, k), optional
        The factor by which luminosities at z are brighter, in place of ``(1 + z)^k``. The search starts at k = 0.

    Returns
    -------
    Estimate

    Raises
    ------
    IdentifiabilityError
        If no k gives independence.

    Examples
    --------
    >>> quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    >>> lower, upper = ts.fit_evolution(quasars).interval(0.997)
    >>> lower < 3 < upper
    True
    """
    evolution = Evolution(require_catalog(catalog), law)
    if not np.isfinite(evolution.k):
        raise IdentifiabilityError(
            f"No k in {evolution.description} makes luminosity independent of {catalog.space.name}: the objects are "
            "too few or too close in redshift, or the law does not fit. Try another law=."
        )
    notes = [*catalog.describe(), f"without evolution, the Efron-Petrosian z is {evolution.z_without_evolution:.2f}"]
    method = f"Evolution index k, from {evolution.description}"
    return Estimate(method, float(evolution.k), None, evolution.bounds, notes=notes, references=REFERENCES)
