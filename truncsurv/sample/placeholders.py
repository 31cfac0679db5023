"""Numbers that catalogues print where they mean "no value"."""

from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import refuse_rows

PLACEHOLDERS = (-99.0, -99.9, -99.99, -99.999, -999.0, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0)
MAGNITUDE_PLACEHOLDERS = (*PLACEHOLDERS, 99.0, 99.9, 99.99, 99.999, 999.0, 9999.0)


def far_placeholders(values: Array, is_magnitude: bool) -> Any:
    """Which values are a usual placeholder and far from all the others; False if none can be."""
    if not values.size or not (np.fmin.reduce(values) <= -99 or (is_magnitude and np.fmax.reduce(values) >= 99)):
        return False
    suspect = np.isin(values, MAGNITUDE_PLACEHOLDERS if is_magnitude else PLACEHOLDERS)
    others = values[~suspect & np.isfinite(values)]
    if not suspect.any() or not others.size:
        return False
    lowest, highest, size = others.min(), others.max(), np.abs(values)
    gap = np.maximum(lowest - values, values - highest)
    # Far means beyond the spread of the rest, or so far that the rest never come near its size with its sign.
    return suspect & (gap > np.clip(highest - lowest, 0.2 * size, 0.9 * size))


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
