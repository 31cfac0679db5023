"""Each way to state a selection, against direct sums and against the truth of a mock."""

from dataclasses import replace

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import QTable, Table
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import kstest

import truncsurv as ts
from truncsurv.survey.region import Region
from validation import mock_surveys as mocks
from validation.mock_surveys import COSMOLOGY, bare, pulls, worst_pull

BINS = np.arange(-22.5, -17.9, 0.5)
PLACE = {"z_range": (0.02, 0.15), "cosmology": COSMOLOGY}
RANGE = (-25, -16) * u.mag


def chance(magnitude, z):
    return (0.9 - 2 * z) * expit((17.5 - magnitude - COSMOLOGY.distmod(z).value) / 0.2)


def selected(selection, area=200, **keywords):
    return ts.Survey(area=area * u.deg**2, selection=selection, **PLACE, **keywords)


@pytest.fixture(scope="module")
def table():
    return selected(chance, luminosity_range=RANGE).simulate(mocks.SCHECHTER, rng=0)


def injected(size, rng):
    magnitude, z = rng.uniform(-25, -16, size), rng.uniform(0.02, 0.15, size)
    return QTable({"luminosity": magnitude * u.mag, "z": z, "recovered": rng.random(size) < chance(magnitude, z)})


def mapped(magnitude, z):
    return QTable(
        {"luminosity": magnitude.ravel() * u.mag, "z": z.ravel(), "probability": chance(magnitude, z).ravel()}
    )


def assert_recovers(catalog, model=mocks.SCHECHTER):
    for method in (ts.lf.vmax, ts.lf.page_carrera, ts.lf.cminus, ts.lf.swml):
        found = pulls(method(catalog, BINS), model)
        assert np.isfinite(found).all()
        assert np.abs(found).max() < 3.5
    for conditional in (None, True):
        assert worst_pull(ts.lf.fit(catalog, "schechter", conditional=conditional), model) < 3
    assert abs(ts.efron_petrosian_tau(catalog).z) < 3
    assert abs(ts.lf.v_over_vmax(catalog).z) < 3


def test_the_cells_of_a_region_match_a_direct_sum():
    sharp = mocks.survey(bright_limit=14 * u.mag, luminosity_range=(-22.3, -16))
    soft = selected(chance, luminosity_range=RANGE)
    z_edges, edges = np.array([0.02, 0.05, 0.15]), np.array([17.0, 18.1, 20.05, 23.0])
    fine_z, brightness = np.linspace(0.02, 0.15, 2601), np.arange(17.001, 23, 0.002)
    z, volume = (fine_z[1:] + fine_z[:-1])[:, None] / 2, np.diff(COSMOLOGY.comoving_volume(fine_z).value) / (4 * np.pi)
    flux = COSMOLOGY.distmod(z).value - brightness
    for survey, share in (
        (sharp, (flux <= 17.77) & (flux >= 14) & (brightness <= 22.3)),
        (soft, chance(-brightness, z)),
    ):
        found = Region(survey.observe({}).fields).moments(z_edges, edges)
        weight = share * volume[:, None] * 0.002 * survey.area.to_value(u.sr)
        above = brightness - edges[np.searchsorted(edges, brightness) - 1]
        places = [each.ravel() for each in np.broadcast_arrays(z, brightness)]
        for name, factor in (("exposure", 1), ("first", above), ("second", above**2), ("depth", z)):
            expected = np.histogram2d(*places, [z_edges, edges], weights=(weight * factor).ravel())[0]
            assert_allclose(getattr(found, name), expected, rtol=3e-3, err_msg=name)


