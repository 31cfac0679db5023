"""Limits in the columns of a table: through arithmetic, stacking, joining, sorting and files."""

import pickle

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Column, MaskedColumn, QTable, Table, join, vstack
from numpy.testing import assert_allclose, assert_array_equal

import truncsurv as ts

UPPER = [-1, 0, -1, 0, 0]
LOWER = [1, 0, 1, 0, 0]


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "table.csv"
        path.write_text(text.replace(" / ", "\n") + "\n")
        return ts.read(path)

    return read


@pytest.fixture
def t(read):
    return read("S,Lx / (mJy), / <1,10 / 2,70 / <3,20 / 4,90 / 8,30")


def sides(sample):
    low, high = (np.asarray(end) for end in sample.bounds)
    return (np.isinf(high).astype(int) - np.isinf(low)).tolist()


TURNED = {
    "reciprocal": lambda t: 1 / t["S"],
    "magnitude": lambda t: 16.4 - 2.5 * np.log10(t["S"]),
    "ratio": lambda t: t["Lx"] / t["S"],
    "quantity": lambda t: t["Lx"].quantity / t["S"].quantity,
    "converted": lambda t: t["Lx"] / t["S"].to(u.Jy),
    "to magnitudes": lambda t: t["S"].to(u.ABmag),
    "Quantity on the left": lambda t: 3 * u.Jy / t["S"],
    "Quantities on the left": lambda t: np.arange(1.0, 6) * u.Jy / t["S"],
    "array on the left": lambda t: np.arange(1.0, 6) / t["S"],
    "plain Column on the left": lambda t: Column(np.arange(1.0, 6)) / t["S"],
    "power": lambda t: t["S"] ** -0.5,
    "negative": lambda t: -t["S"],
    "rounded": lambda t: np.round(1 / t["S"], 2),
}


@pytest.mark.parametrize("change", TURNED.values(), ids=TURNED)
def test_limits_turn_round_with_their_column(t, change):
    assert sides(ts.Sample(change(t))) == LOWER
    assert sides(ts.Sample(change(t), data=t)) == LOWER
    t["new"] = change(t)
    assert sides(ts.Sample("new", data=t)) == LOWER
    t.sort("Lx", reverse=True)
    assert sides(ts.Sample("new", data=t[1:])) == [0, 0, 1, 1]
    assert sides(ts.Sample("S", data=t)) == [0, 0, 0, -1, -1]


@pytest.mark.parametrize("change", [np.sin, lambda column: column.clip(2, 5), lambda column: np.maximum(column, 2)])
def test_what_limits_cannot_follow_is_refused(t, change):
    with pytest.raises(ts.InputError, match="were lost"):
        ts.Sample(change(t["S"]))


def test_units_follow_and_columns_stay_columns(read):
    table = read("d,S / (pc),(mJy) / 2,1 / 3,<2")
    assert (table["d"] ** 2).unit == u.pc**2
    assert (1 / table["S"]).unit == 1 / u.mJy
    assert isinstance(table["S"] * table["d"] ** 2, Column)
    assert sides(ts.Sample(pickle.loads(pickle.dumps(1 / table["S"])))) == [0, 1]


def test_units_converted_by_hand_are_not_converted_again(read):
    table = read("dec,near,far,dust,star / (deg),(pc),(kpc),(Mearth),(Msun) / 60,100,0.1,1,3 / 0,120,0.2,10,3")
    assert_allclose(np.cos(table["dec"] * np.pi / 180), [0.5, 1])
    assert_allclose(np.cos(table["dec"]), [0.5, 1])
    assert_allclose(np.log10(table["dust"] * 3e-6 / table["star"]), [-6, -5])
    assert_allclose(table["far"] - table["near"], [0, 0.08], atol=1e-12)
    assert_allclose(table["dust"] - np.polyval([0.1, -9], table["near"]), [0, 7])
    with pytest.raises(ts.InputError, match="bare number"):
        table["near"] - table["far"] * 1000


def test_a_sum_of_logarithms_claims_no_wrong_unit(t):
    t["Lx"].unit = u.pc
    assert (10 ** (np.log10(t["S"]) + 2 * np.log10(t["Lx"]))).unit in (None, u.one)


