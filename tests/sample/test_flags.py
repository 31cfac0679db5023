"""No flag is passed over, labels stay as typed, and a covariate is read as the Sample beside it is."""

import re

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.nddata import NDDataArray, StdDevUncertainty
from astropy.table import Column, MaskedColumn, Table
from numpy.testing import assert_allclose

import truncsurv as ts

M = [1.5, 2.5, 3.5, 4.5]


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        path = tmp_path / "table.csv"
        path.write_text(text.replace(" / ", "\n") + "\n")
        return path

    return saved


def test_limits_in_cells_combine_with_keywords(saved):
    table = ts.read(saved("S (mJy),saturated,det / <5,0,0 / 7,0,1 / 9,1,1 / 2,0,0"))
    assert ts.Sample("S", data=table, lower_limit="saturated").rows.side.tolist() == [-1, 0, 1, 0]
    assert ts.Sample("S", data=table, detected="det").rows.side.tolist() == [-1, 0, 0, -1]
    for keywords in ({"detected": [1, 1, 1, 1]}, {"lower_limit": [1, 0, 0, 0]}):
        with pytest.raises(ts.InputError, match="row 0"):
            ts.Sample("S", data=table, **keywords)


MARKERS = {
    "M_censored": [True, False, False, True],
    "UPPERLIMIT": [1, 0, 0, 1],
    "Mlim": [1, 0, 0, -1],
    "uplim": ["yes", "no", "no", "yes"],
    "f_M": Column([1, 0, 0, 1], description="1 = upper limit"),
    "M_limit": ["<", "", "", "<"],
    "M_err": [-1, 0.1, 0.2, -1],
}


@pytest.mark.parametrize("name", MARKERS)
def test_a_column_that_marks_limits_stops_the_call_and_gives_the_keyword(name):
    table = Table({"M": M, name: MARKERS[name]})
    with pytest.raises(ts.InputError, match=name) as refusal:
        ts.Sample("M", data=table)
    assert re.search(r"(upper_limit|limit_flag|detected)=", str(refusal.value))
    assert ts.Sample("M", data=table, limit_flag="").n_limits == 0


@pytest.mark.parametrize("name", [name for name in MARKERS if "M" in name.replace("LIM", "")])
def test_other_columns_of_that_table_stay_usable(name):
    assert ts.Sample("age", data=Table({"M": M, name: MARKERS[name], "age": [3.0, 1, 7, 2]})).n_limits == 0


@pytest.mark.parametrize("kind", [Table, pd.DataFrame])
def test_a_rare_flag_is_traced_to_the_column_that_it_follows(kind):
    flux, age = np.random.default_rng(0).uniform(1, 2, (2, 400_000))
    table = kind({"flux": flux, "age": age, "uplim": flux <= np.sort(flux)[11]})
    with pytest.raises(ts.InputError, match="uplim"):
        ts.Sample("flux", data=table)


def test_a_marker_beside_a_flag_matters_only_if_it_marks_other_rows():
    table = Table({"M_err": [-1, 0.1, 0.2, 0.3], "M": M, "l_M": ["<", "", "", ""], "M_censored": [1, 0, 0, 0]})
    assert ts.Sample("M", data=table).n_limits == 1
    table["M_censored"][3] = 1
    with pytest.raises(ts.InputError, match="M_censored"):
        ts.Sample("M", data=table)


def test_limits_in_a_column_of_their_own_are_not_dropped_as_blanks():
    blank = np.array([True, False, False, True])
    table = Table({"M": MaskedColumn(M, mask=blank), "M_ul": MaskedColumn(M, mask=~blank)})
    with pytest.raises(ts.InputError, match="limit_value=.M_ul"):
        ts.Sample("M", data=table, missing="drop")
    assert ts.Sample("M", data=table, limit_value="M_ul", unit="Msun").n_limits == 2


def test_a_flag_is_found_beside_a_name_that_astropy_changed():
    assert ts.Sample("_3.6mag", data=Table({"_3.6mag": M, "l_3.6mag": [">", "", "", ""]})).n_limits == 1


