"""What NumPy's functions do to an axis: its name, its unit, and whether it is logarithmic."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from ..errors import InputError
from .arithmetic import Operand, add, multiply, power
from .axis import Axis, is_surface_brightness, unit_ratio
from .maps import MAPS, POWERS, TEN_TO_THE, mapped, power_map, scaled_errors
from .rows import Rows

SYMBOLS = {np.add: "+", np.subtract: "-", np.multiply: "*", np.divide: "/", np.power: "^", np.float_power: "^"}
LONGEST_NAME = 60
ANGLES_IN = (np.sin, np.cos, np.tan)
ANGLES_OUT = {np.arcsin: u.rad, np.arccos: u.rad, np.arctan: u.rad, np.radians: u.rad, np.deg2rad: u.rad}
ANGLES_OUT |= {np.degrees: u.deg, np.rad2deg: u.deg}


class Step(NamedTuple):
    """The result's axis, and any conversion that each operand needs first."""

    axis: Axis
    conversions: tuple[Callable[[Any], Any] | None, ...]


def is_supported(ufunc: Any) -> bool:
    return ufunc in SYMBOLS or ufunc in MAPS or ufunc in POWERS


def _is_label(unit: Any) -> bool:
    return isinstance(unit, u.UnrecognizedUnit)


def is_ratio(unit: Any) -> bool:
    """Whether a unit is only a number in disguise, such as Earth masses per solar mass."""
    return isinstance(unit, u.CompositeUnit) and unit != u.one and unit.is_equivalent(u.one)


def _converter(source: Axis, unit: Any) -> Callable[[Any], Any] | None:
    if source.unit is None or source.unit is unit or source.unit == unit:
        return None
    target = Axis("the other operand", unit)
    return lambda values: target.take(values, source.unit, repr(source.name))


def _bracketed(name: str) -> str:
    return f"({name})" if any(f" {symbol} " in name for symbol in "+-*/") else name


def _named(a: Axis, b: Axis, symbol: str) -> str:
    """Only columns have names. A constant leaves the name alone, unless it is divided or taken from."""
    if not b.name or (not a.name and symbol in "+*"):
        return a.name or b.name
    name = f"{_bracketed(a.name or 'constant')} {symbol} {_bracketed(b.name)}"
    return name if len(name) <= LONGEST_NAME else "values"


def _is_bare_beside(axis: Axis, other: Axis) -> bool:
    """Bare numbers take the other's unit. Beside a logarithm, so do dimensionless ones."""
    return axis.unit is None or (other.is_logarithmic and axis.unit == u.one)


def _sum(a: Axis, b: Axis, sign: int, name: str) -> Step:
    if _is_bare_beside(b, a) or _is_bare_beside(a, b):
        # A column of plain numbers, such as 2 log d, may be the logarithm of something with a unit of its own.
        a, b = (
            Axis(own.name, u.dex) if isinstance(own.unit, u.DexUnit) and other.name else own
            for own, other in ((a, b), (b, a))
        )
    if _is_bare_beside(b, a):
        is_bare_log = a.is_bare_log or (b.is_bare_log and a.unit is None and sign > 0)
        return Step(Axis(name, a.unit, is_bare_log), (None, None))
    if _is_bare_beside(a, b):
        # Minus a logarithm is a multiple of it, and so a plain number. A magnitude taken from one is still in mag.
        unit = b.unit if sign > 0 or not b.is_logarithmic else u.mag if b.unit == u.mag else None
        return Step(Axis(name, unit), (None, None))
    if a.is_logarithmic != b.is_logarithmic:
        raise InputError(f"{a.name!r} is in {a.unit} and {b.name!r} in {b.unit}, and only one is a logarithm.")
    if not a.is_logarithmic:
        return Step(Axis(name, a.unit), (None, _converter(b, a.unit)))
    if a.is_magnitude != b.is_magnitude:
        raise InputError(f"{a.name!r} is in {a.unit} and {b.name!r} in {b.unit}. Multiply the dex by -2.5 first.")
    return _sum_of_logarithms(a, b, sign, name)


