"""The nonparametric maximum-likelihood curve of a sample, by whichever kernel its limits and windows allow."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .._kernels import Array
from .._kernels.curve import Curve, Reflected
from .._kernels.double_truncation import DoublyTruncated, Windows
from .._kernels.product_limit import ProductLimit, empty_risk_gaps
from .._kernels.ties import count_below, count_up_to, slack
from ..errors import IdentifiabilityError
from ..sample.rows import ABOVE, BELOW
from ..sample.sample import Sample

# A product of a million factors carries about this much rounding, so a cdf this near to q is a flat step at q.
FLAT_STEP = 1e-10


def _refuse_split(sample: Sample, lasts: Array, firsts: Array, why: str = "") -> NoReturn:
    """Report that truncation splits a sample in the gaps from ``lasts[k]`` to ``firsts[k]``."""
    rows, axis = sample.rows, sample.axis
    part = np.searchsorted(lasts / 2 + firsts / 2, rows.value)
    sizes = np.bincount(part, rows.counts, lasts.size + 1)
    best = int(np.argmax(sizes))
    low = None if best == 0 else float(firsts[best - 1])
    high = None if best == lasts.size else float(lasts[best])
    gap = best - 1 if best else 0
    raise IdentifiabilityError(
        f"Truncation splits {axis.name!r} at the gap between {lasts[gap]:.6g} and {axis.text(firsts[gap])}"
        f"{f' (one of {lasts.size} gaps)' if lasts.size > 1 else ''}: "
        f"{why or 'the risk set runs out there, so the data do not give the share on each side'}. "
        f"within=({low}, {high}) keeps the most objects, {int(sizes[best])} of {rows.tally()}."
    )


def _product_limit(sample: Sample) -> Curve:
    rows, direction = sample.rows.upward()
    upward, floor = direction > 0, sample.axis.floor
    censored = rows.side != 0 if sample.rows.is_censored else None
    if censored is not None and censored.all():
        raise IdentifiabilityError(f"{sample.name!r} has only limits. A distribution needs at least one detection.")
    if censored is not None and rows.window_low is not None:
        _require_no_gaps(sample, rows.value, rows.window_low, upward)
    curve = ProductLimit(rows.value, censored, rows.window_low, rows.weights, rows.counts, floor)
    if censored is None and rows.window_low is not None and curve.may_run_out:
        _require_no_gaps(sample, rows.value, rows.window_low, upward)
    return curve if upward else Reflected(curve)


def _require_no_gaps(sample: Sample, values: Any, entry: Any, upward: bool) -> None:
    lasts, firsts = empty_risk_gaps(values, entry, sample.axis.floor)
    if lasts.size:
        _refuse_split(sample, *((lasts, firsts) if upward else (0.0 - firsts[::-1], 0.0 - lasts[::-1])))


def _doubly_truncated(sample: Sample) -> Curve:
    rows = sample.rows
    windows = Windows.of(rows.value, rows.window_low, rows.window_high, sample.axis.floor)
    edges = windows.connected_runs()
    if edges.size > 2:
        run = np.searchsorted(edges, windows.cell, "right")
        if ((windows.start < edges[run - 1]) | (windows.stop > edges[run])).any():
            why = "windows reach across it from one side only, so the likelihood has no maximum"
        else:
            why = "no window reaches across it, so the estimate is not unique"
        _refuse_split(sample, windows.values[edges[1:-1] - 1], windows.values[edges[1:-1]], why)
    return DoublyTruncated(windows, rows.weights, rows.counts)


def fit_turnbull(sample: Sample) -> Any:
    """The general estimate, which takes any rows."""
    from .._kernels.turnbull import Cells, Turnbull

    rows = sample.rows
    if (rows.side == BELOW).all() or (rows.side == ABOVE).all():
        raise IdentifiabilityError(f"{sample.name!r} has only limits. A distribution needs at least one detection.")
    cells = Cells.of(rows.low, rows.high, rows.window if rows.is_truncated else None, sample.axis.floor)
    if (splits := cells.splits()).size:
        _refuse_split(
            sample,
            cells.high[splits - 1],
            cells.low[splits],
            "no object on one side of it is known to have been visible on the other",
        )
    return Turnbull(cells, rows.weights, rows.counts)


def fit_curve(sample: Sample) -> Curve:
    if sample.rows.product_limit_direction:
        return _product_limit(sample)
    return fit_turnbull(sample) if sample.rows.is_censored else _doubly_truncated(sample)


def numbers_at_risk(sample: Sample, x: Array) -> Array:
    """How many objects would have been detected at each x: those that had reached it, and whose windows hold it."""
    rows, direction = sample.rows.upward(prefer_mirrored=not sample.axis.is_magnitude)
    counts = np.ones(len(rows), dtype=int) if rows.counts is None else rows.counts.astype(int)

    def number(values: Array, count: Callable[[Array, Array, float], Array]) -> Array:
        order = np.argsort(values)
        return np.append(0, np.cumsum(counts[order]))[count(values[order], direction * x, sample.axis.floor)]

    entered = counts.sum() if rows.window_low is None else number(rows.window_low, count_up_to)
    return entered - number(rows.value, count_below)


def _weakest_limit(sample: Sample, curve: Curve, side: int) -> float:
    """The limit nearest to the detections among those that lie beyond all of them."""
    own, next_cell = (curve.high[0], curve.low[1]) if side == BELOW else (curve.low[-1], curve.high[-2])
    limits = side * sample.rows.value[sample.rows.side == side]
    beyond = limits >= side * next_cell - slack(np.array(next_cell), sample.axis.floor)
    return side * float(limits.min(where=beyond, initial=side * own))


def quantile_of(sample: Sample, curve: Curve, q: float) -> tuple[float, str]:
    """A quantile, and the sign that it takes if it is only a limit."""
    inner, margin = curve.below[1:-1], FLAT_STEP * min(q, 1 - q)
    cells = [int(np.searchsorted(inner, q - margin)), int(np.searchsorted(inner, q + margin))]
    ends, limit = curve.positions[cells], ""
    if cells[0] != cells[1]:
        ends = np.array([curve.high[cells[0]], curve.low[cells[1]]])
    for side, sign, unbounded in ((BELOW, "<", curve.low), (ABOVE, ">", curve.high)):
        if (beyond := np.isinf(unbounded[cells])).any():
            if limit:
                return np.nan, ""
            ends[beyond], limit = _weakest_limit(sample, curve, side), sign
    return float(ends[0] / 2 + ends[1] / 2), limit
