"""The numbers, the detection fraction, the mean and the quantiles of each group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from astropy.table import MaskedColumn, QTable
from scipy.special import betaincinv

from .._kernels import Array
from ..curves.drawing import draw_scatter
from ..errors import IdentifiabilityError, InputError
from ..plotting import axes
from ..results.estimate import Estimate, bare, plus_minus
from ..results.result import ONE_SIGMA, ReadOnly, Result, sigmas
from ..sample.axis import Axis
from ..sample.columns import categories
from ..sample.pairing import concatenate
from ..sample.rows import ABOVE, BELOW, Rows
from ..sample.sample import MAX_GROUPS, Sample, as_sample, on_one_axis
from .npmle import npmle

REFERENCES: Sequence[str] = ("Feigelson & Nelson 1985, ApJ 293, 192", "Brown, Cai & DasGupta 2001, Stat. Sci. 16, 101")
UNDETERMINED = Estimate("", np.nan, np.nan)


def quantile_name(share: float) -> str:
    return "median" if share == 0.5 else f"q{100 * share:g}"


def _from_limits_alone(sample: Sample, shares: Sequence[float]) -> dict[str, Estimate]:
    """Where all are limits one way, the mean and the quantiles of the limits bound those of the values."""
    rows = sample.rows
    sign = "<" if rows.side[0] == BELOW else ">"
    weights = np.ones(len(rows)) if rows.total_weights is None else rows.total_weights
    values = {"mean": np.average(rows.value, weights=weights)}
    for share in shares:
        # From the side that leaves the bound weakest.
        turn = 1 if sign == ">" else -1
        inner = share if sign == ">" else 1 - share
        values[quantile_name(share)] = turn * np.quantile(
            turn * rows.value, inner, weights=weights, method="inverted_cdf"
        )
    return {name: Estimate("", float(value), np.nan, None, sign) for name, value in values.items()}


class Group(NamedTuple):
    sample: Sample
    estimates: Mapping[str, Estimate]
    note: str = ""

    @classmethod
    def of(cls, sample: Sample, shares: Sequence[float]) -> Group:
        rows = sample.rows
        unknown = dict.fromkeys(["mean", *map(quantile_name, shares)], UNDETERMINED)
        if not len(rows):
            return cls(sample, unknown)
        if not rows.is_truncated and any((rows.side == side).all() for side in (BELOW, ABOVE)):
            return cls(sample, _from_limits_alone(sample, shares))
        try:
            curve = npmle(sample)
        except IdentifiabilityError as error:
            return cls(sample, unknown, str(error))
        return cls(sample, {"mean": curve.mean()} | {quantile_name(share): curve.quantile(share) for share in shares})

    def detected(self, level: float) -> tuple[float, float, float]:
        """The fraction with Jeffreys' interval. Under weights, it is for the number that has the same variance."""
        rows = self.sample.rows
        if not len(rows):
            return np.nan, np.nan, np.nan
        counts = np.ones(len(rows)) if rows.counts is None else rows.counts
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        is_detected = self.sample.detected
        total = counts @ weights
        share = float((counts * weights) @ is_detected / total)
        squares = counts * weights**2
        if is_detected.all() or not is_detected.any():
            share = float(is_detected[0])
            number = total**2 / squares.sum()
        else:
            number = share * (1 - share) * total**2 / (squares @ (is_detected - share) ** 2)
        lower, upper = betaincinv(number * share + 0.5, number * (1 - share) + 0.5, [0.5 - level / 2, 0.5 + level / 2])
        return share, min(float(lower), share), max(float(upper), share)


def _column(values: Any, unit: Any = None) -> Any:
    values = np.array(values, dtype=float)
    if np.isnan(values).any():
        return MaskedColumn(values, mask=np.isnan(values), unit=unit)
    return values if unit is None else values << unit


def _bounds(estimate: Estimate, level: float) -> Array:
    is_known = not np.isnan(bare(estimate.error))
    return np.array([bare(end) if is_known else np.nan for end in estimate.interval(level)])


