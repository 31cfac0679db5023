"""What the defaults do with wrong units, wrong limits, clustering and small samples."""

import astropy.units as u
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.stats import poisson

import truncsurv as ts
from truncsurv._kernels import truncated_pairs
from validation import mock_surveys as mocks
from validation.mock_surveys import bare, pulls, worst_pull

RADIO_BINS = np.arange(22, 27) * u.dex("W/Hz")


def shipped(name):
    return ts.Survey.read(f"data/{name}.toml"), ts.read(f"data/{name}.ecsv")


def test_wrong_units_are_refused():
    survey, table = shipped("radio")
    z, flux, luminosity = table["z"], table["flux"].value, survey.observe(table).luminosity.values.value
    for columns, message in (
        ({"flux": 1e3 * flux}, "has no unit.*Give the column its unit"),
        ({"flux": 1e-6 * flux}, "too faint"),
        ({"luminosity": 1e7 * luminosity}, "has no unit.*Give the column its unit"),
        ({"flux": flux, "luminosity": 1e12 * luminosity}, "differ from those of their fluxes by 12.0 dex"),
    ):
        with pytest.raises(ts.InputError, match=message):
            survey.observe({"z": z}, **columns)
    with pytest.raises(ts.InputError, match="No row is near"):
        survey.observe({"z": 3e5 * z, "flux": flux})
    with pytest.raises(ts.InputError, match="3.00 dex.*unit is wrong"):
        ts.lf.cminus(survey.observe({"z": z, "flux": flux * u.kJy}), RADIO_BINS)


