"""Algorithms on bare arrays, using NumPy and SciPy only."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
