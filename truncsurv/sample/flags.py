"""Which limits a column has, when no keyword says: from its cargo, its flag columns, or not known."""

from itertools import product
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import InputError, refuse_rows
from ..io.cells import LIMIT_MARK, flag_candidates
from .axis import Axis
from .cargo import CHANGED, bare_values, cargo_of, trend
from .columns import column_attribute, limit_signs, unmask
from .data import Data
from .markers import Marker, marker_of
from .rows import Rows

ROWS_COMPARED = 200
BEYOND_CHANCE = 8
"""Distinct values at which two columns share an order by chance less than once in 10,000 times."""
FEWEST_FOR_TWO_COLUMNS = 5
MOST_PARTNERS = 60
LOST = "were lost on the way."
NOTHING = "If it has no limits, say Sample(..., limit_flag='')."


def combined(sides: list[Array], name: str) -> Array | None:
    """Limits from several sources, which may mark different rows but must not contradict each other."""
    if not sides:
        return None
    side = sides[0]
    for other in sides[1:]:
        refuse_rows(side * other < 0, name, "are marked as both upper and lower limits", "Keep one.")
        side = side | other
    return side


def listed_signs(data: Data, name: str, *, required: bool) -> Array | None:
    """Those in ``l_NAME`` and ``f_NAME``. If ``required``, an ``l_NAME`` that holds anything else is refused."""
    sides = []
    for flag in flag_candidates(name, data.names):
        signs = limit_signs(data[flag], flag, required=required and flag == f"l_{name}" and flag not in data.explained)
        if signs is not None:
            sides.append(signs)
    return combined(sides, name)


def _changed_since_flagged(data: Data, name: str) -> bool:
    """Whether a column was replaced by numbers that its flags, which remember the old ones, do not fit."""
    for flag in flag_candidates(name, data.names):
        cargo = cargo_of(data[flag])
        if cargo is not None and unmask(data[name])[0].dtype.kind in "fiu":
            values = bare_values(data[name])
            if np.array_equal(cargo.values, values):
                continue
            is_changed = (cargo.values != values) & np.isfinite(cargo.values)
            if 2 * is_changed.sum() > np.isfinite(cargo.values).sum() and trend(cargo.values, values) != 1:
                return True
    return False


def own_table(column: Any, name: str) -> Data:
    """The table that a column sits in, if any."""
    table = column_attribute(column, "parent_table")
    return Data(table if table is not None and table.columns.get(name) is column else None)


def carried_signs(column: Any, name: str) -> Array | None:
    """Those that came with a column, turned if it has since been converted in a way that reverses it."""
    cargo = cargo_of(column)
    if cargo is None or (cargo.sides is None and not cargo.lost):
        return None
    if cargo.lost:
        raise InputError(f"The limits of {name!r} {LOST} {cargo.lost.split(LOST)[-1].strip()}")
    assert cargo.sides is not None
    direction = trend(cargo.values, bare_values(column))
    if not direction and cargo.sides.any():
        raise InputError(
            f"{name!r} had limits, but has been changed in a way that they cannot follow. Make a Sample of the "
            "original column, and compute with that."
        )
    return Rows(cargo.values, cargo.sides).turned_sides(direction)


