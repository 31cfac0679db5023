"""The cumulative luminosity function, with evolution removed."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import QTable

from ..._kernels import Array
from ...fitting.replicates import Replicates
from ...plotting import axes
from ...results.result import ONE_SIGMA, Result
from ...survey.catalog import Catalog, require_catalog
from ..shared.binning import slice_edges
from ..shared.count_bounds import corrected_bounds
from ..shared.cumulative_counts import CumulativeCounts
from ..shared.de_evolution import DeEvolution
from ..shared.drawing import label_values

MOST_STEPS = 300


def _steps(values: Array) -> Array:
    """Every value or, if there are many, as many as a plot can show: half even in value and half even in rank."""
    values = np.unique(values)
    if values.size <= MOST_STEPS:
        return values
    even = np.searchsorted(values, np.linspace(values[0], values[-1], MOST_STEPS // 2)).clip(max=values.size - 1)
    return values[np.union1d(even, axes.thinned(values.size, MOST_STEPS // 2))]


@dataclass(frozen=True, repr=False, eq=False)
class CumulativeLuminosityFunction(Result):
    """The mean density of objects at or above each de-evolved luminosity. ``k`` is the evolution that was removed."""

    catalog: Catalog
    k: float
    _counts: CumulativeCounts
    method = "Cumulative luminosity function"
    references = ("Lynden-Bell 1971, MNRAS 155, 95", "Efron & Petrosian 1992, ApJ 399, 345")

    def _columns(self, level: float) -> dict[str, Array]:
        counts = self._counts
        density = counts.numbers[0] / counts.volumes[0]
        error = counts.error()[0] / counts.volumes[0]
        lower, upper = corrected_bounds(density, error**2, counts.objects_above, np.inf, level)
        return {"cumulative": density, "error": error, "lower": lower, "upper": upper}

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """From faint to bright: the ``luminosity`` at z = 0, the ``count`` found at or above it, the ``cumulative``
        density with its error and bounds, and that as a ``fraction`` of the first row's."""
        counts = self._counts
        columns = {"luminosity": self.catalog.scale.quantity(counts.thresholds), "count": counts.objects_above}
        columns |= {name: each << self.catalog.space.volume_unit**-1 for name, each in self._columns(level).items()}
        columns["fraction"] = counts.numbers[0] / counts.numbers[0, 0]
        return self._table(columns, level=level, k=self.k, notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        table = self.to_table()
        table = table[axes.thinned(len(table), 12)]
        return {name: table[name].value.tolist() for name in ("luminosity", "count", "cumulative", "error", "fraction")}

    def _notes(self) -> list[str]:
        units = (
            f"luminosities are in {self.catalog.scale.axis.unit}, and densities per {self.catalog.space.volume_unit}"
        )
        return [*self.catalog.describe(), self._counts.removal.note, units]

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw the steps with their band. Returns the Axes."""
        ax = axes.axes(ax)
        scale = self.catalog.scale
        columns = self._columns(level)
        is_shown = columns["cumulative"] > 0
        density, lower, upper = (columns[name][is_shown] for name in ("cumulative", "lower", "upper"))
        x = scale.values(self._counts.thresholds[is_shown])
        label_values(ax, scale.axis)
        if self.k and self.catalog.counts_luminosity:
            ax.set_xlabel(axes.axis_label(f"{axes.sentence_case(scale.axis.name)} at z = 0", scale.axis.unit))
        (line,) = ax.step(x, density, **({"where": "pre"} | style))
        ax.fill_between(x, lower, upper, step="pre", color=line.get_color(), alpha=0.2, linewidth=0)
        axes.label_axis(ax.yaxis, "Cumulative density", self.catalog.space.volume_unit**-1, False)
        ax.set_yscale("log")
        axes.legend(ax)
        return ax


def cumulative(
    catalog: Catalog,
    evolution: Any = "auto",
    *,
    law: Any = None,
    n_resamples: int = 200,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> CumulativeLuminosityFunction:
    """Estimate the density of objects above each de-evolved luminosity, with no bins (Lynden-Bell 1971).

    With ``L0 = L / (1 + z)^k``, the shape is ``Psi(> L0) = prod(1 + 1 / N_j)`` over the brighter objects, where
    ``N_j`` counts those brighter than j in whose windows it lies. It is normalised to the mean density in the survey.
    Under limits of the objects' own it stops where the catalog stops being complete.

    Parameters
    ----------
    catalog : Catalog
    evolution, law
        As for `cminus`.
    n_resamples, rng, executor, progress
        For the bootstrap that gives the errors, on first use or, with an executor, at once.

    Returns
    -------
    CumulativeLuminosityFunction

    Examples
    --------
    >>> quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    >>> float(ts.lf.cumulative(quasars, n_resamples=20).to_table()["fraction"][0])
    1.0
    """
    edges = slice_edges(require_catalog(catalog), None)
    removal = DeEvolution.choose(catalog, evolution, law)
    counts = CumulativeCounts(catalog, edges, removal, _steps, Replicates.plan(n_resamples, rng, progress), executor)
    return CumulativeLuminosityFunction(catalog, removal.k, counts)
