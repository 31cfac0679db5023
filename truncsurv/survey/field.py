"""One patch of sky with one set of limits: which luminosities it shows at each depth, and in what volume."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.ties import slack
from .._kernels.visible_volume import Threshold
from .band import Band
from .functions import Completeness, KCorrection, Limit
from .space import Space

BEYOND = 1e3
"""A brightness that nothing reaches, standing for infinity in interpolation."""
MAX_NODES = 50_000
SEARCHED_DEX, SEARCH_STEPS = 4, 64
COMPLETENESS_GRID = (700, 600)


@dataclass(frozen=True, eq=False)
class Field:
    """``offsets`` are added to the faint and bright limits, where a column gives those object by object."""

    area: float
    space: Space
    band: Band
    faint: Limit
    bright: Limit
    k_correction: KCorrection
    cut: tuple[float, float]
    completeness: Completeness | None
    offsets: tuple[float, float] = (0.0, 0.0)
    rival: "tuple[Field, float] | None" = None
    """A second band whose limits also apply, and the brightness in this band less that in the other."""

    def with_floor(self, floor: float) -> "Field":
        return (
            self if self.completeness is None else replace(self, completeness=replace(self.completeness, floor=floor))
        )

    def dimming(self, z: Array) -> Array:
        """The brightness of a luminosity less that of its flux."""
        return self.band.per_dex * (self.space.log_dimming(z) + 0.4 * self.k_correction(z)) + self.band.zero_point

    def flux_limits(self, z: Array) -> tuple[Array, Array]:
        faint, bright = self.faint.brightness(z, self.band), self.bright.brightness(z, self.band)
        if self.rival is None:
            return faint, bright
        other, colour = self.rival
        low, high = (end * self.band.per_dex / other.band.per_dex + colour - self.dimming(z) for end in other.window(z))
        return np.maximum(faint, low), np.minimum(bright, high)

    def _retreat(self, edge: Array, toward: Array, z: Array) -> Array:
        """Each edge, moved toward the other until the completeness is above zero; all the way if it never is."""
        assert self.completeness is not None
        edge, rows = edge.copy(), np.flatnonzero(self.completeness(edge, z) == 0)
        dead, alive, z = edge[rows], toward[rows], z[rows]
        searching, stride = np.arange(rows.size), (alive - dead) / SEARCH_STEPS
        for _ in range(SEARCH_STEPS):
            if not searching.size:
                break
            trial = dead[searching] + stride[searching]
            is_alive = self.completeness(trial, z[searching]) > 0
            alive[searching[is_alive]], dead[searching[~is_alive]] = trial[is_alive], trial[~is_alive]
            searching = searching[~is_alive]
        for _ in range(16 if rows.size else 0):
            middle = (dead + alive) / 2
            is_alive = self.completeness(middle, z) > 0
            dead, alive = np.where(is_alive, dead, middle), np.where(is_alive, middle, alive)
        edge[rows] = alive
        return edge

    def reachable_fluxes(self, z: Array) -> tuple[Array, Array]:
        """The flux limits, drawn in past any stretch where the completeness is zero, which no weight can restore."""
        faint, bright = self.flux_limits(z)
        if self.completeness is None or self.completeness.floor or self.faint.column or self.bright.column:
            return faint, bright
        faint = np.maximum(faint, -BEYOND)
        top = np.clip(faint + SEARCHED_DEX * self.band.per_dex, faint, np.maximum(bright, faint))
        faint = self._retreat(faint, top, z)
        lowered = self._retreat(top, faint, z)
        return faint, np.where((lowered < top) | (faint >= top), lowered, bright)

    def window(self, z: Array) -> tuple[Array, Array]:
        """The range of luminosity that is visible at each z; its ends are equal where there is none."""
        dimming = self.dimming(z)
        faint, bright = (
            limit + offset + dimming for limit, offset in zip(self.reachable_fluxes(z), self.offsets, strict=True)
        )
        low = np.clip(faint, *self.cut)
        return low, np.clip(bright, low, self.cut[1])

    @cached_property
    def nodes(self) -> Array:
        """Depths between which the limits are linear, with a node on each side of every jump."""
        nodes = self.space.nodes()
        jumps = np.concatenate((self.faint.jumps, self.bright.jumps))
        extra = np.concatenate(
            (jumps, jumps + 4 * slack(jumps), self.k_correction.nodes, self.rival[0].nodes if self.rival else ())
        )
        nodes = np.union1d(nodes, extra[(extra > nodes[0]) & (extra < nodes[-1])])
        # A function may jump anywhere, so halve the cells across which it moves fast.
        for _ in range(24 if self.faint.function or self.bright.function or self.k_correction.function else 0):
            parts = np.broadcast_arrays(*self.flux_limits(nodes), self.k_correction(nodes))
            steep = np.abs(np.diff(np.clip(parts, -BEYOND, BEYOND))).max(axis=0) > 0.005 * self.band.per_dex
            if not steep.any() or nodes.size + steep.sum() > MAX_NODES:
                break
            nodes = np.union1d(nodes, (nodes[1:][steep] + nodes[:-1][steep]) / 2)
        return nodes

    def shell(self, near: float, far: float) -> "Shell | None":
        """The part of the field between two depths, if it has any."""
        near, far = max(near, self.nodes[0]), min(far, self.space.far)
        inner = self.nodes[(self.nodes > near) & (self.nodes < far)]
        return Shell(self, np.concatenate(([near], inner, [far]))) if near < far else None


class Shell:
    """A field between two depths."""

    def __init__(self, field: Field, nodes: Array) -> None:
        self.field, self.nodes = field, nodes
        self._inner = field.area * field.space.volume(nodes[:1])[0]
        self.enclosed = self.enclosed_at(nodes)

    def enclosed_at(self, z: Array) -> Array:
        return self.field.area * self.field.space.volume(np.clip(z, self.nodes[0], self.nodes[-1])) - self._inner

    @cached_property
    def _thresholds(self) -> list[Threshold]:
        dimming = self.field.dimming(self.nodes)
        faint, bright = (np.clip(limit + dimming, -BEYOND, BEYOND) for limit in self.field.flux_limits(self.nodes))
        if self.field.faint.column is None and self.field.bright.column is None:
            bright = np.maximum(bright, faint)
        return [
            Threshold(each, self.enclosed)
            for each in (faint, bright)[: 1 + bool(self.field.bright.is_given or self.field.rival)]
        ]

    def cells(self, most: int | None = None) -> tuple[Array, Array]:
        """The middle and the volume of each thin slice of the shell, merged down to about ``most`` slices."""
        keep = np.ones(self.nodes.size, dtype=bool)
        if most is not None and self.nodes.size > most:
            keep[1:-1] = np.arange(1, self.nodes.size - 1) % (self.nodes.size // most) == 0
            at_jump = np.diff(self.nodes) < 1e-6 * self.nodes[1:]
            keep[1:] |= at_jump
        nodes = self.nodes[keep]
        return (nodes[1:] + nodes[:-1]) / 2, np.diff(self.enclosed[keep])

    def volumes_passed(self, brightness: Array, offsets: Any = None, inside: Array | None = None) -> list[Array]:
        """The volume in which each luminosity passes the faint limit, and that in which it passes the bright."""
        shifts = self.field.offsets if offsets is None else offsets
        passed = [
            each.volume_passed(brightness - shift, inside)
            for each, shift in zip(self._thresholds, shifts, strict=False)
        ]
        return passed if len(passed) == 2 else [passed[0], np.zeros(1)]

    def geometric_volume(self, brightness: Array, offsets: Any = None, inside: Array | None = None) -> Array:
        """The volume in which each luminosity lies inside the flux limits, leaving the luminosity cut aside."""
        faint, bright = self.volumes_passed(brightness, offsets, inside)
        volume = faint - bright
        return np.where(volume > 1e-12 * bright, volume, 0.0)

    @cached_property
    def _completeness_table(self) -> tuple[Array, Array, Array]:
        """Brightnesses, depths, and the mean completeness of each brightness in its visible volume out to each."""
        assert self.field.completeness is not None
        z, volume = self.cells(COMPLETENESS_GRID[1])
        dimming, (faint, bright) = self.field.dimming(z), self.field.flux_limits(z)
        low, high = self.field.window(z)
        reach = 6 * self.field.band.per_dex
        top = min(high.max(), low.max() + reach)
        levels = np.linspace(max(low.min(), min(low.max(), top) - 2 * reach), top, COMPLETENESS_GRID[0])
        levels = np.union1d(levels, np.quantile(low, np.linspace(0, 1, 200)))
        flux = levels[:, None] - dimming
        share = self.field.completeness(np.clip(flux, faint, np.maximum(bright, faint)), z)
        # A trace of weight on the nearest cell gives a value to brightnesses that no cell's middle shows.
        outside = np.maximum(faint - flux, flux - bright)
        weight = (
            volume * (outside <= 0)
            + volume.min(where=volume > 0, initial=np.inf) * 1e-6 / (1 + 1e3 * np.maximum(outside, 0)) ** 8
        )
        return levels, z, np.cumsum(weight * share, axis=1) / np.cumsum(weight, axis=1)

    def _mean_completeness(self, brightness: Array, z: Array | None = None) -> Array | float:
        if self.field.completeness is None:
            return 1.0
        levels, depths, table = self._completeness_table
        if z is None:
            return np.interp(brightness, levels, table[:, -1])
        from scipy.interpolate import interpn

        return interpn((levels, depths), table, (np.clip(brightness, *levels[[0, -1]]), np.clip(z, *depths[[0, -1]])))

    def volume(self, brightness: Array, offsets: Any = None, z: Array | None = None) -> Array:
        """The volume, weighted by completeness, in which each luminosity would be catalogued; out to z if given."""
        low, high = self.field.cut
        margin = slack(brightness, 1.0)
        volume = self.geometric_volume(brightness, offsets, None if z is None else self.enclosed_at(z))
        return (
            volume
            * ((brightness >= low - margin) & (brightness <= high + margin))
            * self._mean_completeness(brightness, z)
        )

    def kinks(self) -> Array:
        """The brightnesses between which the visible volume is linear."""
        kinks = [each.nodes + shift for each, shift in zip(self._thresholds, self.field.offsets, strict=False)]
        tabulated = [] if self.field.completeness is None else [self._completeness_table[0]]
        return np.concatenate([*kinks, *tabulated, self.field.cut])


def integrate_bins(shells: list[Shell], edges: Array) -> tuple[Array, Array, Array]:
    """For each bin of brightness: its visible volume times width, the same weighted by completeness, and the width
    over which anything is visible."""
    kinks = np.concatenate([edges, *(shell.kinks() for shell in shells)])
    kinks = kinks[(kinks > edges[0]) & (kinks < edges[-1])]
    after = np.searchsorted(edges, kinks)
    is_distinct = np.minimum(edges[after] - kinks, kinks - edges[after - 1]) > 8 * slack(kinks, 1.0)
    points = np.union1d(edges, kinks[is_distinct])
    middles, widths = (points[1:] + points[:-1]) / 2, np.diff(points)
    visible, effective = np.zeros(middles.size), np.zeros(middles.size)
    for shell in shells:
        visible += shell.geometric_volume(middles) * ((middles > shell.field.cut[0]) & (middles < shell.field.cut[1]))
        effective += shell.volume(middles)
    firsts = np.searchsorted(points, edges[:-1])
    totals = [np.add.reduceat(widths * each, firsts) for each in (visible, effective, effective > 0)]
    return totals[0], totals[1], totals[2]
