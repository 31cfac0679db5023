"""The tests of each pair of groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, QTable

from .._kernels import Array
from ..plotting import axes
from ..results.result import Result


def holm(pvalues: Array) -> Array:
    """The k-th smallest of m times ``m - k + 1``, and never less than an earlier one. NaN is no test."""
    order = np.argsort(pvalues)
    count = np.count_nonzero(~np.isnan(pvalues))
    adjusted = np.empty(pvalues.size)
    adjusted[order] = np.minimum(np.maximum.accumulate(pvalues[order] * (count - np.arange(pvalues.size))), 1.0)
    return adjusted


@dataclass(frozen=True, repr=False, eq=False)
class Pairwise(Result):
    """Positive ``z`` means that the first group is numerically larger. ``pvalue_adjusted`` is by Holm's rule."""

    method: str
    _pairs: Sequence[tuple[Any, Any]]
    _z: Array
    _pvalues: Array
    notes: Sequence[str]
    references: Sequence[str]

    def _printed(self) -> dict[str, list[Any]]:
        first, second = map(list, zip(*self._pairs, strict=True))
        numbers = {"z": self._z, "pvalue": self._pvalues, "pvalue_adjusted": holm(self._pvalues)}
        return {"first": first, "second": second} | {name: column.tolist() for name, column in numbers.items()}

    def to_table(self) -> QTable:
        columns: dict[str, Any] = self._printed()
        if np.isnan(self._z).any():
            for name in ("z", "pvalue", "pvalue_adjusted"):
                columns[name] = MaskedColumn(columns[name], mask=np.isnan(self._z))
        return self._table(columns, notes=self._notes())

    def _notes(self) -> list[str]:
        return [*self.notes, "positive z means that the first is numerically larger; p is adjusted by Holm's rule"]

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw each pair's z, with its adjusted p-value. Returns the Axes."""
        ax = axes.axes(ax)
        places = np.arange(self._z.size)
        ax.plot(self._z, places, **axes.merged({"marker": "o", "linestyle": "none"}, style))
        ax.axvline(0, color="0.4", linestyle="--", linewidth=1)
        rows = zip(self._pairs, holm(self._pvalues), strict=True)
        ax.set_yticks(places, [axes.literal(f"{first} against {second}, p = {p:.2g}") for (first, second), p in rows])
        ax.set(xlabel="z", ylim=(places.size - 0.5, -0.5))
        ax.tick_params(axis="y", which="minor", left=False, right=False)
        return ax
