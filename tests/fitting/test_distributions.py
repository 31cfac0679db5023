"""Fitted families, against SciPy's own fit and against likelihoods written out plainly."""

import astropy.units as u
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import truncsurv as ts

LAWS = {
    "norm": stats.norm(3, 2),
    "lognorm": stats.lognorm(0.7, scale=2),
    "gamma": stats.gamma(2.5, scale=3),
    "weibull_min": stats.weibull_min(1.5, scale=2),
    "logistic": stats.logistic(1, 0.5),
}


def tight(function, start, args=(), disp=0):
    return optimize.fmin(function, start, args, xtol=1e-9, ftol=1e-11, maxfun=5000, disp=False)


def bare(fit):
    return np.array([getattr(value, "value", value) for value in fit.params.values()])


@pytest.mark.parametrize("name", LAWS)
def test_censored_fits_are_scipys_at_any_scale(name):
    rng = np.random.default_rng(0)
    true, limit = LAWS[name].rvs(300, rng), LAWS[name].ppf(rng.uniform(0.05, 0.5, 300))
    values, is_limit = np.maximum(true, limit), true < limit
    held = {"floc": 0} if LAWS[name].dist.a == 0 else {}
    expected = LAWS[name].dist.fit(stats.CensoredData.left_censored(values, is_limit), optimizer=tight, **held)
    expected = np.delete(expected, -2) if held else np.array(expected)
    for scale in (1, 1e-30, 1e44):
        fit = ts.fit_distribution(ts.Sample(values * scale, upper_limit=is_limit), name)
        assert_allclose(bare(fit) / [scale if each in ("loc", "scale") else 1 for each in fit.params], expected, 1e-4)


@pytest.mark.parametrize("scale", [1e-30, 1e44])
def test_a_truncated_fit_maximises_the_plain_likelihood(scale):
    rng = np.random.default_rng(1)
    true, low = LAWS["lognorm"].rvs(500, rng), rng.uniform(0.5, 2, 500)
    true, low = true[true > low], low[true > low]

    def cost(point):
        law = stats.lognorm(point[0], scale=point[1])
        return -np.sum(law.logpdf(true) - law.logsf(low))

    fit = ts.fit_distribution(ts.Sample(true * scale * u.W, truncation=(low * scale, None)), "lognorm")
    assert_allclose(bare(fit) / [1, scale], tight(cost, [0.7, 2]), rtol=1e-4)
    assert fit.params["scale"].unit == u.W
    assert_allclose(fit.cdf(fit.quantile([0.01, 0.5, 0.9])), [0.01, 0.5, 0.9])


def test_a_power_law_has_its_closed_form():
    values = 2e40 * (1 + np.random.default_rng(2).pareto(1.3, 500))
    fit = ts.fit_distribution(np.append(values, 1e40), "power-law", within=(2e40, None))
    slope = values.size / np.log(values / 2e40).sum()
    assert_allclose([fit.params["alpha"], fit.errors["alpha"]], [-1 - slope, slope / values.size**0.5], rtol=1e-3)


