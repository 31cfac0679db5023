"""Unbinned maximum likelihood for any astropy model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.newton import Derivatives, inverse, maximize
from ..errors import ConvergenceError, IdentifiabilityError, InputError, refuse_rows
from ..sample.axis import Axis
from ..sample.columns import numbers, per_row
from ..survey.catalog import Catalog, require_catalog
from .likelihood import Likelihood, Parameters, with_gradient
from .models import model_named
from .parametric import ParametricLuminosityFunction

PILOT_OBJECTS = 20_000
SPARSE_SHARE = 0.03
"""The share of the objects beyond which the sample is too sparse to weight every volume equally."""


def starting_model(catalog: Catalog, shape: str, **parameters: float) -> Any:
    """One of the package's models, with its knee among the objects as they would be at z = 0."""
    growth = parameters.get("k_luminosity", 0.0) * catalog.band.per_dex * np.log10(1 + catalog.objects.z)
    knee = float(catalog.band.luminosity.values(np.quantile(catalog.objects.brightness - growth, 0.6)))
    start = {"m_star" if catalog.band.is_magnitude else "l_star": knee} | parameters
    return model_named(shape, catalog.band.is_magnitude)(**start)


def _errors(catalog: Catalog, error: Any) -> Array | None:
    if error is None:
        return None
    column, name = catalog.data.resolve(error, "error")
    given = numbers(catalog.for_objects(column), name)
    values = Axis("an error of the luminosity", catalog.band.step_unit).take(
        per_row(given.values, len(catalog), name), given.unit, name
    )
    refuse_rows(
        ~((values >= 0) & (values <= 2 * catalog.band.per_dex)),
        name,
        f"are not errors in {catalog.band.step_unit}",
        "Give one-sigma errors, of at most 2 dex.",
        values,
    )
    return values


def _climb(
    function: Callable[[Array], Derivatives], point: Array, directions: Array, parameters: Parameters
) -> tuple[Array, Array]:
    """The maximum along some directions, within the bounds; and the directions that no bound blocks."""
    held = np.zeros(point.size, dtype=bool)
    for _ in range(3 * point.size):
        basis = directions[:, ~(np.abs(directions[held]) > 1e-6).any(axis=0)]

        def along(steps: Array, origin: Array = point, basis: Array = basis) -> Derivatives:
            value, gradient, hessian = function(origin + basis @ steps)
            return value, gradient @ basis, basis.T @ hessian @ basis

        found = maximize(along, np.zeros(basis.shape[1]), 1.0, 1e-6, 100) if basis.size else None
        reached = point if found is None else point + basis @ found.point
        if (outside := (reached < parameters.lower) | (reached > parameters.upper)).any():
            room = np.where(
                outside,
                (np.clip(reached, parameters.lower, parameters.upper) - point) / np.where(outside, reached - point, 1),
                np.inf,
            )
            point, held[np.argmin(room)] = (
                np.clip(point + room.min() * (reached - point), parameters.lower, parameters.upper),
                True,
            )
            continue
        if found is not None and not found.converged:
            _refuse(found.information, basis, parameters)
        point, gradient = reached, function(reached)[1]
        if not (
            pulled_in := held & (gradient * np.where(point - parameters.lower < parameters.upper - point, 1, -1) > 1e-3)
        ).any():
            return point, basis
        held &= ~pulled_in
    raise ConvergenceError("The fit keeps moving between its bounds. Fix a parameter, or widen them.")


def _refuse(information: Array, basis: Array, parameters: Parameters) -> None:
    if np.isfinite(information).all():
        size = np.sqrt(np.maximum(np.diag(information), 1e-300))
        eigenvalues, vectors = np.linalg.eigh(information / np.outer(size, size))
        if eigenvalues[0] < 1e-7 or size.min() < 1e-3:
            flat = np.abs(basis @ (vectors[:, 0] if eigenvalues[0] < 1e-7 else size == size.min()))
            names = " and ".join(
                name for name, share in zip(parameters.names, flat, strict=True) if share > 0.2 * flat.max()
            )
            raise IdentifiabilityError(
                f"The data do not determine {names}. Fix or bound it, start nearer the data, or use a simpler model."
            )
    raise ConvergenceError(
        "The fit did not converge. Start the model nearer the data, and check that it is positive there."
    )


def _normalised(likelihood: Likelihood, point: Array) -> Array:
    """The start, rescaled to the observed number if some combination of the parameters is a pure amplitude."""
    values, slopes = with_gradient(likelihood.log_phi, point)
    if not (np.isfinite(slopes).all() and (values > -600).mean() > 0.5):
        raise InputError("The starting model is zero or not finite at most of the objects. Start it nearer the data.")
    slopes = slopes[:, values > -600] * likelihood.parameters.is_log[:, None]
    direction = np.linalg.lstsq(slopes.T, np.ones(slopes.shape[1]))[0]
    if np.abs(direction @ slopes - 1).max() > 1e-4:
        return point
    ratio = likelihood.stride * likelihood.objects.weight.sum() / likelihood.expected(point).sum()
    return np.clip(point + direction * np.log(ratio), likelihood.parameters.lower, likelihood.parameters.upper)


def _poisson(likelihood: Likelihood, point: Array) -> tuple[Array, Array, Array]:
    """The solution, its covariance, and the directions that were fitted."""
    point, basis = _climb(
        lambda each: likelihood.poisson_parts(each)[0], point, np.eye(point.size), likelihood.parameters
    )
    (_, _, hessian), scores = likelihood.poisson_parts(point)
    covariance = basis @ inverse(-basis.T @ hessian @ basis) @ basis.T
    if np.ptp(likelihood.objects.weight) or likelihood.objects.weight[0] != 1:
        covariance = covariance @ scores @ scores.T @ covariance
    return point, covariance, basis


