import pickle
from dataclasses import replace
from functools import partial

import astropy.units as u
import numpy as np
import pytest
from astropy.modeling.models import Schechter1D, custom_model
from numpy.testing import assert_allclose
from scipy import integrate, optimize

import truncsurv as ts
from truncsurv._kernels.hats import difference_penalty
from truncsurv._kernels.smoothing import roots_of, strengthening
from truncsurv._kernels.truncated_mixture import Mixture, integral_between, intensity
from validation import mock_surveys as mocks
from validation.mock_surveys import COSMOLOGY, bare

TRUTH = {"phi_star": 5e-3, "m_star": -21.2, "alpha": -1.1}


@pytest.fixture(scope="module")
def galaxies():
    return mocks.catalog(mocks.survey(luminosity_range=(-26, -15)))


@pytest.fixture(scope="module")
def quasars():
    return mocks.catalog(mocks.quasar_survey(), mocks.EVOLVING)


def worst_pull(fit, truth=TRUTH):
    return max(abs(fit.params[name] - value) / fit.errors[name] for name, value in truth.items())


@pytest.mark.parametrize("conditional", [False, True])
def test_the_fit_is_the_maximum_of_a_plain_likelihood(galaxies, conditional):
    magnitude, limit = galaxies.luminosity.values.value, galaxies.luminosity.truncation[1].value
    edges, z = np.linspace(-26, -15, 11_001), np.linspace(0.005, 0.15, 2001)
    volume = np.diff(COSMOLOGY.comoving_volume(z).value) * (100 * u.deg**2).to_value(u.sr) / (4 * np.pi)
    faintest = 17.77 - COSMOLOGY.distmod((z[1:] + z[:-1]) / 2).value

    def cost(p):
        model = Schechter1D(np.exp(p[0]), p[1], p[2])
        brighter = integrate.cumulative_trapezoid(model(edges), edges, initial=0)
        seen = (
            np.log(np.interp(limit, edges, brighter)).sum()
            if conditional
            else volume @ np.interp(faintest, edges, brighter)
        )
        return seen - np.log(model(magnitude)).sum()

    start = Schechter1D(1.0, -19.5, -0.5)
    fit, best = (
        ts.lf.fit(galaxies, start, conditional=conditional),
        optimize.minimize(cost, [-5.3, -21.2, -1.1], method="Nelder-Mead"),
    )
    assert_allclose([fit.params["m_star"], fit.params["alpha"]], best.x[1:], atol=1e-3)
    assert_allclose(fit.log_likelihood, -best.fun, atol=0.5)
    assert (worst_pull(fit) < 3, fit.goodness_of_fit.pvalue > 0.01, start.m_star.value) == (True, True, -19.5)


def test_the_conditional_form_ignores_a_wall():
    catalog = mocks.catalog(mocks.survey(300, luminosity_range=(-26, -15)), mocks.walled)
    plain, conditional = (ts.lf.fit(catalog, "schechter", conditional=each) for each in (False, True))
    assert worst_pull(conditional, TRUTH | {"phi_star": 5e-3 * 1.055}) < 3 < worst_pull(plain)
    assert plain.goodness_of_fit.pvalue < 1e-6 < conditional.goodness_of_fit.pvalue


@pytest.mark.parametrize("spread", [0, 0.1])
def test_eddington_bias_is_corrected(spread):
    table = mocks.survey(200, faint_limit=19.5 * u.mag).simulate(mocks.SCHECHTER, luminosity_range=(-26, -12), rng=1)
    table["error"] = np.clip(0.3 + spread * (table["flux"].value - 17), 0.1, 0.4) * u.mag
    table["flux"] += np.random.default_rng(1).normal(size=len(table)) * table["error"]
    catalog = mocks.survey(200, luminosity_range=(-27, -15)).observe(table)
    assert worst_pull(ts.lf.fit(catalog, "schechter", error="error")) < 3 < worst_pull(ts.lf.fit(catalog, "schechter"))


def test_fixed_and_bounded_parameters_are_honoured(galaxies):
    fixed = ts.lf.fit(galaxies, Schechter1D(1e-3, -21, -1.0, fixed={"alpha": True}))
    bounded = ts.lf.fit(galaxies, Schechter1D(1e-3, -21, -0.8, bounds={"alpha": (-1.0, 0)}))
    assert (fixed.params["alpha"], fixed.errors["alpha"], fixed.free) == (-1, 0, ("phi_star", "m_star"))
    assert (dict(bounded.params), np.isnan(bounded.errors["alpha"])) == (
        pytest.approx(dict(fixed.params), rel=1e-4),
        True,
    )
    assert fixed.aic == pytest.approx(4 - 2 * fixed.log_likelihood)
    assert fixed.bic > ts.lf.fit(galaxies, "schechter").bic


