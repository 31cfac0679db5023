"""A semiparametric luminosity function of luminosity and redshift together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._kernels import Array
from ..._kernels.newton import Derivatives
from ..._kernels.sheared_splines import F_SIZE, SplineFit, Surface
from ...fitting.uncertainty import Normal
from ...survey.catalog import Catalog, require_catalog
from ..shared.cells import Cells, Frame
from ..shared.counts import PoissonCounts, by_field
from ..shared.own_volumes import WeightedCounts, counts_in_slices
from ..shared.phi_model import TINY
from ..shared.points import Points
from ..shared.quadrature import Quadrature
from ..shared.smooth_result import SmoothLuminosityFunction

GRID = 80, 64
OBJECTS_PER_SLICE, FEWEST_SLICES, MOST_SLICES = 400, 3, 5
"""For a quantity. Each slice needs enough objects to tell where it is complete."""
LARGEST_LOG = 600


@dataclass(frozen=True)
class _SmoothPhi:
    frame: Frame
    surface: Surface
    offset: float

    def with_gradient(self, point: Array, brightness: Array, z: Array) -> tuple[Array, Array]:
        log_density, gradient = self.surface.evaluate(point, *self.frame(brightness, z))
        return self.offset + log_density, gradient

    def log_phi(self, point: Array, brightness: Array, z: Array) -> Array:
        return self.with_gradient(point, brightness, z)[0]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SchaferLuminosityFunction(SmoothLuminosityFunction):
    """A smooth luminosity function; ``degrees_of_freedom`` is the effective number that the smoothing leaves."""

    degrees_of_freedom: float
    _model: _SmoothPhi
    _uncertainty: Normal
    _depths_averaged = 2 * F_SIZE  # f can follow large-scale structure from knot to knot

    def _log_phi(self, brightness: Array, z: Array) -> Array:
        return self._model.log_phi(self._uncertainty.point, brightness, z)

    def _bounds(self, brightness: Array, z: Array, shares: Array, level: float) -> Array:
        log_phi, gradient = self._model.with_gradient(self._uncertainty.point, brightness.ravel(), z.ravel())
        parts = np.exp(log_phi).reshape(z.shape) * shares
        total = parts.sum(axis=-1)
        gradient = (gradient.reshape(-1, *z.shape) * parts).sum(axis=-1) / np.maximum(total, TINY)
        reach = self._uncertainty.reach(level) * np.nan_to_num(self._uncertainty.spread(gradient))
        return total * np.exp(np.outer([-1, 1], np.minimum(reach, LARGEST_LOG)))

    def _settings(self) -> dict[str, Any]:
        return {"degrees_of_freedom": self.degrees_of_freedom}


def _refit(fit: SplineFit, model: _SmoothPhi, counts: PoissonCounts, effect: float) -> None:
    """``effect`` is the factor by which weights make the counts noisier."""

    def likelihood(point: Array) -> Derivatives:
        value, gradient, hessian = counts.parts(model, point)[0]
        return value / effect, gradient / effect, hessian / effect

    def excess_variance(point: Array) -> Array:
        (_, _, hessian), scores = counts.parts(model, point)
        return (counts.excess_variance(scores) - hessian) / effect**2 + hessian / effect

    with np.errstate(all="ignore"):
        fit.refit(likelihood, excess_variance)


def _field_scores(catalog: Catalog, model: _SmoothPhi, point: Array, counts: PoissonCounts | None) -> Array:
    """The change in the likelihood's gradient, in a column for each field, when its density is one sigma high."""
    scatters = np.array([field.cosmic_variance for field in catalog.fields])
    objects = catalog.objects
    places = Points(objects.value, objects.z, objects.weight) if counts is None else counts.objects
    field = catalog.field_index
    if isinstance(counts, WeightedCounts):
        field = field[np.concatenate([each.fitted_rows for each in counts.slices])]
    return by_field(places.with_gradient(model, point)[1] * places.weight, field, scatters.size) * scatters


def _quantity_counts(catalog: Catalog) -> PoissonCounts:
    count = int(np.clip(len(catalog) // OBJECTS_PER_SLICE, FEWEST_SLICES, MOST_SLICES))
    inner = np.quantile(catalog.objects.z, np.arange(1, count) / count)
    return counts_in_slices(catalog, np.unique([catalog.space.near, *inner, catalog.space.far]))


def schafer(catalog: Catalog, *, error: Any = None) -> SchaferLuminosityFunction:
    """Estimate phi(L, z) smoothly, without assuming that luminosity and redshift are independent (Schafer 2007).

    The model is ``log phi = f(z) + g(M) + h(z, M, theta)``, fitted by Poisson likelihood over the region that the
    survey shows, with its selection function. Here f and g are penalised cubic splines. The parametric h slides g
    along M by a quadratic in ``t = log(1 + z)``, which is luminosity evolution, and adds the terms ``M t``,
    ``M^2 t`` and ``M t^2``. How smooth each part is, zone by zone, is chosen by marginal likelihood, and the
    intervals allow for doubt in that choice.

    Uncertain measurements enter as they do in `fit`. A ``quantity`` is weighted as it is there, in a few slices.

    Parameters
    ----------
    catalog : Catalog
    error : float, array or column name, optional
        As for `Survey.observe`.

    Returns
    -------
    SchaferLuminosityFunction

    Examples
    --------
    >>> quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    >>> round(float(np.log10(ts.lf.schafer(quasars).phi(-26, 1.5).value)), 1)
    -6.4
    """
    catalog = require_catalog(catalog, may_be_uncertain=True).with_errors(error)
    counts = None
    if not catalog.counts_luminosity and len(catalog):
        counts = _quantity_counts(catalog)
        cells = Cells.of_points(counts.objects, counts.nodes)
    else:
        cells = Cells.of(catalog, *GRID)
        if catalog.is_uncertain:
            counts = Quadrature(catalog).counts(weights_fields=False)
    frame = Frame.of(cells, np.log1p if catalog.space.cosmology else np.asarray)
    effect = cells.design_effect
    density = cells.number.sum() / cells.exposure.sum()
    fit = SplineFit(
        *frame(cells.brightness, cells.z),
        cells.exposure * density / effect,
        cells.number / effect,
        cells.squares / effect**2,
    )
    model = _SmoothPhi(frame, fit.surface, float(np.log(density)))
    if catalog.is_uncertain:
        fit.spare_cutoff(np.log(10) * frame.scale[0] / catalog.scale.per_dex)
    if counts is not None:
        _refit(fit, model, counts, effect)
    covariance = fit.covariance
    if catalog.has_cosmic_variance:
        pulls = covariance @ _field_scores(catalog, model, fit.maximum.point, counts) / effect
        covariance = covariance + pulls @ pulls.T
    return SchaferLuminosityFunction(
        method="Schafer",
        catalog=catalog,
        references=("Schafer 2007, ApJ 661, 703",),
        notes=[f"{fit.degrees_of_freedom:.1f} effective degrees of freedom"],
        degrees_of_freedom=fit.degrees_of_freedom,
        _model=model,
        _uncertainty=Normal(fit.maximum.point, covariance),
    )
