"""Find the heading, the units, the data and the notes among the rows of a table as people lay them out."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import InputError
from .cells import BLANKS, is_number
from .headings import heading_unit, is_units_row, unit_in_name

MAX_COLUMNS = 5000
ROWS_INSPECTED = 60

_RULE = re.compile(r"[-=_:+*~ ]*")
_NOTE = re.compile(
    r"(notes?|references?|refs?|columns?|comments?|sources?)\b[ .:(—-]|[*†‡^]|```|\(?[a-z]\)? \w", re.IGNORECASE
)


class Row(NamedTuple):
    line: int
    cells: list[str]
    is_comment: bool = False


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell]


def _is_rule(cells: list[str]) -> bool:
    return bool(_RULE.fullmatch("".join(cells))) and any(len(cell) > 2 for cell in cells)


def _numbers_columns(cells: list[str]) -> bool:
    return len(cells) > 1 and _filled(cells) == [f"({index})" for index in range(1, len(_filled(cells)) + 1)]


def _key(cells: list[str]) -> str:
    return re.sub(r"[\s#]", "", "".join(cells)).lower()


def is_prose(cells: list[str]) -> bool:
    """Whether a row is a note, even if commas or spaces in it have split it into cells."""
    text = " ".join(_filled(cells))
    words = re.findall(r"(?<!\S)[A-Za-z][a-z]+[.,;:]?(?!\S)", text)
    return bool(re.match(r"(notes?|references?|refs?)\s*[.:—]|```", text, re.IGNORECASE)) or (
        len(words) >= 4 or (bool(_NOTE.match(text)) and len(words) >= 2)
    )


@dataclass
class Layout:
    """The columns of a table, and the index of the row at which its data begin."""

    names: list[str]
    is_numeric: list[bool]
    start: int
    units: list[Any]
    has_heading: bool
    comments: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    heading_keys: set[str] = field(default_factory=set)

    def data(self, rows: list[Row], *, ends_cleanly: bool = True) -> list[list[str]]:
        """The rows of data. Notes join the comments, and a row that could be either is refused."""
        width, kept, doubtful = len(self.names), [], []
        for row in rows:
            cells = row.cells
            if not row.is_comment and len(cells) == width and any(cells[1:]) and " " not in cells[0]:
                kept.append(cells)
            elif not any(cells) or _is_rule(cells):
                continue
            elif row.is_comment or self._is_note(cells):
                self.comments.append(" ".join(_filled(cells)))
                if len(cells) == width > 1 and any(map(is_number, cells[1:])) and not is_prose(cells):
                    doubtful.append(row)
            elif len(cells) < width and row is rows[-1] and not ends_cleanly:
                raise InputError(f"{self._misfit(row)} The file looks cut off.")
            elif len(cells) == 1 < width and not re.search(r"\d", cells[0]):
                self.comments.append(cells[0])
                doubtful.append(row)
            elif any(cells[width:]) or not _fits(cells, self.is_numeric):
                fix = (
                    "Give each row a cell for each column, quote text that holds the separator, and keep to one table."
                )
                raise InputError(f"{self._misfit(row)} {fix}")
            else:
                kept.append((cells + [""] * width)[:width])
        if doubtful:
            self.warnings.append(
                f"{len(doubtful)} line{'s' * (len(doubtful) > 1)} that might be rows were taken for comments or "
                f"subheadings, starting with line {doubtful[0].line}: {' '.join(doubtful[0].cells)[:60]!r}."
            )
        return kept

    def _misfit(self, row: Row) -> str:
        found = f"line {row.line} has {len(row.cells)} cells where the table has {len(self.names)} columns"
        return f"{found}: {' | '.join(row.cells)[:80]!r}."

    def _is_note(self, cells: list[str]) -> bool:
        if len(cells) != len(self.names):
            return is_prose(cells) or (len(cells) == 1 and bool(_NOTE.match(cells[0])))
        if len(_filled(cells)) == 1:
            return is_prose(cells) and not is_number(cells[0])
        # Commas in a note can split it into just as many cells as a row has.
        numbers = [cell for cell, numeric in zip(cells, self.is_numeric, strict=True) if numeric and cell not in BLANKS]
        return bool(_NOTE.match(cells[0])) and 2 * sum(map(is_number, numbers)) < len(numbers) and is_prose(cells)

    def is_heading(self, cells: list[str]) -> bool:
        """Whether a row repeats the heading, its units or a rule."""
        return _key(cells) in self.heading_keys or (_is_rule(cells) and not all(cell in BLANKS for cell in cells))


def _shape(rows: list[Row]) -> list[bool]:
    """Which columns hold numbers, judged from the rows of the commonest width."""
    live = [row.cells for row in rows if not row.is_comment and any(row.cells)]
    numeric = [cells for cells in live if any(map(is_number, cells))]
    numeric = [cells for cells in numeric if not is_prose(cells)] or numeric
    if not numeric:
        raise InputError("it has no rows of numbers. It is empty, holds only a heading, or is not a table.")
    widths = Counter(map(len, numeric))
    width = max(widths, key=lambda each: (widths[each], each))
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, and the most allowed is {MAX_COLUMNS:,}.")
    columns = zip(*[cells for cells in numeric if len(cells) == width][:ROWS_INSPECTED], strict=True)
    filled = ([cell for cell in column if cell not in BLANKS] for column in columns)
    return [2 * sum(map(is_number, column)) >= len(column) > 0 for column in filled]


def _fits(cells: list[str], is_numeric: list[bool]) -> bool:
    """Whether a row has the table's width, but for empty cells at its end."""
    return len(cells) >= len(is_numeric) or not any(is_numeric[len(cells) :])


