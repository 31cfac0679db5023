"""Named columns, kept row for row with a sample."""

from collections.abc import Sequence
from copy import copy as shallow_copy
from typing import Any

import numpy as np
from astropy.table import MaskedColumn

from .._kernels import Array
from ..errors import InputError, nearest_names
from ..io.journal.headings import undecorated
from .axis import Axis
from .cargo import CHANGED, KEY, Cargo, bare_values, cargo_of
from .columns import as_array, column_attribute, unmask


def _column_names(table: Any) -> list[Any]:
    if isinstance(table, np.ndarray) and table.dtype.names:
        return list(table.dtype.names)
    if hasattr(table, "keys"):
        return list(table.keys())
    if hasattr(table, "schema") and hasattr(table, "columns"):  # pyarrow and polars
        return list(getattr(table, "column_names", None) or table.columns)
    raise InputError(f"data must be a Table, a DataFrame or a dict of columns, not {type(table).__name__}.")


def _is_pandas(column: Any) -> bool:
    return hasattr(column, "isna")


def _rows_of(column: Any, rows: Array) -> Any:
    if hasattr(column, "is_null") or hasattr(column, "uncertainty"):
        cells, mask, unit = unmask(column)
        column = MaskedColumn(cells, mask=False if mask is None else mask, unit=unit)
    if _is_pandas(column):
        return column.iloc[rows]
    return column[rows] if hasattr(column, "dtype") or hasattr(column, "bounds") else as_array(column)[rows]


def _length(column: Any) -> int | None:
    shape = getattr(column, "shape", None)
    if shape is not None:
        return shape[0] if len(shape) else None
    return len(column) if isinstance(column, (list, tuple)) or hasattr(column, "is_null") else None


def _index_of(column: Any) -> Any:
    return column.index if _is_pandas(column) else None


def reordering(labels: Any, other: Any, name: str) -> Array | None:
    """Where each of one pandas index's labels is in another, if that has the same ones in another order."""
    if labels is None or other is None or len(labels) != len(other) or labels.equals(other):
        return None
    if not (labels.isin(other).all() and other.isin(labels).all()):
        return None
    if not (labels.is_unique and other.is_unique):
        raise InputError(
            f"{name!r} has the same index in another order, with repeated labels, so its rows cannot be matched. Sort "
            "both alike, or pass .to_numpy() to pair them by position."
        )
    return other.get_indexer(labels)


