"""Turn whatever users pass (arrays, Quantities, Columns, Series, column names) into plain arrays."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from .._kernels import Array
from .._kernels.ties import shortest_decimal
from ..errors import InputError, refuse_rows
from ..io.cells import BLANKS, NO_INFORMATION, SIGNS, parse_cells, text_array
from ..io.units import parse_unit
from .axis import Axis
from .cargo import typed_labels
from .rows import UNKNOWN

YES, NO = ("true", "yes", "1", "1.0", "t", "y"), ("false", "no", "0", "0.0", "f", "n")


class Numbers(NamedTuple):
    """A column as float64, NaN where it is missing, with the limit signs found in its text, if any."""

    values: Array
    unit: Any
    signs: Array | None = None
    is_single_precision: bool = False


def column_attribute(column: Any, name: str) -> Any:
    """An attribute of a table column, which a Quantity keeps under ``info``."""
    if isinstance(column, u.Quantity) or hasattr(column, "bounds"):
        return getattr(column.info, name, None) if "info" in column.__dict__ else None
    value = getattr(column, name, None)
    return str(value) if name == "name" and value is not None else value


def as_array(column: Any) -> Any:
    if isinstance(column, (list, tuple)):
        if any(isinstance(cell, u.Quantity) for cell in (*column[:1], *column[-1:])):
            try:
                return np.stack([u.Quantity(cell, subok=True) for cell in column])
            except (u.UnitsError, TypeError) as error:
                raise InputError(f"The list mixes units that cannot be converted: {error}") from error
        if np.ma.MaskedArray in map(type, column) or type(np.ma.masked) in map(type, column):
            column = [None if np.ma.is_masked(cell) else cell for cell in column]
    try:
        return column if isinstance(column, np.ndarray) else np.asarray(column)
    except ValueError as error:
        raise InputError("Expected one number for each row, but the rows differ in shape.") from error


def _are_numbers(cells: Array, mask: Array | None) -> bool:
    """Whether Python objects are numbers, and not text that looks like them, or booleans."""
    kinds = set(map(type, (cells if mask is None else cells[~mask]).ravel())) - {type(None)}
    return bool(kinds) and all(issubclass(kind, (Real, Decimal)) and kind is not bool for kind in kinds)


def unmask(column: Any) -> tuple[Array, Array | None, Any]:
    """A column's bare cells (text decoded), its mask or None, and its unit or None."""
    if type(column) is np.ndarray and column.dtype.kind in "fbiu":
        return column, None, None
    mask: Array | None
    unit = None
    if hasattr(column, "isna"):
        mask = np.asarray(column.isna())
        cells = column.to_numpy()
    elif hasattr(column, "is_null"):  # polars and pyarrow
        mask = np.asarray(column.is_null())
        cells = np.asarray(column)
    elif hasattr(column, "uncertainty"):  # astropy's NDData
        cells, mask, unit = np.asarray(column.data), column.mask, column.unit
    else:
        column = as_array(column)
        mask, unit = getattr(column, "mask", None), getattr(column, "unit", None)
        cells = np.asarray(getattr(column, "unmasked", column))
    if mask is not None:
        mask = np.broadcast_to(mask, cells.shape) if np.any(mask) else None
    if cells.dtype.kind == "S":
        cells = np.strings.decode(cells, "utf-8", "replace")
    elif cells.dtype.kind == "O" and _are_numbers(cells, mask):
        cells = np.where(False if mask is None else mask, np.nan, cells).astype(float)
    elif cells.dtype.kind in "OT":
        text = text_array(list(map(str, cells.ravel().tolist()))).reshape(cells.shape)
        cells = text.astype("T") if text.dtype.kind == "O" else text
        blank = np.isin(cells, ("None", "nan", "<NA>"))
        mask = blank if mask is None else mask | blank
    return cells, mask, parse_unit(unit)


