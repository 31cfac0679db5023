"""Whether a model fits a catalog whose selection all objects share."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from ..._kernels import Array
from ...results.hypothesis_test import HypothesisTest
from ...survey.selection.grid import Grid
from .phi_model import TINY, PhiModel
from .quadrature import Quadrature

OBJECTS_PER_CELL = 15
CELL_DEX = 0.02
FEWEST_EXPECTED = 8
MOST_GROUPS = 30


def chi_square_test(statistic: float, degrees: int) -> HypothesisTest:
    pvalue = float(chdtrc(degrees, statistic)) if degrees > 0 else np.nan
    return HypothesisTest(
        "Goodness of fit", float(statistic), pvalue, None, [f"chi-square on {degrees} degrees of freedom"]
    )


def _depth_ranks(quadrature: Quadrature, model: PhiModel, point: Array) -> tuple[Array, float]:
    """The share of the model's objects that is nearer than each real one, and how many the model has."""
    nodes = quadrature.over_volume
    assert nodes.row is not None
    by_row = np.bincount(nodes.row, quadrature.counts().expected(model, point), quadrature.z_edges.size - 1)
    nearer = np.append(0.0, np.cumsum(by_row))
    return np.interp(quadrature.objects.z, quadrature.z_edges, nearer / nearer[-1]), nearer[-1]


def _luminosity_ranks(quadrature: Quadrature, model: PhiModel, point: Array) -> Array:
    """The share of what the model makes visible at each object's depth that is fainter than it."""
    edges = quadrature.edges(CELL_DEX)
    fainter = np.zeros((edges.size, quadrature.depths.size))
    counts = quadrature.counts()
    for group, density in zip(quadrature.groups, counts.densities(model, point), strict=True):
        cells = group.region.profiles(quadrature.depths, edges)
        row, column = np.nonzero(cells.exposure > 0)
        exposure = cells.exposure[row, column]
        nodes = group.nodes(edges[column] + cells.first[row, column] / exposure, quadrature.depths[row], exposure, row)
        expected = density * np.exp(nodes.log_phi(model, point)) * nodes.weight
        fainter[np.searchsorted(edges, nodes.brightness), nodes.row] += expected
    shares = Grid(edges, quadrature.depths, np.cumsum(fainter, axis=0))
    objects = quadrature.objects
    return shares(objects.brightness, objects.z) / np.maximum(shares(edges[-1:], objects.z), TINY)


def _counts_statistic(group: Array, expected: Array, weight: Array) -> float:
    design_effect = weight @ weight / weight.sum()
    return float(np.sum((np.bincount(group, weight, expected.size) - expected) ** 2 / expected) / design_effect)


def counts_pvalue(quadrature: Quadrature, model: PhiModel, point: Array) -> float:
    """Of the counts against depth. Groups are smaller nearby, where structure moves the faint end most."""
    weight = quadrature.objects.weight
    ranks, total = _depth_ranks(quadrature, model, point)
    groups = int(np.clip(np.sqrt(weight.size / FEWEST_EXPECTED), 2, MOST_GROUPS))
    group = np.minimum((groups * np.sqrt(ranks)).astype(int), groups - 1)
    expected = total * np.diff(np.linspace(0, 1, groups + 1) ** 2)
    return float(chdtrc(groups - 1, _counts_statistic(group, expected, weight)))


def _against_flux(quadrature: Quadrature, model: PhiModel, point: Array, fitted: int) -> HypothesisTest:
    """In equally full bins of flux. Redshifts that are uncertain cannot be put in slices."""
    objects = quadrature.objects
    dimming = max(quadrature.catalog.fields, key=lambda field: field.space.far).dimming
    flux = objects.brightness - dimming(objects.z)
    size = int(np.clip(flux.size // (4 * OBJECTS_PER_CELL), 2, MOST_GROUPS // 2))
    edges = np.unique(np.quantile(flux, np.arange(1, size) / size))
    groups = edges.size + 1
    nodes = quadrature.between_fluxes(dimming, edges)
    at_nodes = replace(quadrature.counts(), nodes=nodes).expected(model, point)
    expected = np.bincount(np.searchsorted(edges, nodes.brightness - dimming(nodes.z)), at_nodes, groups)
    statistic = _counts_statistic(np.searchsorted(edges, flux), np.maximum(expected, TINY), objects.weight)
    # The shape rests mostly on the redshifts, so only the total is used up.
    return chi_square_test(statistic, groups - min(fitted, 1))


def goodness_of_fit(
    quadrature: Quadrature, model: PhiModel, point: Array, fitted: int, is_conditional: bool
) -> HypothesisTest:
    """A chi-square on slices of redshift, each cut into luminosities that the model makes equally likely."""
    if quadrature.catalog.has_uncertain_depths:
        return _against_flux(quadrature, model, point, fitted)
    objects = quadrature.objects
    side = int(np.clip(np.sqrt(objects.z.size / OBJECTS_PER_CELL), 2, 10))
    depth_ranks, total = _depth_ranks(quadrature, model, point)
    if is_conditional:
        depth_ranks = np.searchsorted(np.sort(objects.z), objects.z) / objects.z.size
    group = np.minimum((side * depth_ranks).astype(int), side - 1)
    place = np.clip((side * _luminosity_ranks(quadrature, model, point)).astype(int), 0, side - 1)
    weight, squares = (
        np.bincount(group * side + place, objects.weight**power, side**2).reshape(side, side) for power in (1, 2)
    )
    is_used = weight.any(axis=1)
    mean = weight[is_used].mean(axis=1, keepdims=True)
    typical = np.where(weight > 0, squares / np.maximum(weight, TINY), 1.0)[is_used]
    statistic = np.sum((weight[is_used] - mean) ** 2 / (mean * typical))
    degrees = int(is_used.sum()) * (side - 1) - fitted
    if not is_conditional:
        statistic += _counts_statistic(group, np.full(side, total / side), objects.weight)
        degrees += side
    return chi_square_test(statistic, degrees)
