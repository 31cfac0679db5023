"""The Survey: where one looked, and what one could see."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
from astropy.table import QTable

from ..errors import InputError
from ..fitting.replicates import generator
from ..io.cells import flag_candidates
from ..io.units import parse_unit, quantity_from_text
from ..sample.columns import ends, numbers
from ..sample.data import Data
from .band import Scale
from .catalog import Catalog
from .criteria import Criteria, criteria_of, range_unit
from .dimming import KCorrection
from .noisy_observing import NoisyObservation
from .observing import Columns, Observation
from .partitioned import PartitionedCatalog
from .selection.area_curve import is_table, solid_angle
from .selection.flux_limits import Limit
from .simulation import Noise, Simulation
from .space import Space, space_of
from .table_reading import TableReading

LARGEST_COSMIC_VARIANCE = 2
"""Beyond the smallest pencil beam. A larger number is a percentage."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Survey:
    """The area and depth of a survey, and what decides whether it catalogues an object.

    Limits, an area curve, a completeness and a selection may be given together, and then all of them apply.

    Parameters
    ----------
    area : Quantity or table
        The solid angle. Or an area curve, with the columns ``flux`` and ``area``: the area in which each flux would
        be detected, which is the last for brighter ones and none for fainter. `area_curve` makes one from a map.
    z_range : (low, high)
        The redshifts searched, with ``cosmology``, an astropy cosmology or the name of one.
    distance_range : (low, high) Quantities
        In place of those, for distances or parallaxes in flat space. Volumes are in pc^3 if it is in pc or kpc.
    faint_limit, bright_limit
        A magnitude, flux, flux density or fluence: one Quantity, a dict from upper redshift (inclusive) to limit, or
        a function of z. The unit of ``faint_limit`` says which kind of survey this is, and is the unit of a flux
        column that has none. The name of a column gives each object a limit of its own, which may depend on anything
        about it; but with an area curve, ``faint_limit`` then names the depth where the object lies.
    k_correction : 0, table of z and K, or function of z
        K in ``M = m - DM - K``. With ``z_range`` and a flux limit, this or ``spectral_index`` is required.
    spectral_index : float
        Alpha in ``S ~ nu^alpha``, for which ``K = -2.5 (1 + alpha) log10(1 + z)``.
    completeness : function of (flux, z), table or float, optional
        The chance that an object inside the limits is catalogued. A function gets bare fluxes in the unit of
        ``faint_limit``. A table has the columns flux, z and completeness, on a full grid.
    selection : function of (luminosity, z) or table, optional
        The chance that an object is catalogued, which needs no flux limit or K-correction. A function gets bare
        luminosities in the unit of ``luminosity_range``. A table has the columns ``luminosity``, ``z`` and either
        ``probability``, on a grid or not, or ``recovered``, for injected sources. The chance is zero outside it.
    luminosity_range : (low, high), optional
        A cut in luminosity or absolute magnitude that the catalogue's makers applied.
    limit_unit : Unit or str, optional
        Where ``faint_limit`` is a column, and neither it nor the fluxes have a unit, as in a CSV or Parquet file.
    cosmic_variance : float, optional
        The relative scatter of this field's density about the universe's, such as 0.2. It widens the errors of every
        luminosity function, and in a fit it weights the fields.

    Examples
    --------
    >>> survey = ts.Survey(area=100 * u.deg**2, z_range=(0, 0.2), cosmology="Planck18",
    ...                    faint_limit=17.77 * u.mag, k_correction=0)
    >>> galaxies = survey.observe(Table({"z": [0.05, 0.1, 0.1], "r": [17.0, 17.77, 18.0]}), z="z", flux="r")
    >>> len(galaxies), dict(galaxies.excluded)
    (2, {'fainter than the limit': array([2])})
    """

    area: Any
    faint_limit: Any = None
    z_range: Any = None
    cosmology: Any = None
    distance_range: Any = None
    bright_limit: Any = None
    k_correction: Any = None
    spectral_index: float | None = None
    completeness: Any = None
    selection: Any = None
    luminosity_range: Any = None
    limit_unit: Any = None
    cosmic_variance: float = 0.0

    def __post_init__(self) -> None:
        if not (isinstance(self.cosmic_variance, Real) and 0 <= float(self.cosmic_variance) <= LARGEST_COSMIC_VARIANCE):
            raise InputError(
                f"cosmic_variance must be a fraction from 0 to {LARGEST_COSMIC_VARIANCE}, such as 0.2 for 20%, not "
                f"{self.cosmic_variance!r}."
            )
        if self.limit_unit is not None and (self._faint.column is None or is_table(self.area)):
            raise InputError("limit_unit is only for a faint_limit that is a column. Here the limit has its own unit.")
        if self._faint.column is None or is_table(self.area):
            if self._has_flux_limit or self.selection is not None or self.luminosity_range is None:
                self._criteria()
        else:
            # The rest waits for the column, whose unit says which kind of survey this is.
            solid_angle(self.area, "area")
            KCorrection(self.k_correction, self.spectral_index, self._space)

    @cached_property
    def _space(self) -> Space:
        return space_of(self.z_range, self.cosmology, self.distance_range)

    @cached_property
    def _faint(self) -> Limit:
        return Limit(self.faint_limit, "faint_limit", self._space)

    @property
    def _has_flux_limit(self) -> bool:
        return self._faint.is_given or is_table(self.area)

    def _criteria(self, column_unit: Any = None, floor: float = 0.0) -> Criteria:
        """Kept, so that the catalogs of one survey are known to have one selection."""
        known = self.__dict__.setdefault("_known_criteria", {})
        if (str(column_unit), floor) not in known:
            known[str(column_unit), floor] = criteria_of(self, self._space, column_unit, floor)
        return known[str(column_unit), floor]

    @classmethod
    def read(cls, path: Any) -> Survey:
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
        distance: Any = None,
        parallax: Any = None,
        parallax_unit: Any = None,
        flux: Any = None,
        luminosity: Any = None,
        quantity: Any = None,
        quantity_unit: Any = None,
        z_max: Any = None,
        z_pdf: Any = None,
        z_samples: Any = None,
        z_error: Any = None,
        z_prior: Any = None,
        flux_error: Any = None,
        error: Any = None,
        completeness: Any = None,
        min_completeness: float | None = None,
        missing: str = "raise",
        missing_values: Any = None,
    ) -> Catalog:
        """Keep the rows of a table that lie inside the survey's limits, and work out where each would be visible.

        Parameters
        ----------
        table : Table, DataFrame, dict or Dask DataFrame
            It may have no rows. A Dask DataFrame is not read whole until a method reduces it.
        z, distance, parallax : str or array
            One of them, as the survey needs; by default the column of that name. Bare distances are in the unit of
            ``distance_range``.
        flux, luminosity : str or array
            Either gives the other; by default the column ``"flux"`` or, with no flux limit, ``"luminosity"``. With
            both, the limits apply to the flux and each object has its own K-correction. The catalog tells from the
            data whether its offset from the survey's grows with redshift, and says so.
        quantity : str or array, optional
            What the function counts, if not the luminosity: a mass, a size or another band.
        parallax_unit, quantity_unit : Unit or str, optional
            For such a column that has none.
        z_max : str or array, optional
            Each object's farthest visible redshift, or distance, in place of a flux limit.
        z_pdf : (grid, array or str), optional
            Each object's likelihood in redshift, as a row. Where a row is blank, ``z`` is exact. ``z_range`` is of
            true redshift, so a cut on photometric redshift goes in the survey's ``completeness`` or ``selection``.
        z_samples : array or str, optional
            In place of that, a row of draws for each object.
        z_error : float, str, array, or function of the true z, optional
            In place of those, the normal error of ``z``. Where it is 0 or blank, ``z`` is exact.
        z_prior : function of z, or array like the PDFs or samples, optional
            What to divide out, if they are posteriors.
        flux_error : Quantity, str or array, optional
            Noise that is normal in flux, even if it is listed in mag. The limit acted on the noisy flux.
        error : float, str or array, optional
            Scatter that is normal in mag or dex. The limit acted on a scattered luminosity, but not on a scattered
            ``quantity``.
        completeness : str or array, optional
            The completeness at each object, whose weight is one over it.
        min_completeness : float, optional
            A floor: any lower completeness or selection probability is raised to it.
        missing, missing_values
            As for `Sample`.

        Returns
        -------
        Catalog

        Examples
        --------
        >>> table = ts.read("data/masses.ecsv")
        >>> ts.Survey.read("data/masses.toml").observe(table, quantity="logM").quantity.unit
        Unit("solMass")
        """
        if min_completeness is not None and not 0 < min_completeness <= 1:
            raise InputError(f"min_completeness must be above 0 and at most 1, not {min_completeness!r}.")
        columns = Columns(
            z, distance, parallax, flux, luminosity, quantity, z_max, completeness, parallax_unit, quantity_unit
        )
        columns = replace(
            columns, z_pdf=z_pdf, z_samples=z_samples, z_error=z_error, z_prior=z_prior, flux_error=flux_error
        )
        is_partitioned = hasattr(table, "to_delayed")
        if is_partitioned and (columns.is_noisy or error is not None):
            raise InputError("The methods for uncertain measurements need all the rows. Load them with .compute().")
        known = Data(dict.fromkeys(table.columns) if is_partitioned else table)
        columns = self._with_defaults(columns, known)
        observe = partial(self._observe, columns, min_completeness or 0.0, missing, missing_values)
        if not is_partitioned:
            return observe(table).with_errors(error)
        limits = [each for each in (self._faint.column, Limit(self.bright_limit, "", self._space).column) if each]
        if not all(isinstance(each, str) for each in columns.arguments()):
            raise InputError("With a Dask DataFrame, give each column by its name.")
        names = [known.full_name(name) for name in (*columns.arguments(), *limits)]
        names += [flag for name in names for flag in flag_candidates(name, known.names)]
        has_own = bool(limits or quantity or z_max or (flux and luminosity))
        return PartitionedCatalog.of(table[list(dict.fromkeys(names))], observe, has_own)

    def _with_defaults(self, columns: Columns, table: Data) -> Columns:
        depths = [name for name in ("z", "distance", "parallax") if getattr(columns, name) is not None]
        allowed = ["z"] if self._space.cosmology else ["distance", "parallax"]
        if len(depths) > 1 or not set(depths) <= set(allowed):
            raise InputError("A survey with z_range takes z=, and one with distance_range, distance= or parallax=.")
        if sum(each is not None for each in (columns.z_pdf, columns.z_samples, columns.z_error)) > 1:
            raise InputError("Give one of z_pdf, z_samples and z_error. For both kinds, make PDFs of all the objects.")
        if columns.z_prior is not None and not columns.has_uncertain_z:
            raise InputError("z_prior= has no z_pdf, z_samples or z_error to describe.")
        if not depths and columns.z_pdf is None and columns.z_samples is None:
            name = next((name for name in reversed(allowed) if name in table), allowed[0])
            columns = replace(columns, **{name: name})
        for name in ("parallax", "quantity"):
            if getattr(columns, f"{name}_unit") is not None and getattr(columns, name) is None:
                raise InputError(f"{name}_unit= has no {name}= to describe.")
        if self.distance_range is not None:
            far = quantity_from_text(ends(self.distance_range, "distance_range")[1])
            columns = replace(columns, distance_unit=far.unit)

        if not self._has_flux_limit:
            if self.selection is None and columns.z_max is None:
                raise InputError(
                    "The survey does not say what it could see. Give it faint_limit, such as 19.1 * u.mag, an area "
                    "curve or selection=; or give observe each object's z_max=."
                )
            if columns.flux is not None:
                raise InputError("A flux needs a survey with faint_limit and a K-correction. Give luminosity=.")
        needs_luminosity = (
            self.selection is not None or self.luminosity_range is not None or self.completeness is not None
        )
        is_enough = columns.z_max is not None and columns.quantity is not None and not needs_luminosity
        if columns.flux is None and columns.luminosity is None and not is_enough:
            name = "flux" if self._has_flux_limit else "luminosity"
            columns = replace(columns, **{name: name})
        return columns

    def _observe(self, columns: Columns, floor: float, missing: str, missing_values: Any, table: Any) -> Catalog:
        reading = TableReading(table, missing, missing_values)
        unit = None
        if self._faint.column is not None and not is_table(self.area):
            unit = reading.unit(self._faint.column) or reading.unit(columns.flux) or parse_unit(self.limit_unit)
        elif not self._has_flux_limit and self.selection is None:
            unit = reading.unit(columns.luminosity)
        criteria = self._criteria(unit, floor)
        if criteria.luminosity is None and columns.luminosity is not None:
            raise InputError("The luminosities have no unit. Give the column one, or the survey a luminosity_range.")
        if columns.is_noisy:
            noisy = NoisyObservation(criteria, reading, columns, floor)
            part, scale = noisy.result()
            if part.measurements is None or not part.measurements.is_negligible(scale.per_dex):
                return Catalog((part,), scale)
            z = columns.z if noisy.uncertain is None else noisy.uncertain.best
            columns = replace(columns, z=z)
            reading = TableReading(table, missing, missing_values)
        part, scale = Observation(criteria, reading, columns, floor).result()
        if columns.is_noisy:
            part = replace(
                part, notes=(*part.notes, "the errors are too small to matter, so the values count as exact")
            )
        return Catalog((part,), scale, columns.quantity is None)

    def simulate(
        self,
        model: Any,
        *,
        luminosity_range: Any = None,
        quantity_range: Any = None,
        luminosity: Any = None,
        faint_limit: Any = None,
        z_error: Any = None,
        flux_error: Any = None,
        error: Any = None,
        rng: Any,
    ) -> QTable:
        """Draw the catalogue that the survey would see, as a Poisson process with its whole selection applied.

        Parameters
        ----------
        model : astropy model or function
            Of (L) or (L, z): the number per Mpc^3 (or pc^3) and per mag or dex. L is the absolute magnitude, the
            luminosity in erg/s (for fluxes) or W/Hz (for flux densities), or the quantity in its linear unit.
        luminosity_range : (low, high), optional
            The luminosities to draw. Needed unless the survey's own limits bound them.
        quantity_range : (low, high) Quantities, optional
            In place of that, for a model of a mass or another quantity. It needs ``luminosity``.
        luminosity : function of (quantity, z, rng), optional
            Each object's luminosity, with any scatter. It gets bare numbers, as the model does.
        faint_limit : function of (value, z, rng), optional
            For a survey whose ``faint_limit`` is a column of the objects' own: each one's limit, with its unit.
        z_error : float, or function of the true z, optional
            Adds normal noise to ``z``, and lists its size as ``z_error``. The survey's range holds for the true z.
        flux_error : Quantity, or function of (flux, z, rng), optional
            Adds noise that is normal in flux before the limit acts, and lists it as ``flux_error``. In a survey in
            magnitudes, give the magnitude of a one-sigma source. Objects are drawn down to a tenth of the limit or,
            if the survey has one, to its ``luminosity_range``.
        error : float, or function of (value, z, rng), optional
            Adds scatter in mag or dex, and lists it as ``error``: to a luminosity before the limit acts, and to a
            quantity after.
        rng : int or Generator

        Returns
        -------
        QTable
            With the columns ``z`` (or ``distance`` or ``parallax``), ``flux``, ``luminosity``, ``quantity`` and that
            of the limits, as far as the survey has them. `observe` takes it as it is. Where noise was added, the
            columns that start with ``true_`` hold what it was added to.

        Examples
        --------
        >>> from astropy.modeling.models import Schechter1D
        >>> survey = ts.Survey.read("data/galaxies.toml")
        >>> mock = survey.simulate(Schechter1D(5e-3, -21.2, -1.1), luminosity_range=(-25, -15), rng=1)
        >>> len(survey.observe(mock)) == len(mock)
        True
        """
        if (quantity_range is None) != (luminosity is None) or not (quantity_range is None or luminosity_range is None):
            raise InputError(
                "Give luminosity_range; or quantity_range with luminosity=, a function of (quantity, z, rng)."
            )
        if (faint_limit is None) != (self._faint.column is None or is_table(self.area)):
            raise InputError(
                "faint_limit=, a function of (value, z, rng), goes with a survey whose limit is a column of the "
                "objects' own, and such a survey needs it."
            )
        quantity = None
        if quantity_range is not None:
            if range_unit(quantity_range, "quantity_range") is None:
                raise InputError("quantity_range needs a unit, such as (1e8 * u.Msun, 1e12 * u.Msun).")
            quantity = Scale.of("quantity", range_unit(quantity_range, "quantity_range"))
        unit = None
        if faint_limit is not None:
            probe = faint_limit(np.ones(1), np.full(1, self._space.far), np.random.default_rng(0))
            unit = numbers(probe, "faint_limit").unit
        criteria = self._criteria(unit)
        if criteria.limit_columns[1] or not (self._has_flux_limit or self.selection is not None):
            raise InputError(
                "To be simulated, a survey needs faint_limit or selection=, and no column of bright limits."
            )
        assert criteria.luminosity is not None
        if quantity is None:
            cut = criteria.luminosity.read_range(luminosity_range, "luminosity_range")
            if error is None or luminosity_range is None:  # or else the survey's cut is on the scattered values
                cut = max(cut[0], criteria.cut[0]), min(cut[1], criteria.cut[1])
        else:
            cut = quantity.read_range(quantity_range, "quantity_range")
        noise = Noise(z_error, flux_error, error)
        return Simulation(criteria, quantity, luminosity, faint_limit, noise, generator(rng)).run(model, cut)

    @property
    def is_magnitude(self) -> bool:
        """Whether luminosities are absolute magnitudes."""
        scale = None if self._faint.column and not is_table(self.area) else self._criteria().luminosity
        if scale is None:
            raise InputError("This survey's limits are in its catalogue's columns, so it needs a table.")
        return scale.is_magnitude

    def __repr__(self) -> str:
        if is_table(self.area):
            area = self._criteria().area
            limit = "to a depth that varies"
        else:
            area = solid_angle(self.area, "area")
            varies = self._faint.function or self._faint.jumps.size
            limit = f"to {'a limit that varies' if varies else quantity_from_text(self.faint_limit)}"
        if not self._has_flux_limit:
            limit = "with no flux limit" if self.selection is None else "with a selection in luminosity and redshift"
        return f"<Survey of {area * (180 / np.pi) ** 2:.6g} deg2 at {self._space.text}, {limit}>"
