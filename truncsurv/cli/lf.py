"""Estimate a luminosity or mass function from a survey's catalogue."""

import argparse
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import truncsurv as ts

from ..errors import InputError, NoRowsError, require_choice
from .bins import add_bins_argument, bin_edges, range_of
from .methods import RANDOM, add_method_argument, method_options, spelt
from .models import add_model_arguments, model_class, model_parameters
from .outputs import add_output_arguments, summary, write_outputs
from .posterior import add_posterior_arguments, is_sampled, sampled
from .resampling import add_random_arguments, random_keywords
from .samples import add_file_arguments, read_table

BINNED = ("cminus", "page_carrera", "vmax", "swml")
SMOOTH = ("fit", "schafer", "kelly")
# Each method, and the options beyond the common ones that it takes.
BINS = ("bins", "z_bins", "level")
METHODS = {
    "cminus": (*BINS, "jackknife", "evolution", "n_resamples", *RANDOM),
    "page_carrera": (*BINS, "jackknife"),
    "vmax": (*BINS, "jackknife"),
    "swml": (*BINS, "jackknife"),
    "fit": (*BINS, "jackknife", "model", "params", "fix", "evolve", "conditional", "within"),
    "schafer": BINS,
    "kelly": (*BINS, *RANDOM),
    "v_over_vmax": (),
    "cumulative": ("level", "evolution", "n_resamples", *RANDOM),
    "density_evolution": ("z_bins", "level", "evolution", "brighter_than", "duration", "n_resamples", *RANDOM),
    "completeness_test": ("evolution",),
}
OBSERVED = (
    *("z", "distance", "parallax", "parallax_unit", "flux", "luminosity", "quantity", "quantity_unit", "z_max"),
    *("z_samples", "z_error", "z_prior", "flux_error", "error"),
    *("completeness", "min_completeness", "missing", "missing_values"),
)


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
    parser.add_argument(
        "--empty", type=Path, nargs="+", action="extend", default=[], metavar="TOML", help="fields that found nothing"
    )
    parser.add_argument(
        "--also",
        nargs=2,
        metavar=("COL", "TOML"),
        help="a second band whose limits the objects also had to pass: its fluxes in FILE, and its survey",
    )
    columns = parser.add_argument_group("columns")
    columns.add_argument("--z", metavar="COL", help="redshifts (default z)")
    columns.add_argument("--distance", metavar="COL", help="distances, for a survey with distance_range")
    columns.add_argument("--parallax", metavar="COL", help="parallaxes, for a survey with distance_range")
    columns.add_argument("--parallax-unit", metavar="UNIT", help="if the file gives none")
    columns.add_argument("--flux", metavar="COL", help="fluxes or apparent magnitudes (default flux)")
    columns.add_argument("--luminosity", metavar="COL", help="luminosities or absolute magnitudes")
    columns.add_argument("--quantity", metavar="COL", help="what to count, if not the luminosity: a mass, a size")
    columns.add_argument("--quantity-unit", metavar="UNIT", help='if the file gives none, such as "dex(Msun)"')
    columns.add_argument("--z-max", metavar="COL", help="each object's farthest visible redshift or distance")
    columns.add_argument("--completeness", metavar="COL", help="the completeness at each object")
    columns.add_argument("--min-completeness", type=float, metavar="X", help="raise any lower completeness to this")
    uncertain = parser.add_argument_group("uncertain measurements, for --method fit, swml or schafer")
    uncertain.add_argument("--z-pdf", metavar="COL", help="a vector column of likelihoods in redshift")
    uncertain.add_argument(
        "--z-grid", nargs="+", metavar="Z", help="their redshifts: the first and the last, all of them, or a file"
    )
    uncertain.add_argument("--z-samples", metavar="COL", help="a vector column of draws of each redshift")
    uncertain.add_argument("--z-error", metavar="COL", help="column or number: the normal errors of --z")
    uncertain.add_argument("--z-prior", metavar="COL", help="a vector column of the prior to divide out")
    uncertain.add_argument("--flux-error", metavar="COL", help='column or value, such as "0.2 mJy": noise in flux')
    uncertain.add_argument("--error", metavar="COL", help="column or number: scatter in mag or dex")
    method = parser.add_argument_group("method")
    add_bins_argument(method, "absolute magnitude, or log10 of erg/s, W/Hz or the quantity")
    method.add_argument("--z-bins", type=float, nargs="+", metavar="EDGE", help="edges of the redshift slices")
    method.add_argument("--evolution", type=_evolution, default="auto", metavar="K", help="auto, none or k")
    method.add_argument("--n-resamples", type=int, metavar="N", help="bootstrap draws for the errors")
    method.add_argument(
        "--jackknife", metavar="COL", help="take errors from leaving out each sky region in this column"
    )
    method.add_argument("--brighter-than", metavar="L", help="the luminosity at z = 0 to count above")
    method.add_argument("--duration", metavar="TIME", help='give a rate, such as over "9 yr"')
    parametric = parser.add_argument_group("for --method fit; --params are starting values")
    add_model_arguments(parametric)
    parametric.add_argument("--fix", nargs="+", default=[], metavar="NAME", help="hold these at their starting values")
    parametric.add_argument(
        "--conditional",
        action=argparse.BooleanOptionalAction,
        help="the form that clustering does not bias (by default, where the counts against redshift ask for it)",
    )
    parametric.add_argument("--within", nargs=2, metavar=("LOW", "HIGH"), help="fit only this range, as for --bins")
    parametric.add_argument(
        "--evolve", nargs="+", default=[], metavar="NAME=DEGREE", help="make these parameters polynomials in z"
    )
    add_posterior_arguments(parametric)
    parametric.add_argument("--true-values", action="store_true", help="give --output each object's debiased values")
    add_random_arguments(parser)
    add_output_arguments(parser)
    add_method_argument(parser, METHODS, "cminus")


