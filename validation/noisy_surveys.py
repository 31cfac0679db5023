"""Mock catalogs whose redshifts, fluxes, masses or densities are uncertain. ``size`` is about the number of objects."""

import astropy.units as u
import numpy as np
from scipy import stats

import truncsurv as ts

from . import mock_surveys as mocks

DEEP = ts.lf.SchechterMag(phi_star=3e-3, m_star=-21.0, alpha=-1.3)
STEEP = ts.lf.Schechter(phi_star=1e-3, l_star=1e23, alpha=-2.0)
BENT = ts.lf.DoubleSchechterMag(phi_star=5e-3, m_star=-21.0, alpha=-0.3, phi_star_2=8e-4, alpha_2=-1.6)
Z_GRID = np.linspace(0, 3, 301)
OUTLIERS = 0.05


def z_error(z):
    return 0.07 * (1 + z)


def deep_field(size, **changes):
    return mocks.survey(0.17 * size / 4650, **({"z_range": (0.2, 2.0), "faint_limit": 24 * u.mag} | changes))


def photometric_table(rng, size):
    """With each object's likelihood on `Z_GRID`, which allows for the outliers."""
    table = deep_field(size).simulate(DEEP, luminosity_range=(-27, -10), z_error=z_error, rng=rng)
    is_outlier = rng.random(len(table)) < OUTLIERS
    table["z"][is_outlier] = rng.uniform(0, 3, is_outlier.sum())
    z = np.array(table["z"])[:, None]
    table["pdf"] = (1 - OUTLIERS) * stats.norm.pdf(z, Z_GRID, z_error(Z_GRID)) + OUTLIERS * stats.uniform.pdf(z, 0, 3)
    return table


def photometric(rng, size):
    return deep_field(size).observe(photometric_table(rng, size), z_pdf=(Z_GRID, "pdf"))


def radio_field(size, limit=1.0):
    keywords = {"z_range": (0.02, 0.3), "cosmology": mocks.COSMOLOGY, "spectral_index": -0.7}
    return ts.Survey(area=size / 100 * u.deg**2, faint_limit=limit * u.mJy, **keywords)


def four_sigma(rng, size, flux_error=0.25 * u.mJy, limit=1.0):
    survey = radio_field(size, limit)
    table = survey.simulate(STEEP, luminosity_range=(1e18, 1e26), flux_error=flux_error, rng=rng)
    return survey.observe(table, flux_error="flux_error")


def scattered_masses(rng, size):
    survey = mocks.survey(size / 52)
    masses = {"quantity_range": [7, 12.5] * u.dex(u.Msun), "luminosity": mocks.r_band}
    table = survey.simulate(mocks.MASSES, **masses, error=0.25, rng=rng)
    return survey.observe(table, quantity="quantity", error="error")


def any_errors(magnitude, z, rng):
    """From 0.05 to 0.5 dex."""
    return rng.uniform(0.125, 1.25, magnitude.size)


def growing_errors(magnitude, z, rng):
    """From 0.05 dex to 0.3 at the limit, and on to 0.5 below it."""
    depths = np.geomspace(0.004, 0.16, 200)
    apparent = magnitude + np.interp(z, depths, mocks.COSMOLOGY.distmod(depths).value)
    return 2.5 * np.minimum(0.05 + 0.25 * 10 ** (0.4 * (apparent - 17.77)), 0.5)


def distance_errors(magnitude, z, rng):
    """From nothing nearby to 0.5 mag at the far end."""
    return 3.3 * z


def flux_and_distance_errors(magnitude, z, rng):
    return np.hypot(growing_errors(magnitude, z, rng) / 2, distance_errors(magnitude, z, rng))


def scattered_luminosities(rng, size, error):
    survey = mocks.survey(size / 80)
    table = survey.simulate(mocks.SCHECHTER, luminosity_range=(-27, -10), error=error, rng=rng)
    return survey.observe(table, error="error")


def five_fields(rng, size, scatter=0.25):
    """Of different depths, each with a log-normal factor of mean 1 on its density."""
    width = np.sqrt(np.log1p(scatter**2))
    catalogs = []
    for limit, area in zip([17, 17.5, 18, 18.5, 19], [40, 20, 20, 10, 5], strict=True):
        survey = mocks.survey(area * size / 5700, faint_limit=limit * u.mag, cosmic_variance=scatter)
        model = mocks.SCHECHTER.copy()
        model.phi_star *= rng.lognormal(-(width**2) / 2, width)
        catalogs.append(mocks.catalog(survey, model, rng, (-26, -12)))
    return sum(catalogs)
