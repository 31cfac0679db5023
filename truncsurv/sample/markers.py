"""Columns that plainly mark another's limits, in a code that only the user can confirm."""

import re
from typing import Any, NamedTuple

import numpy as np

from .._kernels import Array
from ..io.cells import BLANKS, SIGNS, flag_candidates
from .columns import NO, YES, column_attribute, unmask
from .data import Data

_UPPER = r"up(?:per)?lim(?:it)?s?|u(?:lim)|ul|isupper"
_LOWER = r"lo(?:w(?:er)?)?lim(?:it)?s?|llim|ll"
_LIMIT = r"lim(?:it)?s?|cens(?:or(?:ed|ing)?)?|n(?:on?|ot)det(?:ect(?:ed|ion))?|undetected"
_DETECTED = r"det(?:ect(?:ed|ion))?"
_WORDS = f"(?P<upper>{_UPPER})|(?P<lower>{_LOWER})|(?P<limit>{_LIMIT})|(?P<detected>{_DETECTED})"
_MARKER = re.compile(rf"(?:is|flag|f|l)?(?:{_WORDS})(?:flag)?")
_DESCRIBED = re.compile(r"(?:upper|lower)[- ]limit|limit flag|non-?detect|censor", re.IGNORECASE)
_ERROR = re.compile(r"e|d|s|u?err(?:or)?s?[12]?|sig(?:ma)?|unc(?:ertainty)?|rms|ep|em")
MOST_CODES = 4
CELLS_TRIED = 50
ROWS_RANKED = 20_000
"""Of each kind, flagged and not. That many tell their separation to under 0.01."""


class Marker(NamedTuple):
    column: str
    advice: str
    """The keyword that would say what it means, if it means what it seems to."""


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _rest(other: str, name: str) -> str | None:
    """What is left of one column's name when another's is taken from its start or its end."""
    other, name = _plain(other), _plain(name)
    if not name or other == name:
        return None
    return other.removeprefix(name) if other.startswith(name) else other[: -len(name)] if other.endswith(name) else None


def _is_error_of(other: str, name: str) -> bool:
    return bool(_ERROR.fullmatch(_rest(other, name) or ""))


def _codes(column: Any) -> list[Any] | None:
    """The distinct cells, if they are few and look like codes; blanks are left out."""
    if hasattr(column, "bounds"):
        return None
    cells, mask, _ = unmask(column)
    if cells.ndim != 1 or cells.dtype.kind not in "Ubiuf" or np.unique(cells[:CELLS_TRIED]).size > MOST_CODES + 2:
        return None
    found = np.unique(cells if mask is None else cells[~mask])
    if cells.dtype.kind == "U":
        codes = sorted(set(np.strings.strip(found).tolist()) - set(BLANKS))
    else:
        codes = [each for each in found.tolist() if each == each]
        if any(each not in (-2, -1, 0, 1, 2, 3) for each in codes):
            return None
    return codes if len(codes) <= MOST_CODES else None


def _advice(flag: str, meaning: str, codes: list[Any], is_magnitude: bool) -> str | None:
    """None if the column marks no row."""
    words = {str(code).lower() for code in codes}
    if words <= set(SIGNS):
        return f"limit_flag={flag!r}" if any(map(SIGNS.get, words)) else None
    if meaning == "detected":
        if words <= set(YES):
            return None
        return f"detected={flag!r}" if words <= {*YES, *NO} else f"detected=table[{flag!r}] == {codes[0]!r}"
    if words <= set(NO):
        return None
    marked = f"{flag!r}" if words <= {*YES, *NO} else None
    code = next((each for each in codes if str(each).lower() in YES or re.match("u|<", str(each).lower())), codes[-1])
    if is_magnitude:
        return f"detected=table[{flag!r}] != {code!r}"
    advice = f"{'lower' if meaning == 'lower' else 'upper'}_limit={marked or f'table[{flag!r}] == {code!r}'}"
    return f"{advice}, lower_limit=table[{flag!r}] == -1" if -1 in codes and code == 1 else advice


def _is_measured(data: Data, name: str) -> bool:
    """Whether a column could be what a flag speaks of: numbers, and not codes, errors or limits."""
    column = data.peek(name)
    if hasattr(column, "bounds") or (_MARKER.search(_plain(name)[-10:]) and _codes(column) is not None):
        return False
    is_named_error = re.search(r"^([eE]_|d[A-Z])|(?i:(^|_)(u?err(or)?[12]?|sig(ma)?|unc|rms)($|_))", name)
    is_error = is_named_error or any(_is_error_of(name, other) for other in data.names)
    cells = unmask(column)[0]
    return not is_error and cells.ndim == 1 and cells.dtype.kind in "fiu"


