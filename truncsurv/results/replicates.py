"""Run random replicates of a task, here or on an executor, with the same numbers either way."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ..errors import InputError

Task = Callable[..., Any]
Job = tuple[int, tuple[Any, ...]]

MAX_REPLICATES = 10_000_000
SECONDS_BEFORE_BAR = 2.0


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a seed of zero or more, or a numpy Generator, not {rng!r}.") from error


def _run_batch(task: Task, entropy: Sequence[int], jobs: Sequence[Job]) -> list[Any]:
    return [task(*arguments, np.random.default_rng([index, *entropy])) for index, arguments in jobs]


def _on_executor(executor: Executor, task: Task, entropy: Sequence[int], jobs: list[Job]) -> Iterator[list[Any]]:
    workers = min(len(jobs), os.cpu_count() or 1)
    edges = np.linspace(0, len(jobs), workers + 1).astype(int)
    futures = [executor.submit(_run_batch, task, entropy, jobs[first:last]) for first, last in pairwise(edges)]
    try:
        yield from (future.result() for future in futures)
    finally:
        for future in futures:
            future.cancel()


@dataclass(frozen=True)
class Replicates:
    """How to resample. The seed is drawn when the result is made, so errors computed later are still fixed by it."""

    count: int
    entropy: tuple[int, ...]
    progress: bool

    @classmethod
    def plan(cls, count: int, rng: Any, progress: bool, keyword: str = "n_resamples", fewest: int = 20) -> Self:
        if not isinstance(count, (int, np.integer)) or not fewest <= count <= MAX_REPLICATES:
            raise InputError(f"{keyword} must be a whole number from {fewest} to {MAX_REPLICATES:,}, not {count!r}.")
        return cls(int(count), tuple(generator(rng).integers(2**32, size=4).tolist()), progress)

    def run(
        self, task: Task, description: str, executor: Executor | None = None, arguments: Any = None, stream: int = 0
    ) -> list[Any]:
        """``task(*arguments[i], generator)`` for each replicate, in order, each with its own random numbers.

        A later round of the same replicates takes another ``stream``.
        """
        from tqdm.auto import tqdm

        jobs, entropy = list(enumerate(arguments or [()] * self.count)), (stream, *self.entropy)
        if executor is None:
            batches: Any = (_run_batch(task, entropy, [job]) for job in jobs)
        else:
            batches = _on_executor(executor, task, entropy, jobs)
        results: list[Any] = []
        hidden = None if self.progress else True  # None hides the bar only where the output is not a terminal
        bar = tqdm(total=self.count, desc=description, delay=SECONDS_BEFORE_BAR, disable=hidden, leave=False)
        with bar, closing(batches):
            for batch in batches:
                results += batch
                bar.update(len(batch))
        return results


class Resampled(Replicates):
    """Replicates that are run once, on first use, and kept."""

    def draws(self, make_task: Callable[[], Task], description: str, executor: Executor | None = None) -> Any:
        if "_draws" not in self.__dict__:
            self.__dict__["_draws"] = np.array(self.run(make_task(), description, executor))
        return self.__dict__["_draws"]
