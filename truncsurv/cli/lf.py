"""Estimate a luminosity function from a flux-limited catalogue."""

import argparse
import math
from pathlib import Path
from typing import Any

import truncsurv as ts

from ..errors import InputError
from .models import LARGEST_LOGARITHM
from .outputs import add_output_arguments, write_outputs
from .samples import add_file_arguments, read_table

METHODS = ("cminus", "page_carrera", "vmax", "v_over_vmax")


def _evolution(text: str) -> Any:
    return {"auto": "auto", "none": None}[text.lower()] if text.lower() in ("auto", "none") else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("--survey", type=Path, required=True, metavar="TOML", help="the survey file")
    columns = parser.add_argument_group("columns")
    columns.add_argument("--z", metavar="COL", help="redshifts (default z)")
    columns.add_argument("--parallax", metavar="COL", help="parallaxes, for a survey with distance_range")
    columns.add_argument("--flux", metavar="COL", help="fluxes or apparent magnitudes (default flux)")
    columns.add_argument("--luminosity", metavar="COL", help="luminosities or absolute magnitudes")
    columns.add_argument("--completeness", metavar="COL", help="the completeness at each object")
    columns.add_argument("--min-completeness", type=float, metavar="X", help="raise any lower completeness to this")
    method = parser.add_argument_group("method")
    method.add_argument(
        "--method", type=lambda name: name.replace("-", "_"), choices=METHODS, default="cminus", help="default cminus"
    )
    method.add_argument(
        "--bins",
        type=float,
        nargs=3,
        metavar=("LOW", "HIGH", "STEP"),
        help="in absolute magnitude, or in log10 of erg/s or W/Hz (by default 0.5 mag or 0.25 dex, over all objects)",
    )
    method.add_argument("--z-bins", type=float, nargs="+", metavar="EDGE", help="edges of the redshift slices")
    method.add_argument("--evolution", type=_evolution, default="auto", metavar="K", help="for cminus: auto, none or k")
    method.add_argument("--seed", "--rng", type=int, default=0, help="the random seed (default 0)")
    add_output_arguments(parser)


def _edges(options: argparse.Namespace, catalog: "ts.Catalog") -> Any:
    import astropy.units as u
    import numpy as np

    from ..lf.bins import MAX_BINS, default_bins

    if options.bins is None:
        return default_bins(catalog)
    low, high, step = *sorted(options.bins[:2]), abs(options.bins[2])
    if not catalog.band.is_magnitude and low > LARGEST_LOGARITHM:
        low, high = math.log10(low), math.log10(high)
    count = (high - low) / step + 1e-9 if step else math.inf
    if not 1 <= count <= MAX_BINS + 1:
        raise InputError(f"--bins must make from 1 to {MAX_BINS:,} bins, but LOW HIGH STEP gives {count:.3g}.")
    edges = np.round(low + step * np.arange(int(count) + 1), 10)
    return edges if catalog.band.is_magnitude else edges << u.dex(catalog.band.luminosity.axis.unit)


def run(options: argparse.Namespace) -> str:
    survey = ts.Survey.read(options.survey)
    keywords = ("z", "parallax", "flux", "luminosity", "completeness", "min_completeness", "missing", "missing_values")
    catalog = survey.observe(read_table(options), **{name: getattr(options, name) for name in keywords})
    if options.method == "v_over_vmax":
        test = ts.lf.v_over_vmax(catalog)
        write_outputs(options, test.to_table, test.plot)
        return str(test)
    extra = {"evolution": options.evolution, "rng": options.seed} if options.method == "cminus" else {}
    result = getattr(ts.lf, options.method)(catalog, _edges(options, catalog), options.z_bins, **extra)
    write_outputs(options, lambda: result.to_table(options.level), lambda ax: result.plot(ax, level=options.level))
    return str(result)
