"""Count sources against flux (logN-logS), with no redshifts."""

import argparse
from pathlib import Path
from typing import Any

import truncsurv as ts

from ..errors import InputError
from .bins import add_bins_argument, bin_edges
from .outputs import add_output_arguments, summary, write_outputs
from .samples import add_file_arguments, read_table

BEYOND_AN_AREA = ["completeness", "selection", "bright_limit", "luminosity_range"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("column", metavar="COLUMN", help="the fluxes or magnitudes")
    parser.add_argument("--unit", metavar="UNIT", help="their unit, if the file gives none")
    area = parser.add_mutually_exclusive_group(required=True)
    area.add_argument("--area", metavar="AREA", help='such as "500 deg2", or a file with the columns flux and area')
    area.add_argument(
        "--survey", type=Path, metavar="TOML", help="take the area and faint limit, or the depth map, from this survey"
    )
    add_bins_argument(parser, "magnitudes, or log10 of the flux")
    add_output_arguments(parser)


def _area_of(survey: Path) -> Any:
    """Its area at each flux, which is none beyond its faint limit."""
    import astropy.units as u
    from astropy.table import QTable

    from ..io.units import quantity_from_text
    from ..survey.survey_file import survey_keywords

    keywords = survey_keywords(survey)
    area, limit = keywords["area"], keywords.get("faint_limit")
    limit = quantity_from_text(limit) if isinstance(limit, str) else limit
    area = quantity_from_text(area) if isinstance(area, str) else area
    unused = [key for key in BEYOND_AN_AREA if key in keywords]
    if isinstance(limit, u.Quantity) and isinstance(area, u.Quantity):
        area = QTable({"flux": limit.reshape(1), "area": area.reshape(1)})
    elif limit is not None and isinstance(area, u.Quantity):
        unused.append("faint_limit")
    if unused:
        raise InputError(
            f"Counts cannot allow for the {unused[0]} in {survey}. Give --area, as a file of flux and the area in "
            "which it would be found."
        )
    return area


def run(options: argparse.Namespace) -> str:
    from ..lf.estimators.number_counts import flux_scale
    from ..lf.shared.binning import round_bins
    from ..survey.survey_file import area_named

    area = _area_of(options.survey) if options.survey else area_named(options.area, Path(), "--area")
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
    return summary(result, options, lambda: result.to_table(options.level))
