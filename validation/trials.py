"""What a calibration case is: a function that simulates one data set and reports what its results claim."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .mock_surveys import bare

LEVELS = 0.6827, 0.95


class Case(NamedTuple):
    trial: Callable
    """Takes a generator, a size and whether the censoring or truncation is heavy; yields (claim, outcome) pairs."""
    repeats: tuple[int, int, int]
    """How many data sets to simulate at each size. Slow methods get fewer: at 300, 200 and spares for refusals."""


CASES: dict[str, Case] = {}


def case(*repeats):
    def register(trial):
        CASES[trial.__name__] = Case(trial, repeats or (1000, 1000, 1000))
        return trial

    return register


def covers(interval, truth):
    """For each level, the share of the true values that ``interval(level)`` holds."""
    ends = [[bare(end) for end in interval(level)] for level in LEVELS]
    return tuple(float(np.mean((lower <= truth) & (truth <= upper))) for lower, upper in ends)


def covers_parameter(fit, name, truth):
    return covers(lambda level: fit.interval(name, level), truth)


def rejects(test):
    return (float(test.pvalue < 0.05),)
