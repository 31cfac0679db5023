"""Error distributions, and the derivatives of their log probabilities in location and log scale."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from . import Array

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


class Terms(NamedTuple):
    """A log probability and its derivatives in m = mean / scale and s = log scale, row by row."""

    value: Array
    m: Array
    s: Array
    mm: Array
    ms: Array
    ss: Array


class Law(ABC):
    """A density of unit scale, symmetric about zero unless it overrides `mirrored` and `log_between`."""

    def mirrored(self) -> Law:
        return self

    @abstractmethod
    def log_pdf(self, z: Array) -> Array: ...

    @abstractmethod
    def log_cdf(self, z: Array) -> Array: ...

    @abstractmethod
    def slope(self, z: Array) -> Array:
        """The derivative of `log_pdf`."""

    @abstractmethod
    def curvature(self, z: Array) -> Array:
        """The derivative of `slope`."""

    def log_tail_moment(self, z: Array) -> Array:
        """The logarithm of the integral of t f(t) from z to infinity, which is even in z; NaN if there is none."""
        return np.full_like(z, np.nan)

    def log_between(self, low: Array, high: Array) -> Array:
        """The log probability of an interval, taken in whichever tail keeps its digits."""
        with np.errstate(invalid="ignore", divide="ignore"):
            flip = low + high > 0
            outer, inner = self.log_cdf(np.where(flip, -high, low)), self.log_cdf(np.where(flip, -low, high))
            return inner + np.log(-np.expm1(outer - inner))

    def mean_between(self, low: Array, high: Array) -> Array:
        """The mean given that the variable lies in an interval, whose ends may be infinite."""
        log_probability = self.log_between(low, high)
        ends = [np.exp(self.log_tail_moment(np.clip(end, -1e100, 1e100)) - log_probability) for end in (low, high)]
        return ends[0] * np.isfinite(low) - ends[1] * np.isfinite(high)

    def at(self, z: Array) -> Terms:
        """For a value measured at z, leaving out the -log(scale) of the density."""
        slope, curvature = self.slope(z), self.curvature(z)
        mixed = slope + z * curvature
        return Terms(self.log_pdf(z), -slope, -z * slope, curvature, mixed, z * mixed)

    def below(self, z: Array) -> Terms:
        """For a value known to lie below z."""
        value = self.log_cdf(z)
        ratio = np.exp(self.log_pdf(z) - value)
        second = ratio * (self.slope(z) - ratio)
        mixed = ratio + z * second
        return Terms(value, -ratio, -z * ratio, second, mixed, z * mixed)

    def above(self, z: Array) -> Terms:
        """For a value known to lie above z."""
        terms = self.mirrored().below(-z)
        return terms._replace(m=-terms.m, ms=-terms.ms)

    def between(self, low: Array, high: Array) -> Terms:
        """For a value known to lie between two finite ends."""
        value = self.log_between(low, high)
        at_low, at_high = np.exp(self.log_pdf(low) - value), np.exp(self.log_pdf(high) - value)
        bend_low, bend_high = at_low * self.slope(low), at_high * self.slope(high)
        m, s = at_low - at_high, low * at_low - high * at_high
        mixed = high * bend_high - low * bend_low - m - m * s
        return Terms(
            value, m, s, bend_high - bend_low - m * m, mixed, high**2 * bend_high - low**2 * bend_low - s - s * s
        )


class Normal(Law):
    def log_pdf(self, z: Array) -> Array:
        return -0.5 * z * z - LOG_ROOT_TWO_PI

    def log_cdf(self, z: Array) -> Array:
        # log_ndtr costs half as much again, and differs from this only where the probability underflows.
        if np.min(z, initial=0) > -30:
            return np.log(special.ndtr(z))
        return special.log_ndtr(z)

    def slope(self, z: Array) -> Array:
        return -z

    def curvature(self, z: Array) -> Array:
        return np.full_like(z, -1.0)

    def log_tail_moment(self, z: Array) -> Array:
        return self.log_pdf(z)


class Logistic(Law):
    def log_pdf(self, z: Array) -> Array:
        return special.log_expit(z) + special.log_expit(-z)

    def log_cdf(self, z: Array) -> Array:
        return special.log_expit(z)

    def slope(self, z: Array) -> Array:
        return -np.tanh(z / 2)

    def curvature(self, z: Array) -> Array:
        return -2 * np.exp(self.log_pdf(z))

    def log_tail_moment(self, z: Array) -> Array:
        size = np.abs(z)
        near = np.minimum(size, 40.0)
        return np.log(size * special.expit(near) + np.log1p(np.exp(-near)) * np.exp(near)) - size


@dataclass(frozen=True)
class Student(Law):
    df: float

    def log_pdf(self, z: Array) -> Array:
        return -0.5 * np.log(self.df) - special.betaln(0.5, self.df / 2) - (self.df + 1) / 2 * np.log1p(z * z / self.df)

    def log_cdf(self, z: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(special.stdtr(self.df, z))

    def slope(self, z: Array) -> Array:
        return -(self.df + 1) * z / (self.df + z * z)

    def curvature(self, z: Array) -> Array:
        return -(self.df + 1) * (self.df - z * z) / (self.df + z * z) ** 2

    def log_tail_moment(self, z: Array) -> Array:
        if self.df <= 1:
            return super().log_tail_moment(z)
        return self.log_pdf(z) + np.log((self.df + z * z) / (self.df - 1))


@dataclass(frozen=True)
class Reshaped(Law):
    """The law of z when sinh(stretch * asinh(z) - skew) follows ``base`` (Jones and Pewsey 2009)."""

    base: Law
    skew: float
    stretch: float

    def _parts(self, z: Array) -> tuple[Array, Array, Array]:
        angle = self.stretch * np.arcsinh(z) - self.skew
        return np.sinh(angle), np.cosh(angle), 1 / np.sqrt(1 + z * z)

    def mirrored(self) -> Law:
        return Reshaped(self.base, -self.skew, self.stretch)

    def log_pdf(self, z: Array) -> Array:
        sinh, cosh, rate = self._parts(z)
        return self.base.log_pdf(sinh) + np.log(self.stretch * cosh * rate)

    def log_cdf(self, z: Array) -> Array:
        return self.base.log_cdf(self._parts(z)[0])

    def log_between(self, low: Array, high: Array) -> Array:
        return self.base.log_between(self._parts(low)[0], self._parts(high)[0])

    def slope(self, z: Array) -> Array:
        sinh, cosh, rate = self._parts(z)
        return self.stretch * rate * (self.base.slope(sinh) * cosh + sinh / cosh) - z * rate**2

    def curvature(self, z: Array) -> Array:
        sinh, cosh, rate = self._parts(z)
        slope = self.base.slope(sinh)
        bend = (self.stretch * rate) ** 2 * (self.base.curvature(sinh) * cosh**2 + slope * sinh + cosh**-2)
        return bend - self.stretch * z * rate**3 * (slope * cosh + sinh / cosh) - (1 - z * z) * rate**4


NORMAL = Normal()
