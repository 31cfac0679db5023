"""Measure the coverage of every interval and the size of every test: python -m validation.calibration [CASE ...]"""

import sys
import warnings
import zlib
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

import truncsurv as ts
from benchmarks.timing import print_header, print_row

from . import fit_cases, noisy_cases, regression_cases, sample_cases, selection_cases, survey_cases  # noqa: F401
from .trials import CASES, LEVELS

SIZES = 30, 300, 3000
COVERAGE_MARGIN, SIZE_MARGIN, STANDARD_ERRORS = 0.03, 0.015, 2


def outcomes(name, size, heavy, repeats):
    """Each claim's outcomes over seeded data sets. A data set that is refused makes no further claims."""
    found = defaultdict(list)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ts.TruncsurvWarning)
        for repeat in range(repeats):
            try:
                for claim, outcome in CASES[name].trial(
                    np.random.default_rng([zlib.crc32(name.encode()), size, heavy, repeat]), size, heavy
                ):
                    found[claim].append(outcome)
            except ts.IdentifiabilityError, ts.ConvergenceError, ts.InputError:
                continue
    return {claim: np.array(rows) for claim, rows in found.items()}


def is_calibrated(rows, standard_errors=STANDARD_ERRORS):
    """Whether the rates are within their margins, allowing for Monte Carlo error."""
    nominal, margin = (np.array(LEVELS), COVERAGE_MARGIN) if rows.shape[1] == 2 else (0.05, SIZE_MARGIN)
    # An outcome that averages several intervals varies less than one coin does.
    variance = rows.var(axis=0) if ((rows > 0) & (rows < 1)).any() else nominal * (1 - nominal)
    return bool((np.abs(rows.mean(axis=0) - nominal) <= margin + standard_errors * np.sqrt(variance / len(rows))).all())


def cell(rows, size):
    if rows is None:
        return "none"
    text = ", ".join(f"{100 * rate:.{rows.shape[1] == 1:d}f}" for rate in rows.mean(axis=0))
    return text if size < 300 or is_calibrated(rows) else f"**{text}**"


def main(names):
    columns, rows = list(product(SIZES, (False, True))), {1: [], 2: []}
    with ProcessPoolExecutor() as pool:
        futures = {
            name: [
                pool.submit(outcomes, name, size, heavy, CASES[name].repeats[SIZES.index(size)])
                for size, heavy in columns
            ]
            for name in names or CASES
        }
        for runs in ([future.result() for future in row] for row in futures.values()):
            for claim, largest in runs[2].items():
                counts = ", ".join(
                    str(min(len(run.get(claim, ())) for run in runs[first : first + 2])) for first in (0, 2, 4)
                )
                rows[largest.shape[1]].append(
                    (claim, *(cell(run.get(claim), size) for run, (size, _) in zip(runs, columns, strict=True)), counts)
                )
                print(*rows[largest.shape[1]][-1], sep=" | ", file=sys.stderr)
    for width, title in (
        (2, "Coverage, in percent, of the 68.27% and 95% intervals"),
        (1, "Size, in percent, of the tests at 5%"),
    ):
        print(f"\n## {title}\n")
        print_header("Result", *(f"{size:,}, {'heavy' if heavy else 'light'}" for size, heavy in columns), "Data sets")
        for row in rows[width]:
            print_row(*row)


if __name__ == "__main__":
    main(sys.argv[1:])