class Data:
    """A table, which of its rows are left, and what the user said about reading it."""

    def __init__(self, table: Any, *, copy: bool = False) -> None:
        if isinstance(table, Data):
            self.__dict__.update(table.__dict__)
            return
        self._columns: dict[Any, Any] = {} if table is None else {name: table[name] for name in _column_names(table)}
        if copy:
            # Sorting the user's table in place must not part the covariates from their values.
            self._columns = {
                name: each.copy() if hasattr(each, "copy") else each for name, each in self._columns.items()
            }
        self._rows: Array | None = None
        self._earlier: tuple[tuple[int, Array], ...] = ()
        """Each number of rows that it has had, and which of those are left."""
        self._index = _index_of(table)
        self.drops_missing = False
        self.missing_values: Any = None
        self.explained: frozenset[str] = frozenset()
        """Columns whose meaning a keyword has given."""
        self.passed_over = 0
        """How many of the rows that are gone said nothing."""

    def changed(self, **attributes: Any) -> Data:
        changed = shallow_copy(self)
        changed.__dict__.update(attributes)
        return changed

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    @property
    def keys(self) -> list[Any]:
        """What the table calls its columns, which a DataFrame may do by number."""
        return list(self._columns)

    @property
    def names(self) -> list[str]:
        return [name for name in self._columns if isinstance(name, str)]

    @property
    def origin(self) -> Array | None:
        """Each row's number in the user's table, if some have been left out."""
        return self._rows

    @property
    def labels(self) -> Any:
        """Each row's label, if it came from pandas."""
        return self._index if self._index is None or self._rows is None else self._index[self._rows]

    @property
    def all_labels(self) -> Any:
        """Those of the rows that have been left out too."""
        return self._index

    def indexed_like(self, column: Any) -> Data:
        """With a Series' labels, if it has none of its own."""
        has_none = self._index is None and self._rows is None
        return self.changed(_index=column.index) if has_none and _is_pandas(column) else self

    def full_name(self, name: str) -> str:
        """A column's name as the table has it, given with or without its number, unit and note mark."""
        if name in self._columns:
            return name
        if not self._columns:
            raise InputError(f"{name!r} reads as a column name, but there is no table. Pass it as data=.")
        matches = [each for each in self.names if undecorated(each) == name]
        if len(matches) != 1:
            raise InputError(f"There is no column {name!r}. {nearest_names(name, matches or self._columns)}")
        return matches[0]

    def __getitem__(self, name: str) -> Any:
        column = self._columns[self.full_name(name)]
        return column if self._rows is None else _rows_of(column, self._rows)

    def get(self, name: str) -> Any:
        return None if name not in self._columns else self[name]

    def peek(self, name: str) -> Any:
        """A column with all the rows that it ever had, for its type and description."""
        return self._columns[name]

    @property
    def size(self) -> int:
        """The number of rows."""
        if self._rows is not None:
            return self._rows.size
        if not self._columns:
            return 0
        length = _length(next(iter(self._columns.values())))
        return 1 if length is None else length

    def take(self, rows: Array, size: int | None = None) -> Data:
        """``size`` is the present number of rows, which lets an array of that length be matched later."""
        earlier = [(length, left[rows]) for length, left in self._earlier]
        if size is not None and size != rows.size:
            earlier.append((size, rows))
        return self.changed(_rows=rows if self._rows is None else self._rows[rows], _earlier=tuple(earlier))

    def aligned(self, column: Any, name: str, size: int | None = None) -> Any:
        """A column from outside the table, matched to these rows: by its pandas index, or from before some left."""
        length = _length(column)
        if length is None:
            return column
        for labels, rows in ((self.labels, None), (self._index, self._rows)):
            order = reordering(labels, _index_of(column), name)
            if order is not None:
                return _rows_of(column, order if rows is None else order[rows])
        if self._rows is None or length == (self._rows.size if size is None else size):
            return column
        left = next((left for earlier, left in reversed(self._earlier) if earlier == length), None)
        return column if left is None else _rows_of(column, left)

    def resolve(self, argument: Any, keyword: str) -> tuple[Any, str]:
        """The column that an argument is or names, and what to call it in messages."""
        if isinstance(argument, str):
            return self[argument], self.full_name(argument)
        name = column_attribute(argument, "name") or keyword
        return self.aligned(argument, name), name

    def joined(self, other: Data) -> Data:
        """With the columns of another table of the same rows, where their names are new."""
        new = [name for name in other.keys if name not in self._columns]
        told = {
            "explained": self.explained | other.explained,
            "drops_missing": self.drops_missing or other.drops_missing,
            "missing_values": other.missing_values if self.missing_values is None else self.missing_values,
        }
        if not new:
            return self.changed(**told)
        if not self._columns:
            return other.changed(**told)
        if self._rows is None and other._rows is None:
            return self.changed(_columns=self._columns | {name: other._columns[name] for name in new}, **told)
        columns = {name: self[name] for name in self.keys} | {name: other[name] for name in new}
        return self.changed(_columns=columns, _rows=None, _earlier=(), _index=self.labels, **told)

    @classmethod
    def stacked(cls, tables: Sequence[Data], sizes: Sequence[int]) -> Data:
        """The rows of all. A column is masked where a table lacks it, and left out if its kinds or units clash."""
        if len(tables) == 1:
            return tables[0]
        columns = {}
        for name in dict.fromkeys(name for table in tables for name in table.keys):
            column = _stacked_column([table.get(name) for table in tables], sizes)
            if column is not None:
                columns[name] = column
        explained = frozenset().union(*(table.explained for table in tables))
        return cls(columns).changed(explained=explained, drops_missing=all(table.drops_missing for table in tables))


def _stacked_column(pieces: list[Any], sizes: Sequence[int]) -> Any:
    present = [piece for piece in pieces if piece is not None]
    sample = next((piece for piece in present if hasattr(piece, "bounds")), None)
    if sample is not None:
        return type(sample).stacked_column(pieces, sizes)
    parts = [None if piece is None else unmask(piece) for piece in pieces]
    found = [part for part in parts if part is not None]
    # A column of flags that happens to be all blank has no kind of its own.
    filled = [part for part in found if part[1] is None or not part[1].all()] or found
    if any(cells.ndim != 1 for cells, _, _ in found) or len({cells.dtype.kind == "U" for cells, _, _ in filled}) > 1:
        return None
    axis = Axis("the first", filled[0][2])
    blank = np.zeros(1, dtype=filled[0][0].dtype)
    stacked = []
    for part, size in zip(parts, sizes, strict=True):
        if part is None or not any(part is each for each in filled):
            stacked.append(np.ma.array(blank.repeat(size), mask=True))
            continue
        cells, mask, unit = part
        if (unit is None) != (axis.unit is None) or axis.reverses(unit):
            return None
        try:
            stacked.append(np.ma.array(axis.take(cells, unit, "it"), mask=False if mask is None else mask))
        except InputError:
            return None
    column = MaskedColumn(
        np.ma.concatenate(stacked), unit=axis.unit, description=column_attribute(present[0], "description")
    )
    cargos = list(map(cargo_of, pieces))
    if any(cargo is not None and cargo.is_changed for cargo in cargos):
        sides = [
            np.zeros(size, np.int8) if each is None or each.sides is None else each.sides
            for each, size in zip(cargos, sizes, strict=True)
        ]
        lost = next((cargo.lost for cargo in cargos if cargo is not None and cargo.lost), "")
        column.__dict__[KEY] = Cargo(bare_values(column).copy(), np.concatenate(sides), None, True, lost)
        column.meta[CHANGED] = "a column"
    return column
