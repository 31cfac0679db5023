"""The unbinned likelihoods of a parametric luminosity function."""

import re
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.newton import Derivatives
from ..errors import InputError
from ..survey.catalog import Catalog
from ..survey.model import Density

STEP = 1e-5
TINY = 1e-300
DEPTH_CELLS, PANELS = 400, 12
BEYOND_BRIGHTEST_DEX = 2.0
TABLE_LUMINOSITIES, TABLE_DEPTHS = 1500, 48
_SCALES = re.compile(r"phi|amplitude|norm|l_?star|x_break", re.IGNORECASE)


_WORKING_COPY = threading.RLock()
"""Held while a model is set to a point, since samplers may evaluate it from several threads."""


class Parameters:
    """A model's free parameters, with the positive scales among them as logarithms."""

    def __init__(self, model: Any, catalog: Catalog) -> None:
        self.model, self._catalog = model.copy(), catalog
        self.names = [name for name in model.param_names if not (model.fixed[name] or model.tied[name])]
        if not self.names or len(model.parameters) != len(model.param_names):
            raise InputError("The model needs at least one free parameter, and one number for each.")
        if getattr(model, "in_magnitudes", catalog.band.is_magnitude) != catalog.band.is_magnitude:
            name = type(model).__name__.removesuffix("Mag") + "Mag" * catalog.band.is_magnitude
            raise InputError(
                f"This catalog is {'in' if catalog.band.is_magnitude else 'not in'} magnitudes. Use {name}."
            )
        if "l_star" in model.param_names and model.l_star.unit is None:
            catalog.band.luminosity.brightness(np.array(model.l_star.value), None, "l_star")
        self._free = [model.param_names.index(name) for name in self.names]
        values = model.parameters[self._free]
        is_scale = np.array([bool(_SCALES.search(name)) for name in self.names]) | (values > 1e4) | (values < 1e-5)
        self.is_log = is_scale & (values > 0)
        ends = np.array(
            [
                [-np.inf if low is None else low, np.inf if high is None else high]
                for low, high in map(model.bounds.get, self.names)
            ]
        )
        self.bounds = ends.T
        self.lower, self.upper = map(self.encode, self.bounds)
        self.start = np.clip(self.encode(values), self.lower, self.upper)

    def encode(self, values: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.where(self.is_log, np.log(np.maximum(values, 0)), values)

    def decode(self, point: Array) -> Array:
        return np.where(self.is_log, np.exp(np.clip(point, -700, 700)), point)

    def model_at(self, point: Array) -> Any:
        with _WORKING_COPY:
            return self._set_to(point).copy()

    def _set_to(self, point: Array) -> Any:
        """The working copy of the model, set to a point."""
        values = self.model.parameters.copy()
        values[self._free] = self.decode(point)
        self.model.parameters = values
        for name, tie in self.model.tied.items():
            if tie:
                getattr(self.model, name).value = tie(self.model)
        return self.model

    def phi(self, point: Array, brightness: Array, z: Array, error: Any = None) -> Array:
        """The model; with ``error``, as it appears after normal scatter in brightness."""
        with _WORKING_COPY:
            density = Density(self._set_to(point), self._catalog.band, self._catalog.space)
            if error is None:
                return np.maximum(density(brightness, z), TINY)
            nodes, weights = np.polynomial.hermite_e.hermegauss(15)
            blurred = sum(
                weight * density(brightness + node * error, z) for node, weight in zip(nodes, weights, strict=True)
            )
        return np.maximum(blurred / weights.sum(), TINY)


def with_gradient(function: Callable[[Array], Array], point: Array) -> tuple[Array, Array]:
    """A function of the parameters, and its central differences, a row for each."""
    return function(point), np.array(
        [function(point + step) - function(point - step) for step in STEP * np.eye(point.size)]
    ) / (2 * STEP)


class Likelihood:
    """Poisson over the visible region, or conditional on each object's redshift. ``error`` is in mag or dex."""

    def __init__(self, catalog: Catalog, parameters: Parameters, error: Array | None, stride: int = 1) -> None:
        self.catalog, self.parameters, self._all_errors = catalog, parameters, error
        self.objects, self.stride = catalog.objects.take(slice(None, None, stride)), stride
        self.error = None if error is None else error[::stride]
        self._top = catalog.objects.brightness.max() + BEYOND_BRIGHTEST_DEX * catalog.band.per_dex

    def _typical_error(self, brightness: Array, z: Array) -> Any:
        """The error that an object of this flux would have: the median of those that are about as bright."""
        if self._all_errors is None or not np.ptp(self._all_errors):
            return None if self._all_errors is None else self._all_errors[0]
        dimming, objects = self.catalog.fields[0].dimming, self.catalog.objects
        flux = objects.brightness - dimming(objects.z)
        groups = np.array_split(np.argsort(flux), int(np.clip(flux.size // 20, 1, 40)))
        fluxes, errors = ([np.median(each[rows]) for rows in groups] for each in (flux, self._all_errors))
        return np.interp(brightness - dimming(z), fluxes, errors)

    @cached_property
    def nodes(self) -> tuple[Array, Array, Array, Any]:
        """Quadrature over the visible region, a row for each thin shell: brightness, z, weight and typical error."""
        points, weights = np.polynomial.legendre.leggauss(4)
        edges = np.linspace(0, 1, PANELS + 1) ** 1.5
        fraction = (edges[:-1, None] + np.diff(edges)[:, None] * (points + 1) / 2).ravel()
        share, parts = (np.diff(edges)[:, None] * weights / 2).ravel(), []
        shells = self.catalog.shells(self.catalog.space.near, self.catalog.space.far)
        for shell in shells:
            (z, volume), field = shell.cells(int(DEPTH_CELLS / len(shells) ** 0.5)), shell.field
            low, high = (np.minimum(end, self._top)[:, None] for end in field.window(z))
            brightness, z = np.broadcast_arrays(low + (high - low) * fraction, z[:, None])
            weight = volume[:, None] * (high - low) * share
            if field.completeness is not None:
                weight *= field.completeness(brightness - field.dimming(z[:, 0])[:, None], z)
            parts.append(np.array([brightness, z, weight])[:, weight.any(axis=1)])
        brightness, z, weight = np.concatenate(parts, axis=1)
        return brightness, z, weight, self._typical_error(brightness, z)

    def log_phi(self, point: Array) -> Array:
        return np.log(self.parameters.phi(point, self.objects.brightness, self.objects.z, self.error))

    def log_phi_at_nodes(self, point: Array) -> Array:
        brightness, z, _, error = self.nodes
        return np.log(self.parameters.phi(point, brightness, z, error)).ravel()

    def expected(self, point: Array) -> Array:
        """The number that the model puts in each thin shell."""
        return (np.exp(self.log_phi_at_nodes(point)).reshape(self.nodes[2].shape) * self.nodes[2]).sum(axis=1)

    def poisson_value(self, point: Array) -> float:
        return float(self.stride * self.objects.weight @ self.log_phi(point) - self.expected(point).sum())

    def poisson_parts(
        self, point: Array, emphasis: Callable[[Array], Array] | None = None
    ) -> tuple[Derivatives, Array]:
        """The likelihood with its expected information, and each object's score. ``emphasis`` weights redshifts."""
        weights, exposure = self.stride * self.objects.weight, self.nodes[2].ravel()
        if emphasis is not None:
            weights, exposure = weights * emphasis(self.objects.z), exposure * emphasis(self.nodes[1].ravel())
        (at_objects, scores), (at_nodes, slopes) = (
            with_gradient(each, point) for each in (self.log_phi, self.log_phi_at_nodes)
        )
        expected, scores = exposure * np.exp(at_nodes), scores * weights
        derivatives = (
            weights @ at_objects - expected.sum(),
            scores.sum(axis=1) - slopes @ expected,
            -(slopes * expected) @ slopes.T,
        )
        return derivatives, scores

    @cached_property
    def _table(self) -> tuple[Array, Array, Any]:
        objects, parameters = self.objects, self.parameters
        brightness = np.linspace(
            max(objects.low.min(), objects.brightness.min() - 3 * self.catalog.band.per_dex),
            self._top,
            TABLE_LUMINOSITIES,
        )
        ends = np.array([objects.z.min(), objects.z.max()])
        near, far = (parameters.phi(parameters.start + 0.01, brightness, np.full(brightness.size, end)) for end in ends)
        is_still = np.array_equal(near, far) and (self.error is None or not np.ptp(self.error))
        z = (
            ends[:1]
            if is_still or not np.ptp(ends)
            else np.expm1(np.linspace(np.log1p(ends[0]), np.log1p(ends[1]), TABLE_DEPTHS))
        )
        brightness, z = np.broadcast_arrays(brightness, z[:, None])
        return brightness, z, self._typical_error(brightness, z)

    def brighter_than(self, point: Array, *ends: Array) -> list[Array]:
        """The density of objects brighter than each end, at each object's own redshift."""
        brightness, z, error = self._table
        phi, step = self.parameters.phi(point, brightness, z, error), brightness[0, 1] - brightness[0, 0]
        tail = np.log((np.cumsum(phi[:, ::-1], axis=1)[:, ::-1] - phi / 2) * step)
        depth = (
            np.interp(np.log1p(self.objects.z), np.log1p(z[:, 0]), np.arange(len(z)))
            if len(z) > 1
            else np.zeros(self.objects.z.size)
        )
        from scipy.ndimage import map_coordinates

        positions = (np.clip((end - brightness[0, 0]) / step, 0, TABLE_LUMINOSITIES - 1) for end in ends)
        return [np.exp(map_coordinates(tail, [depth, position], order=1, mode="nearest")) for position in positions]

    def visible(self, point: Array) -> Array:
        return np.maximum(np.subtract(*self.brighter_than(point, self.objects.low, self.objects.high)), TINY)

    def log_conditional(self, point: Array) -> Array:
        # An object whose window has no width says nothing of the shape.
        return (self.log_phi(point) - np.log(self.visible(point))) * (self.objects.high > self.objects.low)

    def conditional_value(self, point: Array) -> float:
        return float(self.stride * self.objects.full_weight @ self.log_conditional(point))

    def conditional_parts(self, point: Array) -> tuple[Derivatives, Array]:
        weights, (values, scores) = self.stride * self.objects.full_weight, with_gradient(self.log_conditional, point)
        return (weights @ values, scores @ weights, -(scores * weights) @ scores.T), scores * weights
