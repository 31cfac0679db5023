"""Test for a correlation between two columns with limits."""

import argparse

import truncsurv as ts

from .methods import RANDOM, add_method_argument, is_given, method_options
from .outputs import add_output_arguments, summary, write_outputs
from .resampling import add_random_arguments, random_keywords
from .samples import add_file_arguments, add_sample_arguments, read_sample, read_table

METHODS = {"kendall": ("given",), "spearman": ()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("x", metavar="X", help="the first column")
    parser.add_argument("y", metavar="Y", help="the second column")
    parser.add_argument("--given", metavar="COL", help="ask whether it survives at fixed values of this column")
    parser.add_argument("--n-resamples", type=int, default=1000, metavar="N", help="bootstrap draws for the interval")
    add_sample_arguments(parser, title="limits and units of Y")
    add_sample_arguments(parser, "x-", "limits and units of X")
    add_random_arguments(parser)
    add_output_arguments(parser)
    add_method_argument(parser, METHODS, "kendall")


def run(options: argparse.Namespace) -> str:
    method_options(options, METHODS)
    # These serve only the interval.
    options.prints_intervals |= any(is_given(options, name) for name in ("n_resamples", *RANDOM))
    table = read_table(options)
    samples = [read_sample(options, table, options.x, "x_"), read_sample(options, table, options.y)]
    function = ts.kendall_tau if options.method == "kendall" else ts.spearman_rho
    if options.given is not None:
        samples.append(
            ts.Sample(options.given, data=table, missing=options.missing, missing_values=options.missing_values)
        )
        function = ts.partial_kendall_tau  # type: ignore[assignment]
    with random_keywords(options) as keywords:
        result = function(*samples, n_resamples=options.n_resamples, **keywords)
    write_outputs(options, lambda: result.to_table(options.level), result.plot)
    return summary(result, options, lambda: result.to_table(options.level))
