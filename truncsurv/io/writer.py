"""Result tables to files."""

import json
import os
import re
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable, Table

from ..errors import InputError
from .files import TABLE_SUFFIXES, staged
from .latex_writer import write_deluxetable, write_tabular

FORMAT_VERSION = 1
NEWEST_FORMAT_VERSION = 2
"""Only for tables that version 1 would misread: those with a Sample's intervals, windows, weights or counts."""
FITS_SETTINGS = "TSMETA"
"""The FITS keyword that holds ``meta`` as JSON, since a header keeps neither case nor nesting."""
FITS_LABELS = "TSUNITS"
"""The FITS keyword that holds every unit as text, since TUNIT cannot spell dex, AB magnitudes or labels."""


def _write_ecsv(table: Table, path: Path) -> None:
    table.write(path, format="ascii.ecsv")


def _write_fits(table: Table, path: Path) -> None:
    units = {name: str(column.unit) for name, column in table.columns.items() if column.unit is not None}
    table.meta = {FITS_SETTINGS: json.dumps(dict(table.meta), default=str), FITS_LABELS: json.dumps(units)}
    for column in table.itercols():
        if column.dtype.kind == "U":
            table[column.name] = np.strings.encode(np.ma.filled(column, ""), "utf-8")
        elif column.unit is not None and not _has_fits_spelling(column.unit):
            column.unit = None
    table.write(path, format="fits")


def _has_fits_spelling(unit: Any) -> bool:
    try:
        return not isinstance(unit, (u.UnrecognizedUnit, u.LogUnit)) and bool(unit.to_string("fits"))
    except ValueError:
        return False


def _inert(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) and not re.fullmatch(r"[-+]?[\d.eE+-]*", text) else text


def _write_csv(table: Table, path: Path) -> None:
    for column in table.itercols():
        if column.dtype.kind == "U":
            distinct, inverse = np.unique(np.ma.filled(column, ""), return_inverse=True)
            table[column.name] = np.array([_inert(text) for text in distinct.tolist()], dtype=str)[inverse]
    table.rename_columns(table.colnames, [_inert(name) for name in table.colnames])
    table.write(path, format="ascii.csv")


_WRITERS = {"ecsv": _write_ecsv, "fits": _write_fits, "csv": _write_csv, "latex": write_tabular}
_WRITERS |= dict.fromkeys(("deluxetable", "aastex"), write_deluxetable)


def table_format(path: Path, format: str | None = None) -> str | None:
    """Which of this module's formats a path or a format name means, if any."""
    name = TABLE_SUFFIXES.get(path.suffix.lower()) if format is None else format.removeprefix("ascii.")
    return name if name in _WRITERS else None


def write(table: Table, path: Any, format: str | None = None, *, overwrite: bool = False) -> None:
    """Write plain columns, whole or not at all."""
    path = Path(path)
    name = table_format(path, format)
    if name is None:
        raise InputError(f"Cannot tell how to write {path}. Give it one of the extensions {', '.join(TABLE_SUFFIXES)}.")
    with staged(path, overwrite) as scratch:
        plain = Table(table)
        plain.convert_bytestring_to_unicode()
        _WRITERS[name](plain, scratch)


class ResultTable(QTable):
    """A QTable whose ``write`` goes through `write` for the formats that it has, and to astropy for the rest.

    Columns that are picked by name bring along the flags of their limits, which would otherwise pass for values.
    """

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, (list, tuple)) and item and all(isinstance(name, str) for name in item):
            flags = [f"l_{name}" for name in item if f"l_{name}" in self.colnames and f"l_{name}" not in item]
            item = [*item, *(flag for flag in flags if np.isin(self.columns[flag], ["<", ">"]).any())]
        return super().__getitem__(item)

    def write(self, path: Any, format: str | None = None, *, overwrite: bool = False, **options: Any) -> None:
        if isinstance(path, (str, os.PathLike)) and not options and table_format(Path(path), format):
            write(self, path, format, overwrite=overwrite)
        else:
            QTable(self, copy=False).write(path, format=format, overwrite=overwrite, **options)
