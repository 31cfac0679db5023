"""Uncertain redshifts, as PDFs, samples or errors, reduced to a few integrals for each object."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from .._kernels import Array
from .._kernels.hats import hats, place
from ..errors import InputError, refuse_rows
from ..sample.columns import numbers, unmask
from ..sample.data import Data
from .user_functions import evaluated

BLOCK = 1_000_000
"""The cells that are worked on at once, so that no copy of the whole array is made."""
ERROR_REACH = 6.0
FEWEST_EFFECTIVE = 10
"""With fewer effective samples for a typical object, the logarithm of their mean is biased."""


class Basis(NamedTuple):
    """The hats of some nodes, which are zero beyond them, times a function of z."""

    nodes: Array
    factor: Callable[[Array], Array] = np.ones_like


def _padded(cells: list[Any], name: str) -> Array:
    """A vector column as pandas and Parquet hold it, in which a row may be short or blank."""
    lengths = [len(each) if np.ndim(each) else 0 for each in cells]
    padded = np.full((len(cells), max(lengths, default=0)), np.nan)
    try:
        for row, each, length in zip(padded, cells, lengths, strict=True):
            row[:length] = each if length else np.nan
    except TypeError, ValueError:
        raise InputError(f"{name!r} must hold a row of numbers for each object.") from None
    return padded if padded.size else np.asarray(cells)


def _rows_of_cells(argument: Any, keyword: str, data: Data) -> tuple[Array, Array | None, str]:
    """An array with a row for each object, and its mask. It is not copied."""
    column, name = data.resolve(argument, keyword)
    if isinstance(column, list) or (getattr(column, "ndim", 2) == 1 and column.dtype == object):
        column = _padded(list(column), name)
    cells, mask, _ = unmask(column)
    cells = cells.reshape(0, 2) if not cells.size and cells.ndim == 1 else cells
    if cells.ndim != 2 or cells.dtype.kind not in "fiu":
        raise InputError(f"{name!r} must hold a row of numbers for each object, and has the shape {cells.shape}.")
    return cells, mask, name


def _deposited(places: Array, weights: Array, basis: Basis) -> Array:
    """The sum over each row's weighted places of each hat."""
    nodes = basis.nodes
    rows, columns = np.nonzero((places >= nodes[0]) & (places <= nodes[-1]) & (weights > 0))
    inside = places[rows, columns]
    terms = weights[rows, columns] * basis.factor(inside)
    lower, share = place(nodes, inside)
    lower += rows * nodes.size
    size = len(places) * nodes.size
    sums = np.bincount(lower, terms * (1 - share), size) + np.bincount(lower + 1, terms * share, size)
    return sums.reshape(-1, nodes.size)