def _has_zero_point(unit: Any) -> bool:
    return isinstance(unit, u.LogUnit) or _is_label(unit) or is_surface_brightness(unit)


def _sum_of_logarithms(a: Axis, b: Axis, sign: int, name: str) -> Step:
    """Zero points multiply, so that a difference of like things is a colour or a ratio, in plain mag or dex."""
    plain = u.mag if a.is_magnitude else u.dex
    if not _has_zero_point(b.unit):
        return Step(Axis(name, a.unit), (None, _converter(b, plain if _has_zero_point(a.unit) else a.unit)))
    if not _has_zero_point(a.unit):
        return Step(Axis(name, b.unit if sign > 0 else plain), (_converter(a, plain), None))
    are_known = isinstance(a.unit, u.LogUnit) and isinstance(b.unit, u.LogUnit)
    if are_known and (sign > 0 or not a.unit.is_equivalent(b.unit)):
        return Step(Axis(name, a.unit + b.unit if sign > 0 else a.unit - b.unit), (None, None))
    is_convertible = are_known or (is_surface_brightness(a.unit) and is_surface_brightness(b.unit))
    return Step(Axis(name, plain), (None, _converter(b, a.unit) if is_convertible else None))


def _factor_unit(axis: Axis, other: Axis) -> Any:
    """A multiple of a logarithm is a plain number. But dex per kpc, or mag per day, is a unit like any other."""
    if not axis.is_logarithmic or (isinstance(axis.unit, u.CompositeUnit) and not is_surface_brightness(axis.unit)):
        return axis.unit
    is_rate = other.unit is not None and other.unit != u.one and not other.is_logarithmic
    return axis.step_unit if is_rate else None


def _product(a: Axis, b: Axis, divides: bool, name: str) -> Step:
    first, second = _factor_unit(a, b), _factor_unit(b, a)
    if divides:
        unit = u.one if first is not None and str(first) == str(second) else unit_ratio(first, second)
    elif first is None or second is None:
        unit = first or second
    else:
        unit = u.UnrecognizedUnit(f"({first}) ({second})") if _is_label(first) or _is_label(second) else first * second
    return Step(Axis(name, unit), (None, None))


def _to_the(axis: Axis, exponent: float) -> Step:
    name = f"{_bracketed(axis.name)}^{exponent:g}"
    if axis.unit is None or axis.is_logarithmic:
        return Step(Axis(name), (None,))
    unit = u.UnrecognizedUnit(f"({axis.unit})^{exponent:g}") if _is_label(axis.unit) else axis.unit**exponent
    return Step(Axis(name, unit), (None,))


def _as_number(axis: Axis, what: str) -> Callable[[Any], Any] | None:
    """For an argument that must have no dimension."""
    if axis.unit is None or axis.is_logarithmic:
        return None
    if _is_label(axis.unit) or not axis.unit.is_equivalent(u.one):
        raise InputError(
            f"{axis.name!r} is in {axis.unit}, but the {what} needs a plain number. Divide by a unit first."
        )
    return _converter(axis, u.one)


