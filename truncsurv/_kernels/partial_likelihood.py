"""Cox's partial likelihood in O(n) a step, for lower limits and for objects seen only at or above an entry value."""

import numpy as np

from . import Array
from .curve import beyond
from .newton import Derivatives
from .ties import count_below, starts_group


class PartialLikelihood:
    """``design`` has a row for each term. Ties follow Efron's rule or, with ``efron`` false, Breslow's."""

    def __init__(
        self, values: Array, detected: Array, entry: Array | None, weights: Array, design: Array, floor: float
    ) -> None:
        order = np.argsort(values)
        ordered = values[order]
        new = starts_group(ordered, floor)
        self._last, self._size = np.cumsum(new) - 1, int(new.sum())
        self._first = None if entry is None else np.minimum(count_below(ordered[new], entry[order], floor), self._last)
        self._weights, self._design = weights[order], design.take(order, axis=1)
        self._events = np.flatnonzero(detected[order])
        self._step = step = self._last[self._events]
        tied = np.bincount(step, minlength=self._size)
        self._fraction = (np.arange(step.size) - (np.cumsum(tied) - tied)[step]) / tied[step]
        self._mean_weight = self._among_tied(self._weights[self._events]) / tied[step]

    def _among_tied(self, terms: Array) -> Array:
        return np.bincount(self._step, terms, self._size)[self._step]

    def _at_risk(self, terms: Array, fraction: Array) -> Array:
        """For each detection, the sum of the rows' terms over its risk set."""
        change = np.bincount(self._last, terms, self._size)
        if self._first is not None:
            change -= np.bincount(self._first, terms, self._size + 1)[1:]
        return beyond(change)[self._step] - fraction * self._among_tied(terms[self._events])

    def _while_at_risk(self, terms: Array, fraction: Array) -> Array:
        """For each row, the sum of the terms of the detections whose risk sets hold it."""
        running = np.append(0.0, np.cumsum(np.bincount(self._step, terms, self._size)))
        sums = running[self._last + 1] - (0.0 if self._first is None else running[self._first])
        sums[self._events] -= self._among_tied(terms * fraction)
        return sums

    def _parts(self, point: Array, efron: bool) -> tuple[Array, Array, Array, Array, Array]:
        index, fraction = point @ self._design, self._fraction * efron
        index -= index.max()
        hazard = self._weights * np.exp(index)
        risk = self._at_risk(hazard, fraction)
        return (
            index,
            fraction,
            hazard,
            risk,
            np.array([self._at_risk(hazard * term, fraction) / risk for term in self._design]),
        )

    def __call__(self, point: Array, efron: bool = True) -> Derivatives:
        index, fraction, hazard, risk, means = self._parts(point, efron)
        weights, expected = (
            self._weights[self._events],
            hazard * self._while_at_risk(self._mean_weight / risk, fraction),
        )
        return (
            float(weights @ index[self._events] - self._mean_weight @ np.log(risk)),
            self._design[:, self._events] @ weights - means @ self._mean_weight,
            (means * self._mean_weight) @ means.T - (self._design * expected) @ self._design.T,
        )

    def score_variance(self, point: Array, efron: bool = True) -> Array:
        """The variance of the gradient when the weights are sampling weights (Lin and Wei 1989)."""
        _, fraction, hazard, risk, means = self._parts(point, efron)
        steps, tied = self._mean_weight / risk, self._among_tied(np.ones(risk.size))
        scores = hazard * (
            np.array([self._while_at_risk(steps * mean, fraction) for mean in means])
            - self._design * self._while_at_risk(steps, fraction)
        )
        scores[:, self._events] += self._weights[self._events] * (
            self._design[:, self._events] - [self._among_tied(mean) / tied for mean in means]
        )
        return scores @ scores.T
