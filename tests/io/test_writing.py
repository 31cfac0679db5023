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


@pytest.mark.parametrize("suffix", [".ecsv", ".fits", ".csv", ".tex"])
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
