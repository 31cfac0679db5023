"""The comoving density, or the formation rate, against redshift."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import MaskedColumn, QTable

from .._kernels import Array
from .._kernels.double_truncation import solve_masses
from ..errors import InputError
from ..plotting import axes
from ..results.estimate import with_unit
from ..results.replicates import Resampled
from ..results.result import ONE_SIGMA, Result
from ..sample.columns import numbers
from ..survey.catalog import Catalog, require_catalog
from .binned import poisson_bounds
from .bins import slice_edges, slice_members
from .de_evolution import DeEvolution

FAINTEST_SHARE = 0.05


@dataclass(frozen=True)
class _Counter:
    """The number in each slice, seen or not, that is brighter than a de-evolved luminosity."""

    removal: DeEvolution
    members: list[Array]
    threshold: float

    def numbers(self, weights: Array, k: float) -> Array:
        objects, stands_for = self.removal.objects, np.zeros(weights.size)
        windows, keep = objects.windows(self.removal.shift(objects.z, k)).largest_connected()
        mass, visible = solve_masses(windows, weights[keep], 1e-6)
        stands_for[keep] = weights[keep] / visible * mass[windows.values >= self.threshold].sum()
        return np.array([stands_for[rows].sum() for rows in self.members])

    def __call__(self, rng: np.random.Generator) -> Array:
        return self.numbers(*self.removal.draw(rng))


@dataclass(frozen=True, repr=False, eq=False)
class DensityEvolution(Result):
    """The density of objects brighter than one de-evolved luminosity, in slices of redshift."""

    method: str
    catalog: Catalog
    notes: Sequence[str]
    _edges: Array
    _counter: _Counter
    _exposure: Array
    _unit: Any
    _resampled: Resampled
    references = ("Lynden-Bell 1971, MNRAS 155, 95", "Efron & Petrosian 1992, ApJ 399, 345")

    @cached_property
    def _density(self) -> Array:
        removal = self._counter.removal
        return self._counter.numbers(removal.objects.full_weight, removal.k) / self._exposure

    def _error(self, executor: Executor | None = None) -> Array:
        lower, upper = np.quantile(
            self._resampled.draws(lambda: self._counter, "Density errors", executor), [0.1587, 0.8413], axis=0
        )
        return (upper - lower) / 2 / self._exposure

    def _columns(self, level: float) -> dict[str, Array]:
        # An empty slice has no object to say how much of the luminosity function it shows, so it sets no upper bound.
        lower, upper = poisson_bounds(self._density, self._error() ** 2, np.inf, level)
        return {
            "density": self._density,
            "error": np.where(self._density == 0, np.inf, self._error()),
            "lower": lower,
            "upper": upper,
        }

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """For each slice: its ``count`` of objects, and the ``density`` (or rate) with its error and bounds."""
        unit = self.catalog.space.unit
        columns = {"z_low": with_unit(self._edges[:-1], unit), "z_high": with_unit(self._edges[1:], unit)}
        columns["count"] = [rows.size for rows in self._counter.members]
        columns |= {
            name: MaskedColumn(each, mask=np.isnan(each), unit=self._unit)
            for name, each in self._columns(level).items()
        }
        return self._table(columns, level=level, k=self._counter.removal.k, notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        columns = {
            "z_low": self._edges[:-1],
            "z_high": self._edges[1:],
            "density": self._density,
            "error": self._columns(ONE_SIGMA)["error"],
        }
        return {name: values.tolist() for name, values in columns.items()}

    def _notes(self) -> list[str]:
        return [*self.catalog.describe(), *self.notes, f"in {self._unit}"]

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw the density against redshift. Returns the Axes."""
        ax, space, columns = axes.axes(ax), self.catalog.space, self._columns(level)
        shown = columns["density"] > 0
        density, lower, upper = (columns[name][shown] for name in ("density", "lower", "upper"))
        middle, reach = (self._edges[1:] + self._edges[:-1])[shown] / 2, np.diff(self._edges)[shown] / 2
        ax.errorbar(
            middle, density, [density - lower, upper - density], reach, **({"fmt": "o", "linewidth": 1} | style)
        )
        axes.label_axis(ax.xaxis, space.name.capitalize(), space.unit, False)
        axes.label_axis(ax.yaxis, self.method, self._unit, False)
        ax.set_yscale("log")
        axes.legend(ax)
        return ax


def _exposure(catalog: Catalog, counter: _Counter, edges: Array, is_rate: bool) -> Array:
    """Each slice's volume in which some of the luminosities found are visible; for a rate, slowed by 1 + z."""
    removal, exposure = counter.removal, np.zeros(edges.size - 1)
    found = removal.objects.windows(removal.shift(removal.objects.z, removal.k)).largest_connected()[0].values
    for index, ends in enumerate(pairwise(edges)):
        for shell in catalog.shells(*ends):
            z, volume = shell.cells()
            low, high = (end - removal.shift(z, removal.k) for end in shell.field.window(z))
            exposure[index] += volume @ (((low < high) & (low <= found[-1]) & (high >= found[0])) / (1 + z * is_rate))
    return np.where(exposure > 0, exposure, np.nan)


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
        As for `cminus`.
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
    edges, band = slice_edges(require_catalog(catalog), z_bins), catalog.band
    if duration is not None and not (
        isinstance(duration, u.Quantity)
        and duration.unit.is_equivalent(u.yr)
        and duration.value > 0
        and catalog.space.cosmology
    ):
        raise InputError("duration must be a positive time, such as 9 * u.yr, for a survey in redshift.")
    removal, resampled = DeEvolution.choose(catalog, evolution, law), Resampled.plan(n_resamples, rng, progress)
    de_evolved = removal.objects.brightness - removal.shift(removal.objects.z, removal.k)
    threshold = float(np.quantile(de_evolved, FAINTEST_SHARE))
    if brighter_than is not None:
        given = numbers(brighter_than, "brighter_than")
        if given.values.ndim:
            raise InputError("brighter_than must be one luminosity.")
        threshold = float(band.luminosity.brightness(given.values, given.unit, "brighter_than"))
        if not de_evolved.min() <= threshold <= de_evolved.max():
            ends = " to ".join(
                f"{end:.4g}" for end in np.sort(band.luminosity.values(np.array([de_evolved.min(), de_evolved.max()])))
            )
            raise InputError(
                f"brighter_than must lie among the de-evolved luminosities, {ends} {band.luminosity.axis.unit}."
            )
    counter = _Counter(removal, slice_members(edges, removal.objects.z), threshold)
    exposure, unit = _exposure(catalog, counter, edges, duration is not None), catalog.space.volume_unit**-1
    if duration is not None:
        exposure, unit = exposure * duration.to_value(u.yr), unit / u.yr
    notes = [
        removal.note,
        f"objects brighter than {band.luminosity.axis.text(float(band.luminosity.values(np.array(threshold))))} "
        "at z = 0",
    ]
    method = "Comoving density" if duration is None else "Formation rate"
    result = DensityEvolution(method, catalog, notes, edges, counter, exposure, unit, resampled)
    if executor is not None:
        result._error(executor)
    return result
