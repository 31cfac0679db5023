"""Every public call in Python, with all that a user then does: errors, intervals, text, table and a saved figure."""

import io
from typing import NamedTuple

import astropy.units as u
import numpy as np
from astropy.modeling.models import Polynomial1D
from astropy.table import Table
from matplotlib.figure import Figure

import truncsurv as ts
from validation import mock_surveys as mocks

from . import inputs
from .timing import best_time, peak_megabytes, print_header, print_row, show

SIZES = 100, 10_000, 100_000, 1_000_000
BINS, SLICES = np.arange(-30, -21.9, 0.25), [0.3, 0.8, 1.5, 2.0, 2.5]
START = ts.lf.DoublePowerLawMag(m_star=-23, k_luminosity=2.5)
FEW = {"n_resamples": 20, "progress": False}


class Run(NamedTuple):
    call: float
    after: float
    megabytes: float
    pdf: int


def magnitudes(table, **keywords):
    return ts.Sample("mag", data=table, detected="seen", **keywords)


def limited_x(table):
    return ts.Sample("x", data=table, limit_flag="mark")


def seen_before_depth(table):
    return ts.Sample("mag", data=table[np.asarray(table["seen"])], faint_limit="depth")


def observed(table, **errors):
    return inputs.quasar_survey().observe(table, **errors)


def with_rough_redshifts(table):
    """A limit cannot step at a redshift that is uncertain, so the shallower one is taken throughout."""
    survey = mocks.quasar_survey(1000, bright_limit=15.5 * u.mag, cosmology="Planck18")
    return survey.observe(table[np.asarray(table["flux"]) < 19.1], z_error=0.05)


def selection(table, method):
    return ts.heckman(
        "true",
        ["x", "other"],
        data=table,
        selected="chosen",
        selection=["x", "push"],
        method=method,
        **(FEW if method == "semiparametric" else {}),
    )


