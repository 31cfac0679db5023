import pickle

import astropy.units as u
import numpy as np
import pytest
import twins
from astropy.table import QTable, Table
from numpy.testing import assert_allclose

import truncsurv as ts


def km(text, scale=1.0, shift=0.0, **keywords):
    cells = text.split()
    values = np.array([float(cell.lstrip("<>")) for cell in cells]) * scale + shift
    return ts.kaplan_meier(ts.Sample(values, limit_flag=[cell[0] * (cell[0] in "<>") for cell in cells], **keywords))


def test_mean_of_negative_values_follows_a_shift():
    mean = km("-3 <-2 -1 1 2").mean()
    assert_allclose([mean.value, mean.error], [-0.8, 0.91214], atol=5e-6)
    assert_allclose(km("-3 <-2 -1 1 2", shift=10).mean().value, 9.2)


@pytest.mark.parametrize("scale", [1e-15, 1e42])
def test_mean_at_any_scale(scale):
    assert_allclose(km("1 <2 3 4 5 6", scale).mean().value / scale, 20 / 6)


def test_a_limit_lies_below_a_detection_at_the_same_value():
    assert km("1 2 <2 3").cdf(1) == pytest.approx(0.5)


def test_a_quantile_beyond_every_detection_is_a_limit():
    curve = km("<2 <3 <4 5 6")
    median = curve.median()
    assert (median.limit, median.value, median.interval()[0]) == ("<", 4, -np.inf)
    assert curve.mean().limit == "<"
    assert np.isnan(curve.cdf(1))
    assert curve.cdf_bounds(1) == pytest.approx((0, 0.6))
    assert (km("<1 <2 3 4").median().limit, km("<1 <2 3 4").median().value) == ("<", 2.5)


def test_a_quantile_on_a_flat_step_is_the_midpoint():
    assert (km("1 2 4 8").median().value, km("1 2 4 8", -1).median().value) == (3, -3)


def test_the_interval_of_a_median_inverts_the_band():
    median = km("<1 " + " ".join(map(str, range(2, 22)))).median()
    assert (median.value, tuple(median.interval(0.95)), median.interval(0.95).level) == (11, (7, 16), 0.95)


def test_beyond_the_last_object_the_band_is_binomial():
    assert km("1 2 3 4").interval(9, 0.95) == pytest.approx((0.025**0.25, 1))


def test_only_limits_determine_nothing():
    with pytest.raises(ts.IdentifiabilityError, match="only limits"):
        km("<1 <2")


@pytest.mark.parametrize("weight", [1, 100, 0.01])
def test_the_scale_of_weights_changes_nothing(weight):
    curve = km("1 2 3 4", weights=[weight] * 4)
    assert_allclose([curve.sf(2), curve.error(2)], [0.5, 0.25])


def test_the_median_is_the_same_in_flux_and_in_magnitudes():
    flux = ts.Sample([1, 2, 3, 4, 5] * u.mJy, detected=[1, 0, 0, 1, 1])
    assert ts.kaplan_meier(flux).median().value == 1 * u.mJy
    assert_allclose(ts.kaplan_meier(flux.to(u.ABmag)).median().value.value, 16.4)


def test_windows_are_closed_and_may_be_in_another_unit():
    curve = ts.lynden_bell(ts.Sample([1, 2, 3, 4], truncation=([0, 2, 0, 0], None)))
    assert_allclose(curve.sf([1, 2, 3, 4]), [2 / 3, 4 / 9, 2 / 9, 0])
    curve = ts.lynden_bell(ts.Sample([200, 400, 600] * u.mJy, faint_limit=[0.1, 0.3, 0.1] * u.Jy))
    assert_allclose(curve.sf([0.2, 0.4, 0.6] * u.Jy), [1 / 2, 1 / 4, 0])


@pytest.mark.parametrize("keywords", [{}, {"weights": [0.1, 0.7, 0.3, 0.2, 0.9]}, {"lower_limit": [0, 1, 0, 0, 0]}])
def test_a_gap_is_named_with_the_range_that_avoids_it(keywords):
    sample = ts.Sample([1, 2, 5, 6, 7], truncation=([0, 0, 4, 4, 4], None), **keywords)
    with pytest.raises(ts.IdentifiabilityError, match=r"between 2 and 4.*within=\(4.0, None\).*3 of 5"):
        ts.kaplan_meier(sample)
    assert ts.kaplan_meier(sample, within=(4, None)).cdf(7) == 1


