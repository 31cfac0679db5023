"""The maximum of a likelihood within its parameters' bounds, and its profiles, on SciPy's optimisers."""

from typing import Any, NamedTuple

import numpy as np

from .._kernels import Array
from ..errors import ConvergenceError, IdentifiabilityError
from .likelihood import Likelihood

ROUGHLY_SETTLED = 1e-3
"""The squared distance in errors that is accepted where no step gains, since the derivatives are no better."""
MOST_STEPS, MOST_REFUSALS = 100, 12
PROBE = 0.02
"""Derivatives are taken over this share of a parameter's error, far above rounding and well below curvature."""
FIRST_PROBE = 1e-4
FARTHEST, FARTHEST_LOG = 1e3, 40.0
"""A parameter with an error of this many times its scale, or an interval of so many e-folds, is not determined."""
IMPOSSIBLE = 1e12
"""Stands for minus infinity, which optimisers cannot subtract."""


class Peak(NamedTuple):
    point: Array
    basis: Array
    """The directions, as columns, that were searched and that no bound blocks."""
    information: Array
    """Along those directions."""
    is_reached: bool

    def inverse(self) -> Array:
        """The inverse of the information, in the point's own coordinates."""
        size = np.sqrt(np.diag(self.information))
        inner = np.linalg.inv(self.information / np.outer(size, size)) / np.outer(size, size)
        return self.basis @ inner @ self.basis.T


class _Shape:
    """The likelihood's gradient and curvature at one place."""

    def __init__(self, place: Array, value: float, gradient: Array, hessian: Array) -> None:
        self.place = place.copy()
        self.value = value
        self.is_finite = bool(np.isfinite(gradient).all() and np.isfinite(hessian).all())
        self.gradient = gradient if self.is_finite else np.zeros(place.size)
        self.information = -hessian if self.is_finite else np.zeros((place.size, place.size))
        self.size = np.sqrt(np.maximum(np.abs(np.diag(self.information)), FARTHEST**-4))
        curvatures, directions = np.linalg.eigh(self.information / np.outer(self.size, self.size))
        self.is_concave = bool(curvatures.min(initial=1) > 1e-12)
        # Where the surface is not concave, the absolute curvature still gives an uphill step of the right size.
        curvatures = np.maximum(np.abs(curvatures), 1e-12)
        self.bowl = (directions * curvatures) @ directions.T * np.outer(self.size, self.size)
        self.step = directions @ (directions.T @ (self.gradient / self.size) / curvatures) / self.size
        self.distance = float(self.gradient @ self.step)


class _Cost:
    """Minus the likelihood, as a function of the steps along some directions."""

    def __init__(self, likelihood: Likelihood, origin: Array, basis: Array, probes: Array | None) -> None:
        self.likelihood = likelihood
        self.origin = origin
        self.basis = basis
        self.start = np.zeros(basis.shape[1])
        self._probes = np.full(self.start.size, FIRST_PROBE) if probes is None else np.abs(basis.T) @ probes
        self._shape: _Shape | None = None

    def point(self, place: Array) -> Array:
        return self.origin + self.basis @ place

    def is_allowed(self, place: Array) -> bool:
        point = self.point(place)
        return np.array_equal(point, np.clip(point, *self.likelihood.parameters.bounds))

    def shape(self, place: Array) -> _Shape:
        if self._shape is None or not np.array_equal(self._shape.place, place):
            self._shape = _Shape(place, *self.likelihood.derivatives(self.point(place), self.basis, self._probes))
            if self._shape.is_concave:
                self._probes = np.minimum(PROBE / self._shape.size, PROBE)
        return self._shape

    def __call__(self, place: Array) -> float:
        is_known = self._shape is not None and np.array_equal(self._shape.place, place)
        value = self.shape(place).value if is_known else self.likelihood(self.point(place))
        return min(-value, IMPOSSIBLE)


def _ascend(cost: _Cost) -> Peak:
    """Powell's dogleg steps, which end short if they would cross a bound."""
    from scipy.optimize import minimize

    best = cost.shape(cost.start)
    settled = cost.likelihood.settled
    refusals = 0

    def follow(place: Array) -> None:
        nonlocal best, refusals
        if not cost.is_allowed(place):
            raise StopIteration
        refusals = refusals + 1 if np.array_equal(place, best.place) else 0
        best = best if refusals else cost.shape(place)
        if best.distance < settled or refusals > (0 if best.distance < 1e3 * settled else MOST_REFUSALS):
            raise StopIteration

    if best.distance >= settled:
        minimize(
            cost,
            cost.start,
            method="dogleg",
            jac=lambda place: -cost.shape(place).gradient,
            hess=lambda place: cost.shape(place).bowl,
            callback=follow,
            options={"gtol": 0.0, "maxiter": MOST_STEPS, "initial_trust_radius": 2.0},
        )
    is_reached = best.is_concave and best.distance < ROUGHLY_SETTLED and cost.is_allowed(best.place + best.step)
    last_step = best.step if is_reached and best.distance < 1e3 * settled else 0.0
    return Peak(cost.point(best.place + last_step), cost.basis, best.information, is_reached)


