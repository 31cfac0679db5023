"""Draws from a likelihood times priors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.chains import effective_size, r_hat
from ..errors import ConvergenceError, InputError, require_choice
from ..results.replicates import generator
from ..results.result import ReadOnly
from ..results.sampling import Convergence
from .likelihood import Likelihood, rough_errors

WALKERS_EACH, FEWEST_WALKERS = 4, 16
ROUND = 400
MAX_R_HAT, MIN_EFFECTIVE = 1.02, 1000
"""The walkers are many and short, so R-hat is allowed a little more than the usual 1.01."""


def draw(
    likelihood: Likelihood, point: Array, covariance: Array, priors: Mapping[str, Any], max_iterations: int, rng: Any
) -> tuple[Array, Convergence]:
    """Coordinates of shape (walkers, draws, parameters), by differential evolution (ter Braak 2006)."""
    import emcee

    if likelihood.weights is not None:
        raise InputError("A weighted likelihood is not a probability, so it has no posterior. Use the fit's errors.")
    names = [each.name for each in likelihood.parameters]
    for name, prior in priors.items():
        require_choice("priors", name, names)
        if not hasattr(prior, "logpdf") or not hasattr(prior, "dist"):
            raise InputError(f"The prior of {name!r} must be a frozen distribution, such as scipy.stats.norm(0, 1).")
    chosen = [(names.index(name), likelihood.parameters[names.index(name)], prior) for name, prior in priors.items()]

    def log_posterior(points: Array) -> Array:
        low, high = likelihood.domain
        is_allowed = ((points >= low) & (points <= high)).all(axis=1)
        total = np.where(is_allowed, 0, -np.inf)
        for index, parameter, prior in chosen:
            total += prior.logpdf(parameter.value(points[:, index])) + parameter.is_log * points[:, index]
        return np.array(
            [each + likelihood(at) if each > -np.inf else each for each, at in zip(total, points, strict=True)]
        )

    random, walkers = generator(rng), max(WALKERS_EACH * len(names), FEWEST_WALKERS)
    errors = rough_errors(covariance)
    starts = point + errors * random.standard_normal((20 * walkers, len(names)))
    for index, parameter, prior in chosen:  # half start from the priors, which may exclude the maximum
        starts[::2, index] = list(map(parameter.coordinate, prior.rvs(10 * walkers, random_state=random)))
    heights = log_posterior(starts)
    if np.isfinite(heights).sum() < walkers:
        raise InputError("The priors allow next to nothing that the data do. Check their units.")
    sampler = emcee.EnsembleSampler(walkers, len(names), log_posterior, moves=emcee.moves.DEMove(), vectorize=True)
    seed = np.random.RandomState(random.integers(2**32)).get_state()
    state = emcee.State(starts[np.argsort(-heights)[:walkers]], random_state=seed)
    while True:
        state = sampler.run_mcmc(state, ROUND, skip_initial_state_check=True)
        draws = sampler.get_chain(discard=sampler.iteration // 4).swapaxes(0, 1)
        ratios, sizes = (
            ReadOnly({name: measure(draws[..., index]) for index, name in enumerate(names)})
            for measure in (r_hat, effective_size)
        )
        convergence = Convergence(ratios, sizes, walkers, draws.shape[1])
        if max(ratios.values()) <= MAX_R_HAT and min(sizes.values()) >= MIN_EFFECTIVE:
            return draws, convergence
        if sampler.iteration >= max_iterations:
            raise ConvergenceError(
                f"The walkers did not converge ({convergence}). Give priors, or raise max_iterations=."
            )
