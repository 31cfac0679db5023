"""The result of every binned luminosity function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, QTable
from scipy.special import gammaincinv

from .._kernels import Array
from ..errors import InputError
from ..plotting import axes, luminosity
from ..results.estimate import with_unit
from ..results.result import ONE_SIGMA, Result, sigmas, widened
from ..sample.axis import Axis
from ..survey.band import Band
from ..survey.catalog import Catalog
from ..survey.space import Space
from .bins import Bins
from .unseen import DETERMINED


def prepare_axes(ax: Any, band: Band, space: Space, axis: Axis) -> tuple[Any, Axis]:
    """Axes labelled for a luminosity function, and the axis of luminosity that is on them already or is new."""
    ax = axes.axes(ax)
    axis = ax.__dict__.get("_truncsurv_luminosity", axis) if ax.lines else axis
    ax._truncsurv_luminosity = axis
    axes.label_axis(
        ax.xaxis,
        axis.name if axis.is_logarithmic and not axis.is_magnitude else axis.name.capitalize(),
        axis.unit,
        axis.is_magnitude,
    )
    if not axis.is_logarithmic:
        ax.set_xscale("log")
    luminosity.label_density(ax, str(space.volume_unit.bases[0]), str(band.step_unit))
    return ax, axis


def across(band: Band, axis: Axis, brightness: Array) -> Array:
    """Brightnesses on a plot's axis."""
    return axis.take(band.luminosity.values(brightness), band.luminosity.axis.unit, "the luminosity")


def poisson_bounds(value: Array, variance: Array, one_object: Any, level: float) -> tuple[Array, Array]:
    """Poisson bounds for the count that would give each value's relative error.

    Up to five objects they are the exact ones that Gehrels (1986) tabulates. Those cover too often, so with more
    objects they move toward Jeffreys' bounds, which cover as stated.
    """
    sigmas(level)
    is_empty, tail = value == 0, (1 - level) / 2
    with np.errstate(all="ignore"):
        each = np.where(is_empty, one_object, variance / value)
        count = np.where(is_empty, 0.0, value / each)
        margin = np.minimum(0.5, 2.5 / count)
        lower = np.where(is_empty, 0.0, gammaincinv(count + 0.5 - margin, tail) * each)
        return lower, gammaincinv(count + 0.5 + margin, 1 - tail) * each


def slice_label(space: Space, near: float, far: float) -> str:
    return f"{near:g} < z ≤ {far:g}" if space.cosmology else f"{near:g} to {far:g} pc"


