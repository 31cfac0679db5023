"""Were gamma-ray bursts brighter in the past, or only more frequent? The data are simulated."""

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np

import truncsurv as ts

survey = ts.Survey(
    area=1.4 * u.sr,
    z_range=(0.1, 6),
    cosmology="Planck18",
    faint_limit=2e-8 * u.erg / u.cm**2 / u.s,
    k_correction=0,
)
truth = ts.lf.DoublePowerLaw(phi_star=4e-9, l_star=1e51, alpha=-1.2, beta=-2.2, k_luminosity=2, k_density=-1)
bursts = survey.observe(survey.simulate(truth, luminosity_range=(1e48, 1e56), rng=1))

test = ts.efron_petrosian_tau(bursts)
evolution = ts.fit_evolution(bursts)
density = ts.lf.density_evolution(bursts, [0.1, 0.6, 1, 1.5, 2, 3, 4, 6], brighter_than=1e51)
print(test, evolution, density, sep="\n")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
bursts.plot(left)
z = np.linspace(0.1, 6, 100)
left.plot(z, 1e51 * (1 + z) ** evolution.value, "--", color="C1", label=f"$(1 + z)^{{{evolution.value:.1f}}}$, fitted")
left.legend(frameon=False, loc="lower right")
density.plot(right, label="Estimate")
luminosities = np.geomspace(1e51, 1e56, 500)
local = np.trapezoid(truth(luminosities, 0), np.log10(luminosities))
right.plot(z, local / (1 + z), color="0.4", linewidth=1, label="Truth")
right.legend(frameon=False)
right.set_ylim(1e-11, 2e-9)
left.set_title("Simulated bursts")
right.set_title("Density of those above the dashed line")
figure.savefig("burst_evolution.png", dpi=100)
