"""Fits by a general likelihood. Light means about 20% limits or truncated; heavy, about 60%."""

import numpy as np
from astropy.modeling.models import PowerLaw1D
from scipy import stats

import truncsurv as ts

from .sample_cases import limited, seen
from .trials import LEVELS, case, covers, covers_parameter, rejects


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


@case(30, 200, 0)
def posteriors(rng, size, heavy):
    x = rng.normal(size=size)
    y = limited(x + rng.normal(size=size), np.full(size, 0.4 if heavy else -1.2))
    fit = ts.tobit(y, {"x": x})
    yield "`tobit` prediction", covers(lambda level: fit.predict({"x": 1.5}, level=level), 1.5)
    posterior = fit.sample(rng=rng, progress=False)
    yield "`tobit(...).sample()` slope", covers_parameter(posterior, "x", 1)
    yield "`tobit(...).sample()` sigma", covers_parameter(posterior, "sigma", 1)


@case(0, 200, 0)
def planes(rng, size, heavy):
    first, other, scatter, *noise = rng.normal(size=(6, size))
    second = 0.7 * first + 0.51**0.5 * other
    true = 1 + 2 * first - second + 0.6 * scatter
    x = {"a": ts.Sample(first + 0.3 * noise[0], error=0.3)}
    x["b"] = limited(second + 0.2 * noise[1], np.full(size, -0.8), error=0.2)
    y = limited(true + 0.2 * noise[2], np.full(size, 1.4 if heavy else -0.4), error=0.2)
    fit = ts.errors_in_variables(x, y, components=1, chains=2, rng=rng, progress=False)
    yield (
        "`errors_in_variables` plane",
        np.mean([covers_parameter(fit, "a", 2), covers_parameter(fit, "b", -1)], axis=0),
    )
    found = fit.true_values()
    pulls = np.abs(found[found.colnames[0]] - first) / found[found.colnames[1]]
    yield "`errors_in_variables` true values", [np.mean(pulls < stats.norm.ppf(0.5 + each / 2)) for each in LEVELS]