def _edges(options: argparse.Namespace, catalog: ts.Catalog) -> Any:
    from ..lf.shared.binning import default_bins

    return default_bins(catalog) if options.bins is None else bin_edges(options.bins, catalog.scale)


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


def _z_grid(options: argparse.Namespace, table: Any) -> Any:
    import numpy as np

    from ..sample.columns import numbers

    if len(options.z_grid) == 1:
        listed = ts.read(options.z_grid[0])
        return np.ravel(listed[listed.colnames[0]])
    grid = numbers(options.z_grid, "--z-grid").values
    return np.linspace(grid[0], grid[1], np.size(table[options.z_pdf][:1])) if grid.size == 2 else grid


def _uncertainties(options: argparse.Namespace, table: Any) -> dict[str, Any]:
    """The keywords of `Survey.observe` that are a column or a value."""
    from ..io.units import quantity_from_text

    given = {name: getattr(options, name) for name in ("z_error", "flux_error", "error")}
    keywords = {name: quantity_from_text(text) if text not in table else text for name, text in given.items()}
    if (options.z_pdf is None) != (options.z_grid is None):
        raise InputError("--z-pdf and --z-grid go together.")
    if options.z_pdf is not None:
        keywords["z_pdf"] = _z_grid(options, table), options.z_pdf
    return keywords


def _catalog(options: argparse.Namespace) -> ts.Catalog:
    keywords = {name: getattr(options, name) for name in OBSERVED}
    catalogs, empty = [], list(options.empty)
    for path, survey in [(options.file, options.survey), *options.add]:
        try:
            table = _partitions(path) if path.is_dir() else read_table(options, path)
        except NoRowsError:
            empty.append(survey)
            continue
        if not path.is_dir():
            keywords |= _uncertainties(options, table)
        elif options.z_pdf is not None:
            raise InputError("--z-pdf needs all the rows at once, and cannot be applied to a folder of Parquet files.")
        catalog = ts.Survey.read(survey).observe(table, **keywords)
        if options.also is not None:
            depths = {name: keywords[name] for name in ("z", "distance", "parallax", "parallax_unit")}
            blanks = {name: keywords[name] for name in ("missing", "missing_values")}
            catalog &= ts.Survey.read(options.also[1]).observe(table, flux=options.also[0], **depths, **blanks)
        catalogs.append(catalog)
    if empty and any(catalog.is_partitioned for catalog in catalogs):
        raise InputError("An empty field cannot be added to a folder of Parquet files.")
    if catalogs and options.quantity is not None:
        keywords["quantity_unit"] = catalogs[0].scale.axis.unit
    catalogs += [ts.Survey.read(survey).observe({}, **keywords) for survey in empty]
    return sum(catalogs[1:], catalogs[0])


