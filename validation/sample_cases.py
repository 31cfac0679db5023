"""Distributions and tests. Light means about 20% limits or 30% truncated away; heavy, about 65% and 70%."""

from functools import cache, partial

import numpy as np
from scipy.special import ndtr, ndtri

import truncsurv as ts

from .mock_surveys import bare
from .trials import case, covers, rejects


def limited(values, limits, **keywords):
    return ts.Sample(np.maximum(values, limits), upper_limit=values < limits, **keywords)


def depths(rng, size, heavy, spread=1.0):
    """Upper limits for standard normal values."""
    return (0.4 if heavy else -0.85) * np.hypot(1, spread) + spread * rng.normal(size=size)


def seen(size, draw):
    """The first ``size`` rows that pass, where ``draw(count)`` gives whether each does, and then its columns."""
    passes, *columns = draw(12 * size + 100)
    return [column[passes][:size] for column in columns]


def claims_of_curve(name, curve, at, mean=True):
    yield f"`{name}` cdf", covers(lambda level: curve.interval(at, level), ndtr(at))
    yield f"`{name}` quantile", covers(curve.quantile(ndtr(at)).interval, at)
    if mean:
        yield f"`{name}` mean", covers(curve.mean().interval, 0)


@case()
def kaplan_meier(rng, size, heavy):
    # A few deep observations bound the faint tail, without which the mean is only a limit.
    values, limits = rng.normal(size=size), np.where(rng.random(size) < 0.1, -9, depths(rng, size, heavy) + 0.2)
    curve = ts.kaplan_meier(limited(values, limits))
    yield from claims_of_curve("kaplan_meier", curve, 0.2, mean=False)
    yield "`kaplan_meier` mean", covers(lambda level: curve.mean().interval(level), 0)
    table = curve.histogram([-0.5, 0.5]).to_table
    yield "`histogram`", covers(lambda level: table(level)["lower", "upper"].columns.values(), ndtr(0.5) - ndtr(-0.5))


@case()
def weighted_kaplan_meier(rng, size, heavy):
    def draw(count):
        values = rng.normal(size=count)
        return rng.random(count) < (chance := 0.3 + 0.6 * ndtr(values)), values, chance

    values, chance = seen(size, draw)
    curve = ts.kaplan_meier(limited(values, depths(rng, size, heavy), weights=1 / chance))
    yield "`kaplan_meier` cdf, weighted", covers(lambda level: curve.interval(0.2, level), ndtr(0.2))


def truncated(rng, size, heavy, width):
    def draw(count):
        values, low = rng.normal(size=count), rng.normal(1 if heavy else -0.7, 1, count)
        low, high = np.where(rng.random(count) < 0.08, np.array([[-9], [9 * width]]), [low, low + width])
        return (low < values) & (values < high), values, low, high

    values, low, high = seen(size, draw)
    return ts.Sample(values, truncation=(low, high)), low


@case()
def lynden_bell(rng, size, heavy):
    sample, low = truncated(rng, size, heavy, np.inf)
    yield from claims_of_curve("lynden_bell", ts.lynden_bell(sample), 0.2)
    yield "`efron_petrosian_tau`, one limit", rejects(ts.efron_petrosian_tau(sample, low))


@case()
def efron_petrosian(rng, size, heavy):
    sample, low = truncated(rng, size, heavy, 2.0 if heavy else 3.5)
    curve = ts.efron_petrosian(sample)
    yield "`efron_petrosian` cdf", covers(lambda level: curve.interval(0.2, level), ndtr(0.2))
    yield "`efron_petrosian` mean", covers(curve.mean().interval, 0)
    yield "`efron_petrosian_tau`, two limits", rejects(ts.efron_petrosian_tau(sample, low))


def limited_both_ways(rng, size, heavy, centre=0.0):
    values, middle, reach = rng.normal(size=size), centre + 0.7 * rng.normal(size=size), 0.55 if heavy else 1.6
    return ts.Sample(
        np.clip(values, middle - reach, middle + reach),
        upper_limit=values < middle - reach,
        lower_limit=values > middle + reach,
    )


@case(1000, 1000, 500)
def turnbull(rng, size, heavy):
    curve = ts.turnbull(limited_both_ways(rng, size, heavy))
    yield "`turnbull` cdf, limits both ways", covers(lambda level: curve.interval(0.2, level), ndtr(0.2))
    values, width, phase = (
        rng.normal(size=size),
        rng.uniform(0.5, 1.5, size) * (1.5 if heavy else 0.5),
        rng.random(size),
    )
    low = (np.floor(values / width - phase) + phase) * width
    yield from claims_of_curve("turnbull", ts.turnbull(ts.Sample.between(low, low + width)), 0.2)


