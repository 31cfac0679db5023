"""The answer does not depend on the spelling: unit, shift, scale, order, dtype, or counts against repeats."""

import astropy.units as u
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import truncsurv as ts

SEEDS = st.integers(0, 10_000)
PROBES = np.array([0.55, 1.0, 1.45])


def columns(seed, kind):
    """Fluxes in mJy to one decimal, so that values, limits and windows all tie."""
    rng = np.random.default_rng(seed)
    flux = rng.integers(3, 20, 40) / 10
    low = np.where(rng.random(40) < 0.6, 0.1, np.maximum(flux - rng.integers(0, 9, 40) / 10, 0.1).round(1))
    high = np.where(rng.random(40) < 0.6, 3.0, (flux + rng.integers(0, 9, 40) / 10).round(1))
    flags = np.where(rng.random(40) < 0.3, "<", "")
    flags[np.argmin(flux)] = ""
    low[flux == flux.max()], high[flux == flux.min()] = 0.1, 3.0  # these link every object to every other
    low, high = (
        np.minimum(low, np.where(flux == flux.min(), 0.1, 9)),
        np.maximum(high, np.where(flux == flux.max(), 3, 0)),
    )
    return {
        "censored": {"values": flux, "limit_flag": flags},
        "truncated": {"values": flux, "faint_limit": low},
        "doubly truncated": {"values": flux, "faint_limit": low, "bright_limit": high},
        "limits both ways": {
            "values": flux,
            "limit_flag": np.where(np.arange(40) % 7 == 0, np.where(flux < flux.max(), ">", ""), flags),
        },
        "censored and truncated": {"values": flux, "limit_flag": flags, "bright_limit": high},
    }[kind]


def spelt(keywords, convert, **others):
    return ts.Sample(
        **{name: each if name == "limit_flag" else convert(each) for name, each in keywords.items()}, **others
    )


def fingerprint(sample, at=PROBES):
    curve = ts.npmle(sample)
    return np.array([curve.cdf(at), curve.error(at), *curve.interval(at)])


KINDS = pytest.mark.parametrize(
    "kind", ["censored", "truncated", "doubly truncated", "censored and truncated", "limits both ways"]
)


@KINDS
@given(seed=SEEDS, scale=st.sampled_from([1e-30, 1e-3, 7.0, 1e44]), shift=st.sampled_from([0.0, -1.0, 1e6]))
def test_shift_and_scale(kind, seed, scale, shift):
    keywords = columns(seed, kind)
    plain, moved = spelt(keywords, np.asarray, unit="mJy"), spelt(keywords, lambda x: (x + shift) * scale, unit="mJy")
    assert_allclose(fingerprint(moved, (PROBES + shift) * scale), fingerprint(plain), rtol=1e-7)
    for estimate in (lambda s: ts.npmle(s).mean(), lambda s: ts.npmle(s).median()):
        assert_allclose(estimate(moved).value.value / scale - shift, estimate(plain).value.value, rtol=1e-7)


@KINDS
@given(seed=SEEDS)
def test_units_mixed_within_one_sample(kind, seed):
    keywords = columns(seed, kind)
    expected = fingerprint(spelt(keywords, np.asarray, unit="mJy"))
    for unit in (u.Jy, u.dex(u.Jy), u.ABmag):
        windows = {name: (each * u.mJy).to(unit) for name, each in keywords.items() if name.endswith("_limit")}
        sample = ts.Sample(**(keywords | windows), unit="mJy")
        assert_allclose(fingerprint(sample), expected, rtol=1e-7)
        assert_allclose(fingerprint(sample.log10(), PROBES * u.mJy), expected, rtol=1e-7)
        mirrored = fingerprint(sample.to(u.ABmag), PROBES[::2] * u.mJy)
        assert_allclose(
            [1 - mirrored[0], mirrored[1], 1 - mirrored[3], 1 - mirrored[2]], expected[:, ::2], rtol=1e-6, atol=1e-12
        )


@KINDS
@given(seed=SEEDS)
def test_order_dtype_and_counts(kind, seed):
    keywords, rng = columns(seed, kind), np.random.default_rng(seed)
    counts, weights = rng.integers(1, 4, 40), rng.uniform(1, 2, 40) if seed % 2 else np.ones(40)
    order = rng.permutation(np.repeat(np.arange(40), counts))
    counted = spelt(keywords, np.asarray, unit="mJy", counts=counts, weights=weights)
    repeated = spelt(
        {name: each[order] for name, each in keywords.items()},
        lambda x: x.astype(">f4"),
        unit="mJy",
        weights=weights[order] * 50,
    )
    assert_allclose(fingerprint(repeated), fingerprint(counted), rtol=1e-7)
    assert_allclose(ts.npmle(repeated).log_likelihood, ts.npmle(counted).log_likelihood)


@given(seed=SEEDS)
def test_tobit_in_dex_and_magnitudes_with_counts(seed):
    rng = np.random.default_rng(seed)
    x, counts = rng.normal(size=40), rng.integers(1, 4, 40)
    flux = ts.Sample(**columns(seed, "censored"), unit="mJy", counts=counts, data={"x": x})
    in_dex, in_mag = ts.tobit(flux.log10(), ["x"]), ts.tobit(flux.to(u.ABmag).expanded(), ["x"])
    assert_allclose(in_mag.params["x"].value, -2.5 * in_dex.params["x"].value, rtol=1e-7)
    assert_allclose(in_mag.errors["x"].value, 2.5 * in_dex.errors["x"].value, rtol=1e-6)
