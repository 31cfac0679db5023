"""LaTeX ``tabular`` and ``longtable``, and AASTeX ``deluxetable``."""

import re

from astropy.table import Table

from ..errors import InputError, warn
from .assembly import assemble, text_columns
from .cells import is_number
from .layout import MAX_HEADING_ROWS, Row, find_layout
from .markup import from_latex

BEGIN = re.compile(r"\\begin\{(tabular[x*]?|longtable\*?|supertabular|(?:split)?deluxetable\*?)\}")

_RULES = re.compile(
    r"\\(?:hline|toprule|midrule|bottomrule|tableline|endhead|endfirsthead|endfoot|endlastfoot|colnumbers|tablebreak)\b"
)
_WITH_ARGUMENT = re.compile(
    r"\\(?:cline|cmidrule(?:\([a-z]*\))?|noalign|cutinhead|sidehead|caption|label|vspace\*?|rowcolor)\s*(?=\{)"
)


def _argument(text: str, start: int) -> tuple[str, int]:
    """The contents of the braces that open at or after ``start``, and the position after them."""
    depth, first = 0, text.find("{", start)
    for brace in re.compile(r"(?<!\\)[{}]").finditer(text, max(first, start)):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[first + 1 : brace.start()], brace.end()
    raise InputError("a brace in it is never closed. The file looks cut off.")


def _cells(cell: str, is_heading: bool) -> list[str]:
    """A cell's text in each column that it spans: in all of them in a heading, and in the first below."""
    if match := re.match(r"\s*\\multicolumn\s*\{(\d{1,3})\}", cell):
        text = from_latex(cell[_argument(cell, match.end())[1] :])
        return [text] + [text * is_heading] * (int(match[1]) - 1)
    if match := re.match(r"\s*\\multirow\s*\{[^}]*\}\s*(\{[^}]*\}|\*)", cell):
        cell = cell[match.end() :]
    return [from_latex(cell)]


def _joints(specification: str) -> dict[int, str]:
    """The columns that continue the one before, as in ``r@{.}l``, and the text that joins them."""
    joints, column = {}, 0
    for match in re.finditer(r"@\{((?:[^{}]|\{[^{}]*\})*)\}|[<>]?\{(?:[^{}]|\{[^{}]*\})*\}|([A-Za-z])", specification):
        column += bool(match[2])
        if (text := from_latex(match[1] or "")) in (".", "±"):
            joints[column] = text
    return joints


def _joined(row: Row, joints: dict[int, str], is_heading: bool) -> Row:
    cells = list(row.cells)
    for column in sorted(joints, reverse=True):
        if 0 < column < len(cells):
            parts = filter(None, cells[column - 1 : column + 1])
            cells[column - 1 : column + 1] = [
                " ".join(dict.fromkeys(parts)) if is_heading else joints[column].join(parts)
            ]
    return row._replace(cells=cells)


def _rows(body: str, line: int, is_heading: bool = False) -> list[Row]:
    while match := _WITH_ARGUMENT.search(body):
        end = _argument(body, match.end())[1]
        body = body[: match.start()] + "\n" * body.count("\n", match.start(), end) + body[end:]
    rows = []
    for row in re.split(r"\\\\(?:\[[-\d.]+\w\w\])?|\\tabularnewline|\\nl\b", _RULES.sub("", body)):
        parts = re.split(r"(?<!\\)&", row)
        cells = [text for part in parts for text in _cells(part, is_heading)]
        if len(parts) == 1 and "\\multicolumn" in row:
            cells = [f"Note: {cells[0]}"] * (not is_heading)  # a title or a subheading across the table
        if any(cells):
            rows.append(Row(line + row[: len(row) - len(row.lstrip())].count("\n"), cells))
        line += row.count("\n")
    return rows


def read_latex(text: str) -> Table:
    text = re.sub(r"(?<!\\)%.*", "", text)
    # A one-column tabular inside a cell only breaks its text over lines.
    nested = r"\\begin\{tabular\}(?:\[\w\])?\{(?:@\{\})?[lcr](?:@\{\})?\}(.{0,200}?)\\end\{tabular\}"
    if len(BEGIN.findall(text)) > 1:
        text = re.sub(nested, lambda match: match[1].replace("\\\\", " "), text)
    tables = list(BEGIN.finditer(text))
    if not tables:
        raise InputError("it has no tabular, longtable or deluxetable.")
    if len(tables) > 1:
        warn(f"The file holds {len(tables)} tables, and only the first was read.")
    kind, start = tables[0][1], tables[0].end()
    end = text.find("\\enddata" if "deluxe" in kind else f"\\end{{{kind}}}", start)
    if end < 0:
        raise InputError(f"its {kind} never ends. The file looks cut off.")
    for _ in range(1 + (kind in ("tabular*", "tabularx"))):
        specification, start = _argument(text, start)

    def rows_of(first: int, last: int, is_heading: bool = False) -> list[Row]:
        rows = _rows(text[first:last], text.count("\n", 0, first) + 1, is_heading)
        return [_joined(row, _joints(specification), is_heading) for row in rows]

    heading: list[Row] = []
    if "deluxe" in kind:
        if (position := text.find("\\tablehead", start, end)) >= 0:
            heading = rows_of(text.index("{", position) + 1, _argument(text, position)[1] - 1, is_heading=True)
        start = text.index("\\startdata", start) + len("\\startdata")
    else:
        rules = (rule.end() for rule in _RULES.finditer(text, start, end))
        rule = next((position for position in rules if rows_of(start, position, is_heading=True)), end)
        above = rows_of(start, rule, is_heading=True)
        if (
            len(above) <= MAX_HEADING_ROWS
            and rows_of(rule, end)
            and not any("." in cell and is_number(cell) for cell in above[-1].cells)
        ):
            heading, start = above, rule
    rows = heading + rows_of(start, end)
    width = max(len(row.cells) for row in rows) if rows else 0
    # LaTeX lets a row stop early, and leaves the rest of its cells empty.
    rows = [
        row._replace(cells=row.cells + [""] * (width - len(row.cells))) if len(row.cells) > 1 else row for row in rows
    ]
    layout = find_layout(rows, heading_rows=len(heading) or None)
    return assemble(layout, text_columns(layout.data(rows[layout.start :])))
