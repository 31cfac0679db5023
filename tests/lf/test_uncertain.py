"""Luminosity functions from uncertain redshifts, fluxes and masses, and under cosmic variance."""

import pickle

import astropy.units as u
import numpy as np
import pytest
from astropy.modeling.models import Schechter1D
from astropy.table import vstack
from numpy.testing import assert_allclose
from scipy import optimize, stats

import truncsurv as ts
from validation import mock_surveys as mocks
from validation import noisy_surveys as noisy
from validation.mock_surveys import bare, pulls, worst_pull

GRID = noisy.Z_GRID


@pytest.fixture(scope="module")
def table():
    return noisy.photometric_table(np.random.default_rng(0), 4000)


@pytest.fixture(scope="module")
def photometric(table):
    return noisy.deep_field(4000).observe(table, z_pdf=(GRID, "pdf"))


def values(fit):
    return np.array([fit.params[name] for name in fit.free])


def shifts(fit, other):
    """In the first one's errors."""
    return np.abs(values(fit) - values(other)) / np.sqrt(np.diag(fit.covariance))


def test_the_fit_to_pdfs_is_the_maximum_of_a_plain_likelihood(table):
    part = table[:600]
    survey = noisy.deep_field(600)
    fit = ts.lf.fit(survey.observe(part, z_pdf=(GRID, "pdf")), "schechter")
    z = np.linspace(0.2, 2, 361)[1::2]
    volume = mocks.COSMOLOGY.differential_comoving_volume(z).value * 0.01 * survey.area.to_value(u.sr)
    modulus = mocks.COSMOLOGY.distmod(z).value
    kernel = np.array([np.interp(z, GRID, pdf) for pdf in part["pdf"]]) * volume
    fluxes = np.arange(23.995, 14, -0.01)[:, None]

    def cost(point):
        model = ts.lf.SchechterMag(np.exp(point[0]), *point[1:])
        found = np.sum(kernel * model(part["flux"].value[:, None] - modulus), axis=1)
        return 0.01 * model(fluxes - modulus).sum(axis=0) @ volume - np.log(found).sum()

    best = optimize.minimize(cost, [np.log(3e-3), -21, -1.3])
    assert_allclose([np.log(fit.params["phi_star"]), *values(fit)[1:]], best.x, atol=0.005)
    ridge = fit.covariance[1] / [fit.params["phi_star"], 1, 1] / fit.errors["m_star"]
    assert cost(best.x + ridge) + cost(best.x - ridge) - 2 * best.fun == pytest.approx(1, rel=0.15)


def test_all_three_methods_follow_the_truth_where_point_estimates_do_not(table, photometric):
    fit = ts.lf.fit(photometric, "schechter")
    assert (worst_pull(fit, noisy.DEEP) < 2.5, fit.goodness_of_fit.pvalue > 0.01) == (True, True)
    assert ts.lf.fit(noisy.deep_field(4000).observe(table), "schechter").params["m_star"] < -21.25
    slices = ts.lf.swml(photometric, np.arange(-23, -16.9, 0.5), [0.2, 0.7, 2])
    assert np.nanmax(np.abs(pulls(slices, noisy.DEEP))) < 3
    magnitudes = np.arange(-22.0, -18.9)
    assert_allclose(ts.lf.schafer(photometric).phi(magnitudes, 0.7).value, noisy.DEEP(magnitudes), rtol=0.2)


@pytest.mark.parametrize("method", [ts.lf.vmax, ts.lf.cminus, ts.lf.page_carrera])
def test_the_other_methods_name_those_three(method, photometric):
    with pytest.raises(ts.InputError, match="lf.fit, lf.swml or lf.schafer"):
        method(photometric, [-22, -21])
    for other in (ts.lf.kelly, ts.lf.v_over_vmax, ts.efron_petrosian_tau, ts.fit_evolution):
        with pytest.raises(ts.InputError, match="lf.fit"):
            other(photometric)


def test_debiased_values_are_calibrated(table, photometric):
    found = ts.lf.fit(photometric, "schechter").debiased()
    truth = table[found["row"]]
    for name in ("z", "luminosity"):
        errors = bare(found[name]) - bare(truth[f"true_{name}"])
        assert abs(errors.mean()) < 3 * errors.std() / errors.size**0.5
        assert np.mean(errors**2) == pytest.approx(np.mean(bare(found[f"e_{name}"]) ** 2), rel=0.15)


