"""The parts of a survey that vary with redshift: its limits, its K-correction and its completeness."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from .._kernels.ties import count_up_to, slack
from ..errors import InputError
from ..io.units import quantity_from_text
from ..sample.axis import Axis
from ..sample.columns import Data, numbers, on_axis
from ..sample.sample import exact_column
from .band import Band
from .space import Space

MAGNITUDES = Axis("the K-correction", u.mag)


def evaluated(
    function: Callable[..., Any], what: str, *arguments: Array, units: Sequence[Any] = ()
) -> tuple[Array, Any]:
    """A user's function on arrays of one shape, with its result's unit.

    It may be written for arrays or for one number at a time, and may want its first argument in one of ``units``.
    """
    first, failures = arguments[0], []
    if not first.size:
        return first, None
    for values in (first, *(first << unit for unit in units)):
        for one_by_one in (False, True):
            try:
                if one_by_one:
                    result = [
                        function(*each) for each in zip(values.ravel(), *map(np.ravel, arguments[1:]), strict=True)
                    ]
                else:
                    result = function(values, *arguments[1:])
            except (TypeError, ValueError, AttributeError, u.UnitsError) as error:
                failures.append(error)
                continue
            found = numbers(result, what)
            if found.values.size not in (1, first.size):
                raise InputError(f"The function given as {what} must return one value for each that it is given.")
            return np.broadcast_to(
                found.values.reshape(first.shape if found.values.size > 1 else ()), first.shape
            ), found.unit
    raise InputError(
        f"The function given as {what} failed on its {len(arguments)} arguments: {failures[0]}"
    ) from failures[0]


def _require_defined(values: Array, z: Array, what: str) -> Array:
    if np.isnan(values).any():
        raise InputError(f"{what} is NaN at z = {z[np.isnan(values)].flat[0]:.6g}, which is inside the survey.")
    return values


class Limit:
    """A flux limit: a constant, steps in z, a function of z, or the name of a column."""

    def __init__(self, given: Any, keyword: str, space: Space) -> None:
        given, self._keyword = quantity_from_text(given), keyword
        self.column = given if isinstance(given, str) else None
        self.function = given if callable(given) else None
        self.jumps, self._steps, self.unit = np.zeros(0), [], None
        if self.function is not None:
            self.unit = evaluated(self.function, keyword, np.array([(space.near + space.far) / 2, space.far]))[1]
        elif self.column is None and given is not None:
            steps = dict(given) if isinstance(given, Mapping) else {np.inf: given}
            depths = on_axis(Axis(space.name, space.unit), list(steps), f"the keys of {keyword}")
            if not depths.size or not depths.max() >= space.far:
                raise InputError(
                    f"{keyword} must reach the end of the survey, {space.far:g}. Make np.inf its last key."
                )
            order = np.argsort(depths)
            self.jumps = depths[order][:-1]
            self._steps = [numbers(quantity_from_text(list(steps.values())[index]), keyword) for index in order]
            if any(step.values.ndim or np.isnan(step.values) for step in self._steps):
                raise InputError(f"{keyword} must be one value. For a limit of each object, give its column's name.")
            self.unit = next((step.unit for step in self._steps if step.unit is not None), None)

    @property
    def is_given(self) -> bool:
        return bool(self._steps) or self.column is not None or self.function is not None

    def brightness(self, z: Array, band: Band) -> Array:
        """The limit at each z. A column's part is added by the caller, and an absent limit is infinitely bright."""
        if self.function is not None:
            values, unit = evaluated(self.function, self._keyword, z)
            return band.flux_brightness(_require_defined(values, z, self._keyword), unit, self._keyword)
        levels = [band.flux_brightness(step.values, step.unit, self._keyword) for step in self._steps]
        if len(levels) > 1:
            return np.array(levels)[np.searchsorted(self.jumps + slack(self.jumps), z)]
        return np.broadcast_to(levels[0] if levels else np.inf if self.column is None else 0.0, z.shape)


def _table_columns(table: Any, count: int, what: str, layout: str) -> list[tuple[Array, Axis]]:
    """The columns of a table, with the redshift first."""
    if isinstance(table, (list, tuple)) or (isinstance(table, np.ndarray) and table.dtype.names is None):
        columns = list(table if len(table) == count else np.transpose(table))
        names = ["z", "k"] if count == 2 else ["flux", "z", "completeness"]
        table = dict(zip(names, columns, strict=True)) if len(columns) == count else {}
    data = Data(table)
    names = list(getattr(getattr(table, "dtype", None), "names", None) or table.keys())
    if len(names) != count:
        raise InputError(f"The table given as {what} must have {count} columns: {layout}.")
    depth = next((name for name in names if str(name).lower() in ("z", "redshift", "distance")), names[count - 2])
    others = sorted((name for name in names if name != depth), key=lambda name: str(name).lower() == "completeness")
    return [exact_column(data[name], str(name), data) for name in [depth, *others]]


