"""Run random replicates of a task, here or on an executor, with the same numbers either way."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._kernels import Array
from ..errors import InputError
from ..results.progress import progress_bar
from .workers import Shipment, Task, one_blas_thread, run_job

MAX_REPLICATES = 10_000_000


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a seed of zero or more, or a numpy Generator, not {rng!r}.") from error


@dataclass(frozen=True)
class Replicates:
    """How to resample. The seed is drawn when the result is made, so errors computed later are still fixed by it."""

    count: int
    entropy: tuple[int, ...]
    progress: bool

    @classmethod
    def plan(cls, count: int, rng: Any, progress: bool, fewest: int = 20) -> Self:
        if not isinstance(count, (int, np.integer)) or not fewest <= count <= MAX_REPLICATES:
            raise InputError(f"n_resamples must be a whole number from {fewest} to {MAX_REPLICATES:,}, not {count!r}.")
        return cls(int(count), tuple(generator(rng).integers(2**32, size=4).tolist()), progress)

    def run(
        self, task: Task, description: str, executor: Any = None, arguments: Any = None, stream: int = 0
    ) -> list[Any]:
        """``task(*arguments[i], generator)`` for each replicate, in order, each with its own random numbers.

        A later round of the same replicates takes another ``stream``, and the first round's `Shipment` as its executor.
        """
        jobs, entropy = list(enumerate(arguments or [()] * self.count)), (stream, *self.entropy)
        if executor is None:
            batches: Any = (([job], [run_job(task, entropy, job)]) for job in jobs)
        else:
            batches = (executor if isinstance(executor, Shipment) else Shipment(task, executor)).run(entropy, jobs)
        results: list[Any] = [None] * self.count
        with one_blas_thread(), progress_bar(description, self.count, self.progress) as bar, closing(batches):
            for batch, outcomes in batches:
                for (index, _), outcome in zip(batch, outcomes, strict=True):
                    results[index] = outcome
                bar.update(len(batch))
        return results


class Bootstrap:
    """The replicates of a task. They run on first use or, if there is an executor for them, at once."""

    def __init__(
        self, replicates: Replicates, make_task: Callable[[], Task], method: str, executor: Executor | None
    ) -> None:
        self.count = replicates.count
        self.method = method
        self._replicates = replicates
        self._make_task = make_task
        self._draws = None if executor is None else self._run(executor)

    def _run(self, executor: Executor | None) -> Array:
        return np.array(self._replicates.run(self._make_task(), f"{self.method} errors", executor))

    @property
    def draws(self) -> Array:
        if self._draws is None:
            self._draws = self._run(None)
        return self._draws
