"""Each format as its standard defines it, and tables as the common writers leave them."""

import tracemalloc

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose

import truncsurv as ts


@pytest.fixture
def read(tmp_path):
    def written(text, name="table.txt", **keywords):
        (tmp_path / name).write_text(text.replace(" // ", "\n") + "\n")
        return ts.read(tmp_path / name, **keywords)

    return written


def contents(table):
    return {name: table[name].tolist() for name in table.colnames}


ROWS = r"A & 0.1 & $<0.4$ \\ // B & 0.2 & 1.5 \\ // C & 0.3 & 2.5"
DELUXE = r"\begin{deluxetable}{%s} \tablehead{%s} \decimals \startdata %s \enddata \end{deluxetable}"
SAME = {
    "bare rows": r"name & z & S \\ // " + ROWS,
    "bare rows with rules": r"\hline // name & z & S \\ \hline // " + ROWS + r" \\ // \hline",
    "D and multicolumn": DELUXE % ("lDc", r"\colhead{name} & \multicolumn{2}{c}{z} & \colhead{S}", ROWS),
    "D and multicolumn2c": DELUXE % ("lDD", r"\colhead{name} & \multicolumn2c{z} & \multicolumn2c{S}", ROWS),
    "D and twocolhead": DELUXE % ("lDD", r"\colhead{name} & \twocolhead{z} & \twocolhead{S}", ROWS),
    "nocolhead": DELUXE % ("lhc", r"\colhead{name} & \nocolhead{z} & \colhead{S}", ROWS),
    "comment above names": "# Simulated quasar sample // # name z S // A 0.1 <0.4 // B 0.2 1.5 // C 0.3 2.5",
    "comment below names": "# name z S // # Simulated quasar sample // A 0.1 <0.4 // B 0.2 1.5 // C 0.3 2.5",
    "RDB": "# notes // name\tz\tS // 5S\t4N\tS // A\t0.1\t<0.4 // B\t0.2\t1.5 // C\t0.3\t2.5",
    "HTML": "<html><table><tr><th>name</th><th>z</th><th>S</th></tr>"
    "<tr><td>A</td><td>0.1</td><td>&lt;0.4</td></tr><tr><td>B</td><td>0.2</td><td>1.5<sup>a</sup></td></tr>"
    "<tr><td>C</td><td>0.3</td><td>2.5</td></tr></table></html>",
    "tdat": "<HEADER> // table_name = t // field[name] = char4 // field[z] = float8 // field[S] = char6 // "
    "line[1] = name z S // <DATA> // A|0.1|<0.4| // B|0.2|1.5| // C|0.3|2.5| // <END>",
    "IPAC with a stray line": "\\title = 'a long // one' // |name|  z   |  S  | // |char|double|char | // "
    " A     0.1    <0.4  //  B     0.2     1.5  //  C     0.3     2.5 ",
    "short units row": "name,z,S,x // ,,mJy // A,0.1,<0.4,1 // B,0.2,1.5,1 // C,0.3,2.5,1",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_one_table_in_many_forms(text, read):
    table = read(text)
    assert contents(table["name", "z"]) == {"name": ["A", "B", "C"], "z": [0.1, 0.2, 0.3]}
    assert_allclose(ts.Sample("S", data=table).bounds, [[-np.inf, 1.5, 2.5], [0.4, 1.5, 2.5]])


def test_a_units_row_may_have_a_remark_under_a_column_of_text(read):
    table = read("name,S,d,notes // ,mJy,pc,see text // A,1.5,100,x // B,2.5,120,y")
    assert (len(table), table["S"].unit, table["d"].unit) == (2, u.mJy, u.pc)


def test_a_short_units_row_is_applied(read):
    assert read(SAME["short units row"])["S"].unit == u.mJy


@pytest.mark.parametrize("text", [ROWS, ROWS.replace(r"\\", r"\\ \hline"), r"1 & 2 & $<4$ \\ \hline // 2 & 3 & 5 \\"])
def test_bare_rows_with_no_heading_are_all_read(text, read):
    table = read(text)
    assert (len(table), ts.Sample("col3", data=table).n_limits) == (text.count("//") + 1, 1)


def test_a_bibcode_is_one_cell(read):
    table = read(r"ref & S \\ // \citet{2001A&A...1..1Z} & 1.5 \\ // \citep[e.g.][]{2002A\&A...2..2Y} & 2.5 \\")
    assert (table.colnames, table["S"].tolist()) == (["ref", "S"], [1.5, 2.5])


def test_an_exponent_after_the_errors_belongs_to_all(read):
    table = read(r"x & S \\ // 1 & $1.2^{+0.3}_{-0.2}$E-14 \\ // 2 & $2.5\pm0.4$e-13 \\")
    found = [table[name] for name in ("S", "e_S", "E_S")]
    assert_allclose(found, [[1.2e-14, 2.5e-13], [2e-15, 4e-14], [3e-15, 4e-14]])


def test_narrow_columns_under_a_commented_header(read):
    assert contents(read("# S group ul // 2.3 1 0 // 3.5 1 1")) == {"S": [2.3, 3.5], "group": [1, 1], "ul": [0, 1]}


@pytest.mark.parametrize("comments", ["# a b c // # A comment line", "# A comment line // # a b c"])
def test_names_of_one_letter_are_not_units(comments, read):
    assert read(f"{comments} // 1 2 3 // 4 5 6").colnames == ["a", "b", "c"]


def test_daophot(read):
    lines = [
        "#K MERGERAD   = INDEF                   scaleunit  %-23.7g",
        "#N ID    XCENTER   MAG         \\",
        "#U ##    pixels    magnitudes  \\",
        "#F %-9d  %-10.3f   %-12.3f",
        "#",
        "14       138.538   15.461      ",
        "18       18.114    INDEF       ",
    ]
    assert contents(read("\n".join(lines))) == {"ID": [14, 18], "XCENTER": [138.538, 18.114], "MAG": [15.461, None]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b // 1,2 // 4,5,6 // 7,8", "line 3"),
        ("a,b // 1,2 // 4,5,6", "line [23]"),
        ("# z flux err // # zz ff ee // 0.12 2.31 0.2", "lines 1 and 2"),
        ("name,z,S // A,0.1,1.5 // Note: B,0.2,2.5 // C,0.3,3.5", "line 3"),
        ("name;kind;S // A;x;1 // B y 2 // C;z;3 // D;z;4", "line 3"),
        ("<html><body>Not found</body></html>", "web page"),
    ],
)
def test_what_cannot_be_accounted_for_is_refused_by_its_line(text, message, read):
    with pytest.raises(ts.InputError, match=message):
        read(text)


