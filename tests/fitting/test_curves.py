"""Curves through limits, noise on the axis where it was measured, and errors in covariates."""

import astropy.units as u
import numpy as np
import pytest
from astropy.modeling import custom_model, fitting, models
from numpy.testing import assert_allclose
from scipy import integrate, stats

import truncsurv as ts
from truncsurv.sample.likelihood import RowLikelihood


def test_a_line_is_tobit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    true = 1 + 2 * x + rng.normal(size=200)
    y = ts.Sample(true.clip(0), upper_limit=true < 0, error=0.3)
    curve, line = ts.fit_curve(models.Linear1D(), x, y), ts.tobit(y, {"slope": x})
    for name, value in line.params.items():
        assert_allclose([curve.params[name], curve.errors[name]], [value, line.errors[name]], rtol=1e-3)
    assert_allclose(curve.predict([0.0, 1.0]), line.predict({"slope": [0.0, 1.0]}), rtol=1e-4)
    assert curve.log_likelihood == pytest.approx(line.log_likelihood)


@pytest.mark.parametrize("scale", [1, 1e-30])
def test_with_no_limits_or_scatter_it_is_astropys_weighted_fit(scale):
    rng = np.random.default_rng(1)
    x, error = np.linspace(-4, 4, 60), rng.uniform(0.1, 0.3, 60)
    y = models.Gaussian1D(3, 0.5, 1.2)(x) + error * rng.normal(size=60)
    expected = fitting.TRFLSQFitter()(models.Gaussian1D(2, 0, 1), x, y, weights=1 / error, acc=1e-12)
    start = models.Gaussian1D(2 * scale, 0, 1)
    fit = ts.fit_curve(start, x, ts.Sample(y * scale, error=error * scale), scatter=False)
    assert_allclose(fit.model.parameters / [scale, 1, 1], expected.parameters, rtol=1e-4)
    assert start.mean == 0


def test_a_spectrum_with_units_and_three_sigma_limits():
    flux = ts.Sample([8.1, 3.9, 2.0, 0.6] * u.mJy, detected=[1, 1, 1, 0], error=[0.3, 0.3, 0.3, np.nan])
    model = models.PowerLaw1D(0.01 * u.Jy, 1000 * u.MHz, 1, fixed={"x_0": True})
    x = [1, 2, 4, 8] * u.GHz
    with pytest.raises(ts.InputError, match="limit_sigma="):
        ts.fit_curve(model, x, flux, scatter=False)
    fit = ts.fit_curve(model, x, flux, scatter=False, limit_sigma=3)
    curve = fit.predict().to_value(u.mJy)
    plain = stats.norm(curve[:3], 0.3).logpdf([8.1, 3.9, 2.0]).sum() + stats.norm(curve[3], 0.2).logcdf(0.6)
    assert (fit.params["amplitude"].unit, fit.log_likelihood) == (u.Jy, pytest.approx(plain))
    lower, upper = fit.predict(3 * u.GHz, level=0.95)
    assert lower < fit.sample().predict(3 * u.GHz) < upper
    assert len(fit.plot().collections) > 1


@pytest.mark.parametrize("sigma", [0.02, 0.3])
def test_noise_in_flux_is_the_plain_integral(sigma):
    flux = ts.Sample([3.5, 3.0, 9.0] * u.mJy, error=1.0, detected=[1, 0, 1])
    true = stats.norm(0.6, sigma)

    def mean(function):
        return integrate.quad(lambda y: true.pdf(y) * function(stats.norm(10**y)), *true.interval(1 - 1e-14))[0]

    plain = [mean(lambda law: law.pdf(3.5)) * 3.5 * np.log(10), mean(lambda law: law.cdf(3.0))]
    in_dex = RowLikelihood(flux.log10().rows).about(np.full(3, 0.6), sigma)
    in_mag = RowLikelihood(flux.to(u.ABmag).rows).about(np.full(3, 16.4 - 2.5 * 0.6), 2.5 * sigma)
    assert_allclose(np.exp([in_dex[:2], in_mag[:2] + np.log([2.5, 1])]), [plain] * 2, rtol=2e-3)


