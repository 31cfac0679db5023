"""Tests of whether groups with limits or truncation share one distribution."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from astropy.table import QTable
from scipy.special import chdtrc

from .._kernels import Array
from .._kernels.rank_tests import RISK_WEIGHTS, Stratum, chi_square
from ..curves.drawing import draw_curve
from ..curves.estimating import fit_curve, fit_turnbull
from ..errors import IdentifiabilityError, InputError, require_choice
from ..plotting import axes
from ..results.hypothesis_test import HypothesisTest
from ..results.result import ONE_SIGMA, ReadOnly
from ..sample.columns import categories
from ..sample.data import Data
from ..sample.pairing import pooled
from ..sample.sample import MAX_GROUPS, Sample, as_sample, exact_column, on_one_axis
from .pairwise import Pairwise
from .permutation import affordable_permutations, permutation_pvalues

TESTS = {
    "logrank": "Logrank test",
    "gehan": "Gehan test, permutation variance",
    "gehan-hypergeometric": "Gehan test, hypergeometric variance",
    "peto-peto": "Peto-Peto test",
    "peto-prentice": "Peto-Prentice test",
    "tarone-ware": "Tarone-Ware test",
    "turnbull": "Wilcoxon test on the pooled Turnbull curve",
}
MOST_PAIRED = 50
FEW_DETECTIONS, SMALL_GROUP = 10, 20
"""Below either, the logrank test at 5% can reject a true null 6.5% of the time or more."""


class _Held(NamedTuple):
    """What is held fixed: each row's stratum, or its value of a continuous column."""

    name: str
    values: Array
    is_continuous: bool

    def take(self, rows: Array) -> _Held:
        return self._replace(values=self.values[rows])

    def strata(self) -> Array:
        """With root n ranges of a continuous column, what they leave uncontrolled shrinks as 1 / n."""
        values = self.values
        if self.is_continuous:
            count = int(np.ceil(np.sqrt(values.size)))
            values = np.searchsorted(np.sort(values), values) * count // values.size
        return np.unique(values, return_inverse=True)[1]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(HypothesisTest):
    """``statistic`` is chi-square, on ``df`` degrees of freedom; with two groups, ``z`` is its signed root.

    Attributes
    ----------
    tests : mapping
        Each test that was run, by name. With ``test="all"``, the result's own numbers are those of the first.
    groups : mapping
        The Sample of each group.
    """

    df: int
    tests: Mapping[str, HypothesisTest]
    _pooled: Sample
    _labels: Array
    _names: Sequence[str]
    _levels: Sequence[Any]
    """The names, without that of the column which labels them."""
    _held: _Held | None
    _test_again: Callable[..., Comparison]

    @cached_property
    def groups(self) -> Mapping[str, Sample]:
        return ReadOnly({name: self._pooled[self._labels == code] for code, name in enumerate(self._names)})

    def _printed(self) -> dict[str, list[Any]]:
        rows = [test._printed() for test in self.tests.values()]
        return {"test": list(self.tests)} | {name: [row[name][0] for row in rows] for name in rows[0]}

    def _notes(self) -> list[str]:
        groups = [f"{name}: {'; '.join(sample.describe())}" for name, sample in self.groups.items()]
        return [
            *groups,
            f"the statistic is chi-square on {self.df} degree{'s' * (self.df > 1)} of freedom",
            *self.notes,
        ]

    def to_table(self) -> QTable:
        return self._table(self._printed(), variable=self._pooled.name, df=self.df, notes=self._notes())

    def pairwise(self, executor: Executor | None = None) -> Pairwise:
        """The first test on each pair of groups alone, with p-values adjusted for their number (Holm 1979)."""
        if len(self._names) > MOST_PAIRED:
            raise InputError(f"pairwise takes up to {MOST_PAIRED} groups, and there are {len(self._names)}.")
        test = next(iter(self.tests))
        pairs = list(combinations(range(len(self._names)), 2))
        z, pvalues = np.full((2, len(pairs)), np.nan)
        notes = [] if self._held is None else [f"compared at fixed {self._held.name}"]
        for index, pair in enumerate(pairs):
            rows = np.flatnonzero(np.isin(self._labels, pair))
            labels = (self._labels[rows] == pair[1]).astype(np.int16)
            names = [self._names[each] for each in pair]
            part = Sample.from_rows(self._pooled.axis, self._pooled.rows.take(rows))
            try:
                found = self._test_again(
                    _Groups(part, labels, names, names, self._held and self._held.take(rows)), test, executor
                )
            except IdentifiabilityError as error:
                notes.append(f"{' and '.join(names)}: {error}")
                continue
            z[index], pvalues[index] = found.z, found.pvalue
        named = [(self._levels[first], self._levels[second]) for first, second in pairs]
        references = (*self.references, "Holm 1979, Scand. J. Stat. 6, 65")
        return Pairwise(f"{TESTS[test]}, on each pair", named, z, pvalues, notes, references)

    def _matched(self, held: _Held) -> dict[str, Sample]:
        """The groups, weighted alike over the strata that hold them all (Li, Morgan and Zaslavsky 2018)."""
        stratum = held.strata()
        rows = self._pooled.rows
        shape = stratum.max() + 1, len(self._names)
        sizes = np.bincount(stratum * shape[1] + self._labels, rows.given_weights, np.prod(shape)).reshape(shape)
        with np.errstate(divide="ignore"):
            weights = rows.given_weights / np.sum(1 / sizes, axis=1)[stratum] / sizes[stratum, self._labels]
        members = {name: (self._labels == code) & (weights > 0) for code, name in enumerate(self._names)}
        weighted = replace(rows, weights=weights)
        return {
            name: Sample.from_rows(self._pooled.axis, weighted.take(each))
            for name, each in members.items()
            if each.any()
        }

    def plot(
        self, ax: Any = None, *, kind: str | None = None, level: float = ONE_SIGMA, at_risk: bool = False, **style: Any
    ) -> Any:
        """Overlay the groups' curves, with the p-value above the legend. Returns the Axes.

        Under ``strata`` or ``control``, the groups are weighted to match in that column, as the test compares them.
        """
        groups = self.groups
        title = f"{next(iter(self.tests))} p = {self.pvalue:.2g}"
        if self._held is not None:
            matched = self._matched(self._held)
            groups = matched or groups
            title = f"Matched in {self._held.name}: {title}" if matched else f"Not matched in {self._held.name}"
        ax = axes.axes(ax)
        for name, sample in groups.items():
            try:
                draw_curve(sample, fit_curve(sample), ax, kind, level, name, style, at_risk)
            except IdentifiabilityError:
                ax.plot([], [], " ", label=axes.literal(f"{name}: its curve is not determined"))
        axes.legend(ax, axes.literal(title))
        return ax


