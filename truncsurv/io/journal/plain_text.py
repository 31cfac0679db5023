"""Tables in text with no formal header: CSV, TSV, VizieR exports, aligned columns and journals' tables."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from astropy.io import ascii
from astropy.table import Table

from ...errors import InputError, warn
from ..cells import PLUS_MINUS, SIGNS, has_uneven_lines, is_number
from ..finishing import MOST_LABELS
from .assembly import assemble, text_columns
from .layout import Layout, Row, find_layout, is_prose

type Splitter = Callable[[list[str]], Iterator[Row]]

DELIMITERS = "\t;|,"
HEAD_LINES = 300
MAX_LINE_LENGTH = 1_000_000

_COMMENT = re.compile(r"\s*(#(?!N/A|DIV/0|VALUE!|REF!|NUM!|NAME\?)|%(?![,;\t])|//)")
_NUMBER = re.compile(r"(?<![\w.])\d*[.,]?\d+(?:[eE][-+]?\d+)?(?![\w.])")
_SIGN = "|".join(re.escape(sign) for sign, direction in SIGNS.items() if direction)
_WORD = re.compile(
    rf'"([^"]*)"|((?:(?:{_SIGN})\s+(?=[-−+.\d]))?\S+(?:\s+(?:{"|".join(map(re.escape, PLUS_MINUS))})\s*[\d.]\S*)?)'
)


def _typical(lines: list[str]) -> list[str]:
    """Lines that are surely data: of those with numbers, the ones with the commonest shape."""
    live = [line for line in lines if not _COMMENT.match(line) and _NUMBER.search(line)]
    live = [line for line in live if not is_prose([line])] or live
    counts = [(sum(map(line.count, DELIMITERS)), len(_NUMBER.findall(line))) for line in live]
    tally = Counter(counts)
    commonest = max(tally, key=lambda count: (tally[count], count), default=None)
    return [line for line, count in zip(live, counts, strict=True) if count == commonest]


def _delimiter(lines: list[str]) -> str | None:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    sample = re.sub(r'"[^"\n]*"|["\']', "x", "\n".join(line[:5000] for line in _typical(lines)[-9:]))
    try:
        return sniffer.sniff(sample, DELIMITERS).delimiter
    except csv.Error:
        # Rows of unequal length hide the separator, but a heading with no spaces still shows it.
        heading = next((line.strip() for line in lines if line.strip() and not _COMMENT.match(line)), "")
        match = re.fullmatch(r"[A-Za-z_]\w*([,;|])[^\s]+", heading)
        return None if match is None else match[1]


def _delimited(delimiter: str) -> Splitter:
    def split(lines: list[str]) -> Iterator[Row]:
        comments = [bool(_COMMENT.match(line)) for line in lines]
        plain = (
            line.replace('"', "") if comment else line + "\n" for line, comment in zip(lines, comments, strict=True)
        )
        reader, start = csv.reader(plain, delimiter=delimiter, skipinitialspace=True), 0
        for cells in reader:
            if reader.line_num > start + 1 and (
                reader.line_num == len(lines) or sum(cell.count(delimiter) for cell in cells) >= len(cells)
            ):
                raise InputError(f"line {start + 1} opens a quotation that swallows the rows below it. Close it.")
            yield Row(start + 1, [cell.strip() for cell in cells] or [""], comments[start], delimiter != "\t")
            start = reader.line_num

    return split


def _by_line(split_line: Callable[[str], list[str]]) -> Splitter:
    def split(lines: list[str]) -> Iterator[Row]:
        for number, line in enumerate(lines, start=1):
            comment = _COMMENT.match(line)
            yield Row(
                number,
                split_line(" " * comment.end() + line[comment.end() :] if comment else line) or [""],
                bool(comment),
            )

    return split


def _words(line: str) -> list[str]:
    return [quoted or word for quoted, word in _WORD.findall(line)]


def _wide_gaps(line: str) -> list[str]:
    return re.split(r"\s{2,}", line.strip())


def _aligned(lines: list[str], stretch: str = "x+") -> Callable[[str], list[str]]:
    """Cut at the character positions that are blank in the heading and in every row; ``stretch`` matches the rest."""
    lines = [line.expandtabs() for line in lines]
    rows = [
        index
        for index, line in enumerate(lines)
        if _NUMBER.search(line) and not (_COMMENT.match(line) or is_prose([line]))
    ]
    first = next((index for index in rows if lines[index] in set(_typical(lines))), 0)
    above = [
        index
        for index in range(first)
        if re.search("[A-Za-z]", lines[index]) and not re.match(r"[-#\s.]*[(\[]", lines[index])
    ]
    top = next((index for index in reversed(above) if index not in rows), first)
    block = [(lines or [""])[top].replace("#", " "), *(lines[index] for index in rows if index > top)]
    used = "".join(
        " " if set(characters) == {" "} else "x"
        for characters in zip(*(line.ljust(max(map(len, block))) for line in block), strict=True)
    )
    # A stretch with nothing above it in the heading is the rest of a name, or an error, and not a column.
    cuts = [match.start() for match in re.finditer(stretch, used) if block[0][match.start() : match.end()].strip()][1:]

    def split(line: str) -> list[str]:
        line = line.expandtabs()
        if any(line[cut - 1 : cut].strip() for cut in cuts):
            return _words(line)
        return [line[start:stop].strip() for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]

    return split


def _as_text(body: str, delimiter: str | None, wanted: list[int] | None = None) -> list[Any]:
    cells = np.loadtxt(io.StringIO(body), object, None, delimiter, usecols=wanted, ndmin=2, quotechar='"')
    return [np.strings.strip(column.astype(str)) for column in cells.T]


def _may_be_labels(column: Any) -> bool:
    """A few distinct decimals, among which 1.1 and 1.10 would be different groups."""
    if column.dtype.kind != "f" or np.unique(column[:HEAD_LINES]).size > HEAD_LINES // 10:
        return False
    return np.unique(column).size <= MOST_LABELS


def _split_in_c(body: str, delimiter: str | None, width: int) -> list[Any]:
    if not body.isascii():  # which is all that astropy's C reader takes
        return _as_text(body, delimiter)
    heading = (delimiter or " ").join(f"c{index}" for index in range(width))
    format = "fast_tab" if delimiter == "\t" else "fast_basic"
    table = ascii.read(f"{heading}\n{body}", format=format, guess=False, delimiter=delimiter or " ", comment=None)
    columns = [np.ma.array(np.asarray(column), mask=getattr(column, "mask", False)) for column in table.itercols()]
    labels = [index for index, column in enumerate(columns) if _may_be_labels(column.data)]
    for index, text in zip(labels, _as_text(body, delimiter, labels) if labels else (), strict=True):
        columns[index] = text
    return columns


def _fast_columns(body: str, delimiter: str | None, layout: Layout) -> list[Any] | None:
    """The columns of a long table; None if its rows need more care than a compiled reader takes."""
    if any(mark in body and f"\n{mark}" in body for mark in "#%/") or has_uneven_lines(body):
        return None
    try:
        columns = _split_in_c(body, delimiter, len(layout.names))
    except ValueError:
        return None
    # A stray quotation mark may have swallowed rows.
    if len(columns) != len(layout.names) or ('"' in body and len(columns[0]) < body.count("\n") - 1):
        return None
    last = ["" if np.ma.is_masked(column[-1]) else str(column[-1]) for column in columns]
    return None if is_prose(last) else columns


def _is_vizier(head: list[str]) -> bool:
    return any(re.match(r"#\s*(VizieR|RESOURCE=|Column\t)", line) for line in head)


def _first_vizier_table(text: str) -> str:
    starts = [match.start() for match in re.finditer(r"\n#Table\t", text)]
    if len(starts) < 2:
        return text
    warn(f"The file holds {len(starts)} tables, and only the first was read.")
    return text[: starts[1] + 1]


def _has_spaced_names(head: list[str]) -> bool:
    """Whether wide gaps part the columns, and the heading's single spaces fall in other columns than the rows' do."""
    if not (typical := _typical(head)):
        return False
    rows = [[_words(field) for field in _wide_gaps(line)] for line in typical]
    if len({len(row) for row in rows}) > 1 or any(words[1:] and is_number(words[0]) for row in rows for words in row):
        return False
    counts = [list(map(len, row)) for row in rows]
    above = (
        [len(field.split()) for field in _wide_gaps(line.lstrip("# "))]
        for line in head[: head.index(typical[0])]
        if not _NUMBER.search(line)
    )
    heading = next((each for each in above if len(each) == len(counts[0]) > 1), None)
    return heading is not None and any(row != heading and sum(row) == sum(heading) for row in counts)


def _hides_a_blank(cells: list[str], words: list[str]) -> bool:
    """Whether a name with a space in it makes up the count of words for an empty cell."""
    has_name = any(" " in cell and not all(map(is_number, cell.split())) for cell in cells)
    return len(cells) == len(words) and "" in cells and has_name


def _has_commented_header(head: list[str]) -> bool:
    """As ``np.savetxt`` and astropy write: a comment, and below it rows of just as many words."""
    comments = [line for line in head if _COMMENT.match(line)]
    widths = {len(_words(line)) for line in head if line.strip() and not _COMMENT.match(line)}
    return len(widths) == 1 and any(len(_words(_COMMENT.sub("", line, 1))) in widths for line in comments)


def _whitespace_splitters(text: str, head: list[str]) -> list[Callable[[], Splitter]]:
    """Ways to split on spaces, the likeliest first. Columns that line up are believed over a count of words."""
    if _has_commented_header(head):
        # Only rows below those seen so far could call for cutting by position.
        is_long = len(head) >= HEAD_LINES
        return [lambda: _by_line(_words), lambda: _by_line(_aligned(text.split("\n")))][: 1 + is_long]
    aligned = _aligned(head)
    rows = [(aligned(line), _words(line)) for line in head if _NUMBER.search(line) and not _COMMENT.match(line)]
    is_shifted = any(_hides_a_blank(cells, words) for cells, words in rows)
    # Narrow columns under a long heading only seem to line up, and leave one of them always empty.
    is_shifted = is_shifted and all(map(any, zip(*(cells for cells, _ in rows), strict=False)))
    ways = [
        lambda: _by_line(_words),
        lambda: _by_line(str.split),
        lambda: _by_line(_aligned(text.split("\n"))),
        lambda: _by_line(_wide_gaps),
    ]
    if _has_spaced_names(head):
        return [lambda: _by_line(_aligned(text.split("\n"), "x+(?: x+)*")), *ways[2:]]
    return [ways[2], *ways] if is_shifted else ways


def _read_with(
    split: Splitter, delimiter: str | None, text: str, head: list[str], rest: str
) -> tuple[Layout, list[Any]]:
    rows = list(split(head))
    if rest and not any(is_number(cell) for row in rows[-10:] for cell in row.cells):
        rows, rest = list(split(text.split("\n"))), ""
    layout = find_layout(rows, is_vizier=_is_vizier(head))
    if rest:
        comments = list(layout.comments)
        is_regular = len(layout.data(rows[layout.start :])) == len(rows) - layout.start
        has_commas = any(
            "," in cell
            for row in rows[layout.start :]
            for cell, numeric in zip(row.cells, layout.is_numeric, strict=False)
            if numeric
        )
        layout.comments = comments
        offset = sum(len(line) + 1 for line in head[: rows[layout.start].line - 1])
        if is_regular and not has_commas and (columns := _fast_columns(text[offset:], delimiter, layout)):
            return layout, columns
        rows = list(split(text.split("\n")))
    while rows and not any(rows[-1].cells):
        rows.pop()
    return layout, text_columns(layout.data(rows[layout.start :], ends_cleanly=text.endswith("\n")))


def _head(text: str) -> tuple[list[str], str]:
    """The comments and the first lines of a text, and a little of what follows them."""
    lines: list[str] = []
    start, wanted = 0, HEAD_LINES
    while wanted and start < len(text):
        end = text.find("\n", start, start + MAX_LINE_LENGTH)
        if end < 0 and len(text) - start > MAX_LINE_LENGTH:
            raise InputError(
                f"line {len(lines) + 1} is over {MAX_LINE_LENGTH:,} characters long, so this is not a table."
            )
        lines.append(text[start : len(text) if end < 0 else end])
        start += len(lines[-1]) + 1
        wanted -= not _COMMENT.match(lines[-1])
    return lines, text[start : start + 1000]


def read_plain_text(text: str, delimiter: str | None = None) -> Table:
    head, rest = _head(text)
    if _is_vizier(head):
        text = _first_vizier_table(text)
        head, rest = _head(text)
    delimiter = delimiter or _delimiter(head if _typical(head) else text.split("\n"))
    splitters: list[tuple[Callable[[], Splitter], str | None]]
    if delimiter in (None, " "):
        splitters = [(way, None) for way in _whitespace_splitters(text, head)]
    else:
        splitters = [(lambda: _delimited(str(delimiter)), delimiter)]
        splitters += [(lambda: _by_line(_words), None)] * (delimiter in "\t,")
    errors: list[Exception] = []
    for splitter, separator in splitters:
        try:
            layout, columns = _read_with(splitter(), separator, text, head, rest)
        except (InputError, csv.Error) as error:
            errors.append(error)
            continue
        is_decimal_commas = delimiter == "," and "," not in layout.names[0]
        # Another way to split the lines is believed only if it finds a name for every column.
        if not errors or (layout.has_heading and (len(layout.names) > 1 or is_decimal_commas)):
            return assemble(
                layout, columns, decimal_mark="." if _is_vizier(head) else "," if separator == ";" else None
            )
    raise errors[0] if isinstance(errors[0], InputError) else InputError(str(errors[0]))
