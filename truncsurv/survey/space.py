"""Distances and volumes, tabulated once. The depth coordinate, called z throughout, is redshift or parsecs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError

CELLS = 8192


@dataclass(frozen=True, eq=False)
class Space:
    """The depths from ``near`` to ``far``: redshifts in a cosmology or, without one, parsecs in flat space."""

    near: float
    far: float
    cosmology: Any = None

    @property
    def name(self) -> str:
        return "distance" if self.cosmology is None else "redshift"

    @property
    def unit(self) -> Any:
        return u.pc if self.cosmology is None else None

    @property
    def volume_unit(self) -> Any:
        return (u.pc if self.cosmology is None else u.Mpc) ** 3

    @cached_property
    def _table(self) -> tuple[float, Array]:
        """The step in log(1 + z), and comoving distance over log(1 + z), which is nearly constant, at each node."""
        step = np.log1p(self.far) / CELLS
        x = np.arange(2 * CELLS + 3) * (step / 2)
        slope = np.exp(x) * self.cosmology.inv_efunc(np.expm1(x))
        distance = np.cumsum(slope[:-2:2] + 4 * slope[1::2] + slope[2::2]) * (step / 6)
        if not np.isfinite(distance).all():
            raise InputError(f"The cosmology {self.cosmology} does not reach back to z = {self.far:g}.")
        return step, np.append(slope[0], distance / x[2::2])

    def _comoving(self, z: Array) -> Array:
        """The line-of-sight comoving distance, in Hubble distances."""
        step, ratio = self._table
        x = np.log1p(z)
        position = x / step
        cell = position.astype(np.intp)
        left = ratio[cell]
        return x * (left + (position - cell) * (ratio[cell + 1] - left))

    @cached_property
    def _hubble_distance(self) -> float:
        return float(self.cosmology.hubble_distance.to_value(u.Mpc))

    def log_dimming(self, z: Array) -> Array:
        """2 log10 of the luminosity distance over 10 pc."""
        if self.cosmology is None:
            return 2 * np.log10(z / 10)
        distance, curvature = self._comoving(z), self.cosmology.Ok0
        if curvature:
            root = np.sqrt(abs(curvature))
            distance = np.abs((np.sinh if curvature > 0 else np.sin)(root * distance)) / root
        return 2 * np.log10((1 + z) * distance * (self._hubble_distance * 1e5))

    def volume(self, z: Array) -> Array:
        """The comoving volume out to z, for each steradian."""
        if self.cosmology is None:
            return z**3 / 3
        distance, curvature = self._comoving(z), self.cosmology.Ok0
        volume = distance**3 / 3 * (1 + curvature * distance**2 / 5)
        if curvature:
            angle = 2 * np.sqrt(abs(curvature)) * distance
            exact = ((np.sinh if curvature > 0 else np.sin)(angle) - angle) / (4 * curvature * np.sqrt(abs(curvature)))
            volume = np.where(angle < 1e-2, volume, exact)  # the closed form cancels nearby
        return volume * self._hubble_distance**3

    def volume_gradient(self, z: Array) -> Array:
        """dV/dz for each steradian, at any depth."""
        space = self if z.max(initial=0) <= self.far else replace(self, far=float(z.max()))
        return (space.volume(z * (1 + 1e-6)) - space.volume(z * (1 - 1e-6))) / (2e-6 * z)

    def nodes(self) -> Array:
        """Depths close enough that brightness and volume are linear between them, to about 1e-5."""
        inner = max(self.near, 1e-5 * self.far)
        count = max(int(400 * np.log(self.far / inner)), 256)
        nearest = np.geomspace(max(self.near, 1e-9 * self.far), inner, 64)
        nodes = np.concatenate((nearest, np.geomspace(inner, self.far, count), np.linspace(inner, self.far, 1024)))
        return np.unique(np.clip(nodes, self.near, self.far))
