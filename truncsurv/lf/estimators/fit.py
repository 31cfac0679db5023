"""Unbinned maximum likelihood for any astropy model."""

from functools import partial
from typing import Any

import numpy as np

from ..._kernels import Array
from ...errors import IdentifiabilityError, InputError
from ...fitting.uncertainty import Normal
from ...survey.catalog import Catalog, require_catalog
from ...survey.measurements import FLOOR
from ...survey.visibility import Visibility
from ..models import model_named
from ..shared.counts import by_field
from ..shared.de_evolution import DeEvolution
from ..shared.debiasing import debiased_in_slice, debiased_on_lattices
from ..shared.goodness_of_fit import counts_pvalue, goodness_of_fit
from ..shared.likelihood import PoissonLikelihood
from ..shared.own_volumes import OwnVolumes, WeightedCounts
from ..shared.parametric_result import ParametricLuminosityFunction
from ..shared.phi_model import AstropyPhi
from ..shared.quadrature import Quadrature
from ..shared.solving import Solution, normalised, poisson_solution, solved

UNIFORM_DOUBTED = 0.05
"""The p-value of the counts against depth below which the fit turns conditional. It errs toward turning, since that
costs only some precision."""
MARSHALL = "Marshall et al. 1983, ApJ 269, 35"
SANDAGE = "Sandage, Tammann & Yahil 1979, ApJ 232, 352"
COLE = "Cole 2011, MNRAS 416, 739"


def starting_model(catalog: Catalog, shape: str, **parameters: float) -> Any:
    """One of the package's models, with its knee among the objects as they would be at z = 0."""
    scale = catalog.scale
    if not len(catalog):
        raise IdentifiabilityError("An empty catalog determines no model. For upper limits, use cminus.")
    growth = parameters.get("k_luminosity", 0.0) * scale.per_dex * np.log10(1 + catalog.objects.z)
    knee = float(scale.values(np.quantile(catalog.objects.value - growth, 0.6)))
    start = {"m_star" if scale.is_magnitude else "l_star": knee} | parameters
    return model_named(shape, scale.is_magnitude)(**start)


def _require_firm_floor(catalog: Catalog, model: AstropyPhi, solution: Solution, conditional: bool) -> None:
    """Noise lifts some of any flux above the limit, so a steep enough function depends on where it is taken to end."""
    noisy = [part for part in catalog.parts if part.measurements is not None and part.measurements.is_in_flux]
    if all(np.isfinite(part.field.selection.split()[1].cut[0]) for part in noisy):
        return
    lower = solved(Quadrature(catalog, FLOOR / 2), model, conditional, solution.point)
    shifts = np.abs(lower.point - solution.point) / np.sqrt(np.maximum(np.diag(solution.covariance), 1e-12))
    if shifts.max() > 1:
        raise IdentifiabilityError(
            f"So many objects are noise on sources far below the limit that {model.parameters.names[shifts.argmax()]} "
            f"moves by {shifts.max():.1f} times its error if they reach a twentieth of it, and not a tenth. Raise "
            "faint_limit, or give the Survey the luminosity_range in which objects exist."
        )


def _under_common_selection(
    catalog: Catalog, model: AstropyPhi, conditional: bool | None
) -> tuple[Solution, dict[str, Any]]:
    """The solution, and the rest of what the result holds."""
    quadrature = Quadrature(catalog)
    solution = solved(quadrature, model, bool(conditional))
    notes = []
    if conditional is None:
        pvalue = counts_pvalue(quadrature, model, solution.point)
        conditional = pvalue < UNIFORM_DOUBTED
        if conditional:
            solution = solved(quadrature, model, True, solution.point)
            notes.append(
                f"the counts against {catalog.space.name} do not follow the model (p = {pvalue:.2g}), as under "
                "clustering or evolution, so the shape is conditional on it"
            )
    _require_firm_floor(catalog, model, solution, conditional)
    return solution, {
        "references": (SANDAGE,) if conditional else (MARSHALL,),
        "notes": notes,
        "conditional": conditional,
        "_test": partial(goodness_of_fit, quadrature, model, solution.point, solution.fitted, conditional),
        "_debias": partial(debiased_on_lattices, quadrature, model),
    }


def _require_no_evolution(catalog: Catalog, model: AstropyPhi) -> None:
    objects = catalog.objects
    value = np.quantile(objects.value, [0.1, 0.5, 0.9])
    point = model.parameters.start + 0.01
    near, far = (model.log_phi(point, value, np.full(3, z)) for z in (objects.z.min(), objects.z.max()))
    if not np.array_equal(near, far):
        raise InputError(
            "A model that evolves needs one chance of being catalogued for each luminosity and redshift, and here "
            "each object has its own. Fit a model that does not, in each z_range."
        )


