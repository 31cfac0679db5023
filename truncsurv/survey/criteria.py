"""A Survey's keywords, checked and turned into a selection."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import InputError
from ..io.units import quantity_from_text
from ..sample.columns import ends
from .band import Band, Scale, band_of, luminosity_scale
from .dimming import Dimming, KCorrection
from .field import Field
from .selection.area_curve import AreaCurve, UnevenDepth, is_table, solid_angle
from .selection.completeness import Completeness
from .selection.flux_limits import FluxLimits, Limit
from .selection.maps import SelectionMap, table_unit
from .selection.selection import LuminosityCut, Selection
from .space import Space


@dataclass(frozen=True, eq=False)
class Criteria:
    """Everything that decides whether an object is catalogued. A part that the survey lacks is None."""

    area: float
    dimming: Dimming
    luminosity: Scale | None
    cut: tuple[float, float]
    flux_limits: FluxLimits | None
    uneven_depth: UnevenDepth | None
    completeness: Completeness | None
    selection_map: SelectionMap | None
    local_depth: str | None
    """With an area curve, the column that gives the depth where each object lies."""
    cosmic_variance: float = 0.0
    cuts_truth: bool = False
    """Whether ``cut`` bounds the true luminosities of objects whose measurements are noisy."""

    @property
    def space(self) -> Space:
        return self.dimming.space

    @property
    def band(self) -> Band | None:
        return None if self.flux_limits is None else self.flux_limits.band

    @property
    def limit_columns(self) -> tuple[str | None, str | None]:
        """The columns of limits that belong to the objects."""
        limits = self.flux_limits
        return (None, None) if limits is None else (limits.faint.column, limits.bright.column)

    @cached_property
    def field(self) -> Field:
        parts = self.flux_limits, self.uneven_depth, self.completeness, self.selection_map
        selection: Selection = reduce(and_, filter(None, parts), LuminosityCut(self.cut, self.cuts_truth))
        return Field(self.area, self.space, selection, self.dimming, self.cosmic_variance)

    def fluxes(self, z: Array) -> tuple[Array, Array]:
        """The faintest and the brightest flux that any of the area takes at each depth."""
        assert self.flux_limits is not None
        faint, bright = self.flux_limits.fluxes(z)
        return faint if self.uneven_depth is None else np.maximum(faint, self.uneven_depth.curve.flux[0]), bright


def range_unit(pair: Any, keyword: str) -> Any:
    given = () if pair is None else map(quantity_from_text, ends(pair, keyword))
    return next((end.unit for end in given if hasattr(end, "unit")), None)


def criteria_of(survey: Any, space: Space, column_unit: Any, floor: float) -> Criteria:
    """``column_unit`` is that of a column of limits, and ``floor`` the least completeness."""
    faint = Limit(survey.faint_limit, "faint_limit", space)
    bright = Limit(survey.bright_limit, "bright_limit", space)
    curve = AreaCurve.of(survey.area, faint.unit) if is_table(survey.area) else None
    area = solid_angle(survey.area, "area") if curve is None else curve.whole
    local_depth = None if curve is None else faint.column
    if local_depth is not None:
        faint = Limit(None, "faint_limit", space)

    map_unit = range_unit(survey.luminosity_range, "luminosity_range")
    if survey.selection is not None:
        map_unit = table_unit(survey.selection) or map_unit
    if faint.is_given or curve is not None:
        if faint.column and column_unit is None:
            raise InputError(
                f"Neither {faint.column!r} nor the fluxes have a unit, which says what kind of survey this is. Give "
                "the Survey one, such as limit_unit='mJy'."
            )
        band = curve.band if curve is not None else band_of(column_unit if faint.column else faint.unit)
        luminosity: Scale | None = band.luminosity
        k_correction = KCorrection(survey.k_correction, survey.spectral_index, space)
        dimming = Dimming(space, k_correction, band.luminosity.per_dex, band.zero_point)
        flux_limits = FluxLimits(faint, bright, band, dimming)
    else:
        if bright.is_given:
            raise InputError("bright_limit needs a faint_limit, such as 19.1 * u.mag.")
        unit = map_unit or column_unit
        luminosity = None if unit is None else luminosity_scale(unit)
        has_k = survey.k_correction is not None or survey.spectral_index is not None
        k_correction = KCorrection(survey.k_correction if has_k else 0, survey.spectral_index, space)
        dimming = Dimming(space, k_correction, 1.0 if luminosity is None else luminosity.per_dex)
        flux_limits = None

    if luminosity is None and (survey.selection is not None or survey.luminosity_range is not None):
        raise InputError(
            "The luminosities need a unit. Give one to luminosity_range, as in (-30 * u.mag, -23 * u.mag), or to the "
            "selection table's column."
        )
    cut = (
        (-np.inf, np.inf) if luminosity is None else luminosity.read_range(survey.luminosity_range, "luminosity_range")
    )
    selection_map = None
    if survey.selection is not None and luminosity is not None:
        if callable(survey.selection) and flux_limits is None and np.isinf(cut[0]):
            raise InputError("A selection function needs luminosity_range=(low, high), for its unit and its extent.")
        selection_map = SelectionMap.of(survey.selection, luminosity, map_unit or luminosity.axis.unit, space, floor)
    completeness = None if survey.completeness is None else Completeness.of(survey.completeness, flux_limits, floor)
    uneven_depth = None if curve is None else UnevenDepth(curve, dimming)
    parts = flux_limits, uneven_depth, completeness, selection_map, local_depth
    criteria = Criteria(area, dimming, luminosity, cut, *parts, float(survey.cosmic_variance))
    if flux_limits is not None and not any(criteria.limit_columns):
        faintest, brightest = criteria.fluxes(np.linspace(space.near, space.far, 50)[1:])
        if not (brightest > faintest).any():
            raise InputError("bright_limit is not brighter than faint_limit, so nothing is visible. Swap them.")
    return criteria
