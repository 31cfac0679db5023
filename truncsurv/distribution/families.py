"""Families of distributions: SciPy's, and the power laws of astronomy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .._kernels import Array
from ..errors import InputError, nearest_names, refuse_rows
from ..fitting.parameters import Parameter
from ..sample.rows import ABOVE, BELOW, DETECTED
from ..sample.sample import Sample

PILOT_ROWS = 500


@dataclass(frozen=True)
class Family:
    """Each function takes places, and then the values of all the parameters."""

    name: str
    parameters: list[Parameter]
    log_pdf: Callable[..., Array]
    log_cdf: Callable[..., Array]
    log_sf: Callable[..., Array]
    support: tuple[float, float]
    held: Mapping[str, float]
    """Parameters that are fixed unless the user says otherwise."""
    quantile: Callable[..., Array] | None = None
    """Only a family that takes errors needs it."""

    def log_chance(self, side: int) -> Callable[..., Array]:
        return {BELOW: self.log_cdf, DETECTED: self.log_pdf, ABOVE: self.log_sf}[side]


def _from_scipy(law: Any, sample: Sample, fixed: Mapping[str, float]) -> Family:
    values = np.sort(sample.rows.value)[:: -(-len(sample) // PILOT_ROWS)]
    is_positive = law.a >= 0
    held = {"loc": 0.0} if is_positive else {}
    if is_positive:
        is_outside = (sample.rows.high <= (held | dict(fixed))["loc"]) & (sample.rows.variance == 0)
        fix = (
            f"{law.name} lives above its loc. Give error= for noisy values, or another family, or fixed={{'loc': ...}}."
        )
        refuse_rows(is_outside, sample.name, "are not positive", fix, None, sample.data.origin)
        values = values[values > fixed.get("loc", 0.0)]
    # SciPy's own fit, to the listed values brought near 1, gives the start.
    centre = (held | dict(fixed)).get("loc", float(np.median(values)))
    size = float(np.median(np.abs(values - centre))) or float(np.ptp(values))
    known = {f"f{name}": value for name, value in fixed.items() if name not in ("loc", "scale")}
    known |= {"floc": 0.0} if "loc" in held or "loc" in fixed else {}
    with np.errstate(all="ignore"):
        *shapes, loc, scale = law.fit((values - centre) / size, **known)
    parameters = [
        Parameter(shape.name, start, is_log=shape.domain[0] >= 0 and start > 0, high=shape.domain[1])
        for shape, start in zip(law._shape_info(), shapes, strict=True)
    ]
    parameters.append(Parameter("loc", centre + size * loc, size * scale, sample.unit))
    parameters.append(Parameter("scale", size * scale, unit=sample.axis.step_unit, is_log=True))
    return Family(law.name, parameters, law.logpdf, law.logcdf, law.logsf, (-np.inf, np.inf), held, law.ppf)


def _power_integral(low: Any, high: Any, alpha: float) -> Array:
    """That of x^alpha, with no loss of digits as alpha passes -1."""
    anchor = np.maximum(high if alpha > -1 else low, 0.0)
    span, steepness = np.log(high) - np.log(low), abs(alpha + 1)
    integral = anchor ** (alpha + 1) * (-np.expm1(-steepness * span) / steepness if steepness else span)
    return np.where(high > low, integral, 0.0)


def _upper_gamma(a: float, x: Any) -> Array:
    """The incomplete gamma function, carried to a <= 0 by its recurrence."""
    a = a if a > 0.5 or abs(a - round(a)) > 1e-7 else round(a) + 1e-7
    if a > 0:
        return special.gamma(a) * special.gammaincc(a, x)
    return (_upper_gamma(a + 1, x) - np.power(x, a) * np.exp(-x)) / a


def _broken_integral(low: Any, high: Any, alpha: float, beta: float) -> Array:
    faint = _power_integral(np.minimum(low, 1), np.minimum(high, 1), alpha)
    return faint + _power_integral(np.maximum(low, 1), np.maximum(high, 1), beta)


# Each shape, in units of its knee: the starting slopes, the knee's name, the log of dN/dx, and its integral.
SHAPES: dict[str, tuple[dict[str, float], str | None, Callable[..., Array], Callable[..., Array]]] = {
    "power-law": ({"alpha": -1.5}, None, lambda x, alpha: alpha * np.log(x), _power_integral),
    "broken-power-law": (
        {"alpha": -1.0, "beta": -2.0},
        "x_break",
        lambda x, alpha, beta: np.where(x < 1, alpha, beta) * np.log(x),
        _broken_integral,
    ),
    "schechter": (
        {"alpha": -0.8},
        "x_star",
        lambda x, alpha: alpha * np.log(x) - x,
        lambda low, high, alpha: _upper_gamma(alpha + 1, low) - _upper_gamma(alpha + 1, high),
    ),
}


def _power_family(name: str, sample: Sample) -> Family:
    slopes, knee, log_shape, integral = SHAPES[name]
    rows = sample.rows
    low, high = max(float(rows.window[0].min()), 0.0), float(rows.window[1].max())
    if sample.axis.is_logarithmic:
        raise InputError(f"A {name} needs linear values, but {sample.name!r} is a logarithm. Fit 10**sample.")
    if not (low > 0 or high < np.inf):
        raise InputError(f"A {name} needs a range. Give within=(low, high), or the sample its truncation=.")
    if rows.variance.any():
        raise InputError(
            f"Errors scatter objects into a {name}'s range from a part that it does not describe. Drop error=."
        )
    refuse_rows(rows.high <= 0, sample.name, "are not positive", f"A {name} has no such values.")
    typical = float(np.quantile(rows.value[rows.value > 0], 0.9 if name == "schechter" else 0.6))
    parameters = [
        Parameter(slope, start if low else -0.5 if slope == "alpha" else start) for slope, start in slopes.items()
    ]
    parameters += [Parameter(knee, typical, unit=sample.unit, is_log=True)] if knee else []

    def share(ends: Callable[[Array], tuple[Any, Any]] | None) -> Callable[..., Array]:
        def function(x: Array, *values: float) -> Array:
            exponents, scale = values[: len(slopes)], values[-1] if knee else typical
            whole = np.log(integral(np.float64(low) / scale, np.float64(high) / scale, *exponents))
            if ends is None:
                return (
                    np.where((x < low) | (x > high), -np.inf, log_shape(x / scale, *exponents)) - np.log(scale) - whole
                )
            first, last = ends(np.clip(x, low, high))
            return np.log(np.maximum(integral(first / scale, last / scale, *exponents), 0)) - whole

        return function

    tails = share(lambda x: (np.float64(low), x)), share(lambda x: (x, np.float64(high)))
    return Family(name, parameters, share(None), *tails, (low, high), {})


def family_for(family: Any, sample: Sample, fixed: Mapping[str, float]) -> Family:
    from scipy import stats

    if isinstance(family, str) and family in SHAPES:
        return _power_family(family, sample)
    laws = {name: law for name, law in vars(stats).items() if isinstance(law, stats.rv_continuous)}
    if isinstance(family, str) and family not in laws:
        raise InputError(f"There is no family {family!r}. {nearest_names(family, [*SHAPES, *laws])}")
    law = laws[family] if isinstance(family, str) else family
    if not isinstance(law, stats.rv_continuous):
        raise InputError('family must be a name, such as "lognorm", or an unfrozen continuous SciPy distribution.')
    names = [*(law.shapes or "").replace(",", " ").split(), "loc", "scale"]
    return _from_scipy(law, sample, {name: value for name, value in fixed.items() if name in names})
