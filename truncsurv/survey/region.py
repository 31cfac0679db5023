"""The one home of integrals over the visible region: along depth for a brightness, and over the cells of a grid."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels import Array, moments
from .._kernels.moments import Moments, Strips
from .._kernels.ties import slack
from .._kernels.visible_volume import Threshold
from .field import Field, thinned_nodes
from .selection.flux_limits import BEYOND
from .selection.grid import Grid

FEW_FIELDS = 8
"""Up to this many are followed one by one. More are summed on a grid, so that the cost is not fields times objects."""
GRID_STRIPS = 600
GRID_STEP_DEX = 0.005
"""Volumes change by 2% over this step, and interpolation follows them to 1e-4."""
COARSEST_STEP_DEX = 0.04
MOST_CELLS = 4000
HAIR = 1e-7
"""The width of the cells on either side of a cut in luminosity, across which the volume jumps."""

type Shift = Callable[[Array], Array]


class Coverage(NamedTuple):
    """What a region shows of each bin of brightness."""

    visible: Array
    """The volume times width in which anything could be catalogued."""
    exposure: Array
    """The same, weighted by the chance."""
    width: Array
    """The width over which anything is visible anywhere."""


def lattice(low: float, high: float, step: float) -> Array:
    """Multiples of a step from below ``low`` to above ``high``, which are the same for any part of a catalog."""
    step *= 2.0 ** max(np.ceil(np.log2((high - low) / step / MOST_CELLS + 1e-300)), 0)
    return step * np.arange(np.floor(low / step) - 1, np.ceil(high / step) + 2)


class Shell:
    """A field between two depths."""

    def __init__(self, field: Field, near: float, far: float) -> None:
        self.field = field
        self.selection = field.selection
        inner = field.nodes[(field.nodes > near) & (field.nodes < far)]
        self.nodes = np.concatenate(([near], inner, [far]))

    def enclosed(self, z: Array) -> Array:
        """The shell's volume out to each depth."""
        volume = self.field.space.volume
        return self.field.area * (volume(np.clip(z, self.nodes[0], self.nodes[-1])) - volume(self.nodes[:1]))

    def strips(self, z_edges: Array | None = None, most: int | None = None) -> Strips:
        """The shell in thin strips, about ``most`` of them, that do not cross the edges of the rows."""
        nodes = self.nodes if most is None else thinned_nodes(self.nodes, most)
        if z_edges is None:
            z_edges = nodes[[0, -1]]
        nodes = np.union1d(nodes, z_edges[(z_edges > nodes[0]) & (z_edges < nodes[-1])])
        nodes = nodes[(nodes >= z_edges[0]) & (nodes <= z_edges[-1])]
        z = (nodes[1:] + nodes[:-1]) / 2
        return Strips(z, np.diff(self.enclosed(nodes)), np.searchsorted(z_edges, nodes[:-1], "right") - 1)

    @cached_property
    def chance(self) -> float:
        """That of a sharp selection."""
        return float(self.selection.probability(np.zeros(1), self.nodes[-1:])[0])

    @cached_property
    def _thresholds(self) -> list[Threshold]:
        faint, bright = np.clip(self.selection.limits(self.nodes), -BEYOND, BEYOND)
        enclosed = self.enclosed(self.nodes)
        if bright.min() == BEYOND:
            return [Threshold(faint, enclosed)]
        return [Threshold(faint, enclosed), Threshold(np.maximum(bright, faint), enclosed)]

    def volume_in_window(self, brightness: Array, out_to: Array | None = None) -> Array:
        """The volume of all the depths at which each brightness is inside the window, which need not be one stretch."""
        inside = None if out_to is None else self.enclosed(out_to)
        volume, *too_bright = (each.volume_passed(brightness, inside) for each in self._thresholds)
        for hidden in too_bright:
            volume -= hidden
            volume[volume <= 1e-12 * hidden] = 0.0
        low, high = self.selection.cut
        if np.isfinite([low, high]).any():
            margin = slack(brightness, 1.0)
            volume[(brightness < low - margin) | (brightness > high + margin)] = 0.0
        return volume

    def kinks(self) -> Array:
        """The brightnesses between which that volume is linear."""
        return np.concatenate([*(each.nodes for each in self._thresholds), self.selection.cut])


