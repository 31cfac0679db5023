"""Slow, plain versions of the fast algorithms, written straight from their definitions."""

import numpy as np


def product_limit_sf(values, censored, entry, weights, at):
    survival = 1.0
    for time in np.unique(values[~censored]):
        if time <= at:
            at_risk = weights[(values >= time) & (entry <= time)].sum()
            survival *= 1 - weights[(values == time) & ~censored].sum() / at_risk
    return survival


def efron_petrosian_masses(values, low, high, weights):
    distinct, cell = np.unique(values, return_inverse=True)
    inside = (low[:, None] <= distinct) & (distinct <= high[:, None])
    seen = np.bincount(cell, weights)
    mass = seen / seen.sum()
    for _ in range(100_000):
        new = seen / ((weights / (inside @ mass)) @ inside)
        new /= new.sum()
        if np.max(np.abs(new / mass - 1)) < 1e-13:
            break
        mass = new
    return distinct, new


def comparable_signs(values, low, high, covariate):
    holds = (low[:, None] <= values) & (values <= high[:, None])
    return holds * holds.T * np.sign(values[:, None] - values) * np.sign(covariate[:, None] - covariate)


def jackknife_error(statistic, weights):
    """The infinitesimal jackknife, by differences."""
    steps = 1e-5 * np.diag(weights)
    return np.sqrt(sum(((statistic(weights + step) - statistic(weights - step)) / 2e-5) ** 2 for step in steps))


def turnbull_log_likelihood(low, high, window, grid):
    visible = (window[0][:, None] <= grid) & (grid <= window[1][:, None])
    inside = visible & np.where(
        (low == high)[:, None], grid == low[:, None], (low[:, None] < grid) & (grid < high[:, None])
    )
    mass = inside.any(axis=0) / inside.any(axis=0).sum()
    for _ in range(5000):
        mass = mass * ((1 / (inside @ mass)) @ inside) / np.maximum((1 / (visible @ mass)) @ visible, 1e-300)
    return np.log((inside @ mass) / (visible @ mass)).sum()


def certain_signs(sample):
    low, high = sample.bounds
    is_open = (low != high)[:, None] | (low != high)
    above = (low[:, None] > high) | ((low[:, None] == high) & is_open)
    return above.astype(int) - above.T
