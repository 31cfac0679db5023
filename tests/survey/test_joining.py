import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose

import truncsurv as ts
from truncsurv.survey.region import Region
from validation import mock_surveys as mocks
from validation.mock_surveys import COSMOLOGY, bare, pulls, worst_pull

BINS = np.arange(-22.5, -18.4, 1.0)


@pytest.fixture(scope="module")
def table():
    return mocks.survey(30).simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=0)


def test_a_search_that_found_nothing_gives_upper_limits():
    volume = np.diff(COSMOLOGY.comoving_volume([0.005, 0.15]).value)[0] * (u.deg**2).to(u.sr) / (4 * np.pi)
    for nothing in (Table(), Table(names=("z", "flux")), {"z": [], "flux": []}, {"z": [0.1], "flux": [18.0]}):
        catalog = mocks.survey(1).observe(nothing)
        for method in (ts.lf.vmax, ts.lf.page_carrera, ts.lf.cminus, ts.lf.swml):
            result = method(catalog, [-24, -23, -12, -11])
            found = result.to_table(0.9)
            assert (bare(found["phi"])[0], bool(found["phi"].mask[2])) == (0, True)
            assert_allclose(bare(found["phi_upper"])[0], -np.log(0.05) / volume, rtol=1e-5)
            assert "phi_upper" in str(result)
            assert result.plot().lines
    assert len(catalog.to_table()) == 0
    for call in (lambda: ts.lf.fit(catalog, "schechter"), lambda: ts.fit_evolution(catalog)):
        with pytest.raises(ts.IdentifiabilityError):
            call()


@pytest.mark.parametrize("fields", [40, 600])
def test_empty_fields_count(fields):
    rng = np.random.default_rng(fields)
    pointings = mocks.pointings(rng, fields, 0.0025 if fields == 40 else 0.005)
    catalog = sum(pointings)
    assert sum(len(each) == 0 for each in pointings) > 0.6 * fields
    bins = [-22, -20.5] if fields == 40 else BINS
    for method in (ts.lf.vmax, ts.lf.page_carrera, ts.lf.cminus, ts.lf.swml):
        assert np.abs(pulls(method(catalog, bins), mocks.SCHECHTER)).max() < 2.5
    if fields == 600:
        assert worst_pull(ts.lf.fit(catalog, "schechter"), mocks.SCHECHTER) < 3
    one_by_one = sum(Region(each.fields).volume(catalog.objects.nominal) for each in pointings)
    assert_allclose(catalog.vmax.value, one_by_one, rtol=2e-3)


def test_halves_of_one_sky_add_up_to_the_whole(table):
    half = mocks.survey(15)
    halves, whole = half.observe(table[::2]) + half.observe(table[1::2]), mocks.survey(30).observe(table)
    for method in (ts.lf.vmax, ts.lf.cminus):
        found, expected = (method(each, BINS).to_table() for each in (halves, whole))
        assert_allclose(bare(found["phi"]), bare(expected["phi"]), rtol=1e-9)
        assert_allclose(bare(found["phi_error"]), bare(expected["phi_error"]), rtol=1e-6)


def test_subpopulations_share_their_sky(table):
    table = table.copy()
    table["z"][:7] = 1.0
    catalog, is_red = mocks.survey(30).observe(table), np.arange(len(table)) % 3 == 0
    red, blue = catalog[is_red], catalog[~is_red[catalog.rows]]
    assert red.rows.tolist() == [row for row in catalog.rows if row % 3 == 0]
    phi = [bare(ts.lf.vmax(each, BINS).to_table()["phi"]) for each in (red, blue, red + blue, catalog)]
    assert_allclose([phi[0] + phi[1], phi[2]], [phi[3], phi[3]])
    assert (len(catalog[:5]), len(catalog[[3, 1]]), len(catalog[[]])) == (5, 2, 0)
    with pytest.raises(ts.InputError, match="twice"):
        catalog[[1, 1]]


