"""The NPMLE for limits on both sides and for intervals."""

from dataclasses import replace
from typing import Any

from ..sample.sample import Sample
from .conditioning import estimate
from .distribution import Distribution


def turnbull(sample: Sample, *, within: Any = None) -> Distribution:
    """Estimate a distribution from any mix of limits, intervals and truncation (Turnbull 1976).

    It maximises ``sum log P(interval_i) - sum log P(window_i)`` over all distributions, and stops only when the
    Kuhn-Tucker conditions hold to 1e-9. With no truncation that certifies the global maximum. Mass falls on points
    and on open spans; inside such a span ``cdf`` is NaN and ``cdf_bounds`` gives its range, and the mean and the
    quantiles take the span's middle. Errors come from the observed information.

    Parameters
    ----------
    sample : Sample
    within : (low, high), optional
        A closed range on which to condition the curve. None is an open end.

    Returns
    -------
    Distribution

    Examples
    --------
    >>> curve = ts.turnbull(ts.Sample.between([1, 2, 5], [3, 4, 6]))
    >>> round(curve.sf(4), 4), curve.cdf(2.5)
    (0.3333, nan)
    """
    result = estimate(sample, within, "Turnbull", ("Turnbull 1976, JRSS B 38, 290",))
    if (violation := getattr(result._curve, "violation", None)) is None:
        return result
    return replace(result, notes=(*result.notes, f"the Kuhn-Tucker conditions hold to {max(violation, 1e-9):.0e}"))
