"""A semiparametric luminosity function of luminosity and redshift together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._kernels import Array
from ..._kernels.sheared_splines import SplineFit, Surface
from ...survey.catalog import Catalog, require_catalog
from ..shared.cells import Cells, Frame
from ..shared.smooth_result import FittedLuminosityFunction

GRID = 80, 64


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SchaferLuminosityFunction(FittedLuminosityFunction):
    """A smooth luminosity function; ``degrees_of_freedom`` is the effective number that the smoothing leaves."""

    degrees_of_freedom: float
    _frame: Frame
    _surface: Surface
    _solution: Array
    _offset: float

    def _log_phi(self, brightness: Array, z: Array) -> Array:
        return self._offset + self._surface.evaluate(self._solution, *self._frame(brightness, z))[0]

    def _gradient(self, brightness: Array, z: Array) -> Array:
        return self._surface.evaluate(self._solution, *self._frame(brightness, z))[1]

    def _settings(self) -> dict[str, Any]:
        return {"degrees_of_freedom": self.degrees_of_freedom}


def schafer(catalog: Catalog) -> SchaferLuminosityFunction:
    """Estimate phi(L, z) smoothly, without assuming that luminosity and redshift are independent (Schafer 2007).

    The model is ``log phi = f(z) + g(M) + h(z, M, theta)``, fitted by Poisson likelihood over the region that the
    survey shows, with its selection function. Here f and g are penalised cubic splines. The parametric h slides g
    along M by a quadratic in ``t = log(1 + z)``, which is luminosity evolution, and adds the terms ``M t``,
    ``M^2 t`` and ``M t^2``. How smooth each part is, zone by zone, is chosen by marginal likelihood, and the
    intervals allow for doubt in that choice.

    Parameters
    ----------
    catalog : Catalog

    Returns
    -------
    SchaferLuminosityFunction

    Examples
    --------
    >>> quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"))
    >>> round(float(np.log10(ts.lf.schafer(quasars).phi(-26, 1.5).value)), 1)
    -6.4
    """
    cells = Cells.of(require_catalog(catalog), *GRID)
    frame, effect = Frame.of(cells, np.log1p if catalog.space.cosmology else np.asarray), cells.design_effect
    density = cells.number.sum() / cells.exposure.sum()
    fit = SplineFit(
        *frame(cells.brightness, cells.z),
        cells.exposure * density / effect,
        cells.number / effect,
        cells.squares / effect**2,
    )
    return SchaferLuminosityFunction(
        method="Schafer",
        catalog=catalog,
        references=("Schafer 2007, ApJ 661, 703",),
        notes=[f"{fit.degrees_of_freedom:.1f} effective degrees of freedom"],
        degrees_of_freedom=fit.degrees_of_freedom,
        _covariance=fit.covariance,
        _frame=frame,
        _surface=fit.surface,
        _solution=fit.maximum.point,
        _offset=float(np.log(density)),
    )
