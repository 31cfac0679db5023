"""Where each object of a catalog would have been seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._kernels import Array
from ..errors import IdentifiabilityError
from .field import Field
from .objects import Observed
from .region import Region, Shift, lattice

FEWEST_FOR_A_RELATION = 20
FAINTEST_SHARE, NEARLY_ALL = 0.2, 0.95
"""Pozzetti et al. (2010) move the faintest fifth to the limit, and take the value that 95% of them lie below."""
UNSEEN_DEX = 0.5
"""Kinds of object this much fainter than any that was found are taken to be unseen, however near the survey starts."""


class Relation(NamedTuple):
    """The nominal brightness of a typical object of each value."""

    intercept: float
    slope: float

    def __call__(self, value: Array) -> Array:
        return self.intercept + self.slope * value


@dataclass(frozen=True, eq=False)
class Sky:
    """Fields in which an object's visibility can be worked out, whichever of them it was found in."""

    parts: tuple[Observed, ...]
    rows: Any
    """Where their objects are in the catalog."""

    @property
    def fields(self) -> list[Field]:
        return [part.field for part in self.parts]

    @property
    def has_own_limits(self) -> bool:
        return self.parts[0].has_own_limits

    @property
    def per_dex(self) -> float:
        return self.parts[0].field.per_dex


def skies_of(parts: Sequence[Observed]) -> list[Sky]:
    """All the fields that select on luminosity form one sky. A field with limits of its objects' own stands alone."""
    stops = np.cumsum([part.rows.size for part in parts])
    groups: dict[Any, list[int]] = {}
    for index, part in enumerate(parts):
        groups.setdefault(index if part.has_own_limits else part.luminosity and part.luminosity.axis.unit, []).append(
            index
        )
    if len(groups) == 1:
        return [Sky(tuple(parts), slice(None))]
    spans = [np.arange(stop - part.rows.size, stop) for part, stop in zip(parts, stops, strict=True)]
    return [
        Sky(tuple(parts[index] for index in group), np.concatenate([spans[index] for index in group]))
        for group in groups.values()
    ]


def _stacked(parts: Sequence[Observed], column: str) -> Array:
    return np.concatenate([getattr(part.objects, column) for part in parts] or [np.zeros(0)])


def typical_relations(skies: Sequence[Sky], per_dex: float, counts_luminosity: bool) -> list[Relation]:
    """For each sky, from its own objects if it has enough, and else from all those that are measured as its are."""
    parts = [part for sky in skies for part in sky.parts]
    pooled: dict[bool, Relation] = {}
    for is_own in {sky.has_own_limits for sky in skies}:
        alike = [part for part in parts if (part.has_own_limits if is_own else part.luminosity is not None)]
        value = _stacked(alike, "value")
        nominal = _stacked(alike, "nominal" if is_own else "luminosity")
        slope = alike[0].field.per_dex / per_dex
        if counts_luminosity and not is_own:
            pooled[is_own] = Relation(0.0, 1.0)
            continue
        if not value.size:
            raise IdentifiabilityError(
                "A field found nothing, and no object shows how far one of a given value would be seen there. For an "
                "upper limit, give that field's faint_limit as a number, and count luminosities."
            )
        if value.size >= FEWEST_FOR_A_RELATION and np.ptp(value):
            slope = max(np.polyfit(value - value.mean(), nominal, 1)[0], 0.0)
        pooled[is_own] = Relation(float(np.median(nominal - slope * value)), slope)
    relations = []
    for sky in skies:
        relation = pooled[sky.has_own_limits]
        value = _stacked(sky.parts, "value")
        if sky.has_own_limits and value.size >= FEWEST_FOR_A_RELATION:
            intercept = float(np.median(_stacked(sky.parts, "nominal") - relation.slope * value))
            relation = relation._replace(intercept=intercept)
        relations.append(relation)
    return relations


