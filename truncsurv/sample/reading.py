"""Read the keywords of a Sample into rows, refusing whatever is ambiguous."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.ties import slack
from ..errors import InputError, refuse_rows, require_choice
from ..io.units import parse_unit
from .axis import Axis, labelled_axis
from .cargo import cargo_of
from .columns import Numbers, ends, limit_signs, numbers, per_row, yes_or_no
from .data import Data
from .flags import catalogue_signs, combined
from .placeholders import without_placeholders
from .rows import ABOVE, BELOW, BETWEEN, DETECTED, NO_ROWS, UNKNOWN, Rows
from .storage import rows_from

SINGLE_PRECISION = float(np.finfo(np.float32).eps)


def _column_name(argument: Any) -> str | None:
    return argument if isinstance(argument, str) else getattr(argument, "name", None)


def _standard_deviations(uncertainty: Any) -> Any:
    from astropy.nddata import StdDevUncertainty

    found = uncertainty.represent_as(StdDevUncertainty)
    return found.array if found.unit is None else found.quantity


def also_dropped(dropped: Array, keep: Array, size: int) -> Array:
    """The rows of an input that are gone, if these were already, and only ``keep`` of the ``size`` left now stay."""
    is_gone = np.ones(size + dropped.size, dtype=bool)
    is_gone[np.delete(np.arange(is_gone.size), dropped)[keep]] = False
    return np.flatnonzero(is_gone)


class Reading:
    """One construction of a sample: it gathers the columns, and notes the rows in which any of them is missing."""

    def __init__(self, values: Any, data: Any, unit: Any, missing: str, missing_values: Any) -> None:
        require_choice("missing", missing, ("raise", "drop"))
        self.data = Data(data, copy=True).indexed_like(values)
        self._argument = values
        self._column, name = self.data.resolve(values, "values")
        self.given: Rows | None = None
        """The rows of a Sample that is being made into another."""
        self._dropped = NO_ROWS
        if hasattr(self._column, "bounds"):
            sample = self._column.detached()
            self.given = sample.rows
            self.listed = Numbers(sample.rows.value, sample.unit, sample.rows.side)
            self.axis: Axis = labelled_axis(name if isinstance(values, str) else sample.name, sample.unit, unit)
            self.axis = replace(self.axis, is_bare_log=sample.axis.is_bare_log and unit is None)
            self.data = self.data.joined(sample.data)
            self._dropped = sample.dropped if data is None else NO_ROWS
        elif {"value", "side"} <= set(getattr(getattr(self._column, "dtype", None), "names", None) or ()):
            # As astropy's own writers store a Sample.
            self.given = rows_from({part: self._column[part] for part in self._column.dtype.names})
            self.listed = Numbers(self.given.value, parse_unit(getattr(self._column, "unit", None)), self.given.side)
            self.axis = labelled_axis(name, self.listed.unit, unit)
        else:
            self.listed = numbers(self._column, name)
            self.axis = labelled_axis(name, self.listed.unit, unit)
        if self.listed.values.ndim != 1:
            raise InputError(f"{name!r} must be one column of numbers, but has shape {self.listed.values.shape}.")
        self.size = self.listed.values.size
        self._drop = missing == "drop"
        self._missing_values = missing_values
        if self._drop or missing_values is not None:
            self.data = self.data.changed(drops_missing=self._drop, missing_values=missing_values)
        self._is_single_precision = self.listed.is_single_precision
        self._absent: Array | None = None

    def require(self, absent: Array | None, name: str, fix: str = "Fill them in.") -> None:
        """Refuse the rows in which a column is missing, or note them for dropping."""
        if absent is None or not absent.any():
            return
        if not self._drop:
            refuse_rows(absent, name, "are masked or NaN", f'{fix} To leave them out, pass missing="drop".')
        self._absent = absent if self._absent is None else self._absent | absent

    def screened(self, values: Array, name: str) -> Array:
        return without_placeholders(values, name, self.axis.is_magnitude, self._missing_values)

    def column(self, argument: Any, keyword: str) -> tuple[Array, Any, str]:
        column, name = self.data.resolve(argument, keyword)
        found = numbers(column, name)
        self._is_single_precision |= found.is_single_precision
        return per_row(found.values, self.size, name), found.unit, name

    def on_axis(self, argument: Any, keyword: str) -> tuple[Array, str]:
        values, unit, name = self.column(argument, keyword)
        return self.axis.take(values, unit, name), name

    def errors(self, argument: Any) -> tuple[Array, Array | None, str]:
        """Those below, and those above if they differ."""
        is_pair = isinstance(argument, (tuple, list)) and len(argument) == 2
        is_pair = is_pair and (
            isinstance(argument[0], str)
            or np.ndim(argument[0]) == 1
            or (isinstance(argument, tuple) and self.size != 2)
        )
        if not is_pair:
            name = self.data.full_name(argument) if isinstance(argument, str) else ""
            has_twin = name.startswith("e_") and f"E_{name[2:]}" in self.data
            argument = argument, f"E_{name[2:]}" if has_twin else None
        below, unit, name = self.column(argument[0], "error")
        below = self.axis.take_step(below, unit, name)
        if argument[1] is None:
            return below, None, name
        above, unit, upper_name = self.column(argument[1], "error")
        above = self.axis.take_step(above, unit, upper_name)
        if is_pair and not (below > 0).any():
            below = -below  # as catalogues list them that write +0.4 and -0.3
        above = np.where(np.isnan(above), below, above)
        return below, None if np.array_equal(above, below, equal_nan=True) else above, name

    def _marked(self, argument: Any, keyword: str) -> Array:
        column, name = self.data.resolve(argument, keyword)
        yes, blank = yes_or_no(column, name)
        self.require(None if blank is None else per_row(blank, self.size, name), name)
        return per_row(yes, self.size, name)

    def sides(
        self,
        detected: Any = None,
        upper_limit: Any = None,
        lower_limit: Any = None,
        limit_flag: Any = None,
        limit_value: Any = None,
    ) -> Array:
        """Which way each row's limit points, from all that the user and the catalogue say."""
        name = self.axis.name
        if self.axis.is_magnitude and (upper_limit is not None or lower_limit is not None):
            raise InputError(
                f"{name!r} is in magnitudes, where an 'upper limit' may mean fainter or a lower number. "
                "Use detected= (false: fainter than listed), or limit_flag= ('<' and '>' as printed)."
            )
        keywords = [each for each in (detected, upper_limit, lower_limit, limit_flag, limit_value) if each is not None]
        self.data = self.data.changed(explained=self.data.explained | {*filter(None, map(_column_name, keywords))})
        has_no_flags = isinstance(limit_flag, str) and not limit_flag
        said = [] if self.listed.signs is None else [self.listed.signs]
        if self.given is None and not has_no_flags:
            found = catalogue_signs(
                self._argument, self._column, name, self.data, self.listed.values, self.axis, bool(keywords)
            )
            said += [] if found is None else [found]
        listed = combined(said, name)
        if listed is not None and listed.max(initial=0) > ABOVE:
            said = [np.where(listed > ABOVE, np.int8(0), listed)]
        if detected is not None:
            faint = self.axis.faint_side("detected=", "upper_limit= or lower_limit=")
            is_detected = self._marked(detected, "detected")
            if listed is not None:
                fix = "Correct the one that is wrong. To set the table's own flags aside, pass limit_flag=''."
                refuse_rows(
                    is_detected & (listed == faint), name, "are listed as limits, but detected= says otherwise", fix
                )
            said.append((~is_detected).view(np.int8) * np.int8(faint))
        if upper_limit is not None:
            said.append(-self._marked(upper_limit, "upper_limit").view(np.int8))
        if lower_limit is not None:
            said.append(self._marked(lower_limit, "lower_limit").astype(np.int8))
        if limit_flag is not None and not has_no_flags:
            column, flag = self.data.resolve(limit_flag, "limit_flag")
            said.append(per_row(np.asarray(limit_signs(column, flag)), self.size, flag))
        side = combined(said, name)
        cargo = cargo_of(self._column)
        if side is not None and cargo is not None and cargo.lost and cargo.sides is not None:
            fix = "Their limits have turned round too. Make a Sample of the original column, and compute with that."
            is_against = (cargo.sides == ABOVE) & (side == BELOW)
            refuse_rows(is_against, name, "are marked as upper limits, but fall as their source rises", fix)
        if side is None:
            return np.zeros(self.size, dtype=np.int8)
        return side if listed is None or listed.max(initial=0) <= ABOVE else np.where(listed > ABOVE, listed, side)

    def with_limit_values(self, side: Array, limit_value: Any, fill_blanks: bool) -> Rows:
        """The listed values, with the limits taken from ``limit_value`` where it is given."""
        name, values, threshold = self.axis.name, self.listed.values, None
        if self.given is not None and limit_value is None:
            return replace(self.given, side=side)
        says_nothing = side == UNKNOWN
        if limit_value is None:
            values = self.screened(values, name)
        else:
            threshold, limit_name = self.on_axis(limit_value, "limit_value")
            values = self.screened(np.where(side == DETECTED, values, np.nan), name)
            unlisted = np.isnan(values) & (side == DETECTED) & ~np.isnan(threshold)
            if fill_blanks and unlisted.any():
                faint = self.axis.faint_side("limit_value= on its own", "upper_limit= or lower_limit=")
                side = np.where(unlisted, np.int8(faint), side)
            if fill_blanks and not side.any() and self._missing_values is None:
                fix = "If those are the non-detections, pass missing_values=[0], or mark them with detected=."
                stand_ins = (values == 0) & (np.abs(threshold) > 0)
                refuse_rows(stand_ins, name, f"are 0 beside a limit in {limit_name!r}, and none is blank", fix)
            values = self.screened(np.where(side == DETECTED, values, threshold), limit_name)
            self.require(
                np.isnan(values) & (side != DETECTED) & ~says_nothing,
                limit_name,
                "They are limits, so each needs a value.",
            )
        if side.max(initial=0) == UNKNOWN:
            values = np.where(says_nothing, np.nan, values)
        if not np.isfinite(values.sum()):
            self.require(
                np.isnan(values) & ~says_nothing,
                name,
                "If they are non-detections, give their limits with limit_value=.",
            )
            refuse_rows(
                np.isinf(values),
                name,
                "are infinite",
                'Give a finite value, or pass missing_values=[-inf, inf] with missing="drop".',
            )
        return Rows(values, side, threshold=threshold)

    def _window(self, truncation: Any, faint_limit: Any, bright_limit: Any) -> list[Array | None]:
        window: list[Array | None] = [None, None]
        given = [(end, "truncation", index) for index, end in enumerate(ends(truncation, "truncation"))]
        for limit, keyword, sign in ((faint_limit, "faint_limit", 1), (bright_limit, "bright_limit", -1)):
            if limit is not None:
                given.append((limit, keyword, int(sign * self.axis.faint_side(f"{keyword}=", "truncation=") > 0)))
        for argument, keyword, index in given:
            if argument is None:
                continue
            values, unit, name = self.column(argument, keyword)
            index ^= keyword == "truncation" and self.axis.reverses(unit)
            if window[index] is not None:
                raise InputError(f"The {('low', 'high')[index]} end of the window is given twice. Keep one.")
            self.require(np.isnan(values), name, "Give each its truncation limit, infinite where there is none.")
            window[index] = self.axis.take(values, unit, name)
        return window

    def _checked_end(self, rows: Rows, end: Array, is_high: bool) -> Array:
        """An end of the windows, moved onto any value that only rounding puts outside it."""
        nearest = rows.value if rows.top is None else np.where(rows.side == BETWEEN, rows.top, rows.value)
        nearest = rows.value if is_high else nearest
        close = np.flatnonzero(nearest >= end if is_high else nearest <= end)
        if not close.size:
            return end
        value, excess = nearest[close], np.abs(nearest[close] - end[close])
        allowed = np.abs(value) * SINGLE_PRECISION if self._is_single_precision else slack(value, self.axis.floor)
        outside = np.zeros(self.size, dtype=bool)
        # A strict limit that sits on the edge and points outward leaves no room in the window.
        outside[close] = (excess > allowed) | np.isin(rows.side[close], (ABOVE if is_high else BELOW, BETWEEN))
        if self._absent is not None:
            outside &= ~self._absent
        fix = "Such an object could not be in the sample: check the limits and their units, or remove those rows."
        refuse_rows(outside, self.axis.name, f"lie {'above' if is_high else 'below'} their truncation window", fix)
        end = end.copy()
        end[close] = value
        return end

    def _factors(self, argument: Any, keyword: str) -> Array | None:
        if argument is None:
            return None
        values, _, name = self.column(argument, keyword)
        self.require(np.isnan(values), name)
        if keyword == "weights":
            refuse_rows(
                (values <= 0) | np.isinf(values), name, "are not positive weights", "Remove those rows.", values
            )
        else:
            bad = (values < 0) | np.isinf(values) | (np.floor(values) < values)
            refuse_rows(bad, name, "are not whole numbers of objects", "For sampling weights use weights=.", values)
        return values

    def _checked_errors(self, rows: Rows, errors: Array, name: str) -> Array:
        errors = errors if self._missing_values is None else self.screened(errors, name)
        is_detected = (rows.side == DETECTED) & ~np.isnan(rows.value)
        self.require(np.isnan(errors) & is_detected, name, "Each detection needs its error.")
        bad = is_detected & ((errors < 0) | np.isinf(errors))
        refuse_rows(bad, name, "are not errors of zero or more", "Give one-sigma errors.", errors)
        # Catalogues put -1 or 0 beside a limit, which is no error at all.
        return np.where(errors < 0, np.nan, errors)

    def finish(
        self,
        rows: Rows,
        *,
        truncation: Any = None,
        faint_limit: Any = None,
        bright_limit: Any = None,
        error: Any = None,
        weights: Any = None,
        counts: Any = None,
    ) -> tuple[Rows, Data, Array]:
        """Add the keywords that every constructor shares. Returns the rows, their data and those dropped."""
        low, high = self._window((None, None) if truncation is None else truncation, faint_limit, bright_limit)
        changes: dict[str, Any] = {}
        sampling, repeats = self._factors(weights, "weights"), self._factors(counts, "counts")
        if sampling is not None:
            changes |= {"weights": sampling, "weight_scale": 1.0}
        if repeats is not None:
            changes["counts"] = repeats
        if error is None and getattr(self._column, "uncertainty", None) is not None:
            error = _standard_deviations(self._column.uncertainty)
        if error is not None:
            below, above, name = self.errors(error)
            below = self._checked_errors(rows, below, name)
            above = None if above is None else self._checked_errors(rows, above, name)
            changes |= {"error": below, "error_above": above, "noise_rate": 0.0}
        if low is not None:
            changes["window_low"] = self._checked_end(rows, low, is_high=False)
        if high is not None:
            changes["window_high"] = self._checked_end(rows, high, is_high=True)
        rows = replace(rows, **changes) if changes else rows
        if repeats is not None and not repeats.all():
            self._absent = repeats == 0 if self._absent is None else self._absent | (repeats == 0)
        keep = None if self._absent is None else np.flatnonzero(~self._absent)
        if not (self.size if keep is None else keep.size):
            raise InputError(f"{self.axis.name!r} has no rows with a value.")
        if keep is None:
            return rows.tidied(), self.data, self._dropped
        return rows.take(keep), self.data.take(keep, self.size), also_dropped(self._dropped, keep, self.size)
