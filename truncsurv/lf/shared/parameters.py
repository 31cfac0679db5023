"""The free parameters of an astropy model of a luminosity function."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ..._kernels import Array
from ...errors import InputError
from ...survey.catalog import Catalog
from ...survey.model import Density

STEP = 1e-5
TINY = 1e-300
LARGEST_DENSITY = 0.05
"""A coefficient of one term of phi that starts below this is a density, and not a rate of evolution."""
SMALL, LARGE = 1e-5, 1e4
"""Starting values beyond these are scales, whatever the model does with them."""

_WORKING_COPY = threading.RLock()
"""Held while a model is set to a point, since samplers may evaluate it from several threads."""


class Parameters:
    """A model's free parameters, with the positive scales among them as logarithms."""

    def __init__(self, model: Any, catalog: Catalog) -> None:
        self.model = model.copy()
        self._scale = catalog.scale
        self._space = catalog.space
        self.names = [name for name in model.param_names if not (model.fixed[name] or model.tied[name])]
        if not self.names or len(model.parameters) != len(model.param_names):
            raise InputError("The model needs at least one free parameter, and one number for each.")
        if getattr(model, "in_magnitudes", catalog.scale.is_magnitude) != catalog.scale.is_magnitude:
            shape = type(model).__name__.removesuffix("Mag")
            if catalog.scale.is_magnitude:
                raise InputError(f"This catalog is in magnitudes. Use {shape}Mag.")
            raise InputError(f"This catalog is not in magnitudes. Use {shape}.")
        if "l_star" in model.param_names and model.l_star.unit is None:
            catalog.scale.brightness(np.array(model.l_star.value), None, "l_star")
        self._free = [model.param_names.index(name) for name in self.names]
        values = model.parameters[self._free]
        is_scale = self._are_scales(catalog) | (values > LARGE) | (values < SMALL)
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

    def _are_scales(self, catalog: Catalog) -> Array:
        """Which parameters multiply phi, or a term of it, or mean nothing below zero. Their names play no part."""
        brightness = np.repeat(np.linspace(*catalog.extremes, 5) if len(catalog) else np.zeros(5), 2)
        z = np.tile([(catalog.space.near + catalog.space.far) / 2, catalog.space.far], 5)

        def phi_with(index: int, factor: float) -> Array:
            model, values = self.model.copy(), self.model.parameters.copy()
            values[index] *= factor
            model.parameters = values
            with np.errstate(all="ignore"), suppress(InputError):  # which is how Density refuses a NaN
                return Density(model, self._scale, self._space)(brightness, z)
            return np.full(z.size, np.nan)

        found = []
        for index in self._free:
            once, twice, thrice, negative = (phi_with(index, factor) for factor in (1, 2, 3, -1e-3))
            is_term = np.allclose(thrice - twice, twice - once, rtol=1e-6, atol=0) and (twice > once).any()
            found.append(not (negative > 0).any() or (is_term and self.model.parameters[index] < LARGEST_DENSITY))
        return np.array(found)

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
            density = Density(self._set_to(point), self._scale, self._space)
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
