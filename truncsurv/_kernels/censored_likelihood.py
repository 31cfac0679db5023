"""The likelihood of a linear model whose rows are measured, censored or truncated."""

from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from . import Array
from .error_laws import LOG_ROOT_TWO_PI, NORMAL, Law, Normal, Terms
from .newton import Derivatives, Maximum, maximize

PILOT_ROWS = 4000


class Observations(NamedTuple):
    """Standardised rows. A design has one row for each term and one column for each object."""

    low: Array
    high: Array
    design: Array
    window: tuple[Array, Array] | None = None
    weights: Array | None = None
    scale_design: Array | None = None
    """The terms of log sigma, if it is not a constant."""
    known_variance: Array | None = None

    def take(self, rows: Array | slice) -> Observations:
        window = None if self.window is None else (self.window[0][rows], self.window[1][rows])
        arrays = (None if each is None else np.asarray(each)[..., rows] for each in self._replace(window=None))
        return Observations(*arrays)._replace(window=window)


@dataclass(frozen=True)
class _Block:
    """Rows of one kind: measured at, below, or between their ends. Windows enter with a negative ``sign``."""

    kind: str
    rows: Array
    ends: tuple[Array, ...]
    design: Array
    weights: Array | None
    scale_design: Array | None
    known_variance: Array | None
    sign: float

    def weighted(self, terms: Array) -> Array:
        return terms if self.weights is None else terms * self.weights

    def terms(self, law: Law, parameters: Array) -> Terms:
        """Derivatives in the mean and in log sigma."""
        count = self.design.shape[0]
        mean = parameters[:count] @ self.design
        log_scale = parameters[count] if self.scale_design is None else parameters[count:] @ self.scale_design
        if self.known_variance is not None:
            intrinsic = np.exp(2 * log_scale)
            share = intrinsic / (intrinsic + self.known_variance)
            log_scale = 0.5 * np.log(intrinsic + self.known_variance)
        inverse = np.exp(-log_scale)
        value, m, s, mm, ms, ss = getattr(law, self.kind)(*((end - mean) * inverse for end in self.ends))
        if self.kind == "at":
            value, s = value - log_scale, s - 1
        if self.known_variance is not None:
            s, ms, ss = s * share, ms * share, ss * share**2 + 2 * s * share * (1 - share)
        return Terms(value, m * inverse, s, mm * inverse**2, ms * inverse, ss)


def _blocks(data: Observations, low: Array, high: Array, sign: float) -> list[_Block]:
    open_below, open_above = low == -np.inf, high == np.inf
    exact = low == high if sign > 0 else np.zeros(low.size, dtype=bool)
    kinds = {
        "at": (exact, (low,)),
        "below": (open_below & ~open_above, (high,)),
        "above": (open_above & ~open_below, (low,)),
        "between": (~(exact | open_below | open_above), (low, high)),
    }
    blocks = []
    for kind, (chosen, ends) in kinds.items():
        if (rows := np.flatnonzero(chosen)).size:
            design, weights, scale_design, known_variance = (
                None if each is None else each.take(rows, axis=-1) for each in (data.design, *data[4:])
            )
            assert design is not None
            ends_here = tuple(end.take(rows) for end in ends)
            blocks.append(_Block(kind, rows, ends_here, design, weights, scale_design, known_variance, sign))
    return blocks


def _condensed(block: _Block) -> tuple[_Block, float]:
    """A few rows with the same sum of squares as all the normal detections, and how many rows they leave out."""
    weighted = block.weighted(block.design)
    cross = weighted @ block.design.T
    fit = np.linalg.lstsq(cross, weighted @ block.ends[0])[0]
    residual = block.ends[0] - fit @ block.design
    eigenvalues, vectors = np.linalg.eigh(cross)
    design = np.column_stack((vectors * np.sqrt(np.maximum(eigenvalues, 0)), np.zeros(fit.size)))
    values = np.append(fit @ design[:, :-1], np.sqrt(block.weighted(residual) @ residual))
    count = block.rows.size if block.weights is None else block.weights.sum()
    return replace(block, ends=(values,), design=design, weights=None), count - values.size