class KCorrection:
    """K in M = m - DM - K, in magnitudes."""

    def __init__(self, given: Any, spectral_index: Any, space: Space) -> None:
        self.function = given if callable(given) else None
        self.nodes, self._values, self._per_dex = np.zeros(1), np.zeros(1), 0.0
        if space.cosmology is None:
            if spectral_index is not None or not (given is None or (np.isscalar(given) and given == 0)):
                raise InputError("A survey with distance_range has no redshift, so it takes no K-correction.")
        elif (given is None) == (spectral_index is None):
            raise InputError(
                "Give one of k_correction (0, a table of z and K, or a function; M = m - DM - K) and "
                "spectral_index (S ~ nu^alpha): no default is right."
            )
        elif spectral_index is not None:
            index = numbers(spectral_index, "spectral_index").values
            if index.ndim or not np.isfinite(index):
                raise InputError(f"spectral_index must be one number, not {spectral_index!r}.")
            self._per_dex = -2.5 * (1 + float(index))
        elif np.isscalar(given) or getattr(given, "shape", None) == ():
            self._values = on_axis(MAGNITUDES, [given], "k_correction")
            _require_defined(self._values, np.array([space.far]), "k_correction")
        elif self.function is None:
            (z, _), (k, axis) = _table_columns(given, 2, "k_correction", "z and K")
            if z.size < 2 or z.min() > space.near + 1e-2 * (space.near == 0) or z.max() < space.far:
                span = f"covers {z.min():g} to {z.max():g}" if z.size else "is empty"
                raise InputError(f"The k_correction table {span}, but z_range is {space.near:g} to {space.far:g}.")
            self.nodes, self._values = np.sort(z), MAGNITUDES.take(k, axis.unit, "k_correction")[np.argsort(z)]

    def __call__(self, z: Array) -> Array | float:
        if self.function is not None:
            values, unit = evaluated(self.function, "k_correction", z)
            return MAGNITUDES.take(_require_defined(values, z, "k_correction"), unit, "k_correction")
        if self._per_dex:
            return self._per_dex * np.log10(1 + z)
        return np.interp(z, self.nodes, self._values) if self.nodes.size > 1 else float(self._values[0])


class _Grid:
    """Completeness on a grid of flux and z: bilinear inside it, and its edge value beyond."""

    def __init__(self, table: Any, band: Band, faint: Limit, space: Space) -> None:
        from scipy.interpolate import RegularGridInterpolator

        (z, _), (flux, axis), (share, _) = _table_columns(table, 3, "completeness", "flux, z and completeness")
        brightness = band.flux_brightness(flux, axis.unit, "the completeness table")
        (rows, row), (columns, column) = np.unique(brightness, return_inverse=True), np.unique(z, return_inverse=True)
        if rows.size * columns.size != z.size or np.unique(row * columns.size + column).size != z.size:
            raise InputError("The completeness table must list every pair of its fluxes and redshifts, once each.")
        grid = np.empty((rows.size, columns.size))
        grid[row, column] = share
        self.repeats_the_limit = False
        if faint.column is None:
            limits = faint.brightness(np.clip(columns, space.near, space.far), band)
            for index, first in enumerate(count_up_to(rows, limits, 1.0).tolist()):
                # A cliff to 0 on the limit itself is the limit again. Interpolating down it would count it twice.
                if 0 < first < rows.size - 1 and not grid[:first, index].any():
                    nearest, next_nearest = grid[first : first + 2, index]
                    if 2 * nearest - next_nearest > nearest / 2:
                        grid[:first, index], self.repeats_the_limit = nearest, True
        self._interpolate = RegularGridInterpolator((rows, columns), grid)

    def __call__(self, brightness: Array, z: Array) -> Array:
        points = (
            np.clip(each, nodes[0], nodes[-1])
            for each, nodes in zip((brightness, z), self._interpolate.grid, strict=True)
        )
        return self._interpolate(tuple(points))


@dataclass(frozen=True)
class Completeness:
    """The chance that an object inside the limits is catalogued, as a function of flux brightness and z."""

    function: Any
    band: Band
    floor: float = 0.0

    @classmethod
    def of(cls, given: Any, band: Band, faint: Limit, space: Space) -> "Completeness":
        if isinstance(given, str):
            raise InputError("A column of completeness goes to survey.observe(completeness=), not to the Survey.")
        if np.isscalar(given) or getattr(given, "shape", None) == ():
            return cls(float(on_axis(Axis("a fraction", u.one), given, "completeness")), band)
        return cls(given if callable(given) else _Grid(given, band, faint, space), band)

    def __call__(self, brightness: Array, z: Array) -> Array:
        brightness, z = np.broadcast_arrays(brightness, z)
        if isinstance(self.function, _Grid):
            share = self.function(brightness, z)
        elif callable(self.function):
            is_dex = isinstance(self.band.limit_unit, u.DexUnit)
            flux = brightness if is_dex else self.band.flux.values(brightness)
            share = evaluated(self.function, "completeness", flux, z, units=[self.band.limit_unit])[0]
        else:
            share = np.full(z.shape, float(self.function))
        if not ((share >= 0) & (share <= 1 + 1e-9)).all():
            raise InputError("The completeness must lie between 0 and 1 everywhere inside the survey's limits.")
        return np.maximum(share, self.floor)