def test_tables_stack_with_blanks_and_in_other_units(t, read):
    blanks, janskys = read("S,Lx / (mJy), / 5,1 / ,2 / <6,3"), read("S,Lx / (Jy), / 0.005,1 / <0.006,2")
    assert sides(ts.Sample("S", data=vstack([t, blanks]), missing="drop")) == [*UPPER, 0, -1]
    assert sides(ts.Sample("S", data=vstack([t, janskys]))) == [*UPPER, 0, -1]
    plain = Table({"S": MaskedColumn([1.0, 2], mask=[True, False], unit="mJy")})
    for stack in (vstack([t, plain]), vstack([plain, t])):
        assert (stack["S"].mask.sum(), ts.Sample("S", data=stack, missing="drop").n_limits) == (1, 2)


def test_other_numpy_calls_keep_limits_or_are_refused(t, read):
    assert sides(ts.Sample(np.ma.log10(read("S,x / 5,1 / ,2 / <6,3 / 7,1")["S"]), missing="drop")) == [0, -1, 0]
    assert sides(ts.Sample(np.delete(t["S"], 1))) == [-1, -1, 0, 0]
    t["twice"] = 2 * t["S"]
    t["twice"][0] *= 1.1
    for column in (t["twice"], np.log10(t["S"], where=t["S"] > 0, out=np.zeros(5))):
        with pytest.raises(ts.InputError, match="were lost"):
            ts.Sample(column)


def test_a_keyword_cannot_point_turned_limits_the_old_way(read):
    table = read("star,dust,det / (Msun),(Mearth), / 1,2,1 / 2,3,0 / 1,5,1")
    assert sides(ts.Sample(table["dust"] / table["star"], data=table, detected="det")) == [0, -1, 0]
    assert sides(ts.Sample(table["star"] / table["dust"], lower_limit=table["det"] == 0)) == [0, 1, 0]
    with pytest.raises(ts.InputError, match="turned round"):
        ts.Sample(table["star"] / table["dust"], data=table, detected="det")


def test_a_column_that_rises_with_a_limited_one_by_chance_is_usable(read):
    table = read("S,d / <1,100 / 2,120 / <3,130 / 4,140 / 8,150")
    for factor in (table["d"] ** 2, np.sqrt(table["d"].value), np.arange(1.0, 6)):
        assert sides(ts.Sample("S", data=table) * factor) == UPPER


def test_a_row_can_be_added_beside_a_sample(t):
    table = Table({"S": ts.Sample("S", data=t)})
    table.add_row(table[0])
    assert sides(table["S"]) == [*UPPER, -1]


ESCAPES = {
    "value": lambda t: 1 / t["S"].value,
    "QTable": lambda t: 1 / QTable(t)["S"],
    "pandas": lambda t: 1 / t.to_pandas()["S"],
    "ratio of values": lambda t: t["Lx"].value / t["S"].value,
    "magnitude of values": lambda t: 16.4 - 2.5 * np.log10(t["S"].value),
}


@pytest.mark.parametrize("change", ESCAPES.values(), ids=ESCAPES)
def test_a_function_of_bare_values_is_turned_or_refused(t, change):
    try:
        found = sides(ts.Sample(change(t), data=t))
    except ts.InputError as error:
        found = LOWER if "'S'" in str(error) else str(error)
    assert found == LOWER


def test_a_covariate_made_of_limited_values_is_refused(t):
    t["logS"] = np.log10(t["S"].value)
    for name in ("S", "logS"):
        with pytest.raises(ts.InputError, match="limits"):
            ts.tobit(ts.Sample("Lx", data=t), [name])
    assert ts.Sample("Lx", data=t).n_limits == 0


def test_stacked_tables_keep_the_limits_of_both(read):
    first, second = read("M,f_M / 1,< / 2, / 3,"), read("M / <4 / 5 / >6")
    assert sides(ts.Sample("M", data=vstack([first, second]))) == [-1, 0, 0, -1, 0, 1]
    plain = [Table({"M": [1.0, 2], "f_M": ["<", ""]}), Table({"M": [3.0, 4], "l_M": ["", "<"]})]
    assert sides(ts.Sample("M", data=vstack(plain))) == [-1, 0, 0, -1]


def test_stacked_derived_columns_keep_limits_and_units(read):
    first, second = read("S / (mJy) / <1 / 2"), read("S / (Jy) / 4 / <5")
    for table in (first, second):
        table["inverse"] = 1 / table["S"]
    both = vstack([first, second])
    inverse = ts.Sample("inverse", data=both).to(1 / u.mJy)
    assert sides(inverse) == [1, 0, 0, 1]
    assert_allclose(inverse.values.value, [1, 0.5, 0.25e-3, 0.2e-3])


@pytest.fixture
def rich():
    low, high = [1.0, -np.inf, 3, 4], [1.0, 2, np.inf, 5]
    return ts.Sample.between(low, high, unit="mJy", error=([0.1] * 4, [0.2] * 4), weights=[1, 2, 3, 4])


