"""What the rank correlations share: their result, and its resampled interval."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from ..curves.drawing import draw_scatter
from ..errors import IdentifiabilityError
from ..fitting.replicates import Bootstrap, Replicates
from ..plotting import axes
from ..results.hypothesis_test import HypothesisTest
from ..results.result import ONE_SIGMA, Interval, central, sigmas
from ..sample.rows import require_errors
from ..sample.sample import Sample


@dataclass(frozen=True)
class _Redrawn:
    """One replicate: whole rows are drawn, so each value keeps its flag; then detections move by their errors."""

    coefficient: Callable[..., float]
    samples: Sequence[Sample]

    def __post_init__(self) -> None:
        for sample in self.samples:
            require_errors(sample.rows)
        # One order for any order of the table gives the same draws. The table itself need not go to the workers.
        order = np.lexsort([key for sample in self.samples for key in (sample.detected, _bright(sample))])
        object.__setattr__(
            self, "samples", [Sample.from_rows(each.axis, each.rows.take(order)) for each in self.samples]
        )

    def __call__(self, rng: np.random.Generator) -> float:
        index, drawn = rng.integers(len(self.samples[0]), size=len(self.samples[0])), []
        for sample in self.samples:
            rows = sample.rows.take(index)
            if rows.error is not None:
                deviate = rng.standard_normal(index.size)
                noise = np.where(rows.side == 0, np.where(deviate < 0, *rows.errors), 0.0) * deviate
                rows = replace(rows, value=rows.value + noise)
            drawn.append(Sample.from_rows(sample.axis, rows))
        try:
            return self.coefficient(*drawn)
        except IdentifiabilityError:
            return np.nan


def bootstrap_of(
    coefficient: Callable[..., float], samples: Sequence[Sample], replicates: Replicates, executor: Executor | None
) -> Bootstrap:
    return Bootstrap(replicates, partial(_Redrawn, coefficient, samples), "Correlation", executor)


def _bright(sample: Sample) -> Array:
    return -sample.rows.value if sample.axis.is_magnitude else sample.rows.value


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Correlation(HypothesisTest):
    """``statistic`` is the coefficient. Its ``error`` and ``interval`` come from a bootstrap, run on first use."""

    samples: Sequence[Sample]
    _z_permutation: Callable[[], float] | None = None
    _bootstrap: Bootstrap

    @property
    def z_permutation(self) -> float | None:
        """The z that assumes the two variables' limits to be unrelated, as ASURV does."""
        return None if self._z_permutation is None else self._z_permutation()

    def _draws(self) -> Array:
        return self._bootstrap.draws[np.isfinite(self._bootstrap.draws)]

    @property
    def error(self) -> float:
        return float(np.std(self._draws(), ddof=1))

    def interval(self, level: float = ONE_SIGMA) -> Interval:
        """The bootstrap interval, which also carries any ``error`` of the samples.

        Added noise pulls a coefficient toward zero, so the draws are centred on the estimate.
        """
        sigmas(level)
        lower, upper = (self.statistic + central(self._draws(), level) - np.median(self._draws())).tolist()
        return Interval(max(lower, -1.0), min(upper, 1.0), level)

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        lower, upper = self.interval(level)
        columns = self._printed() | {"error": [self.error], "lower": [lower], "upper": [upper]}
        return self._table(columns, level=level, n_resamples=self._bootstrap.count, notes=self._notes())

    def _notes(self) -> list[str]:
        notes = [*(sample.summary for sample in self.samples), *self.notes]
        if self._z_permutation is not None and all(sample.rows.is_censored for sample in self.samples):
            notes.append(
                "z allows for limits that share a distance, and so understates a strong correlation; if the limits "
                f"of the two variables are unrelated, z = {self.z_permutation:.3g}"
            )
        return notes

    def plot(self, ax: Any = None) -> Any:
        """Draw the second variable against the first, with arrows at the limits. Returns the Axes."""
        ax = draw_scatter(self.samples[0], self.samples[1], ax, may_be_log=True)
        ax.set_title(f"{self.method} = {self.statistic:.2f}, p = {self.pvalue:.2g}", fontsize="medium")
        axes.legend(ax)
        return ax


def require_ranked(variance: float, *samples: Sample) -> None:
    if not variance > 0:
        names = " and ".join(repr(sample.name) for sample in samples)
        raise IdentifiabilityError(
            f"No two objects have a certain order in each of {names}, so there is no correlation."
        )
