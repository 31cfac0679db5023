"""Buckley-James, Akritas-Theil-Sen, Schmitt, Cox and the Bayesian line."""

import re

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose
from scipy import stats

import truncsurv as ts
from truncsurv._kernels.chains import effective_size, r_hat
from validation.sample_cases import limited

X = np.arange(1.0, 11)
Y = np.array([3, 3, 3, 3, 5.4, 5.5, 7.6, 7.7, 9.5, 9.6])


def skewed_line(size, x_limits=False):
    rng = np.random.default_rng(0)
    x, x_limit, limit = rng.normal(size=(3, size))
    y, x_limit = 1 + 2 * x + rng.gumbel(size=size) - 0.5, x_limit - 1.5 if x_limits else x - 1
    return ts.Sample(np.maximum(x, x_limit), upper_limit=x < x_limit), ts.Sample(
        np.maximum(y, limit - 1), upper_limit=y < limit - 1
    )


def buckley_james(x, y):
    return ts.buckley_james(y, {"slope": x})


@pytest.mark.parametrize(
    ("fit", "x_limits", "tolerance"),
    [
        (buckley_james, False, 0.07),
        (ts.akritas_theil_sen, True, 0.07),
        (lambda x, y: ts.schmitt(x, y, n_resamples=20), True, 0.07),
        (lambda x, y: ts.schmitt(x, y, bins=25, n_resamples=20), True, 0.15),
    ],
)
def test_the_slope_is_recovered_and_drawn_with_its_limits(fit, x_limits, tolerance):
    result = fit(*skewed_line(3000, x_limits))
    assert abs(result.params["slope"] - 2) < tolerance
    assert 0.01 < result.errors["slope"] < 0.05
    assert sum(hasattr(line.get_marker(), "vertices") for line in result.plot().lines) == (3 if x_limits else 1)


@pytest.mark.parametrize("fit", [buckley_james, ts.akritas_theil_sen, ts.schmitt])
def test_dex_and_magnitudes_give_one_line(fit):
    x, y = skewed_line(80)
    flux = ts.Sample(10**y.values * u.Jy, detected=y.detected)
    in_dex, in_mag = fit(x.values * u.kpc, flux.log10()), fit(x.values[::-1] * 1e44 * u.kpc, flux.to(u.ABmag)[::-1])
    assert (in_dex.params["slope"].unit, in_mag.params["slope"].unit) == (u.dex / u.kpc, u.mag / u.kpc)
    for part, sign in (("params", -1), ("errors", 1)):
        assert_allclose(
            getattr(in_mag, part)["slope"].value * 1e44,
            sign * 2.5 * getattr(in_dex, part)["slope"].value,
            rtol=1e-3 if sign > 0 else 1e-7,
        )


@pytest.mark.parametrize(("slope", "x_depth", "depth_spread"), [(1, -9, 0.5), (1, 0.25, 0.5), (-1, 0, 0.5), (1, 0, 0)])
def test_schmitt_s_line_has_no_bias_where_whole_columns_are_limits(slope, x_depth, depth_spread):
    x, noise, first, second = np.random.default_rng(2).normal(size=(4, 200_000))
    y, x_limit, y_limit = 1 + slope * x + noise, x_depth + depth_spread * first, 1.4 + depth_spread * second
    fit = ts.schmitt(limited(x, x_limit), limited(y, y_limit))
    assert_allclose(list(fit.params.values()), [1, slope], atol=0.02)


def test_with_one_limit_in_x_schmitt_s_line_is_nearly_buckley_and_james_s():
    x, y = skewed_line(3000)
    gridded = ts.schmitt(ts.Sample(x.values, upper_limit=x.values == x.values.min()), y)
    assert "too little" not in str(gridded.notes)
    assert_allclose(list(gridded.params.values()), list(buckley_james(x, y).params.values())[:2], atol=0.005)


@pytest.mark.parametrize("x_depth", [0, 0.3])
def test_schmitt_s_line_holds_where_the_range_is_thousands_of_times_the_scatter(x_depth):
    log_x, noise = np.random.default_rng(1).normal(size=(2, 300))
    x = 10 ** (1.5 * log_x)
    fit = ts.schmitt(limited(x, x_depth), limited(1 + 2 * x + noise, 3))
    assert abs(fit.params["intercept"] - 1) < 3 * fit.errors["intercept"] < 0.3
    assert ("add too little" in str(fit)) == bool(x_depth)