def numbers(column: Any, name: str) -> Numbers:
    """Coerce a column to float64. Text is read as in a file, and a cell that is not a number is refused."""
    if hasattr(column, "bounds"):
        if column.rows.is_censored:
            refuse_rows(column.rows.side != 0, name, "are limits", "Here each number must be known exactly.")
        return Numbers(column.rows.value, column.unit)
    cells, mask, unit = unmask(column)
    if cells.dtype.kind == "U":
        parsed = parse_cells((cells if mask is None else np.where(mask, "", cells)).reshape(-1))
        fix = (
            "Correct those cells, or leave them blank. Write numbers with a decimal point and no thousands separators, "
            "and errors as 4.5 +/- 0.3."
        )
        refuse_rows(parsed.unreadable, name, "are not numbers", fix, cells.reshape(-1))
        return Numbers(parsed.values.reshape(cells.shape), unit, parsed.signs)
    if cells.dtype.kind not in "fiub":
        raise InputError(f"{name!r} holds {'long text' if cells.dtype.kind == 'T' else cells.dtype}, not real numbers.")
    is_narrow = cells.dtype.kind == "f" and cells.dtype.itemsize < 8
    values = shortest_decimal(cells) if is_narrow else cells.astype(np.float64)
    if mask is not None:
        values[mask] = np.nan
    return Numbers(values, unit, None, is_narrow)


def per_row(values: Array, size: int, name: str) -> Array:
    """One entry for each row, from a column or a single value."""
    if values.ndim == 0:
        return np.broadcast_to(values, (size,))
    if values.shape != (size,):
        raise InputError(f"{name!r} has shape {values.shape}, but there are {size} rows. Give one value for each row.")
    return values


def yes_or_no(column: Any, name: str) -> tuple[Array, Array | None]:
    """A column of booleans, 0 and 1, or words for them; and where it is blank, if anywhere."""
    cells, blank, _ = unmask(column)
    if cells.dtype.kind == "b":
        return cells, blank
    if cells.dtype.kind == "U":
        words, inverse = np.unique(cells, return_inverse=True)
        words = np.strings.lower(np.strings.strip(words))
        yes, no, empty = (np.isin(words, spellings)[inverse] for spellings in (YES, NO, BLANKS))
    else:
        yes, no, empty = cells == 1, cells == 0, cells != cells
    blank = empty if blank is None else blank | empty
    fix = (
        "Use true and false, yes and no, or 1 and 0. For other codes pass a comparison, such as table[name] == -1 (on "
        "the command line, NAME=-1)."
    )
    refuse_rows(~(yes | no | blank), name, "are neither yes nor no", fix, np.atleast_1d(cells))
    return yes, blank


def _plain_signs(cells: Array, mask: Array | None) -> Array | None:
    """For a column of nothing but ``<``, ``>`` and blanks. Comparing their codes is 20 times faster than text."""
    codes = cells.view(np.uint32).astype(np.uint8)
    codes = codes if mask is None else codes * ~mask
    signs = (codes == ord(">")).view(np.int8) - (codes == ord("<")).view(np.int8)
    is_ascii = cells.view(np.uint32).max(initial=0) < 128
    return signs if is_ascii and np.count_nonzero(signs) == np.count_nonzero(codes) else None


def limit_signs(column: Any, name: str, *, required: bool = True) -> Array | None:
    """-1 for ``<``, +1 for ``>``, 0 for a blank, UNKNOWN for ``?``; None if it has no signs and is not ``required``."""
    cells, mask, _ = unmask(column)
    if cells.dtype == "U1" and cells.ndim == 1 and (plain := _plain_signs(cells, mask)) is not None:
        return plain
    if cells.dtype.kind != "U":
        mask = (cells != cells) if mask is None else mask | (cells != cells)
    signs = np.zeros(cells.shape, dtype=np.int8)
    other = np.ones(cells.shape, dtype=bool) if mask is None else ~mask
    if cells.dtype.kind == "U":
        text = np.strings.strip(cells)
        for flag, sign in (SIGNS | {NO_INFORMATION: UNKNOWN} | dict.fromkeys(BLANKS, 0)).items():
            if not other.any():
                break
            matches = other & (text == flag)
            signs[matches] = sign
            other &= ~matches
    if other.any() and not required and not signs.any():
        return None
    fix = "Say what the codes mean with detected=, upper_limit= or lower_limit=, which take yes-or-no columns."
    refuse_rows(other, name, "are not limit flags ('<', '>' or blank)", fix, np.atleast_1d(cells))
    return signs