@dataclass(frozen=True, repr=False, eq=False)
class BinnedLuminosityFunction(Result):
    """A luminosity function in bins of luminosity and slices of redshift. See `to_table` for its columns."""

    method: str
    catalog: Catalog
    _bins: Bins
    _count: Array
    _phi: Array
    """A row for each slice, from faint to bright. NaN where the survey shows nothing."""
    _variance: Array
    _one_object: Array
    """The phi that one more object would add, which scales the upper bound of an empty bin."""
    references: Sequence[str] = ()
    notes: Sequence[str] = ()
    _extra: Mapping[str, Array] = field(default_factory=dict)
    _settings: Mapping[str, Any] = field(default_factory=dict)

    _blocks: Sequence[Array] | None = None
    """The covariance, if the bins are not independent, as blocks along its diagonal."""
    _error_degrees: int | None = None

    def _variances(self) -> Array:
        return self._variance

    def _is_lower_limit(self) -> Array:
        return self._extra.get("determined", np.ones(self._phi.shape)) < DETERMINED

    @cached_property
    def _coverage(self) -> Array:
        return np.array([part.coverage for part in self._bins.slices])

    def _bounds(self, level: float) -> tuple[Array, Array]:
        return poisson_bounds(self._phi, self._variances(), self._one_object, widened(level, self._error_degrees))

    @property
    def covariance(self) -> Array:
        """The covariance of phi between the rows of `to_table`, in the square of its unit."""
        from scipy.linalg import block_diag

        if self._blocks is None and "determined" in self._extra:
            raise InputError("C-minus gives no covariance. Use swml, or jackknife.")
        matrix = np.diag(self._variances().ravel()) if self._blocks is None else block_diag(*self._blocks)
        order = (
            np.arange(self._phi.size).reshape(self._phi.shape)[:, :: -1 if self._bins.axis.is_magnitude else 1].ravel()
        )
        known = np.where(np.isnan(self._columns(ONE_SIGMA)["phi"].ravel()), np.nan, 1.0)
        return (matrix * np.outer(known, known))[np.ix_(order, order)]

    def _columns(self, level: float) -> dict[str, Array]:
        lower, upper = self._bounds(level)
        error = np.where(self._phi == 0, self._bounds(ONE_SIGMA)[1], np.sqrt(self._variances()))
        phi, error, upper = (np.where(self._is_lower_limit(), np.nan, each) for each in (self._phi, error, upper))
        return {"phi": phi, "phi_error": error, "phi_lower": lower, "phi_upper": upper}

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """One row for each bin of each slice.

        ``phi`` is per unit volume, and per mag or per dex. ``phi_lower`` and ``phi_upper`` bound it at ``level``.
        ``coverage`` is the visible share of the bin's volume times width. A bin with none is masked. A covered bin
        with no objects has ``phi`` 0, and its one-sigma upper bound as ``phi_error``.
        """
        bins, band, space = self._bins, self.catalog.band, self.catalog.space
        slices, size = self._phi.shape

        def column(values: Array, unit: Any = None) -> Any:
            flat = values[:, ::-1].ravel() if bins.axis.is_magnitude else values.ravel()
            return MaskedColumn(flat, mask=np.isnan(flat), unit=unit) if unit or np.isnan(flat).any() else flat

        columns = {
            "z_low": with_unit(np.repeat(bins.z_edges[:-1], size), space.unit),
            "z_high": with_unit(np.repeat(bins.z_edges[1:], size), space.unit),
            "bin_low": bins.axis.quantity(np.tile(bins.listed[:-1], slices)),
            "bin_high": bins.axis.quantity(np.tile(bins.listed[1:], slices)),
            "count": column(self._count),
        }
        unit = (space.volume_unit * band.step_unit) ** -1
        columns |= {name: column(values, unit) for name, values in self._columns(level).items()}
        columns |= {name: column(values) for name, values in {"coverage": self._coverage, **self._extra}.items()}
        return self._table(columns, level=level, **self._settings, notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        table = self.to_table()
        table = table[np.ma.filled(table["count"] > 0, False)]
        names = ["z_low", "z_high", "bin_low", "bin_high", "count", "phi", "phi_error", "coverage"]
        return {name: getattr(table[name], "value", table[name]).tolist() for name in names}

    def _notes(self) -> list[str]:
        unit = f"per {self.catalog.space.volume_unit} and per {self.catalog.band.step_unit}"
        binned = f"{int(self._count.sum())} objects lie in the bins, which are in {self._bins.axis.unit}; phi is {unit}"
        masked = ["phi is masked (nan) where the data leave too much of a bin undetermined; phi_lower still holds"]
        return [
            *self.catalog.describe(),
            binned,
            *self.notes,
            *masked * bool((self._is_lower_limit() & (self._count > 0)).any()),
        ]

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, label: Any = None, **style: Any) -> Any:
        """Draw each slice in its own colour: open symbols on partly covered bins, and arrows on limits.

        Pass the same ``ax`` to overlay estimates; ``style`` goes to the symbols. Returns the Axes.
        """
        bins, band, space = self._bins, self.catalog.band, self.catalog.space
        ax, axis = prepare_axes(ax, band, space, bins.axis)
        x, columns = across(band, axis, (bins.edges[1:] + bins.edges[:-1]) / 2), self._columns(level)
        for row, (part, colour) in enumerate(zip(bins.slices, luminosity.slice_colours(len(bins.slices)), strict=True)):
            words = [
                label or (len(bins.slices) == 1 and self.method),
                len(bins.slices) > 1 and slice_label(space, part.near, part.far),
            ]
            look = {"color": colour, "label": axes.literal(", ".join(map(str, filter(None, words))))} | style
            phi, lower, upper = (columns[name][row] for name in ("phi", "phi_lower", "phi_upper"))
            # A limit from a sliver of a bin bounds nothing, and its arrow would stretch the axis.
            is_sliver = ~(phi > 0) & (part.coverage < 0.5)
            phi, lower = np.where(is_sliver, np.nan, phi), np.where(is_sliver, np.nan, lower)
            luminosity.draw_bins(ax, x, phi, lower, upper, part.coverage > 0.999, **look)
        ax._truncsurv_slices = bins.z_edges
        axes.legend(ax)
        return ax
