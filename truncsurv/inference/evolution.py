"""Luminosity evolution, as the parameter that makes luminosity independent of redshift."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.roots import FallingSteps
from .._kernels.truncated_pairs import EXACT_UP_TO
from ..errors import IdentifiabilityError, InputError
from ..results.estimate import Estimate
from ..results.progress import progress_bar
from ..results.result import ONE_SIGMA, sigmas
from ..survey.catalog import Catalog, require_catalog
from ..survey.comparable import Comparable
from ..survey.user_functions import evaluated
from .independence import REFERENCES

type Law = Callable[[Array, float], Array]

REACH = 8.0
"""The search stops where evolution would spread the luminosities this many times more than they are spread."""
CLOSE_ENOUGH, CLOSE_ENOUGH_IN_CELLS = 0.002, 0.1
"""In sigma. Pairs that are counted between cells have about the second as their own noise."""
SLOPE_SIGMAS = 4.0
"""In a large catalog z is linear in k, and its slope is measured this far to each side."""
LARGEST_K = 8.0
"""Twice that of quasars, which evolve the fastest. A wrong unit or limit gives 10 to 30."""
COARSE_TIES = 0.1
"""The chance that two objects tie, which magnitudes rounded to about a quarter reach."""
FEW_TIES = 0.002
FEWEST_TO_JUDGE, MOST_TO_JUDGE = 30, 20_000


@dataclass(frozen=True)
class Brightening:
    """How many dex brighter a law makes an object at each z."""

    law: Law | None
    k: float

    def _factor(self, z: Array) -> Array:
        assert self.law is not None
        return self.law(z, self.k)

    def __call__(self, z: Array) -> Array:
        if self.law is None:
            return self.k * np.log10(1 + z)
        with np.errstate(all="ignore"):
            return np.log10(evaluated(self._factor, "law", z)[0])


def _chance_of_a_tie(values: Array) -> float:
    counts = np.unique(values[:: -(-values.size // MOST_TO_JUDGE)].round(6), return_counts=True)[1]
    return float(counts @ (counts - 1) / counts.sum() ** 2) if counts.size > 1 else 0.0


class Evolution:
    """The Efron-Petrosian z of a catalog as a function of k, and the searches on it."""

    def __init__(self, catalog: Catalog, law: Law | None) -> None:
        if law is None and catalog.space.cosmology is None:
            raise InputError(
                "(1 + z)^k needs redshifts. For a survey in distance, give law=, a function of (distance, k)."
            )
        if not all(part.can_evolve for part in catalog.parts):
            raise InputError(
                "Evolution would move each object's z_max, which was given. Work z_max out with the evolution that "
                "you assume, or give the survey its flux limit."
            )
        self.comparable = Comparable(catalog)
        self.law = law
        self.description = "L ~ (1 + z)^k" if law is None else "the given law"
        self._is_large = any(each.rows.size > EXACT_UP_TO for each in self.comparable.strata)
        none = [np.zeros(0)]
        self._z = np.concatenate([each.objects.z for each in self.comparable.strata] or none)
        self._dex = np.concatenate([each.objects.brightness / each.per_dex for each in self.comparable.strata] or none)
        self._depths = self._z if not self._is_large else np.quantile(self._z, np.linspace(0, 1, 1001))

    def z_at(self, k: float) -> float:
        brightening = Brightening(self.law, k)
        shift = brightening(self._depths)
        is_sensible = shift.size and np.isfinite(shift).all() and np.std(shift) <= REACH * self._spread
        return float(self.comparable.pair_sum(brightening).z) if is_sensible else np.nan

    @cached_property
    def _spread(self) -> float:
        per_dex = self.comparable.strata[0].per_dex
        return max(float(np.std(self._dex)), 0.1 / per_dex)

    @cached_property
    def _slope(self) -> Array:
        step = 0.01
        slope = (Brightening(self.law, step)(self._depths) - Brightening(self.law, 0.0)(self._depths)) / step
        if not np.isfinite(slope).all():
            raise InputError("law(z, k) must return the positive factor by which luminosities at z are brighter.")
        return slope

    @cached_property
    def sign(self) -> float:
        """+1 if a larger k means more brightening with redshift, as it does in the usual law."""
        return 1.0 if not self._z.size or self._slope @ (self._depths - self._depths.mean()) >= 0 else -1.0

    @cached_property
    def _scale(self) -> float:
        """The k that spreads the luminosities as much as they are spread."""
        spread = float(np.std(self._slope)) if self._z.size else 0.0
        return self._spread / spread if spread > 1e-12 else 0.0

    def _falling(self, k: float) -> float:
        return self.sign * self.z_at(k)

    @cached_property
    def _steps(self) -> FallingSteps:
        return FallingSteps(self._falling, 0.0, 1e4 * self._scale)

    @property
    def _typical_error(self) -> float:
        return self._scale / np.sqrt(self._z.size)

    def _search(self, level: float, near: float, step: float) -> float:
        close_enough = CLOSE_ENOUGH_IN_CELLS if self._is_large else CLOSE_ENOUGH
        with progress_bar("Evolution") as bar:
            return self._steps.crossing(level, near, step, close_enough * self._typical_error, close_enough, bar.update)

    @property
    def z_without_evolution(self) -> float:
        return self.sign * self._steps(0.0)

    def _refuse_coarse_numbers(self) -> None:
        for _, objects, _ in self.comparable.strata:
            if objects.z.size < FEWEST_TO_JUDGE:
                continue
            has_coarse_depths = np.ptp(objects.z) > 0 and not (objects.z % 0.5).any()
            ties = max(_chance_of_a_tie(objects.brightness), _chance_of_a_tie(objects.brightness - objects.low))
            if has_coarse_depths or ties > COARSE_TIES:
                raise IdentifiabilityError(
                    f"The {'redshifts' if has_coarse_depths else 'fluxes or luminosities'} are rounded so coarsely "
                    "that k would measure the rounding. List them with more digits, or pass evolution=None to cminus."
                )

    @cached_property
    def k(self) -> float:
        """The k at which z is zero; not finite if there is none."""
        self._refuse_coarse_numbers()
        if not self._scale or np.isnan(self.z_without_evolution):
            return np.nan
        return self._search(0.0, 0.0, self._scale / 4)

    @cached_property
    def _jump(self) -> float:
        """Any k but 0 breaks all the ties between rounded luminosities one way. Near there, z is unsure by this."""
        if _chance_of_a_tie(self._dex) < FEW_TIES:
            return 0.0
        hair = 1e-6 * self._scale
        jump = abs(self._steps(-hair) - self._steps(hair)) / 2
        return jump if jump > 0.25 and abs(self.z_without_evolution) < jump + 3 else 0.0

    def _step(self, reach: float) -> float:
        """About how far k must move to change z by ``reach``."""
        if abs(self.z_without_evolution) > 1 + self._jump:
            return 1.2 * reach * abs(self.k / self.z_without_evolution)
        return 2 * reach * self._typical_error

    @cached_property
    def _linear_error(self) -> float:
        # Far from k the statistic levels off, so the first guess is from the nearest point that is clear of the noise.
        met = [(abs(z), abs(k - self.k)) for k, z in self._steps.known.items() if abs(z) > 2]
        z, distance = min(met, default=(1.0, 2 * self._typical_error))
        step = SLOPE_SIGMAS * distance / z
        fall = self._steps(self.k - step) - self._steps(self.k + step)
        return 2 * step / fall if fall > 0 else np.inf

    def bounds(self, level: float) -> tuple[float, float]:
        reach = sigmas(level) + self._jump
        if self._is_large:
            return self.k - reach * self._linear_error, self.k + reach * self._linear_error
        lower, upper = (self._search(z, self.k, self._step(reach)) for z in (reach, -reach))
        return min(lower, self.k), max(upper, self.k)

    @cached_property
    def error(self) -> float:
        if not np.isfinite(self.k):
            return np.inf
        lower, upper = self.bounds(ONE_SIGMA)
        return (upper - lower) / 2

    def require_plausible(self) -> None:
        if self.law is None and abs(self.k) > LARGEST_K and abs(self.k) - 3 * self.error > LARGEST_K / 2:
            raise IdentifiabilityError(
                f"Independence would need k = {self.k:.1f} in {self.description}, and no known population evolves so "
                "fast. Check faint_limit, the K-correction and the units; lf.completeness_test finds the true limit. "
                "If it is real, pass law=lambda z, k: (1 + z)**k."
            )


def fit_evolution(catalog: Catalog, *, law: Any = None) -> Estimate:
    """Find the k in ``L ~ (1 + z)^k`` that makes luminosity independent of redshift (Efron and Petrosian 1992).

    Each luminosity and its window are divided by ``(1 + z)^k``, and k is where the z of `efron_petrosian_tau`
    crosses zero. Its interval is the range of k that the test does not reject. Under limits of the objects' own, the
    test is between each object's distance and the farthest at which it would be visible.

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
        If no k gives independence, or only one beyond 8, which points to a wrong limit or unit.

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
    evolution.require_plausible()
    notes = [*catalog.describe(), f"without evolution, the Efron-Petrosian z is {evolution.z_without_evolution:.2f}"]
    method = f"Evolution index k, from {evolution.description}"
    return Estimate(method, float(evolution.k), None, evolution.bounds, notes=notes, references=REFERENCES)
