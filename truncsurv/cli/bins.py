"""Options that give bins and ranges in magnitudes, or in the logarithm of anything else."""

import math
from typing import Any

from ..errors import InputError


def add_bins_argument(parser: Any, axis: str) -> None:
    meaning = f"in {axis} (by default 0.5 mag or 0.25 dex wide, over all objects)"
    parser.add_argument("--bins", type=float, nargs=3, metavar=("LOW", "HIGH", "STEP"), help=meaning)


def _logarithm(number: float, scale: Any) -> float:
    """Nobody's logarithm is in the hundreds, so such a number is the value itself."""
    from ..survey.band import LARGEST_LOGARITHM

    return math.log10(number) if number > LARGEST_LOGARITHM and not scale.is_magnitude else number


def even_edges(first: float, last: float, step: float) -> Any:
    import numpy as np

    from ..lf.shared.binning import MAX_BINS

    low, high = sorted((first, last))
    count = (high - low) / abs(step) + 1e-9 if step else math.inf
    if not 1 <= count <= MAX_BINS + 1:
        raise InputError(f"--bins must make from 1 to {MAX_BINS:,} bins, but LOW HIGH STEP gives {count:.3g}.")
    return np.round(low + abs(step) * np.arange(int(count) + 1), 10 - math.floor(min(math.log10(abs(step)), 0)))


def bin_edges(given: list[float], scale: Any) -> Any:
    return even_edges(_logarithm(given[0], scale), _logarithm(given[1], scale), given[2]) << scale.logarithmic_unit


def range_of(given: list[str] | None, scale: Any) -> Any:
    """Two ends: numbers as for ``--bins``, values with a unit, or ``none``."""
    from ..io.units import quantity_from_text

    if given is None:
        return None
    ends = [None if text.lower() == "none" else quantity_from_text(text) for text in given]
    return [_logarithm(end, scale) * scale.logarithmic_unit if isinstance(end, float) else end for end in ends]