def summary_columns(groups: Sequence[Group], axis: Axis, level: float) -> dict[str, Any]:
    sigmas(level)
    columns: dict[str, Any] = {"n": [each.sample.rows.tally() for each in groups]}
    columns["n_limits"] = [each.sample.rows.tally(~each.sample.detected) for each in groups]
    fractions = np.transpose([each.detected(level) for each in groups])
    columns |= dict(zip(("detected", "detected_lower", "detected_upper"), map(_column, fractions), strict=True))
    for name in groups[0].estimates:
        estimates = [each.estimates[name] for each in groups]
        errors = np.array([bare(each.error) for each in estimates])
        lower, upper = np.transpose([_bounds(each, level) for each in estimates])
        if any(each.least is not None for each in estimates):
            least = [np.nan if each.least is None else bare(each.least) for each in estimates]
            columns[f"{name}_least"] = _column(least, axis.unit)
        columns[name] = _column([bare(each.value) for each in estimates], axis.unit)
        columns[f"e_{name}"] = _column(np.where(np.isinf(errors), np.nan, errors), axis.step_unit)
        columns[f"l_{name}"] = np.array([each.limit for each in estimates], dtype="U1")
        columns[f"{name}_lower"] = _column(lower, axis.unit)
        columns[f"{name}_upper"] = _column(upper, axis.unit)
    return columns


def _text(estimate: Estimate) -> str:
    value = bare(estimate.value)
    if np.isnan(value):
        return "--"
    if estimate.least is not None:
        return estimate.range_text
    if not estimate.limit and np.isinf(bare(estimate.error)):
        return "{:.3g} ({:.3g} to {:.3g})".format(value, *_bounds(estimate, ONE_SIGMA))
    return f"{estimate.limit} {value:.3g}" if estimate.limit else plus_minus(value, bare(estimate.error))


def printed_columns(groups: Sequence[Group]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {"n": [each.sample.rows.tally() for each in groups]}
    columns["limits"] = [each.sample.rows.tally(~each.sample.detected) for each in groups]
    fractions = [each.detected(ONE_SIGMA) for each in groups]
    columns["detected"] = [
        "--" if np.isnan(each[0]) else "{:.0%} ({:.0%} to {:.0%})".format(*each) for each in fractions
    ]
    return columns | {name: [_text(each.estimates[name]) for each in groups] for name in groups[0].estimates}


def summary_notes(sample: Sample, groups: Sequence[Group], names: Sequence[str]) -> list[str]:
    notes = [sample.summary, *([f"values are in {sample.unit}"] if str(sample.unit or "") else [])]
    if any(each.estimates["mean"].least is not None for each in groups):
        notes.append("a mean's range is from placing the limits below every detection at 0, or at those limits")
    return notes + [f"{name}: {each.note}" for name, each in zip(names, groups, strict=True) if each.note]


def draw_estimates(ax: Any, x: Array, estimates: Sequence[Estimate], level: float, **style: Any) -> Any:
    """Points with their intervals, and arrows at the limits. Returns the colour."""
    values = np.array([bare(each.value) for each in estimates])
    side = np.array([{"<": -1, "": 0, ">": 1}[each.limit] for each in estimates])
    defaults = {
        "marker": "s",
        "markersize": axes.unless_styled("lines.markersize", 5.5),
        "linestyle": "none",
        "zorder": 4,
    }
    colour = ax.plot(x, np.where(side == 0, values, np.nan), **axes.merged(defaults, style))[0].get_color()
    axes.draw_points(ax, x[side != 0], values[side != 0], 0, side[side != 0], color=colour, markeredgewidth=2, zorder=4)
    ends = np.transpose([_bounds(each, level) for each in estimates])
    # An end that the data do not bound runs off the figure, and must not set its range.
    limits = sorted(ax.get_ylim())
    ax.vlines(
        x[side == 0],
        *np.nan_to_num(ends, nan=np.nan, neginf=limits[0], posinf=limits[1])[:, side == 0],
        color=colour,
        zorder=4,
    )
    return colour


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Result):
    """``means`` and ``medians`` map each group to its `Estimate`."""

    sample: Sample
    _names: Sequence[Any]
    _groups: Sequence[Group]
    references: Sequence[str] = REFERENCES

    @property
    def method(self) -> str:  # type: ignore[override]
        return f"Summary of {self.sample.name}"

    def _by_group(self, name: str) -> Mapping[Any, Estimate]:
        return ReadOnly({label: each.estimates[name] for label, each in zip(self._names, self._groups, strict=True)})

    @property
    def means(self) -> Mapping[Any, Estimate]:
        return self._by_group("mean")

    @property
    def medians(self) -> Mapping[Any, Estimate]:
        return self._by_group("median")

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """A row for each group: ``n``, ``n_limits``, the ``detected`` fraction, the ``mean`` and the ``median``.

        The last three have ``_lower`` and ``_upper`` bounds at ``level``, and the last two ``e_`` and ``l_`` columns.
        Where a mean is an upper bound of something that cannot be negative, ``mean_least`` is the lower.
        """
        columns = {"group": list(self._names)} | summary_columns(self._groups, self.sample.axis, level)
        return self._table(columns, variable=self.sample.name, level=level, notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        return {"group": list(map(str, self._names))} | printed_columns(self._groups)

    def _notes(self) -> list[str]:
        return summary_notes(self.sample, self._groups, list(map(str, self._names)))

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, **style: Any) -> Any:
        """Draw each group's values and limits, with its median. Returns the Axes."""
        ax = axes.axes(ax)
        places = np.arange(len(self._groups))
        # An even spread, which is the same each time, keeps a group's points apart.
        across = [place - 0.1 + 0.2 * np.sin(np.arange(len(each.sample))) for place, each in enumerate(self._groups)]
        rows = Rows.stacked([each.sample.rows for each in self._groups])
        x = Sample.from_rows(Axis(""), Rows.exact(np.concatenate(across)))
        draw_scatter(x, Sample.from_rows(self.sample.axis, rows), ax, may_be_log=True)
        draw_estimates(ax, places + 0.25, list(self.medians.values()), level, **({"label": "Median"} | style))
        ax.set_xticks(places, [axes.literal(name) for name in self._names])
        ax.tick_params(axis="x", which="minor", bottom=False, top=False)
        axes.legend(ax)
        return ax


