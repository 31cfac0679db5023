"""What a column from a file carries for each of its rows, beside the numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernels import Array

KEY = "_truncsurv_cargo"
CHANGED = "changed_from"
"""The key in a column's ``meta`` that says that it was computed from one with limits, and names that one."""
CARRIED = ("values", "sides", "typed")


@dataclass(frozen=True)
class Cargo:
    values: Array
    """The numbers that the rest belongs to. If the column no longer has them, it was changed unobserved."""
    sides: Array | None = None
    typed: Array | None = None
    """Each cell's text, if the numbers would merge labels."""
    is_changed: bool = False
    """Whether the numbers were computed, so that no flag column speaks for them."""
    lost: str = ""
    """Why the limits could not be followed."""

    def take(self, index: Any) -> Cargo:
        arrays: dict[str, Any] = {name: getattr(self, name) for name in CARRIED}
        return replace(self, **{name: each[index] for name, each in arrays.items() if each is not None})


def cargo_of(column: Any) -> Cargo | None:
    cargo = getattr(column, "__dict__", {}).get(KEY)
    return cargo if cargo is not None and cargo.values.shape == column.shape else None


def bare_values(column: Any) -> Array:
    """As floats, with NaN where it is masked."""
    values = np.asarray(getattr(column, "unmasked", column), dtype=float)
    mask = getattr(column, "mask", False)
    return np.where(mask, np.nan, values) if np.any(mask) else values


def trend(old: Array, new: Array) -> int:
    """+1 if the new numbers rise with the old, -1 if they fall, and 0 if neither, or if they are only reordered."""
    if np.array_equal(old, new):
        return 1
    is_known = np.isfinite(old) & np.isfinite(new)
    old, new = old[is_known], new[is_known]
    if np.array_equal(old, new):
        return 1
    order = np.lexsort((new, old))
    rises = np.diff(old[order]) > 0
    steps = np.diff(new[order])
    # Equal numbers must stay equal, to within rounding.
    if not rises.any() or (steps[~rises] > 1e-6 * np.ptp(new)).any() or np.array_equal(old[order], np.sort(new)):
        return 0
    return int((steps[rises] >= 0).all()) - int((steps[rises] <= 0).all())


def typed_labels(column: Any) -> Array | None:
    cargo = cargo_of(column)
    if cargo is None or cargo.typed is None or not np.array_equal(cargo.values, bare_values(column), equal_nan=True):
        return None
    return cargo.typed
