"""Fits by a general likelihood. Light means about 20% limits or truncated; heavy, about 60%."""

import numpy as np
from astropy.modeling.models import PowerLaw1D
from scipy import stats

import truncsurv as ts

from .sample_cases import limited, seen
from .trials import LEVELS, case, covers_parameter, rejects


@case(400, 600, 400)
def fitted_distributions(rng, size, heavy):
    law = stats.lognorm(0.8, scale=2)
    sample = limited(law.rvs(size, rng), law.ppf(rng.uniform(0, 0.4, size) + 0.4 * heavy))
    fit = ts.fit_distribution(sample, "lognorm")
    yield "`fit_distribution` shape", covers_parameter(fit, "s", 0.8)
    yield "`fit_distribution` cdf", [low <= 0.7 <= high for low, high in (fit.predict(law.ppf(0.7), x) for x in LEVELS)]
    yield "`fit_distribution` goodness of fit", rejects(fit.goodness_of_fit)

    def draw(count):
        value, limit = 1 + rng.pareto(1.0, count), rng.uniform(1, 4.5 if heavy else 1.5, count)
        return value > limit, value, limit

    value, limit = seen(size, draw)
    fit = ts.fit_distribution(ts.Sample(value, truncation=(limit, None)), "power-law")
    yield "`fit_distribution` truncated power law", covers_parameter(fit, "alpha", -2)
    yield "`fit_distribution` goodness of fit, truncated", rejects(fit.goodness_of_fit)


@case(200, 300, 200)
def fitted_curves(rng, size, heavy):
    x = rng.uniform(1, 10, size)
    true = 10 / x + rng.normal(0, 0.4, size) + rng.normal(0, 0.3, size)
    y = limited(true, np.full(size, 2.2 if heavy else 1.1), error=0.3)
    fit = ts.fit_curve(PowerLaw1D(8, 1, 0.7, fixed={"x_0": True}), x, y)
    yield "`fit_curve` slope", covers_parameter(fit, "alpha", 1)
    yield "`fit_curve` curve", [low <= 2.5 <= high for low, high in (fit.predict(4.0, level) for level in LEVELS)]


@case(300, 600, 300)
def noise_in_flux(rng, size, heavy):
    x = rng.uniform(0, 1.5, size) + (-0.45 if heavy else 0.2)
    flux = 10 ** (x + rng.normal(0, 0.2, size)) + rng.normal(size=size)
    fit = ts.tobit(ts.Sample.from_snr(flux, error=1.0).log10(), {"x": x})
    yield "`tobit` slope, noise in flux", covers_parameter(fit, "x", 1)
