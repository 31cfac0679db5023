"""An astropy model as a curve on bare numbers, and where and on what scales a fit of it starts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from .._kernels import Array
from ..errors import IdentifiabilityError, InputError
from ..fitting.astropy_model import FreeModel
from ..fitting.likelihood import differenced
from ..fitting.parameters import Parameter, Parameters
from ..sample.axis import Axis
from ..sample.rows import DETECTED, Rows

TANGLED, MOST_STRETCH = 30.0, 1e6
"""Condition numbers: below the first, differences need no help; past the second, they are mostly rounding."""
PASSES = 2
"""The second sees what rounding hid from the first."""


class ModelCurve:
    """A model on bare numbers, in the units of x and y, as a function of its free parameters' values."""

    def __init__(self, model: Any, x: Axis, y: Axis) -> None:
        self.model = FreeModel(model)
        self.names = self.model.names
        self.x = x
        self.y = y
        if model.n_inputs != 1 or model.n_outputs != 1:
            raise InputError("model must be an astropy model of one input and one output, such as PowerLaw1D().")
        self.has_units = any(getattr(model, name).unit is not None for name in model.param_names)
        if self.has_units and (x.unit is None or y.unit is None):
            raise InputError("The model's parameters have units, so x and y need theirs.")

    def __call__(self, x: Array, values: Array) -> Array:
        """``values`` may end in a scatter, which plays no part."""
        with self.model.set_to(values[: len(self.names)]) as model, np.errstate(all="ignore"):
            y = model(x << self.x.unit if self.has_units else x)
        return self.y.take(np.asarray(y, dtype=float), getattr(y, "unit", None), "the model")


def _raised_to(y: Array, curve: ModelCurve, x: Array) -> Array:
    """The start, with its amplitudes brought up to data beside which the model would be lost in rounding."""
    start = curve.model.start
    fitted = curve(x, start)
    if np.abs(fitted).max() > 1e-6 * np.abs(y).max():
        return start
    steps = np.zeros(start.size)
    slopes = differenced(partial(curve, x), start, 1e-6 * np.where(start, np.abs(start), 1.0))
    for index, slope in enumerate(np.nan_to_num(slopes)):
        step = slope @ y / (slope @ slope or np.inf)
        moved = curve(x, start + step * (np.arange(start.size) == index))
        is_amplitude = np.allclose(moved, fitted + step * slope, rtol=1e-3, atol=0)
        steps[index] = step if is_amplitude else 0.0
    return np.clip(start + steps / max(np.count_nonzero(steps), 1), *curve.model.bounds)


def _untangled(parameters: list[Parameter], at_values: Callable[[Array], Array], size: int) -> list[Parameter]:
    """On coordinates that move the curve in unlike ways, as the terms of a polynomial in Julian date do not."""
    start, scales = np.array([(each.start, each.scale) for each in parameters]).T
    chosen = np.flatnonzero(np.isinf([(each.low, each.high) for each in parameters]).all(axis=1))
    if chosen.size < 2:
        return parameters
    mixing = np.eye(start.size)[:, chosen]
    for passes in range(PASSES + 1):
        moves = np.array([at_values(start + step) - at_values(start - step) for step in 0.1 * scales * mixing.T])
        strengths, turn = np.linalg.svd(np.nan_to_num(moves.T), full_matrices=False)[1:]
        if strengths[0] <= TANGLED * strengths[-1] or not (passes or moves.any(axis=1).all()):
            break
        if passes == PASSES:
            flat = np.abs(mixing @ turn[-1])
            names = " and ".join(parameters[index].name for index in np.flatnonzero(flat > 0.2 * flat.max()))
            raise IdentifiabilityError(f"The data do not tell {names} apart. Fix one, or measure x from amid the data.")
        mixing = mixing @ (turn.T / np.maximum(strengths / strengths[0], 1 / MOST_STRETCH)) @ turn
    untangled = list(parameters)
    for index in chosen if passes else ():
        length = np.linalg.norm(mixing[index])
        direction = np.bincount(chosen, mixing[index] / length, size)
        untangled[index] = replace(parameters[index], scale=scales[index] * length, direction=direction)
    return untangled


def starting_parameters(curve: ModelCurve, x: Array, rows: Rows, scatter: bool) -> tuple[Parameters, float]:
    """Each starts from least squares on the detections, with the scale that moves the curve by the residuals' size."""
    bounds = curve.model.bounds
    is_seen = rows.side == DETECTED
    x, y, error = x[is_seen], rows.value[is_seen], np.sqrt(rows.variance[is_seen])
    weight = 1 / error if error.all() else np.full(y.size, 1 / (np.abs(y).max() or 1))
    if not np.isfinite(curve(x, curve.model.start)).all():
        raise InputError("The model is not finite at every x, with its starting values. Give others.")
    start = _raised_to(y, curve, x)
    size = np.where(start, np.abs(start), 1.0)
    ends = bounds[0] / size, bounds[1] / size
    found = least_squares(lambda each: (curve(x, each * size) - y) * weight, start / size, bounds=ends, x_scale="jac")
    spread = float(np.sqrt(np.mean((found.fun / weight) ** 2) + np.mean(error**2))) or 1e-3 * float(np.abs(y).max())
    pull = np.sqrt(np.mean((found.jac / weight[:, None]) ** 2, axis=0)) / size
    scales = np.divide(spread, pull, out=size.copy(), where=pull > 0)
    columns = zip(curve.model.units, curve.names, found.x * size, scales, *bounds, strict=True)
    free = [Parameter(name, value, scale, unit, low=low, high=high) for unit, name, value, scale, low, high in columns]
    free = _untangled(free, partial(curve, x), len(free) + scatter)
    if scatter:
        free.append(Parameter("sigma", spread, spread, curve.y.step_unit, is_scatter=True))
    return Parameters(free), spread
