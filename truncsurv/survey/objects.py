"""Catalogued objects as bare arrays, and the record of one field's worth of them."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._kernels import Array
from .._kernels.truncated_pairs import Truncated
from ..sample.data import Data
from .band import Band, Scale
from .field import Field
from .measurements import Measurements

NOT_CHOSEN = "not in the subpopulation"
NARROWEST_SHARE = 0.05
"""Where bright limits differ, the rank test gives up this share of the objects to keep a wide common window."""


class Objects(NamedTuple):
    """Everything but ``z``, ``weight`` and ``chance`` is a brightness."""

    z: Array
    value: Array
    """What the function counts: the luminosity, or the given quantity."""
    luminosity: Array
    low: Array
    """With ``high``, the luminosities that would have been catalogued in this object's place."""
    high: Array
    nominal: Array
    """What the field's selection is asked about, to learn where the object would be visible."""
    saturation: Array
    """Under limits of its own, the object is too bright wherever this would be visible; else minus infinity."""
    weight: Array
    """One over any completeness that is not in the field's selection."""
    chance: Array
    """That of the field's selection, inside the object's window."""

    def take(self, rows: Any) -> Objects:
        return Objects(*(column[rows] for column in self))

    def truncated(self) -> Truncated:
        """The luminosities with their windows, each weighted by one over its whole chance."""
        no_quantile = np.broadcast_to(0.0, self.z.shape)
        return Truncated(self.z, self.luminosity, self.low, self.high, self.weight / self.chance, no_quantile)


class OwnK(NamedTuple):
    """K-corrections of the objects' own, until the catalog has learnt how they grow with redshift."""

    field: Field
    offset: Array
    """Each luminosity less the one that the survey's K-correction gives its flux."""
    limit: Array
    """Any faint limit of the object's own, measured from the field's."""

    def take(self, rows: Array) -> OwnK:
        return OwnK(self.field, self.offset[rows], self.limit[rows])


@dataclass(frozen=True, eq=False)
class Observed:
    """What one call of `Survey.observe` kept."""

    field: Field
    objects: Objects
    rows: Array
    excluded: Mapping[str, Array]
    data: Data
    luminosity: Scale | None
    band: Band | None = None
    cut: tuple[float, float] = (-np.inf, np.inf)
    """The survey's range of luminosity."""
    has_own_limits: bool = False
    """If so, ``nominal`` is measured from each object's own limit, and says nothing of any other field."""
    has_own_k: bool = False
    own_k: OwnK | None = None
    has_local_depths: bool = False
    can_evolve: bool = True
    notes: tuple[str, ...] = ()
    measurements: Measurements | None = None
    """None if they are exact. Otherwise ``objects`` holds only their listed or mean values."""
    whole: Observed | None = None
    """What this is a subpopulation of."""

    @property
    def table_length(self) -> int:
        return self.rows.size + sum(rows.size for rows in self.excluded.values())

    @property
    def origin(self) -> Observed:
        return self.whole or self

    @cached_property
    def signature(self) -> tuple[Any, ...]:
        """The same for two observations of one table on one sky, in whichever process they were made."""
        checksums = (zlib.crc32(each.tobytes()) for each in (self.rows, self.objects.z, self.objects.value))
        return self.field.area, self.field.space.text, self.rows.size, *checksums

    def take(self, index: Array, reason: str = NOT_CHOSEN) -> Observed:
        excluded = dict(self.excluded)
        if index.size < self.rows.size:
            excluded[reason] = np.union1d(excluded.get(reason, index[:0]), np.delete(self.rows, index))
        return replace(
            self,
            objects=self.objects.take(index),
            rows=self.rows[index],
            excluded=excluded,
            data=self.data.take(index),
            own_k=None if self.own_k is None else self.own_k.take(index),
            measurements=None if self.measurements is None else self.measurements.take(index),
            whole=self.origin,
        )

    @cached_property
    def comparable(self) -> tuple[Array, Truncated]:
        """The objects that a rank test can compare, with a brightness that only a window in it has selected."""
        objects = self.objects
        is_usable = np.ones(objects.z.size, dtype=bool)
        if self.has_own_limits or self.has_own_k:
            brightness = objects.nominal
            low, high = self.field.selection.window(objects.z)
            low = np.minimum(low, brightness)
            width = objects.nominal - objects.saturation
            if np.isfinite(width).any():
                common = np.quantile(width, NARROWEST_SHARE, method="lower")
                high = low + common
                is_usable = (width >= common - 1e-9) & (brightness <= high)
        else:
            brightness, low, high = objects.luminosity, objects.low, objects.high
        if self.field.selection.is_sharp or self.has_local_depths or not brightness.size:
            weight = np.divide(objects.weight, objects.chance, out=np.full(low.size, np.nan), where=objects.chance > 0)
            limit_quantile = np.zeros(low.size)
        else:
            low, high, weight, limit_quantile = self.field.sharp_windows(objects.z, brightness, objects.chance)
            weight *= objects.weight
        rows = np.flatnonzero(is_usable & ~np.isnan(weight))
        chosen = slice(None) if rows.size == is_usable.size else rows
        return rows, Truncated(objects.z, brightness, low, high, weight, limit_quantile).take(chosen)

    @cached_property
    def limit_gap(self) -> float:
        """How far, in dex, the objects stop short of the faint limit, if they clearly end at a limit of their own."""
        return self.comparable[1].gap_to_limit(self.field.per_dex) if self.can_show_gap else 0.0

    @property
    def can_show_gap(self) -> bool:
        """Listed values that are uncertain say little of a selection that is gradual, or is of the true values."""
        selection = self.field.selection
        is_flux_limit = selection.is_sharp and np.isinf(selection.cut).all()
        return self.measurements is None or not self.measurements.is_declared or bool(is_flux_limit)
