"""Lynden-Bell's C-minus luminosity function, normalised, with luminosity evolution removed."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...fitting.replicates import Replicates
from ...survey.catalog import Catalog
from ...survey.comparable import Comparable
from ..shared.binned_result import DETERMINED, BinnedLuminosityFunction
from ..shared.binning import Bins
from ..shared.de_evolution import DeEvolution
from ..shared.restored_bins import MOST_BINS, RestoredBins
from .cumulative import CumulativeLuminosityFunction, cumulative
from .density_evolution import DensityEvolution, density_evolution

REFERENCES = ("Lynden-Bell 1971, MNRAS 155, 95", "Efron & Petrosian 1999, JASA 94, 824")
ALONG_DISTANCE = "Cole 2011, MNRAS 416, 739"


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
    _evolution: dict[str, Any]

    def same_call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if self.k_error:
            return arguments, keywords
        return arguments[:2], keywords | {"evolution": self.k or None}

    def density_evolution(self, z_bins: Any = None, **keywords: Any) -> DensityEvolution:
        """`density_evolution` of the same catalog with the same evolution, by default in the same slices."""
        z_bins = self._bins.z_edges if z_bins is None else z_bins
        return density_evolution(self.catalog, z_bins, **(self._evolution | keywords))

    def cumulative(self, **keywords: Any) -> CumulativeLuminosityFunction:
        """`cumulative` of the same catalog with the same evolution."""
        return cumulative(self.catalog, **(self._evolution | keywords))


def cminus(
    catalog: Catalog,
    bins: Any,
    z_bins: Any = None,
    evolution: Any = "auto",
    *,
    law: Any = None,
    n_resamples: int | None = None,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> CMinusLuminosityFunction:
    """Estimate a luminosity or mass function without assuming a uniform density (Lynden-Bell 1971).

    Under one window at each depth, the shape in each slice is the Lynden-Bell estimate or, with two limits, the
    Efron-Petrosian one. An object whose window holds the share ``F_i`` of it stands for ``w_i / F_i`` objects at its
    redshift, so that ``phi V dM = sum(w_i in the bin) + sum(w_i / F_i * P(in the bin at z_i, outside window i))``.

    Under any other selection, for a ``quantity``, and beyond 50,000 objects in a slice, the same estimate is made on
    distance. That gives the density ``rho`` in thin shells, and ``phi V dM = sum(w_i integral(rho dV) / integral(rho
    p_i dV))``, where ``p_i`` is the chance that object i would be catalogued at each distance (Cole 2011).

    The result describes the whole slice. Its column ``determined`` is the share of each bin that is visible or lies
    inside the estimated range of luminosity. Below 0.9, ``phi`` is masked and ``phi_lower`` is a lower limit.

    Parameters
    ----------
    catalog, bins, z_bins
        As for `page_carrera`.
    evolution : "auto", None or float
        ``"auto"`` fits one k in ``L ~ (1 + z)^k`` to the whole catalog. If its error is at most 1, or independence
        fails at 3 sigma, it is removed and its uncertainty enters the errors. Under limits of the objects' own, or
        for a quantity, only the second counts. Otherwise k = 0 is assumed, and the column ``dlogphi_dk`` says how much
        that matters.
        None assumes independence, and a number fixes k.
    law : function of (z, k), optional
        As for `fit_evolution`.
    n_resamples : int, optional
        Take the errors from this many bootstrap draws. By default they come from each object's influence on the
        estimate, which has no noise of its own.
    rng, executor, progress
        For that bootstrap: its seed, where to run it, and whether a long one shows a progress bar.

    Returns
    -------
    CMinusLuminosityFunction

    Examples
    --------
    >>> quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    >>> round(ts.lf.cminus(quasars, np.arange(-29, -22, 0.5), z_bins=[0.4, 1.0, 2.2]).k)
    3
    """
    grid = Bins(catalog, bins, z_bins, MOST_BINS)
    replicates = None if n_resamples is None else Replicates.plan(n_resamples, rng, progress)
    removal = DeEvolution.choose(catalog, evolution, law)
    restored = RestoredBins(catalog, grid, removal)
    errors = restored.errors() if replicates is None else restored.bootstrap_errors(replicates, executor)

    notes = [removal.note]
    extra = {"determined": restored.determined}
    if removal.is_assumed and len(catalog):
        notes.append("dlogphi_dk gives the change in log10 phi for each unit of k")
        is_known = (restored.determined >= DETERMINED) & (restored.phi > 0)
        extra["dlogphi_dk"] = np.where(is_known, restored.log_slope / np.log(10), np.nan)
    if removal.k and not catalog.counts_luminosity:
        notes.append(f"that is of the luminosity; {catalog.scale.axis.name} is taken not to evolve within a slice")
    comparable = Comparable(catalog)
    slice_z = []
    for row, (part, members) in enumerate(zip(grid.slices, restored.members, strict=True)):
        is_member = np.zeros(len(catalog), dtype=bool)
        is_member[members] = True
        z = float(comparable.pair_sum(removal.brightening(), is_member).z)
        slice_z.append(z)
        test = f"remaining Efron-Petrosian z = {z:z.2f}" if np.isfinite(z) else "too few objects to test"
        notes.append(f"{catalog.space.label(part.near, part.far)}: {'; '.join([test, *restored.facts(row)])}")
    settings: dict[str, Any] = {"k": removal.k, "k_error": removal.k_error, "slice_z": slice_z}
    return CMinusLuminosityFunction(
        "C-minus",
        catalog,
        grid,
        restored.count.astype(int),
        restored.phi,
        errors,
        restored.one_object,
        (*REFERENCES, ALONG_DISTANCE) if restored.is_along_distance else REFERENCES,
        notes,
        extra,
        settings if replicates is None else settings | {"n_resamples": replicates.count},
        restored.counted,
        partial(cminus, bins=bins, z_bins=z_bins, evolution=removal.k or None, law=removal.law),
        k=removal.k,
        k_error=removal.k_error,
        slice_z=tuple(slice_z),
        _evolution={"evolution": evolution, "law": law},
    )
