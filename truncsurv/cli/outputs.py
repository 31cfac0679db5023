"""The files that a command writes: all of them, or none."""

import argparse
import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.files import TABLE_SUFFIXES, require_writable, staged

PLOT_SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".ps", ".jpg", ".jpeg")
MOST_LINES = 100


class _Level(argparse.Action):
    """Asking for a level, even the default one, asks for the intervals in the summary."""

    def __call__(self, parser: Any, options: argparse.Namespace, level: Any, spelling: Any = None) -> None:
        options.level, options.prints_intervals = level, True


def add_output_arguments(parser: argparse.ArgumentParser, *, level: bool = True) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--output", "-o", type=Path, metavar="FILE", help=f"write a table: {', '.join(TABLE_SUFFIXES)}")
    group.add_argument("--deluxetable", action="store_true", help="make a .tex table AASTeX's, and not a tabular")
    group.add_argument("--plot", type=Path, metavar="FILE", help=f"write a figure: {', '.join(PLOT_SUFFIXES[:4])}")
    group.add_argument("--overwrite", action="store_true", help="replace files that exist")
    parser.set_defaults(prints_intervals=False)
    if level:
        group.add_argument(
            "--level",
            type=float,
            action=_Level,
            default=0.6827,
            help="print intervals at this level, and use it in files (default 0.6827)",
        )


def _inputs(options: argparse.Namespace) -> list[Any]:
    """Every file that the command reads, with those that its survey files name."""
    from ..survey.survey_file import files_named

    given = vars(options)
    pairs = [*given.get("add", ()), *filter(None, [given.get("also")])]
    surveys = [Path(each) for each in (given.get("survey"), *given.get("empty", ()), *(b for _, b in pairs)) if each]
    tables = [given.get("file"), given.get("area"), *given.get("against", ()), *(table for table, _ in pairs)]
    return [*filter(None, tables), *surveys, *(each for survey in surveys for each in files_named(survey))]


def check_outputs(options: argparse.Namespace) -> None:
    """Refuse a bad output before any work is done."""
    for path, suffixes in ((options.output, TABLE_SUFFIXES), (options.plot, PLOT_SUFFIXES)):
        if path is None:
            continue
        if path.suffix.lower() not in suffixes:
            raise InputError(f"Cannot tell how to write {path}. Give it one of the extensions {', '.join(suffixes)}.")
        if path.exists() and any(os.path.exists(each) and path.samefile(each) for each in _inputs(options)):
            raise InputError(f"{path} is an input. Choose another name for the output.")
        if path.is_file() and not options.overwrite:
            raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")
        require_writable(path, options.overwrite)
    if options.deluxetable and (options.output is None or options.output.suffix.lower() != ".tex"):
        raise InputError("--deluxetable needs --output with a .tex file.")
    if not 0 < getattr(options, "level", 0.5) < 1:
        raise InputError(f"--level must lie between 0 and 1, such as 0.95, not {options.level:g}.")


@contextmanager
def _written(path: Path, overwrite: bool) -> Iterator[Path]:
    try:
        with staged(path, overwrite) as scratch:
            yield scratch
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_outputs(options: argparse.Namespace, table: Callable[[], Any], draw: Callable[[Any], Any]) -> None:
    picture = io.BytesIO()
    if options.plot is not None:
        from matplotlib.figure import Figure

        from ..plotting.axes import fresh_axes

        figure = Figure()
        draw(fresh_axes(figure))
        # In memory first: matplotlib hides a full disk behind errors of its own.
        figure.savefig(picture, format=options.plot.suffix[1:].lower(), dpi=200)
    rows = None if options.output is None else table()
    with ExitStack() as files:
        if rows is not None:
            from ..io.writer import write

            write(
                rows,
                files.enter_context(_written(options.output, options.overwrite)),
                "deluxetable" if options.deluxetable else None,
            )
        if options.plot is not None:
            files.enter_context(_written(options.plot, options.overwrite)).write_bytes(picture.getvalue())


def summary(result: Any, options: argparse.Namespace, table: Callable[[], Any]) -> str:
    """A result's text, and its intervals if ``--level`` was given."""
    if not options.prints_intervals:
        return str(result)
    rows = table()
    ends = [name for name in rows.colnames if name.endswith(("lower", "upper"))]
    first = rows.colnames[: rows.colnames.index(ends[0])]
    shown = rows[[name for name in first if not name.endswith("error")] + ends]
    for column in shown.itercols():
        column.info.format = ".5g" if column.dtype.kind == "f" else None
    lines = shown.pformat(max_lines=MOST_LINES, max_width=-1)
    return "\n".join([str(result), f"Intervals at {100 * options.level:.4g}%", *(f"  {line}" for line in lines)])
