"""Arithmetic on a million rows with limits, beside the same on bare Quantities."""

import tempfile
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.table import Table

import truncsurv as ts

from .timing import best_time, print_header, print_row, show

ROWS = 1_000_000
OPACITY = 3.4 * u.cm**2 / u.g
EXPRESSIONS = {
    "`flux * distance**2 / opacity`": lambda flux, other, distance: flux * distance**2 / OPACITY,
    "`flux / other`": lambda flux, other, distance: flux / other,
    "`flux + other`": lambda flux, other, distance: flux + other,
    "`1 / flux`": lambda flux, other, distance: 1 / flux,
    "`np.sqrt(flux)`": lambda flux, other, distance: np.sqrt(flux),
    "`-2.5 * np.log10(flux / u.mJy)`": lambda flux, other, distance: -2.5 * np.log10(flux / u.mJy),
}


def catalogue():
    """Two fluxes, each with 30% of upper limits, as `truncsurv.read` gives them."""
    rng = np.random.default_rng(0)
    table = Table({"distance": rng.uniform(100, 200, ROWS) * u.pc})
    for name in ("flux", "other"):
        table[name] = rng.lognormal(size=ROWS) * u.mJy
        table[f"l_{name}"] = np.where(rng.random(ROWS) < 0.3, "<", "")
    with tempfile.TemporaryDirectory() as folder:
        ts.write(table, Path(folder) / "fluxes.fits")
        return ts.read(Path(folder) / "fluxes.fits")


def report(wanted):
    table, names = catalogue(), ("flux", "other")
    distance = table["distance"].value * u.pc
    forms = {
        "Quantities": [table[name].value * u.mJy for name in names],
        "Samples": [ts.Sample(name, data=table) for name in names],
        "with errors": [ts.Sample(name, data=table, error=0.1) for name in names],
        "Columns": [table[name] for name in names],
    }
    print_header("Expression", *forms)
    for name in filter(wanted, EXPRESSIONS):
        compute = EXPRESSIONS[name]
        bare, *others = (best_time(lambda: compute(*each, distance), 0.5)[0] for each in forms.values())  # noqa: B023
        print_row(name, show(bare), *(f"{seconds / bare:.1f}x" for seconds in others))
