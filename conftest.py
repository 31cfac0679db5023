"""Fixtures for the tests, and the names that docstring examples take as imported."""

import json
import os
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


@pytest.fixture(autouse=True)
def _in_the_checkout(doctest_namespace, monkeypatch):
    import matplotlib.pyplot as plt

    doctest_namespace.update(ts=ts, u=u, np=np, Table=Table)
    monkeypatch.chdir(ROOT)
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
