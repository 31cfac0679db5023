import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import astropy.units as u
import dask.dataframe
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import truncsurv as ts
from truncsurv.results import progress
from validation import mock_surveys as mocks
from validation.mock_surveys import bare


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        yield executor


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def resampled_numbers(executor):
    rng = np.random.default_rng(0)
    x, z, noise, other = rng.normal(size=(4, 200))
    y, keywords = ts.Sample(np.maximum(x + noise, -1), upper_limit=x + noise < -1), {"executor": executor, "rng": 5}
    few, seen, catalog = (
        keywords | {"n_resamples": 20},
        x + noise > -1,
        mocks.catalog(mocks.quasar_survey(30), mocks.EVOLVING),
    )
    selection = {"data": {"y": x + noise, "x": x, "z": z}, "selected": z + other > -0.5, "selection": ["x", "z"]}
    fits = [
        ts.clad(y, {"x": x}, **few),
        ts.symmetric_least_squares(ts.Sample(y.values[seen], truncation=(-1, None)), {"x": x[seen]}, **few),
        ts.schmitt(ts.Sample(np.maximum(x, -1), upper_limit=x < -1), y, **few),
        ts.heckman("y", ["x"], **selection, **few),
        ts.errors_in_variables(x, y, chains=2, **keywords),
    ]
    return [
        *(error for fit in fits for error in fit.errors.values()),
        *(
            test.error
            for test in (
                ts.kendall_tau(x, y, **few),
                ts.spearman_rho(x, y, **few),
                ts.partial_kendall_tau(x, y, z, **few),
            )
        ),
        ts.compare(y, by=z > 0, permutations=999, **keywords).pvalue,
        *bare(ts.lf.cminus(catalog, [-28, -27, -26], law=lambda z, k: (1 + z) ** k, **few).to_table()["phi_error"]),
        *bare(ts.lf.density_evolution(catalog, [0.3, 1, 2.5], **few).to_table()["error"]),
        ts.lf.kelly(catalog, components=1, chains=2, **keywords).total_number.value,
    ]


def test_every_executor_gives_the_same_numbers(pool, client):
    expected = resampled_numbers(None)
    assert np.isfinite(expected).all()
    for executor in (pool, client.get_executor(), client):
        assert_array_equal(resampled_numbers(executor), expected)


def test_the_data_go_to_each_worker_once(pool):
    sent = []

    class Counting:
        _max_workers = 2

        def submit(self, function, *arguments):
            sent.append(sum(len(each) for each in arguments if isinstance(each, bytes)))
            return pool.submit(function, *arguments)

    x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    ts.kendall_tau(x, y, n_resamples=200, executor=Counting())
    assert len(sent) > 6
    assert 2 <= np.count_nonzero(sent) <= 4


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    frame = mocks.survey(faint_limit="18 mag").simulate(mocks.SCHECHTER, luminosity_range=(-25, -15), rng=0).to_pandas()
    frame = frame.sort_values("flux").assign(share=lambda rows: 1 - rows["z"], unused="text")
    folder = tmp_path_factory.mktemp("parquet")
    dask.dataframe.from_pandas(frame.reset_index(drop=True), npartitions=9).to_parquet(folder)
    return frame, folder


@pytest.mark.parametrize("on_cluster", [False, True])
def test_partitions_give_the_result_in_memory(parquet, client, on_cluster):
    whole, parts = (
        mocks.survey().observe(each, completeness="share")
        for each in (parquet[0], dask.dataframe.read_parquet(parquet[1]))
    )
    with dask.config.set(scheduler=client if on_cluster else "threads"):
        for method in (ts.lf.vmax, ts.lf.page_carrera):
            found, expected = (
                method(each, mocks.GALAXY_BINS, [0.005, 0.08, 0.15]).to_table() for each in (parts, whole)
            )
            assert_allclose(
                [bare(column) for column in found.itercols()],
                [bare(column) for column in expected.itercols()],
                rtol=1e-12,
            )
        assert_allclose(ts.lf.v_over_vmax(parts).z, ts.lf.v_over_vmax(whole).z)
    assert parts.describe() == whole.describe()
    assert parts.tallies == whole.tallies == parts.compute().tallies


