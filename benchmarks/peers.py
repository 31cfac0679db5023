"""Each job beside its peers: the same data, the public call with Sample construction, and answers checked."""

import tempfile
from pathlib import Path

import astropy.units as u
import numpy as np

import truncsurv as ts

from . import peer_fits as fits
from .timing import Peer, best_time, print_header, print_row, show, time_in_r, timed


def censored_fluxes(size):
    rng = np.random.default_rng(size)
    flux, limit = rng.lognormal(size=size), rng.lognormal(0.7, size=size)
    return np.minimum(flux, limit), flux > limit


def truncated_values(size):
    rng = np.random.default_rng(size)
    value, limit = rng.normal(size=3 * size), rng.normal(-0.5, 1.2, 3 * size)
    keep = np.flatnonzero(value > limit)[:size]
    return value[keep], limit[keep]


def statsmodels_survival(values, detected, entry=None):
    from statsmodels.duration.survfunc import SurvfuncRight

    return timed(
        lambda: SurvfuncRight(values, detected, entry=entry),
        lambda fit: fit.surv_prob[np.searchsorted(fit.surv_times, 1, "right") - 1],
    )


def kaplan_meier(size):
    values, censored = censored_fluxes(size)

    def scipy():
        from scipy import stats

        return timed(
            lambda: stats.ecdf(stats.CensoredData.right_censored(values, censored)), lambda fit: fit.sf.evaluate(1)
        )

    def lifelines():
        from lifelines import KaplanMeierFitter

        return timed(lambda: KaplanMeierFitter().fit(values, ~censored), lambda fit: fit.predict(1))

    peers = [Peer("lifelines", 10, lifelines)]
    if size > 100:
        peers = [
            Peer("statsmodels", 2.5, lambda: statsmodels_survival(values, ~censored)),
            Peer("SciPy", 3, scipy),
            Peer("lifelines", 20, lifelines),
        ]
    return timed(lambda: ts.kaplan_meier(ts.Sample(values, lower_limit=censored)), lambda fit: 1 - fit.cdf(1)), peers


def lynden_bell(size):
    values, limits = truncated_values(size)

    def astroml():
        from astroML.lumfunc import Cminus

        # It takes upper limits on both variables, and its cumulative count runs over the sorted values.
        return timed(
            lambda: Cminus(-values, limits, -limits, values),
            lambda fit: fit[2][np.count_nonzero(values > 1) - 1] / fit[2][-1],
        )

    peer = Peer("statsmodels", 6, lambda: statsmodels_survival(values, np.ones(size), limits))
    ours = timed(lambda: ts.lynden_bell(ts.Sample(values, truncation=(limits, None))), lambda fit: fit.sf(1))
    return ours, [peer if size > 100_000 else Peer("astroML", 100, astroml, 1e-3)]


def windowed_values(size, width):
    rng = np.random.default_rng(size)
    values, low = rng.triangular(-0.5, 0.3, 1.5, 16 * size), rng.uniform(-width, 1, 16 * size)
    keep = np.flatnonzero((np.maximum(low, 0) < values) & (values < np.minimum(low + width, 1)))[:size]
    return values[keep], low[keep], low[keep] + width


def efron_petrosian(size, width, target):
    values, low, high = windowed_values(size, width)

    def surpyval():
        from surpyval import Turnbull

        return timed(
            lambda: Turnbull.fit(x=values, tl=low, tr=high, turnbull_estimator="Kaplan-Meier"),
            lambda fit: np.ravel(fit.ff(0.4))[0],
        )

    ours = timed(lambda: ts.efron_petrosian(ts.Sample(values, truncation=(low, high))), lambda fit: fit.cdf(0.4))
    return ours, [Peer("surpyval", target, surpyval, 1e-3)]


def censored_plane(size):
    rng = np.random.default_rng(size)
    covariates = {f"x{index}": rng.normal(size=size) for index in range(1, 5)}
    y = 0.5 + np.array([1, -0.5, 0.3, 0.1]) @ np.array(list(covariates.values())) + rng.normal(size=size)
    return np.maximum(y, 0), y < 0, covariates


def survreg(y, censored, covariates):
    call = 'survreg(Surv(y, seen, type = "left") ~ x1 + x2 + x3 + x4, d, dist = "gaussian")'
    return time_in_r("survival", {"y": y, "seen": ~censored} | covariates, call, "coef(fit)", repeats=5)


def tobit(size):
    y, censored, covariates = censored_plane(size)

    def lifelines():
        import pandas as pd
        from lifelines import LogNormalAFTFitter

        frame = pd.DataFrame({"t": np.exp(-y), "seen": ~censored} | covariates)
        return timed(
            lambda: LogNormalAFTFitter().fit(frame, "t", "seen"),
            lambda fit: -fit.params_["mu_"][["Intercept", *covariates]],
        )

    def ours():
        fit = ts.tobit(ts.Sample(y, upper_limit=censored), covariates)
        return fit.params, fit.errors

    peers = [Peer("R survreg", 10, lambda: survreg(y, censored, covariates)), Peer("lifelines", 50, lifelines, 1e-3)]
    return timed(ours, lambda fit: list(fit[0].values())[:5]), peers


