"""A Bayesian luminosity function, as a mixture of normals."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from ..._kernels import Array
from ..._kernels.hamiltonian import Walker
from ..._kernels.truncated_mixture import Mixture, integral_between, intensity
from ...errors import ConvergenceError, IdentifiabilityError, InputError
from ...fitting.replicates import generator
from ...fitting.sampling import Convergence, Sampler
from ...results.estimate import Estimate
from ...results.hypothesis_test import HypothesisTest
from ...results.result import ONE_SIGMA, central
from ...survey.catalog import Catalog, require_catalog
from ..shared.cells import Cells, Frame
from ..shared.cosmic_variance import field_loadings, widened_by
from ..shared.smooth_result import BLOCK, SmoothLuminosityFunction
from .cminus import cminus

GRID = 56, 44
FEWEST_COMPONENTS, AMPLE_COMPONENTS, MAX_COMPONENTS = 3, 5, 12
"""The evidence settles for a misfit half as large as the errors. Spares, up to the ample number, remove it."""
SPARE_DRAWS = 2400
DRAWS_KEPT = 1000
STARTS = 3
CLEAR_GAIN = 3.0
"""The log evidence that each further component must add. Laplace's approximation is no better than this."""
LEAST_VARIETY = 0.05
MISFIT = 0.01
"""The posterior predictive p-value below which the mixture is taken to miss some structure."""
CHECK_BIN_DEX, FEWEST_TO_CHECK = 0.2, 10
LARGEST_OFFSET_DEX, CLEAR_OFFSET = 0.1, 3.0


def _central(draws: Array, level: float) -> tuple[float, float]:
    lower, upper = central(draws, level)
    return float(lower), float(upper)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class KellyLuminosityFunction(SmoothLuminosityFunction):
    """``phi`` is the posterior median, and intervals are the posterior's quantiles.

    Attributes
    ----------
    components : int
    total_number : Estimate
        How many objects of any luminosity lie in the survey's area and redshift range, seen or not. Its draws are
        ``total_number_draws``. Below the survey's limit it is an extrapolation.
    convergence : Convergence
        R-hat and the effective number of draws of log phi, at nine points among the objects.
    posterior_predictive : HypothesisTest
        ``pvalue`` is how often a catalog drawn from the posterior fits it worse than the real one does.
    """

    components: int
    total_number: Estimate
    total_number_draws: Array
    convergence: Convergence
    posterior_predictive: HypothesisTest
    _frame: Frame
    _draws: Array

    def _phi_draws(self, brightness: Array, z: Array) -> Array:
        """The mixture is in log z, so the volume in each unit of that turns it into a density."""
        if not (z > 0).all():
            raise InputError("The mixture is in log z, so z must be above 0.")
        return intensity(self._draws, *self._frame(brightness, z)) / (z * self.catalog.space.volume_gradient(z))

    def _log_phi(self, brightness: Array, z: Array) -> Array:
        parts = (slice(first, first + BLOCK) for first in range(0, max(z.size, 1), BLOCK))
        with np.errstate(divide="ignore"):
            return np.log(
                np.concatenate([np.median(self._phi_draws(brightness[part], z[part]), axis=0) for part in parts])
            )

    def _bounds(self, brightness: Array, z: Array, shares: Array, level: float) -> Array:
        means = self._phi_draws(brightness.ravel(), z.ravel()).reshape(-1, *z.shape) @ shares
        bounds = central(means, level)
        if not self.catalog.has_cosmic_variance:
            return bounds
        scatter = np.linalg.norm(field_loadings(self.catalog, brightness[:, 0]), axis=0)
        return widened_by(np.median(means, axis=0), bounds, scatter, level)

    def _settings(self) -> dict[str, Any]:
        return {"components": self.components, "posterior_predictive_pvalue": self.posterior_predictive.pvalue}

    def _notes(self) -> list[str]:
        lower, upper = self.total_number.interval()
        pvalue = self.posterior_predictive.pvalue
        return [
            *super()._notes(),
            f"{self.components} components; {self.convergence}",
            f"objects of any luminosity in the survey's volume: {self.total_number.value:.3g}, from {lower:.3g} to "
            f"{upper:.3g} at 68.27%",
            f"posterior predictive p = {pvalue:.2g}{': the mixture misses some structure' if pvalue < MISFIT else ''}",
        ]


@dataclass(frozen=True)
class _Chain:
    mixture: Mixture
    start: Array
    probes: Array

    def __call__(self, walker: Walker | None, steps: int, rng: np.random.Generator) -> tuple[Walker, Array]:
        walker, draws = self.mixture.advance(self.start, walker, steps, rng)
        normalised = self.mixture.normalised(draws)
        return walker, np.hstack((np.log(intensity(normalised, *self.probes)), normalised.reshape(steps, -1)))


