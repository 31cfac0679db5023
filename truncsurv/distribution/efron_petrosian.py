"""The NPMLE under double truncation."""

from typing import Any

import numpy as np

from .._kernels.curve import Curve
from .._kernels.double_truncation import DoublyTruncated, Windows
from ..sample.sample import Sample, as_sample
from .conditioning import estimate, refuse_split, require_suited
from .distribution import Distribution


def _fit(sample: Sample) -> Curve:
    rows = sample.rows
    windows = Windows.of(rows.value, rows.window_low, rows.window_high, sample.axis.floor)
    edges = windows.connected_runs()
    if edges.size > 2:
        run = np.searchsorted(edges, windows.cell, "right")
        if ((windows.start < edges[run - 1]) | (windows.stop > edges[run])).any():
            why = "windows reach across it from one side only, so the likelihood has no maximum"
        else:
            why = "no window reaches across it, so the estimate is not unique"
        refuse_split(sample, windows.values[edges[1:-1] - 1], windows.values[edges[1:-1]], why)
    return DoublyTruncated(windows, rows.weights, rows.counts)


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
    return estimate(sample, within, _fit, "Efron-Petrosian", ("Efron & Petrosian 1999, JASA 94, 824",))
