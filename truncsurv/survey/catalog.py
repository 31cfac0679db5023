"""The objects that a survey saw, with the window and the volume of each."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from astropy.table import QTable

from .._kernels import Array
from .._kernels.truncated_pairs import FEWEST_FOR_AN_EDGE, Truncated
from ..errors import InputError, refuse_rows
from ..plotting import axes, luminosity
from ..results.estimate import with_unit
from ..results.result import ReadOnly, Result, frozen
from ..sample.axis import Axis
from ..sample.columns import numbers, per_row
from ..sample.data import Data
from ..sample.rows import Rows
from ..sample.sample import Sample
from .band import Scale
from .field import Field
from .joining import Census, require_room_on_the_sky, reunited
from .measurements import Measurements
from .objects import Objects, Observed
from .own_limits import limited_by_both, with_one_offset_law
from .selection.area_curve import WHOLE_SKY
from .selection.selection import LuminosityCut
from .space import Space
from .visibility import Relation, Sky, Visibility, skies_of, typical_relations

LIMITS_DRAWN = 5
LARGEST_ERROR_DEX = 2.0


@dataclass(frozen=True, repr=False, eq=False)
class Catalog(Result):
    """The objects inside a survey's limits, from `Survey.observe`. It may be empty.

    ``first + second`` and ``sum(catalogs)`` analyse catalogs of different sky together, in one band and cosmology:
    each object's volume is summed over all the fields, empty ones too (Avni and Bahcall 1980).

    ``catalog[rows]`` is a subpopulation on the same sky. ``rows`` is a slice, some positions, or true and false for
    each object or for each row of the table.

    ``optical & radio``, for two catalogs of one table, keeps the objects that pass both surveys' limits, with the
    luminosities of the first. Each is visible only where it would pass both (Schmidt 1968).

    Attributes
    ----------
    excluded : mapping of str to array
        The rows of the table that were left out, by reason.
    rows : array
        The row of the table that each object came from. Joined catalogs number their tables as if stacked.
    """

    found: tuple[Observed, ...]
    """Each field as it was observed."""
    scale: Scale
    """That of what the function counts."""
    counts_luminosity: bool = True
    method = "Catalog"
    is_partitioned = False

    @cached_property
    def parts(self) -> tuple[Observed, ...]:
        """Each field, with what is learnt from all of them."""
        return with_one_offset_law(self.found)

    def __len__(self) -> int:
        return sum(part.rows.size for part in self.found)

    def __bool__(self) -> bool:
        return True

    @cached_property
    def objects(self) -> Objects:
        if len(self.parts) == 1:
            return self.parts[0].objects
        return Objects(*map(np.concatenate, zip(*(part.objects for part in self.parts), strict=True)))

    @cached_property
    def _first_rows(self) -> Array:
        return np.cumsum([0, *(part.table_length for part in self.parts[:-1])])

    @cached_property
    def rows(self) -> Array:
        pairs = zip(self.parts, self._first_rows, strict=True)
        return frozen(np.concatenate([part.rows + first for part, first in pairs]))

    @cached_property
    def excluded(self) -> Mapping[str, Array]:
        by_reason: dict[str, list[Array]] = {}
        for part, first in zip(self.parts, self._first_rows, strict=True):
            for reason, rows in part.excluded.items():
                by_reason.setdefault(reason, []).append(rows + first)
        return ReadOnly({reason: np.concatenate(rows) for reason, rows in by_reason.items()})

    @cached_property
    def data(self) -> Data:
        parts = [part for part in self.parts if part.rows.size] or self.parts[:1]
        return Data.stacked([part.data for part in parts], [part.rows.size for part in parts])

    @property
    def tallies(self) -> dict[str, int]:
        """How many rows were left out for each reason; and, under "", how many were kept."""
        return {"": len(self)} | {reason: rows.size for reason, rows in self.excluded.items()}

    @property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest value, as a brightness."""
        return self.objects.value.min(initial=np.inf), self.objects.value.max(initial=-np.inf)

    @property
    def fields(self) -> list[Field]:
        return [part.field for part in self.found]

    @cached_property
    def space(self) -> Space:
        """The depths that any of its fields reaches."""
        first = self.fields[0].space
        near = min(field.space.near for field in self.fields)
        far = max(field.space.far for field in self.fields)
        return first if (near, far) == (first.near, first.far) else replace(first, near=near, far=far)

    @property
    def has_common_selection(self) -> bool:
        """Whether the value and the depth alone decide an object's chance of being catalogued."""
        return self.counts_luminosity and not any(part.has_own_limits or part.has_own_k for part in self.parts)

    @property
    def is_uncertain(self) -> bool:
        return any(part.measurements is not None for part in self.found)

    @property
    def has_uncertain_depths(self) -> bool:
        return any(part.measurements is not None and part.measurements.depths is not None for part in self.found)

    @property
    def has_cosmic_variance(self) -> bool:
        return any(field.cosmic_variance for field in self.fields)

    @cached_property
    def field_index(self) -> Array:
        """Which of the fields each object is in."""
        return np.repeat(np.arange(len(self.found)), [part.rows.size for part in self.found])

    def with_errors(self, error: Any) -> Catalog:
        """The same objects, whose values have a scatter that is normal in mag or dex."""
        if error is None:
            return self
        if any(part.measurements is not None and part.measurements.error is not None for part in self.found):
            raise InputError("This catalog has its errors already, from flux_error= or error=. Give them once.")
        scale = self.scale
        column, name = self.data.resolve(error if len(self) else 0.0, "error")
        given = numbers(self.for_objects(column), name)
        values = Axis(f"an error of {scale.axis.name}", scale.step_unit).take(
            per_row(given.values, len(self), name), given.unit, name
        )
        is_error = (values >= 0) & (values <= LARGEST_ERROR_DEX * scale.per_dex)
        fix = f"Give one-sigma errors, of at most {LARGEST_ERROR_DEX:g} dex."
        refuse_rows(~is_error, name, f"are not errors in {scale.step_unit}", fix, values, self.rows)
        if Measurements(values).is_negligible(scale.per_dex):
            return self
        note = f"the values have errors in {scale.step_unit}, and are corrected for Eddington bias"
        pieces = np.split(values, np.cumsum([part.rows.size for part in self.found[:-1]], dtype=int))
        parts = (
            replace(
                part, measurements=replace(part.measurements or Measurements(), error=own), notes=(*part.notes, note)
            )
            for part, own in zip(self.found, pieces, strict=True)
        )
        return replace(self, found=tuple(parts))

    @cached_property
    def skies(self) -> list[Sky]:
        return skies_of(self.parts)

    @cached_property
    def sky_index(self) -> Array:
        """Which of the `skies` each object is in."""
        index = np.zeros(len(self), dtype=np.intp)
        for number, sky in enumerate(self.skies[1:], start=1):
            index[sky.rows] = number
        return index

    @property
    def representative(self) -> Catalog:
        """Objects in memory that show what is typical: its own or, if it has none, those that it was chosen from."""
        return self if len(self) else replace(self, found=tuple(part.origin for part in self.found))

    @cached_property
    def relations(self) -> list[Relation]:
        return typical_relations(self.skies, self.scale.per_dex, self.counts_luminosity)

    @cached_property
    def limit_gap(self) -> float:
        """The most, in dex, by which objects stop short of their faint limit. Small fields are judged together."""
        few = [part for part in self.parts if 0 < part.rows.size < FEWEST_FOR_AN_EDGE and part.can_show_gap]
        gaps = [part.limit_gap for part in self.parts if part.rows.size >= FEWEST_FOR_AN_EDGE]
        for per_dex in {part.field.per_dex for part in few}:
            alike = [part.comparable[1] for part in few if part.field.per_dex == per_dex]
            gaps.append(Truncated(*map(np.concatenate, zip(*alike, strict=True))).gap_to_limit(per_dex))
        return max(gaps, default=0.0)

    @cached_property
    def faintest_own(self) -> dict[bool, float]:
        """The least nominal brightness under limits of the objects' own, with a z_max (False) and without."""
        least: dict[bool, float] = {}
        for part in self.parts:
            if part.has_own_limits:
                least[part.can_evolve] = part.objects.nominal.min(initial=least.get(part.can_evolve, np.inf))
        return least

    def summed(self, reducer: Callable[[Catalog], Array]) -> Array:
        """Sums that add over parts of a catalog, for the whole of it."""
        return reducer(self)

    @property
    def z(self) -> Any:
        """Each object's redshift or, in a survey with ``distance_range``, its distance."""
        return with_unit(frozen(self.objects.z), self.space.unit)

    @property
    def quantity(self) -> Any:
        """What the function counts: the ``quantity`` given to `Survey.observe`, or else the luminosity."""
        return self.scale.quantity(self.objects.value)

    def _luminosity_scale(self) -> Scale | None:
        scales = {part.luminosity for part in self.parts}
        return scales.pop() if len(scales) == 1 else None

    @cached_property
    def luminosity(self) -> Sample:
        """The luminosities, or absolute magnitudes, as a Sample truncated by the survey's limits."""
        scale = self._luminosity_scale()
        if scale is None:
            raise InputError("This catalog has no luminosities in one band. Its values are in catalog.quantity.")
        fix = "Their weight would be infinite. Set a floor with min_completeness=."
        refuse_rows(self.objects.chance == 0, "selection", "have a probability of 0", fix, None, self.rows)
        seen = self.objects.truncated()
        rows = Rows(seen.brightness, np.zeros(len(self), dtype=np.int8), None, seen.low, seen.high, seen.weight)
        return Sample.from_rows(scale.axis, rows.tidied().mapped(scale.values, scale.is_magnitude), self.data)

    @cached_property
    def vmax(self) -> Any:
        """The comoving volume of all the redshifts at which each object would be catalogued.

        A completeness function, an area curve or a selection map is inside this integral; a completeness column is not.
        """
        return frozen(Visibility(self).volumes(self, np.arange(self.objects.z.size)) << self.space.volume_unit)

    @cached_property
    def _census(self) -> Census:
        return Census.of(self.objects)

    @cached_property
    def _area(self) -> float:
        return sum(field.area for field in self.fields)

    @cached_property
    def _places(self) -> dict[Any, int]:
        """Which part each observation that found something is in, whole or as a subpopulation."""
        return {part.origin.signature: index for index, part in enumerate(self.found) if part.origin.rows.size}

    def _require_alike(self, other: Catalog) -> None:
        if self.is_partitioned or other.is_partitioned:
            raise InputError("A catalog on a Dask DataFrame cannot be added. Load it with catalog.compute().")
        units = [each.scale.axis.unit for each in (self, other)]
        if self.counts_luminosity != other.counts_luminosity:
            raise InputError("Catalogs must count the same thing to be added. Give both a quantity=, or neither.")
        if str(units[0]) != str(units[1]):
            raise InputError(
                f"Catalogs must be in the same band and unit to be added, but these count in {units[0]} and {units[1]}."
            )
        if not self.fields[0].space.has_geometry_of(other.fields[0].space):
            raise InputError("Catalogs must have the same cosmology, or the same unit of distance, to be added.")

    def __add__(self, other: Catalog) -> Catalog:
        if not isinstance(other, Catalog):
            return NotImplemented
        self._require_alike(other)
        parts = list(self.found)
        places = self._places.copy()
        area = self._area
        for part in other.found:
            place = places.get(part.origin.signature)
            if place is not None:
                parts[place] = reunited(parts[place], part)
                continue
            if part.origin.rows.size:
                places[part.origin.signature] = len(parts)
            parts.append(part)
            area += part.field.area
        joined = replace(self, found=tuple(parts))
        if area > WHOLE_SKY:
            require_room_on_the_sky(joined.fields)
        # Carried forward, so that summing many fields does not start again at each.
        joined.__dict__.update(_census=self._census + other._census, _places=places, _area=area)
        return joined

    def __radd__(self, other: Any) -> Catalog:
        """``sum`` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __and__(self, other: Catalog) -> Catalog:
        if not isinstance(other, Catalog):
            return NotImplemented
        if len(self.parts) > 1 or len(other.parts) > 1:
            raise InputError("Two bands need one field each. Add other sky afterward.")
        first, second = self.found[0], other.found[0]
        # Subpopulations are chosen last, so that they can be told to share their sky.
        both = limited_by_both(*(with_one_offset_law([each.origin])[0] for each in (first, second)))
        if first.whole or second.whole:
            both = both.take(np.flatnonzero(np.isin(both.rows, np.intersect1d(first.rows, second.rows))))
        return replace(self, found=(both,))

    def for_objects(self, column: Any) -> Any:
        """A column with an entry for each object, from one that has that or an entry for each row of the table."""
        is_whole = np.ndim(column) == 1 and len(self) != len(column) == sum(self.tallies.values())
        return Data({"column": column}).take(self.rows)["column"] if is_whole else column

    def __getitem__(self, rows: Any) -> Catalog:
        is_chosen = np.zeros(len(self), dtype=bool)
        if not isinstance(rows, slice):
            if np.asarray(rows).dtype == bool:
                rows = self.for_objects(rows)
                if np.shape(rows) != is_chosen.shape:
                    raise InputError(f"The selection needs true or false for each of the {len(self)} objects.")
            refuse_rows(np.ma.getmaskarray(rows), "the selection", "are masked", "Fill them: rows.filled(False).")
            rows = np.atleast_1d(np.asarray(rows, None if np.size(rows) else int))
            if rows.dtype.kind not in "biu":
                raise InputError("catalog[rows] takes a slice, positions, or true and false. For a column, use data.")
            if rows.dtype != bool and ((rows < -len(self)) | (rows >= len(self))).any():
                raise InputError(f"catalog[rows] names a position beyond its {len(self)} objects.")
        is_chosen[rows] = True
        if not isinstance(rows, slice) and rows.dtype != bool and np.count_nonzero(is_chosen) < rows.size:
            raise InputError("catalog[rows] names an object twice, and it would count twice.")
        chosen = np.split(is_chosen, np.cumsum([part.rows.size for part in self.parts[:-1]], dtype=int))
        pairs = zip(self.found, chosen, strict=True)
        return replace(self, found=tuple(part.take(np.flatnonzero(each)) for part, each in pairs))

    __iter__ = None

    def with_fields(self, change: Callable[[Field], Field]) -> Catalog:
        return replace(self, found=tuple(replace(part, field=change(part.field)) for part in self.parts))

    def on_share_of_sky(self, rows: Array, share: float) -> Catalog:
        return self[rows].with_fields(lambda field: replace(field, area=field.area * share))

    def within(self, low: float, high: float) -> Catalog:
        """A catalog with a common selection, as if its surveys had a cut at these brightnesses."""
        cut = LuminosityCut((low, high))
        selections = {id(field.selection): field.selection & cut for field in self.fields}
        inside = self[(self.objects.value >= low) & (self.objects.value <= high)]
        return inside.with_fields(lambda field: replace(field, selection=selections[id(field.selection)]))

    def to_table(self) -> QTable:
        """Each object's row in the table, depth, luminosity and its window, any quantity, Vmax and weight."""
        objects = self.objects
        columns = {"row": self.rows, "z" if self.space.unit is None else "distance": self.z}
        scale = self._luminosity_scale()
        if scale is not None:
            low, high = (objects.low, objects.high)[scale.order]
            ends = {"luminosity": objects.luminosity, "window_low": low, "window_high": high}
            columns |= {name: scale.quantity(brightness) for name, brightness in ends.items()}
        if not self.counts_luminosity:
            columns["quantity"] = self.quantity
        return self._table(columns | {"vmax": self.vmax, "weight": np.array(objects.weight)}, notes=self._notes())

    def describe(self) -> list[str]:
        area = f"{self._area * (180 / np.pi) ** 2:.6g} deg2"
        if len(self.parts) > 1:
            empty = Counter(part.rows.size for part in self.parts)[0]
            area += f" ({len(self.parts)} fields, {empty} of them empty)" if empty else f" ({len(self.parts)} fields)"
        facts = [f"{len(self)} objects in {area}, at {self.space.text}"]
        for reason, count in self.tallies.items():
            if reason:
                facts.append(f"{count} {'rows' if count > 1 else 'row'} left out: {reason}")
        if self.has_cosmic_variance:
            facts.append("the errors include the cosmic variance of each field's density")
        return [*facts, *list(dict.fromkeys(note for part in self.parts for note in part.notes))[:10]]

    def _notes(self) -> list[str]:
        return self.describe()

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw what the function counts against depth, with any limits that all objects share. Returns the Axes."""
        ax = axes.axes(ax)
        scale = self.scale
        axes.label_axis(ax.xaxis, self.space.name.capitalize(), self.space.unit, False)
        axes.label_axis(ax.yaxis, axes.sentence_case(scale.axis.name), scale.axis.unit, scale.is_magnitude)
        limits = []
        fields = list({id(field.selection): field for field in self.fields}.values())
        for index in axes.thinned(len(fields), LIMITS_DRAWN) if self.has_common_selection else ():
            field = fields[index]
            z = field.nodes[axes.thinned(field.nodes.size, 1500)]
            low, high = field.reachable_window(z)
            limits += [(z, np.where((low < high) & np.isfinite(end), scale.values(end), np.nan)) for end in (low, high)]
        view = scale.values(np.array(self.extremes) + np.array([-0.25, 0.25]) * scale.per_dex) if len(self) else None
        values = scale.values(self.objects.value)
        luminosity.draw_plane(ax, self.objects.z, values, limits, view, not scale.is_magnitude, **style)
        return ax


def require_catalog(catalog: Any, *, trust_limits: bool = True, may_be_uncertain: bool = False) -> Catalog:
    """A Catalog whose objects reach its faint limit, unless the caller is there to test that limit."""
    if not isinstance(catalog, Catalog):
        raise InputError(f"Expected a Catalog, from survey.observe(table), not {type(catalog).__name__}.")
    if catalog.is_uncertain and not may_be_uncertain:
        raise InputError(
            "This method takes redshifts and fluxes as exact, and these are uncertain, which would bias it. Use "
            "lf.fit, lf.swml or lf.schafer."
        )
    if trust_limits and not catalog.is_partitioned:
        refuse_gap(catalog.limit_gap, catalog.space)
    return catalog


def refuse_gap(dex: float, space: Space) -> None:
    if dex:
        raise InputError(
            f"At every {space.name}, the objects stop {dex:.2f} dex ({2.5 * dex:.2f} mag) short of the survey's limit. "
            "So faint_limit is deeper than the catalogue, or a unit is wrong, and either would pass for evolution. "
            "Correct it; lf.completeness_test finds the true limit."
        )
