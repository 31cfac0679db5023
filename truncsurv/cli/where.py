"""``--where COLUMN OP VALUE``, which chooses rows. The three words are parsed, and never evaluated."""

import argparse
import re
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import numpy as np

from ..errors import InputError, refuse_rows, require_choice
from ..io.cells import parse_cells
from ..io.units import quantity_from_text
from ..sample.cargo import typed_labels
from ..sample.columns import NO, YES, on_axis, unmask
from ..sample.data import Data
from ..sample.sample import Sample

WORDS = {"=": "==", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
"""The words need no quotation marks in a shell."""
COMPARISONS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}


def _kind(column: Any) -> str:
    return "f" if isinstance(column, Sample) else column.dtype.kind


def _is_label(text: str, typed: Any) -> bool:
    """1.1 and 1.10 are different labels, and so are 1 and 1h. But 1 and 1.0 are one number."""
    return typed is not None and text in typed and not all(re.fullmatch(r"-?\d*(\.0*)?", each) for each in set(typed))


def _labels_equal(labels: Any, mask: Any, text: str) -> Any:
    return np.where(mask is not None and mask, "", np.strings.strip(labels)) == text


def _numbers_pass(options: argparse.Namespace, data: Data, name: str, sign: str, text: str) -> Any:
    """A limit passes or fails only if every value that it allows does."""
    sample = Sample(name, data=data, missing=options.missing, missing_values=options.missing_values)
    if not sample.n_limits and sample.dropped.size == 0 and _kind(data[name]) in "iu" and text.isdecimal():
        return COMPARISONS[sign](np.asarray(data[name]), int(text))  # identifiers have more digits than a float
    given = quantity_from_text(text)
    if isinstance(given, str):
        raise InputError(f"--where {name}: {text!r} is not a number, or a number with its unit.")
    value = float(on_axis(sample.axis, given, f"--where {name}"))
    low, high = sample.rows.low, sample.rows.high
    is_equal = (low == value) & (high == value)
    is_below, is_above = (high <= value) & ~is_equal, (low >= value) & ~is_equal
    if sample.axis.reverses(getattr(given, "unit", None)):
        is_below, is_above = is_above, is_below
    fix = f"Their true values may lie on either side of {text}. Choose rows by a column that has no limits."
    is_decided = is_equal | is_below | is_above
    refuse_rows(~is_decided, name, "are limits that --where cannot decide", fix, None, sample.data.origin)
    passes = {"==": is_equal, "!=": ~is_equal, "<": is_below, "<=": ~is_above, ">": is_above, ">=": ~is_below}[sign]
    chosen = np.zeros(data.size, dtype=bool)
    chosen[np.delete(np.arange(data.size), sample.dropped)] = passes
    return chosen


def chosen_rows(options: argparse.Namespace, data: Data) -> Data:
    """The rows that pass every ``--where``. Messages still number them as the file does."""
    for name, sign, text in options.where:
        require_choice("--where OP", sign, (*COMPARISONS, *WORDS))
        sign = WORDS.get(sign, sign)
        cells, mask, _ = unmask(data[name]) if not isinstance(data[name], Sample) else (np.zeros(0), None, None)
        typed = typed_labels(data[name])
        is_text = cells.dtype.kind in "UT"
        if sign in ("==", "!=") and cells.dtype.kind == "b":
            require_choice(f"--where {name} VALUE", text.lower(), (*YES, *NO))
            passes = COMPARISONS[sign](cells, text.lower() in YES) & ~np.ma.getmaskarray(data[name])
        elif sign in ("==", "!=") and (is_text or _is_label(text, typed)):
            passes = _labels_equal(cells if typed is None else typed, mask, text) == (sign == "==")
        elif cells.dtype.kind == "U" and parse_cells(cells).unreadable.all():
            raise InputError(f"--where {name}: that column is text, which takes only == and !=.")
        else:
            passes = _numbers_pass(options, data, name, sign, text)
        if not passes.any():
            raise InputError(f"No row passes --where {name} {sign} {text}.")
        data = data.take(np.flatnonzero(passes), data.size)
    return data
