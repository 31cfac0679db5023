"""Draw a mock catalogue of what a survey would see."""

import argparse
from pathlib import Path

import truncsurv as ts

from ..errors import InputError
from .models import add_model_arguments, model_class, model_parameters
from .outputs import add_output_arguments, write_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--survey", type=Path, required=True, metavar="TOML", help="the survey file")
    add_model_arguments(parser)
    parser.add_argument("--luminosity-range", nargs=2, metavar=("LOW", "HIGH"), help="the luminosities to draw")
    parser.add_argument("--seed", "--rng", type=int, default=0, help="the random seed (default 0)")
    add_output_arguments(parser, level=False)


def run(options: argparse.Namespace) -> str:
    survey = ts.Survey.read(options.survey)
    shape = model_class(options, survey.is_magnitude)
    parameters = model_parameters(options.params, shape.param_names)
    if lacking := [name for name in shape.param_names if name not in parameters and not name.startswith("k_")]:
        raise InputError(f"Give the model's parameters: --params {' '.join(f'{name}=...' for name in lacking)}")
    table = survey.simulate(shape(**parameters), luminosity_range=options.luminosity_range, rng=options.seed)
    table.meta |= {"model": shape.__name__, **parameters, "seed": options.seed}
    write_outputs(options, lambda: table, lambda ax: survey.observe(table).plot(ax))
    return f"{len(table)} objects drawn from {shape.__name__} for {survey!r}"
