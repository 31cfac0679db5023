"""Limits that belong to the object, and functions of a quantity."""

import pickle

import astropy.units as u
import numpy as np
import pytest
from astropy.cosmology import z_at_value
from astropy.table import Table
from numpy.testing import assert_allclose

import truncsurv as ts
from validation import mock_surveys as mocks
from validation.mock_surveys import COSMOLOGY, bare, pulls, worst_pull

BINS = np.arange(-23, -15.9, 1.0)
MASS_BINS = np.arange(8.25, 11.6, 0.25)


@pytest.fixture(scope="module")
def masses():
    return ts.Survey.read("data/masses.toml").observe(ts.read("data/masses.ecsv"), quantity="logM")


@pytest.fixture(scope="module")
def alfalfa(real_data):
    table = ts.read(real_data / "alfalfa/a100.ecsv")
    log_width = np.log10(table["W50"].value)
    table["limit"] = 10 ** np.maximum(0.5 * log_width - 1.207, log_width - 2.457) * u.Jy * u.km / u.s
    return table


def test_one_command_gives_the_alfalfa_mass_function(alfalfa, command, tmp_path):
    ts.write(alfalfa, tmp_path / "hi.ecsv")
    (tmp_path / "hi.toml").write_text(
        'area = "6900 deg2"\ndistance_range = ["1 Mpc", "214.3 Mpc"]\nfaint_limit = "limit"'
    )
    line = "lf", tmp_path / "hi.ecsv", "--survey", tmp_path / "hi.toml"
    line += "--distance", "Dist", "--flux", "HIflux", "--quantity", "logMH", "--overwrite"
    line += "-o", tmp_path / "out.ecsv", "--plot", tmp_path / "out.png"
    status, out, _ = command(*line, "--bins", 7.505, 10.505, 0.5)
    table = Table.read(tmp_path / "out.ecsv")
    assert (status, "23873 objects" in out, table["phi"].unit) == (0, True, (u.dex * u.Mpc**3) ** -1)
    assert_allclose(np.log10(table["phi"]), [-1.375, -1.533, -1.695, -1.855, -2.220, -2.885], atol=0.005)
    assert command(*line, "--method", "fit", "--within", 7, "none")[0] == 0
    phi_star, knee, alpha = Table.read(tmp_path / "out.ecsv")["estimate"]
    assert_allclose([1e3 * phi_star, np.log10(knee), alpha], [4.65, 9.93, -1.27], atol=0.01)


def test_the_default_fit_to_alfalfa_is_the_published_one(alfalfa):
    survey = ts.Survey(area=6900 * u.deg**2, distance_range=(1, 214.3) * u.Mpc, faint_limit="limit")
    galaxies = survey.observe(alfalfa, distance="Dist", flux="HIflux", quantity="logMH")
    fit = ts.lf.fit(galaxies, "schechter")
    assert abs(fit.params["alpha"] + 1.25) < 0.05
    assert abs(np.log10(fit.params["l_star"]) - 9.94) < 0.04
    assert_allclose(ts.lf.fit(galaxies, "schechter", conditional=False).params["alpha"], -1.35, atol=0.01)


def test_a_mass_function_behind_a_wall():
    survey = mocks.survey(650)
    catalog = survey.observe(mocks.mass_table(survey, mocks.walled_masses), quantity="quantity")
    assert len(catalog) > 50_000
    table = ts.lf.cminus(catalog, MASS_BINS).to_table()
    truth = mocks.bin_means(mocks.walled_masses, table)
    assert np.abs(np.log10(bare(table["phi"]) / truth)).max() < 0.07
    assert np.log10(bare(ts.lf.vmax(catalog, MASS_BINS).to_table()["phi"]) / truth).max() > 0.4
    assert abs(ts.efron_petrosian_tau(catalog).z) < 3
    fit = ts.lf.fit(catalog, "schechter")
    assert worst_pull(fit, ts.lf.Schechter(3e-3 * 1.055, 10**10.8, -1.2)) < 3
    assert fit.goodness_of_fit.pvalue > 0.01


def test_the_estimate_is_the_plain_iteration_on_its_shells(masses):
    from truncsurv._kernels.radial_density import shell_edges

    edges = np.concatenate(([0.005], shell_edges(masses.z), [0.15]))
    enclosed = COSMOLOGY.comoving_volume(edges).value * (40 * u.deg**2).to_value(u.sr) / (4 * np.pi)
    enclosed -= enclosed[0]
    visible = np.diff(np.minimum(enclosed, masses.vmax.value[:, None]), axis=1)
    found, density = np.histogram(masses.z, edges)[0], np.ones(edges.size - 1)
    for _ in range(300):
        density = found / ((1 / (visible @ density)) @ visible)
    stands_for = density @ np.diff(enclosed) / (visible @ density) / enclosed[-1]
    expected = np.histogram(np.log10(masses.quantity.value) + 1e-9, MASS_BINS, weights=stands_for)[0] / 0.25
    result = ts.lf.cminus(masses, MASS_BINS)
    assert_allclose(bare(result.to_table()["phi"]), expected, rtol=0.03)
    resampled = ts.lf.cminus(masses, MASS_BINS, n_resamples=300).to_table()
    assert_allclose(bare(result.to_table()["phi_error"]), bare(resampled["phi_error"]), rtol=0.2)
    assert_allclose(np.sqrt(np.diag(result.covariance)), bare(result.to_table()["phi_error"]))


