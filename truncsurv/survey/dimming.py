"""From a luminosity to its flux: the distance modulus and the K-correction."""

from dataclasses import dataclass, replace
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError
from ..sample.axis import Axis
from ..sample.columns import numbers, on_axis
from .space import Space
from .user_functions import column_of, depth_column, evaluated, is_one_value, named_columns, require_defined

MAGNITUDES = Axis("the K-correction", u.mag)
NEAR_ZERO = 0.01
"""A table of K that starts at this redshift serves a survey that starts at 0."""


class KCorrection:
    """K in M = m - DM - K, in magnitudes."""

    def __init__(self, given: Any, spectral_index: Any, space: Space) -> None:
        self.function = given if callable(given) else None
        self.nodes = np.zeros(1)
        self._values = np.zeros(1)
        self._per_dex = 0.0
        if space.cosmology is None:
            if spectral_index is not None or not (given is None or (np.isscalar(given) and given == 0)):
                raise InputError("A survey with distance_range has no redshift, so it takes no K-correction.")
        elif (given is None) == (spectral_index is None):
            raise InputError(
                "Give one of k_correction (0, a table of z and K, or a function; M = m - DM - K) and "
                "spectral_index (S ~ nu^alpha): no default is right."
            )
        elif spectral_index is not None:
            alpha = numbers(spectral_index, "spectral_index").values
            if alpha.ndim or not np.isfinite(alpha):
                raise InputError(f"spectral_index must be one number, not {spectral_index!r}.")
            self._per_dex = -2.5 * (1 + float(alpha))
        elif is_one_value(given):
            self._values = on_axis(MAGNITUDES, [given], "k_correction")
            require_defined(self._values, np.array([space.far]), "k_correction")
        elif self.function is None:
            self._read_table(given, space)

    def _read_table(self, table: Any, space: Space) -> None:
        data = named_columns(table, ("z", "K"), "k_correction")
        depth = depth_column(data, 0)
        z, _ = column_of(data, depth)
        k, axis = column_of(data, next(key for key in data.keys if key != depth))
        if z.size < 2 or z.min() > (space.near or NEAR_ZERO) or z.max() < space.far:
            span = f"covers {z.min():g} to {z.max():g}" if z.size else "is empty"
            raise InputError(f"The k_correction table {span}, but z_range is {space.near:g} to {space.far:g}.")
        order = np.argsort(z)
        self.nodes = z[order]
        self._values = MAGNITUDES.take(k, axis.unit, "k_correction")[order]

    def __call__(self, z: Array) -> Array | float:
        if self.function is not None:
            values, unit = evaluated(self.function, "k_correction", z)
            return MAGNITUDES.take(require_defined(values, z, "k_correction"), unit, "k_correction")
        if self._per_dex:
            return self._per_dex * np.log10(1 + z)
        return np.interp(z, self.nodes, self._values) if self.nodes.size > 1 else float(self._values[0])


@dataclass(frozen=True, eq=False)
class Dimming:
    """The brightness of a luminosity less that of its flux, at each depth."""

    space: Space
    k_correction: KCorrection
    per_dex: float
    zero_point: float = 0.0

    def __call__(self, z: Array) -> Array:
        return self.per_dex * (self.space.log_dimming(z) + 0.4 * self.k_correction(z)) + self.zero_point

    def beyond_the_range(self, z: Array) -> Array:
        return replace(self, space=replace(self.space, far=z.max(initial=self.space.far)))(z)
