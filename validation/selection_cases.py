"""Luminosity and mass functions under real selections. Heavy truncation is a survey 1.5 mag shallower."""

from functools import cache, partial

import astropy.units as u
import numpy as np

import truncsurv as ts

from . import mock_surveys as mocks
from .mock_surveys import MASSES, SCHECHTER, survey
from .survey_cases import covers_bins, covers_parameters, covers_table
from .trials import case, covers, rejects

MAGNITUDES = np.array([-22, -21, -20, -19.0])
MASS_BINS = np.array([9.75, 10.25, 10.75, 11.25])
RANGE = -25, -17


def _limit(heavy):
    return 17.77 if heavy else 19.27


def _bin_means(model, edges, in_dex=False):
    points = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(50) + 0.5) / 50
    return model(10**points if in_dex else points).mean(axis=1)


@cache
def _pool(kind, heavy):
    """A large mock, and how to make a survey of any share of its area."""
    keywords = {"faint_limit": _limit(heavy) * u.mag, "z_range": (0.01, 0.15)}
    area = 3000 if heavy else 1200
    if kind == "masses":
        table = mocks.mass_table(survey(area, **keywords), lightest=9)
    elif kind == "own limits":
        keywords["faint_limit"] = "limit"

        def limit(magnitude, z, rng):
            return mocks.line_width_limit(magnitude, z, rng) + (_limit(heavy) - 17.77) * u.mag

        table = survey(area, **keywords).simulate(SCHECHTER, luminosity_range=RANGE, faint_limit=limit, rng=0)
    else:
        keywords["luminosity_range"] = RANGE
        if kind == "taper":
            keywords["completeness"] = lambda flux, z: 0.02 ** np.clip(flux - _limit(heavy) + 1, 0, 1)
        table = survey(area, **keywords).simulate(SCHECHTER, rng=0)
    return table, area, keywords


@cache
def _sized(kind, size, heavy):
    table, area, keywords = _pool(kind, heavy)
    return survey(area * size / len(table), **keywords)


def _drawn(kind, rng, size, heavy, density=None, **columns):
    """A Poisson draw of about ``size`` objects, thinned to follow a ``density`` of z."""
    table = _pool(kind, heavy)[0]
    peak = 1 if density is None else density(np.linspace(0.01, 0.15, 500)).max()
    table = table[rng.integers(len(table), size=rng.poisson(size * peak))]
    if density is not None:
        table = table[rng.random(len(table)) * peak < density(table["z"])]
    return _sized(kind, size, heavy).observe(table, **columns)


def _sheets(rng):
    """Log-normal sheets, and their mean density through the volume."""
    model = mocks.clustered(rng)
    z = np.linspace(0.01, 0.15, 1001)
    volume = np.diff(mocks.COSMOLOGY.comoving_volume(z).value)

    def density(z):
        return model(-20, z) / SCHECHTER(-20)

    return density, density((z[1:] + z[:-1]) / 2) @ volume / volume.sum()


@case(200, 400, 400)
def partly_seen(rng, size, heavy):
    edges = np.array([-19.0, -18.5, -18]) + (0 if heavy else 0.5)
    result = ts.lf.cminus(_drawn("plain", rng, size, heavy), edges, evolution=None)
    yield "`lf.cminus`, partly seen bins", covers_bins(result, _bin_means(SCHECHTER, edges))


@case(100, 400, 250)
def clustered(rng, size, heavy):
    density, mean = _sheets(rng)
    catalog = _drawn("plain", rng, size, heavy, density)
    yield (
        "`lf.cminus`, clustered",
        covers_bins(ts.lf.cminus(catalog, MAGNITUDES), mean * _bin_means(SCHECHTER, MAGNITUDES)),
    )
    yield (
        "`lf.fit`, clustered",
        covers_parameters(ts.lf.fit(catalog, SCHECHTER), SCHECHTER.parameters[:3] * [mean, 1, 1]),
    )


