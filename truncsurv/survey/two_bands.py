"""A sample that had to pass the limits of two surveys, such as one in the radio and one in the optical."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..results.result import ReadOnly, frozen
from .depth_classes import depth_classes, value_shares

if TYPE_CHECKING:
    from .catalog import Catalog


def limited_by_both(first: "Catalog", second: "Catalog") -> "Catalog":
    """At a fixed ratio of its two luminosities, the second survey is one more limit on an object's first."""
    if any(len(each.fields) > 1 or each.own_limits or each.second_band for each in (first, second)):
        raise InputError("Two bands need one survey each, with limits that are not columns. Add other sky afterward.")
    (field,), (other,) = first.fields, second.fields
    same_sky = abs(field.area / other.area - 1) < 1e-6 and (field.space.near, field.space.far) == (
        other.space.near,
        other.space.far,
    )
    rows, mine, theirs = np.intersect1d(first.rows, second.rows, assume_unique=True, return_indices=True)
    if not (same_sky and rows.size and np.array_equal(first.objects.z[mine], second.objects.z[theirs])):
        raise InputError(
            "Two bands must observe one table, with the same area and redshift range, and share some rows."
        )
    objects, partners = first.objects.take(mine), second.objects.take(theirs)
    colour, weight = (
        objects.brightness - partners.brightness * field.band.per_dex / other.band.per_dex,
        objects.full_weight * partners.full_weight,
    )
    low, high = (end * field.band.per_dex / other.band.per_dex for end in (partners.low, partners.high))
    # At a given luminosity the ratio is itself truncated, so its distribution is one more C-minus estimate.
    classes = depth_classes(
        (colour, colour), value_shares(colour, objects.brightness - high, objects.brightness - low, weight)
    )
    low, high = (
        np.clip(low + colour, objects.low, objects.brightness),
        np.clip(high + colour, objects.brightness, objects.high),
    )
    field, other = replace(field, completeness=None), replace(other, completeness=None)
    excluded: dict[str, Any] = dict(first.excluded) | {
        "outside the limits of the second band": np.setdiff1d(first.rows, rows)
    }
    return replace(
        first,
        objects=objects._replace(low=low, high=high, weight=weight, full_weight=weight),
        fields=tuple(replace(field, area=field.area * share, rival=(other, ends[0])) for share, ends in classes),
        excluded=ReadOnly({reason: each for reason, each in excluded.items() if each.size}),
        rows=frozen(rows),
        data=first.data.take(mine),
        second_band=(field, other, partners.nominal),
    )
