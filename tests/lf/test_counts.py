"""Number counts, the test of completeness, and the cumulative function."""

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose
from scipy.special import expit

import truncsurv as ts
from truncsurv.lf.estimators.completeness_test import rauzy_statistic
from validation import mock_surveys as mocks
from validation.mock_surveys import bare


def test_counts_by_hand():
    table = ts.number_counts([1.0, 2, 10, 500, 0.5] * u.mJy, [1, 10, 100], area=2 * u.deg**2).to_table()
    assert (table["count"].tolist(), table["differential"].unit) == ([2, 1], (u.deg**2 * u.dex) ** -1)
    assert_allclose([bare(table[name]) for name in ("differential", "cumulative")], [[1, 0.5], [2, 1]])
    assert_allclose(bare(table["cumulative_error"]), [1, 2**-0.5])
    table = ts.number_counts([18.2, 19.1, 19.4, 12] * u.mag, [18, 19, 19.5], area=1 * u.deg**2).to_table()
    assert_allclose([bare(table[name]) for name in ("differential", "cumulative")], [[1, 4], [2, 4]])
    nothing = ts.number_counts([] * u.mJy, [1, 10], area=1 * u.deg**2).to_table()
    assert_allclose(bare(nothing["cumulative_upper"]), 1.841, rtol=1e-3)


def test_counts_under_uneven_depth_are_euclidean():
    rng = np.random.default_rng(0)
    flux, depths = rng.pareto(1.5, 200_000) + 1, 10 ** rng.uniform(0.2, 1.2, 5000)
    found = flux[flux >= rng.choice(depths, flux.size)] * u.mJy
    curve = ts.area_curve(depths * u.mJy, 0.002 * u.deg**2)
    result = ts.number_counts(found.to(u.Jy), np.arange(0, 2.1, 0.25) * u.dex(u.mJy), area=curve)
    table = result.to_table()[1:]
    above = 20_000 * table["bin_low"].physical.value ** -1.5
    assert (np.abs(bare(table["cumulative"]) - above) < 3 * bare(table["cumulative_error"])).all()
    assert (
        np.abs(bare(table["differential"]) - above * (1 - 10**-0.375) / 0.25) < 3 * bare(table["differential_error"])
    ).all()
    assert result.to_table()["cumulative"].mask[0]
    assert_allclose(result.plot().lines[0].get_ydata()[:4], 1.5 * 20_000 * 1e-3**1.5, rtol=0.1)


def test_counts_refuse_what_they_cannot_place():
    with pytest.raises(ts.InputError, match="limits inside the bins.*row 1"):
        ts.number_counts(ts.Sample([3, 2, 0.5] * u.mJy, upper_limit=[0, 1, 1]), [1, 10], area=1 * u.deg**2)
    with pytest.raises(ts.InputError, match="no unit"):
        ts.number_counts([3.0], [1, 10], area=1 * u.deg**2)
    with pytest.raises(ts.InputError, match="fainter than any of the area"):
        ts.number_counts([1.5] * u.mJy, [1, 10], area=ts.area_curve([2.0] * u.mJy, 1 * u.deg**2))


def test_the_counts_command(command, tmp_path):
    outputs = "-o", tmp_path / "n.ecsv", "--plot", tmp_path / "n.png", "--overwrite"
    flux = ts.read("data/radio.ecsv")["flux"]
    for area in (("--area", "500 deg2", "--bins", -2, 0, 0.5), ("--survey", "data/radio.toml")):
        assert command("counts", "data/radio.ecsv", "flux", *area, *outputs)[0] == 0
        first = Table.read(tmp_path / "n.ecsv")[0]
        assert_allclose(first["cumulative"], np.count_nonzero(flux >= 10 ** first["bin_low"]) / 500)
        assert 10 ** first["bin_low"] > 0.005


def test_rauzy_s_statistic_is_the_plain_sum():
    rng = np.random.default_rng(0)
    low = rng.random(200)
    brightness = low + rng.exponential(0.5, 200)
    partners = (low <= low[:, None]) & (brightness >= low[:, None])
    n, r = partners.sum(axis=1), (partners & (brightness >= brightness[:, None])).sum(axis=1)
    expected = np.sum(r / (n + 1) - 0.5) / np.sqrt(np.sum((n - 1) / (12 * (n + 1))))
    assert_allclose(rauzy_statistic(brightness, low, np.full(200, np.inf), np.ones(200)), expected)


@pytest.mark.parametrize("kind", ["walled galaxies", "evolving quasars", "quasars with a bright limit"])
def test_the_limit_of_completeness_is_found(kind):
    if kind == "walled galaxies":
        survey, model, edge = mocks.survey(200, faint_limit=18.5 * u.mag), mocks.walled, 17.6
    else:
        bright = 16.5 * u.mag if "bright" in kind else None
        survey, model, edge = (
            mocks.quasar_survey(1500, faint_limit=20 * u.mag, bright_limit=bright),
            mocks.EVOLVING,
            19.1,
        )
    table = survey.simulate(model, luminosity_range=(-31, -15), rng=1)
    whole = ts.lf.completeness_test(survey.observe(table))
    assert_allclose(whole.limit, survey.faint_limit)
    assert np.abs(whole.statistic).max() < 3.5
    is_found = np.random.default_rng(1).random(len(table)) < expit((edge + 0.15 - table["flux"].value) / 0.05)
    result = ts.lf.completeness_test(survey.observe(table[is_found]))
    assert edge - 0.05 < result.limit.value < edge + 0.3
    assert (result.to_table()["statistic"][-1] < -3, result.plot().xaxis_inverted()) == (True, True)


def test_the_cumulative_function_by_hand_and_on_evolving_quasars():
    survey = ts.Survey(area=3 * u.sr, distance_range=(0, 100) * u.pc, faint_limit=10 * u.mag)
    stars = survey.observe({"distance": [10, 20, 90.0], "luminosity": [8.0, 4, 3]}, luminosity="luminosity")
    # The faintest star could have been found in the place of one brighter, and so could the next.
    assert_allclose(ts.lf.cumulative(stars).to_table()["fraction"], [1, 1 / 2, 1 / 4])
    catalog = mocks.catalog(mocks.quasar_survey(600), mocks.EVOLVING)
    result = ts.lf.cminus(catalog, [-28, -27], evolution=3.5).cumulative(n_resamples=60)
    table = result.to_table(0.997)
    magnitude = np.arange(-30.995, -18, 0.01)
    truth = np.interp(table["luminosity"].value, magnitude + 0.005, np.cumsum(mocks.EVOLVING(magnitude)) * 0.01)
    assert ((table["lower"].value < truth) & (truth < table["upper"].value))[table["count"] > 30].all()
    assert (np.diff(table["cumulative"]) <= 0).all()
    assert "z = 0" in result.plot().get_xlabel()
