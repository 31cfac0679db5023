"""What is the stellar-mass function, if each mass has 0.25 dex of scatter? The data are simulated."""

import astropy.units as u
import numpy as np

import truncsurv as ts


def r_band(mass, z, rng):
    """Absolute magnitudes, for a mass-to-light ratio of 2 with 0.15 dex of scatter."""
    return 4.65 - 2.5 * (np.log10(mass / 2) + rng.normal(0, 0.15, mass.size))


survey = ts.Survey(
    area=150 * u.deg**2, z_range=(0.005, 0.15), cosmology="Planck18", faint_limit=17.77 * u.mag, k_correction=0
)
truth = ts.lf.Schechter(phi_star=3e-3, l_star=6e10, alpha=-1.2)
table = survey.simulate(truth, quantity_range=[1e7, 3e12] * u.Msun, luminosity=r_band, error=0.25, rng=0)

as_listed = survey.observe(table, flux="flux", quantity="quantity")
galaxies = survey.observe(table, flux="flux", quantity="quantity", error=0.25)
fit = ts.lf.fit(galaxies, "schechter")
print(fit, ts.lf.fit(as_listed, "schechter"), sep="\n")

bins = np.arange(8.5, 12.1, 0.25) * u.dex(u.Msun)
ax = ts.lf.cminus(as_listed, bins).plot(label="Masses as listed", color="0.6")
ts.lf.swml(galaxies, bins).plot(ax, label="Scatter removed")
fit.plot(ax)
ax.set(xlabel=r"log stellar mass [M$_\odot$]", xlim=(8.4, 12.1), ylim=(1e-7, 0.1))
ax.figure.savefig("mass_function.png", dpi=100)
