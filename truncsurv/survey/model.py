"""A user's luminosity function, called on the package's own scale."""

import inspect
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError
from .band import Band
from .functions import evaluated
from .space import Space


@dataclass(frozen=True)
class Density:
    """A model of (L) or (L, z), as objects per unit volume and per unit brightness (per mag or per dex)."""

    model: Any
    band: Band
    space: Space

    @property
    def evolves(self) -> bool:
        if hasattr(self.model, "n_inputs"):
            return self.model.n_inputs > 1
        if not callable(self.model):
            raise InputError("The model must be an astropy model or a function, of (luminosity) or (luminosity, z).")
        parameters = inspect.signature(self.model).parameters.values()
        return sum(each.default is each.empty or each.name == "z" for each in parameters) > 1

    def __call__(self, brightness: Array, z: Array) -> Array:
        brightness, z = np.broadcast_arrays(brightness, z)
        scale = self.band.luminosity
        units = [scale.axis.unit, *([u.ABmag] if self.band.is_magnitude else [])]
        with np.errstate(over="ignore", under="ignore"):
            phi, unit = evaluated(
                self.model, "the model", scale.values(brightness), *([z] if self.evolves else []), units=units
            )
        return phi if unit is None else phi * self._factor(unit)

    def _factor(self, unit: Any) -> float:
        # astropy's own conversion between mag and dex has a sign, which a density must not take.
        steps = {"mag": 2.5, "dex": 1.0}
        step = next((base for base in unit.bases if base.name in steps), None)
        rest, factor = (unit, 1.0) if step is None else (unit * step, steps[step.name] / self.band.per_dex)
        if rest == u.one:
            return factor
        if not rest.is_equivalent(1 / self.space.volume_unit):
            raise InputError(f"The model is in {unit}, but must be per volume, and per mag or per dex.")
        return factor * float(rest.to(self.space.volume_unit**-1))
