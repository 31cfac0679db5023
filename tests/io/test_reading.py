import gzip

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, QTable, Table

import truncsurv as ts
from truncsurv.io.cells import parse_cells
from truncsurv.io.units import parse_unit

CLEAN = "name,flux,z\nA 1,1.5,0.1\nB,<0.3,0.25\nC,-2.75,1.5\nD,>4,2.1\nE,,0.3\n"
LINES = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def written(content, name="table.txt", **keywords):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return ts.read(tmp_path / name, **keywords)

    return written


def contents(table):
    return {name: [cell or None for cell in table[name].tolist()] for name in ("name", "flux", "l_flux", "z")}


EXPECTED = {
    "name": ["A 1", "B", "C", "D", "E"],
    "flux": [1.5, 0.3, -2.75, 4, None],
    "l_flux": [None, "<", None, ">", None],
    "z": [0.1, 0.25, 1.5, 2.1, 0.3],
}
ALIGNED = (
    "name   flux     z\nA 1    1.5    0.1\nB    < 0.3   0.25\nC    -2.75    1.5\nD       >4    2.1\nE             0.3\n"
)
TABULAR = r"""\begin{tabular}{l@{ }rr} \hline name & flux & $z$ \\ \hline % a comment & more
A~1 & 1.5\tablefootmark{a} & 0.1 \\ B & $\lt 0.3$ & 0.25 \\[2pt] \multicolumn{3}{c}{The second half of the sample} \\
C & $-$2.75 & 1.5 \\ D & $>$4 & 2.1 \\ E & \nodata & 0.3 \\ \hline \end{tabular}"""
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.replace("1.5,0.1", "1.5 ± 0.2,0.1").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "\n".join(
        ",".join(f'"{cell}"'.replace(".", ",") for cell in line.split(",")) for line in LINES
    ),
    "title": "Table 3. Fluxes, in 2 bands\n\n" + CLEAN,
    "padded title and notes": "Fluxes,,\n,,\n" + CLEAN + ",,\nNotes. Limits are 3 sigma,,\n",
    "export details": "Exported,2027-01-02\nRows,5\n\n" + CLEAN,
    "group names": "Source,Measured,Measured\n" + CLEAN,
    "empty units": CLEAN.replace("z\n", "z\n,,-\n"),
    "notes": CLEAN + "Notes: limits are at 3 sigma, as in 2016, or deeper\na From the first epoch of 2.\n",
    "empty rows": CLEAN.replace("\nC", "\n\n,,\n  \nC"),
    "repeated heading": CLEAN.replace("\nC", "\nname, flux, z\nC"),
    "commented heading": "# Fluxes\n# " + CLEAN,
    "unicode signs": CLEAN.replace("-", "−").replace("<", "≤ "),
    "note letter": CLEAN.replace("2.75", "2.75b"),
    "dots": CLEAN.replace("E,,", "E,...,"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "markdown": "\n".join("| " + line.replace(",", " | ") + " |" for line in [LINES[0], "---,---:,:---:", *LINES[1:]]),
    "aligned columns": ALIGNED,
    "quoted words": CLEAN.replace("A 1", '"A 1"').replace("E,,", "E,--,").replace(",", " ").replace("<", "< "),
    "tabular": TABULAR,
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(read, content):
    assert contents(read(content)) == EXPECTED


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize("middle", ["", "name,flux,z\n", "# a remark\n", ",,\n", "\n"])
@pytest.mark.parametrize("end", ["", "Notes. Limits are 3 sigma\n", "Notes. Limits are 3 sigma,,\n"])
def test_long_files_read_as_short_ones_do(read, delimiter, middle, end):
    body = "".join(line + "\n" for line in LINES[1:]) * 100
    for sign in "<≤":
        table = read(f"{LINES[0]}\n{body}{middle}{body}{end}".replace(",", delimiter).replace("<", sign))
        assert contents(table) == {name: cells * 200 for name, cells in EXPECTED.items()}


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("<0.3", (0.3, -1, None)),
        ("< -3e2", (-300, -1, None)),
        ("$<$0.3", (0.3, -1, None)),
        (r"\lt 0.3", (0.3, -1, None)),
        (r"$\geq 2$", (2, 1, None)),
        ("1.2 +or- 0.3", (1.2, 0, 0.3)),
        (r"$1.2 \pm 0.3$", (1.2, 0, 0.3)),
        ("-1.2±0.3", (-1.2, 0, 0.3)),
        (r"$(1.2\pm0.3)\times10^{-3}$", (1.2e-3, 0, 3e-4)),
        ("1.2^{+0.4}_{-0.3}", (1.2, 0, 0.3)),
        ("<1.5×10⁴", (15000, -1, None)),
        ("1.5D+03", (1500, 0, None)),
    ],
)
def test_limits_and_errors_inside_cells(cell, expected):
    parsed = parse_cells(np.array([cell]))
    assert (
        parsed.values[0],
        0 if parsed.signs is None else parsed.signs[0],
        parsed.errors and parsed.errors[0],
    ) == expected


