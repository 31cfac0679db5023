"""The ``truncsurv`` command."""

import argparse
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from ..errors import TruncsurvError
from . import compare, correlate, counts, distribution, lf, regress, simulate
from .outputs import check_outputs

COMMANDS = (distribution, compare, correlate, regress, lf, counts, simulate)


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
    for module in COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def as_options(message: str, options: argparse.Namespace) -> str:
    """A library's message with its keywords spelt as this command's options."""

    def option(match: re.Match[str]) -> str:
        name = next(
            (name for name in ("estimator" if match[1] == "method" else "", match[1]) if hasattr(options, name)), None
        )
        if name is None:
            return match[0]
        words = [] if match[2] in (None, "True") else re.findall(r'[^\s"\'()\[\],]+', match[2])
        return " ".join([f"--{name.replace('_', '-')}", *words])

    return re.sub(
        r"""(?<![\w'"(])(\w+)=("[\w-]*"|'[\w-]*'|True|\([^)]*\)|\[[^\]]*\]|[\d.]*\d)?(?![=\w])""", option, message
    )


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status: 2 for bad input."""
    options = build_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings(record=True) as caught:
            check_outputs(options)
            summary = options.run(options)
        for message in dict.fromkeys(str(warning.message) for warning in caught):
            print(f"truncsurv: warning: {as_options(message, options)}", file=sys.stderr)
        encoding = sys.stdout.encoding or "utf-8"
        print(summary.encode(encoding, "replace").decode(encoding), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TruncsurvError, OSError) as error:
        print(f"truncsurv: error: {as_options(str(error), options)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("truncsurv: interrupted", file=sys.stderr)
        return 130
    return 0
