"""Algorithms on bare arrays, using NumPy and SciPy only."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
