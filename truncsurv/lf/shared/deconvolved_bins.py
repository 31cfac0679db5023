"""Binned phi from uncertain measurements: in each slice, a free function of the value times one of depth."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._kernels import Array
from ..._kernels.hats import bending_penalty, difference_penalty, hats, sparing_cutoff
from ..._kernels.newton import Derivatives, Maximum, inverse, maximize
from ..._kernels.sheared_splines import Basis
from ..._kernels.smoothing import penalised, roots_of, strengthening
from ...errors import ConvergenceError, InputError
from ...sample.maps import LN_10
from ...survey.catalog import Catalog
from .binning import Bins
from .counts import PoissonCounts
from .own_volumes import counts_in_slices
from .quadrature import Quadrature

FINEST_DEX, COARSEST_DEX = 0.1, 0.25
"""The knots are as close as the bins, within these."""
MOST_SLICES = 12
DEPTH_KNOTS = 20
DENSITY_STEP = 0.3
"""The prior spread of the change in ln(density) from one knot in depth to the next, as in large-scale structure."""
POINTS_IN_A_BIN, DEPTHS_IN_A_SLICE = 8, 200
ROUGHNESS_ROUNDS, ROUGHNESS_RANGE = 6, (0.05, 30.0)
"""By then the errors have settled. The range is of a prior's variance, over the one that the fit itself uses."""


@dataclass(frozen=True)
class _Separable:
    """The point is the density's knots, and then each slice's coefficients of the value."""

    shape: Basis
    z_edges: Array
    depth_knots: Array
    """With none, the density is the same throughout a slice."""

    def basis(self, brightness: Array, z: Array) -> Array:
        shape = self.shape(brightness)
        is_in = np.searchsorted(self.z_edges[1:-1], z) == np.arange(self.z_edges.size - 1)[:, None]
        by_slice = (is_in[:, None, :] * shape).reshape(-1, z.size)
        return np.vstack((hats(self.depth_knots, z).T, by_slice)) if self.depth_knots.size else by_slice

    def with_gradient(self, point: Array, brightness: Array, z: Array) -> tuple[Array, Array]:
        basis = self.basis(brightness, z)
        return point @ basis, basis

    def log_phi(self, point: Array, brightness: Array, z: Array) -> Array:
        return self.with_gradient(point, brightness, z)[0]


class Deconvolved(NamedTuple):
    phi: Array
    """A row for each slice."""
    covariance: Array


def _model(catalog: Catalog, bins: Bins, z_edges: Array) -> tuple[_Separable, Array]:
    """With its penalties. Removing a blur amplifies noise without limit, so the curvature must change slowly."""
    from scipy.linalg import block_diag

    per_dex = catalog.scale.per_dex
    step = np.clip(np.median(bins.widths) / per_dex, FINEST_DEX, COARSEST_DEX)
    low, high = np.quantile(catalog.objects.value, [0.001, 1.0])
    size = int(np.ceil((high - low) / (step * per_dex))) + 4
    knots = np.zeros(0)
    bending = sparing_cutoff(bending_penalty(size, LN_10 * step), LN_10 * step)
    blocks = [bending + 1e-3 * difference_penalty(size, 2) + 1e-6 * np.eye(size)]
    blocks *= z_edges.size - 1
    on_density = np.zeros((0, 0))
    if catalog.has_common_selection:
        # Half follow the objects, and half the depth.
        inner = np.quantile(catalog.objects.z, np.linspace(0, 1, DEPTH_KNOTS))
        knots = (inner + np.linspace(z_edges[0], z_edges[-1], DEPTH_KNOTS)) / 2
        # The ones hold the mean at zero, since the slices' own functions carry it.
        on_density = difference_penalty(DEPTH_KNOTS, 1) / DENSITY_STEP**2 + 1.0
    shape = Basis(low, low + (size - 3) * step * per_dex, size)
    on_value = block_diag(*blocks)
    penalties = np.array([block_diag(on_density, 0 * on_value), block_diag(0 * on_density, on_value)])
    return _Separable(shape, z_edges, knots), penalties[penalties.any(axis=(1, 2))]


