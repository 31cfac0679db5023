"""What Powell's estimators share: their rows, their starts, and their result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.powell import Descent, Rows, search
from ..errors import IdentifiabilityError, warn
from ..fitting.uncertainty import Refits
from ..results.result import ONE_SIGMA
from ..sample.covariates import with_covariates
from ..sample.sample import Sample
from .design import Design
from .regression import Regression, Standard, least_squares, line_parameters, require_detections
from .thresholds import above_threshold
from .tobit import require_bounded

FAR_BELOW = -1e3
"""A standardised threshold that no line reaches, for rows that have none."""
TOO_FEW_ROWS = 3


def _least_support(design: Array, counts: Array) -> float:
    """The reciprocal of the highest leverage: for a category, the number of its rows."""
    return float(1 / (np.linalg.solve((design * counts) @ design.T, design) * design).sum(axis=0).max())


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PowellFit(Regression):
    """A fit by one of Powell's estimators.

    Attributes
    ----------
    objective : float
        The minimised sum over rows, in the sample's unit or its square.
    n_carrying : int
        The objects whose fitted value is on the visible side of their threshold. Only those carry the fit.
    """

    objective: float
    n_carrying: int

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"objective": self.objective, "n_carrying": self.n_carrying}

    def _printed(self) -> dict[str, list[Any]]:
        columns = super()._printed()
        if isinstance(self._uncertainty, Refits) and self._uncertainty.has_long_tails:
            ends = (self._uncertainty.bounds(self._parameters, name, ONE_SIGMA) for name in self.params)
            columns["68.27% interval"] = [f"{lower:.4g} to {upper:.4g}" for lower, upper in ends]
        return columns

    def _notes(self) -> list[str]:
        carrying = f"{self.n_carrying} of {self.y.rows.tally()} rows carry the fit: the line passes their thresholds"
        return [*super()._notes(), carrying, f"objective {self.objective:.8g}"]


class PowellProblem:
    """A sample turned so that its threshold is below it, in an order that does not depend on the table's."""

    def __init__(self, sample: Sample, covariates: Any, name: str, *, may_be_truncated: bool) -> None:
        self.sample = sample = with_covariates(sample, covariates)
        self.design = design = Design(covariates, sample.data, len(sample))
        self.direction, threshold = above_threshold(sample, name, may_be_truncated=may_be_truncated)
        require_bounded(sample, design, sample.rows.low, sample.rows.high)
        require_detections(sample, 2 * len(design.names) + 1, name)
        self.standard, self._name = Standard.of(sample), name
        values, threshold = (self.direction * self.standard(each) for each in (sample.rows.value, threshold))
        threshold = np.where(sample.detected, np.clip(threshold, FAR_BELOW, values), values)
        weights, counts = (
            np.ones(len(sample)) if each is None else each for each in (sample.rows.total_weights, sample.rows.counts)
        )
        mixture = np.sqrt(np.arange(2.0, len(design.names) + 2)) @ design.matrix + np.pi * values + threshold
        order = np.argsort(mixture)
        self.rows, self.counts = Rows(design.matrix, values, threshold, weights).take(order), counts[order]

    def solve(self, descend: Descent, tries: int) -> tuple[float, Array, int]:
        """The objective, the coefficients, and how many objects carry them."""
        rows, terms = self.rows, len(self.design.names)
        detected = rows.weights * (rows.values > rows.threshold)
        starts = [least_squares(rows.design, rows.values, weights) for weights in (rows.weights, detected)]
        starts.append(starts[0] * (rows.weights.sum() / max(detected.sum(), 1e-9)) ** (np.arange(terms) > 0))
        objective, point = search(descend, rows, starts, tries)
        carries = point @ rows.design > rows.threshold + 1e-9
        count, carrying = int(self.counts @ carries), rows.design[:, carries]
        if count <= 2 * terms or np.linalg.matrix_rank(carrying) < terms:
            raise IdentifiabilityError(
                f"Only {count} of {int(self.counts.sum())} rows carry the fit of {self._name}, too few to fix {terms} "
                "coefficients: it uses only the rows where the line passes the threshold. Use tobit."
            )
        if count < 10 * terms and 2 * count < self.counts.sum():
            warn(f"Only {count} of {int(self.counts.sum())} rows carry the fit of {self._name}, so it is fragile.")
        elif count >= 20 * terms and _least_support(carrying, self.counts[carries]) <= TOO_FEW_ROWS:
            warn(
                f"A coefficient of {self._name} rests on {TOO_FEW_ROWS} rows or fewer, as that of a rare "
                "category or a far outlier does, so its errors are too small. Merge the category with another, or use "
                "tobit."
            )
        return objective, point, count

    def fields(self, point: Array) -> dict[str, Any]:
        return {
            "y": self.sample,
            "_design": self.design,
            "_standard": self.standard,
            "_parameters": line_parameters(self.sample, self.design, self.standard, self.direction * point),
        }
