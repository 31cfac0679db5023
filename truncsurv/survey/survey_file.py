"""A survey's TOML form."""

import re
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, nearest_names
from ..io.maps import read_map
from ..io.reader import read
from ..sample.axis import labelled_axis
from .selection.area_curve import area_curve

MAX_BYTES = 1_000_000
NUMBER = (int, float)
LIMIT = ((str, list), 'text such as "19.1 mag", a column\'s name, or a list of { up_to_z = ..., limit = ... }')
KEYS = {
    "area": (
        (str, dict),
        'text such as "1622 deg2", the name of a file with the columns flux and area, or { depth_map = ..., '
        "pixel_area = ... }",
    ),
    "z_range": ((list,), "two numbers, such as [0.3, 5.0]"),
    "distance_range": ((list,), 'two distances, such as ["40 pc", "50 pc"]'),
    "cosmology": ((str, dict), 'a name such as "Planck18", or { H0 = 70, Om0 = 0.3 }'),
    "faint_limit": LIMIT,
    "bright_limit": LIMIT,
    "k_correction": ((*NUMBER, str), "0, or the name of a file with the columns z and K"),
    "spectral_index": (NUMBER, "a number"),
    "completeness": ((*NUMBER, str), "a fraction, or the name of a file with the columns flux, z and completeness"),
    "selection": ((str,), "the name of a file with the columns luminosity, z, and probability or recovered"),
    "cosmic_variance": (NUMBER, "a fraction, such as 0.2"),
    "limit_unit": ((str,), 'a unit, such as "mJy"'),
    "luminosity_range": ((list,), 'two ends, such as ["-31 mag", "-23 mag"]'),
}


def _require_keys(table: Any, allowed: Any, required: tuple[str, ...], where: str) -> None:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table with the keys {', '.join(allowed)}, not {table!r}.")
    for key in table:
        if key not in allowed:
            raise InputError(f"{where} has an unknown key {key!r}. {nearest_names(key, allowed)}")
    for key in required:
        if key not in table:
            raise InputError(f"{where} lacks the key {key!r}.")


def _is(value: Any, kinds: tuple[type, ...]) -> bool:
    return isinstance(value, kinds) and not isinstance(value, bool)


def _cosmology(parameters: dict[str, Any], where: str) -> Any:
    from astropy.cosmology import FlatLambdaCDM, LambdaCDM

    _require_keys(parameters, ("H0", "Om0", "Ode0", "Ob0", "Tcmb0", "Neff"), ("H0", "Om0"), where)
    if not all(_is(value, NUMBER) and 0 <= value < np.inf for value in parameters.values()) or not parameters["H0"]:
        raise InputError(f"{where} takes positive numbers, with H0 in km/s/Mpc, not {parameters}.")
    try:
        return (LambdaCDM if "Ode0" in parameters else FlatLambdaCDM)(**parameters)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from error


def _steps(steps: list[Any], where: str) -> dict[float, Any]:
    for step in steps:
        _require_keys(step, ("up_to_z", "limit"), ("limit",), where)
        if not (_is(step.get("up_to_z", 0), NUMBER) and _is(step["limit"], (str,))):
            raise InputError(f'{where} must look like {{ up_to_z = 3.0, limit = "19.1 mag" }}, not {step}.')
    limits = {step.get("up_to_z", np.inf): step["limit"] for step in steps}
    if len(limits) < len(steps):
        raise InputError(f"{where} gives two limits for one redshift. Only the last may leave out up_to_z.")
    return limits


def area_named(value: Any, folder: Path, where: str) -> Any:
    """A solid angle, or the area curve of a table or a depth map in ``folder``."""
    if isinstance(value, str):
        is_number = re.match(r"\s*[-+.\d]", value) and not (folder / value).is_file()
        return value if is_number else read(folder / value)
    _require_keys(value, ("depth_map", "pixel_area", "unit", "missing_values"), ("depth_map",), where)
    blanks = value.get("missing_values")
    if not all(isinstance(value.get(key, ""), str) for key in ("depth_map", "pixel_area", "unit")) or not (
        blanks is None or (isinstance(blanks, list) and all(_is(each, NUMBER) for each in blanks))
    ):
        raise InputError(f"{where} takes text for depth_map, pixel_area and unit, and numbers for missing_values.")
    found = read_map(folder / value["depth_map"])
    unit = labelled_axis(value["depth_map"], found.unit, value.get("unit")).unit
    pixel_area = value.get("pixel_area", found.pixel_area)
    if unit is None or pixel_area is None:
        lacking = 'unit, such as unit = "mJy"' if unit is None else 'pixel_area, such as pixel_area = "1 arcmin2"'
        raise InputError(f"{where} needs {lacking}, since the map does not give it.")
    return area_curve(found.pixels << unit, pixel_area, missing_values=blanks)


def _parsed(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes, too large to be a survey file.")
        keywords = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a survey file.") from error
    return keywords


def files_named(path: Path) -> list[Path]:
    """All that a survey file's text could name, which no output may replace."""
    values = list(_parsed(path).values())
    values += [each for value in values if isinstance(value, dict) for each in value.values()]
    return [path.parent / value for value in values if isinstance(value, str)]


def survey_keywords(path: Any) -> dict[str, Any]:
    """The keywords of a Survey from its file. Other files that it names are relative to it."""
    path = Path(path)
    keywords = _parsed(path)
    _require_keys(keywords, KEYS, ("area",), str(path))
    for key, value in keywords.items():
        kinds, expected = KEYS[key]
        if not _is(value, kinds):
            raise InputError(f"In {path}, {key} must be {expected}, not {value!r}.")
        if key == "area":
            keywords[key] = area_named(value, path.parent, f"In {path}, area")
        elif isinstance(value, dict):
            keywords[key] = _cosmology(value, f"In {path}, {key}")
        elif key.endswith("_limit") and isinstance(value, list):
            keywords[key] = _steps(value, f"In {path}, a step of {key}")
        elif key in ("k_correction", "completeness", "selection") and isinstance(value, str):
            keywords[key] = read(path.parent / value)
    return keywords