def summarize(sample: Any, by: Any = None) -> Summary:
    """For each group: its numbers, its detection fraction, and its mean and median with the limits allowed for.

    The mean and the median are those of `npmle` (Feigelson and Nelson 1985). The fraction has Jeffreys' binomial
    interval (Brown, Cai and DasGupta 2001). All of them use the sample's weights.

    Parameters
    ----------
    sample : Sample, or a dict of them
        A dict's keys name the groups, which are converted to the unit of the first.
    by : str or array, optional
        Labels of the groups, which are taken in sorted order.

    Returns
    -------
    Summary

    Examples
    --------
    >>> dust = ts.Sample("Mdust", data=ts.read("data/disks.csv"))
    >>> ts.summarize(dust, by="region").to_table()["n_limits"].tolist()
    [29, 14]
    """
    if isinstance(sample, Mapping):
        if by is not None:
            raise InputError("A dict names its groups already. Leave by= out.")
        names = list(sample)
        whole = as_sample(concatenate(list(sample.values())), "values")
        parts = [each.informative() for each in on_one_axis(list(sample.values()))]
    else:
        whole = as_sample(sample, "values")
        names, parts = ["all"], [whole]
    if by is not None:
        names, labels = categories(*whole.data.resolve(by, "by"), len(whole), whole.data.origin)
        if len(names) > MAX_GROUPS:
            raise InputError(f"by= has {len(names)} groups, and the most is {MAX_GROUPS}. For bins, use trend.")
        parts = split(whole, labels, len(names))
    return Summary(whole, names, [Group.of(part, [0.5]) for part in parts])


def split(sample: Sample, labels: Array, count: int) -> list[Sample]:
    """The rows with each of these labels, without their table."""
    order = np.argsort(labels.astype(np.int16), kind="stable")
    firsts = np.searchsorted(labels[order], np.arange(count + 1))
    return [Sample.from_rows(sample.axis, sample.rows.take(order[first:last])) for first, last in pairwise(firsts)]
