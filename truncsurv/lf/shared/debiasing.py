"""Each object's posterior mean and spread, with a fitted function as the prior."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..._kernels import Array
from ...survey.catalog import Catalog
from ...survey.visibility import Visibility
from .lattice import Lattice
from .own_volumes import OwnVolumes, errors_of
from .phi_model import TINY, PhiModel
from .quadrature import Quadrature, read_objects

BLOCK = 5000


class Debiased(NamedTuple):
    brightness: Array
    brightness_error: Array
    z: Array
    z_error: Array


def _as_listed(brightness: Array, z: Array) -> Array:
    return np.array([brightness, np.zeros(z.size), z, np.zeros(z.size)])


def _moments(lattice: Lattice, prior: Array, read: Callable[[Array], Callable[[Array], Array]], size: int) -> Array:
    """The four columns of `Debiased`. ``read`` gives what takes values on the measured nodes to some objects."""
    centre = lattice.brightness.mean()
    x, z = np.broadcast_arrays(lattice.brightness - centre, lattice.depths)
    terms = prior * np.stack([np.ones(x.shape), x, x**2, z, z**2], axis=-1)
    sums = np.empty((size, 5))
    if not lattice.laws:
        sums[:] = read(np.arange(size))(terms)
    for in_slice, law in lattice.laws:
        for index, blur in enumerate(law.blurs):
            rows = in_slice[law.classes == index]
            sums[rows] = read(rows)(np.tensordot(blur, terms, 1))
    mean, square, mean_z, square_z = sums[:, 1:].T / np.maximum(sums[:, 0], TINY)
    spreads = np.sqrt(np.maximum([square - mean**2, square_z - mean_z**2], 0.0))
    return np.where(sums[:, 0] > TINY, [centre + mean, spreads[0], mean_z, spreads[1]], np.nan)


def debiased_on_lattices(quadrature: Quadrature, model: PhiModel, point: Array) -> Debiased:
    objects = quadrature.catalog.objects
    columns = _as_listed(objects.value, objects.z)
    for index, (_, part, lattice) in enumerate(quadrature.groups):
        if part is None or part.measurements is None or lattice is None or not part.rows.size:
            continue
        prior = lattice.phi(model, point, False) * lattice.exists[..., None]
        found = _moments(lattice, prior, partial(read_objects, part, lattice), part.rows.size)
        # What was measured exactly stays as it is, without the blur of the lattice.
        error, spread = (
            np.zeros(part.rows.size) if each is None else each
            for each in (part.measurements.error, part.measurements.depth_spread)
        )
        is_uncertain = np.array([error + spread, error + spread, spread, spread]) > 0
        rows = quadrature.catalog.field_index == index
        columns[:, rows] = np.where(is_uncertain, found, columns[:, rows])
    return Debiased(*columns)


def debiased_in_slice(catalog: Catalog, volumes: OwnVolumes, model: PhiModel, point: Array) -> Debiased:
    """The prior is that of catalogued objects: phi times the volume in which each true value is seen."""
    objects = catalog.objects
    columns = _as_listed(objects.value, objects.z)
    errors = errors_of(catalog)
    if volumes.lattice is None:
        return Debiased(*columns)
    true = volumes.lattice.true
    log_prior = model.log_phi(point, true, np.full(true.size, volumes.lattice.depths[0]))
    relation = Visibility(catalog).typical_volumes
    # A limit that acted on the scattered luminosity says nothing more of the true one.
    log_prior += 0.0 if catalog.counts_luminosity else np.log(np.maximum(relation(true).sum(axis=0), TINY))
    for rows in np.array_split(np.flatnonzero(errors), errors.size // BLOCK + 1):
        offsets = true - volumes.values[rows, None]
        step = true[1] - true[0]
        shares = softmax(log_prior - (offsets / np.maximum(errors[rows, None], step)) ** 2 / 2, axis=1)
        mean = np.sum(shares * offsets, axis=1)
        spread = np.sqrt(np.maximum(np.sum(shares * offsets**2, axis=1) - mean**2, 0.0))
        narrower = np.minimum(errors[rows] / step, 1.0)
        columns[0, rows] += mean * narrower**2
        columns[1, rows] = spread * narrower
    return Debiased(*columns)
