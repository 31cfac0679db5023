"""Spearman's rho with limits."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.product_limit import risk_table
from .._kernels.ties import count_up_to
from ..curves.estimating import fit_turnbull
from ..fitting.replicates import Replicates
from ..results.hypothesis_test import two_sided
from ..sample.pairing import paired
from ..sample.sample import Sample
from .correlation import Correlation, bootstrap_of, require_ranked


def _centred_ranks(sample: Sample) -> Array:
    if not sample.rows.product_limit_direction:
        curve = fit_turnbull(sample)
        ranks = curve.below[curve.interval].mean(axis=0)
    else:
        (rows, direction), floor = sample.rows.upward(), sample.axis.floor
        require_ranked(len(sample) - sample.n_limits, sample)
        times, detected, at_risk = risk_table(rows.value, rows.side != 0, None, None, floor)
        survival = np.append(1.0, np.cumprod(1 - detected / at_risk))
        step = count_up_to(times, rows.value, floor)
        tied = survival[1:] - np.diff(survival) * (detected + 1) / (2 * detected)
        ranks = -direction * np.where(rows.side == 0, tied[step - 1], survival[step] / 2)
    return ranks - ranks.mean() if np.ptp(ranks) > 1e-12 else np.zeros(ranks.size)


def _rho_and_products(x: Sample, y: Sample) -> tuple[float, Array]:
    first, second = _centred_ranks(x), _centred_ranks(y)
    spread = float((first @ first) * (second @ second))
    require_ranked(spread, x, y)
    return float(np.clip(first @ second / spread**0.5, -1, 1)), first * second


def _rho(x: Sample, y: Sample) -> float:
    return _rho_and_products(x, y)[0]


def spearman_rho(
    x: Any, y: Any, *, n_resamples: int = 1000, rng: Any = 0, executor: Executor | None = None, progress: bool = True
) -> Correlation:
    """Test for a correlation between the ranks of variables with limits, as ASURV does (Lavalley et al. 1992).

    With the Kaplan-Meier cdf F and upper limits, a detection ranks ``F(x)``, ties averaged, and a limit
    ``F(x-) / 2``. Rho is the Pearson correlation of these ranks, and ``z = rho sqrt(n - 1)``. With limits in both
    variables, which may share a distance, ``z = sum(a b) / sqrt(sum(a^2 b^2))`` for the centred ranks a and b. Limits
    that point both ways take their ranks from the Turnbull curve. Below about 30 objects, prefer `kendall_tau`.

    Parameters
    ----------
    x, y, n_resamples, rng, executor, progress
        As for `kendall_tau`.

    Returns
    -------
    Correlation

    Examples
    --------
    >>> round(ts.spearman_rho([1, 2, 3, 4, 5], [1, 3, 2, 5, 4]).statistic, 6)
    0.8
    """
    samples = paired("spearman_rho", x=x, y=y)
    rho, products = _rho_and_products(*samples)
    z = unrelated = rho * (len(samples[0]) - 1) ** 0.5
    if all(sample.rows.is_censored for sample in samples) and products.any():
        z = float(products.sum() / np.sqrt(products @ products))
    return Correlation(
        "Spearman's rho",
        rho,
        two_sided(z),
        z,
        references=("Lavalley, Isobe & Feigelson 1992, ASP Conf. Ser. 25, 245",),
        samples=samples,
        _z_permutation=partial(float, unrelated),
        _bootstrap=bootstrap_of(_rho, samples, Replicates.plan(n_resamples, rng, progress), executor),
    )