def test_limits_that_say_nothing_do_not_move_schmitt_s_line():
    x, y = skewed_line(300, x_limits=True)
    loose = [ts.Sample(np.append(each.values, 1e4), upper_limit=np.append(~each.detected, True)) for each in (x, y)]
    assert_allclose(*(list(ts.schmitt(*pair).params.values()) for pair in (loose, (x, y))), atol=0.01)


@pytest.mark.parametrize("fit", [buckley_james, ts.schmitt])
def test_an_intercept_that_the_data_do_not_fix_is_said(fit):
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    assert re.search(r"[45]\d% of the scatter lies beyond every detection", str(fit(x, limited(noise, 0))))
    assert "beyond" not in str(fit(x, limited(2 * x + noise, 0)))


def test_schmitt_s_line_needs_detections_at_two_values_of_x():
    with pytest.raises(ts.IdentifiabilityError, match="all have one value of 'x'"):
        ts.schmitt([1, 1, 1, 2, 3], ts.Sample([4, 5, 6, 3, 3], upper_limit=[0, 0, 0, 1, 1]))


def test_a_fit_that_ignores_errors_in_x_says_how_much_they_flatten_it():
    x, noise, error = np.random.default_rng(3).normal(size=(3, 4000))
    listed, y = x + 0.5 * error, ts.Sample(x + 0.1 * noise)
    cells = Table({"x": [f"{value:.3f} +/- 0.5" for value in listed]})
    exact = ts.tobit(y, {"x": cells["x"]}, exact_covariates=True)
    for fit in (exact, ts.schmitt(ts.Sample(listed, error=0.5), y, exact_covariates=True)):
        share = float(re.search(r"by about (\d+)%", str(fit))[1]) / 100
        assert_allclose([share, 1 - list(fit.params.values())[1]], 0.2, atol=0.015)
    assert "ignores" not in str(ts.errors_in_variables(ts.Sample(listed[:50], error=0.5), y[:50]))


def test_without_limits_they_are_the_ordinary_lines():
    x, noise = np.random.default_rng(1).normal(size=(2, 42))
    assert_allclose(ts.akritas_theil_sen(x, x + noise).params["slope"], stats.theilslopes(x + noise, x).slope)
    assert_allclose(list(ts.schmitt(x, x + noise).params.values()), np.polyfit(x, x + noise, 1)[::-1])
    fit, expected = buckley_james(x, x + noise), stats.linregress(x, x + noise)
    assert_allclose([fit.params["slope"], fit.errors["slope"]], [expected.slope, expected.stderr])


def test_ties_do_not_pass_for_precision():
    rng = np.random.default_rng(3)
    x = rng.integers(0, 5, 200)
    y = np.round(0.9 * x + 0.8 * rng.normal(size=200))
    for fit in (ts.akritas_theil_sen(x, y), ts.clad(ts.Sample(np.maximum(y, 0.5), upper_limit=y < 0.5), {"slope": x})):
        with pytest.warns(ts.TruncsurvWarning, match="exactly on"):
            assert np.isnan(fit.errors["slope"])


def test_an_intercept_below_every_detection_is_not_invented():
    x = np.tile([0.0, 1, 2], 5)
    fit = ts.akritas_theil_sen(x, ts.Sample(x + np.repeat([0, 0, 0, 5, 6], 3), upper_limit=np.arange(15) < 9))
    assert (fit.params["slope"], np.isnan(fit.params["intercept"])) == (pytest.approx(1), True)


def test_cox_maximises_the_partial_likelihood_from_the_bright_side():
    x, y = skewed_line(60)
    flux = ts.Sample(np.exp(y.values) * 1e-15 * u.Jy, detected=y.detected)
    fit = ts.cox(flux, {"x": x.values * 1e-9})

    def log_likelihood(slope):
        return sum(
            slope * x.values[i] - np.log(np.exp(slope * x.values[y.values <= y.values[i]]).sum())
            for i in np.flatnonzero(y.detected)
        )

    slope = fit.params["x"] * 1e-9
    assert log_likelihood(slope - 1e-5) < log_likelihood(slope) > log_likelihood(slope + 1e-5)
    assert (fit.log_likelihood, "(brighter)" in str(fit), slope > 0) == (
        pytest.approx(log_likelihood(slope)),
        True,
        True,
    )
    assert_allclose(ts.cox(flux.to(u.ABmag), {"x": x.values}).params["x"], slope, rtol=1e-6)
    assert_allclose(ts.cox(flux, {"g": x.values > 0}).statistic, ts.compare(flux, by=x.values > 0).statistic)
    assert fit.plot().get_yticklabels()[0].get_text() == "x"
    with pytest.raises(ts.IdentifiabilityError, match="'dummy'"):
        ts.cox(flux, {"x": x.values, "dummy": ~y.detected})


