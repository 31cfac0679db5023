"""Run Markov chains in rounds until they agree."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._kernels import Array
from .._kernels.chains import effective_size, r_hat
from ..errors import ConvergenceError, InputError
from ..results.result import ReadOnly
from .replicates import Replicates
from .workers import Shipment

type Advance = Callable[[Any, int, np.random.Generator], tuple[Any, Array]]
"""From a chain's state (None at first, which asks for a warm-up) and a number of steps, to its new state and draws.
An ensemble gives the draws of all its walkers, which then count as chains."""

MAX_CHAINS = 64


@dataclass(frozen=True)
class Convergence:
    """For each quantity, the split R-hat of its chains and its effective number of draws."""

    r_hat: Mapping[str, float]
    effective_size: Mapping[str, float]
    chains: int
    draws: int

    def __str__(self) -> str:
        worst = (
            f"R-hat at most {max(self.r_hat.values()):.3f}, at least {min(self.effective_size.values()):.0f} "
            "effective draws"
        )
        return f"{self.chains} chains of {self.draws} draws: {worst}"


class Chains(NamedTuple):
    draws: Array
    """Of shape (chains, draws, columns)."""
    convergence: Convergence
    states: Sequence[Any]


@dataclass(frozen=True)
class Sampler:
    advance: Advance
    names: Sequence[str]
    """The leading columns of the draws, on which convergence is judged."""
    first_round: int
    max_r_hat: float
    min_effective: float
    most_draws: int | None = None
    """Over all the chains."""

    def run(self, chains: int, max_iterations: int, rng: Any, executor: Executor | None, progress: bool) -> Chains:
        are_numbers = isinstance(chains, (int, np.integer)) and isinstance(max_iterations, Real)
        if not (are_numbers and 2 <= chains <= MAX_CHAINS and 20 <= max_iterations <= 10**7):
            raise InputError(f"chains must be from 2 to {MAX_CHAINS}, and max_iterations from 20 to 10,000,000.")
        if self.most_draws is not None:
            max_iterations = min(max_iterations, self.most_draws // chains)
        replicates, rounds = Replicates.plan(chains, rng, progress, fewest=2), list[Array]()
        states: Sequence[Any] = [None] * chains
        shipment = None if executor is None else Shipment(self.advance, executor)
        done, steps = 0, min(self.first_round, max_iterations)
        while True:
            items = [(state, steps) for state in states]
            states, draws = zip(
                *replicates.run(self.advance, f"Chains, round {len(rounds) + 1}", shipment, items, len(rounds)),
                strict=True,
            )
            rounds.append(np.reshape(draws, (-1, *draws[0].shape[-2:])))
            joined = np.concatenate(rounds, axis=1)
            done += steps
            columns = dict(zip(self.names, np.moveaxis(joined, 2, 0), strict=False))
            sizes, ratios = (
                {name: measure(column) for name, column in columns.items()} for measure in (effective_size, r_hat)
            )
            convergence = Convergence(ReadOnly(ratios), ReadOnly(sizes), *joined.shape[:2])
            if max(ratios.values()) <= self.max_r_hat and min(sizes.values()) >= self.min_effective:
                return Chains(joined, convergence, states)
            if done >= max_iterations:
                raise ConvergenceError(
                    f"The chains did not converge ({convergence}). Raise max_iterations=, or give priors."
                )
            steps = min(max(done // 2, self.first_round), max_iterations - done)