def _added(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The sums and covariances of all the strata."""
    return np.sum([part[0] for part in parts], axis=0), np.sum([part[1] for part in parts], axis=0)


@dataclass(frozen=True)
class _RankTests:
    strata: list[Stratum]
    tests: list[str]
    groups: int

    def sums(self, labels: list[Array]) -> list[tuple[Array, Array]]:
        members = [each[..., None, :] == np.arange(self.groups - 1, dtype=each.dtype)[:, None] for each in labels]
        parts = (
            [stratum.sums(test, each) for stratum, each in zip(self.strata, members, strict=True)]
            for test in self.tests
        )
        return [_added(part) for part in parts]

    def __call__(self, labels: list[Array]) -> Array:
        return np.array([chi_square(*each)[0] for each in self.sums(labels)])


def _turnbull_sums(sample: Sample, labels: Array, groups: int) -> tuple[Array, Array]:
    """Wilcoxon scores from the pooled curve, with the infinitesimal jackknife's covariance.

    A row's score has mean zero whatever its limits and window, so the groups need not share them.
    """
    curve = fit_turnbull(sample)
    scores = curve.below[curve.interval].sum(axis=0) - curve.below[curve.window].sum(axis=0)
    sums, influences = [], []
    for group in range(groups - 1):
        weights = curve.weights * (labels == group)
        inside, visible = (
            np.bincount(ends.ravel(), np.tile(weights, 2), curve.below.size) for ends in (curve.interval, curve.window)
        )
        sums.append(weights @ scores)
        influences.append(scores * (labels == group) + curve.influence(inside - visible))
    centred = np.array(influences)
    centred -= (centred @ curve.weights / curve.weights.sum())[:, None]
    # The jackknife measures the spread about the observed sums, and vanishes when the groups separate. The null's
    # spread is about zero, so the sums' own square is put back, by the share that one row has in them.
    contrasts = [
        ((labels == group) - np.average(labels == group, weights=curve.weights)) * curve.weights
        for group in range(groups)
    ]
    leverage = max(np.sum(each**4) / np.sum(each**2) ** 2 for each in contrasts if each.any())
    return np.array(sums), (centred * curve.weights**2) @ centred.T + leverage * np.outer(sums, sums)


def _for_each_part(argument: Any, keyword: str, parts: list[Sample]) -> list[Any]:
    """A column of each sample's data, or its share of an array that has an entry for each row of them all."""
    if isinstance(argument, str) or len(parts) == 1:
        return [argument] * len(parts)
    for sizes in ([len(part) for part in parts], [len(part) + part.dropped.size for part in parts]):
        if np.shape(argument) == (sum(sizes),):
            whole, stops = Data({keyword: argument}), np.cumsum(sizes)
            return [whole.take(np.arange(stop - size, stop))[keyword] for size, stop in zip(sizes, stops, strict=True)]
    raise InputError(f"{keyword!r} has shape {np.shape(argument)}, but there are {sum(map(len, parts))} rows.")


def _strata(strata: Any, parts: list[Sample]) -> _Held:
    labels = []
    for part, argument in zip(parts, _for_each_part(strata, "strata", parts), strict=True):
        levels, index = categories(*part.data.resolve(argument, "strata"), len(part), part.data.origin)
        labels.append(np.array(levels)[index])
    return _Held(strata if isinstance(strata, str) else "strata", np.concatenate(labels), False)


def _control(control: Any, parts: list[Sample]) -> _Held:
    arguments = _for_each_part(control, "control", parts)
    read = [exact_column(each, "control", part.data, len(part)) for part, each in zip(parts, arguments, strict=True)]
    axis = next((axis for _, axis in read if axis.unit is not None), read[0][1])
    values = np.concatenate([axis.take(numbers, own.unit, own.name) for numbers, own in read])
    return _Held(axis.name, values, True)


def _shared_strata(stratum: Array, labels: Array, names: list[str]) -> list[Array]:
    """The rows of each stratum that holds more than one group."""
    members = np.split(np.argsort(stratum, kind="stable"), np.cumsum(np.bincount(stratum))[:-1])
    members = [rows for rows in members if rows.size and np.ptp(labels[rows])]
    fix = "To hold a continuous column fixed, pass it as control=; otherwise use wider strata"
    if not members:
        raise IdentifiabilityError(f"No stratum holds more than one group, so there is nothing to compare. {fix}.")
    alone = np.setdiff1d(np.arange(len(names)), labels[np.concatenate(members)])
    if alone.size:
        raise IdentifiabilityError(
            f"{names[alone[0]]} shares no stratum with another group, so it cannot be tested. {fix}, or leave it out."
        )
    return members


def _is_small(sample: Sample, labels: Array, members: list[Any]) -> bool:
    """Whether chi-square would misjudge the statistic."""
    sizes = sum(np.bincount(labels[rows], minlength=labels.max() + 1) for rows in members)
    return bool(np.min(sizes) < SMALL_GROUP or len(sample) - sample.n_limits < FEW_DETECTIONS)


class _Groups(NamedTuple):
    pooled: Sample
    labels: Array
    names: list[str]
    levels: list[Any]
    held: _Held | None


def _grouped(samples: tuple[Any, ...], by: Any, strata: Any, control: Any) -> _Groups:
    given = None
    if len(samples) == 1 and isinstance(samples[0], Mapping):
        given, samples = list(map(str, samples[0])), tuple(samples[0].values())
    if (by is None) == (len(samples) == 1) or not samples:
        raise InputError("Give two or more samples, or one sample and by=, the column that labels its groups.")
    if by is not None:
        parts = [as_sample(samples[0], "values")]
        column, name = parts[0].data.resolve(by, "group")
        levels, labels = categories(column, name, len(parts[0]), parts[0].data.origin)
        sample, names = parts[0], [f"{name} = {level}" for level in levels]
    else:
        parts = [as_sample(each, "values") for each in on_one_axis(samples)]
        sample, labels = pooled(parts), np.repeat(np.arange(len(parts), dtype=np.int16), [len(part) for part in parts])
        names = [part.name for part in parts]
        sample = sample if len(set(names)) == 1 else sample.renamed("value")
        names = given or (
            names if len(set(names)) == len(names) else [f"sample {index + 1}" for index in range(len(parts))]
        )
        levels = names
    if not 2 <= len(names) <= MAX_GROUPS:
        raise InputError(f"There must be from 2 to {MAX_GROUPS} groups to compare, not {len(names)}.")
    if strata is not None and control is not None:
        raise InputError("Give strata= or control=, not both.")
    held = None
    if strata is not None:
        held = _strata(strata, parts)
    if control is not None:
        held = _control(control, parts)
    if sample.rows.counts is not None:
        index = sample.rows.expansion()
        sample = sample.expanded()
        labels = labels[index]
        held = held and held.take(index)
    return _Groups(sample, labels.astype(np.int16, copy=False), names, levels, held)


def _choose_tests(sample: Sample, test: str | None) -> list[str]:
    rows = sample.rows
    if not rows.product_limit_direction or rows.weights is not None:
        suited, reason = ["turnbull"], "weights, or limits or truncation on both sides"
    else:
        suited, reason = (
            [name for name in TESTS if name in RISK_WEIGHTS or (not rows.is_truncated and name != "turnbull")],
            "truncation",
        )
    if test is None or test == "all":
        return suited if test else suited[:1]
    require_choice("test", test, (*TESTS, "all"))
    if test not in (*suited, "turnbull"):
        raise InputError(f'The {test} test does not treat {reason}. Use test="{suited[0]}".')
    return [test]


def compare(
    *samples: Any,
    by: Any = None,
    test: str | None = None,
    strata: Any = None,
    control: Any = None,
    permutations: Any = None,
    rng: Any = 0,
    executor: Executor | None = None,
    progress: bool = True,
) -> Comparison:
    """Test whether two or more groups share one distribution (Feigelson and Nelson 1985).

    At each detected value, the logrank test sums one group's detections less those expected from its share of the
    risk set; the Gehan and Tarone-Ware tests weight that by the size of the risk set and by its root, and the Peto
    tests by the pooled curve. Weights run from the side away from the limits, so fluxes and magnitudes agree. With no
    limits, the faint side (without a unit, the low side) counts as censored. Positive ``z`` means that the first
    sample is numerically larger.

    Parameters
    ----------
    *samples : Sample or array
        Two or more, converted to the unit of the first; a dict of them, whose keys name the groups; or one, with
        ``by``.
    by : str or array, optional
        Labels of the groups, which are taken in sorted order.
    test : str, optional
        ``"logrank"``, ``"gehan"``, ``"gehan-hypergeometric"``, ``"peto-peto"``, ``"peto-prentice"``,
        ``"tarone-ware"``, ``"turnbull"``, or ``"all"`` for a table of those that suit. The default is the logrank
        test or, with weights or with limits or truncation on both sides, ``"turnbull"``, which alone treats those.
        ``"gehan"`` and ``"peto-peto"`` assume that the groups' limits are equally deep.
    strata : str or array, optional
        Objects are compared only within each stratum. An array has an entry for each row of all the samples.
    control : str or array, optional
        A continuous column, such as stellar mass, to hold fixed. The n objects are cut into root n strata of it.
    permutations : int or "exact", optional
        Get the p-value by permuting the labels. It is exact if there are no more arrangements than this. By default
        they are permuted if a group has under 20 objects, or there are under 10 detections. 0 asks for the
        large-sample p-value at any size, which is what ASURV prints.
    rng, executor, progress
        The seed, executor and progress bar of the permutations.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> a = ts.Sample([1, 2, 3, 4, 5, 6], upper_limit=[1, 1, 1, 1, 0, 0])
    >>> round(ts.compare(a, [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]).pvalue, 6)
    0.155844
    """
    return _tested(permutations, rng, progress, _grouped(samples, by, strata, control), test, executor)


def _tested(
    permutations: Any, rng: Any, progress: bool, groups: _Groups, test: str | None, executor: Executor | None
) -> Comparison:
    sample, labels, names, levels, held = groups
    test_again = partial(_tested, permutations, rng, progress)
    tests, pvalues, notes = _choose_tests(sample, test), None, []
    members: list[Any] = [slice(None)]
    if held is not None:
        members = _shared_strata(held.strata(), labels, names)
        notes.append(f"compared within the {len(members)} strata that hold more than one group")
    if tests == ["turnbull"]:
        if permutations:
            raise InputError("The turnbull test has no permutation form. Leave permutations= out.")
        parts = [_turnbull_sums(sample[rows], labels[rows], len(names)) for rows in members]
        results, direction = [_added(parts)], 1
    else:
        rows, direction = sample.rows.upward(prefer_mirrored=not sample.axis.is_magnitude)
        entry = rows.window_low
        each_stratum = [
            Stratum(rows.value[part], rows.side[part] == 0, None if entry is None else entry[part], sample.axis.floor)
            for part in members
        ]
        ordered = [labels[part][each.order] for part, each in zip(members, each_stratum, strict=True)]
        statistic = _RankTests(each_stratum, tests, len(names))
        results = statistic.sums(ordered)
        if permutations is None and _is_small(sample, labels, members):
            permutations = affordable_permutations(ordered)
        if permutations not in (None, 0):
            pvalues, how = permutation_pvalues(statistic, ordered, permutations, rng, executor, progress)
            notes.append(how)
    outcomes, df = {}, 0
    for index, (name, (sums, covariance)) in enumerate(zip(tests, results, strict=True)):
        chi2, df = float(chi_square(sums, covariance)[0]), int(chi_square(sums, covariance)[1])
        if not df:
            raise IdentifiabilityError(
                "No detection can be ranked against an object of another group, so there is nothing to test."
            )
        z = float(direction * np.sign(sums[0]) * np.sqrt(chi2)) + 0.0 if len(names) == 2 else None
        outcomes[name] = HypothesisTest(
            TESTS[name], chi2, float(chdtrc(df, chi2) if pvalues is None else pvalues[index]), z
        )
    first = outcomes[tests[0]]
    if first.z is not None:
        notes.append(f"positive z means that {names[0]} is numerically larger")
    return Comparison(
        first.method if len(tests) == 1 else "Rank tests",
        first.statistic,
        first.pvalue,
        first.z,
        notes,
        ("Turnbull 1976, JRSS B 38, 290", "Peto & Peto 1972, JRSS A 135, 185")
        if tests == ["turnbull"]
        else ("Feigelson & Nelson 1985, ApJ 293, 192",),
        df=df,
        tests=ReadOnly(outcomes),
        _pooled=sample,
        _labels=labels,
        _names=names,
        _levels=levels,
        _held=held,
        _test_again=test_again,
    )
