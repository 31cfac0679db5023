"""A normal scatter seen through measurement noise that is normal on another axis, such as flux under a logarithm.

With ``rate`` k, the noise is normal in ``exp(k y)``, and ``error`` is its first-order size in y at the listed value.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_ndtr

from . import Array
from .error_laws import LOG_ROOT_TWO_PI

NODES, _WEIGHTS = hermegauss(20)
LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum())


def log_mean(logs: Array) -> Array:
    """The logarithm of the mean over the nodes, which run along the last axis."""
    top = np.nan_to_num(logs.max(axis=-1, keepdims=True), neginf=0.0)
    return top[..., 0] + np.log(np.exp(logs - top) @ np.exp(LOG_WEIGHTS))


def log_difference(larger: Array, smaller: Array) -> Array:
    return larger + np.log(-np.expm1(np.minimum(smaller - larger, 0)))


def true_offsets(error: Array, rate: float) -> Array:
    """How far from a listed value the truth lies, for the noise of each node. It is infinite past zero flux."""
    noise = error[:, None] * NODES
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(1 + rate * noise, 0)) / rate if rate else noise


def pulls(offset: Array, error: Array, rate: float) -> Array:
    """The noise, in errors, that separates a listed value from a truth ``offset`` above it."""
    return (np.expm1(rate * offset) / rate if rate else offset) / error


def share_for_law(places: Array, at: Array, error: Array) -> Array:
    """How far each row should trust nodes at a law's own quantiles, ``places``, over the nodes of its noise.

    Nodes resolve what is smooth between them. The two sums are blended so that the likelihood has no step.
    """
    middles, gaps = (places[1:] + places[:-1]) / 2, np.diff(places)
    gap = np.maximum(np.interp(at - error, middles, gaps), np.interp(at + error, middles, gaps))
    ramp = np.nan_to_num(np.clip(3 - 2 * gap / error, 0, 1))  # all below a gap of one error, and none from 1.5
    return ramp**2 * (3 - 2 * ramp)


def error_at(place: Array, listed: Array, error: Array, rate: float) -> Array:
    """The size in y of the same noise at another place."""
    return error * np.exp(rate * (listed - place)) if rate else error


def log_density(residual: Array, sigma: Array, error: Array, rate: float) -> Array:
    """That of detections which lie ``residual`` above the mean."""
    total = np.hypot(sigma, error)
    if not rate:
        return -((residual / total) ** 2) / 2 - np.log(total) - LOG_ROOT_TWO_PI
    # The nodes follow the true value's distribution under first-order errors, and correct for the difference.
    offset = (-residual * (error / total) ** 2)[:, None] + (sigma * error / total)[:, None] * NODES
    scale = np.where(error, error, 1.0)[:, None]
    correction = (pulls(offset, scale, 0.0) ** 2 - pulls(offset, scale, rate) ** 2) / 2
    return log_density(residual, sigma, error, 0.0) + log_mean(correction)


def log_tail(residual: Array, side: int, sigma: Array, error: Array, rate: float) -> Array:
    """The chance of being measured below (``side`` -1) or above (+1) a place that lies ``residual`` above the mean."""
    if not rate:
        return log_ndtr(-side * residual / np.hypot(sigma, error))
    # The nodes run over the narrower of the scatter and the noise, across which the other is smooth.
    logs = np.empty((residual.size, NODES.size))
    is_precise = error < sigma
    logs[is_precise] = -(residual[is_precise, None] + true_offsets(error[is_precise], rate)) / sigma[is_precise, None]
    offsets = sigma[~is_precise, None] * NODES - residual[~is_precise, None]
    logs[~is_precise] = pulls(offsets, error[~is_precise, None], rate)
    return log_mean(log_ndtr(side * logs))