def test_pdfs_samples_errors_and_priors_agree():
    survey, rng = noisy.deep_field(1500), np.random.default_rng(1)
    table = survey.simulate(noisy.DEEP, luminosity_range=(-27, -10), z_error=0.12, rng=rng)
    z = np.array(table["z"])[:, None]
    pdf = stats.norm.pdf(z, GRID, 0.12)
    # Under the prior exp(-2 z), a normal likelihood only moves.
    draws = rng.normal(z - 2 * 0.12**2, 0.12, (z.size, 200))
    first, *others = (
        ts.lf.fit(survey.observe(table, **keywords), "schechter")
        for keywords in (
            {"z_error": "z_error"},
            {"z_pdf": (GRID, pdf)},
            {"z_pdf": (GRID, pdf * np.exp(-2 * GRID)), "z_prior": np.exp(-2 * GRID)},
            {"z_samples": draws, "z_prior": lambda z: np.exp(-2 * z)},
            {"z_samples": draws, "z_prior": np.exp(-2 * draws)},
        )
    )
    assert [
        shifts(first, other).max() < limit for other, limit in zip(others, [0.02, 0.02, 0.2, 0.2], strict=True)
    ] == [True] * 4
    with pytest.raises(ts.InputError, match="5.0 effective samples"):
        survey.observe(table, z_samples=draws[:, :5])


def test_exact_redshifts_mix_with_pdfs(table):
    survey = noisy.deep_field(4000)
    pdf = np.array(table["pdf"])
    pdf[1:] = np.nan
    mixed = survey.observe(table, z="true_z", z_pdf=(GRID, pdf))
    exact = ts.lf.fit(survey.observe(table, z="true_z"), "schechter", conditional=False)
    fit = ts.lf.fit(mixed, "schechter")
    assert (mixed.is_uncertain, shifts(exact, fit).max() < 0.1) == (True, True)
    assert_allclose(fit.debiased()["z"][1:], table["true_z"][1:])
    with pytest.raises(ts.InputError, match="'redshift'.*masked or NaN"):
        survey.observe(table, z_pdf=(GRID, pdf))


def test_errors_near_zero_give_the_exact_results():
    survey = mocks.survey(30)
    table = survey.simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=0)
    exact, bins = survey.observe(table), np.arange(-23, -17.9, 0.5)
    for keywords in ({"z_error": 1e-5}, {"flux_error": 1e-4}, {"error": 1e-4}):
        catalog = survey.observe(table, **keywords)
        assert_allclose(values(ts.lf.fit(catalog, "schechter")), values(ts.lf.fit(exact, "schechter")))
        assert_allclose(
            bare(ts.lf.swml(catalog, bins).to_table()["phi"]), bare(ts.lf.swml(exact, bins).to_table()["phi"])
        )
    # And so do errors that are just large enough to be used.
    small = survey.observe(table, error=0.01)
    assert small.is_uncertain
    assert shifts(ts.lf.fit(exact, "schechter"), ts.lf.fit(small, "schechter")).max() < 0.05


def test_a_cut_on_photometric_redshift_is_part_of_the_selection():
    def passes(flux, z):
        return np.diff(stats.norm.cdf([0.6, 1.2], z[..., None], noisy.z_error(z)[..., None]))[..., 0]

    whole = {"z_range": (0.05, 3.0)}
    table = noisy.deep_field(8000, **whole).simulate(
        noisy.DEEP, luminosity_range=(-27, -8), z_error=noisy.z_error, rng=2
    )
    chosen = table[(table["z"] > 0.6) & (table["z"] < 1.2)]
    catalog = noisy.deep_field(8000, **whole, completeness=passes).observe(chosen, z_error=noisy.z_error)
    assert worst_pull(ts.lf.fit(catalog, "schechter"), noisy.DEEP) < 2.5
    with pytest.raises(ts.InputError, match="outside z_range, which is of true redshift"):
        noisy.deep_field(8000, z_range=(0.6, 1.2)).observe(table, z_error=noisy.z_error)


