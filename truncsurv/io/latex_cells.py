"""Numbers and units as a journal prints them."""

import math
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from .markup import to_latex

MISSING = r"\ldots"
ERROR_DIGITS, FEWEST_DIGITS, MOST_DIGITS = 2, 3, 15
TYPED_DIGITS = 10
"""A column whose numbers all have no more digits than this was typed or rounded, and is printed as it is."""
SMALLEST_PLAIN, LARGEST_PLAIN = -3, 7
"""Powers of ten beyond these are written out as such. Julian dates are not."""
SYMBOLS = {
    "solMass": r"$M_\odot$",
    "solLum": r"$L_\odot$",
    "solRad": r"$R_\odot$",
    "earthMass": r"$M_\oplus$",
    "earthRad": r"$R_\oplus$",
    "jupiterMass": r"$M_{\rm Jup}$",
    "jupiterRad": r"$R_{\rm Jup}$",
    "Angstrom": r"\AA{}",
    "um": r"$\mu$m",
    "uJy": r"$\mu$Jy",
}


def _power(value: float) -> int:
    return int(f"{value:.14e}".partition("e")[2])


def _last_place(value: float) -> int:
    """The power of ten of the last digit that is not zero. Rounding in the last two bits is no digit."""
    mantissa, _, power = f"{value:.14e}".partition("e")
    return int(power) - len(mantissa.rstrip("0").partition(".")[2]) if value else 0


def _digits(value: float) -> int:
    return _power(value) - _last_place(value) + 1


def _written(numbers: list[float], place: int) -> tuple[list[str], str]:
    """Numbers rounded to one place, and the power of ten that they share."""
    power = max(_power(max(map(abs, numbers))), place) if any(numbers) else 0
    if SMALLEST_PLAIN <= power <= LARGEST_PLAIN:
        return [f"{round(each, -place):z.{max(-place, 0)}f}" for each in numbers], ""
    return [f"{each / 10.0**power:z.{power - place}f}" for each in numbers], rf"\times10^{{{power}}}"


def distinguishing_digits(values: Array) -> int:
    """How many significant digits tell each number of a column from the others."""
    distinct = np.unique(values[np.isfinite(values)])
    if all(_digits(each) <= TYPED_DIGITS for each in distinct[:: distinct.size // 1000 + 1].tolist()):
        return MOST_DIGITS
    if distinct.size < 2:
        return FEWEST_DIGITS
    sizes = np.maximum(np.abs(distinct[1:]), np.abs(distinct[:-1]))
    # Each gap shows, and the whole range to a hundredth.
    gaps = np.minimum(np.diff(distinct), np.ptp(distinct) / 100)
    needed = np.floor(np.log10(sizes)) - np.floor(np.log10(gaps)) + 1
    return int(np.clip(needed[needed <= MOST_DIGITS - 2].max(initial=0), FEWEST_DIGITS, MOST_DIGITS))


def bare_number(value: float, digits: int, sign: str = "") -> str:
    if math.isnan(value):
        return MISSING
    if math.isinf(value):
        return rf"${'-' if value < 0 else ''}\infty$"
    place = _power(value) - digits + 1
    if _power(value) <= LARGEST_PLAIN:
        place = min(place, 0)
    (text,), power = _written([value], max(place, _last_place(value)))
    return f"${sign}{text}{power}$"


def to_the_error(value: float, error: float) -> str:
    """A number alone, rounded as it would be beside its error."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return bare_number(value, FEWEST_DIGITS)
    (text,), power = _written([value], _power(error) - ERROR_DIGITS + 1)
    return f"${text}{power}$"


def with_errors(value: float, below: float, above: float, sign: str = "") -> str:
    """Rounded to two digits of the smaller error, or to fewer if the numbers have no more."""
    sizes = [each for each in (below, above) if each > 0]
    place = max(_power(min(sizes)) - ERROR_DIGITS + 1, min(map(_last_place, (value, *sizes))))
    place = max(place, _power(value or min(sizes)) - MOST_DIGITS + 1)
    (text, lower, upper), power = _written([value, below, above], place)
    if lower != upper:
        return f"${sign}{text}^{{+{upper}}}_{{-{lower}}}{power}$"
    return rf"${sign}({text}\pm{upper}){power}$" if power else rf"${sign}{text}\pm{upper}$"


def plain_unit(unit: Any) -> str:
    """Upright, with powers and no fractions."""
    if unit is None or isinstance(unit, u.UnrecognizedUnit):
        return to_latex(str(unit or ""))
    if isinstance(unit, u.LogUnit):
        if isinstance(unit, u.MagUnit) and str(unit) in ("mag(AB)", "mag(ST)"):
            return f"{str(unit)[4:6]}mag"
        inner = plain_unit(unit.physical_unit)
        return f"{unit.function_unit}({inner})" if inner else str(unit.function_unit)
    parts = [] if unit.scale == 1 else [bare_number(float(unit.scale), 6).replace("$1\\times", "$")]
    for base, power in sorted(zip(unit.bases, unit.powers, strict=True), key=lambda pair: pair[1] < 0):
        symbol = SYMBOLS.get(base.name, to_latex(base.name))
        parts.append(symbol if power == 1 else f"{symbol}$^{{{power}}}$".replace("$$", ""))
    return " ".join(parts)
