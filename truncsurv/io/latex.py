"""LaTeX ``tabular`` and ``longtable``, and AASTeX ``deluxetable``."""

import re

from astropy.table import Table

from ..errors import InputError, warn
from .assembly import assemble, text_columns
from .layout import Row, find_layout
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


def _cells(cell: str) -> list[str]:
    if match := re.match(r"\s*\\multicolumn\s*\{(\d{1,3})\}", cell):
        return [from_latex(cell[_argument(cell, match.end())[1] :])] + [""] * (int(match[1]) - 1)
    if match := re.match(r"\s*\\multirow\s*\{[^}]*\}\s*(\{[^}]*\}|\*)", cell):
        cell = cell[match.end() :]
    return [from_latex(cell)]


def _rows(body: str, line: int) -> list[Row]:
    while match := _WITH_ARGUMENT.search(body):
        end = _argument(body, match.end())[1]
        body = body[: match.start()] + "\n" * body.count("\n", match.start(), end) + body[end:]
    rows = []
    for row in re.split(r"\\\\(?:\[[-\d.]+\w\w\])?|\\tabularnewline|\\nl\b", _RULES.sub("", body)):
        cells = [part for cell in re.split(r"(?<!\\)&", row) for part in _cells(cell)]
        if any(cells):
            rows.append(Row(line + row[: len(row) - len(row.lstrip())].count("\n"), cells))
        line += row.count("\n")
    return rows


def read_latex(text: str) -> Table:
    text = re.sub(r"(?<!\\)%.*", "", text)
    tables = list(BEGIN.finditer(text))
    if not tables:
        raise InputError("it has no tabular, longtable or deluxetable.")
    if len(tables) > 1:
        warn(f"The file holds {len(tables)} tables, and only the first was read.")
    kind, start, heading = tables[0][1], tables[0].end(), []
    end = text.find("\\enddata" if "deluxe" in kind else f"\\end{{{kind}}}", start)
    if end < 0:
        raise InputError(f"its {kind} never ends. The file looks cut off.")
    if "deluxe" in kind:
        if (position := text.find("\\tablehead", start, end)) >= 0:
            heading = _rows(_argument(text, position)[0], text.count("\n", 0, position) + 1)
        start = text.index("\\startdata", start) + len("\\startdata")
    else:
        for _ in range(1 + (kind in ("tabular*", "tabularx"))):
            start = _argument(text, start)[1]
    rows = heading + _rows(text[start:end], text.count("\n", 0, start) + 1)
    layout = find_layout(rows, heading_rows=len(heading) or None)
    width = len(layout.names)
    # LaTeX lets a row stop early, and leaves the rest of its cells empty.
    padded = [
        row._replace(cells=row.cells + [""] * (width - len(row.cells))) if len(row.cells) > 1 else row for row in rows
    ]
    return assemble(layout, text_columns(layout.data(padded[layout.start :])))
