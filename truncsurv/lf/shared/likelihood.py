"""The unbinned likelihoods of a parametric luminosity function, under a selection that all objects share."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels import Array
from ..._kernels.moments import Moments
from ..._kernels.newton import Derivatives
from ...survey.catalog import Catalog
from ...survey.region import Region, lattice
from .parameters import TINY, Parameters, with_gradient

DEPTHS = 300
CELL_DEX = 0.1
"""With two nodes in each cell, a Schechter function is integrated to 1e-4 even in its tail."""
BEYOND_BRIGHTEST_DEX, BEYOND_FAINTEST_DEX = 2.0, 6.0
OBJECTS_PER_ERROR, MOST_ERRORS = 20, 40


class Points(NamedTuple):
    """Objects with their weights, or the nodes of an integral with theirs."""

    brightness: Array
    z: Array
    weight: Array
    error: Any = None
    row: Array | None = None
    """Which depth of a grid each node belongs to."""

    def log_phi(self, parameters: Parameters, point: Array) -> Array:
        return np.log(parameters.phi(point, self.brightness, self.z, self.error))

    def every(self, stride: int) -> "Points":
        """A share of the objects that stands for all of them."""
        error = None if self.error is None else self.error[::stride]
        return Points(self.brightness[::stride], self.z[::stride], stride * self.weight[::stride], error)


def typical_errors(known: Array, errors: Array | None, wanted: Array) -> Any:
    """The error that an object at each ``wanted`` brightness would have: the median of those about as bright."""
    if errors is None or not np.ptp(errors):
        return None if errors is None else errors[0]
    groups = np.array_split(np.argsort(known), int(np.clip(known.size // OBJECTS_PER_ERROR, 1, MOST_ERRORS)))
    centres = [np.median(known[rows]) for rows in groups]
    return np.interp(wanted, centres, [np.median(errors[rows]) for rows in groups])


class PoissonLikelihood:
    """``sum w log phi - integral(phi)`` (Marshall et al. 1983)."""

    def __init__(self, parameters: Parameters, objects: Points, nodes: Points) -> None:
        self.parameters = parameters
        self.objects = objects
        self.nodes = nodes

    def expected(self, point: Array) -> Array:
        """The number that the model puts at each node."""
        return np.exp(self.nodes.log_phi(self.parameters, point)) * self.nodes.weight

    def value(self, point: Array) -> float:
        return float(self.objects.weight @ self.objects.log_phi(self.parameters, point) - self.expected(point).sum())

    def parts(self, point: Array) -> tuple[Derivatives, Array]:
        """The likelihood with its gradient and expected Hessian, and each object's score."""
        at_objects, scores = with_gradient(partial(self.objects.log_phi, self.parameters), point)
        at_nodes, slopes = with_gradient(partial(self.nodes.log_phi, self.parameters), point)
        expected = self.nodes.weight * np.exp(at_nodes)
        scores *= self.objects.weight
        value = self.objects.weight @ at_objects - expected.sum()
        return (value, scores.sum(axis=1) - slopes @ expected, -(slopes * expected) @ slopes.T), scores

    def weighted(self, of_depth: Callable[[Array], Array]) -> "PoissonLikelihood":
        objects, nodes = (each._replace(weight=each.weight * of_depth(each.z)) for each in (self.objects, self.nodes))
        return PoissonLikelihood(self.parameters, objects, nodes)


class ConditionalLikelihood:
    """Each luminosity given its depth (Sandage, Tammann and Yahil 1979), pooled over the fields."""

    def __init__(self, parameters: Parameters, objects: Points, depths: Array, nodes: Points) -> None:
        self.parameters = parameters
        self.objects = objects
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
        at_nodes = np.exp(self._nodes.log_phi(self.parameters, point))
        return np.maximum(self._at_objects(at_nodes * self._nodes.weight), TINY)

    def value(self, point: Array) -> float:
        return float(self._weight @ (self.objects.log_phi(self.parameters, point) - np.log(self.visible(point))))

    def parts(self, point: Array) -> tuple[Derivatives, Array]:
        """The likelihood with its gradient and expected Hessian, and each object's score."""
        at_objects, scores = with_gradient(partial(self.objects.log_phi, self.parameters), point)
        at_nodes, slopes = with_gradient(partial(self._nodes.log_phi, self.parameters), point)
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


class Quadrature:
    """A catalog's objects, and nodes over the region that it shows. ``errors`` are in mag or dex."""

    def __init__(self, catalog: Catalog, errors: Array | None) -> None:
        self._catalog = catalog
        self._region = Region(catalog.fields)
        self.objects = Points(catalog.objects.value, catalog.objects.z, np.array(catalog.objects.weight), errors)
        self.z_edges = self._region.depths(DEPTHS)

    def edges(self, step_dex: float) -> Array:
        per_dex = self._catalog.scale.per_dex
        faintest, brightest = self._catalog.extremes
        low, high = self._region.extent()
        low = max(low, faintest - BEYOND_FAINTEST_DEX * per_dex)
        return lattice(low, min(high, brightest + BEYOND_BRIGHTEST_DEX * per_dex), step_dex * per_dex)

    def errors_at(self, brightness: Array, z: Array) -> Any:
        if self.objects.error is None:
            return None
        field = max(self._catalog.fields, key=lambda each: each.space.far)
        flux = self.objects.brightness - field.dimming(self.objects.z)
        return typical_errors(flux, self.objects.error, brightness - field.dimming(z))

    def _nodes(self, cells: Moments, edges: Array) -> Points:
        """Two in each cell, with its exposure's mean and variance. In a whole cell they are Gauss's."""
        row, column = np.nonzero(cells.exposure > 0)
        exposure, first, second, depth, _ = (each[row, column] for each in cells)
        mean = first / exposure
        spread = np.sqrt(np.maximum(second / exposure - mean**2, 0.0))
        brightness = (edges[column] + mean + np.outer([-1, 1], spread)).ravel()
        z = np.tile(depth / exposure, 2).clip(self.z_edges[0], self.z_edges[-1])
        return Points(brightness, z, np.tile(exposure / 2, 2), self.errors_at(brightness, z), np.tile(row, 2))

    @cached_property
    def over_volume(self) -> Points:
        edges = self.edges(CELL_DEX)
        return self._nodes(self._region.moments(self.z_edges, edges), edges)

    @cached_property
    def depths(self) -> Array:
        """The objects' own or, if they are many, enough to interpolate between."""
        own = np.unique(self.objects.z)
        if own.size <= DEPTHS:
            return own
        grid = self.z_edges[(self.z_edges > own[0]) & (self.z_edges < own[-1])]
        return np.union1d(grid, own[np.linspace(0, own.size - 1, DEPTHS // 2).astype(int)])

    def profiles(self, edges: Array) -> Moments:
        return self._region.profiles(self.depths, edges)

    @cached_property
    def at_depths(self) -> Points:
        """With each field weighted by its share of the whole area."""
        edges = self.edges(CELL_DEX)
        nodes = self._nodes(self.profiles(edges), edges)
        return nodes._replace(weight=nodes.weight / sum(field.area for field in self._catalog.fields))

    def poisson(self, parameters: Parameters, stride: int = 1) -> PoissonLikelihood:
        return PoissonLikelihood(parameters, self.objects.every(stride), self.over_volume)

    def conditional(self, parameters: Parameters, stride: int = 1) -> ConditionalLikelihood:
        return ConditionalLikelihood(parameters, self.objects.every(stride), self.depths, self.at_depths)