def _search(cost: _Cost, method: str) -> Array:
    """A slower search that keeps to the bounds, and needs no smooth peak."""
    from scipy.optimize import LinearConstraint, minimize

    bounds = cost.likelihood.parameters.bounds
    height = cost(cost.start)
    # In units of the errors, and never in steps so large that a flat start throws the search far out.
    unit = np.minimum(1 / cost.shape(cost.start).size, 1.0)
    settings: dict[str, Any]
    if method == "SLSQP":
        is_bounded = np.isfinite(bounds).any(axis=0)
        limits = LinearConstraint((cost.basis * unit)[is_bounded], *(bounds - cost.origin)[:, is_bounded])
        settings = {"constraints": [limits] if is_bounded.any() else [], "jac": "3-point", "options": {"ftol": 1e-9}}
    else:
        simplex = 0.3 * np.eye(unit.size + 1, unit.size, -1) / unit
        settings = {"options": {"initial_simplex": simplex, "adaptive": True, "xatol": 1e-3, "fatol": 1e-6}}

    def within_bounds(scaled: Array) -> float:
        point = cost.point(unit * scaled)
        allowed = point if method == "SLSQP" else np.clip(point, *bounds)
        return min(-cost.likelihood(allowed), IMPOSSIBLE) - height

    found = minimize(within_bounds, cost.start, method=method, **settings)
    return np.clip(cost.point(unit * found.x), *bounds) if found.fun < 0 else cost.origin


def maximize(likelihood: Likelihood, start: Array, basis: Array | None = None, probes: Array | None = None) -> Peak:
    """The highest point along the columns of ``basis``, by default in every coordinate."""
    basis = np.eye(start.size) if basis is None else basis
    peak = _ascend(_Cost(likelihood, start, basis, probes))
    for method in ("SLSQP", "Nelder-Mead"):
        if peak.is_reached:
            break
        point = _search(_Cost(likelihood, peak.point, basis, probes), method)
        is_blocked = (np.abs(basis[likelihood.parameters.on_bounds(point)]) > 1e-6).any(axis=0)
        peak = _ascend(_Cost(likelihood, point, basis[:, ~is_blocked], probes))
    return peak


def require_peak(peak: Peak, names: list[str], largest_error: float = FARTHEST) -> None:
    """Refuse a search that found no maximum, or one so flat that the data do not determine some parameter."""
    size = np.sqrt(np.maximum(np.diag(peak.information), 1e-300))
    if not size.size:
        return
    curvatures, directions = np.linalg.eigh(peak.information / np.outer(size, size))
    # Parameters that correlate to one part in ten million are one parameter.
    is_ridge = abs(curvatures[0]) < 1e-7
    errors = np.sqrt(np.abs(directions**2 @ (1 / np.where(curvatures, curvatures, 1.0)))) / size
    if peak.information.any() and (is_ridge or errors.max() > largest_error):
        flat = np.abs(peak.basis @ (directions[:, 0] if is_ridge else errors > largest_error))
        involved = [name for name, share in zip(names, flat, strict=False) if share > 0.2 * flat.max()]
        raise IdentifiabilityError(
            f"The data do not determine {' and '.join(involved)}. Fix or bound it, start nearer the data, or use a "
            "simpler model."
        )
    if not peak.is_reached:
        raise ConvergenceError(
            f"The likelihood has no smooth maximum in {', '.join(names)} near the start. Start nearer the data, fix a "
            "parameter, and check that the model is positive there."
        )


def profile_end(likelihood: Likelihood, point: Array, covariance: Array, index: int, sigmas: float) -> float:
    """The coordinate at which the profile has fallen by ``sigmas``, on the side of their sign."""
    from scipy.optimize import brentq

    parameters = likelihood.parameters
    peak = likelihood(point)
    errors = rough_errors(covariance)
    direction = parameters.directions[index]
    centre = float(direction @ point)
    variance = direction @ covariance @ direction
    error = float(rough_errors(np.atleast_2d(variance))[0])
    ridge = covariance @ direction / variance if variance else np.zeros(point.size)
    # One coordinate of the point makes up for the others, so that the parameter stays where it is put.
    slave = np.eye(point.size)[np.abs(direction).argmax()]
    others = (np.eye(point.size) - np.outer(slave, direction) / (direction @ slave))[:, slave == 0]

    def excess(coordinate: float) -> float:
        trial = np.clip(point + ridge * (coordinate - centre), *parameters.bounds)
        trial = trial if likelihood(trial) > -np.inf else point
        trial = trial + slave * (coordinate - direction @ trial) / (direction @ slave)
        trial = np.clip(trial, *parameters.bounds)
        height = likelihood(maximize(likelihood, trial, others, PROBE * errors).point if others.size else trial)
        return float(np.sqrt(2 * np.clip(peak - height, 0, IMPOSSIBLE))) - abs(sigmas)

    low, high = parameters.domain[:, index]
    near = centre
    reach = 1.2 * sigmas * error
    while abs(reach) < (FARTHEST_LOG if parameters[parameters.names[index]].is_log else FARTHEST):
        far = float(np.clip(centre + reach, low, high))
        if excess(far) > 0:
            return brentq(excess, near, far, xtol=1e-4 * error)
        if far in (low, high):
            return far
        near = far
        reach *= 3
    return np.sign(sigmas) * np.inf


def rough_errors(covariance: Array) -> Array:
    """Steps to explore with: each coordinate's error, at most one scale, and a tenth of one on a bound."""
    variances = np.diag(covariance)
    return np.sqrt(np.where(variances > 0, np.minimum(variances, 1.0), 0.01))
