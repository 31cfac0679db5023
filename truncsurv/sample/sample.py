"""The Sample: what is known about each object."""

from collections.abc import Sequence
from dataclasses import FrozenInstanceError, replace
from typing import Any

import astropy.units as u
import numpy as np

from .._kernels import Array
from .._kernels.ties import slack
from ..errors import InputError, numbered_as, refuse_rows
from ..io.units import parse_unit
from . import handover
from .axis import Axis
from .columns import categories, numbers
from .data import Data
from .flags import catalogue_signs
from .maps import LN_10, Map, mapped
from .operators import Arithmetic
from .placeholders import far_placeholders, without_placeholders
from .reading import Reading, also_dropped
from .rows import ABOVE, BELOW, BETWEEN, DETECTED, NO_ROWS, UNKNOWN, Rows
from .table_column import TableColumn

MAX_GROUPS = 200


class Sample(Arithmetic, TableColumn):
    """Values with their limits, truncation windows, errors and weights.

    Each argument is an array, a Quantity, a Column, or the name of a column in ``data``. A bare number is in the
    sample's unit. Limits are strict (``<2`` lies below a detection at 2) and windows are closed.

    ``+ - * / **`` and NumPy's monotonic functions give a new Sample, whose limits turn round where they must. In a
    product, ratio, power or logarithm, a positive upper limit is taken to bound a positive number. Errors are carried
    to first order, and a Sample that appears twice counts as two independent ones. A Sample can be a column of an
    astropy Table.

    Parameters
    ----------
    values : array-like, Sample or str
        The measured value or, on a limit, the limit. A CDS flag column beside it (``l_NAME``, or an ``f_NAME`` of
        ``<`` and ``>``) is used, with any keywords. Any other column that seems to mark its limits needs a keyword.
    data : Table, DataFrame or dict, optional
        Copied and kept row for row, so that ``by=`` and covariates can name its columns.
    unit : Unit or str, optional
        Labels values that have no unit.
    detected : yes-or-no column, optional
        False where the object is fainter than the listed value. Needs a unit, to tell fluxes from magnitudes.
    upper_limit, lower_limit : yes-or-no column, optional
        True where the true number is below, or above, the listed one. Refused on magnitudes, as ambiguous.
    limit_flag : text column, optional
        ``<`` and ``>`` as a catalogue prints them; blank is a detection, and ``?`` says nothing. ``""`` means that
        no column of the table marks these values.
    limit_value : array-like or str, optional
        The limit, where it is in another column. On its own it makes the masked values non-detections.
    truncation : (low, high), optional
        The numerical window outside which the object would be absent. None is an open end.
    faint_limit, bright_limit : array-like or str, optional
        The same window in physical words.
    error : array-like, str or (below, above), optional
        One-sigma measurement errors. The column ``e_NAME`` brings ``E_NAME`` along, as the errors above.
    weights : array-like or str, optional
        Sampling weights, whose scale changes nothing.
    counts : array-like or str, optional
        How many identical objects each row stands for.
    missing : {"raise", "drop"}
        What to do with rows in which something is masked or NaN. This and the next also hold for covariates.
    missing_values : list of float, optional
        Numbers that mean "no value", such as ``[-99]``. Until this is given, the usual placeholders are refused
        when they are far from every other value; ``[]`` says that they are real.

    Examples
    --------
    >>> ts.Sample([1.0, 2.0, 3.0] * u.mJy, detected=[True, False, True])
    <Sample 'values' in mJy: 3 objects; 1 limit: true values < listed value (fainter)>
    >>> (6 / ts.Sample([1.0, 2.0], upper_limit=[False, True])).bounds
    (array([6., 3.]), array([ 6., inf]))
    """

    rows: Rows
    axis: Axis
    _data: Data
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
        is_unstated = detected is None and upper_limit is None and lower_limit is None
        with numbered_as(getattr(data, "origin", None)):
            reading = Reading(values, data, unit, missing, missing_values)
            side = reading.sides(detected, upper_limit, lower_limit, limit_flag, limit_value)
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

    def __setattr__(self, name: str, value: Any) -> None:
        # A Table names its columns through ``info``.
        if name != "info":
            raise FrozenInstanceError(f"A Sample cannot be changed. Make a new one, in place of setting {name!r}.")
        super().__setattr__(name, value)

    def _fill(self, axis: Axis, rows: Rows, data: Data, dropped: Array) -> Sample:
        self.__dict__.update(axis=axis, rows=rows, _data=data, dropped=dropped)
        return self

    @classmethod
    def from_rows(cls, axis: Axis, rows: Rows, data: Data | None = None, dropped: Array = NO_ROWS) -> Sample:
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
    ) -> Sample:
        """A sample known to lie in open intervals, ``low < true value < high``.

        An end may be infinite, or one number for all rows. Equal ends are a detection. The other keywords are the
        constructor's windows, ``error``, ``weights`` and ``counts``.

        Examples
        --------
        >>> ts.Sample.between([1, 2, -np.inf], [3, 2, 5]).n_limits
        2
        """
        if not isinstance(low, str) and np.ndim(low) == 0:
            low = np.broadcast_to(low, np.shape(Data(data).resolve(high, "high")[0]), subok=True)
        reading = Reading(low, data, unit, missing, missing_values)
        if reading.axis.name == "values" and isinstance(high, str):
            reading.axis = replace(reading.axis, name=high)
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
        refuse_rows((bottom == np.inf) | (top == -np.inf), name, "lie beyond every number", "Correct their ends.")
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
    ) -> Sample:
        """A sample of fluxes in which each one below ``threshold * error`` becomes an upper limit at that level.

        Rows that the catalogue already flags keep their limits. The other keywords are the constructor's windows,
        ``weights`` and ``counts``.

        Examples
        --------
        >>> ts.Sample.from_snr([5.0, 0.4, -0.2], error=0.5).values
        array([5. , 1.5, 1.5])
        """
        if not 0 < threshold < np.inf:
            raise InputError(f"threshold must be a positive number of sigma, not {threshold!r}.")
        with numbered_as(getattr(data, "origin", None)):
            reading = Reading(values, data, unit, missing, missing_values)
            name = reading.axis.name
            if reading.axis.is_logarithmic:
                raise InputError(f"A signal-to-noise cut needs linear fluxes, but {name!r} is logarithmic.")
            listed = reading.with_limit_values(
                reading.sides(limit_flag=keywords.pop("limit_flag", None)), None, fill_blanks=False
            )
            errors, _, name = reading.errors(error)
            measured = listed.side == DETECTED
            refuse_rows(measured & (errors <= 0), name, "are not positive errors", "Give one-sigma errors.", errors)
            level = np.where(measured, threshold * errors, listed.value)
            weak = measured & (listed.value < level - slack(level))
            side = np.where(weak, np.int8(BELOW), listed.side)
            rows = replace(listed, value=np.where(weak, level, listed.value), side=side, threshold=level)
            return cls.from_rows(reading.axis, *reading.finish(rows, error=error, **keywords))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Sample:
        if isinstance(rows, tuple) and len(rows) == 1:
            (rows,) = rows
        if isinstance(rows, (int, np.integer)):
            index = np.array([range(len(self))[rows]])
        elif isinstance(rows, slice):
            index = np.arange(*rows.indices(len(self)))
        else:
            refuse_rows(np.ma.getmask(rows), "the row selection", "are masked", "Fill them: rows.filled(False).")
            index = np.atleast_1d(np.arange(len(self))[np.asarray(rows, None if np.size(rows) else int)])
        source = self.detached() if index.size != 1 else self
        return self._with_info(
            Sample.from_rows(self.named_axis, self.rows.take(index), source._data.take(index, len(self)))
        )

    def without(self, rows: Array) -> Sample:
        """With the marked rows dropped, as ``missing="drop"`` would."""
        keep = np.flatnonzero(~rows)
        source = self.detached()
        dropped = also_dropped(self.dropped, keep, len(self))
        return Sample.from_rows(source.axis, self.rows.take(keep), source.data.take(keep, len(self)), dropped)

    def beside(self, column: Any) -> Sample:
        """A column of ``data``, or any other of the same objects, read as the user asked for this sample to be."""
        data = self.detached().data
        blanks = {"missing": "drop" if data.drops_missing else "raise", "missing_values": data.missing_values}
        other = Sample(column, data=data, **blanks)
        if len(other) + other.dropped.size != len(self):
            return Sample.from_rows(other.axis, other.rows, None, other.dropped)
        kept = np.delete(np.arange(len(self)), other.dropped) if other.dropped.size else None
        dropped = self.dropped if kept is None else also_dropped(self.dropped, kept, len(self))
        return Sample.from_rows(other.axis, other.rows, other.data, dropped)

    def informative(self) -> Sample:
        """What estimators use: a copy that no table can change, without the rows that say nothing."""
        if not self.rows.has_unknown:
            return self.detached()
        known = self.without(self.rows.side == UNKNOWN)
        data = known.data.changed(passed_over=len(self) - len(known))
        return Sample.from_rows(known.axis, known.rows, data, known.dropped)

    @property
    def name(self) -> str:
        return self.named_axis.name

    @property
    def unit(self) -> Any:
        return self.axis.unit

    @property
    def values(self) -> Any:
        """The listed values: detections, limits, and the low ends of intervals. NaN on a row that says nothing."""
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
    def errors(self) -> tuple[Any, Any] | None:
        """The one-sigma errors below and above, if there are any."""
        below, above = self.rows.errors
        return None if below is None else (self.axis.step(below.copy()), self.axis.step(above.copy()))

    @property
    def n_limits(self) -> int:
        """The number of rows that are not detections."""
        return int(np.count_nonzero(self.rows.side))

    def to(self, unit: Any) -> Sample:
        """The same sample in another unit. Limits and windows move with it, and swap ends if the axis reverses.

        Examples
        --------
        >>> ts.Sample([1.0, 2.0] * u.mJy, detected=[True, False]).to(u.ABmag)
        <Sample 'values' in mag(AB): 2 objects; 1 limit: true values > listed value (fainter)>
        """
        if self.unit is None:
            raise InputError(f"{self.name!r} has no unit to convert from. Label it with unit= first.")
        source = self.detached()
        axis = Axis(source.name, parse_unit(unit) or u.one)
        with numbered_as(source.data.origin):
            rows = mapped(self.rows, _conversion(source.axis, axis), source.name)
        return Sample.from_rows(axis, rows, source.data, self.dropped)

    def log10(self) -> Sample:
        """The base-10 logarithm of the sample, in dex. Errors are carried to first order.

        Examples
        --------
        >>> ts.Sample([1.0, 100.0] * u.mJy).log10().values
        <Dex [0., 2.] dex(mJy)>
        """
        self.axis.logarithm()  # refuses what is a logarithm already
        return np.log10(self)

    def renamed(self, name: str) -> Sample:
        """The same sample under another name, for summaries and plots."""
        return Sample.from_rows(replace(self.axis, name=name), self.rows, self.detached().data, self.dropped)

    @classmethod
    def stacked_column(cls, pieces: Sequence[Any], sizes: Sequence[int]) -> Sample:
        """The rows of all the pieces, in the unit of the first. One that is None says nothing."""
        samples = iter(on_one_axis([piece for piece in pieces if piece is not None]))
        parts = [None if piece is None else next(samples) for piece in pieces]
        rows = [Rows.unknown(size) if part is None else part.rows for part, size in zip(parts, sizes, strict=True)]
        return cls.from_rows(next(part for part in parts if part is not None).axis, Rows.stacked(rows))

    def expanded(self) -> Sample:
        """The sample with each row repeated by its count."""
        if self.rows.counts is None:
            return self
        repeated = self[self.rows.expansion()]
        return Sample.from_rows(self.axis, replace(repeated.rows, counts=None), repeated.data)

    def groups(self, by: Any) -> dict[Any, Sample]:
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
        return handover.to_scipy(self.informative().expanded().rows, self.name)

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
        return handover.to_lifelines(self.informative().rows, self.axis)

    def describe(self) -> list[str]:
        """How the limits and windows were read, one phrase for each fact."""
        rows = self.rows
        facts = [f"{rows.tally()} object{'s' if rows.tally() != 1 else ''}"]
        for side, sign in ((BELOW, "<"), (ABOVE, ">")):
            if count := rows.tally(rows.side == side):
                sense = (
                    ""
                    if self.unit in (None, u.one, u.dex)
                    else " (fainter)"
                    if (side > 0) == self.axis.is_magnitude
                    else " (brighter)"
                )
                facts.append(f"{count} limit{'s' if count > 1 else ''}: true {self.name} {sign} listed value{sense}")
        if rows.has_between:
            facts.append(f"{rows.tally(rows.side == BETWEEN)} known only to lie in an interval")
        if not rows.is_censored:
            facts.append("no limits")
        for end, word in ((rows.window_low, "above"), (rows.window_high, "below")):
            if end is not None:
                facts.append(f"truncated: each seen only at or {word} its threshold")
        if rows.has_unknown:
            count = rows.tally(rows.side == UNKNOWN)
            facts.append(f"{count} that {'say' if count > 1 else 'says'} nothing")
        if rows.weights is not None:
            facts.append("weighted")
        passed_over = min(self._data.passed_over, self.dropped.size)
        if passed_over:
            facts.append(f"{passed_over} that {'say' if passed_over > 1 else 'says'} nothing passed over")
        dropped = self.dropped.size - passed_over
        if dropped:
            reason = "missing values" if rows.counts is None else "missing values or a count of 0"
            facts.append(f"{dropped} row{'s' if dropped > 1 else ''} with {reason} left out")
        return facts

    @property
    def summary(self) -> str:
        """The name and `describe` on one line."""
        return f"{self.name}: {'; '.join(self.describe())}"

    def __repr__(self) -> str:
        return (
            f"<Sample {self.name!r}{f' in {self.unit}' if str(self.unit or '') else ''}: {'; '.join(self.describe())}>"
        )