def test_a_gap_under_upper_truncation():
    with pytest.raises(ts.IdentifiabilityError, match=r"between -4 and -2.*within=\(None, -4.0\)"):
        ts.lynden_bell(ts.Sample([-1, -2, -5, -6, -7], truncation=(None, [0, 0, -4, -4, -4])))


@pytest.mark.parametrize("within", [(0.5, 2.0), (None, 1.5), (0.7, None)])
@pytest.mark.parametrize("keyword", ["upper_limit", "lower_limit"])
def test_within_is_the_whole_curve_conditioned(within, keyword):
    rng = np.random.default_rng(1)
    sample = ts.Sample(
        np.append(rng.lognormal(size=200), [1e-3, 99]), **{keyword: np.append(rng.random(200) < 0.4, [0, 0])}
    )
    whole, part = ts.kaplan_meier(sample), ts.kaplan_meier(sample, within=within)
    low, high = whole.cdf([within[0] or -1, within[1] or 1e3])
    assert_allclose(part.cdf(1.0), (whole.cdf(1.0) - low) / (high - low))


@pytest.mark.parametrize(
    ("estimator", "keywords", "instead"),
    [
        (ts.kaplan_meier, {"limit_flag": ["<", "", ">"]}, "turnbull"),
        (ts.kaplan_meier, {"truncation": (0, 4)}, "efron_petrosian"),
        (ts.lynden_bell, {"upper_limit": [1, 0, 0]}, "kaplan_meier"),
        (ts.efron_petrosian, {"upper_limit": [1, 0, 0], "truncation": (0, 4)}, "turnbull"),
    ],
)
def test_an_estimator_names_the_one_that_suits(estimator, keywords, instead):
    with pytest.raises(ts.InputError, match=f"Use {instead}"):
        estimator(ts.Sample([1, 2, 3], **keywords))


@pytest.mark.parametrize("decimals", [1, 9])
def test_weighted_curves_and_errors_match_the_slow_twin(decimals):
    rng = np.random.default_rng(2)
    values, censored, weights = rng.normal(size=60).round(decimals), rng.random(60) < 0.3, rng.uniform(0.5, 3, 60)
    entry = np.where(rng.random(60) < 0.5, -9, (values - rng.exponential(size=60)).round(decimals))

    def fit(weights):
        return ts.kaplan_meier(ts.Sample(values, lower_limit=censored, truncation=(entry, None), weights=weights))

    for at in (-0.5, 0.4):
        assert_allclose(fit(weights).sf(at), twins.product_limit_sf(values, censored, entry, weights, at))
        assert_allclose(fit(None).sf(at), twins.product_limit_sf(values, censored, entry, np.ones(60), at))
        assert_allclose(
            fit(weights).error(at), twins.jackknife_error(lambda w, at=at: fit(w).sf(at), weights), rtol=1e-6
        )
    assert_allclose(fit(weights).mean().error, twins.jackknife_error(lambda w: fit(w).mean().value, weights), rtol=1e-6)


def test_results_are_immutable_and_survive_ecsv_and_pickling(tmp_path):
    curve = km("<1 2 3 5", unit="dex(Jy)")
    with pytest.raises(AttributeError):
        curve.method = ""
    QTable(curve.to_table()).write(tmp_path / "curve.ecsv")
    table = Table.read(tmp_path / "curve.ecsv")
    assert (table.meta["method"], table["x"].unit, table["l_x"][0]) == ("Kaplan-Meier", u.dex(u.Jy), "<")
    assert_allclose(table["cdf"], [0.25, 0.5, 0.75, 1])
    assert str(pickle.loads(pickle.dumps(curve.median()))) == str(curve.median())


def test_html_keeps_names_as_text():
    html = ts.kaplan_meier(ts.Sample("<b>x", data={"<b>x": [1, 2]}))._repr_html_()
    assert "&lt;b&gt;x" in html
    assert "<b>x" not in html


