"""The scatter of the fields' densities, carried into estimates that do not model it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._kernels import Array
from ...results.result import sigmas
from ...survey.catalog import Catalog
from ...survey.region import Region

MOST_REFITS = 12
NUDGE = 0.1


def field_responses(catalog: Catalog, estimate: Callable[[Catalog], Array], phi: Array) -> Array:
    """The relative change in each phi, along later axes, when each field's density is one sigma high.

    An estimate of the density against depth passes one field's excess on to all the others, so it is made again with
    each field denser. Many fields go in groups of like depth, within which their scatters average.
    """
    counts = np.array([part.objects.weight.sum() for part in catalog.parts])
    scatters = np.array([field.cosmic_variance for field in catalog.fields])
    by_depth = np.argsort(counts / [field.area for field in catalog.fields])
    responses = []
    for group in np.array_split(by_depth, min(by_depth.size, MOST_REFITS)):
        if not counts[group] @ scatters[group]:
            continue
        parts = list(catalog.parts)
        for index in group:
            objects = parts[index].objects
            parts[index] = replace(parts[index], objects=objects._replace(weight=(1 + NUDGE) * objects.weight))
        with np.errstate(all="ignore"):
            slope = (estimate(replace(catalog, found=tuple(parts))) / phi - 1) / NUDGE
        responses.append(slope * np.linalg.norm(counts[group] * scatters[group]) / counts[group].sum())
    return np.reshape(responses, (-1, *phi.shape))


def field_loadings(catalog: Catalog, value: Array, near: float = 0.0, far: float = np.inf) -> Array:
    """The same at each value, for an estimate that only counts objects in volumes.

    A field counts by the volume in which it shows that value, or by its whole volume where none does.
    """
    typical = catalog.representative
    seen = []
    whole = []
    for sky, relation in zip(typical.skies, typical.relations, strict=True):
        for field in sky.fields:
            region = Region([field], near, far)
            seen.append(field.cosmic_variance ** np.array([[0], [1]]) * region.volume(relation(value)))
            whole.append(field.cosmic_variance ** np.array([[0], [1]]) * region.enclosed(np.array([field.space.far])))
    volumes, scattered = np.swapaxes(np.where(np.sum(seen, axis=0)[0] > 0, seen, whole), 0, 1)
    return scattered / np.maximum(volumes.sum(axis=0), 1e-300)


def widened_by(value: Array, bounds: Array, scatter: Array, level: float) -> Array:
    """Bounds with a relative scatter added in quadrature, in the logarithm. An upper limit rises with it."""
    reach = sigmas(level) * np.sqrt(np.log1p(scatter**2))
    lower, upper = bounds
    with np.errstate(all="ignore"):
        is_found = value > 0
        lower = np.where(is_found, value * np.exp(-np.hypot(np.log(lower / value), reach)), lower)
        upper = np.where(is_found, value * np.exp(np.hypot(np.log(upper / value), reach)), upper * (1 + scatter**2))
    return np.array([lower, upper])
