"""Maximise a likelihood within its parameters' bounds."""

from collections.abc import Callable

import numpy as np

from ..._kernels import Array
from ..._kernels.newton import Derivatives, maximize
from ...errors import ConvergenceError, IdentifiabilityError
from .parameters import Parameters


def climb(
    function: Callable[[Array], Derivatives], point: Array, directions: Array, parameters: Parameters
) -> tuple[Array, Array]:
    """The maximum along some directions, within the bounds; and the directions that no bound blocks."""
    held = np.zeros(point.size, dtype=bool)
    for _ in range(3 * point.size):
        basis = directions[:, ~(np.abs(directions[held]) > 1e-6).any(axis=0)]

        def along(steps: Array, origin: Array = point, basis: Array = basis) -> Derivatives:
            value, gradient, hessian = function(origin + basis @ steps)
            return value, gradient @ basis, basis.T @ hessian @ basis

        found = maximize(along, np.zeros(basis.shape[1]), 1.0, 1e-6, 100) if basis.size else None
        reached = point if found is None else point + basis @ found.point
        if (outside := (reached < parameters.lower) | (reached > parameters.upper)).any():
            room = np.where(
                outside,
                (np.clip(reached, parameters.lower, parameters.upper) - point) / np.where(outside, reached - point, 1),
                np.inf,
            )
            point, held[np.argmin(room)] = (
                np.clip(point + room.min() * (reached - point), parameters.lower, parameters.upper),
                True,
            )
            continue
        if found is not None and not found.converged:
            refuse_undetermined(found.information, basis, parameters)
        point, gradient = reached, function(reached)[1]
        if not (
            pulled_in := held & (gradient * np.where(point - parameters.lower < parameters.upper - point, 1, -1) > 1e-3)
        ).any():
            return point, basis
        held &= ~pulled_in
    raise ConvergenceError("The fit keeps moving between its bounds. Fix a parameter, or widen them.")


def refuse_undetermined(information: Array, basis: Array, parameters: Parameters) -> None:
    if np.isfinite(information).all():
        size = np.sqrt(np.maximum(np.diag(information), 1e-300))
        eigenvalues, vectors = np.linalg.eigh(information / np.outer(size, size))
        if eigenvalues[0] < 1e-7 or size.min() < 1e-3:
            flat = np.abs(basis @ (vectors[:, 0] if eigenvalues[0] < 1e-7 else size == size.min()))
            names = " and ".join(
                name for name, share in zip(parameters.names, flat, strict=True) if share > 0.2 * flat.max()
            )
            raise IdentifiabilityError(
                f"The data do not determine {names}. Fix or bound it, start nearer the data, or use a simpler model."
            )
    raise ConvergenceError(
        "The fit did not converge. Start the model nearer the data, and check that it is positive there."
    )