def _under_own_selection(
    catalog: Catalog, model: AstropyPhi, conditional: bool, within: tuple[float, float]
) -> tuple[Solution, dict[str, Any]]:
    _require_no_evolution(catalog, model)
    removal = DeEvolution.choose(catalog, "auto", None) if conditional else None
    volumes = OwnVolumes(catalog, np.arange(len(catalog)), Visibility(catalog), removal, within)
    volumes.require(len(model.parameters) + 1)
    likelihood = PoissonLikelihood(model, WeightedCounts.of([volumes]))
    solution = poisson_solution(likelihood, normalised(likelihood, model.parameters.start))
    fitted = f"{volumes.fitted_rows.size} objects are fitted, from {catalog.scale.text(volumes.range[0])}"
    notes = [f"{fitted}, where the catalog is complete, each weighted by its own volume"]
    if volumes.removal.k:
        notes.append(f"{volumes.removal.note}; the fit is for the median redshift")
    return solution, {
        "references": (COLE,) if conditional else (MARSHALL,),
        "notes": notes,
        "conditional": conditional,
        "_range": volumes.range,
        "_test": partial(volumes.goodness_of_fit, model, solution.point, solution.influence, solution.fitted),
        "_debias": partial(debiased_in_slice, catalog, volumes, model),
    }


def _between_fields(catalog: Catalog, solution: Solution) -> Array:
    """The covariance that cosmic variance adds, from how far each field's density pulls the point."""
    scatter = np.array([field.cosmic_variance for field in catalog.fields])
    if not scatter.any():
        return np.zeros(solution.covariance.shape)
    pulls = by_field(solution.influence, catalog.field_index, scatter.size) * scatter
    return pulls @ pulls.T


def fit(
    catalog: Catalog, model: Any, *, conditional: bool | None = None, within: Any = None, error: Any = None
) -> ParametricLuminosityFunction:
    """Fit a parametric luminosity or mass function by unbinned maximum likelihood (Marshall et al. 1983).

    It maximises ``sum w_i log phi(L_i, z_i) - integral(phi p dV dL)``, where p is the chance of being catalogued and
    w the weights of a completeness column. If the counts against redshift reject that fit, as they do under
    clustering, the shape is fitted again from each luminosity given its redshift.

    Under limits of the objects' own, or for a ``quantity``, each object is weighted by its density as in `cminus`,
    and the errors are a sandwich that includes those of the weights. The model then cannot evolve.

    Where measurements are uncertain, each object's term is the integral of phi against the likelihood of its data.
    ``debiased`` then gives each object's likeliest true values.

    Parameters
    ----------
    catalog : Catalog
    model : astropy model or str
        Any model of (L) or (L, z), whose bare parameters are per Mpc^3 and per mag or dex; its ``fixed``, ``tied``
        and ``bounds`` are honoured, and it is not changed. Or ``"schechter"``, ``"double-schechter"`` or
        ``"double-power-law"``, started from the data.
    conditional : bool, optional
        True always fits the shape given the redshift (Sandage, Tammann and Yahil 1979), pooled over the fields,
        which clustering does not bias; counts then set the density and its evolution. False assumes a smooth density,
        as uncertain redshifts always do.
    within : (low, high), optional
        Fit only this range. By default, all that the data determine.
    error : float, array or column name, optional
        As for `Survey.observe`: scatter that is normal in mag or dex. The model is blurred by it before it meets the
        data, which corrects Eddington bias.

    Returns
    -------
    ParametricLuminosityFunction

    Examples
    --------
    >>> galaxies = ts.Survey.read("data/galaxies.toml").observe(ts.read("data/galaxies.ecsv"))
    >>> round(ts.lf.fit(galaxies, "schechter").params["alpha"], 1)
    -1.1
    """
    catalog = require_catalog(catalog, may_be_uncertain=True).with_errors(error)
    if conditional not in (None, True, False):
        raise InputError(f"conditional must be True, False or None, not {conditional!r}.")
    if catalog.has_uncertain_depths:
        if conditional or within is not None:
            raise InputError("conditional=True and within= need exact redshifts, and these are uncertain. Drop them.")
        conditional = False
    low, high = catalog.scale.read_range(within, "within")
    if within is not None and catalog.has_common_selection:
        catalog = catalog.within(low, high)
    model = starting_model(catalog, model) if isinstance(model, str) else model
    phi = AstropyPhi(model, catalog)
    if len(catalog) <= len(phi.parameters):
        raise IdentifiabilityError(f"{len(catalog)} objects cannot determine {len(phi.parameters)} parameters.")
    with np.errstate(all="ignore"):
        if catalog.has_common_selection:
            solution, details = _under_common_selection(catalog, phi, conditional)
        else:
            solution, details = _under_own_selection(catalog, phi, conditional is not False, (low, high))
    between_fields = _between_fields(catalog, solution)
    uncertainty = Normal(solution.point, solution.covariance, is_curvature=solution.is_curvature)
    if catalog.has_cosmic_variance and not solution.weights_fields:
        uncertainty = Normal(solution.point, solution.covariance + between_fields)
    name = model.name or type(model).__name__
    return ParametricLuminosityFunction(
        method=f"{name}, conditional fit" if details["conditional"] else f"{name} fit",
        catalog=catalog,
        _model=phi,
        _parameters=phi.parameters,
        _uncertainty=uncertainty,
        _likelihood=solution.likelihood,
        _n_fitted=solution.fitted,
        _between_fields=between_fields,
        **details,
    )
