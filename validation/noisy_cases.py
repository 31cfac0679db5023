"""Uncertain measurements. Light and heavy are two kinds of error, where there are two."""

import astropy.units as u
import numpy as np

import truncsurv as ts

from . import mock_surveys as mocks
from . import noisy_surveys as noisy
from .survey_cases import covers_parameters
from .trials import case, covers, rejects

MAGNITUDES = np.arange(-22.5, -19.4, 0.5)


def covers_means(result, model):
    truth = mocks.bin_means(lambda value, z: model(value), result.to_table())
    return covers(lambda level: result.to_table(level)["phi_lower", "phi_upper"].columns.values(), truth)


def claims(name, catalog, model, bins):
    fit = ts.lf.fit(catalog, model)
    yield f"`lf.fit`, {name}", covers_parameters(fit, model.parameters[:3])
    yield f"`lf.fit` goodness of fit, {name}", rejects(fit.goodness_of_fit)
    yield f"`lf.swml`, {name}", covers_means(ts.lf.swml(catalog, bins), model)


@case(20, 205, 30)
def photometric_redshifts(rng, size, heavy):
    catalog = noisy.photometric(rng, size)
    if heavy:
        survey = noisy.deep_field(size)
        table = survey.simulate(noisy.DEEP, luminosity_range=(-27, -10), z_error=0.25, rng=rng)
        catalog = survey.observe(table, z_error="z_error")
    yield from claims("uncertain redshifts", catalog, noisy.DEEP, MAGNITUDES + 0.5)
    places = np.array([-21.0, -20.0, -19.0])
    smooth = ts.lf.schafer(catalog)
    yield (
        "`lf.schafer`, uncertain redshifts",
        covers(lambda level: smooth.interval(places, 0.7, level), noisy.DEEP(places)),
    )


@case(20, 205, 60)
def noisy_fluxes(rng, size, heavy):
    error = (lambda flux, z, rng: rng.uniform(0.1, 0.3, z.size) * u.mJy) if heavy else 0.25 * u.mJy
    yield from claims("noisy fluxes", noisy.four_sigma(rng, size, error), noisy.STEEP, np.arange(22, 23.3, 0.2) * u.dex)


@case(20, 205, 40)
def scattered_luminosities(rng, size, heavy):
    catalog = noisy.scattered_luminosities(rng, size, noisy.growing_errors if heavy else noisy.any_errors)
    yield from claims("scattered luminosities", catalog, mocks.SCHECHTER, MAGNITUDES)


@case(20, 205, 30)
def bent_and_scattered(rng, size, heavy):
    """A double Schechter function. Light has errors that follow the distance; heavy, the flux too."""
    survey = mocks.survey(size / 80)
    error = noisy.flux_and_distance_errors if heavy else noisy.distance_errors
    table = survey.simulate(noisy.BENT, luminosity_range=(-27, -12), error=error, rng=rng)
    result = ts.lf.swml(survey.observe(table, error="error"), np.arange(-22.5, -17.4, 1.0))
    yield "`lf.swml`, scattered, with an upturn", covers_means(result, noisy.BENT)


@case(50, 205, 200)
def scattered_masses(rng, size, heavy):
    bins = np.arange(9.75, 11.3, 0.25 if heavy else 0.5) * u.dex
    yield from claims("scattered masses", noisy.scattered_masses(rng, size), mocks.MASSES, bins)


@case(20, 205, 60)
def cosmic_variance(rng, size, heavy):
    catalog = noisy.five_fields(rng, size, 0.25 if heavy else 0.1)
    yield from claims("five fields with cosmic variance", catalog, mocks.SCHECHTER, MAGNITUDES)
    for method in (ts.lf.cminus, ts.lf.page_carrera):
        claim = f"`lf.{method.__name__}`, five fields with cosmic variance"
        yield claim, covers_means(method(catalog, MAGNITUDES), mocks.SCHECHTER)