def test_the_same_objects_twice_are_refused(table):
    catalog, deeper = mocks.survey(30).observe(table), mocks.survey(5, faint_limit=17.8 * u.mag)
    others = catalog, catalog[10:12], mocks.survey(30).observe(table[::-1]), deeper.observe(table[:40])
    for other in others:
        with pytest.raises(ts.InputError, match="count twice"):
            catalog + other


def test_rounded_catalogs_of_other_sky_are_not_taken_for_copies():
    tables = [mocks.survey(200).simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=seed) for seed in range(4)]
    for each in tables:
        each.round({"z": 2, "flux": 1})
    a, b, c, d = (mocks.survey(200).observe(each) for each in tables)
    assert len((a + b) + (c + d)) == len(a) + len(b) + len(c) + len(d)


def test_more_than_the_sky_is_refused_unless_the_fields_take_different_objects():
    first = mocks.survey(30_000, bright_limit=15 * u.mag).observe({})
    for other in (mocks.survey(30_000, faint_limit=15 * u.mag), mocks.survey(30_000, z_range=(0.15, 0.3))):
        assert len((first + other.observe({})).parts) == 2
    with pytest.raises(ts.InputError, match="60000 deg2.*more than the sky"):
        first + mocks.survey(30_000, faint_limit=16 * u.mag).observe({})


def test_a_tiny_field_changes_no_volume(table):
    table, rng = table.copy(), np.random.default_rng(0)
    table["limit"] = rng.uniform(16.5, 17.77, len(table)) * u.mag
    table["S"] = 10 ** (rng.normal(0.1, 0.3, len(table)) - 0.4 * (table["flux"].value - 17)) * u.mJy
    radio = mocks.survey(30, faint_limit=1 * u.mJy, k_correction=None, spectral_index=-0.7).observe(table, flux="S")
    for catalog in (mocks.survey(30, faint_limit="limit").observe(table), mocks.survey(30).observe(table) & radio):
        for found in ({}, {"z": [0.1], "flux": [17.0]}):
            joined = catalog + mocks.survey(1e-6).observe(found)
            assert_allclose(joined.vmax[: len(catalog)], catalog.vmax, rtol=1e-5)
            phi = [bare(ts.lf.cminus(each, BINS).to_table()["phi"]) for each in (joined, catalog)]
            assert_allclose(*phi, rtol=0.01)


def test_fields_of_every_kind_together():
    def chance(magnitude, z):
        return np.clip(-0.3 * (magnitude + 18), 0, 0.9)

    own = mocks.survey(150, faint_limit="limit")
    mapped = ts.Survey(
        area=20 * u.deg**2,
        z_range=(0.05, 0.2),
        cosmology=COSMOLOGY,
        selection=chance,
        luminosity_range=(-25, -18) * u.mag,
    )
    keywords = {"luminosity_range": (-25, -15), "rng": np.random.default_rng(3)}
    catalog = sum(
        [
            own.observe(own.simulate(mocks.SCHECHTER, faint_limit=mocks.line_width_limit, **keywords)),
            mocks.catalog(mocks.survey(10, faint_limit=19.5 * u.mag), **keywords),
            mocks.catalog(mapped, **keywords),
            mocks.survey(1e-4).observe({}),
        ]
    )
    for method in (ts.lf.vmax, ts.lf.cminus):
        assert np.abs(pulls(method(catalog, np.arange(-23, -15.9, 1.0)), mocks.SCHECHTER)).max() < 3
    assert worst_pull(ts.lf.fit(catalog, "schechter"), mocks.SCHECHTER) < 3


def test_catalogs_that_count_different_things_are_refused(table):
    table = table.copy()
    table["mass"] = 1e10 * u.Msun
    radio = mocks.survey(faint_limit=1 * u.mJy).observe({})
    for other, message in ((radio, "same band"), (mocks.survey().observe(table, quantity="mass"), "same thing")):
        with pytest.raises(ts.InputError, match=message):
            mocks.survey().observe({}) + other