def test_objects_just_outside_the_range_are_not_forced_into_it():
    excess = []
    for seed in range(4):
        table = noisy.deep_field(8000).simulate(noisy.DEEP, luminosity_range=(-27, -10), z_error=0.02, rng=seed)
        inside = np.count_nonzero((table["true_z"] > 0.5) & (table["true_z"] < 1))
        catalog = noisy.deep_field(8000, z_range=(0.5, 1)).observe(table, z_error=0.02)
        assert len(catalog) > 1.2 * inside
        excess.append(catalog.to_table()["weight"].sum() / inside - 1)
    assert abs(np.mean(excess)) < 0.015


def test_a_steep_slope_cut_at_four_sigma_in_fields_of_their_own_noise():
    rng = np.random.default_rng(0)
    varied = noisy.four_sigma(rng, 3000, lambda flux, z, rng: rng.uniform(0.1, 0.35, z.size) * u.mJy)
    empty = noisy.radio_field(0.01, 10).observe({}, flux_error="flux_error")
    catalog = varied + noisy.four_sigma(rng, 6000, 0.75 * u.mJy, 3) + empty
    assert worst_pull(ts.lf.fit(catalog, "schechter"), noisy.STEEP) < 2.5
    assert np.nanmax(np.abs(pulls(ts.lf.swml(catalog, np.arange(21.6, 23.7, 0.2) * u.dex), noisy.STEEP))) < 3
    luminosities = np.array([1e22, 1e23])
    assert_allclose(ts.lf.schafer(varied).phi(luminosities, 0.12).value, noisy.STEEP(luminosities), rtol=0.2)


def test_noise_listed_in_magnitudes_is_still_normal_in_flux():
    survey = mocks.survey(60, faint_limit=17.77 * u.ABmag)
    table = survey.simulate(mocks.SCHECHTER, luminosity_range=(-26, -10), flux_error=19.3 * u.ABmag, rng=0)
    listed, in_flux = (
        ts.lf.fit(survey.observe(table, flux_error=each), "schechter")
        for each in ("flux_error", (19.3 * u.ABmag).to(u.uJy))
    )
    assert (shifts(listed, in_flux).max() < 1e-3, worst_pull(listed, mocks.SCHECHTER) < 2.5) == (True, True)


def test_a_fit_that_hangs_on_the_floor_is_refused():
    catalog = noisy.four_sigma(np.random.default_rng(0), 6000, 0.4 * u.mJy)
    with pytest.raises(ts.IdentifiabilityError, match="luminosity_range"):
        ts.lf.fit(catalog, "schechter", conditional=False)


@pytest.mark.parametrize("error", [noisy.any_errors, noisy.growing_errors])
def test_errors_that_differ_between_objects_leave_no_bias(error):
    fit = ts.lf.fit(noisy.scattered_luminosities(np.random.default_rng(0), 20_000, error), "schechter")
    assert abs(fit.params["alpha"] + 1.1) < 2.5 * fit.errors["alpha"] < 0.06
    assert abs(fit.params["m_star"] + 21.2) < 2.5 * fit.errors["m_star"] < 0.1


def test_scatter_in_a_mass_that_the_limit_never_saw():
    catalog = noisy.scattered_masses(np.random.default_rng(0), 6000)
    fit = ts.lf.fit(catalog, "schechter")
    assert (worst_pull(fit, mocks.MASSES) < 2.5, fit.errors["alpha"] < 0.05) == (True, True)
    assert np.nanmax(np.abs(pulls(ts.lf.swml(catalog, np.arange(9, 11.6, 0.25) * u.dex), mocks.MASSES))) < 3
    masses = np.array([1e10, 1e11, 2e11])
    assert_allclose(ts.lf.schafer(catalog).phi(masses * u.Msun).value, mocks.MASSES(masses), rtol=0.25)
    errors = fit.debiased()["quantity"].value - catalog.data["true_quantity"].value
    heaviest = np.log10(catalog.quantity.value) > 11.2
    assert abs(errors[heaviest].mean()) < 0.04


