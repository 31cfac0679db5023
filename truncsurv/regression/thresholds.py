"""The threshold of every row, which some methods need on detections as well as on limits."""

import numpy as np

from .._kernels import Array
from .._kernels.ties import slack
from ..errors import InputError, refuse_rows
from ..sample.rows import ABOVE, BELOW
from ..sample.sample import Sample


def threshold_of(sample: Sample, side: int) -> Array | None:
    """The value beyond which each row would be a limit on ``side``; None if the sample does not say."""
    rows = sample.rows
    limits = rows.value[rows.side == side]
    if not limits.size:
        return np.full(len(rows), side * np.inf)
    if rows.threshold is not None and not (rows.has_below and rows.has_above) and not np.isnan(rows.threshold).any():
        return rows.threshold
    is_shared = np.ptp(limits) <= slack(limits, sample.axis.floor).max()
    return np.full(len(rows), limits[0]) if is_shared else None


def above_threshold(sample: Sample, method: str, *, may_be_truncated: bool = False) -> tuple[int, Array]:
    """+1 if the sample is censored or truncated from below, or -1 if from above; and each row's threshold."""
    rows = sample.rows
    ways = [rows.has_below, rows.window_low is not None, rows.has_above, rows.window_high is not None]
    if sum(ways) > 1 or rows.has_between or (rows.is_truncated and not may_be_truncated):
        treats = "limits, or truncation, on one side only" if may_be_truncated else "limits on one side only"
        instead = "symmetric_least_squares" if sum(ways) == 1 and not rows.has_between else "tobit"
        raise InputError(f"{method} treats {treats}, but {sample.summary}. Use {instead}.")
    direction = -1 if ways[2] or ways[3] else 1
    threshold = (
        rows.window[direction < 0] if rows.is_truncated else threshold_of(sample, BELOW if direction > 0 else ABOVE)
    )
    if (
        not (rows.is_truncated or rows.is_censored)
        and rows.threshold is not None
        and not np.isnan(rows.threshold).any()
    ):
        direction, threshold = 1 if np.median(rows.value - rows.threshold) >= 0 else -1, rows.threshold
    if threshold is None:
        raise InputError(
            f"{method} needs the threshold of every row, detections too, but the limits of {sample.name!r} differ. "
            "Give them all with limit_value=, or use tobit or buckley_james."
        )
    beyond = direction * (rows.value - threshold) < -slack(rows.value, sample.axis.floor)
    refuse_rows(beyond, sample.name, "are detections beyond their own threshold", "Make them limits, or use tobit.")
    return direction, threshold