@pytest.mark.parametrize("scatter", [0.2, 0.0])
def test_tobit_in_logarithms_is_unbiased_near_the_limit(scatter):
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 1.5, 10_000)
    flux = 10 ** (x + rng.normal(0, scatter, x.size)) + rng.normal(size=x.size)
    fit = ts.tobit(ts.Sample.from_snr(flux, error=1.0).log10(), {"x": x})
    assert abs(fit.params["x"] - 1) < 2.5 * fit.errors["x"] < 0.02
    assert "doubtful" not in str(fit)
    lower, upper = fit.interval("sigma", 0.99)
    assert lower <= scatter < upper < scatter + 0.015


def test_errors_in_the_cells_of_x_are_used_or_refused(tmp_path, command):
    true, noise, scatter = np.random.default_rng(3).normal(size=(3, 400))
    rows = [f"{x:.3f} +/- 0.7,{y:.3f}" for x, y in zip(true + 0.7 * noise, true + 0.4 * scatter, strict=True)]
    path = tmp_path / "t.csv"
    path.write_text("\n".join(["x,y", *rows]))
    for method in ("tobit", "buckley_james", "cox"):
        assert "--exact-covariates" in command("regress", path, "y", "x", "--method", method)[2]
    assert command("regress", path, "y", "x", "--exact-covariates")[0] == 0
    table = ts.read(path)
    fit = ts.errors_in_variables(ts.Sample("x", data=table), ts.Sample("y", data=table))
    assert abs(fit.params["slope"] - 1) < 3 * fit.errors["slope"] < 0.3


def test_the_note_on_attenuation_allows_for_correlated_covariates():
    first, other, noise, scatter = np.random.default_rng(4).normal(size=(4, 50_000))
    covariates = {"a": ts.Sample(first + 0.3 * noise, error=0.3), "b": 0.95 * first + 0.0975**0.5 * other}
    fit = ts.tobit(first + 0.1 * scatter, covariates, exact_covariates=True)
    assert fit.params["a"] == pytest.approx(0.52, abs=0.01)
    assert "'a' by about 48%" in str(fit)


def test_a_parameters_name_does_not_change_a_fit():
    survey = ts.Survey.read("data/quasars.toml")
    catalog = survey.observe(survey.simulate(ts.lf.SchechterMag(1e-6, -26 * u.ABmag, -1.2, k_density=-1.4), rng=0))
    shape = ts.lf.SchechterMag(1.0, -26, -1.2)
    named = custom_model(lambda m, z, phi=1e-6, k_phi=0.5: phi * shape(m) * (1 + z) ** k_phi)
    plain = custom_model(lambda m, z, a=1e-6, k=0.5: a * shape(m) * (1 + z) ** k)
    first, second = (ts.lf.fit(catalog, each()).model.parameters for each in (named, plain))
    assert_allclose(first, second)
    assert first[1] == pytest.approx(-1.4, abs=0.3)


def test_a_plane_with_correlated_covariates_errors_and_limits():
    first, other, scatter, *noise = np.random.default_rng(5).normal(size=(6, 2000))
    second = 0.7 * first + 0.51**0.5 * other
    a, b, y = first + 0.4 * noise[0], second + 0.2 * noise[1], 1 + 2 * first - second + 0.6 * scatter + 0.2 * noise[2]
    x = {"a": ts.Sample(a, error=0.4), "b": ts.Sample(b.clip(-0.7), upper_limit=b < -0.7, error=0.2)}
    fit = ts.errors_in_variables(x, ts.Sample(y.clip(0), upper_limit=y < 0, error=0.2), components=1, chains=2)
    for name, truth in {"intercept": 1, "a": 2, "b": -1, "sigma": 0.6}.items():
        assert abs(fit.params[name] - truth) < 2.5 * fit.errors[name] < 0.18
    assert fit.draws["b"].shape[0] == 2


def test_correlated_errors_do_not_tilt_the_line():
    true, scatter, shared, own = np.random.default_rng(6).normal(size=(4, 400))
    x = ts.Sample(true + 0.7 * shared, error=0.7)
    y = ts.Sample(0.3 * true + 0.7 * scatter + 0.7 * (0.8 * shared + 0.6 * own), error=0.7)
    fit = ts.errors_in_variables(x, y, correlation=0.8, components=1, chains=2)
    assert abs(fit.params["slope"] - 0.3) < 2.5 * fit.errors["slope"] < 0.2
    assert ts.errors_in_variables(x, y).params["slope"] > 0.55
