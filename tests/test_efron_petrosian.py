import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components

import truncsurv as ts
from truncsurv._kernels.double_truncation import Windows, solve_masses

Y = [0.75, 1.25, 1.50, 1.05, 2.40, 2.50, 2.25]
WINDOWS = [0.4, 0.8, 0, 0.3, 1.1, 2.3, 1.3], [2.0, 1.8, 2.3, 1.4, 3.0, 3.4, 2.6]


def doubly_truncated(size, rng, width=2.0, decimals=12):
    values, low = rng.normal(size=20 * size).round(decimals), rng.uniform(-4, 2.5, 20 * size).round(decimals)
    keep = np.flatnonzero((low <= values) & (values <= low + width))[:size]
    return values[keep], low[keep], (low[keep] + width).round(decimals)


def test_the_published_seven_points():
    sample = ts.Sample(Y, truncation=WINDOWS)
    masses = [0.13713, 0.09053, 0.08103, 0.09480, 0.23172, 0.18240, 0.18240]
    assert_allclose(ts.efron_petrosian(sample).to_table()["mass"], masses, atol=5e-6)
    test = ts.efron_petrosian_tau(sample, np.arange(1, 8))
    assert (test.pair_sum, test.n_pairs) == (3, 7)


@pytest.mark.parametrize(("top", "message"), [(4, "not unique"), (14, "no maximum")])
def test_split_samples_are_named(top, message):
    sample = ts.Sample([1, 2, 3, 11, 12, 13], truncation=([0] * 3 + [10] * 3, [top] * 3 + [14] * 3))
    with pytest.raises(ts.IdentifiabilityError, match=rf"between 3 and 11.*{message}.*within=\(None, 3.0\)"):
        ts.efron_petrosian(sample)
    assert ts.efron_petrosian(sample, within=(None, 3)).cdf(1) == pytest.approx(1 / 3)


def test_connectivity_agrees_with_a_graph_search():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(500):
        values = rng.integers(0, 9, 8).astype(float)
        low, high = values - rng.integers(0, 6, 8), values + rng.integers(0, 6, 8)
        graph = (low[:, None] <= values) & (values <= high[:, None])
        windows = Windows.of(values, low, high, 0.0)
        is_connected = connected_components(graph, connection="strong")[0] == 1
        assert (windows.connected_runs().size == 2) == is_connected
        keep = windows.largest_connected()[1]
        assert connected_components(graph[np.ix_(keep, keep)], connection="strong")[0] == 1
        outcomes.add(is_connected)
    assert outcomes == {True, False}


@pytest.mark.parametrize("decimals", [1, 12])
def test_weighted_masses_and_errors_match_the_slow_twin(decimals):
    rng = np.random.default_rng(3)
    (values, low, high), weights = doubly_truncated(60, rng, decimals=decimals), rng.uniform(0.5, 2, 60)

    def fit(weights):
        return ts.efron_petrosian(ts.Sample(values, truncation=(low, high), weights=weights))

    assert_allclose(
        fit(weights).to_table()["mass"], twins.efron_petrosian_masses(values, low, high, weights)[1], rtol=1e-8
    )
    assert_allclose(fit(weights).error(0.1), twins.jackknife_error(lambda w: fit(w).cdf(0.1), weights), rtol=1e-4)


