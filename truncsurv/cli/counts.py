"""Count sources against flux (logN-logS), with no redshifts."""

import argparse
from pathlib import Path

import truncsurv as ts

from .bins import add_bins_argument, bin_edges
from .outputs import add_output_arguments, write_outputs
from .samples import add_file_arguments, read_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("column", metavar="COLUMN", help="the fluxes or magnitudes")
    parser.add_argument("--unit", metavar="UNIT", help="their unit, if the file gives none")
    area = parser.add_mutually_exclusive_group(required=True)
    area.add_argument("--area", metavar="AREA", help='such as "500 deg2", or a file with the columns flux and area')
    area.add_argument("--survey", type=Path, metavar="TOML", help="take the area, or its depth map, from this survey")
    add_bins_argument(parser, "magnitudes, or log10 of the flux")
    add_output_arguments(parser)


def run(options: argparse.Namespace) -> str:
    from ..lf.estimators.number_counts import flux_scale
    from ..lf.shared.binning import round_bins
    from ..survey.survey_file import area_named, survey_keywords

    area = survey_keywords(options.survey)["area"] if options.survey else area_named(options.area, Path(), "--area")
    blanks = {"missing": options.missing, "missing_values": options.missing_values}
    sample = ts.Sample(options.column, data=read_table(options), unit=options.unit, **blanks)
    scale = flux_scale(sample, (), area)
    if options.bins is None:
        brightness = scale.brightness(sample.rows.value[sample.detected], scale.listed_unit, options.column)
        brightness = brightness[brightness > -float("inf")]
        # The faintest round bin starts below the survey's limit, and would show a false turnover.
        bins = round_bins(scale, brightness.min(), brightness.max())[scale.order][1:]
    else:
        bins = bin_edges(options.bins, scale)
    result = ts.number_counts(sample, bins, area=area)
    write_outputs(options, lambda: result.to_table(options.level), lambda ax: result.plot(ax, level=options.level))
    return str(result)
