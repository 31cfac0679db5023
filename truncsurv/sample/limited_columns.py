"""The columns of a table from `truncsurv.read`, which keep their units right and their limits through arithmetic."""

import operator
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import Column, MaskedColumn, Table

from ..errors import InputError
from ..io.units import parse_unit
from .algebra import Step, evaluated, is_ratio, is_supported, planned
from .arithmetic import Operand
from .axis import Axis
from .cargo import CARRIED, CHANGED, KEY, Cargo, bare_values, cargo_of
from .columns import column_attribute
from .flags import catalogue_signs, own_table
from .operators import Arithmetic
from .rows import BELOW, BETWEEN, DETECTED, UNKNOWN, Rows

SAME_UNIT = (np.rint, np.floor, np.ceil, np.trunc, np.maximum, np.minimum, np.fmax, np.fmin, np.hypot, np.remainder)
MARKS = ("is_from_file", "is_rescaled", "is_exact")
"""What a column remembers of where it came from. One is exact if it was computed from columns with no limits."""
JOINING = (np.concatenate, np.hstack, np.where)


def _is_numeric(given: Any) -> bool:
    if isinstance(given, (u.UnitBase, u.FunctionUnitBase, list, tuple)):
        return not isinstance(given, (list, tuple)) or np.asarray(given).dtype.kind in "fiub"
    return isinstance(given, (int, float)) or getattr(getattr(given, "dtype", None), "kind", "") in ("f", "i", "u", "b")


def _marks(given: Any) -> dict[str, bool]:
    return {name: True for name in MARKS if getattr(given, "__dict__", {}).get(name)}


def _name(given: Any) -> str:
    return column_attribute(given, "name") or ""


def limits_of(given: Any) -> Cargo | None:
    """The limits of a column as they stand now, or why they are not known; None if it has none."""
    if not isinstance(given, (Column, u.Quantity)) or given.ndim != 1 or given.dtype.kind not in "fiu":
        return None
    name = _name(given)
    table = own_table(given, name)
    if cargo_of(given) is None and not table.keys and not column_attribute(given, "meta"):
        return None
    values = bare_values(given)
    try:
        sides = catalogue_signs(given, given, name, table, values, Axis(name, parse_unit(given.unit)))
    except InputError as error:
        # Until a keyword says which rows are limits, all stand in for them, to show whether they get turned round.
        is_plain = cargo_of(given) is None and not Axis(name, parse_unit(given.unit)).is_magnitude
        stand_ins = np.full(values.size, BELOW, dtype=np.int8) if is_plain else getattr(cargo_of(given), "sides", None)
        return Cargo(values, stand_ins, lost=str(error))
    return Cargo(values, sides) if sides is not None and sides.any() else None


def _operand(given: Any, limits: Cargo | None) -> Operand:
    if isinstance(given, (u.UnitBase, u.FunctionUnitBase)):
        return Operand(Axis("", given), Rows.exact(np.array(1.0)))
    axis = Axis(_name(given), parse_unit(getattr(given, "unit", None)))
    if limits is None or limits.sides is None:
        return Operand(axis, Rows.exact(bare_values(given)))
    says_nothing = limits.sides == UNKNOWN
    return Operand(
        axis, Rows(np.where(says_nothing, np.nan, limits.values) if says_nothing.any() else limits.values, limits.sides)
    )


def _on_rows(operand: Operand, shape: tuple[int, ...], rows: Any) -> Operand:
    if not operand.rows.value.ndim:
        return operand
    value, side = (np.broadcast_to(column, shape)[rows] for column in (operand.rows.value, operand.rows.side))
    return Operand(operand.axis, Rows(value, side))


