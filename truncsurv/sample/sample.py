"""The Sample: what is known about each object."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.ties import slack
from ..errors import InputError, refuse_rows
from ..io.units import parse_unit
from . import handover
from .axis import Axis
from .columns import Data, categories, numbers
from .placeholders import far_placeholders
from .reading import Reading, catalogue_signs
from .rows import ABOVE, BELOW, BETWEEN, DETECTED, NO_ROWS, Rows

MAX_GROUPS = 200


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Sample:
    """Values with their limits, truncation windows, errors and weights.

    Each argument is an array, a Quantity, a Column, or the name of a column in ``data``. A bare number is in the
    sample's unit. Limits are strict (``<2`` lies below a detection at 2) and windows are closed.

    Parameters
    ----------
    values : array-like or str
        The measured value or, on a limit, the limit. With no limit keyword, a CDS flag column beside it
        (``l_NAME``, or an ``f_NAME`` of ``<`` and ``>``) is used.
    data : Table, DataFrame or dict, optional
        Copied and kept row for row, so that ``by=`` and covariates can name its columns.
    unit : Unit or str, optional
        Labels values that have no unit.
    detected : yes-or-no column, optional
        False where the object is fainter than the listed value. Needs a unit, to tell fluxes from magnitudes.
    upper_limit, lower_limit : yes-or-no column, optional
        True where the true number is below, or above, the listed one. Refused on magnitudes, as ambiguous.
    limit_flag : text column, optional
        ``<`` and ``>`` as a catalogue prints them; blank is a detection.
    limit_value : array-like or str, optional
        The limit, where it is in another column. On its own it makes the masked values non-detections.
    truncation : (low, high), optional
        The numerical window outside which the object would be absent. None is an open end.
    faint_limit, bright_limit : array-like or str, optional
        The same window in physical words.
    error : array-like or str, optional
        One-sigma measurement errors.
    weights : array-like or str, optional
        Sampling weights, whose scale changes nothing.
    counts : array-like or str, optional
        How many identical objects each row stands for.
    missing : {"raise", "drop"}
        What to do with rows in which something is masked or NaN.
    missing_values : list of float, optional
        Numbers that mean "no value", such as ``[-99]``. Until this is given, the usual placeholders are refused
        when they are far from every other value; ``[]`` says that they are real.

    Examples
    --------
    >>> ts.Sample([1.0, 2.0, 3.0] * u.mJy, detected=[True, False, True])
    <Sample 'values' in mJy: 3 objects; 1 limit: true values < listed value (fainter)>
    """

    rows: Rows
    axis: Axis
    data: Data
    dropped: Array
    """The rows of the input that were left out."""

    def __init__(
        self,
        values: Any,
        *,
        data: Any = None,
        unit: Any = None,
        detected: Any = None,
        upper_limit: Any = None,
        lower_limit: Any = None,
        limit_flag: Any = None,
        limit_value: Any = None,
        truncation: Any = None,
        faint_limit: Any = None,
        bright_limit: Any = None,
        error: Any = None,
        weights: Any = None,
        counts: Any = None,
        missing: str = "raise",
        missing_values: Any = None,
    ) -> None:
        reading = Reading(values, data, unit, missing, missing_values)
        side = reading.sides(detected, upper_limit, lower_limit, limit_flag)
        is_unstated = detected is None and upper_limit is None and lower_limit is None
        finished = reading.finish(
            reading.with_limit_values(side, limit_value, fill_blanks=is_unstated),
            truncation=truncation,
            faint_limit=faint_limit,
            bright_limit=bright_limit,
            error=error,
            weights=weights,
            counts=counts,
        )
        self._fill(reading.axis, *finished)

    def _fill(self, axis: Axis, rows: Rows, data: Data, dropped: Array) -> "Sample":
        self.__dict__.update(axis=axis, rows=rows, data=data, dropped=dropped)
        return self

    @classmethod
    def from_rows(cls, axis: Axis, rows: Rows, data: Data | None = None, dropped: Array = NO_ROWS) -> "Sample":
        """A sample from arrays that are already checked; for the package's own use."""
        return object.__new__(cls)._fill(axis, rows, data or Data(None), dropped)

    @classmethod
    def between(
        cls,
        low: Any,
        high: Any,
        *,
        data: Any = None,
        unit: Any = None,
        missing: str = "raise",
        missing_values: Any = None,
        **keywords: Any,
    ) -> "Sample":
        """A sample known to lie in open intervals, ``low < true value < high``.

        An end may be infinite, and equal ends are a detection. The other keywords are the constructor's windows,
        ``error``, ``weights`` and ``counts``.

        Examples
        --------
        >>> ts.Sample.between([1, 2, -np.inf], [3, 2, 5]).n_limits
        2
        """
        reading = Reading(low, data, unit, missing, missing_values)
        top, top_unit, top_name = reading.column(high, "high")
        if reading.axis.unit is None:
            reading.axis = Axis(reading.axis.name, top_unit)
        if reading.axis.reverses(top_unit):
            raise InputError("Give both ends of the intervals as magnitudes, or neither.")
        bottom = reading.screened(reading.listed.values, reading.axis.name)
        top = reading.screened(reading.axis.take(top, top_unit, top_name), top_name)
        for end, name in ((bottom, reading.axis.name), (top, top_name)):
            reading.require(np.isnan(end), name, "Write an open end as -inf or inf.")
        name = reading.axis.name
        refuse_rows(np.isinf(bottom) & np.isinf(top), name, "have no finite end", "Remove them: they say nothing.")
        top = np.where(np.isfinite(bottom) & (np.abs(top - bottom) <= slack(bottom, reading.axis.floor)), bottom, top)
        refuse_rows(bottom > top, name, "have their low end above their high end", "Swap the ends.")
        return cls.from_rows(reading.axis, *reading.finish(Rows.between(bottom, top), **keywords))

    @classmethod
    def from_snr(
        cls,
        values: Any,
        *,
        error: Any,
        threshold: float = 3,
        data: Any = None,
        unit: Any = None,
        missing: str = "raise",
        missing_values: Any = None,
        **keywords: Any,
    ) -> "Sample":
        """A sample of fluxes in which each one below ``threshold * error`` becomes an upper limit at that level.

        Rows that the catalogue already flags keep their limits. The other keywords are the constructor's windows,
        ``weights`` and ``counts``.

        Examples
        --------
        >>> ts.Sample.from_snr([5.0, 0.4, -0.2], error=0.5).values
        array([5. , 1.5, 1.5])
        """
        reading = Reading(values, data, unit, missing, missing_values)
        if reading.axis.is_logarithmic:
            raise InputError(f"A signal-to-noise cut needs linear fluxes, but {reading.axis.name!r} is logarithmic.")
        if not 0 < threshold < np.inf:
            raise InputError(f"threshold must be a positive number of sigma, not {threshold!r}.")
        listed = reading.with_limit_values(reading.sides(None, None, None, None), None, fill_blanks=False)
        errors, name = reading.errors(error)
        measured = listed.side == DETECTED
        refuse_rows(measured & (errors <= 0), name, "are not positive errors", "Give one-sigma errors.", errors)
        level = np.where(measured, threshold * errors, listed.value)
        weak = measured & (listed.value < level - slack(level))
        rows = Rows(np.where(weak, level, listed.value), np.where(weak, np.int8(BELOW), listed.side), threshold=level)
        return cls.from_rows(reading.axis, *reading.finish(rows, error=error, **keywords))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> "Sample":
        if np.ma.is_masked(rows):
            refuse_rows(np.ma.getmaskarray(rows), "the row selection", "are masked", "Fill them: rows.filled(False).")
        index = np.atleast_1d(
            np.arange(len(self))[rows if isinstance(rows, slice) else np.asarray(rows, None if np.size(rows) else int)]
        )
        return Sample.from_rows(self.axis, self.rows.take(index), self.data.take(index))

    @property
    def name(self) -> str:
        return self.axis.name

    @property
    def unit(self) -> Any:
        return self.axis.unit

    @property
    def values(self) -> Any:
        """The listed values: detections, limits, and the low ends of intervals."""
        return self.axis.quantity(self.rows.value.copy())

    @property
    def detected(self) -> Array:
        """Whether each row is a detection."""
        return self.rows.side == DETECTED

    @property
    def bounds(self) -> tuple[Any, Any]:
        """The ends between which each true value lies: equal on a detection, infinite beyond a limit."""
        return self.axis.quantity(self.rows.low), self.axis.quantity(self.rows.high)

    @property
    def truncation(self) -> tuple[Any, Any]:
        """The ends of each row's window, infinite where it is open."""
        low, high = self.rows.window
        return self.axis.quantity(low.copy()), self.axis.quantity(high.copy())

    @property
    def n_limits(self) -> int:
        """The number of rows that are not detections."""
        return int(np.count_nonzero(self.rows.side))

    def _moved(self, axis: Axis, function: Any) -> "Sample":
        rows = self.rows
        if axis.is_logarithmic and not self.axis.is_logarithmic:
            fix = "Make them upper limits (see Sample.from_snr), or stay on the linear axis."
            reach = rows.value if rows.top is None else np.where(rows.side == BETWEEN, rows.top, rows.value)
            refuse_rows(reach <= 0, self.name, "are zero or negative, and have no logarithm", fix, reach)
        moved = rows.mapped(function, decreasing=axis.reverses(self.unit))
        if rows.error is not None:
            # Every conversion is linear in the flux or in its logarithm, so two points give the exact slope.
            if axis.is_logarithmic == self.axis.is_logarithmic:
                slope = np.diff(function(np.array([0.0, 1.0])))
            elif axis.is_logarithmic:
                slope = np.diff(function(np.array([1.0, np.e]))) / reach
            else:
                slope = np.diff(np.log(function(np.array([0.0, 1.0])))) * moved.value
            moved = replace(moved, error=rows.error * np.abs(slope))
        return Sample.from_rows(axis, moved.tidied(), self.data, self.dropped)

    def to(self, unit: Any) -> "Sample":
        """The same sample in another unit. Limits and windows move with it, and swap ends if the axis reverses.

        Examples
        --------
        >>> ts.Sample([1.0, 2.0] * u.mJy, detected=[True, False]).to(u.ABmag)
        <Sample 'values' in mag(AB): 2 objects; 1 limit: true values > listed value (fainter)>
        """
        if self.unit is None:
            raise InputError(f"{self.name!r} has no unit to convert from. Label it with unit= first.")
        axis = Axis(self.name, parse_unit(unit))
        return self._moved(axis, lambda values: axis.take(values, self.unit, repr(self.name)))

    def log10(self) -> "Sample":
        """The base-10 logarithm of the sample, in dex. Errors are carried to first order.

        Examples
        --------
        >>> ts.Sample([1.0, 100.0] * u.mJy).log10().values
        <Dex [0., 2.] dex(mJy)>
        """
        with np.errstate(divide="ignore"):
            return self._moved(self.axis.logarithm(), lambda values: np.log10(np.maximum(values, 0.0)))

    def renamed(self, name: str) -> "Sample":
        """The same sample under another name, for summaries and plots."""
        return Sample.from_rows(replace(self.axis, name=name), self.rows, self.data, self.dropped)

    def expanded(self) -> "Sample":
        """The sample with each row repeated by its count."""
        if self.rows.counts is None:
            return self
        repeated = self[self.rows.expansion()]
        return Sample.from_rows(self.axis, replace(repeated.rows, counts=None), repeated.data)

    def groups(self, by: Any) -> dict[Any, "Sample"]:
        """One sample for each distinct value of a column, in sorted order.

        Examples
        --------
        >>> {name: len(part) for name, part in ts.Sample([1, 2, 3]).groups(["b", "a", "b"]).items()}
        {'a': 1, 'b': 2}
        """
        levels, index = categories(*self.data.resolve(by, "by"), len(self), self.data.origin)
        if len(levels) > MAX_GROUPS:
            raise InputError(f"by= has {len(levels):,} distinct values, and the most groups allowed is {MAX_GROUPS}.")
        return {level: self[np.flatnonzero(index == code)] for code, level in enumerate(levels)}

    def to_scipy(self) -> Any:
        """The sample as `scipy.stats.CensoredData`, in its own unit: upper limits are left-censored.

        Examples
        --------
        >>> print(ts.Sample([1, 2, 3], upper_limit=[1, 0, 0]).to_scipy())
        CensoredData(3 values: 2 not censored, 1 left-censored)
        """
        return handover.to_scipy(self.expanded().rows, self.name)

    def to_lifelines(self) -> Any:
        """The sample as a DataFrame of positive durations that run toward its limits, as lifelines expects.

        The columns are named as the arguments of ``KaplanMeierFitter.fit``. A duration t is the value
        ``frame.attrs["origin"] + frame.attrs["direction"] * t``.

        Examples
        --------
        >>> from lifelines import KaplanMeierFitter
        >>> frame = ts.Sample([1, 2, 3, 4], upper_limit=[0, 1, 0, 0]).to_lifelines()
        >>> fitter = KaplanMeierFitter().fit(**frame)
        >>> float(fitter.predict(frame.attrs["origin"] - 2.5))  # the share below 2.5
        0.5
        """
        return handover.to_lifelines(self.rows, self.axis)

    def describe(self) -> list[str]:
        """How the limits and windows were read, one phrase for each fact."""
        rows = self.rows
        facts = [f"{rows.tally()} object{'s' if rows.tally() != 1 else ''}"]
        for side, sign in ((BELOW, "<"), (ABOVE, ">")):
            if count := rows.tally(rows.side == side):
                sense = (
                    "" if self.unit is None else " (fainter)" if (side > 0) == self.axis.is_magnitude else " (brighter)"
                )
                facts.append(f"{count} limit{'s' if count > 1 else ''}: true {self.name} {sign} listed value{sense}")
        if rows.has_between:
            facts.append(f"{rows.tally(rows.side == BETWEEN)} known only to lie in an interval")
        if not rows.is_censored:
            facts.append("no limits")
        for end, word in ((rows.window_low, "above"), (rows.window_high, "below")):
            if end is not None:
                facts.append(f"truncated: each seen only at or {word} its threshold")
        if rows.weights is not None:
            facts.append("weighted")
        if dropped := self.dropped.size:
            reason = "missing values" if rows.counts is None else "missing values or a count of 0"
            facts.append(f"{dropped} row{'s' if dropped > 1 else ''} with {reason} left out")
        return facts

    @property
    def summary(self) -> str:
        """The name and `describe` on one line."""
        return f"{self.name}: {'; '.join(self.describe())}"

    def __repr__(self) -> str:
        return f"<Sample {self.name!r}{f' in {self.unit}' if self.unit else ''}: {'; '.join(self.describe())}>"


