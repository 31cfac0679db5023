import pickle

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, QTable, Table
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose, assert_array_equal

import truncsurv as ts

BLANKS = Table({"S": MaskedColumn([5.0, 0, 7, 0, 9], mask=[0, 1, 0, 1, 0], unit="mJy"), "rms": [1.0, 2, 3, 4, 5]})


def sides(sample):
    low, high = (np.asarray(end) for end in sample.bounds)
    return "".join(
        "<" if a == -np.inf else ">" if b == np.inf else "=" if a == b else "~" for a, b in zip(low, high, strict=True)
    )


@pytest.mark.parametrize("data", [BLANKS, QTable(BLANKS)], ids=["Table", "QTable"])
def test_blanks_are_refused_by_row_or_dropped_on_request(data):
    with pytest.raises(
        ts.InputError, match=r"2 of 5 rows of 'S' are masked.*rows 1, 3.*limit_value=.*missing=\"drop\""
    ):
        ts.Sample("S", data=data)
    sample = ts.Sample("S", data=data, missing="drop")
    assert (len(sample), ts.kaplan_meier(sample).median().value) == (3, 7 * u.mJy)
    assert_array_equal(sample.data["rms"], [1, 3, 5])
    assert "2 rows with missing values left out" in repr(sample)


@pytest.mark.parametrize(
    "values",
    [
        np.ma.array([1.0, 2.0], mask=[0, 1]),
        Masked([1.0, 2.0] * u.Jy, mask=[0, 1]),
        [1.0, None],
        [1.0, np.ma.masked],
        pd.Series([1, None], dtype="Int64"),
        ["1", ""],
    ],
)
def test_no_kind_of_mask_is_lost(values):
    with pytest.raises(ts.InputError, match="row 1"):
        ts.Sample(values)


def test_limit_value_fills_blanks_and_replaces_placeholders():
    filled = ts.Sample("S", data=BLANKS, limit_value="rms")
    assert (sides(filled), filled.values.value.tolist()) == ("=<=<=", [5, 2, 7, 4, 9])
    zeroed = ts.Sample([9.5, 0.0], upper_limit=[0, 1], limit_value=[8.0, 8.5])
    assert zeroed.values.tolist() == [9.5, 8.5]
    with pytest.raises(ts.InputError, match="each needs a value"):
        ts.Sample([9.5, 0.0], upper_limit=[0, 1], limit_value=[8.0, np.nan])


@pytest.mark.parametrize("codes", [[0, -1, 0, 0], [2, 1, 2, 2], ["y", "maybe", "n", "n"]])
def test_other_codes_are_not_yes_or_no(codes):
    with pytest.raises(ts.InputError, match="neither yes nor no"):
        ts.Sample([1, 2, 3, 4] * u.Jy, detected=codes)


@pytest.mark.parametrize(
    "flags", [["True", "False"], [b"yes", b"no"], [1.0, 0.0], pd.Series([True, False], dtype="boolean")]
)
def test_spellings_of_yes_and_no(flags):
    assert sides(ts.Sample([1, 2] * u.Jy, detected=flags)) == "=<"


@pytest.mark.parametrize(
    ("unit", "expected"), [("Jy", "=<"), ("dex(Jy)", "=<"), ("mag", "=>"), (u.ABmag, "=>"), ("mag/arcsec2", "=>")]
)
def test_not_detected_means_fainter(unit, expected):
    sample = ts.Sample([1, 2], unit=unit, detected=[True, False])
    assert sides(sample) == expected
    assert "(fainter)" in repr(sample)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"detected": [1, 0]}, "unit=.*upper_limit="),
        ({"faint_limit": 0}, "truncation="),
        ({"unit": "mag", "upper_limit": [1, 0]}, "detected=.*limit_flag="),
        ({"upper_limit": [1, 0], "lower_limit": [1, 0]}, "both"),
        ({"upper_limit": [1, 0, 0]}, "2 rows"),
        ({"truncation": ([0, 3], None)}, "below their truncation window .row 1"),
        ({"truncation": (None, [0.5, 3])}, "above their truncation window .row 0"),
        ({"truncation": ([0, np.nan], None)}, "row 1"),
        ({"truncation": (1, None), "upper_limit": [1, 0]}, "row 0"),
        ({"truncation": (1 * u.Jy, None)}, "no unit"),
        ({"unit": "mag", "faint_limit": 3 * u.dex}, "cannot be converted"),
        ({"unit": "Jy", "faint_limit": 0, "truncation": (0, None)}, "twice"),
        ({"weights": [1, -1]}, "positive"),
        ({"counts": [1, 1.5]}, "whole"),
        ({"error": [1, -1]}, "errors"),
        ({"limit_flag": ["U", ""]}, "limit flags"),
        ({"missing": "ignore"}, "'drop'"),
    ],
)
def test_ambiguous_or_impossible_input_is_refused(keywords, message):
    with pytest.raises(ts.InputError, match=message):
        ts.Sample([1.0, 2.0], **keywords)