def vmax(size, checked=200):
    from astropy.cosmology import FlatLambdaCDM, z_at_value

    rng, cosmology = np.random.default_rng(size), FlatLambdaCDM(70, 0.3)
    table = {"z": rng.uniform(0.02, 0.5, size), "flux": rng.uniform(17, 20, size)}

    def ours():
        survey = ts.Survey(
            area=4 * np.pi * u.sr, z_range=(0, 3), cosmology=cosmology, faint_limit=20 * u.mag, k_correction=0
        )
        return survey.observe(table).vmax

    def astropy():
        moduli = cosmology.distmod(table["z"][:checked]) + (20 - table["flux"][:checked]) * u.mag
        seconds, volumes = best_time(lambda: cosmology.comoving_volume(z_at_value(cosmology.distmod, moduli)))
        return seconds * size / checked, volumes.value

    return timed(ours, lambda volumes: volumes.value[:checked]), [
        Peer(f"astropy z_at_value (scaled from {checked})", 2000, astropy, 1e-4)
    ]


def logrank(size):
    values, censored = censored_fluxes(size)
    groups = [(values[part::2].copy(), censored[part::2].copy()) for part in (0, 1)]

    def scipy():
        from scipy import stats

        return timed(
            lambda: stats.logrank(*(stats.CensoredData.right_censored(*group) for group in groups)),
            lambda test: test.pvalue,
        )

    def fastlogranktest():
        from fastlogranktest import logrank_test

        # It copies its arguments an item at a time, which is fastest from lists.
        return best_time(
            lambda: logrank_test(*(each.tolist() for each, _ in groups), *((~flags).tolist() for _, flags in groups))
        )

    return timed(
        lambda: ts.compare(*(ts.Sample(each, lower_limit=flags) for each, flags in groups)), lambda test: test.pvalue
    ), [Peer("fastlogranktest", 2, fastlogranktest), Peer("SciPy", 5, scipy)]


def inspections(values, rng):
    visits = np.sort(rng.uniform(0, 10, (values.size, 5)), axis=1)
    visits = np.column_stack((np.zeros(values.size), visits, np.full(values.size, np.inf)))
    passed = np.count_nonzero(visits < values[:, None], axis=1)
    return visits[np.arange(values.size), [passed - 1, passed]]


def intervals_around(values, widths, rng):
    low = values - widths * rng.random(values.size)
    return np.maximum(low, 0), low + widths


def narrow_intervals(values, rng):
    return intervals_around(values, rng.uniform(0.01, 0.1, values.size), rng)


def mixed_intervals(values, rng):
    return intervals_around(values, 10 ** rng.uniform(-3, 1, values.size), rng)


def turnbull(size, intervals, target):
    rng = np.random.default_rng(size)
    low, high = intervals(rng.gamma(4, size=size), rng)

    def icenreg():
        return time_in_r("icenReg", {"L": low, "R": high}, "ic_np(as.matrix(d))", "fit$llk")

    ours = timed(lambda: ts.turnbull(ts.Sample.between(low, high)), lambda fit: fit.log_likelihood)
    return ours, [Peer("R icenReg", target, icenreg)]


def kendall(size):
    rng = np.random.default_rng(size)
    x, noise, x_limit, y_limit = rng.normal(size=(4, size))
    y, x_limit, y_limit = x + noise, x_limit - 0.7, y_limit - 0.9

    def scipy():
        from scipy import stats

        return timed(lambda: stats.kendalltau(x, y), lambda test: test.statistic)

    def ours():
        return ts.kendall_tau(
            ts.Sample(np.maximum(x, x_limit), upper_limit=x < x_limit),
            ts.Sample(np.maximum(y, y_limit), upper_limit=y < y_limit),
        )

    # SciPy takes no limits, so the answers are compared without them.
    return (timed(ours, lambda test: test.pvalue)[0], ts.kendall_tau(x, y).statistic), [
        Peer("SciPy, with no limits", 1 / 4, scipy)
    ]


def clad(size):
    y, censored, covariates = censored_plane(size)
    seconds, fit = best_time(lambda: ts.clad(ts.Sample(y, upper_limit=censored), covariates))

    def quantreg():
        call = 'crq(Curv(y, 0 * y) ~ x1 + x2 + x3 + x4, data = d, taus = 0.5, method = "Powell")'
        objective = "sum(abs(d$y - pmax(cbind(1, as.matrix(d[-1])) %*% coef(fit), 0)))"
        theirs, found = time_in_r("quantreg", {"y": y} | covariates, call, objective, repeats=1)
        return theirs, min(found[0], fit.objective)  # a lower objective than the peer's counts as agreement

    return (seconds, fit.objective), [Peer("R quantreg crq", 30, quantreg, 1e-9)]


