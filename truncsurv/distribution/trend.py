"""The distribution of one variable in bins of another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from .._kernels.ties import count_below, count_up_to
from ..curves.drawing import draw_scatter
from ..errors import InputError
from ..plotting import axes
from ..results.estimate import bare
from ..results.result import ONE_SIGMA, Result
from ..sample.columns import checked_edges, on_axis
from ..sample.covariates import restored, with_covariates
from ..sample.rows import Rows
from ..sample.sample import Sample, exact_column
from .summaries import (
    REFERENCES,
    Group,
    draw_estimates,
    printed_columns,
    quantile_name,
    split,
    summary_columns,
    summary_notes,
)

MAX_BINS = 1000


@dataclass(frozen=True, repr=False, eq=False)
class Trend(Result):
    """The summary of ``y`` in each bin of ``x``. Bins are [low, high), and the last is closed."""

    y: Sample
    x: Sample
    _edges: Array
    _groups: Sequence[Group]
    _quantiles: Sequence[float]
    references: Sequence[str] = REFERENCES

    @property
    def method(self) -> str:  # type: ignore[override]
        return f"Trend of {self.y.name} with {self.x.name}"

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """A row for each bin, as in `Summary`, and with a column such as ``q16`` for each quantile."""
        columns = {"bin_low": self.x.axis.quantity(self._edges[:-1]), "bin_high": self.x.axis.quantity(self._edges[1:])}
        columns |= summary_columns(self._groups, self.y.axis, level)
        return self._table(columns, variable=self.y.name, covariate=self.x.name, level=level, notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        ends = {"bin_low": self._edges[:-1].tolist(), "bin_high": self._edges[1:].tolist()}
        return ends | printed_columns(self._groups)

    def _notes(self) -> list[str]:
        notes = summary_notes(self.y, self._groups, [f"from {edge:g}" for edge in self._edges[:-1]])
        outside = self.y.rows.tally() - sum(each.sample.rows.tally() for each in self._groups)
        return [*notes, f"{outside} objects lie outside the bins"] if outside else notes

    def _draw_band(self, ax: Any, shares: Sequence[float], colour: Any) -> None:
        """Where a quantile is only a limit, the band goes on past it to the edge of the figure, paler."""
        ends = [[each.estimates[quantile_name(share)] for each in self._groups] for share in shares]
        lower, upper = np.array([[bare(each.value) for each in row] for row in ends])
        bottom, top = sorted(ax.get_ylim())
        open_lower = np.where([each.limit == "<" for each in ends[0]], bottom, lower)
        open_upper = np.where([each.limit == ">" for each in ends[1]], top, upper)
        sure_lower = np.where([each.limit == "<" for each in ends[1]], upper, lower)
        sure_upper = np.where([each.limit == ">" for each in ends[0]], lower, upper)
        x = np.repeat(self._edges, 2)[1:-1]
        look = {"color": colour, "linewidth": 0, "zorder": 1}
        label = f"Percentiles {100 * shares[0]:g} to {100 * shares[1]:g}"
        ax.fill_between(x, np.repeat(sure_lower, 2), np.repeat(sure_upper, 2), alpha=0.2, label=label, **look)
        if any(each.limit for row in ends for each in row):
            label = "Where they may reach"
            ax.fill_between(x, np.repeat(open_lower, 2), np.repeat(open_upper, 2), alpha=0.08, label=label, **look)

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw the median of each bin with its interval, and bands between the quantiles, over the data."""
        ax = draw_scatter(self.x, self.y, ax, may_be_log=True, faint=True)
        is_log = ax.get_xscale() == "log" and self._edges[0] > 0
        centres = np.sqrt(self._edges[1:] * self._edges[:-1]) if is_log else (self._edges[1:] + self._edges[:-1]) / 2
        medians = [each.estimates["median"] for each in self._groups]
        colour = draw_estimates(ax, centres, medians, level, **({"label": "Median"} | style))
        limits = ax.get_ylim()
        shares = sorted({*self._quantiles, 0.5} if len(self._quantiles) % 2 else self._quantiles)
        for index in range(len(shares) // 2):
            self._draw_band(ax, (shares[index], shares[-1 - index]), colour)
        ax.set_ylim(limits)
        axes.legend(ax)
        return ax


def trend(y: Any, x: Any, bins: Any, quantiles: Sequence[float] = (0.16, 0.84)) -> Trend:
    """`summarize` in bins of x, with quantiles: a running median that allows for limits and weights.

    Parameters
    ----------
    y : Sample or array
    x : array, Sample, or the name of a column of y's data
        Known exactly.
    bins : int or array
        The edges, or a number of equal bins over the range of x.
    quantiles : sequence of float
        The plot shades between the outermost two, and between each further pair.

    Returns
    -------
    Trend

    Examples
    --------
    >>> dust = ts.Sample("Mdust", data=ts.read("data/disks.csv"))
    >>> ts.trend(dust, "Mstar", [0.1, 0.5, 2] * u.Msun).to_table()["median"].unit
    Unit("earthMass")
    """
    shares = np.unique(np.asarray(quantiles, dtype=float)).tolist()
    if not all(0 < share < 1 for share in shares):
        raise InputError(f"quantiles must be fractions between 0 and 1, such as (0.16, 0.84), not {quantiles!r}.")
    y = with_covariates(y, {"x": x})
    values, axis = exact_column(restored(x), "x", y.data, len(y))
    if isinstance(bins, (int, np.integer)):
        if not 1 <= bins <= MAX_BINS:
            raise InputError(f"bins must be from 1 to {MAX_BINS:,}, not {bins}.")
        bins = np.linspace(values.min(), values.max(), bins + 1)
    edges = checked_edges(on_axis(axis, bins, "bins"), "bins", MAX_BINS)
    index = count_up_to(edges, values, axis.floor) - 1
    index[count_below(edges, values, axis.floor) == edges.size - 1] = edges.size - 2
    groups = [
        Group.of(part, [0.5, *(each for each in shares if each != 0.5)]) for part in split(y, index, edges.size - 1)
    ]
    if not any(len(each.sample) for each in groups):
        raise InputError(
            f"No row lies in the bins: {axis.name!r} runs from {values.min():g} to {axis.text(values.max())}."
        )
    return Trend(y, Sample.from_rows(axis, Rows.exact(values)), edges, groups, shares)
