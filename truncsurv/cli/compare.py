"""Test whether groups with limits share one distribution."""

import argparse

import truncsurv as ts

from ..errors import InputError
from .groups import add_group_arguments, read_groups
from .outputs import add_output_arguments, write_outputs
from .resampling import add_random_arguments, random_keywords
from .samples import add_file_arguments, add_sample_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    add_group_arguments(parser)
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
    parser.add_argument("--pairwise", action="store_true", help="test each pair too, and give --output that table")
    parser.add_argument("--at-risk", action="store_true", help="show the numbers at risk under --plot")
    add_sample_arguments(parser)
    add_random_arguments(parser)
    add_output_arguments(parser)


def run(options: argparse.Namespace) -> str:
    if (options.by is None) == (not options.against):
        raise InputError("Give either --by COL, or --against FILE.")
    if options.at_risk and options.plot is None:
        raise InputError("--at-risk needs --plot.")
    if options.prints_intervals and options.plot is None:
        raise InputError("A test has no interval: here --level sets only the bands of --plot.")
    groups = read_groups(options, options.strata, options.control)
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
        results = [result, result.pairwise(keywords.get("executor"))] if options.pairwise else [result]
    write_outputs(
        options, results[-1].to_table, lambda ax: result.plot(ax, level=options.level, at_risk=options.at_risk)
    )
    return "\n\n".join(map(str, results))
