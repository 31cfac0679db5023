"""A fitted distribution as masses on ordered cells, with the variance of anything linear in them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtri

from . import Array
from .ties import count_below, count_up_to

EXACT_CUTS = 64
EXACT_CELLS = 300


def beyond(mass: Array, axis: int = 0) -> Array:
    """The sum of each entry and all after it."""
    return np.flip(np.cumsum(np.flip(mass, axis), axis), axis)


def sums_inward(mass: Array) -> tuple[Array, Array]:
    """The mass below and above each of the n + 1 cuts, each summed from its own end to keep tiny tails."""
    below, above = np.zeros(mass.size + 1), np.zeros(mass.size + 1)
    np.cumsum(mass, out=below[1:])
    np.cumsum(mass[::-1], out=above[-2::-1])
    return below, above


def proportion_bounds(share: Array, rest: Array, reach: Array) -> tuple[Array, Array]:
    """``share +/- reach``, taken on the logit scale; NaN where the share is 0 or 1."""
    with np.errstate(all="ignore"):
        centre, half = np.log(share / rest), reach / (share * rest)
        return expit(centre - half), expit(centre + half)


class Curve(ABC):
    """Masses on cells. A cell is a point (``low == high``) or an open interval; cut k has k cells below it."""

    low: Array
    high: Array
    mass: Array
    objects: Array
    """How many objects each cell holds."""
    log_likelihood: float
    anchor = 0
    """The end at which the product starts: -1 for the low end, +1 for the high end, 0 if neither is special."""

    @abstractmethod
    def linear_variance(self, values: Array) -> float:
        """The variance of ``values @ mass``."""

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        below, above = sums_inward(self.mass)
        return below / below[-1], above / above[0]

    @property
    def below(self) -> Array:
        return self._sums[0]

    @property
    def above(self) -> Array:
        return self._sums[1]

    @cached_property
    def positions(self) -> Array:
        """Where each cell's mass counts: at its middle or, beyond the last limit, at that limit."""
        low, high = self.low, self.high
        if low is high:
            return low
        return np.where(np.isinf(low), high, low) / 2 + np.where(np.isinf(high), low, high) / 2

    def cuts(self, points: Array, floor: float, *, strict: bool = False) -> tuple[Array, Array]:
        """How many cells lie surely, and possibly, at or below each point; if ``strict``, below it."""
        reached = np.asarray(count_up_to(self.high, points, floor))
        passed = np.asarray(count_below(self.low, points, floor))
        return (np.minimum(reached, passed), passed) if strict else (reached, np.maximum(reached, passed))

    def quantile_bounds(self, q: float, level: float) -> tuple[float, float]:
        """The values around the quantile at which the band holds q."""
        lower, upper = self.band(np.arange(self.low.size + 1), level)
        # A band that fails and then holds again does so only because its variance is noisy.
        reached = np.flatnonzero(upper < q).max(initial=-1) + 1
        not_passed = np.flatnonzero(lower > q).min(initial=lower.size) - 1
        return (
            -np.inf if reached == 0 else float(self.low[reached - 1]),
            np.inf if not_passed == self.low.size else float(self.high[not_passed]),
        )

    def centred(self, values: Array) -> Array:
        """Values less their mean, taken about the heaviest cell so that a far tail keeps its digits."""
        offset = values - values[np.argmax(self.mass)]
        return offset - offset @ self.mass

    @cached_property
    def _solved(self) -> dict[int, float]:
        return {0: 0.0, self.mass.size: 0.0}

    def _solver_for(self, cuts: int) -> Callable[[Array], float]:
        """`linear_variance`, with any preparation that so many cuts repay."""
        return self.linear_variance

    def _variance_at(self, cuts: Array) -> Array:
        solve = self._solver_for(len(unsolved := set(cuts.tolist()) - self._solved.keys()))
        for cut in unsolved:
            self._solved[cut] = solve((np.arange(self.mass.size) < cut).astype(float))
        return np.array([self._solved[cut] for cut in cuts.tolist()])

    def variance(self, cuts: Array) -> Array:
        """The variance of the cdf at cuts: exact for a few, and interpolated in the logit for a long curve."""
        size = self.mass.size
        distinct, inverse = np.unique(cuts, return_inverse=True)
        if distinct.size <= EXACT_CUTS or size <= EXACT_CELLS:
            return self._variance_at(distinct)[inverse].reshape(cuts.shape)
        knots = np.unique(np.rint(size * expit(np.linspace(-1, 1, EXACT_CUTS) * np.log(size - 1))).astype(int))
        spread = self.below * self.above
        log_error = np.log(np.sqrt(self._variance_at(knots)) / spread[knots])
        inner = np.clip(cuts, 1, size - 1)
        position = np.log(inner / (size - inner))
        return (np.exp(np.interp(position, np.log(knots / (size - knots)), log_error)) * spread[cuts]) ** 2

    def band(self, cuts: Array, level: float) -> tuple[Array, Array]:
        """Pointwise bounds on the cdf: log-log from the anchored end, logit if there is none."""
        below, above = self.below[cuts], self.above[cuts]
        reach = ndtri(0.5 + level / 2) * np.sqrt(self.variance(cuts))
        with np.errstate(all="ignore"):
            if self.anchor:
                product, rest = (above, below) if self.anchor < 0 else (below, above)
                hazard = np.where(rest < 0.5, -np.log1p(-rest), -np.log(product))
                factor = np.exp(reach / (product * hazard))
                if self.anchor < 0:
                    lower, upper = -np.expm1(-hazard / factor), -np.expm1(-hazard * factor)
                else:
                    lower, upper = np.exp(-hazard * factor), np.exp(-hazard / factor)
            else:
                lower, upper = proportion_bounds(below, above, reach)
        # Beyond the last object the variance is 0, but the data bound the cdf only as a binomial with no successes.
        unseen = -np.expm1(np.log((1 - level) / 2) * self.mass[[0, -1]] / self.objects[[0, -1]])
        first, last = cuts == 0, cuts == self.mass.size
        return (
            np.where(first, 0.0, np.where(last, 1 - unseen[1], lower)),
            np.where(first, unseen[0], np.where(last, 1.0, upper)),
        )


