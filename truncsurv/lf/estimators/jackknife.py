"""Errors that include cosmic variance, from leaving out regions of sky."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..._kernels import Array
from ...errors import InputError
from ...results.progress import progress_bar
from ...sample.columns import categories
from ...survey.catalog import Catalog, require_catalog
from ..shared.binned_result import BinnedLuminosityFunction
from ..shared.parametric_result import ParametricLuminosityFunction

FEWEST_REGIONS, MOST_REGIONS = 5, 1000


def _shares(levels: list[Any], areas: Mapping[Any, Any] | None) -> tuple[list[Any], Array]:
    if areas is None:
        return levels, np.full(len(levels), 1 / len(levels))
    if lacking := [level for level in levels if level not in areas]:
        raise InputError(f"areas= lacks the region {lacking[0]!r}.")
    levels = [*levels, *(level for level in areas if level not in levels)]
    sizes = np.array([float(areas[level] / areas[levels[0]]) for level in levels])
    if not (sizes > 0).all():
        raise InputError("Every area in areas= must be above zero.")
    return levels, sizes / sizes.sum()


def jackknife(
    estimator: Callable[..., Any], catalog: Catalog, *arguments: Any, regions: Any, areas: Any = None, **keywords: Any
) -> Any:
    """Run a binned estimator or `fit`, with errors from leaving out each region of sky in turn.

    With K equal regions the covariance is ``(K - 1) / K sum (phi_k - mean) (phi_k - mean)'``. It includes the
    cosmic variance on scales smaller than a region, which Poisson errors leave out. Intervals use Student's t with
    K - 1 degrees of freedom.

    Parameters
    ----------
    estimator : function
        `vmax`, `page_carrera`, `cminus`, `swml` or `fit`.
    catalog : Catalog
    *arguments, **keywords
        The estimator's own.
    regions : str or array
        The label of each object's region. In a catalog of several surveys, each region should take an equal share
        of every survey.
    areas : dict, optional
        The area of each region, if they differ or some are empty.

    Returns
    -------
    BinnedLuminosityFunction or ParametricLuminosityFunction

    Examples
    --------
    >>> galaxies = ts.Survey.read("data/galaxies.toml").observe(ts.read("data/galaxies.ecsv"))
    >>> strips = np.arange(len(galaxies)) % 10
    >>> ts.lf.jackknife(ts.lf.vmax, galaxies, [-22, -21, -20], regions=strips).covariance.shape
    (2, 2)
    """
    if not len(require_catalog(catalog, may_be_uncertain=True)):
        raise InputError("A jackknife needs objects, and this catalog is empty. The estimator alone gives its limits.")
    column, name = catalog.data.resolve(regions, "regions")
    levels, labels = categories(catalog.for_objects(column), name, len(catalog))
    levels, shares = _shares(levels, areas)
    if not FEWEST_REGIONS <= len(levels) <= MOST_REGIONS:
        raise InputError(f"A jackknife needs from {FEWEST_REGIONS} to {MOST_REGIONS} regions, not {len(levels)}.")
    whole = estimator(catalog, *arguments, **keywords)
    if not isinstance(whole, (BinnedLuminosityFunction, ParametricLuminosityFunction)):
        raise InputError("jackknife takes vmax, page_carrera, cminus, swml or fit.")
    keywords.pop("executor", None)
    # The errors go with the objects that are left.
    catalog = catalog.with_errors(keywords.pop("error", None))
    arguments, keywords = whole.same_call(arguments, keywords)
    parts = (
        estimator(catalog.on_share_of_sky(labels != code, 1 - share), *arguments, **keywords)
        for code, share in enumerate(progress_bar("Jackknife", items=shares, show=keywords.get("progress", True)))
    )
    draws = np.array([whole.point_of(part) for part in parts])
    # These weights reduce to (K - 1) / K for equal regions (Busing, Meijer and van der Leeden 1999).
    offsets = (draws - (1 - shares) @ draws / (len(shares) - 1)) * np.sqrt((1 / shares - 1) / len(shares))[:, None]
    note = f"errors from a jackknife over {len(levels)} regions"
    return whole.with_jackknife(offsets.T @ offsets, len(levels) - 1, note)