@case(100, 400, 250)
def mass_function(rng, size, heavy):
    density, mean = _sheets(rng)
    catalog = _drawn("masses", rng, size, heavy, density, quantity="quantity")
    truth = mean * _bin_means(MASSES, MASS_BINS, in_dex=True)
    yield "`lf.cminus`, clustered masses", covers_bins(ts.lf.cminus(catalog, MASS_BINS), truth)
    fit = ts.lf.fit(catalog, MASSES)
    yield "`lf.fit`, clustered masses", covers_parameters(fit, MASSES.parameters[:3] * [mean, 1, 1])
    yield "`lf.fit` goodness of fit, clustered masses", rejects(fit.goodness_of_fit)


@case(100, 400, 250)
def own_limits(rng, size, heavy):
    catalog = _drawn("own limits", rng, size, heavy)
    truth = _bin_means(SCHECHTER, MAGNITUDES)
    yield "`lf.cminus`, own limits", covers_bins(ts.lf.cminus(catalog, MAGNITUDES), truth)
    yield "`lf.vmax`, own limits", covers_bins(ts.lf.vmax(catalog, MAGNITUDES), truth)
    yield "`lf.fit`, own limits", covers_parameters(ts.lf.fit(catalog, SCHECHTER), SCHECHTER.parameters[:3])
    yield "`efron_petrosian_tau`, own limits", rejects(ts.efron_petrosian_tau(catalog))


@case(100, 400, 150)
def tapering_completeness(rng, size, heavy):
    catalog = _drawn("taper", rng, size, heavy)
    yield (
        "`lf.cminus`, tapering completeness",
        covers_bins(ts.lf.cminus(catalog, MAGNITUDES), _bin_means(SCHECHTER, MAGNITUDES)),
    )
    yield "`fit_evolution`, tapering completeness", covers(ts.fit_evolution(catalog).interval, 0)
    yield "`efron_petrosian_tau`, tapering completeness", rejects(ts.efron_petrosian_tau(catalog))
    yield "`lf.fit` goodness of fit, tapering completeness", rejects(ts.lf.fit(catalog, SCHECHTER).goodness_of_fit)


@case(30, 210, 100)
def schafer_elsewhere(rng, size, heavy):
    """Selections unlike those on which its allowance for doubt was set."""
    size, magnitude, z = size + 20, np.array([[-21.5, -20.5]]).T, [0.04, 0.07]
    tapered = ts.lf.schafer(_drawn("taper", rng, size, heavy))
    yield (
        "`lf.schafer`, tapering completeness",
        covers(lambda level: tapered.interval(magnitude, z, level), SCHECHTER(magnitude)),
    )
    density, mean = _sheets(rng)
    in_sheets = ts.lf.schafer(_drawn("plain", rng, size, heavy, density))
    truth = mean * SCHECHTER(MAGNITUDES[1:] - 0.5)
    yield "`lf.schafer`, clustered", covers_table(partial(in_sheets.curve_table, MAGNITUDES), truth)


@case(30, 600, 120)
def schafer_masses(rng, size, heavy):
    of_masses = ts.lf.schafer(_drawn("masses", rng, size + 20, heavy, quantity="quantity"))
    truth = MASSES(10 ** (MASS_BINS[1:] - 0.25))
    yield "`lf.schafer`, masses", covers_table(partial(of_masses.curve_table, MASS_BINS), truth)


@case()
def counts(rng, size, heavy):
    depths = np.geomspace(1, 10 if heavy else 2, 100)
    total = size / np.mean(depths**-1.5)
    flux = rng.pareto(1.5, rng.poisson(total)) + 1
    curve = ts.area_curve(depths * u.mJy, 0.01 * u.deg**2)
    edges = np.array([1.2, 2, 4, 10])
    table = ts.number_counts(flux[flux >= rng.choice(depths, flux.size)] * u.mJy, edges, area=curve).to_table
    above = total * edges**-1.5
    for name, truth in (("differential", -np.diff(above) / np.diff(np.log10(edges))), ("cumulative", above[:-1])):
        yield f"`number_counts`, {name}", covers_table(table, truth, name)
