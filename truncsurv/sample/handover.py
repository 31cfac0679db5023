"""Hand rows to SciPy and to lifelines, the right way round."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels.ties import count_below, tied_ranks
from ..errors import InputError, optional_module
from .axis import Axis
from .rows import ABOVE, BELOW, BETWEEN, DETECTED, Rows


def to_scipy(rows: Rows, name: str) -> Any:
    from scipy.stats import CensoredData

    if rows.is_truncated or rows.weights is not None:
        raise InputError(f"{name!r} has truncation or weights, which SciPy cannot hold. Use to_lifelines().")
    parts = {"uncensored": DETECTED, "left": BELOW, "right": ABOVE}
    intervals = np.column_stack((rows.low, rows.high))[rows.side == BETWEEN]
    return CensoredData(**{part: rows.value[rows.side == side] for part, side in parts.items()}, interval=intervals)


def to_lifelines(rows: Rows, axis: Axis, *, as_ranks: bool = False) -> Any:
    pd = optional_module("pandas", "to_lifelines", "lifelines")

    if not rows.product_limit_direction:
        raise InputError(
            f"Durations can hold limits on one side and truncation on the other, and {axis.name!r} has more. "
            "Use turnbull or tobit."
        )
    rows, direction = rows.upward(prefer_mirrored=not axis.is_magnitude)
    distinct, rank = tied_ranks(rows.value, axis.floor)
    if as_ranks:
        entry = None if rows.window_low is None else count_below(distinct, rows.window_low, axis.floor) + 1.0
        rows, distinct = replace(rows, window_low=entry), np.arange(1.0, distinct.size + 1)
    origin = 0.0 if distinct[0] > 0 else distinct[0] - (np.ptp(distinct) or abs(distinct[0]) or 1.0) / 100
    if not (np.diff(distinct - origin) > 0).all():
        raise InputError(f"{axis.name!r} spans too many decades to shift without merging values. Take log10() first.")
    frame = pd.DataFrame({"durations": distinct[rank] - origin, "event_observed": rows.side == DETECTED})
    if rows.window_low is not None:
        # lifelines' windows are open, so each entry moves into the gap below the first value that it admits.
        gaps = (np.append(origin, distinct[:-1]) + distinct) / 2
        first = np.minimum(count_below(distinct, rows.window_low, axis.floor), rank)
        frame["entry"] = (
            np.maximum(np.minimum(rows.window_low, gaps[first]), np.append(origin, gaps[1:])[first]) - origin
        )
    if rows.total_weights is not None:
        frame["weights"] = rows.total_weights
    frame.attrs |= {"origin": float(direction * origin), "direction": direction}
    return frame