def test_luminosities_and_magnitudes_give_one_fit():
    table = mocks.survey(30, faint_limit=17.77 * u.ABmag).simulate(mocks.SCHECHTER, luminosity_range=(-26, -10), rng=2)
    in_mag, in_watts = (
        ts.lf.fit(mocks.survey(30, faint_limit=limit).observe(table), "schechter")
        for limit in (17.77 * u.ABmag, (17.77 * u.ABmag).to(u.Jy))
    )
    knee = ((in_mag.params["m_star"] << u.ABmag).to(u.Jy) * 4 * np.pi * (10 * u.pc) ** 2).to_value(u.W / u.Hz)
    assert_allclose(
        list(in_watts.params.values())[:3], [in_mag.params["phi_star"], knee, in_mag.params["alpha"]], rtol=1e-4
    )
    assert_allclose(in_watts.phi(knee).value, 2.5 * in_mag.phi(in_mag.params["m_star"]).value, rtol=1e-4)


def test_evolution_and_other_shapes(quasars):
    fit = ts.lf.fit(quasars, ts.lf.DoublePowerLawMag(m_star=-23.5, k_luminosity=2, k_density=0))
    assert worst_pull(fit, dict(zip(mocks.EVOLVING.param_names, mocks.EVOLVING.parameters, strict=True))) < 3
    double = ts.lf.DoubleSchechterMag(5e-3, -21, -0.4, 1e-3, -1.5)
    fit = ts.lf.fit(
        mocks.catalog(mocks.survey(500, luminosity_range=(-26, -15)), double), "double-schechter", conditional=True
    )
    assert worst_pull(fit, dict(zip(double.param_names[:5], double.parameters, strict=False))) < 3


def test_parameters_that_the_data_cannot_tell_apart_are_named(galaxies):
    model = custom_model(lambda m, first=1e-2, second=0.5: first * second * mocks.SCHECHTER(m))()
    with pytest.raises(ts.IdentifiabilityError, match="first and second"):
        ts.lf.fit(galaxies, model)
    with pytest.raises(ts.InputError, match="Use SchechterMag"):
        ts.lf.fit(galaxies, ts.lf.Schechter())


def test_integrated_densities(galaxies):
    from scipy.special import gamma

    fit = ts.lf.fit(galaxies, "schechter")
    phi, knee, alpha = list(fit.params.values())[:3]
    assert fit.free == ("phi_star", "m_star", "alpha")
    assert_allclose(fit.number_density((-22, -18)).value.value, integrate.quad(fit.model, -22, -18)[0], rtol=1e-5)
    light = fit.luminosity_density((-30, 10), solar_magnitude=4.65)
    assert_allclose(
        light.value.to_value(u.solLum / u.Mpc**3), phi * gamma(alpha + 2) * 10 ** (0.4 * (4.65 - knee)), rtol=1e-5
    )
    assert 0.005 < light.error / light.value < 0.05


def test_emcee_takes_the_log_probability():
    import emcee

    fit = pickle.loads(
        pickle.dumps(ts.lf.fit(mocks.catalog(mocks.survey(30, luminosity_range=(-26, -15))), "schechter"))
    )
    best = [fit.params[name] for name in fit.free]
    sampler = emcee.EnsembleSampler(12, 3, fit.log_probability)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(np.random.default_rng(0).multivariate_normal(best, fit.covariance, 12), 200)
    assert_allclose(sampler.get_chain(flat=True).std(axis=0), np.sqrt(np.diag(fit.covariance)), rtol=0.25)
    assert (fit.log_probability(best), fit.log_probability([-1, -21, -1])) == (
        pytest.approx(fit.log_likelihood),
        -np.inf,
    )


