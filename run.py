"""Run the demonstration, the checks or the benchmarks, or build the manual, in a virtual environment made here.

python run.py demo | test | docs | benchmark [ARGUMENT ...]
"""

import hashlib
import os
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
DEMO = (
    "-m truncsurv lf data/quasars.ecsv --survey data/quasars.toml --z-bins 0.4 0.8 1.2 1.7 2.2 "
    "--output output/demo_lf.ecsv --plot output/demo_lf.png --overwrite"
)
SPHINX = "-m sphinx -W -E -q docs docs/_build"
PYTEST = "-m pytest -q -n 2 --dist worksteal"
# Each task: the extras that it installs, and its steps. All but the last run together; further arguments go to it.
TASKS = {
    "demo": ("", [DEMO]),
    "test": ("[test]", ["-m ruff check", "-m ruff format --check", "-m mypy", SPHINX, PYTEST]),
    "docs": ("[docs]", [SPHINX]),
    "benchmark": ("[benchmark]", ["-m benchmarks"]),
}
WRITTEN = {"demo": "output/demo_lf.ecsv and output/demo_lf.png", "docs": "docs/_build/index.html"}


def python(*arguments):
    # One BLAS thread: the matrices are small, and tests and benchmarks share the cores.
    single = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    # The libraries are installed uncompiled, so each process that a test starts would otherwise compile them again.
    keep_bytecode = {"PYTHONDONTWRITEBYTECODE": ""}
    if status := subprocess.run([PYTHON, *arguments], cwd=ROOT, env=os.environ | single | keep_bytecode).returncode:
        sys.exit(status)


def install(extras):
    """Install the package, unless this pyproject.toml has been installed here already."""
    stamp = (
        ENVIRONMENT / hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + f"{extras}{ROOT}".encode()).hexdigest()
    )
    if not stamp.exists():
        if not PYTHON.exists():
            venv.create(ENVIRONMENT, with_pip=True)
        python("-m", "pip", "install", "--quiet", "--no-compile", "--editable", f".{extras}")
        stamp.touch()


def main():
    if sys.version_info < (3, 14):  # noqa: UP036
        sys.exit("truncsurv needs Python 3.14 or later.")
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    extras, steps = TASKS[sys.argv[1]]
    install(extras)
    (ROOT / "output").mkdir(exist_ok=True)
    *checks, last = map(str.split, steps)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda check: python(*check), checks))
    python(*last, *sys.argv[2:])
    if written := WRITTEN.get(sys.argv[1]):
        print("Wrote", written)


if __name__ == "__main__":
    main()
