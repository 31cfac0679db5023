"""The objects that a survey saw, with the window and the volume of each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from .._kernels.comparable_pairs import PairSum, pair_sum
from .._kernels.double_truncation import Windows
from .._kernels.ties import tied_ranks
from ..errors import InputError
from ..plotting import axes, luminosity
from ..results.estimate import with_unit
from ..results.result import ReadOnly, Result, frozen
from ..sample.columns import Data
from ..sample.rows import Rows
from ..sample.sample import Sample
from .band import Band
from .field import Field, Shell
from .space import Space
from .two_bands import limited_by_both


class Objects(NamedTuple):
    """Catalogued objects as bare arrays, with luminosities as brightness."""

    z: Array
    brightness: Array
    low: Array
    high: Array
    nominal: Array
    """The luminosity that the survey's own K-correction gives, which sets the volume."""
    weight: Array
    """1 / completeness, where that is known only object by object."""
    full_weight: Array
    """1 / completeness, however it is known."""

    def take(self, rows: Any) -> "Objects":
        return Objects(*(column[rows] for column in self))

    def windows(self, shift: Array | float = 0.0) -> Windows:
        """The luminosities and their windows, each made fainter by ``shift``."""
        return Windows.of(
            self.brightness - shift, self.low - shift, None if np.isinf(self.high.min()) else self.high - shift, 1.0
        )

    def pair_sum(self, shift: Array | float = 0.0) -> PairSum:
        """The Efron-Petrosian sum of those luminosities against depth."""
        weights = None if np.ptp(self.full_weight) == 0 else self.full_weight / self.full_weight.mean()
        rank_form = weights is None and bool(np.isinf(self.high.min()))
        return pair_sum(self.windows(shift), tied_ranks(self.z)[1], weights, rank_form)


