"""Regressions of y = 1 + x + noise. Light means about 20% limits, truncated or unselected; heavy, about 60%."""

import numpy as np

import truncsurv as ts

from .sample_cases import limited, seen
from .trials import case, covers_parameter, rejects


def line(rng, size, heavy, noise=None):
    x = rng.normal(size=size)
    return (
        x,
        1 + x + (rng.normal(size=size) if noise is None else noise(x)),
        rng.normal(1.4 if heavy else -0.25, 0.5, size),
    )


def censored_line(rng, size, heavy, noise=None, **keywords):
    x, y, limit = line(rng, size, heavy, noise)
    return x, limited(y, limit, limit_value=limit, data={"x": x, "idle": rng.normal(size=size)}, **keywords)


def truncated_line(rng, size, heavy, noise=None):
    def draw(count):
        x, y, limit = line(rng, count, heavy, noise)
        return y > limit, x, y, limit

    x, y, limit = seen(size, draw)
    return ts.Sample(y, truncation=(limit, None), data={"x": x})


def slope(name, fit, key="x"):
    return f"`{name}` slope" if "`" not in name else name, covers_parameter(fit, key, 1)


@case(1000, 1000, 600)
def tobit(rng, size, heavy):
    sample = censored_line(rng, size, heavy)[1]
    fit = ts.tobit(sample, ["x"])
    yield slope("tobit", fit)
    yield "`tobit` sigma", covers_parameter(fit, "sigma", 1)
    for name, test in fit.diagnostics.items():
        yield f"`tobit` {name} test", rejects(test)
    yield "`tobit` likelihood-ratio test", rejects(fit.likelihood_ratio_test(ts.tobit(sample, ["x", "idle"])))
    yield slope("`tobit` slope, two-step", ts.tobit(sample, ["x"], method="two-step"))


@case(500, 1000, 500)
def normality(rng, size, heavy):
    """Designs unlike that on which the test's small-sample factor was set."""
    x, other, noise = rng.normal(size=(3, size))
    in_few = np.arange(size) < size // 6
    designs = {
        "limits of each object's own": ({"x": x}, x, rng.normal(0.7 if heavy else -2.0, 2.0, size)),
        "unequal groups": ({"x": x, "few": 1.0 * in_few}, x + in_few, np.where(in_few, -1.0, 0.9 if heavy else -0.9)),
        "one limit, skewed x": ({"x": np.exp(x), "other": other}, 0.3 * np.exp(x), 0.8 if heavy else -0.4),
    }
    for name, (covariates, mean, limit) in designs.items():
        fit = ts.tobit(limited(mean + noise, limit), covariates)
        yield f"`tobit` normality test, {name}", rejects(fit.diagnostics["normality"])


@case(1000, 1000, 500)
def other_tobits(rng, size, heavy):
    yield slope("`tobit` slope, truncated", ts.tobit(truncated_line(rng, size, heavy), ["x"]))
    sample = censored_line(rng, size, heavy, lambda x: rng.standard_t(4, x.size))[1]
    yield slope("`tobit` slope, t errors", ts.tobit(sample, ["x"], distribution="t", df=4))
    error = rng.uniform(0.3, 1.2, size)
    sample = censored_line(rng, size, heavy, lambda x: np.hypot(0.6, error) * rng.normal(size=size), error=error)[1]
    yield "`tobit` sigma, known errors", covers_parameter(ts.tobit(sample, ["x"]), "sigma", 0.6)


def selected(rng, size, heavy, rho, method):
    x, z, v, other = rng.normal(size=(4, size))
    data = {
        "y": 1 + x + rho * v + np.sqrt(1 - rho**2) * other,
        "x": x,
        "z": z,
        "seen": 0.5 * x + z + v > (0.4 if heavy else -1.25),
    }
    return ts.heckman("y", ["x"], data=data, selected="seen", selection=["x", "z"], method=method)


@case(600, 1000, 500)
def heckman(rng, size, heavy):
    for method in ("two-step", "ml"):
        fit = selected(rng, size, heavy, 0.5, method)
        yield slope(f"`heckman` slope, {method}", fit)
        yield f"`heckman` rho, {method}", covers_parameter(fit, "rho", 0.5)
        yield f"`heckman` selection test, {method}", rejects(selected(rng, size, heavy, 0, method).selection_test)


@case()
def semiparametric_selection_test(rng, size, heavy):
    yield (
        "`heckman` selection test, semiparametric",
        rejects(selected(rng, size, heavy, 0, "semiparametric").selection_test),
    )


@case(60, 300, 120)
def semiparametric_heckman(rng, size, heavy):
    yield slope("`heckman` slope, semiparametric", selected(rng, size, heavy, 0.5, "semiparametric"))


def fanning(rng):
    return lambda x: rng.normal(size=x.size) * np.exp(x / 4)


@case(200, 400, 200)
def clad(rng, size, heavy):
    yield slope("clad", ts.clad(censored_line(rng, size, heavy, fanning(rng))[1], ["x"], n_resamples=100))


@case(200, 400, 300)
def symmetrically_censored(rng, size, heavy):
    yield slope(
        "`symmetric_least_squares` slope, censored",
        ts.symmetric_least_squares(censored_line(rng, size, heavy, fanning(rng))[1], ["x"], n_resamples=100),
    )


@case(200, 400, 200)
def symmetrically_trimmed(rng, size, heavy):
    yield slope(
        "`symmetric_least_squares` slope, trimmed",
        ts.symmetric_least_squares(truncated_line(rng, size, heavy, fanning(rng)), ["x"], n_resamples=100),
    )


@case(600, 600, 400)
def buckley_james(rng, size, heavy):
    yield slope("buckley_james", ts.buckley_james(censored_line(rng, size, heavy)[1], ["x"]))


@case(500, 500, 500)
def akritas_theil_sen(rng, size, heavy):
    fit = ts.akritas_theil_sen(*censored_line(rng, size, heavy))
    yield slope("akritas_theil_sen", fit, "slope")
    yield "`akritas_theil_sen` intercept", covers_parameter(fit, "intercept", 1)


@case(100, 300, 150)
def schmitt(rng, size, heavy):
    x, y = censored_line(rng, size, heavy)
    yield slope("schmitt", ts.schmitt(x, y), "slope")
    x = limited(x, rng.normal(0.25 if heavy else -0.9, 0.5, size))
    fit = ts.schmitt(x, y, n_resamples=40)
    yield slope("`schmitt` slope, limits in both", fit, "slope")
    yield "`schmitt` intercept, limits in both", covers_parameter(fit, "intercept", 1)


@case(50, 200, 40)
def published_schmitt(rng, size, heavy):
    fit = ts.schmitt(*censored_line(rng, size, heavy), bins=10, n_resamples=40)
    yield slope("`schmitt` slope, `bins=10` (not a default)", fit, "slope")


@case(1000, 2000, 2000)
def cox(rng, size, heavy):
    sample = censored_line(rng, size, heavy, lambda x: rng.gumbel(size=x.size) - 0.5)[1]
    yield slope("`cox` coefficient", ts.cox(sample, ["x"]))
    yield "`cox` score test", rejects(ts.cox(sample, ["idle"]))


@case(30, 200, 60)
def errors_in_variables(rng, size, heavy):
    x, y = censored_line(rng, size, heavy, error=0.6)
    fit = ts.errors_in_variables(ts.Sample(x + 0.4 * rng.normal(size=size), error=0.4), y, chains=2)
    yield slope("errors_in_variables", fit, "slope")
    yield "`errors_in_variables` sigma", covers_parameter(fit, "sigma", 0.8)
