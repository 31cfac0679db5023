"""Which of a command's methods takes which option. The help, the refusals and the manual's tables come from this."""

import argparse
from collections.abc import Collection, Mapping
from typing import Any

from ..errors import InputError

Methods = Mapping[str, Collection[str]]
"""Each method, and the options that it takes beyond those that all take."""

RANDOM = ("seed", "jobs", "scheduler")


def spelt(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def takers(methods: Methods) -> dict[str, list[str]]:
    """For each option that depends on the method, the methods that take it."""
    names = dict.fromkeys(name for each in methods.values() for name in each)
    return {name: [method for method, each in methods.items() if name in each] for name in names}


def add_method_argument(parser: argparse.ArgumentParser, methods: Methods, default: str) -> None:
    """``--method``, which takes a function's name with underscores or hyphens. Add it after the options it governs."""
    parser.add_argument(
        "--method",
        type=lambda name: name.replace("-", "_"),
        choices=methods,
        default=default,
        metavar="NAME",
        help=f"{', '.join(methods)} (default {default})",
    )
    by_option = takers(methods)
    for action in parser._actions:
        if action.dest in by_option:
            action.help = f"{action.help}; for {', '.join(by_option[action.dest])}"


def is_given(options: argparse.Namespace, name: str) -> bool:
    return getattr(options, name) != options.parser.get_default(name)


def method_options(options: argparse.Namespace, methods: Methods, always: Collection[str] = ()) -> dict[str, Any]:
    """The options given among those that depend on the method. Another method's are refused."""
    given = {}
    for name, taken_by in takers(methods).items():
        # "none" asks for nothing, which any method can give.
        if is_given(options, name) and getattr(options, name) is not None and name not in always:
            if options.method not in taken_by:
                raise InputError(f"{spelt(name)} applies only to --method {', '.join(taken_by)}; not {options.method}.")
            given[name] = getattr(options, name)
    return given


def manual_table(methods: Methods) -> str:
    rows = [f"| `{method}` | {', '.join(f'`{spelt(name)}`' for name in names)} |" for method, names in methods.items()]
    return "\n".join(["| `--method` | Also takes |", "| --- | --- |", *rows])