def test_each_slice_says_where_it_is_complete():
    survey = mocks.survey(300)
    catalog = survey.observe(mocks.mass_table(survey, lightest=8.5), quantity="quantity")
    for method in (ts.lf.cminus, ts.lf.vmax, ts.lf.page_carrera, ts.lf.swml):
        result = method(catalog, MASS_BINS[2:], [0.03, 0.07, 0.12])
        table = result.to_table()
        is_below = table["bin_low"].value + 0.025 < table["complete_limit"].value
        assert (table["phi"].mask == is_below).all()
        assert (bare(table["phi_lower"]) < mocks.bin_means(mocks.MASSES, table))[
            is_below & (table["count"] > 0)
        ].mean() > 0.7
        assert np.nanmax(np.abs(pulls(result, mocks.MASSES))) < 3.5
        assert "complete down to" in str(result)
    # The mass whose galaxies are 95% visible at z = 0.07, from the mock's own relation.
    at_limit = (4.65 - 17.77 + COSMOLOGY.distmod(0.07).value) / 2.5
    assert 0 < np.log10(result.complete_range[1][0].value) - (at_limit + 0.3 - 2 + 1.645 * 0.15) / 0.8 < 0.15


def test_a_quantity_unrelated_to_brightness_is_nowhere_complete(masses):
    table = ts.read("data/masses.ecsv")
    table["size"] = np.random.default_rng(0).lognormal(1, 0.3, len(table)) * u.kpc
    catalog = ts.Survey.read("data/masses.toml").observe(table, quantity="size")
    assert ts.lf.cminus(catalog, [1, 2, 3, 4]).to_table()["phi"].mask.all()


def test_a_limit_that_follows_the_line_width():
    survey = mocks.survey(300, faint_limit="limit")
    keywords = {"luminosity_range": (-25, -15), "faint_limit": mocks.line_width_limit, "rng": 1}
    catalog = survey.observe(survey.simulate(mocks.SCHECHTER, **keywords))
    for method in (ts.lf.cminus, ts.lf.swml, ts.lf.vmax, ts.lf.page_carrera):
        assert np.abs(pulls(method(catalog, BINS), mocks.SCHECHTER)).max() < 3
    for conditional in (None, False):
        assert worst_pull(ts.lf.fit(catalog, "schechter", conditional=conditional), mocks.SCHECHTER) < 3
    density = ts.lf.density_evolution(catalog, [0.005, 0.08, 0.15], brighter_than=-19, n_resamples=40).to_table()
    truth = mocks.SCHECHTER(np.arange(-24.995, -19, 0.01)).sum() * 0.01
    assert (np.abs(bare(density["density"]) - truth) < 3 * bare(density["error"])).all()
    for method in (ts.lf.schafer, ts.lf.kelly):
        with pytest.raises(ts.InputError, match="each object has its own.*Use cminus"):
            method(catalog)
    with pytest.raises(ts.InputError, match="model that evolves"):
        ts.lf.fit(catalog, ts.lf.SchechterMag(k_density=0.1))


@pytest.mark.parametrize("grows", [False, True])
def test_bright_galaxies_with_larger_k_corrections_do_not_evolve(grows):
    table = mocks.survey(600, faint_limit=18.5 * u.mag).simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=2)
    rate = 1.5 - 0.6 * (table["luminosity"].value + 20) + np.random.default_rng(2).normal(0, 0.4, len(table))
    table["flux"] += rate * (table["z"] if grows else 0.15) * u.mag
    catalog = mocks.survey(600).observe(table, flux="flux", luminosity="luminosity")
    k = ts.fit_evolution(catalog)
    assert (abs(k.value) < 2.5 * k.error, "grow" in str(catalog)) == (True, grows)
    result = ts.lf.cminus(catalog, BINS)
    assert (result.k, np.abs(pulls(result, mocks.SCHECHTER)).max() < 3) == (0, True)


def test_real_evolution_is_removed_under_own_limits():
    survey = mocks.quasar_survey(600, faint_limit="limit")

    def limit(magnitude, z, rng):
        return rng.normal(19, 0.4, z.size) * u.mag

    catalog = survey.observe(survey.simulate(mocks.EVOLVING, luminosity_range=(-31, -21.5), faint_limit=limit, rng=3))
    result = ts.lf.cminus(catalog, np.arange(-29, -23.9, 0.5), [0.3, 1.2, 2.5])
    found = pulls(result, mocks.EVOLVING)
    assert abs(result.k - 3.5) < 3 * result.k_error
    assert (np.isfinite(found).sum() >= 10, np.nanmax(np.abs(found)) < 3.5) == (True, True)


