from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import truncsurv as ts


def fanned(size, seed=0):
    rng = np.random.default_rng(seed)
    x, threshold, noise = rng.normal(size=(3, size))
    return x, 1 + 2 * x + noise * np.exp(-x / 2), threshold / 2


@pytest.mark.parametrize("seed", range(4))
def test_clad_finds_the_best_of_all_vertices(seed):
    x, y, threshold = fanned(60, seed)
    listed = np.maximum(y, threshold)
    lines = [np.polyfit(x[[i, j]], listed[[i, j]], 1) for i, j in combinations(range(60), 2)]
    best = min(np.abs(listed - np.maximum(np.polyval(line, x), threshold)).sum() for line in lines)
    assert_allclose(ts.clad(ts.Sample(y, upper_limit=y < threshold, limit_value=threshold), {"x": x}).objective, best)


def forms(x, y, threshold, scale):
    side, window = (
        ("upper_limit", (threshold * scale, None)) if scale > 0 else ("lower_limit", (None, threshold * scale))
    )
    censored, seen = ts.Sample(y * scale, limit_value=threshold * scale, **{side: y < threshold}), y > threshold
    truncated = ts.Sample(np.where(seen, y * scale, np.nan), truncation=window, missing="drop")
    yield ts.clad(censored, {"x": x}, n_resamples=30)
    yield ts.symmetric_least_squares(censored, {"x": x})
    yield ts.symmetric_least_squares(truncated, {"x": x[seen]}, n_resamples=30)


def test_they_hold_under_unequal_scatter_on_either_side_at_any_scale():
    x, y, threshold = fanned(3000)
    for plain, mirrored in zip(forms(x, y, threshold, 1), forms(x[::-1], y[::-1], threshold[::-1], -1e44), strict=True):
        assert abs(plain.params["x"] - 2) < 3 * plain.errors["x"] < 0.15
        assert_allclose(
            [mirrored.params["x"], -mirrored.errors["x"]],
            -1e44 * np.array([plain.params["x"], plain.errors["x"]]),
            rtol=1e-6,
        )
    tobit = ts.tobit(ts.Sample(y, upper_limit=y < threshold, limit_value=threshold), {"x": x})
    assert abs(tobit.params["x"] - 2) > 5 * tobit.errors["x"]


@pytest.mark.parametrize("form", [1, 2])
def test_symmetric_intervals_meet_the_normal_ones_in_a_large_sample_and_reach_the_plot(form):
    fit = list(forms(*fanned(1500), 1))[form]
    reaches = [np.diff(fit.interval("x", level))[0] / 2 for level in (0.6827, 0.9973, 0.9999994)]
    assert_allclose(np.array(reaches) / fit.errors["x"], [1, 3, 5], rtol=0.35)
    assert f"{fit.interval('x')[0]:.4g} to" in str(fit)
    band = fit.plot().collections[-1].get_paths()[0].vertices
    nearest = band[np.abs(band[:, 0]) == np.abs(band[:, 0]).min()]
    assert_allclose(np.ptp(nearest[:, 1]), np.diff(fit.interval("intercept"))[0], rtol=0.1)


@pytest.mark.parametrize("estimator", [ts.clad, ts.symmetric_least_squares])
def test_a_category_too_rare_for_errors_is_warned_of(estimator):
    x, y, threshold = fanned(300)
    sample, rank = ts.Sample(y, upper_limit=y < threshold, limit_value=threshold), np.argsort(np.argsort(-x))
    with pytest.warns(ts.TruncsurvWarning, match="rare category"):
        estimator(sample, {"x": x, "kind": np.where(np.isin(rank, [20, 30]), "rare", "common")})
    assert estimator(sample, {"x": x, "kind": np.where(rank % 10, "common", "rare")}).n_carrying > 150


def test_every_row_needs_its_threshold():
    x, y, threshold = fanned(60)
    with pytest.raises(ts.InputError, match="limit_value="):
        ts.clad(ts.Sample(np.maximum(y, threshold), upper_limit=y < threshold), {"x": x})
    with pytest.raises(ts.InputError, match="Use symmetric_least_squares"):
        ts.clad(ts.Sample(y, truncation=(-99.5, None)), {"x": x})


@pytest.mark.parametrize("entry", ["hours_clad", "hours_scls", "hours_stls"])
def test_mroz_objectives_are_no_higher_than_the_best_known(reference, entry):
    table, values = reference("mroz")
    expected, sample = values[entry], ts.Sample("hours", data=table, upper_limit=table["hours"] == 0)
    if entry == "hours_stls":
        sample = ts.Sample("hours", data=table[table["hours"] > 0], truncation=(0, None))
    fit = (ts.clad if entry == "hours_clad" else ts.symmetric_least_squares)(sample, expected["terms"][1:])
    assert fit.objective <= expected["objective"] * (1 + 1e-9)
    assert_allclose(list(fit.params.values()), expected["coef"], rtol=1e-4)
    if "se" in expected:
        assert_allclose(list(fit.errors.values()), expected["se"], rtol=1e-4)


@pytest.mark.filterwarnings("ignore:Only .* fragile")
@pytest.mark.parametrize(("name", "column"), [("tobin", "durable"), ("affairs", "affairs")])
@pytest.mark.parametrize("estimator", [ts.clad, ts.symmetric_least_squares])
def test_a_handful_of_carrying_rows_is_said_or_refused(reference, name, column, estimator):
    table, values = reference(name)
    try:
        said = str(
            estimator(ts.Sample(column, data=table, upper_limit=table[column] == 0), values["clad"]["terms"][1:])
        )
    except ts.IdentifiabilityError as error:
        said = str(error)
    assert "rows carry the fit" in said
