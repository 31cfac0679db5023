"""A model on even nodes of true flux and depth, and what noise makes of it. All objects share these nodes."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ..._kernels import Array
from ..._kernels.hats import place
from ..._kernels.noise_law import NoiseLaw, noise_law, slice_edges
from ...survey.measurements import Measurements, lattice_depths, scatter_reach
from ...survey.objects import Observed
from ...survey.selection.selection import Selection
from .phi_model import TINY, PhiModel

STEP_DEX = 0.02
"""Interpolating over this step blurs by 0.008 dex, which moves a knee by 0.0002."""
MOST_STEPS = 400
BEYOND_OBJECTS_DEX = 1.5
"""Counts fall thirtyfold or more over this, so that next to nothing is expected so far from all that was found."""
DEEPEST_DEX = 6.0


class Lattice:
    """``true`` and ``measured`` are fluxes, as brightnesses. Values on it have the shape (fluxes, depths, columns)."""

    def __init__(self, span: tuple[float, float], reach: float, per_dex: float, depths: Array, dimming: Array) -> None:
        low, high = span
        self._per_dex = per_dex
        self._step = max(STEP_DEX * per_dex, (high - low + reach) / MOST_STEPS)
        below = int(np.ceil(reach / self._step - 1e-6))
        self.true = low + self._step * np.arange(-below, (high - low) / self._step + 2)
        self.measured = self.true[below:]
        self.depths = depths
        self.brightness = self.true[:, None] + dimming
        self.exists = np.ones(self.brightness.shape)
        """The share of each node at which there are objects that could be catalogued."""
        self.chance = self.exists
        """That share, times any chance that is a function of the true values."""
        self.laws: list[tuple[Array, NoiseLaw]] = []
        """Of each slice in redshift, with the rows of its objects."""
        self._blurs: list[tuple[slice, Array]] = []
        self._latest: tuple[Any, ...] = (None, None, None)

    def add_noise(self, flux: Array, z: Array, error: Array, weight: Array, is_in_flux: bool) -> None:
        measured, true, flux, error = (each / self._per_dex for each in (self.measured, self.true, flux, error))
        # Noise in flux belongs to the place on the sky, but an error in dex can grow with distance.
        edges = np.zeros(0) if is_in_flux else slice_edges(flux, error, z)
        edges = edges[(edges > z.min()) & (edges < z.max())]
        slices = np.searchsorted(edges, z, side="right")
        firsts = [0, *np.searchsorted(self.depths, edges), self.depths.size]
        for index, (first, last) in enumerate(pairwise(firsts)):
            rows = np.flatnonzero(slices == index)
            if rows.size:
                law = noise_law(measured, true, flux[rows], error[rows], weight[rows], is_in_flux)
                self.laws.append((rows, law))
            self._blurs.append((slice(first, last), self.laws[-1][1].blurs.sum(axis=0)))

    def bound_by(self, of_truth: Selection) -> None:
        low, high = of_truth.window(self.depths)
        below_top = np.clip((high - self.brightness) / self._step + 0.5, 0, 1)
        self.exists = np.clip((self.brightness - low) / self._step + 0.5, 0, 1) * below_top * (low < high)
        self.chance = self.exists
        if not of_truth.is_sharp:
            brightness, z = np.broadcast_arrays(np.clip(self.brightness, low, high), self.depths)
            is_inside = self.exists > 0
            self.chance = self.exists.copy()
            self.chance[is_inside] *= of_truth.probability(brightness[is_inside], z[is_inside])
            self.exists = self.exists * (self.chance > 0)

    def phi(self, model: PhiModel, point: Array, with_gradient: bool) -> Array:
        """With any derivatives as further columns. The latest is kept, since objects and nodes both ask for it."""
        key = point.tobytes(), with_gradient
        owner, latest_key, values = self._latest
        if owner is not model or latest_key != key:
            places = self.brightness.ravel(), np.broadcast_to(self.depths, self.brightness.shape).ravel()
            if with_gradient:
                log_phi, gradient = model.with_gradient(point, *places)
                values = np.column_stack((np.ones(log_phi.size), gradient.T))
                values *= np.exp(log_phi)[:, None]
            else:
                values = np.exp(model.log_phi(point, *places))
            values = values.reshape(*self.brightness.shape, -1)
            self._latest = model, key, values
        return values

    def blurred(self, values: Array) -> Array:
        if not self._blurs:
            return values
        return np.hstack([np.tensordot(blur, values[:, depths], 1) for depths, blur in self._blurs])

    def at(self, flux: Array, z: Array) -> Callable[[Array], Array]:
        """What takes values on the measured nodes to these places, in a row for each."""
        from scipy.sparse import csr_array

        row, up = place(self.measured, flux)
        column, out = place(self.depths, z)
        width = self.depths.size
        corners = (row * width + column)[:, None] + np.array([0, width > 1, width, width + (width > 1)])
        weights = np.column_stack(((1 - up) * (1 - out), (1 - up) * out, up * (1 - out), up * out))
        starts = np.arange(0, weights.size + 1, 4)
        return _Interpolation(
            csr_array((weights.ravel(), corners.ravel(), starts), (z.size, self.measured.size * width))
        )

    def over_depths(self, flux: Array, depth_weights: Array) -> Callable[[Array], Array]:
        return _OverDepths(*place(self.measured, flux), depth_weights, self.measured.size)


class _Interpolation:
    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix

    def __call__(self, values: Array) -> Array:
        return self._matrix @ values.reshape(-1, values.shape[-1])


class _OverDepths:
    """Each object's sum over depths at its own flux. Those between the same two nodes take one matrix product."""

    def __init__(self, row: Array, up: Array, depth_weights: Array, size: int) -> None:
        self._order = np.argsort(row, kind="stable")
        self._firsts = np.searchsorted(row[self._order], np.arange(size)).tolist()
        self._up = up[self._order, None]
        self._weights = depth_weights[self._order].astype(float)

    def __call__(self, values: Array) -> Array:
        sums = np.empty((self._order.size, values.shape[-1]))
        for row, (first, last) in enumerate(pairwise(self._firsts)):
            if first < last:
                fainter, brighter = self._weights[first:last] @ values[row : row + 2]
                sums[self._order[first:last]] = fainter + self._up[first:last] * (brighter - fainter)
        return sums


