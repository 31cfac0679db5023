"""The posterior of a mixture of bivariate normals that is seen through a selection function, on a grid of cells."""

import numpy as np
from scipy.optimize import minimize

from . import Array
from .error_laws import NORMAL
from .hamiltonian import Walker, walk

# Each component is exp(-(a (x + t y) - m)^2 / 2 + g y - (b y)^2 / 2). Its parameters are the log of its share of
# the detected objects, m, g, log a, log b and t. In those terms the posterior is nearly normal.
PRIOR_MEAN = np.array([0.0, -0.5, 0.0, 0.0, -1.2, 0.0])
SHARED_SPREAD = np.array([0.1, 1.0, 1.5, 0.7, 1.0, 0.7])
OWN_SPREAD = np.array([0.8, 1.3, 1.5, 0.35, 0.5, 0.4])
"""Components scatter by this about common values, which have `SHARED_SPREAD` about `PRIOR_MEAN`."""
EVOLVES = np.array([False, False, True, False, True, True])
"""The parameters that say how a component changes with y."""
WARM_UP = 120


def features(x: Array, y: Array) -> Array:
    return np.array([x, y, x * x, x * y, y * y])


def _coefficients(parameters: Array) -> Array:
    """Each component's log density as a combination of `features`; the first axis is the parameter, or the feature."""
    _, place, growth, log_a, log_b, tilt = parameters
    a = np.exp(log_a)
    on_x, on_xx = a * place, -0.5 * a * a
    on_xy = 2 * tilt * on_xx
    return np.array((on_x, tilt * on_x + growth, on_xx, on_xy, (tilt * on_xy - np.exp(2 * log_b)) / 2))


