import astropy.units as u
import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose
from scipy import optimize, stats

import truncsurv as ts

X = np.arange(1.0, 11)
Y = np.array([3, 3, 3, 3, 5.4, 5.5, 7.6, 7.7, 9.5, 9.6])
LIMITS = X < 5


@pytest.mark.parametrize(
    ("shift", "y_scale", "x_scale"), [(0, 1, 1), (-6, 1, 1), (0, 1e44, 1), (0, 1, 1e44), (0, 1e-30, 1)]
)
def test_the_worked_line_at_any_shift_and_scale(shift, y_scale, x_scale):
    fit = ts.tobit(ts.Sample((Y + shift) * y_scale, upper_limit=LIMITS), {"x": X * x_scale})
    found = [fit.params["intercept"], fit.params["x"] * x_scale, fit.params["sigma"]]
    assert_allclose(np.array(found) / y_scale, [-1.129472 + shift, 1.136910, 0.606406], atol=1e-6)
    assert_allclose(fit.errors["x"] * x_scale / y_scale, 0.11210, atol=5e-6)


@pytest.mark.parametrize("scale", [1e-15, 1e42])
def test_no_covariates_fit_a_normal(scale):
    fit = ts.tobit(ts.Sample(np.arange(1, 7) * scale, upper_limit=np.arange(1, 7) == 2))
    assert_allclose([fit.params["intercept"] / scale, fit.params["sigma"] / scale], [3.304018, 1.962847], atol=1e-6)


def test_slopes_carry_units_and_predictions_convert_them():
    fit = ts.tobit(ts.Sample(10**Y * u.Jy, detected=~LIMITS).log10(), {"d": X * u.kpc})
    assert [fit.params[name].unit for name in fit.params] == [u.dex(u.Jy), u.dex / u.kpc, u.dex]
    assert_allclose(fit.predict({"d": [2000] * u.pc}).value, -1.129472 + 2 * 1.136910, atol=1e-5)


def test_a_dummy_that_is_one_only_on_limits_is_named():
    with pytest.raises(ts.IdentifiabilityError, match="'dummy'"):
        ts.tobit(ts.Sample(Y, upper_limit=LIMITS), {"x": X, "dummy": X < 3})


def test_a_dummy_on_limits_that_point_both_ways_is_determined():
    sample = ts.Sample(np.append(Y, [4, 1]), limit_flag=["<"] * 4 + [""] * 6 + ["<", ">"])
    fit = ts.tobit(sample, {"x": np.append(X, [5, 5]), "dummy": np.arange(12) > 9})
    assert_allclose(fit.predict({"x": 5, "dummy": 1}), 2.5)


def test_collinear_covariates_are_named():
    with pytest.raises(ts.InputError, match="'a' and 'b' are collinear"):
        ts.tobit(ts.Sample(Y, upper_limit=LIMITS), {"a": X, "c": X**2, "b": 2 * X + 1})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": MaskedColumn(X, mask=X == 3)}, "masked.*row 2"),
        ({"x": X, "l_x": ["<"] + [""] * 9}, "are limits .row 0"),
        ({"x": [*"123456789", "oops"]}, "not numbers .row 9: 'oops'"),
        ({"x": np.where(X == 4, -999, X)}, "placeholders .row 3"),
        ({"x": np.ones(10)}, "constant"),
    ],
)
def test_inexact_covariates_are_refused(columns, message):
    with pytest.raises(ts.InputError, match=message):
        ts.tobit(ts.Sample("y", data=Table({"y": Y} | columns), upper_limit=LIMITS), ["x"])


