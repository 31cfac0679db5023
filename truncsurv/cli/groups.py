"""Groups, as the labels in one file or as several files."""

import argparse
from pathlib import Path
from typing import Any

from ..errors import InputError
from .samples import complete_rows, read_sample, read_table


def add_group_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("column", metavar="COLUMN", help="the values and limits")
    parser.add_argument("--by", metavar="COL", help="the column that labels the groups")
    parser.add_argument(
        "--against", type=Path, nargs="+", default=[], metavar="FILE", help="or files with the other groups"
    )
    parser.add_argument("--names", nargs="+", metavar="NAME", help="what to call FILE and each of those")


def read_groups(options: argparse.Namespace, *needed: str | None) -> Any:
    """One Sample, or a dict with one for each file. No row may lack the ``needed`` columns."""
    if options.by is not None and options.against:
        raise InputError("Give either --by COL, or --against FILE.")
    paths = [options.file, *options.against]
    if options.names is not None and not (
        options.against and len(set(options.names)) == len(options.names) == len(paths)
    ):
        raise InputError("--names needs a different name for FILE and for each file of --against.")
    tables = (complete_rows(options, read_table(options, path), options.by, *needed) for path in paths)
    samples = [read_sample(options, table, options.column) for table in tables]
    if not options.against:
        return samples[0]
    names = options.names or [path.name for path in paths]
    if len(set(names)) < len(names):
        names = [f"{index}: {path}" for index, path in enumerate(paths, start=1)]
    return dict(zip(names, samples, strict=True))