def test_series_are_aligned_by_their_index():
    x = pd.Series(np.arange(8.0), index=list("abcdefgh"))
    y = (2 * x)[::-1]
    assert ts.kendall_tau(x, y, n_resamples=20).statistic == 1
    assert_allclose((ts.Sample(x + 1) / ts.Sample(y + 2)).values, 0.5)
    noisy = y + np.resize([0.01, -0.01], 8)
    assert ts.tobit(noisy, {"x": x}).params["x"] == pytest.approx(2, abs=0.01)


def test_any_far_repeated_whole_number_is_a_placeholder():
    with pytest.raises(ts.InputError, match=r"missing_values=\[-1234"):
        ts.Sample([2.1, 2.3, -1234, 1.9, 2.2, -1234, 2.0, 2.4])


@pytest.mark.parametrize("unit", ["nanomaggies", "maggies", "counts/image"])
def test_units_that_contain_mag_are_fluxes(unit):
    assert ts.Sample(M, unit=unit, detected=[0, 1, 1, 1]).rows.side[0] == -1


@pytest.mark.parametrize("repeats", [2, 400])
@pytest.mark.parametrize("labels", [("1", "1h", "2"), ("1.1", "1.10"), ("<1", ">1")])
def test_group_labels_stay_as_typed(labels, repeats, saved):
    rows = [f"{index}.5,{label}" for index, label in enumerate(labels * repeats)]
    sample = ts.Sample("S", data=ts.read(saved(" / ".join(["S,kind", *rows]))))
    assert {name: len(part) for name, part in sample.groups("kind").items()} == dict.fromkeys(labels, repeats)


def test_errors_below_and_above_are_kept_apart(saved):
    table = ts.read(saved("S / 1.2^{+0.9}_{-0.1} / 2.2^{+0.8}_{-0.3}"))
    for error in ("e_S", ("e_S", "E_S")):
        assert_allclose(ts.Sample("S", data=table, error=error).errors, [[0.1, 0.3], [0.9, 0.8]])


@pytest.mark.parametrize("fit", [ts.tobit, ts.buckley_james, ts.cox])
def test_missing_values_apply_to_covariates(fit):
    rng = np.random.default_rng(0)
    x = rng.normal(size=30)
    y = x + rng.normal(size=30)
    table = {"y": y.clip(-1), "ul": y < -1, "x": x.copy()}
    table["x"][[2, 5]], table["y"][7] = [np.nan, -5], np.nan
    clean = {name: np.delete(column, [2, 5, 7]) for name, column in table.items()}
    expected = fit(ts.Sample("y", data=clean, upper_limit="ul"), ["x"]).params["x"]
    blanks = {"missing": "drop", "missing_values": [-5]}
    sample = ts.Sample("y", data=table, upper_limit="ul", **blanks)
    for covariate in ("x", table["x"], ts.Sample(table["x"], **blanks), table["x"].astype(object)):
        assert fit(sample, {"x": covariate}).params["x"] == pytest.approx(expected)


def test_a_prediction_at_limits_is_refused(saved):
    table = ts.read(saved("x / <1 / 2"))
    y, x = [1.0, 2.2, 2.9, 4.1, 5.2], [1.0, 2, 3, 4, 5]
    line = ts.akritas_theil_sen(ts.Sample(x), ts.Sample(y))
    for fit, new in ((ts.tobit(y, {"x": x}), table), (line, table), (line, table["x"]), (line, ts.Sample(table["x"]))):
        with pytest.raises(ts.InputError, match="are limits"):
            fit.predict(new)


