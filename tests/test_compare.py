from itertools import combinations

import astropy.units as u
import numpy as np
import pytest
from lifelines.statistics import multivariate_logrank_test
from numpy.testing import assert_allclose
from scipy import stats

import truncsurv as ts

A = ts.Sample([1, 2, 3, 4, 5, 6] * u.mJy, detected=[0, 0, 0, 0, 1, 1])
B = ts.Sample([1.5, 2.5, 3.5, 4.5, 5.5, 6.5] * u.mJy)


def test_the_worked_logrank_in_any_spelling():
    test = ts.compare(A, B, permutations=0)
    assert (round(test.pvalue, 6), test.z < 0, test.statistic) == (0.136868, True, pytest.approx(test.z**2))
    fluxes, magnitudes = (ts.compare(a, B.to(u.Jy), test="all").to_table() for a in (A, A.to(u.ABmag)))
    assert len(fluxes) == 6
    assert_allclose(magnitudes["z"], -fluxes["z"])
    assert_allclose(ts.compare(B, A, test="all").to_table()["z"], -fluxes["z"])
    assert_allclose(
        ts.compare(B, B[:3], test="all").to_table()["z"], -ts.compare(B.to(u.ABmag), B[:3], test="all").to_table()["z"]
    )


def test_the_same_fluxes_in_two_units_do_not_differ():
    table = ts.compare([0.35, 0.41, 0.47, 0.7] * u.Jy, [350, 410, 470, 700] * u.mJy, test="all").to_table()
    assert_allclose(table["pvalue"], 1)


def groups(size=90, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 30, size), rng.random(size) < 0.3, rng.integers(0, 3, size)


@pytest.mark.parametrize(
    ("test", "weightings"), [("logrank", None), ("gehan-hypergeometric", "wilcoxon"), ("tarone-ware", "tarone-ware")]
)
def test_three_groups_match_lifelines(test, weightings):
    values, censored, labels = groups()
    found = ts.compare(ts.Sample(values, lower_limit=censored), by=labels, test=test)
    expected = multivariate_logrank_test(values, labels, ~censored, weightings=weightings)
    assert (found.z, found.df) == (None, 2)
    assert_allclose([found.statistic, found.pvalue], [expected.test_statistic, expected.p_value])


@pytest.mark.parametrize("test", ["all", "turnbull"])
def test_neither_the_order_of_groups_nor_counts_matter(test):
    values, censored, labels = groups()
    counts = np.arange(90) % 3 + 1
    counted = ts.compare(ts.Sample(values, upper_limit=censored, counts=counts), by=labels, test=test)
    repeated = ts.compare(
        ts.Sample(values.repeat(counts), upper_limit=censored.repeat(counts)), by=2 - labels.repeat(counts), test=test
    )
    assert_allclose(counted.to_table()["statistic"], repeated.to_table()["statistic"])


def test_strata_and_truncation_match_a_plain_count():
    values, censored, strata = groups()
    labels, entry = np.arange(90) % 2, values - np.arange(90) % 11
    excess = variance = 0
    for stratum, value in {*zip(strata[~censored], values[~censored], strict=True)}:
        risk = (strata == stratum) & (entry <= value) & (values >= value)
        found, share = risk & (values == value) & ~censored, np.mean(labels[risk] == 0)
        excess += found.sum() * share - np.sum(labels[found] == 0)
        variance += found.sum() * share * (1 - share) * (risk.sum() - found.sum()) / max(risk.sum() - 1, 1)
    sample = ts.Sample(values, data={"s": strata}, lower_limit=censored, truncation=(entry, None))
    assert_allclose(ts.compare(sample, by=labels, strata="s").z, excess / np.sqrt(variance))
    with pytest.raises(ts.InputError, match='truncation. Use test="logrank"'):
        ts.compare(sample, by=labels, test="gehan")


def test_exact_and_monte_carlo_permutations():
    first, second = [1.2, 3.4, 2.2, 0.5], [2.9, 4.1, 5.0, 3.3, 6.2]
    assert_allclose(
        ts.compare(first, second, test="gehan", permutations="exact").pvalue, stats.mannwhitneyu(first, second).pvalue
    )
    sample = ts.Sample(first + second, upper_limit=[1, 0, 1, 0, 0, 1, 0, 0, 0])
    every = np.array(
        [ts.compare(sample, by=np.isin(np.arange(9), rows)).statistic for rows in combinations(range(9), 4)]
    )
    exact = ts.compare(sample, by=np.arange(9) < 4, permutations=9999)
    assert (exact.pvalue, "all 126" in str(exact)) == (pytest.approx(np.mean(every >= every[0] - 1e-9)), True)
    assert ts.compare(A, B, permutations=900).pvalue == pytest.approx(
        ts.compare(A, B, permutations="exact").pvalue, abs=0.04
    )


def test_limits_both_ways_choose_the_test_that_treats_them():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2, 300)) + np.array([[0.5], [0]])
    samples = [
        ts.Sample(np.clip(row, -1, top), upper_limit=row < -1, lower_limit=row > top)
        for row, top in zip(values, (0.5, 2), strict=True)
    ]
    test = ts.compare(*samples)
    assert (list(test.tests), test.z > 4, len(test.plot().get_legend().get_texts())) == (["turnbull"], True, 2)
    with pytest.raises(ts.InputError, match='test="turnbull"'):
        ts.compare(*samples, test="logrank")


def test_separated_groups_are_significant_but_no_more_than_their_size_allows():
    for size, lowest, highest in ((4, 0.004, 0.05), (50, 0, 1e-20)):
        rows = np.arange(size)
        test = ts.compare(ts.Sample(rows, upper_limit=rows == 0), ts.Sample(rows + 100, lower_limit=rows == size - 1))
        assert lowest < test.pvalue < highest


def test_a_group_of_limits_is_named_in_the_plot():
    ax = ts.compare(ts.Sample([1, 2, 3, 2.5], upper_limit=[1] * 4), [4, 5, 6, 1.5]).plot()
    assert "not determined" in ax.get_legend().get_texts()[0].get_text()


def test_groups_that_cannot_be_compared_are_refused():
    with pytest.raises(ts.InputError, match="no unit"):
        ts.compare(A, ts.Sample([1, 2]))
    with pytest.raises(ts.IdentifiabilityError):
        ts.compare(A[:2], A[2:4])


def test_beryllium_matches_r(reference):
    table, values = reference("beryllium")
    tests = ts.compare(ts.Sample("logN_Be", data=table, upper_limit=table["Ind_Be"] == 0), by="Type", test="all").tests
    for ours, theirs in {
        "logrank": "logrank",
        "gehan": "gehan_permutation",
        "gehan-hypergeometric": "gehan",
        "tarone-ware": "tarone_ware",
    }.items():
        expected = values["two_sample"][theirs]
        assert_allclose([tests[ours].z, tests[ours].pvalue], [expected["chi2"] ** 0.5, expected["p"]], rtol=1e-6)
    assert (round(tests["peto-peto"].pvalue, 4), round(tests["peto-prentice"].pvalue, 4)) == (0.0701, 0.0720)


def test_a_dict_names_the_groups_and_not_the_variable():
    groups = {
        name: ts.Sample("mass", data={"mass": values}) for name, values in (("Lupus", [1, 2, 4]), ("Sco", [3, 5, 6]))
    }
    test = ts.compare(groups)
    assert (list(test.groups), test.plot().get_xlabel(), test.z) == (
        ["Lupus", "Sco"],
        "mass",
        ts.compare(*groups.values()).z,
    )
