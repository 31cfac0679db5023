"""Mock surveys whose luminosity functions are known."""

from typing import Any, NamedTuple

import astropy.units as u
import numpy as np
from astropy.cosmology import FlatLambdaCDM

import truncsurv as ts

COSMOLOGY = FlatLambdaCDM(70, 0.3)
SCHECHTER = ts.lf.SchechterMag(phi_star=5e-3, m_star=-21.2, alpha=-1.1)
MASSES = ts.lf.Schechter(phi_star=3e-3, l_star=10**10.8, alpha=-1.2)
EVOLVING = ts.lf.DoublePowerLawMag(phi_star=1.5e-6, m_star=-22.5, alpha=-1.5, beta=-3.3, k_luminosity=3.5)


def survey(area=100, **changes):
    keywords = {"z_range": (0.005, 0.15), "faint_limit": 17.77 * u.mag, "k_correction": 0, "cosmology": COSMOLOGY}
    return ts.Survey(area=area * u.deg**2, **(keywords | changes))


def quasar_survey(area=300, **changes):
    keywords = {"z_range": (0.3, 2.5), "faint_limit": 19.1 * u.mag, "k_correction": None, "spectral_index": -0.5}
    return survey(area, **(keywords | changes))


def catalog(of, model=SCHECHTER, rng=0, luminosity_range=(-31, -15)):
    return of.observe(of.simulate(model, luminosity_range=luminosity_range, rng=rng))


def wall(z):
    return 1 + 6 * np.exp(-0.5 * ((z - 0.025) / 0.006) ** 2)


def walled(magnitude, z):
    return SCHECHTER(magnitude) * wall(z)


def walled_masses(mass, z):
    return MASSES(mass) * wall(z)


def r_band(mass, z, rng):
    """Absolute magnitudes, for a mass-to-light ratio that grows with mass and has 0.15 dex of scatter."""
    log_mass = np.log10(mass)
    return 4.65 - 2.5 * (log_mass - 0.3 - 0.2 * (log_mass - 10) - rng.normal(0, 0.15, mass.size))


def mass_table(of, model=MASSES, rng=0, lightest=7.5):
    return of.simulate(model, quantity_range=[lightest, 12.5] * u.dex(u.Msun), luminosity=r_band, rng=rng)


def line_width_limit(magnitude, z, rng):
    """A limit that is shallower for broad lines, which bright galaxies have."""
    return (17.5 + 0.25 * (magnitude + 20) + rng.normal(0, 0.4, magnitude.size)) * u.mag


def downsizing(magnitude, z):
    """A double power law whose knee rises and levels off, whose density falls, and whose faint slope flattens."""
    x = 10 ** (-0.4 * (magnitude + 22.3 + 2.5 * (1.35 * z - 0.28 * z**2)))
    return 2e-6 * (1 + z) ** -0.8 / (x ** (0.7 - 0.15 * z) + x**2.3)


def clustered(rng):
    """Schechter galaxies in log-normal sheets of density, about 30 Mpc thick."""
    z = np.linspace(0, 0.15, 151)
    noise = np.convolve(rng.normal(size=z.size + 40), np.exp(-0.5 * (np.arange(-20, 21) / 3.5) ** 2), "valid")
    density = np.exp(0.6 * noise / noise.std() - 0.18)
    return lambda magnitude, at: SCHECHTER(magnitude) * np.interp(at, z, density)


class Kind(NamedTuple):
    survey: Any
    draw_model: Any
    bins: Any
    z_bins: Any
    start: Any
    """The parametric model that a user would try."""


GALAXY_BINS, QUASAR_BINS, QUASAR_SLICES = (
    np.arange(-23.5, -16.4, 0.5),
    np.arange(-30, -21.9, 0.4),
    np.linspace(0.3, 2.5, 7),
)
GALAXY_START, QUASAR_START = ts.lf.SchechterMag(), ts.lf.DoublePowerLawMag(k_luminosity=2.0, k_density=0.0)
KINDS = {
    "smooth": Kind(survey(80, luminosity_range=(-26, -15)), lambda _: SCHECHTER, GALAXY_BINS, None, GALAXY_START),
    "clustered": Kind(survey(80, luminosity_range=(-26, -15)), clustered, GALAXY_BINS, None, GALAXY_START),
    "evolving": Kind(quasar_survey(300), lambda _: EVOLVING, QUASAR_BINS, QUASAR_SLICES, QUASAR_START),
    "evolving shape": Kind(quasar_survey(1000), lambda _: downsizing, QUASAR_BINS, QUASAR_SLICES, QUASAR_START),
}


def bin_means(function, table, depths=400, steps=40):
    """The mean of a function of (M, z), or of (L, z) for bins in dex, over each row of a binned table."""
    means = np.empty(len(table))
    for near, far in {*zip(table["z_low"], table["z_high"], strict=True)}:
        rows, z = np.flatnonzero(table["z_low"] == near), np.linspace(near, far, depths + 1)
        volume, (low, high) = (
            np.diff(COSMOLOGY.comoving_volume(z).value),
            (table[end][rows].value for end in ("bin_low", "bin_high")),
        )
        magnitude = low[:, None] + (high - low)[:, None] * (np.arange(steps) + 0.5) / steps
        magnitude = 10**magnitude if isinstance(table["bin_low"], u.Dex) else magnitude
        phi = bare(function(*np.broadcast_arrays(magnitude[..., None], (z[1:] + z[:-1]) / 2)))
        means[rows] = phi.mean(axis=1) @ volume / volume.sum()
    return means


def pulls(result, function):
    """How many of its errors each bin's phi lies from the truth; NaN where it is masked."""
    table = result.to_table()
    return (bare(table["phi"]) - bin_means(function, table)) / bare(table["phi_error"])


def worst_pull(fit, truth):
    return max(abs(fit.params[name] - getattr(truth, name).value) / fit.errors[name] for name in fit.free)


def pointings(rng, count, area):
    """Small fields of many depths, as catalogs. Each keeps its share of one large mock."""
    deepest = survey(count * area, faint_limit=19 * u.mag)
    table = deepest.simulate(SCHECHTER, luminosity_range=(-25, -15), rng=rng)
    columns, field = {name: table[name].value for name in ("z", "flux")}, rng.integers(count, size=len(table))
    surveys = [survey(area, faint_limit=depth * u.mag) for depth in rng.uniform(16.5, 19, count)]
    return [
        each.observe({name: column[field == index] for name, column in columns.items()})
        for index, each in enumerate(surveys)
    ]


def bare(column):
    """A column of a result as floats, NaN where it is masked."""
    values = getattr(column, "value", column)
    return np.asarray(values.filled(np.nan) if hasattr(values, "filled") else values, dtype=float)
