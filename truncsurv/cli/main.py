"""The ``truncsurv`` command."""

import argparse
import importlib
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from .. import __version__
from ..errors import InputError, TruncsurvError

COMMANDS = ("distribution", "summarize", "trend", "compare", "correlate", "regress", "fit", "lf", "counts", "simulate")
ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Parser(argparse.ArgumentParser):
    """A parser with one-line errors, which takes ``-1e-3`` and ``-inf`` for numbers and not for options."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See {self.prog} --help.\n")


def build_parser() -> Parser:
    parser = Parser(prog="truncsurv", description="Statistics for data with limits, and for flux-limited surveys.")
    parser.add_argument("--version", action="version", version=f"truncsurv {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f".{name}", __package__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run, parser=command)
    return parser


def with_options(message: str, parser: argparse.ArgumentParser | None) -> str:
    """A library's message on one line, followed by the options that stand for the keywords which it names."""
    words = message.replace("(", " ").split()
    options = []
    for action in parser._actions if parser else ():
        keyword = "method=" if action.dest == "estimator" else f"{action.dest}="
        named = [word for word in words if word.startswith(keyword)]
        if named and action.option_strings and action.dest != "method":
            choices = [each for each in action.choices or () if f'{keyword}"{each}"' in named[0]]
            options.append(" ".join([action.option_strings[0], *choices]))
    return " ".join(message.splitlines()) + (f" As options: {', '.join(options)}." if options else "")


@contextmanager
def _signals_as_interrupts(received: list[int]) -> Iterator[None]:
    """Each ending signal unwinds the work as Ctrl-C does, which ends the workers and removes scratch files."""

    def interrupt(number: int, _: Any) -> None:
        received.append(number)
        if len(received) == 1:  # a second one must not cut the clearing up short
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    heeded = [number for number in ENDING_SIGNALS if is_main and signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _print_summary(summary: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(summary.encode(encoding, "replace").decode(encoding), flush=True)
    except OSError as error:
        # Python would try again as it exits, and report that too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # a reader such as head has all that it wants
            raise InputError(f"Cannot print the summary: {error.strerror}.") from error


def _run(options: argparse.Namespace) -> None:
    from .outputs import check_outputs

    if sys.stdout is None:
        raise InputError(f"Standard output is closed. To discard the summary, send it to {os.devnull}.")
    with warnings.catch_warnings(record=True) as caught:
        check_outputs(options)
        summary = options.run(options)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        print(f"truncsurv: warning: {with_options(message, options.parser)}", file=sys.stderr)
    _print_summary(summary)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for bad input, 128 plus a signal's number, or 1."""
    received: list[int] = []
    parser = None
    try:
        with _signals_as_interrupts(received):
            options = build_parser().parse_args(arguments)
            parser = options.parser
            _run(options)
    except (Exception, KeyboardInterrupt) as error:
        # A library that is interrupted as it loads may report that as an error of its own.
        if received or isinstance(error, KeyboardInterrupt):
            status, cause = 128 + (received or [signal.SIGINT])[0], "interrupted"
        elif isinstance(error, (TruncsurvError, OSError)):
            status, cause = 2, f"error: {with_options(str(error), parser)}"
        elif isinstance(error, MemoryError):
            status, cause = 1, "error: there is not enough memory. Use fewer rows or columns, or a larger machine."
        elif sys.flags.dev_mode:
            raise
        else:
            said = with_options(str(error), None)
            status, cause = 1, f"error: {type(error).__name__}: {said} (PYTHONDEVMODE=1 shows where.)"
        print(f"truncsurv: {cause}", file=sys.stderr)
        return status
    return 0
