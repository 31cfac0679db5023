"""The NPMLE of values known to lie in intervals, and seen only inside windows (Turnbull 1976; Frydman 1994)."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpttrf, dpttrs
from scipy.optimize import isotonic_regression

from ..errors import ConvergenceError, IdentifiabilityError
from . import Array
from .curve import Curve
from .ranges import conjugate_gradients
from .ties import atom_ranges

TOLERANCE = 1e-9
MAX_ROUNDS = 500
FLAT = 1e3
"""A variance of the cdf this large means that there is no information on it."""
VANISHING, DWINDLING = 1e-10, 0.1


class Cells(NamedTuple):
    """The spans that can hold mass, and each row's interval and window as ranges of them."""

    low: Array
    high: Array
    interval: Array
    """Shape (2, rows): the first cell, and one past the last."""
    window: Array | None

    @classmethod
    def of(cls, low: Array, high: Array, window: tuple[Array, Array] | None, floor: float) -> Cells:
        size = low.size
        if window is not None:
            # Each finite end of a window joins as a point, which makes the window closed.
            ends = np.asarray(window)
            finite = np.isfinite(ends)
            ends = ends[finite]
            low, high = np.append(low, ends), np.append(high, ends)
        start, stop, distinct = atom_ranges(low, high, floor)
        atoms = 2 * distinct.size + 1
        may_start, may_stop = np.zeros((2, atoms + 1), dtype=bool)
        interval, seen = np.stack((start[:size], stop[:size])), None
        if window is not None:
            seen = np.repeat([[0], [atoms]], size, axis=1)
            seen[0, finite[0]], seen[1, finite[1]] = start[size:][: finite[0].sum()], stop[size:][finite[0].sum() :]
            interval = np.stack((np.maximum(interval[0], seen[0]), np.minimum(interval[1], seen[1])))
            may_start[seen[1]], may_stop[seen[0]] = True, True
        may_start[interval[0]], may_stop[interval[1]] = True, True
        # Mass lies only where a start is followed at once by a stop, inside some row's interval.
        edges = np.flatnonzero(may_start | may_stop)
        depth = np.cumsum(np.bincount(interval[0], minlength=atoms + 1) - np.bincount(interval[1], minlength=atoms + 1))
        holds = may_start[edges[:-1]] & may_stop[edges[1:]] & (depth[edges[:-1]] > 0)
        first, last = edges[:-1][holds], edges[1:][holds]
        cells_before = np.cumsum(np.bincount(last, minlength=atoms + 1))
        padded = np.concatenate(([-np.inf], distinct, [np.inf]))
        cells = cls(
            padded[(first + 1) // 2],
            padded[(last + 1) // 2],
            cells_before[interval],
            None if seen is None else cells_before[seen],
        )
        return cells._merged()

    def _merged(self) -> Cells:
        """Join cells that only a row whose interval fills its window tells apart: such a row says nothing."""
        if self.window is None or (informs := (self.interval != self.window).any(axis=0)).all():
            return self
        is_cut = np.zeros(self.low.size + 1, dtype=bool)
        is_cut[[0, -1]] = is_cut[self.interval[:, informs]] = is_cut[self.window[:, informs]] = True
        cuts, before = np.flatnonzero(is_cut), np.cumsum(is_cut) - 1
        interval, window = (
            np.where(informs, before[each], [[0], [cuts.size - 1]]) for each in (self.interval, self.window)
        )
        return Cells(self.low[cuts[:-1]], self.high[cuts[1:] - 1], interval, window)

    def splits(self) -> Array:
        """The cuts that have whole windows on one side, and no object there whose window reaches across."""
        if self.window is None:
            return np.zeros(0, dtype=int)
        size, found = self.low.size, []
        for stop, reach in ((self.interval[1], self.window[1]), (size - self.interval[0], size - self.window[0])):
            farthest = np.zeros(size + 1, dtype=np.intp)
            np.maximum.at(farthest, stop, reach)
            cuts = np.arange(size + 1)
            found.append((np.maximum.accumulate(farthest) <= cuts) & (cuts >= reach.min()) & (cuts < size))
        return np.flatnonzero(found[0] | found[1][::-1])


class _Likelihood:
    """sum(weight * log(cdf[stop] - cdf[start])), in which each window is a term of negative weight."""

    def __init__(self, ranges: Array, weights: Array, size: int, merge: bool = True) -> None:
        if merge:
            keys, index = np.unique((ranges[0] * (size + 1) + ranges[1]) * 2 + (weights < 0), return_inverse=True)
            ranges, weights = np.stack(np.divmod(keys // 2, size + 1)), np.bincount(index, weights)
        self.start, self.stop, self.weights, self.size = ranges[0], ranges[1], weights, size
        self._positive = np.maximum(weights, 0.0)

    def on(self, support: Array) -> _Likelihood:
        """The same terms, over the cells that hold mass."""
        before = np.append(0, np.cumsum(support))
        return _Likelihood(before[np.stack((self.start, self.stop))], self.weights, int(before[-1]), merge=False)

    def shares(self, cdf: Array) -> Array:
        return cdf.take(self.stop) - cdf.take(self.start)

    def to_cuts(self, terms: Array) -> Array:
        return np.bincount(self.stop, terms, self.size + 1) - np.bincount(self.start, terms, self.size + 1)

    def value(self, shares: Array) -> float:
        return float(self.weights @ np.log(shares)) if shares.min() > 0 else -np.inf

    def pulls(self, shares: Array) -> tuple[Array, Array]:
        """The gain and the cost of more mass in each cell. At the optimum they are equal, or the mass is zero."""
        gain, net = (-np.cumsum(self.to_cuts(weights / shares))[:-1] for weights in (self._positive, self.weights))
        return gain, gain - net

    def _stiffness(self, shares: Array) -> tuple[Array, Array]:
        terms = self._positive / shares**2
        return np.bincount(self.stop, terms, self.size + 1) + np.bincount(self.start, terms, self.size + 1), terms

    def minorant_step(self, cdf: Array, shares: Array) -> Array:
        """The iterative convex minorant's proposal: Newton's with a diagonal Hessian, made monotonic."""
        stiffness = self._stiffness(shares)[0][1:-1]
        stiffness = np.maximum(stiffness, stiffness.min(where=stiffness > 0, initial=np.inf))
        target = cdf[1:-1] + self.to_cuts(self.weights / shares)[1:-1] / stiffness
        return np.concatenate(([0.0], np.clip(isotonic_regression(target, weights=stiffness).x, 0, 1), [1.0]))

    def solve(self, shares: Array, target: Array, tolerance: float) -> Array:
        """The information in the cdf, solved against ``target``.

        Each term is a spring between two cuts. Two chains of springs precondition it: its own tridiagonal part, which
        is right for ripples shorter than a term, and each term spread along its cells, which is right for longer ones.
        """
        if self.size < 2:
            return np.zeros(self.size + 1)
        (diagonal, terms), curvature = self._stiffness(shares), self.weights / shares**2
        coupling = np.bincount(self.start, terms * (self.stop - self.start == 1), self.size + 1)
        diagonal = np.maximum(diagonal[1:-1] * (1 + 1e-13), diagonal.min(where=diagonal > 0, initial=np.inf))
        springs = [(diagonal, coupling[1:-2])]
        if np.count_nonzero(self.weights < 0) == 1:  # windows can undo the long springs
            links = -np.cumsum(self.to_cuts(terms * (self.stop - self.start)))[:-1]
            links = np.maximum(links, 1e-12 * links.max())  # the rounding of the running sum
            springs.append((links[1:] + links[:-1], links[1:-1]))
        chains = [dpttrf(np.append(main, 1.0), np.append(-off, 0.0))[:2] for main, off in springs]

        def padded(inner: Array) -> Array:
            return np.concatenate(([0.0], inner, [0.0]))

        def information(inner: Array) -> Array:
            return self.to_cuts(curvature * self.shares(padded(inner)))[1:-1]

        return padded(
            conjugate_gradients(
                information,
                target[1:-1],
                lambda residual: np.sum([dpttrs(*each, np.append(residual, 0.0))[0][:-1] for each in chains], axis=0),
                tolerance,
            )
        )


def _cumulative(mass: Array) -> Array:
    cdf = np.append(0.0, np.cumsum(mass))
    return cdf / cdf[-1]


def _maximize(likelihood: _Likelihood) -> tuple[Array, float]:
    """The cdf at every cut, and how far it is from meeting the Kuhn-Tucker conditions.

    Each round takes a self-consistency step, a convex-minorant step that finds which cells hold mass, and a Newton
    step on those cells.
    """
    cdf = np.linspace(0, 1, likelihood.size + 1)
    shares, total = likelihood.shares(cdf), np.abs(likelihood.weights).sum()

    def climb(propose: Callable[..., Array]) -> None:
        nonlocal cdf, shares
        value = likelihood.value(shares)
        for length in 0.5 ** np.arange(12):
            trial = propose(length)
            if likelihood.value(trial_shares := likelihood.shares(trial)) >= value - 1e-14 * total:
                cdf, shares = trial, trial_shares
                return

    for number in range(MAX_ROUNDS):
        mass, (gain, cost) = np.diff(cdf), likelihood.pulls(shares)
        excess = gain / cost - 1
        # A mass found as a difference of the cdf is good only to the rounding of that.
        rounding = 1e-15 / np.maximum(mass, shares.min())
        violation = np.where(mass > 0, np.abs(excess), excess)
        if (violation <= TOLERANCE + rounding).all() or shares.min() < VANISHING:
            return cdf, float(max(violation.max(), 0.0))
        cdf = _cumulative(mass * (1 + excess))
        shares = likelihood.shares(cdf)
        proposal = likelihood.minorant_step(cdf, shares)
        climb(lambda length, start=cdf, end=proposal: end if length == 1 else (1 - length) * start + length * end)
        if number >= 2:
            mass = np.diff(cdf)
            support, step = mass > 0, np.zeros(mass.size)
            reduced = likelihood.on(support)
            step[support] = np.diff(reduced.solve(shares, reduced.to_cuts(reduced.weights / shares), 1e-3))
            climb(lambda length, mass=mass, step=step: _cumulative(np.maximum(mass + length * step, 0.0)))
    if shares.min() < DWINDLING / total:
        return cdf, np.inf
    raise ConvergenceError(
        f"The Turnbull estimate did not converge in {MAX_ROUNDS} rounds. Narrow the range with within=."
    )


class Turnbull(Curve):
    """The curve on the cells that hold mass, with errors from the observed information there."""

    def __init__(self, cells: Cells, weights: Array | None, counts: Array | None) -> None:
        size, rows = cells.low.size, cells.interval.shape[1]
        self.counts, self._sampling = np.ones(rows) if counts is None else counts, weights
        self.weights = self.counts if weights is None else self.counts * weights
        window = np.array([[0], [size]]) if cells.window is None else cells.window
        costs = [self.weights.sum()] if cells.window is None else self.weights
        likelihood = _Likelihood(np.hstack((cells.interval, window)), np.append(self.weights, np.negative(costs)), size)
        with np.errstate(over="ignore", invalid="ignore"):
            cdf, self.violation = _maximize(likelihood)
        shares = likelihood.shares(cdf)
        if shares.min() < VANISHING or np.isinf(self.violation):
            term = np.argmin(shares)
            raise IdentifiabilityError(
                f"The likelihood has no maximum: it rises as the mass from {cells.low[likelihood.start[term]]:.6g} to "
                f"{cells.high[likelihood.stop[term] - 1]:.6g} vanishes, since the objects there could be seen nowhere "
                "else. Choose a range on one side of it with within=."
            )
        self.log_likelihood = likelihood.value(shares)
        support = np.diff(cdf) > 0
        before = np.append(0, np.cumsum(support))
        self._likelihood, self._cdf = likelihood.on(support), cdf[np.append(True, support)]
        self.low, self.high, self.mass = cells.low[support], cells.high[support], np.diff(cdf)[support]
        self.interval, self.window = before[cells.interval], np.broadcast_to(before[window], cells.interval.shape)
        if cells.window is not None:
            self._require_curvature()

    @cached_property
    def _solve(self) -> Callable[[Array, float], Array]:
        """The information's solver. On the support many rows span the same cells, so they are merged first."""
        terms = self._likelihood
        merged = _Likelihood(np.stack((terms.start, terms.stop)), terms.weights, terms.size)
        return partial(merged.solve, merged.shares(self._cdf))

    def _require_curvature(self) -> None:
        """Windows can cancel what the intervals say, and leave the likelihood flat."""
        with np.errstate(all="ignore"):
            response = np.abs(self._solve(np.sqrt(np.arange(self.mass.size + 1.0)) % 1 + 0.5, 1e-6))
        if not response.max() < FLAT * self.mass.size:
            cut = max(int(np.argmax(np.nan_to_num(response))), 1)
            raise IdentifiabilityError(
                f"The estimate is not unique: the windows leave open how much mass lies on each side of "
                f"{self.high[cut - 1]:.6g}. Choose a range on one side of it with within=."
            )

    @cached_property
    def objects(self) -> Array:
        per_mass = self.counts / np.diff(self.below[self.interval], axis=0)[0]
        change = np.bincount(self.interval[0], per_mass, self.mass.size + 1)
        return self.mass * np.cumsum(change - np.bincount(self.interval[1], per_mass, self.mass.size + 1))[:-1]

    def influence(self, gradient: Array) -> Array:
        """How much more weight on each row would move ``gradient @ below``."""
        response = self._solve(gradient, 1e-8)
        inside, visible = (
            np.diff(response[each], axis=0) / np.diff(self.below[each], axis=0) for each in (self.interval, self.window)
        )
        return (inside - visible)[0]

    def linear_variance(self, values: Array) -> float:
        gradient = np.concatenate(([0.0], -np.diff(values), [0.0]))
        if self._sampling is None:
            return float(gradient @ self._solve(gradient, 1e-5))
        return float((self.weights * self._sampling) @ self.influence(gradient) ** 2)
