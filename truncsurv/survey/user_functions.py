"""Call the functions and read the tables with which users describe a survey."""

from collections.abc import Callable, Sequence
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from ..errors import InputError
from ..sample.axis import Axis
from ..sample.columns import numbers
from ..sample.data import Data
from ..sample.sample import exact_column


def evaluated(
    function: Callable[..., Any], what: str, *arguments: Array, units: Sequence[Any] = ()
) -> tuple[Array, Any]:
    """A user's function on arrays of one shape, with its result's unit.

    It may be written for arrays or for one number at a time, and may want its first argument in one of ``units``.
    """
    first, *others = arguments
    if not first.size:
        return first, None
    failures = []
    for values in (first, *(first << unit for unit in units)):
        for one_by_one in (False, True):
            try:
                if one_by_one:
                    result = [function(*each) for each in zip(values.ravel(), *map(np.ravel, others), strict=True)]
                else:
                    result = function(values, *others)
            except (TypeError, ValueError, AttributeError, u.UnitsError) as error:
                failures.append(error)
                continue
            found = numbers(result, what)
            if found.values.size not in (1, first.size):
                raise InputError(f"The function given as {what} must return one value for each that it is given.")
            shape = first.shape if found.values.size > 1 else ()
            return np.broadcast_to(found.values.reshape(shape), first.shape), found.unit
    message = f"The function given as {what} failed on its {len(arguments)} arguments: {failures[0]}"
    raise InputError(message) from failures[0]


def require_defined(values: Array, z: Array, what: str) -> Array:
    if np.isnan(values).any():
        raise InputError(f"{what} is NaN at z = {z[np.isnan(values)].flat[0]:.6g}, which is inside the survey.")
    return values


def require_fractions(values: Array, what: str) -> Array:
    # Interpolation and single precision can overshoot 1 by this much.
    if not ((values >= 0) & (values <= 1 + 1e-6)).all():
        raise InputError(f"The {what} must lie between 0 and 1 everywhere inside the survey's limits.")
    return values


def is_one_value(given: Any) -> bool:
    return np.isscalar(given) or getattr(given, "shape", None) == ()


def named_columns(table: Any, names: Sequence[str], what: str) -> Data:
    """A table with as many columns as ``names``, which a list of columns or a plain array is given in order."""
    if isinstance(table, (list, tuple)) or (isinstance(table, np.ndarray) and table.dtype.names is None):
        columns = list(table if len(table) == len(names) else np.transpose(table))
        table = dict(zip(names, columns, strict=True)) if len(columns) == len(names) else {}
    data = Data(table)
    if len(data.keys) != len(names):
        raise InputError(f"The table given as {what} must have {len(names)} columns: {', '.join(names)}.")
    return data


def depth_column(data: Data, otherwise: int) -> Any:
    """The key of the column of redshifts or distances: by its name, or else by its position."""
    named = (key for key in data.keys if str(key).lower() in ("z", "redshift", "distance"))
    return next(named, data.keys[otherwise])


def column_of(data: Data, key: Any) -> tuple[Array, Axis]:
    return exact_column(data[key], str(key), data)
