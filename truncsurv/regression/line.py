"""The result of a straight line between two samples, either of which may have limits or errors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..sample.axis import Axis
from ..sample.data import Data
from ..sample.rows import Rows
from ..sample.sample import Sample
from .design import Design
from .regression import Regression
from .view import View


def slope_design(x: Sample) -> Design:
    """The design of a line in the listed values of x, whose coefficient is called ``"slope"``."""
    listed = Sample.from_rows(x.axis, replace(x.rows, side=np.zeros_like(x.rows.side), top=None))
    return Design({"slope": listed}, Data(None), len(x))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Line(Regression):
    """A `Regression` of ``y`` on ``x``, with the parameters ``"intercept"`` and ``"slope"``."""

    x: Sample

    def predict(self, data: Any = None, kind: str = "latent", *, level: float | None = None) -> Any:
        """The line at values of x, given as they are or in a table's column of x's name; by default at its own."""
        if hasattr(data, "keys") and not hasattr(data, "to_frame"):
            table = Data(data)
            name = next((name for name in (self.x.name, "x", "slope") if name in table), self.x.name)
            data = Sample(name, data=table, missing_values=[]) if np.ndim(table[name]) else table[name]
        return super().predict(None if data is None else {"slope": data}, kind, level=level)

    def _notes(self) -> list[str]:
        return [self.x.summary, *super()._notes()]

    def _x_rows(self, view: View) -> Rows:
        return self.x.rows

    def _x_axis(self, view: View) -> Axis:
        return self.x.axis
