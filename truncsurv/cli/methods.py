"""The option that chooses a command's method."""

from collections.abc import Collection
from typing import Any


def add_method_argument(parser: Any, methods: Collection[str], default: str) -> None:
    """``--method``, which takes a function's name with underscores or hyphens."""
    parser.add_argument(
        "--method",
        type=lambda name: name.replace("-", "_"),
        choices=methods,
        default=default,
        metavar="NAME",
        help=f"{', '.join(methods)} (default {default})",
    )
