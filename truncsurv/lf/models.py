"""Parametric luminosity functions as astropy models: per mag of absolute magnitude, or per dex of luminosity."""

from typing import Any

import numpy as np
from astropy.modeling import FittableModel, Parameter

from .._kernels import Array
from ..errors import require_choice

LN_10 = np.log(10)
EVOLUTION = ("k_luminosity", "k_density")


class _Evolving(FittableModel):
    """phi(L, z) = (1 + z)^k_density phi(L / (1 + z)^k_luminosity, 0). Each k is fixed at 0 unless it is given."""

    n_inputs = 2
    n_outputs = 1
    in_magnitudes = False
    input_units = return_units = None  # or astropy would read the type annotations of evaluate as units

    def __new__(cls, *values: Any, **keywords: Any) -> Any:
        # By the time that __init__ runs, astropy has filled in every default.
        model = super().__new__(cls)
        model.__dict__["_given"] = {*cls.param_names[: len(values)], *keywords, *keywords.get("fixed", ())}
        return model

    def __init__(self, *values: Any, **keywords: Any) -> None:
        super().__init__(*values, **keywords)
        for name in set(EVOLUTION) - self._given:
            getattr(self, name).fixed = True

    def __call__(self, luminosity: Any, z: Any = 0.0, **keywords: Any) -> Any:
        return super().__call__(luminosity, z, **keywords)

    @classmethod
    def _shape(cls, x: Array, phi_star: Any, *others: Any) -> Array:
        """The function at x = ln(L / L*)."""
        raise NotImplementedError

    @classmethod
    def evaluate(cls, luminosity: Any, z: Any, phi_star: Any, knee: Any, *others: Any) -> Array:
        *others, k_luminosity, k_density = others  # type: ignore[assignment]
        if cls.in_magnitudes:
            x = -0.4 * LN_10 * (getattr(luminosity, "value", luminosity) - getattr(knee, "value", knee))
        else:
            x = np.log(luminosity / knee)
        growth = np.log1p(z)
        with np.errstate(over="ignore"):
            return cls._shape(np.asarray(x - k_luminosity * growth), phi_star, *others) * np.exp(k_density * growth)


class _Schechter(_Evolving):
    @classmethod
    def _shape(cls, x: Array, phi_star: Any, *others: Any) -> Array:
        cutoff = np.exp(x)
        terms = zip((phi_star, *others[1::2]), others[::2], strict=True)
        per_e_fold = sum(phi * np.exp((alpha + 1) * x - cutoff) for phi, alpha in terms)
        return LN_10 * (0.4 if cls.in_magnitudes else 1) * per_e_fold


class _DoublePowerLaw(_Evolving):
    @classmethod
    def _shape(cls, x: Array, phi_star: Any, *others: Any) -> Array:
        return phi_star / (np.exp(-(others[0] + 1) * x) + np.exp(-(others[1] + 1) * x))


class Schechter(_Schechter):
    """``ln(10) phi_star x^(alpha + 1) exp(-x)`` per dex, with ``x = L / l_star`` (Schechter 1976).

    Like every model here it is a function of (L, z), with z = 0 by default. ``l_star`` grows as
    ``(1 + z)^k_luminosity`` and the density as ``(1 + z)^k_density``. Each k is fixed at 0 unless it is given.

    Examples
    --------
    >>> round(float(ts.lf.Schechter(phi_star=1.0, l_star=1e43, alpha=-1.0)(1e43)), 4)
    0.8471
    """

    phi_star = Parameter(default=1e-3)
    l_star = Parameter(default=1e43)
    alpha = Parameter(default=-1.0)
    k_luminosity = Parameter(default=0.0)
    k_density = Parameter(default=0.0)


class SchechterMag(_Schechter):
    """`Schechter` per mag: ``0.4 ln(10) phi_star x^(alpha + 1) exp(-x)``, with ``x = 10^(0.4 (m_star - M))``."""

    in_magnitudes = True
    phi_star = Parameter(default=1e-3)
    m_star = Parameter(default=-21.0, mag=True)
    alpha = Parameter(default=-1.0)
    k_luminosity = Parameter(default=0.0)
    k_density = Parameter(default=0.0)


class DoubleSchechter(_Schechter):
    """The sum of two `Schechter` functions that share ``l_star``."""

    phi_star = Parameter(default=1e-3)
    l_star = Parameter(default=1e43)
    alpha = Parameter(default=-0.5)
    phi_star_2 = Parameter(default=3e-4)
    alpha_2 = Parameter(default=-1.5)
    k_luminosity = Parameter(default=0.0)
    k_density = Parameter(default=0.0)


class DoubleSchechterMag(_Schechter):
    """The sum of two `SchechterMag` functions that share ``m_star``."""

    in_magnitudes = True
    phi_star = Parameter(default=1e-3)
    m_star = Parameter(default=-21.0, mag=True)
    alpha = Parameter(default=-0.5)
    phi_star_2 = Parameter(default=3e-4)
    alpha_2 = Parameter(default=-1.5)
    k_luminosity = Parameter(default=0.0)
    k_density = Parameter(default=0.0)


class DoublePowerLaw(_DoublePowerLaw):
    """``phi_star / (x^-(alpha + 1) + x^-(beta + 1))`` per dex, with ``x = L / l_star``. It evolves as `Schechter`."""

    phi_star = Parameter(default=1e-6)
    l_star = Parameter(default=1e44)
    alpha = Parameter(default=-1.5)
    beta = Parameter(default=-3.0)
    k_luminosity = Parameter(default=0.0)
    k_density = Parameter(default=0.0)


class DoublePowerLawMag(_DoublePowerLaw):
    """`DoublePowerLaw` per mag, with ``x = 10^(0.4 (m_star - M))``."""

    in_magnitudes = True
    phi_star = Parameter(default=1e-6)
    m_star = Parameter(default=-24.0, mag=True)
    alpha = Parameter(default=-1.5)
    beta = Parameter(default=-3.0)
    k_luminosity = Parameter(default=0.0)
    k_density = Parameter(default=0.0)


SHAPES = {
    "schechter": (Schechter, SchechterMag),
    "double-schechter": (DoubleSchechter, DoubleSchechterMag),
    "double-power-law": (DoublePowerLaw, DoublePowerLawMag),
}


def model_named(shape: str, in_magnitudes: bool) -> Any:
    require_choice("model", shape, SHAPES)
    return SHAPES[shape][in_magnitudes]
