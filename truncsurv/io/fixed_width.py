"""Formats whose header gives the position of each column: CDS, AAS machine-readable and IPAC."""

import fnmatch
import re
from typing import Any

import numpy as np
from astropy.io import ascii
from astropy.table import MaskedColumn, Table

from ..errors import InputError, NoRowsError

BYTE_BY_BYTE = re.compile(r"Byte-by-byte Description of file:? *(.*)", re.IGNORECASE)
_NULL = re.compile(r"\*\s*(?:[\[\]][^\s?]*[\[\]])?\s*\?=(\S+)")
_IPAC_TYPES = re.compile(r"(\|[\s-]*(char|double|int|integer|long|real|float|date|[cdilrf])[\s-]*)+\|")


def describes(readme: str, name: str) -> bool:
    """Whether a ReadMe gives the columns of the file ``name``."""
    patterns = (pattern for names in BYTE_BY_BYTE.findall(readme) for pattern in re.split(r"[,\s]+", names))
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def _require_whole(text: str, lines: list[str]) -> None:
    """Fixed columns read a severed line as blanks, so it must be caught here."""
    if not text.endswith("\n") and len(lines) > 1 and len(lines[-1]) < min(len(line.rstrip()) for line in lines[:-1]):
        raise InputError("its last line stops short. The file looks cut off.")


def read_cds(text: str, readme: str | None, name: str) -> Table:
    lines = text.removesuffix("\n").split("\n")
    reader = ascii.get_reader(ascii.Cds) if readme is None else ascii.get_reader(ascii.Cds, readme=readme.split("\n"))
    reader.data.table_name = name
    rules = [index for index, line in enumerate(lines) if line.startswith(("------", "======"))]
    data = [line for line in lines[rules[-1] + 1 if rules else 0 :] if line.strip()]
    if not data:
        raise NoRowsError("it has a heading but no rows.")
    _require_whole(text, data)
    listed = re.search(rf"^\s*{re.escape(name)}\s+\d+\s+(\d+)\s", readme or "", re.MULTILINE)
    if listed and len(data) < int(listed[1]):
        raise InputError(
            f"it has {len(data)} rows, but its ReadMe lists {listed[1]}. The file looks cut off. If you left rows "
            "out on purpose, correct the count in the ReadMe."
        )
    table = reader.read(lines if readme is None else data)
    for column in reader.header.cols:
        _mask_nulls(table, column)
    return table


def _mask_nulls(table: Table, listed: Any) -> None:
    """CDS gives a column's null as a number, however a cell spells it, and may put a note's star before it."""
    starred = _NULL.match(listed.description or "")
    null = starred[1] if starred else getattr(listed, "null", "")
    column = table[listed.name]
    if column.dtype.kind in "fi" and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", null):
        is_null = np.asarray(column) == float(null)
    else:
        is_null = np.asarray(column).astype(str) == null if null else np.zeros(0, dtype=bool)
    if is_null.any():
        table[listed.name] = MaskedColumn(column, mask=is_null | np.ma.getmaskarray(column))


def _ipac_heading(lines: list[str]) -> list[int]:
    return [index for index, line in enumerate(lines) if line.startswith("|")]


def is_ipac(head: str) -> bool:
    lines = [line for line in head.split("\n") if line.strip() and not line.startswith("\\")]
    heading = _ipac_heading(lines)
    if not 0 < len(heading) <= 4:
        return False
    has_types = len(heading) > 1 and bool(_IPAC_TYPES.fullmatch(lines[heading[1]].strip()))
    below = lines[heading[-1] + 1 :][:1]
    return has_types or (head.lstrip().startswith(("|", "\\")) and bool(below) and "|" not in below[0])


def read_ipac(text: str) -> Table:
    lines = text.removesuffix("\n").split("\n")
    # A keyword that has run over its line leaves a stray one in the heading.
    end = max(_ipac_heading(lines), default=0)
    lines[:end] = [line if line.startswith(("|", "\\")) else f"\\ {line}" for line in lines[:end] if line.strip()]
    _require_whole(text, [line for line in lines if line.strip() and not line.startswith(("|", "\\"))])
    return ascii.read(lines, format="ipac", guess=False)
