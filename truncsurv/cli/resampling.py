"""The options of commands that resample or can share their work."""

import argparse
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import InputError

MAX_JOBS = 1024
SECONDS_TO_CONNECT = 10


def add_random_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("resampling")
    group.add_argument("--seed", "--rng", type=int, default=0, help="the random seed (default 0)")
    workers = group.add_mutually_exclusive_group()
    workers.add_argument("--jobs", "-j", type=int, default=1, metavar="N", help="share the work among N processes")
    workers.add_argument(
        "--scheduler", metavar="ADDRESS", help="share it on a Dask cluster, such as tcp://127.0.0.1:8786"
    )
    group.add_argument("--no-progress", dest="progress", action="store_false", help="never show a progress bar")


@contextmanager
def _processes(jobs: int) -> Iterator[Any]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # The workers leave Ctrl-C to this process, which ends them.
    with ProcessPoolExecutor(jobs, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)) as pool:
        try:
            yield pool
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.kill()
            raise


@contextmanager
def random_keywords(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The keywords ``rng``, ``executor`` and ``progress``, with workers that last as long as the block."""
    if not 1 <= options.jobs <= MAX_JOBS:
        raise InputError(f"--jobs must be from 1 to {MAX_JOBS}, not {options.jobs}.")
    keywords = {"rng": options.seed, "progress": options.progress}
    if options.scheduler is not None:
        try:
            from distributed import Client

            workers = Client(options.scheduler, timeout=SECONDS_TO_CONNECT)
        except ImportError as error:
            raise InputError('--scheduler needs the "dask" extra: pip install ".[dask]".') from error
        except ValueError as error:
            raise InputError(f"--scheduler needs an address such as tcp://127.0.0.1:8786: {error}") from error
    elif options.jobs > 1:
        workers = _processes(options.jobs)
    else:
        yield keywords
        return
    with workers as executor:
        yield keywords | {"executor": executor}
