"""Limits that belong to the object: its own K-correction, its own flux limits, and limits in a second band."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import boxcox1p

from .._kernels import Array
from ..errors import InputError
from .field import Field
from .objects import Objects, Observed, OwnK
from .selection.flux_limits import BEYOND

GROWTHS = {0: "log(1 + z)", 1: "z", 2: "(1 + z)^2"}
"""By their Box-Cox power: a power-law spectrum has the first, and a break that crosses the band the steeper ones."""
GROWING_SHARES = (0.25, 0.5, 0.75, 0.9, 1.0)
CLEAR_GAIN = 5.0
"""The log-likelihood by which an offset that grows with redshift must beat a constant one."""
FEWEST_TO_TELL = 30
SAFE_SIGMAS = 2.0
"""So far above the limit, only one object in 40 is lost for its offset."""
PILOT = 10_000


class OffsetLaw(NamedTuple):
    """How each object's offset from the survey's K-correction changes with redshift."""

    share: float = 0.0
    """The part that vanishes nearby."""
    power: int = 0
    typical_z: float = 1.0
    common: float = 0.0
    """The constant that all the offsets have in common."""

    def growth(self, z: Array) -> Array:
        return 1 - self.share + self.share * boxcox1p(z, self.power) / boxcox1p(self.typical_z, self.power)

    @property
    def note(self) -> str:
        if not self.share:
            return "each luminosity keeps its own offset from the survey's K-correction at every depth"
        return f"each object's own K-correction is taken to grow with {GROWTHS[self.power]}"


def _likeliest_law(z: Array, luminosity: Array, offset: Array) -> tuple[OffsetLaw, Array, Array]:
    """With each offset's residual, and the scatter expected of it."""
    laws = [OffsetLaw(), *(OffsetLaw(share, power, z.mean()) for power in GROWTHS for share in GROWING_SHARES)]
    powers = np.vander(luminosity - luminosity.mean(), 4)
    fits = []
    for law in laws:
        growth = law.growth(z)
        design = np.column_stack((1 / growth, powers)) if law.share else powers
        coefficients = np.linalg.lstsq(design, offset / growth)[0]
        residual = offset - growth * (design @ coefficients)
        scatter = growth * max(np.std(residual / growth), 1e-6)
        penalty = CLEAR_GAIN * bool(law.share) + CLEAR_GAIN * bool(law.power) / 2
        found = law._replace(common=coefficients[0] if law.share else 0.0)
        fits.append((np.log(scatter).sum() + penalty, (found, residual, scatter)))
    return min(fits, key=lambda fit: fit[0])[1]


