"""A Bayesian line or plane with errors on every axis, intrinsic scatter, and limits."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from .._kernels.covariate_mixture import CovariateMixture, KellyMixture
from .._kernels.latent_plane import Cloud, State, advance, warmed_up, with_log_variance
from ..errors import IdentifiabilityError, InputError, refuse_rows
from ..fitting.parameters import Parameter
from ..fitting.posterior import NOTHING_ALLOWED, Priors
from ..fitting.replicates import generator
from ..fitting.sampling import Sampler
from ..fitting.uncertainty import Draws, Uncertainty
from ..sample.columns import numbers, per_row
from ..sample.data import Data
from ..sample.pairing import paired
from ..sample.rows import Rows
from ..sample.sample import Sample
from .design import Design, listed_errors
from .line import Line
from .regression import Regression, Standard, line_parameters, require_detections
from .view import View

TRUTH_DRAWS = 1000
"""Enough to place each true value to a few hundredths of its error."""
FIRST_SWEEPS, SWEEPS_TIMES_OBJECTS = 120, 15_000
"""A small sample's chains run longer, since its posterior has long tails that chains which agree may have missed."""


def _relative_prior(priors: Priors, points: Array) -> Array:
    """Kelly's prior of the scatter is flat in the variance, and so goes as the variance in its logarithm."""
    return priors(points) - (points[:, -1] if "sigma" in priors.given else 0.0)


def _started_under(priors: Priors, flat: Uncertainty, state: State, rng: np.random.Generator) -> State:
    point, covariance = priors.narrowed(flat.point, flat.covariance)
    root = np.linalg.cholesky(covariance)
    starts = point + rng.standard_normal((100, point.size)) @ root.T
    starts = np.vstack((starts, priors.moved_into(starts, rng)))
    is_allowed = np.isfinite(priors(starts))
    if not is_allowed.any():
        raise InputError(NOTHING_ALLOWED)
    plane = starts[np.argmax(is_allowed)]
    plane[-1] = np.exp(plane[-1] / 2)
    root[-1] *= plane[-1] / 2
    return replace(state, plane=plane, centre=plane, root=root)