@pytest.mark.parametrize(
    "method", [ts.lf.schafer, partial(ts.lf.kelly, components=3, chains=2)], ids=["schafer", "kelly"]
)
def test_smooth_estimates_halve_the_error_of_bins(quasars, method):
    result, binned = method(quasars), ts.lf.page_carrera(quasars, mocks.QUASAR_BINS, mocks.QUASAR_SLICES)
    table = binned.to_table()
    table = table[table["count"] >= 5]
    truth = mocks.bin_means(mocks.EVOLVING, table)
    assert np.std(np.log10(mocks.bin_means(result.phi, table, 12, 4) / truth)) < 0.5 * np.std(
        np.log10(bare(table["phi"]) / truth)
    )
    lower, upper = result.interval([[-26.5], [-27]] * u.mag, [1.0, 1.5, 2.0], 0.997)
    assert lower.shape == (2, 3)
    assert ((lower.value < (true := mocks.EVOLVING([[-26.5], [-27]], [1.0, 1.5, 2.0]))) & (true < upper.value)).all()
    curves = result.curve_table([-27, -26, -22.5, -22], [2.0, 2.5])
    assert curves["extrapolated"].tolist() == [False, True, True]
    assert [line.get_linestyle() for line in result.plot(binned.plot()).lines[-2:]] == ["-", ":"]


def test_the_mean_through_a_slice_resolves_sheets_of_galaxies():
    result = ts.lf.schafer(mocks.catalog(mocks.survey(), mocks.clustered(np.random.default_rng(0))))
    edges = np.linspace(0.005, 0.15, 1001)
    volumes = np.diff(COSMOLOGY.comoving_volume(edges).value)
    mean = result.phi(-21.0, (edges[1:] + edges[:-1]) / 2).value @ volumes / volumes.sum()
    assert_allclose(result.curve_table([-21.5, -20.5])["phi"].value, mean, rtol=1e-3)


def test_schafer_s_errors_survive_penalties_at_their_ceiling():
    survey, bins = mocks.survey(8), [10.25, 10.75, 11.25]
    catalog = survey.observe(mocks.mass_table(survey, lightest=9, rng=1), quantity="quantity")
    smooth, binned = ts.lf.schafer(catalog).curve_table(bins), ts.lf.cminus(catalog, bins).to_table()
    of_smooth, of_binned = (np.log(bare(table["phi_upper"] / table["phi_lower"])) for table in (smooth, binned))
    assert (of_smooth < 2 * of_binned).all()


@pytest.mark.parametrize("strength", [1.0, 1e8])
def test_the_freedom_that_a_penalty_governs_is_the_sum_over_its_modes(strength):
    penalty, floor, of_data = strength * difference_penalty(24, 2), 1e-6, 0.5
    modes = np.linalg.eigvalsh(penalty)[2:]
    exact = np.sum(modes * of_data / ((modes + floor) * (modes + floor + of_data)))
    prior = penalty + floor * np.eye(24)
    _, freedom = strengthening(roots_of(penalty[None]), prior, of_data * np.eye(24), np.ones(24))
    assert_allclose(freedom, exact, rtol=0.01)


def test_kelly_carries_the_faint_end_of_galaxies_through_the_depths_that_hide_it(galaxies):
    table = ts.lf.kelly(galaxies, chains=2).curve_table([-19, -18, -17, -16], level=0.95)
    truth = mocks.SCHECHTER(table["luminosity"].value)
    assert ((table["phi_lower"].value < truth) & (truth < table["phi_upper"].value)).all()
    assert np.abs(np.log10(table["phi"].value / truth)).max() < 0.4


def test_kelly_counts_the_unseen_and_checks_its_fit():
    def bump(magnitude, z):
        per_log_z = np.exp(-0.5 * ((magnitude + 20) ** 2 + (np.log(z / 0.07) / 0.4) ** 2)) / (2 * np.pi * 0.4)
        return (
            5000 * per_log_z / (z * COSMOLOGY.differential_comoving_volume(z).value * (100 * u.deg**2).to_value(u.sr))
        )

    result = ts.lf.kelly(mocks.catalog(mocks.survey(z_range=(0.005, 0.4)), bump), components=1)
    lower, upper = result.total_number.interval(0.997)
    assert len(result.catalog) < 3000 < lower < 5000 < upper < 7500
    assert result.posterior_predictive.pvalue > 0.01
    with pytest.raises(ts.IdentifiabilityError, match="followed structure"):
        ts.lf.kelly(mocks.catalog(mocks.survey(), mocks.walled), components=1)