def test_cosmic_variance_adds_in_quadrature_for_one_field():
    table = mocks.survey(50).simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=0)
    plain, varying = (mocks.survey(50, cosmic_variance=each).observe(table) for each in (0, 0.2))
    first, second = (ts.lf.fit(each, "schechter", conditional=False) for each in (plain, varying))
    assert shifts(first, second).max() < 0.01
    assert second.errors["alpha"] == pytest.approx(first.errors["alpha"], rel=0.01)
    assert second.errors["phi_star"] == pytest.approx(
        np.hypot(first.errors["phi_star"], 0.2 * first.params["phi_star"]), rel=0.01
    )
    for method in (ts.lf.vmax, ts.lf.cminus, ts.lf.swml):
        first, second = (method(each, [-22, -21, -20]) for each in (plain, varying))
        phi = bare(first.to_table()["phi"])
        assert_allclose(second.covariance, first.covariance + 0.04 * np.outer(phi, phi))
    lower, upper = ts.lf.schafer(varying).interval(-21, 0.08)
    assert np.log(upper / lower).value / 2 == pytest.approx(0.2, abs=0.02)
    with pytest.raises(ts.InputError, match="0.2 for 20%"):
        mocks.survey(cosmic_variance=20)


def test_cosmic_variance_weights_the_fields():
    def field(area, density, scatter, seed):
        model = ts.lf.SchechterMag(density, -21.2, -1.1)
        return mocks.catalog(mocks.survey(area, cosmic_variance=scatter), model, seed)

    fit = ts.lf.fit(field(100, 7.5e-3, 0.5, 0) + field(20, 5e-3, 0.02, 1), mocks.SCHECHTER, conditional=False)
    assert fit.params["phi_star"] == pytest.approx(5e-3, rel=0.12)


@pytest.mark.parametrize("model", [ts.lf.SchechterMag(3e-3, -20.5, -1.3), Schechter1D(3e-3, -20.5, -1.3)])
def test_an_evolving_model_is_recovered(model):
    def truth(magnitude, z):
        return 10 ** (-0.3 * z) * ts.lf.SchechterMag(3e-3, -20.5, -1.3)(magnitude + z - 0.2 * z**2)

    evolving = ts.lf.evolving(model, m_star=2, phi_star=1)
    fit = ts.lf.fit(mocks.catalog(noisy.deep_field(5000), truth), evolving)
    evolving.phi_star_z1, evolving.m_star_z1, evolving.m_star_z2 = -0.3, -1, 0.2
    assert evolving(-21.0, 1.5) == pytest.approx(truth(-21.0, 1.5))
    assert worst_pull(fit, evolving) < 2.5


def test_a_scale_evolves_as_a_power_of_one_plus_z():
    evolving = ts.lf.evolving(ts.lf.Schechter(), variable="log(1+z)", l_star=1)
    evolving.l_star_z1 = 3
    assert evolving(2e44, 1.5) == pytest.approx(ts.lf.Schechter(k_luminosity=3)(2e44, 1.5))
    with pytest.raises(ts.InputError, match="l_star"):
        ts.lf.evolving(ts.lf.Schechter(), lstar=1)


@pytest.mark.parametrize("conditional", [False, True])
def test_the_posterior_has_bands_on_phi_and_on_densities(conditional):
    fit = ts.lf.fit(
        mocks.catalog(mocks.survey(3, z_range=(0.05, 0.15), luminosity_range=(-24, -18))),
        "schechter",
        conditional=conditional,
    )
    posterior = fit.sample({"alpha": stats.norm(-1.1, 0.01)})
    assert posterior.errors["alpha"] == pytest.approx(0.01, rel=0.15)
    assert np.ptp(u.Quantity(posterior.interval(-18))) < 0.7 * np.ptp(u.Quantity(fit.interval(-18)))
    lower, upper = posterior.number_density((-24, -19)).interval(0.95)
    assert lower.value < 0.01 * mocks.SCHECHTER(np.arange(-23.995, -19, 0.01)).sum() < upper.value
    assert posterior.interval("alpha", 0.9) == posterior.parameter_interval("alpha", 0.9)


