"""The option that chooses a command's method, and the options that depend on it."""

import argparse
from collections.abc import Collection, Mapping
from typing import Any

from ..errors import InputError


def add_method_argument(parser: Any, methods: Collection[str], default: str) -> None:
    """``--method``, which takes a function's name with underscores or hyphens."""
    parser.set_defaults(default_of=parser.get_default)
    parser.add_argument(
        "--method",
        type=lambda name: name.replace("-", "_"),
        choices=methods,
        default=default,
        metavar="NAME",
        help=f"{', '.join(methods)} (default {default})",
    )


def method_options(options: argparse.Namespace, taken: Mapping[str, Collection[str]]) -> dict[str, Any]:
    """The options given among those that ``taken`` lists for each method. Another method's are refused."""
    names = dict.fromkeys(name for each in taken.values() for name in each)
    given = {name: value for name in names if (value := getattr(options, name)) not in (options.default_of(name), None)}
    for name in given:
        if name not in taken[options.method]:
            methods = " or ".join(method for method, each in taken.items() if name in each)
            raise InputError(f"--{name.replace('_', '-')} applies only to --method {methods}, not {options.method}.")
    return given
