"""Covariates to a standardised design matrix, and its coefficients back to named, physical ones."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.ties import RELATIVE
from ..errors import InputError, refuse_rows
from ..io.cells import parse_cells
from ..sample.axis import Axis
from ..sample.columns import categories, numbers, unmask
from ..sample.covariates import by_name, restored, split_name
from ..sample.data import Data
from ..sample.sample import Sample, exact_column, listed_numbers

MAX_TERMS = 500
RESERVED = ("intercept", "sigma", "rho", "inverse_mills")


@dataclass(frozen=True)
class Covariate:
    """A numerical covariate or, if it has ``levels``, a category whose first level is the baseline."""

    axis: Axis
    levels: tuple[str, ...] | None = None
    noise: tuple[float, ...] = ()
    """The share of each term's variance that the stated errors account for."""
    groups: Covariate | None = None
    """A category in each of whose levels this has a slope of its own."""

    @property
    def terms(self) -> list[str]:
        levels = self.levels[1:] if self.levels else self.groups and self.groups.levels
        return [f"{self.axis.name}[{level}]" for level in levels] if levels else [self.axis.name]

    def evaluate(self, data: Data) -> Array:
        """The terms at new rows."""
        name = self.axis.name
        if self.levels is None:
            values, signs, axis = listed_numbers(name, name, data)
            if signs is not None:
                refuse_rows(signs != 0, name, "are limits", "Predictions need exact covariates.")
            values = np.atleast_1d(self.axis.take(values, axis.unit, name))
            return values[None] if self.groups is None else values * memberships(self.groups.evaluate(data))
        text = np.atleast_1d(np.strings.strip(unmask(data[name])[0].astype(str)))
        fix = f"The fit knows {', '.join(map(repr, self.levels))}."
        refuse_rows(~np.isin(text, self.levels), name, "are not levels that were fitted", fix, text)
        return np.array([text == level for level in self.levels[1:]], dtype=float)


def memberships(dummies: Any) -> Array:
    """A row for each level of a category, from those of all but the first."""
    return np.vstack((1 - np.sum(dummies, axis=0), dummies))


def listed_errors(axis: Axis, data: Data) -> Array | None:
    """Those in the column ``e_NAME``, where a catalogue or the reader puts them."""
    name = f"e_{axis.name}"
    if name not in data or isinstance(data[name], Sample) or unmask(data[name])[0].dtype.kind not in "fiu":
        return None
    found = numbers(data[name], name)
    with suppress(InputError):  # in another kind of unit, such as percent, they are not errors of these numbers
        return axis.take_step(found.values, found.unit, name).clip(0)
    return None


def _read_covariate(
    name: str, argument: Any, data: Data, size: int, is_group: bool = False
) -> tuple[Covariate, list[Array]]:
    name, group = split_name(name, data)
    argument = split_name(argument, data)[0] if isinstance(argument, str) else argument
    column = data.resolve(argument, name)[0]
    is_categorical = is_group or getattr(getattr(column, "dtype", None), "name", "") == "category"
    cells = np.zeros(0) if isinstance(column, Sample) else unmask(column)[0]
    errors = column.rows.error if isinstance(column, Sample) else None
    if group is None and cells.shape == (size,) and (cells.dtype.kind == "U" or is_categorical):
        found, index = categories(column, name, size, data.origin)
        levels = np.array(found, dtype=str)
        parsed = parse_cells(levels)
        # Numbers with a stray word or a limit among them are a damaged measurement, not a category.
        is_damaged = parsed.unreadable[index].mean() < 0.5 and (parsed.unreadable.any() or parsed.signs is not None)
        is_measured = not parsed.unreadable.any() and (parsed.values % 1 > 0).any()
        if is_categorical or not (is_damaged or is_measured or parsed.errors is not None):
            if not 1 < levels.size <= min(MAX_TERMS, size - 1):
                raise InputError(f"{name!r} is text with {levels.size} distinct values, so it cannot be a category.")
            dummies = [(index == level).astype(float) for level in range(1, levels.size)]
            return Covariate(Axis(name), tuple(levels.tolist())), dummies
        errors = None if parsed.errors is None else parsed.errors[..., index]
    values, axis = exact_column(argument, name, data, size)
    if errors is None and isinstance(argument, str):
        errors = listed_errors(axis, data)
    groups, members = None, np.ones((1, 1))
    if group is not None:
        groups, dummies = _read_covariate(group, group, data, size, is_group=True)
        members = memberships(dummies)
    terms = [values] if groups is None else list(values * members)
    noise = []
    if errors is not None:
        variances = np.nan_to_num(errors) ** 2
        noise = [np.mean(variances * each) / (term.var() or np.inf) for each, term in zip(members, terms, strict=True)]
    return Covariate(Axis(name, axis.unit, axis.is_bare_log), None, tuple(noise), groups), terms


def require_exact(shifts: Mapping[str, float]) -> None:
    """Refuse covariates whose errors would move the fit by more than its own error. ``shifts`` are in those errors."""
    for name, shift in shifts.items():
        if abs(shift) > 1:
            raise InputError(
                f"The errors in the covariates would move the slope in {name!r} by {abs(shift):.1f} times its error. "
                "errors_in_variables allows for them. To take them as exact, pass "
                "exact_covariates=True."
            )


