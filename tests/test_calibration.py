"""A quick slice of the calibration suite, whose full tables are in docs/calibration.md."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from truncsurv.results.result import central
from validation import regression_bias
from validation.calibration import is_calibrated, outcomes


@pytest.mark.parametrize(
    ("name", "repeats"),
    [
        ("kaplan_meier", 300),
        ("lynden_bell", 300),
        ("turnbull", 150),
        ("correlation_tests", 200),
        ("tobit", 200),
        ("heckman", 100),
        ("buckley_james", 150),
        ("symmetrically_trimmed", 80),
        ("binned", 50),
        ("partly_seen", 300),
        ("mass_function", 40),
        ("own_limits", 40),
        ("counts", 200),
        ("fitted_distributions", 30),
        ("noise_in_flux", 100),
    ],
)
def test_intervals_cover_and_tests_keep_their_size(name, repeats):
    found = outcomes(name, 300, True, repeats)
    assert min(map(len, found.values())) > 0.95 * repeats
    assert [claim for claim, rows in found.items() if not is_calibrated(rows, standard_errors=3)] == []


def test_an_interval_from_few_draws_holds_its_level_and_grows_beyond_them():
    draws = np.random.default_rng(0).normal(size=(100, 3000))
    for level in (0.6827, 0.95):
        assert_allclose(np.diff(norm.cdf(central(draws, level)), axis=0).mean(), level, atol=0.003)
    assert central(draws, 0.9999)[1].mean() > norm.isf(0.00005) > draws.max(axis=0).mean()


def test_the_check_catches_errors_that_are_a_quarter_too_small():
    draws = np.abs(np.random.default_rng(0).normal(size=(500, 1)))
    assert is_calibrated(1.0 * (draws < [1, 1.96]))
    assert not is_calibrated(1.0 * (draws < [0.75, 1.47]))


def test_each_regression_removes_the_bias_that_it_is_made_for():
    slopes, (false_alarms, alarms) = regression_bias.simulate(30)
    biased = {key for key, values in slopes.items() if abs(values.mean() - 1) > 4 * values.std() / np.sqrt(values.size)}
    assert biased == {key for key in slopes if key[1] == "least squares"} | {("Censoring, unequal scatter", "tobit")}
    assert false_alarms < 0.2 < 0.9 < alarms