@pytest.mark.parametrize(
    "cell",
    [
        "1-2",
        "5k",
        "3 Jy",
        "about 3",
        "1.2(3)",
        "<",
        "<>3",
        "1_0",
        "#DIV/0!",
        "1.2 +or- x",
        "10^5",
        "1 ± 2 ± 3",
        "1.2±0.1e-14",
    ],
)
def test_a_cell_that_is_not_a_number_is_named_when_used(read, cell):
    table = read(CLEAN.replace("-2.75", cell))
    assert len(ts.Sample("z", data=table)) == 5
    with pytest.raises(ts.InputError) as error:
        ts.Sample("flux", data=table, missing="drop")
    assert f"row 2: {cell!r}" in str(error.value)


DELUXE = (
    r"\begin{deluxetable}{lr@{.}lr} \tablehead{Name & \multicolumn{2}{c}{Flux} & z \\ & \multicolumn{2}{c}{(mJy)} & }"
)
LAYOUTS = {
    "remarks in aligned columns": "Name   Flux  Notes\nNGC 1  1.25  ok\nNGC 2  <0.3  faint and quite extended source\n",
    "a blank beside a spaced name": "Name   Flux  Err  z\nNGC1   1.25  0.1  0.1\nNGC 2  <0.3       0.2\n",
    "spaces in names and in headings": "Name   log LX  Flux\nNGC 1  42.1    1.25\nNGC 2  4.1     <0.3\n",
    "a dash for no unit": "Name   z     Flux\n       -     (mJy)\nNGC 1  0.01  1.25\nNGC 2  0.02  <0.3\n",
    "a short row of words": "Name,Flux,Type,Notes\nA,1.25,Sy1,ok\nB,<0.3,young star with a disk\n",
    "a flag column": "Name l_Flux Flux\nA = 1.25\nB < 0.3\n",
    "an unnamed flag column": "Name,,Flux\nA,,1.25\nB,<,0.3\n",
    "a comment under the heading": "# Name Flux z\n# limits are 3sigma\nA 1.25 1\nB <0.3 2\n",
    "a title with a comma": "ALMA survey, 2019\nName,Flux\nA,1.25\nB,<0.3\n",
    "numbers for headings": "Name,Flux,70,160\nA,1.25,1,2\nB,<0.3,3,4\n",
    "a stub on the units row": "\tFlux\tL\nSource\t(mJy)\t(Lsun)\nA\t1.25\t1\nB\t<0.3\t2\n",
    "a split decimal": DELUXE + r"\startdata A & 1 & 25 & 1 \\ \cutinhead{Faint} B & $<$0 & 3 & 2 \enddata",
    "VizieR": "#RESOURCE=x\nName;l_Flux;Flux;Ref\n ; ;mJy; \n-;-;----;---\nA; ;1.25;1,2\nB;<;0.3;4,10\n",
}


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_awkward_layouts(read, content):
    sample = ts.Sample("Flux", data=read(content))
    assert (sample.rows.value.tolist(), sample.detected.tolist()) == ([1.25, 0.3], [True, False])


def test_spaces_in_names_do_not_shift_the_columns(read):
    table = read(
        "Name   Type  log LX   S\n             (erg/s)  (mJy)\nNGC 1  Sy1   42.1     4.2\nNGC 2  Sy2   <41.8    1.8\n"
    )
    assert (table["Name"].tolist(), table["log LX"].tolist(), table["S"].unit) == (
        ["NGC 1", "NGC 2"],
        [42.1, 41.8],
        u.mJy,
    )


