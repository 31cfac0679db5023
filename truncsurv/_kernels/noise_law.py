"""How true fluxes become measured ones, where the errors differ between objects. Fluxes are in dex.

The objects that a limit lets through are not a fair sample of the errors, since large errors bring in more from below.
So the errors' distribution in the parent population, and any trend of it with flux, is fitted to the counts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from . import Array
from .hats import bending_penalty, hats
from .newton import Derivatives, Maximum, maximize

LN_10 = np.log(10)
CLASS_WIDTH, MOST_CLASSES = 0.12, 16
"""In ln(error). Within a class this narrow, one error stands for all."""
SMALLEST_SHARE = 0.03
"""An error below this share of the typical one near the limit is as good as none."""
FEWEST_TO_FIT = 100
"""With fewer objects, the bias of taking their errors as they come is far below the Poisson error."""
BINS, COUNT_KNOTS, TREND_KNOTS = 40, 12, 4
LOOSE = 100.0
"""The prior spread of the classes' log odds, which keeps them finite where the flux fixes the error exactly."""
CLEAR_TREND = 6.0
"""The gain in log-likelihood that a trend with flux needs: chance gives it once in a hundred or so."""
CLEAR_ABSENCE = 6.0
"""Where a class has none of so many expected objects, it has a limit of its own: chance gives that once in 400."""
FOLLOWS_Z, SET_BY_Z = 0.45, 0.9
"""Rank correlations of error with z at one flux. Selection alone gives about 0.35, where errors grow toward a limit."""
FEWEST_IN_SLICE, FEWEST_FOR_TREND, MOST_SLICES = 20, 1000, 24
"""Unless z alone sets the errors, each slice must be able to show their trend with flux."""


class NoiseLaw(NamedTuple):
    blurs: Array
    """For each class of errors, from the density at each true flux (a column) to that at each measured one."""
    classes: Array
    """Each object's."""


def _blur(measured: Array, true: Array, error: float, is_in_flux: bool) -> Array:
    half_step = (true[1] - true[0]) / 2
    edges = np.append(true - half_step, true[-1] + half_step)
    if true[0] < measured[0]:
        edges[0] = true[0]  # which is the floor
    if not is_in_flux:
        return np.diff(ndtr((edges - measured[:, None]) / error), axis=1)
    pulls = (10**edges - 10 ** measured[:, None]) / error
    return np.diff(ndtr(pulls), axis=1) * 10 ** (measured[:, None] - true)


def _classes(flux: Array, error: Array) -> tuple[Array, Array]:
    """Each object's class, and the root mean square error of each class."""
    typical = np.sqrt(np.mean(error[flux <= np.median(flux)] ** 2))
    logs = np.log(np.maximum(error, max(SMALLEST_SHARE * typical, 1e-12 * error.max(), 1e-300)))
    width = max(CLASS_WIDTH, 1.001 * np.ptp(logs) / MOST_CLASSES)
    classes = np.unique(((logs - logs.min()) / width).astype(int), return_inverse=True)[1]
    return classes, np.sqrt(np.bincount(classes, np.exp(2 * logs)) / np.bincount(classes))


@dataclass(frozen=True)
class _Counts:
    """Poisson counts by class and measured flux. The point is the true counts' knots, the log odds, and their trend."""

    counts: Array
    exposure: Array
    blurs: Array
    count_basis: Array
    count_penalty: Array
    log_errors: Array
    trend_basis: Array
    """At the true fluxes, if they set the errors, and else at the bins. With no columns, there is no trend."""
    follows_truth: bool
    presence: Array | float
    """The share of each bin in which each class can be catalogued."""

    def shares(self, point: Array, trend_basis: Array, presence: Array | float = 1.0) -> Array:
        """Of each class, in a row, at each flux."""
        odds, trend = np.split(point[COUNT_KNOTS:], [self.log_errors.size])
        return softmax(odds[:, None] + np.outer(self.log_errors, trend_basis @ trend) + np.log(presence), axis=0)

    def __call__(self, point: Array) -> Derivatives:
        shares = self.shares(point, self.trend_basis, self.presence)
        in_odds = np.eye(len(shares))[:, None, :] - shares.T
        in_trend = (self.log_errors[:, None] - self.log_errors @ shares)[..., None] * self.trend_basis
        share_slopes = np.concatenate((in_odds, in_trend), axis=2)
        sources = self.blurs * np.exp(self.count_basis @ point[:COUNT_KNOTS])
        sources *= shares[:, None, :] if self.follows_truth else shares[..., None]
        density = np.maximum(sources.sum(axis=2), 1e-300)
        origins = sources / density[..., None]
        if self.follows_truth:
            share_slopes = origins @ share_slopes
        slopes = np.concatenate((origins @ self.count_basis, share_slopes), axis=2).reshape(-1, point.size)
        expected = (density * self.exposure).ravel()
        penalty = np.eye(point.size) / LOOSE**2
        penalty[:COUNT_KNOTS, :COUNT_KNOTS] += self.count_penalty
        value = self.counts.ravel() @ np.log(density.ravel()) - expected.sum() - point @ penalty @ point / 2
        gradient = (self.counts.ravel() - expected) @ slopes - penalty @ point
        return value, gradient, -(slopes.T * expected) @ slopes - penalty

    def maximum(self, start: Array) -> Maximum:
        return maximize(self, start, 1.0, 0.02, 60)


