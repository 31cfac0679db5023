"""Estimate a luminosity function from a flux-limited catalogue."""

import argparse
import math
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import truncsurv as ts

from ..errors import InputError
from .methods import add_method_argument, method_options
from .models import add_model_arguments, model_class, model_parameters
from .outputs import add_output_arguments, write_outputs
from .resampling import add_random_arguments, random_keywords
from .samples import add_file_arguments, read_table

BINNED = ("cminus", "page_carrera", "vmax", "swml")
# Each method, and the options beyond the common ones that it takes.
METHODS = dict.fromkeys(BINNED, tuple[str, ...]()) | {
    "cminus": ("evolution",),
    "fit": ("model", "params", "fix", "conditional", "error"),
    "schafer": (),
    "kelly": (),
    "v_over_vmax": (),
    "density_evolution": ("evolution", "brighter_than", "duration"),
}


def _evolution(text: str) -> Any:
    return {"auto": "auto", "none": None}[text.lower()] if text.lower() in ("auto", "none") else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("--survey", type=Path, required=True, metavar="TOML", help="the survey file")
    parser.add_argument(
        "--add",
        nargs=2,
        type=Path,
        action="append",
        default=[],
        metavar=("FILE", "TOML"),
        help="another survey of other sky, with the same column names",
    )
    columns = parser.add_argument_group("columns")
    columns.add_argument("--z", metavar="COL", help="redshifts (default z)")
    columns.add_argument("--parallax", metavar="COL", help="parallaxes, for a survey with distance_range")
    columns.add_argument("--parallax-unit", metavar="UNIT", help="if the file gives none")
    columns.add_argument("--flux", metavar="COL", help="fluxes or apparent magnitudes (default flux)")
    columns.add_argument("--luminosity", metavar="COL", help="luminosities or absolute magnitudes")
    columns.add_argument("--completeness", metavar="COL", help="the completeness at each object")
    columns.add_argument("--min-completeness", type=float, metavar="X", help="raise any lower completeness to this")
    method = parser.add_argument_group("method")
    add_method_argument(method, METHODS, "cminus")
    method.add_argument(
        "--bins",
        type=float,
        nargs=3,
        metavar=("LOW", "HIGH", "STEP"),
        help="in absolute magnitude, or in log10 of erg/s or W/Hz (by default 0.5 mag or 0.25 dex, over all objects)",
    )
    method.add_argument("--z-bins", type=float, nargs="+", metavar="EDGE", help="edges of the redshift slices")
    method.add_argument("--evolution", type=_evolution, default="auto", metavar="K", help="for cminus: auto, none or k")
    method.add_argument(
        "--jackknife", metavar="COL", help="take errors from leaving out each sky region in this column"
    )
    method.add_argument(
        "--brighter-than", metavar="L", help="for density_evolution: the luminosity at z = 0 to count above"
    )
    method.add_argument("--duration", metavar="TIME", help='for density_evolution: give a rate, such as over "9 yr"')
    parametric = parser.add_argument_group("for --method fit; --params are starting values")
    add_model_arguments(parametric)
    parametric.add_argument("--fix", nargs="+", default=[], metavar="NAME", help="hold these at their starting values")
    parametric.add_argument("--conditional", action="store_true", help="the form that clustering does not bias")
    parametric.add_argument("--error", metavar="COL", help="column or number: errors in mag or dex, for Eddington bias")
    add_random_arguments(parser)
    add_output_arguments(parser)


def _edges(options: argparse.Namespace, catalog: "ts.Catalog") -> Any:
    import astropy.units as u
    import numpy as np

    from ..lf.bins import MAX_BINS, default_bins
    from ..survey.band import LARGEST_LOGARITHM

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


def _partitions(folder: Path) -> Any:
    try:
        import dask.dataframe
    except ImportError as error:
        raise InputError(
            f'{folder} is a folder. Reading Parquet files from one needs pip install ".[dask]".'
        ) from error
    if not any(folder.rglob("*.parquet")):
        raise InputError(f"{folder} is a folder, and holds no .parquet files.")
    return dask.dataframe.read_parquet(folder)


def _observe(options: argparse.Namespace, path: Path, survey: Path) -> "ts.Catalog":
    names = (
        "z",
        "parallax",
        "parallax_unit",
        "flux",
        "luminosity",
        "completeness",
        "min_completeness",
        "missing",
        "missing_values",
    )
    return ts.Survey.read(survey).observe(
        _partitions(path) if path.is_dir() else read_table(options, path),
        **{name: getattr(options, name) for name in names},
    )


def _model(options: argparse.Namespace, catalog: "ts.Catalog") -> Any:
    from ..lf._fit import starting_model

    names = model_class(options, catalog.band.is_magnitude).param_names
    given = model_parameters(options.params, names)
    model = starting_model(catalog, options.model, **given)
    for name in options.fix:
        if name not in given:
            raise InputError(f"--fix {name} needs its value: --params {name}=...")
        getattr(model, name).fixed = True
    return model


def _estimate(options: argparse.Namespace, catalog: "ts.Catalog", random: dict[str, Any]) -> Any:
    from ..io.units import quantity_from_text

    method, arguments = options.method, list[Any]()
    keywords = dict(random) if method in ("cminus", "kelly", "density_evolution") else {}
    if "evolution" in METHODS[method]:
        keywords["evolution"] = options.evolution
    if method in BINNED:
        arguments = [_edges(options, catalog), options.z_bins]
    elif method == "fit":
        arguments = [_model(options, catalog)]
        keywords = {
            "conditional": options.conditional,
            "error": options.error if options.error in catalog.data else quantity_from_text(options.error),
        }
    elif method == "density_evolution":
        arguments = [options.z_bins]
        keywords |= {name: quantity_from_text(getattr(options, name)) for name in ("brighter_than", "duration")}
    if options.jackknife is not None:
        return ts.lf.jackknife(getattr(ts.lf, method), catalog, *arguments, regions=options.jackknife, **keywords)
    return getattr(ts.lf, method)(catalog, *arguments, **keywords)


def _partition_threads(options: argparse.Namespace, catalog: "ts.Catalog") -> Any:
    """``--jobs`` also bounds how many partitions are in memory at once."""
    if not catalog.is_partitioned or options.scheduler is not None:
        return nullcontext()
    import dask

    return dask.config.set(num_workers=options.jobs)


def run(options: argparse.Namespace) -> str:
    method_options(options, METHODS)
    catalog = _observe(options, options.file, options.survey)
    for path, survey in options.add:
        catalog += _observe(options, path, survey)
    with random_keywords(options) as random, _partition_threads(options, catalog):
        result = _estimate(options, catalog, random)
    level = {} if options.method == "v_over_vmax" else {"level": options.level}

    def table() -> Any:
        is_curve = options.method in ("schafer", "kelly")
        return (
            result.curve_table(_edges(options, catalog), options.z_bins, **level)
            if is_curve
            else result.to_table(**level)
        )

    def draw(ax: Any) -> None:
        if options.method in ("fit", "schafer", "kelly"):
            ts.lf.page_carrera(catalog, _edges(options, catalog), options.z_bins).plot(ax, **level)
        result.plot(ax, **level)

    write_outputs(options, table, draw)
    return str(result)
