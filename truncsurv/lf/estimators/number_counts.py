"""Source counts against flux: logN-logS."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import MaskedColumn, QTable

from ..._kernels import Array
from ...errors import InputError, refuse_rows
from ...plotting import axes, luminosity
from ...results.result import ONE_SIGMA, Result
from ...sample.axis import Axis
from ...sample.columns import unmask
from ...sample.rows import Rows
from ...sample.sample import Sample, as_sample
from ...survey.band import Scale, band_of
from ...survey.selection.area_curve import AreaCurve, is_table, solid_angle
from ..shared.binning import MAX_BINS, Edges, share_inside
from ..shared.count_bounds import poisson_bounds
from ..shared.drawing import across, label_values

SQUARE_DEGREES = u.sr.to(u.deg**2)
EUCLIDEAN_SLOPE = 1.5
POINTS_IN_A_BIN = 32


@dataclass(frozen=True)
class _Sums:
    """A density on the sky in each bin, from faint to bright; NaN where the area is 0."""

    value: Array
    variance: Array
    one_object: Array

    def columns(self, name: str, level: float) -> dict[str, Array]:
        lower, upper = poisson_bounds(self.value, self.variance, self.one_object, level)
        at_one_sigma = poisson_bounds(self.value, self.variance, self.one_object, ONE_SIGMA)[1]
        error = np.where(self.value == 0, at_one_sigma, np.sqrt(self.variance))
        return {name: self.value, f"{name}_error": error, f"{name}_lower": lower, f"{name}_upper": upper}


@dataclass(frozen=True, repr=False, eq=False)
class NumberCounts(Result):
    """Differential and cumulative counts. See `to_table` for the columns."""

    notes: Sequence[str]
    _bins: Edges
    _count: Array
    _differential: _Sums
    _cumulative: _Sums
    _is_whole: Array
    method = "Number counts"

    def to_table(self, level: float = ONE_SIGMA) -> QTable:
        """For each bin: its ``count``; ``differential``, per deg2 and per mag or dex; and ``cumulative``, per deg2 and
        brighter than its faint edge. Each of those two has an ``_error``, and bounds ``_lower`` and ``_upper``."""
        bins = self._bins
        columns = {
            "bin_low": bins.axis.quantity(bins.listed[:-1]),
            "bin_high": bins.axis.quantity(bins.listed[1:]),
            "count": self._count[bins.order],
        }
        per_step = (u.deg**2 * bins.scale.step_unit) ** -1
        for name, sums, unit in (
            ("differential", self._differential, per_step),
            ("cumulative", self._cumulative, u.deg**-2),
        ):
            for key, values in sums.columns(name, level).items():
                listed = values[bins.order]
                is_unknown = np.isnan(listed)
                columns[key] = MaskedColumn(listed, mask=is_unknown, unit=unit) if is_unknown.any() else listed << unit
        return self._table(columns, level=level, notes=self._notes())

    def _printed(self) -> dict[str, list[Any]]:
        table = self.to_table()
        names = "bin_low", "bin_high", "count", "differential", "differential_error", "cumulative", "cumulative_error"
        return {name: table[name].value.tolist() for name in names}

    def _notes(self) -> list[str]:
        return list(self.notes)

    def plot(self, ax: Any = None, *, level: float = ONE_SIGMA, euclidean: bool = True, **style: Any) -> Any:
        """Draw the differential counts, by default divided by those of a static Euclidean universe, which are flat.

        That is ``S^2.5 dN/dS`` for fluxes and ``10^(-0.6 m) dN/dm`` for magnitudes. Returns the Axes.
        """
        ax = axes.axes(ax)
        bins, scale = self._bins, self._bins.scale
        centres = (bins.edges[1:] + bins.edges[:-1]) / 2
        factor = np.ones(centres.size)
        label = rf"Counts [deg$^{{-2}}$ {scale.step_unit}$^{{-1}}$]"
        if euclidean:
            # The Euclidean law is averaged over each bin, so that wide bins stay flat too.
            rate = EUCLIDEAN_SLOPE * np.log(10) / scale.per_dex
            factor = rate * bins.widths / -np.diff(np.exp(-rate * bins.edges))
            label = r"$10^{-0.6 m}\,\mathrm{d}N/\mathrm{d}m$ [deg$^{-2}$ mag$^{-1}$]"
            if not scale.is_magnitude:
                factor /= np.log(10)
                unit = scale.axis.unit.to_string("latex_inline")
                label = rf"$S^{{2.5}}\,\mathrm{{d}}N/\mathrm{{d}}S$ [({unit})$^{{1.5}}$ deg$^{{-2}}$]"
        value, _, lower, upper = (factor * each for each in self._differential.columns("", level).values())
        label_values(ax, bins.axis)
        luminosity.draw_bins(ax, across(scale, bins.axis, centres), value, lower, upper, self._is_whole, **style)
        ax.set(yscale="log", ylabel=label)
        if euclidean and (value > 0).any():
            # A decade at least, or noise about a flat line looks like structure.
            middle = np.median(value[value > 0])
            ax.set_ylim(min(ax.get_ylim()[0], middle / 3), max(ax.get_ylim()[1], middle * 3))
        axes.legend(ax)
        return ax


def _as_sample(flux: Any) -> Sample:
    """Which may be empty, since a search that found nothing still gives upper limits."""
    if isinstance(flux, Sample):
        return flux
    if np.size(flux):
        return as_sample(flux, "flux")
    return Sample.from_rows(Axis("flux", unmask(flux)[2]), Rows(np.zeros(0), np.zeros(0, dtype=np.int8)))


def flux_scale(sample: Sample, bins: Any, area: Any) -> Scale:
    """Fluxes with no unit are in that of the area curve, or else of the bins."""
    of_curve = AreaCurve.of(area).band.flux.listed_unit if is_table(area) else None
    unit = sample.unit or of_curve or unmask(bins)[2]
    if unit is None:
        raise InputError(f"{sample.name!r} has no unit, so it could be a flux or a magnitude. Give it one.")
    scale = band_of(unit).flux
    name = "magnitude" if scale.is_magnitude else "flux"
    return replace(scale, axis=replace(scale.axis, name=name))


def number_counts(flux: Any, bins: Any, *, area: Any) -> NumberCounts:
    """Count sources against flux, with no redshifts: logN-logS.

    ``N(> S) = sum(1 / area(S_i))`` over the sources at or above S, and its variance is ``sum(1 / area(S_i)^2)``
    (Gioia et al. 1990). The differential counts are the same sums in each bin, over its width in mag or dex.

    Parameters
    ----------
    flux : Quantity, Column or Sample
        Fluxes or magnitudes. A Sample's ``counts`` are used. A limit must be fainter than all the bins.
    bins : array or Quantity
        Edges. Bare numbers are in the unit of the fluxes. With one area, start them where the survey is complete.
    area : Quantity or table
        A solid angle, or an area curve as for `Survey`. A bin that reaches below the curve describes its covered part.

    Returns
    -------
    NumberCounts

    Examples
    --------
    >>> counts = ts.number_counts([1.5, 2.0, 30.0] * u.mJy, [1, 10, 100], area=2 * u.deg**2)
    >>> counts.to_table()["cumulative"].value.tolist()
    [1.5, 0.5]
    """
    sample = _as_sample(flux)
    rows = sample.rows
    if rows.weights is not None or rows.is_truncated:
        raise InputError("number_counts takes no weights or windows. Put each flux's completeness into an area curve.")
    scale = flux_scale(sample, bins, area)
    grid = Edges(scale, bins, MAX_BINS)
    fainter_end, brighter_end = (rows.low, rows.high)[scale.order]
    brightness = scale.brightness(brighter_end, scale.listed_unit, repr(sample.name))
    is_limit = fainter_end != brighter_end
    fix = "Their bins are unknown. Start the bins above them, or remove those rows."
    refuse_rows(is_limit & (brightness > grid.edges[0]), sample.name, "are limits inside the bins", fix)
    number = np.where(is_limit, 0.0, 1.0 if rows.counts is None else rows.counts)
    grid.require_overlap(brightness.min(initial=np.inf), brightness.max(initial=-np.inf))

    if is_table(area):
        curve = AreaCurve.of(area, scale.listed_unit)
    else:
        curve = AreaCurve(band_of(scale.listed_unit), np.array([-np.inf]), np.array([solid_angle(area, "area")]), True)
    is_counted = (brightness >= grid.edges[0] - 1e-12) & ~is_limit
    own_area = SQUARE_DEGREES * curve(np.where(is_counted, brightness, grid.edges[-1]))
    fix = "Check the units of the fluxes and of the curve, or start the bins above them."
    refuse_rows(is_counted & (own_area == 0), sample.name, "are fainter than any of the area can detect", fix)
    each = np.divide(is_counted, own_area, out=np.zeros(number.size), where=is_counted)

    covered = share_inside(grid.edges, curve.flux[0], np.inf)
    index = grid.index(brightness, covered == 0)
    fractions = (np.arange(POINTS_IN_A_BIN) + 0.5) / POINTS_IN_A_BIN
    mean_area = SQUARE_DEGREES * curve(grid.edges[:-1, None] + grid.widths[:, None] * fractions).mean(axis=1)
    width = grid.widths * np.where(mean_area > 0, covered, np.nan)
    in_bins = [grid.total(index, number * each**power) for power in (1, 2)]
    with np.errstate(divide="ignore"):
        differential = _Sums(in_bins[0] / width, in_bins[1] / width**2, 1 / (mean_area * grid.widths))
        at_edges = 1 / (SQUARE_DEGREES * curve(grid.edges[:-1]))

    is_beyond = is_counted & (index == grid.widths.size)
    is_known = np.where(covered > 1 - 1e-9, 1.0, np.nan)
    above = [
        is_known * (np.cumsum(sums[::-1])[::-1] + (number * each**power)[is_beyond].sum())
        for power, sums in enumerate(in_bins, start=1)
    ]
    count = grid.total(index, number).astype(int)
    notes = [
        f"{count.sum()} of {rows.tally()} sources lie in the bins, which are in {grid.axis.unit}",
        f"the area is {'up to ' if is_table(area) else ''}{SQUARE_DEGREES * curve.whole:.6g} deg2; differential counts "
        f"are per deg2 and per {scale.step_unit}",
    ]
    return NumberCounts(notes, grid, count, differential, _Sums(above[0], above[1], at_edges), covered > 1 - 1e-9)