def _unique(names: list[str], warnings: list[str]) -> list[str]:
    unique: list[str] = []
    for index, name in enumerate(names, start=1):
        candidate, copy = name or f"col{index}", 1
        while candidate in unique:
            candidate, copy = f"{name}_{copy}", copy + 1
        unique.append(candidate)
    if repeated := [name for name, count in Counter(_filled(names)).items() if count > 1]:
        warnings.append(f"The heading {repeated[0]!r} is repeated; later columns of that name end in _1, _2 and so on.")
    return unique


def _heading_index(rows: list[Row], is_numeric: list[bool]) -> tuple[int | None, int]:
    """The row of names, if there is one, and the first row that holds a number where numbers belong."""

    def in_numeric(row: Row) -> list[str]:
        return [cell for cell, numeric in zip(row.cells, is_numeric, strict=False) if numeric and cell not in BLANKS]

    def is_names(row: Row) -> bool:
        cells = in_numeric(row)
        is_wide_enough = _fits(row.cells, is_numeric) and (
            len(_filled(row.cells)) <= len(is_numeric) or len(row.cells) == len(is_numeric)
        )
        return (
            is_wide_enough
            and 2 * sum(map(is_number, cells)) < len(cells)
            and not (_is_rule(row.cells) or _numbers_columns(row.cells))
        )

    def is_data(row: Row) -> bool:
        cells = in_numeric(row)
        return not row.is_comment and _fits(row.cells, is_numeric) and 2 * sum(map(is_number, cells)) >= len(cells) > 0

    first = next((index for index, row in enumerate(rows) if is_data(row)), 0)
    # A line such as "Rows, 12" above an empty line and a full row of names describes the table, and is not in it.
    for index in range(first + 1, min(first + 8, len(rows) - 2)):
        if (
            not any(rows[index].cells)
            and is_names(after := rows[index + 1])
            and all(after.cells)
            and is_data(rows[index + 2])
        ):
            if sum(map(is_data, rows[:index])) <= 2 and not any(
                _key(row.cells) == _key(after.cells) for row in rows[:first]
            ):
                return index + 1, index + 2
            break
    above = [index for index in range(first) if is_names(rows[index])]
    plain = [index for index in above if not rows[index].is_comment]
    gaps = [index for index in range(max(plain, default=0)) if not any(rows[index].cells)]
    plain = [index for index in plain if index > max(gaps, default=-1)]
    if plain:
        # Group names above the heading have gaps or repeats; a title is prose.
        return max(
            plain, key=lambda index: (len(set(_filled(rows[index].cells))), not is_prose(rows[index].cells), -index)
        ), first
    above = [index for index in above if len(_filled(rows[index].cells)) == len(is_numeric) and index >= first - 4]
    named = [index for index in above if not is_units_row(rows[index].cells, is_numeric)]
    return (named or above)[-1] if above else None, first


def find_layout(rows: list[Row], *, heading_rows: int | None = None, brackets_mean_log: bool = False) -> Layout:
    """Lay out the first rows of a table. ``heading_rows`` is for formats that mark where their data begin."""
    is_numeric = _shape(rows[heading_rows or 0 :])
    width = len(is_numeric)
    heading, first = (0, heading_rows) if heading_rows else _heading_index(rows, is_numeric)
    if heading is None:
        heading_like = [
            row for row in rows[:first] if not row.is_comment and any(row.cells) and not _is_rule(row.cells)
        ]
        if heading_like and not re.match("```", heading_like[-1].cells[0]):
            row = heading_like[-1]
            raise InputError(
                f"line {row.line} has {len(row.cells)} names, but the rows below it have {width} cells. Give each "
                "column one name."
            )
        comments = [" ".join(row.cells) for row in rows[:first] if any(row.cells)]
        return Layout(_unique([""] * width, []), is_numeric, first, [None] * width, False, comments)
    names = (rows[heading].cells + [""] * width)[:width]
    names[0] = names[0].lstrip("# ") or names[0]
    layout = Layout(names, is_numeric, heading + 1, [None] * width, True, heading_keys={_key(names)})
    layout.comments = [" ".join(_filled(row.cells)) for row in rows[:heading] if any(row.cells)]
    unit_cells = [""] * width
    for row in rows[heading + 1 : first]:
        cells = row.cells
        is_ruled = any(
            _is_rule(below.cells) and not all(cell in BLANKS for cell in below.cells)
            for below in rows[layout.start + 1 : first]
        )
        if (
            (set(cells) <= {"", "-"} and not all(is_numeric))
            or _is_rule(cells)
            or _numbers_columns(cells)
            or not any(cells)
        ):
            pass
        elif is_units_row(
            cells, is_numeric if _fits(cells, is_numeric) and not heading_rows else [True] * len(cells)
        ) or (is_ruled and brackets_mean_log):
            if _fits(cells, is_numeric) and not any(cells[width:]):
                unit_cells = (cells + [""] * width)[:width]
            else:
                layout.warnings.append(
                    f"The units on line {row.line} ({' '.join(_filled(cells))}) do not line up with the {width} "
                    "columns, "
                    "so they were not applied. Give a column its unit with unit=."
                )
        elif heading_rows:
            names[:] = [
                " ".join(_filled([name, cell]))
                for name, cell in zip(names, (cells + [""] * width)[:width], strict=True)
            ]
        elif not row.is_comment:
            break
        layout.heading_keys.add(_key(cells))
        layout.start += 1
    layout.units = [
        heading_unit(name, cell, brackets_mean_log=brackets_mean_log)
        if cell or brackets_mean_log
        else unit_in_name(name)
        for name, cell in zip(names, unit_cells, strict=True)
    ]
    layout.names = _unique(names, layout.warnings)
    return layout
