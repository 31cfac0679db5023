import runpy

import astropy.units as u
import numpy as np
import pytest
import twins
from astropy.cosmology import FlatLambdaCDM, LambdaCDM, Planck18, z_at_value
from astropy.modeling.models import Schechter1D
from astropy.table import Table
from numpy.testing import assert_allclose

import truncsurv as ts
from validation import mock_surveys as mocks
from validation.mock_surveys import COSMOLOGY

SKY = 4 * np.pi * (180 / np.pi) ** 2


@pytest.mark.parametrize("cosmology", [COSMOLOGY, Planck18, LambdaCDM(70, 0.3, 0.2), LambdaCDM(70, 0.5, 0.9)], ids=str)
def test_magnitudes_and_vmax_match_astropy(cosmology):
    table = Table({"z": [0.002, 0.05, 0.4, 1.0, 2.9], "m": [19.0, 17.5, 18.2, 19.5, 12]})
    catalog = mocks.survey(z_range=(0, 3), cosmology=cosmology, faint_limit=20 * u.mag).observe(table, flux="m")
    absolute = table["m"] - cosmology.distmod(table["z"]).value
    assert_allclose(catalog.luminosity.values.value, absolute, atol=1e-7)
    reach = [*z_at_value(cosmology.distmod, (20 - absolute[:-1].value) * u.mag, ztol=1e-11).value, 3]
    assert_allclose(catalog.vmax.to_value(u.Mpc**3), cosmology.comoving_volume(reach).value * 100 / SKY, rtol=3e-5)


def test_flux_densities_and_fluxes_become_luminosities():
    sphere = 4 * np.pi * COSMOLOGY.luminosity_distance(1.0) ** 2
    radio = mocks.survey(z_range=(0, 2), faint_limit=1 * u.mJy, k_correction=None, spectral_index=-0.7)
    found = radio.observe({"z": [1.0], "flux": [0.02] * u.Jy}).luminosity.values
    assert_allclose(found, (sphere * 20 * u.mJy * 2**-0.3).to(u.W / u.Hz), rtol=1e-7)
    unit = u.erg / u.s / u.cm**2
    found = (
        mocks.survey(z_range=(0, 2), faint_limit=1e-15 * unit).observe({"z": [1.0], "flux": [1e-14]}).luminosity.values
    )
    assert_allclose(found, (sphere * 1e-14 * unit).to(u.erg / u.s), rtol=1e-7)


@pytest.mark.parametrize(
    "faint",
    [
        {1.0: 19 * u.mag, np.inf: 21 * u.mag},
        lambda z: np.where(z <= 1, 19, 21) * u.mag,
        lambda z: (19 if z <= 1 else 21) * u.mag,
    ],
)
def test_vmax_counts_every_visible_redshift(faint):
    def k_correction(z):
        return np.sin(5 * z)

    def completeness(magnitude, z):
        return np.clip(1 - 0.1 * (magnitude - 16), 0, 1) / (1 + 0.2 * z)

    edges = np.linspace(0.1, 3, 290_001)
    z, volume = (edges[1:] + edges[:-1]) / 2, np.diff(COSMOLOGY.comoving_volume(edges).value) * 100 / SKY
    table = Table({"z": [0.5, 0.9, 1.0, 2.0, 0.2], "flux": [18.9, 18.0, 19.0, 17.0, 16.5]})
    for share in (None, completeness):
        keywords = {
            "faint_limit": faint,
            "bright_limit": 16 * u.mag,
            "k_correction": k_correction,
            "completeness": share,
        }
        catalog = mocks.survey(z_range=(0.1, 3), **keywords).observe(table)
        apparent = catalog.luminosity.values.value[:, None] + COSMOLOGY.distmod(z).value + k_correction(z)
        visible = (apparent >= 16) & (apparent <= np.where(z <= 1, 19, 21))
        expected = (visible * (1 if share is None else share(apparent, z))) @ volume
        assert_allclose(catalog.vmax.value, expected, rtol=2e-4 if share is None else 5e-3)


