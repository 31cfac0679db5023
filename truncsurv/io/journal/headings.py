"""Column headings and the units written in or under them."""

import re
from typing import Any

import astropy.units as u

from ..cells import BLANKS, is_number
from ..markup import simplified
from ..units import parse_unit

_BRACKETED = re.compile(r"\((.*)\)|\[(.*)\]")
_UNIT_SUFFIX = re.compile(r"(.*?\S)\s*(\([^()]*(?:\([^()]*\)[^()]*)*\)|\[[^\[\]]*\])(?:\^\w)?")
_IS_LOGARITHM = re.compile(r"(\(\d+\)\s*)?((?i:log)|lg(?![a-z]))")
_ABUNDANCE = re.compile(r"\[(?!.*(?:Hz|Jy))[A-Z][a-z]?/[A-Z][a-z]?\]")
_NOT_UNITS = ("nd", "n.d.", "ul", "no", "yes")  # astropy would read the first as nanodays
_TEXT_UNITS = ("unit", "units", "text", "string", "char")


def _is_known(unit: Any) -> bool:
    return unit is not None and not isinstance(unit, u.UnrecognizedUnit)


def _unbracketed(cell: str) -> str:
    match = _BRACKETED.fullmatch(cell)
    return cell if match is None else match[1] or match[2] or ""


def heading_unit(name: str, cell: str, *, brackets_mean_log: bool = False) -> Any:
    """The unit that a cell of a units row gives to the column ``name``."""
    if cell in BLANKS or cell.lower() in _TEXT_UNITS:
        return None
    if brackets_mean_log:
        return parse_unit(cell)
    unit = parse_unit(_unbracketed(cell))
    is_linear = _is_known(unit) and not isinstance(unit, u.LogUnit) and not re.search("dex|mag", str(unit))
    return u.dex(unit) if is_linear and _IS_LOGARITHM.match(simplified(name)) else unit


def _unit_suffix(name: str) -> re.Match[str] | None:
    """The unit at the end of a heading such as ``flux (mJy)``, if that is what its brackets hold."""
    match = _UNIT_SUFFIX.fullmatch(name)
    if match is None or re.fullmatch(r"log(10)?|lg|ln", match[1], re.IGNORECASE):
        return None
    inner = _unbracketed(match[2]).strip()
    if _ABUNDANCE.fullmatch(match[2]) or re.fullmatch(r"[a-zE]_", match[1]):
        return None
    # M(K), N(H), F(12um) and [Fe/H] name a band or a species, though astropy can read them as units.
    is_set_apart = name[match.end(1)].isspace() or match[2][0] == "["
    if (len(inner) < 3 and not is_set_apart and inner not in ("Jy", "pc")) or re.fullmatch(r"[\d.]+ ?[A-Za-z]*", inner):
        return None
    return match if _is_known(parse_unit(inner)) or re.search(r"/ ?h\b|\bh\^?-?\d", inner) else None


def unit_in_name(name: str) -> Any:
    match = _unit_suffix(name)
    return None if match is None else heading_unit(name, match[2])


def undecorated(name: str) -> str:
    """A heading without its column number, its unit and its note mark: ``(2) D (Mpc)^a`` is ``D``."""
    match = _unit_suffix(name)
    return re.sub(r"^\(\d+\)\s*|\^[a-z](,[a-z])*$", "", name if match is None else match[1])


def is_bracketed(cell: str) -> bool:
    return bool(_BRACKETED.fullmatch(cell))


def is_measure(cell: str) -> bool:
    """Whether a cell is a unit that only a column of numbers could have."""
    unit = parse_unit(_unbracketed(cell))
    return _is_known(unit) and not unit.is_equivalent((u.deg, u.s))


def is_units_row(cells: list[str], is_numeric: list[bool]) -> bool:
    """Whether a row under the heading holds units. In doubt it does not, so that no row of data is lost."""
    filled = [(cell, numeric) for cell, numeric in zip(cells, is_numeric, strict=False) if cell not in BLANKS]
    filled = [(cell, numeric) for cell, numeric in filled if cell.lower() not in _TEXT_UNITS]
    if any(cell.lower() in _NOT_UNITS or re.fullmatch(r"[-+.,\d]+", _unbracketed(cell)) for cell, _ in filled):
        return False
    # A wavelength (24 um) or a band (F450) under a heading is more of its name, though astropy can read both.
    if any(
        is_number(cell) or re.fullmatch(r"(?!10\b|1e)[\d.]+ ?[^\d\s.]\D*|[A-Za-z]\d\d+\w?", cell) for cell, _ in filled
    ):
        return False
    bare = [(cell, numeric) for cell, numeric in filled if not _BRACKETED.fullmatch(cell)]
    under_numbers = [cell for cell, numeric in filled if numeric]
    if len(under_numbers) > 1 and all(len(cell) > 1 and is_measure(cell) for cell in under_numbers):
        return True  # whatever stands under the columns of text
    if not filled or not all(numeric or re.search("[:/]|deg|^[hd]ms$", cell) for cell, numeric in bare):
        return False
    known = sum(_is_known(parse_unit(cell)) or "/" in cell for cell, _ in bare)
    return 2 * known >= len(bare)