def test_a_selection_function_needs_no_flux_limit(table):
    catalog = selected(chance, luminosity_range=RANGE).observe(table)
    assert (table.colnames, len(catalog)) == (["z", "luminosity"], len(table))
    edges = np.linspace(0.02, 0.15, 2001)
    volume = np.diff(COSMOLOGY.comoving_volume(edges).value) * (200 * u.deg**2).to_value(u.sr) / (4 * np.pi)
    expected = chance(table["luminosity"].value[:50, None], (edges[1:] + edges[:-1]) / 2) @ volume
    assert_allclose(catalog.vmax[:50].value, expected, rtol=1e-3)
    assert_recovers(catalog)
    assert_allclose(ts.lf.schafer(catalog).phi(-20.5, 0.08).value, mocks.SCHECHTER(-20.5), rtol=0.1)


def test_a_map_on_a_grid_on_ragged_curves_or_scattered_is_the_function(table):
    rng = np.random.default_rng(0)
    magnitude, z = np.meshgrid(np.linspace(-25, -16, 181), np.geomspace(0.02, 0.15, 66))
    scattered = np.append(rng.uniform(-25.5, -15.5, 40_000), [-26, -26, -15, -15])
    maps = (
        mapped(magnitude, z),
        mapped(magnitude + rng.uniform(-0.03, 0.03, (66, 1)), z),
        mapped(scattered, np.append(np.exp(rng.uniform(-4, -1.85, 40_000)), [0.01, 0.17] * 2)),
    )
    table = table[np.abs(table["luminosity"].value + 20.5) < 4]
    expected = selected(chance, luminosity_range=RANGE).observe(table).vmax
    for each in maps:
        assert_allclose(selected(each[rng.permutation(len(each))]).observe(table).vmax, expected, rtol=0.02)


def test_a_map_is_zero_outside_itself():
    square = {"luminosity": [-22, -20, -22, -20] * u.mag, "z": [0.05, 0.05, 0.1, 0.1], "probability": [0.5] * 4}
    catalog = selected(square).observe({"z": [0.07, 0.07, 0.12, 0.1], "luminosity": [-21, -19, -21, -20]})
    volume = np.diff(COSMOLOGY.comoving_volume([0.05, 0.1]).value) * (200 * u.deg**2).to_value(u.sr) / (4 * np.pi)
    assert catalog.excluded["outside the selection map"].tolist() == [1, 2]
    assert_allclose(catalog.vmax.value, 0.5 * volume[0], rtol=1e-5)


def test_injected_sources_recover_the_truth(table):
    catalog = selected(injected(200_000, np.random.default_rng(1))).observe(table)
    assert_recovers(catalog)
    with pytest.raises(ts.InputError, match="100 injected sources.*It needs 500"):
        selected(injected(100, np.random.default_rng(1)))


def test_a_selection_gets_bare_numbers_in_the_unit_of_its_range():
    def rising(log_luminosity, z):
        return np.clip(log_luminosity - 43, 0, 1) + 0 * z

    table = {"z": [0.1], "luminosity": [10**43.5] * u.erg / u.s}
    in_dex = selected(rising, luminosity_range=(42, 46) * u.dex("erg/s")).observe(table)
    in_watts = selected(lambda w, z: rising(np.log10(w) + 7, z), luminosity_range=(1e35, 1e39) * u.W).observe(table)
    whole = selected(lambda _, z: 1, luminosity_range=(1e42, 1e46) * u.erg / u.s).observe(table)
    assert_allclose([in_dex.vmax[0].value, in_watts.vmax[0].value], whole.vmax[0].value / 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"selection": chance}, "need a unit"),
        ({"selection": chance, "luminosity_range": (-25 * u.mag, None)}, "extent"),
        ({"selection": {"luminosity": [-22, -20] * u.mag, "z": [0.05, 0.1], "probability": [50, 90]}}, "0 and 1"),
        ({"selection": {"luminosity": [-22, -20] * u.mag, "z": [4, 5], "probability": [1, 1]}}, "outside redshift"),
        ({"selection": {"M": [-22, -20] * u.mag, "z": [0.05, 0.1], "probability": [1, 1]}}, "no column 'luminosity'"),
    ],
)
def test_impossible_selections_are_refused(keywords, message):
    with pytest.raises(ts.InputError, match=message):
        selected(**keywords)