def _function_of(axis: Axis, ufunc: Any) -> Step:
    name = f"{ufunc.__name__}({axis.name})"
    if ufunc in POWERS or ufunc is np.cbrt:
        return _to_the(axis, POWERS.get(ufunc, 1 / 3))
    if ufunc is np.positive:
        return Step(axis, (None,))
    if ufunc in (np.negative, np.absolute, np.fabs):
        name = f"-{_bracketed(axis.name)}" if ufunc is np.negative else f"|{axis.name}|"
        return Step(Axis(name, _factor_unit(axis, Axis(""))), (None,))
    if ufunc is np.log10 and not axis.is_logarithmic:
        is_number = is_ratio(axis.unit)
        linear = Axis(_bracketed(axis.name), u.one if is_number else axis.unit)
        return Step(linear.logarithm(), (_converter(axis, u.one) if is_number else None,))
    if ufunc in (np.log10, np.log, np.log2):
        return Step(Axis(name), (_converter(axis, u.one) if is_ratio(axis.unit) else None,))
    is_angle = axis.unit is not None and not _is_label(axis.unit) and axis.unit.is_equivalent(u.rad)
    if ufunc in ANGLES_IN and is_angle:
        return Step(Axis(name), (_converter(axis, u.rad),))
    if ufunc in (np.radians, np.deg2rad, np.degrees, np.rad2deg) and is_angle:
        return Step(
            Axis(axis.name, ANGLES_OUT[ufunc]), (_converter(axis, u.deg if ANGLES_OUT[ufunc] == u.rad else u.rad),)
        )
    unit = None if axis.unit is None else ANGLES_OUT.get(ufunc)
    return Step(Axis(name, unit), (_as_number(axis, MAPS[ufunc].name),))


def _ten_to_the(axis: Axis) -> Step:
    if axis.is_magnitude or not axis.is_logarithmic:
        return Step(Axis(f"10^{_bracketed(axis.name)}"), (_as_number(axis, "exponent"),))
    return Step(axis.antilogarithm(), (None,))


def constant(operand: Operand) -> float | None:
    rows = operand.rows
    return float(rows.value) if rows.value.ndim == 0 else None


def planned(ufunc: Any, *operands: Operand) -> Step:
    if len(operands) == 1:
        return _function_of(operands[0].axis, ufunc)
    a, b = (each.axis for each in operands)
    name = _named(a, b, SYMBOLS[ufunc])
    if ufunc in (np.add, np.subtract):
        return _sum(a, b, 1 if ufunc is np.add else -1, name)
    if ufunc in (np.multiply, np.divide):
        return _product(a, b, ufunc is np.divide, name)
    exponent = constant(operands[1])
    if exponent is not None:
        convert = _as_number(b, "exponent")
        return Step(_to_the(a, exponent if convert is None else convert(exponent)).axis, (None, convert))
    if constant(operands[0]) == 10 and a.unit is None:
        step = _ten_to_the(b)
        return Step(step.axis, (None, *step.conversions))
    return Step(Axis(name), (_as_number(a, "base of a varying power"), _as_number(b, "exponent")))


def _converted(operand: Operand, convert: Callable[[Any], Any] | None) -> Operand:
    """Every conversion here is affine and rising."""
    if convert is None:
        return operand
    rows = operand.rows.mapped(convert, decreasing=False)
    if rows.error is not None:
        slope = np.diff(convert(np.array([0.0, 1.0])))[0]
        error, error_above = scaled_errors(rows, slope)
        rows = replace(rows, error=error, error_above=error_above)
    return Operand(operand.axis, rows)


def evaluated(ufunc: Any, step: Step, *given: Operand) -> Rows:
    operands = list(map(_converted, given, step.conversions, strict=True))
    first = operands[0]
    if len(operands) == 1:
        chosen = power_map(POWERS[ufunc]) if ufunc in POWERS else MAPS[ufunc]
        return mapped(first.rows, chosen, first.axis.name, first.assumes_positive)
    second = operands[1]
    if ufunc in (np.add, np.subtract):
        return add(first, second, 1 if ufunc is np.add else -1)
    if ufunc in (np.multiply, np.divide):
        return multiply(first, second, ufunc is np.divide)
    exponent, base = constant(second), constant(first)
    if exponent == 0:
        return replace(Rows.exact(np.ones(len(first.rows))), weights=first.rows.weights, counts=first.rows.counts)
    if exponent is not None:
        return mapped(first.rows, power_map(exponent), first.axis.name, first.assumes_positive)
    if base == 10:
        return mapped(second.rows, TEN_TO_THE, second.axis.name)
    if base is not None and not base > 0:
        raise InputError(f"The base of a varying power must be positive, not {base:g}.")
    return power(first, second)