@case(2000, 2000, 2000)
def compare(rng, size, heavy):
    sizes = size // 3, size - size // 3
    groups = [
        limited(rng.normal(size=count), depths(rng, count, heavy, 0.5) + shift)
        for count, shift in zip(sizes, (0.5, -0.5), strict=True)
    ]
    for name, test in ts.compare(*groups, test="all").tests.items():
        yield f"`compare`, {name}{'' if name == 'logrank' else ' (not a default)'}", rejects(test)


@case(1000, 1000, 600)
def compare_both_ways(rng, size, heavy):
    groups = [
        limited_both_ways(rng, count, heavy, centre) for count, centre in ((size // 3, 0.4), (size - size // 3, -0.4))
    ]
    yield "`compare`, turnbull", rejects(ts.compare(*groups))


@case(2000, 2000, 2000)
def correlation_tests(rng, size, heavy):
    x, y, distance = rng.normal(size=(3, size))
    shared = depths(rng, size, heavy)
    for function in (ts.kendall_tau, ts.spearman_rho):
        yield f"`{function.__name__}`, limits in one", rejects(function(x, limited(y, shared)))
        yield (
            f"`{function.__name__}`, limits share a distance",
            rejects(function(limited(x, shared), limited(y, shared))),
        )
    for noise in (1.0, 0.1):
        first, second = (
            limited(distance + noise * each, distance + noise * depths(rng, size, heavy)) for each in (x, y)
        )
        yield (
            f"`partial_kendall_tau`, scatter {noise:g} of the trend",
            rejects(ts.partial_kendall_tau(first, second, distance)),
        )


def correlated(function, rng, size, heavy):
    x, noise, third = rng.normal(size=(3, size))
    given = [third + x] * (function is ts.partial_kendall_tau)
    return function(x, limited(0.5 * x + 0.866 * noise, depths(rng, size, heavy)), *given, n_resamples=150)


@cache
def true_coefficient(function, heavy):
    return correlated(function, np.random.default_rng(0), 1_000_000, heavy).statistic


@case(100, 300, 120)
def correlation_intervals(rng, size, heavy):
    for function in (ts.kendall_tau, ts.spearman_rho, ts.partial_kendall_tau):
        yield (
            f"`{function.__name__}` interval",
            covers(correlated(function, rng, size, heavy).interval, true_coefficient(function, heavy)),
        )


@case()
def summaries(rng, size, heavy):
    weights = rng.lognormal(0, 0.5, size)
    values = rng.lognormal(0, 0.7, size)
    limits = np.exp(0.7 * np.where(rng.random(size) < 0.2, -3, depths(rng, size, heavy)))
    result = ts.summarize(limited(values, limits, unit="mJy", weights=weights))
    shallow = 1 - ndtr(0.4 if heavy else -0.85)
    truths = {"detected": 0.2 * ndtr(3) + 0.8 * shallow, "mean": np.exp(0.7**2 / 2), "median": 1}
    for name, truth in truths.items():
        yield f"`summarize` {name}, weighted", covers(partial(ends_in, result, name), truth)

    x = rng.uniform(0, 3, size)
    steps = limited(np.floor(x) + rng.normal(size=size), np.floor(x) + depths(rng, size, heavy))
    result = ts.trend(steps, x, [0, 1, 2, 3])
    yield "`trend` 84th percentile", covers(partial(ends_in, result, "q84"), np.arange(3) + ndtri(0.84))


def ends_in(result, name, level):
    return result.to_table(level)[f"{name}_lower", f"{name}_upper"].columns.values()


@case()
def groups_that_differ_in_a_control(rng, size, heavy):
    """Unequal groups, whose values and limits both follow the controlled column."""
    group = np.searchsorted([0.15, 0.45], (np.arange(size) + 0.5) / size)
    mass = rng.normal(0.5 * group)
    sample = limited(mass + 0.7 * rng.normal(size=size), 0.7 + 0.5 * (mass - 0.7) + depths(rng, size, heavy, 0.5))
    keywords = {"by": group, "control": mass, "permutations": None if size > 30 else 199, "progress": False}
    test = ts.compare(sample, **keywords)
    yield "`compare(control=)`, unequal groups", rejects(test)
    yield "`pairwise`, any of three", (float(np.nanmin(bare(test.pairwise().to_table()["pvalue_adjusted"])) < 0.05),)
