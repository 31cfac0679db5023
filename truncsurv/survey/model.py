"""A user's luminosity function, called on the package's own scale."""

import inspect
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError
from .band import Scale
from .space import Space
from .user_functions import evaluated

STEPS_PER_DEX = {"mag": 2.5, "dex": 1.0}


@dataclass(frozen=True)
class Density:
    """A model of (L) or (L, z), as objects per unit volume and per unit brightness (per mag or per dex)."""

    model: Any
    scale: Scale
    space: Space

    @property
    def takes_depth(self) -> bool:
        if hasattr(self.model, "n_inputs"):
            return self.model.n_inputs > 1
        if not callable(self.model):
            raise InputError("The model must be an astropy model or a function, of (luminosity) or (luminosity, z).")
        parameters = inspect.signature(self.model).parameters.values()
        return sum(each.default is each.empty or each.name == "z" for each in parameters) > 1

    def __call__(self, brightness: Array, z: Array) -> Array:
        brightness, z = np.broadcast_arrays(brightness, z)
        arguments = [self.scale.values(brightness), z] if self.takes_depth else [self.scale.values(brightness)]
        units = [u.mag, u.ABmag] if self.scale.is_magnitude else [self.scale.axis.unit]
        with np.errstate(over="ignore", under="ignore"):
            phi, unit = evaluated(self.model, "the model", *arguments, units=units)
        return phi if unit is None else phi * self._factor(unit)

    def _factor(self, unit: Any) -> float:
        # astropy's own conversion between mag and dex has a sign, which a density must not take.
        step = next((base for base in unit.bases if base.name in STEPS_PER_DEX), None)
        per_volume = unit if step is None else unit * step
        factor = 1.0 if step is None else STEPS_PER_DEX[step.name] / self.scale.per_dex
        if per_volume == u.one:
            return factor
        if not per_volume.is_equivalent(1 / self.space.volume_unit):
            raise InputError(f"The model is in {unit}, but must be per volume, and per mag or per dex.")
        return factor * float(per_volume.to(self.space.volume_unit**-1))
