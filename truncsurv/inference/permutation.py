"""Permutation p-values: exact when the arrangements are few, and by Monte Carlo otherwise."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import InputError
from ..fitting.replicates import MAX_REPLICATES, Replicates

type Statistic = Callable[[list[Array]], Array]
"""From each stratum's labels, of shape (arrangements, rows), to statistics of shape (tests, arrangements)."""

MAX_EXACT = 1_000_000
BATCH_CELLS = 200_000
DEFAULT_CELLS = 20_000_000
"""Rows times arrangements that take about a second."""
MOST_LISTED, MOST_DRAWN, FEWEST_DRAWN = 100_000, 9999, 199


def _count(labels: list[Array]) -> float:
    logarithm = sum(
        math.lgamma(each.size + 1) - sum(math.lgamma(size + 1) for size in np.bincount(each)) for each in labels
    )
    return round(math.exp(logarithm)) if logarithm < 30 else math.inf


def affordable_permutations(labels: list[Array]) -> Any:
    """Every arrangement if that is quick, and otherwise as many random ones as are."""
    affordable = DEFAULT_CELLS // sum(each.size for each in labels)
    if _count(labels) <= min(affordable, MOST_LISTED):
        return "exact"
    return min(max(affordable, FEWEST_DRAWN), MOST_DRAWN)


def _arrangements(labels: Array) -> Array:
    """Every distinct order of the labels."""
    is_top = labels == labels.max()
    if is_top.all():
        return labels[None]
    rest = _arrangements(labels[~is_top])
    places = np.array(list(combinations(range(labels.size), rest.shape[1])))
    every = np.full((len(places), len(rest), labels.size), labels.max())
    np.put_along_axis(every, np.broadcast_to(places[:, None], (len(places), *rest.shape)), rest[None], axis=2)
    return every.reshape(-1, labels.size)


@dataclass(frozen=True)
class _Shuffles:
    statistic: Statistic
    labels: list[Array]
    batch: int

    def __call__(self, rng: np.random.Generator) -> Array:
        return self.statistic([rng.permuted(np.tile(each, (self.batch, 1)), axis=1) for each in self.labels])


def permutation_pvalues(
    statistic: Statistic, labels: list[Array], permutations: Any, rng: Any, executor: Executor | None, progress: bool
) -> tuple[Array, str]:
    """The share of the arrangements within strata whose statistic is at least the observed one, and how it was got."""
    total, rows = _count(labels), sum(each.size for each in labels)
    is_exact = permutations in ("exact", math.inf)
    if not is_exact and not (isinstance(permutations, (int, np.integer)) and 20 <= permutations <= MAX_REPLICATES):
        raise InputError(
            f'permutations must be "exact" or a number from 20 to {MAX_REPLICATES:,}, not {permutations!r}.'
        )
    is_feasible = total <= MAX_EXACT and total * rows <= 100 * MAX_EXACT
    if is_exact and not is_feasible:
        raise InputError(f"There are too many arrangements to list: the most is {MAX_EXACT:,}. Use permutations=9999.")
    threshold = statistic([each[None] for each in labels]) * (1 - 1e-9) - 1e-12
    batch = max(1, min(BATCH_CELLS // rows, 200))
    if is_exact or (is_feasible and total <= permutations):
        every = [_arrangements(each) for each in labels]
        reached = 0
        for first in range(0, int(total), batch):
            chosen = np.unravel_index(np.arange(first, min(first + batch, int(total))), [len(each) for each in every])
            reached += (statistic([each[index] for each, index in zip(every, chosen, strict=True)]) >= threshold).sum(
                axis=1
            )
        return np.asarray(reached) / total, f"exact p-value, from all {int(total):,} arrangements"
    replicates = Replicates.plan(-(-permutations // batch), rng, progress, fewest=1)
    draws = np.hstack(replicates.run(_Shuffles(statistic, labels, batch), "Permutations", executor))[:, :permutations]
    reached = (draws >= threshold).sum(axis=1)
    how = f"p-value from {permutations:,} random permutations"
    if not reached.all():
        how += "; none was as extreme, so the true one may be far smaller"
    return (1 + reached) / (1 + permutations), how
