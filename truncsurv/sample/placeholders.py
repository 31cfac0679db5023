"""Numbers that catalogues print where they mean "no value"."""

import re
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import refuse_rows

PLACEHOLDERS = (-99.0, -99.9, -99.99, -99.999, -999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0)
MAGNITUDE_PLACEHOLDERS = (*PLACEHOLDERS, 99.0, 99.9, 99.99, 99.999, 999.0, 9999.0)
FAR_BEYOND = 30
"""Any other whole number is taken for a placeholder if it is this many times the size of all the rest."""


def _lone_extremes(values: Array, lowest: float, highest: float) -> list[float]:
    """A negative whole number far below the rest; or nines, or a huge power of ten, repeated far above them."""
    found = []
    if lowest <= -99 and lowest % 1 == 0:
        rest = np.abs(values[values > lowest])
        is_odd_one_out = np.count_nonzero(values == lowest) > 1 or (rest % 1 > 0).any()
        if rest.size > 2 and is_odd_one_out and FAR_BEYOND * rest.max() < -lowest:
            found.append(lowest)
    if re.fullmatch(r"9{3,}(\.9*0?)?|1e\+[23]\d", repr(highest)) and np.count_nonzero(values == highest) > 1:
        rest = np.abs(values[(values < highest) & (values > -99)])
        if rest.size > 2 and FAR_BEYOND * rest.max() < highest:
            found.append(highest)
    return found


def far_placeholders(values: Array, is_magnitude: bool) -> Any:
    """Which values are a placeholder, far from all the others; False if none can be."""
    if not values.size:
        return False
    lowest, highest = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if not (lowest <= -99 or highest >= 99):
        return False
    usual = MAGNITUDE_PLACEHOLDERS if is_magnitude else PLACEHOLDERS
    extremes = _lone_extremes(values, lowest, highest)
    if not (extremes or lowest <= -99 or is_magnitude):
        return False
    suspect = np.isin(values, [*usual, *extremes])
    others = values[~suspect & np.isfinite(values)]
    if not suspect.any() or not others.size:
        return False
    size = np.abs(values)
    gap = np.maximum(others.min() - values, values - others.max())
    # Far means beyond the spread of the rest, or so far that the rest never come near its size with its sign.
    return suspect & (gap > np.clip(np.ptp(others), 0.2 * size, 0.9 * size))


def without_placeholders(values: Array, name: str, is_magnitude: bool, missing_values: Any) -> Array:
    """Blank the values that the user calls missing. If the user has not said, refuse any that look like it."""
    if missing_values is not None:
        return np.where(np.isin(values, missing_values), np.nan, values)
    if (far := far_placeholders(values, is_magnitude)) is not False:
        fix = (
            f'If they mean "no value", pass missing_values={np.unique(values[far]).tolist()} (with missing="drop" '
            "to leave those rows out). If they are real, pass missing_values=[]."
        )
        refuse_rows(far, name, "look like placeholders, far from every other value", fix, values)
    return values
