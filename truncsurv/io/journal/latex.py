"""LaTeX ``tabular`` and ``longtable``, and AASTeX ``deluxetable``."""

import re

from astropy.table import Table

from ...errors import InputError, warn
from ..cells import is_number
from ..markup import from_latex
from .assembly import assemble, text_columns
from .layout import MAX_HEADING_ROWS, Row, find_layout

BEGIN = re.compile(r"\\begin\{(tabular[x*]?|longtable\*?|supertabular|(?:split)?deluxetable\*?)\}")

_BARE_ROW = re.compile(r"^[^%#\n]*&.*\\\\(?:\[[-\d.]+\w\w\]|\s|\\hline)*(?:%.*)?$", re.MULTILINE)
_REFERENCE = re.compile(r"\\(?:cite[a-z]*\*?|href|url|bibcode|ref)(?:\[[^\]]*\]){0,2}\{[^{}]*\}")
_RULES = re.compile(
    r"\\(?:hline|toprule|midrule|bottomrule|tableline|endhead|endfirsthead|endfoot|endlastfoot|colnumbers|decimalcolnumbers|decimals|startdata|enddata|tablebreak)\b"
)
_WITH_ARGUMENT = re.compile(
    r"\\(?:cline|cmidrule(?:\([a-z]*\))?|noalign|cutinhead|sidehead|caption|label|vspace\*?|rowcolor)\s*(?=\{)"
)


def is_latex(head: str) -> bool:
    """A table's environment, or only its rows, as they are kept for ``\\input``."""
    lines = [line for line in head.split("\n")[:100] if line.strip() and not line.lstrip().startswith(("%", "\\"))]
    rows = _BARE_ROW.findall("\n".join(line[:5000] for line in head.split("\n")[:100]))
    return bool(BEGIN.search(head)) or (bool(rows) and 3 * len(rows) >= len(lines))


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
    cell = cell.replace("\\twocolhead", "\\multicolumn2c")
    if match := re.match(r"\s*\\multicolumn\s*(?:\{(\d{1,3})\}|(\d))\s*([lcr])?", cell):
        text = from_latex(cell[match.end() if match[3] else _argument(cell, match.end())[1] :])
        return [text] + [text * is_heading] * (int(match[1] or match[2]) - 1)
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


def _decimal_columns(specification: str) -> tuple[dict[int, str], int]:
    """The second halves of AASTeX's ``D`` columns, which take two places in a heading; and the places in all."""
    specification = re.sub(r"\*\{(\d{1,3})\}\{(\w+)\}", lambda match: int(match[1]) * match[2], specification)
    halves, places = {}, 0
    for match in re.finditer(r"\{(?:[^{}]|\{[^{}]*\})*\}|(D(?!\{))|([A-Za-z])", specification):
        if match[1]:
            halves[places + 1] = ""
        places += 2 * bool(match[1]) + bool(match[2])
    return halves, places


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
        parts = re.split(r"(?<!\\)&", _REFERENCE.sub(lambda match: re.sub(r"\\?&", r"\\&", match[0]), row))
        cells = [text for part in parts for text in _cells(part, is_heading)]
        if len(parts) == 1 and "\\multicolumn" in row:
            cells = [f"Note: {cells[0]}"] * (not is_heading)  # a title or a subheading across the table
        if any(cells):
            rows.append(Row(line + row[: len(row) - len(row.lstrip())].count("\n"), cells))
        line += row.count("\n")
    return rows


def _is_data(row: Row) -> bool:
    """A heading may hold years and wavelengths, but no decimals, limits, or numbers in all its cells."""
    numbers = [cell for cell in row.cells if is_number(cell)]
    is_numbering = row.cells == [str(place) for place in range(1, len(row.cells) + 1)]
    return any(re.search("[.<>]", cell) for cell in numbers) or (len(numbers) == len(row.cells) and not is_numbering)


def read_latex(text: str) -> Table:
    text = re.sub(r"(?<!\\)%.*", "", text)
    # A one-column tabular inside a cell only breaks its text over lines.
    nested = r"\\begin\{tabular\}(?:\[\w\])?\{(?:@\{\})?[lcr](?:@\{\})?\}(.{0,200}?)\\end\{tabular\}"
    if len(BEGIN.findall(text)) > 1:
        text = re.sub(nested, lambda match: match[1].replace("\\\\", " "), text)
    tables = list(BEGIN.finditer(text))
    if not tables:
        text = f"\\begin{{tabular}}{{}}{text}\\end{{tabular}}"
        tables = list(BEGIN.finditer(text))
    if len(tables) > 1:
        warn(f"The file holds {len(tables)} tables, and only the first was read.")
    kind, start = tables[0][1], tables[0].end()
    end = text.find("\\enddata" if "deluxe" in kind else f"\\end{{{kind}}}", start)
    if end < 0:
        raise InputError(f"its {kind} never ends. The file looks cut off.")
    for _ in range(1 + (kind in ("tabular*", "tabularx"))):
        specification, start = _argument(text, start)

    joints = _joints(specification)
    halves, places = _decimal_columns(specification)

    def rows_of(first: int, last: int, is_heading: bool = False) -> list[Row]:
        rows = _rows(text[first:last], text.count("\n", 0, first) + 1, is_heading)
        rows = [_joined(row, halves, is_heading) if len(row.cells) == places else row for row in rows]
        return [_joined(row, joints, is_heading) for row in rows]

    heading: list[Row] = []
    if "deluxe" in kind:
        if (position := text.find("\\tablehead", start, end)) >= 0:
            heading = rows_of(text.index("{", position) + 1, _argument(text, position)[1] - 1, is_heading=True)
        start = text.index("\\startdata", start) + len("\\startdata")
    else:
        rules = (rule.end() for rule in _RULES.finditer(text, start, end))
        rule = next((position for position in rules if rows_of(start, position, is_heading=True)), end)
        above = rows_of(start, rule, is_heading=True)
        if 0 < len(above) <= MAX_HEADING_ROWS and rows_of(rule, end) and not any(map(_is_data, above)):
            heading, start = above, rule
    rows = heading + rows_of(start, end)
    width = max(len(row.cells) for row in rows) if rows else 0
    # LaTeX lets a row stop early, and leaves the rest of its cells empty.
    rows = [
        row._replace(cells=row.cells + [""] * (width - len(row.cells))) if len(row.cells) > 1 else row for row in rows
    ]
    layout = find_layout(rows, heading_rows=len(heading) or None)
    return assemble(layout, text_columns(layout.data(rows[layout.start :])))
