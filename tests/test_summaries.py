"""Summaries, trends, pairs of groups, and slopes for each group."""

import astropy.units as u
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import truncsurv as ts
from validation.mock_surveys import bare


def disks(real_data, name):
    table = ts.read(real_data / f"catalogues/{name}_dust.ipac.txt")
    return ts.Sample("MDust", data=table, detected="det", unit="earthMass")


def test_lupus_and_upper_sco(real_data):
    summary = ts.summarize({"Lupus": disks(real_data, "lupus"), "Upper Sco": disks(real_data, "upper_sco")})
    table = summary.to_table()
    assert table["group", "n", "n_limits"].as_array().tolist() == [("Lupus", 69, 11), ("Upper Sco", 75, 22)]
    assert_allclose([bare(table["mean"]), bare(table["e_mean"])], [[15.063, 4.633], [3.222, 2.651]], atol=6e-4)
    assert summary.means["Lupus"].text.startswith("15.04 to 15.06")
    assert_allclose(list(table["detected_lower", "detected_upper"][0]), stats.beta(58.5, 11.5).interval(0.6827))


def test_the_xcold_gass_trend_in_one_command(real_data, command, tmp_path):
    path = real_data / "catalogues/xCOLDGASS_PubCat.fits"
    limits = "--upper-limit", "FLAG_CO=2", "--limit-value", "LIM_LOGMH2", "--weights", "WEIGHT"
    outputs = "--output", tmp_path / "t.ecsv", "--plot", tmp_path / "t.png"
    line = "trend", path, "LOGMH2", "LOGMSTAR", "--minus", "LOGMSTAR", "--bins", 9, 11.5, 0.5
    assert command(*line, *limits, *outputs)[0] == 0
    gas = ts.read(path)
    gas = gas[(gas["LOGMSTAR"] >= 10) & (gas["LOGMSTAR"] < 10.5)]
    mass = ts.Sample("LOGMH2", data=gas, upper_limit=gas["FLAG_CO"] == 2, limit_value="LIM_LOGMH2", weights="WEIGHT")
    table = ts.read(tmp_path / "t.ecsv")
    assert (table["n"].sum(), table["l_median"][-1]) == (532, "<")
    assert table["median"][2] == pytest.approx(ts.kaplan_meier(mass - gas["LOGMSTAR"]).median().value)


def test_a_trimmed_table_keeps_its_limits(tmp_path):
    table = ts.summarize(ts.Sample([1.0, 2, 3, 6], upper_limit=[1, 0, 0, 0])).to_table()
    table["n", "mean"].write(tmp_path / "mean.tex")
    assert "$<3" in (tmp_path / "mean.tex").read_text()


def test_a_bounded_mean_by_hand():
    values = [1, 2, 3, 6]
    mean = ts.kaplan_meier(ts.Sample(values * u.mJy, upper_limit=[1, 0, 0, 0])).mean()
    assert_allclose([mean.least.value, mean.value.value], [2.75, 3])
    assert mean.interval()[0].value == pytest.approx(2.75 - mean.error.value, rel=1e-4)
    for unit in (u.dex, u.ABmag, None):
        assert ts.kaplan_meier(ts.Sample(values, unit=unit, limit_flag=["<", "", "", ""])).mean().least is None


def test_a_trend_by_hand():
    y = ts.Sample([1, 2, 3, 4, 5, 7, 9, 50], upper_limit=[1, 1, 1, 0, 0, 0, 0, 0], counts=[1, 1, 1, 1, 1, 1, 2, 1])
    trend = ts.trend(y, [0, 0, 0, 2, 2, 2, 3, 9], [0, 1, 2, 3], quantiles=[0.3])
    table = trend.to_table()
    assert (table["n"].tolist(), table["l_median"].tolist()) == ([3, 0, 5], ["<", "", ""])
    assert_allclose([bare(table[name]) for name in ("median", "q30")], [[2, np.nan, 7], [1, np.nan, 5]])
    assert_allclose(bare(table["mean"]), [2, np.nan, 6.8])
    assert "1 objects lie outside" in str(trend)


def test_weights_count_in_every_column():
    values, is_limit, times = np.arange(1.0, 7), [0, 1, 0, 0, 1, 0], [1, 3, 1, 2, 1, 4]
    weighted, repeated = (
        ts.summarize(ts.Sample(values, upper_limit=is_limit, **{name: times})).to_table()
        for name in ("weights", "counts")
    )
    for name in ("detected", "mean", "median"):
        assert_allclose(weighted[name], repeated[name])
    assert weighted["detected_lower"][0] < repeated["detected_lower"][0]


def test_pairs_are_the_tests_of_two_groups_under_holms_rule():
    rng = np.random.default_rng(0)
    group = np.repeat(list("abc"), 60)
    mass = rng.normal(np.repeat([0, 0.3, 0.6], 60))
    true = mass + rng.normal(np.repeat([0, 0.1, 0.7], 60))
    sample = ts.Sample(true.clip(-1), upper_limit=true < -1, data={"group": group, "mass": mass})
    table = ts.compare(sample, by="group", control="mass").pairwise().to_table()
    alone = [ts.compare(sample[group != other], by="group", control="mass") for other in "cba"]
    assert table["first", "second"].as_array().tolist() == [("a", "b"), ("a", "c"), ("b", "c")]
    assert_allclose([table["z"], table["pvalue"]], [[each.z for each in alone], [each.pvalue for each in alone]])
    expected = np.maximum.accumulate(np.sort(table["pvalue"]) * [3, 2, 1]).clip(max=1)
    assert_allclose(np.sort(table["pvalue_adjusted"]), expected)


def test_a_slope_for_each_group_is_the_separate_lines():
    rng = np.random.default_rng(1)
    x, field = rng.normal(5, 1, 90), np.repeat([3, 1, 2], 30)
    y = field * x + rng.normal(size=90)
    fit = ts.tobit(ts.Sample(y, data={"x": x, "field": field}), ["x:field"])
    for level in (1, 2, 3):
        slope, intercept = np.polyfit(x[field == level], y[field == level], 1)
        assert fit.params[f"x[{level}]"] == pytest.approx(slope)
        assert fit.predict({"x": [2.0], "field": [level]}) == pytest.approx(intercept + 2 * slope)


def test_numbers_at_risk_by_hand():
    late = ts.Sample([2, 3, 3, 5, 6], lower_limit=[0, 1, 0, 0, 0], truncation=([0, 0, 2.5, 0, 4], None))
    assert ts.kaplan_meier(late).to_table()["at_risk"].tolist() == [3, 3, 2, 1]
    faint = ts.Sample([1, 2, 3, 4] * u.mJy, detected=[1, 0, 1, 1])
    assert ts.kaplan_meier(faint).to_table()["at_risk"].tolist() == [1, 3, 4]
