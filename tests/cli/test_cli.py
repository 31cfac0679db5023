import subprocess
import sys

import pytest
from astropy.table import Table
from numpy.testing import assert_allclose

import truncsurv as ts
from benchmarks import inputs
from truncsurv.cli import lf


@pytest.fixture
def fluxes(tmp_path):
    path = tmp_path / "fluxes.csv"
    path.write_text("S,seen,field,floor\n1,1,a,0\n2,0,a,0\n3,1,a,2\n4,1,b,0\n5,1,b,1\n6,1,b,1\n")
    return path


def test_distribution_prints_and_writes(command, fluxes, tmp_path):
    status, out, _ = command(
        "distribution", fluxes, "S", "--unit", "mJy", "--detected", "seen", "-o", tmp_path / "d.ecsv"
    )
    assert status == 0
    assert "mean: 3.33 +/- " in out
    assert "1 limit: true S < listed value (fainter)" in out
    assert_allclose(ts.read(tmp_path / "d.ecsv")["cdf"], [2 / 6, 3 / 6, 4 / 6, 5 / 6, 1])


def test_groups_and_truncation(command, fluxes, tmp_path):
    outputs = "--output", tmp_path / "d.ecsv", "--plot", tmp_path / "d.pdf"
    status, out, _ = command("distribution", fluxes, "S", "--truncation", "floor", "none", "--by", "field", *outputs)
    assert (status, out.count("Lynden-Bell-Woodroffe")) == (0, 2)
    assert Table.read(tmp_path / "d.ecsv")["field"].tolist() == list("aaabbb")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Sx"], "Did you mean 'S'"),
        (["S", "--detected", "seen"], "As options: --unit, --detected, --upper-limit, --lower-limit."),
        (["S", "--truncation", "-1e-3", "4"], "rows 4, 5"),
        (["S", "--plot", "figure.doc"], ".png"),
        (["S", "--level", "95"], "0.95"),
        (["S", "--nonsense"], "unrecognized"),
    ],
)
def test_bad_input_is_one_line_and_no_file(command, fluxes, tmp_path, arguments, message):
    status, out, error = command("distribution", fluxes, *arguments, "--output", tmp_path / "d.ecsv")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert list(tmp_path.iterdir()) == [fluxes]


def test_nothing_is_overwritten_unasked(command, fluxes, tmp_path):
    target = tmp_path / "d.csv"
    target.write_text("mine")
    status, _, error = command("distribution", fluxes, "S", "--output", target)
    assert (status, target.read_text(), "--overwrite" in error) == (2, "mine", True)
    assert command("distribution", fluxes, "S", "--output", target, "--overwrite")[0] == 0
    assert command("distribution", fluxes, "S", "--output", fluxes, "--overwrite")[0] == 2


def test_a_simulated_radio_survey_gives_back_its_function(command, tmp_path):
    model = "--model", "double-power-law", "--params", "phi_star=8e-6", "l_star=4e24", "alpha=-1.5", "beta=-2.3"
    mock, survey = tmp_path / "mock.ecsv", ("--survey", "data/radio.toml")
    assert command("simulate", *survey, *model, "--luminosity-range", "1e21", "1e28", "-o", mock)[0] == 0
    assert (
        command("lf", mock, *survey, "--method", "vmax", "--bins", 24.5, 24.7, 0.2, "-o", tmp_path / "lf.ecsv")[0] == 0
    )
    row = ts.read(tmp_path / "lf.ecsv")[0]
    assert abs(row["phi"] - 4e-6) < 3 * row["phi_error"] < 1e-6


@pytest.mark.parametrize(
    "options",
    [
        ("swml",),
        ("schafer",),
        ("kelly",),
        ("v_over_vmax", "--empty", "data/quasars.toml"),
        ("cumulative", "--n-resamples", 20),
        ("completeness_test",),
        ("density-evolution", "--brighter-than", -23),
        (
            "fit",
            "--model",
            "double-power-law",
            "--params",
            "k_luminosity=3",
            "m_star=-22",
            "alpha=-1.5",
            "--fix",
            "alpha",
        ),
    ],
    ids=lambda options: options[0],
)
def test_every_luminosity_function_runs(command, tmp_path, options):
    outputs = "-o", tmp_path / "lf.fits", "--plot", tmp_path / "lf.png"
    outputs += ("--z-bins", 0.4, 1, 2.2) if "z_bins" in lf.METHODS[options[0].replace("-", "_")] else ()
    status, out, error = command(
        "lf", "data/quasars.ecsv", "--survey", "data/quasars.toml", "--method", *options, *outputs
    )
    assert (status, error) == (0, "")
    assert ts.read(tmp_path / "lf.fits").meta["method"] == out.partition("\n")[0]