def floats(values):
    return np.array(values, dtype=float)


@pytest.mark.parametrize(
    ("entry", "types"), [("kaplan_meier", (1, 2)), ("kaplan_meier_type1", (1,)), ("kaplan_meier_type2", (2,))]
)
def test_beryllium_matches_r(reference, entry, types):
    table, values = reference("beryllium")
    table, expected = table[np.isin(table["Type"], types)], values[entry]
    curve, at = ts.kaplan_meier(ts.Sample("logN_Be", data=table, unit="dex", detected="Ind_Be")), expected["value"][:-1]
    found = [curve.cdf(at), curve.error(at), *curve.interval(at, 0.95)]
    assert_allclose(found, [expected[name][:-1] for name in ("cdf", "se", "lower", "upper")], rtol=1e-6)
    mean = expected["restricted_mean"]["at_lowest_value"]
    assert_allclose([curve.mean().value.value, curve.mean().error.value], [mean["mean"], mean["se"]], rtol=1e-6)
    quantiles = expected["quantiles"]
    for q, value, lower, upper in zip(*(quantiles[name] for name in ("p", "value", "lower", "upper")), strict=True):
        found = [curve.quantile(q).value.value, *(end.value for end in curve.quantile(q).interval(0.95))]
        assert_allclose(found, [value, -np.inf if lower is None else lower, upper], rtol=1e-6)


@pytest.mark.parametrize(
    "entry", ["men_closed_after_816", "women_closed", "women_closed_after_816", "all_closed", "all_closed_after_816"]
)
def test_channing_matches_r(reference, entry):
    table, values = reference("channing")
    table = table[np.isin(table["gender"], {"men": [1], "women": [2], "all": [1, 2]}[entry.split("_")[0]])]
    sample = ts.Sample("age", data=table, lower_limit=table["death"] == 0, truncation=("ageentry", None))
    curve, expected = ts.kaplan_meier(sample, within=(816.5, None) if "816" in entry else None), values[entry]
    at, defined = expected["time"], ~np.isnan(floats(expected["se"]))
    lower, upper = curve.interval(at, 0.95)
    assert_allclose(curve.sf(at), expected["survival"], atol=1e-9)
    found = np.array([curve.error(at), 1 - upper, 1 - lower])
    assert_allclose(
        found[:, defined], floats([expected[name] for name in ("se", "lower", "upper")])[:, defined], rtol=1e-6
    )
    assert curve.median().value == expected["median"]


def test_the_channing_men_run_out(reference):
    table = reference("channing")[0]
    table = table[table["gender"] == 1]
    with pytest.raises(ts.IdentifiabilityError, match=r"between 781 and 782.*within=\(782.0, None\)"):
        ts.kaplan_meier(ts.Sample("age", data=table, lower_limit=table["death"] == 0, truncation=("ageentry", None)))


@pytest.mark.parametrize(
    ("name", "column", "window"), [("aids", "induction_time", (None, "upper")), ("ep_quasars", "y", ("lower", None))]
)
@pytest.mark.parametrize("estimator", [ts.lynden_bell, ts.efron_petrosian])
def test_one_sided_truncation_matches_r(reference, name, column, window, estimator):
    table, values = reference(name)
    curve, expected = estimator(ts.Sample(column, data=table, truncation=window)), values["lynden_bell"]
    assert_allclose(curve.cdf(expected["value"]), expected["cdf"], rtol=1e-6)
    assert_allclose(curve.error(expected["value"][:-1]), expected["se"][:-1], rtol=1e-6)
    assert_allclose(curve.log_likelihood, expected["loglik"], rtol=1e-9)


@pytest.mark.parametrize(("name", "expected"), [("lupus", (15.063, 3.222)), ("upper_sco", (4.633, 2.651))])
def test_disk_masses_match_asurv(real_data, name, expected):
    table = ts.read(real_data / f"catalogues/{name}_dust.ipac.txt")
    mean = ts.kaplan_meier(ts.Sample("MDust", data=table, detected="det", unit="earthMass")).mean()
    assert (round(mean.value.value, 3), round(mean.error.value, 3), mean.limit) == (*expected, "<")
