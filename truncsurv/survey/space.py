"""Distances and volumes, tabulated once. The depth coordinate, called z throughout, is redshift or distance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError
from ..io.units import quantity_from_text
from ..sample.axis import Axis
from ..sample.columns import ends, range_on_axis

CELLS = 8192
MAX_REDSHIFT = 2000
STELLAR_UNITS = (u.AU, u.lyr, u.pc, u.kpc)
"""A survey whose range is in one of these counts per cubic parsec, and any other per cubic megaparsec."""


@dataclass(frozen=True, eq=False)
class Space:
    """The depths from ``near`` to ``far``: redshifts in a cosmology or, without one, distances in flat space."""

    near: float
    far: float
    cosmology: Any = None
    unit: Any = None
    """That of the distances, pc or Mpc."""

    @property
    def name(self) -> str:
        return "distance" if self.cosmology is None else "redshift"

    @property
    def volume_unit(self) -> Any:
        return (self.unit or u.Mpc) ** 3

    @property
    def axis(self) -> Axis:
        return Axis(self.name, self.unit)

    @property
    def text(self) -> str:
        return f"{self.name} {self.near:g} to {self.far:g} {self.unit or ''}".strip()

    def label(self, near: float, far: float) -> str:
        """The name of a slice."""
        return f"{near:.4g} < z ≤ {far:.4g}" if self.cosmology else f"{near:.4g} to {far:.4g} {self.unit}"

    def has_geometry_of(self, other: Space) -> bool:
        if self.cosmology is None or other.cosmology is None:
            return self.unit == other.unit
        return self.cosmology is other.cosmology or self.cosmology.is_equivalent(other.cosmology)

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
            return 2 * np.log10(z * (self.unit.to(u.pc) / 10))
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

    @cached_property
    def nodes(self) -> Array:
        """Depths close enough that brightness and volume are linear between them, to about 1e-5."""
        inner = max(self.near, 1e-5 * self.far)
        count = max(int(400 * np.log(self.far / inner)), 256)
        nearest = np.geomspace(max(self.near, 1e-9 * self.far), inner, 64)
        nodes = np.concatenate((nearest, np.geomspace(inner, self.far, count), np.linspace(inner, self.far, 1024)))
        return np.unique(np.clip(nodes, self.near, self.far))


def _cosmology(given: Any) -> Any:
    from astropy import cosmology

    if isinstance(given, str) and given in cosmology.available:
        return getattr(cosmology, given)
    if not isinstance(given, cosmology.FLRW):
        names = ", ".join(cosmology.available)
        raise InputError(f"cosmology must be an astropy cosmology or one of {names}, not {given!r}.")
    return given


def space_of(z_range: Any, cosmology: Any, distance_range: Any) -> Space:
    """The space that a Survey's keywords describe."""
    if z_range is not None and cosmology is not None and distance_range is None:
        space = Space(*range_on_axis(Axis("a redshift"), z_range, "z_range"), _cosmology(cosmology))
        keyword, farthest = "z_range", float(MAX_REDSHIFT)
    elif z_range is None and cosmology is None and distance_range is not None:
        near, far = map(quantity_from_text, ends(distance_range, "distance_range"))
        if not isinstance(far, u.Quantity):
            raise InputError("distance_range needs a unit, such as (40 * u.pc, 50 * u.pc).")
        unit = u.pc if far.unit in STELLAR_UNITS else u.Mpc
        space = Space(*range_on_axis(Axis("a distance", unit), (near, far), "distance_range"), None, unit)
        keyword, farthest = "distance_range", float(np.finfo(float).max)
    else:
        raise InputError("Give z_range with a cosmology or, for distances or parallaxes, distance_range without.")
    if not 0 <= space.near < space.far <= farthest:
        raise InputError(f"{keyword} must rise from zero or more to a finite end, not ({space.near:g}, {space.far:g}).")
    return space
