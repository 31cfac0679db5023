"""Functions of one variable, and what they do to limits, intervals, windows and errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import InputError, refuse_rows
from .rows import ABOVE, BELOW, BETWEEN, UNKNOWN, Rows

LN_10 = float(np.log(10))


@dataclass(frozen=True)
class Map:
    name: str
    function: Callable[[Array], Array]
    slope: Callable[[Array], Any]
    direction: int = 1
    """+1 if it rises on positive numbers, -1 if it falls, and 0 if it goes up and down."""
    on_negatives: int | None = None
    """The same for negative numbers, or 0 if it is undefined there; None if it is one monotonic function."""
    assumes_positive: bool = True
    """Whether a positive upper limit bounds a positive number, as in a power or a logarithm."""
    noise_rate: Callable[[float], float] | None = None
    """What becomes of `Rows.noise_rate`. By default the noise is then taken as normal on the new axis."""


def _logarithm(function: Any, decade: float) -> Map:
    """``decade`` is its value at 10."""
    return Map(
        "logarithm", function, lambda x: decade / (LN_10 * x), 1, 0, noise_rate=lambda rate: 0.0 if rate else 1 / decade
    )


def power_map(exponent: float) -> Map:
    direction = 1 if exponent > 0 else -1
    on_negatives: int | None = 0
    if exponent == round(exponent):
        on_negatives = -direction if exponent % 2 == 0 else direction if exponent < 0 else None
    return Map(
        f"power {exponent:g}", lambda x: x**exponent, lambda x: exponent * x ** (exponent - 1), direction, on_negatives
    )


MAPS = {
    np.negative: Map("negative", np.negative, lambda x: -1.0, -1, noise_rate=lambda rate: -rate),
    np.positive: Map("value", np.positive, lambda x: 1.0, noise_rate=lambda rate: rate),
    np.absolute: Map("absolute value", np.absolute, np.sign, 1, -1, assumes_positive=False),
    np.log10: _logarithm(np.log10, 1.0),
    np.log: _logarithm(np.log, LN_10),
    np.log2: _logarithm(np.log2, np.log2(10)),
    np.log1p: Map("logarithm", np.log1p, lambda x: 1 / (1 + x)),
    np.exp: Map("exponential", np.exp, np.exp),
    np.exp2: Map("exponential", np.exp2, lambda x: np.log(2) * np.exp2(x)),
    np.expm1: Map("exponential", np.expm1, np.exp),
    np.cbrt: Map("cube root", np.cbrt, lambda x: 1 / (3 * np.cbrt(x) ** 2)),
    np.sinh: Map("sinh", np.sinh, np.cosh),
    np.cosh: Map("cosh", np.cosh, np.sinh, 1, -1, assumes_positive=False),
    np.tanh: Map("tanh", np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    np.arcsinh: Map("arcsinh", np.arcsinh, lambda x: 1 / np.hypot(1, x)),
    np.arccosh: Map("arccosh", np.arccosh, lambda x: 1 / np.sqrt(x * x - 1)),
    np.arctanh: Map("arctanh", np.arctanh, lambda x: 1 / (1 - x * x)),
    np.arcsin: Map("arcsin", np.arcsin, lambda x: 1 / np.sqrt(1 - x * x)),
    np.arccos: Map("arccos", np.arccos, lambda x: -1 / np.sqrt(1 - x * x), -1),
    np.arctan: Map("arctan", np.arctan, lambda x: 1 / (1 + x * x)),
    np.sin: Map("sine", np.sin, np.cos, 0),
    np.cos: Map("cosine", np.cos, lambda x: -np.sin(x), 0),
    np.tan: Map("tangent", np.tan, lambda x: 1 / np.cos(x) ** 2, 0),
    np.radians: Map("radians", np.radians, lambda x: np.pi / 180),
    np.degrees: Map("degrees", np.degrees, lambda x: 180 / np.pi),
}
MAPS |= {np.fabs: MAPS[np.absolute], np.deg2rad: MAPS[np.radians], np.rad2deg: MAPS[np.degrees]}
POWERS = {np.sqrt: 0.5, np.square: 2.0, np.reciprocal: -1.0}
TEN_TO_THE = Map("power of 10", lambda x: 10.0**x, lambda x: LN_10 * 10.0**x)


def signs(rows: Rows, name: str, what: str, assumes_positive: bool) -> Array:
    """Which side of zero each row is on. One that could be on either is refused."""
    value, side = rows.value, rows.side
    is_negative = (value < 0) | ((value == 0) & (side == BELOW))
    could_be_either = (side == ABOVE) & is_negative
    if not assumes_positive:
        could_be_either |= (side == BELOW) & ~is_negative
    if rows.top is not None:
        could_be_either |= (side == BETWEEN) & is_negative & (rows.top > 0)
    fix = f"The {what} is not monotonic across zero. Leave those rows out, or bound them with Sample.between."
    refuse_rows(could_be_either, name, "could be of either sign", fix)
    return 1 - 2 * is_negative.view(np.int8)


def scaled_errors(rows: Rows, slope: Any) -> tuple[Array, Array | None]:
    """The errors below and, if they differ, above, to first order. A falling slope makes them change places."""
    assert rows.error is not None
    size = np.abs(slope)
    if rows.error_above is None:
        return rows.error * size, None
    rises = np.greater_equal(slope, 0)
    return np.where(rises, rows.error, rows.error_above) * size, np.where(rises, rows.error_above, rows.error) * size


def image(low: Array, high: Array, function: Callable[[Array], Array], direction: Any) -> tuple[Array, Array]:
    """That of a range, in order. An open end stays infinite, and so does one at which the function is undefined."""
    first, second = function(low), function(high)
    first = np.where(np.isfinite(low) & np.isfinite(first), first, np.where(direction < 0, np.inf, -np.inf))
    second = np.where(np.isfinite(high) & np.isfinite(second), second, np.where(direction < 0, -np.inf, np.inf))
    return np.where(direction < 0, second, first), np.where(direction < 0, first, second)


def with_windows_on_one_side(rows: Rows, name: str, what: str) -> Rows:
    """If all the objects are on one side of zero, a window that reaches across it is open on that side."""
    low, high = rows.window
    if (rows.value < 0).any() and (rows.value > 0).any() and ((low < 0) & (high > 0)).any():
        raise InputError(f"The windows of {name!r} hold both signs, and the {what} is not monotonic across zero.")
    return replace(
        rows,
        window_low=np.where((rows.value >= 0) & (low < 0), -np.inf, low),
        window_high=np.where((rows.value < 0) & (high >= 0), np.inf, high),
    )


def _directions(rows: Rows, chosen: Map, name: str, assumes_positive: bool) -> Any:
    """Whether the map rises or falls over each row's range, or over all of them."""
    if not chosen.direction:
        fix = f"The {chosen.name} is not monotonic, so it takes only exact values."
        refuse_rows((rows.side != 0) & (rows.side != UNKNOWN), name, "are limits or intervals", fix)
        if rows.is_truncated:
            raise InputError(f"{name!r} is truncated. {fix}")
        return 1
    assumes_positive &= chosen.assumes_positive
    if not chosen.on_negatives or (assumes_positive and np.fmin.reduce(rows.value, initial=np.inf) > 0):
        return chosen.direction
    sign = signs(rows, name, chosen.name, assumes_positive)
    return np.where(sign > 0, np.int8(chosen.direction), np.int8(chosen.on_negatives))


