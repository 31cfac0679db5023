"""The sort that carries each row's index in its value."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from truncsurv._kernels.ties import in_groups, in_order, starts_group

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "values",
    [
        RNG.normal(size=10_000),
        RNG.normal(size=10_000).round(1),
        2_459_000 + 1e-7 * RNG.normal(size=10_000),
        RNG.choice([-np.inf, -1e-320, -0.0, 0.0, 1e-320, 1.7e308, np.inf], 8192),
    ],
)
def test_it_is_an_argsort(values):
    order, ordered = in_order(values)
    assert_array_equal(np.sort(order), np.arange(values.size))
    assert_array_equal([ordered, values[order]], [np.sort(values)] * 2)


@pytest.mark.parametrize("floor", [0.0, 1.0])
@pytest.mark.parametrize(
    "values",
    [
        RNG.normal(size=10_000),
        RNG.normal(size=10_000).round(1),
        RNG.normal(size=10_000).round(3) * (1 + 1e-14 * RNG.normal(size=10_000)),
        RNG.normal(size=10_000) * 10 ** RNG.uniform(-16, 0, 10_000),
        2_459_000 + 1e-4 * RNG.normal(size=10_000),
        RNG.choice([-1e-320, -0.0, 0.0, 1e-320, 1e300], 8192),
    ],
)
def test_groups_of_ties_are_those_of_a_plain_sort(values, floor):
    order, is_new = in_groups(values, floor)
    assert_array_equal(np.sort(order), np.arange(values.size))
    assert_array_equal(values[order], np.sort(values))
    assert_array_equal(is_new, starts_group(np.sort(values), floor))
