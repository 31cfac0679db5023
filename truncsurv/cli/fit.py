"""Fit a family of distributions to a column, or a named curve through two."""

import argparse
from typing import Any

import truncsurv as ts

from ..errors import InputError, nearest_names
from .methods import RANDOM, is_given
from .models import model_parameters
from .outputs import add_output_arguments, summary, write_outputs
from .posterior import add_posterior_arguments, is_sampled, sampled
from .resampling import add_random_arguments, random_keywords
from .samples import add_file_arguments, add_sample_arguments, column_or_value, read_sample, read_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("column", metavar="COLUMN", help="the values and limits")
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument(
        "--family",
        nargs="+",
        metavar="NAME",
        help="one of SciPy's, or power-law, broken-power-law or schechter; several are ranked",
    )
    kind.add_argument(
        "--curve", nargs=2, metavar=("MODEL", "X"), help="an astropy model, such as PowerLaw1D, and its x"
    )
    parser.add_argument("--fixed", nargs="+", default=[], metavar="NAME=VALUE", help="parameters to hold")
    parser.add_argument("--within", nargs=2, metavar=("LOW", "HIGH"), help="for --family: the range; none is open")
    curve = parser.add_argument_group("for --curve")
    curve.add_argument("--params", nargs="+", default=[], metavar="NAME=VALUE", help="starting values")
    curve.add_argument("--no-scatter", dest="scatter", action="store_false", help="fit no intrinsic scatter")
    curve.add_argument("--limit-sigma", type=float, metavar="N", help="the significance of limits that have no error")
    curve.add_argument("--exact-covariates", action="store_true", help="ignore the errors of X, however large")
    add_posterior_arguments(parser.add_argument_group("posterior"))
    add_sample_arguments(parser)
    add_random_arguments(parser)
    add_output_arguments(parser)


def _names(pairs: list[str]) -> tuple[str, ...]:
    return tuple(pair.partition("=")[0] for pair in pairs)


def _model(options: argparse.Namespace) -> Any:
    from astropy.modeling import Fittable1DModel, models

    known: dict[str, Any] = {name: each for name, each in vars(models).items() if isinstance(each, type)}
    known = {name: each for name, each in known.items() if issubclass(each, Fittable1DModel) and each.param_names}
    name = options.curve[0]
    if name not in known:
        raise InputError(f"There is no curve {name!r}. {nearest_names(name, known)}")
    values = model_parameters([*options.params, *options.fixed], known[name].param_names)
    return known[name](**values, fixed=dict.fromkeys(_names(options.fixed), True))


def _check_options(options: argparse.Namespace) -> None:
    if options.family and any(
        is_given(options, name) for name in ("params", "scatter", "limit_sigma", "exact_covariates")
    ):
        raise InputError("--params, --no-scatter, --limit-sigma and --exact-covariates apply only to --curve.")
    if options.curve and options.within:
        raise InputError("--within applies only to --family. For a curve, choose rows with --where.")
    if not is_sampled(options) and any(is_given(options, name) for name in RANDOM):
        raise InputError("--seed, --jobs and --scheduler apply only with --posterior or --prior.")
    if len(options.family or ()) > 1 and (options.fixed or is_sampled(options) or options.plot):
        raise InputError("--fixed, --posterior, --prior and --plot need one family. Several are only ranked.")


def run(options: argparse.Namespace) -> str:
    _check_options(options)
    table = read_table(options)
    sample = read_sample(options, table, options.column)
    within = options.within and tuple(column_or_value(end, table) for end in options.within)
    result: Any
    if options.curve:
        keywords = {name: getattr(options, name) for name in ("scatter", "limit_sigma", "exact_covariates")}
        result = ts.fit_curve(_model(options), options.curve[1], sample, **keywords)
    elif len(options.family) == 1:
        fixed = model_parameters(options.fixed, _names(options.fixed))
        result = ts.fit_distribution(sample, options.family[0], fixed=fixed, within=within)
    else:
        ranking = ts.rank_distributions(sample, options.family, within=within)
        write_outputs(options, lambda: ranking, lambda _: None)
        return "\n".join(ranking.pformat(max_lines=-1, max_width=-1))
    with random_keywords(options) as random:
        result = sampled(result, options, random)
    write_outputs(options, lambda: result.to_table(options.level), lambda ax: result.plot(ax, level=options.level))
    return summary(result, options, lambda: result.to_table(options.level))
