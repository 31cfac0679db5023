"""Limits, errors, windows and units through arithmetic on Samples."""

import astropy.units as u
import numpy as np
import pytest
from numpy.testing import assert_allclose

import truncsurv as ts

INF = np.inf


def ends(sample):
    return np.array([getattr(end, "value", end) for end in sample.bounds])


def flagged(values, flags, **keywords):
    return ts.Sample(values, limit_flag=[flag.strip() for flag in flags], **keywords)


def test_a_ratio_of_each_kind_of_row():
    ratio = flagged([6.0] * 6, " < <><") / flagged([2.0] * 6, "  <<<>")
    assert_allclose(ends(ratio), [[3, -INF, 3, -INF, 3, -INF], [3, 3, INF, INF, INF, 3]])
    assert "1 that says nothing" in repr(ratio)


def test_estimators_pass_over_a_row_that_says_nothing():
    ratio = flagged([1.0, 4, 6, 9], "<   ") / flagged([2.0] * 4, "<   ")
    assert ts.kaplan_meier(ratio).mean().value == pytest.approx((2 + 3 + 4.5) / 3)
    x = np.array([7.0, 1, 2, 3])
    assert ts.kendall_tau(x, ratio, n_resamples=20).statistic == 1


def test_units_errors_windows_weights_and_data_follow():
    table = {"S": [2.0, 4.0] * u.mJy, "name": np.array(["a", "b"])}
    flux = ts.Sample("S", data=table, error=([0.1, 0.2], [0.3, 0.4]), faint_limit=1, weights=[1, 3])
    inverse = 8 * u.Jy / flux
    assert inverse.unit == u.Jy / u.mJy
    assert_allclose([each.value for each in inverse.errors], [[0.6, 0.2], [0.2, 0.1]])
    assert_allclose(inverse.truncation[1].value, 8)
    assert inverse.data["name"].tolist() == ["a", "b"]
    assert inverse.rows.weights[1] == 3 * inverse.rows.weights[0]


def test_errors_of_two_samples_add_in_quadrature():
    product = ts.Sample([10.0], error=0.3) * ts.Sample([5.0], error=0.2)
    assert_allclose(product.errors[0], 50 * np.hypot(0.03, 0.04))


def test_a_colour_and_an_absolute_magnitude():
    g = ts.Sample([20.0, 22.0, 21.0] * u.ABmag, detected=[True, False, True])
    r = ts.Sample([19.0, 20.0, 22.0] * u.ABmag, detected=[True, True, False])
    assert_allclose(ends(g - r), [[1, 2, -INF], [1, INF, -1]])
    assert (g - r).unit == u.mag
    assert_allclose(ends(g - 35 * u.mag), [[-15, -13, -14], [-15, INF, -14]])


def test_logarithms_and_their_inverse():
    flux = ts.Sample([10.0, 100.0] * u.mJy, detected=[False, True])
    assert np.log10(flux).unit == u.dex(u.mJy)
    assert_allclose(ends(-2.5 * np.log10(flux)), [[-2.5, -5], [INF, -5]])
    assert_allclose(ends(10 ** np.log10(flux)), ends(flux))
    assert_allclose(ends(ts.Sample.between(0, [10.0, 100.0]).log10()), [[-INF, -INF], [1, 2]])


def test_a_map_that_is_not_monotonic_over_a_row_is_refused():
    with pytest.raises(ts.InputError, match="row 0"):
        ts.Sample.between([-1.0, 1.0], [2.0, 3.0]) ** 2
    with pytest.raises((ts.InputError, TypeError)):
        np.sin(flagged([1.0, 2.0], "< "))


def test_surface_brightness_converts_by_area():
    sample = ts.Sample([20.0] * (u.mag / u.arcsec**2)).to(u.mag / u.arcmin**2)
    assert sample.values.value[0] == pytest.approx(20 - 2.5 * np.log10(3600))


UNARY = [np.sqrt, lambda x: 1 / x, lambda x: x**2, lambda x: x**-0.5, lambda x: 3 * x, lambda x: 2 / x]
OUTER = [lambda x: x, lambda x: 5 - x, np.log10, lambda x: -2.5 * np.log10(x), np.arctan, lambda x: -x]


def random_expression(rng, leaves):
    """A function of the leaves that uses each once. Products and powers keep it positive."""
    if len(leaves) == 1:
        inner = lambda values: values[leaves[0]]  # noqa: E731
    else:
        cut = rng.integers(1, len(leaves))
        left, right = random_expression(rng, leaves[:cut]), random_expression(rng, leaves[cut:])
        join = [np.multiply, np.divide][rng.integers(2)]
        inner = lambda values: join(left(values), right(values))  # noqa: E731
    change = UNARY[rng.integers(len(UNARY))]
    return (lambda values: change(inner(values))) if rng.random() < 0.5 else inner


@pytest.mark.parametrize("seed", range(60))
def test_random_expressions_bound_the_truth_tightly(seed):
    rng = np.random.default_rng(seed)
    count, size = rng.integers(2, 5), 200
    true = rng.lognormal(0, 0.5, (count, size))
    kind = rng.choice(4, (count, size), p=[0.55, 0.15, 0.15, 0.15])
    low = np.select([kind == 0, kind == 1], [true, -INF], true * rng.uniform(0.5, 1, true.shape))
    high = np.select([kind == 0, kind == 2], [true, INF], true * rng.uniform(1, 2, true.shape))
    cut = rng.integers(1, count + 1)
    terms = [random_expression(rng, list(part)) for part in np.split(np.arange(count), [cut]) if part.size]
    outer, join = rng.choice(OUTER), [np.add, np.subtract][seed % 2]

    def expression(values):
        return outer(terms[0](values)) if len(terms) == 1 else join(*(term(values) for term in terms))

    lower, upper = ends(expression([ts.Sample.between(*each) for each in zip(low, high, strict=True)]))
    truth = expression(true)
    assert ((lower <= truth + 1e-9) & (truth - 1e-9 <= upper)).all()

    # Each leaf enters monotonically, so the extremes are at the corners. An open end is far, but still positive.
    corners = np.stack([np.where(low == -INF, 1e-40, low), np.minimum(high, 1e40)])
    choices = np.indices((2,) * count).reshape(count, -1).T
    with np.errstate(all="ignore"):
        reached = np.array([expression(corners[choice, np.arange(count)]) for choice in choices])
    for bound, extreme in ((lower, np.nanmin(reached, axis=0)), (upper, np.nanmax(reached, axis=0))):
        is_finite = np.isfinite(bound)
        assert is_finite.mean() > 0.2
        assert_allclose(bound[is_finite], extreme[is_finite], rtol=1e-6, atol=1e-6)