def test_rows_without_numbers_at_the_top_are_rows(read):
    rows = "".join(f"star {number}\t\tnot observed {number}\n" for number in range(400))
    for body in (rows, "A\t \t\n" * 400):
        assert len(read(f"Name\tS\tRemark\n\tmJy\t\n{body}C\t1.2\tx\n")) == 401


def test_a_row_with_a_wordy_extra_cell_is_refused_and_not_taken_for_a_note(read):
    with pytest.raises(ts.InputError, match="line 3"):
        read("name,flux,notes\nA,1.2,ok\nB,<0.3,blended with a neighbour, use with care\nC,2,ok\nD,3,ok\n")


@pytest.mark.parametrize("content", ["name,flag,flux\nA,<,1\nB,,2\n", "name,f_flux,flux\nA,<,1\nB,a,2\n"])
def test_limit_signs_under_other_names_cannot_be_forgotten(read, content):
    with pytest.raises(ts.InputError, match="flag"):
        ts.Sample("flux", data=read(content))


@pytest.mark.parametrize("first", ["A,nd", "A,a", "A,", "A,--", "#N/A,1", "Notes,1"])
def test_a_doubtful_row_is_kept(read, first):
    assert len(read(f"name,flux\n{first}\nB,2\nC,3\n{first}\n")) == 4


def test_totals_and_commented_rows_are_reported(read):
    with pytest.warns(ts.TruncsurvWarning, match="'Total' row"):
        assert contents(read(CLEAN + "Total,3.05,4.25\n")) == EXPECTED
    with pytest.warns(ts.TruncsurvWarning, match="line 7"):
        assert contents(read(CLEAN + "#F,3,4\n")) == EXPECTED


def test_thousands_are_read_only_when_the_file_settles_them(read):
    assert read('a,b\n"1,234",0.5\n12,1.5\n')["a"].tolist() == [1234, 12]
    assert read("a;b\n1.234,5;2\n12,5;1\n")["a"].tolist() == [1234.5, 12.5]
    with pytest.raises(ts.InputError, match="'1,234'"):
        ts.Sample("a", data=read("a\tb\n1,234\t5\n12\t6\n"))
    with pytest.raises(ts.InputError, match="'1.234' in 'a'"):
        read("a;b\n1.234;0,5\n12;1,5\n")


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("[10-7W]", u.dex(u.erg / u.s)),
        ("Mearth", u.earthMass),
        ("geoMass", u.earthMass),
        ("ergs/s/cm^2", u.erg / u.s / u.cm**2),
        (r"$10^{-14}$ erg s$^{-1}$ cm$^{-2}$", 1e-14 * u.erg / u.s / u.cm**2),
        (r"$M_\odot$", u.solMass),
        ("µJy", u.uJy),
        ("AB mag", u.ABmag),
        ("log(Msun)", u.dex(u.solMass)),
    ],
)
def test_spellings_of_units(text, unit):
    assert parse_unit(text) == u.Unit(unit)


@pytest.mark.parametrize("text", ["Mpc/h", "h-1 Mpc", "[Msun/h]", "furlongs", "MJ"])
def test_unknown_units_are_labels_that_never_convert(text):
    sample = ts.Sample([1.0, 2, 4], unit=text, detected=[1, 1, 0])
    assert (str(sample.unit), str(ts.kaplan_meier(sample).mean().value.unit)) == (text, text)
    with pytest.raises(ts.InputError, match="cannot be converted"):
        sample.to(u.km / u.s)


def test_units_rows_and_units_in_headings(read):
    table = read("name,S,logM,d [kpc],M(K)\n,(mJy),[Msun],,\nA,1,9,2,-20\nB,2,10,3,-21\n")
    assert [column.unit for column in table.itercols()] == [None, u.mJy, u.dex(u.solMass), u.kpc, None]
    assert ts.Sample("d", data=table).unit == u.kpc
    with pytest.warns(ts.TruncsurvWarning, match="do not line up"):
        assert read("name\tS\tT\n(mJy)\nA\t1\t2\nB\t2\t3\n")["S"].unit is None


