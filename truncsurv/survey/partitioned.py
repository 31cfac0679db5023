"""A catalog that is too large for memory, and is reduced one partition at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels import Array
from ..errors import InputError
from ..results.progress import bar_options, progress_bar
from .catalog import Catalog

Reducer = Callable[[Catalog], Array]


def _reduce_partition(frame: Any, number: int, observe: Callable[[Any], Catalog], reducer: Reducer) -> Any:
    if not len(frame):
        return None
    try:
        catalog = observe(frame)
    except InputError as error:
        raise InputError(f"In partition {number}: {error}") from None
    brightness = catalog.objects.brightness
    extremes = brightness.min(initial=np.inf), brightness.max(initial=-np.inf)
    return reducer(catalog), catalog.tallies, extremes


def _compute(tasks: list[Any]) -> list[Any]:
    import dask
    from tqdm.dask import TqdmCallback

    if (client := getattr(dask.base.get_scheduler(), "__self__", None)) is None:
        with TqdmCallback(**bar_options("Partitions")):
            return list(dask.compute(*tasks))
    return [future.result() for future in progress_bar("Partitions", items=client.compute(tasks))]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PartitionedCatalog(Catalog):
    """What `Survey.observe` returns for a Dask DataFrame. It holds no rows.

    `truncsurv.lf.vmax`, `truncsurv.lf.page_carrera` and `truncsurv.lf.v_over_vmax` read it in one pass, on the
    current Dask client if there is one. The other methods need `compute`.
    """

    _frame: Any
    _observe: Callable[[Any], Catalog]
    is_partitioned = True

    def summed(self, reducer: Reducer) -> Array:
        import dask

        observe, reduce = (dask.delayed(each, traverse=False) for each in (self._observe, reducer))
        tasks = [
            dask.delayed(_reduce_partition)(part, number, observe, reduce)
            for number, part in enumerate(self._frame.to_delayed())
        ]
        parts = [part for part in _compute(tasks) if part is not None]
        tallies = sum((Counter(part[1]) for part in parts), Counter[str]())
        if not tallies[""]:
            raise InputError("No row is inside the survey. Check the columns, the limits and their units.")
        self.__dict__["_totals"] = dict(tallies), (min(part[2][0] for part in parts), max(part[2][1] for part in parts))
        return np.sum([part[0] for part in parts], axis=0)

    def _total(self, index: int) -> Any:
        if "_totals" not in self.__dict__:
            self.summed(lambda _: np.zeros(1))
        return self.__dict__["_totals"][index]

    @property
    def tallies(self) -> dict[str, int]:
        return self._total(0)

    @property
    def extremes(self) -> tuple[float, float]:
        return self._total(1)

    def __len__(self) -> int:
        return self.tallies[""]

    def compute(self) -> Catalog:
        """The same catalog, in memory."""
        return self._observe(self._frame.compute())

    def __getattr__(self, name: str) -> Any:
        if name in ("objects", "excluded", "rows", "data"):
            raise InputError(
                "This needs all the rows at once, and the catalog is a Dask DataFrame. Use vmax, page_carrera or "
                "v_over_vmax, which work one partition at a time, or load it with catalog.compute()."
            )
        raise AttributeError(name)

    @classmethod
    def of(cls, frame: Any, observe: Callable[[Any], Catalog], field: Any, is_weighted: bool) -> "PartitionedCatalog":
        catalog = object.__new__(cls)
        catalog.__dict__.update(fields=(field,), is_weighted=is_weighted, _frame=frame, _observe=observe)
        return catalog
