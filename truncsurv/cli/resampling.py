"""The options of commands that resample or can share their work."""

import argparse
import logging
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from typing import Any

from ..errors import InputError, TruncsurvError

MAX_JOBS = 1024
SECONDS_TO_CONNECT = 10
WORKER_KILLED = "A worker was killed before it finished, perhaps for lack of memory. Try fewer workers."


def add_random_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("resampling")
    group.add_argument("--seed", "--rng", type=int, default=0, help="the random seed (default 0)")
    workers = group.add_mutually_exclusive_group()
    workers.add_argument("--jobs", "-j", type=int, default=1, metavar="N", help="share the work among N processes")
    workers.add_argument(
        "--scheduler", metavar="ADDRESS", help="share it on a Dask cluster, such as tcp://127.0.0.1:8786"
    )
    group.add_argument("--no-progress", dest="progress", action="store_false", help="never show a progress bar")


def _prepare_worker() -> None:
    """Workers leave Ctrl-C to the command, which ends them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError('--scheduler needs the "dask" extra: pip install ".[dask]".') from error
    # Dask, Tornado and asyncio log until the process ends, and would bury the one line that says what happened.
    logging.disable(logging.CRITICAL)
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)
    except ValueError as error:
        raise InputError(f"--scheduler needs an address such as tcp://127.0.0.1:8786: {error}") from error
    with client:
        try:
            yield client
        except KilledWorker as error:
            raise TruncsurvError(WORKER_KILLED) from error
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise TruncsurvError(f"The cluster at {address} closed before the work was done.") from error


@contextmanager
def _processes(jobs: int) -> Iterator[Any]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    with ProcessPoolExecutor(jobs, initializer=_prepare_worker) as pool:
        try:
            yield pool
        except BaseException as error:
            for worker in multiprocessing.active_children():
                worker.kill()
            if isinstance(error, BrokenExecutor):
                raise TruncsurvError(WORKER_KILLED) from error
            raise


@contextmanager
def random_keywords(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The keywords ``rng``, ``executor`` and ``progress``, with workers that last as long as the block."""
    if not 1 <= options.jobs <= MAX_JOBS:
        raise InputError(f"--jobs must be from 1 to {MAX_JOBS}, not {options.jobs}.")
    keywords = {"rng": options.seed, "progress": options.progress}
    if options.scheduler is not None:
        workers = _cluster(options.scheduler)
    elif options.jobs > 1:
        workers = _processes(options.jobs)
    else:
        yield keywords
        return
    with workers as executor:
        yield keywords | {"executor": executor}
