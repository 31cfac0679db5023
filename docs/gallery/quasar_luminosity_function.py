"""How many quasars are there at each luminosity and redshift? The data are simulated."""

import matplotlib.pyplot as plt
import numpy as np

import truncsurv as ts

quasars = ts.Survey.read("data/quasars.toml").observe(ts.read("data/quasars.ecsv"), z="z", flux="flux")
z_bins = [0.4, 0.8, 1.2, 1.7, 2.2]

evolution = ts.fit_evolution(quasars)
binned = ts.lf.cminus(quasars, bins=np.arange(-29, -22.4, 0.5), z_bins=z_bins)
start = ts.lf.DoublePowerLawMag(phi_star=1e-6, m_star=-23, alpha=-1.2, beta=-3, k_luminosity=2)
fit = ts.lf.fit(quasars, start)
print(evolution, fit, sep="\n")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
quasars.plot(left)
fit.plot(binned.plot(right), label="Fit")
right.set(xlim=(-21.5, -29.5), ylim=(1e-10, 2e-5))
left.set_title("What a simulated survey sees")
right.set_title("The luminosity function behind it")
figure.savefig("quasar_luminosity_function.png", dpi=100)
