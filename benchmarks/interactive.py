"""Starting up, and work on the SDSS quasars, with errors, text and table."""

from pathlib import Path

import numpy as np

import truncsurv as ts

from .timing import best_time, print_header, print_row, run_python, show

SDSS = Path(__file__).resolve().parents[2] / "shared/data/sdss"
BINS, SLICES = np.arange(-30, -21.9, 0.3), [0.3, 0.68, 1.06, 1.44, 1.82, 2.2]
ON_QUASARS = {
    "lf.vmax": (lambda catalog: ts.lf.vmax(catalog, BINS, SLICES), 2),
    "lf.page_carrera": (lambda catalog: ts.lf.page_carrera(catalog, BINS, SLICES), 2),
    "lf.cminus": (lambda catalog: ts.lf.cminus(catalog, BINS, SLICES, progress=False), 2),
    "lf.swml": (lambda catalog: ts.lf.swml(catalog, BINS, SLICES), 2),
    "fit_evolution": (ts.fit_evolution, 2),
    "lf.schafer": (ts.lf.schafer, 2),
    "lf.kelly": (lambda catalog: ts.lf.kelly(catalog, progress=False), 60),
}


def import_time(statement):
    script = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    return min(float(run_python("-c", script)[2]) for _ in range(3))


def report(wanted):
    print_header("Job", "Time", "Target")
    if wanted("import"):
        astropy = import_time("import astropy.table")
        print_row(
            "`import truncsurv`",
            show(import_time("import truncsurv")),
            f"{show(1.3 * astropy)}, or 1.3x `import astropy.table`",
        )
        print_row(
            "`from truncsurv import Sample, kaplan_meier`",
            show(import_time("from truncsurv import Sample, kaplan_meier")),
            "",
        )
    if not SDSS.exists():
        return print_row("SDSS quasars", "skipped: the table is absent", "")
    survey, table = ts.Survey.read(SDSS / "survey.toml"), ts.read(SDSS / "quasars.ecsv")
    for name in filter(wanted, ON_QUASARS):
        call, target = ON_QUASARS[name]
        seconds = best_time(lambda call=call: call(survey.observe(table, z="z", flux="imag")).to_table())[0]
        print_row(f"`{name}` on the SDSS quasars", show(seconds), show(target))
