"""How steep is a radio spectrum whose highest frequencies are not detected? The data are simulated."""

import astropy.units as u
import numpy as np
from astropy.modeling.models import PowerLaw1D

import truncsurv as ts

frequency = np.geomspace(0.15, 40, 12) * u.GHz
noise = 0.25 * u.mJy
true = PowerLaw1D(4 * u.mJy, 1 * u.GHz, 0.9)(frequency)
measured = true + noise * np.random.default_rng(0).normal(size=frequency.size)
table = {"Frequency": frequency, "Flux density": measured}
flux = ts.Sample.from_snr("Flux density", data=table, error=noise, threshold=3)

start = PowerLaw1D(1 * u.mJy, 1 * u.GHz, 0.5, fixed={"x_0": True})
fit = ts.fit_curve(start, "Frequency", flux, scatter=False)
print(fit)
fit.plot(level=0.95).figure.savefig("spectrum_with_limits.png", dpi=100)
