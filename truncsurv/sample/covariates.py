"""Line a sample up with its covariates, where either has blanks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.cells import BLANKS
from .columns import unmask
from .data import Data
from .rows import UNKNOWN, Rows
from .sample import Sample, as_sample, listed_numbers


def _is_blank(name: str, argument: Any, data: Data) -> Any:
    column = data.resolve(argument, name)[0]
    if isinstance(column, Sample):
        return column.rows.side == UNKNOWN
    cells, mask, _ = unmask(column)
    if cells.dtype.kind == "U":
        return np.isin(np.strings.strip(cells), BLANKS) | (mask is not None and mask)
    return np.isnan(listed_numbers(argument, name, data)[0])


def with_covariates(response: Any, *lists: Any) -> Sample:
    """The response, less the rows that a covariate lacks, if the user asked for missing values to be dropped."""
    sample = as_sample(response, "values")
    is_blank = np.zeros(len(sample), dtype=bool)
    for name, argument in (pair for covariates in lists for pair in by_name(covariates).items()):
        if isinstance(argument, str):
            argument = split_name(argument, sample.data)[0]
        if sample.data.drops_missing or isinstance(argument, Sample):
            found = _is_blank(name, restored(argument), sample.data)
            if np.shape(found) == is_blank.shape:
                is_blank |= found
    if is_blank.all():
        raise InputError("No row has a value of every covariate.")
    return sample.without(is_blank) if is_blank.any() else sample


def restored(argument: Any) -> Any:
    """A Sample with the rows that it dropped put back as ones that say nothing, so that it lines up with its table."""
    if not isinstance(argument, Sample) or not argument.dropped.size:
        return argument
    size = len(argument) + argument.dropped.size
    order = np.argsort(np.concatenate((np.delete(np.arange(size), argument.dropped), argument.dropped)))
    rows = Rows.stacked([argument.rows, Rows.unknown(argument.dropped.size)]).take(order)
    return Sample.from_rows(argument.named_axis, rows)


def split_name(name: str, data: Data) -> tuple[str, str | None]:
    """``"x:group"`` asks for a slope in x for each group, unless it is the name of a column."""
    stem, _, group = name.rpartition(":")
    return (stem, group) if stem and group in data and name not in data else (name, None)


def by_name(covariates: Any) -> Mapping[str, Any]:
    if isinstance(covariates, Mapping):
        return covariates
    if isinstance(covariates, str):
        covariates = [covariates]
    if not isinstance(covariates, (list, tuple)) or not all(isinstance(name, str) for name in covariates):
        raise InputError('Give covariates as a list of column names, or as a dict such as {"x": array}.')
    if len(set(covariates)) < len(covariates):
        raise InputError(f"A covariate is listed twice in {covariates}. Keep one.")
    return {name: name for name in covariates}
