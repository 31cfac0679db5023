"""Find the heading, the units, the data and the notes among the rows of a table as people lay them out."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...errors import InputError, NoRowsError
from ..cells import BLANKS, SIGNS, is_number
from .headings import heading_unit, is_bracketed, is_measure, is_units_row, unit_in_name

MAX_COLUMNS = 5000
ROWS_INSPECTED = 60
MAX_HEADING_ROWS = 5

_RULE = re.compile(r"[-=_:+*~ ]*")
_SURELY_NOTE = re.compile(r"(notes?|references?|refs?)\s*[.:—]|```|(table|tab\.)\s+[A-Z]?\d+\b", re.IGNORECASE)
_NOTE = re.compile(r"(?i:notes?|references?|refs?|columns?|comments?|sources?)\b[ .:(—-]|[*†‡^]|\(?[a-z]\)? [A-Z]")
_SMALL_WORDS = {"of", "are", "is", "the", "in", "for", "and", "from", "with", "this", "by", "at", "to"}
_STUBS = re.compile(r"(source|object|target|star|galaxy)?[ _]?(name|id)?", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]
    is_comment: bool = False
    is_delimited: bool = False
    """Whether separators place its cells, so that it may stop short."""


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
    return bool(_SURELY_NOTE.match(text)) or (len(words) >= 4 or (bool(_NOTE.match(text)) and len(words) >= 2))


def _require_no_data(row: Row, is_numeric: list[bool], fewest: int = 2) -> None:
    """A line that is about to be taken for a title or a note must not have a row's numbers in a row's places."""
    numbers = [cell for cell, numeric in zip(row.cells, is_numeric, strict=False) if numeric]
    has_numbers = len(numbers) >= fewest and all(map(is_number, numbers))
    if has_numbers and not row.is_comment and len(row.cells) == len(is_numeric):
        raise InputError(
            f"line {row.line} looks like a row of data, but stands where a note or a title would: "
            f"{' | '.join(row.cells)[:80]!r}. Write it as the other rows are, or start it with #."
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
                _require_no_data(row, self.is_numeric)
                if len(cells) == width > 1 and any(map(is_number, cells[1:])) and not is_prose(cells):
                    doubtful.append(row)
            elif len(cells) < width and row is rows[-1] and not ends_cleanly:
                raise InputError(f"{self._misfit(row)} The file looks cut off.")
            elif (
                len(cells) == 1 < width
                and re.search("[A-Za-z]", cells[0])
                and not re.search(r"\d[.,]\d|[<>]", cells[0])
            ):
                if width > 2:  # it may be a row with spaces where the others have separators
                    _require_no_data(row._replace(cells=cells[0].split()), self.is_numeric, fewest=1)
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
        if _SURELY_NOTE.match(cells[0]):
            return True
        numbers = [
            cell for cell, numeric in zip(cells, self.is_numeric, strict=False) if numeric and cell not in BLANKS
        ]
        if any(map(is_number, numbers)):
            return False
        if len(cells) != len(self.names) or len(_filled(cells)) == 1:
            return is_prose(cells) or (len(cells) == 1 and bool(_NOTE.match(cells[0])))
        # Commas in a note can split it into just as many cells as a row has.
        return bool(_NOTE.match(" ".join(cells))) and is_prose(cells) and " " in cells[-1]

    def is_heading(self, cells: list[str]) -> bool:
        """Whether a row repeats the heading, its units or a rule."""
        return _key(cells) in self.heading_keys or (_is_rule(cells) and not all(cell in BLANKS for cell in cells))


def _shape(rows: list[Row]) -> list[bool]:
    """Which columns hold numbers, judged from the rows of the commonest width."""
    live = [row.cells for row in rows if not row.is_comment and any(row.cells)]
    numeric = [cells for cells in live if any(map(is_number, cells))]
    numeric = [cells for cells in numeric if not is_prose(cells)] or numeric
    if not numeric:
        is_heading = len(live) == 1 and re.search(r"\w[\s,;|]+\w", " ".join(live[0])) and not is_prose(live[0])
        kind = NoRowsError if is_heading else InputError
        raise kind("it has no rows of numbers. It is empty, holds only a heading, or is not a table.")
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
    unique: dict[str, None] = {}
    for index, name in enumerate(names, start=1):
        candidate, copy = name or f"col{index}", 1
        while candidate in unique:
            candidate, copy = f"{name}_{copy}", copy + 1
        unique[candidate] = None
    if repeated := [name for name, count in Counter(_filled(names)).items() if count > 1]:
        warnings.append(f"The heading {repeated[0]!r} is repeated; later columns of that name end in _1, _2 and so on.")
    return list(unique)


def _holds_units(cells: list[str], is_numeric: list[bool]) -> bool:
    """Whether a row holds units; beside bracketed ones, a text column may have the rest of its name."""
    if not _fits(cells, is_numeric):
        return is_units_row(cells, [True] * len(cells))
    numbers = [cell * numeric for cell, numeric in zip(cells, is_numeric, strict=False)]
    return is_units_row(cells, is_numeric) or (any(map(is_bracketed, numbers)) and is_units_row(numbers, is_numeric))


def _commented_names(rows: list[Row], candidates: list[int], is_numeric: list[bool]) -> int:
    """Which of the comments that have a word for each column holds their names."""
    for is_unlikely in (
        lambda cells: is_units_row(cells, is_numeric) and max(map(len, cells)) > 1,
        lambda cells: bool(_SMALL_WORDS.intersection(cells)),
        lambda cells: any(re.search(r"^[-+\d(]|[:=]", cell) for cell in cells),
        lambda cells: bool(re.fullmatch(r"(An?|[A-Z][a-z]{2,})( [a-z]{3,})*\.?", " ".join(cells).lstrip("# "))),
    ):
        candidates = [index for index in candidates if not is_unlikely(rows[index].cells)] or candidates
    first, last = rows[candidates[0]], rows[candidates[-1]]
    if _key(first.cells) != _key(last.cells) and len(last.cells) > 1:
        raise InputError(f"the comments on lines {first.line} and {last.line} could both name the columns. Delete one.")
    return candidates[-1]


def _heading_index(rows: list[Row], is_numeric: list[bool]) -> tuple[int | None, int]:
    """The row of names, if there is one, and the first row that holds a number where numbers belong."""

    def in_numeric(row: Row) -> list[str]:
        return [cell for cell, numeric in zip(row.cells, is_numeric, strict=False) if numeric and cell not in BLANKS]

    def has_stub(row: Row) -> bool:
        """Whether a row starts as headings do, so that numbers in it are wavelengths or years."""
        return not is_numeric[0] and bool(row.cells[0] and _STUBS.fullmatch(row.cells[0]))

    def is_names(row: Row) -> bool:
        if _SURELY_NOTE.match(row.cells[0]) or has_stub(row):
            return (
                has_stub(row)
                and len(row.cells) >= len(is_numeric)
                and len(_filled(row.cells)) > 1 - (len(is_numeric) == 1)
            )
        cells = in_numeric(row)
        is_wide_enough = _fits(row.cells, is_numeric) and (
            len(is_numeric) == 1 or len(_filled(row.cells)) <= len(is_numeric) or len(row.cells) == len(is_numeric)
        )
        return (
            is_wide_enough
            and 2 * sum(map(is_number, cells)) < len(cells)
            and not (_is_rule(row.cells) or _numbers_columns(row.cells))
        )

    def is_data(row: Row) -> bool:
        cells = in_numeric(row)
        if row.is_comment or _SURELY_NOTE.match(row.cells[0]) or has_stub(row):
            return False
        return _fits(row.cells, is_numeric) and 2 * sum(map(is_number, cells)) >= len(cells) > 0

    stub = next((index for index, row in enumerate(rows[:3]) if not row.is_comment and has_stub(row)), 0)
    first = next((index for index, row in enumerate(rows) if index >= stub and is_data(row)), 0)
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
    named = [index for index in plain if index == plain[0] or not _holds_units(rows[index].cells, is_numeric)]
    plain = [index for index in named if index < named[0] + MAX_HEADING_ROWS or not rows[named[0]].cells[-1]]
    if plain:
        # Group names above the heading have gaps or repeats; a title is prose.
        return max(
            plain, key=lambda index: (len(set(_filled(rows[index].cells))), not is_prose(rows[index].cells), -index)
        ), first
    above = [index for index in above if len(_filled(rows[index].cells)) == len(is_numeric) and index >= first - 4]
    return _commented_names(rows, above, is_numeric) if above else None, first


def _without_heading(rows: list[Row], first: int, is_numeric: list[bool]) -> Layout:
    width = len(is_numeric)
    above = [row for row in rows[:first] if any(row.cells) and not _is_rule(row.cells)]
    if above and not above[-1].is_comment and not _SURELY_NOTE.match(above[-1].cells[0]):
        raise InputError(
            f"line {above[-1].line} is not a heading for the {width} columns below it. Give each column one name."
        )
    return Layout(
        _unique([""] * width, []), is_numeric, first, [None] * width, False, [" ".join(row.cells) for row in above]
    )


def _name_flag_columns(names: list[str], data: list[Row]) -> None:
    """Call a column of limit signs ``l_NAME`` if it has no heading of its own apart from the next column's."""
    for index in range(len(names) - 1):
        name, following = names[index : index + 2]
        if not name or not following or name == following:
            cells = {row.cells[index] for row in data if len(row.cells) > index + 1}
            if cells <= set(SIGNS) and any(map(SIGNS.get, cells)) and (name or following):
                names[index : index + 2] = f"l_{name or following}", name or following


