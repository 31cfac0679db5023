"""The Survey: where one looked, and what one could see."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable

from ..errors import InputError
from ..io.cells import flag_candidates
from ..io.units import quantity_from_text
from ..results.replicates import generator
from ..sample.axis import Axis
from ..sample.columns import Data, ends, numbers, range_on_axis
from . import simulation
from .band import Band, band_of
from .catalog import Catalog
from .field import Field
from .functions import Completeness, KCorrection, Limit
from .observing import Observation
from .partitioned import PartitionedCatalog
from .space import Space

MAX_REDSHIFT = 2000


def brightness_range(band: Band, pair: Any) -> tuple[float, float]:
    """A range of luminosity, whose ends may be in either order, or None and then in numerical order."""
    bounds = [-np.inf, np.inf]
    for index, end in enumerate((None, None) if pair is None else ends(pair, "luminosity_range")):
        if end is not None:
            given = numbers(quantity_from_text(end), "luminosity_range")
            brightness = band.luminosity.brightness(given.values, given.unit, "luminosity_range")
            bounds[index ^ band.is_magnitude] = float(brightness)
    if np.isnan(bounds).any() or bounds[0] == bounds[1]:
        raise InputError(f"luminosity_range needs two different ends, not {pair!r}.")
    return min(bounds), max(bounds)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Survey:
    """The area, depth and limits of a flux-limited survey.

    Parameters
    ----------
    area : Quantity
        The solid angle.
    z_range : (low, high)
        The redshifts searched, with ``cosmology``, an astropy cosmology or the name of one.
    distance_range : (low, high) Quantities
        In place of those, for stars with parallaxes in flat space.
    faint_limit, bright_limit
        A magnitude, flux or flux density: one Quantity, a dict from upper redshift (inclusive) to limit, a function
        of z, or the name of a column of per-object limits. The unit of ``faint_limit`` says which kind of survey
        this is, and is the unit of a flux column that has none.
    k_correction : 0, table of z and K, or function of z
        K in ``M = m - DM - K``. With ``z_range``, this or ``spectral_index`` is required.
    spectral_index : float
        Alpha in ``S ~ nu^alpha``, for which ``K = -2.5 (1 + alpha) log10(1 + z)``.
    completeness : function of (flux, z), table or float, optional
        The chance that an object inside the limits is catalogued. A function gets bare fluxes in the unit of
        ``faint_limit``. A table has the columns flux, z and completeness, on a full grid.
    luminosity_range : (low, high), optional
        A cut in luminosity or absolute magnitude that the catalogue's makers applied.

    Examples
    --------
    >>> survey = ts.Survey(area=100 * u.deg**2, z_range=(0, 0.2), cosmology="Planck18",
    ...                    faint_limit=17.77 * u.mag, k_correction=0)
    >>> galaxies = survey.observe(Table({"z": [0.05, 0.1, 0.1], "r": [17.0, 17.77, 18.0]}), z="z", flux="r")
    >>> len(galaxies), dict(galaxies.excluded)
    (2, {'fainter than the limit': array([2])})
    """

    area: Any
    faint_limit: Any
    z_range: Any = None
    cosmology: Any = None
    distance_range: Any = None
    bright_limit: Any = None
    k_correction: Any = None
    spectral_index: float | None = None
    completeness: Any = None
    luminosity_range: Any = None

    def __post_init__(self) -> None:
        if self.faint_limit is None:
            raise InputError("A survey needs its faint_limit, such as 19.1 * u.mag.")
        if self._parts[2].column is None:
            field = self._field
            faint, bright = field.flux_limits(np.linspace(field.space.near, field.space.far, 50)[1:])
            if field.bright.column is None and not (bright > faint).any():
                raise InputError("bright_limit is not brighter than faint_limit, so nothing is visible. Swap them.")

    def _space(self) -> Space:
        if (self.z_range is None) == (self.distance_range is None) or (self.z_range is None) != (
            self.cosmology is None
        ):
            raise InputError("Give z_range with a cosmology or, for stars with parallaxes, distance_range without.")
        if self.z_range is None:
            pair = [quantity_from_text(end) for end in ends(self.distance_range, "distance_range")]
            if not isinstance(pair[1], u.Quantity):
                raise InputError("distance_range needs a unit, such as (40 * u.pc, 50 * u.pc).")
            near, far = range_on_axis(Axis("a distance", u.pc), pair, "distance_range")
            cosmology, most = None, float(np.finfo(float).max)
        else:
            from astropy import cosmology as cosmologies

            near, far = range_on_axis(Axis("a redshift"), self.z_range, "z_range")
            cosmology, most = self.cosmology, MAX_REDSHIFT
            if isinstance(cosmology, str) and cosmology in cosmologies.available:
                cosmology = getattr(cosmologies, cosmology)
            if not isinstance(cosmology, cosmologies.FLRW):
                names = ", ".join(cosmologies.available)
                raise InputError(f"cosmology must be an astropy cosmology or one of {names}, not {cosmology!r}.")
        if not 0 <= near < far <= most:
            keyword = "distance_range" if cosmology is None else "z_range"
            raise InputError(f"{keyword} must rise from zero or more to a finite end, not ({near:g}, {far:g}).")
        return Space(near, far, cosmology)

    @cached_property
    def _parts(self) -> tuple[float, Space, Limit, Limit, KCorrection]:
        area = quantity_from_text(self.area)
        if not (isinstance(area, u.Quantity) and area.isscalar and area.unit.is_equivalent(u.sr)):
            raise InputError(f"area must be a solid angle, such as 1622 * u.deg**2, not {self.area!r}.")
        if not 0 < area.to_value(u.sr) <= 4 * np.pi * 1.0001:
            raise InputError(f"area must be above zero and at most the whole sky, 41253 deg2, not {area}.")
        space = self._space()
        limits = Limit(self.faint_limit, "faint_limit", space), Limit(self.bright_limit, "bright_limit", space)
        return float(area.to_value(u.sr)), space, *limits, KCorrection(self.k_correction, self.spectral_index, space)

    def _field_in(self, unit: Any) -> Field:
        area, space, faint, bright, k_correction = self._parts
        band = band_of(unit)
        completeness = None if self.completeness is None else Completeness.of(self.completeness, band, faint, space)
        return Field(
            area, space, band, faint, bright, k_correction, brightness_range(band, self.luminosity_range), completeness
        )

    @cached_property
    def _field(self) -> Field:
        return self._field_in(self._parts[2].unit)

    @classmethod
    def read(cls, path: Any) -> "Survey":
        """Read a survey from a TOML file, whose keys are the constructor's keywords.

        Examples
        --------
        >>> ts.Survey.read("data/galaxies.toml")
        <Survey of 60 deg2 at redshift 0.005 to 0.2, to 17.77 mag>
        """
        from .survey_file import survey_keywords

        return cls(**survey_keywords(path))

    def observe(
        self,
        table: Any,
        *,
        z: Any = None,
        parallax: Any = None,
        parallax_unit: Any = None,
        flux: Any = None,
        luminosity: Any = None,
        completeness: Any = None,
        min_completeness: float | None = None,
        missing: str = "raise",
        missing_values: Any = None,
    ) -> Catalog:
        """Keep the rows of a table that lie inside the survey's limits, and give each its window.

        Parameters
        ----------
        table : Table, DataFrame, dict or Dask DataFrame
            A Dask DataFrame is not read until a method reduces it; see `PartitionedCatalog`.
        z, parallax : str or array
            Whichever the survey needs; by default the column of that name.
        parallax_unit : Unit or str, optional
            For parallaxes that have none.
        flux, luminosity : str or array
            Either gives the other; by default the column ``"flux"``. With both, the limits apply to the flux and
            the luminosity is taken as listed, as when each object has its own K-correction.
        completeness : str or array, optional
            The completeness at each object, whose weight is one over it.
        min_completeness : float, optional
            A floor: any lower completeness is raised to it.
        missing, missing_values
            As for `Sample`.

        Returns
        -------
        Catalog
        """
        if min_completeness is not None and not 0 < min_completeness <= 1:
            raise InputError(f"min_completeness must be above 0 and at most 1, not {min_completeness!r}.")
        flux = "flux" if flux is None and luminosity is None else flux
        columns = {"z": z, "parallax": parallax, "flux": flux, "luminosity": luminosity, "completeness": completeness}
        observe = partial(self._observe, columns, parallax_unit, min_completeness or 0.0, missing, missing_values)
        if not hasattr(table, "to_delayed"):
            return observe(False, table)
        if self._parts[2].column or self._parts[3].column:
            raise InputError("Limits in a column need all the rows at once. Split the table by depth, or load it.")
        depth = "z" if self._parts[1].cosmology else "parallax"
        named = [each for each in (columns | {depth: columns[depth] or depth}).values() if each is not None]
        if not all(isinstance(each, str) for each in named):
            raise InputError("With a Dask DataFrame, give each column by its name.")
        known = Data(dict.fromkeys(table.columns))
        names = [known.full_name(name) for name in named]
        names += [flag for name in names for flag in flag_candidates(name, known.names)]
        field = self._field.with_floor(min_completeness or 0.0)
        return PartitionedCatalog.of(
            table[list(dict.fromkeys(names))], partial(observe, True), field, completeness is not None
        )

    def _observe(
        self,
        columns: dict[str, Any],
        parallax_unit: Any,
        floor: float,
        missing: str,
        missing_values: Any,
        may_be_empty: bool,
        table: Any,
    ) -> Catalog:
        observation, (space, faint) = Observation(table, missing, missing_values, may_be_empty), self._parts[1:3]
        depths = observation.depths(space, columns["z"], columns["parallax"], parallax_unit)
        field = self._field if faint.column is None else self._field_in(observation.limit_unit(faint, columns["flux"]))
        return observation.catalog(
            field.with_floor(floor), depths, columns["flux"], columns["luminosity"], columns["completeness"], floor
        )

    def simulate(self, model: Any, *, luminosity_range: Any = None, rng: Any) -> QTable:
        """Draw the catalogue that the survey would see, as a Poisson process with completeness applied.

        Parameters
        ----------
        model : astropy model or function
            Of (L) or (L, z): the number per Mpc^3 (or pc^3) and per mag or dex. L is the absolute magnitude, or the
            luminosity in erg/s (for fluxes) or W/Hz (for flux densities).
        luminosity_range : (low, high), optional
            The luminosities to draw. Needed unless the survey's own limits bound them.
        rng : int or Generator

        Returns
        -------
        QTable
            With the columns ``z`` (or ``parallax``), ``flux`` and ``luminosity``, which `observe` takes as it is.

        Examples
        --------
        >>> from astropy.modeling.models import Schechter1D
        >>> survey = ts.Survey.read("data/galaxies.toml")
        >>> mock = survey.simulate(Schechter1D(5e-3, -21.2, -1.1), luminosity_range=(-25, -15), rng=1)
        >>> len(survey.observe(mock)) == len(mock)
        True
        """
        field = self._without_columns()
        return simulation.simulate(field, model, brightness_range(field.band, luminosity_range), generator(rng))

    def _without_columns(self) -> Field:
        if self._parts[2].column or self._parts[3].column:
            raise InputError("This survey's limits are a column, so it needs a table. Simulate each depth on its own.")
        return self._field

    @property
    def is_magnitude(self) -> bool:
        """Whether the limit is a magnitude, so that luminosities are absolute magnitudes."""
        return self._without_columns().band.is_magnitude

    def __repr__(self) -> str:
        area, space, faint = self._parts[:3]
        depths = f"{space.name} {space.near:g} to {space.far:g} {space.unit or ''}".strip()
        limit = "a limit that varies" if faint.function or faint.jumps.size else quantity_from_text(self.faint_limit)
        return f"<Survey of {area * (180 / np.pi) ** 2:.6g} deg2 at {depths}, to {limit}>"