def test_an_infinite_bright_limit_is_no_limit():
    table = {"z": [0.1], "flux": [17.0]}
    assert_allclose(mocks.survey(bright_limit=-np.inf * u.mag).observe(table).vmax, mocks.survey().observe(table).vmax)


def test_rows_left_out_are_listed_by_reason():
    survey = mocks.survey(bright_limit=12 * u.mag, luminosity_range=(-23, -16))
    table = Table(
        {"z": np.float32([0.1, 0.15, -0.1, 0.1, 0.1, 0.006]), "flux": np.float32([17.77, 17, 17, 17.78, 11, 17])}
    )
    catalog = survey.observe(table)
    assert catalog.rows.tolist() == [0, 1]
    assert {reason: rows.tolist() for reason, rows in catalog.excluded.items()} == {
        "outside the redshift range": [2],
        "fainter than the limit": [3],
        "brighter than the bright limit": [4],
        "outside the luminosity range": [5],
    }
    assert catalog.luminosity.truncation[0].value.tolist() == [-23, -23]


def test_blanks_and_zero_completeness_are_refused():
    with pytest.raises(ts.InputError, match="row 1.*missing="):
        mocks.survey().observe({"z": [0.1, np.nan], "flux": [17, 17]})
    assert len(mocks.survey().observe({"z": [0.1, np.nan], "flux": [17, 17]}, missing="drop")) == 1
    table = {"z": [0.1, 0.1], "flux": [17, 17], "c": [0.5, 0]}
    with pytest.raises(ts.InputError, match="row 1.*min_completeness="):
        mocks.survey().observe(table, completeness="c")
    assert mocks.survey().observe(table, completeness="c", min_completeness=0.25).to_table()["weight"].tolist() == [
        2,
        4,
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k_correction": None}, "no default is right"),
        ({"spectral_index": -0.5}, "one of"),
        ({"k_correction": Table({"z": [0, 0.1], "k": [0, 0.1]})}, "covers 0 to 0.1"),
        ({"faint_limit": 19}, "needs a unit"),
        ({"faint_limit": {0.1: 19 * u.mag}}, "reach the end"),
        ({"bright_limit": 20 * u.mag}, "Swap"),
        ({"bright_limit": 1 * u.Jy}, "cannot be converted"),
        ({"z_range": (-1, 1)}, "z_range"),
        ({"cosmology": "Planck99"}, "Planck18"),
        ({"area": 50_000}, "whole sky"),
    ],
)
def test_impossible_surveys_are_refused(changes, message):
    with pytest.raises(ts.InputError, match=message):
        mocks.survey(**changes)


def test_a_column_of_limits_gives_each_object_its_own_volume():
    table = Table({"z": [0.05, 0.05, 0.05], "flux": [16.0, 16.0, 17.5] * u.mag, "depth": [17.0, 17.77, 17.0]})
    catalog = mocks.survey(faint_limit="depth").observe(table)
    alone = [mocks.survey(faint_limit=depth * u.mag).observe(table[:1]).vmax[0].value for depth in (17.0, 17.77)]
    assert_allclose(catalog.vmax.value, alone)


def test_simulation_has_the_expected_count_and_repeats_with_its_seed():
    survey, model = mocks.survey(1000), Schechter1D(5e-3, -21.2, -1.1)
    table = survey.simulate(model, luminosity_range=(-25, -15), rng=1)
    z, magnitude = np.linspace(0.005, 0.15, 2001), np.linspace(-25, -15, 2001)
    visible = magnitude + COSMOLOGY.distmod(z).value[:, None] <= 17.77
    per_z = (visible @ model(magnitude)) * 0.005 * COSMOLOGY.differential_comoving_volume(z).value
    expected = np.trapezoid(per_z, z) * 1000 / SKY * 4 * np.pi
    assert abs(len(table) - expected) < 3 * np.sqrt(expected)
    assert len(survey.observe(table)) == len(table)
    assert (survey.simulate(model, luminosity_range=(-25, -15), rng=1) == table).all()
    with pytest.raises(ts.InputError, match="most allowed"):
        survey.simulate(Schechter1D(1e4, -21.2, -1.1), luminosity_range=(-25, -15), rng=1)


