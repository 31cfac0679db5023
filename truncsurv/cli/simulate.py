"""Draw a mock catalogue of what a survey would see."""

import argparse
from pathlib import Path
from typing import Any

import truncsurv as ts

from ..errors import InputError
from .models import add_model_arguments, model_class, model_parameters
from .outputs import add_output_arguments, write_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--survey", type=Path, required=True, metavar="TOML", help="the survey file")
    add_model_arguments(parser)
    parser.add_argument(
        "--luminosity-range",
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the absolute magnitudes to draw, or luminosities in erg/s or W/Hz, or their log10",
    )
    parser.add_argument("--z-error", type=float, metavar="X", help="add normal errors of this size to the redshifts")
    parser.add_argument("--flux-error", metavar="FLUX", help='add noise before the limit acts, such as "0.2 mJy"')
    parser.add_argument("--error", type=float, metavar="X", help="add scatter in mag or dex before the limit acts")
    parser.add_argument("--seed", "--rng", type=int, default=0, help="the random seed (default 0)")
    add_output_arguments(parser, level=False)


def _luminosity(text: str, is_magnitude: bool) -> Any:
    from ..io.units import quantity_from_text
    from ..survey.band import LARGEST_LOGARITHM

    end = None if text.lower() == "none" else quantity_from_text(text)
    return 10**end if isinstance(end, float) and not is_magnitude and end < LARGEST_LOGARITHM else end


def run(options: argparse.Namespace) -> str:
    survey = ts.Survey.read(options.survey)
    shape = model_class(options, survey.is_magnitude)
    parameters = model_parameters(options.params, shape.param_names)
    if lacking := [name for name in shape.param_names if name not in parameters and not name.startswith("k_")]:
        raise InputError(f"Give the model's parameters: --params {' '.join(f'{name}=...' for name in lacking)}")
    ends = options.luminosity_range and [_luminosity(end, survey.is_magnitude) for end in options.luminosity_range]
    noise = {name: getattr(options, name) for name in ("z_error", "flux_error", "error")}
    table = survey.simulate(shape(**parameters), luminosity_range=ends, **noise, rng=options.seed)
    if not len(table):
        raise InputError("The survey sees no object of this model. Check --params and --luminosity-range.")
    table.meta |= {"model": shape.__name__, **parameters, "seed": options.seed}
    write_outputs(options, lambda: table, lambda ax: survey.observe(table).plot(ax))
    return f"{len(table)} objects drawn from {shape.__name__} for {survey!r}"