@pytest.mark.parametrize(
    ("decimals", "is_truncated", "is_weighted"), [(1, 0, 0), (1, 1, 0), (9, 1, 0), (9, 0, 1), (1, 0, 1)]
)
def test_cox_agrees_with_its_lifelines_fitter(decimals, is_truncated, is_weighted):
    x, z, noise, luck = np.random.default_rng(3).normal(size=(4, 150))
    y = (x - z + noise).round(decimals)
    window, weights = (None, y + 0.05 + luck**2) if is_truncated else None, np.exp(luck / 2) if is_weighted else None
    fit = ts.cox(ts.Sample(y, upper_limit=luck < -0.5, truncation=window, weights=weights), {"x": x, "z": z})
    # lifelines can stop just short of the maximum, so the likelihoods are the sharper comparison.
    assert -1e-11 < fit.log_likelihood - fit.fitter.log_likelihood_ < 1e-8
    assert_allclose(list(fit.params.values()), fit.fitter.params_, rtol=1e-5)
    if decimals > 1 or not is_weighted:  # lifelines' sandwich ignores ties
        assert_allclose(list(fit.errors.values()), fit.fitter.standard_errors_, rtol=1e-5)


@pytest.mark.parametrize("on_limits", [0, np.nan])
def test_limits_stay_limits_in_the_bayesian_line(on_limits):
    fit = ts.errors_in_variables(X, ts.Sample(Y, upper_limit=X < 5, error=np.where(X < 5, on_limits, 0.2)))
    # From three million weighted points of the posterior, which is a closed form when x is exact.
    assert_allclose([fit.params["slope"], *fit.interval("slope")], [1.285, 1.072, 1.714], atol=0.03)
    assert fit.draws["slope"].shape == (4, fit.convergence.draws)


def test_a_limit_far_off_the_line_does_not_stall_the_sampler():
    x = np.arange(1, 201) / 10
    y = ts.Sample(np.where(x == 15.1, 8, x + 0.1 * (-1) ** np.arange(200)), upper_limit=x == 15.1, error=0.1)
    assert abs(ts.errors_in_variables(x, y).params["slope"] - 1) < 0.02


def test_errors_on_x_do_not_flatten_the_bayesian_line():
    rng = np.random.default_rng(2)
    true = np.where(rng.random(600) < 0.5, -1, 1) + 0.5 * rng.normal(size=600)
    y = 1 - 2 * true + 0.5 * rng.normal(size=600) + 0.3 * rng.normal(size=600)
    x = ts.Sample(true + 0.4 * rng.normal(size=600), error=0.4)
    fit = ts.errors_in_variables(x, ts.Sample(np.minimum(y, 3), lower_limit=y > 3, error=0.3), chains=2)
    assert all(
        abs(fit.params[name] - truth) < 3 * fit.errors[name]
        for name, truth in zip(fit.params, (1, -2, 0.5), strict=True)
    )
    assert (
        ts.tobit(ts.Sample(np.minimum(y, 3), lower_limit=y > 3), {"x": x}, exact_covariates=True).params["x"]
        > fit.params["slope"] + 0.15
    )


def test_the_bayesian_line_converges_on_a_skewed_covariate_with_mostly_limits():
    logarithm, first, second = np.random.default_rng(1).normal(size=(3, 300))
    true = np.exp(logarithm)
    y = true + 0.4 * second
    x = ts.Sample(true + 0.5 * first, error=0.5)
    fit = ts.errors_in_variables(x, ts.Sample(y.clip(1.5), upper_limit=y < 1.5, error=0.1))
    assert abs(fit.params["slope"] - 1) < 2.5 * fit.errors["slope"] < 0.06


def test_the_bayesian_line_names_what_it_cannot_do():
    with pytest.raises(ts.IdentifiabilityError, match="too few detections: 4"):
        ts.errors_in_variables(X, ts.Sample(Y, upper_limit=X < 7))
    with pytest.raises(ts.ConvergenceError, match="max_iterations"):
        ts.errors_in_variables(X, Y, max_iterations=20)
    with pytest.raises(ts.IdentifiabilityError, match="exactly on a line"):
        ts.errors_in_variables(X, ts.Sample(2 * X, error=0.1 * (X == 3)))


def test_chain_diagnostics_on_a_known_process():
    from scipy.signal import lfilter

    chains = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(4, 20_000)))
    assert (effective_size(chains), r_hat(chains)) == (pytest.approx(80_000 / 9, rel=0.1), pytest.approx(1, abs=0.002))
    assert r_hat(chains + np.arange(4)[:, None]) > 1.1
