"""The Poisson likelihood of objects in a region, for any model of phi."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._kernels import Array
from ..._kernels.newton import Derivatives
from .phi_model import PhiModel
from .points import Points


@dataclass(frozen=True, eq=False)
class PoissonCounts:
    """``sum w log phi - integral(phi)`` (Marshall et al. 1983).

    Under cosmic variance each field's density has a gamma-distributed factor, which integrates out to make its count
    negative binomial.
    """

    objects: Points
    nodes: Points
    variances: Array | None = None
    """That of the factor, for each piece of the objects and of the nodes."""
    has_hidden_depths: bool = False
    """If so, the nodes know more than the data do, and the information comes from the objects' scores."""

    @cached_property
    def _node_field(self) -> Array:
        return self.nodes.piece_index

    @cached_property
    def _found(self) -> Array:
        assert self.variances is not None
        return np.bincount(self.objects.piece_index, self.objects.weight, self.variances.size)

    def _cost_and_densities(self, expected: Array) -> tuple[float, Array]:
        if self.variances is None:
            return expected.sum(), np.ones(len(self.nodes.pieces) or 1)
        totals = np.bincount(self._node_field, expected, self.variances.size)
        variances = np.maximum(self.variances, 1e-200)
        cost = float((self._found + 1 / variances) @ np.log1p(variances * totals))
        return cost, (1 + variances * self._found) / (1 + variances * totals)

    def _in_fields(self, expected: Array) -> tuple[float, Array]:
        """What the expected numbers cost, and those numbers at each field's likeliest density."""
        cost, densities = self._cost_and_densities(expected)
        return cost, expected if self.variances is None else expected * densities[self._node_field]

    def densities(self, model: PhiModel, point: Array) -> Array:
        """Each field's, relative to the model."""
        return self._cost_and_densities(self.mean_numbers(model, point))[1]

    def mean_numbers(self, model: PhiModel, point: Array) -> Array:
        return np.exp(self.nodes.log_phi(model, point)) * self.nodes.weight

    def expected(self, model: PhiModel, point: Array) -> Array:
        """The number that the model puts at each node."""
        return self._in_fields(self.mean_numbers(model, point))[1]

    def value(self, model: PhiModel, point: Array) -> float:
        at_objects = self.objects.weight @ self.objects.log_phi(model, point)
        return float(at_objects - self._in_fields(self.mean_numbers(model, point))[0])

    def parts(self, model: PhiModel, point: Array) -> tuple[Derivatives, Array]:
        """The likelihood with its gradient and expected Hessian, and each object's score."""
        at_objects, gradients = self.objects.with_gradient(model, point)
        at_nodes, slopes = self.nodes.with_gradient(model, point)
        cost, expected = self._in_fields(self.nodes.weight * np.exp(at_nodes))
        scores = gradients * self.objects.weight
        if self.has_hidden_depths:
            terms, information, field = scores, scores @ gradients.T, self.objects.piece_index
        else:
            terms = slopes * expected
            information, field = terms @ slopes.T, self._node_field
        if self.variances is not None:
            sums = by_field(terms, field, self.variances.size)
            information -= (sums * self.variances / (1 + self.variances * self._found)) @ sums.T
        value = self.objects.weight @ at_objects - cost
        return (value, scores.sum(axis=1) - slopes @ expected, -information), scores

    @property
    def is_weighted(self) -> bool:
        return bool((self.objects.weight != 1).any())

    def influence(self, scores: Array) -> Array:
        """Of each object on the gradient, a column for each. It also raises its own field's likeliest density."""
        if self.variances is None:
            return scores
        field = self.objects.piece_index
        share = self.variances / (1 + self.variances * self._found)
        return scores - (by_field(scores, field, share.size) * share)[:, field] * self.objects.weight

    def excess_variance(self, scores: Array) -> Array:
        """How far weights take the variance of the sum of the scores beyond the information."""
        influence = self.influence(scores)
        return (influence * (1 - 1 / self.objects.weight)) @ influence.T

    def weighted(self, of_depth: Callable[[Array], Array]) -> PoissonCounts:
        objects, nodes = (each.times(of_depth(each.z)) for each in (self.objects, self.nodes))
        return replace(self, objects=objects, nodes=nodes)


def by_field(terms: Array, field: Array, count: int) -> Array:
    """The sums of the columns of each field."""
    return np.array([np.bincount(field, row, count) for row in terms])
