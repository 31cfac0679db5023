import astropy.units as u
import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose
from scipy import stats

import truncsurv as ts


@pytest.mark.parametrize("shift", [0, -10])
def test_the_worked_tau(shift):
    y = ts.Sample(np.array([2, 1, 3, 5, 4, 6]) + shift, upper_limit=[1, 0, 0, 1, 0, 0])
    assert ts.kendall_tau(np.arange(1, 7), y).statistic == pytest.approx(10 / 15)


def test_without_limits_they_are_scipy_s():
    x, y = np.random.default_rng(0).integers(0, 9, (2, 60))
    assert_allclose(ts.kendall_tau(x, y).pvalue, stats.kendalltau(x, y).pvalue)
    assert_allclose(ts.spearman_rho(x, y).statistic, stats.spearmanr(x, y).statistic)


def mixed(size, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 12, size) + rng.integers(0, 12, (3, size))
    kinds = rng.choice(4, (3, size), p=[0.55, 0.15, 0.15, 0.15])
    return [
        ts.Sample.between(np.where(k == 1, -np.inf, v), np.select([k == 2, k == 3], [np.inf, v + 2], v))
        for v, k in zip(values, kinds, strict=True)
    ]


@pytest.mark.parametrize("size", [20, 300, 700])
def test_every_kind_of_row_matches_the_slow_twin(size):
    samples = mixed(size, size)
    a, b, c = (twins.certain_signs(sample).astype(float) for sample in samples)
    test, r = ts.kendall_tau(*samples[:2]), (a * b).sum(axis=1)
    assert_allclose(
        [test.statistic, test.z], [r.sum() / size / (size - 1), r.sum() / 2 / np.sqrt(r @ r - ((a * b) ** 2).sum() / 2)]
    )
    first, second, n = a * c, b * c, size
    p, q = first.sum(axis=1), second.sum(axis=1)
    cross = p * q.sum() + q * p.sum() - 4 * p * q - 2 * (first @ q + second @ p) + 4 * (first * second).sum(axis=1)
    terms = (n - 4) * r / (2 * (n - 1) * (n - 2)) - cross / (2 * (n - 1) * (n - 2) * (n - 3))
    partial = ts.partial_kendall_tau(*samples)
    scale = (1 - (p.sum() / n / (n - 1)) ** 2) * (1 - (q.sum() / n / (n - 1)) ** 2)
    assert_allclose(partial.akritas_siebert_error, np.sqrt(16 * terms.var(ddof=1) / n / scale))


@pytest.mark.parametrize("function", [ts.kendall_tau, ts.spearman_rho, ts.partial_kendall_tau])
def test_units_and_row_order_do_not_matter(function):
    rng = np.random.default_rng(1)
    given = rng.integers(1, 40, 80)
    x, y = (
        ts.Sample((given * rng.lognormal(size=80)).round(0) + 1, unit="mJy", detected=rng.random(80) < 0.7)
        for _ in range(2)
    )
    order, third = rng.permutation(80), function is ts.partial_kendall_tau
    plain = function(x, y, *[given] * third, n_resamples=20)
    respelt = function(x.log10()[order], y.to(u.ABmag)[order], *[given[order] ** 2] * third, n_resamples=20)
    assert_allclose(
        [respelt.statistic, respelt.z, *respelt.interval()[::-1]],
        -np.array([plain.statistic, plain.z, *plain.interval()]),
    )


def test_rows_dropped_from_one_variable_leave_both():
    table = {"x": [1, np.nan, 3, 4, 5, 6], "y": [2, 1, 3, np.nan, 5, 4]}
    x, y = (ts.Sample(name, data=table, missing="drop") for name in "xy")
    assert ts.kendall_tau(x, y).statistic == ts.kendall_tau([1, 3, 5, 6], [2, 3, 5, 4]).statistic
    with pytest.raises(ts.InputError, match="one row for each object"):
        ts.kendall_tau([1, 2, 3], [1, 2, 3, 4])


def test_errors_widen_the_interval_about_the_same_estimate():
    x, noise = np.random.default_rng(2).normal(size=(2, 100))
    tests = [ts.kendall_tau(x, ts.Sample(x + 0.2 * noise, error=error), n_resamples=200) for error in (None, 1.0)]
    assert (
        tests[1].interval()[0]
        < tests[0].interval()[0]
        < tests[0].statistic
        == tests[1].statistic
        < tests[1].interval()[1]
    )


def test_a_real_correlation_survives_at_fixed_distance():
    distance, shared, first, second = np.random.default_rng(3).normal(size=(4, 150))
    assert ts.partial_kendall_tau(3 * distance + shared + first, 3 * distance + shared + second, distance).z > 3


def test_beryllium_matches_r(reference):
    table, values = reference("beryllium")
    beryllium = ts.Sample("logN_Be", data=table, upper_limit=table["Ind_Be"] == 0)
    test, expected = ts.kendall_tau("Teff", beryllium), values["kendall_exact"]
    assert_allclose([test.statistic, test.z, test.pvalue], [expected[name] for name in ("tau", "z", "p")], rtol=1e-6)
    test = ts.kendall_tau(beryllium, ts.Sample("logN_Li", data=table, upper_limit=table["Ind_Li"] == 0, missing="drop"))
    assert_allclose(
        [test.statistic, test.z_permutation], [values["kendall_be_li"][name] for name in ("tau", "z")], rtol=1e-6
    )
    assert_allclose(ts.akritas_theil_sen("Teff", beryllium).params["slope"], values["ats_exact"]["slope"], rtol=1e-6)