def _presence(edges: Array, flux: Array, classes: Array) -> Array:
    """The share of each cell above each class's own limit. Where a survey is shallow, noise is large and faint
    objects are missing, so under an area curve the classes come in by steps.
    """
    faintest = np.array([flux[classes == each].min() for each in range(classes.max() + 1)])
    missed = np.searchsorted(np.sort(flux), faintest) * np.bincount(classes) / flux.size
    limits = np.where(missed > CLEAR_ABSENCE, faintest, -np.inf)
    return np.clip((edges[1:] - limits[:, None]) / np.diff(edges), 1e-9, 1)


def slice_edges(flux: Array, error: Array, z: Array) -> Array:
    """Redshifts that part the objects so that, at one flux, the errors no longer follow z. Mostly there are none."""
    if not np.ptp(error) or not np.ptp(z) or z.size < 2 * FEWEST_IN_SLICE:
        return np.zeros(0)
    ranks = [np.searchsorted(np.sort(each), each) / z.size for each in (flux, error, z)]
    by_flux = np.vander(ranks[0], 4)
    residuals = [each - by_flux @ np.linalg.lstsq(by_flux, each, rcond=None)[0] for each in ranks[1:]]
    tie = abs(residuals[0] @ residuals[1]) / max(np.prod(np.linalg.norm(residuals, axis=1)), 1e-6)
    fewest = FEWEST_IN_SLICE if tie > SET_BY_Z else FEWEST_FOR_TREND
    count = min(z.size // fewest, MOST_SLICES) if tie > FOLLOWS_Z else 1
    return np.unique(np.quantile(z, np.arange(1, count) / count))


def noise_law(measured: Array, true: Array, flux: Array, error: Array, weight: Array, is_in_flux: bool) -> NoiseLaw:
    """On the even nodes ``measured`` and ``true``. ``weight`` is one over each object's chance at its flux.

    Noise that is normal in flux belongs to the place on the sky, so any trend follows the measured flux, as where
    depths differ. An error in dex belongs to the object, so any trend follows the true one.
    """
    origin = measured[0]
    measured, true, flux = (each - origin for each in (measured, true, flux))
    classes, errors = _classes(flux, error * LN_10 * 10**flux if is_in_flux else error)
    blurs = np.array([_blur(measured, true, each, is_in_flux) for each in errors])
    shares = np.bincount(classes) / classes.size
    if errors.size == 1 or flux.size < FEWEST_TO_FIT or not np.ptp(flux):
        return NoiseLaw(blurs * shares[:, None, None], classes)

    # Narrower toward the limit, where the objects are.
    edges = flux.min() + np.ptp(flux) * np.linspace(0, 1, BINS + 1) ** 1.5
    centres = (edges[1:] + edges[:-1]) / 2
    index = np.searchsorted(edges[1:-1], flux)
    counts = np.bincount(classes * BINS + index, minlength=errors.size * BINS).reshape(-1, BINS)
    is_filled = counts.any(axis=0)
    chance = counts.sum(axis=0)[is_filled] / np.bincount(index, weight, BINS)[is_filled]
    exposure = np.diff(edges) * np.interp(centres, centres[is_filled], chance)
    within_bins = np.interp((np.arange(8 * BINS) + 0.5) / 8, np.arange(BINS + 1), edges)
    to_bins = hats(measured, within_bins).reshape(BINS, 8, -1).mean(axis=1)
    reach = min(2 * error.max(), -true[0])
    knots = np.linspace(edges[0] - reach, edges[-1], COUNT_KNOTS)
    trend_knots = np.interp(np.linspace(0, 1, TREND_KNOTS) ** 2, [0, 1], edges[[0, -1]])
    follows_truth = not is_in_flux

    def trend_basis(at: Array) -> Array:
        return hats(trend_knots, np.maximum(at, knots[0]), extrapolate=True)[:, 1:]

    def model(basis: Array) -> _Counts:
        count_basis = hats(knots, true, extrapolate=True)
        penalty = bending_penalty(COUNT_KNOTS, LN_10 * (knots[1] - knots[0]))
        log_errors = np.log(errors) - shares @ np.log(errors)
        presence = 1.0 if follows_truth else _presence(edges, flux, classes)
        return _Counts(
            counts, exposure, to_bins @ blurs, count_basis, penalty, log_errors, basis, follows_truth, presence
        )

    basis = trend_basis(true if follows_truth else centres)
    log_counts = np.log((counts.sum(axis=0) + 0.5) / exposure)
    start = np.polyval(np.polyfit(centres, log_counts, 1, w=np.sqrt(counts.sum(axis=0))), knots)
    steady = model(basis[:, :0]).maximum(np.append(start, np.log(shares)))
    point = np.append(steady.point, np.zeros(TREND_KNOTS - 1))
    trending = model(basis).maximum(point)
    if trending.value > steady.value + CLEAR_TREND:
        point = trending.point
    if follows_truth:
        return NoiseLaw(blurs * model(basis).shares(point, basis)[:, None, :], classes)
    presence = _presence(np.append(measured, 2 * measured[-1] - measured[-2]) - measured[1] / 2, flux, classes)
    return NoiseLaw(blurs * model(basis).shares(point, trend_basis(measured), presence)[..., None], classes)
