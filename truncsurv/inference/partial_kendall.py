"""Partial Kendall's tau, and a test of independence at a fixed third variable."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._kernels import Array
from .._kernels.concordance import Order, pair_total, row_sums, u_statistic_variance
from .._kernels.ties import tied_ranks
from ..errors import IdentifiabilityError, InputError
from ..fitting.replicates import Replicates
from ..results.hypothesis_test import two_sided
from ..sample.pairing import paired
from ..sample.sample import Sample
from .correlation import Correlation, bootstrap_of, require_ranked
from .kendall import order_of

NEIGHBOURS = 4
FEWEST_OBJECTS = 6


def _taus(x: Sample, y: Sample, given: Sample) -> list[float]:
    first, second, third = map(order_of, (x, y, given))
    pairs = len(x) * (len(x) - 1) / 2
    return [pair_total(*orders) / pairs for orders in ((first, second), (first, third), (second, third))]


def _partial(x: Sample, y: Sample, given: Sample) -> float:
    xy, xz, yz = _taus(x, y, given)
    if max(abs(xz), abs(yz)) == 1:
        raise IdentifiabilityError(
            f"{given.name!r} orders the objects exactly as a variable does, so nothing is left of it."
        )
    return (xy - xz * yz) / np.sqrt((1 - xz**2) * (1 - yz**2))


def _net(*arguments: Any, **keywords: Any) -> Array:
    return np.subtract(*row_sums(*arguments, **keywords), dtype=float)


def _normal_scores(codes: Array) -> Array:
    """The normal score of each integer code, among those given."""
    counts = np.bincount(codes)
    return ndtri((np.cumsum(counts) - counts / 2)[codes] / codes.size)


def _detrended(order: Order, trend: Array) -> Order:
    """The order that is left once the smooth rise with the third variable is taken out of the normal scores.

    Neighbours still differ a little in that variable, and where the trend is steep that alone would correlate them.
    """
    has_low, has_high = order.start > 0, order.stop < order.size
    scores = _normal_scores(np.concatenate(((order.start[has_low] - 1) // 2, (order.stop[has_high] - 1) // 2)))
    low, high = np.full(has_low.size, -np.inf), np.full(has_low.size, np.inf)
    low[has_low], high[has_high] = np.split(scores, [has_low.sum()])
    listed = np.where(has_low, low, high) / 2 + np.where(has_high, high, low) / 2
    fitted = trend @ np.linalg.lstsq(trend, listed)[0]
    return Order.of(low - fitted, high - fitted, 1.0)


def _neighbour_z(x: Sample, y: Sample, given: Sample) -> float:
    """Kendall's sum over the pairs that are tied in ``given``, or are near neighbours in it, as a z."""
    rank = tied_ranks(given.rows.value, given.axis.floor)[1]
    sizes, rows = np.bincount(rank), np.argsort(rank)
    orders = [order_of(x), order_of(y)]
    by_row, squares = np.zeros(rank.size), 0.0
    if sizes.max() > 1:
        concordant, discordant = row_sums(orders[0].within(rank), orders[1].within(rank))
        concordant = concordant - (rank.size - sizes[rank])
        by_row, squares = by_row + concordant - discordant, (concordant.sum() + discordant.sum()) / 2
    trend = np.vander(_normal_scores(rank), 2 if rank.size < 30 else 4)
    residuals = [_detrended(order, trend) for order in orders]
    middle = (np.cumsum(sizes) - sizes / 2)[rank]
    for lag in range(1, 2 * NEIGHBOURS):
        first, second = rows[:-lag], rows[lag:]
        signs = ((middle[second] > middle[first]) & (middle[second] - middle[first] <= NEIGHBOURS)).astype(int)
        for order, residual in zip(orders, residuals, strict=True):
            is_tied = (order.start[first] == order.start[second]) & (order.stop[first] == order.stop[second])
            signs *= residual.signs(first, second) * ~is_tied
        by_row[first] += signs
        by_row[second] += signs
        squares += np.count_nonzero(signs)
    variance = u_statistic_variance(by_row, squares)
    require_ranked(variance, x, y)
    return float(by_row.sum() / 2 / np.sqrt(variance))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PartialCorrelation(Correlation):
    """A `Correlation` with the published test beside it."""

    @cached_property
    def taus(self) -> tuple[float, ...]:
        """The plain taus of x with y, x with ``given``, and y with ``given``."""
        return tuple(_taus(*self.samples))

    @cached_property
    def akritas_siebert_error(self) -> float:
        """The standard error of the coefficient, as Akritas and Siebert (1996) give it."""
        x, y, given = map(order_of, self.samples)
        n = len(self.samples[0])
        r, p, q = _net(x, y), _net(x, given), _net(y, given)
        is_ordered = given.count_below().sum() == n * (n - 1) // 2
        both = r if is_ordered else _net(x, y, decided_in=given)
        cross = p * q.sum() + q * p.sum() - 4 * p * q - 2 * (_net(x, given, q) + _net(y, given, p)) + 4 * both
        terms = ((n - 4) * r - cross / (n - 3)) / (2 * (n - 1) * (n - 2))
        return float(np.sqrt(16 * terms.var(ddof=1) / (n * (1 - self.taus[1] ** 2) * (1 - self.taus[2] ** 2))))

    @property
    def akritas_siebert_pvalue(self) -> float:
        """For the hypothesis that partial tau is zero, which independence at fixed ``given`` does not imply."""
        return two_sided(self.statistic / self.akritas_siebert_error)


def partial_kendall_tau(
    x: Any,
    y: Any,
    given: Any,
    *,
    n_resamples: int = 1000,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> PartialCorrelation:
    """Ask whether a correlation survives at fixed distance, or any third variable (Akritas and Siebert 1996).

    The coefficient is ``(t_xy - t_xz t_yz) / sqrt((1 - t_xz^2) (1 - t_yz^2))``, from the taus of `kendall_tau`. It
    is not zero when x and y depend only on ``given``, so ``pvalue`` does not come from it. That tests independence
    at fixed ``given``, by Kendall's sum over pairs that are tied in it or within four ranks, after its smooth trend
    is taken out of both variables. The published test is ``akritas_siebert_pvalue``.

    Parameters
    ----------
    x, y, given : Sample or array
        Any may have limits. Rows in which ``given`` is a limit enter the coefficient, but not ``pvalue``.
    n_resamples, rng, executor, progress
        As for `kendall_tau`.

    Returns
    -------
    PartialCorrelation

    Examples
    --------
    >>> distance, first, second = np.random.default_rng(0).normal(size=(3, 400))
    >>> test = ts.partial_kendall_tau(distance + first, distance + second, distance)
    >>> test.pvalue > 0.05, test.akritas_siebert_pvalue > 0.05
    (True, False)
    """
    samples = paired("partial_kendall_tau", x=x, y=y, given=given)
    known = samples[2].detected
    if known.sum() < FEWEST_OBJECTS:
        raise InputError(f"partial_kendall_tau needs {FEWEST_OBJECTS} objects with a measured {samples[2].name!r}.")
    coefficient = float(_partial(*samples))
    z = _neighbour_z(*(samples if known.all() else (sample[known] for sample in samples)))
    notes = [
        f"z and the p-value test independence at fixed {samples[2].name}, on the {known.sum()} objects with it measured"
    ]
    return PartialCorrelation(
        "Partial Kendall's tau",
        coefficient,
        two_sided(z),
        z,
        notes,
        ("Akritas & Siebert 1996, MNRAS 278, 919",),
        samples=samples,
        _bootstrap=bootstrap_of(_partial, samples, Replicates.plan(n_resamples, rng, progress), executor),
    )
