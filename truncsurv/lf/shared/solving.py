"""The maximum of a luminosity function's likelihood, Poisson or conditional, with its covariance."""

from typing import NamedTuple

import numpy as np

from ..._kernels import Array
from ...errors import InputError
from ...fitting.likelihood import Likelihood
from ...fitting.optimize import Peak, maximize, require_peak
from .likelihood import ConditionalLikelihood, PoissonLikelihood, ScoredLikelihood, ShapeAndCounts
from .phi_model import AstropyPhi
from .quadrature import Quadrature

PILOT_OBJECTS = 20_000
SPARSE_SHARE = 0.03
"""The share of the objects beyond which the sample is too sparse to weight every volume equally."""
LARGEST_ERROR = 100.0
"""In mag, in e-folds or in a slope: a parameter with a larger one is not determined."""


class Solution(NamedTuple):
    likelihood: Likelihood
    point: Array
    covariance: Array
    fitted: int
    """How many directions the likelihood determined."""
    influence: Array
    """Of each object on the point, a column for each."""
    is_curvature: bool
    weights_fields: bool = False


def normalised(likelihood: PoissonLikelihood, point: Array) -> Array:
    """The start, rescaled to the observed number if some combination of the parameters is a pure amplitude."""
    model = likelihood.model
    values, slopes = likelihood.objects.with_gradient(model, point)
    is_positive = values > -600
    if not (np.isfinite(slopes).all() and is_positive.mean() > 0.5):
        raise InputError("The starting model is zero or not finite at most of the objects. Start it nearer the data.")
    slopes = slopes[:, is_positive] * model.is_log[:, None]
    direction = np.linalg.lstsq(slopes.T, np.ones(slopes.shape[1]))[0]
    if np.abs(direction @ slopes - 1).max() > 1e-4:
        return point
    ratio = likelihood.objects.weight.sum() / likelihood.counts.mean_numbers(model, point).sum()
    return np.clip(point + direction * np.log(ratio), *model.parameters.bounds)


def _maximum(likelihood: ScoredLikelihood, start: Array, basis: Array | None = None) -> tuple[Peak, Array, Array]:
    """With the whole Hessian there, and the scores."""
    peak = maximize(likelihood, start, basis)
    require_peak(peak, likelihood.parameters.names, LARGEST_ERROR)
    (_, _, hessian), scores = likelihood.parts(peak.point)
    return peak._replace(information=-peak.basis.T @ hessian @ peak.basis), hessian, scores


def poisson_solution(likelihood: PoissonLikelihood, start: Array) -> Solution:
    counts = likelihood.counts
    peak, _, scores = _maximum(likelihood, start)
    covariance = peak.inverse()
    influence = covariance @ counts.influence(scores)
    weights_fields = counts.variances is not None
    if weights_fields:
        covariance = covariance + covariance @ counts.excess_variance(scores) @ covariance
    elif counts.is_weighted:
        covariance = influence @ influence.T
    return Solution(
        likelihood, peak.point, covariance, peak.basis.shape[1], influence, not counts.is_weighted, weights_fields
    )


def _conditional_solution(shape: ConditionalLikelihood, poisson: PoissonLikelihood, start: Array) -> Solution:
    """The shape from the conditional likelihood. What that leaves free is set by counts, each volume weighted alike."""
    scores = shape.parts(start)[1]
    eigenvalues, vectors = np.linalg.eigh((scores / shape.objects.weight) @ scores.T)
    is_flat = eigenvalues < 1e-7 * shape.objects.weight.sum()
    flat = np.where(np.abs(vectors[:, is_flat]) > 1e-3, vectors[:, is_flat], 0.0)
    shaping = np.eye(start.size)
    for direction in flat.T:
        shaping = np.delete(shaping, np.argmax(np.abs(direction @ shaping)), axis=1)
    peak, _, scores = _maximum(shape, start, shaping)
    along = peak.basis.T @ scores
    influence = peak._replace(information=(along / shape.objects.weight) @ along.T).inverse() @ scores
    point = peak.point
    likelihood: Likelihood = shape
    if flat.size:
        # Davis and Huchra's (1982) weights of least variance, averaged in groups of depth.
        order = np.argsort(shape.objects.z)
        visible = shape.visible(point)[order]
        weights = 1 / (1 + visible / np.quantile(visible, SPARSE_SHARE))
        groups = np.array_split(np.array([shape.objects.z[order], weights]), min(20, order.size), axis=1)
        z, weights = np.transpose([group.mean(axis=1) for group in groups])
        counts = poisson.counts.weighted(lambda depth: np.interp(depth, z, weights))
        density, hessian, scores = _maximum(PoissonLikelihood(shape.model, counts), normalised(poisson, point), flat)
        point = density.point
        influence += density.inverse() @ (scores + hessian @ influence)
        likelihood = ShapeAndCounts(shape, counts, density.basis, point)
    is_curvature = not poisson.counts.is_weighted
    return Solution(likelihood, point, influence @ influence.T, peak.basis.shape[1], influence, is_curvature)


def solved(quadrature: Quadrature, model: AstropyPhi, conditional: bool, start: Array | None = None) -> Solution:
    """A share of a large catalog finds the way, and all of it finishes."""
    for stride in sorted({max(len(quadrature.catalog) // PILOT_OBJECTS, 1), 1}, reverse=True):
        poisson = PoissonLikelihood(model, quadrature.counts(stride, weights_fields=not conditional))
        start = normalised(poisson, model.parameters.start) if start is None else start
        if conditional:
            shape = ConditionalLikelihood(model, poisson.objects, quadrature.depths, quadrature.at_depths)
            solution = _conditional_solution(shape, poisson, start)
        else:
            solution = poisson_solution(poisson, start)
        start = solution.point
    return solution
