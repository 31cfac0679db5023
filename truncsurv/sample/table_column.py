"""What astropy asks of a column that is not an array, so that a Sample can sit in a Table."""

from dataclasses import replace
from typing import Any

import numpy as np
from astropy.table import Column, Table
from astropy.utils.data_info import MixinInfo

from .axis import Axis
from .data import Data
from .rows import ABOVE, BELOW, BETWEEN, UNKNOWN, Rows
from .storage import parts_of


def _cell_text(cell: Any) -> str:
    rows = cell.rows
    side, value = rows.side[0], rows.value[0]
    if side == UNKNOWN:
        return "?"
    if side == BETWEEN:
        return f"{value:.6g} to {rows.top[0]:.6g}"
    text = {BELOW: "<", ABOVE: ">"}.get(side, "") + f"{value:.6g}"
    below, above = rows.errors
    if side or below is None or np.isnan(below[0]):
        return text
    return f"{text} +/- {below[0]:.3g}" if below[0] == above[0] else f"{text} +{above[0]:.3g} -{below[0]:.3g}"


class SampleInfo(MixinInfo):
    attrs_from_parent = frozenset({"unit"})
    mask_val = np.ma.masked
    _represent_as_dict_primary_data = "data"

    @staticmethod
    def default_format(cell: Any) -> str:
        return _cell_text(cell)

    def get_sortable_arrays(self) -> list[Any]:
        return [self._parent.rows.value, self._parent.rows.side]

    def new_like(self, cols: list[Any], length: int, metadata_conflicts: str = "warn", name: str | None = None) -> Any:
        """For ``vstack``: rows that say nothing, in the unit of the first column, for it to fill."""
        axis = next((each.axis for each in cols if each.unit is not None), cols[0].axis)
        blank = cols[0].from_rows(replace(axis, name=name or axis.name), Rows.unknown(length))
        blank.info.description = cols[0].info.description
        return blank

    def _represent_as_dict(self, attrs: Any = None) -> dict[str, Any]:
        """For astropy's own writers: a structured column, which any reader loads and `Sample` takes back."""
        parts = parts_of(self._parent.rows) | {"side": self._parent.rows.side}  # blank text would come back masked
        structured = Column(Table(parts).as_array(), name=self.name, unit=self.unit)
        return structured.info._represent_as_dict() | {"__class__": "astropy.table.column.Column"}


class TableColumn:
    """The part of a Sample that a Table calls."""

    info = SampleInfo()
    ndim = 1
    rows: Rows
    axis: Axis
    _data: Data

    @property
    def shape(self) -> tuple[int]:
        return (len(self.rows),)

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def _table(self) -> Any:
        return self.info.parent_table if "info" in self.__dict__ else None

    @property
    def named_axis(self) -> Axis:
        """In a table, a Sample goes by its column's name."""
        name = self.info.name if "info" in self.__dict__ else None
        return self.axis if name in (None, self.axis.name) else replace(self.axis, name=name)

    @property
    def data(self) -> Data:
        """The columns that go with the rows: those of the table that it is in, and then its own."""
        return self._data if self._table is None else Data(self._table).joined(self._data)

    def detached(self: Any) -> Any:
        """A Sample that no table can sort or rename."""
        if "info" not in self.__dict__:
            return self
        data = self._data if self._table is None else Data(self._table, copy=True).joined(self._data)
        return self.from_rows(self.named_axis, self.rows, data, self.dropped)

    def _with_info(self, other: Any) -> Any:
        if "info" in self.__dict__:
            type(self).info.__set__(other, self.info)
        return other

    def copy(self: Any) -> Any:
        """The same sample. Its arrays are shared, since nothing changes them."""
        return self._with_info(self.from_rows(self.named_axis, self.rows, self._data))

    def take(self: Any, indices: Any, axis: int = 0) -> Any:
        return self[indices]

    def insert(self: Any, index: int, values: Any, axis: int = 0) -> Any:
        """For ``add_row``."""
        new = values if hasattr(values, "bounds") else type(self)(np.atleast_1d(values))
        pieces = [self[:index].detached(), new, self[index:].detached()]
        return self._with_info(self.stacked_column(pieces, list(map(len, pieces))))

    def argsort(self, **keywords: Any) -> Any:
        """By listed value, with an upper limit before a detection at the same value."""
        return np.lexsort((self.rows.side, self.rows.value))

    def __setitem__(self: Any, rows: Any, new: Any) -> None:
        """For a Table, which sorts, stacks and masks its columns in place."""
        size = len(self.rows)
        index = np.atleast_1d(np.arange(size)[rows])
        data = self._data
        if new is np.ma.masked:
            fresh = Rows.unknown(index.size)
        else:
            new = new if hasattr(new, "bounds") else type(self)(np.atleast_1d(new))
            fresh = self.stacked_column([self.from_rows(self.axis, Rows.unknown(0)), new], [0, len(new)]).rows
            if len(fresh) not in (1, index.size):
                raise ValueError(f"Cannot put {len(fresh)} rows in the place of {index.size}.")
            data = new._data if index.size == size == len(new) else Data(None)
        source = np.arange(size)
        source[index] = size + np.arange(index.size) % len(fresh)
        self.__dict__.update(rows=Rows.stacked([self.rows, fresh]).take(source), _data=data)
