"""The outcome of a hypothesis test."""

from collections.abc import Sequence
from dataclasses import dataclass

from astropy.table import QTable
from scipy.special import ndtr

from .result import Result


def two_sided(z: float) -> float:
    """The two-sided p-value of a standard normal deviate."""
    return float(2 * ndtr(-abs(z)))


@dataclass(frozen=True, repr=False, eq=False)
class HypothesisTest(Result):
    """A test's ``statistic`` and ``pvalue``, and its signed ``z`` (None where there is no sign)."""

    method: str
    statistic: float
    pvalue: float
    z: float | None = None
    notes: Sequence[str] = ()
    references: Sequence[str] = ()

    def _printed(self) -> dict[str, list[float]]:
        columns = {"statistic": self.statistic, "z": self.z, "pvalue": self.pvalue}
        return {name: [float(value)] for name, value in columns.items() if value is not None}

    def to_table(self) -> QTable:
        return self._table(self._printed(), notes=list(self.notes))

    def _notes(self) -> list[str]:
        return list(self.notes)
