"""One number with its error, which may be a limit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import QTable

from .result import ONE_SIGMA, Interval, Result, sigmas


def with_unit(values: Any, unit: Any) -> Any:
    """A new Quantity; with no unit, a float or the array."""
    if unit is None:
        return float(values) if np.ndim(values) == 0 else values
    return np.array(values, dtype=float) << unit


def bare(value: Any) -> float:
    return float(getattr(value, "value", value))


def plus_minus(value: float, error: float) -> str:
    """A value with its error to two significant figures."""
    if not (0 < error < math.inf and math.isfinite(value)):
        return f"{value:.6g}" if error == 0 or math.isnan(value) else f"{value:.6g} (error not bounded)"
    power = math.floor(math.log10(max(abs(value), error)))
    power = 0 if -3 <= power <= 4 else power
    decimals = min(max(0, 1 + power - math.floor(math.log10(error))), 15)
    text = f"{value / 10.0**power:.{decimals}f} +/- {error / 10.0**power:.{decimals}f}"
    return f"({text})e{power}" if power else text


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Result):
    """A number with its one-sigma error.

    Attributes
    ----------
    value, error : float or Quantity
        Where the interval is not symmetric, ``error`` is half the width of the 68.27% interval.
    limit : {"", "<", ">"}
        Whether the true value is only known to lie below, or above, ``value``.
    least : float, Quantity or None
        Where ``value`` is an upper bound of something that cannot be negative, the lower bound.
    """

    method: str
    _value: float
    _error: float | None
    _bounds: Callable[[float], tuple[float, float]] | None = None
    limit: str = ""
    _unit: Any = None
    _step_unit: Any = None
    notes: Sequence[str] = ()
    references: Sequence[str] = ()
    _least: float | None = None

    @property
    def least(self) -> Any:
        return None if self._least is None else with_unit(self._least, self._unit)

    @property
    def range_text(self) -> str:
        """Both ends of a value that has two, with digits enough to tell them apart, and its error."""
        assert self._least is not None
        gap = max(self._value - self._least, 1e-5 * self._value)
        digits = max(math.floor(math.log10(self._value)) - math.floor(math.log10(gap)) + 1, 3)
        return f"{self._least:.{digits}g} to {self._value:.{digits}g} +/- {float(f'{self._bare_error():.2g}'):g}"

    @property
    def value(self) -> Any:
        return with_unit(self._value, self._unit)

    def _bare_error(self) -> float:
        if self._error is not None:
            return self._error
        assert self._bounds is not None
        lower, upper = self._bounds(ONE_SIGMA)
        return (upper - lower) / 2

    @property
    def error(self) -> Any:
        return with_unit(self._bare_error(), self._step_unit)

    def interval(self, level: float = ONE_SIGMA) -> Interval:
        """The confidence interval. An end that the data do not bound is infinite."""
        reach = sigmas(level)
        if self._bounds is not None:
            lower, upper = self._bounds(level)
        else:
            lower, upper = self._value - reach * self._bare_error(), self._value + reach * self._bare_error()
        lower, upper = -math.inf if self.limit == "<" else lower, math.inf if self.limit == ">" else upper
        if self._least is not None:
            lower = max(self._least - reach * self._bare_error(), 0.0)
        return Interval(with_unit(lower, self._unit), with_unit(upper, self._unit), level)

    @property
    def text(self) -> str:
        """The value, error and unit on one line."""
        if math.isnan(self._value):
            return "not determined"
        if self._least is not None:
            return f"{self.range_text} {self._unit or ''}".strip()
        error = self._bare_error()
        number = f"{self._value:.6g}" if self.limit and math.isinf(error) else plus_minus(self._value, error)
        bound = {"<": "(an upper bound)", ">": "(a lower bound)", "": ""}[self.limit]
        return " ".join(filter(None, (self.limit, number, str(self._unit or ""), bound)))

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        lower, upper = self.interval(level)
        row = {"estimate": self.value, "error": self.error, "lower": lower, "upper": upper}
        row |= {} if self._least is None else {"estimate_least": self.least}
        columns = {"l_estimate": [self.limit]} | {name: np.atleast_1d(cell) for name, cell in row.items()}
        return self._table(columns, level=level, notes=list(self.notes))

    def _notes(self) -> list[str]:
        return [self.text, *self.notes]