def _require_defined(rows: Rows, chosen: Map, name: str) -> None:
    """An interval needs only an end in the domain, and a lower limit of zero only says nothing."""
    is_defined = np.isfinite(chosen.function(rows.value)) | np.isnan(rows.value)
    is_defined |= (rows.side == ABOVE) & (rows.value == 0)
    if rows.top is not None:
        is_defined |= (rows.side == BETWEEN) & np.isfinite(chosen.function(rows.top))
    problem = "are zero or negative, and have no" if chosen.on_negatives == 0 else "have no finite"
    fix = "Make them upper limits (see Sample.from_snr), or leave those rows out."
    refuse_rows(~is_defined, name, f"{problem} {chosen.name}", fix, rows.value)


def mapped(rows: Rows, chosen: Map, name: str, assumes_positive: bool = True) -> Rows:
    """``assumes_positive`` is false on a logarithmic axis, where zero is nothing special."""
    direction = _directions(rows, chosen, name, assumes_positive)
    changes: dict[str, Any] = {"noise_rate": chosen.noise_rate(rows.noise_rate) if chosen.noise_rate else 0.0}
    with np.errstate(all="ignore"):
        value = chosen.function(rows.value)
        has_gaps = not np.isfinite(value.sum()) and bool((np.isfinite(value) == np.isnan(rows.value)).any())
        if has_gaps:
            _require_defined(rows, chosen, name)
        if rows.top is None and not has_gaps:
            changes |= {"value": value, "side": rows.turned_sides(direction)}
        else:
            ends = Rows.between(*image(rows.low, rows.high, chosen.function, direction))
            changes |= {"value": ends.value, "side": ends.side, "top": ends.top}
        if rows.is_truncated:
            seen = rows if chosen.on_negatives is None else with_windows_on_one_side(rows, name, chosen.name)
            changes["window_low"], changes["window_high"] = image(*seen.window, chosen.function, direction)
        if rows.threshold is not None:
            changes["threshold"] = chosen.function(rows.threshold)
        if rows.error is not None:
            at = rows.value if rows.top is None else np.where(rows.side == BETWEEN, rows.top, rows.value)
            changes["error"], changes["error_above"] = scaled_errors(rows, chosen.slope(at))
    return replace(rows, **changes).tidied()
