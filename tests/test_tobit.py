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
        *[
            (*data, entry, np.inf)
            for data in (("tobin", "durable"), ("affairs", "affairs"))
            for entry in ("tobit_logistic", "tobit_t4")
        ],
    ],
)
def test_censored_fits_match_r(reference, name, column, entry, top):
    table, values = reference(name)
    y = np.asarray(table[column])
    sample = ts.Sample(np.minimum(y, top), data=table, upper_limit=y <= 0, lower_limit=y >= top)
    law = {"logistic": {"distribution": "logistic"}, "t4": {"distribution": "t", "df": 4}}.get(entry[6:], {})
    assert_matches(ts.tobit(sample, values[entry]["terms"][1:], **law), values[entry])
    robust = ts.tobit(sample, values[entry]["terms"][1:], robust=True, **law)
    assert_allclose(list(robust.errors.values())[:-1], values[entry]["robust_se"], rtol=1e-6)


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


@pytest.mark.parametrize(("name", "column"), [("tobin", "durable"), ("affairs", "affairs")])
def test_a_modelled_scale_matches_r(reference, name, column):
    table, values = reference(name)
    expected, sample = values["tobit_heteroscedastic"], ts.Sample(column, data=table, upper_limit=table[column] <= 0)
    fit = ts.tobit(sample, expected["terms"][1:], scale=expected["scale_terms"][1:])
    for found, key in (
        (fit.params, "coef"),
        (fit.errors, "se"),
        (fit.scale_params, "scale_coef"),
        (fit.scale_errors, "scale_se"),
    ):
        assert_allclose(list(found.values()), expected[key], rtol=1e-5)
    test = ts.tobit(sample, expected["terms"][1:]).likelihood_ratio_test(fit)
    assert_allclose(test.statistic, 2 * (expected["loglik"] - values["tobit"]["loglik"]), rtol=1e-6)


def test_the_two_step_estimator_matches_r(reference):
    table, values = reference("affairs")
    expected = values["heckman_two_step"]
    for sign, keyword in ((1, "upper_limit"), (-1, "lower_limit")):
        sample = ts.Sample(sign * np.asarray(table["affairs"]), data=table, **{keyword: table["affairs"] <= 0})
        fit = ts.tobit(sample, expected["outcome_terms"][1:-1], method="two-step")
        assert_allclose(list(fit.params.values()) * np.append([sign] * 6, 1), expected["outcome_coef"], rtol=1e-5)
        assert_allclose(list(fit.errors.values()), expected["outcome_se"], rtol=1e-5)


def simulated(size=4000, noise=None, seed=2, **keywords):
    rng = np.random.default_rng(seed)
    x, limit, normal = rng.normal(size=(3, size))
    y = 1 + 2 * x + (normal if noise is None else noise(rng, x))
    return ts.Sample(
        np.maximum(y, limit), data={"x": x, "limit": limit}, upper_limit=y < limit, limit_value=limit, **keywords
    ), y


def test_the_two_step_estimator_follows_a_threshold_that_varies():
    fit = ts.tobit(simulated(20_000)[0], ["x"], method="two-step")
    assert all(
        abs(fit.params[name] - truth) < 3 * fit.errors[name] < 0.15
        for name, truth in zip(fit.params, (1, 2, 1), strict=True)
    )


def test_measurement_errors_add_in_quadrature():
    plain, known = (ts.tobit(simulated(error=error)[0], ["x"]) for error in (None, 0.6))
    assert_allclose(
        [known.params["x"], known.params["sigma"] ** 2 + 0.36], [plain.params["x"], plain.params["sigma"] ** 2]
    )
    assert_allclose(
        known.errors["sigma"] * known.params["sigma"], plain.errors["sigma"] * plain.params["sigma"], rtol=1e-5
    )
    hidden = ts.tobit(simulated(error=1.2)[0], ["x"])
    assert (hidden.params["sigma"], hidden.interval("sigma")[0]) == (0, 0)
    assert 0 < hidden.errors["sigma"] == hidden.interval("sigma")[1] < 0.1


def test_text_columns_are_categories():
    kind = np.array(list("babcabcbac"))
    fit = ts.tobit(ts.Sample(Y, upper_limit=LIMITS), {"x": X, "kind": kind})
    dummies = ts.tobit(ts.Sample(Y, upper_limit=LIMITS), {"x": X, "kind[b]": kind == "b", "kind[c]": kind == "c"})
    assert dict(fit.params) == pytest.approx(dict(dummies.params))
    assert_allclose(fit.predict({"x": [0], "kind": ["c"]}), fit.params["intercept"] + fit.params["kind[c]"])
    with pytest.raises(ts.InputError, match="row 0: 'd'"):
        fit.predict({"x": [0], "kind": ["d"]})