def _followed(ufunc: Any, inputs: tuple[Any, ...], limits: list[Cargo | None], result: Any) -> Cargo:
    """The limits of a result. An operation that they cannot follow is refused only if a Sample is made of it."""
    values = bare_values(result).copy()
    lost = next((each.lost for each in limits if each is not None and each.lost), "")
    if not lost and not is_supported(ufunc):
        lost = f"np.{ufunc.__name__} does not say what becomes of a limit."
    if lost and not (is_supported(ufunc) and all(each is None or each.sides is not None for each in limits)):
        return Cargo(values, is_changed=True, lost=lost)
    # A row with no result is missing, as it would be in any column, and is not the limits' concern.
    is_known = np.isfinite(values)
    rows = slice(None) if is_known.all() else is_known
    operands = [_on_rows(_operand(*each), values.shape, rows) for each in zip(inputs, limits, strict=True)]
    sides = np.zeros(values.size, dtype=np.int8)
    try:
        found = evaluated(ufunc, _plan(ufunc, operands, _has_rescaled(inputs)), *operands)
    except InputError as error:
        return Cargo(values, is_changed=True, lost=lost or str(error))
    if (found.side == BETWEEN).any():
        return Cargo(values, is_changed=True, lost="Some rows became intervals. Compute with Samples, which hold them.")
    sides[rows] = found.side
    return Cargo(values, sides, is_changed=True, lost=lost)


def _plan(ufunc: Any, operands: list[Operand], is_rescaled: bool) -> Step:
    """A Column has always taken any function of its bare numbers, whatever its unit. The result then has none.

    One that ``is_rescaled`` by a bare number, as in ``dec * np.pi / 180``, may have been converted by hand already.
    """
    is_sum = ufunc in (np.add, np.subtract)
    is_linear = not any(each.axis.is_logarithmic or isinstance(each.axis.unit, u.UnrecognizedUnit) for each in operands)
    bare = [Operand(Axis(each.axis.name), each.rows) for each in operands]
    try:
        step = planned(ufunc, *operands)
        for convert in filter(None, step.conversions):
            convert(np.ones(1))  # refuses units of different kinds
    except InputError as error:
        if is_sum and is_linear and not is_rescaled:
            raise InputError(f"{error} To add the bare numbers, use .value.") from None
        return planned(ufunc, *bare)
    if not is_rescaled or not (any(step.conversions) or is_ratio(step.axis.unit)):
        return step
    if is_sum and any(step.conversions):
        a, b = (each.axis for each in operands)
        raise InputError(
            f"{a.name!r} is in {a.unit} and {b.name!r} in {b.unit}, and a bare number may have converted one of them "
            "already. Convert with .to(unit) in place of that number, or use .value."
        )
    return planned(ufunc, *bare)


def _rescales(ufunc: Any, inputs: tuple[Any, ...]) -> bool:
    is_arithmetic = ufunc in (np.add, np.subtract, np.multiply, np.divide)
    return is_arithmetic and any(getattr(each, "unit", None) is None for each in inputs)


def _has_rescaled(inputs: tuple[Any, ...]) -> bool:
    return any(getattr(each, "is_rescaled", False) for each in inputs)


def _plain(given: Any) -> Any:
    """As astropy's own class, on the same memory."""
    if not issubclass(type(given), Carrier):
        return given
    if isinstance(given, u.Quantity):
        return given.view(given._plain_class)
    if isinstance(given, MaskedColumn):
        return MaskedColumn(given.data, name=given.name, unit=given.unit, copy=False)
    return Column(np.asarray(given), name=given.name, unit=given.unit, copy=False)


def _as_quantity(given: Any) -> Any:
    if not isinstance(given, Column):
        return _plain(given)
    values = bare_values(given) if np.ma.is_masked(given) else np.asarray(given)
    return values if given.unit is None else u.Quantity(values, given.unit, subok=True, copy=None)


