"""The two ways to restore the objects that a survey did not see, and which of them a catalog takes."""

from ..._kernels import Array
from ..._kernels.truncated_pairs import EXACT_UP_TO
from ...inference.evolution import Brightening
from ...survey.catalog import Catalog
from ...survey.visibility import Visibility
from .along_distance import AlongDistance
from .along_luminosity import AlongLuminosity


def restoration(
    catalog: Catalog,
    visibility: Visibility,
    rows: Array,
    brightening: Brightening | None,
    edges: Array | None = None,
    index: Array | None = None,
    z_edges: Array | None = None,
) -> AlongLuminosity | AlongDistance:
    """For the objects ``rows``, to be counted in the bins ``index`` between ``edges``, or in slices of depth.

    Both are the maximum-likelihood estimate in which kind and depth are independent. Under one window at each depth
    it is Lynden-Bell's, object by object. Under any other selection, and for very many objects, it is on thin shells.
    """
    if catalog.has_common_selection and visibility.whole.is_one_window and rows.size <= EXACT_UP_TO:
        return AlongLuminosity(catalog, visibility, rows, brightening, edges, index, z_edges)
    return AlongDistance(catalog, visibility, rows, brightening, edges, index, z_edges)
