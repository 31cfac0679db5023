"""The options of commands that resample."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def add_random_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("resampling")
    group.add_argument("--seed", "--rng", type=int, default=0, help="the random seed (default 0)")


@contextmanager
def random_keywords(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    yield {"rng": options.seed}
