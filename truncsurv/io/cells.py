"""Numbers as tables print them: with limit signs, errors and note marks."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels import Array
from .markup import simplified

LIMIT_MARK = "limit_flag"
"""The key in a column's ``meta`` that names the column which flags its limits."""

AS_TYPED = "as_typed"
"""The key in a column's ``meta`` under which the reader hands on the text of labels that it has read as numbers."""
NO_INFORMATION = "?"
"""The flag of a row that says nothing, such as one limit over another."""

BLANKS: tuple[str, ...] = (
    "",
    ".",
    "~",
    "...",
    "--",
    "---",
    "-",
    "–",
    "—",
    "…",
    "⋅⋅⋅",
    "···",
    ". . .",
    "\\nodata",
    "cdots",
    "ldots",
    "ctdot",
    "mldr",
    "⋯",
)
BLANKS += ("sdotsdotsdot", "sdot sdot sdot")
BLANKS += ("nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "INDEF")
SIGNS = {"": 0, "<": -1, ">": 1, "=": 0, "~": 0, ":": 0, "≈": 0}
SIGNS |= dict.fromkeys(("≤", "<=", "=<", "≲", "⩽", "<~", "~<", "<<", "$<$", "&lt;", "les", "lsim", "<or="), -1)
SIGNS |= dict.fromkeys(("≥", ">=", "=>", "≳", "⩾", ">~", "~>", ">>", "$>$", "&gt;", "ges", "gsim", ">or="), 1)
PLUS_MINUS = ("±", "+or-", "+/-", "+-", "\\pm")
MAX_CELL_LENGTH = 120
MOST_PADDING = 20

_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?"
_CELL = re.compile(
    rf"""(?P<sign>{"|".join(map(re.escape, sorted(SIGNS, key=len, reverse=True)))})\s*
    (?P<open>\()?\s*(?P<value>(?:(?:[-+]|--)\s?)?{_UNSIGNED})(?P<early_note>\^[a-z])?\s*
    (?: \((?P<bracketed>\d*\.\d+)\)
      | (?:{"|".join(map(re.escape, PLUS_MINUS))})\s*(?P<error>{_UNSIGNED})
      | \^?\+(?P<plus>{_UNSIGNED})\s*[_/]?-(?P<minus>{_UNSIGNED})
      | _-(?P<minus_first>{_UNSIGNED})\s*\^\+(?P<plus_second>{_UNSIGNED}) )?
    \s*(?(open)\))
    (?: \s*[x×*]\s*10\^\(?(?P<power>[-+]?\d+)\)? | (?(open)[eE](?P<exponent>[-+]?\d+)|(?!)) )?
    (?P<note> (?<!\s)[a-jA-FH-J] | \s*\^[a-zA-Z*†‡](?:,\s?[a-z])*
      | \s*\^\(\w\w?\) | \s*[(\[][a-z][)\]] | \s*[*†‡:?]+ )?""",
    re.VERBOSE | re.ASCII,
)
_IS_PLAIN = np.zeros(256, dtype=bool)
_IS_PLAIN[list(b"\x000123456789.+-eE")] = True


class Cells(NamedTuple):
    """A column of text read as numbers. Each optional part is None if no cell has it."""

    values: Array
    unreadable: Array
    signs: Array | None
    errors: Array | None
    """The error or, where the two differ, the lower one."""
    upper_errors: Array | None
    notes: Array | None


def is_uneven(longest: int, count: int, total: int) -> bool:
    """Whether ``count`` pieces of text, padded to the longest, would take far more memory than they hold."""
    return longest * count > MOST_PADDING * (total + count) + 1_000_000


def has_uneven_lines(text: str) -> bool:
    ends = np.flatnonzero(np.frombuffer(text.encode("ascii", "replace"), np.uint8) == ord("\n"))
    return is_uneven(int(np.diff(ends, prepend=0, append=len(text)).max()), ends.size, len(text))


def text_array(cells: Sequence[str]) -> Array:
    """NumPy's text pads every cell to the longest, so an uneven column keeps its Python strings."""
    lengths = list(map(len, cells))
    return np.array(cells, dtype=object if is_uneven(max(lengths, default=0), len(lengths), sum(lengths)) else str)


def flag_candidates(name: str, names: list[str]) -> list[str]:
    """The columns that may flag a column's limits: ``l_NAME`` and ``f_NAME``, also with their case changed."""
    # astropy puts an underscore before a name that starts with a digit, but not before its flag's.
    wanted = {f"{prefix}{stem}".lower() for prefix in ("l_", "f_") for stem in (name, name.removeprefix("_"))}
    return [flag for flag in names if flag.lower() in wanted and (flag[2:] == name or flag[2:] not in names)]


def is_number(cell: str) -> bool:
    """Whether a cell holds a number or a limit, with either decimal mark."""
    if re.fullmatch(r"-?\d+\.?\d*", cell, re.ASCII):
        return True
    if not re.search(r"\d", cell):
        return False
    return _parse_cell(re.sub(r"(?<=\d)[.,](?=\d{3}[.,]\d)", "", cell).replace(",", ".")) is not None


def _exponent_is_clear(value: str, error: str) -> bool:
    """False for ``1.2 ± 0.1e-14``, where the exponent may be the error's alone or shared."""
    if re.search("[eEdD]", value) or "e" not in error.lower() or not float(error):
        return True
    last_digit = 10.0 ** -len(value.partition(".")[2])
    return last_digit / 100 <= float(error) <= 10 * max(abs(float(value.replace(" ", "").lstrip("-"))), last_digit)


def _parse_cell(cell: str) -> tuple[float, int, float, float, str] | None:
    text = simplified(cell) if len(cell) <= MAX_CELL_LENGTH else "?"
    if text in BLANKS:
        return np.nan, 0, np.nan, np.nan, ""
    if text.lower().lstrip("+-") in ("inf", "infinity") and text[1:2] not in "+-":
        return float(text), 0, np.nan, np.nan, ""
    match = _CELL.fullmatch(text)
    if match is None or (match["open"] and not (match["error"] or match["plus"] or match["minus_first"])):
        return None

    # In 1.2^+0.3_-0.2E-14 the one exponent, at the end, belongs to all three numbers.
    first, last = match["plus"] or match["minus_first"], match["minus"] or match["plus_second"]
    shared = re.split("[eEdD]", last)[1:] if last and not re.search("[eEdD]", match["value"] + first) else []

    def number(digits: str | None) -> float:
        mantissa, _, exponent = (
            (digits or "nan").replace(" ", "").replace("--", "-").lower().replace("d", "e").partition("e")
        )
        power = int(exponent or "".join(shared) or 0) + int(match["power"] or match["exponent"] or 0)
        return np.nan if digits is None else float(f"{mantissa}e{power}")

    if match["error"] and not _exponent_is_clear(match["value"], match["error"]):
        return None
    lower = match["error"] or match["bracketed"] or match["minus"] or match["minus_first"]
    note = (match["note"] or match["early_note"] or "").strip(" ^()[]") or match["sign"] * (match["sign"] in ("~", "≈"))
    upper = number(match["plus"] or match["plus_second"])
    return number(match["value"]), SIGNS[match["sign"]], number(lower), upper, note


def _plain_numbers(text: Array) -> tuple[Array, Array]:
    """The cells that are bare numbers, converted in one call, and which those are."""
    values = np.full(text.size, np.nan)
    if not text.size or not text.dtype.itemsize:
        return values, np.zeros(text.size, dtype=bool)
    codes = np.minimum(np.ascontiguousarray(text).view(np.uint32), 255).astype(np.uint8).reshape(text.size, -1)
    plain = codes[:, 0] != 0
    plain[np.flatnonzero(~_IS_PLAIN[codes]) // codes.shape[1]] = False
    narrow = codes.view(f"S{codes.shape[1]}").reshape(-1)
    for blank in (b".", b"-", b"--", b"---", b"..."):
        plain &= narrow != blank
    try:
        values[plain] = np.fromiter(map(float, narrow[plain].tolist()), float)
    except ValueError:
        plain[:] = False
    return values, plain


def parse_cells(cells: Array) -> Cells:
    """Read a column of text. The common forms are read as whole arrays, and the rest once for each distinct cell."""
    text = np.strings.strip(cells)
    signs = np.strings.startswith(text, ">").astype(np.int8) - np.strings.startswith(text, "<")
    body = np.strings.lstrip(text, "<> ") if signs.any() else text
    errors, upper_errors, notes = np.full(text.size, np.nan), None, None
    done = np.ones(text.size, dtype=bool)
    sample = " ".join(text[:: max(1, text.size // 1000)].tolist())
    if separator := next((each for each in PLUS_MINUS if each in sample), None):
        body, found, tail = np.strings.partition(body, separator)
        body = np.strings.rstrip(body)
        errors, has_error = _plain_numbers(np.strings.lstrip(tail))
        has_power = [np.strings.find(part, "e") + np.strings.find(part, "E") > -2 for part in (body, tail)]
        done = (has_error & (errors >= 0) & (has_power[0] | ~has_power[1])) | (found == "")
    values, is_number = _plain_numbers(body)
    done = (done & is_number & ~np.strings.startswith(text, "<>")) | (text == "")
    unreadable = np.zeros(text.size, dtype=bool)
    if not done.all():
        rest = np.flatnonzero(~done)
        distinct, inverse = np.unique(text[rest], return_inverse=True)
        parsed = [_parse_cell(cell) for cell in distinct.tolist()]
        unreadable[rest] = np.array([each is None for each in parsed])[inverse]
        parts = zip(*(each or (np.nan, 0, np.nan, np.nan, "") for each in parsed), strict=True)
        values[rest], signs[rest], errors[rest], upper, marks = (np.array(part)[inverse] for part in parts)
        if not np.isnan(upper).all():
            upper_errors = errors.copy()
            upper_errors[rest] = np.where(np.isnan(upper), errors[rest], upper)
        if (marks != "").any():
            notes = np.zeros(text.size, dtype=marks.dtype)
            notes[rest] = marks
    has_errors = not np.isnan(errors).all()
    return Cells(
        values, unreadable, signs if signs.any() else None, errors if has_errors else None, upper_errors, notes
    )
