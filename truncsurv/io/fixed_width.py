"""Formats whose header gives the position of each column: CDS, AAS machine-readable and IPAC."""

import fnmatch
import re

from astropy.io import ascii
from astropy.table import Table

from ..errors import InputError, NoRowsError

BYTE_BY_BYTE = re.compile(r"Byte-by-byte Description of file:? *(.*)", re.IGNORECASE)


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
    return reader.read(lines if readme is None else data)


def is_ipac(text: str) -> bool:
    if not text.lstrip().startswith(("|", "\\")):
        return False
    lines = [line for line in text[:200_000].split("\n") if line.strip() and not line.startswith("\\")]
    header = next((index for index, line in enumerate(lines) if not line.startswith("|")), len(lines))
    return (
        0 < header <= 4
        and not any("|" in line for line in lines[header : header + 1])
        and (header < len(lines) or "char" in text or "double" in text)
    )


def read_ipac(text: str) -> Table:
    lines = text.removesuffix("\n").split("\n")
    _require_whole(text, [line for line in lines if line.strip() and not line.startswith(("|", "\\"))])
    return ascii.read(lines, format="ipac", guess=False)
