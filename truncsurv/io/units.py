"""Units as catalogues spell them. One that cannot be read stays a label, and is never converted."""

import re
import warnings
from functools import lru_cache
from typing import Any

import astropy.units as u

from .markup import simplified

MAX_UNIT_LENGTH = 80

_NO_UNIT = re.compile(r"[-.\s]*|none|null|n/?a|unitless|dimensionless", re.IGNORECASE)
_SPELLINGS = [
    (r"(?i:ergs)", "erg"),
    (r"(?i:secs?|seconds)", "s"),
    (r"(?i:yrs|years)", "yr"),
    (r"(?i:days)", "d"),
    (r"(?i:degrees)", "deg"),
    (r"(?i:microns)", "um"),
    (r"(?i:angstroms?)|Å|Ang", "Angstrom"),
    (r"(?i:counts|cts)", "ct"),
    (r"(?i:photons)", "ph"),
    (r"(?i:mags|magnitudes?)|Mag|MAG", "mag"),
    (r"(?i:AB ?mag|mag[ _]?AB)|^AB$", "mag(AB)"),
    (r"(?i:sq\.? ?deg)", "deg2"),
    (r"(?i:micro ?Jy)|[μµ] ?Jy|muJy", "uJy"),
    (r"([MLR]) ?_? ?(?i:sun|solar|sol|o)", r"\1sun"),
    (r"([MR]) ?_? ?(?i:earth|geo)|([MR])_E", r"\1\2earth"),
    (r"(?<=/)A|A(?=\^?-1)", "Angstrom"),
    (r"[μµ] ?m", "um"),
    (r"\^deg", "deg"),
    (r"\^primeprime", "arcsec"),
    (r"\^prime", "arcmin"),
    (r"geoMass", "Mearth"),
    (r"([MR]) ?_? ?(?i:jupiter|jup)|([MR])_J", r"\1\2jup"),
    (r"jovMass", "Mjup"),
]
# In a catalogue these are planets' masses and radii, and ångströms; astropy would read megajoules and amperes.
_MISREAD = re.compile(r"[MR][JE]|m?A")
# "1030 erg/s" was 10^30 erg/s before it was copied, or so it seems.
_LOST_SUPERSCRIPT = re.compile(r"[x×]? ?10[1-9]\d? ?[A-Za-z]")
_PER_HOUR = ("ct", "ph", "deg", "arcmin", "arcsec", "mas", "mag", "km")


def _astropy_unit(text: str) -> Any:
    text = re.sub(r"^([\d.]+) ?× ?10\^([-+]?\d+)", r"\1e\2", text)
    text = re.sub(r"^(?:[x×] ?)?10\^?\(?([-+]\d+)\)?[ .]?", r"1e\1 ", re.sub(r"^(?:[x×] ?)?10\^(?=\d)", "10+", text))
    for spelling, standard in _SPELLINGS:
        text = re.sub(rf"(?<![A-Za-z])(?:{spelling})(?![A-Za-z])", standard, text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about style only, such as two slashes
        for dialect in ("generic", "cds"):
            try:
                return u.Unit(text.strip(), format=dialect)
            except ValueError, TypeError, ArithmeticError:
                continue
    return None


@lru_cache(maxsize=1024)
def _from_text(original: str) -> Any:
    text = simplified(original)
    if _NO_UNIT.fullmatch(text):
        return None
    if len(text) > MAX_UNIT_LENGTH or _MISREAD.fullmatch(text) or _LOST_SUPERSCRIPT.match(text):
        return u.UnrecognizedUnit(original)
    logarithm = re.fullmatch(r"\[(.*)\]|(?:dex|log_?(?:10)?) ?(?:[(\[](.*)[)\]]| (.+))", text)
    if logarithm is None:
        unit = _astropy_unit(text)
        return u.UnrecognizedUnit(original) if unit is None or _means_little_h(unit) else unit
    inner = _from_text(logarithm[1] or logarithm[2] or logarithm[3] or "")
    if inner is None or inner == u.one:
        return u.dex
    is_logarithm = isinstance(inner, u.LogUnit) or inner in (u.mag, u.dex)
    return u.UnrecognizedUnit(original) if is_logarithm or isinstance(inner, u.UnrecognizedUnit) else u.dex(inner)


def _means_little_h(unit: Any) -> bool:
    """Whether an ``h`` in the unit is the Hubble parameter, as in Mpc/h, and not an hour."""
    names = [getattr(base, "name", "") for base in getattr(getattr(unit, "physical_unit", unit), "bases", ())]
    return "h" in names and any(name != "h" and name not in _PER_HOUR for name in names)


def parse_unit(unit: Any) -> Any:
    """An astropy unit, an `~astropy.units.UnrecognizedUnit` that keeps the text as a label, or None."""
    if unit is None or isinstance(unit, str):
        return None if unit is None else _from_text(unit)
    if isinstance(unit, u.UnrecognizedUnit):
        return _from_text(unit.name)
    if not isinstance(unit, (u.UnitBase, u.FunctionUnitBase)):
        return u.Unit(unit)
    if getattr(unit, "name", "") == "%":  # CDS has a percent of its own, which cannot be typeset
        return u.percent
    if getattr(unit, "name", "") == "redshift" or (
        isinstance(unit, u.CompositeUnit) and not unit.bases and unit.scale == 1
    ):
        return None
    return u.UnrecognizedUnit(str(unit)) if _means_little_h(unit) else unit


def quantity_from_text(text: Any) -> Any:
    """``"19.1 mag"`` as a Quantity. Anything else, such as a column name, is returned as it is."""
    match = (
        re.fullmatch(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*)", text) if isinstance(text, str) else None
    )
    if match is None or isinstance(unit := parse_unit(match[2]), u.UnrecognizedUnit):
        return text
    return float(match[1]) if unit is None else float(match[1]) << unit
