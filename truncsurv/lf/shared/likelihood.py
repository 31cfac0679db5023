"""The unbinned likelihoods of a parametric luminosity function."""

from abc import abstractmethod

import numpy as np

from ..._kernels import Array
from ..._kernels.newton import Derivatives
from ...fitting.likelihood import Likelihood
from .counts import PoissonCounts
from .phi_model import TINY, AstropyPhi
from .points import Points


class ScoredLikelihood(Likelihood):
    # Steps on the expected Hessian close in slowly, and a thousandth of an error is near enough.
    settled = 1e-6

    def __init__(self, model: AstropyPhi, objects: Points) -> None:
        self.model = model
        self.parameters = model.parameters
        self.objects = objects

    @abstractmethod
    def parts(self, point: Array) -> tuple[Derivatives, Array]:
        """The likelihood with its gradient and expected Hessian, and each object's score."""

    def derivatives(self, point: Array, basis: Array, steps: Array) -> Derivatives:
        value, gradient, hessian = self.parts(point)[0]
        return value, gradient @ basis, basis.T @ hessian @ basis


class PoissonLikelihood(ScoredLikelihood):
    def __init__(self, model: AstropyPhi, counts: PoissonCounts) -> None:
        super().__init__(model, counts.objects)
        self.counts = counts

    def _log(self, point: Array) -> float:
        return self.counts.value(self.model, point)

    def parts(self, point: Array) -> tuple[Derivatives, Array]:
        return self.counts.parts(self.model, point)


class ConditionalLikelihood(ScoredLikelihood):
    """Each luminosity given its depth (Sandage, Tammann and Yahil 1979), pooled over the fields."""

    def __init__(self, model: AstropyPhi, objects: Points, depths: Array, nodes: Points) -> None:
        super().__init__(model, objects)
        self._nodes = nodes
        self._size = depths.size + 1
        position = np.interp(objects.z, depths, np.arange(depths.size))
        self._row = position.astype(np.intp)
        self._beyond = position - self._row
        # An object whose window has no width says nothing of the shape.
        self._weight = objects.weight * (self._at_objects(nodes.weight) > 0)

    def _at_objects(self, terms: Array) -> Array:
        assert self._nodes.row is not None
        sums = np.bincount(self._nodes.row, terms, self._size)
        return sums[self._row] + self._beyond * np.diff(sums)[self._row]

    def visible(self, point: Array) -> Array:
        """The density that the model makes visible at each object's depth, summed over the fields' areas."""
        at_nodes = np.exp(self._nodes.log_phi(self.model, point))
        return np.maximum(self._at_objects(at_nodes * self._nodes.weight), TINY)

    def _log(self, point: Array) -> float:
        return float(self._weight @ (self.objects.log_phi(self.model, point) - np.log(self.visible(point))))

    def parts(self, point: Array) -> tuple[Derivatives, Array]:
        at_objects, scores = self.objects.with_gradient(self.model, point)
        at_nodes, slopes = self._nodes.with_gradient(self.model, point)
        expected = np.exp(at_nodes) * self._nodes.weight
        visible = np.maximum(self._at_objects(expected), TINY)
        mean_slopes = np.array([self._at_objects(expected * slope) for slope in slopes]) / visible
        stands_for = self._weight / visible
        by_row = np.bincount(self._row, stands_for * (1 - self._beyond), self._size)
        by_row += np.bincount(self._row + 1, stands_for * self._beyond, self._size)
        hessian = (mean_slopes * self._weight) @ mean_slopes.T - (
            slopes * expected * by_row[self._nodes.row]
        ) @ slopes.T
        scores = (scores - mean_slopes) * self._weight
        return (self._weight @ (at_objects - np.log(visible)), scores.sum(axis=1), hessian), scores


class ShapeAndCounts(Likelihood):
    """The conditional likelihood, times a normal one for the weighted counts that set what it leaves free.

    ``flat`` holds those directions as columns. Along them the slopes of log phi depend only on the depth.
    """

    def __init__(self, shape: ConditionalLikelihood, counts: PoissonCounts, flat: Array, point: Array) -> None:
        self.parameters = shape.parameters
        self._shape = shape
        self._counts = counts
        scores = flat.T @ counts.parts(shape.model, point)[1]
        self._slopes = flat.T @ counts.nodes.with_gradient(shape.model, point)[1]
        self._found = scores.sum(axis=1)
        self._precision = np.linalg.pinv(scores @ scores.T)

    def _log(self, point: Array) -> float:
        expected = self._slopes @ self._counts.mean_numbers(self._shape.model, point)
        return self._shape(point) - (self._found - expected) @ self._precision @ (self._found - expected) / 2
