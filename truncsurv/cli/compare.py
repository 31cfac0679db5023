"""Test whether groups with limits share one distribution."""

import argparse
from pathlib import Path
from typing import Any

import truncsurv as ts

from ..errors import InputError
from .outputs import add_output_arguments, write_outputs
from .resampling import add_random_arguments, random_keywords
from .samples import add_file_arguments, add_sample_arguments, complete_rows, read_sample, read_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("column", metavar="COLUMN", help="the values and limits")
    parser.add_argument("--by", metavar="COL", help="the column that labels the groups")
    parser.add_argument(
        "--against", type=Path, nargs="+", default=[], metavar="FILE", help="or files with the other groups"
    )
    parser.add_argument(
        "--test",
        default="all",
        help="logrank, gehan, gehan-hypergeometric, peto-peto, peto-prentice, tarone-ware, turnbull, or all (default)",
    )
    parser.add_argument("--strata", metavar="COL", help="compare only within each value of this column")
    parser.add_argument("--control", metavar="COL", help="compare at fixed values of this continuous column")
    parser.add_argument(
        "--permutations",
        type=lambda text: text if text == "exact" else int(text),
        metavar="N",
        help="a number, or exact; 0 for the large-sample p-value even in small groups",
    )
    add_sample_arguments(parser)
    add_random_arguments(parser)
    add_output_arguments(parser)


def run(options: argparse.Namespace) -> str:
    if (options.by is None) == (not options.against):
        raise InputError("Give either --by COL, or --against FILE.")
    if options.prints_intervals and options.plot is None:
        raise InputError("A test has no interval: here --level sets only the bands of --plot.")
    paths = [options.file, *options.against]
    samples = [
        read_sample(
            options,
            complete_rows(options, read_table(options, path), options.by, options.strata, options.control),
            options.column,
        )
        for path in paths
    ]
    groups: Any = samples[0]
    if options.against:
        names = [path.name for path in paths]
        if len(set(names)) < len(names):
            names = [f"{index}: {path}" for index, path in enumerate(paths, start=1)]
        groups = dict(zip(names, samples, strict=True))
    with random_keywords(options) as keywords:
        result = ts.compare(
            groups,
            by=options.by,
            test=options.test,
            strata=options.strata,
            control=options.control,
            permutations=options.permutations,
            **keywords,
        )
    write_outputs(options, result.to_table, lambda ax: result.plot(ax, level=options.level))
    return str(result)
