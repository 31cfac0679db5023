"""What every fit answers to, and its posterior."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from astropy.modeling.models import Linear1D
from numpy.testing import assert_allclose
from scipy import optimize, stats

import truncsurv as ts

X, NOISE, PUSH, LUCK = np.random.default_rng(0).normal(size=(4, 200))
TRUE = 1 + 2 * X + NOISE
Y = ts.Sample(TRUE.clip(0), upper_limit=TRUE < 0)
TARGETS = {"y": TRUE, "x": X, "push": PUSH, "seen": X + PUSH + 0.3 * NOISE + 0.4 * LUCK > -1}


def heckman(method):
    return ts.heckman("y", ["x"], data=TARGETS, selected="seen", selection=["x", "push"], method=method)


FITS = {
    "tobit": lambda: ts.tobit(Y, {"x": X}),
    "cox": lambda: ts.cox(Y, {"x": X}),
    "heckman ml": lambda: heckman("ml"),
    "heckman": lambda: heckman("two-step"),
    "clad": lambda: ts.clad(Y, {"x": X}, n_resamples=20),
    "symmetric": lambda: ts.symmetric_least_squares(Y, {"x": X}, n_resamples=20),
    "buckley_james": lambda: ts.buckley_james(Y, {"x": X}),
    "theil_sen": lambda: ts.akritas_theil_sen(X, Y),
    "schmitt": lambda: ts.schmitt(X, Y),
}


@pytest.mark.parametrize("name", FITS)
def test_every_regression_predicts_with_an_interval_and_pickles(name):
    fit = pickle.loads(pickle.dumps(FITS[name]()))
    places = {"x": [-1.0, 2.0]}
    lower, upper = fit.predict(places, level=0.9)
    assert ((lower < fit.predict(places)) & (fit.predict(places) < upper)).all()
    slope = "slope" if "slope" in fit.params else "x"
    index = list(fit.params).index(slope)
    assert fit.covariance[index, index] == pytest.approx(fit.errors[slope] ** 2)
    assert fit.interval(slope)[0] < fit.params[slope] < fit.interval(slope)[1]


def test_the_interval_of_a_prediction_is_that_of_the_covariance():
    fit = FITS["tobit"]()
    error = np.sqrt([1, 3, 0] @ fit.covariance @ [1, 3, 0])
    assert_allclose(
        fit.predict({"x": 3}, level=0.6827), fit.predict({"x": 3}) + np.array([[-error], [error]]), rtol=1e-4
    )
    lower, upper = fit.predict({"x": -0.5}, "probability", level=0.95)
    assert lower < 0.5 < upper


@pytest.mark.parametrize("name", ["tobit", "cox", "heckman ml"])
def test_under_flat_priors_the_posterior_is_the_likelihood(name):
    fit = FITS[name]()
    posterior = fit.sample()
    assert type(posterior) is type(fit)
    assert abs(posterior.params["x"] - fit.params["x"]) < 0.25 * fit.errors["x"]
    assert posterior.errors["x"] == pytest.approx(fit.errors["x"], rel=0.15)
    assert posterior.flat_draws.shape[1] == len(posterior.draws) == len(fit.params)


def test_a_prior_on_a_slope_gives_the_conjugate_posterior():
    x = 1000 + 50 * X
    fit = ts.tobit(ts.Sample(TRUE), {"x": x})
    prior = stats.norm(0.039, fit.errors["x"])
    with ThreadPoolExecutor(2) as pool:
        posterior = fit.sample({"x": prior}, executor=pool)
    assert abs(posterior.params["x"] - (fit.params["x"] + 0.039) / 2) < 0.12 * fit.errors["x"]
    assert posterior.errors["x"] == pytest.approx(fit.errors["x"] / 2**0.5, rel=0.1)
    assert posterior.params == fit.sample({"x": prior}).params


def test_a_weighted_posterior_is_as_wide_as_the_sandwich():
    fit = ts.tobit(ts.Sample(TRUE, weights=np.exp(1.5 * PUSH)), {"x": X})
    assert fit.errors["intercept"] > 1.3 * 200**-0.5
    assert fit.sample().errors["intercept"] == pytest.approx(fit.errors["intercept"], rel=0.12)


def test_what_has_no_posterior_says_so():
    with pytest.raises(ts.InputError, match="no likelihood"):
        FITS["clad"]().sample()
    with pytest.raises(ts.InputError, match="frozen"):
        FITS["tobit"]().sample({"x": (0, 1)})
    with pytest.raises(ts.InputError, match="sample()"):
        _ = FITS["tobit"]().draws


def test_unequal_errors_do_not_move_the_line():
    true, scatter, deviate = np.random.default_rng(1).normal(size=(3, 1500))
    below, above = 0.1, 0.3 + 0.25 * (true + 3).clip(0)
    y = ts.Sample(true + 0.3 * scatter - deviate * np.where(deviate < 0, below, above), error=(below, above))
    fits = ts.tobit(y, {"slope": true}), ts.fit_curve(Linear1D(), true, y), ts.errors_in_variables(true, y, chains=2)
    for fit in fits:
        assert_allclose([fit.params["intercept"], fit.params["slope"]], [0, 1], atol=0.05)
    assert_allclose(np.polyfit(true, y.rows.value, 1), [0.9, -0.38], atol=0.05)


def test_true_values_are_the_conditional_means():
    true, first, second = np.random.default_rng(2).normal(size=(3, 400))
    x, y = ts.Sample(true + 0.7 * first, error=0.7), ts.Sample(2 * true + 0.5 * second)
    fit = ts.errors_in_variables(x, y, components=1, chains=2)
    table = fit.true_values()
    a, b, sigma = fit.params.values()
    precision = 1 / true.var() + 0.7**-2 + (b / sigma) ** 2
    expected = (true.mean() / true.var() + x.rows.value / 0.7**2 + b * (y.rows.value - a) / sigma**2) / precision
    assert_allclose(table["x"], expected, atol=0.12)
    assert np.std((table["x"] - true) / table["e_x"]) == pytest.approx(1, abs=0.25)
    assert_allclose(table["y"], y.rows.value, atol=1e-9)


def test_the_bayesian_line_takes_priors():
    fit = ts.errors_in_variables(ts.Sample(X[:80], error=0.05), TRUE[:80], components=1, chains=2)
    error = fit.errors["slope"]
    posterior = fit.sample({"slope": stats.norm(fit.params["slope"] - error, error)})
    assert posterior.params["slope"] == pytest.approx(fit.params["slope"] - error / 2, abs=0.2 * error)
    with pytest.raises(ts.InputError, match="too narrow"):
        fit.sample({"slope": stats.norm(1, 1e-9)})
    with pytest.raises(ts.InputError, match="next to nothing"):
        fit.sample({"sigma": stats.uniform(-2, 1)})
    assert posterior.errors["slope"] == pytest.approx(error / 2**0.5, rel=0.2)


def test_noise_in_flux_holds_with_a_modelled_scale():
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 1.5, 3000)
    flux = 10 ** (x + rng.normal(0, 0.15 * np.exp(0.4 * x))) + rng.normal(size=x.size)
    fit = ts.tobit(ts.Sample.from_snr(flux, error=1.0).log10(), {"x": x}, scale={"x": x}, robust=True)
    assert abs(fit.params["x"] - 1) < 2.5 * fit.errors["x"] < 0.05
    assert abs(fit.scale_params["x"] - 0.4) < 2.5 * fit.scale_errors["x"]


@pytest.mark.parametrize("name", ["gamma", "norm"])
def test_many_rows_are_condensed_without_loss(name):
    law = getattr(stats, name)
    rng = np.random.default_rng(4)
    true, limit = rng.gamma(0.7, size=12_000), rng.uniform(0, 0.2, 12_000)
    fit = ts.fit_distribution(ts.Sample(np.maximum(true, limit), upper_limit=true < limit), name)

    def cost(values):
        frozen = law(values[0], scale=values[1])
        return -frozen.logpdf(true[true >= limit]).sum() - frozen.logcdf(limit[true < limit]).sum()

    best = optimize.minimize(cost, list(fit.params.values()), method="Nelder-Mead", options={"xatol": 1e-7})
    assert_allclose(list(fit.params.values()), best.x, rtol=1e-5)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-3)


@pytest.mark.parametrize("method", [ts.akritas_theil_sen, ts.schmitt])
def test_lines_refuse_errors_in_x_that_matter(method):
    with pytest.raises(ts.InputError, match="exact_covariates=True"):
        method(ts.Sample(X + 0.7 * PUSH, error=0.7), Y)


def test_the_commands_draw_posteriors_and_rank(command, tmp_path):
    line = "regress", "data/disks.csv", "Mdust", "distance", "--log10"
    status, output, _ = command(*line, "--prior", "sigma=uniform,2,0.1", "--seed", 3)
    assert (status, "R-hat" in output, " 2.0" in output) == (0, True, True)
    assert "as alpha=norm" in command(*line, "--prior", "sigma=nrm,1")[2]
    ranking = command("fit", "data/disks.csv", "Mdust", "--family", "expon", "gamma")[1]
    assert ranking.index("gamma") < ranking.index("expon")
