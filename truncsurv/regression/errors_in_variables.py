"""A Bayesian line or plane with errors on every axis, intrinsic scatter, and limits."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels import Array, latent_line, latent_plane
from .._kernels.latent_line import Points
from ..errors import IdentifiabilityError, InputError, refuse_rows
from ..results.result import central
from ..results.sampling import Convergence, Sampler
from ..sample.columns import numbers, per_row
from ..sample.data import Data
from ..sample.pairing import paired
from ..sample.rows import Rows
from ..sample.sample import Sample
from .design import Design, listed_errors
from .line import Line
from .regression import Regression, Standard, require_detections

WARM_UP = (100, 100, 200)


@dataclass(frozen=True)
class _Chain:
    """One chain of either sampler, which is warmed up and tuned on its first call."""

    start: Callable[..., Any]
    advance: Callable[..., tuple[Any, Array]]
    rows: Points | latent_plane.Cloud
    components: int

    def __call__(self, state: Any, steps: int, rng: np.random.Generator) -> tuple[Any, Array]:
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            if state is None:
                state = self.start(self.rows, self.components, rng)
                for length in WARM_UP:
                    state, draws = self.advance(self.rows, state, length, rng)
                    state = state.tuned(draws)
            return self.advance(self.rows, state, steps, rng)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BayesianPlane(Regression):
    """``params`` are posterior medians, ``errors`` half the central 68.27% range, and intervals its quantiles.

    Attributes
    ----------
    convergence : Convergence
        ``r_hat`` and ``effective_size`` of each parameter.
    """

    convergence: Convergence
    _chains: Array
    _sides: Array

    def _limits_in(self, term: int) -> Array:
        return self._sides[term - 1]

    @property
    def _names(self) -> list[str]:
        return [*self._design.names, "sigma"]

    @cached_property
    def _physical(self) -> Array:
        coefficients = self._standard.scale * self._chains[..., :-1] @ self._design.to_physical().T
        coefficients[..., 0] += self._standard.centre
        return np.dstack((coefficients, self._standard.scale * np.exp(self._chains[..., -1] / 2)))

    @property
    def draws(self) -> dict[str, Array]:
        """Each parameter's draws, of shape (chains, draws): ArviZ's form of a posterior."""
        return {name: self._physical[..., index].copy() for index, name in enumerate(self._names)}

    @property
    def flat_draws(self) -> Array:
        """The draws as one array with a column for each parameter, for ``corner.corner``."""
        return self._physical.reshape(-1, len(self._names)).copy()

    @cached_property
    def _parameters(self) -> dict[str, tuple[float, Any, Array]]:
        units = [unit for _, unit, _ in Regression._parameters.func(self).values()]  # type: ignore[attr-defined]
        medians = np.median(self.flat_draws, axis=0).tolist()
        entries = zip(medians, [*units, self.sample.axis.step_unit], np.eye(len(medians)), strict=True)
        return dict(zip(self._names, entries, strict=True))

    @cached_property
    def covariance(self) -> Array:
        return np.cov(self.flat_draws.T)

    def _bounds(self, name: str, level: float) -> tuple[float, float]:
        lower, upper = central(self._physical[..., self._names.index(name)].ravel(), level)
        return float(lower), float(upper)

    @cached_property
    def _errors(self) -> dict[str, float]:
        return {name: float(np.diff(self._bounds(name, 0.6827))[0] / 2) for name in self._names}

    def _line_band(self, matrix: Array, level: float) -> tuple[Array, Array]:
        lines = self._chains[..., :-1].reshape(-1, len(matrix)) @ matrix
        lower, upper = central(self._standard.centre + self._standard.scale * lines, level)
        return lower, upper

    def _scatter(self, term: int, matrix: Array) -> Array:
        return np.full(matrix.shape[1], self._parameters["sigma"][0])

    def _notes(self) -> list[str]:
        return [*super()._notes(), str(self.convergence)]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BayesianLine(BayesianPlane, Line):
    """A `BayesianPlane` in one x, with the parameters ``"intercept"``, ``"slope"`` and ``"sigma"``."""


def _with_listed_errors(x: Sample) -> Sample:
    is_as_listed = x.name in x.data and np.array_equal(np.asarray(getattr(x.data[x.name], "value", 0)), x.rows.value)
    listed = listed_errors(x.axis, x.data) if x.rows.error is None and is_as_listed else None
    return x if listed is None else Sample.from_rows(x.axis, replace(x.rows, error=listed), x.data)


def _cloud(samples: list[Sample], listed: Array, scales: Array, correlation: Any) -> latent_plane.Cloud:
    """The rows, standardised, with y last."""
    errors = np.sqrt([each.rows.variance for each in samples]).T / scales
    noise = errors[:, :, None] * errors[:, None, :] * np.eye(len(samples))
    if correlation is not None:
        column, name = samples[-1].data.resolve(correlation, "correlation")
        rho = per_row(numbers(column, name).values, len(listed), name)
        refuse_rows(~(np.abs(rho) <= 1), name, "are not correlations from -1 to 1", "Correct them.", rho)
        if len(samples) > 2 or not (errors > 0).any(axis=0).all():
            raise InputError("correlation= needs one x, and errors on both x and y.")
        noise[:, 0, 1] = noise[:, 1, 0] = rho * errors.prod(axis=1)
    order = np.lexsort(listed.round(9).T)
    return latent_plane.Cloud(listed[order], np.array([each.rows.side for each in samples]).T[order], noise[order])


def _line_points(cloud: latent_plane.Cloud) -> Points:
    order = np.lexsort(cloud.listed.round(9).T[::-1])
    columns = cloud.listed[:, 0], cloud.noise[:, 0, 0], cloud.listed[:, 1], cloud.noise[:, 1, 1], cloud.side[:, 1]
    return Points(*(column[order] for column in columns))


def errors_in_variables(
    x: Any,
    y: Any,
    *,
    correlation: Any = None,
    components: int = 3,
    chains: int = 4,
    max_iterations: int = 20_000,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> BayesianPlane:
    """Fit a line or a plane with errors and limits in any variable, and intrinsic scatter (Kelly 2007).

    The true x follows a mixture of normals, and the true y is ``a + b x`` plus normal scatter of variance
    ``sigma^2``. The priors are Kelly's: flat in a, b and ``sigma^2``. The chains run until R-hat is at most 1.01 and
    each parameter has 1,000 effective draws; 400 for a plane, limits in x, or correlated errors.

    Parameters
    ----------
    x, y : Sample or array
        x may be a dict of them, whose keys name the slopes.
        Give errors with ``Sample(..., error=)``; x otherwise takes its table's ``e_`` column.
        Limits may point either way, and need no error.
    correlation : float, array or str, optional
        That of each row's errors in x and y, as when both depend on one distance.
    components : int
        The number of normals in the distribution of x.
    chains : int
    max_iterations : int
        The most draws in each chain. If they have not converged by then, a `ConvergenceError` is raised.
    rng, executor, progress
        The seed, and the executor and progress bar of the chains.

    Returns
    -------
    BayesianLine, or BayesianPlane for a dict

    Examples
    --------
    >>> true, first, second = np.random.default_rng(0).normal(size=(3, 300))
    >>> fit = ts.errors_in_variables(ts.Sample(true + 0.5 * first, error=0.5), 2 * true + second)
    >>> lower, upper = fit.interval("slope", 0.99)
    >>> lower < 2 < upper
    True
    """
    names = list(x) if isinstance(x, Mapping) else ["slope"]
    if not names or "y" in names:
        raise InputError('Give x as a Sample, or as a dict of them with any names but "y".')
    *covariates, y = paired("errors_in_variables", **(x if isinstance(x, Mapping) else {"x": x}), y=y)
    samples = [*map(_with_listed_errors, covariates), y]
    if any(each.rows.has_between for each in samples):
        raise InputError("errors_in_variables treats upper and lower limits, but no intervals. Use tobit.")
    if not (isinstance(components, (int, np.integer)) and 1 <= components <= 20):
        raise InputError(f"components must be from 1 to 20, not {components!r}.")
    for each in samples:
        require_detections(each, len(names) + 4, "a proper posterior")
    as_listed = [Sample.from_rows(each.axis, Rows.exact(each.rows.value)) for each in covariates]
    design, standard = Design(dict(zip(names, as_listed, strict=True)), Data(None), len(y)), Standard.of(y)
    design.require_independent()
    listed = np.column_stack((*design.matrix[1:], standard(y.rows.value)))
    cloud = _cloud(samples, listed, np.append(design.scales[1:], standard.scale), correlation)
    seen = cloud.listed[cloud.side[:, -1] == 0]
    misfit = np.linalg.lstsq(np.column_stack((np.ones(len(seen)), seen[:, :-1])), seen[:, -1])[1].sum()
    if not np.ptp(seen[:, :-1], axis=0).all() or not (cloud.noise.any() or misfit > 1e-20):
        raise IdentifiabilityError("The detections share one x, or lie exactly on a line and have no errors.")
    judged = [*design.names, "sigma"]
    # The commonest case has a sampler of its own, which integrates more out and is several times faster.
    if len(names) == 1 and correlation is None and not covariates[0].n_limits:
        chain = _Chain(latent_line.State.scattered, latent_line.advance, _line_points(cloud), components)
        sampler = Sampler(chain, judged, 2500 if len(y) < 100 else 700, 1.01, 1000)
    else:
        chain = _Chain(latent_plane.State.scattered, latent_plane.advance, cloud, components)
        sampler = Sampler(chain, judged, 700, 1.01, 400)
    draws, convergence = sampler.run(chains, max_iterations, rng, executor, progress)
    shared: dict[str, Any] = {
        "sample": y,
        "references": ("Kelly 2007, ApJ 665, 1489",),
        "convergence": convergence,
        "_design": design,
        "_standard": standard,
        "_solution": np.median(draws[..., :-1], axis=(0, 1)),
        "_chains": draws,
        "_sides": np.array([each.rows.side for each in covariates]),
    }
    if isinstance(x, Mapping):
        notes = [each.summary for each in samples[:-1]]
        return BayesianPlane(method="Bayesian plane with errors in every variable", notes=notes, **shared)
    return BayesianLine(method="Bayesian line with errors in both variables", x=samples[0], **shared)
