"""A regression as it is seen along one covariate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import InputError, require_choice
from .design import Design, memberships

MOST_GROUPS = 10
"""As many as there are colours."""
KNOTS, FEWEST_VALUES = 40, 6
FOLLOWS = 0.01
"""A term that a curve in x predicts to this share of its spread is a function of x, such as its square."""


class View:
    """The line follows x, with every term that is a function of it. The first category's groups get a line each."""

    def __init__(self, design: Design, name: str | None) -> None:
        if len(design.names) == 1:
            raise InputError("A fit with no covariates has no line to draw.")
        self._design = design
        by_name = {term: each for each in design.covariates for term in each.terms}
        by_name |= {each.axis.name: each for each in design.covariates if each.levels is None}
        if name is None:
            name = next((each.axis.name for each in design.covariates if each.levels is None), design.names[1])
        require_choice("covariate", name, list(by_name))
        self.covariate = by_name[name]
        is_numerical = self.covariate.levels is None
        self.name = self.covariate.axis.name if is_numerical else name
        self._own = design.rows_of(self.covariate) if is_numerical else [design.names.index(name)]
        self.x = design.values(self._own).sum(axis=0)

        categories = (each for each in design.covariates if each.levels and len(each.levels) <= MOST_GROUPS)
        self.groups = self.covariate.groups or (next(categories, None) if is_numerical else None)
        self._dummies = [] if self.groups is None else design.rows_of(self.groups)
        others = [row for row in range(1, len(design.names)) if row not in self._own + self._dummies]
        curves = {row: self._as_function_of_x(design.matrix[row]) for row in others}
        self._followers = {row: curve for row, curve in curves.items() if curve is not None}
        self.held = [row for row in others if row not in self._followers]
        """The terms that are held at their means."""

    def _as_function_of_x(self, term: Array) -> Any:
        from scipy.interpolate import CubicSpline

        places, first = np.unique(self.x, return_index=True)
        if places.size < FEWEST_VALUES:
            return None
        # Every other one, so that the rest can test the curve.
        knots = np.unique(np.linspace(0, places.size - 1, min(KNOTS, places.size // 2 + 1)).astype(int))
        curve = CubicSpline(places[knots], term[first[knots]])
        return curve if np.sqrt(np.mean((curve(self.x) - term) ** 2)) < FOLLOWS else None

    def held_part(self) -> Array:
        """The design with only the terms that are held."""
        matrix = np.zeros(self._design.matrix.shape)
        matrix[self.held] = self._design.matrix[self.held]
        return matrix

    def lines(self) -> Iterator[tuple[str | None, Array, Array, Array]]:
        """For each group: its name, its rows, places along x, and the design at those."""
        design = self._design
        levels = (self.groups and self.groups.levels) or [None]
        members = memberships(design.values(self._dummies)) > 0.5
        for index, (level, rows) in enumerate(zip(levels, members, strict=True)):
            x = np.linspace(self.x[rows].min(), self.x[rows].max(), 100)
            values = np.tile(design.centres[:, None], x.size)
            is_level = np.arange(len(levels))[:, None] == index
            values[self._dummies] = is_level[1:]
            values[self._own] = x if self.covariate.groups is None else is_level * x
            matrix = (values - design.centres[:, None]) / design.scales[:, None]
            matrix[0] = 1.0
            for row, curve in self._followers.items():
                matrix[row] = curve(x)
            yield level, rows, x, matrix