def assert_same(found, expected):
    assert found.unit == expected.unit
    for name in ("bounds", "truncation", "errors"):
        assert_allclose(np.array(getattr(found, name), float), np.array(getattr(expected, name), float))
    assert_allclose(*(each.rows.given_weights / each.rows.given_weights[0] for each in (found, expected)))


@pytest.mark.parametrize("kind", [Table, QTable])
def test_a_sample_is_a_column(kind, rich):
    table = kind({"key": [3, 1, 2, 0]})
    table["S"] = rich
    assert_same(ts.Sample("S", data=table[1:3]), rich[1:3])
    assert_same(vstack([table, table[:1]])["S"], rich[[0, 1, 2, 3, 0]])
    assert_same(join(table, kind({"key": [1, 3], "x": [5, 6]}))["S"], rich[[1, 0]])
    table.sort("key")
    assert_same(table["S"], rich[[3, 1, 2, 0]])
    assert "<2" in str(table).replace(" ", "")


def test_an_outer_join_leaves_rows_that_say_nothing(t):
    left = Table({"key": [0, 1, 2, 3, 4], "S": ts.Sample("S", data=t)})
    joined = join(left, Table({"key": [0, 9]}), join_type="outer")
    assert_array_equal(np.array(joined["S"].bounds)[:, -1], [-np.inf, np.inf])


@pytest.mark.parametrize("suffix", ["ecsv", "fits"])
def test_round_trip(suffix, rich, t, tmp_path):
    windowed = ts.Sample([2.0, 3, 4, 5] * u.ABmag, faint_limit=[6, 7, 8, 9], error=0.1)
    nothing = ts.Sample("S", data=t)[:4] / ts.Sample("S", data=t)[[0, 0, 1, 1]]
    table = QTable({"rich": rich, "windowed": windowed, "nothing": nothing, "log": np.log10(rich)})
    ts.write(table, tmp_path / f"t.{suffix}")
    back = ts.read(tmp_path / f"t.{suffix}")
    for name in ("rich", "windowed", "log"):
        assert_same(ts.Sample(name, data=back), table[name])
    assert_array_equal(np.array(ts.Sample("nothing", data=back).bounds), np.array(nothing.bounds))


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "csv"])
def test_a_derived_column_is_written_with_its_limits(suffix, t, tmp_path):
    t["ratio"] = t["Lx"] / t["S"]
    ts.write(t, tmp_path / f"t.{suffix}")
    assert sides(ts.Sample("ratio", data=ts.read(tmp_path / f"t.{suffix}"))) == LOWER


def test_astropys_own_writer_loses_nothing(rich, tmp_path):
    QTable({"S": rich}).write(tmp_path / "t.ecsv")
    assert_same(ts.Sample("S", data=Table.read(tmp_path / "t.ecsv")), rich)


def test_concatenate_converts_and_labels(t):
    other = ts.Sample([0.005, 0.006] * u.Jy, detected=[True, False])
    both = ts.concatenate({"first": ts.Sample("S", data=t), "second": other})
    assert sides(both) == [*UPPER, 0, -1]
    assert_allclose(both.values[-2:], [5, 6] * u.mJy)
    assert {name: len(part) for name, part in both.groups("group").items()} == {"first": 5, "second": 2}
    assert both.data["Lx"].mask.tolist() == [False] * 5 + [True] * 2


def test_errors_on_only_some_joined_rows_are_not_taken_as_zero():
    both = ts.concatenate([ts.Sample([1.0, 2, 4], error=0.1), ts.Sample([3.0, 6, 5])])
    with pytest.raises(ts.InputError, match="error= to every sample"):
        ts.tobit(both, {"x": np.arange(6.0)})


def test_upper_sco_mass_ratio(real_data):
    table = ts.read(real_data / "catalogues/upper_sco_dust.ipac.txt")
    star = table["Mstar"].value * u.Msun  # the file labels these linear masses as dex
    ratio = (ts.Sample("MDust", data=table, unit="Mearth", detected="det") / star).to(u.one)
    by_hand = np.log10(table["MDust"].value / star.value * 3.003489e-6)
    expected = ts.kaplan_meier(ts.Sample(by_hand, upper_limit=table["det"].value == 0)).mean().value
    assert ts.kaplan_meier(ratio.log10()).mean().value.value == pytest.approx(expected, abs=1e-6)
    assert ratio.n_limits == 22
    with pytest.raises(ts.InputError, match="detected='det'"):
        ts.Sample(table["MDust"] / star, data=table)
