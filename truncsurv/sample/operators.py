"""Python's operators and NumPy's functions on Samples."""

from typing import Any

import astropy.units as u
import numpy as np

from ..errors import InputError, numbered_as
from .algebra import evaluated, is_supported, planned
from .arithmetic import Operand
from .axis import Axis
from .cargo import cargo_of
from .columns import column_attribute, numbers, unmask
from .data import reordering
from .rows import Rows


def row_for_row(samples: list[Any], purpose: str) -> list[Any]:
    """Samples of the same objects in one order, without any row that one of them has dropped."""
    sizes = {len(sample) + sample.dropped.size for sample in samples}
    if len(sizes) > 1:
        found = " and ".join(f"{len(sample)} in {sample.name!r}" for sample in samples)
        raise InputError(f"{purpose} needs one row for each object in every variable, but there are {found}.")
    samples = [samples[0], *(_in_order_of(samples[0], sample) for sample in samples[1:])]
    if not any(sample.dropped.size for sample in samples):
        return samples
    is_dropped = np.zeros(sizes.pop(), dtype=bool)
    is_dropped[np.concatenate([sample.dropped for sample in samples])] = True
    return [sample.without(np.delete(is_dropped, sample.dropped)) for sample in samples]


def _in_order_of(first: Any, sample: Any) -> Any:
    """Two pandas Series with the same labels are the same objects, whatever their order."""
    if first.dropped.size or sample.dropped.size:
        order = reordering(first.data.all_labels, sample.data.all_labels, sample.name)
    else:
        order = reordering(first.data.labels, sample.data.labels, sample.name)
    if order is None or order.size != len(sample) + sample.dropped.size:
        return sample
    place = np.full(order.size, -1)
    place[np.delete(np.arange(order.size), sample.dropped)] = np.arange(len(sample))
    moved = sample[place[order][place[order] >= 0]]
    return sample.from_rows(moved.axis, moved.rows, moved.data, np.flatnonzero(place[order] < 0))


def scalar_operand(given: Any) -> Operand | None:
    """One number, Quantity or unit for all the rows."""
    if isinstance(given, (u.UnitBase, u.FunctionUnitBase)):
        return Operand(Axis("", given), Rows.exact(np.array(1.0)))
    if np.ndim(given) or isinstance(given, str):
        return None
    found = numbers(given, "the constant")
    if not np.isfinite(found.values):
        raise InputError(f"Arithmetic on limits needs finite numbers, not {given}.")
    return Operand(Axis("", found.unit), Rows.exact(found.values))


def _is_plain_array(given: Any, size: int) -> bool:
    """Whether an operand can have neither limits nor blanks, so that it need not be read as a Sample would be."""
    is_array = type(given) in (np.ndarray, u.Quantity) and given.shape == (size,) and given.dtype == np.float64
    return is_array and "info" not in getattr(given, "__dict__", ()) and cargo_of(given) is None


class Arithmetic:
    """The part of a Sample that computes."""

    # NumPy's masked arrays and pandas leave an operation to the operand that outranks them.
    __array_priority__ = 20_000
    __pandas_priority__ = 20_000

    def _apply(self: Any, ufunc: Any, *inputs: Any) -> Any:
        first = self.detached()
        operands: list[Any] = []
        for given in inputs:
            if isinstance(given, Arithmetic):
                operands.append(first if given is self else given.detached())  # type: ignore[attr-defined]
            elif (scalar := scalar_operand(given)) is not None:
                operands.append(scalar)
            elif _is_plain_array(given, len(first)) and not first.data.keys and np.isfinite(np.sum(unmask(given)[0])):
                operands.append(Operand(Axis("", getattr(given, "unit", None)), Rows.exact(unmask(given)[0])))
            elif isinstance(given, str):
                raise InputError(f"{given!r} is text. For a column, write table[{given!r}].")
            else:
                other = first.beside(given)
                operands.append(other if column_attribute(given, "name") else other.renamed(""))
        places = [index for index, each in enumerate(operands) if not isinstance(each, Operand)]
        samples = row_for_row([operands[index] for index in places], "Arithmetic")
        for index, sample in zip(places, samples, strict=True):
            operands[index] = Operand(sample.axis, sample.rows)
        data = samples[0].data if len(samples) == 1 else samples[0].data.joined(samples[1].data)
        with numbered_as(data.origin):
            step = planned(ufunc, *operands)
            rows = evaluated(ufunc, step, *operands)
        return self.from_rows(step.axis, rows, data, samples[0].dropped)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        if method != "__call__" or keywords or not is_supported(ufunc):
            raise InputError(
                f"np.{ufunc.__name__} does not say what becomes of a limit. A Sample takes + - * / ** and monotonic "
                "functions. For its bare numbers, use .values or .bounds; for a mean or a median, kaplan_meier."
            )
        return self._apply(ufunc, *inputs)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise InputError(
            "A Sample is not a plain array, since its limits would be lost. For its bare numbers, use .values or "
            ".bounds. In a sum with a magnitude or a dex Quantity, put the Sample first."
        )

    def __lt__(self, other: Any) -> Any:
        raise InputError("A limit may lie on either side of a number. Compare the Sample's .bounds, or its .values.")

    __le__ = __gt__ = __ge__ = __lt__

    def __add__(self, other: Any) -> Any:
        return self._apply(np.add, self, other)

    def __radd__(self, other: Any) -> Any:
        return self._apply(np.add, other, self)

    def __sub__(self, other: Any) -> Any:
        return self._apply(np.subtract, self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._apply(np.subtract, other, self)

    def __mul__(self, other: Any) -> Any:
        return self._apply(np.multiply, self, other)

    def __rmul__(self, other: Any) -> Any:
        return self._apply(np.multiply, other, self)

    def __truediv__(self, other: Any) -> Any:
        return self._apply(np.divide, self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._apply(np.divide, other, self)

    def __pow__(self, other: Any) -> Any:
        return self._apply(np.power, self, other)

    def __rpow__(self, other: Any) -> Any:
        return self._apply(np.power, other, self)

    def __neg__(self) -> Any:
        return self._apply(np.negative, self)

    def __pos__(self) -> Any:
        return self._apply(np.positive, self)

    def __abs__(self) -> Any:
        return self._apply(np.absolute, self)
