"""What the estimators share at the door: the ``within=`` range, and the errors that suggest one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.curve import Conditioned, Curve
from .._kernels.ties import slack
from ..curves.estimating import fit_curve
from ..errors import IdentifiabilityError, InputError
from ..sample.columns import range_on_axis
from ..sample.rows import DETECTED, Rows
from ..sample.sample import Sample, as_sample
from .distribution import Distribution


def require_suited(sample: Sample, is_suited: bool, name: str, treats: str) -> None:
    """Refuse a sample that an estimator cannot treat, and name the one that can."""
    if is_suited:
        return
    rows = sample.rows
    if rows.product_limit_direction:
        instead = "kaplan_meier"
    else:
        instead = "turnbull" if rows.is_censored else "efron_petrosian"
    raise InputError(f"{name} treats {treats}, but {sample.name!r} has {'; '.join(sample.describe())}. Use {instead}.")


def _keep_above(rows: Rows, edge: float, floor: float) -> tuple[Array, Rows]:
    """Which rows matter given that X >= edge, and the rows with their windows narrowed to match."""
    margin = slack(np.array(edge), floor)
    low, high = rows.low, rows.high
    inside = np.where(rows.side == DETECTED, high >= edge - margin, high > edge + margin)
    if (inside & (low < edge - margin) & np.isfinite(high)).any():
        # A limit straddles the edge. How much of it lies inside is learnt from the objects outside, so they stay.
        matters = rows.window[1] >= edge - margin
        if rows.product_limit_direction < 0:
            beyond = ~inside & matters
            rows = replace(rows, value=np.where(beyond, edge, rows.value), side=np.where(beyond, -1, rows.side))
        return matters, rows
    if rows.window_low is not None:
        rows = replace(rows, window_low=np.minimum(np.maximum(rows.window_low, edge), rows.value))
    # A lower limit below the edge fits every conditional curve equally, so it has nothing to add.
    return low >= edge - margin, rows


def _restricted(sample: Sample, low: float, high: float) -> Sample:
    rows, kept = sample.rows, np.arange(len(sample))
    for edge in (low, -high):
        if np.isfinite(edge):
            keep, rows = _keep_above(rows, edge, sample.axis.floor)
            rows, kept = rows.take(keep), kept[keep]
        rows = rows.reflected()
    return Sample.from_rows(sample.axis, rows, sample.data.take(kept), sample.dropped)


def _conditioned(curve: Curve, sample: Sample, low: float, high: float) -> Curve:
    first, open_first = map(int, curve.cuts(np.array(low), sample.axis.floor, strict=True))
    last, open_last = map(int, curve.cuts(np.array(high), sample.axis.floor))
    if first != open_first or last != open_last:
        cell = first if first != open_first else last
        raise IdentifiabilityError(
            f"The data do not say where between {curve.low[cell]:.6g} and {sample.axis.text(curve.high[cell])} the "
            "mass there lies, and an end of within= falls in that span. Move that end out of it, or leave it open."
        )
    if first >= last:
        raise IdentifiabilityError(f"No detection of {sample.name!r} lies within ({low:.6g}, {high:.6g}). Widen it.")
    return curve if last - first == curve.low.size else Conditioned(curve, slice(first, last))


def estimate(sample: Any, within: Any, method: str, references: Sequence[str]) -> Distribution:
    """Fit a curve to a sample, conditioned on a range if one is given."""
    sample = as_sample(sample, "values")
    if within is None:
        return Distribution(method, sample, fit_curve(sample), references)
    low, high = range_on_axis(sample.axis, within, "within")
    used = _restricted(sample, low, high)
    if not len(used):
        raise InputError(f"No row of {sample.name!r} lies within ({low:.6g}, {high:.6g}). Widen the range.")
    curve = _conditioned(fit_curve(used), used, low, high)
    note = f"conditional on {low:.6g} <= {sample.name} <= {sample.axis.text(high)}"
    note += f", which leaves {used.rows.tally()} of {sample.rows.tally()} objects"
    return Distribution(method, used, curve, references, (note,))
