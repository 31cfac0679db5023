"""Unbinned maximum likelihood for any astropy model."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._kernels import Array
from ..._kernels.newton import inverse
from ...errors import IdentifiabilityError, InputError, refuse_rows
from ...sample.axis import Axis
from ...sample.columns import numbers, per_row
from ...survey.catalog import Catalog, require_catalog
from ..models import model_named
from ..shared.climbing import climb, refuse_undetermined
from ..shared.goodness_of_fit import counts_pvalue, goodness_of_fit
from ..shared.likelihood import ConditionalLikelihood, PoissonLikelihood, Quadrature
from ..shared.parameters import Parameters, with_gradient
from ..shared.parametric_result import ParametricLuminosityFunction
from ..shared.weighted_likelihood import WeightedLikelihood

PILOT_OBJECTS = 20_000
SPARSE_SHARE = 0.03
"""The share of the objects beyond which the sample is too sparse to weight every volume equally."""
UNIFORM_DOUBTED = 0.05
"""The p-value of the counts against depth below which the fit turns conditional. It errs toward turning, since that
costs only some precision."""
MARSHALL = "Marshall et al. 1983, ApJ 269, 35"
SANDAGE = "Sandage, Tammann & Yahil 1979, ApJ 232, 352"
COLE = "Cole 2011, MNRAS 416, 739"


class Solution(NamedTuple):
    point: Array
    covariance: Array
    fitted: int
    """How many directions the likelihood determined."""
    influence: Array
    """Of each object on the point, a column for each."""


def starting_model(catalog: Catalog, shape: str, **parameters: float) -> Any:
    """One of the package's models, with its knee among the objects as they would be at z = 0."""
    scale = catalog.scale
    if not len(catalog):
        raise IdentifiabilityError("An empty catalog determines no model. For upper limits, use cminus.")
    growth = parameters.get("k_luminosity", 0.0) * scale.per_dex * np.log10(1 + catalog.objects.z)
    knee = float(scale.values(np.quantile(catalog.objects.value - growth, 0.6)))
    start = {"m_star" if scale.is_magnitude else "l_star": knee} | parameters
    return model_named(shape, scale.is_magnitude)(**start)


def _errors(catalog: Catalog, error: Any) -> Array | None:
    if error is None:
        return None
    column, name = catalog.data.resolve(error, "error")
    given = numbers(catalog.for_objects(column), name)
    values = Axis("an error of the luminosity", catalog.scale.step_unit).take(
        per_row(given.values, len(catalog), name), given.unit, name
    )
    refuse_rows(
        ~((values >= 0) & (values <= 2 * catalog.scale.per_dex)),
        name,
        f"are not errors in {catalog.scale.step_unit}",
        "Give one-sigma errors, of at most 2 dex.",
        values,
    )
    return values


def _normalised(likelihood: PoissonLikelihood, point: Array) -> Array:
    """The start, rescaled to the observed number if some combination of the parameters is a pure amplitude."""
    parameters = likelihood.parameters
    values, slopes = with_gradient(partial(likelihood.objects.log_phi, parameters), point)
    is_positive = values > -600
    if not (np.isfinite(slopes).all() and is_positive.mean() > 0.5):
        raise InputError("The starting model is zero or not finite at most of the objects. Start it nearer the data.")
    slopes = slopes[:, is_positive] * parameters.is_log[:, None]
    direction = np.linalg.lstsq(slopes.T, np.ones(slopes.shape[1]))[0]
    if np.abs(direction @ slopes - 1).max() > 1e-4:
        return point
    ratio = likelihood.objects.weight.sum() / likelihood.expected(point).sum()
    return np.clip(point + direction * np.log(ratio), parameters.lower, parameters.upper)


def _inverse_along(information: Array, basis: Array) -> Array:
    return basis @ inverse(basis.T @ information @ basis) @ basis.T


def _maximum(
    likelihood: PoissonLikelihood | ConditionalLikelihood, point: Array, directions: Array
) -> tuple[Array, Array, Array, Array]:
    """Along some directions: the point, those that no bound blocks, the Hessian and the scores."""
    point, basis = climb(lambda each: likelihood.parts(each)[0], point, directions, likelihood.parameters)
    (_, _, hessian), scores = likelihood.parts(point)
    return point, basis, hessian, scores


