"""Read a catalogue, whatever its format."""

import errno
import re
import warnings
from itertools import islice
from pathlib import Path
from typing import IO, Any

from astropy.table import Table
from astropy.utils.data import get_readable_fileobj
from astropy.utils.exceptions import AstropyWarning
from bs4 import UnicodeDammit

from ..errors import InputError, NoRowsError, TruncsurvError, TruncsurvWarning
from . import binary, fixed_width
from .cells import has_uneven_lines
from .finishing import finished
from .journal import html, latex
from .journal.plain_text import read_plain_text
from .writer import NEWEST_FORMAT_VERSION

MAX_TEXT_BYTES = 2_000_000_000
PIECE = 1_000_000
MAX_PADDED = 100_000_000
"""Characters, once astropy has padded each cell to the longest."""
SIGNATURES = {b"SIMPLE  =": "fits", b"PAR1": "parquet", b"\x89HDF": "hdf5", b"PK\x03\x04": "xlsx"}
DELIMITERS = {"csv": ",", "tsv": "\t", "tab": "\t", "basic": " ", "columns": " ", "text": None, "vizier": None}
# Formats that astropy reads, by how each begins.
HEADERS = {
    "ecsv": r"\s*# %ECSV",
    "sextractor": r"#\s+1\s+[A-Z_]\w*.*\n#\s+\d+\s+[A-Z_]",
    "rdb": r"(?:#.*\n|\n)*[^#\n].*\n(?:\d*[NS]\t)+\d*[NS]\n",
    "daophot": r"(?:#K .*\n|#\s*\n)*#N .*\n#U ",
    "tdat": r"(?:(?:#|//).*\n|\s*?\n)*<HEADER>",
}
TEXT_FORMATS = (*DELIMITERS, *HEADERS, "commented_header", "ipac", "cds", "mrt", "latex", "aastex", "html")


def _text(file: IO[bytes], path: Path) -> str:
    # In pieces, since one read would set aside memory for the most allowed.
    pieces = islice(iter(lambda: file.read(PIECE), b""), MAX_TEXT_BYTES // PIECE + 1)
    if path.stat().st_size > MAX_TEXT_BYTES or len(data := b"".join(pieces)) > MAX_TEXT_BYTES:
        raise InputError(f"it holds over {MAX_TEXT_BYTES // 10**9} GB of text. Convert it to Parquet or FITS.")
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text or len(re.findall("[\x01-\x08\x0e-\x19]", text[:2000])) > 3:
        raise InputError("it is binary, and not a table in FITS, Parquet, HDF5 or xlsx.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _readme(path: Path, name: str) -> str | None:
    """The text of the CDS ReadMe beside a file, if it describes that file."""
    for readme in (path.with_name(each) for each in ("ReadMe", "ReadMe.txt", "README", "readme", "Readme")):
        if readme.is_file() and fixed_width.describes(text := readme.read_text(encoding="latin-1"), name):
            return text
    return None


def _read_exactly(text: str, format: str) -> Table:
    lines = text.strip("\n").split("\n")
    rows = [line for line in lines if not line.startswith("#")]
    if len(rows) * max(map(len, rows), default=0) > MAX_PADDED and has_uneven_lines("\n".join(rows)):
        raise InputError("one of its lines is far longer than the rest. Shorten it, or convert the file to CSV.")
    return finished(Table.read(lines, format=f"ascii.{format}", guess=False), is_typed=format != "commented_header")


def _read_text(text: str, path: Path, format: str | None) -> Table:
    head, name = text[:200_000], path.name.removesuffix(".gz")
    if not text.strip():
        raise InputError("it is empty.")
    format = format or next((each for each, start in HEADERS.items() if re.match(start, head)), None)
    if format in (*HEADERS, "commented_header"):
        return _read_exactly(text, format)
    if format == "html" or (format is None and re.match(r"\s*(<\?xml|<!|<(html|head|body|table|div))", head, re.I)):
        return html.read_html(text)
    if format in (None, "cds", "mrt"):
        readme = None if fixed_width.BYTE_BY_BYTE.search(head) else _readme(path, name)
        if format or readme or re.search("^Byte-by-byte Description", head, re.MULTILINE | re.IGNORECASE):
            return finished(fixed_width.read_cds(text, readme, name), is_typed=True)
    if format in ("latex", "aastex") or (format is None and latex.is_latex(head)):
        return latex.read_latex(text)
    if format == "ipac" or (format is None and fixed_width.is_ipac(head)):
        return finished(fixed_width.read_ipac(text), is_typed=True)
    return read_plain_text(text, DELIMITERS.get(format or "text"))


def _read(file: IO[bytes], path: Path, format: str | None, allow_partial: bool) -> Table:
    start = file.read(4096)
    file.seek(0)
    name = format.lower().removeprefix("ascii.") if format else None
    name = name or next((kind for signature, kind in SIGNATURES.items() if start.startswith(signature)), None)
    if name == "votable" or (name is None and b"<VOTABLE" in start):
        return finished(binary.read_votable(file, allow_partial), is_typed=True)
    if name is None or name in TEXT_FORMATS:
        return _read_text(_text(file, path), path, name)
    if name == "xlsx":
        return binary.read_xlsx(file)
    if name == "parquet":
        return finished(binary.read_parquet(file, str(path)), is_typed=True)
    return finished(
        binary.read_fits(file) if name == "fits" else Table.read(str(path), format=format or name), is_typed=True
    )


def read(path: Any, format: str | None = None, allow_partial: bool = False) -> Table:
    """The table in a file, with its cells split into numbers and flags. `truncsurv.read` then gives it its limits."""
    path = Path(path).expanduser()
    try:
        with warnings.catch_warnings(), path.open("rb") as raw, get_readable_fileobj(raw, encoding="binary") as file:
            warnings.simplefilter("ignore", AstropyWarning)  # about units and style, which are dealt with here
            warnings.filterwarnings("error", "File may have been truncated")
            table = _read(file, path, format, allow_partial)
    except TruncsurvWarning, MemoryError:
        raise  # neither says that the file is damaged
    except ImportError as error:
        raise InputError(
            f'Cannot read {path}: its format needs the "formats" extra, pip install ".[formats]".'
        ) from error
    except Exception as error:
        # The libraries underneath raise every kind of exception on a damaged file.
        reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        if not isinstance(error, TruncsurvError) and getattr(error, "errno", None) in (None, errno.EINVAL):
            reason = f"it is damaged, cut off, or not in the format that it seems to be ({reason[:200]})."
        kind = NoRowsError if isinstance(error, NoRowsError) else InputError
        raise kind(f"Cannot read {path}: {reason}") from error
    version = table.meta.get("format_version") if str(table.meta.get("software")).startswith("truncsurv") else None
    if isinstance(version, int) and version > NEWEST_FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, from {table.meta['software']}. Upgrade to read it.")
    return table
