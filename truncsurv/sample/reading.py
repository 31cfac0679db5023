"""Read the keywords of a Sample into rows, refusing whatever is ambiguous."""

from typing import Any

import numpy as np

from .._kernels import Array
from .._kernels.ties import slack
from ..errors import InputError, refuse_rows, require_choice
from ..io.cells import LIMIT_MARK, flag_candidates
from .axis import Axis, labelled_axis
from .columns import Data, column_attribute, ends, limit_signs, numbers, per_row, yes_or_no
from .placeholders import without_placeholders
from .rows import ABOVE, BELOW, BETWEEN, DETECTED, NO_ROWS, Rows

SINGLE_PRECISION = float(np.finfo(np.float32).eps)


def catalogue_signs(argument: Any, column: Any, name: str, data: Data) -> Array | None:
    """The limits that a column's own table records for it, in ``l_NAME`` or ``f_NAME``."""
    if not isinstance(argument, str) and name not in data:
        table = column_attribute(column, "parent_table")
        data = Data(table if table is not None and table.columns.get(name) is column else None)
    if f"l_{name}" in data:
        return limit_signs(data[f"l_{name}"], f"l_{name}")
    for flag in flag_candidates(name, data.names):
        if (signs := limit_signs(data[flag], flag, required=False)) is not None:
            return signs
    if flag := (column_attribute(column, "meta") or {}).get(LIMIT_MARK, ""):
        raise InputError(
            f"{name!r} seems to have limits, flagged in {flag!r}, which did not come with it. Pass the original "
            f"column's name with data=table, or say limit_flag={flag!r}. If it has none, say limit_flag=''."
        )
    return None


class Reading:
    """One construction of a sample: it gathers the columns, and notes the rows in which any of them is missing."""

    def __init__(self, values: Any, data: Any, unit: Any, missing: str, missing_values: Any) -> None:
        require_choice("missing", missing, ("raise", "drop"))
        self.data = Data(data, copy=True)
        self._argument, self._drop, self._missing_values = values, missing == "drop", missing_values
        self._column, name = self.data.resolve(values, "values")
        self.listed = numbers(self._column, name)
        if self.listed.values.ndim != 1:
            raise InputError(f"{name!r} must be one column of numbers, but has shape {self.listed.values.shape}.")
        self.size = self.listed.values.size
        self.axis: Axis = labelled_axis(name, self.listed.unit, unit)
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

    def errors(self, argument: Any) -> tuple[Array, str]:
        values, unit, name = self.column(argument, "error")
        return self.axis.take_step(values, unit, name), name

    def _marked(self, argument: Any, keyword: str) -> Array:
        column, name = self.data.resolve(argument, keyword)
        yes, blank = yes_or_no(column, name)
        self.require(None if blank is None else per_row(blank, self.size, name), name)
        return per_row(yes, self.size, name)

    def sides(self, detected: Any, upper_limit: Any, lower_limit: Any, limit_flag: Any) -> Array:
        """Which way each row's limit points, from all that the user and the catalogue say."""
        said = [] if self.listed.signs is None else [self.listed.signs]
        if self.axis.is_magnitude and (upper_limit is not None or lower_limit is not None):
            raise InputError(
                f"{self.axis.name!r} is in magnitudes, where an 'upper limit' may mean fainter or a lower number. "
                "Use detected= (false: fainter than listed), or limit_flag= ('<' and '>' as printed)."
            )
        if detected is not None:
            faint = self.axis.faint_side("detected=", "upper_limit= or lower_limit=")
            said.append((~self._marked(detected, "detected")).view(np.int8) * np.int8(faint))
        if upper_limit is not None:
            said.append(-self._marked(upper_limit, "upper_limit").view(np.int8))
        if lower_limit is not None:
            said.append(self._marked(lower_limit, "lower_limit").astype(np.int8))
        if limit_flag is not None and not (isinstance(limit_flag, str) and not limit_flag):
            column, name = self.data.resolve(limit_flag, "limit_flag")
            said.append(per_row(np.asarray(limit_signs(column, name)), self.size, name))
        if all(keyword is None for keyword in (detected, upper_limit, lower_limit, limit_flag)):
            signs = catalogue_signs(self._argument, self._column, self.axis.name, self.data)
            said += [] if signs is None else [signs]
        side = said[0] if said else np.zeros(self.size, dtype=np.int8)
        for other in said[1:]:
            refuse_rows(side * other < 0, self.axis.name, "are marked as both upper and lower limits", "Keep one.")
            side = side | other
        return side

    def with_limit_values(self, side: Array, limit_value: Any, fill_blanks: bool) -> Rows:
        """The listed values, with the limits taken from ``limit_value`` where it is given."""
        name, values, threshold = self.axis.name, self.listed.values, None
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
            self.require(np.isnan(values) & (side != DETECTED), limit_name, "They are limits, so each needs a value.")
        if not np.isfinite(values.sum()):
            self.require(np.isnan(values), name, "If they are non-detections, give their limits with limit_value=.")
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
        sampling, repeats, errors = self._factors(weights, "weights"), self._factors(counts, "counts"), None
        if error is not None:
            errors, name = self.errors(error)
            errors = self.screened(errors, name) if self._missing_values is not None else errors
            is_detected = (rows.side == DETECTED) & ~np.isnan(rows.value)
            self.require(np.isnan(errors) & is_detected, name, "Each detection needs its error.")
            bad = is_detected & ((errors < 0) | np.isinf(errors))
            refuse_rows(bad, name, "are not errors of zero or more", "Give one-sigma errors.", errors)
        low = None if low is None else self._checked_end(rows, low, is_high=False)
        high = None if high is None else self._checked_end(rows, high, is_high=True)
        rows = Rows(rows.value, rows.side, rows.top, low, high, sampling, repeats, errors, rows.threshold)
        if repeats is not None and not repeats.all():
            self._absent = repeats == 0 if self._absent is None else self._absent | (repeats == 0)
        keep = None if self._absent is None else np.flatnonzero(~self._absent)
        if not (self.size if keep is None else keep.size):
            raise InputError(f"{self.axis.name!r} has no rows with a value.")
        if keep is None:
            return rows.tidied(), self.data, NO_ROWS
        return rows.take(keep), self.data.take(keep), np.delete(np.arange(self.size), keep)
