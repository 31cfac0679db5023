"""Tabulate and draw the median and the quantiles of a column in bins of another."""

import argparse

import truncsurv as ts

from .bins import even_edges
from .outputs import add_output_arguments, summary, write_outputs
from .samples import add_file_arguments, add_sample_arguments, read_sample, read_table, uses_options

BINS = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("y", metavar="Y", help="the values and limits")
    parser.add_argument("x", metavar="X", help="the column to bin")
    bins = parser.add_mutually_exclusive_group()
    bins.add_argument(
        "--bins", type=float, nargs=3, metavar=("LOW", "HIGH", "STEP"), help=f"of X (by default {BINS} over its range)"
    )
    bins.add_argument("--edges", type=float, nargs="+", metavar="EDGE", help="or uneven bins")
    parser.add_argument(
        "--quantiles", type=float, nargs="+", default=[0.16, 0.84], metavar="Q", help="default 0.16 0.84"
    )
    add_sample_arguments(parser, title="limits and units of Y")
    add_sample_arguments(parser, "x-", "units of X")
    add_output_arguments(parser)


def run(options: argparse.Namespace) -> str:
    table = read_table(options)
    y = read_sample(options, table, options.y)
    x = read_sample(options, table, options.x, "x_") if uses_options(options, "x_") else options.x
    bins = options.edges or (BINS if options.bins is None else even_edges(*options.bins))
    result = ts.trend(y, x, bins, options.quantiles)
    write_outputs(options, lambda: result.to_table(options.level), lambda ax: result.plot(ax, level=options.level))
    return summary(result, options, lambda: result.to_table(options.level))
