"""A layout and its cells to a Table."""

import re
from typing import Any

import numpy as np
from astropy.table import Table

from ..._kernels import Array
from ...errors import NoRowsError, warn
from ..cells import text_array
from ..finishing import column_of, finished
from .decimal_marks import with_decimal_points
from .layout import Layout

SUMMARY_ROW = re.compile(r"((grand |sub)?totals?|sum|mean|average|median)\s*:?", re.IGNORECASE)


def _stray_rows(layout: Layout, columns: list[Any]) -> list[int]:
    """Rows that only look like data: empty ones, repeated headings, and totals at the foot."""

    def cells(row: int) -> list[str]:
        return ["" if np.ma.is_masked(column[row]) else str(column[row]).strip() for column in columns]

    is_empty = np.ones(len(columns[0]), dtype=bool)
    suspects = np.ones(len(columns[0]), dtype=bool)
    for column, numeric in sorted(
        zip(columns, layout.is_numeric, strict=True), key=lambda pair: pair[0].dtype.kind == "U"
    ):
        if column.dtype.kind == "O":
            is_empty &= column == ""
        elif column.dtype.kind != "U":
            suspects &= np.ma.getmaskarray(column)
            is_empty &= np.ma.getmaskarray(column)
        elif suspects.any():
            text = np.asarray(np.ma.filled(column, ""))
            is_empty &= text == ""
            if numeric:
                suspects &= ~np.strings.isdecimal(np.strings.lstrip(text, "<>+-. ").astype("U1"))
    stray = [row for row in np.flatnonzero(suspects).tolist() if is_empty[row] or layout.is_heading(cells(row))]
    for row in reversed(range(max(len(is_empty) - 5, 2), len(is_empty))):
        if row in stray:
            continue
        label = next(filter(None, cells(row)), "")
        if not SUMMARY_ROW.fullmatch(label) or any(map(SUMMARY_ROW.fullmatch, cells(0))):
            break
        layout.warnings.append(f"The {label!r} row at the foot of the table is a summary, and was left out.")
        layout.comments.append(" ".join(cells(row)))
        stray.append(row)
    return stray


def assemble(layout: Layout, columns: list[Any], *, decimal_mark: str | None = None) -> Table:
    """A Table from a layout and its columns, each of them text or already numbers.

    ``decimal_mark`` is "." where the format always uses points, and "," where commas are the likelier.
    """
    if not columns:
        raise NoRowsError("it has a heading but no rows.")
    if stray := _stray_rows(layout, columns):
        columns = [column[np.delete(np.arange(len(column)), stray)] for column in columns]
    named = dict(zip(layout.names, columns, strict=True))
    is_text = {name: column.dtype.kind == "U" for name, column in named.items()}
    numeric = [
        name
        for name, numeric in zip(layout.names, layout.is_numeric, strict=True)
        if numeric and is_text[name] and decimal_mark != "."
    ]
    named |= with_decimal_points(
        {name: np.asarray(np.ma.filled(named[name], "")) for name in numeric}, decimal_mark == ","
    )
    kept = []
    for position, ((name, cells), unit) in enumerate(zip(named.items(), layout.units, strict=True), start=1):
        values = np.asarray(cells)
        missing = np.ma.getmaskarray(cells) | ((values == "") if is_text[name] else (values != values))
        if not (name == f"col{position}" and missing.all()):
            kept.append(column_of(values, missing, name=name, unit=unit))
    for message in layout.warnings:
        warn(message)
    table = Table(kept, meta={"comments": layout.comments} if layout.comments else None, copy=False)
    return finished(table, is_typed=False)


def text_columns(rows: list[list[str]]) -> list[Array]:
    return [text_array(column) for column in zip(*rows, strict=True)]