def _start(model: _Separable, counts: PoissonCounts, penalty: Array) -> Array:
    """The fit that takes the listed values as exact."""
    objects, nodes = counts.objects, counts.nodes
    stride = objects.z.size // 20_000 + 1
    found = model.basis(objects.brightness[::stride], objects.z[::stride]) @ (stride * objects.weight[::stride])
    basis = model.basis(nodes.brightness, nodes.z)

    def listed(point: Array) -> Derivatives:
        expected = nodes.weight * np.exp(point @ basis)
        return found @ point - expected.sum(), found - basis @ expected, -(basis * expected) @ basis.T

    start = np.full(len(penalty), np.log(objects.weight.sum() / nodes.weight.sum()))
    start[: model.depth_knots.size] = 0.0
    return maximize(partial(penalised, listed, penalty), start, 1.0, 1.0, 25).point


def _roughness(best: Maximum, penalties: Array) -> Array:
    """Each prior's variance as the marginal likelihood has it, over the one that is used."""
    of_data = best.information - penalties.sum(axis=0)
    roots = roots_of(penalties)
    roughness = np.ones(len(penalties))
    for _ in range(ROUGHNESS_ROUNDS):
        prior = np.tensordot(1 / roughness, penalties, 1)
        point = inverse(of_data + prior) @ best.information @ best.point
        factor, _ = strengthening(roots / np.sqrt(roughness)[:, None, None], prior, of_data, point)
        roughness = np.clip(roughness / factor, *ROUGHNESS_RANGE)
    return roughness


def deconvolved(catalog: Catalog, bins: Bins) -> Deconvolved:
    space = catalog.space
    if len(bins.slices) > MOST_SLICES:
        raise InputError(f"With uncertain measurements there can be {MOST_SLICES} slices. For more, use schafer.")
    z_edges = np.unique(np.append(bins.z_edges, [space.near, space.far]).clip(space.near, space.far))
    counts: PoissonCounts
    if catalog.has_common_selection:
        counts = Quadrature(catalog).counts(weights_fields=False)
    else:
        counts = counts_in_slices(catalog, z_edges)
    model, penalties = _model(catalog, bins, z_edges)
    penalty = penalties.sum(axis=0)
    with np.errstate(all="ignore"):
        likelihood = partial(penalised, lambda point: counts.parts(model, point)[0], penalty)
        best = maximize(likelihood, _start(model, counts, penalty), 1.0, 1e-3, 200)
        if not best.converged:
            raise ConvergenceError("The steps did not converge. Use fewer slices, or fit.")
        variance = best.information - penalty
        if counts.is_weighted:
            # The excess is a difference of two sums, and can overshoot where a few objects make up both.
            sizes, directions = np.linalg.eigh(variance + counts.excess_variance(counts.parts(model, best.point)[1]))
            variance = directions * sizes.clip(0) @ directions.T
        # To the scatter of the counts is added the bias of smoothing a function as rough as this one seems.
        variance += np.tensordot(_roughness(best, penalties), penalties, 1)
        response = inverse(best.information)
        covariance = response @ variance @ response

    fractions = (np.arange(POINTS_IN_A_BIN) + 0.5) / POINTS_IN_A_BIN
    values = (bins.edges[:-1, None] + bins.widths[:, None] * fractions).ravel()
    phi = np.full((len(bins.slices), bins.widths.size), np.nan)
    gradient = np.zeros((*phi.shape, best.point.size))
    for row, part in enumerate(bins.slices):
        near, far = np.clip([part.near, part.far], space.near, space.far)
        edges = np.linspace(near, far, DEPTHS_IN_A_SLICE + 1)
        if edges[0] == edges[-1]:
            continue
        # The mean of a product of two functions is the product of their means.
        z = (edges[1:] + edges[:-1]) / 2
        across = model.basis(values, np.full(values.size, z[0]))
        along = model.basis(np.full(z.size, values[0]), z) - across[:, :1]
        weights = np.diff(space.volume(edges)) * np.exp(best.point @ along)
        density = weights.sum() / np.ptp(space.volume(edges))
        at_values = np.exp(np.minimum(best.point @ across, 300)).reshape(-1, POINTS_IN_A_BIN)
        phi[row] = density * at_values.mean(axis=1)
        in_values = density * (across.reshape(-1, *at_values.shape) * at_values).mean(axis=2).T
        gradient[row] = in_values + np.outer(phi[row], along @ weights / weights.sum())
    flat = gradient.reshape(phi.size, -1)
    return Deconvolved(phi, flat @ covariance @ flat.T)