def cds(*columns, rows):
    rule = "-" * 80
    heading = [
        "Byte-by-byte Description of file: table.txt",
        rule,
        "   Bytes Format Units   Label     Explanations",
        rule,
    ]
    return "\n".join([*heading, *columns, rule, *rows])


def test_cds_nulls_are_numbers(read):
    columns = (
        "   1-  6  I6     ---     a         *?=999999 Starred",
        "   8- 11  F4.2   %       b         ?=0 Spelt otherwise",
        "  13- 17  F5.1   [mag]   c         *[0/9]?=-9.9 With a range",
    )
    table = read(cds(*columns, rows=["999999 1.50   2.0", "    12 0.00  -9.9", "    13 2.50   3.0"]))
    assert contents(table) == {"a": [None, 12, 13], "b": [1.5, None, 2.5], "c": [2.0, None, 3.0]}
    for name in "bc":
        ts.kaplan_meier(ts.Sample(name, data=table, missing="drop")).plot().figure.canvas.draw()


def test_fits_text_table_nulls(tmp_path):
    columns = [
        fits.Column("x", "F6.2", null="NaN", array=[1.25, 7.77], ascii=True),
        fits.Column("n", "I4", array=[8888, 3], ascii=True),
    ]
    path = tmp_path / "t.fits"
    fits.TableHDU.from_columns(columns).writeto(path)
    path.write_bytes(path.read_bytes().replace(b"  7.77", b"NaN   ").replace(b"8888", b"    "))
    assert contents(ts.read(path)) == {"x": [1.25, None], "n": [None, 3]}


def test_fits_binary_table_nulls(tmp_path):
    columns = [fits.Column("x", "I", null=-32768, array=[150, -32768, 0]), fits.Column("ok", "L", array=[1, 1, 0])]
    path = tmp_path / "t.fits"
    fits.BinTableHDU.from_columns(columns).writeto(path)
    fits.setval(path, "TSCAL1", value=0.01, ext=1)
    path.write_bytes(path.read_bytes().replace(b"\x00\x96T", b"\x00\x96\x00"))
    assert contents(ts.read(path)) == {"x": [1.5, None, 0], "ok": [None, True, False]}


def test_parquet_nulls(tmp_path):
    frame = pd.DataFrame({"S": [1.0, 2, 3], "l_S": [None, "<", None], "n": pd.array([1, None, 3], dtype="Int64")})
    frame.assign(kind=pd.Categorical(["a", "b", None])).to_parquet(tmp_path / "t.parquet")
    table = ts.read(tmp_path / "t.parquet")
    assert ts.Sample("S", data=table).n_limits == 1
    assert contents(table["n", "kind"]) == {"n": [1, None, 3], "kind": ["a", "b", None]}


