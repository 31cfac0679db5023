"""Kendall's tau with limits."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

from .._kernels.concordance import Order, pair_total, permutation_variance, row_sums, u_statistic_variance
from ..fitting.replicates import Replicates
from ..results.hypothesis_test import two_sided
from ..sample.pairing import paired
from ..sample.sample import Sample
from .correlation import Correlation, bootstrap_of, require_ranked


def order_of(sample: Sample) -> Order:
    return Order.of(sample.rows.low, sample.rows.high, sample.axis.floor)


def tau(x: Sample, y: Sample) -> float:
    return pair_total(order_of(x), order_of(y)) / (len(x) * (len(x) - 1) / 2)


def _z_permutation(total: int, x: Order, y: Order) -> float:
    return total / permutation_variance(x, y) ** 0.5


def kendall_tau(
    x: Any, y: Any, *, n_resamples: int = 1000, rng: Any = 0, executor: Executor | None = None, progress: bool = True
) -> Correlation:
    """Test for a correlation between variables with limits (Brown, Hollander and Korwar 1974; Isobe et al. 1986).

    ``tau = sum h_ij / (n (n - 1) / 2)``, where ``h_ij`` is the product of the signs of a pair's two differences,
    each 0 unless the order is certain. With limits in one variable the variance is the permutation form. With
    limits in both it is ``sum r_i^2 - sum h_ij^2``, which holds when the limits share a distance.

    Parameters
    ----------
    x, y : Sample or array
        One may be the name of a column in the other's data.
    n_resamples, rng, executor, progress
        The bootstrap behind ``error`` and ``interval``. It runs on first use, or at once if an executor is given.

    Returns
    -------
    Correlation

    Examples
    --------
    >>> y = ts.Sample([2, 1, 3, 5, 4, 6], upper_limit=[1, 0, 0, 1, 0, 0])
    >>> round(ts.kendall_tau([1, 2, 3, 4, 5, 6], y).statistic * 15)
    10
    """
    samples = paired("kendall_tau", x=x, y=y)
    orders, size = [order_of(sample) for sample in samples], len(samples[0])
    if all(sample.rows.is_censored for sample in samples):
        concordant, discordant = row_sums(orders[0], orders[1])
        total = int(concordant.sum() - discordant.sum()) // 2
        variance = u_statistic_variance(concordant - discordant, float(concordant.sum() + discordant.sum()) / 2)
    else:
        total, variance = pair_total(*orders), permutation_variance(*orders)
    require_ranked(variance, *samples)
    z = total / variance**0.5
    return Correlation(
        "Kendall's tau",
        total / (size * (size - 1) / 2),
        two_sided(z),
        z,
        references=("Isobe, Feigelson & Nelson 1986, ApJ 306, 490",),
        samples=samples,
        _z_permutation=partial(_z_permutation, total, *orders),
        _bootstrap=bootstrap_of(tau, samples, Replicates.plan(n_resamples, rng, progress), executor),
    )
