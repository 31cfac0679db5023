"""The comoving density, or the formation rate, against redshift."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import MaskedColumn, QTable

from ..._kernels import Array
from ...errors import InputError
from ...fitting.replicates import Replicates
from ...plotting import axes
from ...results.estimate import with_unit
from ...results.result import ONE_SIGMA, Result
from ...survey.band import Scale
from ...survey.catalog import Catalog, require_catalog
from ..shared.binning import slice_edges, slice_members
from ..shared.count_bounds import poisson_bounds
from ..shared.cumulative_counts import CumulativeCounts
from ..shared.de_evolution import DeEvolution

FAINTEST_SHARE = 0.05
"""By default the threshold leaves out this share of the objects, whose weights are the least sure."""


@dataclass(frozen=True, repr=False, eq=False)
class DensityEvolution(Result):
    """The density of objects brighter than one de-evolved luminosity, in slices of redshift."""

    method: str
    catalog: Catalog
    notes: Sequence[str]
    _edges: Array
    _count: Array
    _counts: CumulativeCounts
    _exposure: Array
    _unit: Any
    references = ("Lynden-Bell 1971, MNRAS 155, 95", "Efron & Petrosian 1992, ApJ 399, 345")

    def _columns(self, level: float) -> dict[str, Array]:
        density = self._counts.numbers[:, 0] * (self._count > 0) / self._exposure
        error = self._counts.error()[:, 0] / self._exposure
        # An empty slice has no object to say how much of the luminosity function it shows, so it sets no upper bound.
        lower, upper = poisson_bounds(density, error**2, np.inf, level)
        return {"density": density, "error": np.where(density == 0, np.inf, error), "lower": lower, "upper": upper}

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """For each slice: its ``count`` of objects, and the ``density`` (or rate) with its error and bounds."""
        unit = self.catalog.space.unit
        columns = {"z_low": with_unit(self._edges[:-1], unit), "z_high": with_unit(self._edges[1:], unit)}
        columns["count"] = self._count
        columns |= {
            name: MaskedColumn(each, mask=np.isnan(each), unit=self._unit)
            for name, each in self._columns(level).items()
        }
        return self._table(columns, level=level, k=self._counts.removal.k, notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        columns = {
            "z_low": self._edges[:-1],
            "z_high": self._edges[1:],
        }
        columns |= {name: self._columns(ONE_SIGMA)[name] for name in ("density", "error")}
        return {name: values.tolist() for name, values in columns.items()}

    def _notes(self) -> list[str]:
        return [*self.catalog.describe(), *self.notes, f"in {self._unit}"]

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw the density against redshift. Returns the Axes."""
        ax, space, columns = axes.axes(ax), self.catalog.space, self._columns(level)
        shown = columns["density"] > 0
        density, lower, upper = (columns[name][shown] for name in ("density", "lower", "upper"))
        middle, reach = (self._edges[1:] + self._edges[:-1])[shown] / 2, np.diff(self._edges)[shown] / 2
        ax.errorbar(middle, density, [density - lower, upper - density], reach, **({"fmt": "o"} | style))
        axes.label_axis(ax.xaxis, space.name.capitalize(), space.unit, False)
        axes.label_axis(ax.yaxis, self.method, self._unit, False)
        ax.set_yscale("log")
        axes.legend(ax)
        return ax


def _threshold(scale: Scale, brighter_than: Any, values: Array) -> Array:
    if brighter_than is None:
        return np.quantile(values, [FAINTEST_SHARE])
    threshold = scale.read(brighter_than, "brighter_than")
    if threshold.ndim:
        raise InputError("brighter_than must be one luminosity.")
    if not values.min() <= threshold <= values.max():
        raise InputError(
            f"brighter_than must lie among the de-evolved luminosities at which the catalog is complete, "
            f"{scale.text(values.min(), values.max())}."
        )
    return threshold[None]


def density_evolution(
    catalog: Catalog,
    z_bins: Any,
    evolution: Any = "auto",
    *,
    brighter_than: Any = None,
    duration: Any = None,
    law: Any = None,
    n_resamples: int = 200,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> DensityEvolution:
    """Estimate the comoving density against redshift, from the C-minus shape of the whole catalog (Lynden-Bell 1971).

    With evolution removed, an object whose window holds the share ``F_i`` of the luminosity function stands for
    ``w_i S / F_i`` objects, where S is the share that is brighter than the threshold. Their sum in a slice is divided
    by its volume.

    Parameters
    ----------
    catalog : Catalog
    z_bins : array
    evolution, law, n_resamples, rng, executor, progress
        As for `cumulative`.
    brighter_than : float or Quantity, optional
        The threshold, as a luminosity at z = 0. By default, that which 95% of the objects pass.
    duration : Quantity, optional
        How long the survey watched for transients. The result is then their formation rate,
        ``(1 + z) dN / (dV dt)``, as burst papers quote it.

    Returns
    -------
    DensityEvolution

    Examples
    --------
    >>> quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    >>> ts.lf.density_evolution(quasars, [0.4, 1.2, 2.2], brighter_than=-23).to_table()["density"].unit
    Unit("1 / Mpc3")
    """
    edges = slice_edges(require_catalog(catalog), z_bins)
    is_time = isinstance(duration, u.Quantity) and duration.unit.is_equivalent(u.yr) and duration.value > 0
    if duration is not None and not (is_time and catalog.space.cosmology):
        raise InputError("duration must be a positive time, such as 9 * u.yr, for a survey in redshift.")
    removal = DeEvolution.choose(catalog, evolution, law)
    replicates = Replicates.plan(n_resamples, rng, progress)
    counts = CumulativeCounts(
        catalog, edges, removal, partial(_threshold, catalog.scale, brighter_than), replicates, executor
    )
    count = np.array([rows.size for rows in slice_members(edges, catalog.objects.z)])
    notes = [removal.note, f"objects brighter than {catalog.scale.text(counts.thresholds[0])} at z = 0"]
    unit = catalog.space.volume_unit**-1
    if duration is None:
        return DensityEvolution("Comoving density", catalog, notes, edges, count, counts, counts.volumes, unit)
    exposure = counts.dilated_volumes * duration.to_value(u.yr)
    return DensityEvolution("Formation rate", catalog, notes, edges, count, counts, exposure, unit / u.yr)