def test_a_seed_gives_the_same_catalog_however_the_depths_round():
    def redshifts(near):
        survey = mocks.survey(10, z_range=(near, 0.3))
        return survey.simulate(Schechter1D(5e-3, -21.2, -1.1), luminosity_range=(-25, -15), rng=1)["z"]

    first, *others = (redshifts(0.05 + last_bits * np.spacing(0.05)) for last_bits in range(6))
    for other in others:
        assert_allclose(other, first)


@pytest.mark.parametrize("name", ["galaxies", "quasars", "radio"])
def test_the_shipped_mocks_follow_their_stated_truth(name):
    redrawn, shipped = runpy.run_path("data/make_mocks.py")["draw"](name), ts.read(f"data/{name}.ecsv")
    assert abs(len(redrawn) - len(shipped)) < 5 * np.sqrt(len(shipped))
    assert len(ts.Survey.read(f"data/{name}.toml").observe(shipped)) == len(shipped)


def test_evolution_is_where_the_slow_pair_sum_changes_sign():
    catalog = mocks.catalog(mocks.quasar_survey(40, bright_limit=16.5 * u.mag), mocks.EVOLVING)
    k = ts.fit_evolution(catalog)

    def slow_z(k):
        low, high = catalog.luminosity.truncation
        shifted = (each.value + 2.5 * k * np.log10(1 + catalog.z) for each in (catalog.luminosity.values, low, high))
        signs = -twins.comparable_signs(*shifted, catalog.z)
        return signs.sum() / 2 / np.sqrt((signs.sum(axis=1) ** 2).sum() - (signs**2).sum() / 2)

    assert_allclose([slow_z(each) for each in (k.value, *k.interval())], [0, 1, -1], atol=0.02)
    assert abs(k.value - 3.5) < 3 * k.error
    assert_allclose(
        ts.fit_evolution(catalog, law=lambda z, k: (1 + z) ** (-2 * k)).value, -k.value / 2, atol=0.02 * k.error
    )
    saturating = ts.fit_evolution(catalog, law=lambda z, k: 1 + k * min(z, 9) ** 2)
    assert saturating.value > 3
    with pytest.raises(ts.IdentifiabilityError, match="No k"):
        ts.fit_evolution(catalog, law=lambda z, k: (1 + z) ** (0.1 * np.tanh(k)))


def test_the_sdss_quasars_evolve_as_published(sdss):
    for catalog, expected in zip(sdss, [(14.4, 2.970, 2.83, 3.10), (13.1, 2.793, 2.62, 2.95)], strict=True):
        k = ts.fit_evolution(catalog)
        assert (len(catalog), round(ts.efron_petrosian_tau(catalog).z, 1)) == (14953, expected[0])
        assert_allclose(k.value, expected[1], atol=0.002)
        assert_allclose(k.interval(), expected[2:], atol=0.006)


def test_the_swift_bursts_evolve_as_published(real_data):
    survey = mocks.survey(z_range=(0, 10), cosmology=FlatLambdaCDM(70, 0.27), faint_limit=2e-8 * u.erg / u.cm**2 / u.s)
    bursts = survey.observe(ts.read(real_data / "grb/swift_grbs.ecsv"), z="z", luminosity="L")
    k = ts.fit_evolution(bursts)
    assert (len(bursts), round(ts.efron_petrosian_tau(bursts).z, 2)) == (127, 4.69)
    assert_allclose(k.value, 2.425, atol=0.002)
    assert_allclose(k.interval(), [2.04, 2.82], atol=0.006)


def test_a_completeness_function_is_not_asked_about_no_rows():
    survey = mocks.survey(completeness=lambda flux, z: 0.9 + 0 * z)
    assert len(survey.observe({"z": [5.0], "flux": [17.0]})) == 0