def _read_subheadings(layout: Layout, rows: list[Row], is_certain: bool, is_vizier: bool) -> list[str]:
    """Take the rows between the names and the first numbers: units, rules, and the rest of the names.

    Unless the format marks where data begin, a row of words is data if no units or rule follow it.
    """
    is_numeric, width = layout.is_numeric, len(layout.names)

    def is_filler(cells: list[str]) -> bool:
        is_dashes = set(cells) <= {"", "-", "--"} and (is_vizier or not all(is_numeric))
        is_numbering = _numbers_columns(cells) or (is_certain and cells == [str(index + 1) for index in range(width)])
        return is_dashes or is_numbering or _is_rule(cells) or not any(cells)

    def is_formal(cells: list[str]) -> bool:
        is_rule = _is_rule(cells) and (is_vizier or not all(cell in BLANKS for cell in cells))
        return is_rule or _numbers_columns(cells) or _holds_units(cells, is_numeric)

    units = [""] * width
    for index, row in enumerate(rows):
        cells = (row.cells + [""] * width)[:width]
        if not is_certain and (any(units) or index > MAX_HEADING_ROWS) and not (is_filler(row.cells) or row.is_comment):
            break
        if is_filler(row.cells):
            pass
        elif (is_vizier and not row.is_comment) or _holds_units(row.cells, is_numeric):
            is_on_text = any(
                is_bracketed(cell) and is_measure(cell)
                for cell, numeric in zip(cells, is_numeric, strict=True)
                if not numeric
            )
            is_placed = _fits(row.cells, is_numeric) or (row.is_delimited and (is_numeric[0] or not cells[0]))
            is_short = not is_placed or (
                is_on_text and not is_certain and not is_vizier and not is_numeric[0] and bool(cells[0])
            )
            if is_short or any(row.cells[width:]):
                layout.warnings.append(
                    f"The units on line {row.line} ({' '.join(_filled(row.cells))}) do not line up with the {width} "
                    "columns, so they were not applied. Give a column its unit with unit=."
                )
            else:
                units = [old or new for old, new in zip(units, cells, strict=True)]
                if not is_vizier and not is_numeric[0] and cells[0] and not is_bracketed(cells[0]):
                    layout.names[0], units[0] = layout.names[0] or cells[0], ""
        elif not row.is_comment:
            if not is_certain and (
                len(row.cells) < min(width, 2)
                or not any(is_formal(below.cells) for below in rows[index + 1 : MAX_HEADING_ROWS])
            ):
                break
            layout.names[:] = [" ".join(_filled([name, cell])) for name, cell in zip(layout.names, cells, strict=True)]
        layout.heading_keys.add(_key(row.cells))
        layout.start += 1
    return units


