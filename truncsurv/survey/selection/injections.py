"""The chance of being catalogued, from sources that were injected into the data and recovered or not."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from ..._kernels import Array
from ..._kernels.newton import Derivatives, maximize
from ...errors import InputError
from .grid import Grid

FEWEST_INJECTIONS = 500
FEWEST_RECOVERED = 100
"""With fewer, the recovered share alone is uncertain by more than a tenth."""
MOST_STRIPS = 40
PILOT = 20_000
EDGE_DEGREE = 3
EDGE_NODES = 200


def _half_recovered(brightness: Array, dimming: Array, recovered: Array) -> Array:
    """The brightness at which half are recovered, as a polynomial in the dimming; 0 if there is no such edge."""
    design = np.column_stack((brightness - brightness.mean(), np.vander(dimming, EDGE_DEGREE + 1)))

    def log_likelihood(coefficients: Array) -> Derivatives:
        # A weak normal prior keeps the maximum finite when the edge is perfectly sharp.
        ridge = 1e-3
        logit = design @ coefficients
        chance = expit(logit)
        value = log_expit(np.where(recovered, logit, -logit)).sum() - ridge * coefficients @ coefficients / 2
        hessian = -(design.T * (chance * (1 - chance))) @ design - ridge * np.eye(coefficients.size)
        return value, design.T @ (recovered - chance) - ridge * coefficients, hessian

    steepness, *polynomial = maximize(log_likelihood, np.zeros(design.shape[1]), brightness.size, 1e-9).point
    has_edge = steepness * brightness.std() > 1
    return -np.array(polynomial) / steepness if has_edge else np.zeros(1)


@dataclass(frozen=True, eq=False)
class RecoveredShare:
    """The share recovered in cells that follow the survey's limit, so that averaging does not blur that edge."""

    edge_depths: Array
    edge: Array
    grid: Grid

    @classmethod
    def of(cls, brightness: Array, z: Array, log_dimming: Array, recovered: Array) -> RecoveredShare:
        if z.size < FEWEST_INJECTIONS or recovered.sum() < FEWEST_RECOVERED or not (np.ptp(z) and np.ptp(brightness)):
            raise InputError(
                f"selection has {z.size} injected sources, {recovered.sum()} of them recovered. It needs "
                f"{FEWEST_INJECTIONS} and {FEWEST_RECOVERED}, spread over luminosity and redshift."
            )
        order = np.lexsort((recovered, brightness, z))
        brightness, z, recovered = brightness[order], z[order], recovered[order]
        dimming = (log_dimming[order] - log_dimming.mean()) / log_dimming.std()
        pilot = slice(None, None, -(-z.size // PILOT))
        edge = np.polyval(_half_recovered(brightness[pilot], dimming[pilot], recovered[pilot]), dimming)
        above_edge = brightness - edge

        # Cells grow in number and in size together, and are finer in brightness, where the chance changes fast.
        count = int(np.clip(z.size ** (1 / 3) / 2, 2, MOST_STRIPS))
        firsts = np.unique(np.searchsorted(z, z[np.arange(count) * z.size // count]))
        strips = np.split(np.arange(z.size), firsts[1:])
        levels = np.linspace(above_edge.min(), above_edge.max(), 1000)
        columns = []
        for rows in strips:
            rows = rows[np.argsort(above_edge[rows], kind="stable")]
            cells = np.array_split(rows, max(int(np.sqrt(rows.size)), 1))
            centres = [above_edge[cell].mean() for cell in cells]
            shares = [recovered[cell].mean() for cell in cells]
            columns.append(np.interp(levels, centres, shares))
        depths = np.array([z[rows].mean() for rows in strips])
        nodes = np.linspace(0, z.size - 1, EDGE_NODES).astype(int)
        nodes = np.union1d(nodes, np.searchsorted(z, np.geomspace(z[0], z[-1], EDGE_NODES)[:-1]))
        return cls(z[nodes], edge[nodes], Grid(levels, depths, np.transpose(columns)))

    def __call__(self, brightness: Array, z: Array) -> Array:
        above_edge = brightness - np.interp(z, self.edge_depths, self.edge)
        return self.grid(above_edge, z) * (above_edge >= self.grid.brightness[0])