@pytest.mark.parametrize(
    ("keywords", "law"),
    [
        ({}, stats.norm),
        ({"distribution": "logistic"}, stats.logistic),
        ({"distribution": "t", "df": 5}, stats.t(5).dist),
    ],
)
def test_predictions_are_the_integrals_that_they_name(keywords, law):
    fit = ts.tobit(ts.Sample(np.minimum(Y, 9.5), upper_limit=LIMITS, lower_limit=Y > 9.5), {"x": X}, **keywords)
    shape = law(*([5] if "df" in keywords else []), loc=fit.predict({"x": 4})[0], scale=fit.params["sigma"])
    inside, share = shape.expect(lambda y: y, lb=3, ub=9.5), shape.cdf(9.5) - shape.cdf(3)
    found = [fit.predict({"x": 4}, kind)[0] for kind in ("probability", "detected", "observed")]
    assert_allclose(found, [share, inside / share, inside + 3 * shape.cdf(3) + 9.5 * shape.sf(9.5)], rtol=1e-7)
    assert_allclose(fit.expected_values()[3:5], [shape.expect(lambda y: y, ub=3, conditional=True), 5.4], rtol=1e-7)
    assert_allclose(fit.marginal_effects({"x": 4})["effect"], share * fit.params["x"], rtol=1e-6)
    assert_allclose(fit.marginal_effects(kind="latent")["error"], fit.errors["x"], rtol=1e-5)


def test_marginal_effects_count_repeated_rows():
    sample = ts.Sample(Y, data={"x": X}, upper_limit=LIMITS, counts=[20] * 4 + [1] * 6)
    assert_allclose(
        *(ts.tobit(each, ["x"]).marginal_effects()["effect"] for each in (sample, sample.expanded())), rtol=1e-6
    )


def test_thresholds_that_vary_must_be_given_for_new_rows():
    sample, y = simulated()
    fit = ts.tobit(sample, ["x"])
    assert_allclose(fit.predict(kind="probability").mean(), sample.detected.mean(), atol=0.01)
    assert_allclose(fit.expected_values().mean(), y.mean(), atol=0.02)
    with pytest.raises(ts.InputError, match="limit="):
        fit.predict({"x": [0]}, "probability")
    assert_allclose(fit.predict({"x": [0]}, "probability", limit=fit.params["intercept"]), 0.5)


@pytest.mark.parametrize(
    ("noise", "failing"),
    [
        (None, []),
        (lambda rng, x: rng.normal(size=x.size) * np.exp(x / 4), ["heteroscedasticity"]),
        (lambda rng, x: rng.gumbel(size=x.size), ["normality"]),
    ],
)
def test_diagnostics_fire_on_their_own_faults(noise, failing):
    fit = ts.tobit(simulated(1000, noise)[0], ["x"])
    worst = min(fit.diagnostics, key=lambda name: fit.diagnostics[name].pvalue)
    assert [worst] * (fit.diagnostics[worst].pvalue < 1e-3) == failing
    assert ("clad" in str(fit)) == bool(failing)
    assert fit.least_squares["x"] < 0.8 * fit.params["x"]
    assert len(fit.plot_residuals().lines) == 5


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (ts.Sample([1, 2, 3, 4], limit_flag=[">", ">", "<", "<"]), "shrinks"),
        (ts.Sample.between([0, 0, 1, 1, 1], [1, 1, 2, 2, 2]), "shrinks"),
        (ts.Sample([1] * 5 + [2] * 5, limit_flag=["<"] * 5 + [">"] * 5), "grows"),
        (ts.Sample([0.1, 0.2, 0.3, 0.5, 1, 9], truncation=(0, None)), "grows"),
        (ts.Sample([1, 2, 5], upper_limit=[1, 1, 0]), "too few detections"),
    ],
)
def test_a_likelihood_with_no_maximum_gives_no_numbers(sample, message):
    with pytest.raises(ts.IdentifiabilityError, match=message):
        ts.tobit(sample)


def test_fits_that_are_not_nested_are_not_compared():
    sample = ts.Sample(Y, upper_limit=LIMITS)
    with pytest.raises(ts.InputError, match="not nested"):
        ts.tobit(sample, {"x": X}).likelihood_ratio_test(ts.tobit(sample, {"a": X**2, "b": X**3}))
