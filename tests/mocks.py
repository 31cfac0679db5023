"""Surveys and luminosity functions with known truth."""

import astropy.units as u
import numpy as np
from astropy.cosmology import FlatLambdaCDM

import truncsurv as ts

COSMOLOGY = FlatLambdaCDM(70, 0.3)
SCHECHTER = ts.lf.SchechterMag(phi_star=5e-3, m_star=-21.2, alpha=-1.1)
EVOLVING = ts.lf.DoublePowerLawMag(phi_star=1.5e-6, m_star=-22.5, alpha=-1.5, beta=-3.3, k_luminosity=3.5)


def survey(area=100, **changes):
    keywords = {"z_range": (0.005, 0.15), "faint_limit": 17.77 * u.mag, "k_correction": 0, "cosmology": COSMOLOGY}
    return ts.Survey(area=area * u.deg**2, **(keywords | changes))


def quasar_survey(area=300, **changes):
    keywords = {"z_range": (0.3, 2.5), "faint_limit": 19.1 * u.mag, "k_correction": None, "spectral_index": -0.5}
    return survey(area, **(keywords | changes))


def catalog(of, model=SCHECHTER, rng=0, luminosity_range=(-31, -15)):
    return of.observe(of.simulate(model, luminosity_range=luminosity_range, rng=rng))


def walled(magnitude, z):
    return SCHECHTER(magnitude) * (1 + 6 * np.exp(-0.5 * ((z - 0.025) / 0.006) ** 2))


def true_phi(model, table):
    """The model's mean over the volume and the width of each row of a binned table."""
    means = []
    for row in table:
        z = np.linspace(row["z_low"], row["z_high"], 401)
        magnitude = np.linspace(row["bin_low"].value, row["bin_high"].value, 41)
        volume = np.diff(COSMOLOGY.comoving_volume(z).value)
        phi = model(*np.meshgrid((magnitude[1:] + magnitude[:-1]) / 2, (z[1:] + z[:-1]) / 2))
        means.append(volume @ phi.mean(axis=1) / volume.sum())
    return np.array(means)


def bare(column):
    """A column of a result as floats, NaN where it is masked."""
    values = getattr(column, "value", column)
    return np.asarray(values.filled(np.nan) if hasattr(values, "filled") else values, dtype=float)
