import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose

import truncsurv as ts
from truncsurv.curves.estimating import fit_turnbull


def test_limits_both_ways_by_hand():
    curve = ts.turnbull(ts.Sample([-1.5, -2, -1, 1], limit_flag=["<", "", "", ">"]))
    table = curve.to_table()
    assert (table["x"].tolist(), table["l_x"].tolist(), curve.mean().limit) == ([-2, -1, 1], ["", "", ">"], ">")
    assert_allclose(table["mass"], [0.5, 0.25, 0.25])


def test_intervals_by_hand():
    curve = ts.turnbull(ts.Sample.between([1, 2, 5], [3, 4, 6]))
    assert_allclose([curve.sf(4), curve.error(4), *curve.cdf_bounds(2.5)], [1 / 3, (2 / 27) ** 0.5, 0, 2 / 3])
    assert np.isnan(curve.cdf(2.5))


def test_mass_beyond_limits_on_both_sides_leaves_no_mean():
    assert np.isnan(ts.npmle(ts.Sample([1, 2, 3], limit_flag=["<", "", ">"])).mean().value)


@pytest.mark.parametrize("kind", ["limits", "limits and entry", "windows"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_general_kernel_reproduces_the_special_ones(kind, weighted):
    rng = np.random.default_rng(0)
    values = rng.normal(size=150).round(1)
    window = np.where(rng.random(150) < 0.5, -9, values - rng.integers(0, 20, 150) / 10), values + 1.5
    keywords = {"truncation": window} if kind == "windows" else {"lower_limit": rng.random(150) < 0.3}
    keywords |= {"truncation": (window[0], None)} if kind == "limits and entry" else {}
    sample = ts.Sample(values, weights=rng.uniform(1, 1 + weighted, 150), **keywords)
    general, special = ts.Distribution("", sample, fit_turnbull(sample)), ts.npmle(sample)
    at = [-1, 0, 1]
    assert_allclose([general.cdf(at), general.error(at)], [special.cdf(at), special.error(at)], rtol=1e-6)
    assert_allclose(
        [general.log_likelihood, general.mean().error], [special.log_likelihood, special.mean().error], rtol=1e-6
    )
    assert ts.turnbull(ts.Sample([1, 2, 2, 3], upper_limit=[0, 0, 1, 0])).cdf(1) == pytest.approx(0.5)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("truncated", [False, True])
def test_no_distribution_on_a_fine_grid_does_better(seed, truncated):
    rng = np.random.default_rng(seed)
    true = rng.integers(-6, 6, 60)
    widths = rng.choice([0, 1, 2, 3, np.inf], (2, 60), p=[0.3, 0.2, 0.2, 0.2, 0.1])
    widths[:, (widths == 0).any(axis=0) | np.isinf(widths).all(axis=0)] = 0
    low, high = true - widths[0], true + widths[1]
    window = true + np.array([[-1], [1]]) * rng.choice([3, 5, np.inf] if truncated else [np.inf], (2, 60))
    curve = ts.turnbull(ts.Sample.between(low, high, truncation=tuple(window)))
    assert curve.log_likelihood == pytest.approx(
        twins.turnbull_log_likelihood(low, high, window, np.arange(-15, 15, 0.5)), abs=2e-3
    )
    assert "Kuhn-Tucker conditions hold to 1e-09" in str(curve)


def test_a_row_that_says_nothing_decides_nothing():
    curve = ts.npmle(ts.Sample([2, 3, 4, 5, 9], upper_limit=[1, 0, 0, 0, 1], truncation=([0, 0, 0, 0, 0.5], None)))
    assert curve.cdf_bounds(0.5) == pytest.approx((0, 0.25))


def test_tiny_truncated_samples_are_fitted_or_named_as_undetermined():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(300):
        true, widths, reach = (
            rng.integers(0, 9, 5),
            rng.integers(0, 3, 5) * rng.integers(1, 3, (2, 5)),
            rng.integers(0, 7, (2, 5)),
        )
        try:
            curve = ts.turnbull(
                ts.Sample.between(true - widths[0], true + widths[1], truncation=(true - reach[0], true + reach[1]))
            )
            outcomes.append(curve.to_table()["error"].max())
        except ts.IdentifiabilityError:
            outcomes.append(np.nan)
    assert (0.1 < np.isnan(outcomes).mean() < 0.9, np.nanmax(outcomes) < 100) == (True, True)


def test_truncation_that_splits_intervals_is_named():
    sample = ts.Sample.between([1, 1.5, 5, 6, 7], [2, 2.5, 6, 7, 8], truncation=([0, 0, 4, 4, 4], None))
    with pytest.raises(ts.IdentifiabilityError, match=r"within=\(5.0, None\)"):
        ts.turnbull(sample)
    assert ts.turnbull(sample, within=(5, None)).cdf(6) == pytest.approx(1 / 3)


@pytest.mark.parametrize(("entry", "treatments"), [("all", (1, 2)), ("treat1", (1,)), ("treat2", (2,))])
@pytest.mark.parametrize("closed", [False, True])
def test_bcdeter_matches_r(reference, entry, treatments, closed):
    table, values = reference("bcdeter")
    table, expected = table[np.isin(table["treat"], treatments)], values[f"turnbull_{entry}{'_closed' * closed}"]
    low, high = np.array(table["lower"], dtype=float), np.array(table["upper"].astype(float).filled(np.inf))
    inexact = low < high
    curve = ts.turnbull(
        ts.Sample.between(low + inexact * (-0.25 if closed else 0.5), high + inexact * (0.25 if closed else 0.5))
    )
    assert_allclose(curve.to_table()["mass"], expected["mass"], rtol=1e-6)
    assert_allclose(curve.log_likelihood, expected["loglik"], rtol=1e-9)


def test_a_histogram_spreads_limits_and_masks_what_is_unknown():
    curve = ts.kaplan_meier(ts.Sample([1, 2, 3, 4, 5, 6], unit="mJy", detected=[0, 1, 0, 1, 1, 1]))
    table = curve.histogram([0, 1, 4, 6]).to_table()
    assert table["count"].tolist() == [None, 1.5, 3]
    assert_allclose(table["error"][2], curve.error(3.5))
    magnitudes = ts.kaplan_meier(
        ts.Sample([18, 19, 20, 21, 22, 22], unit="mag", detected=[1, 1, 1, 1, 0, 0], bright_limit=17)
    )
    assert magnitudes.histogram([10, 15, 20, 21.5]).to_table()["count"].tolist() == [
        None,
        pytest.approx(2),
        pytest.approx(2),
    ]
    assert curve.histogram(3).plot().get_ylabel() == "Fraction in each bin"


def test_samples_reach_lifelines_and_scipy_the_right_way_round():
    from lifelines import KaplanMeierFitter
    from scipy import stats

    rng = np.random.default_rng(1)
    values = rng.normal(size=80).round(1)
    sample = ts.Sample(
        values, upper_limit=rng.random(80) < 0.3, truncation=(None, values + rng.choice([0.1, 1, 9], 80))
    )
    frame = sample.to_lifelines()
    duration = frame.attrs["direction"] * (-0.25 - frame.attrs["origin"])
    assert_allclose(KaplanMeierFitter().fit(**frame).predict(duration), ts.kaplan_meier(sample).cdf(-0.25))
    plain = ts.Sample(values, limit_flag=rng.choice(["<", "", "", ">"], 80))
    assert_allclose(stats.norm.fit(plain.to_scipy()), list(ts.tobit(plain).params.values()), atol=1e-3)
