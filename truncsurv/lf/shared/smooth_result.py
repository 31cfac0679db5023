"""What every smooth luminosity function shares: evaluation, tables and plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from astropy.table import QTable

from ..._kernels import Array
from ...errors import InputError
from ...plotting import axes, luminosity
from ...results.estimate import with_unit
from ...results.result import ONE_SIGMA, Interval, Result, sigmas
from ...sample.columns import on_axis
from ...survey.catalog import Catalog
from ...survey.visibility import Visibility
from .binning import MAX_BINS, Edges, default_bins, slice_edges
from .drawing import across, prepare_axes, slice_axes

BLOCK = 2000


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SmoothLuminosityFunction(Result):
    """phi(luminosity, z), per unit volume and per mag or dex."""

    method: str
    catalog: Catalog
    references: Sequence[str] = ()
    notes: Sequence[str] = ()
    _range: tuple[float, float] = (-np.inf, np.inf)
    """The brightnesses that were fitted."""
    _depths_averaged: ClassVar[int] = 12
    """The Gauss-Legendre nodes in a slice. They must resolve the model's finest structure in depth."""

    def _log_phi(self, brightness: Array, z: Array) -> Array:
        raise NotImplementedError

    def _bounds(self, brightness: Array, z: Array, shares: Array, level: float) -> Array:
        """The interval of the mean of phi over the last axis of its arguments, weighted by ``shares``."""
        raise NotImplementedError

    def _mean(self, brightness: Array, z: Array, shares: Array) -> Array:
        return np.exp(self._log_phi(brightness.ravel(), z.ravel())).reshape(z.shape) @ shares

    def _in_blocks(self, brightness: Array, z: Array, shares: Array, level: float) -> Array:
        sigmas(level)
        step = max(BLOCK // shares.size, 1)
        blocks = [
            self._bounds(brightness[k : k + step], z[k : k + step], shares, level) for k in range(0, len(z), step)
        ]
        return np.hstack(blocks) if blocks else np.zeros((2, 0))

    def _points(self, luminosity: Any, z: Any) -> list[Array]:
        space = self.catalog.space
        depth = np.array(np.median(self.catalog.objects.z)) if z is None else on_axis(space.axis, z, "z")
        if (depth < 0).any():
            raise InputError(f"The {space.name} must not be negative.")
        return list(np.broadcast_arrays(self.catalog.scale.read(luminosity, "luminosity"), depth))

    def _quantity(self, values: Array) -> Any:
        return with_unit(values, (self.catalog.space.volume_unit * self.catalog.scale.step_unit) ** -1)

    def phi(self, luminosity: Any, z: Any = None) -> Any:
        """The luminosity function. The arguments broadcast; z is by default the catalog's median."""
        brightness, depth = self._points(luminosity, z)
        return self._quantity(np.exp(self._log_phi(brightness.ravel(), depth.ravel())).reshape(depth.shape))

    def interval(self, luminosity: Any, z: Any = None, level: float = ONE_SIGMA) -> Interval:
        """The pointwise interval of `phi`."""
        brightness, depth = self._points(luminosity, z)
        lower, upper = self._in_blocks(brightness.reshape(-1, 1), depth.reshape(-1, 1), np.ones(1), level)
        return Interval(self._quantity(lower.reshape(depth.shape)), self._quantity(upper.reshape(depth.shape)), level)

    def _slice(self, brightness: Array, near: float, far: float, level: float) -> tuple[Array, Array, Array, Array]:
        """The mean of phi through a slice's volume, its bounds, and whether the survey shows that luminosity there."""
        space = self.catalog.space
        nodes, weights = np.polynomial.legendre.leggauss(self._depths_averaged)
        near, far = max(near, space.near), min(far, space.far)
        if not near < far:
            unknown = np.full(brightness.size, np.nan)
            return unknown, unknown, unknown, np.zeros(brightness.size, dtype=bool)
        z = near + (far - near) * (nodes + 1) / 2
        shares = weights * space.volume_gradient(z)
        (grid, z), shares = np.broadcast_arrays(brightness[:, None], z), shares / shares.sum()
        seen = self.catalog.objects.value
        is_seen = Visibility(self.catalog, near, far).typical_volumes(brightness).any(axis=0)
        is_seen &= (brightness >= max(seen.min(), self._range[0])) & (brightness <= min(seen.max(), self._range[1]))
        lower, upper = self._in_blocks(grid, z, shares, level)
        return self._mean(grid, z, shares), lower, upper, is_seen

    def _settings(self) -> dict[str, Any]:
        return {}

    def curve_table(self, bins: Any = None, z_bins: Any = None, level: float = ONE_SIGMA) -> QTable:
        """The mean of phi through each slice, at the centre of each bin.

        ``extrapolated`` marks the luminosities that the survey does not show in that slice, or at which it found
        nothing as extreme.
        """
        catalog = self.catalog
        z_edges = slice_edges(catalog, z_bins)
        grid = Edges(catalog.scale, default_bins(catalog) if bins is None else bins, MAX_BINS // (z_edges.size - 1))
        grid.require_overlap(*catalog.extremes)
        centres = (grid.edges[1:] + grid.edges[:-1])[grid.order] / 2
        phi, lower, upper, is_seen = np.hstack([self._slice(centres, *ends, level) for ends in pairwise(z_edges)])
        columns = {
            "z_low": with_unit(np.repeat(z_edges[:-1], centres.size), catalog.space.unit),
            "z_high": with_unit(np.repeat(z_edges[1:], centres.size), catalog.space.unit),
            "luminosity": grid.axis.quantity(np.tile(across(catalog.scale, grid.axis, centres), z_edges.size - 1)),
        }
        columns |= {"phi": self._quantity(phi), "phi_lower": self._quantity(lower), "phi_upper": self._quantity(upper)}
        return self._table(
            columns | {"extrapolated": is_seen == 0}, level=level, **self._settings(), notes=self._notes()
        )

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """`curve_table` on round bins, in one slice."""
        return self.curve_table(level=level)

    def _notes(self) -> list[str]:
        return [*self.catalog.describe(), *self.notes]

    @property
    def _legend(self) -> str:
        return self.method

    @property
    def _caution(self) -> str | None:
        """Why the curve need not pass through points that take the density to be uniform."""
        return None

    def plot(
        self, ax: Any = None, *, z_bins: Any = None, level: float = ONE_SIGMA, label: Any = None, **style: Any
    ) -> Any:
        """Draw the mean of phi through each slice, with its band, and dotted where it is extrapolated.

        On the Axes of a binned estimate it takes that estimate's slices and colours. Returns the Axes.
        """
        catalog, scale = self.catalog, self.catalog.scale
        ax, axis = prepare_axes(ax, scale, catalog.space, scale.axis)
        drawn = ax.__dict__.get("_truncsurv_slices") if ax.lines and z_bins is None else None
        edges, seen = slice_edges(catalog, z_bins) if drawn is None else drawn, catalog.objects.value
        brightness = np.linspace(seen.min() - 0.1 * scale.per_dex, seen.max() + 0.1 * scale.per_dex, 120)
        x = across(scale, axis, brightness)
        shown = []
        is_fresh = not ax.lines
        for index, (ends, place) in enumerate(zip(pairwise(edges), slice_axes(ax, catalog.space, edges), strict=True)):
            name = label or self._legend
            if drawn is None and place.name is not None:
                name = ", ".join(map(str, filter(None, [label, place.name])))
            is_named = drawn is None or not index
            look = axes.merged({"color": place.colour, "label": axes.literal(name) if is_named else None}, style)
            phi, lower, upper, is_seen = self._slice(brightness, *ends, level)
            limits = ax.get_ylim()
            luminosity.draw_function(place.ax, x, phi, lower, upper, is_seen, **look)
            shown.append(phi[is_seen])
            if not is_fresh:
                ax.set_ylim(limits)
        if is_fresh and (values := np.concatenate(shown)).size:
            ax.set_ylim(max(values.min(), values.max() * 1e-7) / 2, values.max() * 5)
        axes.legend(ax, self._caution if ax.__dict__.get("_truncsurv_is_uniform") and not is_fresh else None)
        return ax
