"""Hamiltonian Monte Carlo with a dense metric, which is tuned during a warm-up."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import Array

type Density = Callable[[Array], tuple[float, Array]]
TARGET_ACCEPTANCE = 0.8
PATH_LENGTH, MAX_LEAPS = 3.0, 80
"""Half an orbit of a normal posterior, in units of its metric. Longer paths add more time than effective draws."""


class Walker(NamedTuple):
    point: Array
    root: Array
    """A square root of the posterior's covariance."""
    step: float


def walk(
    density: Density, walker: Walker, count: int, rng: np.random.Generator, *, tune: bool = False
) -> tuple[Walker, Array]:
    """Take ``count`` draws. With ``tune``, the step is steered toward the target acceptance as it goes."""
    (point, root, step), draws = walker, np.empty((count, walker.point.size))
    value, gradient = density(point)
    gradient = gradient @ root
    for draw in range(count):
        # Steps of many sizes let the chain in and out of the narrow parts of a funnel.
        size, momentum = step * 10 ** rng.uniform(-0.6, 0.1), rng.standard_normal(point.size)
        energy, trial, trial_value, pull = momentum @ momentum / 2 - value, point, value, gradient
        for _ in range(int(min(PATH_LENGTH / size, MAX_LEAPS) * rng.uniform(0.5, 1.5)) + 1):
            momentum += size / 2 * pull
            trial = trial + size * (root @ momentum)
            trial_value, pull = density(trial)
            pull = pull @ root
            momentum += size / 2 * pull
            if not trial_value > -energy - 1000:
                break
        gain = energy + trial_value - momentum @ momentum / 2
        acceptance = float(np.exp(np.minimum(gain, 0.0))) if np.isfinite(gain) else 0.0
        if rng.random() < acceptance:
            point, value, gradient = trial, trial_value, pull
        if tune:
            step *= np.exp((acceptance - TARGET_ACCEPTANCE) * 2 / (draw + 4) ** 0.7)
        draws[draw] = point
    return Walker(point, root, step), draws