def _same_numbers(values: Array, unit: Any, column: Any) -> bool:
    if hasattr(column, "bounds"):
        cells, other_unit = column.rows.value, column.unit
    else:
        cells, mask, other_unit = unmask(column)
        if cells.dtype.kind not in "fiu" or cells.shape != values.shape:
            return False
        cells = cells if mask is None else np.where(mask, np.nan, cells)
    rows = slice(None, None, max(values.size // ROWS_COMPARED, 1))
    values, cells = values[rows], cells[rows]
    if unit is not None and other_unit is not None and unit != other_unit and not Axis("", unit).reverses(other_unit):
        try:
            cells = Axis("", unit).take(cells.astype(float), other_unit, "")
        except InputError:
            return False
    return values.shape == cells.shape and bool(np.isclose(values, cells, 1e-6, 0)[~np.isnan(cells)].all())


def _has_limits(data: Data, name: str) -> bool:
    column = data.peek(name)
    if hasattr(column, "bounds"):
        return column.rows.is_censored
    cargo = cargo_of(column)
    if cargo is not None and cargo.is_changed:
        return bool(cargo.lost) or (cargo.sides is not None and bool(cargo.sides.any()))
    signs = listed_signs(data, name, required=False)
    return signs is not None and bool(signs.any())


def _compared(data: Data, name: str, rows: slice) -> Array | None:
    column = data[name]
    if hasattr(column, "bounds"):
        return column.rows.value[rows]
    cells, mask, _ = unmask(column)
    if cells.ndim != 1 or cells.dtype.kind not in "fiu":
        return None
    return np.where(False if mask is None else mask[rows], np.nan, cells[rows])


def _is_power_law_of_both(values: Array, flagged: Array, other: Array) -> bool:
    """Whether the values, or their logarithms, are linear in the logarithms of two columns, and need the first."""
    with np.errstate(all="ignore"):
        for target in (np.log(np.abs(values)), values):
            design = np.column_stack((np.ones(values.size), np.log(flagged), np.log(other)))
            is_known = np.isfinite(design).all(axis=1) & np.isfinite(target)
            design, target = design[is_known], target[is_known]
            if np.unique(target).size < FEWEST_FOR_TWO_COLUMNS:
                continue
            misfits = [np.ptp(target - each @ np.linalg.lstsq(each, target)[0]) for each in (design, design[:, [0, 2]])]
            if misfits[0] < 1e-6 * np.ptp(target) < misfits[1] / 1000:
                return True
    return False


def _is_formula_of(values: Array, flagged: Array, distinct: int) -> bool:
    """Whether the values, or their logarithms, are exactly a low polynomial in a column or in its logarithm."""
    with np.errstate(all="ignore"):
        for x, y in product((flagged, np.log(flagged)), (values, np.log(np.abs(values)))):
            if np.isfinite(x + y).all():
                powers = np.vander((x - x.mean()) / np.ptp(x), min(3, distinct - 1))
                if np.ptp(y - powers @ np.linalg.lstsq(powers, y)[0]) < 1e-6 * np.ptp(y):
                    return True
    return False


def _source(data: Data, values: Array, own_name: str | None, is_loose: bool) -> str | None:
    """The flagged column that these numbers are plainly a function of. Loose ones were not read with the table."""
    flagged = [name for name in data.names if name != own_name and _has_limits(data, name)]
    if not flagged or values.size != data.size:
        return None
    rows = slice(None, None, max(values.size // ROWS_COMPARED, 1))
    own = values[rows][np.isfinite(values[rows])]
    distinct = np.unique(own).size
    # Typed numbers are short, and computed ones have all their digits.
    looks_computed = any(float(f"{each:.7g}") != each for each in own[:20].tolist())
    is_suspect = is_loose or looks_computed or (distinct >= BEYOND_CHANCE and (own % 1 != 0).any())
    if distinct < 3 or not is_suspect:
        return None
    others = [name for name in data.names if name != own_name][:MOST_PARTNERS] if is_loose or looks_computed else []
    partners = {name: _compared(data, name, rows) for name in dict.fromkeys([*flagged, *others])}
    for name in flagged:
        theirs = partners[name]
        if theirs is None:
            continue
        is_known = np.isfinite(theirs + values[rows])
        count = np.unique(theirs[is_known]).size
        if count >= min(distinct, BEYOND_CHANCE) and trend(theirs, values[rows]):
            # A few rows may share an order by chance, and so does any sequence with a table that is sorted.
            rivals = (each for other, each in partners.items() if other not in flagged and each is not None)
            is_sorted = trend(np.arange(theirs.size), theirs)
            is_beyond_chance = (count >= BEYOND_CHANCE and not is_sorted) or (
                looks_computed and not any(trend(each, values[rows]) for each in rivals)
            )
            if is_beyond_chance or _is_formula_of(values[rows][is_known], theirs[is_known], count):
                return name
        usable = (each for other, each in partners.items() if other != name and other in others and each is not None)
        if any(_is_power_law_of_both(values[rows], theirs, each) for each in usable):
            return name
    return None


def _was_added(column: Any, data: Data) -> bool:
    """Whether a table came from a file, and this column did not."""
    return not getattr(column, "is_from_file", False) and any(
        getattr(data.peek(name), "is_from_file", False) for name in data.names
    )


def _unexplained_marker(data: Data, name: str, axis: Axis, signs: Array | None) -> Marker | None:
    """One that only repeats the flags already read is no news."""
    if signs is None:
        return marker_of(data, name, axis.is_magnitude)
    flags = [flag for flag in flag_candidates(name, data.names) if unmask(data.peek(flag))[0].dtype.kind == "U"]
    data = data.changed(explained=data.explained | set(flags))
    if marker_of(data, name, axis.is_magnitude) is None or signs.all():
        return None
    return marker_of(data.take(np.flatnonzero(signs == 0)), name, axis.is_magnitude)


def catalogue_signs(
    argument: Any, column: Any, name: str, data: Data, values: Array, axis: Axis, is_told: bool = False
) -> Array | None:
    """The limits that a column's cargo or table records. Any sign of others is refused, unless a keyword ``is_told``.

    ``values`` are the column's numbers, on ``axis``.
    """
    cargo = cargo_of(column)
    if cargo is not None and cargo.is_changed:
        return None if is_told and cargo.lost else carried_signs(column, name)
    meta = column_attribute(column, "meta") or {}
    stored = name if isinstance(argument, str) else None
    if stored is None and CHANGED not in meta:
        table = own_table(argument, name)
        if table.keys and table.size == values.size:
            data, stored = table.changed(explained=data.explained), name
        elif cargo is None or cargo.sides is None:
            # The name alone is no proof, since arithmetic keeps it.
            candidates = sorted(data.names, key=lambda each: each != name)
            stored = next((each for each in candidates if _same_numbers(values, axis.unit, data[each])), None)
    if stored is not None and hasattr(data.peek(stored), "bounds"):
        return data[stored].rows.side
    if stored is not None and not isinstance(argument, str) and cargo is None and cargo_of(data[stored]) is not None:
        return catalogue_signs(stored, data[stored], stored, data, bare_values(data[stored]), axis, is_told)

    signs = None
    if stored is not None and CHANGED not in meta:
        signs = listed_signs(data, stored, required=not is_told)
        if signs is not None and _changed_since_flagged(data, stored):
            if is_told:
                return None
            raise InputError(
                f"{stored!r} has been replaced since it was read, and its flags may not fit the new numbers. Compute "
                f"with the column itself, not its .value, so that its limits follow. If they do fit, say "
                f"limit_flag={flag_candidates(stored, data.names)[0]!r}."
            )
    if signs is None:
        signs = carried_signs(column, name)
    if is_told:
        return signs
    marker = None if stored is None else _unexplained_marker(data, stored, axis, signs)
    if marker is not None:
        raise InputError(
            f"The column {marker.column!r} seems to mark limits of {stored!r}. Say what it means, as with "
            f"Sample({stored!r}, data=table, {marker.advice}). If it marks none of them, pass limit_flag='' there, or "
            "remove that column."
        )
    if signs is not None:
        return signs
    if CHANGED in meta or LIMIT_MARK in meta:
        source = (
            f"was computed from {meta[CHANGED]!r}, whose limits"
            if CHANGED in meta
            else f"has limits in {meta[LIMIT_MARK]!r}, which"
        )
        raise InputError(
            f"{name!r} {source} did not come with it. Make a Sample of the original column, with data=table, and "
            f"compute with that. {NOTHING}"
        )
    if getattr(column, "is_exact", False):
        return None
    origin = _source(data, values, stored, stored is None or _was_added(data.peek(stored), data))
    if origin is not None:
        raise InputError(
            f"{name!r} is a function of {origin!r}, which has limits, and they did not come with it. Compute it from "
            f"Sample({origin!r}, data=table), which turns them as needed. {NOTHING}"
        )
    return None
