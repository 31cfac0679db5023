"""The differential form of a distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, QTable

from .._kernels import Array
from .._kernels.curve import Curve, proportion_bounds
from ..errors import InputError
from ..plotting import axes
from ..results.result import ONE_SIGMA, Result, sigmas
from ..sample.axis import unit_ratio
from ..sample.columns import checked_edges, on_axis
from ..sample.sample import Sample

MAX_BINS = 2000
WHOLE = 0.9


@dataclass(frozen=True, repr=False, eq=False)
class Histogram(Result):
    """The share of a distribution in each bin. Bins are [low, high), and the last is closed."""

    method: str
    sample: Sample
    _edges: Array
    _fraction: Array
    _error: Array
    _is_determined: Array
    references: Sequence[str] = ()
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls, method: str, sample: Sample, curve: Curve, bins: Any, references: Sequence[str], notes: Sequence[str]
    ) -> Histogram:
        axis = sample.axis
        if isinstance(bins, (int, np.integer)):
            if not 1 <= bins <= MAX_BINS:
                raise InputError(f"bins must be from 1 to {MAX_BINS:,}, not {bins}.")
            ends = np.concatenate((curve.low, curve.high))
            bins = np.linspace(ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max(), bins + 1)
        edges = checked_edges(on_axis(axis, bins, "bins"), "bins", MAX_BINS)
        surely, possibly = curve.cuts(edges, axis.floor, strict=True)
        surely[-1], possibly[-1] = curve.cuts(edges[-1], axis.floor)
        # A finite span that straddles an edge counts at its middle, as it does in the mean; an open one cannot.
        straddler = np.minimum(surely, curve.low.size - 1)
        is_open = (surely != possibly) & np.isinf(curve.high - curve.low)[straddler]
        cuts = np.where(curve.positions[straddler] < edges, possibly, surely)
        cell, fraction = np.arange(curve.low.size), np.diff(curve.below[cuts])
        bins_of_cell = np.searchsorted(cuts, cell, "right") - 1
        variance = [
            curve.linear_variance((bins_of_cell == index) * 1.0) if share else 0.0
            for index, share in enumerate(fraction)
        ]
        width = np.where(surely != possibly, (curve.high - curve.low)[straddler], 0.0)
        is_determined = ~(is_open[:-1] | is_open[1:]) & (np.maximum(width[:-1], width[1:]) <= np.diff(edges) / 2)
        is_determined &= (edges[1:] > sample.rows.window[0].min()) & (edges[:-1] <= sample.rows.window[1].max())
        below, above = (
            " to ".join(dict.fromkeys(f"{share:.3g}" for share in sorted(shares)))
            for shares in (curve.below[[surely[0], possibly[0]]], curve.above[[surely[-1], possibly[-1]]])
        )
        outside = f"{below} of the objects lie below the bins, and {above} above"
        return cls(
            f"{method} histogram",
            sample,
            edges,
            fraction,
            np.sqrt(variance),
            is_determined,
            references,
            (*notes, outside),
        )

    def _columns(self, level: float) -> dict[str, Array]:
        total, fraction = self.sample.rows.tally(), self._fraction
        lower, upper = proportion_bounds(fraction, 1 - fraction, sigmas(level) * self._error)
        unseen = 1 - ((1 - level) / 2) ** (1 / total)
        is_empty, is_full = fraction <= 0, fraction >= 1
        columns = {"fraction": fraction, "error": self._error}
        columns |= {"lower": np.select([is_empty, is_full], [0, 1 - unseen], lower)}
        columns |= {"upper": np.select([is_empty, is_full], [unseen, 1], upper)}
        columns |= {"count": fraction * total, "density": fraction / np.diff(self._edges)}
        return {name: np.where(self._is_determined, values, np.nan) for name, values in columns.items()}

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """For each bin: its ``fraction`` with ``error`` and bounds, its ``count`` of objects, and its ``density``.

        A bin is masked if the data do not say how much of the mass near one of its edges is inside it.
        """
        axis = self.sample.axis
        columns = {"bin_low": axis.quantity(self._edges[:-1]), "bin_high": axis.quantity(self._edges[1:])}
        for name, values in self._columns(level).items():
            unit = unit_ratio(None, axis.step_unit) if name == "density" else None
            columns[name] = MaskedColumn(values, mask=np.isnan(values), unit=unit)
        return self._table(columns, variable=axis.name, level=level, notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        columns = {"bin_low": self._edges[:-1], "bin_high": self._edges[1:]} | self._columns(ONE_SIGMA)
        return {name: columns[name].tolist() for name in ("bin_low", "bin_high", "fraction", "error", "count")}

    def _notes(self) -> list[str]:
        return [self.sample.summary, *self.notes]

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, label: Any = None, **style: Any) -> Any:
        """Draw the fraction in each bin, with its interval. Bins that the data do not determine are hatched."""
        ax = axes.axes(ax)
        axis = self.sample.axis
        edges = self._edges
        window = self.sample.rows.window
        # A bin that is partly outside every window holds too few, and would look like a turnover.
        is_whole = np.diff(edges.clip(window[0].min(), window[1].max())) > WHOLE * np.diff(edges)
        columns = {name: np.where(is_whole, values, np.nan) for name, values in self._columns(level).items()}
        axes.label_axis(ax.xaxis, axis.name, axis.unit, axis.is_magnitude)
        style = style | ({} if label is None else {"label": axes.literal(label)})
        x = np.repeat(edges, 2)[1:-1]
        colour = ax.plot(x, np.repeat(columns["fraction"], 2), **style)[0].get_color()
        ax.vlines((edges[1:] + edges[:-1]) / 2, columns["lower"], columns["upper"], color=colour, linewidth=1)
        is_unknown = np.isnan(columns["fraction"])
        if is_unknown.any():
            hatch = {"facecolor": "none", "edgecolor": colour, "hatch": "//", "linewidth": 0, "alpha": 0.35}
            where = np.repeat(is_unknown, 2)
            ax.fill_between(x, 0, 1, where=where, transform=ax.get_xaxis_transform(), label="Not determined", **hatch)
        if ax.get_yscale() == "linear":
            ax.set_ylim(bottom=0, auto=None)
        ax.set_ylabel("Fraction in each bin")
        axes.legend(ax)
        return ax