def _model(options: argparse.Namespace, catalog: ts.Catalog) -> Any:
    from ..lf.estimators.fit import starting_model

    names = model_class(options, catalog.scale.is_magnitude).param_names
    given = model_parameters(options.params, names)
    model = starting_model(catalog, options.model, **given)
    for name in options.fix:
        require_choice("--fix", name, names)
        if name not in given:
            raise InputError(f"--fix {name} needs its value: --params {name}=...")
        getattr(model, name).fixed = True
    asked = model_parameters(options.evolve, names)
    degrees: dict[str, Any] = {name: int(each) if each.is_integer() else each for name, each in asked.items()}
    return ts.lf.evolving(model, **degrees) if degrees else model


def _estimate(options: argparse.Namespace, catalog: ts.Catalog, random: dict[str, Any]) -> Any:
    from ..io.units import quantity_from_text

    method = options.method
    arguments = []
    keywords = dict(random) if "seed" in METHODS[method] else {}
    if "evolution" in METHODS[method]:
        keywords["evolution"] = options.evolution
    if options.n_resamples is not None:
        keywords["n_resamples"] = options.n_resamples
    if method in BINNED:
        arguments = [_edges(options, catalog), options.z_bins]
    elif method == "fit":
        arguments = [_model(options, catalog)]
        keywords = {"conditional": options.conditional, "within": range_of(options.within, catalog.scale)}
    elif method == "density_evolution":
        arguments = [options.z_bins]
        keywords |= {name: quantity_from_text(getattr(options, name)) for name in ("brighter_than", "duration")}
    if options.jackknife is not None:
        return ts.lf.jackknife(getattr(ts.lf, method), catalog, *arguments, regions=options.jackknife, **keywords)
    return getattr(ts.lf, method)(catalog, *arguments, **keywords)


def _partition_threads(options: argparse.Namespace, catalog: ts.Catalog) -> Any:
    """``--jobs`` also bounds how many partitions are in memory at once."""
    if not catalog.is_partitioned or options.scheduler is not None:
        return nullcontext()
    import dask

    return dask.config.set(num_workers=options.jobs)


def _check_options(options: argparse.Namespace) -> None:
    is_folder = options.file.is_dir()
    if options.method != "fit" and (is_sampled(options) or options.true_values):
        raise InputError("--posterior, --prior and --true-values apply only to --method fit.")
    always = RANDOM if is_sampled(options) else ("jobs", "scheduler") if is_folder else ()
    given = method_options(options, METHODS, always)
    if is_folder and (options.where or options.format):
        raise InputError("--where and --format cannot be applied to a folder of Parquet files.")
    is_tabulated = options.method != "fit" and (options.output or options.prints_intervals)
    for name in ("bins", "z_bins"):
        if name in given and options.method in SMOOTH and not (options.plot or is_tabulated):
            shown = "--plot" if options.method == "fit" else "--plot or --output"
            raise InputError(f"--method {options.method} has no bins: {spelt(name)} shapes only its {shown}.")


def run(options: argparse.Namespace) -> str:
    _check_options(options)
    catalog = _catalog(options)
    with random_keywords(options) as random, _partition_threads(options, catalog):
        result = sampled(_estimate(options, catalog, random), options, random)
    level = {"level": options.level} if "level" in METHODS[options.method] else {}

    def table() -> Any:
        is_curve = options.method in ("schafer", "kelly")
        return (
            result.curve_table(_edges(options, catalog), options.z_bins, **level)
            if is_curve
            else result.to_table(**level)
        )

    def draw(ax: Any) -> None:
        if options.method in SMOOTH:
            # Under a fit that clustering does not bias go points that it does not bias either.
            is_stepwise = catalog.is_uncertain or getattr(result, "conditional", False)
            binned = ts.lf.swml if is_stepwise else ts.lf.page_carrera
            binned(catalog, _edges(options, catalog), options.z_bins).plot(ax, **level)
        result.plot(ax, **level)

    write_outputs(options, result.debiased if options.true_values else table, draw)
    return summary(result, options, table) if level else str(result)