def test_the_module_runs_as_a_program():
    done = subprocess.run([sys.executable, "-m", "truncsurv", "--version"], capture_output=True, text=True, check=True)
    assert done.stdout == f"truncsurv {ts.__version__}\n"


def disks():
    table = ts.read("data/disks.csv")
    return ts.Sample("Mstar", data=table), ts.Sample("Mdust", data=table)


def test_compare_groups_and_files(command, tmp_path):
    assert (
        command(
            "compare",
            "data/disks.csv",
            "Mdust",
            "--by",
            "region",
            "-o",
            tmp_path / "t.ecsv",
            "--plot",
            tmp_path / "t.png",
        )[0]
        == 0
    )
    assert_allclose(
        ts.read(tmp_path / "t.ecsv")["pvalue"], ts.compare(disks()[1], by="region", test="all").to_table()["pvalue"]
    )
    assert (
        command("compare", "data/disks.csv", "Mdust", "--against", "data/disks.csv", "-o", tmp_path / "same.csv")[0]
        == 0
    )
    assert_allclose(ts.read(tmp_path / "same.csv")["pvalue"], 1)


def test_correlate_at_fixed_distance(command, tmp_path):
    options = "--given", "distance", "--n-resamples", 20, "-o", tmp_path / "t.ecsv", "--plot", tmp_path / "t.png"
    assert command("correlate", "data/disks.csv", "Mstar", "Mdust", *options)[0] == 0
    assert_allclose(ts.read(tmp_path / "t.ecsv")["z"], ts.partial_kendall_tau(*disks(), "distance").z)


@pytest.mark.parametrize(
    "method", ["tobit", "buckley_james", "cox", "akritas_theil_sen", "schmitt", "errors_in_variables"]
)
def test_regress_agrees_with_python(command, tmp_path, method):
    options = "--log10", "--x-log10", "--method", method, "-o", tmp_path / "t.ecsv", "--plot", tmp_path / "t.png"
    assert command("regress", "data/disks.csv", "Mdust", "Mstar", *options)[0] == 0
    x, y = (sample.log10() for sample in disks())
    if method == "errors_in_variables":
        x = ts.Sample("Mstar", data=ts.read("data/disks.csv"), error="e_Mstar").log10()
    fit = getattr(ts, method)(*((y, {"x": x}) if method in ("tobit", "buckley_james", "cox") else (x, y)))
    assert_allclose(ts.read(tmp_path / "t.ecsv")["estimate"], fit.to_table()["estimate"])


@pytest.mark.parametrize(
    "options",
    [
        ("--method", "heckman", "--selected", "lfp", "--selection", "educ", "kids5", "age"),
        ("--method", "clad", "--upper-limit", "lfp=0", "--n-resamples", 20),
        ("--method", "symmetric-least-squares", "--upper-limit", "lfp=0"),
        ("--scale", "age", "--distribution", "t", "--df", 5, "--upper-limit", "lfp=0"),
    ],
)
def test_regress_on_selected_and_thresholded_data(command, real_data, options):
    status, out, _ = command("regress", real_data / "reference/mroz.csv", "hours", "exper", "educ", *options)
    assert (status, "exper" in out) == (0, True)


def test_an_option_of_another_method_is_refused(command):
    status, _, error = command("regress", "data/disks.csv", "Mdust", "Mstar", "--method", "cox", "--robust")
    assert (status, "--robust applies only to --method tobit" in error) == (2, True)


def test_errors_on_x_are_not_accepted_and_ignored(command):
    status, _, error = command("regress", "data/disks.csv", "Mdust", "Mstar", "--x-error", 0.1)
    assert (status, "errors_in_variables" in error) == (2, True)


def test_an_option_of_another_luminosity_function_is_refused(command):
    status, _, error = command("lf", "data/galaxies.ecsv", "--survey", "data/galaxies.toml", "--fix", "alpha")
    assert (status, "only to --method fit" in error) == (2, True)


def test_a_method_that_removes_no_evolution_may_be_told_to_remove_none(command):
    arguments = "lf", "data/quasars.ecsv", "--survey", "data/quasars.toml", "--method", "vmax"
    assert command(*arguments, "--evolution", "none")[:2] == (0, command(*arguments)[1])
    assert command(*arguments, "--evolution", "3")[0] == 2


def test_an_evolving_model_starts_from_the_de_evolved_objects(command, tmp_path):
    survey = "--survey", "benchmarks/survey.toml", "--model", "double_power_law", "--params", "k_luminosity=2.5"
    inputs.quasars(10_000).write(tmp_path / "q.ecsv")
    assert command("lf", tmp_path / "q.ecsv", "--method", "fit", *survey, "--output", tmp_path / "fit.ecsv")[0] == 0
    assert ts.read(tmp_path / "fit.ecsv")["estimate"][-1] == pytest.approx(3, abs=0.15)
