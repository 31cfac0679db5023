"""Intervals for densities that rest on counts."""

from typing import Any

import numpy as np
from scipy.special import gammaincinv

from ..._kernels import Array
from ...results.result import sigmas


def poisson_bounds(value: Array, variance: Array, one_object: Any, level: float) -> tuple[Array, Array]:
    """Poisson bounds for the count that would give each value's relative error.

    Up to five objects they are the exact ones that Gehrels (1986) tabulates. Those cover too often, so with more
    objects they move toward Jeffreys' bounds, which cover as stated.
    """
    sigmas(level)
    is_empty = value == 0
    tail = (1 - level) / 2
    with np.errstate(all="ignore"):
        each = np.where(is_empty, one_object, variance / value)
        count = np.where(is_empty, 0.0, value / each)
        margin = np.minimum(0.5, 2.5 / count)
        lower = np.where(is_empty, 0.0, gammaincinv(count + 0.5 - margin, tail) * each)
        return lower, gammaincinv(count + 0.5 + margin, 1 - tail) * each


def corrected_bounds(value: Array, variance: Array, count: Array, one_object: Any, level: float) -> tuple[Array, Array]:
    """For a count times an uncertain correction: the count's Poisson bounds, widened in the logarithm by the rest."""
    with np.errstate(all="ignore"):
        of_count = np.minimum(variance, value**2 / np.maximum(count, 1))
        lower, upper = poisson_bounds(value, of_count, one_object, level)
        rest = sigmas(level) * np.sqrt(variance - of_count) / value
        is_found = value > 0
        return (
            np.where(is_found, value * np.exp(-np.hypot(np.log(lower / value), rest)), lower),
            np.where(is_found, value * np.exp(np.hypot(np.log(upper / value), rest)), upper),
        )
