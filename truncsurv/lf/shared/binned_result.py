"""The result of every binned luminosity function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, QTable

from ..._kernels import Array
from ...plotting import axes, luminosity
from ...results.estimate import with_unit
from ...results.result import ONE_SIGMA, Result, widened
from ...survey.catalog import Catalog
from .binning import Bins
from .cosmic_variance import field_loadings, field_responses, widened_by
from .count_bounds import corrected_bounds, poisson_bounds
from .drawing import across, prepare_axes, slice_axes

DETERMINED = 0.9
"""Bins with less of their volume times width determined than this give only a lower limit."""


@dataclass(frozen=True)
class BinErrors:
    """The covariance of phi, whose entries run from faint to bright in each slice in turn."""

    variance: Array
    blocks: Sequence[Array] | None = None
    """Along the diagonal, if the bins are not independent."""
    through_k: tuple[Array, Array] | None = None
    """The pair (a, b) whose ``a b' + b a'`` the error of k adds."""
    factor: Array | None = None
    """From resampling: the F whose ``F' F`` is the covariance."""
    degrees: int | None = None

    def matrix(self) -> Array:
        from scipy.linalg import block_diag

        if self.factor is not None:
            return self.factor.T @ self.factor
        matrix = np.diag(self.variance.ravel()) if self.blocks is None else block_diag(*self.blocks)
        if self.through_k is not None:
            shared = np.outer(*self.through_k)
            matrix = matrix + shared + shared.T
        return matrix


