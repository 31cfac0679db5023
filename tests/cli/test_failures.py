"""No input is overwritten, no option is ignored, and every failure is one line with its cause."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import truncsurv as ts
from truncsurv.cli import correlate, lf, regress
from truncsurv.cli.main import build_parser
from truncsurv.cli.methods import manual_table, spelt, takers

DUST = "distribution", "data/disks.csv", "Mdust"
posix = pytest.mark.skipif(os.name == "nt", reason="needs links, modes and signals")


def one_line(outcome):
    status, _, errors = outcome
    (line,) = errors.splitlines()
    assert status != 0
    return line


@pytest.mark.parametrize("key", ['k_correction = "k.csv"', 'completeness = "k.csv"', 'selection = "k.csv"'])
@pytest.mark.parametrize("role", ["--survey", "--empty"])
def test_a_file_that_a_survey_names_is_never_overwritten(key, role, command, tmp_path):
    (tmp_path / "k.csv").write_text("z,K\n0,0\n1,0.1\n")
    (tmp_path / "s.toml").write_text(f'area = "1 deg2"\n{key}')
    line = "lf", "data/galaxies.ecsv", "--survey", "data/galaxies.toml", role, tmp_path / "s.toml"
    assert "is an input" in one_line(command(*line, "-o", tmp_path / "k.csv", "--overwrite"))
    assert (tmp_path / "k.csv").read_text() == "z,K\n0,0\n1,0.1\n"


@posix
def test_another_name_for_the_input_is_still_the_input(command, tmp_path):
    shutil.copy("data/disks.csv", tmp_path / "a.csv")
    os.link(tmp_path / "a.csv", tmp_path / "b.csv")
    line = "distribution", tmp_path / "a.csv", "Mdust", "-o", tmp_path / "b.csv", "--overwrite"
    assert "is an input" in one_line(command(*line))


@posix
def test_a_link_is_written_through_and_a_mode_is_kept(command, tmp_path):
    target, link = tmp_path / "private.ecsv", tmp_path / "link.ecsv"
    target.touch(0o600)
    link.symlink_to(target)
    assert command(*DUST, "-o", link, "--overwrite")[0] == 0
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert ts.read(target).meta["method"] == "Kaplan-Meier"


VALUES = {
    "bins": ["-23", "-20", "1"],
    "z_bins": ["0.4", "1", "2.2"],
    "level": ["0.95"],
    "within": ["-26", "-23"],
    "model": ["double-power-law"],
    "params": ["alpha=-1"],
    "estimator": ["two-step"],
    "distribution": ["logistic"],
    "scheduler": ["unused"],
    "robust": [],
    "exact_covariates": [],
    "conditional": [],
}
LINES = {
    lf: ["lf", "data/quasars.ecsv", "--survey", "data/quasars.toml"],
    regress: ["regress", "data/disks.csv", "Mdust", "Mstar"],
    correlate: ["correlate", "data/disks.csv", "Mstar", "Mdust"],
}


@pytest.mark.parametrize("module", LINES, ids=lambda module: module.__name__)
def test_every_option_is_refused_by_every_method_that_does_not_take_it(module, command):
    for name, taken_by in takers(module.METHODS).items():
        value = ["5"] if (module, name) == (regress, "bins") else VALUES.get(name, ["5"])
        for method in set(module.METHODS) - set(taken_by):
            outcome = command(*LINES[module], "--method", method, spelt(name), *value)
            assert f"{spelt(name)} applies only to" in one_line(outcome)


class Called(Exception):
    pass


@pytest.mark.parametrize("module", [lf, regress], ids=lambda module: module.__name__)
def test_every_option_reaches_every_method_that_takes_it(module, monkeypatch):
    def stop(*arguments, **keywords):
        raise Called(repr((arguments[1:], keywords)))

    def call(*more):
        options = build_parser().parse_args([*LINES[module], *more])
        with pytest.raises(Called) as called:
            options.run(options)
        return str(called.value)

    needed = {"heckman": ["--selected", "region=old", "--selection", "distance"], "fit": ["--params", "m_star=-23"]}
    values = VALUES | {"selected": ["region=young"], "selection": ["Mstar"], "fix": ["m_star"], "evolve": ["alpha=1"]}
    values |= {"bins": ["5"]} if module is regress else {}
    monkeypatch.setattr(ts.lf, "jackknife", stop)
    monkeypatch.setattr(ts.lf.models.SchechterMag, "__repr__", lambda model: f"{model.parameters} {model.fixed}")
    for method, names in module.METHODS.items():
        monkeypatch.setattr(ts.lf if module is lf else ts, method, stop)
        common = ["--method", method, *needed.get(method, [])]
        plain = call(*common)
        # The level, and a smooth method's bins, shape only the output. Workers have their own tests.
        for name in set(names) - {"level", "jobs", "scheduler", *(lf.BINS if method in lf.SMOOTH else ())}:
            assert call(*common, spelt(name), *values.get(name, ["5"])) != plain, (method, name)


@pytest.mark.parametrize("method", ["fit", "schafer", "v_over_vmax"])
def test_slices_that_nothing_would_show_are_refused(method, command):
    assert "--z-bins" in one_line(command(*LINES[lf], "--method", method, "--z-bins", 0.4, 1, 2.2))


@pytest.mark.parametrize(
    "line",
    [
        DUST,
        LINES[regress],
        [*LINES[correlate], "--n-resamples", 50],
        *([*LINES[lf], "--method", method] for method in ("vmax", "fit", "schafer")),
        [*LINES[lf], "--method", "cumulative", "--n-resamples", 20],
        [*LINES[lf], "--method", "density_evolution", "--n-resamples", 20],
        ["counts", "data/radio.ecsv", "flux", "--survey", "data/radio.toml"],
    ],
    ids=lambda line: " ".join(map(str, line)),
)
def test_the_level_shows_in_the_summary(line, command):
    narrow, wide = (command(*line, "--level", level)[1].partition("Intervals")[2] for level in (0.5, 0.99))
    assert narrow.splitlines()[1:] != wide.splitlines()[1:]


def test_missing_values_hold_in_regress(command, tmp_path):
    rows = ["1.1,1,1,3", "2.3,2,1,1", "2.8,3,1,4", "4.4,4,1,2", "4.9,5,1,6", "6.2,6,1,2.5", ",7,0,2", ",2.5,0,3.5"]
    (tmp_path / "clean.csv").write_text("\n".join(["y,x,seen,push", *rows[:6]]))
    (tmp_path / "t.csv").write_text("\n".join(["y,x,seen,push", *rows, "9.9,0,1,5"]))
    blanks = "--missing-values", 0, "--missing", "drop"
    clean, found = (command("regress", tmp_path / name, "y", "x", *blanks)[1] for name in ("clean.csv", "t.csv"))
    assert found.splitlines()[:5] == clean.splitlines()[:5]
    selection = "--method", "heckman", "--selected", "seen", "--selection", "push"
    assert "row 8" in one_line(command("regress", tmp_path / "t.csv", "y", "x", *selection, "--missing-values", 0))


@pytest.mark.parametrize("module", [lf, regress], ids=lambda module: module.__name__)
def test_the_manual_has_the_table_of_options(module):
    assert manual_table(module.METHODS) in Path("docs/commands.md").read_text(encoding="utf-8")


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


def test_a_full_disk_under_a_figure_is_named(command, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", failing(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))))
    line = one_line(command(*DUST, "-o", tmp_path / "t.ecsv", "--plot", tmp_path / "t.pdf"))
    assert ("t.pdf: No space left" in line, list(tmp_path.iterdir())) == (True, [])


def test_too_little_memory_is_not_damage(command, monkeypatch):
    monkeypatch.setattr("truncsurv.io.reader.read_plain_text", failing(MemoryError()))
    assert "not enough memory" in one_line(command(*DUST))


def test_deep_nesting_in_a_survey_file_is_named(command, tmp_path):
    (tmp_path / "s.toml").write_text("area = " + "[" * 5000 + "]" * 5000)
    assert "nested too deeply" in one_line(command("lf", "data/quasars.ecsv", "--survey", tmp_path / "s.toml"))


def test_closed_output_is_named(command, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert "output is closed" in one_line(command(*DUST))


@posix
def test_an_interrupt_that_an_import_hides_is_still_an_interrupt(command, monkeypatch):
    def load(*_, **__):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ImportError("numpy failed to load") from None

    monkeypatch.setattr("truncsurv.io.reader.read_plain_text", load)
    assert command(*DUST) == (143, "", "truncsurv: interrupted\n")


@posix
def test_a_signal_while_writing_leaves_no_scratch_folder(command, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", lambda *_: signal.raise_signal(signal.SIGTERM))
    status = command(*DUST, "-o", tmp_path / "t.ecsv", "--plot", tmp_path / "t.png")[0]
    assert (status, list(tmp_path.iterdir())) == (143, [])


def test_a_cluster_that_closes_is_named():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        line = [*LINES[correlate], "--n-resamples", "900000", "--scheduler", cluster.scheduler_address]
        with subprocess.Popen([sys.executable, "-m", "truncsurv", *line], stderr=subprocess.PIPE, text=True) as process:
            watchdog = threading.Timer(60, process.kill)
            watchdog.start()
            while not cluster.scheduler.tasks and process.poll() is None:
                time.sleep(0.05)
            cluster.close()
            errors = process.communicate()[1]
            watchdog.cancel()
    assert "closed before the work was done" in one_line((process.returncode, "", errors))


def test_the_main_job_needs_neither_pandas_nor_lifelines(tmp_path):
    script = (
        "import sys; sys.modules['pandas'] = sys.modules['lifelines'] = None; from truncsurv.cli.main import main; "
        "sys.exit(main(sys.argv[1:]) or main('regress data/disks.csv Mdust Mstar --method cox'.split()))"
    )
    line = [*LINES[lf], "--plot", tmp_path / "lf.png"]
    assert subprocess.run([sys.executable, "-c", script, *line], capture_output=True).returncode == 0
