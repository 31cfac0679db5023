"""Likelihood-ratio tests of a Tobit model's assumptions. They use its own likelihood, so limits and windows count."""

import numpy as np
from scipy.special import chdtrc

from .._kernels import Array
from .._kernels.censored_likelihood import CensoredLikelihood, Observations
from .._kernels.error_laws import Reshaped
from .._kernels.newton import Derivatives, maximize
from ..results.hypothesis_test import HypothesisTest

MAX_ROWS = 20_000
SHAPE_STEP = 1e-3
BARTLETT = 6.5
"""The test of shape runs high by about this many times n / detections^2, as found by simulating normal errors."""


def chi_square_test(method: str, statistic: float, df: int) -> HypothesisTest:
    statistic = max(float(statistic), 0.0)
    notes = [f"the statistic is chi-square on {df} degree{'s' * (df > 1)} of freedom"]
    return HypothesisTest(method, statistic, float(chdtrc(df, statistic)), None, notes)


def _with_shape(likelihood: CensoredLikelihood, parameters: Array) -> Derivatives:
    """The likelihood with skewness and tail weight as two more parameters, which are differenced."""

    def at(first: int, second: int) -> Derivatives:
        skew, log_stretch = parameters[-2:] + SHAPE_STEP * np.array([first, second])
        return likelihood.under(Reshaped(likelihood.law, skew, np.exp(log_stretch)))(parameters[:-2])

    value, gradient, hessian = at(0, 0)
    (up, down), size = [[at(sign, 0), at(0, sign)] for sign in (1, -1)], gradient.size
    full = np.zeros((size + 2, size + 2))
    full[:size, :size] = hessian
    for index in range(2):
        full[size + index, :size] = full[:size, size + index] = (up[index][1] - down[index][1]) / (2 * SHAPE_STEP)
        full[size + index, size + index] = (up[index][0] + down[index][0] - 2 * value) / SHAPE_STEP**2
    full[size, size + 1] = full[size + 1, size] = (at(1, 1)[0] - up[0][0] - up[1][0] + value) / SHAPE_STEP**2
    return value, np.append(gradient, [(up[index][0] - down[index][0]) / (2 * SHAPE_STEP) for index in range(2)]), full


def _thinned(data: Observations, solution: Array) -> Observations:
    """At most `MAX_ROWS` rows, evenly spaced along the fitted line. More would only find harmless departures."""
    order = np.argsort(solution[: data.design.shape[0]] @ data.design)
    return data.take(order[:: -(-order.size // MAX_ROWS)])


def diagnose(likelihood: CensoredLikelihood, solution: Array, design_effect: float) -> dict[str, HypothesisTest]:
    """``design_effect`` is the factor by which sampling weights inflate a likelihood ratio."""
    if likelihood.data.low.size > MAX_ROWS and likelihood.data.design.shape[0] > 1:
        likelihood = CensoredLikelihood(_thinned(likelihood.data, solution), likelihood.law)
        solution = maximize(likelihood, solution, likelihood.total, 1e-8, 25).point
    data, tests = likelihood.data, {}
    with np.errstate(all="ignore"):
        null = likelihood(solution)[0]
    if data.scale_design is None and (extra := data.design.shape[0] - 1):
        varying = CensoredLikelihood(data._replace(scale_design=data.design), likelihood.law)
        gain = maximize(varying, np.append(solution, np.zeros(extra)), likelihood.total, 1e-8, 25).value - null
        tests["heteroscedasticity"] = chi_square_test("Test of equal scatter", 2 * gain / design_effect, extra)
    start = np.append(solution, [0.0, 0.0])
    gain = maximize(lambda point: _with_shape(likelihood, point), start, likelihood.total, 1e-8, 25).value - null
    measured = max(int(np.isfinite(data.high - data.low).sum()), 1)
    inflation = design_effect * (1 + BARTLETT * data.low.size / measured**2)
    tests["normality"] = chi_square_test("Test of the errors' skewness and tails", 2 * gain / inflation, 2)
    return tests