def test_a_completeness_table_of_absolute_magnitudes_is_refused():
    magnitude, z = (each.ravel() for each in np.meshgrid([-24.0, -22, -20], [0, 0.2]))
    with pytest.raises(ts.InputError, match="selection="):
        mocks.survey(completeness=Table({"M": magnitude, "z": z, "completeness": np.full(6, 0.5)}))


def test_an_area_curve_by_hand():
    depths = np.ma.array([[18.0, 17.0, 17.0], [np.nan, 16.0, -1.6375e30]], mask=[[0, 0, 0], [0, 1, 0]])
    curve = ts.area_curve(Masked(depths.data * u.mag, depths.mask), 10 * u.deg**2)
    assert_allclose([curve["flux"].value, curve["area"].value], [[18, 17], [10, 30]])
    table = {"z": [0.05] * 3, "flux": [17.5, 16, 18.1]}
    catalog = replace(mocks.survey(), area=curve, faint_limit=None).observe(table)
    shallow = mocks.survey(20, faint_limit=17 * u.mag).observe({})
    expected = (shallow + mocks.survey(10, faint_limit=18 * u.mag).observe(table)).vmax
    assert_allclose(catalog.vmax, expected, rtol=5e-3)
    assert catalog.excluded["fainter than the limit"].tolist() == [2]
    with pytest.raises(ts.InputError, match="not possible limits.*missing_values="):
        ts.area_curve([1.0, 0.0] * u.mJy, 1 * u.deg**2)
    with pytest.raises(ts.InputError, match="cannot fall"):
        replace(mocks.survey(), area={"flux": [18, 17] * u.mag, "area": [30, 10] * u.deg**2})


@pytest.mark.parametrize("depth", [None, "depth"])
def test_a_depth_map_recovers_the_truth(depth):
    rng = np.random.default_rng(2)
    depths = 16.5 + rng.exponential(0.5, (200, 200)).clip(max=2.5)
    whole = mocks.survey(300, faint_limit=19 * u.mag).simulate(mocks.walled, luminosity_range=(-25, -15), rng=rng)
    whole["depth"] = rng.choice(depths.ravel(), len(whole)) * u.mag
    survey = replace(
        mocks.survey(), area=ts.area_curve(depths * u.mag, 300 / depths.size * u.deg**2), faint_limit=depth
    )
    catalog = survey.observe(whole[whole["flux"] <= whole["depth"]])
    assert np.abs(pulls(ts.lf.cminus(catalog, BINS), mocks.walled)).max() < 3
    assert abs(ts.lf.fit(catalog, "schechter").params["alpha"] + 1.1) < 0.05
    simulated = survey.simulate(mocks.walled, luminosity_range=(-25, -15), rng=rng)
    assert abs(len(survey.observe(simulated)) - len(catalog)) < 4 * np.sqrt(2 * len(catalog))


def test_survey_files_name_maps_curves_and_selections(tmp_path, table):
    place = "z_range = [0.02, 0.15]\ncosmology = { H0 = 70, Om0 = 0.3 }\n"
    depths = np.array([[18.0, 17.0], [17.0, np.nan]])
    header = {"BUNIT": "mag", "CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CDELT1": -2.0, "CDELT2": 2.0}
    fits.PrimaryHDU(depths, fits.Header(header)).writeto(tmp_path / "image.fits")
    healpix = fits.BinTableHDU(Table({"T": np.append(depths, [-1.6375e30] * 8)}), fits.Header({"NSIDE": 1}))
    healpix.writeto(tmp_path / "healpix.fits")
    curve = ts.area_curve(depths * u.mag, 4 * u.deg**2)
    ts.write(curve, tmp_path / "curve.fits")
    one = {"z": [0.05], "flux": [17.5]}
    expected = ts.Survey(area=curve, k_correction=0, **PLACE).observe(one).vmax
    for area, pixel in (
        ('"curve.fits"', 4),
        ('{ depth_map = "image.fits" }', 4),
        ('{ depth_map = "healpix.fits", unit = "mag" }', 41252.96 / 12),
    ):
        (tmp_path / "survey.toml").write_text(f"area = {area}\nk_correction = 0\n{place}")
        assert_allclose(ts.Survey.read(tmp_path / "survey.toml").observe(one).vmax, expected * pixel / 4, rtol=1e-6)

    sources = injected(5000, np.random.default_rng(0))
    ts.write(sources, tmp_path / "injected.ecsv")
    (tmp_path / "survey.toml").write_text(f'area = "200 deg2"\nselection = "injected.ecsv"\n{place}')
    assert_allclose(ts.Survey.read(tmp_path / "survey.toml").observe(table).vmax, selected(sources).observe(table).vmax)


