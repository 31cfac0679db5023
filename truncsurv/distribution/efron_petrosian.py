"""The NPMLE under double truncation."""

from typing import Any

from ..sample.sample import Sample, as_sample
from .conditioning import estimate, require_suited
from .distribution import Distribution


def efron_petrosian(sample: Sample, *, within: Any = None) -> Distribution:
    """Estimate a distribution from a sample truncated on both sides (Efron and Petrosian 1999).

    The masses solve ``f_j = m_j / sum_i (J_ij / F_i)``, where ``m_j`` objects have value j, ``J_ij`` is 1 if
    window i holds it, and ``F_i`` is the mass in window i. Time and memory are linear in the rows. Errors come from
    the observed information; along a curve of more than 300 values they are interpolated, to about 1%.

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
        If the windows do not link every object to every other. The message gives the best ``within``.

    Examples
    --------
    >>> sample = ts.Sample([1, 2, 3], truncation=([0, 1, 2], [2, 3, 4]))
    >>> round(ts.efron_petrosian(sample).cdf(1), 4)
    0.382
    """
    sample = as_sample(sample, "values")
    require_suited(sample, not sample.rows.is_censored, "efron_petrosian", "truncation with no limits")
    return estimate(sample, within, "Efron-Petrosian", ("Efron & Petrosian 1999, JASA 94, 824",))
