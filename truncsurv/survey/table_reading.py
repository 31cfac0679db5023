"""Read a catalogue's columns for a survey, and keep account of the rows that are left out."""

from dataclasses import replace
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError, refuse_rows, require_choice
from ..io.units import parse_unit
from ..sample.axis import Axis
from ..sample.columns import unmask
from ..sample.data import Data
from ..sample.reading import Reading
from .space import Space


class Column(NamedTuple):
    values: Array
    axis: Axis
    signs: Array
    is_bare: bool
    """Whether the table gave it no unit."""

    @property
    def name(self) -> str:
        return self.axis.name


class TableReading:
    """One table on its way through a survey's limits. Each row is left out for the first reason that applies."""

    def __init__(self, table: Any, missing: str, missing_values: Any) -> None:
        require_choice("missing", missing, ("raise", "drop"))
        self.data = Data(table, copy=True)
        self.excluded: dict[str, Array] = {}
        self.kept: Array = np.ones(0, dtype=bool)
        self.is_single_precision = False
        self._options = missing, missing_values
        self._has_no_columns = table is not None and not self.data.keys
        self._is_sized = False

    def exclude(self, rows: Array, reason: str) -> None:
        new = np.flatnonzero(rows & self.kept)
        if new.size:
            self.excluded[reason] = np.union1d(self.excluded.get(reason, new), new)
            self.kept[new] = False

    def require_rows(self, size: int, what: str) -> None:
        if not self._is_sized:
            self.kept = np.ones(size, dtype=bool)
            self._is_sized = True
        if size != self.kept.size:
            raise InputError(f"{what} has {size} rows, and needs one for each of {self.kept.size}.")

    def exclude_blank(self, is_blank: Array, name: str, better_fix: str = "") -> None:
        if self._options[0] == "raise":
            fix = f'{better_fix}To leave them out, pass missing="drop".'
            refuse_rows(is_blank & self.kept, name, "are masked or NaN", fix)
        self.exclude(is_blank, f"no value of {name}")

    def optional(self, argument: Any, keyword: str) -> Array:
        """Numbers with no unit, one for each row or for all, which may be NaN."""
        if np.isscalar(argument) and not isinstance(argument, str):
            return np.full(self.kept.size, argument, dtype=float)
        if self._has_no_columns and isinstance(argument, str):
            argument = np.zeros(0)
        reading = Reading(argument, self.data, None, "drop", self._options[1])
        self.require_rows(reading.size, keyword)
        refuse_rows(reading.sides() != 0, keyword, "are limits", "Give a PDF for each of them.")
        return Axis(keyword).take(reading.screened(reading.listed.values, keyword), reading.axis.unit, keyword)

    def unit(self, argument: Any) -> Any:
        return None if argument is None or self._has_no_columns else unmask(self.data.resolve(argument, "")[0])[2]

    def column(self, argument: Any, keyword: str, bare_unit: Any = None, label: Any = None) -> Column:
        """It may be blank only in rows that are already left out. ``label`` is a unit that the user gave for it."""
        if self._has_no_columns and isinstance(argument, str):
            argument = np.zeros(0)
        reading = Reading(argument, self.data, label, *self._options)
        axis = replace(reading.axis, name=keyword) if reading.axis.name == "values" else reading.axis
        reading.axis = replace(axis, unit=bare_unit) if axis.unit is None else axis
        self.require_rows(reading.size, repr(axis.name))
        values = reading.screened(reading.listed.values, axis.name)
        blank = np.isnan(values) & self.kept
        reading.require(blank, axis.name)
        self.exclude(blank, f"no value of {axis.name}")
        self.is_single_precision |= reading.listed.is_single_precision
        return Column(values, reading.axis, reading.sides(), axis.unit is None)

    def refuse_limits(self, column: Column, needed: str) -> None:
        fix = f"Each object needs a measured {needed}: remove those rows."
        refuse_rows(self.kept & (column.signs != 0), column.name, "are limits", fix)

    def on_depth_axis(self, argument: Any, keyword: str, space: Space, bare_unit: Any) -> Array:
        """A column of redshifts or distances."""
        column = self.column(argument, keyword, bare_unit)
        self.refuse_limits(column, space.name)
        unit = column.axis.unit
        if space.cosmology is None:
            return space.axis.take(column.values, unit, repr(column.name))
        if unit is not None and not unit.is_equivalent(u.one):
            raise InputError(f"{column.name!r} is in {unit}, but a redshift has no unit.")
        return column.values

    def distances_from_parallaxes(self, argument: Any, space: Space, unit: Any) -> Array:
        column = self.column(argument, "parallax", parse_unit(unit))
        self.refuse_limits(column, "distance")
        if column.axis.unit is None and column.values.size:
            raise InputError(f"{column.name!r} has no unit. Give one, such as parallax_unit='mas'.")
        arcseconds = Axis("a parallax", u.arcsec).take(column.values, column.axis.unit, repr(column.name))
        with np.errstate(divide="ignore"):
            return u.pc.to(space.unit) / arcseconds
