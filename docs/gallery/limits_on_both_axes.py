"""Does radio luminosity follow X-ray luminosity, when both have upper limits? The data are simulated."""

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np

import truncsurv as ts

rng, size = np.random.default_rng(1), 120


def observe(true, depth):
    """Log luminosities as a catalogue lists them: one below the depth of its observation is a limit there."""
    return ts.Sample(np.maximum(true, depth), unit=u.dex(u.erg / u.s), detected=true > depth)


true_x = rng.normal(42, 1, size)
true_y = 38 + 0.7 * (true_x - 42) + rng.normal(0, 0.4, size)
xray, radio = observe(true_x, rng.normal(41.1, 0.5, size)), observe(true_y, rng.normal(37.7, 0.4, size))

correlation = ts.kendall_tau(xray, radio)
line = ts.akritas_theil_sen(xray, radio)
print(correlation, line, sep="\n")

figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
line.plot(ax, label="Akritas-Theil-Sen")
ends = np.array([40.2, 44.2])
ax.plot(ends, 38 + 0.7 * (ends - 42), "--", color="black", label="Truth")
ax.set(xlabel=r"log X-ray luminosity [erg s$^{-1}$]", ylabel=r"log radio luminosity [erg s$^{-1}$]")
ax.legend(frameon=False)
figure.savefig("limits_on_both_axes.png", dpi=110)