def _conversion(source: Axis, target: Axis) -> Map:
    """Every conversion is linear in the flux or in its logarithm, so two points give its slope."""

    def convert(values: Array) -> Array:
        return target.take(values, source.unit, repr(source.name))

    direction = -1 if target.reverses(source.unit) else 1
    if target.is_logarithmic and not source.is_logarithmic:
        decade = float(np.diff(convert(np.array([1.0, 10.0])))[0])
        return Map("logarithm", convert, lambda x: decade / (LN_10 * x), direction, 0, noise_rate=lambda _: 1 / decade)
    at_zero, at_one = convert(np.array([0.0, 1.0])).tolist()
    if source.is_logarithmic and not target.is_logarithmic:
        return Map("conversion", convert, lambda x: np.log(at_one / at_zero) * convert(x), direction)
    slope = at_one - at_zero
    return Map("conversion", convert, lambda _: slope, direction, noise_rate=lambda rate: rate / slope)


def as_sample(argument: Any, name: str, data: Any = None) -> Sample:
    """What an estimator works on: a Sample, a column, or the name of one in ``data``, without rows that say nothing."""
    sample = (argument if isinstance(argument, Sample) else Sample(argument, data=data)).informative()
    if not len(sample):
        raise InputError(f"{sample.name!r} has no rows{' that say anything' if sample.dropped.size else ''}.")
    return sample if sample.name != "values" or isinstance(argument, Sample) else sample.renamed(name)


