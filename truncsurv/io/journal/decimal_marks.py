"""Decimal commas and thousands separators, settled for a whole file at once."""

import re

import numpy as np

from ..._kernels import Array
from ...errors import InputError

_GROUPED = r"(?<![\d.,])[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+(?![\d{0}])"
_COMMA_GROUPS, _POINT_GROUPS = re.compile(_GROUPED.format(",")), re.compile(_GROUPED.format("."))
_COMMA, _POINT = re.compile(r"\d,\d"), re.compile(r"\d\.\d")


def _is_decimal(mark: re.Pattern[str], groups: re.Pattern[str], text: str) -> bool:
    """Whether a mark stands somewhere that a thousands separator cannot."""
    return bool(mark.search(groups.sub("0", text)))


def with_decimal_points(columns: dict[str, Array], prefers_comma: bool) -> dict[str, Array]:
    """Columns of numbers as text, rewritten with decimal points. One that stays ambiguous is left as it is."""
    if not any((np.strings.find(cells, ",") >= 0).any() for cells in columns.values()):
        return {}
    texts = {name: "\n".join(cells.tolist()) for name, cells in columns.items()}
    with_commas = [name for name, text in texts.items() if _COMMA.search(text)]
    has_points = any(_is_decimal(_POINT, _POINT_GROUPS, text) for text in texts.values())
    has_commas = any(_is_decimal(_COMMA, _COMMA_GROUPS, texts[name]) for name in with_commas)
    rewritten = {}
    if with_commas and ((has_commas and prefers_comma) or ((has_commas or prefers_comma) and not has_points)):
        for name, text in texts.items():
            text = re.sub(_POINT_GROUPS.pattern + "(?=,)", lambda match: match[0].replace(".", ""), text)
            if (unclear := _POINT_GROUPS.search(text)) and not _is_decimal(_POINT, _POINT_GROUPS, text):
                raise InputError(
                    f"{with_commas[0]!r} has decimal commas, so {unclear[0]!r} in {name!r} could be a decimal or "
                    "thousands. Use one decimal mark throughout, and no thousands separators."
                )
            rewritten[name] = re.sub(r"(?<=\d),(?=\d)", ".", text)
    elif has_points:
        rewritten = {
            name: _COMMA_GROUPS.sub(lambda match: match[0].replace(",", ""), texts[name]) for name in with_commas
        }
    split = {name: np.array(text.split("\n")) for name, text in rewritten.items()}
    return {name: cells for name, cells in split.items() if cells.size == columns[name].size}
