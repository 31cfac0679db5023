"""A table as LaTeX for a paper: each value with its errors and its limit in one cell."""

import math
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table

from .._kernels import Array
from .latex_cells import (
    FEWEST_DIGITS,
    MISSING,
    bare_number,
    distinguishing_digits,
    plain_unit,
    to_the_error,
    with_errors,
)
from .markup import to_latex
from .units import parse_unit

ONE_SIGMA = 0.6827
ESTIMATES = ("estimate", "effect", "fraction", "density", "rate", "cumulative", "cdf", "statistic")
"""In a result's table, the columns called only ``error``, ``lower`` and ``upper`` belong to the last of these
that comes before them."""
LOPSIDED = 1.25
"""An interval that reaches this much farther one way is printed with both its errors."""


class _Printed(NamedTuple):
    cells: list[str]
    is_text: bool = False
    takes_in: tuple[str, ...] = ()
    """The other columns that its cells hold."""


def _numbers(table: Table, name: str | None) -> Array:
    if name is None:
        return np.full(len(table), np.nan)
    column = table[name]
    # Single precision is read as the decimals that were typed.
    return np.ma.filled(column.astype(str if column.dtype.itemsize < 8 else float).astype(float), np.nan).view(
        np.ndarray
    )


def _is_numeric(table: Table, name: str) -> bool:
    return name in table.colnames and table[name].dtype.kind in "fiu" and table[name].ndim == 1


def _companion(table: Table, name: str, *candidates: str) -> str | None:
    """The first of these that holds numbers in the unit of the values, or in their mag or dex."""
    units = {str(table[name].unit), str(getattr(table[name].unit, "function_unit", None)), "None"}
    return next((each for each in candidates if _is_numeric(table, each) and str(table[each].unit) in units), None)


def _cell(value: float, sign: str, errors: tuple[float, float], digits: int) -> str:
    if math.isfinite(value) and all(0 <= each < math.inf for each in errors) and any(errors):
        return with_errors(value, *errors, sign)
    return bare_number(value, digits, sign)


def _measured(table: Table, name: str) -> _Printed:
    is_result = "method" in table.meta and "format_version" in table.meta
    before = takewhile(lambda each: each not in ("error", "lower"), table.colnames)
    owner = [each for each in before if each in ESTIMATES][-1:]
    stems = [f"{name}_", *([""] if [name] == owner else [])] if is_result else []
    below_name = _companion(table, name, f"e_{name}", *(f"{stem}error" for stem in stems))
    above_name = _companion(table, name, f"E_{name}")
    end_names = [_companion(table, name, *(stem + end for stem in stems)) for end in ("lower", "upper")]
    if None in end_names or abs(table.meta.get("level", ONE_SIGMA) - ONE_SIGMA) > 1e-3:
        end_names = [None, None]
    flag = f"l_{name}" if f"l_{name}" in table.colnames and table[f"l_{name}"].dtype.kind == "U" else None

    value, below, lower, upper = (_numbers(table, each) for each in (name, below_name, *end_names))
    below = np.abs(below)
    above = (
        below
        if above_name is None
        else np.where(np.isnan(_numbers(table, above_name)), below, _numbers(table, above_name))
    )
    signs = np.full(len(table), "") if flag is None else np.strings.strip(np.ma.filled(table[flag], ""))
    if not np.isin(signs, ["", "<", ">", "?"]).all():
        flag = None  # it says more than a cell can, so it keeps its own column
    signs = np.where(np.isin(signs, ["<", ">"]), signs, "")
    if end_names[0] is not None and below_name != f"e_{name}":
        with np.errstate(all="ignore"):
            reaches = np.array([value - lower, upper - value])
            is_lopsided = ~(reaches.max(axis=0) <= LOPSIDED * reaches.min(axis=0)) | np.isnan(below)
        below, above = np.where(is_lopsided & np.isfinite(reaches).all(axis=0), reaches, [below, above])
        # A density that was not found, or not determined, is known only by one end of its interval.
        is_upper = (value == 0) & (lower == 0) & (upper > 0) & (name not in ("estimate", "detected", "cdf"))
        is_lower = np.isnan(value) & (lower > 0) & np.isnan(upper)
        value = np.select([is_upper, is_lower], [upper, lower], value)
        signs = np.select([is_upper, is_lower], ["<", ">"], signs)
    # A limit has no error, unless it is one end of a range.
    has_other_end = np.isfinite(_numbers(table, _companion(table, name, f"{name}_least") if is_result else None))
    below, above = np.where((signs == "") | has_other_end, [below, above], np.nan)

    digits = FEWEST_DIGITS if is_result and below_name else distinguishing_digits(value[~(below > 0)])
    rows = zip(value.tolist(), signs.tolist(), zip(below.tolist(), above.tolist(), strict=True), strict=True)
    cells = [_cell(*row, digits) for row in rows]
    return _Printed(cells, False, tuple(filter(None, (flag, below_name, above_name, *end_names))))


