"""Awkward inputs of any size, unlike those of the comparisons with peers."""

from functools import lru_cache
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.table import MaskedColumn, Table

import truncsurv as ts

SURVEY_FILE = Path(__file__).with_name("survey.toml")


def as_in_fits(values, unit=None):
    """A masked, big-endian column."""
    return MaskedColumn(np.asarray(values, dtype=">f8"), unit=unit, mask=np.zeros(len(values), dtype=bool))


@lru_cache(4)
def table(size):
    """Magnitudes to two decimals, so heavily tied, with 40% or 95% non-detections; and columns to go with them."""
    rng = np.random.default_rng(size)
    x, other, push, noise, luck = rng.normal(size=(5, size))
    true, depth = 20 + x + 0.3 * other + 0.7 * noise, rng.normal(20.3, 0.4, size)
    shallow, low = rng.normal(18, 0.3, size), (position := rng.random(size)) - max(0.02, 20 / size) * rng.random(size)
    columns = {
        "mag": np.minimum(true, depth).round(2),
        "depth": depth.round(2),
        "rare": np.minimum(true, shallow).round(3),
        "low": np.floor(true - rng.random(size)).clip(17, None) - 9 * (true < 18),
        "high": true + rng.random(size),
        "true": true,
    }
    table = Table({name: as_in_fits(values, u.mag) for name, values in columns.items()})
    plain = {"x": x, "other": other, "push": push, "position": position, "from": low, "to": low + max(0.02, 20 / size)}
    table.update({name: as_in_fits(values) for name, values in plain.items()})
    table.update(
        {
            "seen": true < depth,
            "rarely_seen": true < shallow,
            "chosen": push + 0.6 * noise + luck > 0,
            "group": rng.integers(0, 3, size),
        }
    )
    table["mark"] = np.where(rng.random(size) < 0.2, "<", "")
    return table


@lru_cache
def quasar_survey():
    return ts.Survey.read(SURVEY_FILE)


def quasar_model(size):
    """A luminosity function that puts about ``size`` objects in the survey."""
    return ts.lf.DoublePowerLawMag(phi_star=1.5e-6 * size / 14_800, m_star=-22.5, alpha=-1.5, beta=-3.3, k_luminosity=3)


@lru_cache(4)
def quasars(size, seed=0):
    drawn = quasar_survey().simulate(quasar_model(size), rng=seed)
    return Table({"z": as_in_fits(drawn["z"].round(4)), "flux": as_in_fits(drawn["flux"].value.round(2), u.mag)})
