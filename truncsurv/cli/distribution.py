"""Estimate the distribution of a column with limits or truncation."""

import argparse
from typing import Any

import truncsurv as ts

from ..errors import InputError, TruncsurvError
from .outputs import add_output_arguments, write_outputs
from .samples import add_file_arguments, add_sample_arguments, column_or_value, complete_rows, read_sample, read_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("column", metavar="COLUMN", help="the values and limits")
    parser.add_argument("--by", metavar="COL", help="one curve for each value of this column")
    parser.add_argument("--within", nargs=2, metavar=("LOW", "HIGH"), help="condition on this range; none is open")
    parser.add_argument("--at-risk", action="store_true", help="show the numbers at risk under --plot")
    add_sample_arguments(parser)
    add_output_arguments(parser)


def _stacked(curves: dict[Any, ts.Distribution], options: argparse.Namespace) -> Any:
    from astropy.table import vstack

    tables = [curve.to_table(options.level) for curve in curves.values()]
    if options.by is None:
        return tables[0]
    meta = {key: value for key, value in tables[0].meta.items() if key != "log_likelihood"} | {"by": options.by}
    meta["method"] = ", ".join(dict.fromkeys(curve.method for curve in curves.values()))
    meta["notes"] = [
        f"{group}: {note}" for group, table in zip(curves, tables, strict=True) for note in table.meta["notes"]
    ]
    for group, table in zip(curves, tables, strict=True):
        table.add_column(group, name="group" if options.by in table.colnames else options.by, index=0)
    stacked = vstack(tables, metadata_conflicts="silent")
    stacked.meta = meta
    return stacked


def _summary(curve: ts.Distribution, options: argparse.Namespace) -> str:
    if not options.prints_intervals:
        return str(curve)
    mean, median = (each.interval(options.level) for each in (curve.mean(), curve.median()))
    return f"{curve}\nIntervals\n  mean {mean}\n  median {median}"


def run(options: argparse.Namespace) -> str:
    if options.at_risk and options.plot is None:
        raise InputError("--at-risk needs --plot.")
    table = complete_rows(options, read_table(options), options.by)
    sample = read_sample(options, table, options.column)
    within = options.within and tuple(column_or_value(end, table) for end in options.within)
    curves = {}
    for group, part in ({None: sample} if options.by is None else sample.groups(options.by)).items():
        try:
            curves[group] = ts.npmle(part, within=within)
        except TruncsurvError as error:
            raise error if group is None else type(error)(f"Where {options.by} is {group}: {error}") from None

    def draw(ax: Any) -> None:
        for group, curve in curves.items():
            curve.plot(
                ax,
                level=options.level,
                at_risk=options.at_risk,
                label=None if group is None else f"{options.by} = {group}",
            )

    write_outputs(options, lambda: _stacked(curves, options), draw)
    return "\n\n".join(
        f"{'' if group is None else f'{options.by} = {group}: '}{_summary(curve, options)}"
        for group, curve in curves.items()
    )