def as_sample(argument: Any, name: str, data: Any = None) -> Sample:
    """A Sample as it is; a column, or the name of one in ``data``, with the limits that its table records."""
    if isinstance(argument, Sample):
        if not len(argument):
            raise InputError(f"{argument.name!r} has no rows.")
        return argument
    sample = Sample(argument, data=data)
    return sample if sample.name != "values" else sample.renamed(name)


def exact_column(argument: Any, name: str, data: Data, size: int | None = None) -> tuple[Array, Axis]:
    """A covariate: one finite number for each row, with no limits."""
    signs: Array | None
    origin = data.origin if isinstance(argument, str) else None
    if isinstance(argument, Sample):
        values, signs, axis = argument.rows.value, argument.rows.side, argument.axis
    else:
        column, name = data.resolve(argument, name)
        found = numbers(column, name)
        values, axis = found.values, Axis(name, found.unit)
        signs = found.signs if found.signs is not None else catalogue_signs(argument, column, name, data)
    if values.ndim != 1 or size not in (None, values.size):
        raise InputError(f"{name!r} has shape {values.shape}, but it needs one value for each of the {size} rows.")
    if signs is not None:
        fix = "It must be known exactly. For limits in both variables use akritas_theil_sen or kendall_tau."
        refuse_rows(signs != 0, name, "are limits", fix, None, origin)
    if not np.isfinite(values.sum()):
        refuse_rows(
            ~np.isfinite(values), name, "are masked or not finite", "Leave those rows out of the sample.", None, origin
        )
    fix = "Leave those rows out of the sample. If they are real, pass it as Sample(column, missing_values=[])."
    if not isinstance(argument, Sample):
        refuse_rows(far_placeholders(values, axis.is_magnitude), name, "look like placeholders", fix, values, origin)
    return values, axis