def _column_result(ufunc: Any, inputs: tuple[Any, ...], like: Any) -> Any:
    arrays = [np.asarray(each) for each in inputs]
    name = like.name
    unit = like.unit if ufunc in SAME_UNIT or ufunc.__name__ == "clip" else None
    if is_supported(ufunc):
        step = _plan(
            ufunc,
            [
                Operand(Axis(_name(given), parse_unit(getattr(given, "unit", None))), Rows(each, each))
                for given, each in zip(inputs, arrays, strict=True)
            ],
            _has_rescaled(inputs) or _rescales(ufunc, inputs),
        )
        arrays = [
            each if convert is None else convert(each.astype(float))
            for each, convert in zip(arrays, step.conversions, strict=True)
        ]
        unit = step.axis.unit
        name = step.axis.name or name
    masked = [each for each in inputs if isinstance(each, np.ma.MaskedArray)]
    if not masked:
        return LimitedColumn(ufunc(*arrays), name=name, unit=unit, copy=False)
    with np.errstate(all="ignore"):
        values = ufunc(*arrays)
    mask = np.any([np.broadcast_to(np.ma.getmaskarray(each), values.shape) for each in masked], axis=0)
    return LimitedMaskedColumn(values, mask=mask | ~np.isfinite(values), name=name, unit=unit, copy=False)


def _loaded(result: Any, cargo: Cargo, source: str) -> Any:
    """A result with its limits, and a mark that outlives them if it is turned into a plainer class."""
    if isinstance(result, u.Quantity):
        result = limited_quantity(result)
    result.__dict__[KEY] = cargo
    result.info.meta = {CHANGED: source}
    return result


def _applied(ufunc: Any, function: Callable[..., Any], *inputs: Any) -> Any:
    """``function`` is the operator that astropy would run, where a Quantity takes part."""
    if any(isinstance(each, Arithmetic) for each in inputs):
        return NotImplemented
    like: Any = next(each for each in inputs if isinstance(each, Carrier))
    is_elementwise = like.ndim == 1 and all(
        _is_numeric(each) and np.shape(each) in ((), (1,), like.shape) for each in inputs
    )
    if not is_elementwise or ufunc.nout > 1 or f"{'d' * ufunc.nin}->d" not in ufunc.types:
        return function(*map(_plain, inputs))
    if any(isinstance(each, (u.Quantity, u.UnitBase, u.FunctionUnitBase)) for each in inputs):
        result = function(*map(_as_quantity, inputs))
    else:
        result = _column_result(ufunc, inputs, like)
        result.is_rescaled = _has_rescaled(inputs) or _rescales(ufunc, inputs)
    limits = list(map(limits_of, inputs))
    sources = [
        (column_attribute(each, "meta") or {}).get(CHANGED, _name(each))
        for each, found in zip(inputs, limits, strict=True)
        if found
    ]
    if not sources:
        if isinstance(result, Carrier):
            result.__dict__["is_exact"] = all(isinstance(each, Carrier) or not np.ndim(each) for each in inputs)
        return result
    result = result if isinstance(result, (Column, u.Quantity)) else LimitedColumn(result, copy=False)
    return _loaded(result, _followed(ufunc, inputs, limits, result), sources[0] or "a column")


def _operators(ufunc: Any, function: Callable[..., Any]) -> tuple[Any, Any, Any]:
    def forward(self: Any, other: Any) -> Any:
        return _applied(ufunc, function, self, other)

    def reflected(self: Any, other: Any) -> Any:
        return _applied(ufunc, function, other, self)

    def in_place(self: Any, other: Any) -> Any:
        result = forward(self, other)
        is_same_kind = isinstance(self, Column) and isinstance(result, Column) and result.shape == self.shape
        if not (is_same_kind and np.can_cast(result.dtype, self.dtype, "same_kind")):
            return result
        self.data[...] = result.data
        self.unit = result.unit
        cargo = cargo_of(result)
        if cargo is not None:
            self.__dict__[KEY] = replace(cargo, values=bare_values(self).copy())
            self.meta = result.meta
        self.__dict__.update(_marks(result))
        return self

    return forward, reflected, in_place


