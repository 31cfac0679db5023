"""Every number that ASURV and Akritas and Siebert's program print for their examples."""

import json

import numpy as np
import pytest

import truncsurv as ts


@pytest.fixture(scope="module")
def results(real_data):
    return json.loads((real_data / "asurv/results.json").read_text())


def coded(real_data, name):
    table = ts.read(real_data / "asurv" / name)
    return ts.Sample(table.colnames[-1], data=table, upper_limit=table["col2" if name == "gal2.dat" else "col1"] == -1)


def assert_printed(found, printed, decimals):
    assert abs(found - printed) <= 0.5001 * 10.0**-decimals


def assert_means(samples, entries):
    for sample, entry in zip(samples, entries, strict=True):
        mean = ts.kaplan_meier(sample).mean()
        assert (len(sample), sample.n_limits, mean.limit == "<") == (
            entry["n"],
            entry["n_limits"],
            entry["lowest_limit_changed_to_detection"],
        )
        assert_printed(mean.value, entry["mean"], 3)
        assert_printed(mean.error, entry["mean_err"], 3)


def test_one_sample(real_data, results):
    assert_means([coded(real_data, "gal1.dat")], results["gal1"]["km"])


@pytest.mark.parametrize("entry", ["gal2_0v1", "gal2_0v2", "gal2_1v2", "lup_v_usc"])
def test_two_samples(real_data, results, entry):
    if entry == "lup_v_usc":
        tables = [ts.read(real_data / f"catalogues/{name}_dust.ipac.txt") for name in ("lupus", "upper_sco")]
        samples = [
            ts.Sample(np.round(np.asarray(table["MDust"]), 3), upper_limit=table["det"] == 0) for table in tables
        ]
    else:
        samples = [coded(real_data, "gal2.dat").groups("col1")[group] for group in results[entry]["groups"]]
    assert_means(samples, results[entry]["km"])
    tests = ts.compare(*samples, test="all", permutations=0).tests
    for name, printed in results[entry]["tests"].items():
        test = tests[name.replace("_permutation", "").replace("_", "-")]
        if (entry, name) == ("gal2_0v1", "peto_prentice"):
            assert_printed(abs(test.z), 1.6995, 4)  # ASURV's own value changes if the groups are swapped
        else:
            assert_printed(abs(test.z), printed["z"], 3)
            assert_printed(test.pvalue, printed["p"], 4)


def test_correlation_and_regression(real_data, results):
    y, printed = coded(real_data, "gal3.dat"), results["gal3"]
    assert_printed(ts.cox(y, ["col2"]).score_test.statistic, printed["cox"]["chi2"], 3)
    kendall, spearman = ts.kendall_tau("col2", y), ts.spearman_rho("col2", y)
    assert_printed(kendall.z, printed["kendall"]["z"], 3)
    assert_printed(spearman.statistic, printed["spearman"]["rho"], 3)
    for test, name in ((kendall, "kendall"), (spearman, "spearman")):
        assert_printed(test.pvalue, printed[name]["p"], 4)
    for fit, name in (
        (ts.tobit(y, {"slope": "col2"}), "em"),
        (ts.buckley_james(y, {"slope": "col2"}), "buckley_james"),
    ):
        for key, value in printed[name].items():
            assert_printed(fit.errors[key[:-4]] if key.endswith("_err") else fit.params[key], value, 4)


def test_schmitt(real_data, results):
    y, x_edges, y_edges = coded(real_data, "gal3.dat"), 25 + 0.6 * np.arange(11), 26.5 + 0.6 * np.arange(11)
    y_edges[9] += 1e-9  # (31.9 - 26.5) / 0.6 rounds to just below 9, which puts that point in the lower bin
    fit, printed = ts.schmitt("col2", y, bins=(x_edges, y_edges)), results["gal3_schmitt_fixed"]["schmitt"]
    assert abs(fit.params["slope"] - printed["slope"]) < 2e-4
    assert abs(fit.params["intercept"] - printed["intercept"]) < 5e-3


def test_merloni(real_data, results):
    table = ts.read(real_data / "catalogues/merloni2003.dat")
    x, y = ts.Sample("Log LX", data=table), ts.Sample("LogLR", data=table)
    assert_printed(ts.kendall_tau(x, y).z_permutation, results["merloni_lx_lr"]["kendall"]["z"], 3)
    assert_printed(ts.spearman_rho(x, y).statistic, 0.824, 3)
    assert_printed(ts.partial_kendall_tau(y, x, "D").statistic, 0.26674, 5)


def test_partial_tau(real_data, results):
    columns, printed = (
        np.loadtxt(real_data / "asurv/partial_tau_test.dat").T,
        results["partial_tau"]["partial_tau_test.dat"],
    )
    test = ts.partial_kendall_tau(
        *(ts.Sample(values, upper_limit=seen == 0) for values, seen in columns.reshape(3, 2, -1))
    )
    found = [*test.taus, test.statistic, test.akritas_siebert_error, test.akritas_siebert_pvalue]
    assert found == pytest.approx(list(printed.values()), abs=1e-7)  # the program is in single precision
