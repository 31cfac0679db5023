"""Fixtures for the tests, and the setting in which the examples of docstrings and of the manual run."""

import gc
import json
import os
import re
import shutil
from pathlib import Path

import astropy.units as u
import matplotlib
import numpy as np
import pytest
from astropy.table import Table
from hypothesis import HealthCheck, settings

import truncsurv as ts

ROOT = Path(__file__).parent
matplotlib.use("Agg")
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
collect_ignore_glob = ["docs/*.py", "docs/_build", "docs/api"]


def pytest_itemcollected(item):
    """End an example's expected output at the Markdown fence, which doctest would take for part of it."""
    if item.path.suffix == ".md":
        fence = re.compile(r"^\s*```.*", re.MULTILINE | re.DOTALL)
        for example in item.dtest.examples:
            example.want = fence.sub("", example.want)
            example.exc_msg = example.exc_msg and fence.sub("", example.exc_msg)


def pytest_collection_finish():
    """The collector would otherwise walk every imported library again, hundreds of times."""
    gc.freeze()


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Work in an empty folder that has a copy of data/, so that examples can write files."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def _setting(doctest_namespace, monkeypatch, request):
    import matplotlib.pyplot as plt

    doctest_namespace.update(ts=ts, u=u, np=np, Table=Table)
    monkeypatch.chdir(ROOT)
    if request.node.path.suffix == ".md":
        request.getfixturevalue("scratch")
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("TRUNCSURV_REQUIRE_DATA") else pytest.skip)("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def reference(real_data):
    """The table and the values from R of one reference data set."""

    def load(name):
        folder = real_data / "reference"
        return Table.read(folder / f"{name}.csv"), json.loads((folder / f"{name}.json").read_text())

    return load


@pytest.fixture(scope="session")
def sdss(real_data):
    """The SDSS quasars: as they are, and with the published completeness weights."""
    survey, table = ts.Survey.read(real_data / "sdss/survey.toml"), ts.read(real_data / "sdss/quasars.ecsv")
    weighted = survey.observe(table, z="z", flux="imag", completeness="Cor", min_completeness=1 / 3)
    return survey.observe(table, z="z", flux="imag"), weighted


@pytest.fixture
def command(capsys):
    """Run the command line, and return its exit status, output and errors."""
    from truncsurv.cli.main import main

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
