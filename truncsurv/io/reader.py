"""Read a catalogue."""

from typing import Any

from astropy.table import Table


def read(path: Any, format: str | None = None) -> Table:
    """Read a table."""
    return Table.read(path, format=format)
