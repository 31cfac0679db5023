"""Draw the mock catalogues in this folder again: python data/make_mocks.py [FOLDER]"""

import sys
from pathlib import Path

import astropy.units as u
import numpy as np

import truncsurv as ts

HERE = Path(__file__).parent


def wall(z):
    return 1 + 5 * np.exp(-0.5 * ((z - 0.025) / 0.005) ** 2)


def galaxies(magnitude, z):
    return ts.lf.SchechterMag(phi_star=5e-3, m_star=-21.2, alpha=-1.1)(magnitude) * wall(z)


quasars = ts.lf.DoublePowerLawMag(phi_star=1.5e-6, m_star=-22.5, alpha=-1.5, beta=-3.3, k_luminosity=3)
radio = ts.lf.DoublePowerLaw(phi_star=8e-6, l_star=4e24, alpha=-1.5, beta=-2.3)
MOCKS = {"galaxies": (galaxies, (-25, -15)), "quasars": (quasars, (-31, -20)), "radio": (radio, (1e21, 1e28))}


def draw(name):
    model, luminosity_range = MOCKS[name]
    table = ts.Survey.read(HERE / f"{name}.toml").simulate(model, luminosity_range=luminosity_range, rng=2027)
    table = table["z", "flux"]
    table.round({"z": 5, "flux": 6 if name == "radio" else 3})
    table.sort("z")
    return table


def r_band(mass, z, rng):
    """Absolute magnitudes, for a mass-to-light ratio that grows with mass and has 0.15 dex of scatter."""
    log_mass = np.log10(mass)
    log_ratio = 0.3 + 0.2 * (log_mass - 10) + rng.normal(0, 0.15, mass.size)
    return 4.65 - 2.5 * (log_mass - log_ratio)


def masses():
    def model(mass, z):
        return ts.lf.Schechter(phi_star=3e-3, l_star=10**10.8, alpha=-1.2)(mass) * wall(z)

    survey = ts.Survey.read(HERE / "masses.toml")
    table = survey.simulate(model, quantity_range=[7, 12.5] * u.dex(u.Msun), luminosity=r_band, rng=2027)
    table = table["z", "flux", "quantity"]
    table.rename_column("quantity", "logM")
    table.round({"z": 5, "flux": 3, "logM": 3})
    table.sort("z")
    return table


def disks():
    """A table as a person would type it, with a units row, and limits and errors inside its cells."""
    rng, lines = np.random.default_rng(2027), ["name,region,Mstar,Mdust,distance", ",,Msun,Mearth,pc"]
    for number, (region, intercept) in enumerate([("young", 1.3)] * 70 + [("old", 0.7)] * 70, start=1):
        log_star, distance = rng.normal(-0.5, 0.3), rng.uniform(120, 220)
        noise = 0.25 * (distance / 150) ** 2
        star = 10**log_star * (1 + 0.1 * rng.normal())
        dust = 10 ** (intercept + 1.5 * log_star + rng.normal(0, 0.5)) + noise * rng.normal()
        cell = f"{dust:.2f} +/- {noise:.2f}" if dust >= 3 * noise else f"<{3 * noise:.2f}"
        lines.append(f"disk {number},{region},{star:.3f} +/- {0.1 * star:.3f},{cell},{distance:.0f}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else HERE)
    for name in MOCKS:
        ts.write(draw(name), folder / f"{name}.ecsv", overwrite=True)
    ts.write(masses(), folder / "masses.ecsv", overwrite=True)
    (folder / "disks.csv").write_text(disks())