class Visibility:
    """The skies of a catalog between two depths.

    An object under limits of its own cannot be moved to another field. So each sky estimates the function alone,
    and takes a share of the answer that follows the volume in which it would show a typical object of that value.
    """

    def __init__(self, catalog: Any, near: float = 0.0, far: float = np.inf) -> None:
        self._catalog = catalog.representative
        self.near = near
        self.far = far
        self.regions = [Region(sky.fields, near, far) for sky in catalog.skies]

    @cached_property
    def whole(self) -> Region:
        """All the fields, for their volume alone."""
        return self.regions[0] if len(self.regions) == 1 else Region(self._catalog.fields, self.near, self.far)

    def _typical_volume(self, index: int, value: Array) -> Array:
        volume = self.regions[index].volume(self._catalog.relations[index](value))
        sky = self._catalog.skies[index]
        if sky.has_own_limits and self._catalog.counts_luminosity:
            low, high = sky.parts[0].cut
            volume *= (value >= low) & (value <= high)
        return volume

    def typical_volumes(self, value: Array) -> Array:
        """The volume in which each sky would show a typical object of each value, in a row for each."""
        return np.array([self._typical_volume(index, value) for index in range(len(self.regions))])

    def members(self, catalog: Any, rows: Array) -> list[Any]:
        """Which of the rows are in each sky."""
        if len(self.regions) == 1:
            return [slice(None)]
        skies = catalog.sky_index[rows]
        order = np.argsort(skies, kind="stable")
        return np.split(order, np.searchsorted(skies[order], np.arange(1, len(self.regions))))

    def own_volumes(self, catalog: Any, rows: Array, enclosed: bool = False) -> Array:
        """The volume of its own sky in which each object would be seen; if ``enclosed``, out to its own depth."""
        objects = catalog.objects
        volume = np.zeros(rows.size)
        for sky, region, members in zip(catalog.skies, self.regions, self.members(catalog, rows), strict=True):
            chosen = rows[members]
            out_to = objects.z[chosen] if enclosed else None
            volume[members] = region.volume(objects.nominal[chosen], out_to)
            if sky.has_own_limits and objects.saturation[chosen].max(initial=-np.inf) > -np.inf:
                volume[members] = np.maximum(volume[members] - region.volume(objects.saturation[chosen], out_to), 0.0)
        return volume

    def shares(self, catalog: Any, rows: Array) -> Array:
        """The share of the answer that each object's sky takes at its value."""
        share = np.ones(rows.size)
        if len(self.regions) == 1 or not rows.size:
            return share
        value = catalog.objects.value[rows]
        values = lattice(value.min(), value.max(), 0.005 * catalog.scale.per_dex)
        typical = self.typical_volumes(values)
        total = typical.sum(axis=0)
        actual = self.own_volumes(catalog, rows)
        for own_sky, members in zip(typical, self.members(catalog, rows), strict=True):
            others = np.interp(value[members], values, np.maximum(total - own_sky, 0.0))
            # Its sky has seen this object, even if a typical one of its value would be too faint.
            own = np.interp(value[members], values, own_sky)
            own = np.where(own > 0, own, actual[members])
            share[members] = np.divide(own, own + others, out=np.ones(own.size), where=own > 0)
        return share

    def volumes(self, catalog: Any, rows: Array) -> Array:
        """Each object's Vmax: its volume in its own sky, scaled up to all of them."""
        volume = self.own_volumes(catalog, rows)
        return volume if len(self.regions) == 1 else volume / self.shares(catalog, rows)

    def _complete_range(self, index: int) -> tuple[float, float]:
        """The values at which one sky shows nearly every kind of object somewhere in these depths."""
        catalog = self._catalog
        sky, region = catalog.skies[index], self.regions[index]
        if not region.shells:
            return np.inf, -np.inf
        faintest, brightest = region.extent()
        objects = catalog.objects.take(sky.rows)
        low = np.concatenate([part.field.selection.window(part.objects.z)[0] for part in sky.parts])
        is_here = (objects.z >= self.near) & (objects.z <= self.far)
        rows = is_here if np.count_nonzero(is_here) >= FEWEST_FOR_A_RELATION else slice(None)
        objects, margin = objects.take(rows), (objects.nominal - low)[rows]
        relation = catalog.relations[index]
        if not objects.z.size:
            return tuple((np.array([faintest, brightest]) - relation.intercept) / max(relation.slope, 1e-9))

        # How the value follows the brightness: one for one for a mass, and more slowly for a size.
        steepest = self._catalog.scale.per_dex / sky.per_dex
        slope = steepest
        if objects.z.size >= FEWEST_FOR_A_RELATION and np.ptp(objects.nominal) and not catalog.counts_luminosity:
            slope = np.clip(np.polyfit(objects.nominal, objects.value, 1)[0], 0, steepest)
        least = objects.nominal.min()
        if sky.has_own_limits and len(catalog.skies) > 1:
            # One small field's faintest object is bright by chance.
            least = min(least, catalog.faintest_own[sky.parts[0].can_evolve])
        faintest = max(faintest, least - UNSEEN_DEX * sky.per_dex)
        if not sky.parts[0].can_evolve:
            # A z_max at the end of the survey says only that the object is brighter than that.
            margin = np.where(objects.nominal < sky.fields[0].dimming(sky.fields[0].nodes[-1:]), margin, np.inf)
        is_faint = (margin <= np.quantile(margin, FAINTEST_SHARE, method="lower")) & np.isfinite(margin)
        at_limit = (objects.value - slope * (objects.nominal - faintest))[is_faint]

        headroom = brightest - objects.nominal
        if sky.has_own_limits:
            headroom = max(shell.selection.limits(shell.nodes)[0].max() for shell in region.shells) - objects.saturation
        at_bright_limit = objects.value + steepest * headroom
        lowest = np.quantile(at_limit, NEARLY_ALL) if at_limit.size else -np.inf
        highest = np.quantile(at_bright_limit, 1 - NEARLY_ALL, method="lower")
        cut = sky.parts[0].cut if catalog.counts_luminosity and sky.has_own_limits else (-np.inf, np.inf)
        return max(lowest, cut[0]), min(highest, cut[1])

    def complete_range(self, brightening: Shift | None = None, at: Array | None = None) -> tuple[float, float]:
        """The values at which nearly every kind of object is visible somewhere in these depths.

        Where luminosities evolve by ``brightening``, in dex, that range moves with them. It is then the one that
        holds at all the depths ``at``, by default both ends.
        """
        low, high = self._complete_in_all_skies()
        if brightening is None or not self._catalog.counts_luminosity or not self.whole.shells:
            return low, high
        ends = self.whole.depths(2)[[0, -1]]
        near, far = self._catalog.scale.per_dex * brightening(ends)
        shifts = self._catalog.scale.per_dex * brightening(ends if at is None else at)
        return low - near + shifts.max(), high - far + shifts.min()

    def _complete_in_all_skies(self) -> tuple[float, float]:
        """Where nearly all of the answer comes from skies that are complete."""
        ranges = np.array([self._complete_range(index) for index in range(len(self.regions))])
        if len(ranges) == 1:
            return ranges[0, 0], ranges[0, 1]
        per_dex = self._catalog.scale.per_dex
        faintest, brightest = self._catalog.extremes
        values = lattice(faintest - 2 * per_dex, brightest + 2 * per_dex, 0.01 * per_dex)
        typical = self.typical_volumes(values)
        is_complete = (values >= ranges[:, :1]) & (values <= ranges[:, 1:])
        complete = values[(typical * is_complete).sum(axis=0) > NEARLY_ALL * typical.sum(axis=0)]
        if not complete.size:
            return np.inf, -np.inf
        return complete[0], np.inf if complete[-1] == values[-1] else complete[-1]