@dataclass(frozen=True, repr=False, eq=False)
class Catalog(Result):
    """The objects inside a survey's limits, from `Survey.observe`.

    Adding two catalogs of different sky, in the same band and cosmology, analyses them together: each object's
    volume is summed over both surveys (Avni and Bahcall 1980).

    ``optical & radio``, for two catalogs of one table, keeps the objects that pass both surveys' limits, with the
    luminosities of the first. Each object's window and volume then hold at its own ratio of the two luminosities
    (Schmidt 1968; Lynden-Bell 1971).

    Attributes
    ----------
    excluded : mapping of str to array
        The rows of the table that were left out, by reason.
    rows : array
        The row of the table that each object came from.
    """

    objects: Objects
    fields: tuple[Field, ...]
    excluded: Mapping[str, Array]
    rows: Array
    data: Data
    own_limits: tuple[Any, Any] | None = None
    """Each object's faint and bright limits, where columns gave them."""
    second_band: tuple[Field, Field, Array] | None = None
    """Under limits in two bands: both fields, and each object's brightness in the second."""
    method = "Catalog"
    is_partitioned = False

    def __len__(self) -> int:
        return self.objects.z.size

    @property
    def tallies(self) -> dict[str, int]:
        """How many rows were left out for each reason; and, under "", how many were kept."""
        return {"": len(self)} | {reason: rows.size for reason, rows in self.excluded.items()}

    @property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest brightness."""
        return self.objects.brightness.min(), self.objects.brightness.max()

    @cached_property
    def is_weighted(self) -> bool:
        return bool((self.objects.full_weight != 1).any())

    def summed(self, reducer: Callable[["Catalog"], Array]) -> Array:
        """Sums that add over parts of a catalog, for the whole of it."""
        return reducer(self)

    @property
    def band(self) -> Band:
        return self.fields[0].band

    @cached_property
    def space(self) -> Space:
        """The depths that any of its surveys reaches."""
        spaces = [field.space for field in self.fields]
        near, far = min(space.near for space in spaces), max(space.far for space in spaces)
        return spaces[0] if (near, far) == (spaces[0].near, spaces[0].far) else Space(near, far, spaces[0].cosmology)

    @property
    def z(self) -> Any:
        """Each object's redshift or, in a survey with ``distance_range``, its distance."""
        return with_unit(frozen(self.objects.z), self.space.unit)

    @cached_property
    def luminosity(self) -> Sample:
        """The luminosities, or absolute magnitudes, as a Sample truncated by the survey's limits."""
        objects, scale = self.objects, self.band.luminosity
        rows = Rows(
            objects.brightness, np.zeros(len(self), dtype=np.int8), None, objects.low, objects.high, objects.full_weight
        )
        return Sample.from_rows(scale.axis, rows.tidied().mapped(scale.values, self.band.is_magnitude), self.data)

    def shells(self, near: float, far: float) -> list[Shell]:
        return [shell for field in self.fields if (shell := field.shell(near, far)) is not None]

    def volumes(self, shells: list[Shell], rows: Any = slice(None), *, enclosed: bool = False) -> Array:
        """The volume of the shells in which each object would be seen; if ``enclosed``, out to its own depth."""
        nominal = self.objects.nominal[rows]
        z = self.objects.z[rows] if enclosed else None
        if self.second_band is not None and shells:
            *fields, other = self.second_band
            both = [Shell(field, shells[0].nodes) for field in fields]
            inside = None if z is None else both[0].enclosed_at(z)
            first, second = (
                shell.volumes_passed(each, None, inside)
                for shell, each in zip(both, (nominal, other[rows]), strict=True)
            )
            return np.maximum(np.minimum(first[0], second[0]) - np.maximum(first[1], second[1]), 0.0)
        own = None if self.own_limits is None else tuple(limit[rows] for limit in self.own_limits)
        if own is not None and shells:
            # The shells differ only in depth, which each object brings with it.
            return shells[0].volume(nominal, own, z) * (
                sum(shell.field.area for shell in shells) / shells[0].field.area
            )
        return sum((shell.volume(nominal, None, z) for shell in shells), np.zeros(nominal.size))

    @cached_property
    def vmax(self) -> Any:
        """The comoving volume of all the redshifts at which each object would be catalogued.

        A completeness function is inside this integral; a completeness column is not.
        """
        return frozen(self.volumes(self.shells(self.space.near, self.space.far)) << self.space.volume_unit)

    def __add__(self, other: "Catalog") -> "Catalog":
        if not isinstance(other, Catalog):
            return NotImplemented
        if self.band.luminosity != other.band.luminosity:
            units = " and ".join(str(each.band.limit_unit) for each in (self, other))
            raise InputError(f"Catalogs must be in the same band to be added, but their limits are in {units}.")
        first, second = self.space.cosmology, other.space.cosmology
        if first is not second and (first is None or second is None or not first.is_equivalent(second)):
            raise InputError("Catalogs must have the same cosmology to be added.")
        objects = Objects(*map(np.concatenate, zip(self.objects, other.objects, strict=True)))
        # Rows are numbered as if the second table were stacked under the first.
        offset = sum(self.tallies.values())
        none = np.zeros(0, dtype=np.intp)
        excluded = {
            reason: np.append(self.excluded.get(reason, none), other.excluded.get(reason, none) + offset)
            for reason in {**self.excluded, **other.excluded}
        }
        rows = np.append(self.rows, other.rows + offset)
        return Catalog(objects, self.fields + other.fields, ReadOnly(excluded), rows, self.data.stacked(other.data))

    def __and__(self, other: "Catalog") -> "Catalog":
        return limited_by_both(self, other) if isinstance(other, Catalog) else NotImplemented

    def for_objects(self, column: Any) -> Any:
        """A column with an entry for each object, from one that has that or an entry for each row of the table."""
        is_whole = np.ndim(column) == 1 and len(self) != len(column) == sum(self.tallies.values())
        return Data({"column": column}).take(self.rows)["column"] if is_whole else column

    def part(self, keep: Array, share: float) -> "Catalog":
        """The objects in a share of the sky."""
        rows, band = np.flatnonzero(keep), self.second_band

        def shrunk(field: Field) -> Field:
            return replace(field, area=field.area * share)

        return replace(
            self,
            objects=self.objects.take(rows),
            fields=tuple(map(shrunk, self.fields)),
            rows=self.rows[rows],
            data=self.data.take(rows),
            own_limits=self.own_limits and (self.own_limits[0][rows], self.own_limits[1][rows]),
            second_band=band and (shrunk(band[0]), shrunk(band[1]), band[2][rows]),
        )

    def to_table(self) -> QTable:
        """Each object's row in the table, depth, luminosity and its window, Vmax and weight."""
        low, high = self.luminosity.truncation
        columns = {"row": self.rows, "z" if self.space.unit is None else "distance": self.z}
        columns |= {"luminosity": self.luminosity.values, "window_low": low, "window_high": high}
        return self._table(columns | {"vmax": self.vmax, "weight": self.objects.weight}, notes=self._notes())

    def describe(self) -> list[str]:
        area = sum(field.area for field in self.fields) * (180 / np.pi) ** 2
        depths = f"{self.space.name} {self.space.near:g} to {self.space.far:g} {self.space.unit or ''}".strip()
        facts = [f"{len(self)} objects in {area:.6g} deg2, at {depths}"]
        facts += [
            f"{count} row{'s' * (count > 1)} left out: {reason}" for reason, count in self.tallies.items() if reason
        ]
        if self.fields[0].completeness or self.is_weighted:
            facts.append("corrected for completeness")
        if any(
            field.completeness and getattr(field.completeness.function, "repeats_the_limit", False)
            for field in self.fields
        ):
            facts.append(
                "where the completeness table drops to 0 at the faint limit, its last value holds up to the limit"
            )
        if any(field.rival for field in self.fields):
            facts.append("limited in a second band too, with the ratio of the luminosities independent of the first")
        if any(field.faint.column or field.bright.column for field in self.fields):
            facts.append("the share of the area at each depth is estimated from the objects' own limits")
        return facts

    def _notes(self) -> list[str]:
        return self.describe()

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw the objects in the plane of luminosity and redshift, with the survey's limits. Returns the Axes."""
        ax, scale, space = axes.axes(ax), self.band.luminosity, self.space
        axes.label_axis(ax.xaxis, space.name.capitalize(), space.unit, False)
        axes.label_axis(ax.yaxis, scale.axis.name.capitalize(), scale.axis.unit, self.band.is_magnitude)
        limits = []
        for field in self.fields if len(self.fields) < 5 else (self.fields[0], self.fields[-1]):
            z = field.nodes[axes.thinned(field.nodes.size, 1500)]
            low, high = field.window(z)
            limits += [(z, np.where((low < high) & np.isfinite(end), scale.values(end), np.nan)) for end in (low, high)]
        view = scale.values(np.array(self.extremes) + np.array([-0.25, 0.25]) * self.band.per_dex)
        luminosity.draw_plane(
            ax, self.objects.z, scale.values(self.objects.brightness), limits, view, not self.band.is_magnitude, **style
        )
        return ax


def require_catalog(catalog: Any) -> Catalog:
    if not isinstance(catalog, Catalog):
        raise InputError(f"Expected a Catalog, from survey.observe(table), not {type(catalog).__name__}.")
    return catalog