SHAPES = {
    "power-law": (lambda x, alpha: x**alpha, [-1.0]),
    "schechter": (lambda x, alpha, knee: x**alpha * np.exp(-x / knee), [-1.3, 10]),
    "broken-power-law": (lambda x, alpha, beta, knee: (x / knee) ** np.where(x < knee, alpha, beta), [-0.5, -2.5, 5]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_bounded_shapes_with_limits(name):
    shape, truth = SHAPES[name]
    rng, grid = np.random.default_rng(3), np.geomspace(0.5, 80, 20_001)

    def cdf(x, *values):
        area = integrate.cumulative_trapezoid(shape(grid, *values), grid, initial=0)
        return np.interp(x, grid, area / area[-1]), area[-1]

    true, limit = np.interp(rng.random(1500), cdf(grid, *truth)[0], grid), rng.uniform(0.6, 1.5, 1500)
    values, is_limit = np.maximum(true, limit), true < limit
    fit = ts.fit_distribution(ts.Sample(values, upper_limit=is_limit), name, within=(0.5, 80))
    below, whole = cdf(values, *bare(fit))
    assert fit.log_likelihood == pytest.approx(
        np.log(np.where(is_limit, below, shape(values, *bare(fit)) / whole)).sum()
    )
    assert (np.abs(bare(fit) - truth) < 3 * np.array(list(fit.errors.values()))).all()
    assert len(fit.plot().lines) > 1


def test_the_error_of_a_break_is_its_scatter():
    rng, fits = np.random.default_rng(7), []
    for _ in range(40):  # flat from 0 to 1, and x^-3 beyond, which holds a third
        values = np.where(rng.random(400) < 2 / 3, rng.random(400), 1 + rng.pareto(2, 400))
        fits.append(ts.fit_distribution(values, "broken-power-law", within=(1e-3, None)))
    breaks, errors = np.array([(fit.params["x_break"], fit.errors["x_break"]) for fit in fits]).T
    assert np.median(errors) == pytest.approx(breaks.std(), rel=0.35)


def test_errors_are_taken_out_of_the_width():
    values = np.random.default_rng(4).normal(0, np.hypot(1, 0.6), 400)
    fit = ts.fit_distribution(ts.Sample(values, error=0.6), "norm")
    assert fit.params["scale"] == pytest.approx((values.var() - 0.36) ** 0.5, rel=1e-4)


def test_counts_are_repeated_rows_and_weights_have_no_scale():
    values, counts = np.array([1.0, 2, 4, 7, 11]), np.array([3, 1, 2, 5, 1])
    samples = ts.Sample(values, counts=counts), np.repeat(values, counts), ts.Sample(values, weights=counts * 100)
    counted, repeated, weighted = (ts.fit_distribution(each, "gamma") for each in samples)
    assert_allclose([bare(counted), bare(weighted)], [bare(repeated)] * 2, rtol=1e-4)
    assert_allclose(counted.covariance, repeated.covariance, rtol=1e-2)
    assert weighted.errors["a"] > repeated.errors["a"]


def test_the_wrong_family_is_rejected_and_ranked_last():
    true = np.random.default_rng(5).lognormal(0, 1, 3000)
    table = ts.rank_distributions(ts.Sample(true.clip(0.4), upper_limit=true < 0.4), ["weibull_min", "lognorm"])
    assert table["family"].tolist() == ["lognorm", "weibull_min"]
    assert table["pvalue"][1] < 1e-3 < table["pvalue"][0]


def test_the_posterior_is_the_conjugate_one():
    values = np.random.default_rng(6).normal(2, 1, 9)
    posterior = ts.fit_distribution(values, "norm", fixed={"scale": 1}).sample({"loc": stats.norm(0, 0.25)})
    assert posterior.params["loc"] == pytest.approx(values.sum() / 25, abs=0.02)
    assert posterior.errors["loc"] == pytest.approx(0.2, rel=0.08)
    assert posterior.draws["loc"].ndim == 2


@pytest.mark.parametrize(
    ("values", "family", "keywords", "message"),
    [
        ([1.0, 2, 3], "power-law", {}, "needs a range"),
        ([1.0, -2, 3], "gamma", {}, "row 1"),
        ([1.0, 2, 3], "lognormal", {}, "lognorm"),
        ([1.0, 2, 3], "gamma", {"fixed": {"alpha": 1}}, "choices are 'a'"),
        (ts.Sample([1.0, 2, 3, 4], upper_limit=[0, 0, 1, 0]), "power-law", {"within": (1.5, 9)}, "reach out"),
    ],
)
def test_refusals(values, family, keywords, message):
    with pytest.raises(ts.InputError, match=message):
        ts.fit_distribution(values, family, **keywords)