def test_errors_are_the_inverse_of_the_dense_information():
    values, low, high = doubly_truncated(900, np.random.default_rng(4))
    curve = ts.efron_petrosian(ts.Sample(values, truncation=(low, high)))
    distinct, mass = twins.efron_petrosian_masses(values, low, high, np.ones(900))
    shares = ((low[:, None] <= distinct) & (distinct <= high[:, None])) * mass
    shares /= shares.sum(axis=1, keepdims=True)
    covariance = np.linalg.pinv(np.eye(900) - shares.T @ shares, rcond=1e-9, hermitian=True)
    gradients = mass * (np.tri(900) - np.cumsum(mass)[:, None])
    errors = np.sqrt(np.sum(gradients @ covariance * gradients, axis=1))
    assert_allclose(curve.error(distinct[::100]), errors[::100], rtol=1e-6)
    assert_allclose(curve.to_table()["error"][:-1], errors[:-1], rtol=0.02)
    gradient = mass * (distinct - mass @ distinct)
    assert_allclose(curve.mean().error, np.sqrt(gradient @ covariance @ gradient), rtol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tail_of_twenty_decades(sign):
    rng = np.random.default_rng(5)
    low = rng.uniform(0, 46, 6000)
    values = low - np.log1p(rng.random(6000) * np.expm1(-3))
    window = (low, low + 3) if sign > 0 else (-low - 3, -low)
    curve = ts.efron_petrosian(ts.Sample(sign * values, truncation=window))
    tail = curve.sf(44) if sign > 0 else curve.cdf(-44)
    assert abs(np.log(tail) + 44) < 3 * curve.error(sign * 44) / tail < 6


def test_the_published_quasars_match_r(reference):
    table, values = reference("ep_quasars")
    curve, expected = ts.efron_petrosian(ts.Sample("y", data=table, truncation=("lower", "upper"))), values["npmle"]
    assert_allclose(curve.to_table()["mass"], expected["mass"], rtol=1e-6)
    assert_allclose([curve.log_likelihood, curve.mean().value], [expected["loglik"], expected["mean"]], rtol=1e-6)


@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("ends", ["both", "low", "high"])
def test_the_pair_sum_matches_the_slow_twin(decimals, weighted, ends):
    rng = np.random.default_rng(6)
    values, low, high = doubly_truncated(200, rng, decimals=decimals)
    low, high = low - np.inf if ends == "high" else low, high + np.inf if ends == "low" else high
    covariate, weights = (rng.normal(size=200) + values / 3).round(decimals), rng.uniform(1, 1 + weighted, 200)
    test = ts.efron_petrosian_tau(ts.Sample(values, truncation=(low, high), weights=weights), covariate)
    signs = twins.comparable_signs(values, low, high, covariate) * np.outer(weights, weights)
    variance = (signs.sum(axis=1) ** 2).sum() - (signs**2).sum() / 2
    if ends != "both" and not weighted:
        values, low = (values, low) if ends == "low" else (-values, -high)
        variance = 0.0
        for value, tied in zip(*np.unique(values, return_counts=True), strict=True):
            at_risk = covariate[(low <= value) & (values >= value)]
            scores = np.sign(at_risk[:, None] - at_risk).sum(axis=1)
            variance += tied * (at_risk.size - tied) / max(at_risk.size - 1, 1) * scores.var()
    assert_allclose([test.statistic, test.z], [signs.sum() / np.abs(signs).sum(), signs.sum() / 2 / np.sqrt(variance)])


def test_a_tolerance_below_the_rounding_of_long_sums_still_ends():
    windows = Windows.of(*doubly_truncated(20_000, np.random.default_rng(0)), 0.0).largest_connected()[0]
    strict, usual = (solve_masses(windows, np.ones(windows.cell.size), each)[0] for each in (1e-18, 1e-9))
    assert_allclose(strict, usual, rtol=1e-7)


@pytest.mark.parametrize("seed", [0, 34])
def test_masses_that_fall_over_seventeen_decades_are_self_consistent(seed):
    rng = np.random.default_rng(seed)
    low = rng.uniform(0, 40, 30_000)
    y = low + rng.exponential(size=low.size)
    y, low = (each[y < low + 3][:20_000] for each in (y, low))
    fit = ts.efron_petrosian(ts.Sample(y, truncation=(low, low + 3)))
    ordered, mass = np.sort(y), fit._curve.mass
    first, last = np.searchsorted(ordered, low), np.searchsorted(ordered, low + 3, "right")
    inverse = 1 / np.array([mass[start:stop].sum() for start, stop in zip(first, last, strict=True)])
    for cell in (0, 7000, 15_000, 19_999):
        assert mass[cell] * inverse[(first <= cell) & (cell < last)].sum() == pytest.approx(1, abs=1e-4)
    assert mass[-1] < 1e-17