class Redshifts:
    """Each object's likelihood in z, up to a factor. A row that ``is_blank`` has none, and its integrals are 0."""

    size: int
    span: tuple[float, float]
    is_blank: Array
    description: str
    _width: int

    def __init__(self, prior: Any, data: Data) -> None:
        self._prior_function = prior if callable(prior) else None
        self._prior_cells = None
        if prior is not None and not callable(prior):
            given = data.resolve(prior, "z_prior")[0]
            is_one_row = np.ndim(given) == 1 and unmask(given)[0].dtype.kind in "fiu"
            self._prior_cells = (
                numbers(given, "z_prior").values if is_one_row else _rows_of_cells(prior, "z_prior", data)[0]
            )

    def _require_prior_like(self, cells: Array, *shapes: tuple[int, ...]) -> None:
        if self._prior_cells is not None and self._prior_cells.shape not in (cells.shape, *shapes):
            raise InputError(
                f"z_prior has the shape {self._prior_cells.shape}, and the redshifts {cells.shape}. Give a function of "
                "z, or an array like them."
            )

    def _over_prior(self, weights: Array, z: Array, rows: slice) -> Array:
        if self._prior_function is not None:
            prior = evaluated(self._prior_function, "z_prior", z)[0]
        elif self._prior_cells is not None:
            prior = self._prior_cells[rows] if self._prior_cells.ndim == 2 else self._prior_cells
        else:
            return weights
        if not ((prior > 0) | (weights == 0)).all():
            # A grid's PDFs are rounded, and may keep a trace where the prior has none.
            is_impossible = ~(prior > 0) & (weights > 1e-6 * weights.max(axis=1, keepdims=True))
            fix = "It must be the prior under which those redshifts were found."
            refuse_rows(
                is_impossible.any(axis=1),
                "z_prior",
                "are not positive where the redshift is possible",
                fix,
                None,
                np.arange(self.size)[rows],
            )
        return np.divide(weights, prior, out=np.zeros(weights.shape), where=prior > 0)

    def _blocks(self) -> Iterator[slice]:
        step = max(BLOCK // self._width, 1)
        return (slice(first, first + step) for first in range(0, max(self.size, 1), step))

    def _integrator(self, bases: Sequence[Basis]) -> Callable[[slice], list[Array]]:
        raise NotImplementedError

    def moments(self) -> tuple[Array, Array]:
        """The mean and the standard deviation of each likelihood, over positive redshifts."""
        nodes = np.array([0.0, max(self.span[1], 1.0)])
        plain, times_z = self.integrals([Basis(nodes), Basis(nodes, np.asarray)])
        total = np.maximum(plain.sum(axis=1), 1e-300)
        mean = times_z.sum(axis=1) / total
        return mean, np.sqrt(np.maximum(nodes[1] * times_z[:, 1] / total - mean**2, 0.0))

    def integrals(self, bases: Sequence[Basis]) -> list[Array]:
        """Of each object's likelihood against each basis."""
        integrate = self._integrator(bases)
        results = [np.empty((self.size, basis.nodes.size)) for basis in bases]
        for rows in self._blocks():
            for result, block in zip(results, integrate(rows), strict=True):
                result[rows] = block
        return results


class Pdfs(Redshifts):
    """Linear between the points of one grid."""

    def __init__(self, given: Any, prior: Any, data: Data) -> None:
        super().__init__(prior, data)
        if not isinstance(given, (tuple, list)) or len(given) != 2:
            raise InputError("z_pdf must be a pair: the grid of redshifts, and an array with a row for each object.")
        self._grid = numbers(given[0], "the grid of z_pdf").values
        self._cells, self._mask, self._name = _rows_of_cells(given[1], "z_pdf", data)
        if self._grid.ndim != 1 or self._grid.size < 2 or not (np.diff(self._grid) > 0).all():
            raise InputError("The grid of z_pdf must be redshifts that rise.")
        if len(self._cells) and self._cells.shape[1] != self._grid.size:
            raise InputError(
                f"{self._name!r} has the shape {self._cells.shape}, but the grid has {self._grid.size} points. It "
                "needs a row for each object, and a column for each point."
            )
        self._cells = self._cells.reshape(-1, self._grid.size)
        self._require_prior_like(self._cells, self._grid.shape)
        self.size, self._width = self._cells.shape
        self.span = self._grid[0], self._grid[-1]
        self.description = f"PDFs on {self._grid.size} points"
        self.is_blank = np.concatenate([self._checked(rows) for rows in self._blocks()])

    def _block(self, rows: slice) -> Array:
        return self._cells[rows] if self._mask is None else np.where(self._mask[rows], np.nan, self._cells[rows])

    def _checked(self, rows: slice) -> Array:
        """Which of the rows are blank: NaN or zero throughout."""
        block = self._block(rows)
        highest = np.fmax.reduce(block, axis=1)
        is_blank = np.isnan(highest) | ((highest == 0) & (block.min(axis=1) == 0))
        # Interpolated or compressed PDFs ring a little below zero.
        is_valid = (block.min(axis=1) >= -1e-3 * highest) & np.isfinite(highest)
        fix = "Give densities, not their logarithms. Leave a whole row blank where z= is exact."
        problem = "have cells that are negative, blank or infinite"
        refuse_rows(~is_blank & ~is_valid, self._name, problem, fix, None, np.arange(self.size)[rows])
        return is_blank

    def require_cover(self, near: float, far: float) -> None:
        """Refuse a grid that stops inside the range while PDFs are still high, since its volume would seem empty."""
        steps = np.diff(self._grid)
        rows = slice(0, self.size, self.size // 5000 + 1)
        block = np.nan_to_num(self._block(rows)[~self.is_blank[rows]])
        for end, is_short in ((0, near < self.span[0] - 2 * steps[0]), (-1, far > self.span[1] + 2 * steps[-1])):
            if is_short and np.count_nonzero(block[:, end] > 0.1 * block.max(axis=1)) > 0.01 * len(block):
                raise InputError(
                    f"The grid of {self._name!r} stops at z = {self._grid[end]:g}, inside z_range, where many PDFs are "
                    "still high. Give PDFs on a wider grid, or a z_range well inside this one."
                )

    def _matrix(self, basis: Basis) -> Array:
        """From a PDF's points to its integrals, by Simpson's rule between all the points and nodes."""
        ends = np.clip(basis.nodes[[0, -1]], *self.span)
        edges = np.unique(np.append(self._grid, basis.nodes).clip(*ends))
        z = np.concatenate((edges[:-1], (edges[1:] + edges[:-1]) / 2, edges[1:]))
        weights = np.outer([1, 4, 1], np.diff(edges) / 6).ravel() * basis.factor(z)
        return (hats(self._grid, z).T * weights) @ hats(basis.nodes, z)

    def _integrator(self, bases: Sequence[Basis]) -> Callable[[slice], list[Array]]:
        matrix = np.hstack([self._matrix(basis) for basis in bases])
        firsts = np.cumsum([basis.nodes.size for basis in bases])[:-1]

        def integrate(rows: slice) -> list[Array]:
            likelihoods = self._over_prior(np.fmax(self._block(rows), 0.0), self._grid, rows)
            return np.split(likelihoods @ matrix, firsts, axis=1)

        return integrate


class Samples(Redshifts):
    """Draws from each object's posterior. Blank cells pad the rows that have fewer."""

    def __init__(self, given: Any, prior: Any, data: Data) -> None:
        super().__init__(prior, data)
        self._cells, mask, name = _rows_of_cells(given, "z_samples", data)
        self._cells = self._cells if self._cells.dtype.kind == "f" else self._cells.astype(float)
        self._require_prior_like(self._cells)
        self.size, self._width = self._cells.shape
        self._is_drawn = np.isfinite(self._cells) if mask is None else np.isfinite(self._cells) & ~mask
        self.is_blank = self._is_drawn.sum(axis=1) == 0
        lowest = self._cells.min(axis=1, where=self._is_drawn, initial=np.inf)
        highest = self._cells.max(axis=1, where=self._is_drawn, initial=-np.inf)
        self.span = lowest.min(initial=np.inf), highest.max(initial=-np.inf)
        weights = (self._weights(rows)[1][(lowest < highest)[rows]] for rows in self._blocks())
        effective = np.concatenate([each.sum(axis=1) ** 2 / (each**2).sum(axis=1) for each in weights])
        typical = np.median(effective) if effective.size else self._width
        if effective.size and typical < FEWEST_EFFECTIVE:
            raise InputError(
                f"{name!r} has {typical:.1f} effective samples for a typical object, and needs {FEWEST_EFFECTIVE}. "
                "Draw more, or under a wider prior."
            )
        self.description = f"samples, {typical:.0f} of them effective for a typical object"

    def _weights(self, rows: slice) -> tuple[Array, Array]:
        is_drawn = self._is_drawn[rows]
        z = np.where(is_drawn, self._cells[rows], self.span[1])
        return z, self._over_prior(is_drawn.astype(float), z, rows)

    def _integrator(self, bases: Sequence[Basis]) -> Callable[[slice], list[Array]]:
        return lambda rows: [_deposited(*self._weights(rows), basis) for basis in bases]


class Errors(Redshifts):
    """Normal about the true redshift, with each object's own error, or with one that is a function of the true z."""

    def __init__(self, z: Array, error: Array | Callable[[Array], Any], prior: Any, data: Data) -> None:
        if prior is not None and not callable(prior):
            raise InputError("With z_error, z_prior must be a function of z.")
        super().__init__(prior, data)
        self._z = z
        self._function = error if callable(error) else None
        own = evaluated(error, "z_error", np.fmax(z, 0.0))[0] if callable(error) else error
        is_valid = np.isnan(own) | ((own >= 0) & (own < np.inf))
        refuse_rows(~is_valid, "z_error", "are negative or infinite", "Give 0 where the redshift is exact.", own)
        self.is_blank = ~(own > 0) | np.isnan(z)
        self._error = np.where(self.is_blank, 1.0, own)
        # An error that grows with the true redshift has a longer tail on that side.
        reach = ERROR_REACH * self._error * (1 if self._function is None else 1.5)
        self.size = z.size
        self._width = 100
        self.span = (
            (z - reach).min(where=~self.is_blank, initial=np.inf),
            (z + reach).max(where=~self.is_blank, initial=-np.inf),
        )
        self.description = "normal errors"

    def moments(self) -> tuple[Array, Array]:
        return self._z, self._error

    def _on_hats(self, rows: slice, basis: Basis) -> Array:
        """In closed form between each two nodes, with the factor and the prior taken at the mean there."""
        nodes = basis.nodes
        listed = np.nan_to_num(self._z[rows, None])
        error = self._error[rows, None]
        if self._function is not None:
            error = np.maximum(evaluated(self._function, "z_error", (nodes[1:] + nodes[:-1]) / 2)[0], 1e-9)
        low, high = (nodes[:-1] - listed) / error, (nodes[1:] - listed) / error
        side = np.where(low > 0, -1.0, 1.0)  # the nearer tail loses no digits
        mass = side * (ndtr(side * high) - ndtr(side * low)) * ~self.is_blank[rows, None]
        pull = (np.exp(-(low**2) / 2) - np.exp(-(high**2) / 2)) / np.sqrt(2 * np.pi) / np.maximum(mass, 1e-300)
        z = np.clip(listed + error * pull, nodes[:-1], nodes[1:])
        terms = self._over_prior(mass, z, rows) * basis.factor(z)
        upper = terms * (z - nodes[:-1]) / np.diff(nodes)
        return np.pad(terms - upper, [(0, 0), (0, 1)]) + np.pad(upper, [(0, 0), (1, 0)])

    def _integrator(self, bases: Sequence[Basis]) -> Callable[[slice], list[Array]]:
        return lambda rows: [self._on_hats(rows, basis) for basis in bases]