def test_every_kind_of_row_matches_a_plain_likelihood():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y, floor, ceiling = 1 + 2 * x + rng.normal(size=400), rng.normal(-2, 1, 400), np.where(x > 0, 5 + x, np.inf)
    x, y, floor, ceiling = (each[(y > floor) & (y < ceiling)] for each in (x, y, floor, ceiling))
    kind, slack = rng.integers(0, 4, y.size), rng.random((2, y.size))
    low = np.select([kind == 0, kind == 1], [y, -np.inf], np.maximum(y - slack[0], floor))
    high = np.select([kind == 0, kind == 2], [y, np.inf], np.minimum(y + slack[1], ceiling))

    def minus_log_likelihood(p):
        law = stats.norm(p[0] + p[1] * x, p[2])
        seen = np.where(kind == 0, law.pdf(y), law.cdf(np.minimum(high, ceiling)) - law.cdf(np.maximum(low, floor)))
        return -np.log(seen / (law.cdf(ceiling) - law.cdf(floor))).sum()

    fit = ts.tobit(ts.Sample.between(low, high, truncation=(floor, ceiling)), {"x": x})
    best = optimize.minimize(
        minus_log_likelihood, [1, 2, 1], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-11}
    )
    assert_allclose([*fit.params.values(), fit.log_likelihood], [*best.x, -best.fun], rtol=1e-6)
    steps = 1e-4 * np.eye(3)
    hessian = [
        [
            sum(a * b * minus_log_likelihood(best.x + a * i + b * j) for a in (1, -1) for b in (1, -1)) / 4e-8
            for j in steps
        ]
        for i in steps
    ]
    assert_allclose(fit.covariance, np.linalg.inv(hessian), rtol=1e-4)


def test_a_large_fit_recovers_the_truth():
    rng = np.random.default_rng(1)
    x, limit = rng.normal(size=(2, 40_000))
    y = 1 + 2 * x + 0.5 * rng.normal(size=x.size)
    fit = ts.tobit(ts.Sample(np.maximum(y, limit), upper_limit=y < limit), {"x": x})
    assert all(
        abs(fit.params[name] - truth) < 3 * fit.errors[name]
        for name, truth in zip(fit.params, (1, 2, 0.5), strict=True)
    )


def assert_matches(fit, expected):
    assert_allclose(list(fit.params.values()), [*expected["coef"], expected["sigma"]], rtol=1e-6)
    sigma_error = expected.get("se_sigma") or expected["se_log_sigma"] * expected["sigma"]
    assert_allclose(list(fit.errors.values()), [*expected["se"], sigma_error], rtol=1e-6)
    assert_allclose(fit.log_likelihood, expected["loglik"], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "column", "entry", "top"),
    [
        ("tobin", "durable", "tobit", np.inf),
        ("tobin", "durable", "tobit_two_sided", 5),
        ("affairs", "affairs", "tobit", np.inf),
        ("affairs", "affairs", "tobit_two_sided", 4),
        ("affairs", "affairs", "tobit_two_sided_12", 12),
        ("mroz", "hours", "hours_tobit", np.inf),
    ],
)
def test_censored_fits_match_r(reference, name, column, entry, top):
    table, values = reference(name)
    y = np.asarray(table[column])
    sample = ts.Sample(np.minimum(y, top), data=table, upper_limit=y <= 0, lower_limit=y >= top)
    assert_matches(ts.tobit(sample, values[entry]["terms"][1:]), values[entry])


@pytest.mark.parametrize(
    ("name", "column", "entry"),
    [("tobin", "durable", "truncated"), ("affairs", "affairs", "truncated"), ("mroz", "hours", "hours_truncated")],
)
def test_truncated_fits_match_r(reference, name, column, entry):
    table, values = reference(name)
    sample = ts.Sample(column, data=table[table[column] > 0], truncation=(0, None))
    assert_matches(ts.tobit(sample, values[entry]["terms"][1:]), values[entry])


def test_beryllium_matches_r(reference):
    table, values = reference("beryllium")
    assert_matches(
        ts.tobit(ts.Sample("logN_Be", data=table, upper_limit=table["Ind_Be"] == 0), ["Teff"]),
        values["gaussian_regression"],
    )