def test_a_votable_cut_short_is_refused_unless_allowed(tmp_path, command):
    path = tmp_path / "t.vot"
    Table({"S": [1.0, 2.0]}).write(path, format="votable")
    path.write_text(path.read_text().replace("</TABLE>", '</TABLE><INFO name="QUERY_STATUS" value="OVERFLOW"/>'))
    assert "--allow-partial" in command("distribution", path, "S")[2]
    assert command("distribution", path, "S", "--allow-partial")[0] == 0
    assert len(ts.read(path, allow_partial=True)) == 2


def test_odd_units_are_labels_or_nothing(read):
    table = read("name,L,m // ,(1030 erg/s),[mag] // A,1.5,2 // B,2.5,3")
    assert (table["L"].unit, table["m"].unit) == (u.UnrecognizedUnit("1030 erg/s"), u.mag)
    table = read("star,l_[Ba/Eu],[Ba/Eu] // A,<,0.1 // B,,0.3")
    assert (table["l_[Ba/Eu]"].unit, ts.Sample("[Ba/Eu]", data=table).n_limits) == (None, 1)


def test_lone_marks_are_blanks_and_a_capital_is_a_note(read):
    table = read("name,S // A,. // B,~ // C,3.13B // D,2.5")
    assert (table["S"].tolist(), table["n_S"][2]) == ([None, None, 3.13, 2.5], "B")


@pytest.mark.parametrize("separator", [",", " "])
def test_one_long_cell_takes_memory_in_proportion(separator, read):
    rows = [f"{row % 97}.5{separator}{'x' * (5000 if row == 9000 else 1)}" for row in range(20_000)]
    text = "\n".join([f"S{separator}note", *rows])
    tracemalloc.start()
    table = read(text)
    sample = ts.Sample("S", data=table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(sample), len(table["note"][9000])) == (20_000, 5000)
    assert peak < 150 * len(text)  # padded to the longest cell, it would be 3,000 times


def as_printed(values, is_limit, is_blank):
    return np.where(is_blank, "", np.strings.add(np.where(is_limit, "<", ""), values.astype(str)))


def savetxt(delimiter, comments):
    def write(table, path):
        cells = np.array([np.ma.filled(column.astype(str), "nan") for column in table.itercols()]).T
        np.savetxt(path, cells, "%s", delimiter, header=delimiter.join(table.colnames), comments=comments)

    return write


def with_astropy(format):
    return lambda table, path: table.write(path, format=f"ascii.{format}")


WRITERS = {
    "savetxt": savetxt(" ", "# "),
    "savetxt, plain heading": savetxt(" ", ""),
    "savetxt, commas": savetxt(",", "# "),
    "pandas csv": lambda table, path: table.to_pandas().to_csv(path, index=False),
    "pandas tabs": lambda table, path: table.to_pandas().to_csv(path, index=False, sep="\t"),
    "pandas text": lambda table, path: table.to_pandas().to_string(path, index=False),
    "pandas html": lambda table, path: table.to_pandas().to_html(path, index=False),
    **{
        format: with_astropy(format)
        for format in (
            *("basic", "commented_header", "csv", "tab", "fixed_width", "fixed_width_two_line"),
            *("rdb", "ipac", "ecsv", "html", "latex", "aastex"),
        )
    },
}


@pytest.mark.parametrize("writer", WRITERS)
def test_random_tables_read_back_equal(writer, tmp_path):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        size = rng.choice([2, 3, 7, 40, 400])
        table, expected = Table(), {}
        for name in rng.permutation(["S", "group", "ul", "redshift", "x", "log_mass"])[: rng.integers(2, 7)].tolist():
            kind = rng.integers(4) if table.colnames else rng.integers(2)
            values = rng.integers(0, 10, size) if kind == 0 else rng.normal(0, 30, size).round(2)
            is_limit = (rng.random(size) < 0.3) & (kind == 3)
            is_blank = (rng.random(size) < 0.2) & (kind >= 2) & (np.arange(size) > 0)
            cells = as_printed(values, is_limit, is_blank) if kind == 3 else values
            table[name] = MaskedColumn(cells, mask=is_blank) if is_blank.any() else cells
            expected[name] = np.where(is_limit, -np.inf, values)[~is_blank], values[~is_blank]
        WRITERS[writer](table, tmp_path / f"{seed}.txt")
        found = ts.read(tmp_path / f"{seed}.txt")
        assert ([name for name in found.colnames if name[:2] != "l_"], len(found)) == (table.colnames, size), seed
        for name, bounds in expected.items():
            flag = f"l_{name}" if f"l_{name}" in found.colnames else ""
            sample = ts.Sample(name, data=found, limit_flag=flag, missing="drop", missing_values=[])
            assert_allclose(sample.bounds, bounds, err_msg=f"seed {seed}")
