"""Released numbers on the shipped and the published catalogues. One changes or goes only as the changelog says."""

import json
from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose

import truncsurv as ts
from validation.mock_surveys import bare

RECORDED = Path(__file__).with_name("recorded.json")


def shipped(name):
    return ts.Survey.read(f"data/{name}.toml").observe(ts.read(f"data/{name}.ecsv"))


def sdss(folder, **keywords):
    survey = ts.Survey.read(folder / "sdss/survey.toml")
    return survey.observe(ts.read(folder / "sdss/quasars.ecsv"), flux="imag", **keywords)


def bursts(folder):
    limit = 2e-8 * u.erg / u.cm**2 / u.s
    survey = ts.Survey(
        area=1.33 * u.sr, z_range=(0, 10), cosmology=FlatLambdaCDM(70, 0.27), faint_limit=limit, k_correction=0
    )
    return survey.observe(ts.read(folder / "grb/swift_grbs.ecsv"), luminosity="L")


def stars(folder):
    survey = ts.Survey(area=4 * np.pi * u.sr, distance_range=(40, 50) * u.pc, faint_limit=8 * u.mag)
    return survey.observe(ts.read(folder / "stars/hipparcos.ecsv"), parallax="Plx", flux="Vmag")


QUASARS = ts.lf.DoublePowerLawMag(m_star=-23, k_luminosity=2)
SDSS_BINS = np.arange(-29.5, -22.9, 1.0), [0.3, 1, 2.2, 3, 5]
# For each catalogue: how to load it, its bins and slices, and a model to fit.
CATALOGS = {
    "galaxies": (lambda _: shipped("galaxies"), (np.arange(-24.0, -14), None), "schechter"),
    "quasars": (lambda _: shipped("quasars"), (np.arange(-29.0, -22), [0.4, 1.2, 2.2]), QUASARS),
    "radio": (lambda _: shipped("radio"), (np.arange(22.0, 28) * u.dex("W/Hz"), None), "double-power-law"),
    "sdss": (sdss, SDSS_BINS, None),
    "sdss, weighted": (lambda folder: sdss(folder, completeness="Cor", min_completeness=1 / 3), SDSS_BINS, None),
    "bursts": (bursts, (np.arange(49.0, 56) * u.dex("erg/s"), None), None),
    "stars": (stars, (np.arange(0.0, 6), None), None),
}


def numbers(name, folder):
    load, bins, model = CATALOGS[name]
    catalog = load(folder)
    found = {"vmax of objects": np.quantile(catalog.vmax.value, [0, 0.1, 0.5, 0.9])}
    found["v_over_vmax"] = [ts.lf.v_over_vmax(catalog).value]
    found["efron_petrosian_tau"] = [ts.efron_petrosian_tau(catalog).z]
    for method in ("vmax", "page_carrera", "swml", "cminus"):
        table = getattr(ts.lf, method)(catalog, *bins).to_table()
        columns = ("phi", "determined") if method == "cminus" else ("phi", "phi_error", "coverage")
        found |= {f"{method} {column}": bare(table[column]) for column in columns}
    if name != "stars":
        k = ts.fit_evolution(catalog)
        found["fit_evolution"] = [k.value, k.error]
        found["density_evolution"] = bare(ts.lf.density_evolution(catalog, bins[1]).to_table()["density"])
    for conditional in (False, True) if model is not None else ():
        fit = ts.lf.fit(catalog, model, conditional=conditional)
        found[f"fit, conditional={conditional}"] = [each[key] for each in (fit.params, fit.errors) for key in fit.free]
    luminosities = np.quantile(catalog.luminosity.values.value, [0.3, 0.9])
    found["schafer"] = ts.lf.schafer(catalog).phi(luminosities).value
    return found


@pytest.mark.parametrize("name", CATALOGS)
def test_the_recorded_numbers_stand(name, request):
    is_shipped = name in ("galaxies", "quasars", "radio")
    found = numbers(name, None if is_shipped else request.getfixturevalue("real_data"))
    for key, expected in json.loads(RECORDED.read_text())[name].items():
        # Fits and splines rest on a quadrature, whose nodes are free to move.
        tolerance = 3e-3 if key.startswith(("fit,", "schafer")) else 1e-5
        assert_allclose(found[key], expected, rtol=tolerance, err_msg=key)
