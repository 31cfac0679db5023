"""Fit a line to a column with limits, truncation or selection."""

import argparse
from functools import partial
from typing import Any

import truncsurv as ts

from ..errors import InputError
from .methods import RANDOM, add_method_argument, method_options
from .outputs import add_output_arguments, summary, write_outputs
from .posterior import add_posterior_arguments, is_sampled, sampled
from .resampling import add_random_arguments, random_keywords
from .samples import (
    add_file_arguments,
    add_sample_arguments,
    column_or_value,
    complete_rows,
    read_sample,
    read_table,
    uses_options,
)

# Each method, and the options beyond the common ones that it takes.
METHODS = {
    "tobit": ("distribution", "df", "scale", "robust", "estimator", "exact_covariates"),
    "heckman": ("selected", "selection", "estimator", "exact_covariates", "n_resamples", *RANDOM),
    "clad": ("exact_covariates", "n_resamples", *RANDOM),
    "symmetric_least_squares": ("exact_covariates", "n_resamples", *RANDOM),
    "buckley_james": ("exact_covariates",),
    "cox": ("exact_covariates",),
    "akritas_theil_sen": ("exact_covariates",),
    "schmitt": ("bins", "exact_covariates", "n_resamples", *RANDOM),
    "errors_in_variables": ("correlation", "chains", "max_iterations", *RANDOM),
}
LINES = ("akritas_theil_sen", "schmitt", "errors_in_variables")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("y", metavar="Y", help="the column to explain")
    parser.add_argument("covariates", nargs="*", metavar="X", help="its covariates; X:GROUP has a slope for each group")
    group = parser.add_argument_group("options of some methods")
    group.add_argument("--estimator", choices=("ml", "two-step", "semiparametric"), help="how to estimate")
    group.add_argument("--distribution", choices=("normal", "logistic", "t"), help="the law of the errors")
    group.add_argument("--df", type=float, help="the degrees of freedom of t")
    group.add_argument("--scale", nargs="+", metavar="COL", help="covariates of log sigma")
    group.add_argument("--robust", action="store_const", const=True, help="sandwich errors")
    group.add_argument(
        "--exact-covariates", action="store_const", const=True, help="ignore their errors, however large"
    )
    group.add_argument("--selected", metavar="COL", help="yes-or-no column, or COL=CODE")
    group.add_argument("--selection", nargs="+", metavar="COL", help="all that affects selection")
    group.add_argument("--bins", type=int, metavar="N", help="the method as published, on N by N bins")
    group.add_argument("--n-resamples", type=int, metavar="N", help="bootstrap draws")
    group.add_argument("--correlation", metavar="COL", help="column or number: that of the errors in X and Y")
    group.add_argument("--chains", type=int, metavar="N", help="the number of chains")
    group.add_argument("--max-iterations", type=int, metavar="N", help="the longest that a chain may run")
    bayesian = parser.add_argument_group("posteriors, for the methods that have a likelihood")
    add_posterior_arguments(bayesian)
    bayesian.add_argument(
        "--true-values", action="store_true", help="give --output each object's, from errors_in_variables"
    )
    add_sample_arguments(parser, title="limits and units of Y")
    add_sample_arguments(parser, "x-", "limits and units of the first X")
    add_random_arguments(parser)
    add_output_arguments(parser)
    add_method_argument(parser, METHODS, "tobit")


def _keywords(options: argparse.Namespace) -> dict[str, Any]:
    given = method_options(options, METHODS, RANDOM if is_sampled(options) else ())
    if options.true_values and options.method != "errors_in_variables":
        raise InputError("--true-values applies only to --method errors_in_variables.")
    if uses_options(options, "x_") and not options.covariates:
        raise InputError("The --x- options describe the first X, and there is none.")
    if options.x_error is not None and options.x_snr is None and options.method != "errors_in_variables":
        raise InputError(
            f"--method {options.method} takes X as exact. With --x-error, use --method errors_in_variables."
        )
    return {"method" if name == "estimator" else name: value for name, value in given.items() if name not in RANDOM}


def _x_error(options: argparse.Namespace, table: Any) -> str | None:
    """The option if it is given; else the first X's ``e_`` column, which a Sample would not pick up by itself."""
    import numpy as np

    from ..sample.covariates import split_name

    if options.x_error is not None or options.exact_covariates or not options.covariates:
        return options.x_error
    if options.method not in LINES and not uses_options(options, "x_"):
        return None
    listed = f"e_{table.full_name(split_name(options.covariates[0], table)[0])}"
    return listed if listed in table and not np.ma.is_masked(table[listed]) else None


def _fit(options: argparse.Namespace, table: Any, keywords: dict[str, Any]) -> Any:
    method, names = options.method, options.covariates
    options.x_error = _x_error(options, table)
    if "correlation" in keywords:
        keywords["correlation"] = column_or_value(options.correlation, table)
    if method == "errors_in_variables" and len(names) > 1:
        planes = {names[0]: read_sample(options, table, names[0], "x_")} | {name: name for name in names[1:]}
        return ts.errors_in_variables(planes, read_sample(options, table, options.y), **keywords)
    if method in LINES:
        if len(names) != 1:
            raise InputError(f"--method {method} takes exactly one X.")
        return getattr(ts, method)(
            read_sample(options, table, names[0], "x_"), read_sample(options, table, options.y), **keywords
        )
    if method == "heckman":
        if (
            options.selected is None
            or options.selection is None
            or uses_options(options)
            or uses_options(options, "x_")
        ):
            raise InputError("--method heckman needs --selected and --selection, and takes its columns as they are.")
        table = complete_rows(options, table, *options.selection).changed(missing_values=options.missing_values)
        return ts.heckman(
            options.y, names, data=table, **(keywords | {"selected": column_or_value(options.selected, table)})
        )
    y, covariates = read_sample(options, table, options.y), {name: name for name in names}
    if names and uses_options(options, "x_"):
        from ..sample.covariates import split_name

        column, group = split_name(names[0], table)
        x = read_sample(options, table, column, "x_")
        covariates = {x.name if group is None else f"{x.name}:{group}": x} | {name: name for name in names[1:]}
    return getattr(ts, method)(y, covariates, **keywords)


def run(options: argparse.Namespace) -> str:
    keywords, table = _keywords(options), read_table(options)
    with random_keywords(options) as random:
        is_random = "seed" in METHODS[options.method]
        result = _fit(options, table, keywords | (random if is_random else {}))
        result = sampled(result, options, random)
    table_of_fit = partial(result.to_table, options.level)
    written = partial(result.true_values, options.seed) if options.true_values else table_of_fit
    write_outputs(options, written, lambda ax: result.plot(ax, level=options.level))
    return summary(result, options, table_of_fit)