def _conditional(likelihood: Likelihood, point: Array) -> tuple[Array, Array, Array]:
    """The shape from the conditional likelihood. What that leaves free is set by counts, each volume weighted alike."""
    parameters = likelihood.parameters
    eigenvalues, vectors = np.linalg.eigh(-likelihood.conditional_parts(point)[0][2])
    is_flat = eigenvalues < 1e-7 * len(likelihood.catalog)
    flat = np.where(np.abs(vectors[:, is_flat]) > 1e-3, vectors[:, is_flat], 0.0)
    shaping = np.eye(point.size)
    for direction in flat.T if is_flat.any() else ():
        shaping = np.delete(shaping, np.argmax(np.abs(direction @ shaping)), axis=1)
    point, basis = _climb(lambda each: likelihood.conditional_parts(each)[0], point, shaping, parameters)
    (_, _, hessian), scores = likelihood.conditional_parts(point)
    influence = basis @ inverse(-basis.T @ hessian @ basis) @ basis.T @ scores
    if flat.size:
        order = np.argsort(likelihood.objects.z)
        z, visible = likelihood.objects.z[order], likelihood.visible(point)[order]
        weights = 1 / (1 + visible / np.quantile(visible, SPARSE_SHARE))
        # Averaged in groups, since neighbours in z may come from surveys of different depths.
        z, weights = np.transpose(
            [part.mean(axis=1) for part in np.array_split(np.array([z, weights]), min(20, z.size), axis=1)]
        )

        def emphasis(depth: Array) -> Array:
            return np.interp(depth, z, weights)

        point, flat = _climb(
            lambda each: likelihood.poisson_parts(each, emphasis)[0], _normalised(likelihood, point), flat, parameters
        )
        (_, _, hessian), scores = likelihood.poisson_parts(point, emphasis)
        influence += flat @ inverse(-flat.T @ hessian @ flat) @ flat.T @ (scores + hessian @ influence)
    return point, influence @ influence.T, basis


def fit(catalog: Catalog, model: Any, *, conditional: bool = False, error: Any = None) -> ParametricLuminosityFunction:
    """Fit a parametric luminosity function by unbinned maximum likelihood (Marshall et al. 1983).

    It maximises ``sum w_i log phi(L_i, z_i) - integral(phi c dV dL)`` over the region that the survey shows, where c
    is a completeness function and w the weights of a completeness column.

    Parameters
    ----------
    catalog : Catalog
    model : astropy model or str
        Any model of (L) or (L, z), whose bare parameters are per Mpc^3 and per mag or dex; its ``fixed``, ``tied``
        and ``bounds`` are honoured, and it is not changed. Or ``"schechter"``, ``"double-schechter"`` or
        ``"double-power-law"``, started from the data.
    conditional : bool
        Fit the shape from each luminosity given its redshift (Sandage, Tammann and Yahil 1979), which clustering
        does not bias. The normalisation is then the mean density over the volume that the sample fills.
    error : float, array or column name, optional
        The errors of the luminosities, in mag or dex. The model is blurred by them before it meets the data, which
        corrects Eddington bias.

    Returns
    -------
    ParametricLuminosityFunction

    Examples
    --------
    >>> galaxies = ts.Survey.read("data/galaxies.toml").observe(ts.read("data/galaxies.ecsv"))
    >>> round(ts.lf.fit(galaxies, "schechter", conditional=True).params["alpha"], 1)
    -1.1
    """
    model = starting_model(require_catalog(catalog), model) if isinstance(model, str) else model
    if not hasattr(model, "param_names"):
        raise InputError("The model must be an astropy model. Wrap a function with astropy.modeling.custom_model.")
    parameters, errors, solve = (
        Parameters(model, require_catalog(catalog)),
        _errors(catalog, error),
        _conditional if conditional else _poisson,
    )
    if len(catalog) <= len(parameters.names):
        raise IdentifiabilityError(f"{len(catalog)} objects cannot determine {len(parameters.names)} parameters.")
    with np.errstate(all="ignore"):
        likelihood = Likelihood(catalog, parameters, errors, max(len(catalog) // PILOT_OBJECTS, 1))
        point, covariance, basis = solve(likelihood, _normalised(likelihood, parameters.start))
        if likelihood.stride > 1:
            likelihood = Likelihood(catalog, parameters, errors)
            point, covariance, basis = solve(likelihood, point)
        value = likelihood.conditional_value(point) if conditional else likelihood.poisson_value(point)
    at_bound = (point <= parameters.lower + 1e-9) | (point >= parameters.upper - 1e-9)
    if np.diag(covariance).max() > 1e4:
        _refuse(np.diag(1 / np.maximum(np.diag(covariance), 1e-9)) * 1e-3, np.eye(point.size), parameters)
    notes = [f"{name} is at its bound" for name, held in zip(parameters.names, at_bound, strict=True) if held]
    return ParametricLuminosityFunction(
        method=f"{model.name or type(model).__name__}{', conditional' * conditional} fit",
        catalog=catalog,
        references=("Sandage, Tammann & Yahil 1979, ApJ 232, 352",)
        if conditional
        else ("Marshall et al. 1983, ApJ 269, 35",),
        notes=notes + ["corrected for Eddington bias"] * (errors is not None),
        free=tuple(parameters.names),
        log_likelihood=value,
        _covariance=covariance,
        _likelihood=likelihood,
        _solution=point,
        _at_bound=at_bound,
        _is_conditional=conditional,
        _n_fitted=basis.shape[1],
    )
