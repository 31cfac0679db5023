"""Tabulate each group's numbers, detection fraction, mean and median."""

import argparse

import truncsurv as ts

from .groups import add_group_arguments, read_groups
from .outputs import add_output_arguments, summary, write_outputs
from .samples import add_file_arguments, add_sample_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    add_group_arguments(parser)
    add_sample_arguments(parser)
    add_output_arguments(parser)


def run(options: argparse.Namespace) -> str:
    result = ts.summarize(read_groups(options), by=options.by)
    write_outputs(options, lambda: result.to_table(options.level), lambda ax: result.plot(ax, level=options.level))
    return summary(result, options, lambda: result.to_table(options.level))