def test_a_column_on_its_own_brings_its_limits(read):
    table = read(CLEAN)[:4]
    assert ts.Sample(table["flux"]).n_limits == 2
    table["mag"] = -2.5 * table["flux"]
    for column in (table["flux"][:3], table["flux"] * 2, table["mag"]):
        assert ts.Sample(column).detected.tolist() == ts.Sample(table["flux"]).detected[: len(column)].tolist()
    assert ts.Sample("FLUX", data=read("FLUX,L_FLUX\n1,<\n2,\n")).n_limits == 1


@pytest.mark.parametrize(("values", "unit"), [([1.2, -99, 300], "mJy"), ([0.1, -9999, 5], None), ([18, 99, 21], "mag")])
def test_placeholders_are_refused_until_explained(values, unit):
    with pytest.raises(ts.InputError, match="placeholders.*row 1.*missing_values="):
        ts.Sample(values, unit=unit)
    assert len(ts.Sample(values, unit=unit, missing_values=[values[1]], missing="drop")) == 2
    assert len(ts.Sample(values, unit=unit, missing_values=[])) == 3


@pytest.mark.parametrize("values", [[-120, -99, 40], [-99, -95, -60], [1, 2, 99]])
def test_real_values_that_resemble_placeholders_pass(values):
    assert ts.Sample(values, unit="km/s").values.value.tolist() == values


def test_tables_in_memory():
    vizier = Table(
        {"S": MaskedColumn([1, 2, 3], unit="mJy", dtype="f4"), "l_S": MaskedColumn(["<", "", ""], mask=[0, 1, 1])}
    )
    for data in (vizier, QTable(vizier), vizier.to_pandas(), pd.DataFrame({"S": ["<1", 2, 3.0]})):
        assert ts.Sample("S", data=data).detected.tolist() == [False, True, True]


@pytest.mark.parametrize("format", ["fits", "votable", "ascii.ecsv", "ascii.ipac", "parquet", "hdf5", "xlsx"])
def test_typed_formats_are_recognised_by_content(read, tmp_path, format):
    table = Table(
        {name: [cell or ("" if name[0] == "l" else np.nan) for cell in cells] for name, cells in EXPECTED.items()}
    )
    if format == "xlsx":
        pd.DataFrame([line.split(",") for line in LINES[1:]], columns=LINES[0].split(",")).to_excel(
            tmp_path / "t.xlsx", index=False
        )
    else:
        table.write(str(tmp_path / "t.xlsx"), format=format, **({"path": "data"} if format == "hdf5" else {}))
    sample = ts.Sample("flux", data=read((tmp_path / "t.xlsx").read_bytes()), missing="drop")
    assert (sample.values.tolist(), sample.rows.side.tolist()) == ([1.5, 0.3, -2.75, 4], [0, -1, 0, 1])


def test_format_overrides(read):
    assert read("a;b,c\n1;2,3\n4;5,6\n", format="csv")["c"].tolist() == [3, 6]


def fits_bytes(tmp_path):
    Table({"flux": np.arange(2000.0)}).write(tmp_path / "whole.fits")
    return (tmp_path / "whole.fits").read_bytes()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda _: b"", "empty"),
        (lambda _: np.random.default_rng(0).bytes(3000), "binary"),
        (lambda _: b"name,flux\n", "heading"),
        (lambda _: CLEAN[:-6].encode(), "cut off"),
        (lambda _: gzip.compress(CLEAN.encode() * 50)[:60], "cut off"),
        (lambda folder: fits_bytes(folder)[:9000], "cut off"),
        (lambda _: TABULAR[:-40].encode(), "cut off"),
        (lambda _: CLEAN.replace("C,", "C,7,").encode(), "line 4"),
        (lambda _: CLEAN.replace("B,", '"B,').encode(), "quotation"),
        (lambda _: b"1," * 600_000, "over 1,000,000"),
    ],
)
def test_broken_files_give_one_message(command, tmp_path, make, message):
    (tmp_path / "broken.csv").write_bytes(make(tmp_path))
    status, out, error = command("distribution", tmp_path / "broken.csv", "flux")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("faint_limit", "faint_limt", "Did you mean 'faint_limit'"),
        ("Om0", "Omega", "Om0"),
        ('"60 deg2"', "60", "1622 deg2"),
        ("60 deg2", "60 deg", "solid angle"),
        ("k_correction = 0", "", "no default is right"),
        ("k_correction = 0", 'k_correction = "nowhere.csv"', "nowhere.csv"),
        ("[0.005, 0.2]", '["a", 0.2]', "z_range"),
        ("0.2]", "0.2", "TOML"),
    ],
)
def test_wrong_survey_files_give_one_message(command, tmp_path, old, new, message):
    with open("data/galaxies.toml") as file:
        (tmp_path / "survey.toml").write_text(file.read().replace(old, new))
    status, _, error = command("lf", "data/galaxies.ecsv", "--survey", tmp_path / "survey.toml")
    assert (status, error.count("\n")) == (2, 1)
    assert message in error


