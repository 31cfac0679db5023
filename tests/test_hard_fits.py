"""Fits whose parameters are tangled, on a bound, or narrower than the noise."""

import sys

import astropy.units as u
import numpy as np
import pytest
from astropy.modeling import models
from numpy.testing import assert_allclose
from scipy import optimize, stats

import truncsurv as ts

X = np.linspace(0, 10, 60)
NOISE = np.random.default_rng(0).normal(size=60)


@pytest.mark.parametrize(("degree", "offset"), [(1, 2_459_000), (2, 59_000), (2, 200), (4, 45)])
def test_a_polynomial_far_from_the_origin_has_the_errors_of_one_at_it(degree, offset):
    y = X + NOISE
    coefficients, covariance = np.polyfit(X, y, degree, cov="unscaled")
    error = covariance[0, 0] ** 0.5
    fit = ts.fit_curve(models.Polynomial1D(degree), X + offset, ts.Sample(y, error=1.0), scatter=False)
    assert_allclose(fit.params[f"c{degree}"], coefficients[0], atol=0.01 * error)
    assert_allclose(fit.errors[f"c{degree}"], error, rtol=0.02)
    assert_allclose(tuple(fit.interval(f"c{degree}")), coefficients[0] + np.array([-error, error]), atol=0.03 * error)


def test_two_parameters_that_do_one_thing_are_refused():
    with pytest.raises(ts.IdentifiabilityError):
        ts.fit_curve(models.Linear1D() + models.Const1D(), X, ts.Sample(X + NOISE, error=1.0), scatter=False)


def test_a_line_is_found_from_the_default_start_at_any_scale():
    assert_allclose(
        ts.fit_curve(models.Linear1D(), X, 1e44 * (X + NOISE)).params["slope"], 1e44 * np.polyfit(X, X + NOISE, 1)[0]
    )


def test_the_band_of_a_non_detection_reaches_its_upper_limit():
    model = models.Const1D(1, bounds={"amplitude": (0, None)})
    fit = ts.fit_curve(model, X, ts.Sample(NOISE - 0.3, error=1.0), scatter=False)
    assert_allclose(np.ravel(tuple(fit.predict([1.0], level=0.95))), tuple(fit.interval("amplitude", 0.95)), atol=1e-6)


def test_bounds_with_no_room_and_priors_with_no_meaning_are_refused():
    with pytest.raises(ts.InputError, match="no room"):
        ts.fit_curve(models.Const1D(3, bounds={"amplitude": (3, 3)}), X, NOISE)
    with pytest.raises(ts.InputError, match="one distribution"):
        ts.fit_distribution(NOISE, "norm").sample(priors={"loc": stats.norm(2, -1)})


def test_a_width_below_the_errors_is_that_of_the_closed_form():
    rng = np.random.default_rng(0)
    error = rng.uniform(0.5, 5, 500)
    speeds = rng.normal(0, np.hypot(0.8, error))

    def cost(point):
        return -stats.norm.logpdf(speeds, point[0], np.hypot(point[1], error)).sum()

    fit = ts.fit_distribution(ts.Sample(speeds * u.km / u.s, error=error), "norm")
    assert_allclose([fit.params["loc"].value, fit.params["scale"].value], optimize.minimize(cost, [0, 1]).x, atol=1e-3)


def test_no_width_is_invented_where_noise_explains_it_all():
    with pytest.raises(ts.IdentifiabilityError, match="scale"):
        ts.fit_distribution(ts.Sample(5 + 0.8 * NOISE, error=1.0), "norm")


def test_noise_may_take_a_positive_quantity_below_zero():
    rng = np.random.default_rng(0)
    flux = rng.exponential(2, 2000) + rng.normal(size=2000)
    best = optimize.minimize_scalar(lambda scale: -stats.exponnorm.logpdf(flux, scale).sum(), bounds=(1, 3))
    fit = ts.fit_distribution(ts.Sample(flux, error=1.0), "expon")
    assert abs(fit.params["scale"] - best.x) < 0.2 * fit.errors["scale"]


def test_buckley_james_secants_reach_the_fixed_point_of_the_plain_steps(monkeypatch):
    x, noise, depth = np.random.default_rng(0).normal(size=(3, 12_000))
    y = ts.Sample(np.maximum(x + noise, depth + 2), upper_limit=x + noise < depth + 2)
    fast = ts.buckley_james(y, {"x": x})
    monkeypatch.setattr(sys.modules["truncsurv.regression.buckley_james"], "SMOOTH_FROM", np.inf)
    assert abs(ts.buckley_james(y, {"x": x}).params["x"] - fast.params["x"]) < 0.02 * fast.errors["x"]
