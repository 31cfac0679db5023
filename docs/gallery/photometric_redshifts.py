"""What is the luminosity function of galaxies that have only redshift PDFs? The data are simulated."""

import astropy.units as u
import numpy as np
from scipy.stats import norm

import truncsurv as ts


def z_error(z):
    return 0.07 * (1 + z)


survey = ts.Survey(area=0.15 * u.deg**2, z_range=(0.2, 2), cosmology="Planck18", faint_limit=24 * u.mag, k_correction=0)
truth = ts.lf.SchechterMag(phi_star=3e-3, m_star=-21, alpha=-1.3)
table = survey.simulate(truth, luminosity_range=(-27, -10), z_error=z_error, rng=0)
grid = np.linspace(0, 3, 301)
pdfs = norm.pdf(np.array(table["z"])[:, None], grid, z_error(grid))

as_listed = survey.observe(table, z="z", flux="flux")
galaxies = survey.observe(table, z_pdf=(grid, pdfs), flux="flux")
fit = ts.lf.fit(galaxies, "schechter")
print(fit, ts.lf.fit(as_listed, "schechter"), sep="\n")

bins = np.arange(-24.5, -16.4, 0.5)
ax = ts.lf.page_carrera(as_listed, bins).plot(label="Best redshifts taken as exact", color="0.6")
ts.lf.swml(galaxies, bins).plot(ax, label="From the PDFs")
fit.plot(ax)
ax.set(xlim=(-16.3, -24.6), ylim=(3e-8, 0.03))
ax.figure.savefig("photometric_redshifts.png", dpi=100)