class CensoredLikelihood:
    """The parameters are the coefficients of the mean, then those of log sigma."""

    def __init__(self, data: Observations, law: Law) -> None:
        self.data, self.law = data, law
        self.total = float(data.low.size if data.weights is None else data.weights.sum())
        self._blocks = _blocks(data, data.low, data.high, 1.0)
        if data.window is not None:
            self._blocks += _blocks(data, *data.window, -1.0)
        self._summed, self._left_out = list(self._blocks), 0.0
        is_plain = isinstance(law, Normal) and data.scale_design is None and data.known_variance is None
        if is_plain and self._blocks[0].kind == "at":
            self._summed[0], self._left_out = _condensed(self._blocks[0])

    def under(self, law: Law) -> CensoredLikelihood:
        """The same rows under another law."""
        other = copy(self)
        other.law, other._summed, other._left_out = law, self._blocks, 0.0
        return other

    def __call__(self, parameters: Array) -> Derivatives:
        count = self.data.design.shape[0]
        mean, scale = slice(count), slice(count, None)
        value = -self._left_out * (parameters[count] + LOG_ROOT_TWO_PI)
        gradient, hessian = np.zeros(parameters.size), np.zeros((parameters.size, parameters.size))
        gradient[count] = -self._left_out
        for block in self._summed:
            terms = Terms(*map(block.weighted, block.terms(self.law, parameters)))
            design, sign = block.design, block.sign
            scale_design = np.ones((1, design.shape[1])) if block.scale_design is None else block.scale_design
            value += sign * terms.value.sum()
            gradient[mean] += sign * (design @ terms.m)
            gradient[scale] += sign * (scale_design @ terms.s)
            hessian[mean, mean] += sign * ((design * terms.mm) @ design.T)
            hessian[mean, scale] += sign * (design @ (scale_design * terms.ms).T)
            hessian[scale, scale] += sign * (scale_design @ (scale_design * terms.ss).T)
        hessian[scale, mean] = hessian[mean, scale].T
        return float(value), gradient, hessian

    def scores(self, parameters: Array) -> Array:
        """The gradient of each row's own log-likelihood, one column for each row."""
        count = self.data.design.shape[0]
        scores = np.zeros((parameters.size, self.data.low.size))
        for block in self._blocks:
            terms = block.terms(self.law, parameters)
            scores[:count, block.rows] += block.sign * terms.m * block.design
            scores[count:, block.rows] += (
                block.sign * terms.s * (1 if block.scale_design is None else block.scale_design)
            )
        return scores

    def _least_squares_start(self) -> Array:
        low, high, design = self.data[:3]
        listed = np.where(np.isinf(low), high, low) / 2 + np.where(np.isinf(high), low, high) / 2
        fit = np.linalg.lstsq(design @ design.T, design @ listed)[0]
        scale = np.zeros(1 if self.data.scale_design is None else self.data.scale_design.shape[0])
        scale[0] = np.log(max(np.std(listed - fit @ design), 1e-8))
        return np.concatenate((fit, scale))

    def maximize(self, tolerance: float = 1e-15) -> Maximum:
        """The maximum, starting from the fit to a subsample if the rows are many, or else from least squares."""
        stride = self.data.low.size // PILOT_ROWS
        if stride >= 4:
            pilot = CensoredLikelihood(self.data.take(slice(None, None, stride | 1)), self.law).maximize(1e-5)
            if pilot.converged and (found := maximize(self, pilot.point, self.total, tolerance)).converged:
                return found
        return maximize(self, self._least_squares_start(), self.total, tolerance)


def probit(design: Array, is_selected: Array, weights: Array | None = None, start: Array | None = None) -> Maximum:
    """The fit of P(selected) = Phi(coefficients @ design): limits on both sides of zero, with sigma fixed at 1."""
    data = Observations(np.where(is_selected, 0.0, -np.inf), np.where(is_selected, np.inf, 0.0), design, None, weights)
    likelihood = CensoredLikelihood(data, NORMAL)

    def with_unit_scale(coefficients: Array) -> Derivatives:
        value, gradient, hessian = likelihood(np.append(coefficients, 0.0))
        return value, gradient[:-1], hessian[:-1, :-1]

    return maximize(with_unit_scale, np.zeros(design.shape[0]) if start is None else start, likelihood.total)


def unbounded_direction(low: Array, high: Array, design: Array) -> Array | None:
    """Coefficients along which the fit improves, or stays the same, for ever; None if there are none.

    Such a direction moves no row that has two finite ends, and moves every limit only to its allowed side.
    """
    side = (high == np.inf).astype(float) - (low == -np.inf)
    pinned = design * (side == 0)
    eigenvalues, vectors = np.linalg.eigh(pinned @ design.T)
    free = vectors[:, eigenvalues <= 1e-11 * max(eigenvalues[-1], 1.0)]
    if not free.size:
        return None
    pushes = (free.T @ design[:, side != 0]) * side[side != 0]
    pushes[np.abs(pushes) < 1e-9] = 0.0
    from scipy.optimize import linprog

    # Constraints join only as they are violated, so that the programme stays small however many limits there are.
    active = np.unique(np.concatenate((pushes.argmin(axis=1), pushes.argmax(axis=1))))
    while True:
        best = linprog(-pushes.mean(axis=1), A_ub=-pushes[:, active].T, b_ub=np.zeros(active.size), bounds=(-1, 1))
        if -best.fun < 1e-7 / pushes.shape[1]:
            return None
        margin = best.x @ pushes
        violated = np.setdiff1d(np.argsort(margin)[:50], active)
        if not (margin[violated] < -1e-7).any():
            return free @ best.x
        active = np.append(active, violated)