@dataclass(frozen=True)
class _Chain:
    """One chain, which is warmed up on its first call."""

    cloud: Cloud
    components: int
    under: tuple[Priors, Uncertainty] | None = None
    """The user's priors, and the posterior without them."""

    @property
    def is_plain_line(self) -> bool:
        return len(self.cloud.listed) == 2 and not self.cloud.limits_in_x

    def __call__(self, state: State | None, sweeps: int, rng: np.random.Generator) -> tuple[State, Array]:
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            if state is None:
                kind = KellyMixture if self.is_plain_line else CovariateMixture
                state = State.scattered(self.cloud, kind, self.components, rng)
                if self.under is not None:
                    state = _started_under(*self.under, state, rng)
                state = warmed_up(self.cloud, state, rng)
            state, planes = advance(self.cloud, state, sweeps, rng)
        return state, with_log_variance(planes)

    def sampler(self, names: Sequence[str]) -> Sampler:
        first_round = max(FIRST_SWEEPS, SWEEPS_TIMES_OBJECTS // self.cloud.listed.shape[1])
        return Sampler(self, names, first_round, 1.01, 1000 if self.is_plain_line else 400)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BayesianPlane(Regression):
    """``params`` are posterior medians, ``errors`` half the central 68.27% range, and intervals its quantiles."""

    _variables: list[Sample]
    """Each x, and then y."""
    _order: Array
    """The rows that the cloud's are."""
    _chain: _Chain
    _states: Sequence[State]

    def _x_rows(self, view: View) -> Rows:
        return self._variables[self._design.names.index(view.name) - 1].rows

    def _with_draws(self, priors: Priors, running: dict[str, Any]) -> Self:
        cloud = replace(self._chain.cloud, log_prior=partial(_relative_prior, priors) if priors.given else None)
        flat = self._uncertainty.at_maximum
        chain = _Chain(cloud, self._chain.components, (priors, flat))
        chains = chain.sampler(self._parameters.names).run(len(self._states), **running)
        draws = Draws(chains.draws, chains.convergence, flat)
        return replace(self, _uncertainty=draws, _chain=chain, _states=chains.states)

    def true_values(self, rng: Any = 0) -> QTable:
        """Each object's posterior mean of every variable, with its standard deviation in an ``e_`` column.

        A limit gets a value too. The rows are those of ``y``.
        """
        random = generator(rng)
        each_chain = -(-TRUTH_DRAWS // len(self._states))
        cloud = self._chain.cloud
        sums = np.zeros((2, *cloud.listed.shape))
        for state in self._states:
            for _ in range(each_chain):
                state, _ = self._chain(state, 1, random)
                offsets = state.truth - cloud.listed
                sums += [offsets, offsets**2]
        mean, mean_square = sums[..., np.argsort(self._order)] / (each_chain * len(self._states))
        scales = np.append(self._design.scales[1:], self._standard.scale)
        names = [each.name for each in self._variables]
        if len(set(names)) < len(names):
            names = [*self._design.names[1:], "y"] if len(names) > 2 else ["x", "y"]
        columns = {}
        for index, (name, variable) in enumerate(zip(names, self._variables, strict=True)):
            spread = np.sqrt(np.maximum(mean_square[index] - mean[index] ** 2, 0.0))
            listed = variable.rows.with_even_errors().value
            columns[name] = variable.axis.quantity(listed + scales[index] * mean[index])
            columns[f"e_{name}"] = variable.axis.step(scales[index] * spread)
        return self._table(columns, notes=self._notes())


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BayesianLine(BayesianPlane, Line):
    """A `BayesianPlane` in one x, with the parameters ``"intercept"``, ``"slope"`` and ``"sigma"``."""


def _with_listed_errors(x: Sample) -> Sample:
    is_as_listed = x.name in x.data and np.array_equal(np.asarray(getattr(x.data[x.name], "value", 0)), x.rows.value)
    listed = listed_errors(x.axis, x.data) if x.rows.error is None and is_as_listed else None
    return x if listed is None else Sample.from_rows(x.axis, replace(x.rows, error=listed), x.data)


def _cloud(samples: list[Sample], design: Design, standard: Standard, correlation: Any) -> tuple[Cloud, Array]:
    """The rows, standardised, with y last; and their order, which does not depend on the table's."""
    rows = [each.rows.with_even_errors() for each in samples]
    scales = np.append(design.scales[1:], standard.scale)
    listed = (np.transpose([each.value for each in rows]) - np.append(design.centres[1:], standard.centre)) / scales
    errors = np.sqrt([each.variance for each in rows]).T / scales
    noise = errors[:, :, None] * errors[:, None, :] * np.eye(len(samples))
    if correlation is not None:
        column, name = samples[-1].data.resolve(correlation, "correlation")
        rho = per_row(numbers(column, name).values, len(listed), name)
        refuse_rows(~(np.abs(rho) <= 1), name, "are not correlations from -1 to 1", "Correct them.", rho)
        if len(samples) > 2 or not (errors > 0).any(axis=0).all():
            raise InputError("correlation= needs one x, and errors on both x and y.")
        noise[:, 0, 1] = noise[:, 1, 0] = rho * errors.prod(axis=1)
    side = np.transpose([each.side for each in rows])
    order = np.lexsort((*listed.round(9).T[::-1], side[:, -1] != 0))
    listed, side, noise = (np.ascontiguousarray(each[order].T) for each in (listed, side, noise))
    return Cloud(listed, side, noise), order


def _require_proper(cloud: Cloud) -> None:
    """Objects that lie exactly on a line, with no errors, make a scatter of zero infinitely likely."""
    seen = cloud.listed[:, : cloud.detected]
    exact = seen[:, ~cloud.noise[..., : cloud.detected].any(axis=(0, 1))]
    design = np.column_stack((np.ones(exact.shape[1]), exact[:-1].T))
    misfit = exact[-1] - design @ np.linalg.lstsq(design, exact[-1])[0]
    if not np.ptp(seen[:-1], axis=1).all() or (misfit.size > len(seen) + 1 and misfit @ misfit <= 1e-20):
        raise IdentifiabilityError("The detections share one x, or those with no errors lie exactly on a line.")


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
    each parameter has 1,000 effective draws; 400 for a plane or limits in x. For other priors, call
    ``sample`` on the result; ``true_values`` gives each object's.

    Parameters
    ----------
    x, y : Sample or array
        x may be a dict of them, whose keys name the slopes.
        Give errors with ``Sample(..., error=)``; x otherwise takes its table's ``e_`` column. Errors below and above
        are the 16th and 84th percentiles of the truth, and enter through their mean and their variance.
        Limits may point either way, and need no error.
    correlation : float, array or str, optional
        That of each row's errors in x and y, as when both depend on one distance.
    components : int
        The number of normals in the distribution of x.
    chains : int
    max_iterations : int
        The most sweeps of each chain, which give twelve draws each. If the chains have not converged by then, a
        `ConvergenceError` is raised.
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
    cloud, order = _cloud(samples, design, standard, correlation)
    _require_proper(cloud)
    judged = [*design.names, "sigma"]
    chain = _Chain(cloud, components)
    found = chain.sampler(judged).run(chains, max_iterations, rng, executor, progress)
    posterior = Draws(found.draws, found.convergence)
    half_log_variance = np.eye(len(judged))[-1] / 2
    sigma = Parameter("sigma", standard.scale, unit=y.axis.step_unit, is_log=True, direction=half_log_variance)
    shared: dict[str, Any] = {
        "y": y,
        "references": ("Kelly 2007, ApJ 665, 1489",),
        "_design": design,
        "_standard": standard,
        "_parameters": line_parameters(y, design, standard, posterior.point, sigma),
        "_uncertainty": posterior,
        "_variables": samples,
        "_order": order,
        "_chain": chain,
        "_states": found.states,
    }
    if isinstance(x, Mapping):
        notes = [each.summary for each in samples[:-1]]
        return BayesianPlane(method="Bayesian plane with errors in every variable", notes=notes, **shared)
    return BayesianLine(method="Bayesian line with errors in both variables", x=samples[0], **shared)