def test_z_max_stands_in_for_the_flux_limit(masses):
    table = ts.read("data/masses.ecsv")
    grid = np.geomspace(0.004, 3, 20_000)
    table["z_max"] = np.interp(17.77 - masses.luminosity.values.value, COSMOLOGY.distmod(grid).value, grid)
    survey = ts.Survey(area=40 * u.deg**2, z_range=(0.005, 0.15), cosmology=COSMOLOGY)
    catalog = survey.observe(table, z_max="z_max", quantity="logM")
    assert_allclose(catalog.vmax, masses.vmax, rtol=2e-3)
    found, expected = (bare(ts.lf.cminus(each, MASS_BINS).to_table()["phi"]) for each in (catalog, masses))
    assert_allclose(found, expected, rtol=0.02)
    with pytest.raises(ts.InputError, match="does not say what it could see"):
        survey.observe(table, quantity="logM")
    with pytest.raises(ts.InputError, match="z_max, which was given"):
        ts.fit_evolution(catalog)
    table["z_max"][5] = table["z"][5] / 2
    with pytest.raises(ts.InputError, match="below the object's own redshift.*row 5"):
        survey.observe(table, z_max="z_max", quantity="logM")


def test_own_bright_limits():
    survey = mocks.survey(faint_limit="faint", bright_limit="bright")
    table = Table({"z": [0.05, 0.05], "flux": [16.0, 16] * u.mag, "faint": [17.0, 17.5], "bright": [15.0, 14]})
    ends = [
        [z_at_value(COSMOLOGY.distmod, COSMOLOGY.distmod(0.05) + each * u.mag).value for each in pair]
        for pair in ((-1, 1), (-2, 1.5))
    ]
    expected = np.diff(COSMOLOGY.comoving_volume(ends).value)[:, 0] * (100 * u.deg**2).to_value(u.sr) / (4 * np.pi)
    assert_allclose(survey.observe(table).vmax.value, expected, rtol=1e-4)


def test_the_spelling_of_a_quantity_changes_nothing(masses):
    table = ts.read("data/masses.ecsv")[::-1]
    table["kg"] = (table["logM"].value << u.dex(u.Msun)).physical.to(u.kg)
    table["bare"] = table["logM"].value
    survey, edges = ts.Survey.read("data/masses.toml"), (MASS_BINS + 5e-4) * u.dex(u.Msun)
    expected = ts.lf.cminus(masses, edges).to_table()
    for keywords in ({"quantity": "kg"}, {"quantity": "bare", "quantity_unit": "dex(Msun)"}):
        found = pickle.loads(pickle.dumps(ts.lf.cminus(survey.observe(table, **keywords), edges))).to_table()
        assert_allclose(bare(found["phi"]), bare(expected["phi"]), rtol=1e-9)
        assert_allclose(bare(found["phi_error"]), bare(expected["phi_error"]), rtol=1e-6)
    with pytest.raises(ts.InputError, match="quantity_unit="):
        survey.observe(table, quantity="bare")


def test_integrated_densities_carry_their_units(masses):
    from scipy.special import gamma

    fit = pickle.loads(pickle.dumps(ts.lf.fit(masses, "schechter")))
    phi_star, knee, alpha = (fit.params[name] for name in fit.free)
    density = fit.luminosity_density((1 * u.Msun, 1e14 * u.Msun)).value
    assert_allclose(density.to_value(u.Msun / u.Mpc**3), phi_star * knee * gamma(alpha + 2), rtol=1e-4)
    fit = ts.lf.fit(mocks.catalog(mocks.survey(10, faint_limit=17.77 * u.ABmag)), "schechter")
    phi_star, knee, alpha = (fit.params[name] for name in fit.free)
    at_knee = ((knee << u.ABmag).physical * 4 * np.pi * (10 * u.pc) ** 2).to_value(u.erg / u.s / u.Hz)
    density = fit.luminosity_density((-30, 10)).value
    assert str(density.unit) == "erg / (Hz s Mpc3)"
    assert_allclose(density.value, phi_star * at_knee * gamma(alpha + 2), rtol=1e-4)


def test_distances_in_megaparsecs_and_in_parsecs():
    for unit, volume in ((u.Mpc, u.Mpc**3), (u.kpc, u.pc**3)):
        survey = ts.Survey(area=1 * u.sr, distance_range=(0, 100) * unit, faint_limit=1 * u.Jy)
        catalog = survey.observe({"distance": [10.0], "flux": [4.0]})
        assert catalog.vmax.unit == volume
        assert_allclose(catalog.vmax.to_value(unit**3), 20**3 / 3, rtol=1e-4)
        assert_allclose(catalog.luminosity.values, (4 * np.pi * (10 * unit) ** 2 * 4 * u.Jy).to(u.W / u.Hz))