def find_layout(rows: list[Row], *, heading_rows: int | None = None, is_vizier: bool = False) -> Layout:
    """Lay out the first rows of a table. ``heading_rows`` is for formats that mark where their data begin."""
    is_numeric = _shape(rows[heading_rows or 0 :])
    width = len(is_numeric)
    heading, first = (0, heading_rows) if heading_rows else _heading_index(rows, is_numeric)
    if is_vizier:
        rule = next(
            (
                index
                for index, row in enumerate(rows)
                if not row.is_comment and all(set(cell) == {"-"} for cell in row.cells)
            ),
            None,
        )
        is_vizier = rule is not None and sum(not row.is_comment and any(row.cells) for row in rows[:rule]) <= 2 <= rule
        heading, first = (rule - 2, rule + 1) if rule and is_vizier else (heading, first)
    if heading is None:
        return _without_heading(rows, first, is_numeric)
    for row in rows[:heading]:
        _require_no_data(row, is_numeric)
    cells = rows[heading].cells
    names = [" ".join(_filled(cells))] if width == 1 else (cells + [""] * width)[:width]
    names[0] = names[0].lstrip("# ") or names[0]
    layout = Layout(names, is_numeric, heading + 1, [], True, heading_keys={_key(names)})
    layout.comments = [" ".join(_filled(row.cells)) for row in rows[:heading] if any(row.cells)]
    first_names = list(names)
    units = _read_subheadings(layout, rows[heading + 1 : first], heading_rows is not None, is_vizier)
    _name_flag_columns(names, rows[first:])
    layout.units = [
        heading_unit(name, cell, brackets_mean_log=is_vizier)
        if cell or is_vizier
        else unit_in_name(name) or unit_in_name(top)
        for name, top, cell in zip(names, first_names, units, strict=True)
    ]
    layout.names = _unique(names, layout.warnings)
    return layout
