"""Sums, products and powers of two independent sets of rows. Either may be one exact number for all."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._kernels import Array
from ..errors import InputError, refuse_rows
from .axis import Axis
from .maps import MAPS, image, mapped, scaled_errors, signs, with_windows_on_one_side
from .rows import BELOW, DETECTED, UNKNOWN, Rows


class Operand(NamedTuple):
    axis: Axis
    rows: Rows

    @property
    def assumes_positive(self) -> bool:
        """Whether a positive upper limit bounds a positive number. On a logarithmic axis it need not."""
        return not self.axis.is_logarithmic


def _joined_sides(value: Array, first: Array, second: Array, has_unknown: bool) -> Rows:
    """Limits that point one way add up. Those that point opposite ways say nothing."""
    side = first | second
    says_nothing = first * second < 0
    if has_unknown:
        says_nothing |= (first == UNKNOWN) | (second == UNKNOWN)
    if says_nothing.any():
        side = side + says_nothing.view(np.int8) * (np.int8(UNKNOWN) - side)
        np.putmask(value, says_nothing, np.nan)
    return Rows(value, side)


def _by_sides(value: Array, a: Rows, b: Rows, a_direction: Any, b_direction: Any) -> Rows:
    """For a result that is monotonic in both, on rows with no intervals."""
    if not b.is_censored:
        return Rows(value, np.broadcast_to(a.turned_sides(a_direction), value.shape))
    if not a.is_censored:
        return Rows(value, np.broadcast_to(b.turned_sides(b_direction), value.shape))
    return _joined_sides(
        value, a.turned_sides(a_direction), b.turned_sides(b_direction), a.has_unknown or b.has_unknown
    )


def _in_quadrature(terms: list[tuple[Array, Array | None]]) -> tuple[Array | None, Array | None]:
    if len(terms) < 2:
        return terms[0] if terms else (None, None)

    def summed(first: Array, second: Array) -> Array:
        # np.hypot is several times slower, and needed only where the squares would overflow.
        total = np.sqrt(first * first + second * second)
        is_safe = np.fmax.reduce(total, initial=0) < 1e150 and np.fmin.reduce(total, initial=1) > 1e-150
        return total if is_safe else np.hypot(first, second)

    (a_below, a_above), (b_below, b_above) = terms
    if a_above is None and b_above is None:
        return summed(a_below, b_below), None
    above = summed(a_below if a_above is None else a_above, b_below if b_above is None else b_above)
    return summed(a_below, b_below), above


def _common(a: Operand, b: Operand, column: str) -> Array | None:
    first, second = getattr(a.rows, column), getattr(b.rows, column)
    if first is not None and second is not None and not np.allclose(first, second, 1e-9, 0):
        raise InputError(f"{a.axis.name!r} and {b.axis.name!r} have different {column}=. Give them to one only.")
    return second if first is None else first


def _completed(
    result: Rows,
    a: Operand,
    b: Operand,
    operation: Callable[[Array, Array], Array],
    slopes: tuple[Callable[[], Any], Callable[[], Any]],
) -> Rows:
    """With the errors, windows, thresholds and weights. ``slopes`` give the derivative in each operand."""
    changes: dict[str, Any] = {name: _common(a, b, name) for name in ("weights", "counts")}
    weighted = a.rows if a.rows.weights is not None or b.rows.weight_scale == 1 else b.rows
    changes["weight_scale"] = weighted.weight_scale
    noisy = [(each.rows, slope()) for each, slope in zip((a, b), slopes, strict=True) if each.rows.error is not None]
    changes["error"], changes["error_above"] = _in_quadrature([scaled_errors(*each) for each in noisy])
    if len(noisy) == 1 and np.ndim(noisy[0][1]) == 0 and noisy[0][1]:
        changes["noise_rate"] = noisy[0][0].noise_rate / float(noisy[0][1])

    moves = (lambda end: operation(end, b.rows.value), lambda end: operation(a.rows.value, end))
    for own, other, move, slope in zip((a, b), (b, a), moves, slopes, strict=True):
        if own.rows.is_truncated:
            if other.rows.is_truncated or other.rows.is_censored:
                raise InputError(
                    f"{own.axis.name!r} is truncated and {other.axis.name!r} is not exact, so the result has no one "
                    "window. Analyse them apart, or make the Sample without its window."
                )
            changes["window_low"], changes["window_high"] = image(*own.rows.window, move, slope())
        if own.rows.threshold is not None and not other.rows.is_censored:
            changes["threshold"] = move(own.rows.threshold)
    return replace(result, **changes).tidied()


def add(a: Operand, b: Operand, sign: int = 1) -> Rows:
    """``a + sign * b``."""
    x, y = a.rows, b.rows
    operation = np.add if sign > 0 else np.subtract
    with np.errstate(all="ignore"):
        if x.top is None and y.top is None:
            result = _by_sides(operation(x.value, y.value), x, y, 1, sign)
        elif sign > 0:
            result = Rows.between(x.low + y.low, x.high + y.high)
        else:
            result = Rows.between(x.low - y.high, x.high - y.low)
        return _completed(result, a, b, operation, (lambda: 1.0, lambda: float(sign)))


class _Range(NamedTuple):
    """The two ends of each row in two rows, and which are open: infinite, or only assumed."""

    ends: Array
    is_open: Array

    @classmethod
    def of(cls, operand: Operand) -> _Range:
        rows = operand.rows
        ends = np.array([rows.low, rows.high]).reshape(2, -1)
        is_open = np.isinf(ends)
        if operand.assumes_positive:
            ends[0, np.reshape((rows.side == BELOW) & (rows.value > 0), -1)] = 0.0
        return cls(ends, is_open)


def _product_of_ranges(a: Operand, b: Operand, divides: bool) -> Rows:
    """The extremes are among the four corners. One that is reached only at an open end stays infinite."""
    first, second = _Range.of(a), _Range.of(b)
    ends = second.ends
    if divides:
        # An end at zero is approached from the row's own side of it.
        ends = np.where(ends == 0, 0.0 * signs(b.rows, b.axis.name, "ratio", b.assumes_positive), ends)
    corners = (np.divide if divides else np.multiply)(first.ends[:, None], ends[None]).reshape(4, -1)
    is_open = (first.is_open[:, None] | second.is_open[None]).reshape(4, -1)
    bounds = []
    for extreme, infinity in ((np.fmin, -np.inf), (np.fmax, np.inf)):
        closed = extreme.reduce(np.where(is_open, np.nan, corners))
        bounds.append(np.where(closed == extreme.reduce(corners), closed, infinity))
    return Rows.between(*bounds)


def _has_known_signs(operand: Operand) -> bool:
    """Whether every row has the sign of its listed value, and no interval."""
    rows = operand.rows
    if not rows.is_censored:
        return True
    if rows.top is not None or not operand.assumes_positive:
        return False
    return bool(np.fmin.reduce(rows.value) > 0 or not ((rows.value <= 0) & (rows.side != DETECTED)).any())


def _direction(values: Array) -> Any:
    """Their signs; or one +1 for all, which is much the commonest case."""
    return (
        1
        if np.fmin.reduce(np.atleast_1d(values), initial=np.inf) > 0
        else np.sign(np.nan_to_num(values)).astype(np.int8)
    )


def multiply(a: Operand, b: Operand, divides: bool = False) -> Rows:
    x, y = a.rows, b.rows
    operation = np.divide if divides else np.multiply
    with np.errstate(all="ignore"):
        value = operation(x.value, y.value)
        y_direction = _direction(y.value) if x.is_censored or divides else 1
        if divides and not isinstance(y_direction, int):
            is_zero = np.broadcast_to((y.value == 0) & (y.side == DETECTED), value.shape)
            refuse_rows(is_zero, b.axis.name, "are zero, and cannot divide", "Leave those rows out.")
        # Against an exact number, a limit is monotonic whatever its own sign.
        is_monotonic = x.top is None and (not y.is_censored or _has_known_signs(a))
        is_monotonic &= y.top is None and (not (x.is_censored or divides) or _has_known_signs(b))
        if is_monotonic:
            x_direction = _direction(x.value) if y.is_censored else 1
            result = _by_sides(value, x, y, y_direction, -x_direction if divides else x_direction)
        else:
            result = _product_of_ranges(a, b, divides)
        if divides:
            if y.is_truncated:
                b = Operand(b.axis, with_windows_on_one_side(y, b.axis.name, "ratio"))
            return _completed(result, a, b, operation, (lambda: 1 / y.value, lambda: -value / y.value))
        return _completed(result, a, b, operation, (lambda: y.value, lambda: x.value))


def power(base: Operand, exponent: Operand) -> Rows:
    """``exp(exponent * log(base))``, for a positive base."""
    logarithm = (
        mapped(base.rows, MAPS[np.log], base.axis.name) if base.rows.value.ndim else Rows.exact(np.log(base.rows.value))
    )
    product = multiply(Operand(Axis(base.axis.name, None, True), logarithm), exponent)
    result = mapped(product, MAPS[np.exp], exponent.axis.name)
    # The way through the logarithm rounds a little, where one step would not.
    with np.errstate(all="ignore"):
        direct = base.rows.value**exponent.rows.value
        return replace(result, value=np.where(np.abs(direct / result.value - 1) < 1e-9, direct, result.value))