ON_SAMPLES = {
    "kaplan_meier, heavy ties": lambda t: ts.kaplan_meier(magnitudes(t)),
    "kaplan_meier, 95% limits": lambda t: ts.kaplan_meier(ts.Sample("rare", data=t, detected="rarely_seen")),
    "kaplan_meier, no ties, weights": lambda t: ts.kaplan_meier(
        ts.Sample("true", data=t, detected="seen", weights="high")
    ),
    "lynden_bell": lambda t: ts.lynden_bell(seen_before_depth(t)),
    "efron_petrosian, narrow windows": lambda t: ts.efron_petrosian(
        ts.Sample("position", data=t, truncation=("from", "to"))
    ),
    "turnbull, intervals": lambda t: ts.turnbull(ts.Sample.between("low", "high", data=t)),
    "turnbull, limits both ways": lambda t: ts.turnbull(
        ts.Sample("true", data=t, limit_flag=np.where(t["seen"], t["mark"], ">"))
    ),
    "histogram": lambda t: ts.kaplan_meier(magnitudes(t)).histogram(20),
    "summarize": lambda t: ts.summarize(magnitudes(t), by="group"),
    "trend": lambda t: ts.trend(magnitudes(t), "other", 10),
    "fit_distribution": lambda t: ts.fit_distribution(magnitudes(t), "norm"),
    "fit_curve": lambda t: ts.fit_curve(Polynomial1D(2), "other", magnitudes(t)),
    "compare, with a control": lambda t: ts.compare(magnitudes(t), by="group", control="other"),
    "compare, all tests": lambda t: ts.compare(magnitudes(t), by="group", test="all"),
    "compare, turnbull": lambda t: ts.compare(limited_x(t), by="group", test="turnbull"),
    "compare, 99 permutations": lambda t: ts.compare(magnitudes(t), by="group", permutations=99, progress=False),
    "kendall_tau": lambda t: ts.kendall_tau(limited_x(t), magnitudes(t), **FEW),
    "spearman_rho": lambda t: ts.spearman_rho(limited_x(t), magnitudes(t), **FEW),
    "partial_kendall_tau": lambda t: ts.partial_kendall_tau(limited_x(t), magnitudes(t), "other", **FEW),
    "tobit": lambda t: ts.tobit(magnitudes(t), ["x", "other"]),
    "tobit, t errors, scale": lambda t: ts.tobit(magnitudes(t), ["x", "other"], distribution="t", df=5, scale=["x"]),
    "tobit, truncated": lambda t: ts.tobit(seen_before_depth(t), ["x", "other"]),
    "tobit, two-step": lambda t: ts.tobit(magnitudes(t, limit_value="depth"), ["x", "other"], method="two-step"),
    "heckman, two-step": lambda t: selection(t, "two-step"),
    "heckman, ml": lambda t: selection(t, "ml"),
    "heckman, semiparametric": lambda t: selection(t, "semiparametric"),
    "clad": lambda t: ts.clad(magnitudes(t, limit_value="depth"), ["x", "other"], **FEW),
    "symmetric_least_squares, censored": lambda t: ts.symmetric_least_squares(
        magnitudes(t, limit_value="depth"), ["x", "other"]
    ),
    "symmetric_least_squares, trimmed": lambda t: ts.symmetric_least_squares(
        seen_before_depth(t), ["x", "other"], **FEW
    ),
    "buckley_james": lambda t: ts.buckley_james(magnitudes(t), ["x", "other"]),
    "cox": lambda t: ts.cox(magnitudes(t), ["x", "other"]),
    "akritas_theil_sen": lambda t: ts.akritas_theil_sen(limited_x(t), magnitudes(t)),
    "schmitt": lambda t: ts.schmitt(limited_x(t), magnitudes(t), **FEW),
    "errors_in_variables": lambda t: ts.errors_in_variables(
        ts.Sample("x", data=t, error=0.2), magnitudes(t, error=0.2), progress=False
    ),
    "errors_in_variables, a plane": lambda t: ts.errors_in_variables(
        {"x": ts.Sample("x", data=t, error=0.2), "other": ts.Sample("other", data=t, error=0.1)},
        magnitudes(t, error=0.2),
        progress=False,
    ),
    "tobit(...).sample()": lambda t: ts.tobit(magnitudes(t), ["x", "other"]).sample(progress=False),
}
ON_CATALOGS = {
    "observe": observed,
    "simulate": lambda t: inputs.quasar_survey().simulate(inputs.quasar_model(len(t)), rng=0),
    "efron_petrosian_tau": lambda t: ts.efron_petrosian_tau(observed(t)),
    "fit_evolution": lambda t: ts.fit_evolution(observed(t)),
    "lf.vmax": lambda t: ts.lf.vmax(observed(t), BINS, SLICES),
    "lf.page_carrera": lambda t: ts.lf.page_carrera(observed(t), BINS, SLICES),
    "lf.v_over_vmax": lambda t: ts.lf.v_over_vmax(observed(t)),
    "lf.cminus": lambda t: ts.lf.cminus(observed(t), BINS, SLICES),
    "lf.cumulative": lambda t: ts.lf.cumulative(observed(t), **FEW),
    "lf.completeness_test": lambda t: ts.lf.completeness_test(observed(t)),
    "lf.swml": lambda t: ts.lf.swml(observed(t), BINS, SLICES),
    "lf.density_evolution": lambda t: ts.lf.density_evolution(observed(t), SLICES, 3.0, **FEW),
    "lf.jackknife of vmax, 10 regions": lambda t: ts.lf.jackknife(
        ts.lf.vmax, observed(t), BINS, regions=np.arange(len(t)) % 10
    ),
    "lf.fit": lambda t: ts.lf.fit(observed(t), START),
    "lf.fit, conditional": lambda t: ts.lf.fit(observed(t), START, conditional=True),
    "lf.schafer": lambda t: ts.lf.schafer(observed(t)),
    "lf.kelly": lambda t: ts.lf.kelly(observed(t), progress=False),
    "number_counts": lambda t: ts.number_counts(t["flux"], np.arange(15, 19, 0.25), area=1000 * u.deg**2),
    "lf.fit, errors in flux": lambda t: ts.lf.fit(observed(t, flux_error=0.1), START),
    "lf.fit, errors in z": lambda t: ts.lf.fit(with_rough_redshifts(t), START),
    "lf.swml, errors in luminosity": lambda t: ts.lf.swml(observed(t, error=0.2), BINS, SLICES),
    "lf.schafer, errors in z": lambda t: ts.lf.schafer(with_rough_redshifts(t)),
}
NOT_TRACED = {
    "lf.kelly",
    "errors_in_variables",
    "errors_in_variables, a plane",
    "tobit(...).sample()",
    "lf.schafer, errors in z",
}
"""Tracing memory slows these several times over, or they are too slow to run again."""


def present(result):
    """Its text and its table, which compute every error and interval, and its figure as a PDF. Returns the size."""
    str(result), isinstance(result, Table) or result.to_table()
    file = io.BytesIO()
    if hasattr(result, "plot"):
        figure = Figure()
        result.plot(figure.add_subplot())
        figure.savefig(file, format="pdf")
    return file.tell()


def measure(call, table, with_memory):
    seconds, result = best_time(lambda: call(table), 1, most=5)
    after, size = best_time(lambda: present(result), 0, fewest=1)
    return Run(seconds, after, peak_megabytes(lambda: call(table)) if with_memory else np.nan, size)


def cells(name, call, make):
    """A cell for each size, then the growth over the last factor of ten, and the largest figure."""
    runs, is_traced = [], name not in NOT_TRACED
    for size in SIZES:
        try:
            runs.append(measure(call, make(size), is_traced and size in SIZES[-2:]))
            yield f"{show(runs[-1].call)} + {show(runs[-1].after)}"
        except ts.TruncsurvError:
            yield "refused"
    before, last = runs[-2:]
    yield f"{last.megabytes:.0f} MB" if is_traced else ""
    yield f"{last.call / before.call:.0f}x" + (f", {last.megabytes / before.megabytes:.0f}x" if is_traced else "")
    yield f"{max(run.pdf for run in runs) / 1e3:.0f} kB" if last.pdf else ""


def report(wanted):
    print_header("Call", *(f"{size:,} rows" for size in SIZES), "Memory", "Growth", "PDF")
    present(ts.kaplan_meier(magnitudes(inputs.table(SIZES[0]))))
    for calls, make in ((ON_SAMPLES, inputs.table), (ON_CATALOGS, inputs.quasars)):
        for name in filter(wanted, calls):
            print_row(name, *cells(name, calls[name], make))
