"""The options that say how to read a file and a column of it, which mirror the keywords of a Sample."""

import argparse
from pathlib import Path
from typing import Any

import truncsurv as ts

from ..errors import InputError

COLUMN_KEYWORDS = {
    "detected": "yes-or-no column, or COL=CODE: no means fainter than the listed value",
    "upper_limit": "yes-or-no column, or COL=CODE: yes means below the listed value",
    "lower_limit": "yes-or-no column, or COL=CODE: yes means above the listed value",
    "limit_flag": "column of < and > (by default l_COLUMN, if there is one), or none",
    "limit_value": "column or number that holds the limits",
    "faint_limit": "column or number: objects fainter than this would be absent",
    "bright_limit": "column or number: objects brighter than this would be absent",
    "error": "column or number: one-sigma errors; or BELOW,ABOVE",
}


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a catalogue, in any format that truncsurv reads")
    group = parser.add_argument_group("reading")
    group.add_argument("--format", help="the file's format, if it is not recognised")
    group.add_argument("--allow-partial", action="store_true", help="take a VOTable that its archive cut short")
    group.add_argument("--missing", choices=("raise", "drop"), default="raise", help="what to do with blank values")
    group.add_argument("--missing-values", type=float, nargs="*", metavar="X", help="numbers that mean no value")
    group.add_argument(
        "--where",
        nargs=3,
        action="append",
        default=[],
        metavar=("COLUMN", "OP", "VALUE"),
        help="use only the rows that pass; OP is eq, ne, lt, le, gt or ge, or its sign. May be repeated",
    )


def add_sample_arguments(parser: argparse.ArgumentParser, prefix: str = "", title: str = "limits and units") -> None:
    """Options for one column. Those with a ``prefix`` describe a second one, and leave the rows' weights alone."""
    group = parser.add_argument_group(title)
    group.add_argument(f"--{prefix}unit", metavar="UNIT", help="the unit, if the file gives none")
    for keyword, meaning in COLUMN_KEYWORDS.items():
        group.add_argument(f"--{prefix}{keyword.replace('_', '-')}", metavar="COL", help=meaning)
    group.add_argument(f"--{prefix}truncation", nargs=2, metavar=("LOW", "HIGH"), help="columns, numbers or none")
    group.add_argument(f"--{prefix}snr", type=float, metavar="N", help="values below N errors become upper limits")
    group.add_argument(f"--{prefix}to", metavar="UNIT", help="convert to this unit")
    group.add_argument(f"--{prefix}log10", action="store_true", help="take the logarithm")
    if not prefix:
        ratio = group.add_mutually_exclusive_group()
        ratio.add_argument("--over", metavar="COL", help="divide by this column, for a ratio")
        ratio.add_argument("--minus", metavar="COL", help="subtract this column, for a ratio of logarithms")
        group.add_argument("--weights", metavar="COL", help="sampling weights")
        group.add_argument("--counts", metavar="COL", help="how many objects each row stands for")


def read_table(options: argparse.Namespace, path: Path | None = None) -> Any:
    """The file, with each column that an option names spelt in the option's letter case, if that leaves no doubt."""
    from ..sample.data import Data
    from .where import chosen_rows

    table = ts.read(path or options.file, options.format, allow_partial=options.allow_partial)
    values = [each for value in vars(options).values() for each in (value if isinstance(value, list) else [value])]
    for name in {value for value in values if isinstance(value, str)} - {*table.colnames, options.command}:
        matches = [column for column in table.colnames if column.lower() == name.lower() and column not in values]
        if len(matches) == 1:
            for prefix in ("", "l_", "f_"):
                if prefix + matches[0] in table.colnames and prefix + name not in table.colnames:
                    table.rename_column(prefix + matches[0], prefix + name)
    return chosen_rows(options, Data(table))


def _equals(column: Any, code: str) -> Any:
    import numpy as np

    if column.dtype.kind in "Ub":
        return np.strings.strip(np.ma.filled(column.astype(str), "")) == code
    try:
        return column == float(code)
    except ValueError:
        raise InputError(f"{column.name!r} holds numbers, so it never equals {code!r}.") from None


def column_or_value(text: str | None, table: Any) -> Any:
    """A column's name as it is; ``none`` as None; ``COL=CODE`` as yes or no; else a number or Quantity if it is one."""
    from ..io.units import quantity_from_text

    if text is None or text in table:
        return text
    if text.lower() == "none":
        return None
    name, _, code = text.rpartition("=")
    if name in table:
        return _equals(table[name], code)
    return float(text) if text.lower().lstrip("+-") == "inf" else quantity_from_text(text)


def complete_rows(options: argparse.Namespace, table: Any, *names: str | None) -> Any:
    """With ``--missing drop``, the rows in which none of the named columns is missing."""
    import numpy as np

    from ..errors import refuse_rows, warn
    from ..sample.columns import unmask

    blank = np.zeros(table.size, dtype=bool)
    for name in filter(None, names):
        cells, mask, _ = unmask(table[name]) if not isinstance(table[name], ts.Sample) else (blank, None, None)
        is_missing = np.zeros(table.size, dtype=bool) if mask is None else mask
        if cells.dtype.kind in "fiu":
            is_missing = is_missing | np.isnan(cells) | np.isin(cells, options.missing_values or ())
        if options.missing != "drop":
            fix = 'Fill them in. To leave them out, pass missing="drop".'
            refuse_rows(is_missing, name, "are blank", fix, None, table.origin)
        blank |= is_missing
    if not blank.any():
        return table
    warn(f"{blank.sum()} rows with no value of {' or '.join(filter(None, names))} were left out.")
    return table.take(np.flatnonzero(~blank), table.size)


def uses_options(options: argparse.Namespace, prefix: str = "") -> bool:
    """Whether any option describes the column that has this prefix."""
    names = (*COLUMN_KEYWORDS, "unit", "truncation", "snr", "to", "log10", "weights", "counts", "over", "minus")
    return any(getattr(options, prefix + name, None) not in (None, False) for name in names)


def _keyword(name: str, text: str, table: Any) -> Any:
    if name == "error" and "," in text and text not in table:
        return tuple(column_or_value(each, table) for each in text.split(",", 1))
    return "" if name == "limit_flag" and text.lower() in ("", "none") else column_or_value(text, table)


def read_sample(options: argparse.Namespace, table: Any, column: str, prefix: str = "") -> ts.Sample:
    given = {name.removeprefix(prefix): value for name, value in vars(options).items() if name.startswith(prefix)}
    keywords = {name: _keyword(name, given[name], table) for name in COLUMN_KEYWORDS if given[name] is not None}
    keywords |= {name: given.get(name) for name in ("unit", "weights", "counts")}
    keywords |= {"data": table, "missing": options.missing, "missing_values": options.missing_values}
    if given["truncation"] is not None:
        keywords["truncation"] = tuple(column_or_value(end, table) for end in given["truncation"])
    if given["snr"] is None:
        sample = ts.Sample(column, **keywords)
    elif "error" not in keywords or any(name in keywords for name in list(COLUMN_KEYWORDS)[:5]):
        raise InputError("--snr needs --error, and takes the place of the other options about limits.")
    else:
        sample = ts.Sample.from_snr(column, threshold=given["snr"], **keywords)
    other = given.get("over") or given.get("minus")
    if other is not None:
        below = ts.Sample(other, data=table, missing=options.missing, missing_values=options.missing_values)
        sample = sample / below if given["over"] else sample - below
    sample = sample if given["to"] is None else sample.to(given["to"])
    return sample.log10() if given["log10"] else sample
