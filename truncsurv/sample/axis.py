"""The axis that a sample's numbers lie on: its unit, its direction, and conversions onto it."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError
from ..io.units import parse_unit
from ..results.estimate import with_unit


@lru_cache(maxsize=256)
def _log_scale(unit: Any) -> Any:
    """The plain unit (mag, dex) of a logarithmic unit, or None for a linear one."""
    if unit is None:
        return None
    if isinstance(unit, u.LogUnit):
        return unit.function_unit
    if isinstance(unit, u.UnrecognizedUnit):
        if re.search(r"mag(?![ge]|n(?!itude))|^(AB|Vega)$", unit.name, re.IGNORECASE):
            return u.mag
        return u.dex if re.match(r"dex|log|\[", unit.name, re.IGNORECASE) else None
    scales = [base for base, power in zip(unit.bases, unit.powers, strict=True) if power == 1]
    # Compared by name, since astropy holds mag and dex to be equivalent.
    return next((base for base in scales if re.fullmatch(r"\w?mag|dex", base.name)), None)


def is_surface_brightness(unit: Any) -> bool:
    """Whether a unit is like mag/arcsec2, which is the magnitude of a flux per area and not a magnitude divided."""
    scale = _log_scale(unit)
    return isinstance(unit, u.CompositeUnit) and scale is not None and (scale / unit).is_equivalent(u.sr)


@dataclass(frozen=True)
class Axis:
    """A name, a unit or None, and whether bare numbers are known to be logarithms."""

    name: str
    unit: Any = None
    is_bare_log: bool = False

    @property
    def is_magnitude(self) -> bool:
        scale = _log_scale(self.unit)
        return scale is not None and scale.name.endswith("mag")

    @property
    def is_logarithmic(self) -> bool:
        return self.is_bare_log or _log_scale(self.unit) is not None

    @property
    def floor(self) -> float:
        """The ``floor`` of the rule for ties."""
        return float(self.is_logarithmic)

    @property
    def step_unit(self) -> Any:
        """The unit of a difference or an error: plain dex or mag on a logarithmic axis."""
        scale = _log_scale(self.unit)
        return self.unit if scale is None or isinstance(self.unit, u.CompositeUnit) else scale

    def quantity(self, values: Any) -> Any:
        """Values on the axis, with its unit if it has one."""
        return with_unit(values, self.unit)

    def step(self, values: Any) -> Any:
        """Differences along the axis, with their unit if there is one."""
        return with_unit(values, self.step_unit)

    def text(self, value: float) -> str:
        return f"{value:.6g} {self.unit or ''}".strip()

    def faint_side(self, keyword: str, instead: str) -> int:
        """-1 if fainter means numerically lower, +1 if higher. It cannot be told without a unit."""
        if self.unit is None:
            raise InputError(
                f"{self.name!r} has no unit, so {keyword} cannot tell whether fainter means a lower number (a flux) "
                f"or a higher one (a magnitude). Give unit=, or use {instead}."
            )
        return 1 if self.is_magnitude else -1

    def reverses(self, unit: Any) -> bool:
        """Whether numbers in ``unit`` run the other way from numbers on this axis."""
        return unit is not None and self.unit is not None and Axis("", unit).is_magnitude != self.is_magnitude

    def take(self, values: Array, unit: Any, what: str) -> Array:
        """Convert numbers in ``unit`` onto the axis. Numbers with no unit are on it already."""
        if unit is None or unit is self.unit:
            return values
        if self.unit is None:
            if unit == u.one:
                return values
            raise InputError(f"{what} is in {unit}, but {self.name!r} has no unit. Give it one with unit=.")
        scales = _log_scale(unit), _log_scale(self.unit)
        is_plain = scales[0] is unit or scales[1] is self.unit
        if str(unit).replace(" ", "") == str(self.unit).replace(" ", "") or (
            is_plain and str(scales[0]) == str(scales[1])
        ):
            return values
        mismatch = InputError(f"{what} is in {unit}, which cannot be converted to {self.unit}, as {self.name!r} is.")
        if is_plain and (None in scales or self.reverses(unit)):
            raise mismatch
        try:
            with np.errstate(all="ignore"):
                if is_surface_brightness(unit) and is_surface_brightness(self.unit):
                    ratio = (self.unit / scales[1]).to(unit / scales[0])
                    return scales[0].to(scales[1], values) + u.mag.to(scales[1], 2.5 * np.log10(ratio))
                if scales[0] is None and scales[1] is not None:
                    values = np.maximum(values, 0.0)  # no flux is below zero on a logarithmic axis
                return np.asarray(unit.to(self.unit, values), dtype=float)
        except (u.UnitsError, ValueError, TypeError) as error:
            raise mismatch from error

    def take_step(self, steps: Array, unit: Any, what: str) -> Array:
        """Convert differences, such as errors, onto the axis."""
        if is_surface_brightness(self.unit) and unit is not None and _log_scale(unit) is not None:
            return Axis(self.name, _log_scale(self.unit)).take(steps, _log_scale(unit), what)
        return Axis(self.name, self.step_unit).take(steps, Axis("", unit).step_unit, what)

    def logarithm(self) -> Axis:
        if self.is_logarithmic:
            raise InputError(
                f"{self.name!r} is already logarithmic ({self.unit or 'log10'}). To change its unit, use .to()."
            )
        if self.unit is None:
            return Axis(f"log {self.name}", None, is_bare_log=True)
        if isinstance(self.unit, u.UnrecognizedUnit):
            return Axis(f"log {self.name}", u.UnrecognizedUnit(f"dex({self.unit})"))
        return Axis(f"log {self.name}", u.dex if self.unit == u.one else u.dex(self.unit))

    def antilogarithm(self) -> Axis:
        """The linear axis of one in dex."""
        name = re.sub(r"(?i)^(?:log|lg)(?:10)?[_ ]?(?=.)", "", self.name)
        name = name[1:-1] if re.fullmatch(r"\([^()]*\)", name) else name
        if isinstance(self.unit, u.UnrecognizedUnit):
            return Axis(name, u.UnrecognizedUnit(re.sub(r"^(?:dex|log_?(?:10)?)? ?[(\[]?|[)\]]$", "", self.unit.name)))
        return Axis(name, None if self.unit is None else getattr(self.unit, "physical_unit", u.one))


def unit_ratio(numerator: Any, denominator: Any) -> Any:
    """The unit of a slope. Either may be None, or a label that astropy cannot divide."""
    if denominator is None:
        return numerator
    if isinstance(numerator, u.UnrecognizedUnit) or isinstance(denominator, u.UnrecognizedUnit):
        return u.UnrecognizedUnit(f"({numerator or 1}) / ({denominator})")
    return (u.one if numerator is None else numerator) / denominator


def labelled_axis(name: str, own_unit: Any, given_unit: Any) -> Axis:
    """The axis of a column, where ``unit=`` may label it but never contradict it."""
    if given_unit is None:
        return Axis(name, own_unit)
    unit = parse_unit(given_unit) or u.one
    # Plain "mag" or "dex" says nothing of the zero point, so naming one refines it.
    refines = own_unit is not None and _log_scale(own_unit) is own_unit and str(_log_scale(unit)) == str(own_unit)
    if own_unit is not None and not refines and str(own_unit) != str(unit) and own_unit != unit:
        raise InputError(
            f"{name!r} is in {own_unit}, which conflicts with the given unit, {unit}. A unit only labels bare numbers: "
            "leave it out and convert with 'to' or, if the table's unit is wrong, correct it there."
        )
    return Axis(name, unit)
