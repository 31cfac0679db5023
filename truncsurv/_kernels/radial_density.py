"""The density in shells of distance, from kinds of object that are each visible in some of them (Cole 2011)."""

import numpy as np

from ..errors import ConvergenceError
from . import Array
from .newton import Derivatives, inverse, maximize

FEWEST_IN_A_SHELL = 8
"""Lynden-Bell's estimate has one, and then the nearest few objects can move every faint weight tenfold."""
MOST_SHELLS = 150
ROUGHNESS = 1.5
"""The prior scatter of log density between neighbours: a wall's contrast. It keeps the maximum finite."""


def shell_edges(z: Array) -> Array:
    """Depths between the objects. Shells hold more of them farther out, where larger volumes are smoother."""
    ordered = np.sort(z)
    growth = max(2.0, 2 * np.sqrt(z.size) / MOST_SHELLS)
    ranks = [0]
    while True:
        size = max(FEWEST_IN_A_SHELL, int(growth * np.sqrt(ranks[-1])))
        if ranks[-1] + 1.5 * size > z.size:
            break
        ranks.append(ranks[-1] + size)
    after = np.unique(np.searchsorted(ordered, ordered[ranks[1:]]))
    after = after[after > 0]
    return (ordered[after - 1] + ordered[after]) / 2


class RadialDensity:
    """The maximum of the likelihood of each object's shell, given its kind.

    There ``density_q = N_q / sum_i (V_iq / sum_r density_r V_ir)``, where ``volumes`` V has a row for each kind and
    a column for each shell. ``by_kind`` and ``by_shell`` are the weights of the objects found.
    """

    def __init__(self, volumes: Array, by_kind: Array, by_shell: Array, mean_weight: float) -> None:
        self._volumes = volumes
        self._by_kind = by_kind
        self._by_shell = by_shell
        steps = np.diff(np.eye(by_shell.size), axis=0)
        self.prior_precision = mean_weight * steps.T @ steps / ROUGHNESS**2
        self._covariance = np.zeros(self.prior_precision.shape)
        logs = np.zeros(by_shell.size)
        if by_shell.size > 1:
            expected = (by_kind / volumes.sum(axis=1)) @ volumes
            start = np.log((by_shell + mean_weight) / (expected + mean_weight))
            # Only ratios are determined, so the first shell's density is held at 1.
            maximum = maximize(self._derivatives, start[1:] - start[0], by_kind.sum(), 1e-13)
            if not maximum.converged:
                raise ConvergenceError("The density against distance did not converge. Use narrower z_bins.")
            logs[1:] = maximum.point
            self._covariance[1:, 1:] = inverse(maximum.information)
        self.density = np.exp(logs)
        self.exposure = volumes @ self.density
        """Each kind's visible volume, weighted by the density."""
        self.shares = volumes * self.density / self.exposure[:, None]
        """The chance that an object of each kind is found in each shell."""

    def _derivatives(self, free: Array) -> Derivatives:
        logs = np.append(0.0, free)
        shares = self._volumes * np.exp(logs)
        exposure = shares.sum(axis=1)
        shares *= (np.sqrt(self._by_kind) / exposure)[:, None]
        expected = np.sqrt(self._by_kind) @ shares
        pull = self.prior_precision @ logs
        value = self._by_shell @ logs - self._by_kind @ np.log(exposure) - logs @ pull / 2
        hessian = shares.T @ shares - np.diag(expected) - self.prior_precision
        return value, (self._by_shell - expected - pull)[1:], hessian[1:, 1:]

    def response(self, gradient: Array) -> tuple[Array, Array]:
        """What a unit of weight on an object does to some results, by way of the densities.

        ``gradient`` is theirs in the log densities, a column for each. The effect is the row of the first array for
        the object's shell, plus that of the second for its kind.
        """
        by_shell = self._covariance @ gradient
        return by_shell, -self.shares @ by_shell
