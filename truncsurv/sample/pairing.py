"""Several samples together: as variables of the same objects, or as groups on the same axis."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from .rows import Rows
from .sample import Sample, as_sample


def paired(method: str, **variables: Any) -> list[Sample]:
    """Variables of the same objects, row for row, with counts expanded and no windows or weights.

    A name is a column of the first Sample's data. A row that ``missing="drop"`` took from one leaves them all.
    """
    first = next((each for each in variables.values() if isinstance(each, Sample)), None)
    samples = []
    for name, variable in variables.items():
        sample = as_sample(variable, name, first.data if first and isinstance(variable, str) else None)
        if first and not isinstance(variable, Sample) and len(sample) == len(first):
            sample = Sample.from_rows(sample.axis, sample.rows, sample.data, first.dropped)
        if sample.name == "values":
            sample = sample.renamed(name)
        if sample.rows.is_truncated:
            raise InputError(
                f"{sample.name!r} is truncated, which {method} does not treat. Use efron_petrosian_tau or tobit."
            )
        if sample.rows.weights is not None:
            raise InputError(f"{sample.name!r} has weights, which {method} does not treat. Use tobit.")
        samples.append(sample)
    sizes = {len(sample) + sample.dropped.size for sample in samples}
    if len(sizes) > 1:
        found = " and ".join(f"{len(sample)} in {sample.name!r}" for sample in samples)
        raise InputError(f"{method} needs one row for each object in every variable, but there are {found}.")
    dropped = np.unique(np.concatenate([sample.dropped for sample in samples]))
    if dropped.size:
        is_kept = np.ones(sizes.pop(), dtype=bool)
        is_kept[dropped] = False
        samples = [sample[np.delete(is_kept, sample.dropped)] for sample in samples]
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


def on_one_axis(groups: list[Any]) -> list[Sample]:
    """Groups in the unit of the first. Bare numbers are in it already; a Sample with no unit might not be."""
    samples = [as_sample(group, "values") for group in groups]
    axis = next((sample.axis for sample in samples if sample.unit is not None), samples[0].axis)
    for index, (group, sample) in enumerate(zip(groups, samples, strict=True)):
        if sample.unit is not None:
            samples[index] = sample if sample.unit is axis.unit else sample.to(axis.unit)
        elif isinstance(group, Sample) and (axis.unit is not None or axis.is_bare_log != sample.axis.is_bare_log):
            raise InputError(
                f"{sample.name!r} has no unit, but {axis.name!r} is in {axis.unit or 'log10'}. Give each its unit=."
            )
        else:
            samples[index] = Sample.from_rows(axis, sample.rows, sample.data, sample.dropped)
    return samples


def pooled(samples: list[Sample]) -> Sample:
    """All the rows of samples that share an axis, in order."""
    parts = [sample.rows for sample in samples]

    def joined(name: str, fill: float) -> Any:
        columns = [getattr(rows, name) for rows in parts]
        if all(column is None for column in columns):
            return None
        return np.concatenate(
            [
                np.full(len(rows), fill) if column is None else column
                for rows, column in zip(parts, columns, strict=True)
            ]
        )

    fills = {
        "value": 0,
        "side": 0,
        "top": np.nan,
        "window_low": -np.inf,
        "window_high": np.inf,
        "weights": 1,
        "counts": 1,
    }
    return Sample.from_rows(samples[0].axis, Rows(**{name: joined(name, fill) for name, fill in fills.items()}))