def _groups(values: Array, weights: Array, count: int) -> Array:
    """Which of about ``count`` groups of equal weight each value is in."""
    return np.searchsorted(
        np.quantile(values, np.arange(1, count) / count, weights=weights, method="inverted_cdf"), values
    )


def _predictive_check(expected: Array, count: Array, x: Array, y: Array, rng: np.random.Generator) -> HypothesisTest:
    """A chi-square on patches of the plane, for the real counts and for counts drawn from each posterior draw."""
    side = int(np.clip(np.sqrt(count.sum() / 15), 2, 8))
    patch = _groups(y, count, side)
    for strip in np.unique(patch[count > 0]):
        inside = patch == strip
        patch[inside] += side * (1 + _groups(x[inside], count[inside], side))
    members = np.unique(patch)[:, None] == patch
    expected = np.maximum(expected @ members.T, 1e-9)
    real, drawn = (
        np.sum((each - expected) ** 2 / expected, axis=1) for each in (members @ count, rng.poisson(expected))
    )
    return HypothesisTest("Posterior predictive check", float(real.mean()), float(np.mean(drawn >= real)))


def _candidates(
    build: Callable[[int, float], Mixture], components: int | None, rng: np.random.Generator
) -> list[tuple[Mixture, Array]]:
    """Mixtures with their modes: any that has spare components, then the one that the evidence chooses."""

    @cache
    def mode(size: int, variety: float) -> tuple[float, Array]:
        return build(size, variety).mode(rng, STARTS)

    # Components that evolve together carry the faint end to where it is unseen. But evolution is not linear in
    # log z, so the more of it there is, the more they must differ.
    size = components or FEWEST_COMPONENTS
    together = min(LEAST_VARIETY + build(size, LEAST_VARIETY).evolution(mode(size, LEAST_VARIETY)[1]), 1.0)
    variety = max(together, 1.0, key=lambda each: mode(size, each)[0])
    for larger in range(size + 1, (components or MAX_COMPONENTS) + 1):
        if larger <= size + 2 and mode(larger, variety)[0] > mode(size, variety)[0] + CLEAR_GAIN * (larger - size):
            size = larger
    sizes = [size] if components or size >= AMPLE_COMPONENTS else [AMPLE_COMPONENTS, size]
    return [(build(each, variety), mode(each, variety)[1]) for each in sizes]


def _probes(x: Array, y: Array, count: Array) -> Array:
    """Faint, middling and bright points in each third of the objects' redshifts, at which to judge convergence."""
    strip, points = _groups(y, count, 3), []
    for inside in (strip == each for each in np.unique(strip[count > 0])):
        heights = np.quantile(x[inside], [0.15, 0.6, 0.97], weights=count[inside], method="inverted_cdf")
        points += [(height, np.average(y[inside], weights=count[inside])) for height in heights]
    return np.transpose(points)


def _require_agreement(result: KellyLuminosityFunction) -> None:
    """Components follow sheets of galaxies, and then carry phi wrongly to where it is unseen. C-minus does not."""
    catalog = result.catalog
    scale = catalog.scale
    step = CHECK_BIN_DEX * scale.per_dex
    faintest, brightest = catalog.extremes
    edges = np.arange(faintest, brightest + step, step)
    try:
        binned = cminus(catalog, scale.quantity(edges))
    except IdentifiabilityError:
        return  # no evolution of luminosity alone describes these objects, so there is nothing to hold it against
    columns = binned._columns(ONE_SIGMA)
    phi, error = columns["phi"][0], columns["phi_error"][0]
    is_checked = (binned._count[0] >= FEWEST_TO_CHECK) & (binned._bins.slices[0].coverage < 0.5) & (phi > 0)
    if not is_checked.any() or abs(binned.slice_z[0]) > CLEAR_OFFSET:
        return
    centres = (edges[1:] + edges[:-1])[is_checked] / 2
    own, lower, upper, _ = result._slice(centres, catalog.space.near, catalog.space.far, ONE_SIGMA)
    offset = np.log(own / phi[is_checked])
    own_error = np.log(np.where(offset < 0, upper / own, own / lower))
    sigmas = np.abs(offset) / np.hypot(own_error, error[is_checked] / phi[is_checked])
    # A mixture that is known to misfit does not get the benefit of its errors.
    needed = CLEAR_OFFSET / 2 if result.posterior_predictive.pvalue < MISFIT else CLEAR_OFFSET
    is_wrong = (np.abs(offset) > LARGEST_OFFSET_DEX * np.log(10)) & (sigmas > needed)
    if is_wrong.any():
        worst = int(np.argmax(sigmas * is_wrong))
        raise IdentifiabilityError(
            f"The mixture gives {np.exp(offset[worst]):.2g} times the density that cminus finds at "
            f"{scale.text(centres[worst])}. It has followed structure in redshift, such as clustering, and cannot be "
            "trusted where the survey sees little. Use cminus, fit or schafer."
        )