def categories(column: Any, name: str, size: int, origin: Array | None = None) -> tuple[list[Any], Array]:
    """The distinct labels of a column in order, and each row's index among them."""
    if hasattr(column, "bounds"):
        column = numbers(column, name).values
    cells, mask, _ = unmask(column)
    typed = typed_labels(column)
    cells = cells if typed is None else typed
    cells = per_row(np.strings.strip(cells) if cells.dtype.kind == "U" else cells, size, name)
    blank = (cells == "") if cells.dtype.kind == "U" else (cells != cells)
    refuse_rows(
        blank if mask is None else blank | mask, name, "are blank", "Label them, or leave those rows out.", None, origin
    )
    if cells.dtype.kind in "biu" and int(cells.max()) - int(cells.min()) < 2**16:
        offsets = cells.astype(np.intp) - int(cells.min())
        present = np.bincount(offsets) > 0
        levels, index = (
            (np.flatnonzero(present) + int(cells.min())).astype(cells.dtype),
            (np.cumsum(present) - 1)[offsets],
        )
    else:
        levels, index = np.unique(cells, return_inverse=True)
    if typed is not None:
        # Labels that are numbers keep the order of numbers.
        order = np.argsort(parse_cells(levels).values, kind="stable")
        levels, index = levels[order], np.argsort(order)[index]
    return levels.tolist(), index


def on_axis(axis: Axis, points: Any, what: str) -> Array:
    """Numbers given beside a sample, in its unit."""
    given = numbers(points, what)
    return axis.take(given.values, given.unit, what)


def checked_edges(edges: Array, keyword: str, most: int) -> Array:
    if edges.ndim != 1 or edges.size < 2 or not np.isfinite(edges).all():
        raise InputError(f"{keyword} must be two or more finite edges, such as np.arange(low, high, step).")
    if edges.size - 1 > most:
        raise InputError(f"{keyword} asks for {edges.size - 1:,} bins, and the most allowed here is {most:,}.")
    steps = np.diff(edges)
    if not ((steps > 0).all() or (steps < 0).all()):
        raise InputError(f"The edges in {keyword} must be in order, with none repeated.")
    return edges if steps[0] > 0 else edges[::-1]


def ends(pair: Any, keyword: str) -> tuple[Any, Any]:
    """The two ends of a range."""
    if (
        isinstance(pair, (str, Mapping))
        or not hasattr(pair, "__len__")
        or getattr(pair, "ndim", 1) == 0
        or len(pair) != 2
    ):
        raise InputError(f"{keyword} takes a pair (low, high), with None for an open end.")
    return pair[0], pair[1]


def range_on_axis(axis: Axis, pair: Any, keyword: str) -> tuple[float, float]:
    """A range given beside a sample, in its unit and its order, with open ends infinite."""
    bounds = [-np.inf, np.inf]
    for index, end in enumerate(ends(pair, keyword)):
        if end is not None:
            given = numbers(end, keyword)
            if given.values.ndim:
                raise InputError(f"Each end of {keyword} must be a single value.")
            bounds[index ^ axis.reverses(given.unit)] = float(axis.take(given.values, given.unit, keyword))
    if not bounds[0] <= bounds[1]:
        raise InputError(f"{keyword} must run from the lower number to the higher, not {pair!r}.")
    return bounds[0], bounds[1]
