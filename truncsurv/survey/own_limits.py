"""Limits that belong to the object: its own K-correction, its own flux limits, and limits in a second band."""

from dataclasses import replace

import numpy as np

from .._kernels import Array
from ..errors import InputError
from .field import Field
from .objects import Observed
from .selection.flux_limits import BEYOND

GROWING_SHARES = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)
CLEAR_GAIN = 5.0
"""The log-likelihood by which an offset that grows with redshift must beat a constant one."""
FEWEST_TO_TELL = 30
PILOT = 20_000


def _growth(z: Array, share: float, typical_z: float) -> Array:
    return 1 - share + share * np.log1p(z) / np.log1p(typical_z)


def _offset_law(z: Array, nominal: Array, offset: Array) -> tuple[float, float]:
    """How much of the offsets grows with redshift, and the constant that all of them have in common.

    A K-correction vanishes nearby, and a colour or a mass-to-light ratio does not. The survey selects on ``nominal``,
    so at a given value of it the offsets are a fair sample, and their likelihood tells the two apart.
    """
    if z.size < FEWEST_TO_TELL:
        return 0.0, 0.0
    typical_z = z.mean()
    pilot = np.lexsort((nominal, z))[:: -(-z.size // PILOT)]
    z, offset = z[pilot], offset[pilot]
    powers = np.vander(nominal[pilot] - nominal.mean(), 4)
    fits = []
    for share in GROWING_SHARES:
        growth = _growth(z, share, typical_z)
        design = np.column_stack((1 / growth, powers)) if share else powers
        coefficients = np.linalg.lstsq(design, offset / growth)[0]
        scatter = max(np.std(offset / growth - design @ coefficients), 1e-6)
        log_likelihood = -z.size * np.log(scatter) - np.log(growth).sum()
        fits.append((log_likelihood - CLEAR_GAIN, share, coefficients[0]) if share else (log_likelihood, 0.0, 0.0))
    return max(fits)[1:]


def with_own_k(field: Field, z: Array, nominal: Array, luminosity: Array, limit: Array) -> tuple[Array, str]:
    """The luminosity that the survey's K-correction would give each object at its farthest visible redshift.

    Unlike ``nominal``, that does not depend on where the object happens to lie. ``limit`` is any limit of its own.
    """
    offset = luminosity - nominal
    share, common = (0.0, 0.0) if field.space.cosmology is None else _offset_law(z, nominal, offset)
    if not share:
        return nominal, "each luminosity keeps its own offset from the survey's K-correction at every depth"
    growth = _growth(field.nodes, share, z.mean())
    rate = (offset - common) / _growth(z, share, z.mean())
    threshold = field.selection.limits(field.nodes)[0]
    inner = np.searchsorted(field.nodes, z).clip(max=growth.size - 1)
    outer = np.full(z.size, growth.size)
    for _ in range(growth.size.bit_length()):
        middle = (inner + outer) // 2
        is_visible = luminosity - common - rate * growth[middle] >= threshold[middle] + limit
        inner = np.where(is_visible, middle, inner)
        outer = np.where(is_visible, outer, middle)
    at_horizon = luminosity - common - rate * growth[inner]
    at_own_limit = field.selection.limits(z)[0] + limit
    return np.maximum(at_horizon, at_own_limit), "each object's own K-correction is taken to grow with log(1 + z)"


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