@pytest.mark.parametrize("kind", ["own limits", "quantity", "z_max", "area curve", "selection"])
def test_partitions_work_under_every_selection(parquet, kind):
    rng = np.random.default_rng(0)
    frame = parquet[0].assign(limit=lambda rows: rng.uniform(17, 18, len(rows)), z_max=lambda rows: 1.3 * rows["z"])
    frame["logM"] = 2 - 0.4 * frame["luminosity"] + rng.normal(0, 0.1, len(frame))
    survey, columns = {
        "own limits": (mocks.survey(faint_limit="limit", limit_unit="mag"), {}),
        "quantity": (mocks.survey(), {"quantity": "logM", "quantity_unit": "dex(Msun)"}),
        "z_max": (mocks.survey(), {"z_max": "z_max"}),
        "area curve": (replace(mocks.survey(), area=ts.area_curve([17, 17.5] * u.mag, 50 * u.deg**2)), {}),
        "selection": (mocks.survey(selection=lambda magnitude, z: 1 - z), {}),
    }[kind]
    whole, parts = (
        survey.observe(each, **columns) for each in (frame, dask.dataframe.from_pandas(frame, npartitions=5))
    )
    bins = np.arange(9, 11.6, 0.5) if kind == "quantity" else mocks.GALAXY_BINS
    with dask.config.set(scheduler="threads"):
        for method in (ts.lf.vmax, ts.lf.page_carrera):
            found, expected = (method(each, bins, [0.005, 0.08, 0.15]).to_table() for each in (parts, whole))
            for name in expected.colnames:
                assert_allclose(bare(found[name]), bare(expected[name]), rtol=1e-6, err_msg=name)
        assert_allclose(ts.lf.v_over_vmax(parts).z, ts.lf.v_over_vmax(whole).z, atol=1e-3)


@pytest.mark.parametrize(
    "call",
    [ts.fit_evolution, ts.lf.schafer, lambda catalog: ts.lf.cminus(catalog, [-22, -21]), lambda catalog: catalog.z],
)
def test_a_method_that_needs_all_rows_says_so(parquet, call):
    with pytest.raises(ts.InputError, match="all the rows at once"):
        call(mocks.survey().observe(dask.dataframe.read_parquet(parquet[1])))


def test_the_command_line_shares_its_work(command, client, parquet):
    fit = "regress", "data/disks.csv", "Mdust", "Mstar", "--method", "schmitt", "--bins", 10
    folder = "lf", parquet[1], "--survey", "data/galaxies.toml", "--method", "vmax"
    for arguments in (fit, folder):
        alone = command(*arguments)
        assert alone[0] == 0
        assert (
            command(*arguments, "--jobs", 2)[:2]
            == command(*arguments, "--scheduler", client.scheduler.address)[:2]
            == alone[:2]
        )


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
@pytest.mark.parametrize(
    ("ending", "message", "status"),
    [
        (lambda process, _: os.killpg(process.pid, signal.SIGINT), "truncsurv: interrupted", 130),
        (lambda process, _: process.terminate(), "truncsurv: interrupted", 143),
        (lambda _, workers: workers[-1].kill(), "truncsurv: error: A worker was killed", 2),
    ],
    ids=["Ctrl-C", "SIGTERM", "a killed worker"],
)
def test_an_interrupt_leaves_no_workers_and_no_files(ending, message, status, tmp_path):
    arguments = ["correlate", "data/disks.csv", "Mstar", "Mdust", "--n-resamples", "900000", "--jobs", "2", "--output"]
    restore = {
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        "start_new_session": True,
    }
    with subprocess.Popen(
        [sys.executable, "-m", "truncsurv", *arguments, tmp_path / "t.ecsv"],
        stderr=subprocess.PIPE,
        text=True,
        **restore,
    ) as process:
        while len(workers := psutil.Process(process.pid).children(recursive=True)) < 2 and process.poll() is None:
            time.sleep(0.1)
        time.sleep(0.5)
        ending(process, workers)
        (line,) = process.communicate(timeout=60)[1].splitlines()
        assert (line[: len(message)], process.returncode) == (message, status)
    assert (psutil.wait_procs(workers, timeout=10)[1], list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize(
    ("is_terminal", "show", "expected"), [(True, True, True), (True, False, False), (False, True, False)]
)
def test_a_bar_appears_only_on_a_terminal(monkeypatch, capsys, is_terminal, show, expected):
    monkeypatch.setattr(progress, "SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    ts.kendall_tau([1, 2, 3, 4], [1, 3, 2, 4], n_resamples=20, progress=show).interval()
    assert ("0/20" in capsys.readouterr().err) == expected


def test_a_billion_bins_are_refused(command):
    status, _, error = command("lf", "data/galaxies.ecsv", "--survey", "data/galaxies.toml", "--bins", -25, -15, 1e-8)
    assert (status, "1e+09" in error) == (2, True)
