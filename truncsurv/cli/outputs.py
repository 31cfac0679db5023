"""The files that a command writes: all of them, or none."""

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.files import TABLE_SUFFIXES, require_writable, staged

PLOT_SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".ps", ".jpg", ".jpeg")


def add_output_arguments(parser: argparse.ArgumentParser, *, level: bool = True) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--output", "-o", type=Path, metavar="FILE", help=f"write a table: {', '.join(TABLE_SUFFIXES)}")
    group.add_argument("--plot", type=Path, metavar="FILE", help=f"write a figure: {', '.join(PLOT_SUFFIXES[:4])}")
    group.add_argument("--overwrite", action="store_true", help="replace files that exist")
    if level:
        group.add_argument("--level", type=float, default=0.6827, help="level of intervals and bands (default 0.6827)")


def check_outputs(options: argparse.Namespace) -> None:
    """Refuse a bad output before any work is done."""
    for path, suffixes in ((options.output, TABLE_SUFFIXES), (options.plot, PLOT_SUFFIXES)):
        if path is None:
            continue
        if path.suffix.lower() not in suffixes:
            raise InputError(f"Cannot tell how to write {path}. Give it one of the extensions {', '.join(suffixes)}.")
        inputs = [
            getattr(options, "file", None),
            *getattr(options, "against", ()),
            *(path for path, _ in getattr(options, "add", ())),
        ]
        if any(each is not None and path.resolve() == each.resolve() for each in inputs):
            raise InputError(f"{path} is the input. Choose another name for the output.")
        require_writable(path, options.overwrite)
    if not 0 < getattr(options, "level", 0.5) < 1:
        raise InputError(f"--level must lie between 0 and 1, such as 0.95, not {options.level:g}.")


def write_outputs(options: argparse.Namespace, table: Callable[[], Any], draw: Callable[[Any], Any]) -> None:
    with ExitStack() as files:
        if options.output is not None:
            from ..io.writer import write

            write(table(), files.enter_context(staged(options.output, options.overwrite)))
        if options.plot is not None:
            from matplotlib.figure import Figure

            figure = Figure(figsize=(6, 4.5), layout="constrained")
            draw(figure.add_subplot())
            figure.savefig(files.enter_context(staged(options.plot, options.overwrite)), dpi=200)
