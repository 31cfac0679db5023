"""The interface of every selection, and how two combine."""

from dataclasses import dataclass

import numpy as np

from ..._kernels import Array

NO_CUT = (-np.inf, np.inf)


class Selection:
    """The chance that an object of some brightness at some depth is catalogued. This one takes everything."""

    cut: tuple[float, float] = NO_CUT
    """The range of brightness outside which nothing is catalogued at any depth."""
    is_sharp = True
    """Whether the probability is one number throughout the window."""
    is_of_truth = False
    """Where measurements are noisy: whether it is a function of the true values, and not a cut on the measured."""

    def limits(self, z: Array) -> tuple[Array, Array]:
        """The faintest and the brightest that could be catalogued at each depth, leaving the cut aside."""
        return np.full(z.shape, -np.inf), np.full(z.shape, np.inf)

    def probability(self, brightness: Array, z: Array) -> Array:
        """The chance inside the window. The arguments broadcast."""
        return np.ones(np.broadcast_shapes(brightness.shape, z.shape))

    def refined(self, nodes: Array) -> Array:
        """The depths ``nodes``, with any more that it takes to follow the limits."""
        return nodes

    def window(self, z: Array) -> tuple[Array, Array]:
        """The range of brightness that is visible at each depth; its ends are equal where there is none."""
        faint, bright = self.limits(z)
        low = np.clip(faint, *self.cut)
        return low, np.clip(bright, low, self.cut[1])

    def split(self) -> tuple[Selection, Selection]:
        """The part that acts on measured values, and the part that is of the true ones."""
        return (Selection(), self) if self.is_of_truth else (self, Selection())

    def __and__(self, other: Selection) -> Selection:
        return Both(self, other)


@dataclass(frozen=True, eq=False)
class LuminosityCut(Selection):
    cut: tuple[float, float]
    is_of_truth: bool = False


@dataclass(frozen=True, eq=False)
class FaintSide(Selection):
    """The faint limit of another selection, and nothing else of it."""

    whole: Selection

    def limits(self, z: Array) -> tuple[Array, Array]:
        return self.whole.limits(z)[0], np.full(z.shape, np.inf)

    def refined(self, nodes: Array) -> Array:
        return self.whole.refined(nodes)


class Both(Selection):
    """An object must pass two selections, which act independently."""

    def __init__(self, first: Selection, second: Selection) -> None:
        self._first = first
        self._second = second
        low = max(first.cut[0], second.cut[0])
        self.cut = low, max(low, min(first.cut[1], second.cut[1]))
        self.is_sharp = first.is_sharp and second.is_sharp

    def limits(self, z: Array) -> tuple[Array, Array]:
        faint, bright = self._first.limits(z)
        other_faint, other_bright = self._second.limits(z)
        return np.maximum(faint, other_faint), np.minimum(bright, other_bright)

    def probability(self, brightness: Array, z: Array) -> Array:
        return self._first.probability(brightness, z) * self._second.probability(brightness, z)

    def refined(self, nodes: Array) -> Array:
        return self._second.refined(self._first.refined(nodes))

    def split(self) -> tuple[Selection, Selection]:
        first, second = self._first.split(), self._second.split()
        return first[0] & second[0], first[1] & second[1]