class Reading:
    """The density of measurements at some objects or nodes, as a model on a lattice gives it."""

    def __init__(self, lattice: Lattice, factor: Array, read: Callable[[Array], Array]) -> None:
        self.lattice = lattice
        self._factor = None if (factor == 1).all() else factor[..., None]
        self._read = read

    def _sums(self, model: PhiModel, point: Array, with_gradient: bool) -> Array:
        values = self.lattice.phi(model, point, with_gradient)
        return self._read(self.lattice.blurred(values if self._factor is None else values * self._factor))

    def log_phi(self, model: PhiModel, point: Array) -> Array:
        return np.log(np.maximum(self._sums(model, point, False)[:, 0], TINY))

    def with_gradient(self, model: PhiModel, point: Array) -> tuple[Array, Array]:
        sums = self._sums(model, point, True)
        density = np.maximum(sums[:, 0], TINY)
        return np.log(density), sums[:, 1:].T / density


def fluxes_of(part: Observed) -> Array:
    return part.objects.luminosity - part.field.dimming(part.objects.z)


def _faintest_flux(part: Observed) -> float:
    field = part.field
    z = field.nodes[1:]
    return float(np.min(field.selection.split()[0].window(z)[0] - field.dimming(z)))


def field_lattice(part: Observed, others: list[Observed], floor: float) -> Lattice:
    """That of one field. One that found nothing takes the ``others``' signal to noise at its own limit."""
    measurements = part.measurements or Measurements()
    field = part.field
    per_dex = field.per_dex
    limit = _faintest_flux(part)
    sources = [part] if part.rows.size else [each for each in others if each.measurements and each.rows.size]
    shifts = [0.0 if each is part or np.isinf(limit) else limit - _faintest_flux(each) for each in sources]
    flux = np.concatenate([fluxes_of(each) + shift for each, shift in zip(sources, shifts, strict=True)])
    span = (
        np.clip(limit, flux.min() - BEYOND_OBJECTS_DEX * per_dex, flux.min()),
        flux.max() + BEYOND_OBJECTS_DEX * per_dex,
    )

    depths = measurements.depths
    if depths is None:
        nearest = min(each.objects.z.min() for each in sources) / 3
        depths = lattice_depths(
            np.clip(nearest, field.space.near, max(field.space.far / 2, field.space.near)), field.space.far
        )
    dimming = field.dimming(depths)
    of_truth = field.selection.split()[1]
    errors = [each.measurements.error for each in sources if each.measurements and each.measurements.error is not None]
    has_noise = measurements.error is not None and len(errors) == len(sources)
    reach = 0.0
    if has_noise and not measurements.is_in_flux:
        reach = per_dex * scatter_reach(np.concatenate(errors).max() / per_dex)
    elif has_noise:
        faintest = of_truth.cut[0] - dimming.max()
        reach = span[0] - faintest if np.isfinite(faintest) else -per_dex * np.log10(floor)
    lattice = Lattice(span, np.clip(reach, 0, DEEPEST_DEX * per_dex), per_dex, depths, dimming)
    lattice.bound_by(of_truth)
    if has_noise:
        # A chance this low is that of a listed value which noise has carried far.
        weight = np.concatenate([each.objects.weight / np.maximum(each.objects.chance, 0.01) for each in sources])
        z = np.concatenate([each.objects.z for each in sources])
        lattice.add_noise(flux, z, np.concatenate(errors), weight, measurements.is_in_flux)
    return lattice