@pytest.mark.parametrize("suffix", ["fits", "parquet"])
def test_the_command_reads_a_vector_column(suffix, table, photometric, command, tmp_path):
    table[["flux", "pdf"]].write(tmp_path / f"t.{suffix}")
    (tmp_path / "s.toml").write_text(
        f'area = "{noisy.deep_field(4000).area}"\nz_range = [0.2, 2.0]\nfaint_limit = "24 mag"\nk_correction = 0\n'
        "cosmology = { H0 = 70, Om0 = 0.3 }\ncosmic_variance = 0.1"
    )
    line = "lf", tmp_path / f"t.{suffix}", "--survey", tmp_path / "s.toml", "--z-pdf", "pdf", "--z-grid", 0, 3
    assert command(*line, "--method", "fit", "--output", tmp_path / "fit.ecsv")[0] == 0
    assert_allclose(ts.read(tmp_path / "fit.ecsv")["estimate"], values(ts.lf.fit(photometric, "schechter")), rtol=1e-3)
    assert "lf.swml" in command(*line)[2]


@pytest.mark.parametrize(("size", "error"), [(40_000, noisy.distance_errors), (1000, noisy.growing_errors)])
def test_errors_that_grow_with_distance_or_faintness_leave_no_bias(size, error):
    catalog = noisy.scattered_luminosities(np.random.default_rng(0), size, error)
    assert worst_pull(ts.lf.fit(catalog, "schechter"), mocks.SCHECHTER) < 3


def test_flux_noise_under_an_area_curve_equals_that_in_separate_fields():
    rng = np.random.default_rng(0)
    limits = np.array([1.0, 2.0, 4.0])
    fields = [noisy.radio_field(10_000, limit) for limit in limits]
    tables = [
        field.simulate(noisy.STEEP, luminosity_range=(1e18, 1e26), flux_error=limit / 4 * u.mJy, rng=rng)
        for field, limit in zip(fields, limits, strict=True)
    ]
    apart = sum(field.observe(each, flux_error="flux_error") for field, each in zip(fields, tables, strict=True))
    area = ts.area_curve(limits * u.mJy, 100 * u.deg**2)
    survey = ts.Survey(area=area, z_range=(0.02, 0.3), cosmology=mocks.COSMOLOGY, spectral_index=-0.7)
    together = survey.observe(vstack(tables), flux_error="flux_error")
    bins = np.geomspace(1e22, 3e23, 4)
    assert_allclose(*(bare(ts.lf.swml(each, bins).to_table()["phi"]) for each in (together, apart)), rtol=0.02)


def test_a_grid_that_stops_inside_the_range_is_refused(table):
    with pytest.raises(ts.InputError, match=r"stops at z = 1\.5"):
        noisy.deep_field(4000).observe(table, z_pdf=(GRID[:151], table["pdf"][:, :151]))


def test_rows_of_a_vector_column_may_be_blank_or_short(table):
    part, survey = table[:300], noisy.deep_field(300)
    draws = np.array(part["z"])[:, None] + np.linspace(-0.1, 0.1, 30)
    draws[0], draws[1, 20:] = np.nan, np.nan
    cells = np.array([None, draws[1, :20], *draws[2:]], dtype=object)
    ragged, padded = (survey.observe(part, z="z", z_samples=each) for each in (cells, draws))
    assert_allclose(ragged.z, padded.z)


def test_an_evolving_model_keeps_its_units_and_can_be_pickled():
    base = ts.lf.Schechter(l_star=1e23 * u.W / u.Hz)
    model = pickle.loads(pickle.dumps(ts.lf.evolving(base, alpha=1)))
    assert_allclose(model(2e23, 0.0), base(2e23 * u.W / u.Hz))


@pytest.mark.filterwarnings("ignore::truncsurv.TruncsurvWarning")
@pytest.mark.parametrize("seed", [7, 9, 10])
def test_thirty_weighted_masses_have_no_negative_variance(seed):
    catalog = noisy.scattered_masses(np.random.default_rng([2951813551, 30, 1, seed]), 30)
    variance = np.diag(ts.lf.swml(catalog, np.arange(9.75, 11.3, 0.25) * u.dex).covariance)
    assert np.nanmin(variance) >= 0
    assert np.nanmax(variance) > 0
