"""Luminosity functions of Schechter galaxies. Light truncation is a deep survey, and heavy one 2 mag shallower."""

from functools import cache

import astropy.units as u
import numpy as np

import truncsurv as ts

from .mock_surveys import EVOLVING, SCHECHTER, bare, quasar_survey, survey
from .trials import case, covers, rejects

CUT = -25, -18
BINS = np.array([-22, -21.5, -21, -20.5, -20.0])
TRUE_PHI = SCHECHTER(BINS[:-1, None] + (np.arange(50) + 0.5) / 100).mean(axis=1)


def _survey(area, heavy):
    return survey(area, z_range=(0.02, 0.3), faint_limit=(19.5 if heavy else 21.5) * u.mag, luminosity_range=CUT)


@cache
def _pool(heavy):
    area = 3000 if heavy else 1000
    return _survey(area, heavy).simulate(SCHECHTER, rng=0).to_pandas(), area


@cache
def _sized(size, heavy):
    pool, area = _pool(heavy)
    return _survey(area * size / len(pool), heavy)


def galaxies(rng, size, heavy):
    """A Poisson draw of about ``size`` galaxies, from a pool of millions."""
    pool = _pool(heavy)[0]
    return _sized(size, heavy).observe(pool.take(rng.integers(len(pool), size=rng.poisson(size))))


def covers_table(to_table, truth, name="phi"):
    return covers(lambda level: to_table(level=level)[f"{name}_lower", f"{name}_upper"].columns.values(), truth)


def covers_bins(result, truth=TRUE_PHI):
    return covers_table(result.to_table, truth)


@case(300, 600, 400)
def binned(rng, size, heavy):
    catalog = galaxies(rng, size, heavy)
    yield "`lf.vmax`", covers_bins(ts.lf.vmax(catalog, BINS))
    yield "`lf.page_carrera`", covers_bins(ts.lf.page_carrera(catalog, BINS))
    yield "`lf.swml`", covers_bins(ts.lf.swml(catalog, BINS))
    yield "`lf.cminus`", covers_bins(ts.lf.cminus(catalog, BINS))
    yield "`lf.v_over_vmax`", rejects(ts.lf.v_over_vmax(catalog))
    yield "`fit_evolution`", covers(ts.fit_evolution(catalog).interval, 0)


@case(120, 400, 400)
def resampled(rng, size, heavy):
    catalog = galaxies(rng, size, heavy)
    yield (
        "`lf.jackknife`, 20 regions",
        covers_bins(
            ts.lf.jackknife(
                ts.lf.page_carrera,
                catalog,
                BINS,
                regions=rng.integers(20, size=len(catalog)),
                areas=dict.fromkeys(range(20), 1),
            )
        ),
    )
    table = ts.lf.density_evolution(catalog, [0.02, 0.17, 0.24, 0.3], None, brighter_than=-20, n_resamples=100).to_table
    yield (
        "`lf.density_evolution`",
        covers(
            lambda level: table(level)["lower", "upper"].columns.values(),
            SCHECHTER(np.arange(-24.995, -20, 0.01)).sum() * 0.01,
        ),
    )
    result = ts.lf.cumulative(catalog, None, n_resamples=100)
    rows = np.linspace(0, len(result.to_table()) - 1, 5).astype(int)[1:-1]
    magnitude = np.arange(-24.995, -18, 0.01)
    truth = np.interp(
        result.to_table()["luminosity"].value[rows], magnitude + 0.005, np.cumsum(SCHECHTER(magnitude)) / 100
    )
    yield (
        "`lf.cumulative`",
        covers(lambda level: result.to_table(level)[rows]["lower", "upper"].columns.values(), truth),
    )


def covers_parameters(fit, truth):
    return covers(lambda level: bare([fit.parameter_interval(name, level) for name in fit.free]).T, truth)


@case(200, 600, 400)
def parametric(rng, size, heavy):
    catalog = galaxies(rng, size, heavy)
    for name, conditional in (("`lf.fit`", None), ("`lf.fit`, conditional,", True)):
        fit = ts.lf.fit(catalog, SCHECHTER, conditional=conditional)
        yield f"{name} parameters", covers_parameters(fit, SCHECHTER.parameters[:3])
        yield f"{name} goodness of fit", rejects(fit.goodness_of_fit)


def covers_surface(result):
    magnitude, z = np.array([[-22, -21.2, -20.5]]).T, [0.12, 0.18, 0.24]
    return covers(lambda level: result.interval(magnitude, z, level), SCHECHTER(magnitude))


@cache
def _quasar_survey(size, heavy):
    def of(area):
        return quasar_survey(area, faint_limit=(19.1 if heavy else 21.1) * u.mag, luminosity_range=(-31, -20))

    return of(300 * size / len(of(300).simulate(EVOLVING, rng=0)))


def covers_evolution(method, rng, size, heavy, **keywords):
    """At three redshifts, and three luminosities that the survey shows at each."""
    of, z = _quasar_survey(size + 10, heavy), np.array([0.8, 1.4, 2.0])
    result = method(of.observe(of.simulate(EVOLVING, rng=rng)), **keywords)
    magnitude = np.array([-24.3, -25.7, -26.6]) - np.array([[0.2, 0.7, 1.2] if heavy else [-1.5, -0.5, 0.5]]).T
    return covers(lambda level: result.interval(magnitude, z, level), EVOLVING(magnitude, z))


@case(40, 210, 120)
def schafer(rng, size, heavy):
    yield "`lf.schafer`", covers_surface(ts.lf.schafer(galaxies(rng, size + 10, heavy)))
    yield "`lf.schafer`, evolving", covers_evolution(ts.lf.schafer, rng, size, heavy)


@case(10, 210, 25)
def kelly(rng, size, heavy):
    yield "`lf.kelly`", covers_surface(ts.lf.kelly(galaxies(rng, size + 10, heavy), chains=2))


@case(10, 210, 25)
def evolving_kelly(rng, size, heavy):
    yield "`lf.kelly`, evolving", covers_evolution(ts.lf.kelly, rng, size, heavy, chains=2)
