"""The options that name a parametric luminosity function."""

import argparse
from typing import Any

from ..errors import InputError, nearest_names

MODELS = ("schechter", "double-schechter", "double-power-law")


def add_model_arguments(parser: Any) -> None:
    parser.add_argument(
        "--model",
        type=lambda name: name.replace("_", "-"),
        choices=MODELS,
        default="schechter",
        help="the shape (default schechter)",
    )
    parser.add_argument(
        "--params",
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help="phi_star, m_star or l_star (or its log10), alpha, and so on; k_luminosity and k_density add evolution",
    )


def model_class(options: argparse.Namespace, is_magnitude: bool) -> Any:
    from ..lf.models import model_named

    return model_named(options.model, is_magnitude)


def model_parameters(pairs: list[str], names: tuple[str, ...]) -> dict[str, float]:
    from ..survey.band import LARGEST_LOGARITHM

    parameters = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if name not in names:
            raise InputError(f"The model has no parameter {name!r}. {nearest_names(name, names)}")
        try:
            parameters[name] = float(value)
        except ValueError:
            raise InputError(f"Write a parameter as NAME=NUMBER, not {pair!r}.") from None
    if 0 < parameters.get("l_star", 0) < LARGEST_LOGARITHM:
        parameters["l_star"] = 10 ** parameters["l_star"]
    return parameters
