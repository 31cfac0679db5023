"""The face that every result shows: text, HTML, a table and its references."""

import html
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import QTable
from scipy.special import erf, ndtri, stdtrit

from .. import __version__
from ..errors import InputError
from ..io.writer import FORMAT_VERSION, ResultTable

ONE_SIGMA = 0.6827
ROWS_PRINTED = 40


def sigmas(level: float) -> float:
    """The half-width, in standard deviations, of a normal interval that holds ``level``."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(ndtri(0.5 + level / 2))


def widened(level: float, degrees: float | None) -> float:
    """The normal level that reaches as far as Student's t does, where an error rests on few ``degrees`` of freedom."""
    sigmas(level)
    return level if degrees is None else min(float(erf(stdtrit(degrees, 0.5 + level / 2) / 2**0.5)), 1 - 1e-15)


def central(draws: Any, level: float) -> Any:
    """The central interval of draws along their first axis, as (lower, upper).

    A level too high for them to resolve is reached by stretching the widest interval that they do, as for a normal.
    """
    resolved = min(level, 1 - 4 / (len(draws) + 1))
    stretch = sigmas(level) / sigmas(resolved)
    lower, middle, upper = np.quantile(draws, [0.5 - resolved / 2, 0.5, 0.5 + resolved / 2], axis=0, method="weibull")
    return np.array([lower, upper]) if stretch == 1 else middle + stretch * np.array([lower - middle, upper - middle])


class Interval(tuple[Any, Any]):
    """A pair (lower, upper) that knows its ``level``."""

    level: float

    def __new__(cls, lower: Any, upper: Any, level: float) -> Interval:
        interval = super().__new__(cls, (lower, upper))
        interval.level = level
        return interval

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (*self, self.level)

    def __repr__(self) -> str:
        if np.ndim(self[0]):
            return f"({self[0]}, {self[1]}) at {100 * self.level:.4g}%"
        return f"[{self[0]:.6g}, {self[1]:.6g}] at {100 * self.level:.4g}%"


class ReadOnly(Mapping[str, Any]):
    """A mapping that cannot be changed and, unlike a mapping proxy, can be pickled."""

    def __init__(self, items: Any) -> None:
        self._items = {name: frozen(value) for name, value in dict(items).items()}

    def __getitem__(self, name: str) -> Any:
        return self._items[name]

    def __iter__(self) -> Any:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


def frozen(value: Any) -> Any:
    """The value, made read-only if it is an array."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value


def _cell_text(cell: Any) -> str:
    return "--" if cell is None else f"{cell:.5g}" if isinstance(cell, float) else str(cell)


class Result(ABC):
    """An immutable result that describes itself."""

    method: str
    references: Sequence[str] = ()
    """The papers to cite for the method."""

    @abstractmethod
    def to_table(self) -> QTable:
        """The result as a table, with its method and settings in ``meta``."""

    @abstractmethod
    def _notes(self) -> list[str]:
        """What a reader must know beside the numbers."""

    def _printed(self) -> Mapping[str, Sequence[Any]]:
        """The columns of the summary, if it has any."""
        return {}

    def _table(self, columns: Mapping[str, Any], **settings: Any) -> QTable:
        meta = {"format_version": FORMAT_VERSION, "software": f"truncsurv {__version__}", "method": self.method}
        meta |= {name: value.item() if isinstance(value, np.generic) else value for name, value in settings.items()}
        return ResultTable(dict(columns), meta=meta | {"references": list(self.references)})

    def _printed_rows(self) -> list[list[str]]:
        columns = self._printed()
        rows = [[_cell_text(cell) for cell in row] for row in zip(*columns.values(), strict=True)]
        if len(rows) > ROWS_PRINTED:
            rows[ROWS_PRINTED // 2 : -ROWS_PRINTED // 2] = [["..."] * len(columns)]
        return [list(columns), *rows] if columns else []

    def _lines(self) -> list[str]:
        return [*self._notes(), *([f"Cite: {'; '.join(self.references)}"] if self.references else [])]

    def __str__(self) -> str:
        rows = self._printed_rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
        return "\n".join([self.method, *(f"  {line}" for line in table + self._lines())])

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for index, row in enumerate(self._printed_rows())
            for tag in ["td" if index else "th"]
        )
        notes = "".join(f"<li>{html.escape(line)}</li>" for line in self._lines())
        # The classes stop a notebook from typesetting dollar signs in users' names.
        title = f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(self.method)}</b>'
        return f"{title}{f'<table>{rows}</table>' if rows else ''}<ul>{notes}</ul></div>"