def _printed(table: Table, name: str) -> _Printed:
    column = table[name]
    has_company = f"e_{name}" in table.colnames or f"l_{name}" in table.colnames
    if name.endswith("_least") and "method" in table.meta:
        error = _numbers(table, _companion(table, name, f"e_{name.removesuffix('_least')}", "error"))
        return _Printed(list(map(to_the_error, _numbers(table, name).tolist(), error.tolist(), strict=True)))
    if _is_numeric(table, name) and (column.dtype.kind == "f" or has_company):
        return _measured(table, name)
    if _is_numeric(table, name):
        return _Printed([MISSING if cell is None else f"${cell}$" for cell in column.tolist()])
    if name == "unit" and "method" in table.meta:
        return _Printed([plain_unit(parse_unit(cell or None)) for cell in column.tolist()], True)
    return _Printed([MISSING if cell is None else to_latex(str(cell)) for cell in column.tolist()], True)


def _parts(table: Table) -> tuple[str, list[list[str]], list[list[str]]]:
    """The columns' alignment, the heading's rows, and the body's."""
    columns: dict[str, _Printed] = {}
    for name in sorted(table.colnames, key=len):  # a value comes before what is named after it
        if not any(name in each.takes_in for each in columns.values()):
            columns[name] = _printed(table, name)
    taken = {name for each in columns.values() for name in each.takes_in}
    names = [name for name in table.colnames if name in columns and name not in taken]
    head = [[to_latex(name) for name in names]]
    units = [plain_unit(table[name].unit) for name in names]
    if any(units):
        head.append([f"({unit})" if unit else "" for unit in units])
    body: Any = zip(*(columns[name].cells for name in names), strict=True)
    # After the line break before it, a leading star would be taken for an option.
    body = [["{*}" + row[0][1:] if row[0].startswith("*") else row[0], *row[1:]] for row in body]
    return "".join("l" if columns[name].is_text else "c" for name in names), head, body


def write_tabular(table: Table, path: Path) -> None:
    alignment, head, body = _parts(table)
    head_lines, body_lines = ([" & ".join(row) + r" \\" for row in rows] for rows in (head, body))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", *head_lines, r"\hline", *body_lines, r"\hline"]
    path.write_text("\n".join([*lines, r"\end{tabular}", ""]), encoding="utf-8")


def write_deluxetable(table: Table, path: Path) -> None:
    """That of the AAS journals."""
    alignment, head, body = _parts(table)
    heading = " \\\\\n".join(" & ".join(rf"\colhead{{{cell}}}" for cell in row) for row in head)
    rows = " \\\\\n".join(" & ".join(r"\nodata" if cell == MISSING else cell for cell in row) for row in body)
    caption = to_latex(str(table.meta.get("method", "")))
    lines = [rf"\begin{{deluxetable}}{{{alignment}}}", rf"\tablecaption{{{caption}}}", rf"\tablehead{{{heading}}}"]
    path.write_text("\n".join([*lines, r"\startdata", rows, r"\enddata", r"\end{deluxetable}", ""]), encoding="utf-8")
