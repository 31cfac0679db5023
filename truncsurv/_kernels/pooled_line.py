"""A line through a gridded distribution of (x, y) with lower limits in both, whose columns share one scatter."""

from itertools import product

import numpy as np
from scipy.sparse import csc_array

from . import Array
from .curve import beyond

MAX_CELLS, MAX_STEPS = 25_000, 2000
TOLERANCE = 0.01
"""The last step of the line, as a share of the error that its intercept would have with no limits."""
TINY = 1e-100


def _logistic(values: Array, width: float) -> Array:
    density = np.cosh(np.clip(values / width, -30, 30)) ** -2
    return density / density.sum()


def _nodes(position: Array, is_limit: Array) -> tuple[Array, Array]:
    """Each row's two bins, and its share in each. A limit is divided between the lower edges on either side of it."""
    index, part = np.divmod(position + 0.5 + 1e-6, 1.0)
    return index.astype(int) + np.array([[0], [1]]), np.array([1 - part * is_limit, part * is_limit])


def pooled_line(x: Array, y: Array, x_limit: Array, y_limit: Array) -> PooledLine | None:
    """The problem on a grid that resolves the scatter, or None if the scatter is too narrow for any affordable one."""
    exact = ~(x_limit | y_limit)
    across, up = x[exact] - x[exact].mean(), y[exact] - y[exact].mean()
    pilot = float(across @ up / (across @ across))
    scatter = np.std(up - pilot * across)
    # A limit far short of every detection says nothing, and must not stretch the grid.
    x, y = np.maximum(x, x[~x_limit].min() - across.std()), np.maximum(y, y[~y_limit].min() - 3 * scatter)
    # The bias goes as the square of a bin, so this keeps it at a small share of the error.
    per_sigma = np.clip(x.size**0.25, 4, 12)
    height, width = scatter / per_sigma, x.std() / per_sigma
    width = min(width, height / abs(pilot)) if pilot else width
    if not np.ptp(x) * np.ptp(y) < width * height * np.clip(40 * x.size, 2000, MAX_CELLS):
        return None
    # One order, so that the bootstrap does not depend on the table's.
    order = np.argsort(x / width + np.pi * y / height + np.sqrt(2) * x_limit + np.sqrt(3) * y_limit)
    return PooledLine(x[order], y[order], x_limit[order], y_limit[order], pilot, width, height)


class PooledLine:
    """The mass of a cell is g(x) f(y - slope x). Inside, x and y count bins from their lowest values.

    ``pilot`` is the slope of the rows with no limit, and a bin is ``width`` by ``height``.
    """

    def __init__(
        self, x: Array, y: Array, x_limit: Array, y_limit: Array, pilot: float, width: float, height: float
    ) -> None:
        self._origin, self._bin, self._pilot = (x.min(), y.min()), (width, height), pilot * width / height
        x, y = (x - x.min()) / width, (y - y.min()) / height
        self._centre, self._spread = x.mean(), x.std()
        residuals = (y - self._pilot * (x - self._centre))[~(x_limit | y_limit)]
        self._level, self._scatter = residuals.mean(), residuals.std()
        self._shape = 4, int(x.max() + 3 + 4 * self._spread), int(y.max() + 3)
        (columns, across), (rows, up) = _nodes(x, x_limit), _nodes(y, y_limit)
        corners, kind = list(product((0, 1), repeat=2)), 2 * x_limit + y_limit
        cells = np.ravel([np.ravel_multi_index((kind, columns[i], rows[j]), self._shape) for i, j in corners], "F")
        shares = np.ravel([across[i] * up[j] for i, j in corners], "F")
        self._placement = csc_array((shares, cells, 4 * np.arange(x.size + 1)), (np.prod(self._shape), x.size))
        self._placement.eliminate_zeros()
        # What gridding takes from the moments is put back, so that it adds no noise.
        columns, x = columns - x_limit / 2 - self._centre, x - self._centre
        gridded_x, gridded_y = (columns * across).sum(axis=0), ((rows - y_limit / 2) * up).sum(axis=0)
        gridded = gridded_x, gridded_y, (columns**2 * across).sum(axis=0), gridded_x * gridded_y
        self._rounding = np.array([x, y, x * x, x * y]) - gridded

    def _shared(self, counts: Array, g: Array, f: Array, offsets: Array) -> tuple[Array, Array, Array]:
        """Share each limit among the cells beyond it. Returns the new g and f, and the sum of y in each column.

        ``offsets`` say where each column's first row falls in f, which is read between its nodes.
        """
        first, part = np.divmod(np.clip(offsets, 0, f.size - self._shape[2] - 3)[:, None], 1.0)
        index = first.astype(int) + np.arange(self._shape[2] + 2)
        lower, upper = g[:, None] * (1 - part), g[:, None] * part
        read = np.take([f, tail := beyond(f), beyond(tail)], index, axis=1)
        read = lower * read[..., :-1] + upper * read[..., 1:]
        mass, reach = read[:2, :, :-1] + TINY, read[2, :, 1:]
        gain = counts[:2] / mass + np.cumsum(counts[2:] / beyond(mass, 1), axis=1)
        at, above = (
            np.bincount(index[:, :-2].ravel(), (each * lower).ravel(), f.size)
            + np.bincount(index[:, 1:-1].ravel(), (each * upper).ravel(), f.size)
            for each in gain
        )
        number = (gain * mass).sum(axis=0)
        sums = number @ np.arange(self._shape[2]) + (gain[1] * reach).sum(axis=1)
        return number.sum(axis=1), f * (at + np.cumsum(above)) + 1e-30, sums

    def line(self, weights: Array | None = None) -> Array:
        """The intercept and slope at which the shared limits give back the same line, or NaN if there is none."""
        size = self._rounding.shape[1]
        weights = np.full(size, 1 / size) if weights is None else weights / weights.sum()
        counts, rounding = (self._placement @ weights).reshape(self._shape), self._rounding @ weights
        x, slope, last = np.arange(self._shape[1]) - self._centre, self._pilot, np.full(2, np.inf)
        margin = int(self._shape[2] + 2 * (abs(slope) + 1) * x.size)
        residuals = np.arange(-margin, margin + self._shape[2])
        g, f = _logistic(x, 1.2 * self._spread), _logistic(residuals - self._level, self._scatter)
        for _ in range(MAX_STEPS):
            g, f, sums = self._shared(counts, g, f, margin - slope * x)
            mean_x, mean_y, square, cross = rounding + np.array([g @ x, sums.sum(), g @ x**2, sums @ x])
            slope = (cross - mean_x * mean_y) / (square - mean_x**2)
            now = np.array([mean_y - slope * mean_x, slope * self._spread])
            if np.abs(now - last).max() < TOLERANCE * self._scatter / size**0.5:
                (width, height), (x_origin, y_origin) = self._bin, self._origin
                slope *= height / width
                return np.array([y_origin + height * now[0] - slope * (x_origin + width * self._centre), slope])
            last = now
        return np.full(2, np.nan)

    def __call__(self, rng: np.random.Generator) -> Array:
        return self.line(rng.standard_exponential(self._rounding.shape[1]))
