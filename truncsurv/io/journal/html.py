"""HTML tables, whose headings are laid out as a journal's are."""

from itertools import takewhile
from typing import Any

from astropy.table import Table
from bs4 import BeautifulSoup

from ...errors import InputError, warn
from .assembly import assemble, text_columns
from .layout import MAX_COLUMNS, Row, find_layout


def _span(cell: Any, name: str) -> int:
    span = str(cell.get(name, ""))
    return min(max(int(span), 1), MAX_COLUMNS) if span.isdecimal() else 1


def _is_heading(row: Any) -> bool:
    return row.parent.name == "thead" or not row.find("td")


def _rows(elements: list[Any], heading_rows: int) -> list[Row]:
    """A cell fills each place that it spans, except the further columns of a row of data."""
    rows, from_above = [], dict[tuple[int, int], str]()
    for index, element in enumerate(elements):
        cells: dict[int, str] = {}
        place = 0
        for cell in element.find_all(("td", "th"), recursive=False):
            while (index, place) in from_above:
                place += 1
            text = " ".join(cell.get_text().split())
            for across in range(_span(cell, "colspan")):
                cells[place] = text if index < heading_rows or not across else ""
                for down in range(1, min(_span(cell, "rowspan"), len(elements) - index)):
                    from_above[index + down, place] = "" if index < heading_rows else cells[place]
                place += 1
        while (index, place) in from_above:
            place += 1
        filled = [cells.get(each, from_above.get((index, each), "")) for each in range(place)]
        rows.append(Row(element.sourceline, filled or [""], is_delimited=True))
    return rows


def read_html(text: str) -> Table:
    page = BeautifulSoup(text, "html.parser")
    # Run together, a footnote's number or an exponent would become more digits.
    for script in page.find_all(("sup", "sub", "br")):
        script.insert_before({"sup": "^", "sub": "_", "br": " "}[script.name])
    tables = [table for table in page.find_all("table") if not table.find("table") and len(table.find_all("tr")) > 1]
    if not tables:
        raise InputError("it is a web page with no table in it. Download the table itself.")
    if len(tables) > 1:
        warn(f"The file holds {len(tables)} tables, and only the first was read.")
    if tables[0].select_one("tr tr, td td, th th"):
        raise InputError("its HTML leaves out closing tags. Open it in a browser, and save the page again.")
    elements = tables[0].find_all("tr")
    heading_rows = len(list(takewhile(_is_heading, elements)))
    rows = _rows(elements, heading_rows)
    layout = find_layout(rows, heading_rows=heading_rows or None)
    return assemble(layout, text_columns(layout.data(rows[layout.start :])))