def on_one_axis(groups: Sequence[Any]) -> list[Sample]:
    """Groups in the unit of the first. Bare numbers are in it already; a Sample with no unit might not be."""
    samples = [group.detached() if isinstance(group, Sample) else Sample(group) for group in groups]
    axis = next((sample.axis for sample in samples if sample.unit is not None), samples[0].axis)
    for index, (group, sample) in enumerate(zip(groups, samples, strict=True)):
        if sample.unit is not None:
            samples[index] = sample if sample.unit is axis.unit else sample.to(axis.unit)
        elif isinstance(group, Sample) and (axis.unit is not None or axis.is_bare_log != sample.axis.is_bare_log):
            raise InputError(
                f"{sample.name!r} has no unit, but {axis.name!r} is in {axis.unit or 'log10'}. Give each its unit=."
            )
        else:
            samples[index] = Sample.from_rows(replace(axis, name=sample.name), sample.rows, sample.data, sample.dropped)
    return samples


def listed_numbers(argument: Any, name: str, data: Data) -> tuple[Array, Array | None, Axis]:
    """A covariate's numbers, with NaN for what the Sample beside it called missing; any limit signs; and its axis."""
    column, name = data.resolve(argument, name)
    if isinstance(column, Sample):
        return column.rows.value, column.rows.side, column.named_axis
    found = numbers(column, name)
    axis = Axis(name, found.unit)
    signs = found.signs
    if signs is None and found.values.ndim == 1:
        signs = catalogue_signs(argument, column, name, data, found.values, axis)
    if data.missing_values is None:
        return found.values, signs, axis
    return without_placeholders(found.values, name, False, data.missing_values), signs, axis


def exact_column(argument: Any, name: str, data: Data, size: int | None = None) -> tuple[Array, Axis]:
    """A covariate: one finite number for each row, with no limits."""
    with numbered_as(data.origin):
        values, signs, axis = listed_numbers(argument, name, data)
        name = name if isinstance(argument, Sample) else axis.name
        if values.ndim != 1 or size not in (None, values.size):
            raise InputError(f"{name!r} has shape {values.shape}, but it needs one value for each of the {size} rows.")
        if signs is not None:
            fix = "It must be known exactly. For limits in both variables use akritas_theil_sen or kendall_tau."
            refuse_rows(signs != 0, name, "are limits", fix)
        if not np.isfinite(values.sum()):
            fix = 'Leave those rows out, as with Sample(..., missing="drop").'
            refuse_rows(~np.isfinite(values), name, "are masked or not finite", fix)
        if not isinstance(argument, Sample) and data.missing_values is None:
            fix = 'Give the Sample missing_values= and missing="drop"; or, if they are real, missing_values=[].'
            refuse_rows(far_placeholders(values, axis.is_magnitude), name, "look like placeholders", fix, values)
    return values, axis
