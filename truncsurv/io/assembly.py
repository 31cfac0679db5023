"""Columns of cells to a Table: numbers, with their limits, errors and notes in columns beside them."""

import re
from typing import Any

import numpy as np
from astropy.table import Column, MaskedColumn, Table

from .._kernels import Array
from ..errors import InputError, NoRowsError, warn
from .cells import AS_TYPED, Cells, parse_cells
from .decimal_marks import with_decimal_points
from .layout import Layout
from .units import parse_unit

SUMMARY_ROW = re.compile(r"((grand |sub)?totals?|sum|mean|average|median)\s*:?", re.IGNORECASE)
CELLS_TRIED = 50
MOST_LABELS = 200


def _column(values: Array, missing: Array, **attributes: Any) -> Column:
    if missing.any():
        return MaskedColumn(values, mask=missing, copy=False, **attributes)
    return Column(values, copy=False, **attributes)


def _read_as_numbers(cells: Array) -> Cells | None:
    """The cells as numbers, unless any is something else: then the column stays text, so that nothing is lost."""
    if parse_cells(cells[:CELLS_TRIED]).unreadable.any():
        return None
    parsed = parse_cells(cells)
    is_labels = parsed.notes is not None and (parsed.notes != "").mean() > 0.5 and not (parsed.values % 1 > 0).any()
    return None if parsed.unreadable.any() or is_labels else parsed


def _integers(cells: Array, parsed: Cells) -> Array | None:
    """The cells as integers if that is how they are written; as text if they are too long for that."""
    known = ~np.isnan(parsed.values)
    if not known.any() or not np.strings.isdecimal(np.strings.lstrip(cells[known][:CELLS_TRIED], "+- ")).all():
        return None
    try:
        return np.where(known, cells, "0").astype(np.int64)
    except OverflowError:
        return cells
    except ValueError:
        return None


def _merges_labels(cells: Array, parsed: Cells) -> bool:
    """Whether a column could label groups, and as numbers would not keep them as typed: 1.1 and 1.10, or 1 and 1h."""
    if np.unique(cells[: 10 * MOST_LABELS]).size > MOST_LABELS:
        return False
    labels, first = np.unique(cells, return_index=True)
    values = parsed.values[first][~np.isnan(parsed.values[first])]
    is_marked = parsed.signs is not None or parsed.notes is not None
    return labels.size <= MOST_LABELS and (is_marked or np.unique(values).size < values.size)


def _split(column: Column, taken: list[str], only_if_marked: bool) -> list[Column]:
    """A column of text as a numeric column and its companions, or as it is."""
    name, cells = column.name, np.asarray(np.ma.filled(column, ""))
    parsed = _read_as_numbers(cells)
    if parsed is None or (name.startswith(("l_", "f_")) and np.isnan(parsed.values).all()):
        return [column]
    beside = {
        f"l_{name}": parsed.signs,
        f"e_{name}": parsed.errors,
        f"E_{name}": parsed.upper_errors,
        f"n_{name}": parsed.notes,
    }
    companions = {label: part for label, part in beside.items() if part is not None}
    if set(companions) & set(taken) or (only_if_marked and parsed.signs is None and parsed.errors is None):
        return [column]
    integers = None if companions else _integers(cells, parsed)
    attributes = {"name": name, "unit": column.unit, "description": column.description}
    columns = [_column(parsed.values if integers is None else integers, np.isnan(parsed.values), **attributes)]
    if _merges_labels(cells, parsed):
        columns[0].meta[AS_TYPED] = cells
    for label, part in companions.items():
        if part.dtype.kind == "f":
            columns.append(
                _column(part, np.isnan(part), name=label, unit=getattr(column.unit, "function_unit", column.unit))
            )
        else:
            columns.append(Column(np.array(["", ">", "<"])[part] if part is parsed.signs else part, name=label))
    return columns


def finished(table: Table, *, is_typed: bool) -> Table:
    """The same table whatever its format: units read, and limits and errors split out of cells.

    In a format with types, text that holds no limits or errors was meant as text, and stays so.
    """
    if not len(table):
        raise NoRowsError("it has a heading but no rows.")
    table.convert_bytestring_to_unicode()
    columns = []
    for column in table.itercols():
        if not isinstance(column, Column):
            columns.append(column)
            continue
        if (
            column.dtype.kind == "O"
            and column.ndim == 1
            and all(isinstance(cell, str) or cell is None for cell in np.asarray(column))
        ):
            text = np.array([cell or "" for cell in np.asarray(column)], dtype=str)
            column = _column(
                text, np.ma.getmaskarray(column), name=column.name, unit=column.unit, description=column.description
            )
        if not column.dtype.isnative:  # FITS is big-endian, which is slow, and which pandas refuses
            column = column.astype(column.dtype.newbyteorder("="))
        if column.unit is not None:
            column.unit = parse_unit(column.unit)
        columns += (
            _split(column, table.colnames, is_typed) if column.dtype.kind == "U" and column.ndim == 1 else [column]
        )
    return Table(columns, meta=table.meta, copy=False)


def _stray_rows(layout: Layout, columns: list[Any]) -> list[int]:
    """Rows that only look like data: empty ones, repeated headings, and totals at the foot."""

    def cells(row: int) -> list[str]:
        return ["" if np.ma.is_masked(column[row]) else str(column[row]).strip() for column in columns]

    is_empty = np.ones(len(columns[0]), dtype=bool)
    suspects = np.ones(len(columns[0]), dtype=bool)
    for column, numeric in sorted(
        zip(columns, layout.is_numeric, strict=True), key=lambda pair: pair[0].dtype.kind == "U"
    ):
        if column.dtype.kind != "U":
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
    table = Table(meta={"comments": layout.comments} if layout.comments else None)
    for position, ((name, cells), unit) in enumerate(zip(named.items(), layout.units, strict=True), start=1):
        values = np.asarray(cells)
        missing = np.ma.getmaskarray(cells) | ((values == "") if is_text[name] else (values != values))
        if not (name == f"col{position}" and missing.all()):
            table.add_column(_column(values, missing, name=name, unit=unit), copy=False)
    for message in layout.warnings:
        warn(message)
    return finished(table, is_typed=False)


def text_columns(rows: list[list[str]]) -> list[Array]:
    if rows and len(rows) * max(max(map(len, row)) for row in rows) > 500_000_000:
        raise InputError(
            "one of its cells is far longer than the rest. Look for a quotation mark that is never closed."
        )
    return [np.array(column, dtype=str) for column in zip(*rows, strict=True)]
