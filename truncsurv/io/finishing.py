"""Any format's columns to numbers, with their limits, errors and notes in columns beside them."""

from typing import Any

import numpy as np
from astropy.table import Column, MaskedColumn, Table

from .._kernels import Array
from ..errors import NoRowsError
from .cells import AS_TYPED, Cells, parse_cells, text_array
from .units import parse_unit

CELLS_TRIED = 50
MOST_LABELS = 200


def column_of(values: Array, missing: Array, **attributes: Any) -> Column:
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


def _split(column: Column, taken: set[str], only_if_marked: bool) -> list[Column]:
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
    if taken.intersection(companions) or (only_if_marked and parsed.signs is None and parsed.errors is None):
        return [column]
    integers = None if companions else _integers(cells, parsed)
    attributes = {"name": name, "unit": column.unit, "description": column.description}
    columns = [column_of(parsed.values if integers is None else integers, np.isnan(parsed.values), **attributes)]
    if _merges_labels(cells, parsed):
        columns[0].meta[AS_TYPED] = cells
    for label, part in companions.items():
        if part.dtype.kind == "f":
            columns.append(
                column_of(part, np.isnan(part), name=label, unit=getattr(column.unit, "function_unit", column.unit))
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
    columns, names = [], set(table.colnames)
    for column in table.itercols():
        if not isinstance(column, Column):
            columns.append(column)
            continue
        if (
            column.dtype.kind == "O"
            and column.ndim == 1
            and all(isinstance(cell, str) or cell is None for cell in np.asarray(column))
        ):
            text = text_array([cell or "" for cell in np.asarray(column)])
            column = column_of(
                text, np.ma.getmaskarray(column), name=column.name, unit=column.unit, description=column.description
            )
        if not column.dtype.isnative:  # FITS is big-endian, which is slow, and which pandas refuses
            column = column.astype(column.dtype.newbyteorder("="))
        if column.unit is not None:
            column.unit = parse_unit(column.unit)
        columns += _split(column, names, is_typed) if column.dtype.kind == "U" and column.ndim == 1 else [column]
    return Table(columns, meta=table.meta, copy=False)
