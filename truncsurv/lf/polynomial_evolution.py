"""Any model of a luminosity function, with parameters that change with redshift."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from astropy.modeling import FittableModel, Parameter

from .._kernels import Array
from ..errors import InputError, require_choice
from .shared.phi_model import are_scales

HIGHEST_DEGREE = 5
VARIABLES = ("z", "log(1+z)")


@dataclass(frozen=True)
class _Polynomials:
    """The ``evaluate`` of an evolving model: the parameters of the first, and then the coefficients of each."""

    model: Any
    degrees: tuple[int, ...]
    are_scales: tuple[bool, ...]
    variable: str
    pivot: float

    def at(self, luminosity: Any, z: Any, values: list[Any]) -> Any:
        units = [getattr(self.model, name).unit for name in self.model.param_names]
        values = [value if unit is None else value << unit for value, unit in zip(values, units, strict=True)]
        unit = (self.model.input_units or {}).get(self.model.inputs[0]) if any(units) else None
        unit = units[1] if hasattr(self.model, "in_magnitudes") else unit  # ours take that of their knee
        inputs = [luminosity if unit is None or hasattr(luminosity, "unit") else luminosity << unit, z]
        return self.model.evaluate(*inputs[: self.model.n_inputs], *values)

    def __call__(self, luminosity: Any, z: Array, *parameters: Any) -> Any:
        t = z - self.pivot if self.variable == "z" else np.log10((1 + z) / (1 + self.pivot))
        coefficients = iter(parameters[len(self.degrees) :])
        values = []
        for value, degree, is_scale in zip(parameters, self.degrees, self.are_scales, strict=False):
            change = sum(next(coefficients) * t**power for power in range(1, degree + 1))
            values.append(value * 10.0**change if is_scale else value + change)
        return self.at(luminosity, z, values)


def _call_at_zero(self: Any, luminosity: Any, z: Any = 0.0, **keywords: Any) -> Any:
    return FittableModel.__call__(self, luminosity, z, **keywords)


def evolving(model: Any, *, variable: str = "z", pivot: float = 0.0, **degrees: int) -> Any:
    """A model of (L, z) in which each named parameter of ``model`` is a polynomial in redshift.

    ``p(z) = p + p_z1 t + p_z2 t^2 + ...``, where ``t = z - pivot``. A scale, such as ``phi_star`` or ``l_star``,
    evolves in its logarithm: ``log10 p(z) = log10 p + p_z1 t + ...``. The coefficients start at 0.

    Parameters
    ----------
    model : astropy model
        Of (L) or (L, z), with its starting values, bounds and fixed parameters. Those hold at the pivot.
    variable : {"z", "log(1+z)"}
        With the second, ``t = log10((1 + z) / (1 + pivot))``, so that a scale's first coefficient is its power.
    pivot : float
        The redshift at which the model's own parameters hold. One amid the data leaves them least correlated.
    **degrees : int
        The degree of each parameter that evolves.

    Returns
    -------
    astropy model

    Examples
    --------
    >>> model = ts.lf.evolving(ts.lf.SchechterMag(), m_star=2, phi_star=1)
    >>> model.param_names[-3:]
    ('phi_star_z1', 'm_star_z1', 'm_star_z2')
    """
    require_choice("variable", variable.replace(" ", ""), VARIABLES)
    if isinstance(model, type) or getattr(model, "n_inputs", 0) not in (1, 2) or not degrees:
        raise InputError("evolving needs a model and some degrees, such as evolving(SchechterMag(), m_star=1).")
    names = model.param_names
    for name, degree in degrees.items():
        require_choice("The parameter", name, names)
        if not isinstance(degree, (int, np.integer)) or not 0 <= degree <= HIGHEST_DEGREE:
            raise InputError(f"{name}= is the degree of its polynomial, from 0 to {HIGHEST_DEGREE}, not {degree!r}.")
    if any(model.tied.values()) or len(model.parameters) != len(names) or not -1 < pivot < np.inf:
        raise InputError("evolving needs one number for each parameter, none of them tied, and a pivot above -1.")

    steady = _Polynomials(model.copy(), (), (), "z", 0.0)
    # The knee is among the parameters' own values, so those are places at which the model is not zero.
    places = np.array(model.parameters)
    scales = are_scales(lambda values: np.asarray(steady.at(places, 0 * places, list(values))), places)
    every = tuple(degrees.get(name, 0) for name in names)
    evaluate = _Polynomials(steady.model, every, tuple(scales), variable.replace(" ", ""), pivot)

    members: dict[str, Any] = {}
    for name in names:
        given = getattr(model, name)
        members[name] = Parameter(default=float(given.value), fixed=given.fixed, bounds=given.bounds)
    for name, degree in zip(names, every, strict=True):
        for power in range(1, degree + 1):
            if f"{name}_z{power}" in names:
                raise InputError(f"{name} evolves already. Name every degree in one call of evolving.")
            members[f"{name}_z{power}"] = Parameter(default=0.0)
    members |= {"n_inputs": 2, "n_outputs": 1, "evaluate": evaluate, "__call__": _call_at_zero}
    members |= {"input_units": None, "return_units": None, "__module__": __name__}
    recipe = partial(evolving, steady.model, variable=variable, pivot=pivot, **degrees)
    members["__reduce_ex__"] = lambda self, protocol: (recipe, (), self.__dict__)  # the class has no name to import
    if hasattr(model, "in_magnitudes"):
        members["in_magnitudes"] = model.in_magnitudes
    return type(f"Evolving{type(model).__name__}", (FittableModel,), members)(name=model.name)