def heckman(size):
    y, censored, covariates = censored_plane(size)
    error, other, push = np.random.default_rng(1).normal(size=(3, size))
    data = covariates | {
        "push": push,
        "y": 1 + covariates["x1"] + error,
        "seen": push + covariates["x2"] + 0.6 * error + 0.8 * other > -0.3,
    }

    def ours():
        fit = ts.heckman(
            "y", list(covariates), data=data, selected="seen", selection=[*covariates, "push"], method="ml"
        )
        return fit.params["rho"], fit.errors

    # survreg fits another model, so the answer is compared with the true rho.
    peer = Peer("R survreg, a Tobit fit", 1 / 2, lambda: (survreg(y, censored, covariates)[0], 0.6), 0.05)
    return timed(ours, lambda fit: fit[0]), [peer]


def read_csv(size, with_limits):
    from astropy.table import Table

    rng = np.random.default_rng(size)
    flux = rng.lognormal(size=size).round(4)
    table = Table(
        {
            "name": np.char.add("J", np.arange(size).astype(str)),
            "z": rng.random(size).round(5),
            "flux": flux,
            "error": (flux / 9).round(4),
        }
    )
    folder = tempfile.TemporaryDirectory()
    clean, inline = Path(folder.name, "clean.csv"), Path(folder.name, "inline.csv")
    table.write(clean)
    table["flux"] = np.char.add(np.where(flux < 0.6, "<", ""), flux.astype(str))
    table.write(inline)

    def astropy():
        with folder:
            return timed(lambda: Table.read(clean), lambda table: table["flux"].sum())

    ours = timed(lambda: ts.read(inline if with_limits else clean), lambda table: table["flux"].sum())
    return ours, [Peer("Table.read, clean file", 1 / 4 if with_limits else 1 / 1.3, astropy)]


JOBS = [
    ("Kaplan-Meier", kaplan_meier, 1_000_000),
    ("Kaplan-Meier", kaplan_meier, 100),
    ("Lynden-Bell", lynden_bell, 1_000_000),
    ("Lynden-Bell", lynden_bell, 100_000),
    ("Efron-Petrosian, windows a fifth of the range", efron_petrosian, 15_000, 0.2, 50),
    ("Efron-Petrosian, wide windows", efron_petrosian, 15_000, 0.8, 10),
    ("Tobit, 4 covariates", tobit, 100_000),
    ("Vmax of each object", vmax, 100_000),
    ("Logrank", logrank, 1_000_000),
    ("Turnbull, inspection times", turnbull, 100_000, inspections, 4),
    ("Turnbull, narrow intervals", turnbull, 100_000, narrow_intervals, 4),
    ("Turnbull, widths over four decades", turnbull, 100_000, mixed_intervals, 2),
    ("Turnbull, widths over four decades", turnbull, 300_000, mixed_intervals, 2),
    ("Kendall tau, limits in both", kendall, 100_000),
    ("CLAD, 4 covariates", clad, 10_000),
    ("Heckman ML, 4 covariates", heckman, 100_000),
    ("`fit_distribution`, gamma", fits.distribution, 100_000, "gamma"),
    ("`fit_distribution`, Weibull", fits.distribution, 100_000, "weibull_min"),
    ("`fit_distribution`, log-normal", fits.distribution, 100_000, "lognorm"),
    ("`errors_in_variables`, 1,000 effective draws", fits.bayesian_line, 1000, 3),
    ("`errors_in_variables`, the same with `components=1`", fits.bayesian_line, 1000, 1),
    ("`errors_in_variables`, the whole fit", fits.large_bayesian_line, 100_000),
    ("`buckley_james`, 98% limits", fits.buckley_james, 1_000_000),
    ("`lf.fit` with errors", fits.eddington, 10_000),
    ("`lf.fit` with PDFs of 400 points", fits.redshift_pdfs, 100_000),
    ("`lf.cminus`, to its table", fits.cminus, 1_000_000),
    ("`lf.kelly`", fits.kelly, 500),
    ("Read a clean CSV", read_csv, 1_000_000, False),
    ("Read a CSV with inline limits", read_csv, 1_000_000, True),
]


def report(wanted):
    print_header("Job", "Rows", "truncsurv", "Peer", "Its time", "Times faster", "Target", "Met")
    for name, job, size, *others in filter(lambda row: wanted(row[0]), JOBS):
        (ours, answer), peers = job(size, *others)
        for peer in peers:
            start = name, f"{size:,}", show(ours), peer.name
            try:
                theirs, expected = peer.run()
            except ImportError:
                print_row(*start, "skipped: not installed", "", f"{peer.target:.4g}", "")
                continue
            verdict = "yes" if theirs / ours >= peer.target else "no"
            if expected is not None and not np.allclose(answer, expected, rtol=peer.tolerance, atol=0):
                verdict = f"answers differ: {answer} against {expected}"
            print_row(
                *start,
                show(theirs),
                f"{theirs / ours:,.0f}" if theirs / ours > 20 else f"{theirs / ours:.3g}",
                f"{peer.target:.4g}",
                verdict,
            )