class Design:
    """An intercept and covariates, each centred and scaled. ``matrix`` has a row for each term."""

    def __init__(self, covariates: Any, data: Data, size: int, rows: Array | None = None) -> None:
        """If ``rows`` is given, only those are read, and the others may hold anything."""
        covariates = {name: restored(argument) for name, argument in by_name(covariates).items()}
        if clash := [name for name in covariates if name in RESERVED]:
            raise InputError(
                f"{clash[0]!r} is the name of a fitted parameter. Rename the covariate by passing a dict, such as "
                f"{{'{clash[0]}_x': '{clash[0]}'}}."
            )
        if rows is not None:
            data, size = data.take(rows, size), rows.size
        # Groups that have their own slopes have their own intercepts, or the fit would depend on the zero of x.
        groups = [group for _, group in (split_name(name, data) for name in covariates) if group is not None]
        covariates |= {group: group for group in groups}
        read = [_read_covariate(name, each, data, size, name in groups) for name, each in covariates.items()]
        self.covariates = [covariate for covariate, _ in read]
        self.names = ["intercept", *(term for covariate in self.covariates for term in covariate.terms)]
        if len(self.names) > MAX_TERMS:
            raise InputError(f"The model has {len(self.names)} terms, and the most allowed is {MAX_TERMS}.")
        self.units = [None, *(covariate.axis.step_unit for covariate in self.covariates for _ in covariate.terms)]
        self.matrix = np.empty((len(self.names), size))
        self.matrix[0] = 1.0
        self.centres, self.scales = np.zeros(len(self.names)), np.ones(len(self.names))
        for term, values in enumerate((values for _, columns in read for values in columns), start=1):
            self.centres[term] = centre = values.mean()
            row = np.subtract(values, centre, out=self.matrix[term])
            self.scales[term] = scale = np.sqrt(row @ row / size)
            if not scale > RELATIVE * abs(centre):
                raise InputError(f"{self.names[term]!r} is constant, and so collinear with the intercept. Drop it.")
            row /= scale

    def attenuation(self, coefficients: Array) -> Array:
        """How far the covariates' errors have pulled each standardised coefficient, by moments (Fuller 1987)."""
        noise = np.concatenate([[0.0], *(each.noise or np.zeros(len(each.terms)) for each in self.covariates)])
        if not noise.any():
            return noise
        moments = self.matrix @ self.matrix.T / self.matrix.shape[1]
        return -np.linalg.lstsq(moments - np.diag(np.minimum(noise, 0.99)), noise * np.nan_to_num(coefficients))[0]

    def involved(self, direction: Array) -> str:
        """The covariates that take part in a combination of terms."""
        weight = np.abs(direction[1:])
        names = [
            repr(name)
            for name, share in zip(self.names[1:], weight, strict=True)
            if share > 1e-4 * np.abs(direction).max()
        ]
        return " and ".join(names) or "the intercept"

    def is_clearly_independent(self, chosen: Array) -> bool:
        """Whether a few of the chosen rows already tell every term apart, which spares a pass over them all."""
        stride = max(chosen.size // 2000, 1)
        matrix = self.matrix[:, ::stride][:, chosen[::stride]]
        eigenvalues = np.linalg.eigvalsh(matrix @ matrix.T)
        return bool(eigenvalues[0] > 1e-6 * eigenvalues[-1])

    def require_independent(self, rows: Any = slice(None)) -> None:
        """Refuse covariates that are collinear on the given rows."""
        matrix = self.matrix[:, rows]
        if matrix.shape[1] < matrix.shape[0]:
            return  # the estimator reports too few rows, which is the real cause
        eigenvalues, vectors = np.linalg.eigh(matrix @ matrix.T)
        if eigenvalues[0] < 1e-12 * eigenvalues[-1]:
            raise InputError(f"The covariates {self.involved(vectors[:, 0])} are collinear. Drop one of them.")

    def spans(self, other: Design) -> bool:
        """Whether every term of another design on the same rows is a combination of these."""
        fit = np.linalg.lstsq(self.matrix @ self.matrix.T, self.matrix @ other.matrix.T)[0]
        return bool(np.abs(other.matrix - fit.T @ self.matrix).max() < 1e-6)

    def joined(self, other: Design) -> Design:
        """With the terms of another design after its own, for fitting only."""
        design = copy(self)
        design.names, design.matrix = self.names + other.names[1:], np.vstack((self.matrix, other.matrix[1:]))
        return design

    def repeated(self, index: Array) -> Design:
        """The design with its rows repeated, or reordered."""
        design = copy(self)
        design.matrix = self.matrix[:, index]
        return design

    def at(self, data: Any) -> Array:
        """The standardised matrix at new rows, or at the fitted ones if ``data`` is None."""
        if data is None:
            return self.matrix
        table = data.data if isinstance(data, Sample) else Data(data)
        rows = [row for covariate in self.covariates for row in covariate.evaluate(table)]
        if not rows:
            return np.ones((1, table.size or 1))
        if len({row.size for row in rows} - {1}) > 1:
            raise InputError("The covariates given for the prediction differ in length.")
        return (np.array(np.broadcast_arrays(1.0, *rows)) - self.centres[:, None]) / self.scales[:, None]

    def rows_of(self, covariate: Covariate) -> list[int]:
        """Where its terms are in the matrix."""
        return [self.names.index(term) for term in covariate.terms]

    def values(self, rows: Any) -> Array:
        """Some terms, as they were given."""
        return self.matrix[rows] * self.scales[rows, None] + self.centres[rows, None]

    def to_physical(self) -> Array:
        """The matrix that takes coefficients of the standardised terms to coefficients of the covariates."""
        transform = np.diag(1 / self.scales)
        transform[0, 1:] = -self.centres[1:] / self.scales[1:]
        return transform