def test_unit_labels_but_never_converts():
    assert ts.Sample([1] * u.mag, unit=u.ABmag).unit == u.ABmag
    with pytest.raises(ts.InputError, match="conflicts"):
        ts.Sample([1] * u.Jy, unit="mJy")


@pytest.mark.parametrize(
    "flags",
    [["<", "", ">", ""], np.array([b"<", b" ", b">", b""]), MaskedColumn(["<", "x", ">", "x"], mask=[0, 1, 0, 1])],
)
def test_cds_flags_are_used_without_being_asked_for(flags):
    table = Table({"logL": MaskedColumn([40.0, 41, 42, 43], unit=u.UnrecognizedUnit("[10-7W]")), "l_logL": flags})
    for sample in (ts.Sample("logL", data=table), ts.Sample(table["logL"])):
        assert (sides(sample), sample.unit) == ("<=>=", u.dex(u.erg / u.s))


def test_numeric_flags_need_a_keyword_and_other_f_columns_are_ignored():
    table = Table({"M": [1.0, 2], "l_M": [1, 0], "N": [1.0, 2], "f_N": ["a", "<"], "P": [1.0, 2], "f_P": ["", "<"]})
    with pytest.raises(ts.InputError, match="l_M.*upper_limit="):
        ts.Sample("M", data=table)
    assert sides(ts.Sample("M", data=table, upper_limit="l_M")) == "<="
    assert sides(ts.Sample("P", data=table)) == "=<"


def test_misspelt_columns_get_the_nearest_names():
    with pytest.raises(ts.InputError, match="Did you mean 'rms'"):
        ts.Sample("RMS", data=BLANKS)


def test_conversions_move_limits_windows_and_errors_together():
    flux = ts.Sample([1.0, 10] * u.mJy, detected=[1, 0], faint_limit=100 * u.uJy, error=0.1)
    magnitudes = flux.to(u.ABmag)
    assert sides(magnitudes) == "=>"
    assert_allclose(magnitudes.values.value, [16.4, 13.9])
    assert_allclose(np.array(magnitudes.truncation), [[-np.inf] * 2, [18.9] * 2])
    assert_allclose(magnitudes.rows.error[0], 0.25 / np.log(10))
    assert_allclose(magnitudes.to(u.mJy).rows.error, 0.1)
    assert_allclose(flux.log10().to(u.dex(u.Jy)).values.value, [-3, -2])


def test_logarithms_refuse_negatives_but_open_a_window_at_zero():
    with pytest.raises(ts.InputError, match="row 0"):
        ts.Sample([-1.0, 2]).log10()
    assert not ts.Sample([1.0, 2], truncation=(0, None)).log10().rows.is_truncated
    assert sides(ts.Sample.between([0, 1, 2], [1, 1, 3]).log10()) == "<=~"


def test_a_float32_on_its_limit_is_inside():
    sample = ts.Sample(np.array([17.77, 16.1], dtype=">f4"), unit="mag", faint_limit=17.77)
    assert sample.values.value.tolist() == [17.77, 16.1]


def test_from_snr_and_between():
    sample = ts.Sample.from_snr([0.9, 0.3, 0.29, -1] * u.Jy, error=100 * u.mJy)
    assert sides(sample) == "==<<"
    assert_allclose(sample.values.value, [0.9, 0.3, 0.3, 0.3])
    assert sides(ts.Sample.between([1, 2, -np.inf, 4], [2, 2, 3, np.inf])) == "~=<>"
    with pytest.raises(ts.InputError, match="Swap"):
        ts.Sample.between([2], [1])


def test_a_sample_neither_changes_nor_follows_its_inputs():
    table = Table({"y": [3.0, 1, 2], "x": [30, 10, 20], "w": [1.0, 2, 3]})
    sample = ts.Sample("y", data=table, weights="w")
    assert table["w"].tolist() == [1, 2, 3]
    table.sort("y")
    assert (sample.values.tolist(), sample[1:].data["x"].tolist()) == ([3, 1, 2], [10, 20])
    with pytest.raises(AttributeError):
        sample.axis = None
    assert repr(pickle.loads(pickle.dumps(sample))) == repr(sample)


def test_a_dataframe_is_indexed_by_position():
    frame = pd.DataFrame({"y": [1.0, 2, 3], "g": list("abc")}, index=[9, 7, 8])
    assert list(ts.Sample("y", data=frame)[[2, 0]].data["g"]) == ["c", "a"]


def test_zeros_that_stand_for_non_detections_are_not_averaged():
    data = {"mass": [9.1, 0, 8.7, 0], "limit": [0, 8.2, 0, 8.4]}
    with pytest.raises(ts.InputError, match="are 0 beside a limit"):
        ts.Sample("mass", data=data, unit="dex(Msun)", limit_value="limit")
    sample = ts.Sample("mass", data=data, unit="dex(Msun)", limit_value="limit", missing_values=[0])
    assert (sample.rows.value.tolist(), sample.n_limits) == ([9.1, 8.2, 8.7, 8.4], 2)
