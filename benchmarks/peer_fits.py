"""The fits of `peers`. Where no package does the job, the yardstick is a simpler call or a fixed time."""

from functools import cache, partial

import astropy.units as u
import numpy as np
from scipy import stats

import truncsurv as ts
from validation import mock_surveys as mocks
from validation import noisy_surveys as noisy

from .timing import Peer, best_time, peak_megabytes, time_in_r, timed

SEEDS = 8
"""The effective draws of one run vary about twofold with its seed."""


def yardstick(name, target, call):
    """A peer whose answer is not comparable, since it does another job."""
    return Peer(name, target, lambda: (call(), None))


def distribution(size, family):
    rng = np.random.default_rng(size)
    values = getattr(stats, family)(0.8 if family == "lognorm" else 2.0).rvs(size, random_state=rng)
    limits = np.quantile(values, 0.27) * rng.lognormal(0, 0.3, size)
    listed, is_limit = np.maximum(values, limits), values < limits

    def surpyval():
        import surpyval

        law = {"gamma": surpyval.Gamma, "weibull_min": surpyval.Weibull, "lognorm": surpyval.LogNormal}[family]
        return timed(lambda: law.fit(listed, c=-is_limit.astype(int)), lambda fit: fit.ff(1.0))

    ours = timed(lambda: ts.fit_distribution(ts.Sample(listed, upper_limit=is_limit), family), lambda fit: fit.cdf(1.0))
    return ours, [Peer("surpyval", 3, surpyval, 1e-3)]


def noisy_line(size):
    rng = np.random.default_rng(size)
    true = rng.normal(size=size)
    x, y = true + 0.3 * rng.normal(size=size), 1 + 2 * true + np.hypot(0.6, 0.2) * rng.normal(size=size)
    limit = np.quantile(y, 0.3)
    return x, np.maximum(y, limit), y < limit


def our_line(x, y, is_limit, rng=0, **keywords):
    y = ts.Sample(y, upper_limit=is_limit, error=0.2)
    return ts.errors_in_variables(ts.Sample(x, error=0.3), y, rng=rng, progress=False, **keywords)


@cache
def roxy_line(size, draws):
    """The seconds of a call after the first, the slope's effective draws, and its mean."""
    from numpyro.diagnostics import effective_sample_size
    from roxy.regressor import RoxyRegressor

    x, y, is_limit = noisy_line(size)
    priors = {"slope": [None, None], "intercept": [None, None], "sig": [0, 5]}
    regressor = RoxyRegressor(lambda x, theta: theta[0] * x + theta[1], ["slope", "intercept"], [2, 1], priors)
    errors = [np.full(size, 0.3), np.full(size, 0.2)]
    options = {"y_is_detected": ~is_limit, "progress_bar": False, "verbose": False}

    def run():
        return np.asarray(regressor.mcmc(["slope", "intercept"], x, y, errors, 700, draws, **options)["slope"])

    seconds, slopes = best_time(run)
    return seconds, effective_sample_size(slopes[None]), slopes.mean()


def bayesian_line(size, components):
    """Each time is scaled to 1,000 effective draws of the slope."""
    data = noisy_line(size)
    runs = [best_time(partial(our_line, *data, rng=seed, components=components)) for seed in range(SEEDS)]
    seconds = sum(seconds for seconds, _ in runs)
    effective = sum(fit.convergence.effective_size["slope"] for _, fit in runs)

    def whole_call():
        seconds, effective, slope = roxy_line(size, 2000)
        return seconds * 1000 / effective, slope

    def once_compiled():
        """It compiles at every call, so this is the difference of two runs. That leaves out its warm-up too."""
        seconds, effective, _ = np.subtract(roxy_line(size, 22_000), roxy_line(size, 2000))
        return seconds * 1000 / effective, whole_call()[1]

    peers = [Peer("roxy, its draws alone", 2, once_compiled, 0.02), Peer("roxy, its whole call", 2, whole_call, 0.02)]
    return (seconds * 1000 / effective, np.mean([fit.params["slope"] for _, fit in runs])), peers


def large_bayesian_line(size):
    data = noisy_line(size)
    return timed(lambda: our_line(*data), lambda fit: fit.params["slope"]), [yardstick("a minute", 1, lambda: 60)]


def buckley_james(size):
    x, noise, depth = np.random.default_rng(size).normal(size=(3, size))

    def fit(share):
        limit = depth + np.quantile(x + noise - depth, share)
        y, is_limit = np.maximum(x + noise, limit), x + noise < limit
        return timed(lambda: ts.buckley_james(ts.Sample(y, upper_limit=is_limit), {"x": x}), lambda fit: fit.params)

    return fit(0.98), [yardstick("itself, with 30% limits", 1 / 5, lambda: fit(0.3)[0])]


def eddington(size):
    """A Schechter function in magnitudes with errors of 0.5 mag. Both sides include errors on the parameters."""
    survey, rng = mocks.survey(size / 80), np.random.default_rng(size)
    table = survey.simulate(mocks.SCHECHTER, luminosity_range=(-27, -10), error=0.5, rng=rng)

    def ours():
        fit = ts.lf.fit(survey.observe(table, error="error"), "schechter", conditional=False)
        return fit.params["m_star"], fit.errors

    def dftools():
        catalog = survey.observe(table)
        x = 10 - 0.4 * (mocks.bare(catalog.luminosity.values) + 21)
        columns = {"x": x, "volume": mocks.bare(catalog.vmax)}
        call = 'dffit(d$x, d$volume, rep(0.2, nrow(d)), gdf = "Schechter", xmin = 6, xmax = 13)'
        return time_in_r("dftools", columns, call, "-21 - 2.5 * (fit$fit$p.best[2] - 10)")

    # dftools is given volumes at the listed values, which is not quite the same model.
    return timed(ours, lambda fit: fit[0]), [Peer("R dftools", 10, dftools, 0.02)]


def redshift_pdfs(size):
    survey, grid = noisy.deep_field(size), np.linspace(0, 3, 400)
    table = survey.simulate(noisy.DEEP, luminosity_range=(-27, -10), z_error=noisy.z_error, rng=size)
    pdfs = stats.norm.pdf(np.array(table["z"])[:, None], grid, noisy.z_error(grid))

    def ours():
        return ts.lf.fit(survey.observe(table, z_pdf=(grid, pdfs)), "schechter").errors

    name = f"`np.exp` of the array (the fit's memory is {peak_megabytes(ours) * 1e6 / pdfs.nbytes:.1f} times its size)"
    return best_time(ours), [yardstick(name, 1 / 30, lambda: best_time(lambda: np.exp(pdfs))[0])]


def galaxies(size):
    survey = mocks.survey(size / 80)
    return survey, survey.simulate(mocks.SCHECHTER, luminosity_range=(-27, -10), rng=size)


def cminus(size):
    survey, table = galaxies(size)

    def to_table(method):
        return best_time(lambda: method(survey.observe(table), np.arange(-23, -16, 0.5) * u.mag).to_table())

    return to_table(ts.lf.cminus), [yardstick("our `lf.vmax`", 1 / 40, lambda: to_table(ts.lf.vmax)[0])]


def kelly(size):
    survey, table = galaxies(size)
    ours = timed(lambda: ts.lf.kelly(survey.observe(table), rng=0, progress=False), lambda fit: fit.to_table())
    return ours, [yardstick("3 s", 1, lambda: 3)]