def _poisson(likelihood: PoissonLikelihood, start: Array) -> Solution:
    point, basis, hessian, scores = _maximum(likelihood, start, np.eye(start.size))
    covariance = _inverse_along(-hessian, basis)
    influence = covariance @ (likelihood.influence(scores) if isinstance(likelihood, WeightedLikelihood) else scores)
    is_weighted = (likelihood.objects.weight != 1).any()
    return Solution(point, influence @ influence.T if is_weighted else covariance, basis.shape[1], influence)


def _conditional(shape: ConditionalLikelihood, counts: PoissonLikelihood, start: Array) -> Solution:
    """The shape from the conditional likelihood. What that leaves free is set by counts, each volume weighted alike."""
    scores = shape.parts(start)[1]
    eigenvalues, vectors = np.linalg.eigh((scores / shape.objects.weight) @ scores.T)
    is_flat = eigenvalues < 1e-7 * shape.objects.weight.sum()
    flat = np.where(np.abs(vectors[:, is_flat]) > 1e-3, vectors[:, is_flat], 0.0)
    shaping = np.eye(start.size)
    for direction in flat.T:
        shaping = np.delete(shaping, np.argmax(np.abs(direction @ shaping)), axis=1)
    point, basis, _, scores = _maximum(shape, start, shaping)
    influence = _inverse_along((scores / shape.objects.weight) @ scores.T, basis) @ scores
    if flat.size:
        # Davis and Huchra's (1982) weights of least variance, averaged in groups of depth.
        order = np.argsort(shape.objects.z)
        visible = shape.visible(point)[order]
        weights = 1 / (1 + visible / np.quantile(visible, SPARSE_SHARE))
        groups = np.array_split(np.array([shape.objects.z[order], weights]), min(20, order.size), axis=1)
        z, weights = np.transpose([group.mean(axis=1) for group in groups])
        weighted = counts.weighted(lambda depth: np.interp(depth, z, weights))
        point, flat, hessian, scores = _maximum(weighted, _normalised(counts, point), flat)
        influence += _inverse_along(-hessian, flat) @ (scores + hessian @ influence)
    return Solution(point, influence @ influence.T, basis.shape[1], influence)


