"""The Efron-Petrosian test of independence under truncation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.comparable_pairs import PairSum, pair_sum
from .._kernels.double_truncation import Windows
from .._kernels.ties import tied_ranks
from ..errors import IdentifiabilityError, InputError
from ..results.hypothesis_test import HypothesisTest, two_sided
from ..sample.sample import Sample, as_sample, exact_column
from ..survey.catalog import Catalog, require_catalog
from ..survey.comparable import Comparable

REFERENCES = ("Efron & Petrosian 1992, ApJ 399, 345", "Efron & Petrosian 1999, JASA 94, 824")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TruncatedTau(HypothesisTest):
    """``statistic`` is tau: ``pair_sum`` over ``n_pairs``, the comparable pairs that are tied in neither variable."""

    pair_sum: float
    n_pairs: float


def efron_petrosian_tau(sample: Sample | Catalog, covariate: Any = None) -> TruncatedTau:
    """Test whether truncated values are independent of a covariate (Efron and Petrosian 1992, 1999).

    It sums ``h_ij = sign(y_i - y_j) sign(x_i - x_j)`` over the pairs in which each value lies in the other's
    window. With one limit the variance is the rank form, ``sum (N_i^2 - 1) / 3`` over the risk sets, corrected for
    ties. With two limits or with weights it is ``sum r_i^2 - sum h_ij^2``, where ``r_i`` is a row's own sum.

    Parameters
    ----------
    sample : Sample or Catalog
        For a catalog the covariate is the redshift, and positive ``z`` means brighter at higher redshift.
        Under limits of the objects' own, "brighter" means visible to a greater distance.
    covariate : array or str
        For a sample, positive ``z`` means that its values rise with the covariate.

    Returns
    -------
    TruncatedTau

    Examples
    --------
    >>> low, high = [0.4, 0.8, 0, 0.3, 1.1, 2.3, 1.3], [2.0, 1.8, 2.3, 1.4, 3.0, 3.4, 2.6]
    >>> y = ts.Sample([0.75, 1.25, 1.50, 1.05, 2.40, 2.50, 2.25], truncation=(low, high))
    >>> test = ts.efron_petrosian_tau(y, [1, 2, 3, 4, 5, 6, 7])
    >>> test.pair_sum, test.n_pairs
    (3.0, 7.0)
    """
    if isinstance(sample, Catalog):
        if covariate is not None:
            raise InputError("A catalog is tested against redshift. For another covariate, pass catalog.luminosity.")
        notes = [*sample.describe(), f"positive z means brighter at higher {sample.space.name}"]
        sums = Comparable(require_catalog(sample, trust_limits=False)).pair_sum()
    else:
        sample = as_sample(sample, "values")
        if sample.rows.is_censored:
            raise InputError(f"{sample.name!r} has limits, which this test does not treat. Use kendall_tau.")
        if covariate is None:
            raise InputError("Give the covariate to test against, as an array or a column name.")
        values, axis = exact_column(covariate, "the covariate", sample.data, len(sample))
        ranks = tied_ranks(values[sample.rows.expansion()], axis.floor)[1]
        sums = _sample_sum(sample.expanded(), ranks)
        notes = [sample.summary, f"positive z means larger at larger {axis.name}"]
    if not sums.pairs > 0:
        raise IdentifiabilityError(
            "No two objects lie in each other's windows and differ, so there is nothing to test."
        )
    z = float(sums.z)
    return TruncatedTau(
        "Efron-Petrosian test",
        sums.total / sums.pairs,
        two_sided(z),
        z,
        notes,
        REFERENCES,
        pair_sum=sums.total,
        n_pairs=sums.pairs,
    )


def _sample_sum(sample: Sample, ranks: Array) -> PairSum:
    rows, direction = sample.rows.upward()
    ranks = ranks if direction > 0 else np.max(ranks) - ranks
    windows = Windows.of(rows.value, rows.window_low, rows.window_high, sample.axis.floor)
    return pair_sum(windows, ranks, rows.weights, rank_form=rows.window_high is None and rows.weights is None)
