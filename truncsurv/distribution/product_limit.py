"""The Kaplan-Meier and Lynden-Bell-Woodroffe estimators, which are one product limit."""

from typing import Any

from ..sample.sample import Sample, as_sample
from .conditioning import estimate, require_suited
from .distribution import Distribution


def kaplan_meier(sample: Sample, *, within: Any = None) -> Distribution:
    """Estimate a distribution from a sample with limits on one side (Kaplan and Meier 1958).

    For lower limits, ``S(t) = prod (1 - d_i / R_i)`` over the detected values up to t, where ``d_i`` objects are
    detected at a value and ``R_i`` are known to lie at or beyond it. Upper limits use the mirrored axis. The
    sample may be truncated on the side away from its limits. Errors are Greenwood's or, under weights, the
    sandwich form.

    Parameters
    ----------
    sample : Sample
    within : (low, high), optional
        A closed range on which to condition the curve. None is an open end.

    Returns
    -------
    Distribution

    Raises
    ------
    IdentifiabilityError
        If there is no detection, or truncation splits the sample.

    Examples
    --------
    >>> sample = ts.Sample([-3, -2, -1, 1, 2], upper_limit=[0, 1, 0, 0, 0])
    >>> ts.kaplan_meier(sample).mean().text
    '-0.80 +/- 0.91'
    """
    sample = as_sample(sample, "values")
    treats = "limits on one side, with truncation only on the other"
    require_suited(sample, sample.rows.product_limit_direction != 0, "kaplan_meier", treats)
    references = ("Kaplan & Meier 1958, JASA 53, 457", "Feigelson & Nelson 1985, ApJ 293, 192")
    return estimate(sample, within, "Kaplan-Meier", references)


def lynden_bell(sample: Sample, *, within: Any = None) -> Distribution:
    """Estimate a distribution from a sample truncated on one side (Lynden-Bell 1971; Woodroofe 1985).

    If ``y_i`` is seen only when ``y_i >= u_i``, then ``S(t) = prod (1 - d_j / N_j)`` over the values up to t, where
    ``N_j`` counts the objects with ``u_i <= y_j <= y_i``. The value must be independent of its limit, which
    `efron_petrosian_tau` tests.

    Parameters
    ----------
    sample : Sample
    within : (low, high), optional
        A closed range on which to condition the curve. None is an open end.

    Returns
    -------
    Distribution

    Raises
    ------
    IdentifiabilityError
        If a risk set runs out before the last value. The message gives the best ``within``.

    Examples
    --------
    >>> sample = ts.Sample([1, 2, 3, 4], truncation=([0, 2, 0, 0], None))
    >>> ts.lynden_bell(sample).sf([1, 2, 3]).round(3)
    array([0.667, 0.444, 0.222])
    """
    sample = as_sample(sample, "values")
    is_suited = sample.rows.product_limit_direction != 0 and not sample.rows.is_censored
    require_suited(sample, is_suited, "lynden_bell", "truncation on one side, with no limits")
    references = ("Lynden-Bell 1971, MNRAS 155, 95", "Woodroofe 1985, Ann. Statist. 13, 163")
    return estimate(sample, within, "Lynden-Bell-Woodroffe", references)
