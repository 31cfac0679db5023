"""A Sample as plain columns, in the CDS manner: ``l_NAME``, ``e_NAME`` and ``E_NAME`` beside ``NAME``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Column, MaskedColumn

from .._kernels import Array
from ..io.cells import NO_INFORMATION
from .axis import Axis
from .cargo import bare_values
from .columns import limit_signs
from .rows import BETWEEN, Rows

SAMPLES = "samples"
"""The key in a table's ``meta`` that names the columns of each Sample."""
FLAGS = np.array(["", ">", "", NO_INFORMATION, "<"])
"""Indexed by side. An interval has no flag, and its high end is in another column."""
COMPANIONS = {
    "side": "l_{}",
    "error": "e_{}",
    "error_above": "E_{}",
    "top": "{}_top",
    "window_low": "{}_window_low",
    "window_high": "{}_window_high",
    "weights": "{}_weight",
    "counts": "{}_count",
    "threshold": "{}_threshold",
}
UNKNOWN_TO_VERSION_1 = {"top", "window_low", "window_high", "weights", "counts"}
"""A release that does not know these would take the values for plain detections."""


def parts_of(rows: Rows) -> dict[str, Array]:
    parts = {"value": rows.value} | {name: getattr(rows, name) for name in COMPANIONS} | {"side": FLAGS[rows.side]}
    parts["top"] = (
        np.where(rows.side == BETWEEN, rows.top, np.nan) if rows.top is not None and rows.has_between else None
    )
    parts["weights"] = rows.given_weights if rows.weights is not None or rows.weight_scale != 1 else None
    return {name: part for name, part in parts.items() if part is not None}


def rows_from(parts: Mapping[str, Any], noise_rate: float = 0.0) -> Rows:
    columns: dict[str, Any] = {name: bare_values(part).copy() for name, part in parts.items() if name != "side"}
    flags = parts["side"]
    side = np.array(flags if flags.dtype == np.int8 else limit_signs(flags, "the flags"))
    if "top" in columns:
        side = np.where(np.isnan(columns["top"]), side, np.int8(BETWEEN))
    return Rows(side=side, noise_rate=noise_rate, **columns).tidied()


def as_columns(name: str, axis: Axis, rows: Rows) -> tuple[list[Column], dict[str, Any]]:
    """The columns, and the entry in ``meta`` that names them."""
    units = {"side": None, "weights": None, "counts": None, "error": axis.step_unit, "error_above": axis.step_unit}
    columns = []
    entry: dict[str, Any] = {}
    for part, values in parts_of(rows).items():
        entry[part] = COMPANIONS.get(part, "{}").format(name)
        is_blank = values != values
        attributes = {"name": entry[part], "unit": units.get(part, axis.unit)}
        columns.append(
            MaskedColumn(values, mask=is_blank, **attributes) if is_blank.any() else Column(values, **attributes)
        )
    return columns, {"columns": entry, "noise_rate": float(rows.noise_rate), "is_logarithm": axis.is_bare_log}
