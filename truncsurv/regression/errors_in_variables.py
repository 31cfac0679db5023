"""A Bayesian line with errors on both axes, intrinsic scatter, and limits."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.latent_line import Points, State, advance
from ..errors import IdentifiabilityError, InputError
from ..results.result import central
from ..results.sampling import Convergence, Sampler
from ..sample.pairing import paired
from ..sample.sample import Sample
from .line import Line, slope_design
from .regression import Standard, require_detections

NAMES = ("intercept", "slope", "sigma")
WARM_UP = (100, 100, 200)


@dataclass(frozen=True)
class _Chain:
    points: Points
    components: int

    def __call__(self, state: State | None, steps: int, rng: np.random.Generator) -> tuple[State, Array]:
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            if state is None:
                state = State.scattered(self.points, self.components, rng)
                for length in WARM_UP:
                    state, draws = advance(self.points, state, length, rng)
                    state = state.tuned(draws)
            return advance(self.points, state, steps, rng)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BayesianLine(Line):
    """``params`` are posterior medians, ``errors`` half the central 68.27% range, and intervals its quantiles.

    Attributes
    ----------
    convergence : Convergence
        ``r_hat`` and ``effective_size`` of each parameter.
    """

    convergence: Convergence
    _chains: Array

    @cached_property
    def _physical(self) -> Array:
        line = self._standard.scale * self._chains[..., :2] @ self._design.to_physical().T + [self._standard.centre, 0]
        return np.dstack((line, self._standard.scale * np.exp(self._chains[..., 2] / 2)))

    @property
    def draws(self) -> dict[str, Array]:
        """Each parameter's draws, of shape (chains, draws): ArviZ's form of a posterior."""
        return {name: self._physical[..., index].copy() for index, name in enumerate(NAMES)}

    @property
    def flat_draws(self) -> Array:
        """The draws as one array with a column for each parameter, for ``corner.corner``."""
        return self._physical.reshape(-1, len(NAMES)).copy()

    @cached_property
    def _parameters(self) -> dict[str, tuple[float, Any, Array]]:
        units = [unit for _, unit, _ in Line._parameters.func(self).values()] + [self.sample.axis.step_unit]  # type: ignore[attr-defined]
        return dict(
            zip(NAMES, zip(np.median(self.flat_draws, axis=0).tolist(), units, np.eye(3), strict=True), strict=True)
        )

    @cached_property
    def covariance(self) -> Array:
        return np.cov(self.flat_draws.T)

    def _bounds(self, name: str, level: float) -> tuple[float, float]:
        lower, upper = central(self._physical[..., NAMES.index(name)].ravel(), level)
        return float(lower), float(upper)

    @cached_property
    def _errors(self) -> dict[str, float]:
        return {name: float(np.diff(self._bounds(name, 0.6827))[0] / 2) for name in NAMES}

    def _line_band(self, matrix: Array, level: float) -> tuple[Array, Array]:
        lines = self._standard.centre + self._standard.scale * self._chains[..., :2].reshape(-1, 2) @ matrix
        lower, upper = central(lines, level)
        return lower, upper

    def _scatter(self, term: int, matrix: Array) -> Array:
        return np.full(matrix.shape[1], self._parameters["sigma"][0])

    def _notes(self) -> list[str]:
        return [*super()._notes(), str(self.convergence)]


def _variance(sample: Sample, scale: float) -> Array:
    return sample.rows.variance / scale**2


def errors_in_variables(
    x: Any,
    y: Any,
    *,
    components: int = 3,
    chains: int = 4,
    max_iterations: int = 20_000,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> BayesianLine:
    """Fit a line with measurement errors on both axes, intrinsic scatter, and limits in y (Kelly 2007).

    The true x follows a mixture of normals, and the true y is ``a + b x`` plus normal scatter of variance
    ``sigma^2``. The priors are Kelly's: flat in a, b and ``sigma^2``. The chains run until R-hat is at most 1.01 and
    each parameter has 1,000 effective draws.

    Parameters
    ----------
    x, y : Sample or array
        Give errors with ``Sample(..., error=)``. y may have limits in either direction, which need no error.
    components : int
        The number of normals in the distribution of x.
    chains : int
    max_iterations : int
        The most draws in each chain. If they have not converged by then, a `ConvergenceError` is raised.
    rng, executor, progress
        The seed, and the executor and progress bar of the chains.

    Returns
    -------
    BayesianLine

    Examples
    --------
    >>> true, first, second = np.random.default_rng(0).normal(size=(3, 300))
    >>> fit = ts.errors_in_variables(ts.Sample(true + 0.5 * first, error=0.5), 2 * true + second)
    >>> lower, upper = fit.interval("slope", 0.99)
    >>> lower < 2 < upper
    True
    """
    x, y = paired("errors_in_variables", x=x, y=y)
    if x.n_limits or y.rows.has_between:
        other = "akritas_theil_sen" if x.n_limits else "tobit"
        raise InputError(f"errors_in_variables treats upper and lower limits in y only. Use {other}.")
    if not (isinstance(components, (int, np.integer)) and 1 <= components <= 20):
        raise InputError(f"components must be from 1 to 20, not {components!r}.")
    require_detections(y, 5, "a proper posterior")
    design, standard = slope_design(Sample.from_rows(x.axis, replace(x.rows, error=None))), Standard.of(y)
    columns = (
        design.matrix[1],
        _variance(x, design.scales[1]),
        standard(y.rows.value),
        _variance(y, standard.scale),
        y.rows.side,
    )
    order = np.lexsort((columns[2].round(9), columns[0].round(9)))
    points = Points(*(column[order] for column in columns))
    seen = np.vander(points.x[points.side == 0], 2)
    if np.ptp(seen[:, 0]) == 0 or not (
        points.x_variance.any()
        or points.y_variance.any()
        or np.linalg.lstsq(seen, points.y[points.side == 0])[1].sum() > 1e-20
    ):
        raise IdentifiabilityError("The detections share one x, or lie exactly on a line and have no errors.")
    sampler = Sampler(_Chain(points, components), NAMES, 2500 if len(x) < 100 else 700, 1.01, 1000)
    draws, convergence = sampler.run(chains, max_iterations, rng, executor, progress)
    return BayesianLine(
        method="Bayesian line with errors in both variables",
        sample=y,
        x=x,
        references=("Kelly 2007, ApJ 665, 1489",),
        convergence=convergence,
        _design=design,
        _standard=standard,
        _solution=np.median(draws[..., :2], axis=(0, 1)),
        _chains=draws,
    )
