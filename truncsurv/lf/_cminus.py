"""Lynden-Bell's C-minus luminosity function, normalised, with luminosity evolution removed."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.double_truncation import solve_masses
from ..results.replicates import Replicates
from ..survey.catalog import Catalog, Objects
from ._density_evolution import density_evolution
from .binned import BinnedLuminosityFunction, slice_label
from .bins import Bins
from .de_evolution import DeEvolution
from .summing import typical_weight
from .unseen import DETERMINED, Reach, exposures, reach

BLOCK = 1 << 20


def _unseen(objects: Objects, weights: Array, shift: Array, edges: Array, tolerance: float) -> tuple[Array, Array]:
    """The number of objects in each bin that the limits hid, and the de-evolved values that the shape rests on."""
    unseen = np.zeros(edges.size - 1)
    if not objects.z.size:
        return unseen, np.zeros(0)
    windows, keep = objects.windows(shift).largest_connected()
    weights, shift = weights[keep], shift[keep]
    mass, visible = solve_masses(windows, weights, tolerance)
    running, stands_for = np.append(0.0, np.cumsum(mass)), weights / visible
    fainter, brighter = running[windows.start], running[windows.stop]
    # Only bins that reach outside some window hold unseen objects.
    needed = np.flatnonzero((edges[:-1] < objects.low.max()) | (edges[1:] > objects.high.min()))
    for run in np.split(needed, np.flatnonzero(np.diff(needed) > 1) + 1) if needed.size else ():
        points, step = edges[run[0] : run[-1] + 2, None], max(BLOCK // run.size, 1)
        for rows in (slice(first, first + step) for first in range(0, shift.size, step)):
            below = running[np.searchsorted(windows.values, points - (shift[rows] if shift.any() else 0.0))]
            hidden = np.minimum(below, fainter[rows]) + np.maximum(below - brighter[rows], 0.0)
            unseen[run] += np.diff(hidden, axis=0) @ stands_for[rows]
    return unseen, windows.values


@dataclass(frozen=True)
class _Problem:
    """Everything that one evaluation, or one bootstrap replicate, needs."""

    removal: DeEvolution
    members: list[Array]
    indices: list[Array]
    edges: Array

    @cached_property
    def slices(self) -> list[Objects]:
        return [self.removal.objects.take(rows) for rows in self.members]

    def totals(self, factors: Array) -> Array:
        """The seen weight in each bin of each slice."""
        parts = zip(self.members, self.indices, strict=True)
        return np.array([np.bincount(index, factors[rows], self.edges.size)[:-1] for rows, index in parts])

    def unseen(self, weights: Array, k: float, tolerance: float) -> list[tuple[Array, Array]]:
        parts = zip(self.members, self.slices, strict=True)
        return [
            _unseen(each, weights[rows], self.removal.shift(each.z, k), self.edges, tolerance) for rows, each in parts
        ]

    def __call__(self, rng: np.random.Generator) -> Array:
        weights, k = self.removal.draw(rng)
        return np.array([self.totals(weights), [unseen for unseen, _ in self.unseen(weights, k, 1e-3)]])


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CMinusLuminosityFunction(BinnedLuminosityFunction):
    """A binned luminosity function with the evolution that was removed from it.

    Attributes
    ----------
    k, k_error : float
        The index in ``L ~ (1 + z)^k``; its error is 0 if it was fixed or assumed.
    slice_z : tuple of float
        The Efron-Petrosian z that remains in each slice.
    """

    k: float
    k_error: float
    slice_z: tuple[float, ...]
    _problem: _Problem
    _replicates: Replicates
    _exposure: Array
    _evolution: dict[str, Any]

    def density_evolution(self, z_bins: Any = None, **keywords: Any) -> Any:
        """`density_evolution` of the same catalog with the same evolution, by default in the same slices."""
        return density_evolution(
            self.catalog, self._bins.z_edges if z_bins is None else z_bins, **(self._evolution | keywords)
        )

    def _variances(self, executor: Executor | None = None) -> Array:
        if "_bootstrap" not in self.__dict__:
            seen, unseen = np.stack(self._replicates.run(self._problem, "C-minus errors", executor), axis=1)
            seen, total = seen - seen.mean(axis=0), seen + unseen - (seen + unseen).mean(axis=0)
            # The seen part's variance is known exactly, so only the rest is left to the noise of the draws.
            spread = (seen * seen).sum(axis=0)
            slope = (seen * total).sum(axis=0) / np.where(spread > 0, spread, 1.0)
            variance = slope**2 * self._variance + ((total - slope * seen) ** 2).sum(axis=0) / (len(seen) - 1)
            self.__dict__["_bootstrap"] = variance / self._exposure**2
        return self.__dict__["_bootstrap"]


def cminus(
    catalog: Catalog,
    bins: Any,
    z_bins: Any = None,
    evolution: Any = "auto",
    *,
    law: Any = None,
    n_resamples: int = 100,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> CMinusLuminosityFunction:
    """Estimate a luminosity function without assuming a uniform density (Lynden-Bell 1971).

    In each slice the shape is the Lynden-Bell estimate or, with two limits, the Efron-Petrosian one. An object whose
    window holds the share ``F_i`` of it stands for ``w_i / F_i`` objects at its redshift, so that
    ``phi V dM = sum(w_i in the bin) + sum(w_i / F_i * P(in the bin at z_i, and outside window i))``.

    The result describes the whole slice. Its column ``determined`` is the share of each bin that is visible or lies
    inside the estimated range of luminosity. Below 0.9, ``phi`` is masked and ``phi_lower`` is a lower limit.

    Parameters
    ----------
    catalog, bins, z_bins
        As for `page_carrera`.
    evolution : "auto", None or float
        ``"auto"`` fits one k in ``L ~ (1 + z)^k`` to the whole catalog. If its error is at most 1, or independence
        fails at 3 sigma, it is removed and its uncertainty enters the errors. Otherwise k = 0 is assumed, and the
        column ``dlogphi_dk`` says how much that matters. None assumes independence, and a number fixes k.
    law : function of (z, k), optional
        As for `fit_evolution`.
    n_resamples : int
        Bootstrap draws for the errors, which are computed on first use.
    rng : int or Generator
        Seeds the bootstrap. ``phi`` does not depend on it.
    executor : concurrent.futures.Executor, optional
        Runs the bootstrap, at once.
    progress : bool
        Whether a long bootstrap shows a progress bar.

    Returns
    -------
    CMinusLuminosityFunction

    Examples
    --------
    >>> quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    >>> round(ts.lf.cminus(quasars, np.arange(-29, -22, 0.5), z_bins=[0.4, 1.0, 2.2]).k)
    3
    """
    grid, replicates = Bins(catalog, bins, z_bins), Replicates.plan(n_resamples, rng, progress)
    removal = DeEvolution.choose(catalog, evolution, law)
    objects, k, k_error, notes = removal.objects, removal.k, removal.k_error, [removal.note]
    members = grid.members(objects.z)
    indices = [grid.index(objects.brightness[rows], part) for rows, part in zip(members, grid.slices, strict=True)]
    problem = _Problem(removal, members, indices, grid.edges)
    seen = problem.totals(objects.full_weight)

    def estimate(k: float) -> tuple[Array, Array, list[Reach], list[Array]]:
        unseen, ranges = zip(*problem.unseen(objects.full_weight, k, 1e-9), strict=True)
        reaches = []
        for part, values in zip(grid.slices, ranges, strict=True):
            shifts = [removal.shift(shell.cells()[0], k) for shell in part.shells]
            reaches.append(
                reach(part, grid.edges, (values[0], values[-1]) if values.size else (np.inf, -np.inf), shifts)
            )
        exposure = exposures(grid, reaches)
        return (seen + np.array(unseen)) / exposure, exposure, reaches, list(ranges)

    phi, exposure, reaches, ranges = estimate(k)
    extra = {"determined": np.array([each.determined for each in reaches])}
    if removal.law is not None and isinstance(evolution, str) and not k_error:
        notes.append("dlogphi_dk gives the change in log10 phi for each unit of k")
        with np.errstate(all="ignore"):
            change = np.log10(estimate(0.5)[0] / estimate(-0.5)[0])
        extra["dlogphi_dk"] = np.where(np.isfinite(change) & (extra["determined"] >= DETERMINED), change, np.nan)
    slice_z = []
    for part, each, values, extent in zip(grid.slices, problem.slices, ranges, reaches, strict=True):
        shift = removal.shift(each.z, k)
        slice_z.append(float(each.pair_sum(shift).z) if each.z.size > 1 else np.nan)
        facts = [
            f"remaining Efron-Petrosian z = {slice_z[-1]:z.2f}"
            if np.isfinite(slice_z[-1])
            else "too few objects to test"
        ]
        if values.size and (
            outside := np.count_nonzero(
                np.abs(np.clip(each.brightness - shift, *values[[0, -1]]) - (each.brightness - shift)) > 1e-9
            )
        ):
            facts.append(f"{outside} beyond a gap in the risk sets are counted but do not shape the estimate")
        if values.size and extent.idle_share > 0.01:
            facts.append(f"{extent.idle_share:.0%} of the volume shows none of the luminosities found, and is left out")
        notes.append(f"{slice_label(catalog.space, part.near, part.far)}: {'; '.join(facts)}")
    count = problem.totals(np.ones(len(catalog)))
    with np.errstate(divide="ignore"):
        one_object = typical_weight(problem.totals(objects.weight), count) / [part.effective for part in grid.slices]
    result = CMinusLuminosityFunction(
        "C-minus",
        catalog,
        grid,
        count.astype(int),
        phi,
        problem.totals(objects.full_weight**2),
        one_object,
        ("Lynden-Bell 1971, MNRAS 155, 95", "Efron & Petrosian 1999, JASA 94, 824"),
        notes,
        extra,
        {"k": k, "k_error": k_error, "slice_z": slice_z, "n_resamples": replicates.count},
        k=k,
        k_error=k_error,
        slice_z=tuple(slice_z),
        _problem=problem,
        _replicates=replicates,
        _exposure=exposure,
        _evolution={"evolution": evolution, "law": law},
    )
    if executor is not None:
        result._variances(executor)
    return result
