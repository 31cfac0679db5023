"""Formats that carry their own types: FITS, VOTable, Parquet, HDF5; and Excel workbooks."""

import json
from typing import IO

from astropy.table import Table

from ..errors import InputError, warn
from .assembly import assemble, text_columns
from .layout import Row, find_layout
from .plain_text import HEAD_LINES
from .units import parse_unit
from .writer import FITS_LABELS, FITS_SETTINGS


def _only_first(count: int, kind: str) -> None:
    if not count:
        raise InputError("it holds no table.")
    if count > 1:
        warn(f"The file holds {count} {kind}, and only the first was read.")


def read_fits(file: IO[bytes]) -> Table:
    from astropy.io import fits

    with fits.open(file, memmap=False) as units:
        tables = [unit for unit in units if isinstance(unit, (fits.BinTableHDU, fits.TableHDU))]
        _only_first(len(tables), "tables")
        table = Table.read(tables[0], format="fits", unit_parse_strict="silent")
    if FITS_SETTINGS in table.meta:
        for name, text in json.loads(table.meta[FITS_LABELS]).items():
            if name in table.colnames:
                table[name].unit = parse_unit(text)
        table.meta = json.loads(table.meta[FITS_SETTINGS])
    return table


def read_votable(file: IO[bytes]) -> Table:
    from astropy.io import votable

    tables = list(votable.parse(file, verify="ignore").iter_tables())
    _only_first(len(tables), "tables")
    return tables[0].to_table(use_names_over_ids=True)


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
    rows = [Row(number, row) for number, row in enumerate(cells, start=1)]
    layout = find_layout(rows[:HEAD_LINES])
    return assemble(layout, text_columns(layout.data(rows[layout.start :])))
