"""The same objects give the same answer, whether they are observed at once or in many small fields."""

import pickle

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose

import truncsurv as ts
from validation.mock_surveys import COSMOLOGY

BINS = np.arange(-22.5, -18.4, 1.0)
TRUTH = ts.lf.SchechterMag(phi_star=3e-3, m_star=-21.0, alpha=-1.2)


def survey(area, limit=21.5 * u.mag, far=0.8):
    return ts.Survey(area=area * u.deg**2, z_range=(0.005, far), cosmology=COSMOLOGY, faint_limit=limit, k_correction=0)


def in_fields(table, count, make, **columns):
    return sum(make().observe(table[index::count], **columns) for index in range(count))


def phi(result):
    return np.ma.filled(result.to_table()["phi"].value, np.nan)


@pytest.fixture(scope="module")
def galaxies():
    table = Table(survey(6).simulate(TRUTH, luminosity_range=(-25, -15), rng=0))["z", "flux"]
    table["M"] = (table["flux"].value - COSMOLOGY.distmod(table["z"]).value) * u.mag
    return table


def with_own_k(galaxies, growth):
    table = galaxies.copy()
    rate = 2 - 0.4 * (table["M"].value + 20) + np.random.default_rng(1).normal(0, 0.4, len(table))
    table["flux"] += rate.clip(0) * growth(table["z"].value)
    return table[table["flux"] < 21.5]


@pytest.mark.parametrize(("growth", "words"), [(np.log1p, "log(1 + z)"), (lambda z: z, "z")])
def test_own_k_corrections_are_learnt_from_all_the_fields(galaxies, growth, words):
    table = with_own_k(galaxies, growth)
    whole = survey(6).observe(table, flux="flux", luminosity="M")
    parted = in_fields(table, 200, lambda: survey(0.03), flux="flux", luminosity="M")
    assert parted.describe()[-1].endswith(f"grow with {words}")
    result = ts.lf.cminus(parted, BINS)
    assert result.k == 0
    assert_allclose(phi(result), phi(ts.lf.cminus(whole, BINS)), rtol=0.01)
    assert_allclose(phi(result), phi(ts.lf.vmax(survey(6).observe(galaxies), BINS)), rtol=0.15)


def test_a_limit_that_is_too_deep_is_refused_in_small_fields(galaxies):
    catalog = in_fields(galaxies[:2000], 100, lambda: survey(0.01, 23.5 * u.mag))
    with pytest.raises(ts.InputError, match="short of the survey's limit"):
        ts.lf.vmax(catalog, BINS)


def test_small_fields_with_their_own_limits_are_complete_as_far_as_one_is(galaxies):
    table = galaxies[:: len(galaxies) // 2000]
    table["limit"] = np.full(len(table), 21.5) * u.mag
    whole, parted = (in_fields(table, count, lambda count=count: survey(1 / count, "limit")) for count in (1, 200))
    bins = np.arange(-22.5, -16.4, 1.0)
    assert_allclose(phi(ts.lf.vmax(parted, bins)), phi(ts.lf.vmax(whole, bins)), rtol=0.01)


def test_subpopulations_share_their_sky_however_they_were_made(galaxies):
    is_red = np.arange(len(galaxies)) % 2 == 0
    deep, shallow = survey(6).observe(galaxies), survey(6, 21 * u.mag).observe(galaxies)
    pairs = [
        (deep[is_red] & shallow, deep[~is_red] & shallow),
        (deep[is_red], survey(6).observe(galaxies)[~is_red]),
        (deep[is_red], pickle.loads(pickle.dumps(deep[~is_red]))),
    ]
    for red, blue in pairs:
        assert (red + blue).describe()[0].startswith(f"{len(red) + len(blue)} objects in 6 deg2,")


def test_an_empty_search_draws_all_its_limits():
    result = ts.lf.cminus(survey(1, 17.8 * u.mag, 0.15).observe({}), np.arange(-24, -15.0))
    limits = result.to_table()["phi_upper"].value
    low, high = result.plot().get_ylim()
    assert low < limits.min() < limits.max() < high


def test_mistakes_with_few_objects_are_named(galaxies):
    with pytest.raises(ts.InputError, match="empty"):
        ts.lf.jackknife(ts.lf.cminus, survey(1).observe(galaxies[:0]), BINS, regions="z")
    with pytest.raises(ts.InputError, match="beyond"):
        survey(6).observe(galaxies)[10**7]


def test_a_file_with_only_a_heading_is_a_field_that_found_nothing(command, tmp_path):
    (tmp_path / "none.csv").write_text("z,flux,logM\n")
    status, printed, _ = command("lf", tmp_path / "none.csv", "--survey", "data/masses.toml", "--bins", -22, -20, 1)
    assert (status, "0 objects in 40 deg2" in printed) == (0, True)
    masses = "data/masses.ecsv", "--survey", "data/masses.toml", "--quantity", "logM"
    status, printed, _ = command("lf", *masses, "--add", tmp_path / "none.csv", "data/masses.toml")
    assert (status, "80 deg2 (2 fields, 1 of them empty)" in printed) == (0, True)


def test_counts_stop_at_the_limit_of_a_survey_file(command, tmp_path):
    line = "counts", "data/masses.ecsv", "flux", "--bins", 16, 19, 1, "--survey"
    assert command(*line, "data/masses.toml", "-o", tmp_path / "counts.ecsv")[0] == 0
    table = Table.read(tmp_path / "counts.ecsv")
    assert_allclose(np.ma.filled(table["differential"], np.nan), table["count"] / 40 / [1, 0.77, np.nan])
    (tmp_path / "partial.toml").write_text('area = "40 deg2"\ncompleteness = 0.5')
    assert "completeness" in command(*line, tmp_path / "partial.toml")[2]