def test_arrow_tables_and_nddata_are_accepted_whole():
    table = pa.table({"S": [1.0, None, 3.0, 4.0], "l_S": ["<", None, None, None], "kind": list("aabb")})
    sample = ts.Sample("S", data=table, missing="drop")
    assert (sample.n_limits, [len(part) for part in sample.groups("kind").values()]) == (1, [1, 2])
    array = NDDataArray(M, mask=[False, True, False, False], unit=u.mJy, uncertainty=StdDevUncertainty([0.1] * 4))
    sample = ts.Sample(array, missing="drop")
    assert (len(sample), sample.unit, sample.errors[0][0]) == (3, u.mJy, 0.1 * u.mJy)


def test_a_small_group_gets_an_exact_pvalue():
    assert ts.compare(np.arange(60), [70, 71, 72]).pvalue == pytest.approx(1 / 39711)


def test_a_group_of_two_rejects_a_true_null_at_its_level():
    # With no limits, the pair's ranks are all that matter, so every case can be tried.
    values = np.arange(16.0)
    pairs = zip(*np.triu_indices(values.size, 1), strict=True)
    pvalues = np.array([ts.compare(np.delete(values, pair), values[list(pair)]).pvalue for pair in pairs])
    assert np.mean(pvalues <= 0.05 + 1e-9) == pytest.approx(0.05)


def test_a_group_that_shares_no_stratum_is_refused():
    with pytest.raises(ts.IdentifiabilityError, match="group = c shares no stratum.*control="):
        ts.compare(np.arange(9.0), by=list("abababccc"), strata=[0, 0, 0, 1, 1, 1, 2, 2, 2])


def test_control_removes_a_difference_that_its_column_explains():
    rng = np.random.default_rng(1)
    group = np.arange(300) % 2
    raw, controlled, real = [], [], []
    for _ in range(200):
        mass = rng.normal(group * 0.8)
        y = mass + rng.normal(0, 0.5, 300)
        raw.append(ts.compare(y, by=group).pvalue)
        controlled.append(ts.compare(y, by=group, control=mass).pvalue)
        real.append(ts.compare(y - 0.4 * group, by=group, control=mass).pvalue)
    assert max(raw) < 0.05
    assert np.median(real) < 1e-4
    assert np.mean(np.array(controlled) < 0.05) == pytest.approx(0.05, abs=0.04)


TABLE = "S (mJy),age,kind / <1,1,a / 2,2,a / 4,3,b / 6,4,b / 10,5,1.10"


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("age > 2", 3),
        ("age le 2", 2),
        ("kind = b", 2),
        ("kind ne b", 3),
        ("kind == 1.10", 1),
        ("S ge 0.004Jy", 3),
        ("S < 5", 3),
        ("age > 1 --where kind != b", 2),
    ],
)
def test_where_chooses_rows(where, count, saved, command):
    status, printed, _ = command("distribution", str(saved(TABLE)), "S", "--where", *where.split())
    assert status == 0
    assert f"{count} object" in printed


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("S > 0.5", "cannot decide"),
        ("age > __import__('os')", "not a number"),
        ("age in 2", "not known"),
        ("age > 9", "No row passes"),
    ],
)
def test_where_refuses_what_it_cannot_decide(where, message, saved, command):
    status, _, errors = command("distribution", str(saved(TABLE)), "S", "--where", *where.split())
    assert status != 0
    assert message in errors


@pytest.mark.parametrize(("where", "count"), [("ok ne true", 3), ("ok eq 1", 1), ("id eq 4295806720000000001", 1)])
def test_where_on_booleans_and_long_identifiers(where, count, command, tmp_path):
    table = Table({"S": M, "ok": [True, False, False, False], "id": 4295806720000000000 + np.arange(4)})
    ts.write(table, tmp_path / "t.fits")
    assert f"{count} object" in command("distribution", tmp_path / "t.fits", "S", "--where", *where.split())[1]


def test_rows_keep_the_numbers_of_the_file(saved, command):
    path = str(saved("y,x / 1, / 2, / 3, / 4,1 / 5,<2 / 6,3 / 7,4"))
    assert "row 4;" in command("regress", path, "y", "x", "--missing", "drop")[2]
    assert "row 4;" in command("regress", path, "y", "x", "--where", "y", ">", "3")[2]
