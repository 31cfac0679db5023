"""A luminosity function as a function of a point, and an astropy model as one."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from ..._kernels import Array
from ...errors import InputError
from ...fitting.astropy_model import FreeModel
from ...fitting.likelihood import differenced
from ...fitting.parameters import Parameter, Parameters
from ...survey.catalog import Catalog
from ...survey.model import Density

TINY = 1e-300
LARGEST_DENSITY = 0.05
"""A coefficient of one term of phi that starts below this is a density, and not a rate of evolution."""
SMALL, LARGE = 1e-5, 1e4
"""Starting values beyond these are scales, whatever the model does with them."""


class PhiModel(Protocol):
    def log_phi(self, point: Array, brightness: Array, z: Array) -> Array: ...

    def with_gradient(self, point: Array, brightness: Array, z: Array) -> tuple[Array, Array]:
        """The logarithm of phi, and its derivatives in a row for each coordinate."""
        ...


def are_scales(phi: Callable[[Array], Array], values: Array) -> Array:
    """Which parameters multiply phi, or a term of it, or mean nothing below zero. Their names play no part."""
    found = []
    for is_changed, value in zip(np.eye(values.size, dtype=bool), values, strict=True):
        with np.errstate(all="ignore"):
            once, twice, thrice, negative = (
                phi(np.where(is_changed, factor * values, values)) for factor in (1, 2, 3, -1e-3)
            )
            is_known = np.isfinite(once)
            rises = (twice - once)[is_known]
            is_term = np.allclose((thrice - twice)[is_known], rises, rtol=1e-6, atol=0) and (rises > 0).any()
        found.append(not (negative > 0).any() or (is_term and value < LARGEST_DENSITY))
    return (np.array(found) | (values > LARGE) | (values < SMALL)) & (values > 0)


class AstropyPhi:
    """The point is the model's free parameters, with the positive scales among them as logarithms."""

    def __init__(self, model: Any, catalog: Catalog) -> None:
        self.free = FreeModel(model)
        self._scale = catalog.scale
        self._space = catalog.space
        if getattr(model, "in_magnitudes", catalog.scale.is_magnitude) != catalog.scale.is_magnitude:
            shape = type(model).__name__.removesuffix("Mag")
            if catalog.scale.is_magnitude:
                raise InputError(f"This catalog is in magnitudes. Use {shape}Mag.")
            raise InputError(f"This catalog is not in magnitudes. Use {shape}.")
        if hasattr(model, "in_magnitudes") and "l_star" in model.param_names and model.l_star.unit is None:
            catalog.scale.brightness(np.array(model.l_star.value), None, "l_star")
        brightness = np.repeat(np.linspace(*catalog.extremes, 5) if len(catalog) else np.zeros(5), 2)
        z = np.tile([(catalog.space.near + catalog.space.far) / 2, catalog.space.far], 5)

        def probed(values: Array) -> Array:
            with suppress(InputError):  # which is how Density refuses a NaN
                return self._phi(values, brightness, z)
            return np.full(z.size, np.nan)

        self.is_log = are_scales(probed, self.free.start)
        columns = zip(self.free.names, self.free.units, self.is_log.tolist(), *self.free.bounds, strict=True)
        each = [
            Parameter(name, 1.0 if is_log else 0.0, unit=unit, is_log=is_log, low=low, high=high)
            for name, unit, is_log, low, high in columns
        ]
        self.parameters = Parameters(each, Parameters(each).point(self.free.start))

    def _phi(self, values: Array, brightness: Array, z: Array) -> Array:
        with self.free.set_to(values) as model:
            return Density(model, self._scale, self._space)(brightness, z)

    def log_phi(self, point: Array, brightness: Array, z: Array) -> Array:
        return np.log(np.maximum(self._phi(self.parameters.values(point), brightness, z), TINY))

    def with_gradient(self, point: Array, brightness: Array, z: Array) -> tuple[Array, Array]:
        return self.log_phi(point, brightness, z), differenced(lambda at: self.log_phi(at, brightness, z), point)