class Mixture:
    """sum(count * log p) - n log P(detected), with the priors. Parameters are a flattened (6, components) array.

    ``growth`` is the g that is expected, and ``variety`` scales how far the components may differ in `EVOLVES`.
    """

    def __init__(
        self, x: Array, y: Array, exposure: Array, count: Array, growth: float, components: int, variety: float
    ) -> None:
        order = np.argsort(count == 0, kind="stable")
        self._features, self._exposure = features(x, y)[:, order], exposure[order]
        self._count, self.components = count[order][: np.count_nonzero(count)], components
        self._size = float(count.sum())
        moments = np.vstack((np.ones(x.size), self._features)).T
        self._exposed_moments = np.ascontiguousarray(moments * self._exposure[:, None])
        self._counted_moments = np.ascontiguousarray(moments[: self._count.size] * self._count[:, None])
        self._spread = OWN_SPREAD * np.where(EVOLVES, variety, 1.0)
        blocks = [
            own**2 * np.eye(components) + shared**2 for own, shared in zip(self._spread, SHARED_SPREAD, strict=True)
        ]
        self._precision = np.linalg.inv(np.einsum("ij,ikl->ikjl", np.eye(6), blocks).reshape(6 * components, -1))
        self._mean = np.repeat(PRIOR_MEAN + growth * np.eye(6)[2], components)

    def _parts(self, parameters: Array) -> tuple[Array, Array, Array, Array]:
        """Each component's density over its peak, the log of that peak, its share, and the moments of what is seen."""
        exponent = _coefficients(parameters).T @ self._features
        peak = exponent.max(axis=1, keepdims=True)
        exponent -= peak
        density = np.exp(np.maximum(exponent, -200, out=exponent), out=exponent)
        shares = np.exp(parameters[0] - parameters[0].max())
        return density, peak[:, 0], shares / shares.sum(), density @ self._exposed_moments

    def _chain_rule(self, parameters: Array, on_share: Array, pull: Array) -> Array:
        """From derivatives in the coefficients, of shape (5, components, ...), to derivatives in the parameters."""
        _, place, _, log_a, log_b, tilt = parameters.reshape(6, -1, *[1] * (pull.ndim - 2))
        a, b = np.exp(log_a), np.exp(log_b)
        along, mixed = pull[0] + tilt * pull[1], pull[3] + tilt * pull[4]
        on_a = a * (place * along - a * (pull[2] + tilt * (pull[3] + mixed)))
        return np.concatenate(
            (
                on_share,
                a * along,
                pull[1],
                on_a,
                -b * b * pull[4],
                a * (place * pull[1] - a * mixed),
            )
        )

    def __call__(self, point: Array) -> tuple[float, Array]:
        parameters, occupied = point.reshape(6, -1), self._count.size
        density, _, shares, seen = self._parts(parameters)
        heights, density = shares / seen[:, 0], density[:, :occupied]
        total = heights @ density
        observed = heights[:, None] * ((density / total) @ self._counted_moments)
        pull = observed - observed[:, :1] / seen[:, :1] * seen
        offset = point - self._mean
        prior = self._precision @ offset
        gradient = self._chain_rule(parameters, observed[:, 0] - shares * self._size, pull[:, 1:].T)
        return float(self._count @ np.log(total) - prior @ offset / 2), gradient - prior

    def information(self, point: Array) -> Array:
        """The expected information, with the prior's."""
        parameters = point.reshape(6, -1)
        density, _, shares, seen = self._parts(parameters)
        density /= seen[:, :1]
        total = shares @ density
        membership = shares[:, None] * density / total
        centred = self._features[:, None] - (seen[:, 1:] / seen[:, :1]).T[..., None]
        scores = self._chain_rule(parameters, membership - shares[:, None], membership * centred)
        return self._size * (scores * total * self._exposure) @ scores.T + self._precision

    def _root(self, point: Array) -> Array:
        return np.linalg.cholesky(np.linalg.inv(self.information(point)))

    def mode(self, rng: np.random.Generator, starts: int) -> tuple[float, Array]:
        """The highest mode from several starts, with Laplace's approximation to its log evidence."""
        found = []
        for _ in range(starts):
            point = self._mean + np.repeat(self._spread, self.components) * rng.standard_normal(self._mean.size) / 2
            for _ in range(4):
                point = self._climb(point)
            found.append((self(point)[0], point))
        value, point = max(found, key=lambda pair: pair[0])
        return value + (
            np.linalg.slogdet(self._precision)[1] - np.linalg.slogdet(self.information(point))[1]
        ) / 2, point

    def evolution(self, point: Array) -> float:
        """How far the components' tilt and growth are, on average, from those of a population that does not evolve."""
        _, _, growth, _, _, tilt = (point - self._mean).reshape(6, -1).mean(axis=1)
        return float(np.hypot(tilt, growth / 3))

    def _climb(self, point: Array) -> Array:
        root = self._root(point)

        def cost(whitened: Array) -> tuple[float, Array]:
            value, gradient = self(point + root @ whitened)
            return (-value, -gradient @ root) if np.isfinite(value) else (1e300, np.zeros(point.size))

        with np.errstate(all="ignore"):
            options = {"maxiter": 50, "gtol": 1e-2, "ftol": 0}
            return point + root @ minimize(cost, np.zeros(point.size), jac=True, method="L-BFGS-B", options=options).x

    def advance(
        self, start: Array, walker: Walker | None, count: int, rng: np.random.Generator
    ) -> tuple[Walker, Array]:
        """Draws from one chain, after a warm-up from near ``start`` if it is new."""
        with np.errstate(all="ignore"):
            if walker is None:
                walker = Walker(start, self._root(start), 0.1)
                for _ in range(2):
                    walker, draws = walk(self, walker, WARM_UP // 2, rng, tune=True)
                    # The mean information along the path is a metric that is safe wherever the chain has been.
                    information = np.mean([self.information(each) for each in draws[::5]], axis=0)
                    walker = walker._replace(root=np.linalg.cholesky(np.linalg.inv(information)))
                walker = walk(self, walker, WARM_UP // 3, rng, tune=True)[0]
            return walk(self, walker, count, rng)

    def normalised(self, draws: Array) -> Array:
        """For each draw and component, its log intensity for one detected object: a constant, then `features`."""
        shaped = draws.reshape(-1, 6, self.components)
        constants = [np.log(shares / seen[:, 0]) - peak for _, peak, shares, seen in map(self._parts, shaped)]
        return np.concatenate((np.array(constants)[..., None], _coefficients(np.moveaxis(shaped, 0, -1)).T), axis=-1)


def intensity(normalised: Array, x: Array, y: Array) -> Array:
    """The mixture at points, a row for each draw."""
    terms = np.vstack((np.ones(x.size), features(x, y)))
    return np.sum([np.exp(normalised[:, component] @ terms) for component in range(normalised.shape[1])], axis=0)


def integral_between(normalised: Array, low: float, high: float) -> Array:
    """Each draw's intensity integrated over every x, and over y from ``low`` to ``high``."""
    constant, on_x, on_y, on_xx, on_xy, on_yy = np.moveaxis(normalised, -1, 0)
    precision, linear = -2 * on_yy + on_xy**2 / (2 * on_xx), on_y - on_x * on_xy / (2 * on_xx)
    height = (
        constant
        - on_x**2 / (4 * on_xx)
        + linear**2 / (2 * precision)
        + np.log(2 * np.pi / np.sqrt(-2 * on_xx * precision))
    )
    ends = ((end - linear / precision) * np.sqrt(precision) for end in (low, high))
    return np.exp(height + NORMAL.log_between(*ends)).sum(axis=-1)