@pytest.mark.parametrize("size", [150, 5000])
def test_a_limit_stated_too_deep_is_refused(size):
    table = shipped("galaxies")[1]
    catalog = mocks.survey(z_range=(0.005, 0.2), faint_limit=19.77 * u.mag).observe(table[:: len(table) // size])
    for call in (
        ts.fit_evolution,
        ts.lf.schafer,
        lambda c: ts.lf.vmax(c, [-22, -21]),
        lambda c: ts.lf.fit(c, "schechter"),
    ):
        with pytest.raises(ts.InputError, match=r"2\.0\d mag\) short.*completeness_test"):
            call(catalog)


def test_a_limit_too_deep_with_a_soft_edge_is_not_taken_for_evolution():
    fading = mocks.survey(300, faint_limit=19.77 * u.mag, completeness=lambda m, z: 1 / (1 + np.exp((m - 17.5) / 0.3)))
    table = fading.simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=0)
    with pytest.raises(ts.IdentifiabilityError, match="no known population.*faint_limit"):
        ts.lf.cminus(mocks.survey(300, faint_limit=19.77 * u.mag).observe(table), [-22, -21])


def test_a_volume_limited_sample_and_fast_evolution_still_pass():
    deep = mocks.survey(100, faint_limit=22 * u.mag)
    catalog = mocks.catalog(deep, luminosity_range=(-25, -20))
    assert np.abs(pulls(ts.lf.cminus(catalog, [-22, -21, -20]), mocks.SCHECHTER)).max() < 3
    fast = ts.lf.DoublePowerLawMag(phi_star=1.5e-6, m_star=-22.5, alpha=-1.5, beta=-3.3, k_luminosity=4)
    result = ts.lf.cminus(mocks.catalog(mocks.quasar_survey(), fast), [-28, -27])
    assert abs(result.k - 4) < 3 * result.k_error


def test_the_default_fit_sees_through_the_wall_and_keeps_its_precision_without_one():
    survey, table = shipped("galaxies")
    fit = ts.lf.fit(survey.observe(table), "schechter")
    assert fit.conditional
    assert abs(fit.params["alpha"] + 1.1) < 1.2 * fit.errors["alpha"]
    assert not ts.lf.fit(mocks.catalog(mocks.survey()), "schechter").conditional


def test_the_conditional_fit_of_an_evolving_model_is_that_of_a_plain_likelihood():
    survey, table = shipped("quasars")
    quasars = survey.observe(table)
    low, high = (end.value[:, None] for end in quasars.luminosity.truncation)
    nodes, weights = np.polynomial.legendre.leggauss(30)

    def cost(shape):
        def phi(magnitude, z):
            return ts.lf.DoublePowerLawMag.evaluate(magnitude, z, 1, *shape, 0)

        visible = phi(low + (high - low) * (nodes + 1) / 2, quasars.z[:, None]) @ weights
        return -np.log(phi(quasars.luminosity.values.value, quasars.z) / visible).sum()

    best = optimize.minimize(cost, [-23, -2, -3.5, 3], method="Nelder-Mead", options={"xatol": 1e-5, "fatol": 1e-7})
    fit = ts.lf.fit(quasars, ts.lf.DoublePowerLawMag(m_star=-23, k_luminosity=2), conditional=True)
    assert_allclose([fit.params[name] for name in fit.free[1:]], best.x, atol=3e-3)


def test_within_fits_only_that_range():
    def broken(magnitude):
        return mocks.SCHECHTER(magnitude) * np.where(magnitude > -19, 3, 1)

    catalog = mocks.catalog(mocks.survey(200), broken)
    assert worst_pull(ts.lf.fit(catalog, "schechter", within=(None, -19)), mocks.SCHECHTER) < 3
    assert worst_pull(ts.lf.fit(catalog, "schechter"), mocks.SCHECHTER) > 5


def test_kelly_refuses_clustered_galaxies():
    survey, table = shipped("galaxies")
    with pytest.raises(ts.IdentifiabilityError, match="clustering.*Use cminus"):
        ts.lf.kelly(survey.observe(table), chains=2)


def test_the_errors_of_a_hundred_bursts_are_stable_and_never_below_what_was_counted(real_data):
    limit, cosmology = 2e-8 * u.erg / u.cm**2 / u.s, FlatLambdaCDM(70, 0.27)
    survey = mocks.survey(4366, z_range=(0, 10), cosmology=cosmology, faint_limit=limit)
    table = ts.read(real_data / "grb/swift_grbs.ecsv")
    edges = np.arange(49, 55.1, 0.5) * u.dex("erg/s")
    for rows in (slice(None), slice(100)):
        bursts = survey.observe(table[rows], luminosity="L")
        found, again = (ts.lf.cminus(bursts, edges, [0, 1, 3, 10], rng=seed).to_table() for seed in (0, 1))
        assert_allclose(bare(found["phi_error"]), bare(again["phi_error"]))
        volume = cosmology.comoving_volume(found["z_high"]) - cosmology.comoving_volume(found["z_low"])
        counted = found["count"] > 0
        expected = bare(found["phi_lower"]) * 0.5 * volume.value * 4366 / 41252.96
        assert (poisson.sf(found["count"] - 1, expected)[counted] > 0.14).all()


def test_the_influence_errors_are_those_of_a_long_bootstrap():
    survey, table = shipped("quasars")
    arguments = survey.observe(table), np.arange(-28.0, -22.9), [0.4, 1.2, 2.2]
    direct, resampled = ts.lf.cminus(*arguments), ts.lf.cminus(*arguments, n_resamples=400)
    assert_allclose(bare(direct.to_table()["phi_error"]), bare(resampled.to_table()["phi_error"]), rtol=0.2)
    known = np.isfinite(np.diag(direct.covariance))
    first, second = (each.covariance[np.ix_(known, known)] for each in (direct, resampled))
    assert_allclose(
        first / np.sqrt(np.outer(np.diag(first), np.diag(first))),
        second / np.sqrt(np.outer(np.diag(second), np.diag(second))),
        atol=0.2,
    )


@pytest.mark.parametrize("column", ["z", "flux", "luminosity"])
def test_whole_numbers_give_no_index_of_evolution(column):
    table = mocks.quasar_survey().simulate(mocks.EVOLVING, luminosity_range=(-31, -20), rng=0)
    table[column] = np.round(table[column])
    catalog = mocks.quasar_survey().observe(
        table, **{"luminosity" if column == "luminosity" else "flux": table["flux" if column == "z" else column]}
    )
    with pytest.raises(ts.TruncsurvError, match="rounded so coarsely"):
        ts.fit_evolution(catalog)


def test_luminosities_rounded_to_a_tenth_give_an_honest_error():
    survey = mocks.survey(300, z_range=(0.02, 0.3))
    table = survey.simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=0)
    exact = ts.fit_evolution(survey.observe(table))
    rounded = ts.fit_evolution(survey.observe(table, luminosity=np.round(table["luminosity"], 1)))
    assert rounded.error >= 0.9 * exact.error
    assert abs(rounded.value) < 2.5 * rounded.error


def test_pairs_counted_between_cells_agree_with_the_exact_count(monkeypatch):
    catalog = mocks.catalog(mocks.quasar_survey(2000, bright_limit=16 * u.mag), mocks.EVOLVING)
    arguments = catalog, np.arange(-29.0, -22.9), [0.3, 1.2, 2.5]
    exact, binned = ts.fit_evolution(catalog), ts.lf.cminus(*arguments, evolution=3.5).to_table()
    # The exact statistic is jagged, so its slope is taken over four sigma, as that of the cells is.
    exact_error = np.ptp(exact.interval(0.99994)) / 8
    for module in ("_kernels.truncated_pairs", "inference.evolution", "lf.shared.restoring"):
        monkeypatch.setattr(f"truncsurv.{module}.EXACT_UP_TO", 1000)
    assert len(catalog) > truncated_pairs.EXACT_UP_TO
    in_cells, on_shells = ts.fit_evolution(catalog), ts.lf.cminus(*arguments, evolution=3.5).to_table()
    assert abs(in_cells.value - exact.value) < 0.6 * exact_error
    assert_allclose(in_cells.error, exact_error, rtol=0.15)
    is_full = (binned["count"] > 100) & ~binned["phi"].mask
    assert (np.abs(bare(on_shells["phi"]) - bare(binned["phi"])) < 0.7 * bare(binned["phi_error"]))[is_full].all()
    assert_allclose(bare(on_shells["phi_error"])[is_full], bare(binned["phi_error"])[is_full], rtol=0.15)