class Reflected(Curve):
    """The curve of minus the variable."""

    def __init__(self, curve: Curve) -> None:
        self._curve = curve
        self.anchor = -curve.anchor

    @cached_property
    def low(self) -> Array:
        return 0.0 - self._curve.high[::-1]

    @cached_property
    def high(self) -> Array:
        return self.low if self._curve.high is self._curve.low else 0.0 - self._curve.low[::-1]

    mass = property(lambda self: self._curve.mass[::-1])
    objects = property(lambda self: self._curve.objects[::-1])
    log_likelihood = property(lambda self: self._curve.log_likelihood)

    @property
    def below(self) -> Array:
        return self._curve.above[::-1]

    @property
    def above(self) -> Array:
        return self._curve.below[::-1]

    def linear_variance(self, values: Array) -> float:
        return self._curve.linear_variance(values[::-1])

    def variance(self, cuts: Array) -> Array:
        return self._curve.variance(self.low.size - cuts)


class Conditioned(Curve):
    """The curve given that the variable lies in a run of its cells."""

    def __init__(self, curve: Curve, cells: slice) -> None:
        self._curve, self._cells = curve, cells
        self._share = curve.mass[cells].sum()
        self.low, self.high, self.objects = curve.low[cells], curve.high[cells], curve.objects[cells]
        self.mass = curve.mass[cells] / self._share
        self.log_likelihood = curve.log_likelihood

    def linear_variance(self, values: Array) -> float:
        gradient = np.zeros(self._curve.mass.size)
        gradient[self._cells] = self.centred(values) / self._share
        return self._curve.linear_variance(gradient)
