"""Named parameters, and the point of order one on which optimisers and samplers work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._kernels import Array

LARGEST_LOG = 700.0
"""Just short of where the exponential overflows."""


@dataclass(frozen=True)
class Parameter:
    """Its coordinate is 0 at ``start``, and 1 a ``scale`` away; or a factor of e away, if ``is_log``."""

    name: str
    start: float = 0.0
    scale: float = 1.0
    unit: Any = None
    is_log: bool = False
    is_scatter: bool = False
    """A scatter enters only as its square, so its sign means nothing, and its default prior is flat in its value."""
    is_correlation: bool = False
    """The coordinate is then the inverse hyperbolic tangent."""
    low: float = -np.inf
    high: float = np.inf
    error_unit: Any = None
    """That of a difference, where the unit does not imply it."""
    direction: Array | None = None
    """The coordinate as a combination of the point's, if it is not one of them. NaN means that it has no error."""

    @classmethod
    def through(cls, name: str, value: float, gradient: Array, point: Array, unit: Any, is_log: bool = False) -> Self:
        """A function of the point, from its value and its gradient there: the delta method."""
        if is_log and value > 0:
            direction = gradient / value
            return cls(name, float(value * np.exp(-direction @ point)), unit=unit, is_log=True, direction=direction)
        return cls(name, float(value - gradient @ point), unit=unit, direction=gradient)

    @property
    def step_unit(self) -> Any:
        """Plain dex or mag for a logarithm."""
        return self.error_unit or getattr(self.unit, "function_unit", self.unit)

    def value(self, coordinate: Any) -> Any:
        if self.is_correlation:
            return np.tanh(coordinate)
        if self.is_log:
            return self.start * np.exp(np.minimum(coordinate, LARGEST_LOG))
        value = self.start + self.scale * coordinate
        return np.abs(value) if self.is_scatter else value

    def coordinate(self, value: Any) -> Any:
        with np.errstate(divide="ignore"):
            if self.is_correlation:
                return np.arctanh(np.clip(value, -1, 1))
            if self.is_log:
                return np.log(np.maximum(value, 0) / self.start)
        return (value - self.start) / self.scale

    def slope(self, coordinate: Any) -> Any:
        """That of the value in the coordinate."""
        if self.is_correlation:
            return 1 - np.tanh(coordinate) ** 2
        return self.value(coordinate) if self.is_log else self.scale


class Parameters:
    """Several parameters of one point, which is at ``start`` before a fit. It may have more coordinates than they."""

    def __init__(self, parameters: Sequence[Parameter], start: Array | None = None) -> None:
        self._parameters = list(parameters)
        self.names = [each.name for each in parameters]
        size = len(parameters) if start is None else start.size
        self.directions = np.eye(len(parameters), size)
        self.bounds = np.outer([-np.inf, np.inf], np.ones(size))
        self.domain = self.bounds.copy()
        """The bounds of intervals and draws. Unlike the optimiser's, they stop a scatter at zero."""
        for index, each in enumerate(parameters):
            if each.direction is None:
                self.bounds[:, index] = each.coordinate(np.array([each.low, each.high]))
                self.domain[:, index] = each.coordinate(np.array([0.0 if each.is_scatter else each.low, each.high]))
            else:
                self.directions[index] = each.direction
        self._known_directions = np.nan_to_num(self.directions)
        self.start = np.clip(np.zeros(size) if start is None else start, *self.bounds)

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __getitem__(self, name: str) -> Parameter:
        return self._parameters[self.names.index(name)]

    def coordinates(self, points: Array) -> Array:
        """For one point or many, with the parameters along the first axis."""
        return np.moveaxis(points @ self._known_directions.T, -1, 0)

    def values(self, points: Array) -> Array:
        return np.array([each.value(at) for each, at in zip(self, self.coordinates(points), strict=True)])

    def point(self, values: Array) -> Array:
        """The inverse of `values`, where each parameter has a coordinate of its own."""
        return np.array([each.coordinate(value) for each, value in zip(self, values, strict=True)])

    def slopes(self, point: Array) -> Array:
        return np.array([each.slope(at) for each, at in zip(self, self.coordinates(point), strict=True)])

    def on_bounds(self, point: Array) -> Array:
        # Optimisers stop within about this of a bound that they lean on.
        return (point < self.bounds[0] + 1e-7) | (point > self.bounds[1] - 1e-7)