def _rows_by_code(flag: Any) -> list[Array]:
    """An even sample of the rows that hold the flag's commonest code, and one of the rest."""
    cells, mask, _ = unmask(flag)
    if mask is not None:
        cells = np.where(mask, cells.dtype.type(), cells)
    codes, counts = np.unique(cells[:: cells.size // ROWS_RANKED + 1], return_counts=True)
    commonest = codes[counts.argmax()]
    is_common = cells == commonest if commonest == commonest else np.isnan(cells)
    return [rows[:: rows.size // ROWS_RANKED + 1] for rows in (np.flatnonzero(is_common), np.flatnonzero(~is_common))]


def _blanks_lowest(column: Any) -> Array:
    values, mask, _ = unmask(column)
    return np.where(False if mask is None else mask, -np.inf, np.nan_to_num(values, nan=-np.inf))


def _separation(of_common: Any, of_rest: Any) -> float:
    """How well a column's values tell the two sets of rows apart: from 0, not at all, to 1."""
    common, rest = np.sort(_blanks_lowest(of_common)), np.sort(_blanks_lowest(of_rest))
    if min(common.size, rest.size) < 8:
        return 0.0
    ranks = np.searchsorted(common, rest) + np.searchsorted(common, rest, "right")
    return abs(ranks.mean() / common.size - 1)


def _owners(data: Data, flag: str, has_signs: bool) -> list[str]:
    """The columns that a flag speaks of: those that its name or description names, or else its neighbour."""
    measured = [name for name in data.names if name != flag and _is_measured(data, name)]
    named = [
        name
        for name in measured
        if _MARKER.fullmatch(_rest(flag, name) or "") or _rest(flag, name) in ("f", "l", "flag")
    ]
    stem = re.sub(rf"^(?:{_WORDS}|flag|is)+|(?:{_UPPER}|{_LOWER}|{_LIMIT}|{_DETECTED}|flag)+$", "", _plain(flag))
    description = column_attribute(data.peek(flag), "description") or ""
    named = named or [name for name in measured if len(stem) > 1 and stem in _plain(name)]
    named = named or [name for name in measured if re.search(rf"\b(on|for|of) {re.escape(name)}(?!\w)", description)]
    if named:
        return named
    place = data.names.index(flag)
    before = [name for name in data.names[:place] if name in measured][-1:]
    after = [name for name in data.names[place + 1 :] if name in measured][:1]
    # Signs are printed before their numbers as often as after.
    neighbours = before + after if has_signs else before or after
    common, rest = map(data.take, _rows_by_code(data[flag]))
    scores = {name: _separation(common[name], rest[name]) for name in measured[:200]}
    best = max(scores, key=scores.__getitem__, default=None)
    is_clearer = best is not None and scores[best] > max(0.5, 0.3 + max(scores.get(name, 0) for name in neighbours))
    return [*neighbours, best] if is_clearer and best else neighbours


def _flag_marker(data: Data, flag: str, name: str, is_magnitude: bool) -> Marker | None:
    column = data.peek(flag)
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", flag)
    spellings = [_rest(flag, name) or "", _plain(flag), *(word.lower() for word in words)]
    match = next(filter(None, map(_MARKER.fullmatch, spellings)), None)
    description = _DESCRIBED.search(column_attribute(column, "description") or "")
    is_text = getattr(getattr(column, "dtype", None), "kind", "O") in "USO"
    if not (match or description or is_text) or (codes := _codes(data[flag])) is None:
        return None
    has_signs = set(map(str, codes)) <= set(SIGNS)
    is_own_flag = flag in flag_candidates(name, data.names)
    if not (match or description or has_signs or (is_own_flag and "ul" in map(str.lower, map(str, codes)))):
        return None
    meaning = match.lastgroup if match else "lower" if description and "lower" in description[0].lower() else "limit"
    advice = _advice(flag, str(meaning), codes, is_magnitude)
    if advice is None or not (is_own_flag or name in _owners(data, flag, has_signs)):
        return None
    return Marker(flag, advice)


def _numbers(column: Any) -> Array | None:
    cells, mask, _ = (np.zeros((0, 0)), None, None) if hasattr(column, "bounds") else unmask(column)
    if cells.ndim != 1 or cells.dtype.kind not in "fiu":
        return None
    return cells if mask is None else np.where(mask, np.nan, cells)


def _value_marker(data: Data, other: str, name: str, is_magnitude: bool) -> Marker | None:
    """A column of limits that is filled where the values are not; or errors that are negative on the limits."""
    is_error = _is_error_of(other, name)
    match = _MARKER.fullmatch(_rest(other, name) or "")
    if not (is_error or match):
        return None
    own, theirs = _numbers(data[name]), _numbers(data[other])
    if own is None or theirs is None:
        return None
    if is_error:
        if not ((theirs < 0) & np.isfinite(own)).any() or not (theirs > 0).any():
            return None
        return Marker(other, f"detected=table[{other!r}] >= 0" if is_magnitude else f"upper_limit=table[{other!r}] < 0")
    is_listed = np.isfinite(theirs) & (theirs != 0)
    if (np.isnan(own) & is_listed).any():
        return Marker(other, f"limit_value={other!r}")
    if ((own == 0) & is_listed).any() and not ((own != 0) & is_listed).any():
        return Marker(other, f"limit_value={other!r}, missing_values=[0]")
    return None


def marker_of(data: Data, name: str, is_magnitude: bool) -> Marker | None:
    """The first column that seems to mark limits of the column ``name``, and that no keyword has explained."""
    claimed = {flag for other in data.names if other != name for flag in _cds_flags(data, other)}
    for other in data.names:
        if other == name or other in data.explained or other in claimed:
            continue
        marker = _flag_marker(data, other, name, is_magnitude) or _value_marker(data, other, name, is_magnitude)
        if marker is not None:
            return marker
    return None


def _cds_flags(data: Data, name: str) -> list[str]:
    return [
        flag
        for flag in (f"{prefix}{stem}" for prefix in ("l_", "f_") for stem in (name, name.removeprefix("_")))
        if flag in data
    ]