def test_the_two_fields_of_quasars_at_redshift_5(real_data):
    fields = [
        ts.Survey(
            area=area * u.deg**2,
            z_range=(4.7, 5.1),
            cosmology=COSMOLOGY,
            selection=ts.read(real_data / f"z5_quasars/{name}_selection.ecsv"),
        ).observe(ts.read(real_data / f"z5_quasars/{name}.ecsv"), z="z", luminosity="M1450")
        for name, area in (("dr7", 6248), ("stripe82", 235))
    ]
    fit = ts.lf.fit(sum(fields), ts.lf.DoublePowerLawMag(m_star=-27, alpha=-2, beta=-4, fixed={"beta": True}))
    found = np.log10(fit.params["phi_star"]), fit.params["m_star"], fit.params["alpha"]
    assert len(fit.catalog) == 200
    assert_allclose(found, [-8.43, -27.37, -1.90], atol=0.01)


@pytest.mark.parametrize("floor", [0.02, 0.0002])
def test_a_completeness_that_tapers_leaves_the_tests_sound(floor):
    survey = mocks.quasar_survey(500, completeness=lambda m, z: floor ** np.clip((m - 18.1), 0, 1))
    pvalues, offsets = [], []
    for seed in range(10):
        catalog = mocks.catalog(survey, mocks.EVOLVING, rng=seed)
        pvalues.append(ts.lf.fit(catalog, mocks.EVOLVING, conditional=bool(seed % 2)).goodness_of_fit.pvalue)
        k = ts.fit_evolution(catalog)
        offsets.append((k.value - 3.5) / k.error)
        assert np.isfinite(k.error)
    assert kstest(pvalues, "uniform").pvalue > 0.01
    assert np.sqrt(np.mean(np.square(offsets))) < 1.6


def test_the_z_of_a_tapering_survey_has_unit_variance():
    """Sharp limits that are dealt evenly vary less than random ones. If that is not allowed for, it is 0.73 here."""
    survey = mocks.survey(9000, z_range=(0.01, 0.15), completeness=lambda m, z: 0.1 ** np.clip(m - 14.77, 0, 3))
    pool, rng = survey.simulate(mocks.SCHECHTER, luminosity_range=(-25, -17), rng=0), np.random.default_rng(0)
    catalogs = (survey.observe(pool[rng.integers(len(pool), size=300)]) for _ in range(400))
    assert 0.82 < np.var([ts.efron_petrosian_tau(each).z for each in catalogs]) < 1.15


def test_a_fluence_gives_energies_in_erg():
    survey = mocks.survey(z_range=(0, 5), faint_limit=1e-7 * u.erg / u.cm**2, k_correction=None, spectral_index=0)
    catalog = survey.observe({"z": [1.0], "luminosity": [1e52]}, luminosity="luminosity")
    sphere = (4 * np.pi * COSMOLOGY.luminosity_distance(1.0) ** 2).to_value(u.cm**2)
    assert str(catalog.luminosity.unit) == "erg"
    assert_allclose(bare(catalog.luminosity.truncation[0]), 1e-7 * sphere / 2, rtol=1e-6)
