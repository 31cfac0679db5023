"""What must hold for catalogs to be analysed together: other objects, on other sky."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._kernels import Array
from ..errors import InputError
from .field import Field
from .objects import Objects, Observed
from .region import Region, lattice
from .selection.area_curve import WHOLE_SKY

SEARCHED_DEX = 30
"""From the faintest that a survey which starts at z = 0 can see, to beyond the brightest."""
CHANCE_MATCHES = 5
"""Catalogs with rounded numbers share some by chance. An excess of this many, and as many sigma, is no accident."""


def _fingerprints(z: Array, value: Array) -> Array:
    """One number for each pair. Single precision forgives a conversion of units."""
    high, low = (each.astype(np.float32).view(np.uint32).astype(np.uint64) for each in (z, value))
    return np.sort(high << np.uint64(32) | low)


@dataclass(frozen=True)
class Census:
    """Fingerprints of objects, in sorted runs whose lengths double, so that adding many fields costs n log n."""

    runs: tuple[Array, ...]
    decoys: tuple[Array, ...]
    """Each value paired with its neighbour's depth, which shows how often chance alone matches."""

    @classmethod
    def of(cls, objects: Objects) -> Census:
        order = np.argsort(objects.z, kind="stable")
        z, value = objects.z[order], objects.value[order]
        return cls((_fingerprints(z, value),), (_fingerprints(z, np.roll(value, 1)),))

    @property
    def size(self) -> int:
        return sum(run.size for run in self.runs)

    def _matches(self, prints: Array) -> int:
        found = np.zeros(prints.size, dtype=bool)
        for run in self.runs:
            if run.size:
                found |= run[np.searchsorted(run, prints).clip(max=run.size - 1)] == prints
        return int(found.sum())

    def __add__(self, other: Census) -> Census:
        smaller, larger = sorted((other, self), key=lambda census: census.size)
        shared = sum(map(larger._matches, smaller.runs))
        by_chance = sum(map(larger._matches, smaller.decoys))
        is_copy = 0 < shared == smaller.size == larger.size
        if is_copy or shared - by_chance >= CHANCE_MATCHES * (1 + np.sqrt(by_chance)):
            raise InputError(
                f"{shared} objects are in both catalogs, and would count twice. Add only catalogs of different sky, or "
                "subpopulations that share no object. For one table in two bands, use first & second."
            )
        runs = [*larger.runs, np.sort(np.concatenate(smaller.runs))]
        while len(runs) > 1 and 2 * runs[-1].size >= runs[-2].size:
            runs[-2:] = [np.sort(np.concatenate(runs[-2:]))]
        return Census(tuple(runs), larger.decoys + smaller.decoys)


def reunited(first: Observed, second: Observed) -> Observed:
    """Two subpopulations of one field, which share its sky."""
    rows = np.union1d(first.rows, second.rows)
    if rows.size < first.rows.size + second.rows.size:
        raise InputError(
            f"{first.rows.size + second.rows.size - rows.size} objects are in both catalogs, and would count twice. "
            "Add only catalogs of different sky, or subpopulations that share no object."
        )
    return first.origin.take(np.searchsorted(first.origin.rows, rows))


def require_room_on_the_sky(fields: Sequence[Field]) -> None:
    """Fields may add up to more than the sky only if they take different depths or different fluxes."""
    region = Region(fields)
    faintest, brightest = region.extent()
    per_dex = fields[0].per_dex
    z = region.depths(100)
    z = ((z[1:] + z[:-1]) / 2)[np.diff(z) > 1e-6 * z[1:]]
    edges = lattice(faintest, min(brightest, faintest + SEARCHED_DEX * per_dex), 0.02 * per_dex)
    area = (region.profiles(z, edges).exposure / np.diff(edges)).max()
    if area > WHOLE_SKY:
        raise InputError(
            f"These fields add up to {area * (180 / np.pi) ** 2:.0f} deg2 at one redshift and flux, which is more than "
            "the sky. They must overlap: give each only the area, or the range of flux, that no other covers."
        )
