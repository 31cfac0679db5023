"""The options that turn a fit into a posterior."""

import argparse
from typing import Any

from ..errors import InputError, nearest_names

EXAMPLE = "alpha=norm,-1,0.2"


def add_posterior_arguments(parser: Any) -> None:
    parser.add_argument("--posterior", action="store_const", const=True, help="draw the posterior, under flat priors")
    parser.add_argument(
        "--prior",
        nargs="+",
        default=[],
        metavar="NAME=LAW,ARGS",
        help=f"draw it under these distributions of scipy.stats, with their arguments: {EXAMPLE}",
    )


def _prior(text: str) -> tuple[str, Any]:
    from scipy import stats

    name, _, described = text.partition("=")
    law, *arguments = described.split(",")
    laws = {key: each for key, each in vars(stats).items() if isinstance(each, stats.rv_continuous)}
    if law not in laws:
        raise InputError(f"Write a prior as {EXAMPLE}, not {text!r}. {nearest_names(law, laws)}")
    try:
        return name, laws[law](*map(float, arguments))
    except TypeError, ValueError:
        raise InputError(f"{text!r} needs the numbers that scipy.stats.{law} takes, as in {EXAMPLE}.") from None


def is_sampled(options: argparse.Namespace) -> bool:
    return bool(options.posterior or options.prior)


def sampled(fit: Any, options: argparse.Namespace, random: dict[str, Any]) -> Any:
    return fit.sample(dict(map(_prior, options.prior)), **random) if is_sampled(options) else fit
