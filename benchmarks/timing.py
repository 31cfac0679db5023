"""Best-of-several timing, in Python and in R."""

import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil


class Peer(NamedTuple):
    name: str
    target: float
    """How many times faster truncsurv should be."""
    run: Callable
    """Returns the peer's time and its answer."""
    tolerance: float = 1e-6


def timed(call, answer):
    """The clock runs until the answer has been read from the result."""
    return best_time(lambda: answer(call()))


def best_time(call, seconds=1.0, most=200, fewest=2):
    """The shortest of as many runs as fit in about ``seconds`` (at least ``fewest``), and the last result."""
    times = []
    while len(times) < fewest or (sum(times) < seconds and len(times) < most):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        if times[0] > 10:
            break
    return min(times), result


def peak_megabytes(call):
    """The most memory that the call holds at once, beyond its inputs."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def run_python(*arguments):
    """The seconds that a new Python takes, the peak resident megabytes of it and its workers, and what it prints."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        if process.returncode:
            raise RuntimeError(f"python {' '.join(map(str, arguments))} ended with status {process.returncode}")
        output.seek(0)
        return time.perf_counter() - start, peak / 1e6, output.read()


def time_in_r(package, columns, call, answer, repeats=3):
    """The best time of an R expression on the data frame ``d``, and the numbers that ``answer`` reads from ``fit``."""
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", f"library({package})"], capture_output=True).returncode
    ):
        raise ImportError(f"R package {package}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        np.savetxt(path, np.column_stack(list(columns.values())), "%.17g", ",", header=",".join(columns), comments="")
        script = f"""suppressMessages(library({package})); d <- read.csv("{path.as_posix()}")
            best <- min(sapply(seq_len({repeats}), function(i) system.time(fit <<- {call})[["elapsed"]]))
            cat(format(c(best, {answer}), digits = 15))"""
        output = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout
    seconds, *numbers = map(float, output.split())
    return seconds, np.array(numbers)


def show(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))
