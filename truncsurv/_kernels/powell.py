"""Powell's estimators for rows that are censored or truncated from below, each at its own threshold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import Array

MAX_STEPS = 2000
PILOT_ROWS = 20_000


class Rows(NamedTuple):
    design: Array
    values: Array
    threshold: Array
    weights: Array

    def take(self, index: Array | slice) -> Rows:
        return Rows(*(np.ascontiguousarray(each[..., index]) for each in self))

    def least_squares(self, chosen: Array, values: Array) -> Array:
        weighted = self.design * (self.weights * chosen)
        return np.linalg.lstsq(weighted @ self.design.T, weighted @ values, rcond=1e-13)[0]


type Descent = Callable[[Rows, Array], tuple[float, Array]]


def absolute_deviations(rows: Rows, coefficients: Array) -> float:
    return float(rows.weights @ np.abs(rows.values - np.maximum(coefficients @ rows.design, rows.threshold)))


def _line_search(rows: Rows, fitted: Array, rate: Array) -> tuple[float, float, int]:
    """The global minimum along a line, exactly: its change in the objective, its step, and the row that it meets.

    Each row bends the objective up where the line crosses its value, and down where it crosses its threshold.
    """
    moving = np.flatnonzero(np.abs(rate) > 1e-11)
    if not moving.size:
        return np.inf, 0.0, -1
    rate, fitted, weights = rate[moving], fitted[moving], rows.weights[moving]
    values, threshold = rows.values[moving], rows.threshold[moving]
    bend, detected = weights * np.abs(rate), np.flatnonzero(values > threshold)
    kinks = np.concatenate(((values - fitted) / rate, ((threshold - fitted) / rate)[detected], [0.0]))
    bends = np.concatenate((bend, -bend[detected], [0.0]))
    bends[detected] *= 2
    order = np.argsort(kinks)
    slopes = np.cumsum(bends[order]) - bend @ (rate < 0)
    # Summed outward from the current point, so that distant kinks cannot swamp the near ones.
    here, pieces = int(np.argmax(order == kinks.size - 1)), slopes[:-1] * np.diff(kinks[order])
    heights = np.concatenate((-np.cumsum(pieces[:here][::-1])[::-1], [np.inf], np.cumsum(pieces[here:])))
    heights += np.where(order < moving.size, 1e-13 * np.abs(kinks[order]) * bend.sum(), np.inf)
    best = int(np.argmin(heights))
    return float(heights[best]), float(kinks[order[best]]), int(moving[order[best]])


def descend_vertices(rows: Rows, start: Array) -> tuple[float, Array]:
    """Minimise the censored absolute deviations, moving between fits that pass through as many rows as terms."""
    design, point, basis = rows.design, start.copy(), list[int]()
    for _ in range(start.size):
        direction = np.linalg.svd(design[:, basis])[0][:, -1] if basis else np.eye(start.size)[0]
        _, step, row = _line_search(rows, point @ design, direction @ design)
        if row < 0:
            return np.inf, point
        point, basis = point + step * direction, [*basis, row]
    noise = 1e-12 * rows.weights.sum()
    for _ in range(MAX_STEPS):
        edges = np.linalg.inv(design[:, basis])
        point = rows.values[basis] @ edges
        fitted = point @ design
        pulls = rows.weights * np.sign(rows.values - fitted) * (fitted > rows.threshold)
        pulls[basis] = 0.0
        lengths = np.linalg.norm(edges, axis=1)
        for edge in np.argsort((rows.weights[basis] - np.abs(edges @ (design @ pulls))) / lengths):
            change, _, row = _line_search(rows, fitted, (edges[edge] / lengths[edge]) @ design)
            if change < -noise:
                basis[edge] = row
                break
        else:
            break
    return absolute_deviations(rows, point), point


def symmetric_terms(rows: Rows, coefficients: Array, is_censored: bool) -> Array:
    """Each row's part of the objective; a row of them for each row of coefficients."""
    fitted = coefficients @ rows.design
    middle, height = (rows.values + rows.threshold) / 2, (rows.values - rows.threshold) / 2
    terms = (rows.values - np.maximum(middle, fitted)) ** 2
    if is_censored:
        terms += (middle > fitted) * (height**2 - np.maximum(fitted - rows.threshold, 0) ** 2)
    return terms


def symmetric_squares(rows: Rows, coefficients: Array, is_censored: bool) -> float:
    return float(rows.weights @ symmetric_terms(rows, coefficients, is_censored))


def descend_trimmed(rows: Rows, start: Array) -> tuple[float, Array]:
    """Powell's iteration: least squares on the rows that lie within their threshold's distance of the line."""
    point, inside = start, None
    for _ in range(MAX_STEPS):
        previous, inside = inside, rows.values + rows.threshold < 2 * (point @ rows.design)
        if previous is not None and np.array_equal(previous, inside):
            break
        point = rows.least_squares(inside, rows.values)
    return symmetric_squares(rows, point, False), point


def descend_censored(rows: Rows, start: Array) -> tuple[float, Array]:
    """Powell's iteration, which censors the far side too; or Newton's step wherever that does better."""
    best = symmetric_squares(rows, start, True), start
    for _ in range(200):
        point = best[1]
        fitted = point @ rows.design
        above, mirror = fitted > rows.threshold, 2 * fitted - rows.threshold
        folded = np.minimum(rows.values, mirror)
        weighted = rows.design * (rows.weights * above)
        curvature = (weighted * np.where(rows.values < mirror, 1.0, -1.0)) @ rows.design.T
        newton = point + np.linalg.lstsq(curvature, weighted @ (folded - fitted), rcond=1e-13)[0]
        trials = [(symmetric_squares(rows, each, True), each) for each in (newton, rows.least_squares(above, folded))]
        found = min(trials, key=lambda trial: trial[0])
        if not found[0] < best[0] * (1 - 1e-14):
            break
        best = found
    return best


def search(descend: Descent, rows: Rows, starts: list[Array], tries: int) -> tuple[float, Array]:
    """The lowest minimum from the starts, and from fixed kicks, large and small, to the best so far."""
    stride = rows.values.size // PILOT_ROWS
    pilot = rows if stride < 2 else rows.take(slice(None, None, stride | 1))
    best = min((descend(pilot, start) for start in starts), key=lambda found: found[0])
    kicks = np.random.default_rng(0).standard_normal((tries, starts[0].size))
    sizes = np.resize([0.7, 4 / np.sqrt(pilot.values.size), 0.2, 1.5 / np.sqrt(pilot.values.size)], tries)
    for kick, size in zip(kicks, sizes, strict=True):
        found = descend(pilot, best[1] + size * kick)
        best = found if found[0] < best[0] * (1 - 1e-12) else best
    return best if pilot is rows else descend(rows, best[1])
