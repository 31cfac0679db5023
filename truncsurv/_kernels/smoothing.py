"""Quadratic penalties on a likelihood, and the strengths that the marginal likelihood gives them."""

from collections.abc import Callable

import numpy as np

from . import Array
from .newton import Derivatives, inverse

ROUNDING = 1e-14
"""Beside the largest eigenvalue, one this small is a zero."""


def penalised(likelihood: Callable[[Array], Derivatives], penalty: Array, point: Array) -> Derivatives:
    value, gradient, hessian = likelihood(point)
    return value - point @ penalty @ point / 2, gradient - penalty @ point, hessian - penalty


def roots_of(penalties: Array) -> Array:
    """For each penalty S, a matrix D with ``S = D' D``, whose rows are exactly 0 for the shapes that go free."""
    sizes, shapes = np.linalg.eigh(penalties)
    sizes[sizes < ROUNDING * sizes[:, -1:]] = 0.0
    return np.sqrt(sizes)[:, :, None] * shapes.swapaxes(1, 2)


def shrinkage(roots: Array, prior: Array, of_data: Array) -> Array:
    """The prior covariance that the data remove, in the units of each penalty. The last two are informations.

    It is taken as a product between roots, because under a strong penalty the difference of two covariances is lost in
    rounding.
    """
    return (roots @ inverse(prior)) @ of_data @ (inverse(prior + of_data) @ roots.swapaxes(1, 2))


def strengthening(roots: Array, prior: Array, of_data: Array, point: Array) -> tuple[Array, Array]:
    """The factor by which to raise each penalty (Wood and Fasiolo 2017), and the degrees of freedom that it governs."""
    freedom = np.trace(shrinkage(roots, prior, of_data), axis1=1, axis2=2).clip(1e-12)
    roughness = np.sum((roots @ point) ** 2, axis=1).clip(1e-300)
    return freedom / roughness, freedom
