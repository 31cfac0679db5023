"""Share replicates among an executor's workers, sending the task and its data to each only once."""

import os
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache
from typing import Any

import numpy as np

from ..errors import InputError

type Task = Callable[..., Any]
type Job = tuple[int, tuple[Any, ...]]

SECONDS_OF_SILENCE = 5.0
"""After this long with no result, the cluster is asked if it is alive. That is rare beside the batches."""
SECONDS_PER_BATCH = 0.25
"""Short enough that an interrupt is prompt and a bar moves, and long enough that messages cost little."""

_received: dict[str, Task] = {}


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """Threads in linear algebra would fight the workers for cores, and change the rounding of sums."""
    return _thread_pools().limit(limits=1)


def run_job(task: Task, entropy: Sequence[int], job: Job) -> Any:
    return task(*job[1], np.random.default_rng([job[0], *entropy]))


def _run_on_worker(
    token: str, payload: bytes | None, entropy: Sequence[int], jobs: list[Job]
) -> tuple[list[Any], float] | None:
    """The results and the time that they took, or None if this worker has yet to be sent the task."""
    import cloudpickle

    if (task := _received.get(token)) is None:
        if payload is None:
            return None
        _received.clear()
        task = _received[token] = cloudpickle.loads(payload)
    start = time.perf_counter()
    with one_blas_thread():
        return [run_job(task, entropy, job) for job in jobs], time.perf_counter() - start


def _worker_count(executor: Any) -> int:
    if client := getattr(executor, "_client", None):
        return max(sum(client.nthreads().values()), 1)
    return getattr(executor, "_max_workers", None) or os.cpu_count() or 1


class Shipment:
    """A task, packed once however many rounds of it are run."""

    def __init__(self, task: Task, executor: Any) -> None:
        import cloudpickle

        self._executor = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
        if not hasattr(self._executor, "submit"):
            raise InputError(f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r}.")
        self._token, self._payload = uuid.uuid4().hex, cloudpickle.dumps(task)
        self._workers = self._unsent = _worker_count(self._executor)

    def run(self, entropy: Sequence[int], jobs: list[Job]) -> Iterator[tuple[list[Job], list[Any]]]:
        """Batches of jobs with their results, as they finish. Only one batch for each worker is out at a time."""
        waiting, size, running = deque(jobs), 1, dict[Future[Any], list[Job]]()
        try:
            while waiting or running:
                while waiting and len(running) < self._workers:
                    batch = [waiting.popleft() for _ in range(min(size, -(-len(waiting) // self._workers)))]
                    payload, self._unsent = self._payload if self._unsent else None, max(self._unsent - 1, 0)
                    running[self._executor.submit(_run_on_worker, self._token, payload, entropy, batch)] = batch
                done = wait(running, timeout=SECONDS_OF_SILENCE, return_when=FIRST_COMPLETED).done
                if not done:  # a cluster that closes can leave a future unanswered, but asking its size then fails
                    self._workers = _worker_count(self._executor)
                for future in done:
                    batch = running.pop(future)
                    if (outcome := future.result()) is None:
                        waiting.extendleft(batch)
                        self._unsent += 1
                    else:
                        size = int(np.clip(SECONDS_PER_BATCH * len(batch) / max(outcome[1], 1e-6), 1, 8 * size))
                        yield batch, outcome[0]
        finally:
            for future in running:
                future.cancel()
            _received.pop(self._token, None)
