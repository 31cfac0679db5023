"""Draw the mock catalogues in this folder again: python data/make_mocks.py [FOLDER]"""

import sys
from pathlib import Path

import numpy as np

import truncsurv as ts

HERE = Path(__file__).parent


def galaxies(magnitude, z):
    wall = 1 + 5 * np.exp(-0.5 * ((z - 0.025) / 0.005) ** 2)
    return ts.lf.SchechterMag(phi_star=5e-3, m_star=-21.2, alpha=-1.1)(magnitude) * wall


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


if __name__ == "__main__":
    for name in MOCKS:
        ts.write(draw(name), Path(sys.argv[1] if sys.argv[1:] else HERE, f"{name}.ecsv"), overwrite=True)
