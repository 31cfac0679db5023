import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import truncsurv as ts


def targets(size=3000, noise=None):
    rng = np.random.default_rng(0)
    x, z, v, other = rng.normal(size=(4, size))
    seen = 0.3 + x + z + v > 0
    y = 1 + 2 * x + (0.7 * v + 0.714 * other if noise is None else noise(v, other))
    return {"y": np.where(seen, y, np.nan), "x": x, "z": z, "seen": seen, "only_if_seen": np.where(seen, other, np.nan)}


def fit(data, method="two-step", covariates=("x",), selection=("x", "z"), **keywords):
    return ts.heckman("y", covariates, data=data, selected="seen", selection=selection, method=method, **keywords)


@pytest.mark.parametrize(("method", "size"), [("two-step", 3000), ("ml", 3000), ("ml", 20_000)])
def test_the_truth_is_recovered(method, size):
    result = fit(targets(size), method)
    assert all(
        abs(result.params[name] - truth) < 3 * result.errors[name]
        for name, truth in {"intercept": 1, "x": 2, "sigma": 1, "rho": 0.7}.items()
    )
    assert result.selection_test.z > 5
    assert result.plot().get_xlabel() == "x"


def test_the_bootstrap_agrees_with_the_corrected_errors():
    assert_allclose(
        list(fit(targets(), n_resamples=400).errors.values()), list(fit(targets()).errors.values()), rtol=0.12
    )


def test_the_semiparametric_form_needs_no_normal_errors_and_gives_no_intercept():
    result = fit(targets(8000, lambda v, other: v**2 + 0.3 * other), "semiparametric", n_resamples=40)
    assert abs(result.params["x"] - 2) < 3 * result.errors["x"] < 0.15
    assert (np.isnan(result.params["intercept"]), result.selection_test.pvalue < 1e-6) == (True, True)


def test_covariates_may_be_missing_where_the_outcome_is():
    assert fit(targets(), covariates=["x", "only_if_seen"]).params["only_if_seen"] == pytest.approx(0.714, abs=0.05)


def test_a_missing_exclusion_restriction_is_reported():
    with pytest.warns(ts.TruncsurvWarning, match="only the normal shape"):
        result = fit(targets(), selection=["x"])
    assert result.mills_r_squared > 0.9 > fit(targets()).mills_r_squared
    with pytest.raises(ts.IdentifiabilityError, match="not among the covariates"):
        fit(targets(), "semiparametric", selection=["x"])


def test_separation_and_blanks_are_named():
    data = targets(300)
    with pytest.raises(ts.IdentifiabilityError, match="'z'"):
        fit(data | {"seen": data["seen"] & (data["z"] > 0), "z": data["z"] > 0})
    row = int(np.flatnonzero(~data["seen"])[0])
    with pytest.raises(ts.InputError, match=f"selected but masked or NaN .row {row};"):
        fit(data | {"seen": data["seen"] | (np.arange(300) == row)})


def fitted(reference, name, outcome, entry, method):
    table, values = reference(name)
    expected = values[entry]
    covariates = [term for term in expected["outcome_terms"][1:] if term != "inverse_mills"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        selected = "lfp" if name == "mroz" else table[outcome] > 0
        result = ts.heckman(
            outcome, covariates, data=table, selected=selected, selection=expected["selection_terms"][1:], method=method
        )
    count = len(expected["outcome_coef"])
    assert_allclose(
        list(result.params.values()), [*expected["outcome_coef"], expected["sigma"], expected["rho"]], rtol=1e-5
    )
    assert_allclose(list(result.errors.values())[:count], np.array(expected["outcome_se"], dtype=float), rtol=1e-5)
    assert_allclose(list(result.selection_params.values()), expected["selection_coef"], rtol=1e-5)
    assert_allclose(list(result.selection_errors.values()), expected["selection_se"], rtol=1e-5)
    return result, values, " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("name", "outcome", "entry"),
    [
        ("mroz", "wage", "greene_two_step"),
        ("mroz", "lwage", "wooldridge_two_step"),
        ("affairs", "affairs", "heckman_two_step"),
        ("tobin", "durable", "heckman_two_step"),
    ],
)
def test_two_step_fits_match_r(reference, name, outcome, entry):
    assert ("no correlation can be" in fitted(reference, name, outcome, entry, "two-step")[2]) == (name != "mroz")


@pytest.mark.parametrize(("outcome", "entry"), [("lwage", "wooldridge_ml"), ("wage", "greene_ml_higher_maximum")])
def test_maximum_likelihood_matches_r(reference, outcome, entry):
    result, values, warned = fitted(reference, "mroz", outcome, entry, "ml")
    found = [result.errors["sigma"], result.errors["rho"], result.log_likelihood]
    assert_allclose(found, [values[entry][name] for name in ("se_sigma", "se_rho", "loglik")], rtol=1e-5)
    assert ("disagrees with the two-step" in warned) == (outcome == "wage")
    if outcome == "wage":
        assert_allclose(result.other_maxima[0], [values["greene_ml"]["rho"], values["greene_ml"]["loglik"]], rtol=1e-5)
