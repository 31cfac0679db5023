import re

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose

import truncsurv as ts
from validation import mock_surveys as mocks


def results():
    sample = ts.Sample([1.0, 2, 3, 5, 8] * u.mJy, detected=[0, 1, 0, 1, 1], data={"x": [1, 3, 2, 5, 4] * u.kpc})
    catalog = mocks.catalog(mocks.survey(10))
    return {
        "dex": ts.kaplan_meier(sample.log10()),
        "AB": ts.kaplan_meier(sample.to(u.ABmag)),
        "label": ts.kaplan_meier(ts.Sample([1, 2], unit="Mpc/h")),
        "estimate": ts.kaplan_meier(sample).mean(),
        "regression": ts.tobit(sample, ["x"]),
        "test": ts.efron_petrosian_tau(catalog),
        "catalog": catalog,
        "histogram": ts.kaplan_meier(sample).histogram([0, 3, 9]),
        "comparison": ts.compare(sample, [2, 4, 9], test="all"),
        "correlation": ts.kendall_tau("x", sample, n_resamples=20),
        "lf": ts.lf.cminus(catalog, np.arange(-24, -10), n_resamples=20),
    }


@pytest.mark.parametrize("kind", ["latex", "deluxetable"])
def test_latex_gives_back_values_to_their_errors_and_limits_whole(tmp_path, kind):
    masses = ts.Sample([1.0, 2, 3, 5, 8, 13] * u.Mearth, upper_limit=[1, 0, 0, 1, 0, 0])
    more = {"summary": ts.summarize(masses), "trend": ts.trend(masses, np.arange(6), [-2, -1, 3, 6])}
    for name, result in (results() | more).items():
        table = Table(result.to_table())
        result.to_table().write(tmp_path / f"{name}.tex", kind)
        back = ts.read(tmp_path / f"{name}.tex")
        assert set(table.colnames) - set(back.colnames) <= {
            each for each in table.colnames if re.match("[le]_|.*(error|lower|upper)$", each)
        }
        for column in (each for each in table.itercols() if each.dtype.kind == "f" and each.name in back.colnames):
            stored, found = (np.ma.filled(each.astype(float), np.nan) for each in (column, back[column.name]))
            signs = np.ma.filled(back[f"l_{column.name}"], "") if f"l_{column.name}" in back.colnames else ""
            if column.name == "phi":  # an empty or undetermined bin is printed as its limit
                stored = np.select([signs == "<", signs == ">"], [table["phi_upper"], table["phi_lower"]], stored)
            elif f"l_{column.name}" in table.colnames:
                assert (signs == table[f"l_{column.name}"]).all()
            error = back.columns.get(f"e_{column.name.removesuffix('_least').removeprefix('e_')}", 0.0)
            allowed = np.maximum(0.05 * np.ma.filled(error, 0), 0.005 * np.abs(stored))
            assert (np.isclose(found, stored, 0, np.nan_to_num(allowed, posinf=0), equal_nan=True)).all(), column.name
            assert str(back[column.name].unit) == str(column.unit) or not np.isfinite(stored).any()


def test_latex_cells_are_as_a_journal_prints_them(tmp_path):
    table = Table({"S": [1.7, 1.2, 0.52, 1.23456e-14] * u.mJy, "l_S": ["", "", "<", ""]})
    table["e_S"] = [0.36, 0.3, 0.17, 3.21e-16] * u.mJy
    table["E_S"] = [0.36, 0.4, 0.17, 3.21e-16] * u.mJy
    table["JD"] = 2459000 + np.array([1, 2, 4, 900]) / 7
    table["phi"] = np.ones(4) / u.Mpc**3
    ts.write(table, tmp_path / "t.tex")
    head, units, *rows = (line.split(" & ") for line in (tmp_path / "t.tex").read_text().splitlines() if "&" in line)
    assert (head[:2], units[2]) == (["S", "JD"], r"(Mpc$^{-3}$) \\")
    expected = [r"$1.70\pm0.36$", "$1.2^{+0.4}_{-0.3}$", "$<0.52$", r"$(1.235\pm0.032)\times10^{-14}$"]
    assert [row[0] for row in rows] == expected
    assert [row[1] for row in rows] == ["$2459000.1$", "$2459000.3$", "$2459000.6$", "$2459128.6$"]


@pytest.mark.parametrize("suffix", [".ecsv", ".fits", ".csv"])
def test_every_result_comes_back(tmp_path, suffix):
    for name, result in results().items():
        table = Table(result.to_table())
        result.to_table().write(tmp_path / f"{name}{suffix}")
        back = ts.read(tmp_path / f"{name}{suffix}")
        for column in table.itercols():
            if column.dtype.kind == "f":
                assert_allclose(
                    np.ma.filled(back[column.name].astype(float), np.nan), np.ma.filled(column, np.nan), rtol=1e-5
                )
            elif column.name.startswith("l_") and (column != "").any():
                assert np.ma.filled(back[column.name], "").tolist() == column.tolist()
            if suffix in (".ecsv", ".fits"):
                assert str(back[column.name].unit).replace(" / h", "/h") == str(column.unit)
        if suffix in (".ecsv", ".fits"):
            assert (dict(back.meta), back.meta["format_version"]) == (dict(table.meta), 1)


def test_latex_joins_limits_to_their_numbers_and_escapes_text(tmp_path):
    ts.write(Table({"a_b": [r"50% \input{x}"], "l_S": ["<"], "S": [3e-7] * u.mJy}), tmp_path / "t.tex")
    text = (tmp_path / "t.tex").read_text()
    assert r"a\_b & S \\" in text
    assert r"50\% \textbackslash{}input\{x\} & $<3\times10^{-7}$ \\" in text


def test_csv_text_is_not_a_formula(tmp_path):
    ts.write(Table({"name": ["=1+1", "@x", "-3", "ok"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["name", "'=1+1", "'@x", "-3", "ok"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "t.fits").write_text("old")
    with pytest.raises(ts.InputError, match="exists"):
        ts.write(Table({"x": [1]}), tmp_path / "t.fits")
    with pytest.raises(TypeError):
        ts.write(Table({"x": [{}, None]}), tmp_path / "t.fits", overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.fits", "old")]


def test_a_newer_format_is_refused(tmp_path):
    ts.write(Table({"x": [1]}, meta={"software": "truncsurv 9", "format_version": 3}), tmp_path / "t.ecsv")
    with pytest.raises(ts.InputError, match="Upgrade"):
        ts.read(tmp_path / "t.ecsv")
