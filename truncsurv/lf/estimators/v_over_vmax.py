"""The V/Vmax test of uniform density."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._kernels import Array
from ...errors import IdentifiabilityError
from ...plotting import axes
from ...results.hypothesis_test import HypothesisTest, two_sided
from ...results.result import ONE_SIGMA, Interval, frozen, sigmas
from ...survey.catalog import Catalog, require_catalog
from ...survey.visibility import Visibility

HISTOGRAM_BINS = 20


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class VOverVmax(HypothesisTest):
    """The mean V/Vmax as ``statistic`` and ``value``, its ``error`` if the density is uniform, and the ``ratios``."""

    error: float
    ratios: Array | None
    _histogram: Array

    @property
    def value(self) -> float:
        return self.statistic

    def interval(self, level: float = ONE_SIGMA) -> Interval:
        return Interval(self.value - sigmas(level) * self.error, self.value + sigmas(level) * self.error, level)

    def _printed(self) -> dict[str, list[float]]:
        return {"statistic": [self.statistic], "error": [self.error]} | super()._printed()

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw the histogram of V/Vmax over the flat line of a uniform density. Returns the Axes."""
        ax = axes.axes(ax)
        ax.stairs(self._histogram, np.linspace(0, 1, HISTOGRAM_BINS + 1), **style)
        ax.axhline(1, color="0.4", linestyle="--", linewidth=1)
        ax.set(xlabel=r"$V / V_\mathrm{max}$", ylabel="Probability density", xlim=(0, 1))
        axes.legend(ax)
        return ax


def _ratios(catalog: Catalog) -> Array:
    visibility = Visibility(catalog)
    rows = np.arange(len(catalog))
    whole = visibility.own_volumes(catalog, rows)
    nearer = visibility.own_volumes(catalog, rows, enclosed=True)
    return np.minimum(nearer / np.where(whole > 0, whole, np.nan), 1.0)


def _sums(ratios: Array | None, catalog: Catalog) -> Array:
    """The weight, weighted ratio and squared weight, then the histogram. These add over parts of a catalog."""
    ratios = _ratios(catalog) if ratios is None else ratios
    weight, ratios = catalog.objects.weight[~np.isnan(ratios)], ratios[~np.isnan(ratios)]
    histogram = np.histogram(ratios, HISTOGRAM_BINS, (0, 1), weights=weight)[0]
    return np.concatenate(([weight.sum(), weight @ ratios, weight @ weight], histogram))


def v_over_vmax(catalog: Catalog) -> VOverVmax:
    """Test whether objects fill their visible volumes uniformly (Schmidt 1968).

    V is the part of an object's visible volume that is nearer than it is. For a uniform density V/Vmax is uniform
    on (0, 1), so its mean is ``0.5 +/- 1 / sqrt(12 n)``. A positive ``z`` means more objects far away.

    Parameters
    ----------
    catalog : Catalog

    Returns
    -------
    VOverVmax

    Examples
    --------
    >>> quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    >>> ts.lf.v_over_vmax(quasars).z > 5
    True
    """
    ratios = None if require_catalog(catalog).is_partitioned else _ratios(catalog)
    sums = catalog.summed(partial(_sums, ratios))
    if not sums[0]:
        raise IdentifiabilityError("The catalog has no object with a visible volume, so there is nothing to test.")
    mean, error = float(sums[1] / sums[0]), float(np.sqrt(sums[2] / 12) / sums[0])
    z, notes = (mean - 0.5) / error, [*catalog.describe(), "a uniform density gives a mean of 0.5"]
    return VOverVmax(
        "Mean V/Vmax",
        mean,
        two_sided(z),
        z,
        notes,
        ("Schmidt 1968, ApJ 151, 393",),
        error=error,
        ratios=frozen(ratios),
        _histogram=sums[3:] * HISTOGRAM_BINS / sums[0],
    )