class Carrier:
    """What columns and Quantities with limits share."""

    __array_priority__ = 10_001  # above a Quantity's and a masked array's, which then leave the operator to these

    __add__, __radd__, __iadd__ = _operators(np.add, operator.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract, operator.sub)
    __mul__, __rmul__, __imul__ = _operators(np.multiply, operator.mul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide, operator.truediv)
    __pow__, __rpow__, __ipow__ = _operators(np.power, operator.pow)

    def __array_ufunc__(self: Any, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        if method == "__call__" and not keywords and any(isinstance(each, Carrier) for each in inputs):
            return _applied(ufunc, ufunc, *inputs)
        outputs = keywords.get("out", ())
        plain = {name: tuple(map(_plain, each)) if name == "out" else _plain(each) for name, each in keywords.items()}
        result = getattr(ufunc, method)(*map(_plain, inputs), **plain)
        is_new_column = method == "__call__" and np.ndim(result) == 1 and not any(map(cargo_of, outputs))
        if is_new_column and result.dtype.kind == "f" and any(map(limits_of, inputs)):
            lost = Cargo(bare_values(result).copy(), is_changed=True, lost="Leave out where= and out=.")
            return _loaded(result if isinstance(result, u.Quantity) else LimitedColumn(result), lost, _name(self))
        return outputs[0] if len(outputs) == 1 else result

    def __array_function__(self: Any, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.delete and arguments[0] is self and self.ndim == 1:
            return self[np.delete(np.arange(len(self)), *arguments[1:], **keywords)]
        if function not in JOINING or (function is np.where and len(arguments) != 3):
            return super().__array_function__(function, types, arguments, keywords)  # type: ignore[misc]
        pieces = list(arguments[1:] if function is np.where else arguments[0])

        def joined(parts: list[Any]) -> Any:
            return (
                function(_plain(arguments[0]), *parts)
                if function is np.where
                else function(parts, *arguments[1:], **keywords)
            )

        result = joined(list(map(_plain, pieces)))
        limits = list(map(limits_of, pieces))
        if not any(limits) or np.ndim(result) != 1:
            return result
        sides = [
            np.zeros(np.shape(piece), np.int8) if each is None or each.sides is None else each.sides
            for piece, each in zip(pieces, limits, strict=True)
        ]
        lost = next((each.lost for each in limits if each is not None and each.lost), "")
        cargo = Cargo(bare_values(result).copy(), joined(sides), is_changed=True, lost=lost)
        return _loaded(
            result if isinstance(result, u.Quantity) else LimitedColumn(np.asarray(result)),
            cargo,
            _name(self) or "a column",
        )

    def __array_finalize__(self: Any, source: Any) -> None:
        super().__array_finalize__(source)  # type: ignore[misc]
        for name in (KEY, *MARKS):
            if name in getattr(source, "__dict__", ()):
                self.__dict__[name] = source.__dict__[name]

    def _current_cargo(self: Any) -> Cargo | None:
        """With any flags that have been edited in its table since it was read."""
        cargo = cargo_of(self)
        if cargo is None or cargo.is_changed or cargo.sides is None or not own_table(self, _name(self)).keys:
            return cargo
        now = limits_of(self) or Cargo(bare_values(self), np.zeros(len(self), dtype=np.int8))
        return replace(now, values=now.values.copy(), typed=cargo.typed)

    def __getitem__(self: Any, rows: Any) -> Any:
        part = super().__getitem__(rows)  # type: ignore[misc]
        if np.ndim(part) and isinstance(part, Carrier) and self.ndim == 1:
            cargo = self._current_cargo()
            if cargo is not None:
                part.__dict__[KEY] = cargo.take(rows)
        return part

    def round(self: Any, decimals: int = 0, out: Any = None) -> Any:
        if out is not None or self.ndim != 1:
            return _plain(self).round(decimals, out)
        rounded = self.copy()
        np.asarray(rounded)[...] = np.asarray(self).round(decimals)
        limits = limits_of(self)
        if limits is None:
            return rounded
        cargo = replace(limits, values=bare_values(rounded).copy(), is_changed=True)
        return _loaded(rounded, cargo, _name(self) or "a column")

    def take(self: Any, indices: Any, axis: Any = None, **keywords: Any) -> Any:
        is_plain_call = keywords.get("out") is None and keywords.get("mode", "raise") == "raise"
        if is_plain_call and self.ndim == np.ndim(indices) == 1:
            return self[np.asarray(indices, dtype=np.intp)]
        return super().take(indices, axis, **keywords)  # type: ignore[misc]

    def __setitem__(self: Any, rows: Any, new: Any) -> None:
        """A Table sorts and stacks its columns this way."""
        own, theirs = cargo_of(self), cargo_of(new)
        if isinstance(new, Carrier) and self.dtype.kind in "fiu":
            theirs = new._current_cargo()
        elif theirs is None:
            theirs = limits_of(new)
        unit = getattr(new, "unit", None)
        if (
            isinstance(self, Column)
            and self.dtype.kind == "f"
            and unit is not None
            and self.unit is not None
            and unit != self.unit
        ):
            axis = Axis(self.name, parse_unit(self.unit))
            if theirs is not None and theirs.sides is not None:
                sides = Rows(theirs.values, theirs.sides).turned_sides(-1 if axis.reverses(unit) else 1)
                theirs = replace(theirs, sides=sides, is_changed=True)
            new = np.ma.array(axis.take(bare_values(new), parse_unit(unit), repr(_name(new))), mask=np.ma.getmask(new))
        super().__setitem__(rows, _plain(new))  # type: ignore[misc]
        if (own is None and theirs is None) or self.ndim != 1:
            return
        is_bare = theirs is None and not isinstance(new, Column) and new is not np.ma.masked
        if is_bare and own is not None and own.is_changed and own.sides is not None and own.sides[rows].any():
            own = replace(own, lost="Bare numbers were put in their place. Compute with the whole column.")
        self.__dict__[KEY] = _overwritten(self, own, rows, theirs)

    def __reduce__(self: Any) -> Any:
        reduced: Any = super().__reduce__()
        build, arguments, state = reduced[:3]
        return build, arguments, (state, {KEY: cargo_of(self)} | _marks(self))

    def __setstate__(self: Any, state: Any) -> None:
        super().__setstate__(state[0])  # type: ignore[misc]
        self.__dict__.update(state[1])


def _overwritten(column: Any, own: Cargo | None, rows: Any, theirs: Cargo | None) -> Cargo:
    """The cargo of a column some of whose rows have just been set."""
    is_flags = column.dtype.kind not in "fiu"
    size = len(column)
    blanks = {
        "values": np.full(size, np.nan),
        "sides": np.zeros(size, dtype=np.int8),
        "typed": np.full(size, "", object),
    }
    arrays: dict[str, Any] = {}
    for name in CARRIED:
        old, new = getattr(own, name, None), getattr(theirs, name, None)
        if old is None and new is None:
            continue
        arrays[name] = blanks[name] if old is None else old.astype(blanks[name].dtype)
        if new is not None:
            arrays[name][rows] = new
        elif name == "typed" or (name == "sides" and own is not None and own.is_changed):
            arrays[name][rows] = DETECTED if name == "sides" else ""
    if not is_flags:
        values = bare_values(column)
        arrays["values"] = values.copy() if own is None else arrays["values"]
        arrays["values"][rows] = values[rows]
    if "typed" in arrays:
        typed = arrays["typed"].astype(str)
        arrays["typed"] = (
            np.where(typed == "", np.asarray(column).astype(str), typed)
            if theirs is None or theirs.typed is None or own is None
            else typed
        )
    present = [each for each in (own, theirs) if each is not None]
    return Cargo(**arrays, is_changed=any(each.is_changed for each in present), lost=max(each.lost for each in present))


class LimitedQuantity(Carrier):
    """A Quantity with limits, which is what a column's ``quantity`` and ``to`` give if it has any."""

    _plain_class: type

    def __quantity_subclass__(self, unit: Any) -> tuple[type, bool]:
        return _LIMITED_CLASSES.get(getattr(unit, "_quantity_class", u.Quantity), _Linear), True


class _Linear(LimitedQuantity, u.Quantity):
    _plain_class = u.Quantity


class _Dex(LimitedQuantity, u.Dex):
    _plain_class = u.Dex


class _Magnitude(LimitedQuantity, u.Magnitude):
    _plain_class = u.Magnitude


_LIMITED_CLASSES = {each._plain_class: each for each in (_Linear, _Dex, _Magnitude)}


def limited_quantity(quantity: Any) -> Any:
    return quantity.view(_LIMITED_CLASSES.get(type(quantity), type(quantity)))


class _CarryingColumn(Carrier):
    is_from_file = False

    def __new__(cls, data: Any = None, *arguments: Any, **keywords: Any) -> Any:
        column = super().__new__(cls, data, *arguments, **keywords)  # type: ignore[call-arg]
        cargo = data._current_cargo() if isinstance(data, Carrier) else cargo_of(data)
        if cargo is not None:
            column.__dict__[KEY] = cargo
        column.__dict__.update(_marks(data))
        return column

    @property
    def value(self: Any) -> Any:
        # A Quantity on the left of an operator would take these numbers and drop their limits. It cannot be asked to
        # defer, but it does give way to the other operand when it meets a TypeError.
        if sys._getframe(1).f_code is u.Quantity.__array_ufunc__.__code__:
            raise TypeError("The column does this itself.")
        return self.data

    @property
    def quantity(self: Any) -> Any:
        quantity = u.Quantity(_as_quantity(self), subok=True, copy=None)
        limits = limits_of(self)
        if limits is None:
            return quantity
        source = (self.meta or {}).get(CHANGED, self.name)
        return _loaded(quantity, replace(limits, values=limits.values.copy(), is_changed=True), source)

    def to(self: Any, unit: Any, equivalencies: Any = (), **keywords: Any) -> Any:
        quantity = self.quantity
        converted = _plain(quantity).to(unit, list(equivalencies))
        cargo = cargo_of(quantity)
        if cargo is None:
            return converted
        if cargo.sides is not None:
            # Two probes show which way a conversion runs, such as one to magnitudes or from frequency to wavelength.
            probes = (np.array([1.0, 2.0]) << quantity.unit).to_value(unit, list(equivalencies))
            cargo = replace(
                cargo, sides=Rows(cargo.values, cargo.sides).turned_sides(1 if probes[1] > probes[0] else -1)
            )
        return _loaded(converted, replace(cargo, values=bare_values(converted).copy()), quantity.info.meta[CHANGED])

    def __lshift__(self: Any, unit: Any) -> Any:
        is_unit = isinstance(unit, (u.UnitBase, u.FunctionUnitBase))
        if not is_unit:
            return _plain(self) << unit
        return self.to(unit) if self.unit is not None else LimitedColumn(self, unit=unit).quantity


class _StacksWithMasked(type):
    """astropy stacks two columns only if the class of one derives from the other's."""

    def __subclasscheck__(cls, other: type) -> bool:
        return super().__subclasscheck__(other) or (cls is LimitedColumn and other is MaskedColumn)


class LimitedColumn(_CarryingColumn, Column, metaclass=_StacksWithMasked):
    """An astropy Column whose unit and limits follow its arithmetic."""


class LimitedMaskedColumn(LimitedColumn, MaskedColumn):
    """The same for a MaskedColumn."""

    def _update_from(self, source: Any) -> None:
        """How ``np.ma.log10`` and its like hand on a column's attributes."""
        super()._update_from(source)
        if KEY not in self.__dict__ and cargo_of(source) is not None:
            self.__dict__[KEY] = cargo_of(source)

    def filled(self, fill_value: Any = None) -> Any:
        column = LimitedColumn(super().filled(fill_value), copy=False)
        cargo = self._current_cargo()
        if cargo is not None and self.dtype.kind in "fiu":
            column.__dict__[KEY] = replace(cargo, values=np.where(self.mask, bare_values(column), cargo.values))
        return column


class LimitedTable(Table):
    """An astropy Table in which every column is one of those."""

    Column = LimitedColumn
    MaskedColumn = LimitedMaskedColumn
