"""Under any selection: each object's distance is truncated to where that object would be visible."""

from functools import cached_property

import numpy as np

from ..._kernels import Array
from ..._kernels.radial_density import RadialDensity, shell_edges
from ..._kernels.truncated_pairs import compacted
from ...inference.evolution import Brightening
from ...survey.catalog import Catalog
from ...survey.region import Region, lattice
from ...survey.visibility import Visibility
from .along_luminosity import Population, Reach

CELL_DEX = 0.01
"""Objects this close in brightness are one kind. Their volumes differ by 2% at most, and the mean is exact."""
VALUE_CELL_DEX = 0.002
BINS_DEX = 4.0
"""What is visible is followed this far beyond the objects, to say how much of an empty bin is determined."""
EVOLVING_STRIPS, OUTER_STRIPS = 64, 16
FADED = 0.1
"""Beyond the farthest object, volume counts while it shows this much of what was visible there."""
ROUNDING = 1e-9


class AlongDistance:
    """An object stands for ``sum(density V) / sum(density V_visible)`` objects in the slice.

    The density against distance, clustering included, is estimated on thin shells. This is the two-dimensional
    stepwise estimate in the limit of narrow bins, and Cole's (2011) density-corrected Vmax. Objects of one visibility
    are merged into a kind, so that the cost hardly grows with their number. ``factors`` multiply the weights.
    """

    unlinked = 0

    def __init__(
        self,
        catalog: Catalog,
        visibility: Visibility,
        rows: Array,
        brightening: Brightening | None,
        edges: Array | None = None,
        index: Array | None = None,
        z_edges: Array | None = None,
    ) -> None:
        self._catalog = catalog
        self._visibility = visibility
        self._brightening = brightening
        self._edges = np.zeros(1) if edges is None else edges
        self._index = np.zeros(rows.size, dtype=np.intp) if index is None else index
        self._z_edges = z_edges
        objects = catalog.objects
        z = objects.z[rows]
        self._weight = objects.weight[rows]
        dex = 0.0 if brightening is None else brightening(z)
        # A quantity is taken not to evolve, though the luminosity that makes it visible may.
        self._values_evolve = brightening is not None and catalog.counts_luminosity
        self.de_evolved = objects.value[rows] - (catalog.scale.per_dex * dex if self._values_evolve else 0.0)
        self._lay_strips(z)
        self._sort_into_kinds(rows, dex)
        self._drop_faded_strips(z.max())
        self._shell = np.searchsorted(self._shell_edges, z)
        firsts = np.searchsorted(self._shell_of_strip, np.arange(self._shell_edges.size + 1))
        self._shell_volumes = np.add.reduceat(self._volumes, firsts, axis=1)
        # An object on the very corner of the slice has no volume. It is counted, and stands for no others.
        self._is_placed: Array = self._shell_volumes.sum(axis=1) > 0

    def _lay_strips(self, z: Array) -> None:
        """Shells have one density each. Strips divide them where the volume or the evolution must be followed."""
        near, far = self._visibility.whole.depths(2)[[0, -1]]
        inner = shell_edges(z)
        if self._z_edges is not None:
            # Each slice has shells of its own, but for those beyond all the objects.
            inner = np.union1d(inner, self._z_edges[(self._z_edges > z.min()) & (self._z_edges < z.max())])
        self._shell_edges = inner[(inner > near) & (inner < far)]
        extra = [np.geomspace(np.clip(z.max(), near, far), far, OUTER_STRIPS)]
        if self._values_evolve:
            extra.append(np.linspace(near, far, EVOLVING_STRIPS))
        if self._z_edges is not None:
            extra.append(self._z_edges)
        self._strip_edges = np.unique(np.concatenate([[near, far], self._shell_edges, *extra]).clip(near, far))

    def _sky_volumes(self, region: Region, per_dex: float, keys: Array) -> tuple[Array, Array, Array]:
        """The edges of cells of brightness, and the volume of each cell in each strip: weighted, and plain."""
        low, high = keys.min(), keys.max()
        if self._catalog.has_common_selection and self._edges.size > 1:
            shifts = self._shifts(self._strip_edges)
            low = np.clip(self._edges[0] - shifts.max(), low - BINS_DEX * per_dex, low)
            high = np.clip(self._edges[-1] - shifts.min(), high, high + BINS_DEX * per_dex)
        edges = lattice(low, high, CELL_DEX * per_dex)
        if self._brightening is None:
            cuts = np.append(region.cuts(), self._edges if self._catalog.has_common_selection else [])
            cuts = cuts[(cuts > edges[0]) & (cuts < edges[-1])]
            is_distinct = ~np.isin(edges.round(9), cuts.round(9))
            edges = np.union1d(edges[is_distinct], cuts)
        brightening = self._brightening
        shift = None if brightening is None else lambda z: per_dex * brightening(z)
        cells = region.moments(self._strip_edges, edges, shift)
        return edges, (cells.exposure / np.diff(edges)).T, (cells.visible / np.diff(edges)).T

    def _sort_into_kinds(self, rows: Array, dex: Array | float) -> None:
        catalog = self._catalog
        tables = [np.zeros((1, self._strip_edges.size - 1))]
        passes = np.zeros(rows.size, dtype=np.intp)
        exceeds = np.zeros(rows.size, dtype=np.intp)
        for sky, region, members in zip(
            catalog.skies, self._visibility.regions, self._visibility.members(catalog, rows), strict=True
        ):
            chosen = rows[members]
            if not chosen.size:
                continue
            shift = sky.per_dex * (dex[members] if isinstance(dex, np.ndarray) else dex)
            nominal = catalog.objects.nominal[chosen] - shift
            saturation = catalog.objects.saturation[chosen] - shift if sky.has_own_limits else np.zeros(0)
            matters = np.flatnonzero(saturation > nominal.min() - 3 * BINS_DEX * sky.per_dex)
            edges, volumes, visible = self._sky_volumes(region, sky.per_dex, np.append(nominal, saturation[matters]))
            first = sum(map(len, tables))
            cell = np.searchsorted(edges, nominal, "right") - 1
            # One exactly on a bright cut belongs to the cell below it.
            cell -= (volumes.sum(axis=1)[cell] == 0) & (cell > 0)
            passes[members] = first + cell
            exceeds[np.arange(rows.size)[members][matters]] = first + np.searchsorted(edges, saturation[matters]) - 1
            tables.append(volumes)
            self._cells = edges, visible
        table = np.vstack(tables)
        exceeds *= table.sum(axis=1)[exceeds] > 0

        code = compacted(passes * len(table) + exceeds)[1] if exceeds.any() else passes
        code = compacted(code * self._edges.size + self._index)[1]
        if self._values_evolve or len(catalog.skies) > 1:
            step = (VALUE_CELL_DEX if catalog.has_common_selection else CELL_DEX) * catalog.scale.per_dex
            cell = (np.floor(self.de_evolved / step) - np.floor(self.de_evolved.min() / step)).astype(np.intp)
            code = compacted(code * (cell.max() + 1) + cell)[1]
        self._kind = code
        example = np.empty(code.max() + 1, dtype=np.intp)
        example[code] = np.arange(code.size)
        count = np.bincount(code)
        self._volumes = np.maximum(table[passes[example]] - table[exceeds[example]], 0.0)
        self._kind_value = np.bincount(code, self.de_evolved) / count
        self._kind_bin = self._index[example]
        self._kind_share = np.bincount(code, self._visibility.shares(catalog, rows)) / count

    def _drop_faded_strips(self, farthest: float) -> None:
        whole = np.diff(self._visibility.whole.enclosed(self._strip_edges))
        totals = self._volumes.sum(axis=1)
        per_volume = np.divide(np.bincount(self._kind), totals, out=np.zeros(totals.size), where=totals > 0)
        visible = per_volume @ self._volumes / np.where(whole > 0, whole, np.inf)
        last = max(int(np.searchsorted(self._strip_edges, farthest)) - 1, 0)
        is_faded = visible[last + 1 :] < FADED * visible[last : last + 2].max()
        size = last + 1 + int(np.append(is_faded, True).argmax())
        self._idle_share = whole[size:].sum() / whole.sum()
        self._whole = whole[:size]
        self._volumes = self._volumes[:, :size]
        self._strip_edges = self._strip_edges[: size + 1]
        self._strip_z = (self._strip_edges[1:] + self._strip_edges[:-1]) / 2
        self._shell_of_strip = np.searchsorted(self._shell_edges, self._strip_z)

    def _shifts(self, z: Array) -> Array:
        if self._brightening is None or not self._values_evolve:
            return np.zeros(z.size)
        return self._catalog.scale.per_dex * self._brightening(z)

    def _fitted(self, factors: Array | float) -> tuple[Array, RadialDensity]:
        """The weight of each kind that has a volume, and the densities."""
        weights = self._weight * factors * self._is_placed[self._kind]
        by_kind = np.bincount(self._kind, weights)[self._is_placed]
        by_shell = np.bincount(self._shell, weights, self._shell_edges.size + 1)
        return by_kind, RadialDensity(self._shell_volumes[self._is_placed], by_kind, by_shell, self._weight.mean())

    @cached_property
    def _best(self) -> tuple[Array, RadialDensity]:
        return self._fitted(1.0)

    def _fit(self, factors: Array | float) -> tuple[Array, RadialDensity]:
        return self._best if np.isscalar(factors) else self._fitted(factors)

    @cached_property
    def reach(self) -> Reach:
        whole = self._whole.sum() * np.diff(self._edges)
        if not self._catalog.has_common_selection:
            return Reach.of(whole, whole, self._idle_share)
        # A luminosity is known where it is visible, and everywhere if it lies among those found.
        cells, visible = self._cells
        centres = (cells[1:] + cells[:-1]) / 2
        is_among = (centres >= self.de_evolved.min()) & (centres <= self.de_evolved.max()) & visible.any(axis=1)
        is_known = is_among[:, None] | (visible[:, : self._whole.size] > 0)
        known_below = np.vstack((np.zeros(self._whole.size), np.cumsum(is_known * np.diff(cells)[:, None], axis=0)))
        strips = zip(self._shifts(self._strip_z), known_below.T, strict=True)
        known = self._whole @ [np.diff(np.interp(self._edges - shift, cells, below)) for shift, below in strips]
        return Reach.of(known, whole, self._idle_share)

    def _unseen(self, fit: RadialDensity) -> tuple[Array, Array]:
        """For one object of each kind, in each strip: how many unseen it stands for, and which bin they are in."""
        placed = self._is_placed
        hidden = self._kind_share[placed, None] * self._whole - self._volumes[placed]
        hidden[np.abs(hidden) < ROUNDING * self._whole] = 0.0
        unseen = hidden * fit.density[self._shell_of_strip] / fit.exposure[:, None]
        if not self._values_evolve:
            return unseen, np.broadcast_to(self._kind_bin[placed, None], unseen.shape)
        bins = np.searchsorted(self._edges, self._kind_value[placed, None] + self._shifts(self._strip_z), "right") - 1
        return unseen, bins % self._edges.size

    def seen(self, factors: Array | float = 1.0) -> Array:
        return np.bincount(self._index, self._weight * factors, self._edges.size)[:-1]

    def phi(self, factors: Array | float = 1.0) -> Array:
        by_kind, fit = self._fit(factors)
        unseen, bins = self._unseen(fit)
        restored = np.bincount(bins.ravel(), (by_kind[:, None] * unseen).ravel(), self._edges.size)[:-1]
        return np.maximum(self.seen(factors) + restored, 0.0) / self.reach.exposure

    def _by_all_kinds(self, of_placed: Array) -> Array:
        of_all = np.zeros((self._is_placed.size, *of_placed.shape[1:]))
        of_all[self._is_placed] = of_placed
        return of_all

    def covariance(self, on_k: Array) -> tuple[Array, Array]:
        """That of phi, and of phi with k, summed over each object's influence. Its influence on k is given."""
        by_kind, fit = self._best
        unseen, bins = self._unseen(fit)

        def summed(row: Array, terms: Array) -> Array:
            size = self._edges.size
            return np.bincount((row * size + bins).ravel(), terms.ravel(), (row.max() + 1) * size).reshape(-1, size)

        direct = summed(np.arange(by_kind.size)[:, None], unseen)
        gradient = summed(self._shell_of_strip, by_kind[:, None] * unseen) - (fit.shares.T * by_kind) @ direct
        of_shell, of_kind = fit.response(gradient)
        of_kind = self._by_all_kinds(of_kind + direct)
        of_kind[np.arange(len(of_kind)), self._kind_bin] += 1.0
        of_shell = np.nan_to_num(of_shell[:, :-1] / self.reach.exposure)
        of_kind = np.nan_to_num(of_kind[:, :-1] / self.reach.exposure)
        # An object's influence is its weight times a row for its kind plus a row for its shell.
        kinds, shells = len(of_kind), len(of_shell)
        on_shell = self._weight * self._is_placed[self._kind]
        squares = np.bincount(self._kind * shells + self._shell, on_shell**2, kinds * shells).reshape(kinds, shells)
        mixed = of_kind.T @ squares @ of_shell
        of_phi = (of_kind.T * np.bincount(self._kind, self._weight**2)) @ of_kind
        of_phi += (of_shell.T * squares.sum(axis=0)) @ of_shell + mixed + mixed.T
        with_k = np.bincount(self._kind, self._weight * on_k) @ of_kind
        return of_phi, with_k + np.bincount(self._shell, on_shell * on_k, shells) @ of_shell

    def _per_exposure(self, fit: RadialDensity, factors: Array | float) -> Array:
        return self._weight * factors * self._by_all_kinds(self._kind_share[self._is_placed] / fit.exposure)[self._kind]

    def _contents(self, fit: RadialDensity) -> Array:
        """Each strip's volume times its density."""
        return self._whole * fit.density[self._shell_of_strip]

    def densities(self) -> Array:
        """The mean density in the slice that each object stands for."""
        fit = self._best[1]
        return self._per_exposure(fit, 1.0) * self._contents(fit).sum() / self._whole.sum()

    def influence_on_sums(self, terms: Array) -> Array:
        """For the sums of columns in which each object's term is in proportion to its entry in `densities`."""
        fit = self._best[1]
        by_kind = np.transpose([np.bincount(self._kind, column)[self._is_placed] for column in terms.T])
        contents = np.bincount(self._shell_of_strip, self._contents(fit))
        gradient = np.outer(contents / contents.sum(), terms.sum(axis=0)) - fit.shares.T @ by_kind
        of_shell, of_kind = fit.response(gradient)
        through_density = of_shell[self._shell] + self._by_all_kinds(of_kind)[self._kind]
        return terms + through_density * (self._weight * self._is_placed[self._kind])[:, None]

    def _by_slice(self, of_strips: Array) -> Array:
        z_edges = self._strip_edges[[0, -1]] if self._z_edges is None else self._z_edges
        return np.bincount(np.searchsorted(z_edges, self._strip_z), of_strips, z_edges.size + 1)[1:-1]

    def population(self, factors: Array | float = 1.0) -> Population:
        fit = self._fit(factors)[1]
        each = self._per_exposure(fit, factors)
        return Population(each / each.sum(), each.sum() * self._by_slice(self._contents(fit)))

    def live_volumes(self) -> Array:
        """Each slice's volume in which something that was found is visible; in a second row, over 1 + z."""
        return np.array([self._by_slice(self._whole), self._by_slice(self._whole / (1 + self._strip_z))])
