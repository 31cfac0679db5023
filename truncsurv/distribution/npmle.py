"""Choose the nonparametric estimator from the sample."""

from typing import Any

from ..sample.sample import Sample, as_sample
from .distribution import Distribution
from .efron_petrosian import efron_petrosian
from .product_limit import kaplan_meier, lynden_bell
from .turnbull import turnbull


def npmle(sample: Sample, *, within: Any = None) -> Distribution:
    """Estimate a distribution with whichever nonparametric maximum-likelihood estimator suits the sample.

    That is `kaplan_meier` for limits on one side, `lynden_bell` for truncation on one side, `efron_petrosian` for
    truncation on both, and `turnbull` for anything else.

    Examples
    --------
    >>> ts.npmle(ts.Sample([1, 2, 3], truncation=(0, None))).method
    'Lynden-Bell-Woodroffe'
    """
    sample = as_sample(sample, "values")
    rows = sample.rows
    if rows.product_limit_direction:
        estimator = lynden_bell if rows.is_truncated and not rows.is_censored else kaplan_meier
    else:
        estimator = turnbull if rows.is_censored else efron_petrosian
    return estimator(sample, within=within)
