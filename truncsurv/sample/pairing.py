"""Several samples together: as variables of the same objects, or as groups on the same axis."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from .data import Data
from .operators import row_for_row
from .rows import Rows
from .sample import Sample, as_sample, on_one_axis


def paired(method: str, **variables: Any) -> list[Sample]:
    """Variables of the same objects, row for row, with counts expanded and no windows or weights.

    A name is a column of the first Sample's data. A row that one of them dropped, or that says nothing, leaves all.
    """
    first = next((each.detached() for each in variables.values() if isinstance(each, Sample)), None)
    samples = []
    for name, variable in variables.items():
        sample = (
            variable if isinstance(variable, Sample) else Sample(variable) if first is None else first.beside(variable)
        )
        sample = as_sample(sample, name)
        if sample.name == "values":
            sample = sample.renamed(name)
        if sample.rows.is_truncated:
            raise InputError(
                f"{sample.name!r} is truncated, which {method} does not treat. Use efron_petrosian_tau or tobit."
            )
        if sample.rows.weights is not None:
            raise InputError(f"{sample.name!r} has weights, which {method} does not treat. Use tobit.")
        samples.append(sample)
    samples = row_for_row(samples, method)
    dropped = samples[0].dropped
    counts = [sample.rows.counts for sample in samples if sample.rows.counts is not None]
    if counts:
        if any((each != counts[0]).any() for each in counts):
            raise InputError("The variables have different counts=. Give the same to each, or to one only.")
        samples = [
            Sample.from_rows(each.axis, replace(each.rows, counts=counts[0]), each.data).expanded() for each in samples
        ]
    if len(samples[0]) < 3:
        raise InputError(f"{method} needs at least 3 objects, and has {len(samples[0])}.")
    return [Sample.from_rows(sample.axis, sample.rows, sample.data, dropped) for sample in samples]


def pooled(samples: list[Sample]) -> Sample:
    """All the rows of samples that share an axis, in order. Each group's weights have a mean of 1."""
    return Sample.from_rows(samples[0].axis, Rows.stacked([replace(each.rows, weight_scale=1.0) for each in samples]))


def concatenate(samples: Any) -> Sample:
    """Join samples into one, in the unit of the first.

    Parameters
    ----------
    samples : dict or list of Sample
        A dict's keys label the rows in the column ``"group"``. For a list, that column numbers the samples from 0,
        unless they have one of that name already.

    Returns
    -------
    Sample
        With their limits, windows, errors and weights. A column of their ``data`` is masked where one lacks it.

    Examples
    --------
    >>> lupus = ts.Sample([1.0, 2.0] * u.Mearth, detected=[True, False])
    >>> both = ts.concatenate({"Lupus": lupus, "Taurus": ts.Sample([1.0] * u.Mjup)})
    >>> both.unit, both.n_limits, both.data["group"].tolist()
    (Unit("earthMass"), 1, ['Lupus', 'Lupus', 'Taurus'])
    """
    is_named = isinstance(samples, Mapping)
    if (
        isinstance(samples, (Sample, str))
        or not hasattr(samples, "__iter__")
        or not len(groups := list(samples.values() if is_named else samples))
    ):
        raise InputError("concatenate takes a dict or a list of samples.")
    parts = on_one_axis(groups)
    sizes = [len(part) for part in parts]
    data = Data.stacked([part.data for part in parts], sizes)
    labels = np.repeat(list(samples) if is_named else range(len(parts)), sizes)
    if is_named or not all("group" in part.data for part in parts):
        data = Data({"group": labels}).joined(data)
    return Sample.from_rows(parts[0].axis, Rows.stacked([part.rows for part in parts]), data)