def _offset_law(z: Array, luminosity: Array, offset: Array, margin: Array) -> OffsetLaw:
    """A K-correction vanishes nearby, and a colour or a mass-to-light ratio does not.

    Their likelihood tells the laws apart, among objects that would have passed the limit whatever their offset.
    ``margin`` is how far above the limit each one is.
    """
    if z.size < FEWEST_TO_TELL:
        return OffsetLaw()
    pilot = np.lexsort((luminosity, z))[:: -(-z.size // PILOT)]
    law, residual, scatter = _likeliest_law(z[pilot], luminosity[pilot], offset[pilot])
    safe = pilot[margin[pilot] + residual > SAFE_SIGMAS * scatter]
    return law if safe.size < FEWEST_TO_TELL else _likeliest_law(z[safe], luminosity[safe], offset[safe])[0]


def _at_horizon(field: Field, law: OffsetLaw, objects: Objects, own: OwnK) -> Array:
    """The luminosity that the survey's K-correction would give each object at its farthest visible redshift.

    Unlike the one that its flux gives, that does not depend on where the object happens to lie.
    """
    z, luminosity = objects.z, objects.luminosity
    if not law.share:
        return luminosity - own.offset
    growth = law.growth(field.nodes)
    rate = (own.offset - law.common) / law.growth(z)
    threshold = field.selection.limits(field.nodes)[0]
    inner = np.searchsorted(field.nodes, z).clip(max=growth.size - 1)
    outer = np.full(z.size, growth.size)
    for _ in range(growth.size.bit_length()):
        middle = (inner + outer) // 2
        is_visible = luminosity - law.common - rate * growth[middle] >= threshold[middle] + own.limit
        inner = np.where(is_visible, middle, inner)
        outer = np.where(is_visible, outer, middle)
    at_own_limit = field.selection.limits(z)[0] + own.limit
    return np.maximum(luminosity - law.common - rate * growth[inner], at_own_limit)


def with_one_offset_law(parts: Sequence[Observed]) -> tuple[Observed, ...]:
    """Fields whose objects have their own K-corrections, under a law learnt from them all: one may hold too few."""
    owners = {index: part.own_k for index, part in enumerate(parts) if part.own_k is not None and part.rows.size}
    if not owners:
        return tuple(parts)
    z = np.concatenate([parts[index].objects.z for index in owners])
    luminosity = np.concatenate([parts[index].objects.luminosity for index in owners])
    offset = np.concatenate([own.offset for own in owners.values()])
    limit = np.concatenate([own.field.selection.limits(parts[i].objects.z)[0] + own.limit for i, own in owners.items()])
    has_redshifts = parts[0].field.space.cosmology is not None
    law = _offset_law(z, luminosity, offset, luminosity - offset - limit) if has_redshifts else OffsetLaw()
    settled = list(parts)
    for index, own in owners.items():
        part = parts[index]
        objects = part.objects
        change = _at_horizon(own.field, law, objects, own) - (objects.luminosity - own.offset)
        objects = objects._replace(nominal=objects.nominal + change)
        settled[index] = replace(part, objects=objects, own_k=None, notes=(*part.notes, law.note))
    return tuple(settled)


def restated(brightness: Array, threshold: Array, other: Array, scale: float = 1.0) -> Array:
    """The brightness that passes the ``other`` threshold in as much volume as this one passes ``threshold``."""
    threshold = np.sort(threshold.clip(-BEYOND, BEYOND))
    beyond = brightness - brightness.clip(threshold[0], threshold[-1])
    return np.interp(brightness, threshold, np.sort(other)) + scale * beyond


def saturation_of(field: Field, nominal: Array) -> Array:
    """What passes the field's faint limit wherever ``nominal`` is brighter than its bright limit."""
    faint, bright = field.selection.limits(field.nodes)
    if np.isinf(bright).all():
        return np.broadcast_to(-np.inf, nominal.shape)
    return restated(nominal, bright, faint)


def as_own(part: Observed, saturation: Array | None = None) -> Observed:
    """The same objects with their visibility as one faint limit, and all that is not sharp as a weight."""
    if part.has_own_limits:
        return part
    objects = part.objects
    if not objects.chance.all():
        raise InputError("Some objects have a selection probability of 0. Set a floor with min_completeness=.")
    objects = objects._replace(
        saturation=saturation_of(part.field, objects.nominal) if saturation is None else saturation,
        weight=objects.weight / objects.chance,
        chance=np.broadcast_to(1.0, objects.z.shape),
    )
    return replace(part, field=part.field.faint_side(), objects=objects, has_own_limits=True, has_local_depths=False)


def limited_by_both(first: Observed, second: Observed) -> Observed:
    """An object is visible only where it passes both surveys' limits, at its own ratio of the two luminosities."""
    field, other = first.field, second.field
    rows, mine, theirs = np.intersect1d(first.rows, second.rows, assume_unique=True, return_indices=True)
    is_same_sky = abs(field.area / other.area - 1) < 1e-6 and field.space.text == other.space.text
    is_same_table = first.table_length == second.table_length
    if not (is_same_sky and is_same_table and np.array_equal(first.objects.z[mine], second.objects.z[theirs])):
        raise InputError("Two bands must observe one table, with the same area and redshift range.")
    if first.measurements or second.measurements:
        raise InputError("Two bands need exact redshifts and fluxes. Give any errors afterward, as lf.fit(error=).")
    if first.band is None or second.band is None:
        raise InputError("Two bands need a flux limit each. Put any selection= in one of those surveys.")
    first = as_own(first.take(mine, "outside the limits of the second band"))
    objects, partners = first.objects, as_own(second.take(theirs)).objects
    thresholds = other.selection.limits(field.nodes)[0], field.selection.limits(field.nodes)[0]
    scale = field.per_dex / other.per_dex
    colour = objects.luminosity - scale * partners.luminosity
    with np.errstate(invalid="ignore"):
        saturation = np.fmax(objects.saturation, restated(partners.saturation, *thresholds, scale))
    objects = objects._replace(
        low=np.clip(scale * partners.low + colour, objects.low, objects.luminosity),
        high=np.clip(scale * partners.high + colour, objects.luminosity, objects.high),
        nominal=np.minimum(objects.nominal, restated(partners.nominal, *thresholds, scale)),
        saturation=saturation,
        weight=objects.weight * partners.weight,
    )
    notes = (*first.notes, "limited in a second band too")
    return replace(first, objects=objects, rows=rows, notes=notes, whole=None)
