"""The exceptions and the warning of the package, and the wording that their messages share."""

import difflib
import importlib
import os
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

ROWS_SHOWN = 5
_ORIGIN: ContextVar[Any] = ContextVar("origin", default=None)


class TruncsurvError(Exception):
    """Base class of every error that the package raises."""


class InputError(TruncsurvError, ValueError):
    """The input is malformed, ambiguous or unsuited to the method."""


class NoRowsError(InputError):
    """A file has a heading and nothing under it, which for a survey means that it found nothing."""


class IdentifiabilityError(TruncsurvError, ValueError):
    """The data do not determine the estimate."""


class ConvergenceError(TruncsurvError):
    """An iteration did not reach its optimum."""


class TruncsurvWarning(UserWarning):
    """The result stands, but rests on something that its user should know."""


def warn(message: str) -> None:
    """Issue a `TruncsurvWarning` that points at the first caller outside the package."""
    import inspect

    package = os.path.dirname(__file__)
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TruncsurvWarning, stacklevel=level)


@contextmanager
def numbered_as(origin: Any) -> Iterator[None]:
    """Within the block, refusals of that many rows give these numbers for them: those of the user's table."""
    token = _ORIGIN.set(origin)
    try:
        yield
    finally:
        _ORIGIN.reset(token)


def refuse_rows(bad: Any, name: str, problem: str, fix: str, cells: Any = None, origin: Any = None) -> None:
    """Raise an `InputError` that names the rows where ``bad`` holds, if there are any.

    ``origin`` gives their numbers in the user's table, if some of its rows have been left out.
    """
    if not np.any(bad):
        return
    rows = np.flatnonzero(bad)
    if origin is None and np.size(_ORIGIN.get()) == np.size(bad):
        origin = _ORIGIN.get()
    shown = [
        f"{row if origin is None else origin[row]}{'' if cells is None else f': {str(cells[row])[:40]!r}'}"
        for row in rows[:ROWS_SHOWN]
    ]
    listed = ", ".join(shown) + (", ..." if rows.size > ROWS_SHOWN else "")
    raise InputError(
        f"{rows.size} of {np.size(bad)} rows of {name!r} {problem} "
        f"(row{'s' if rows.size > 1 else ''} {listed}; the first row is 0). {fix}"
    )


def optional_module(name: str, purpose: str, extra: str) -> Any:
    """A library that only ``purpose`` needs, and that the package's ``extra`` installs."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ImportError(f'{purpose} needs {name}: pip install {name}, or the "{extra}" extra.') from error


def nearest_names(name: str, names: Iterable[Any]) -> str:
    """A sentence that offers the names closest to a misspelt one."""
    known = [str(each) for each in names]
    close = difflib.get_close_matches(name.lower(), {each.lower() for each in known}, n=3, cutoff=0.5)
    if close:
        return f"Did you mean {' or '.join(repr(each) for low in close for each in known if each.lower() == low)}?"
    return f"The choices are {', '.join(map(repr, known[:30]))}{', ...' if len(known) > 30 else ''}."


def require_choice(keyword: str, value: Any, choices: Collection[str]) -> None:
    """Refuse a keyword whose value is not one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{keyword}={value!r} is not known. The choices are {', '.join(map(repr, choices))}.")