def _solved(quadrature: Quadrature, parameters: Parameters, point: Array, conditional: bool) -> Solution:
    """A share of a large catalog finds the way, and all of it finishes."""
    for stride in sorted({max(quadrature.objects.z.size // PILOT_OBJECTS, 1), 1}, reverse=True):
        counts = quadrature.poisson(parameters, stride)
        point = _normalised(counts, point) if point is parameters.start else point
        solution = (
            _conditional(quadrature.conditional(parameters, stride), counts, point)
            if conditional
            else _poisson(counts, point)
        )
        point = solution.point
    return solution


def _under_common_selection(
    catalog: Catalog, parameters: Parameters, errors: Array | None, conditional: bool | None
) -> tuple[Solution, dict[str, Any]]:
    """The solution, and the rest of what the result holds."""
    quadrature = Quadrature(catalog, errors)
    solution = _solved(quadrature, parameters, parameters.start, bool(conditional))
    notes = []
    if conditional is None:
        pvalue = counts_pvalue(quadrature, parameters, solution.point)
        conditional = pvalue < UNIFORM_DOUBTED
        if conditional:
            solution = _solved(quadrature, parameters, solution.point, True)
            notes.append(
                f"the counts against {catalog.space.name} do not follow the model (p = {pvalue:.2g}), as under "
                "clustering or evolution, so the shape is conditional on it"
            )
    likelihood = quadrature.conditional(parameters) if conditional else quadrature.poisson(parameters)
    return solution, {
        "references": (SANDAGE,) if conditional else (MARSHALL,),
        "notes": notes,
        "conditional": conditional,
        "_likelihood": likelihood,
        "_test": partial(goodness_of_fit, quadrature, parameters, solution.point, solution.fitted, conditional),
    }


def _under_own_selection(
    catalog: Catalog, parameters: Parameters, errors: Array | None, conditional: bool, within: tuple[float, float]
) -> tuple[Solution, dict[str, Any]]:
    likelihood = WeightedLikelihood(catalog, parameters, errors, within, conditional)
    solution = _poisson(likelihood, _normalised(likelihood, parameters.start))
    fitted = f"{likelihood.objects.z.size} objects are fitted, from {catalog.scale.text(likelihood.range[0])}"
    notes = [f"{fitted}, where the catalog is complete, each weighted by its own volume"]
    if likelihood.removal.k:
        notes.append(f"{likelihood.removal.note}; the fit is for the median redshift")
    return solution, {
        "references": (COLE,) if conditional else (MARSHALL,),
        "notes": notes,
        "conditional": conditional,
        "_likelihood": likelihood,
        "_range": likelihood.range,
        "_test": partial(likelihood.goodness_of_fit, solution.point, solution.influence, solution.fitted),
    }


def fit(
    catalog: Catalog, model: Any, *, conditional: bool | None = None, within: Any = None, error: Any = None
) -> ParametricLuminosityFunction:
    """Fit a parametric luminosity or mass function by unbinned maximum likelihood (Marshall et al. 1983).

    It maximises ``sum w_i log phi(L_i, z_i) - integral(phi p dV dL)``, where p is the chance of being catalogued and
    w the weights of a completeness column. If the counts against redshift reject that fit, as they do under
    clustering, the shape is fitted again from each luminosity given its redshift.

    Under limits of the objects' own, or for a ``quantity``, each object is weighted by its density as in `cminus`,
    and the errors are a sandwich that includes those of the weights. The model then cannot evolve.

    Parameters
    ----------
    catalog : Catalog
    model : astropy model or str
        Any model of (L) or (L, z), whose bare parameters are per Mpc^3 and per mag or dex; its ``fixed``, ``tied``
        and ``bounds`` are honoured, and it is not changed. Or ``"schechter"``, ``"double-schechter"`` or
        ``"double-power-law"``, started from the data.
    conditional : bool, optional
        True always fits the shape given the redshift (Sandage, Tammann and Yahil 1979), pooled over the fields,
        which clustering does not bias; counts then set the density and its evolution. False assumes a smooth density.
    within : (low, high), optional
        Fit only this range. By default, all that the data determine.
    error : float, array or column name, optional
        The errors of the luminosities, in mag or dex. The model is blurred by them before it meets the data, which
        corrects Eddington bias.

    Returns
    -------
    ParametricLuminosityFunction

    Examples
    --------
    >>> galaxies = ts.Survey.read("data/galaxies.toml").observe(ts.read("data/galaxies.ecsv"))
    >>> round(ts.lf.fit(galaxies, "schechter").params["alpha"], 1)
    -1.1
    """
    require_catalog(catalog)
    if conditional not in (None, True, False):
        raise InputError(f"conditional must be True, False or None, not {conditional!r}.")
    errors = _errors(catalog, error)
    low, high = catalog.scale.read_range(within, "within")
    fitted = catalog
    if within is not None and catalog.has_common_selection:
        value = catalog.objects.value
        errors = None if errors is None else errors[(value >= low) & (value <= high)]
        fitted = catalog.within(low, high)
    model = starting_model(fitted, model) if isinstance(model, str) else model
    if not hasattr(model, "param_names"):
        raise InputError("The model must be an astropy model. Wrap a function with astropy.modeling.custom_model.")
    parameters = Parameters(model, catalog)
    if len(fitted) <= len(parameters.names):
        raise IdentifiabilityError(f"{len(fitted)} objects cannot determine {len(parameters.names)} parameters.")
    with np.errstate(all="ignore"):
        if catalog.has_common_selection:
            solution, details = _under_common_selection(fitted, parameters, errors, conditional)
        else:
            solution, details = _under_own_selection(catalog, parameters, errors, conditional is not False, (low, high))
        log_likelihood = details["_likelihood"].value(solution.point)
    variances = np.diag(solution.covariance)
    if variances.max() > 1e4:
        refuse_undetermined(np.diag(1e-3 / np.maximum(variances, 1e-9)), np.eye(variances.size), parameters)

    at_bound = (solution.point <= parameters.lower + 1e-9) | (solution.point >= parameters.upper - 1e-9)
    details["notes"] += [
        f"{name} is at its bound" for name, held in zip(parameters.names, at_bound, strict=True) if held
    ]
    if errors is not None:
        details["notes"].append("corrected for Eddington bias")
    name = model.name or type(model).__name__
    return ParametricLuminosityFunction(
        method=f"{name}, conditional fit" if details["conditional"] else f"{name} fit",
        catalog=fitted,
        free=tuple(parameters.names),
        log_likelihood=log_likelihood,
        _covariance=solution.covariance,
        _solution=solution.point,
        _at_bound=at_bound,
        _n_fitted=solution.fitted,
        **details,
    )