def test_the_mixture_s_gradient_and_integral():
    rng = np.random.default_rng(0)
    mixture, point = (
        Mixture(*rng.normal(size=(2, 50)), rng.random(50), rng.poisson(2, 50) * 1.0, 1.0, 3, 1.0),
        rng.normal(size=18) / 3,
    )
    assert_allclose(mixture(point)[1], optimize.approx_fprime(point, lambda each: mixture(each)[0]), atol=1e-4)
    x, y = (each.ravel() for each in np.meshgrid(np.arange(-15, 15, 0.05), np.arange(-0.9975, 1, 0.005)))
    assert_allclose(
        integral_between(mixture.normalised(point), -1, 1),
        intensity(mixture.normalised(point), x, y).sum() * 0.05 * 0.005,
        rtol=1e-4,
    )


@pytest.mark.parametrize("method", [ts.lf.schafer, partial(ts.lf.kelly, chains=2)], ids=["schafer", "kelly"])
def test_the_sdss_quasars_in_schafer_s_region(real_data, method):
    folder = real_data / "sdss"
    region = {
        "z_range": (0.1, 5.3),
        "luminosity_range": (-30.7, -23.075),
        "completeness": ts.read(folder / "selection_function.ecsv"),
    }
    catalog = replace(ts.Survey.read(folder / "survey.toml"), **region).observe(
        ts.read(folder / "quasars.ecsv"), z="z", flux="imag", min_completeness=1 / 3
    )
    published = ts.read(folder / "published_lf.ecsv")
    published = published[published["filled"] & (published["count"] >= 50)]
    phi = method(catalog).phi(published["iMAG"], (published["z_low"] + published["z_high"]) / 2)
    assert len(catalog) == 15_057
    assert np.median(np.abs(np.log10(phi.value) - published["log_phi"])) < 0.06


def test_logarithms_and_wrong_flux_units_do_not_pass_for_luminosities():
    survey, table = ts.Survey.read("data/radio.toml"), ts.read("data/radio.ecsv")
    catalog = survey.observe(table)
    fit = ts.lf.fit(catalog, "schechter")
    assert fit.to_table()["unit"].tolist() == ["1 / Mpc3", "W / Hz", ""]
    for call in (lambda: fit.phi(24.5), lambda: ts.lf.fit(catalog, ts.lf.Schechter(l_star=24.5))):
        with pytest.raises(ts.InputError, match="logarithm"):
            call()
    with pytest.raises(ts.InputError, match="times the survey's limit"):
        survey.observe({"z": table["z"], "flux": 1000 * table["flux"].value})


def test_fields_that_share_redshifts_do_not_spoil_the_goodness_of_fit():
    table = mocks.survey(100, faint_limit=18.5 * u.mag).simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=1)
    table["depth"] = np.random.default_rng(1).uniform(17.5, 18.5, len(table)) * u.mag
    catalog = mocks.survey(100, faint_limit="depth", luminosity_range=(-25, -15)).observe(table)
    assert ts.lf.fit(catalog, mocks.SCHECHTER).goodness_of_fit.pvalue > 0.01


def test_a_jackknife_of_a_fit_does_not_depend_on_its_start_and_follows_its_errors():
    @custom_model
    def schechter(magnitude, n=1e-3, knee=-21.0):
        return n * mocks.SCHECHTER(magnitude - knee - 21) / 5e-3

    table = mocks.survey(10).simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=0)
    table["e"] = 0.05
    catalog, regions = mocks.survey(10).observe(table), np.arange(len(table)) % 5
    low, high = (
        ts.lf.jackknife(ts.lf.fit, catalog, schechter(n=start), regions=regions, error="e").errors["n"]
        for start in (5e-6, 1e-3)
    )
    assert_allclose(low, high, rtol=0.1)


def test_models_with_units_and_ranges_beyond_the_objects():
    catalog = mocks.catalog(mocks.survey(10))
    fit = ts.lf.fit(catalog, Schechter1D(1e-3 / u.Mpc**3, -21 * u.ABmag, -1))
    assert_allclose(fit.params["alpha"], ts.lf.fit(catalog, "schechter").params["alpha"], rtol=1e-3)
    assert mocks.SCHECHTER(-20 * u.mag) == mocks.SCHECHTER(-20)
    assert np.isnan(fit.curve_table([-21, -20], [0.01, 0.5, 0.6])["phi"].value).tolist() == [False, True]
    with pytest.raises(ts.InputError, match="below every object"):
        fit.number_density((-5, None))
