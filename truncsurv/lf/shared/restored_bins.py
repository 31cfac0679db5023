"""A binned function in which the unseen objects are restored, with errors from each object's influence."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._kernels import Array
from ...fitting.replicates import Bootstrap, Replicates
from ...inference.evolution import Brightening
from ...survey.catalog import Catalog
from .along_distance import AlongDistance
from .binned_result import DETERMINED, BinErrors
from .binning import Bins
from .de_evolution import DeEvolution, Reweighted, bootstrap_error
from .restoring import restoration

MOST_BINS = 500
"""In one slice. Each object has an influence on every bin."""


@dataclass(frozen=True)
class _Slices:
    """The restoration of each slice at one k; None where a slice is empty."""

    restorations: list[Any]
    members: list[Array]
    size: int

    def phi(self, factors: Array | None = None) -> Array:
        phi = np.zeros((len(self.members), self.size))
        for row, (each, rows) in enumerate(zip(self.restorations, self.members, strict=True)):
            if each is not None:
                phi[row] = each.phi(1.0 if factors is None else factors[rows])
        return phi


class RestoredBins:
    def __init__(self, catalog: Catalog, bins: Bins, removal: DeEvolution) -> None:
        self._catalog = catalog
        self._bins = bins
        self._removal = removal
        bins.allow_for(removal.brightening())
        objects = catalog.objects
        self.members = bins.members(objects.z)
        pairs = zip(bins.slices, self.members, strict=True)
        self._indices = [bins.index_in(part, objects.value[rows]) for part, rows in pairs]
        self._best = self._slices(removal.brightening())
        self.restorations = self._best.restorations
        self.is_along_distance = any(isinstance(each, AlongDistance) for each in self.restorations)

        self.count = np.array([bins.total(index) for index in self._indices])
        weight = [
            bins.total(index, objects.weight[rows]) for index, rows in zip(self._indices, self.members, strict=True)
        ]
        self.one_object = bins.one_object(np.array(weight), self.count)
        self.phi = self._best.phi()
        self.determined = bins.complete_shares()
        self.counted = np.zeros(self.phi.shape)
        for row, each in enumerate(self.restorations):
            if each is not None:
                self.determined[row] *= each.reach.determined
                self.counted[row] = each.seen() / each.reach.exposure
        if not catalog.has_common_selection:
            # A cut in luminosity hides a known part of a bin, where an object's own limit does not.
            covered = np.array([part.covered_width for part in bins.slices]) / bins.widths
            self._covered = np.where(self.determined >= DETERMINED, covered, 1.0)
        else:
            self._covered = np.ones(self.phi.shape)
        self.phi /= self._covered
        self.phi[np.isnan(self.one_object) & (self.count == 0)] = np.nan
        self.counted = np.minimum(self.counted, self.phi)
        has_slope = removal.k_error or removal.is_assumed
        self.log_slope = (
            removal.log_slope(self._phi_at, self.phi * self._covered) if has_slope else np.zeros(self.phi.shape)
        )

    def _slices(self, brightening: Brightening | None) -> _Slices:
        restore = partial(restoration, self._catalog, brightening=brightening, edges=self._bins.edges)
        restorations = [
            restore(part.visibility, rows, index=index) if rows.size and part.visibility.whole.shells else None
            for part, rows, index in zip(self._bins.slices, self.members, self._indices, strict=True)
        ]
        return _Slices(restorations, self.members, self._bins.widths.size)

    def _phi_at(self, brightening: Brightening | None) -> Array:
        return self._slices(brightening).phi()

    def errors(self) -> BinErrors:
        """By the infinitesimal jackknife, which is what a bootstrap tends to in a large sample, without its noise."""
        size = self._bins.widths.size
        response = self._removal.response
        blocks = np.zeros((len(self.members), size, size))
        with_k = np.zeros(self.phi.shape)
        for row, (each, members) in enumerate(zip(self.restorations, self.members, strict=True)):
            if each is not None:
                of_phi, of_both = each.covariance(np.zeros(members.size) if response is None else response[members])
                blocks[row] = of_phi / np.outer(self._covered[row], self._covered[row])
                with_k[row] = of_both / self._covered[row]
        variance = np.diagonal(blocks, axis1=1, axis2=2) + 0 * self.phi
        if response is None:
            return BinErrors(variance, list(blocks))
        slope = np.nan_to_num(self.phi * self.log_slope)
        paired = with_k + slope * self._removal.k_error**2 / 2
        return BinErrors(variance + 2 * paired * slope, list(blocks), (paired.ravel(), slope.ravel()))

    def bootstrap_errors(self, replicates: Replicates, executor: Any) -> BinErrors:
        make_task = partial(Reweighted.of, self._catalog, self._best.phi, self._removal, self.log_slope)
        draws = np.nan_to_num(Bootstrap(replicates, make_task, "C-minus", executor).draws) / self._covered
        error = bootstrap_error(draws)
        flat = draws.reshape(len(draws), -1)
        spread = flat.std(axis=0, ddof=1)
        scaled = (flat - flat.mean(axis=0)) * np.divide(
            error.ravel(), spread, out=np.zeros(spread.size), where=spread > 0
        )
        return BinErrors(error**2 + 0 * self.phi, factor=scaled / np.sqrt(len(draws) - 1))

    def facts(self, row: int) -> list[str]:
        """What a reader must know of one slice."""
        each = self.restorations[row]
        if each is None:
            return ["nothing was found, so the upper limits are for a uniform density"]
        facts = []
        if each.unlinked:
            facts.append(f"{each.unlinked} beyond a gap in the risk sets are counted but do not shape the estimate")
        if each.reach.idle_share > 0.01:
            facts.append(
                f"{each.reach.idle_share:.0%} of the volume shows too few of the objects found, and is left out"
            )
        return facts