CATALOGUES = [
    ("lupus_dust.ipac.txt", "MDust", {"detected": "det"}, 69, 11, u.earthMass),
    ("upper_sco_dust.ipac.txt", "MDust", {"detected": "det", "unit": "Mearth"}, 75, 22, u.earthMass),
    ("apjaa2846t2_mrf.txt", "FCont", {}, 89, 0, u.mJy),
    ("apjaa2846t3_mrf.txt", "F13CO", {}, 89, 53, u.mJy * u.km / u.s),
    ("table_03.tex", "F_C18O", {}, 10, 7, u.mJy * u.km / u.s),
    ("table_03.tex", "M_gas", {}, 10, 3, u.jupiterMass),
    ("apj476413t2_ascii.txt", "F_1.3mm", {}, 210, 95, None),
    ("merloni2003.dat", "LogLR", {}, 149, 20, None),
    ("merloni2003.dat", "Log LX", {}, 149, 14, None),
    ("pleiades_lithium.tsv", "vsini", {"missing": "drop"}, 131, 45, u.km / u.s),
    ("vizier_votable.vot", "Mp", {"missing": "drop"}, 64, 3, u.jupiterMass),
    (
        "amiga/tableb2.dat",
        "log(MHI)",
        {"upper_limit": "l_log(MHI)", "limit_value": "log(MHI)l"},
        844,
        219,
        u.dex(u.solMass),
    ),
    ("tev-000112-sed.ecsv", "dnde", {"limit_value": "dnde_ul"}, 9, 2, u.Unit("1e-13 cm-2 s-1 TeV-1")),
]


@pytest.mark.filterwarnings("ignore:The units on line 6")
@pytest.mark.parametrize(("name", "column", "keywords", "rows", "limits", "unit"), CATALOGUES)
def test_published_catalogues(real_data, command, name, column, keywords, rows, limits, unit):
    table = ts.read(real_data / "catalogues" / name)
    sample = ts.Sample(column, data=table, **keywords)
    assert (len(table), sample.n_limits, sample.unit) == (rows, limits, unit)
    options = [word for key, value in keywords.items() for word in (f"--{key.replace('_', '-')}", value)]
    status, out, _ = command("distribution", real_data / "catalogues" / name, column, *options)
    assert (status, "; ".join(sample.describe()) in out) == (0, True)


def test_catalogues_whose_limits_need_saying(real_data, command):
    folder = real_data / "catalogues"
    assert (
        ts.Sample.from_snr("FCont", error="e_FCont", data=ts.read(folder / "apjaa2846t2_mrf.txt")).n_limits == 89 - 62
    )
    with pytest.raises(ts.InputError, match="upper_limit="):
        ts.Sample("log(MHI)", data=ts.read(folder / "amiga/tableb2.dat"))
    table = ts.read(folder / "xCOLDGASS_PubCat.fits")
    sample = ts.Sample(
        "LOGMH2", data=table, upper_limit=table["FLAG_CO"] == 2, limit_value="LIM_LOGMH2", weights="WEIGHT"
    )
    assert (len(sample), sample.n_limits, sample.values.min() > 7) == (532, 199, True)
    options = "--upper-limit", "FLAG_CO=2", "--limit-value", "LIM_LOGMH2"
    assert "199 limits" in command("distribution", folder / "xCOLDGASS_PubCat.fits", "LOGMH2", *options)[1]
    assert [len(ts.read(folder / f"amiga/tableb{number}.dat")) for number in (1, 3)] == [844, 844]