class Region:
    """Some fields between two depths."""

    def __init__(self, fields: Iterable[Field], near: float = 0.0, far: float = np.inf) -> None:
        alike: dict[int, list[Field]] = {}
        for field in fields:
            alike.setdefault(id(field.selection), []).append(field)
        self.shells = []
        for field, *others in alike.values():
            if others:
                field = replace(field, area=field.area + sum(other.area for other in others))
            if max(near, field.nodes[0]) < min(far, field.space.far):
                self.shells.append(Shell(field, max(near, field.nodes[0]), min(far, field.space.far)))
        self._is_exact = len(self.shells) <= FEW_FIELDS and all(shell.selection.is_sharp for shell in self.shells)

    @property
    def is_one_window(self) -> bool:
        """Whether everything inside one window at each depth has the same chance, and nothing else has any."""
        return len(self.shells) == 1 and self._is_exact

    @cached_property
    def _ends(self) -> Array:
        return np.array([shell.nodes[[0, -1]] for shell in self.shells]).reshape(-1, 2)

    @property
    def _per_dex(self) -> float:
        return self.shells[0].field.per_dex

    def depths(self, most: int) -> Array:
        """About ``most`` depths through the region, with both sides of each field's ends and jumps."""
        share = max(most // len(self.shells), 2)
        nodes = np.concatenate([thinned_nodes(shell.nodes, share) for shell in self.shells[:most]])
        longest = self.shells[int(np.argmax(np.diff(self._ends)))]
        ends = np.concatenate((self._ends.ravel() * (1 - 1e-9), self._ends.ravel(), self._ends.ravel() * (1 + 1e-9)))
        nodes = np.unique(np.concatenate((nodes, thinned_nodes(longest.nodes, most), ends)))
        nodes = nodes[(nodes >= self._ends.min()) & (nodes <= self._ends.max())]
        return nodes if nodes.size <= 4 * most else np.append(nodes[: -1 : nodes.size // (2 * most)], nodes[-1])

    def enclosed(self, z: Array) -> Array:
        """The whole volume out to each depth, visible or not."""
        return sum((shell.enclosed(z) for shell in self.shells), np.zeros(z.shape))

    def extent(self) -> tuple[float, float]:
        """The faintest and the brightest that is visible anywhere."""
        windows = np.hstack([shell.selection.window(thinned_nodes(shell.nodes, 100)) for shell in self.shells])
        is_open = windows[0] < windows[1]
        return windows[0].min(initial=np.inf, where=is_open), windows[1].max(initial=-np.inf, where=is_open)

    def cuts(self) -> Array:
        """The faint cut and the bright cut of each field, in two rows."""
        return np.transpose([shell.selection.cut for shell in self.shells]).reshape(2, -1)

    def moments(self, z_edges: Array, edges: Array, shift: Shift | None = None) -> Moments:
        """The integrals over each cell of a grid. With ``shift``, edges are brightnesses less their evolution."""
        most = None if self._is_exact else GRID_STRIPS
        return self._moments(
            lambda shell, thinning: shell.strips(z_edges, most and most // thinning), z_edges.size - 1, edges, shift
        )

    def profiles(self, z: Array, edges: Array) -> Moments:
        """The same at exact depths, with each field's area in the place of a volume."""

        def at_depths(shell: Shell, _: int) -> Strips:
            rows = np.flatnonzero((z >= shell.nodes[0]) & (z <= shell.nodes[-1]))
            return Strips(z[rows], np.full(rows.size, shell.field.area), rows)

        return self._moments(at_depths, z.size, edges, None)

    def _moments(
        self, strips_of: Callable[[Shell, int], Strips], rows: int, edges: Array, shift: Shift | None
    ) -> Moments:
        sums = np.zeros((5, rows, edges.size - 1))
        # The errors of many fields average out, so each of them can be integrated more coarsely.
        thinning = min(int(np.sqrt(sum(not shell.selection.is_sharp for shell in self.shells))), 8)
        sharp = []
        for shell in self.shells:
            strips = strips_of(shell, 1 if shell.selection.is_sharp else thinning)
            if not strips.z.size:
                continue
            evolution = np.zeros(strips.z.size) if shift is None else shift(strips.z)
            low, high = shell.selection.window(strips.z) - evolution
            if shell.selection.is_sharp:
                sharp.append((*strips, low, high, np.full(low.size, shell.chance)))
                continue
            step = min(GRID_STEP_DEX * thinning, COARSEST_STEP_DEX) * self._per_dex
            fine = np.union1d(edges, lattice(edges[0], edges[-1], step).clip(edges[0], edges[-1]))
            start = np.maximum(fine[:-1], low[:, None])
            stop = np.minimum(fine[1:], high[:, None])
            is_inside = start < stop
            if not is_inside.any():
                continue
            # Pieces outside the window are moved into it, so that users' functions see only what they expect.
            used = np.ix_(is_inside.any(axis=1), is_inside.any(axis=0))
            middle = np.clip((start + stop) / 2, low[:, None], high[:, None]) + evolution[:, None]
            chance = shell.selection.probability(middle[used], strips.z[used[0]])[is_inside[used]]
            strip, piece = np.nonzero(is_inside)
            cell = np.searchsorted(edges, fine[:-1], "right") - 1
            pieces = Strips(*(column[strip] for column in strips))
            sums += moments.in_pieces(pieces, start[is_inside], stop[is_inside], chance, cell[piece], rows, edges)
        if sharp:
            z, volume, row, low, high, chance = map(np.concatenate, zip(*sharp, strict=True))
            sums += moments.in_windows(Strips(z, volume, row), low, high, chance, rows, edges)
        return Moments(*sums)

    def _fine_edges(self, low: float, high: float) -> Array:
        cuts = self.cuts().ravel()
        cuts = cuts[(cuts > low - HAIR) & (cuts < high + HAIR)]
        edges = lattice(low, high, GRID_STEP_DEX * self._per_dex)
        return np.unique(np.concatenate((edges, cuts - HAIR, cuts, cuts + HAIR)))

    def volume(self, brightness: Array, out_to: Array | None = None) -> Array:
        """The volume, weighted by the chance, in which each brightness would be catalogued; out to a depth if given."""
        if self._is_exact or not brightness.size:
            of_shells = (
                shell.chance * shell.volume_in_window(brightness, out_to) for shell in self.shells if brightness.size
            )
            return sum(of_shells, np.zeros(brightness.size))
        edges = self._fine_edges(brightness.min(), brightness.max())
        z_edges = np.array([0.0, np.inf]) if out_to is None else self.depths(GRID_STRIPS // 2)
        volumes = np.cumsum(self.moments(z_edges, edges).exposure, axis=0) / np.diff(edges)
        centres = (edges[1:] + edges[:-1]) / 2
        # An object exactly on a cut is inside it.
        faint_cuts, bright_cuts = self.cuts()
        centres[np.isin(edges[:-1], faint_cuts)] -= 0.75 * HAIR
        centres[np.isin(edges[1:], bright_cuts)] += 0.75 * HAIR
        if out_to is None:
            return np.interp(brightness, centres, volumes[-1])
        return Grid(centres, z_edges, np.vstack((np.zeros(centres.size), volumes)).T)(brightness, out_to)

    def coverage(self, edges: Array) -> Coverage:
        if self._is_exact:
            kinks = np.concatenate([edges, *(shell.kinks() for shell in self.shells)])
        else:
            kinks = self._fine_edges(edges[0], edges[-1])
        kinks = kinks[(kinks > edges[0]) & (kinks < edges[-1])]
        after = np.searchsorted(edges, kinks)
        is_distinct = np.minimum(edges[after] - kinks, kinks - edges[after - 1]) > 8 * slack(kinks, 1.0)
        points = np.union1d(edges, kinks[is_distinct])
        widths = np.diff(points)
        if self._is_exact:
            middles = (points[1:] + points[:-1]) / 2
            exposure = self.volume(middles) * widths
            visible = sum(shell.volume_in_window(middles) for shell in self.shells) * widths
        else:
            cells = self.moments(np.array([0.0, np.inf]), points)
            exposure = cells.exposure[0]
            visible = cells.visible[0]
        firsts = np.searchsorted(points, edges[:-1])
        return Coverage(*(np.add.reduceat(each, firsts) for each in (visible, exposure, widths * (exposure > 0))))