@dataclass(frozen=True, repr=False, eq=False)
class BinnedLuminosityFunction(Result):
    """A function in bins of luminosity, or of a quantity, and slices of redshift. See `to_table` for its columns."""

    method: str
    catalog: Catalog
    _bins: Bins
    _count: Array
    _phi: Array
    """A row for each slice, from faint to bright. NaN where the survey shows nothing."""
    _errors: BinErrors
    _one_object: Array
    """The phi that one more object would add, which scales the upper bound of an empty bin."""
    references: Sequence[str] = ()
    notes: Sequence[str] = ()
    _extra: Mapping[str, Array] = field(default_factory=dict)
    _settings: Mapping[str, Any] = field(default_factory=dict)
    _counted: Array | None = None
    """Where the unseen are restored: the phi of the objects that were seen, over the whole volume."""
    _again: Callable[[Catalog], BinnedLuminosityFunction] | None = None
    """Where the density against depth is estimated: the same estimate of another catalog."""

    def _is_lower_limit(self) -> Array:
        return self._extra.get("determined", np.ones(self._phi.shape)) < DETERMINED

    @cached_property
    def _field_errors(self) -> Array:
        """The relative change in each bin's phi from each field's cosmic variance, of shape (fields, slices, bins)."""
        if not self.catalog.has_cosmic_variance:
            return np.zeros((0, *self._phi.shape))
        centres = (self._bins.edges[1:] + self._bins.edges[:-1]) / 2
        by_volume = np.stack([field_loadings(self.catalog, centres, *ends) for ends in pairwise(self._bins.z_edges)], 1)
        again = self._again
        if again is None or len(self.catalog.fields) == 1:
            return by_volume
        responses = field_responses(self.catalog, lambda catalog: again(catalog)._phi, self._phi)
        is_known = np.isfinite(responses).all(axis=0) & (self._phi > 0)
        return np.concatenate((np.where(is_known, responses, 0.0), np.where(is_known, 0.0, by_volume)))

    def _bounds(self, level: float) -> Any:
        bounds = self._count_bounds(level)
        if not self.catalog.has_cosmic_variance:
            return bounds
        return widened_by(self._phi, np.array(bounds), np.linalg.norm(self._field_errors, axis=0), level)

    def with_jackknife(self, covariance: Array, degrees: int, note: str) -> BinnedLuminosityFunction:
        """The same estimate, with the covariance of `point_of` in place of its own errors."""
        kept = {each.name: getattr(self, each.name) for each in fields(BinnedLuminosityFunction)}
        errors = BinErrors(np.diag(covariance).reshape(self._phi.shape), [covariance], degrees=degrees)
        changes: dict[str, Any] = {"notes": [*self.notes, note], "_errors": errors, "_counted": None}
        return BinnedLuminosityFunction(**(kept | changes))

    def point_of(self, other: BinnedLuminosityFunction) -> Array:
        """Another estimate in the same bins, as a vector."""
        return other._phi.ravel()

    def same_call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The arguments that repeat this estimate on part of its catalog, with the choices that the data made."""
        return arguments, keywords

    def _count_bounds(self, level: float) -> tuple[Array, Array]:
        level = widened(level, self._errors.degrees)
        if self._counted is None:
            return poisson_bounds(self._phi, self._errors.variance, self._one_object, level)
        lower, upper = corrected_bounds(self._phi, self._errors.variance, self._count, self._one_object, level)
        # However unsure the unseen are, the seen are there.
        counted = poisson_bounds(self._counted, self._counted**2 / np.maximum(self._count, 1), 0.0, level)[0]
        # And a bin that holds only restored objects could as well have held a seen one.
        if_empty = poisson_bounds(0 * self._phi, 0 * self._phi, self._one_object, level)[1]
        upper = np.where(self._count == 0, np.fmax(upper, self._phi + if_empty), upper)
        return np.where(np.isnan(lower), lower, np.fmax(lower, counted)), upper

    @property
    def covariance(self) -> Array:
        """The covariance of phi between the rows of `to_table`, in the square of its unit."""
        order = np.arange(self._phi.size).reshape(self._phi.shape)[:, self._bins.order].ravel()
        known = np.where(np.isnan(self._columns(ONE_SIGMA)["phi"].ravel()), np.nan, 1.0)
        shifts = (self._field_errors * self._phi).reshape(-1, self._phi.size)
        return ((self._errors.matrix() + shifts.T @ shifts) * np.outer(known, known))[np.ix_(order, order)]

    @property
    def complete_range(self) -> list[Any] | None:
        """For each slice, the values at which nearly every kind of object is visible (Pozzetti et al. 2010).

        None if the value and the depth alone decide what is catalogued, since ``coverage`` then says it all.
        """
        scale = self.catalog.scale
        ranges = [part.complete for part in self._bins.slices]
        return None if None in ranges else [scale.quantity(np.array(ends)[scale.order]) for ends in ranges]

    def _columns(self, level: float) -> dict[str, Array]:
        lower, upper = self._bounds(level)
        is_empty = (self._phi == 0) | ((self._count == 0) & (self._counted is not None))
        variance = self._errors.variance + np.sum((self._field_errors * self._phi) ** 2, axis=0)
        error = np.where(is_empty, self._bounds(ONE_SIGMA)[1] - self._phi, np.sqrt(variance))
        phi, error, upper = (np.where(self._is_lower_limit(), np.nan, each) for each in (self._phi, error, upper))
        return {"phi": phi, "phi_error": error, "phi_lower": lower, "phi_upper": upper}

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """One row for each bin of each slice.

        ``phi`` is per unit volume, and per mag or per dex. ``phi_lower`` and ``phi_upper`` bound it at ``level``.
        ``coverage`` is the visible share of the bin's volume times width. A bin with none is masked. A covered bin
        with no objects has ``phi`` 0, and its one-sigma upper bound as ``phi_error``. Where there is a column
        ``determined`` and it is below 0.9, ``phi`` is masked and ``phi_lower`` is a lower limit. Under limits of the
        objects' own, or for a quantity, ``complete_limit`` is the value down to which the slice is complete.
        """
        bins, scale, space = self._bins, self.catalog.scale, self.catalog.space
        slices, size = self._phi.shape

        def column(values: Array, unit: Any = None) -> Any:
            flat = values[:, bins.order].ravel()
            return MaskedColumn(flat, mask=np.isnan(flat), unit=unit) if unit or np.isnan(flat).any() else flat

        columns = {
            "z_low": with_unit(np.repeat(bins.z_edges[:-1], size), space.unit),
            "z_high": with_unit(np.repeat(bins.z_edges[1:], size), space.unit),
            "bin_low": bins.axis.quantity(np.tile(bins.listed[:-1], slices)),
            "bin_high": bins.axis.quantity(np.tile(bins.listed[1:], slices)),
            "count": column(self._count),
        }
        unit = (space.volume_unit * scale.step_unit) ** -1
        columns |= {name: column(values, unit) for name, values in self._columns(level).items()}
        columns["coverage"] = column(np.array([part.coverage for part in bins.slices]))
        columns |= {name: column(values) for name, values in self._extra.items()}
        if not self.catalog.has_common_selection:
            limits = np.array([part.complete[0] for part in bins.slices if part.complete])
            columns["complete_limit"] = bins.axis.quantity(np.repeat(across(scale, bins.axis, limits), size))
        return self._table(columns, level=level, **self._settings, notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        table = self.to_table()
        names = ["z_low", "z_high", "bin_low", "bin_high", "count", "phi", "phi_error", "coverage"]
        if self._count.any():
            table = table[np.ma.filled(table["count"] > 0, False)]
        else:
            table = table[table["coverage"] > 0]
            names[5:7] = ["phi_upper"]
        return {name: getattr(table[name], "value", table[name]).tolist() for name in names}

    def _notes(self) -> list[str]:
        space, scale = self.catalog.space, self.catalog.scale
        unit = f"per {space.volume_unit} and per {scale.step_unit}"
        binned = f"{int(self._count.sum())} objects lie in the bins, which are in {self._bins.axis.unit}; phi is {unit}"
        notes = [*self.catalog.describe(), binned, *self.notes]
        for part in self._bins.slices:
            if part.complete is not None and -np.inf < part.complete[0] < part.complete[1]:
                notes.append(f"{space.label(part.near, part.far)}: complete down to {scale.text(part.complete[0])}")
        if (self._is_lower_limit() & (self._count > 0)).any():
            notes.append(
                "phi is masked (nan) where the data leave too much of a bin undetermined; phi_lower still holds"
            )
        return notes

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, label: Any = None, **style: Any) -> Any:
        """Draw each slice in its own colour: open symbols on partly covered bins, and arrows on limits.

        Pass the same ``ax`` to overlay estimates; ``style`` goes to the symbols. With six slices or more, a new figure
        has a panel for each. Returns the Axes, or the first of them, which stands for all in later plots.
        """
        bins, scale, space = self._bins, self.catalog.scale, self.catalog.space
        ax, axis = prepare_axes(ax, scale, space, bins.axis)
        x = across(scale, axis, (bins.edges[1:] + bins.edges[:-1]) / 2)
        columns = self._columns(level)
        for row, (part, place) in enumerate(zip(bins.slices, slice_axes(ax, space, bins.z_edges), strict=True)):
            name = (
                label or self.method if place.name is None else ", ".join(map(str, filter(None, [label, place.name])))
            )
            phi, lower, upper = (columns[each][row] for each in ("phi", "phi_lower", "phi_upper"))
            # A limit from an empty sliver of a bin bounds nothing, and its arrow would stretch the axis.
            is_sliver = ~(phi > 0) & (self._count[row] == 0) & (part.coverage < 0.5 * part.coverage.max())
            is_sliver &= bool((phi > 0).any())
            phi = np.where(is_sliver, np.nan, phi)
            lower = np.where(is_sliver, np.nan, lower)
            look = axes.merged({"color": place.colour, "label": axes.literal(name)}, style)
            luminosity.draw_bins(place.ax, x, phi, lower, upper, part.coverage > 0.999, **look)
        ax._truncsurv_is_uniform = self._again is None
        axes.legend(ax)
        return ax