def kelly(
    catalog: Catalog,
    *,
    components: int | None = None,
    chains: int = 4,
    max_iterations: int = 5000,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> KellyLuminosityFunction:
    """Estimate phi(L, z) as a Bayesian mixture of normals in log L and log z (Kelly, Fan and Vestergaard 2008).

    The log-likelihood is ``sum log p(L_i, z_i) - n log P(detected)``, on a grid fine enough that no component can
    collapse between its cells. Given ``P(detected)``, the total number is negative binomial. The components' shapes
    have normal priors about shared values, which are themselves weakly held near a population that does not evolve.
    The evidence decides how far the components may differ in their evolution. Hamiltonian chains start from the best
    of several modes, and run until log phi has an R-hat of at most 1.05 and 200 effective draws.

    Parameters
    ----------
    catalog : Catalog
    components : int, optional
        By default five, or more where the evidence clearly asks for them. If the chains do not soon agree on five, the
        number that the evidence asks for, down to three.
    chains, max_iterations, rng, executor, progress
        As for `truncsurv.errors_in_variables`.

    Returns
    -------
    KellyLuminosityFunction

    Raises
    ------
    IdentifiabilityError
        If it disagrees with `cminus` in the bins that the survey sees little of, as it does on clustered objects.

    Examples
    --------
    >>> quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    >>> round(float(np.log10(ts.lf.kelly(quasars, components=3).phi(-26, 1.5).value)), 1)
    -6.4
    """
    if components is not None and not (isinstance(components, (int, np.integer)) and 1 <= components <= MAX_COMPONENTS):
        raise InputError(f"components must be from 1 to {MAX_COMPONENTS}, not {components!r}.")
    cells, space, random = Cells.of(require_catalog(catalog), *GRID), catalog.space, generator(rng)
    frame, effect = Frame.of(cells, np.log), cells.design_effect
    (x, y), count = frame(cells.brightness, cells.z), cells.number / effect
    volume = cells.z * space.volume_gradient(cells.z)
    exposure, growth = cells.exposure / volume, np.polyfit(y, np.log(volume), 1, w=np.sqrt(count))[0]
    probes = _probes(x, y, count)
    names = [f"log phi {index + 1}" for index in range(probes.shape[1])]
    candidates = _candidates(partial(Mixture, x, y, exposure, count, growth), components, random)
    for mixture, start in candidates:
        # Spare components can each settle on a different feature of a real catalog, and then chains never agree.
        has_spares = mixture is not candidates[-1][0]
        sampler = Sampler(_Chain(mixture, start, probes), names, 200, 1.05, 200, SPARE_DRAWS if has_spares else None)
        try:
            draws, convergence, _ = sampler.run(chains, max_iterations, random, executor, progress)
            break
        except ConvergenceError:
            if not has_spares:
                raise
    draws = draws[..., len(names) :].reshape(-1, mixture.components, 6)
    draws = draws[:: -(-len(draws) // DRAWS_KEPT)]
    # A prior flat in the logarithm of the total makes the expected number detected a gamma variate.
    draws[..., 0] += np.log(effect * random.standard_gamma(count.sum(), len(draws)))[:, None]
    with np.errstate(divide="ignore"):
        everything = np.prod(frame.scale) * sum(
            field.area * integral_between(draws, *frame(np.zeros(2), np.array([field.space.near, field.space.far]))[1])
            for field in catalog.fields
        )
    expected = intensity(draws, x, y) * exposure
    unseen = np.maximum(everything - expected.sum(axis=1), 0)
    totals = cells.number.sum() + np.where(unseen < 1e15, random.poisson(np.minimum(unseen, 1e15)), unseen)
    references = ("Kelly, Fan & Vestergaard 2008, ApJ 682, 874",)
    result = KellyLuminosityFunction(
        method="Kelly",
        catalog=catalog,
        references=references,
        components=mixture.components,
        total_number=Estimate(
            "Total number", float(np.median(totals)), None, partial(_central, totals), references=references
        ),
        total_number_draws=totals,
        convergence=convergence,
        posterior_predictive=_predictive_check(expected / effect, count, x, y, random),
        _frame=frame,
        _draws=draws,
    )
    _require_agreement(result)
    return result
