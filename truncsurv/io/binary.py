"""Formats that carry their own types: FITS, VOTable, Parquet, HDF5; and Excel workbooks."""

import json
from typing import IO, Any

import numpy as np
from astropy.table import MaskedColumn, Table

from .._kernels import Array
from ..errors import InputError, warn
from .cells import text_array
from .finishing import column_of
from .journal.assembly import assemble, text_columns
from .journal.layout import Row, find_layout
from .journal.plain_text import HEAD_LINES
from .units import parse_unit
from .writer import FITS_LABELS, FITS_SETTINGS


def _only_first(count: int, kind: str) -> None:
    if not count:
        raise InputError("it holds no table.")
    if count > 1:
        warn(f"The file holds {count} {kind}, and only the first was read.")


def _fits_nulls(unit: Any, is_text: bool) -> dict[str, Array]:
    """The undefined cells, which the standard marks among the stored values, before any scaling.

    In a text table they are overwritten with 0, in memory, so that the rest can be read as numbers.
    """
    stored, nulls = np.asarray(unit.data), {}
    for column, field in zip(unit.columns, stored.dtype.names or (), strict=True):
        cells = stored[field]
        if is_text and not column.format.startswith("A"):
            nulls[column.name] = np.isin(np.strings.strip(cells), (b"", str(column.null or "").strip().encode()))
            cells[nulls[column.name]] = b"0"
        elif column.format.endswith("L") and not is_text:
            nulls[column.name] = cells == 0
        elif column.null is not None and not is_text and cells.dtype.kind in "iu" and "P" not in column.format:
            nulls[column.name] = cells == column.null
    return nulls


def read_fits(file: IO[bytes]) -> Table:
    from astropy.io import fits

    with fits.open(file, memmap=False) as units:
        tables = [unit for unit in units if isinstance(unit, (fits.BinTableHDU, fits.TableHDU))]
        _only_first(len(tables), "tables")
        is_text = isinstance(tables[0], fits.TableHDU)
        nulls = _fits_nulls(tables[0], is_text)
        for column in tables[0].columns:
            if column.name in nulls and (is_text or column.bscale not in (None, 1)):
                column.null = None  # astropy would look for it among the values as read
        table = Table.read(tables[0], format="fits", unit_parse_strict="silent")
    for name, is_null in nulls.items():
        if is_null.any():
            table[name] = MaskedColumn(table[name], mask=is_null | np.ma.getmaskarray(table[name]))
    if FITS_SETTINGS in table.meta:
        for name, text in json.loads(table.meta[FITS_LABELS]).items():
            if name in table.colnames:
                table[name].unit = parse_unit(text)
        table.meta = json.loads(table.meta[FITS_SETTINGS])
    return table


def read_votable(file: IO[bytes], allow_partial: bool) -> Table:
    from astropy.io import votable

    document = votable.parse(file, verify="ignore")
    statuses = {info.value: info.content for info in document.iter_info() if info.name == "QUERY_STATUS"}
    if "ERROR" in statuses:
        raise InputError(f"the query that made it failed: {' '.join((statuses['ERROR'] or '').split())[:200]}")
    if "OVERFLOW" in statuses and not allow_partial:
        raise InputError(
            "the archive cut it short (QUERY_STATUS is OVERFLOW), so rows are missing. Ask for more rows, or pass "
            "allow_partial=True to use those that are there."
        )
    tables = list(document.iter_tables())
    _only_first(len(tables), "tables")
    return tables[0].to_table(use_names_over_ids=True)


def _arrow_column(name: str, column: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    is_null = np.asarray(column.is_null())
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        values = text_array(column.fill_null("").to_pylist())
    elif pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        values = np.array(column.fill_null(pa.scalar(0).cast(column.type)))
    else:
        values = np.array(column)
    if pa.types.is_nested(column.type) and len({np.shape(cell) for cell in values}) == 1 and not is_null.any():
        values = np.stack(list(values))
    return column_of(values, is_null, name=name)


def read_parquet(file: IO[bytes], path: str) -> Table:
    from pyarrow import parquet

    if b"table_meta_yaml" in (parquet.read_schema(file).metadata or {}):  # astropy's own, with units
        return Table.read(path, format="parquet")
    table = parquet.read_table(file)
    return Table([_arrow_column(*each) for each in zip(table.column_names, table.columns, strict=True)], copy=False)


def read_xlsx(file: IO[bytes]) -> Table:
    import openpyxl

    # data_only gives each formula's stored result; nothing is evaluated.
    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    sheets = [rows for sheet in book.worksheets if any(map(any, rows := list(sheet.iter_rows(values_only=True))))]
    _only_first(len(sheets), "sheets")
    width = max(map(len, sheets[0]))
    cells = (
        ["" if cell is None else str(cell).strip() for cell in row] + [""] * (width - len(row)) for row in sheets[0]
    )
    rows = [Row(number, row, is_delimited=True) for number, row in enumerate(cells, start=1)]
    layout = find_layout(rows[:HEAD_LINES])
    return assemble(layout, text_columns(layout.data(rows[layout.start :])))
