"""Tables to and from files, with their limits."""

from typing import Any

import numpy as np
from astropy.table import Column, Table

from .. import __version__
from ..io import reader, writer
from ..io.cells import AS_TYPED, LIMIT_MARK, flag_candidates
from .axis import Axis
from .cargo import CHANGED, KEY, Cargo, bare_values, cargo_of
from .data import Data
from .flags import carried_signs, listed_signs
from .limited_columns import LimitedTable
from .sample import Sample
from .storage import FLAGS, SAMPLES, UNKNOWN_TO_VERSION_1, as_columns, rows_from


def _restore_samples(table: Table) -> None:
    entries = table.meta.get(SAMPLES)
    if not isinstance(entries, dict):
        return
    for name, entry in list(entries.items()):
        names = entry.get("columns", {}) if isinstance(entry, dict) else {}
        if not {"value", "side"} <= set(names) or not set(names.values()) <= set(table.colnames):
            continue
        rows = rows_from({part: table[each] for part, each in names.items()}, entry.get("noise_rate", 0.0))
        description = table[name].description
        table[name] = Sample.from_rows(Axis(name, table[name].unit, bool(entry.get("is_logarithm"))), rows)
        table[name].info.description = description
        table.remove_columns([each for each in names.values() if each != name])
        del entries[name]
    if not entries:
        del table.meta[SAMPLES]


def _load_cargo(table: LimitedTable) -> None:
    data = Data(table)
    flags_by_stem: dict[str, list[str]] = {}
    for name in table.colnames:
        if name[:2].lower() in ("l_", "f_"):
            flags_by_stem.setdefault(name[2:].lower(), []).append(name)
    for name, column in table.columns.items():
        if not isinstance(column, Column):
            continue
        column.__dict__["is_from_file"] = True
        typed = column.meta.pop(AS_TYPED, None)
        if column.ndim != 1 or column.dtype.kind not in "fiu":
            continue
        may_be_flagged = {
            name.lower(),
            name.lower().removeprefix("_"),
        } & flags_by_stem.keys() and CHANGED not in column.meta
        sides = listed_signs(data, name, required=False) if may_be_flagged else None
        sides = sides if sides is not None and sides.any() else None
        if sides is None and typed is None:
            continue
        values = bare_values(column).copy()
        column.__dict__[KEY] = Cargo(values, sides, typed)
        for flag in flag_candidates(name, table.colnames) if sides is not None else ():
            column.meta.setdefault(LIMIT_MARK, flag)
            # A flag remembers the numbers that it was written for, in case they are replaced.
            if table[flag].dtype.kind == "U":
                table[flag].__dict__[KEY] = Cargo(values)


def read(path: Any, format: str | None = None, *, allow_partial: bool = False) -> Table:
    """Read a catalogue as a journal, VizieR or a person wrote it.

    The format is recognised from the contents: ECSV, FITS, VOTable, IPAC, AAS machine-readable, CDS with its
    ``ReadMe`` beside it, VizieR exports, CSV, TSV, plain columns, RDB, DAOPHOT, tdat, HTML, LaTeX and AASTeX,
    any of them gzipped; and, with the ``formats`` extra, Parquet, HDF5 and xlsx.

    Limits, errors and note marks inside cells (``<0.3``, ``1.2 ± 0.3``, ``40.7b``) become a numeric column with
    ``l_NAME``, ``e_NAME`` and ``n_NAME`` beside it. Blanks are masked. A column with any other text in it stays
    text, and `Sample` names those cells if it is used. Units come only from the file.

    Its columns are astropy Columns whose units and limits follow their arithmetic, ``quantity`` and ``to``. A column
    that `write` stored from a `Sample` is a Sample again.

    Parameters
    ----------
    path : path-like
    format : str, optional
        One of ``"csv"``, ``"tsv"``, ``"columns"``, ``"ecsv"``, ``"ipac"``, ``"cds"``, ``"mrt"``, ``"latex"``,
        ``"fits"``, ``"votable"``, ``"parquet"``, ``"hdf5"``, ``"xlsx"``, or another that astropy knows.
    allow_partial : bool
        Whether to take a VOTable that its archive says it cut short.

    Returns
    -------
    astropy.table.Table

    Examples
    --------
    >>> ts.read("data/disks.csv").colnames
    ['name', 'region', 'Mstar', 'e_Mstar', 'Mdust', 'l_Mdust', 'e_Mdust', 'distance']
    """
    table = LimitedTable(reader.read(path, format, allow_partial), copy=False)
    _restore_samples(table)
    _load_cargo(table)
    return table


def _with_plain_columns(table: Table) -> Table:
    """Each Sample, and each column that has been computed from limits, as columns that any program reads."""
    entries = {}
    stored: dict[str, list[Any]] = {}
    for name, column in table.columns.items():
        cargo = cargo_of(column)
        if isinstance(column, Sample):
            stored[name], entries[name] = as_columns(name, column.axis, column.rows)
            stored[name][0].description = column.info.description
        elif (
            cargo is not None
            and cargo.sides is not None
            and (cargo.is_changed or not flag_candidates(name, table.colnames))
        ) or (cargo is not None and cargo.lost):
            plain = Table([column], names=[name])[name]
            plain.meta = {key: value for key, value in (plain.meta or {}).items() if key not in (CHANGED, LIMIT_MARK)}
            stored[name] = [plain, Column(FLAGS[np.asarray(carried_signs(column, name))], name=f"l_{name}")]
    if not stored:
        return table
    # Older flags and errors of the same name would contradict the new ones.
    replaced = {each.name for group in stored.values() for each in group[1:]}
    replaced |= {
        flag
        for name in stored
        for flag in flag_candidates(name, table.colnames)
        if flag.startswith("l_")
        or (table[flag].dtype.kind == "U" and listed_signs(Data({flag: table[flag]}), name, required=False) is not None)
    }
    listed = [
        each for name, column in table.columns.items() if name not in replaced for each in stored.get(name, [column])
    ]
    meta = dict(table.meta) | ({SAMPLES: entries} if entries else {})
    if any(UNKNOWN_TO_VERSION_1 & set(entry["columns"]) for entry in entries.values()):
        meta |= {"format_version": writer.NEWEST_FORMAT_VERSION, "software": f"truncsurv {__version__}"}
    return Table(listed, meta=meta, copy=False)


def write(table: Table, path: Any, format: str | None = None, *, overwrite: bool = False) -> None:
    """Write a table as ECSV, FITS, CSV or LaTeX, whole or not at all.

    ECSV and FITS keep units and ``meta``, and `read` gets them back. In LaTeX a value, its errors and its limit share
    a cell, rounded to the error; a number with no error keeps the digits that tell it from the rest of its column.
    In CSV, text that a spreadsheet would evaluate gets a leading apostrophe.

    A `Sample` column is stored as ``NAME``, ``l_NAME`` (``<``, ``>``, or ``?`` on a row that says nothing), ``e_NAME``
    and ``E_NAME``. Its intervals, windows and weights get further columns, which ``meta`` names.

    Parameters
    ----------
    table : Table
    path : path-like
    format : {"ecsv", "fits", "csv", "latex", "deluxetable"}, optional
        By default from the extension: ``.ecsv``, ``.fits``, ``.csv`` or ``.tex``.
    overwrite : bool
        Whether to replace an existing file.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ts.write(Table({"flux": [1.5, 2.5] * u.mJy}), f"{folder}/fluxes.fits")
    ...     ts.read(f"{folder}/fluxes.fits")["flux"].unit
    Unit("mJy")
    """
    writer.write(_with_plain_columns(table), path, format, overwrite=overwrite)
